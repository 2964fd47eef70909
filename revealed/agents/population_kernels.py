"""The compiled densities of the population model. ``population_model.py`` states them."""

import math
from typing import NamedTuple

import numpy as np

from revealed.agents.model import ROOT_SCALE
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import log, softplus

WEIGHT_FREEDOM = 3.0
"""How far the weights' concentrations differ is left to the data, by a t distribution with these degrees of
freedom. A fixed scale would bend the ridge on which they trade off against rationality, and bias both."""
SPARSE, SPARSE_WIDTH = 1.1, 0.55
"""Below this score, where a concentration is 0.12, the prior is damped by a normal curve of this width. Far below,
weights spread over hundreds of orders of magnitude: a funnel that chains cannot explore, and no log can show."""


class Form(NamedTuple):
    """What the kernels need of a ``PopulationModel``."""

    weights: int
    matrix: FloatArray
    """Turns the hyperparameters into locations and log scales, indexed [(class, 2, parameter), hyperparameter]."""
    offset: FloatArray
    """Is added to those, indexed [class, 2, parameter]."""
    centre: FloatArray
    precision: FloatArray
    """These two give the normal part of the hyperparameters' prior."""
    weight_starts: IntArray
    """Where each segment's weights start among the hyperparameters."""
    weight_spread: float


class Classes(NamedTuple):
    """Each class's density in exponential-family form, indexed [..., class, parameter]:

    log p(x) = Σ linear · x − curved · x² / 2 − normaliser

    For a weight it is the density of log g, and the two statistics are log g and g.
    """

    location: FloatArray
    linear: FloatArray
    curved: FloatArray
    normaliser: FloatArray
    """Indexed [..., class]."""


@kernel
def log_prior(form: Form, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Start from the normal prior, and replace that of the weights' departures from their mean by Student's t."""
    gap, value, weights = np.empty(vector.shape), np.zeros(len(vector)), form.weights
    for chain in range(len(gap)):
        for k in range(len(form.centre)):
            gap[chain, k] = form.centre[k] - vector[chain, k]
    gradient, power, variance = (
        gap @ form.precision,
        WEIGHT_FREEDOM + weights - 1,
        np.square(form.weight_spread),
    )
    for chain in range(len(gap)):
        for k in range(len(form.centre)):
            value[chain] -= gap[chain, k] * gradient[chain, k] / 2
        for first in form.weight_starts:
            mean = squares = 0.0
            for k in range(first, first + weights):
                mean += gap[chain, k] / weights
            for k in range(first, first + weights):
                squares += np.square(gap[chain, k] - mean) / variance
            value[chain] += squares / 2 - power / 2 * math.log1p(squares / WEIGHT_FREEDOM)
            relief = (1 - power / (WEIGHT_FREEDOM + squares)) / variance
            for k in range(first, first + weights):
                below = min(vector[chain, k] - SPARSE, 0.0) / SPARSE_WIDTH
                value[chain] -= below * below / 2
                gradient[chain, k] -= (gap[chain, k] - mean) * relief + below / SPARSE_WIDTH
    return value, gradient


@kernel
def classes_at(form: Form, vector: FloatArray) -> Classes:
    """Return the classes at hyperparameters [chain, hyperparameter]."""
    both, (count, _, size) = vector @ form.matrix.T, form.offset.shape
    shape = len(vector), count, size
    found = Classes(np.empty(shape), np.empty(shape), np.empty(shape), np.zeros(shape[:2]))
    for chain in range(len(vector)):
        for member in range(count):
            for k in range(size):
                location = both[chain, 2 * member * size + k] + form.offset[member, 0, k]
                if k < form.weights:
                    linear, curved = np.square(softplus(location)[0] / ROOT_SCALE), 1.0
                    normaliser = math.lgamma(linear)
                else:
                    log_scale = both[chain, (2 * member + 1) * size + k] + form.offset[member, 1, k]
                    curved = math.exp(-2 * log_scale)
                    linear = location * curved
                    normaliser = linear * location / 2 + log_scale + math.log(2 * math.pi) / 2
                found.location[chain, member, k], found.linear[chain, member, k] = location, linear
                found.curved[chain, member, k] = curved
                found.normaliser[chain, member] += normaliser
    return found


@kernel
def class_density(
    form: Form, classes: Classes, counts: FloatArray, sums: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """See ``PopulationModel.log_density``."""
    groups, count, size = classes.linear.shape
    value, slopes = np.zeros(groups), np.zeros((groups, len(form.matrix)))
    for group in range(groups):
        for member in range(count):
            people, row = counts[group, member], 2 * member * size
            value[group] -= people * classes.normaliser[group, member]
            for k in range(size if people else 0):
                location, linear = classes.location[group, member, k], classes.linear[group, member, k]
                first, curved = sums[group, member, k], classes.curved[group, member, k]
                gained, lost = linear * first, curved * sums[group, member, size + k]
                value[group] += gained - lost
                if k < form.weights:
                    root, sigmoid = softplus(location)
                    rise = 2 * root * sigmoid / np.square(ROOT_SCALE)  # of the concentration
                    slopes[group, row + k] = (first - people * _digamma(linear)) * rise
                else:
                    slopes[group, row + k] = slope = curved * first - people * linear
                    slopes[group, row + size + k] = 2 * lost - gained - location * slope - people
    return value, slopes @ form.matrix


@kernel
def person_density(
    weights: int,
    classes: Classes,
    slots: IntArray,
    scores: FloatArray,
    density: FloatArray,
    gradient: FloatArray,
    statistics: FloatArray,
) -> None:
    """Give people's log density in their classes, its gradient and their statistics.

    Arrays end in [lane], a person in a chain, whose slot is the chain × the classes + their class.
    """
    (size, lanes), normaliser = gradient.shape, classes.normaliser.reshape(-1)
    linears, curves = classes.linear.reshape(-1, size), classes.curved.reshape(-1, size)
    linear, jacobian, root, sigmoid = np.empty(lanes), np.ones(lanes), np.empty(lanes), np.empty(lanes)
    for lane in range(lanes):
        density[lane] = -normaliser[np.uint64(slots[lane])]
    for k in range(weights):
        for lane in range(lanes):
            linear[lane] = linears[np.uint64(slots[lane]), k]
        for lane in range(lanes):
            root[lane], sigmoid[lane] = softplus(scores[k, lane])
        for lane in range(lanes):
            gamma = np.square(root[lane] / ROOT_SCALE)
            statistics[k, lane], statistics[size + k, lane] = log(gamma), gamma
        for lane in range(lanes):
            growth = 2 * sigmoid[lane] / root[lane]  # the slope of log g
            gamma = statistics[size + k, lane]
            density[lane] += linear[lane] * statistics[k, lane] - gamma
            jacobian[lane] *= growth
            gradient[k, lane] = (linear[lane] - gamma - 0.5) * growth + 1 - sigmoid[lane]
    for lane in range(lanes):
        density[lane] += log(jacobian[lane])
    for k in range(weights, size):
        for lane in range(lanes):
            x, slot = scores[k, lane], np.uint64(slots[lane])
            density[lane] += (linears[slot, k] - curves[slot, k] * x / 2) * x
            gradient[k, lane] = linears[slot, k] - curves[slot, k] * x
            statistics[k, lane], statistics[size + k, lane] = x, x * x / 2


@inlined
def _digamma(x: float) -> float:
    """By the recurrence and the asymptotic series, to 9 digits. SciPy's cannot be called from a cached kernel."""
    total = 0.0
    for step in range(6):
        total -= 1 / (x + step)
    inverse = 1 / (x + 6)
    square = inverse * inverse
    return total - log(inverse) - inverse / 2 - square * (1 / 12 - square * (1 / 120 - square / 252))
