"""The level of an interval: the share of the probability that it holds, with equal tails."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from revealed.core.arrays import FloatArray

INTERVAL = 0.9
"""The level unless another is asked for."""
LOWEST, HIGHEST = 0.5, 0.99
"""Further out, the ends would rest on one or two of a person's posterior draws."""


def check_interval(level: object) -> None:
    """Refuse a level that is out of range, and say what a percentage should have been."""
    number = float(level) if isinstance(level, Real) else 0
    if not LOWEST <= number <= HIGHEST:
        hint = f" For {number:g}%, give {number / 100:g}." * (LOWEST <= number / 100 <= HIGHEST)
        raise ValueError(f"interval must be a share from {LOWEST} to {HIGHEST}, not {level!r}.{hint}")


def tails(level: float) -> tuple[float, float]:
    """Return the quantiles at which the interval ends: 0.05 and 0.95 for 0.9."""
    return round((1 - level) / 2, 12), round((1 + level) / 2, 12)


def critical_value(level: float) -> float:
    """Return the standard errors each way of a normal interval: 1.645 for 0.9."""
    return NormalDist().inv_cdf(tails(level)[1])


def bounds_of_few(draws: FloatArray, level: float) -> FloatArray:
    """Return the interval [side, ...] of a few ``draws`` [draw, ...].

    Weibull's positions keep its chance at ``level``, up to the (n − 1) / (n + 1) of the range of n draws. Beyond that,
    the range is stretched about the median as a normal interval would be.
    """
    within, median = min(level, (len(draws) - 1) / (len(draws) + 1)), np.median(draws, axis=0)
    ends = np.quantile(draws, tails(within), axis=0, method="weibull")
    return np.asarray(median + (ends - median) * critical_value(level) / critical_value(within))


def percentage(level: float) -> str:
    """Word a level or a tail: 90%, or 2.5%."""
    return f"{100 * level:g}%"


def bound_names(level: float) -> dict[str, str]:
    """Return the headings of the columns ``lower`` and ``upper``."""
    return dict(zip(("lower", "upper"), map(percentage, tails(level)), strict=True))
