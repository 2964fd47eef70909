"""The posterior mean and interval of each option's share, ``softmax(typical + v)``, from a person's draws."""

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from revealed.core.arrays import FloatArray
from revealed.irl.inference.marginal.laplace import normalise, times
from revealed.irl.inference.prediction import Particles

TAIL = 0.05
"""The chance on each side of an interval."""
_BISECTIONS = 10


def component_logs(particles: Particles) -> FloatArray:
    """Return the log of each component's total weight, indexed [person, component]."""
    blocks = np.split(particles.log_weights.T, particles.components[-1, 0] + 1, axis=1)
    return np.column_stack([normalise(block)[0] for block in blocks])


def estimate_shares(particles: Particles, typical: FloatArray, doubt: FloatArray) -> tuple[FloatArray, ...]:
    """Return the means, and the lower and upper ends. ``typical`` [person, option] has the variance ``doubt``.

    Within a component each share's logit gets its Cornish-Fisher quantiles, which are smoother than the draws' own.
    """
    membership = softmax(component_logs(particles), axis=1).T[..., None]
    base, z = softmax(typical, axis=1).astype(np.float32)[..., None], float(ndtri(1 - TAIL))
    mean, quantiles = np.zeros(typical.shape), []
    blocks = (np.split(each, len(membership)) for each in (particles.positions, particles.log_weights))
    for tastes, log_weights, chance in zip(*blocks, membership, strict=True):
        shares, weights = np.exp(np.moveaxis(tastes, 0, 2)), normalise(log_weights.T)[1]
        shares *= base
        shares /= shares.sum(axis=1, keepdims=True)
        mean += chance * times(shares, weights)
        shares.clip(1e-30, 1 - 1e-6, out=shares)
        logits = np.log(np.divide(shares, 1 - shares, out=shares), out=shares)
        middle = times(logits, weights)
        logits -= middle.astype(np.float32)[..., None]
        squares = logits**2
        variance = times(squares, weights) + doubt + 1e-12
        deviation = np.sqrt(variance)
        lean = (times(squares * logits, weights) / variance).clip(-z * deviation, z * deviation) / 6
        quantiles.append((middle - lean, deviation - z * lean, deviation + z * lean))
    median, below, above = map(np.array, zip(*quantiles, strict=True))
    lower = _lower_quantile(membership, median, below, above)
    upper = -_lower_quantile(membership, -median, above, below)
    mean /= mean.sum(axis=1, keepdims=True)
    return mean, np.minimum(expit(lower), mean), np.maximum(expit(upper), mean)


def _lower_quantile(
    weights: FloatArray, median: FloatArray, below: FloatArray, above: FloatArray
) -> FloatArray:
    """Return the ``TAIL`` quantile of a mixture of split normals, by bisection. All are indexed [component, ...]."""
    each = median + ndtri(TAIL) * below
    low, high = each.min(axis=0), each.max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        gap = middle - median
        short = (weights * ndtr(gap / np.where(gap < 0, below, above))).sum(axis=0) < TAIL
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    quantile: FloatArray = (low + high) / 2
    return quantile
