"""Estimators that would leak labels or identity if they were given the chance."""

import numpy as np


class ByPosition:
    """Weights that depend on nothing but a person's place in the log."""

    def fit(self, log, task, seed):
        assert log.labels == []
        weights = np.ones((len(log.people), len(log.pages)))
        weights[:, 0] = np.linspace(1, 9, len(log.people))
        return weights


class Shrunken:
    """Visit shares pulled towards the mean, as every pooling estimator pulls them."""

    def fit(self, log, task, seed):
        visits = log.visits()
        return visits + 20 * visits.sum(axis=0) / visits.sum()
