"""The centre and the unit of pay, which no rare amount may set (docs/learners.md, "The scale of pay")."""

import math
from typing import NamedTuple, Self

import numpy as np

from revealed.core.arrays import FloatArray

_TAIL = 0.1


class PayScale(NamedTuple):
    """Where learners' values start, and the unit in which they are weighed."""

    middle: float
    span: float
    """0 if all pay is the same."""
    binary: bool
    unpaid: float
    """What an action is worth that has brought nothing."""

    @classmethod
    def between(cls, low: float, high: float) -> Self:
        """The scale of pay that is one of two amounts."""
        middle, span = float(low + high) / 2, float(high - low)
        return cls(middle, span, span > 0, middle - span / 2)

    @classmethod
    def of(cls, pay: FloatArray, weights: FloatArray | None = None) -> Self:
        """Winsorise ``pay``, and take the centre and range of a uniform distribution with its mean and variance.

        The tails are measured among the amounts other than the median, so that a rare win is never cut away.
        """
        weights = np.ones(len(pay)) if weights is None else weights
        median = np.quantile(pay, 0.5, method="inverted_cdf", weights=weights)
        low = high = median
        if (others := weights * (pay != median)).any():
            low, high = np.quantile(pay, [_TAIL, 1 - _TAIL], method="inverted_cdf", weights=others)
        low, high = min(low, median), max(high, median)
        if not weights[(low < pay) & (pay < high)].any():
            return cls.between(low, high)
        usual = pay.clip(low, high)
        middle = float(np.average(usual, weights=weights))
        span = math.sqrt(12 * np.average((usual - middle) ** 2, weights=weights))
        return cls(middle, span, False, min(max(float(low), 0.0), middle))
