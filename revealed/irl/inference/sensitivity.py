"""Which estimates follow the prior, by power-scaling it (Kallioinen and others, 2023)."""

import numpy as np

from revealed.agents.population_kernels import log_prior
from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray

SENSITIVE = 0.05
"""From here on an estimate follows the prior: doubling that prior's weight moves it by a third of its own error."""
_POWERS = 0.99, 1.01


def prior_sensitivity(population: PopulationModel, vectors: FloatArray, draws: FloatArray) -> FloatArray:
    """Return how far the posterior of each of ``draws`` [draw, quantity] moves with the power of the prior.

    ``vectors`` [draw, each] are the hyperparameters. The correlations' prior is left alone, as they are many and weak.
    """
    from arviz_stats.base.array import array_stats  # slow to import

    vectors = vectors.copy()
    vectors[:, population.regressions] = 0
    logs, draws = log_prior(population.prior, vectors)[0], draws.T[:, None]
    lower, upper = (
        np.broadcast_to(np.exp((power - 1) * (logs - logs.mean())), draws.shape) for power in _POWERS
    )
    with np.errstate(all="ignore"):
        return np.asarray(array_stats.power_scale_sense(draws, lower, upper, *_POWERS))
