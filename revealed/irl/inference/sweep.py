"""The map of ``transport.py`` and its gradient, compiled: how people move with the population's means and spreads.

The prior of parameter k has its mean shifted by δ[k], and its precision multiplied by t[k]. First

    m += Σ R[k] δ[k] + V[k] log t[k],                                                               (1)

where a shared parameter is the case R[k, k] = 1. Then each personal one in turn takes its new precision:

    y += R[k] (offset + gain · y[k]),    scale = (1 + R[k, k] (t − 1))^-½,                          (2)
    offset = (1 − t) scale² lead,        gain = (1 − t) scale² / (1 + scale),

where ``lead`` is now m[k] less the prior's shifted mean. This multiplies y[k] by ``scale``, which is therefore its
Jacobian. The shifts come first, since they would otherwise disturb a parameter whose prior has become narrow.
"""

from typing import NamedTuple

import numpy as np

from revealed.agents.population_kernels import Hyperprior, Shape, log_density, log_prior
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import assign, inlined, kernel, spliced
from revealed.irl.inference.lanes import add, dot
from revealed.irl.inference.shear import pull_back_shear, shear
from revealed.irl.inference.transport import Transport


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
        assign(deviation[k], dot(transport.root[k], deviation, k))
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
    for k in range(len(transport.skew)):
        along = dot(transport.skew[k], by_mean, 0)
        for lane in range(lanes):
            of_ratio[k, lane] += along[lane]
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


def carry(transport: Transport, vector: FloatArray, position: FloatArray, components: IntArray) -> FloatArray:
    """Return where people at ``position`` [person, parameter] under the anchor are under ``vector``."""
    rows = components * len(position) + np.arange(len(position))
    deviation = np.zeros(transport.mean.shape)
    deviation[:, rows] = position.T - transport.mean[:, rows]
    return _sweep(transport, vector[None], deviation)[0].T.take(rows, axis=0)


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


@spliced
def _sweep(transport: Transport, vector: FloatArray, deviation: FloatArray) -> tuple[FloatArray, Tape]:
    """Apply ``shear`` and the equations to the ``deviation`` y [parameter, lane], and return the position."""
    tape, amount = _tape(transport, vector), np.empty(deviation.shape[1])
    _, entries, sheared, mean, scale, offset, gain, _, away = tape
    shear(transport, entries, deviation, False)
    for k in range(len(deviation)):
        assign(sheared[k], deviation[k])
    for k in range(len(transport.root)):
        for lane in range(len(amount)):
            amount[lane] = offset[k, lane] + gain[k, lane] * deviation[k, lane]
            away[k, lane] += scale[k, lane] * deviation[k, lane]
        add(deviation, transport.response[k], amount, 0)
    return mean + deviation, tape


@spliced
def _tape(transport: Transport, vector: FloatArray) -> Tape:
    """Work out the terms of the equations at hyperparameters [chain, each]."""
    slots, response, (every, lanes) = transport.slots, transport.response, transport.lead.shape
    moved = np.zeros((len(vector), transport.classes.size)) + transport.classes.ravel()
    _add_product(moved, vector - transport.anchor, *transport.jacobian)
    classes, mean = moved.reshape(-1, transport.classes.shape[1]), transport.mean.copy()
    shifts, ratios, log_ratio = classes[:, -2 * every : -every], np.exp(classes[:, -every:]), np.empty(lanes)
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
    for k in range(len(transport.skew)):
        for lane in range(lanes):
            log_ratio[lane] = classes[np.uint64(slots[lane]), k - every]
        add(mean, transport.skew[k], log_ratio, 0)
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
