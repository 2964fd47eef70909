"""The Fisher information of a log: about the entries of believed tables, or about a learner's parameters."""

import numpy as np
from threadpoolctl import threadpool_limits

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.model import Model
from revealed.core.arrays import FloatArray
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.information import Information
from revealed.irl.belief.likelihood import Counts, Likelihood
from revealed.logs.sequences import Sequences

_BLOCKS, _BATCH = 20_000, 500
_MEMORY = 100
"""How many earlier trials a block is conditioned on."""
_AXES = {"transition": ("action", "state", "state"), "emission": ("action", "state", "observation")}

_STEP = 0.02
"""For differences in a learner's position. It is wide, because a planner's values have small kinks."""


def table_information(task: BeliefTask, model: BeliefModel, trials: Sequences, codes: Codes) -> Information:
    """Analyse the information at ``model``. With no data, a row is uniform over its simplex."""
    names = [
        f"{name}[{']['.join(place)}]"
        for name, table in model.to_dict().items()
        for place in codes.places(_AXES[name][-table.ndim :], table.shape)
    ]
    lengths = np.concatenate([np.full(table[..., 0].size, table.shape[-1]) for table in model])
    rows, vague = np.arange(len(lengths)).repeat(lengths), (lengths * (lengths + 1.0)) ** -0.5
    with threadpool_limits(1, "blas"):  # or the flat directions would depend on the number of threads
        return Information.of(fisher_matrix(task, model, trials), names, vague[rows], rows)


def fisher_matrix(task: BeliefTask, model: BeliefModel, trials: Sequences) -> FloatArray:
    """Return the information about changes that keep each row's sum, indexed [entry, entry].

    The slopes of log p(a block of actions | what came before) are uncorrelated and have mean zero, so the sum of
    their outer products estimates it. A block is cut into spans where sessions start.
    """
    model = model.blend(BeliefModel.uniform(task), 1e-4)  # at an entry of 0 the information is unbounded
    likelihood, events = Likelihood(task, model), trials.offsets[-1]
    length = -(-events // _BLOCKS)
    cuts = np.union1d(trials.offsets, np.arange(0, events, length))
    starts, stops = cuts[:-1], cuts[1:]
    past = starts - trials.positions[starts].clip(max=_MEMORY)
    batches, slots = np.divmod(starts // length, _BATCH)
    matrix = np.zeros((model.transition.size + model.emission.size,) * 2)
    for batch in range(batches[-1] + 1):
        spans = (np.column_stack([past, ends, slots])[batches == batch] for ends in (stops, starts))
        counts = Counts(*map(np.subtract, *(likelihood.expect_by_slot(trials, each) for each in spans)))
        by_table = map(np.divide, likelihood.gradient(counts), model)
        slopes = np.hstack(
            [(own - own.mean(axis=-1, keepdims=True)).reshape(len(own), -1) for own in by_table]
        )
        matrix += slopes.T @ slopes
    return matrix


def position_information(model: Model, sequences: Sequences, positions: FloatArray) -> FloatArray:
    """Return each person's information [person, parameter, parameter] at their ``positions`` [person, parameter].

    It is 4 Σ ∇√p ∇√pᵀ over the actions on offer in every trial played, by central differences.
    """
    steps, matrices = _STEP * np.eye(positions.shape[1])[:, None], []
    for people in sequences.batches(20_000):
        part = sequences.take(people)
        up, down = (
            np.sqrt(model.probabilities(part, positions[people] + shift)) for shift in (steps, -steps)
        )
        slopes = np.nan_to_num(up - down) / _STEP * (part["choice"] >= 0)[:, None]
        matrices += [
            np.einsum("pta,qta->pq", own, own) for own in np.split(slopes, part.bounds[1:-1], axis=1)
        ]
    return np.array(matrices)
