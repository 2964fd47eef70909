"""The compiled densities of the population model. ``population_model.py`` states them."""

import math

import numba
import numpy as np

from revealed.agents.model import ROOT_SCALE
from revealed.core.arrays import FloatArray, IntArray

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def natural_parameters(
    both: FloatArray, weights: int, linear: FloatArray, curved: FloatArray, normaliser: FloatArray
) -> None:
    """Turn each row's locations and log scales [row, 2, parameter] into the fields of ``Classes``."""
    for row in range(len(both)):
        normaliser[row] = 0.0
        for k in range(both.shape[2]):
            location, log_scale = both[row, 0, k], both[row, 1, k]
            if k < weights:
                linear[row, k], curved[row, k] = np.square(_softplus(location) / ROOT_SCALE), 1.0
                normaliser[row] += math.lgamma(linear[row, k])
            else:
                curved[row, k] = math.exp(-2 * log_scale)
                linear[row, k] = location * curved[row, k]
                normaliser[row] += linear[row, k] * location / 2 + log_scale + math.log(2 * math.pi) / 2


@_compiled
def class_density(
    location: FloatArray,
    linear: FloatArray,
    curved: FloatArray,
    weights: int,
    counts: FloatArray,
    sums: FloatArray,
    value: FloatArray,
    slopes: FloatArray,
) -> None:
    """Add to ``value`` the terms of each row's statistics, and give its ``slopes`` in locations and log scales."""
    size = linear.shape[1]
    for row in range(len(counts)):
        for k in range(size if counts[row] else 0):
            first, count = sums[row, k], counts[row]
            gained, lost = linear[row, k] * first, curved[row, k] * sums[row, size + k]
            value[row] += gained - lost
            if k < weights:
                root = _softplus(location[row, k])
                rise = -2 * root * math.expm1(-root) / np.square(ROOT_SCALE)  # of the concentration
                slopes[row, k] = (first - count * _digamma(linear[row, k])) * rise
            else:
                slopes[row, k] = curved[row, k] * first - count * linear[row, k]
                slopes[row, size + k] = 2 * lost - gained - location[row, k] * slopes[row, k] - count


@_compiled
def person_density(
    scores: FloatArray,
    odds: FloatArray,
    roots: FloatArray,
    log_roots: FloatArray,
    members: IntArray,
    linear: FloatArray,
    curved: FloatArray,
    normaliser: FloatArray,
    density: FloatArray,
    gradient: FloatArray,
    statistics: FloatArray,
) -> None:
    """Give each person's log density in their class, its gradient and their statistics, indexed [chain, person].

    For the weights, ``odds`` are the exponentials of the scores, and ``roots`` their softpluses.
    """
    weights, size = roots.shape[2], linear.shape[2]
    for chain in range(scores.shape[0]):
        for person in range(scores.shape[1]):
            member = np.uint64(members[chain, person])
            total, jacobian = -normaliser[chain, member], 1.0
            for k in range(weights):
                root, sigmoid = roots[chain, person, k], odds[chain, person, k] / (1 + odds[chain, person, k])
                gamma = np.square(root / ROOT_SCALE)
                log_gamma = 2 * (log_roots[chain, person, k] - math.log(ROOT_SCALE))
                concentration, growth = linear[chain, member, k], 2 * sigmoid / root  # the slope of log g
                total += concentration * log_gamma - gamma
                jacobian *= growth
                gradient[chain, person, k] = (concentration - gamma - 0.5) * growth + 1 - sigmoid
                statistics[chain, person, k], statistics[chain, person, size + k] = log_gamma, gamma
            for k in range(weights, size):
                x = scores[chain, person, k]
                total += (linear[chain, member, k] - curved[chain, member, k] * x / 2) * x
                gradient[chain, person, k] = linear[chain, member, k] - curved[chain, member, k] * x
                statistics[chain, person, k], statistics[chain, person, size + k] = x, x * x / 2
            density[chain, person] = total + math.log(jacobian)


@_compiled
def student_for_normal(
    gap: FloatArray,
    first: int,
    stop: int,
    scale: float,
    freedom: float,
    value: FloatArray,
    gradient: FloatArray,
) -> None:
    """Replace a normal log density of some columns' departures from their mean by Student's t of the same scale."""
    power = freedom + stop - first - 1
    for chain in range(len(gap)):
        mean = squares = 0.0
        for k in range(first, stop):
            mean += gap[chain, k] / (stop - first)
        for k in range(first, stop):
            squares += np.square((gap[chain, k] - mean) / scale)
        value[chain] += squares / 2 - power / 2 * math.log1p(squares / freedom)
        for k in range(first, stop):
            gradient[chain, k] += (
                (gap[chain, k] - mean) / np.square(scale) * (1 - power / (freedom + squares))
            )


@numba.njit(inline="always", error_model="numpy")
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@numba.njit(inline="always", error_model="numpy")
def _digamma(x: float) -> float:
    """By the recurrence and the asymptotic series, to 9 digits. SciPy's cannot be called from a cached kernel."""
    total = 0.0
    for step in range(6):
        total -= 1 / (x + step)
    inverse = 1 / (x + 6)
    square = inverse * inverse
    return total - math.log(inverse) - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
