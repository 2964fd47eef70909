"""The inner loops of a logit model (``agents.logit``).

Person ``i`` has the events from ``bounds[i]`` up to ``bounds[i + 1]``. With draw ``s`` of their taste, event ``t``
goes to option ``a`` in proportion to ``odds[t, a] * boosts[i, a, s]``. Arrays must be C-contiguous.
"""

from typing import Any

import numba
import numpy as np

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import log
from revealed.core.simd import add_up, store, vectors

LANES = 16
"""Draws are handled so many at a time, and their number must be a multiple of it."""
_load, _full = vectors(LANES, numba.float32)


@inlined
def _total_odds(odds: Singles, t: int, boosts: Singles, s: int) -> Any:
    """Return event ``t``'s total odds under the ``LANES`` draws from ``s`` on, of one person's ``boosts``."""
    total = _full(0.0)
    for a in range(odds.shape[1]):
        total += odds[t, a] * _load(boosts, a, s)
    return total


@kernel
def log_totals(odds: Singles, repeats: Singles, bounds: IntArray, boosts: Singles) -> FloatArray:
    """Sum the log of each event's total odds, times its ``repeats``; indexed [person, draw]."""
    people, _, draws = boosts.shape
    sums, totals, product = np.zeros((people, draws)), np.empty((1, draws), np.float32), np.ones(draws)
    for i in range(len(boosts)):
        own = boosts[i]
        for t in range(bounds[i], bounds[i + 1]):
            for s in range(0, draws, LANES):
                store(totals, 0, s, _total_odds(odds, t, own, s))
            if repeats[t] == 1:
                for s in range(draws):
                    product[s] *= totals[0, s]
            elif repeats[t] > 0:
                for s in range(draws):
                    sums[i, s] += repeats[t] * log(np.float64(totals[0, s]))
            if (bounds[i + 1] - t) % 8 == 1:  # one logarithm for eight events
                for s in range(draws):
                    sums[i, s] += log(product[s])
                    product[s] = 1.0
    return sums


@kernel
def expected_choices(
    odds: Singles, bounds: IntArray, boosts: Singles, weights: Singles
) -> tuple[Singles, Singles]:
    """Sum p(option) times ``weights`` [person, draw]: to [event, option], and to [person, option, draw]."""
    chances, tallies = np.zeros_like(odds), np.zeros_like(boosts)
    for i in range(len(boosts)):
        own = boosts[i]
        sums = tallies[i]
        for t in range(bounds[i], bounds[i + 1]):
            for s in range(0, weights.shape[1], LANES):
                scaled = _load(weights, i, s) / _total_odds(odds, t, own, s)
                for a in range(odds.shape[1]):
                    part = odds[t, a] * _load(own, a, s) * scaled
                    store(sums, a, s, _load(sums, a, s) + part)
                    chances[t, a] += add_up(part)
    return chances, tallies


@kernel
def filter_choices(
    odds: Singles, chosen: IntArray, bounds: IntArray, boosts: Singles, weights: Singles
) -> FloatArray:
    """Predict each event [event, option], and only then reweigh the draws by its choice, in ``weights``."""
    chances, draws = np.zeros(odds.shape), range(0, weights.shape[1], LANES)
    for i in range(len(boosts)):
        own = boosts[i]
        for t in range(bounds[i], bounds[i + 1]):
            for s in draws:
                store(weights, i, s, _load(weights, i, s) / _total_odds(odds, t, own, s))
                for a in range(odds.shape[1]):
                    chances[t, a] += np.float64(odds[t, a]) * add_up(_load(weights, i, s) * _load(own, a, s))
            rescale = odds[t, chosen[t]] / chances[t, chosen[t]]
            for s in draws:
                store(weights, i, s, _load(weights, i, s) * _load(own, chosen[t], s) * rescale)
    return chances
