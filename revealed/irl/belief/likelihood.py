"""The likelihood of a log under the sampled-latent agent, and its gradient (docs/belief-tables.md, "Estimators").

``trials`` are what ``Rules.trials`` gives.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.belief.latent import BeliefModel, follow, soft_plan
from revealed.agents.belief.planner import NEVER
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import in_threads
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.recursions import forward_backward
from revealed.logs.sequences import Sequences

_LEAST_CHANCE = 1e-30
"""Added to the policy, so that no action makes a log impossible."""
_PIECE, _MAX_PIECES = 20_000, 16
"""Threads share a log in an even number of pieces, of at least so many trials."""


class Counts(NamedTuple):
    """Expected counts, given the log. Any leading axis is a batch."""

    moves: FloatArray
    """[..., action, state, next state]; missed trials are shared out among the actions."""
    left: FloatArray
    """The state before each trial played [..., action, observation, state]."""
    emitted: FloatArray
    """The state after it, with its observation, shaped as the model's emission."""

    @property
    def choices(self) -> Any:
        """[..., state, action]"""
        return self.moves.sum(axis=-1).mT


class Likelihood:
    """p(actions | observations) under ``model``. With ``joint``, the paper's p(actions, observations).

    The ``policy`` [state, action] is the soft-optimal one for the model, unless one is given. ``values`` are then
    β V [state], and those of a nearby model are a good ``guess`` at them.
    """

    def __init__(
        self,
        task: BeliefTask,
        model: BeliefModel,
        *,
        joint: bool = False,
        policy: FloatArray | None = None,
        guess: FloatArray | None = None,
    ) -> None:
        self.task, self.model = task, model
        self.values: FloatArray | None
        self.policy, self.values = (
            soft_plan(task, model.transition, guess) if policy is None else (policy, None)
        )
        self._transition, self._signals = model.transition.clip(NEVER), model.emission.clip(NEVER).mT
        self._evidence = 1.0 if joint else self._signals @ self._transition.mT
        leave, arrive = np.ones((2, task.actions + 1, task.observations, task.states))
        leave[:-1], arrive[:-1] = (self.policy.T[:, None] + _LEAST_CHANCE) / self._evidence, self._signals
        self._unseen_moves = follow(self.policy, self._transition)
        self._tables = np.concatenate([self._transition, self._unseen_moves[None]]).copy("C"), leave, arrive

    def total(self, trials: Sequences) -> float:
        """Return the log-likelihood."""
        return self.expect(trials, backward=False)[0]

    def expect(self, trials: Sequences, *, backward: bool = True) -> tuple[float, Counts]:
        """Return the log-likelihood and the expected counts: one forward-backward pass."""
        count = min(trials.offsets[-1] // _PIECE // 2 * 2, _MAX_PIECES, len(trials.lengths)) or 1
        pieces = np.array_split(_sessions(trials), count)
        parts = in_threads(lambda spans: self._run(trials, spans, backward)[:-1], pieces)
        total, *sums = (reduce(np.add, each) for each in zip(*parts, strict=True))
        return total, self._counts(*(each[0] for each in sums))

    def expect_by_slot(self, trials: Sequences, spans: IntArray) -> Counts:
        """Return the expected counts [slot, ...] of the events in ``spans`` [span, (start, stop, slot)]."""
        return self._counts(*self._run(trials, spans, True)[1:-1])

    def latents(self, trials: Sequences, *, smoothed: bool = False) -> tuple[FloatArray, FloatArray]:
        """Return p(latent state) at each choice [event, state], and after each session [session, state].

        The first is from earlier trials only, unless ``smoothed``. Sessions start from their ``states``, if any.
        """
        path = self._run(trials, _sessions(trials), smoothed, keep=True)[-1]
        path /= path.sum(axis=1, keepdims=True)
        ends = (trials.lengths + 1).cumsum() - 1
        return np.delete(path, ends, axis=0), path[ends]

    def gradient(self, counts: Counts) -> tuple[FloatArray, FloatArray]:
        """Return the conditional log-likelihood's slope in the logarithms of the transition and of the emission."""
        task, transition, policy = self.task, self._transition, self.policy
        expected = counts.left / self._evidence
        in_transition = counts.moves - transition * (expected.mT @ self._signals)
        if self.values is not None:  # through the policy, by the adjoint of the Bellman equation
            choices = counts.choices * (policy / (policy + _LEAST_CHANCE))
            surplus = choices - policy * choices.sum(axis=-1, keepdims=True)
            onward = np.tensordot(surplus.mT, transition, 2)
            adjoint = np.linalg.solve(np.eye(task.states) - task.discount * self._unseen_moves.T, onward.T).T
            weight = task.discount * (surplus + task.discount * adjoint[..., None] * policy)
            in_transition += weight.mT[..., None] * (transition * (self.values - self.values.mean()))
        return in_transition, counts.emitted - self._as_emission(self._signals * (expected @ transition))

    def _run(
        self, trials: Sequences, spans: IntArray, backward: bool, *, keep: bool = False
    ) -> tuple[Any, ...]:
        """Return the total, the three sums and the path of ``forward_backward``."""
        rows = spans[:, 1] - spans[:, 0] + 1
        path = np.empty((rows.sum() if keep else rows.max(), self.task.states))
        sums = tuple(np.zeros((spans[-1, 2] + 1, *table.shape)) for table in self._tables)
        initial = (trials.states if trials.states.size else self.task.initial[None]).clip(NEVER)
        events = trials["choice"], trials["observation"]
        total = forward_backward(*events, spans, initial, self._tables, sums, path, backward, keep)
        return total, *sums, path

    def _counts(self, slope: FloatArray, left: FloatArray, arrived: FloatArray) -> Counts:
        moves = self._transition * (slope[..., :-1, :, :] + self.policy.T[..., None] * slope[..., -1:, :, :])
        return Counts(moves, left[..., :-1, :, :], self._as_emission(arrived[..., :-1, :, :]))

    def _as_emission(self, table: FloatArray) -> FloatArray:
        """Turn [..., action, observation, state] into the shape of the model's emission."""
        return table.mT if self.model.emission.ndim == 3 else table.mT.sum(axis=-3)


def _sessions(trials: Sequences) -> IntArray:
    return np.column_stack([trials.offsets[:-1], trials.offsets[1:], 0 * trials.lengths])
