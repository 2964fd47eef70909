"""The inner loops of the marginal likelihood. ``bounds`` divides the events among people."""

import numpy as np

from revealed.agents.logit_kernels import Singles, compiled
from revealed.core.arrays import FloatArray, IntArray

Rows = tuple[IntArray, IntArray, FloatArray]
"""A CSR matrix [event, term]: its pointers, columns and values."""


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
