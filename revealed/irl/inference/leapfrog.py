"""The compiled halves of a leapfrog (velocity Verlet) step: the drift, then the gradient (Neal, 2011).

The model's likelihood is evaluated between them.

People's arrays end in [lane], a person in a chain, so that loops vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.agents.population_kernels import Form, class_density, classes_at, log_prior, person_density
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import kernel
from revealed.core.elementary import exp, log
from revealed.irl.inference.tuning import TRUST


class Phase(NamedTuple):
    """The hyperparameters' state along a trajectory. Arrays are indexed [chain, ...], except ``root``."""

    vector: FloatArray
    momentum: FloatArray
    root: FloatArray
    """Turns a row of momenta into a row of velocities."""
    step_size: FloatArray
    gradient: FloatArray
    log_density: FloatArray


class Flow(NamedTuple):
    """How each lane is carried. ``jacobian`` and ``response`` are as in ``Transport``."""

    slots: IntArray
    """The lane's chain × the classes + its class."""
    counts: FloatArray
    """The people [chain, class]."""
    jacobian: FloatArray
    response: Singles
    mobility: FloatArray
    """Turns the slope in a class's mean into a person's acceleration."""


class Lanes(NamedTuple):
    """People's state along a trajectory, indexed [parameter, lane]."""

    position: FloatArray
    velocity: FloatArray
    acceleration: FloatArray
    offset: FloatArray
    """m − 2a, in the terms of ``transport.py``."""
    widened: FloatArray
    """How far the prior's log standard deviation is from that at the anchor."""
    scale: FloatArray
    """The posterior's standard deviation over that at the anchor. Velocities are in this unit."""
    log_jacobian: FloatArray
    """Indexed [lane]."""
    terms: FloatArray
    """The lane's statistics in its class, and then its slopes in the changes."""


@kernel
def position_step(phase: Phase, first: bool) -> FloatArray:
    """Update the hyperparameters' momentum, by half on the ``first`` step, then their position. Return its change."""
    vector, momentum, root, step_size, gradient, _ = phase
    force = gradient @ root.T
    for chain in range(len(vector)):
        for k in range(vector.shape[1]):
            momentum[chain, k] += step_size[chain] / (1 + first) * force[chain, k]
    step = momentum @ root
    for chain in range(len(vector)):
        for k in range(vector.shape[1]):
            # Any odd function of the momentum keeps the move reversible, and this one keeps it finite.
            wanted = step_size[chain] * step[chain, k]
            step[chain, k] = wanted if abs(wanted) < TRUST else math.copysign(TRUST, wanted)
            vector[chain, k] += step[chain, k]
    return step


@kernel
def rescale(lanes: Lanes, response: Singles) -> None:
    """Bring ``scale`` up to date. Without it people would need ever shorter steps as a spread became small."""
    scale, widened = lanes.scale, lanes.widened
    for k in range(len(scale)):
        for lane in range(scale.shape[1]):
            tighter = exp(min(-2 * widened[k, lane], 700.0)) - 1
            scale[k, lane] = 1 / math.sqrt(1 + min(response[k, k, lane], 0.999) * tighter)


@kernel
def drift(phase: Phase, flow: Flow, lanes: Lanes, first: bool, backward: bool, scores: FloatArray) -> None:
    """Kick and move the hyperparameters and people, and carry people along with the changes that this makes.

    Each parameter's flow is integrated in turn, by the implicit midpoint rule. The opposite step, with the turns
    taken ``backward``, undoes the map exactly. The new position is copied to ``scores`` [chain, person, ...].
    """
    position, velocity, acceleration, offset, widened, scale, log_jacobian, _ = lanes
    (size, count), every, (chains, people) = velocity.shape, len(position), scores.shape[:2]
    slots, response = flow.slots, flow.response
    changes = (position_step(phase, first) @ flow.jacobian.T).reshape(-1, size + every)
    amount, widening, half, volume = np.empty(count), np.empty(count), np.empty(count), np.ones(count)
    for chain in range(chains):
        for lane in range(chain * people, (chain + 1) * people):
            half[lane] = phase.step_size[chain] / 2
    for k in range(size):
        for lane in range(count):
            velocity[k, lane] += (2 - first) * half[lane] * acceleration[k, lane]
            position[k, lane] += half[lane] * scale[k, lane] * velocity[k, lane]
    for turn in range(every):
        k = max(every - 1 - turn, 0) if backward else turn
        if k < size:
            for lane in range(count):
                slot = np.uint64(slots[lane])
                amount[lane], widening[lane] = changes[slot, k], changes[slot, size + k]
            for lane in range(count):
                offset[k, lane] -= amount[lane]
                widened[k, lane] += widening[lane]
            for lane in range(count):
                stretch = response[k, k, lane] * widening[lane] / 2
                inverse = 1 / (1 - stretch)
                volume[lane] *= (1 + stretch) * inverse
                away = position[k, lane] + offset[k, lane] + amount[lane] / 2
                amount[lane] = (amount[lane] + widening[lane] * away) * inverse
        else:
            for lane in range(count):
                amount[lane] = changes[np.uint64(slots[lane]), size + k]
                position[k, lane] += amount[lane]
        for j in range(size):
            for lane in range(count):
                position[j, lane] += amount[lane] * response[k, j, lane]
    rescale(lanes, response)
    for k in range(size):
        for lane in range(count):
            position[k, lane] += half[lane] * scale[k, lane] * velocity[k, lane]
    for lane in range(count):
        log_jacobian[lane] += log(abs(volume[lane]))
    rows = scores.reshape(count, every)
    for lane in range(count):
        for k in range(every):
            rows[lane, k] = position[k, lane]


@kernel
def centred_value_and_grad(form: Form, phase: Phase, counts: FloatArray, sums: FloatArray) -> None:
    """Update ``phase`` with people held still, from their ``counts`` and ``sums`` in each class."""
    people, by_people = class_density(form, classes_at(form, phase.vector), counts, sums)
    prior, by_prior = log_prior(form, phase.vector)
    for chain in range(len(prior)):
        phase.log_density[chain] = prior[chain] + people[chain]
        for k in range(by_prior.shape[1]):
            phase.gradient[chain, k] = by_prior[chain, k] + by_people[chain, k]


@kernel
def value_and_grad(form: Form, phase: Phase, flow: Flow, lanes: Lanes, of_likelihood: FloatArray) -> None:
    """Update ``phase`` and people's accelerations, given the gradient [chain, person, parameter] of the likelihood.

    ``log_density`` includes the flow's log determinant, but not the likelihood.
    """
    position, _, acceleration, offset, _, scale, log_jacobian, terms = lanes
    slots, counts, jacobian, response, mobility = flow
    (size, count), every, (chains, people) = scale.shape, len(position), of_likelihood.shape[:2]
    gradient, along, density = np.zeros((every, count)), np.empty(count), np.empty(count)
    classes, rows = classes_at(form, phase.vector), of_likelihood.reshape(count, every)
    person_density(form.weights, classes, slots, position, density, gradient[:size], terms)
    for lane in range(count):
        for k in range(every):
            gradient[k, lane] += rows[lane, k]
    slopes, scaled = terms[2 * size :], np.empty(count)
    for k in range(every):
        for lane in range(count):
            along[lane] = scaled[lane] = 0.0
        for j in range(size):
            for lane in range(count):
                term = response[k, j, lane] * gradient[j, lane]
                along[lane] += term
                scaled[lane] += term * scale[j, lane]
        if k < size:
            for lane in range(count):
                acceleration[k, lane] = scaled[lane] * mobility[k, lane]
            for lane in range(count):
                slopes[k, lane] = along[lane]
                slopes[size + k, lane] = (
                    along[lane] * (position[k, lane] + offset[k, lane]) + response[k, k, lane]
                )
        else:
            for lane in range(count):
                slopes[size + k, lane] = along[lane] + gradient[k, lane]
    sums = _by_slot(terms[: 2 * size], slots, counts.size).reshape(chains, -1, 2 * size)
    carried = _by_slot(slopes, slots, counts.size).reshape(chains, -1) @ jacobian
    held, (prior, by_prior) = class_density(form, classes, counts, sums)[1], log_prior(form, phase.vector)
    for chain in range(chains):
        for lane in range(chain * people, (chain + 1) * people):
            prior[chain] += density[lane] + log_jacobian[lane]
        phase.log_density[chain] = prior[chain]
        for k in range(by_prior.shape[1]):
            phase.gradient[chain, k] = by_prior[chain, k] + held[chain, k] + carried[chain, k]


@kernel
def _by_slot(terms: FloatArray, slots: IntArray, count: int) -> FloatArray:
    """Return the totals [slot, row] of ``terms`` [row, lane]."""
    totals = np.zeros((count, len(terms)))
    for lane in range(len(slots)):
        for row in range(len(terms)):
            totals[np.uint64(slots[lane]), row] += terms[row, lane]
    return totals
