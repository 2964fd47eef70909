"""The sampler's inner loops. Arrays are indexed [chain, person, ...] unless they say otherwise."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray

Singles = NDArray[np.float32]

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def normal_posteriors(
    information: FloatArray,
    shift: FloatArray,
    shared: FloatArray,
    rows: IntArray,
    members: IntArray,
    mean: FloatArray,
    precision: FloatArray,
    root: FloatArray,
    centre: FloatArray,
) -> None:
    """Combine each likelihood ``shift · x − x · information · x / 2`` with the normal prior of its class.

    ``root`` gets the Cholesky factor L of the posterior's precision, and ``centre`` gets Lᵀ times its mean.
    ``rows`` give each lane's row of the likelihoods, whose last scores are held at ``shared`` [chain, parameter].
    """
    for chain in range(root.shape[0]):
        for person in range(root.shape[1]):
            own, member = np.uint64(rows[chain, person]), np.uint64(members[chain, person])
            for row in range(root.shape[2]):
                for column in range(row):
                    total = information[own, row, column]
                    for k in range(column):
                        total -= root[chain, person, row, k] * root[chain, person, column, k]
                    root[chain, person, row, column] = total / root[chain, person, column, column]
                prior = precision[chain, member, row]
                total = information[own, row, row] + prior
                rest = shift[own, row] + prior * mean[chain, member, row]
                for k in range(shared.shape[1]):
                    rest -= shared[chain, k] * information[own, root.shape[2] + k, row]
                for k in range(row):
                    total -= np.square(root[chain, person, row, k])
                    rest -= root[chain, person, row, k] * centre[chain, person, k]
                root[chain, person, row, row] = pivot = math.sqrt(max(total, prior / 2))
                centre[chain, person, row] = rest / pivot


@_compiled
def solve_lower(root: FloatArray, vectors: FloatArray) -> None:
    """Replace ``vectors`` by L⁻¹ times them. People run innermost, so that their substitutions overlap."""
    for chain in range(root.shape[0]):
        for row in range(root.shape[2]):
            for person in range(root.shape[1]):
                total = vectors[chain, person, row]
                for k in range(row):
                    total -= root[chain, person, row, k] * vectors[chain, person, k]
                vectors[chain, person, row] = total / root[chain, person, row, row]


@_compiled
def solve_upper(root: FloatArray, vectors: FloatArray) -> None:
    """Replace the first columns of ``vectors`` by L⁻ᵀ times them."""
    size = root.shape[2]
    for chain in range(root.shape[0]):
        for row in range(size - 1, -1, -1):
            for person in range(root.shape[1]):
                vectors[chain, person, row] = solved = (
                    vectors[chain, person, row] / root[chain, person, row, row]
                )
                for k in range(row):
                    vectors[chain, person, k] -= root[chain, person, row, k] * solved


class Lanes(NamedTuple):
    """People's state along a trajectory. Arrays end in [lane], a person in a chain, so that loops vectorise."""

    position: FloatArray
    """The scores, indexed [parameter, lane]."""
    velocity: FloatArray
    acceleration: FloatArray
    log_jacobian: FloatArray
    slots: IntArray
    """Each lane's row of ``moments`` and of a step's changes: its chain × the classes + its class."""
    moments: FloatArray
    """Each slot's prior means, and then how far its log standard deviations are from those at the anchor."""
    response: Singles
    lead: FloatArray
    """These two are as in ``Transport``."""
    mobility: FloatArray
    """Turns the slope in a class's mean into a person's acceleration."""
    scale: FloatArray
    """Each score's posterior standard deviation over that at the anchor. Velocities are in this unit."""


@_compiled
def rescale(lanes: Lanes) -> None:
    """Bring ``scale`` up to date. Without it people would need ever shorter steps as a spread became small."""
    scale, slots, response = lanes.scale, lanes.slots, lanes.response
    size, count = scale.shape
    tighter = np.empty(len(lanes.moments))
    for k in range(size):
        for row in range(len(tighter)):
            tighter[row] = math.exp(-2 * lanes.moments[row, size + k]) - 1
        for lane in range(count):
            scale[k, lane] = tighter[np.uint64(slots[lane])]
        for lane in range(count):
            scale[k, lane] = 1 / math.sqrt(1 + min(response[k, k, lane], 0.999) * scale[k, lane])


@_compiled
def drift(
    lanes: Lanes, changes: FloatArray, kick: FloatArray, time: FloatArray, backward: bool, scores: FloatArray
) -> None:
    """Accelerate people for the time ``kick`` [chain], and move them for ``time`` and along with the ``changes``.

    Each parameter's flow is integrated in turn, by the implicit midpoint rule. The opposite step, with the turns
    taken ``backward``, undoes the map exactly. The new position is copied to ``scores`` [chain, person, ...].
    """
    position, velocity, acceleration, log_jacobian, slots, moments, response, lead, _, scale = lanes
    (size, count), every, (chains, people) = lead.shape, len(position), scores.shape[:2]
    amount, widening, half = np.empty(count), np.empty(count), np.empty(count)
    mean, volume = np.empty(count), np.ones(count)
    for chain in range(chains):
        amount[chain * people : (chain + 1) * people] = kick[chain]
        half[chain * people : (chain + 1) * people] = time[chain] / 2
    for k in range(size):
        for lane in range(count):
            velocity[k, lane] += amount[lane] * acceleration[k, lane]
            position[k, lane] += half[lane] * scale[k, lane] * velocity[k, lane]
    for turn in range(every):
        k = every - 1 - turn if backward else turn
        if k < size:
            for lane in range(count):
                slot = np.uint64(slots[lane])
                amount[lane], widening[lane], mean[lane] = (
                    changes[slot, k],
                    changes[slot, size + k],
                    moments[slot, k],
                )
            for lane in range(count):
                stretch = response[k, k, lane] * widening[lane] / 2
                inverse = 1 / (1 - stretch)
                volume[lane] *= (1 + stretch) * inverse
                away = position[k, lane] + lead[k, lane] - mean[lane] - amount[lane] / 2
                amount[lane] = (amount[lane] + widening[lane] * away) * inverse
        else:
            for lane in range(count):
                amount[lane] = changes[np.uint64(slots[lane]), size + k]
                position[k, lane] += amount[lane]
        for j in range(size):
            for lane in range(count):
                position[j, lane] += amount[lane] * response[k, j, lane]
    for row in range(len(moments)):
        for column in range(2 * size):
            moments[row, column] += changes[row, column]
    rescale(lanes)
    for k in range(size):
        for lane in range(count):
            position[k, lane] += half[lane] * scale[k, lane] * velocity[k, lane]
    for chain in range(chains):
        for person in range(people):
            own = np.uint64(chain * people + person)
            log_jacobian[own] += math.log(abs(volume[own]))
            for k in range(every):
                scores[chain, person, k] = position[k, own]


@_compiled
def accelerate(lanes: Lanes, of_likelihood: FloatArray, of_prior: FloatArray, slopes: FloatArray) -> None:
    """Find people's accelerations from the two gradients [lane, parameter] of their log density.

    ``slopes`` [change, lane] gets the rate at which each of the changes raises it, with the log determinant.
    """
    position, _, acceleration, _, slots, moments, response, lead, mobility, scale = lanes
    (size, count), every = lead.shape, len(position)
    gradient, along, scaled = np.empty((every, count)), np.empty(count), np.empty(count)
    for lane in range(count):
        for k in range(every):
            gradient[k, lane] = of_likelihood[lane, k] + (of_prior[lane, k] if k < size else 0.0)
    for k in range(every):
        along[:], scaled[:] = 0.0, 0.0
        for j in range(size):
            for lane in range(count):
                term = response[k, j, lane] * gradient[j, lane]
                along[lane] += term
                scaled[lane] += term * scale[j, lane]
        if k < size:
            for lane in range(count):
                away = position[k, lane] + lead[k, lane] - moments[np.uint64(slots[lane]), k]
                slopes[k, lane], acceleration[k, lane] = along[lane], scaled[lane] * mobility[k, lane]
                slopes[size + k, lane] = along[lane] * away + response[k, k, lane]
        else:
            for lane in range(count):
                slopes[size + k, lane] = along[lane] + gradient[k, lane]
