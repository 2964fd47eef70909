"""Hierarchical Bayes: each person's weights, pooled under a population that is learned from the log."""

from revealed.irl.shopping.bayes.fit import BayesFit, PooledFit, fit_bayes

__all__ = ["BayesFit", "PooledFit", "fit_bayes"]
