"""The mixed logit's inner loops.

Person ``i`` has the events from ``bounds[i]`` up to ``bounds[i + 1]``. With draw ``s`` of their taste, event ``t``
goes to option ``a`` in proportion to ``odds[t, a] * boosts[i, a, s]``.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray

Singles = NDArray[np.float32]
Rows = tuple[IntArray, IntArray, FloatArray]
"""A CSR matrix [event, term]: its pointers, columns and values."""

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


@compiled
def add_responses(chances: Singles, bounds: IntArray, change: FloatArray, out: FloatArray) -> None:
    """Add ``Σ_t W_t change_t`` to ``out`` [person, option]. ``W = diag(p) − p pᵀ`` is the Jacobian of the softmax."""
    for i in range(len(out)):
        for t in range(bounds[i], bounds[i + 1]):
            mean = 0.0
            for a in range(out.shape[1]):
                mean += chances[t, a] * change[t, a]
            for a in range(out.shape[1]):
                out[i, a] += chances[t, a] * (change[t, a] - mean)


@compiled
def subtract_expected(
    expected: Singles,
    chances: Singles,
    bounds: IntArray,
    shift: FloatArray,
    scale: FloatArray,
    out: FloatArray,
) -> None:
    """Take ``scale_i (expected_t + W_t shift_i)`` from ``out`` [event, option], with ``W`` as above."""
    for i in range(len(shift)):
        for t in range(bounds[i], bounds[i + 1]):
            mean = 0.0
            for a in range(out.shape[1]):
                mean += chances[t, a] * shift[i, a]
            for a in range(out.shape[1]):
                out[t, a] -= scale[i] * (expected[t, a] + chances[t, a] * (shift[i, a] - mean))


@compiled
def add_information(
    contexts: Rows,
    features: Rows,
    variances: FloatArray,
    bounds: IntArray,
    copies: FloatArray,
    precision: FloatArray,
    out: FloatArray,
    decline: FloatArray,
) -> None:
    """Add the Fisher information about one option's terms to the lower triangle of ``out`` [term, term].

    With ``x_t`` an event's row of ``contexts`` and then of ``features``, and ``w_t`` its variance, a person adds

        Σ_t w_t x_t x_tᵀ − (Σ_t w_t x_t)(Σ_t w_t x_t)ᵀ / (Σ_t w_t + precision).

    The second part is what their own taste for the option, of that prior precision, could explain as well.
    ``decline`` gets the rate at which the information falls with the log of the prior's variance.
    """
    sums, terms, values = np.zeros(len(out)), np.empty(len(out), dtype=np.uint32), np.empty(len(out))
    for i in range(len(copies)):
        own = precision[i]
        for t in range(bounds[i], bounds[i + 1]):
            own += variances[t]
            found = 0
            for pointers, columns, data in (contexts, features):
                for j in range(pointers[t], pointers[t + 1]):
                    terms[found], values[found] = columns[j], data[j]
                    found += 1
            for j in range(found):
                sums[terms[j]] += variances[t] * values[j]
                factor = copies[i] * variances[t] * values[j]
                for k in range(j + 1):
                    out[terms[j], terms[k]] += factor * values[k]
        found = 0
        for term in range(len(out)):
            if sums[term] != 0:
                terms[found], values[found], sums[term] = term, sums[term], 0
                found += 1
        for j in range(found):
            factor = copies[i] * values[j] / own
            for k in range(j + 1):
                out[terms[j], terms[k]] -= factor * values[k]
                decline[terms[j], terms[k]] += factor * values[k] * (precision[i] / own)
