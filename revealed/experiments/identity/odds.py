"""What our own classifiers share: they score in log odds, and can learn many labellings of one table at once.

That is what makes their permutation test quick. Labellings are the leading axes ``...`` of every array here.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from revealed.core.arrays import FloatArray, IntArray

DIGITS = 11
"""Scores are rounded to this, so that equal rows tie whatever the order of the arithmetic."""


def memberships(codes: IntArray, classes: int) -> FloatArray:
    """Turn class numbers [..., row] into indicators [..., class, row]."""
    return np.asarray(codes[..., None, :] == np.arange(classes)[:, None], float)


def class_shares(members: FloatArray) -> FloatArray:
    """Return the prior [..., class, 1]. A class that a fold lacks or fills is half a row short, to keep odds finite."""
    rows = members.shape[-1]
    return np.asarray(members.sum(axis=-1, keepdims=True).clip(0.5, rows - 0.5) / rows)


def flat_product(stack: FloatArray, matrix: Any) -> FloatArray:
    """Return ``stack @ matrix`` as one product, which is faster than many, and takes a sparse ``matrix``."""
    return np.asarray(stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)


class OddsClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn classifier, given ``learn`` and ``odds``, which do not check their input."""

    @abstractmethod
    def learn(self, features: FloatArray, members: FloatArray) -> Self:
        """Fit ``features`` [row, feature] to each labelling of ``members`` [..., class, row]."""

    @abstractmethod
    def odds(self, features: FloatArray) -> FloatArray:
        """Return each class's log odds against the rest, indexed [..., class, row]."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from features ``X`` [row, feature] and classes ``y`` [row]."""
        features, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The labels have only one class; at least two are needed.")
        return self.learn(features, memberships(codes, len(self.classes_)))

    def log_odds(self, X: ArrayLike) -> FloatArray:
        """Return each class's log odds against the rest, indexed [row, class]."""
        return self.odds(self._checked(X)).T

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Return the scores [row, class], of which the highest is predicted; of two classes, the second's [row]."""
        margins = self._margins(X)
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def predict(self, X: ArrayLike) -> Any:
        """Return each row's class."""
        best = self._margins(X).argmax(axis=1)
        return self.classes_[best]

    def _margins(self, X: ArrayLike) -> FloatArray:
        return self.log_odds(X)

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False)
