"""The default classifier: a linear discriminant on log weights, with a shrunken covariance.

The log odds between two Dirichlet groups are linear in the log weights. The total covariance does not depend on the
labels, and that within classes follows from it by Woodbury's identity, so one inverse serves every labelling.
"""

from typing import Self

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.experiments.identity.odds import DIGITS, OddsClassifier, class_shares, flat_product


class LogDiscriminant(OddsClassifier):
    """``shrinkage`` is the number of imagined rows per feature in which the features are uncorrelated.

    ``logs=False`` is for features that are already near normal.
    """

    def __init__(self, shrinkage: float = 3.0, logs: bool = True) -> None:
        self.shrinkage = shrinkage
        self.logs = logs

    def learn(self, features: FloatArray, members: FloatArray) -> Self:
        (rows, columns), values, prior = features.shape, self._transformed(features), class_shares(members)
        centre = values.mean(axis=0)
        values = values - centre
        total = values.T @ values / rows
        total += np.eye(columns) * (self.shrinkage * total.trace() / rows + 1e-12)
        means = flat_product(members, values) / (rows * prior)
        slopes = means @ np.linalg.inv(total)
        self.coef_ = np.linalg.solve(np.eye(members.shape[-2]) - slopes @ (means * prior).mT, slopes)
        self.intercept_ = np.log(prior) - (self.coef_ * (centre + means / 2)).sum(axis=-1, keepdims=True)
        return self

    def odds(self, features: FloatArray) -> FloatArray:
        logits = flat_product(self.coef_, self._transformed(features).T) + self.intercept_
        logits -= logits.max(axis=-2, keepdims=True)
        rest = (1 - np.eye(logits.shape[-2])) @ np.exp(logits.clip(-700))
        return np.asarray(logits - np.log(rest)).round(DIGITS)

    def _transformed(self, features: FloatArray) -> FloatArray:
        """Add a fifth of an even share first, so that weights near 0, which are mostly noise, do not dominate."""
        if not self.logs:
            return features
        return np.asarray(np.copysign(np.log1p(5 * features.shape[1] * np.abs(features)), features))
