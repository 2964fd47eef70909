"""The likelihood of a log under the sampled-latent agent, and its gradient (docs/belief-tables.md, "Estimators")."""

from dataclasses import dataclass

import numpy as np

from revealed.agents.belief.latent import NEVER, BeliefModel, follow, soft_plan
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import in_threads
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.recursions import forward_backward
from revealed.irl.belief.trials import Trials

_LEAST_CHANCE = 1e-30
"""Added to the policy, so that no action makes a log impossible."""


@dataclass(frozen=True, eq=False)
class Counts:
    """Expected counts, given the log. Any leading axis is a batch."""

    moves: FloatArray
    """[..., action, state, next state]; missed trials are shared out among the actions."""
    left: FloatArray
    arrived: FloatArray
    """The states before and after each trial played [..., action, observation, state]."""

    @property
    def choices(self) -> FloatArray:
        """[..., action, state]"""
        taken: FloatArray = self.moves.sum(axis=-1)
        return taken

    def emitted(self, model: BeliefModel) -> FloatArray:
        """The observations seen in each state, shaped as the model's emission."""
        return _as_emission(self.arrived, model)


class Likelihood:
    """p(actions | observations) under ``model``. With ``joint``, the paper's p(actions, observations).

    The policy is the soft-optimal one for the model, unless one is given.
    """

    def __init__(
        self, task: BeliefTask, model: BeliefModel, *, joint: bool = False, policy: FloatArray | None = None
    ) -> None:
        self.task, self.model = task, model
        actions, observations, states = task.actions, task.observations, task.states
        self._values: FloatArray | None = None
        if policy is None:
            policy, self._values = soft_plan(task, model.transition)
        self.policy = policy
        self._transition = np.maximum(model.transition, NEVER)
        self._signals = np.maximum(model.emission, NEVER).swapaxes(-1, -2)
        self._evidence = 1.0 if joint else self._signals @ self._transition.mT
        self._moves = np.concatenate([self._transition, follow(self.policy, self._transition)[None]])
        self._leave, self._arrive = np.ones((2, actions * observations + 1, states))
        gates = (self.policy.T[:, None] + _LEAST_CHANCE) / self._evidence, self._signals
        for rows, gate in zip((self._leave, self._arrive), gates, strict=True):
            rows[:-1].reshape(actions, observations, states)[:] = gate

    def total(self, trials: Trials) -> float:
        """Return the log-likelihood."""
        return sum(in_threads(lambda spans: self._run(trials, spans, backward=False)[0], trials.pieces))

    def expect(self, trials: Trials) -> tuple[float, Counts]:
        """Return the log-likelihood and the expected counts: one forward-backward pass."""
        parts = list(in_threads(lambda spans: self._run(trials, spans)[:2], trials.pieces))
        totals, sums = zip(*parts, strict=True)
        return sum(totals), self._counts(*(np.sum(each, axis=0)[0] for each in zip(*sums, strict=True)))

    def expect_by_slot(self, trials: Trials) -> Counts:
        """Return expected counts for each slot that the spans name."""
        return self._counts(*self._run(trials, trials.spans)[1])

    def latents(self, trials: Trials, *, smoothed: bool, initial: FloatArray | None = None) -> FloatArray:
        """Return p(latent state at each choice) [event, state], from the whole session or from earlier trials.

        ``initial`` [session, state] is where each session starts, if not as the task says.
        """
        path = self._run(trials, trials.spans, backward=smoothed, keep=True, initial=initial)[2][:-1]
        path /= path.sum(axis=1, keepdims=True)
        return path

    def after(self, latents: FloatArray, symbols: IntArray) -> FloatArray:
        """Return p(latent state) [case, state] after one more trial."""
        moves = self._moves[symbols // self.task.observations]
        onward = np.einsum("ci,cij->cj", latents * self._leave[symbols], moves) * self._arrive[symbols]
        return np.asarray(onward / onward.sum(axis=1, keepdims=True))

    def gradient(self, counts: Counts) -> tuple[FloatArray, FloatArray]:
        """Return the conditional log-likelihood's slope in the logits of the transition and the emission."""
        task, transition, policy = self.task, self._transition, self.policy.T
        expected = counts.left / self._evidence
        in_transition = counts.moves - transition * (expected.mT @ self._signals)
        in_emission = _as_emission(counts.arrived - self._signals * (expected @ transition), self.model)
        if self._values is not None:  # through the policy, by the adjoint of the Bellman equation
            choices = counts.choices * (policy / (policy + _LEAST_CHANCE))
            surplus = choices - policy * choices.sum(axis=-2, keepdims=True)
            onward = surplus.reshape(*surplus.shape[:-2], -1) @ transition.reshape(-1, task.states)
            adjoint = np.linalg.solve(np.eye(task.states) - task.discount * self._moves[-1].T, onward.T).T
            weight = task.discount * (surplus + task.discount * adjoint[..., None, :] * policy)
            in_transition += weight[..., None] * (transition * (self._values - self._values.mean()))
        return (
            in_transition - self.model.transition * in_transition.sum(axis=-1, keepdims=True),
            in_emission - self.model.emission * in_emission.sum(axis=-1, keepdims=True),
        )

    def _run(
        self,
        trials: Trials,
        spans: IntArray,
        *,
        backward: bool = True,
        keep: bool = False,
        initial: FloatArray | None = None,
    ) -> tuple[float, list[FloatArray], FloatArray]:
        steps = len(trials.symbols) if keep else (spans[:, 1] - spans[:, 0]).max()
        path, tables = np.empty((steps + 1, self.task.states)), (self._moves, self._leave, self._arrive)
        sums = [np.zeros((spans[:, 3].max() + 1, *table.shape)) for table in tables]
        first = np.maximum(self.task.initial[None] if initial is None else initial, NEVER)
        model = first, self._moves, self._moves.mT.copy(), self._leave, self._arrive
        total = forward_backward(
            trials.symbols, spans, *model, path, sums[0], sums[1], sums[2], backward, keep
        )
        return total, sums, path

    def _counts(self, slope: FloatArray, left: FloatArray, arrived: FloatArray) -> Counts:
        shape = *left.shape[:-2], self.task.actions, self.task.observations, self.task.states
        moves = self._transition * (slope[..., :-1, :, :] + self.policy.T[..., None] * slope[..., -1:, :, :])
        return Counts(moves, left[..., :-1, :].reshape(shape), arrived[..., :-1, :].reshape(shape))


def _as_emission(table: FloatArray, model: BeliefModel) -> FloatArray:
    """Turn [..., action, observation, state] into the shape of the model's emission."""
    return table.mT if model.emission.ndim == 3 else table.mT.sum(axis=-3)
