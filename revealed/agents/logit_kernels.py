"""The inner loops of a logit model.

Person ``i`` has the events from ``bounds[i]`` up to ``bounds[i + 1]``. With draw ``s`` of their taste, event ``t``
goes to option ``a`` in proportion to ``odds[t, a] * boosts[i, a, s]``.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray

Singles = NDArray[np.float32]

LEAST_LOG_ODDS = -50.0
"""Single precision holds odds down to this, even times the least boost."""

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@compiled
def subtract_largest(utilities: FloatArray, out: Singles) -> None:
    """Write each row of ``utilities`` less its largest entry to ``out``."""
    for t in range(len(out)):
        top = utilities[t, 0]
        for a in range(out.shape[1]):
            top = max(top, utilities[t, a])
        for a in range(out.shape[1]):
            out[t, a] = max(utilities[t, a] - top, LEAST_LOG_ODDS)


@numba.njit(inline="always")
def _total_odds(odds: Singles, t: int, boosts: Singles, i: int, total: Singles) -> None:
    for s in range(len(total)):
        total[s] = 0
    for a in range(odds.shape[1]):
        factor = odds[t, a]
        for s in range(len(total)):
            total[s] += factor * boosts[i, a, s]


@numba.njit(inline="always")
def _weights_over_totals(
    odds: Singles, t: int, boosts: Singles, i: int, weights: Singles | FloatArray, out: Singles
) -> None:
    _total_odds(odds, t, boosts, i, out)
    for s in range(len(out)):
        out[s] = weights[i, s] / out[s]


@compiled
def log_totals(
    odds: Singles, repeats: FloatArray, bounds: IntArray, boosts: Singles, out: FloatArray
) -> None:
    """Add to ``out`` [person, draw] the log of each event's total odds, times its ``repeats``."""
    total, product = np.empty(out.shape[1], np.float32), np.ones(out.shape[1])
    for i in range(len(out)):
        for t in range(bounds[i], bounds[i + 1]):
            _total_odds(odds, t, boosts, i, total)
            if repeats[t] == 1:
                for s in range(len(total)):
                    product[s] *= total[s]
            elif repeats[t] > 0:
                for s in range(len(total)):
                    out[i, s] += repeats[t] * math.log(total[s])
            if (bounds[i + 1] - t) % 8 == 1:  # one logarithm for eight events
                for s in range(len(total)):
                    out[i, s] += math.log(product[s])
                    product[s] = 1.0


@compiled
def expected_choices(
    odds: Singles, bounds: IntArray, boosts: Singles, weights: Singles, chances: Singles, tallies: Singles
) -> None:
    """Average p(option) over the weighted draws into ``chances`` [event, option].

    Also add each draw's part of that average to ``tallies`` [person, option, draw].
    """
    scaled = np.empty(weights.shape[1], np.float32)
    for i in range(len(boosts)):
        for t in range(bounds[i], bounds[i + 1]):
            _weights_over_totals(odds, t, boosts, i, weights, scaled)
            for a in range(odds.shape[1]):
                chance, factor = np.float32(0), odds[t, a]
                for s in range(len(scaled)):
                    part = factor * boosts[i, a, s] * scaled[s]
                    tallies[i, a, s] += part
                    chance += part
                chances[t, a] = chance


@compiled
def filter_choices(
    odds: Singles,
    chosen: IntArray,
    bounds: IntArray,
    boosts: Singles,
    weights: FloatArray,
    chances: FloatArray,
) -> None:
    """Predict each event into ``chances`` [event, option], and only then reweigh the draws by it."""
    scaled = np.empty(weights.shape[1], np.float32)
    for i in range(len(boosts)):
        for t in range(bounds[i], bounds[i + 1]):
            _weights_over_totals(odds, t, boosts, i, weights, scaled)
            for a in range(odds.shape[1]):
                chance = np.float32(0)
                for s in range(len(scaled)):
                    chance += scaled[s] * boosts[i, a, s]
                chances[t, a] = np.float64(odds[t, a]) * chance
            rescale = odds[t, chosen[t]] / chances[t, chosen[t]]
            for s in range(len(scaled)):
                weights[i, s] = rescale * scaled[s] * boosts[i, chosen[t], s]
