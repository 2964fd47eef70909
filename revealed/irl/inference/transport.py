"""A partially non-centred parametrisation of people (docs/inference.md, "Transport").

The sampler moves each person's *residuals* z, which are about standard normal whatever the hyperparameters. At the
*anchor* the normal approximation to a person's posterior has mean m and covariance C = (UᵀU)⁻¹, and their position is
m + y with y = U⁻¹ z. Away from it, the prior of parameter k has its mean shifted by δ and its precision Λ multiplied
by t. The conjugate update moves the position along the response R[k] = (Λ C)[k], first for all the shifts:

    m += Σ R[k] δ[k].                                                                               (1)

A shared parameter is the case R[k, k] = 1. Then each personal one in turn takes its new precision:

    y += R[k] (offset + gain · y[k]),    scale = (1 + R[k, k] (t − 1))^-½,                          (2)
    offset = (1 − t) scale² lead,        gain = (1 − t) scale² / (1 + scale),

where ``lead`` is m[k] less the prior's shifted mean. This multiplies y[k] by ``scale``, which is therefore its
Jacobian. With no data R is the identity and the map is non-centred; with much, R is 0 and it is centred. The map does
not follow the correlations, and where there are any (2) is approximate. It is a bijection all the same.

A *lane* is one person in one chain. Arrays end in [lane], so that the loops vectorise.
"""

from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import sparse

from revealed.agents.population_kernels import Hyperprior, Shape, log_density, log_prior
from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import inlined, kernel
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.lanes import add, dot
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.shear import pull_back_shear, shear
from revealed.irl.inference.target import Target

_NUDGE = 1e-5


class Transport(NamedTuple):
    """The map between residuals and positions. ``around`` gives it a lane for each component × person."""

    anchor: FloatArray
    classes: FloatArray
    """At the anchor, indexed [class, row]: those of ``PopulationModel.classes``, then G, every δ and every log t."""
    jacobian: tuple[FloatArray, IntArray, IntArray]
    """Of those in the hyperparameters: the entries of a sparse matrix, their (class, row) and their hyperparameter."""
    pairs: IntArray
    """As in ``PopulationModel``."""
    slots: IntArray
    """Each lane's chain × the classes + its class."""
    mean: FloatArray
    lead: FloatArray
    pull: FloatArray
    """Λ lead."""
    root: Singles
    """U, indexed [personal parameter, personal parameter, lane]."""
    log_determinant: FloatArray
    """Of U."""
    response: Singles
    """R, indexed [parameter, parameter, lane]."""
    covariance: Singles
    """C, up to the last row that is correlated."""

    @classmethod
    def around(cls, target: Target, quadratic: Quadratic, given: PopulationDraw) -> Self:
        """Return the map anchored at the ``given`` population, where it is exact if the likelihood is ``quadratic``."""
        population, size, anchor = target.population, target.population.personal, given.vector
        classes, jacobian = _linearised(population, anchor)
        members, normal = target.members(), quadratic.posterior(target, given)
        mean, root = population.moments(anchor)
        lead = normal.mean - population.with_shared(mean, anchor)[members]

        precision, covariance = (root.mT @ root)[members], np.linalg.inv(normal.root @ normal.root.mT)
        response = np.tile(np.eye(lead.shape[2], dtype=np.float32), (*members.shape, 1, 1))
        response[..., :size, :size] = precision @ covariance
        response[..., size:, :size] = -quadratic.information[:, size:, :size] @ covariance
        diagonal = np.einsum("...kk->...k", response)
        diagonal.clip(0, 1, out=diagonal)  # correlations can take it past these, where (1) has no root
        by_person: Any = (
            members,
            normal.mean,
            lead,
            np.vecdot(precision, lead[..., None, :size]),
            normal.root.mT.astype(np.float32),
            normal.log_determinant,
            response,
            covariance[..., : population.pairs.max(initial=0), :].astype(np.float32),
        )
        return cls(
            anchor,
            classes,
            (jacobian.data, *(each.astype(np.int64) for each in jacobian.coords)),
            np.ascontiguousarray(population.pairs),
            *(np.moveaxis(np.concatenate(each), 0, -1).copy() for each in by_person),
        )

    def take(self, rows: IntArray) -> Self:
        """Return the lanes ``rows`` [chain, person], each chain to be under its own hyperparameters."""
        slots, *by_lane = (np.take(each, rows.ravel(), axis=-1) for each in cast(Any, self)[4:])
        slots += len(self.classes) * np.arange(len(rows)).repeat(rows.shape[1])
        return type(self)(*self[:4], slots, *by_lane)

    def carry(self, vector: FloatArray, position: FloatArray, components: IntArray) -> FloatArray:
        """Return where people at ``position`` [person, parameter] under the anchor are under ``vector``."""
        rows = components * len(position) + np.arange(len(position))
        deviation = np.zeros(self.mean.shape)
        deviation[:, rows] = position.T - self.mean[:, rows]
        return _sweep(self, vector[None], deviation)[0].T.take(rows, axis=0)


def _linearised(population: PopulationModel, anchor: FloatArray) -> tuple[FloatArray, Any]:
    """Return ``Transport.classes`` and their sparse Jacobian."""
    location, log_scale, regressions = population.classes(anchor)
    (count, size), every = location.shape, len(population.parameters)
    own = np.hstack([location, log_scale, regressions])
    # A weight's location sets both the mean and the scale of its normal.
    here, nudged = (np.array(population.standardise(location + step, log_scale)) for step in (0, _NUDGE))
    by_mean, by_scale = (nudged - here) / _NUDGE
    (k, j), cell = population.pairs, np.arange(count)[:, None]
    rows, width = own.shape[1], own.shape[1] + len(k) + 2 * every
    # G = S (I − B)⁻¹ ΔB S⁻¹ for the scales S, so an entry of B reaches those below it in its column.
    (below, entry), scale = np.nonzero((j[:, None] == j) & (k[:, None] >= k)), np.exp(log_scale)
    reach = np.linalg.inv(population.whitening(regressions))[:, k[below], k[entry]]
    source, shift = cell * rows + np.arange(size), cell * width + rows + len(k) + np.arange(size)
    entries = [
        (np.ones(own.shape), cell * width + np.arange(rows), cell * rows + np.arange(rows)),
        (
            reach * (scale[:, k] / scale[:, j])[:, below],
            cell * width + rows + below,
            cell * rows + 2 * size + entry,
        ),
        (by_mean, shift, source),
        (-2 * by_scale, shift + every, source),
        (np.full(source.shape, -2.0), shift + every, source + size),
    ]
    values, *places = (np.concatenate(each, axis=None) for each in zip(*entries, strict=True))
    jacobian = sparse.csr_array((values, places), (count * width, own.size))
    jacobian = jacobian[:, : population.matrix.shape[0]] @ population.matrix
    shared = sparse.eye_array(every, len(anchor), k=len(anchor) - every, format="csr")[size:]
    jacobian += sparse.kron(
        np.ones((count, 1)), sparse.eye_array(width, every - size, k=2 * every - width - size) @ shared
    )
    return np.pad(own, [(0, 0), (0, width - rows)]), jacobian.tocoo()


class Tape(NamedTuple):
    """The terms of the equations at some hyperparameters, kept for the gradient. Most are indexed [parameter, lane]."""

    classes: FloatArray
    """``Transport.classes`` in each chain, indexed [slot, row]."""
    entries: FloatArray
    """Of G."""
    sheared: FloatArray
    """y after ``shear``. ``_sweep`` fills it in."""
    mean: FloatArray
    """By equation (1)."""
    scale: FloatArray
    offset: FloatArray
    gain: FloatArray
    tightened: FloatArray
    """t scale²."""
    away: FloatArray
    """The derivative of (2)'s bracket in log t is −``tightened`` × ``away`` / 2. ``_sweep`` adds the part with y."""


@kernel
def to_position(transport: Transport, vector: FloatArray, residuals: FloatArray) -> tuple[FloatArray, Tape]:
    """Return the position [parameter, lane] with these ``residuals``, at hyperparameters [chain, each]."""
    root, deviation = transport.root, np.zeros(transport.mean.shape)
    for k in range(len(root) - 1, -1, -1):
        known = dot(root[k], deviation, k + 1)
        for lane in range(len(known)):
            deviation[k, lane] = (residuals[k, lane] - known[lane]) / root[k, k, lane]
    return _sweep(transport, vector, deviation)


@kernel
def to_residuals(transport: Transport, vector: FloatArray, position: FloatArray) -> FloatArray:
    """Undo ``to_position``."""
    tape, response = _tape(transport, vector), transport.response
    deviation = position - tape.mean
    for k in range(len(transport.root) - 1, -1, -1):
        before = (deviation[k] - response[k, k] * tape.offset[k]) / tape.scale[k]
        add(deviation, response[k], -tape.offset[k] - tape.gain[k] * before, 0)
    shear(transport, tape.entries, deviation, True)
    for k in range(len(transport.root)):
        deviation[k] = dot(transport.root[k], deviation, k)
    return deviation[: len(transport.root)]


@kernel
def pull_back(
    transport: Transport, tape: Tape, shape: Shape, position: FloatArray, gradient: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Add the population's density to the likelihood, and differentiate ``to_position`` in reverse mode.

    Args:
        transport: The map.
        tape: What ``to_position`` returned with the position.
        shape: Of a position.
        position: Indexed [parameter, lane].
        gradient: Of the log-likelihood in the position. It is overwritten.

    Returns:
        The population's log density of the position, and the log Jacobian [lane]; and the gradient of those two plus
        the log-likelihood, in the residuals and in the rows of ``Transport.classes`` [row, lane].
    """
    root, response, (every, lanes) = transport.root, transport.response, position.shape
    slopes, volume, amount = np.zeros((tape.classes.shape[1], lanes)), np.ones(lanes), np.empty(lanes)
    density = log_density(shape, tape.classes, transport.slots, position, gradient, slopes)
    of_shift, of_ratio = slopes[-2 * every : -every], slopes[-every:]
    (scale, _, gain, tightened, away), by_mean = tape[4:], gradient.copy()
    for k in range(len(root) - 1, -1, -1):
        along = dot(response[k], gradient, 0)
        for lane in range(lanes):
            of_shift[k, lane] = (tightened[k, lane] - np.square(scale[k, lane])) * along[lane]
            of_ratio[k, lane] = -tightened[k, lane] * (along[lane] * away[k, lane] + response[k, k, lane]) / 2
        for lane in range(lanes):
            by_mean[k, lane] -= of_shift[k, lane]
            gradient[k, lane] += along[lane] * gain[k, lane]
            volume[lane] *= scale[k, lane]
    for k in range(every):
        along = dot(response[k], by_mean, 0)
        for lane in range(lanes):
            of_shift[k, lane] += along[lane]
    of_entries = slopes[len(slopes) - 2 * every - len(tape.entries) :]
    volume *= pull_back_shear(transport, tape.entries, tape.sheared, gradient, of_entries)
    for k in range(len(root)):
        for lane in range(lanes):
            gradient[k, lane] /= root[k, k, lane]
            amount[lane] = -gradient[k, lane]
        add(gradient, root[k], amount, k + 1)
    return (
        density,
        np.log(volume) - transport.log_determinant,
        gradient[: len(root)],
        slopes,
    )


@kernel
def hyperparameter_gradient(
    prior: Hyperprior, transport: Transport, vector: FloatArray, slopes: FloatArray
) -> FloatArray:
    """Return the gradient [chain, each] of the log prior plus the log density of people with these ``slopes``."""
    totals, gradient = np.zeros((len(vector), transport.classes.size)), log_prior(prior, vector)[1]
    by_slot, (entries, rows, columns) = totals.reshape(-1, len(slopes)), transport.jacobian
    for lane, slot in enumerate(transport.slots):
        for row in range(len(slopes)):
            by_slot[np.uint64(slot), row] += slopes[row, lane]
    _add_product(gradient, totals, entries, columns, rows)
    return gradient


@kernel
def _sweep(transport: Transport, vector: FloatArray, deviation: FloatArray) -> tuple[FloatArray, Tape]:
    """Apply equation (2) to the ``deviation`` y [parameter, lane] for each parameter, and return the position."""
    tape, amount = _tape(transport, vector), np.empty(deviation.shape[1])
    _, entries, sheared, mean, scale, offset, gain, _, away = tape
    shear(transport, entries, deviation, False)
    sheared[:] = deviation
    for k in range(len(transport.root)):
        for lane in range(len(amount)):
            amount[lane] = offset[k, lane] + gain[k, lane] * deviation[k, lane]
            away[k, lane] += scale[k, lane] * deviation[k, lane]
        add(deviation, transport.response[k], amount, 0)
    return mean + deviation, tape


@kernel
def _tape(transport: Transport, vector: FloatArray) -> Tape:
    """Work out the terms of the equations at hyperparameters [chain, each]."""
    slots, response, (every, lanes) = transport.slots, transport.response, transport.lead.shape
    moved = np.zeros((len(vector), transport.classes.size)) + transport.classes.ravel()
    _add_product(moved, vector - transport.anchor, *transport.jacobian)
    classes, mean = moved.reshape(-1, transport.classes.shape[1]), transport.mean.copy()
    shifts, ratios = classes[:, -2 * every : -every], np.exp(classes[:, -every:])
    shift, ratio, sheared, scale, offset, gain, tightened, away = np.empty((8, every, lanes))
    entries = np.empty((transport.pairs.shape[1], lanes))
    for pair in range(len(entries)):
        for lane in range(lanes):
            entries[pair, lane] = classes[np.uint64(slots[lane]), pair - len(entries) - 2 * every]
    for k in range(every):
        for lane in range(lanes):
            slot = np.uint64(slots[lane])
            shift[k, lane], ratio[k, lane] = shifts[slot, k], ratios[slot, k]
        add(mean, response[k], shift[k], 0)
    for k in range(len(transport.root)):
        for lane in range(lanes):
            excess = ratio[k, lane] - 1
            variance = 1 / (1 + response[k, k, lane] * excess)
            scale[k, lane], tightened[k, lane] = np.sqrt(variance), variance * ratio[k, lane]
            gain[k, lane] = -excess * variance / (1 + scale[k, lane])
        for lane in range(lanes):
            lead = transport.lead[k, lane] + mean[k, lane] - transport.mean[k, lane] - shift[k, lane]
            offset[k, lane] = (np.square(scale[k, lane]) - tightened[k, lane]) * lead
            away[k, lane] = 2 * (response[k, k, lane] * offset[k, lane] + lead)
    return Tape(classes, entries, sheared, mean, scale, offset, gain, tightened, away)


@inlined
def _add_product(
    total: FloatArray, vectors: FloatArray, entries: FloatArray, rows: IntArray, columns: IntArray
) -> None:
    """Add to each row of ``total`` a sparse matrix times that row of ``vectors``."""
    for chain in range(len(total)):
        for at, entry in enumerate(entries):
            total[chain, rows[at]] += entry * vectors[chain, columns[at]]
