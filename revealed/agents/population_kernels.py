"""The compiled log densities of the population model, with their gradients. ``population_model.py`` states them.

A *lane* is one person in one chain. People's arrays end in [lane], so that the loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.agents.model import ROOT_SCALE
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import log, softplus

WEIGHT_FREEDOM = 3.0
"""The weights' mean concentration, and how far theirs differ, are left to the data by t distributions with these
degrees of freedom. Normal ones would bend the ridge on which they trade off against rationality and M, and bias all."""

SPARSE, SPARSE_WIDTH = 1.1, 0.55
"""Below this location, where a concentration is 0.12, the prior is damped by a normal curve of this width. Far below,
weights spread over hundreds of orders of magnitude: a funnel that chains cannot explore, and no log can show."""


class Shape(NamedTuple):
    """A position starts with so many ``weights``, and then so many that are ``correlated``. ``personal`` counts all
    that are not shared."""

    weights: int
    correlated: int
    personal: int


class Hyperprior(NamedTuple):
    """The prior of the hyperparameters: normal, but for the weights' mean and their departures from it."""

    centre: FloatArray
    precision: FloatArray
    weights: int
    weight_starts: IntArray
    """Where each segment's weights start among the hyperparameters."""
    weight_scales: tuple[float, float]
    """Of their mean, and of their departures."""


@kernel
def log_prior(prior: Hyperprior, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log prior [chain] of hyperparameters [chain, hyperparameter], less a constant, and its gradient.

    It starts from the normal prior, and replaces that of the weights by Student's t.
    """
    gap, value = prior.centre - vector, np.empty(len(vector))
    gradient, (width, spread) = gap @ prior.precision, prior.weight_scales
    for chain in range(len(vector)):
        value[chain] = -(gap[chain] @ gradient[chain]) / 2
        for first in prior.weight_starts:
            block = slice(first, first + prior.weights)
            mean = gap[chain, block].mean()
            departure = gap[chain, block] - mean
            of_mean, by_mean = _to_student(np.square(mean / width), 1)
            of_departure, by_departure = _to_student(
                departure @ departure / np.square(spread), prior.weights - 1
            )
            value[chain] += of_mean + of_departure
            for k in range(first, block.stop):
                below = min(vector[chain, k] - SPARSE, 0.0) / SPARSE_WIDTH
                value[chain] -= below * below / 2
                gradient[chain, k] -= by_mean * mean / np.square(width) / prior.weights + below / SPARSE_WIDTH
                gradient[chain, k] -= by_departure * departure[k - first] / np.square(spread)
    return value, gradient


@kernel
def log_density(
    shape: Shape,
    classes: FloatArray,
    slots: IntArray,
    position: FloatArray,
    gradient: FloatArray,
    slopes: FloatArray,
) -> FloatArray:
    """Return the log density [lane] of people's ``position`` [parameter, lane] in their classes.

    Args:
        shape: Of a position.
        classes: Indexed [slot, row]. The first rows are the locations, the log scales and the entries of B.
        slots: Each lane's row of ``classes``.
        position: Unconstrained parameters.
        gradient: The gradient in the position is added to this.
        slopes: Gets the gradient in those rows, indexed [row, lane].
    """
    lanes, (weights, correlated, size) = len(slots), shape
    value, of_slot = np.zeros(lanes), np.empty((len(classes), 4))
    gamma, log_gamma, sigmoid, growth = np.empty(lanes), np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for k in range(weights):
        for slot in range(len(classes)):
            root, slope = softplus(classes[slot, k])
            alpha = np.square(root / ROOT_SCALE)
            of_slot[slot, 0], of_slot[slot, 1] = alpha, math.lgamma(alpha)
            of_slot[slot, 2], of_slot[slot, 3] = _digamma(alpha), 2 * alpha * slope / root
        for lane in range(lanes):
            root, sigmoid[lane] = softplus(position[k, lane])
            # ``growth`` is the slope of log g.
            gamma[lane], growth[lane] = (np.square(root / ROOT_SCALE), 2 * sigmoid[lane] / root)
        for lane in range(lanes):
            log_gamma[lane] = log(gamma[lane])
            value[lane] += log(growth[lane]) - gamma[lane]
        for lane in range(lanes):
            own = np.uint64(slots[lane])
            alpha = of_slot[own, 0]
            value[lane] += alpha * log_gamma[lane] - of_slot[own, 1]
            gradient[k, lane] += (alpha - gamma[lane] - 0.5) * growth[lane] + 1 - sigmoid[lane]
            slopes[k, lane] = (log_gamma[lane] - of_slot[own, 2]) * of_slot[own, 3]
    # ``pull`` becomes (I − B)ᵀ (I − B) u, and ``residual`` is one row of (I − B) u.
    standard, inverse_scale, pull = np.empty((3, size, lanes))
    residual, row = np.empty(lanes), 2 * size
    for k in range(weights, size):
        for slot in range(len(classes)):
            of_slot[slot, 0] = math.exp(-classes[slot, size + k])
        for lane in range(lanes):
            own = np.uint64(slots[lane])
            inverse_scale[k, lane] = of_slot[own, 0]
            residual[lane] = standard[k, lane] = (position[k, lane] - classes[own, k]) * of_slot[own, 0]
            value[lane] -= math.log(2 * math.pi) / 2 + classes[own, size + k]
        earlier = k - weights if k < weights + correlated else 0
        for j in range(earlier):
            for lane in range(lanes):
                slopes[row + j, lane] = classes[np.uint64(slots[lane]), row + j]
            for lane in range(lanes):
                residual[lane] -= slopes[row + j, lane] * standard[weights + j, lane]
        for lane in range(lanes):
            value[lane] -= residual[lane] * residual[lane] / 2
            pull[k, lane] = residual[lane]
        for j in range(earlier):
            for lane in range(lanes):
                pull[weights + j, lane] -= slopes[row + j, lane] * residual[lane]
                slopes[row + j, lane] = residual[lane] * standard[weights + j, lane]
        row += earlier
    for k in range(weights, size):
        for lane in range(lanes):
            slopes[k, lane] = pull[k, lane] * inverse_scale[k, lane]
            slopes[size + k, lane] = pull[k, lane] * standard[k, lane] - 1
            gradient[k, lane] -= slopes[k, lane]
    return value


@inlined
def _to_student(squares: float, dimensions: int) -> tuple[float, float]:
    """Return the log density of Student's t less the normal's at a squared distance, and twice its slope in that."""
    power = WEIGHT_FREEDOM + dimensions
    return (squares - power * math.log1p(squares / WEIGHT_FREEDOM)) / 2, 1 - power / (
        WEIGHT_FREEDOM + squares
    )


@inlined
def _digamma(x: float) -> float:
    """By the recurrence and the asymptotic series, to 9 digits. SciPy's cannot be called from a cached kernel."""
    total = 0.0
    for step in range(6):
        total -= 1 / (x + step)
    inverse = 1 / (x + 6)
    square = inverse * inverse
    return total - log(inverse) - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
