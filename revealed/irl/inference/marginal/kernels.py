"""The inner loops of the marginal likelihood. ``bounds`` divides the events among people."""

from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import inlined, kernel, vector_kernel
from revealed.core.simd import store, vectors

Rows = tuple[IntArray, IntArray, FloatArray]
"""A CSR matrix: its pointers, columns and values."""
OPTIONS = 4
"""The information about so many options' terms is gathered at once, since they share their contexts."""
_load, _full = vectors(OPTIONS)


@vector_kernel
def add_responses(chances: Singles, bounds: IntArray, change: FloatArray, out: FloatArray) -> None:
    """Add ``Σ_t W_t change_t`` to ``out`` [person, option]. ``W = diag(p) − p pᵀ`` is the Jacobian of the softmax."""
    for i in range(len(out)):
        for t in range(bounds[i], bounds[i + 1]):
            mean = 0.0
            for a in range(out.shape[1]):
                mean += chances[t, a] * change[t, a]
            for a in range(out.shape[1]):
                out[i, a] += chances[t, a] * (change[t, a] - mean)


@vector_kernel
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


@kernel
def add_information(
    contexts: Rows,
    features: Rows,
    places: IntArray,
    variances: FloatArray,
    bounds: IntArray,
    copies: FloatArray,
    precision: FloatArray,
    out: FloatArray,
) -> None:
    """Add the Fisher information about some options' terms to the lower triangle of ``out[0]`` [term, term, option].

    With ``x_t`` an event's ``contexts`` and an option's ``features``, and ``w_t`` its variance, a person adds

        Σ_t w_t x_t x_tᵀ − (Σ_t w_t x_t)(Σ_t w_t x_t)ᵀ / (Σ_t w_t + precision).

    The second part is what their own taste for the option, of that prior precision, could explain as well.
    ``out[1]`` gets the rate at which the information falls with the log of the prior's variance. ``places`` has the
    term and the option here of each column of ``features``.
    """
    size = out.shape[1]
    information, decline = out[0].reshape(-1, OPTIONS), out[1].reshape(-1, OPTIONS)
    terms, x, sums = np.empty(size, np.int64), np.empty((size, OPTIONS)), np.zeros((size, OPTIONS))
    last_person = np.full(size, -1)
    for i in range(len(copies)):
        own = prior = _load(precision, i, 0)
        for t in range(bounds[i], bounds[i + 1]):
            found, variance = 0, _load(variances, t, 0)
            for j in range(contexts[0][t], contexts[0][t + 1]):
                store(x, found, 0, _full(contexts[2][j]))
                terms[found] = contexts[1][j]
                found += 1
            for j in range(features[0][t], features[0][t + 1]):
                term, option = places[features[1][j], 0], places[features[1][j], 1]
                if 0 <= option < OPTIONS:
                    if term != terms[found - 1]:
                        store(x, found, 0, _full(0.0))
                        terms[found] = term
                        found += 1
                    x[found - 1, option] = features[2][j]
            own += variance
            for j in range(found):
                store(sums, terms[j], 0, _load(sums, terms[j], 0) + variance * _load(x, j, 0))
                last_person[terms[j]] = i
            _add_outer(information, terms, x, found, copies[i] * variance)
        found = 0
        for term in range(size):
            if last_person[term] == i:
                store(x, found, 0, _load(sums, term, 0))
                store(sums, term, 0, _full(0.0))
                terms[found] = term
                found += 1
        _add_outer(information, terms, x, found, -copies[i] / own)
        _add_outer(decline, terms, x, found, copies[i] * prior / (own * own))


@inlined
def _add_outer(matrix: FloatArray, terms: IntArray, x: FloatArray, found: int, factor: Any) -> None:
    for j in range(found):
        scaled, row = factor * _load(x, j, 0), terms[j] * len(terms)
        for k in range(j + 1):
            store(matrix, row + terms[k], 0, _load(matrix, row + terms[k], 0) + scaled * _load(x, k, 0))
