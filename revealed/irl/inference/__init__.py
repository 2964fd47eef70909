"""Inference for any model that pools people (docs/inference.md). It knows no task."""

from revealed.irl.inference.fitting import sample_posterior
from revealed.irl.inference.posterior import Posterior

__all__ = ["Posterior", "sample_posterior"]
