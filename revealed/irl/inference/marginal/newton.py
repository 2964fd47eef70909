"""The mode of each person's posterior by Newton's method, with the second and third derivatives there."""

import math

import numpy as np

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import vector_kernel

DECREMENT = 0.003
"""The search ends within the root of this many posterior standard deviations of the mode."""


@vector_kernel
def find_modes(
    odds: Singles,
    repeats: FloatArray,
    bounds: IntArray,
    tallies: FloatArray,
    prior: tuple[FloatArray, FloatArray, float],
    most_steps: int,
    modes: FloatArray,
    roots: Singles,
    chances: Singles,
    diagonals: FloatArray,
) -> int:
    """Move ``modes`` [person, option] to the modes, and return for how many people the steps ran out.

    ``prior`` is a component's mean, precision and skew. With ``H = L Lᵀ`` minus the Hessian at the mode, ``roots``
    [person, option, option] gets ``L⁻ᵀ``, ``diagonals`` the diagonal of ``H``, and ``chances`` p(option) there.
    """
    options, unsettled = odds.shape[1], 0
    mean, precision, skew = prior
    hessian, inverse = np.empty((options, options)), np.zeros((options, options))
    gradient, step, boost, p = np.empty(options), np.empty(options), np.empty(options), np.empty(options)
    for i in range(len(modes)):
        for steps in range(most_steps + 1):
            for a in range(options):
                growth = math.exp(skew * (modes[i, a] - mean[a]))
                boost[a], gradient[a] = (
                    math.exp(modes[i, a]),
                    tallies[i, a] - precision[a] * (growth - 1) / skew,
                )
                for b in range(options):
                    hessian[a, b] = 0
                hessian[a, a] = precision[a] * growth
            for t in range(bounds[i], bounds[i + 1]):
                total = 0.0
                for a in range(options):
                    p[a] = odds[t, a] * boost[a]
                    total += p[a]
                for a in range(options):
                    p[a] /= total
                    chances[t, a] = p[a]
                for a in range(options):
                    expected = repeats[t] * p[a]
                    gradient[a] -= expected
                    for b in range(a + 1):
                        hessian[a, b] -= expected * p[b]
                    hessian[a, a] += expected
            for a in range(options):
                diagonals[i, a] = hessian[a, a]
            _cholesky(hessian)
            if _solve(hessian, gradient, step) < DECREMENT:
                break
            if steps == most_steps:
                unsettled += 1
                break
            # Curvature changes by at most e^range along a step, which makes this length safe (Bach, 2010).
            low, high = 0.0, 1e-9
            for a in range(options):
                low, high = min(low, step[a]), max(high, step[a])
            length = math.log1p(high - low) / (high - low) if steps > 2 else min(1.0, 2 / (high - low))
            for a in range(options):
                modes[i, a] += length * step[a]
        _invert(hessian, inverse)
        for a in range(options):
            for b in range(options):
                roots[i, a, b] = inverse[a, b]
    return unsettled


@vector_kernel
def add_mean_shift(
    chances: Singles,
    repeats: FloatArray,
    bounds: IntArray,
    covariance: Singles,
    shift: FloatArray,
    third: FloatArray,
) -> None:
    """Add the choices' part of the third derivatives ``T`` of minus the log posterior, indexed [person, option].

    ``shift`` gets ``Σ_bc T_abc covariance_bc / 2``, and ``third`` gets ``T_aaa``.
    """
    excess = np.empty(chances.shape[1], np.float32)
    for i in range(len(shift)):
        for t in range(bounds[i], bounds[i + 1]):
            mean = 0.0
            for a in range(len(excess)):
                value = covariance[i, a, a] / np.float32(2)
                for b in range(len(excess)):
                    value -= covariance[i, a, b] * chances[t, b]
                excess[a] = value
                mean += chances[t, a] * value
            for a in range(len(excess)):
                p = chances[t, a]
                shift[i, a] += repeats[t] * p * (excess[a] - mean)
                third[i, a] += repeats[t] * p * (1 - p) * (1 - 2 * p)


# A call to LAPACK would cost more than the arithmetic on matrices this small.


@vector_kernel
def _cholesky(matrix: FloatArray) -> None:
    """Replace the lower triangle by its Cholesky factor."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            value = matrix[a, b]
            for c in range(b):
                value -= matrix[a, c] * matrix[b, c]
            matrix[a, b] = value / matrix[b, b] if b < a else math.sqrt(max(value, 1e-12))


@vector_kernel
def _solve(factor: FloatArray, vector: FloatArray, out: FloatArray) -> float:
    """Solve ``L Lᵀ out = vector``, and return ``vector · out``."""
    product = 0.0
    for a in range(len(out)):
        value = vector[a]
        for b in range(a):
            value -= factor[a, b] * out[b]
        out[a] = value / factor[a, a]
        product += np.square(out[a])
    for a in range(len(out) - 1, -1, -1):
        out[a] /= factor[a, a]
        for b in range(a):
            out[b] -= factor[a, b] * out[a]
    return product


@vector_kernel
def _invert(factor: FloatArray, out: FloatArray) -> None:
    """Write ``L⁻ᵀ`` to the upper triangle of ``out``."""
    for a in range(len(out)):
        for b in range(a, len(out)):
            value = 1.0 if b == a else 0.0
            for c in range(a, b):
                value -= factor[b, c] * out[a, c]
            out[a, b] = value / factor[b, b]
