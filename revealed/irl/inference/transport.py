"""A partially non-centred parametrisation of people (docs/inference.md, "Transport").

The sampler moves each person's *residuals* z, which are about standard normal whatever the hyperparameters. At the
*anchor* the normal approximation to a person's posterior has mean m and covariance C = (UᵀU)⁻¹, and their position is
m + y with y = U⁻¹ z. Away from it, the prior of parameter k has its mean shifted by δ and its precision Λ multiplied
by t. The conjugate update then moves y along the response R[k] = Λ[k] C[k]:

    y += R[k] (offset + gain · y[k]),    scale = (1 + R[k, k] (t − 1))^-½,                          (1)
    offset = scale² (t δ − (t − 1) lead),    gain = (1 − t) scale² / (1 + scale),

where ``lead`` is m[k] less the prior's mean at the anchor. This multiplies y[k] by ``scale``, which is therefore its
Jacobian. The parameters take their turns from last to first. A shared one is the case R[k, k] = t = 1. With no data
R is the identity and the map is non-centred; with much, R is 0 and it is centred.

A *lane* is one person in one chain. Arrays end in [lane], so that the loops vectorise.
"""

from typing import Any, NamedTuple, Self, cast

import numpy as np

from revealed.agents.population_kernels import Hyperprior, log_density, log_prior
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import inlined, kernel
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.target import Target

_NUDGE = 1e-5


class Transport(NamedTuple):
    """The map between residuals and positions. ``around`` gives it a lane for each component × person."""

    anchor: FloatArray
    classes: FloatArray
    """At the anchor, indexed [class, 4, parameter]: the population's location and log scale, then δ and log t."""
    jacobian: FloatArray
    """Of those in the hyperparameters, indexed [(class, 4, parameter), hyperparameter]."""
    slots: IntArray
    """Each lane's chain × the classes + its class."""
    mean: FloatArray
    lead: FloatArray
    root: Singles
    """U, indexed [personal parameter, personal parameter, lane]."""
    log_determinant: FloatArray
    """Of U."""
    response: Singles
    """R, indexed [parameter, parameter, lane]."""

    @classmethod
    def around(cls, target: Target, quadratic: Quadratic, given: PopulationDraw) -> Self:
        """Return the map anchored at the ``given`` population, where it is exact if the likelihood is ``quadratic``."""
        population, size, anchor = target.population, target.population.personal, given.vector
        probes = anchor + _NUDGE * np.eye(len(anchor) + 1, len(anchor), -1)
        mean, precision = population.moments(probes)
        classes = np.zeros((*mean.shape[:2], 4, len(population.parameters)))
        classes[..., :2, :size] = population.classes(probes)
        classes[..., 2, :], classes[..., 3, :size] = population.with_shared(mean, probes), np.log(precision)
        members, normal = target.members(), quadratic.posterior(target, given)
        lead = normal.mean - classes[0, members, 2]
        classes[..., 2:, :] -= classes[0, :, 2:]

        covariance = np.linalg.inv(normal.root @ normal.root.mT)
        response = np.tile(np.eye(lead.shape[2], dtype=np.float32), (*members.shape, 1, 1))
        response[..., :size, :size] = precision[0, members, :, None] * covariance
        response[..., size:, :size] = -quadratic.information[:, size:, :size] @ covariance
        jacobian = (classes[1:] - classes[0]).reshape(len(anchor), -1).T.copy() / _NUDGE
        by_person: Any = (
            members,
            normal.mean,
            lead,
            normal.root.mT.astype(np.float32),
            normal.log_determinant,
            response,
        )
        return cls(
            anchor,
            classes[0],
            jacobian,
            *(np.moveaxis(np.concatenate(each), 0, -1).copy() for each in by_person),
        )

    def take(self, rows: IntArray) -> Self:
        """Return the lanes ``rows`` [chain, person], each chain to be under its own hyperparameters."""
        slots, *by_lane = (np.take(each, rows.ravel(), axis=-1) for each in cast(Any, self)[3:])
        slots += len(self.classes) * np.arange(len(rows)).repeat(rows.shape[1])
        return type(self)(*self[:3], slots, *by_lane)

    def carry(self, vector: FloatArray, position: FloatArray, components: IntArray) -> FloatArray:
        """Return where people at ``position`` [person, parameter] under the anchor are under ``vector``."""
        rows = components * len(position) + np.arange(len(position))
        deviation = np.zeros(self.mean.shape)
        deviation[:, rows] = position.T - self.mean[:, rows]
        return _sweep(self, vector[None], deviation)[0].T.take(rows, axis=0)


class Tape(NamedTuple):
    """The terms of equation (1) at some hyperparameters, kept for the gradient. Most are indexed [parameter, lane]."""

    classes: FloatArray
    """``Transport.classes`` in each chain, indexed [slot, 4, parameter]."""
    scale: FloatArray
    offset: FloatArray
    gain: FloatArray
    by_shift: FloatArray
    """The derivative of the bracket in δ: t scale²."""
    away: FloatArray
    """Its derivative in log t is −``by_shift`` × ``away`` / 2. ``_sweep`` adds the part that depends on y."""


@kernel
def to_position(transport: Transport, vector: FloatArray, residuals: FloatArray) -> tuple[FloatArray, Tape]:
    """Return the position [parameter, lane] with these ``residuals``, at hyperparameters [chain, each]."""
    root, deviation = transport.root, np.zeros(transport.mean.shape)
    for k in range(len(root) - 1, -1, -1):
        known = _dot(root[k], deviation, k + 1)
        for lane in range(len(known)):
            deviation[k, lane] = (residuals[k, lane] - known[lane]) / root[k, k, lane]
    return _sweep(transport, vector, deviation)


@kernel
def to_residuals(transport: Transport, vector: FloatArray, position: FloatArray) -> FloatArray:
    """Undo ``to_position``."""
    tape, deviation, response = _tape(transport, vector), position - transport.mean, transport.response
    for k in range(len(response)):
        before = (deviation[k] - response[k, k] * tape.offset[k]) / tape.scale[k]
        _add(deviation, response[k], -tape.offset[k] - tape.gain[k] * before, 0)
    for k in range(len(transport.root)):
        deviation[k] = _dot(transport.root[k], deviation, k)
    return deviation[: len(transport.root)]


@kernel
def pull_back(
    transport: Transport, tape: Tape, weights: int, position: FloatArray, gradient: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Add the population's density to the likelihood, and differentiate ``to_position`` in reverse mode.

    Args:
        transport: The map.
        tape: What ``to_position`` returned with the position.
        weights: How many of the first parameters are weights.
        position: Indexed [parameter, lane].
        gradient: Of the log-likelihood in the position. It is overwritten.

    Returns:
        The population's log density of the position, and the log Jacobian [lane]; and the gradient of those two plus
        the log-likelihood, in the residuals and in the rows of ``Transport.classes`` [row, lane].
    """
    root, response, (every, lanes) = transport.root, transport.response, position.shape
    slopes, volume, amount = np.zeros((4, every, lanes)), np.ones(lanes), np.empty(lanes)
    density = log_density(weights, tape.classes, len(root), transport.slots, position, gradient, slopes)
    _, scale, _, gain, by_shift, away = tape
    for k in range(every):
        along = _dot(response[k], gradient, 0)
        for lane in range(lanes):
            slopes[2, k, lane] = by_shift[k, lane] * along[lane]
            slopes[3, k, lane] = -by_shift[k, lane] * (along[lane] * away[k, lane] + response[k, k, lane]) / 2
        for lane in range(lanes):
            gradient[k, lane] += along[lane] * gain[k, lane]
            volume[lane] *= scale[k, lane]
    for k in range(len(root)):
        for lane in range(lanes):
            gradient[k, lane] /= root[k, k, lane]
            amount[lane] = -gradient[k, lane]
        _add(gradient, root[k], amount, k + 1)
    return (
        density,
        np.log(volume) - transport.log_determinant,
        gradient[: len(root)],
        slopes.reshape(-1, lanes),
    )


@kernel
def hyperparameter_gradient(
    prior: Hyperprior, transport: Transport, vector: FloatArray, slopes: FloatArray
) -> FloatArray:
    """Return the gradient [chain, each] of the log prior plus the log density of people with these ``slopes``."""
    totals = np.zeros((len(vector), len(transport.jacobian)))
    by_slot = totals.reshape(-1, len(slopes))
    for lane, slot in enumerate(transport.slots):
        for row in range(len(slopes)):
            by_slot[np.uint64(slot), row] += slopes[row, lane]
    return log_prior(prior, vector)[1] + totals @ transport.jacobian


@kernel
def _sweep(transport: Transport, vector: FloatArray, deviation: FloatArray) -> tuple[FloatArray, Tape]:
    """Apply equation (1) to the ``deviation`` y [parameter, lane] for each parameter, and return the position."""
    tape, amount = _tape(transport, vector), np.empty(deviation.shape[1])
    _, scale, offset, gain, _, away = tape
    for k in range(len(deviation) - 1, -1, -1):
        for lane in range(len(amount)):
            amount[lane] = offset[k, lane] + gain[k, lane] * deviation[k, lane]
            away[k, lane] += scale[k, lane] * deviation[k, lane]
        _add(deviation, transport.response[k], amount, 0)
    return transport.mean + deviation, tape


@kernel
def _tape(transport: Transport, vector: FloatArray) -> Tape:
    """Work out the terms of equation (1) at hyperparameters [chain, each]."""
    slots, lead, response, (every, lanes) = (
        transport.slots,
        transport.lead,
        transport.response,
        transport.lead.shape,
    )
    moved = (vector - transport.anchor) @ transport.jacobian.T + transport.classes.ravel()
    classes, shift, tighter = moved.reshape(-1, 4, every), np.empty(lanes), np.empty(lanes)
    scale, offset, gain, by_shift, away = np.empty((5, every, lanes))
    ratio = np.exp(classes[:, 3])
    for k in range(every):
        for lane in range(lanes):
            slot = np.uint64(slots[lane])
            shift[lane], tighter[lane] = classes[slot, 2, k], ratio[slot, k]
        for lane in range(lanes):
            excess = tighter[lane] - 1
            variance = 1 / (1 + response[k, k, lane] * excess)
            scale[k, lane], by_shift[k, lane] = np.sqrt(variance), variance * tighter[lane]
            gain[k, lane] = -excess * variance / (1 + scale[k, lane])
        for lane in range(lanes):
            offset[k, lane] = (
                by_shift[k, lane] * (shift[lane] - lead[k, lane]) + np.square(scale[k, lane]) * lead[k, lane]
            )
            away[k, lane] = 2 * (response[k, k, lane] * offset[k, lane] + lead[k, lane] - shift[lane])
    return Tape(classes, scale, offset, gain, by_shift, away)


@inlined
def _dot(row: Singles, values: FloatArray, first: int) -> FloatArray:
    """Return the sum [lane] of ``row`` times ``values``, from their ``first`` index on."""
    total = np.zeros(row.shape[1])
    for j in range(max(first, 0), len(row)):
        for lane in range(len(total)):
            total[lane] += row[j, lane] * values[j, lane]
    return total


@inlined
def _add(values: FloatArray, row: Singles, amount: FloatArray, first: int) -> None:
    """Add ``amount`` [lane] times ``row`` to ``values``, from their ``first`` index on."""
    for j in range(max(first, 0), len(row)):
        for lane in range(len(amount)):
            values[j, lane] += row[j, lane] * amount[lane]
