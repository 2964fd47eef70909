"""Daptardar's agent: it holds one sampled latent state, and is soft-optimal for what it believes.

    K(j | i, a, o) ∝ P(j | i, a) ξ(o | j)        Q = r + γ P V,  V = logsumexp(β Q) / β,  π = softmax(β Q)

See docs/belief-tables.md, "The sampled-latent agent".
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from revealed.agents.belief.planner import MAX_HORIZON, NEVER
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.newton import maximise
from revealed.core.storable import storable
from revealed.envs.belief.catalogue import random_rows
from revealed.envs.belief.moves import pick_sparse
from revealed.envs.belief.task import MAX_DISCOUNT, BeliefTask, pick

_MAX_NEWTON_STEPS = 500


@storable()
@dataclass(frozen=True, eq=False)
class BeliefModel:
    """What an agent believes about the world, shaped as in the task."""

    transition: FloatArray
    """[action, state, next state]. On a large task, one number for each of the world's possible moves, in order."""
    emission: FloatArray
    """[next state, observation], or [action, next state, observation]"""

    def __iter__(self) -> Iterator[FloatArray]:
        return iter((self.transition, self.emission))

    @classmethod
    def of_world(cls, task: BeliefTask) -> Self:
        """Return the beliefs of someone who knows the world exactly."""
        return cls(task.moves.data if task.large else task.transition, task.emission)

    @classmethod
    def uniform(cls, task: BeliefTask) -> Self:
        """Return beliefs in which every outcome is equally likely."""
        return cls(*(np.full(rows.shape, 1 / rows.shape[-1]) for rows in cls.of_world(task)))

    @classmethod
    def near_world(cls, task: BeliefTask) -> Self:
        """The guess that needs no data, from which the estimators start: 0.8 world + 0.2 uniform."""
        return cls.of_world(task).blend(cls.uniform(task), 0.2)

    @classmethod
    def guesses(cls, task: BeliefTask) -> dict[str, Self]:
        """Return by name the three beliefs above, which need no data."""
        return {"near_world": cls.near_world(task), "world": cls.of_world(task), "uniform": cls.uniform(task)}

    @classmethod
    def random(cls, task: BeliefTask, rows: str, rng: np.random.Generator) -> Self:
        """Draw beliefs that are unrelated to the world, with ``sparse`` or ``dense`` rows."""
        if task.large:
            lengths, moves = np.diff(task.moves.indptr), np.empty(task.moves.nnz)
            for length in np.unique(lengths):
                alike = lengths == length
                moves[alike.repeat(lengths)] = random_rows((alike.sum(), length), rows, rng).ravel()
        else:
            moves = random_rows(task.transition.shape, rows, rng)
        return cls(moves, random_rows(task.emission.shape, rows, rng))

    @classmethod
    def mean(cls, models: Sequence[Self]) -> Self:
        """Return the average of ``models``, entry by entry."""
        return cls(*(np.mean(tables, axis=0) for tables in zip(*models, strict=True)))

    def blend(self, other: Self, share: float) -> Self:
        """Return these beliefs moved by ``share`` of the way to ``other``."""
        return type(self)(
            *((1 - share) * ours + share * theirs for ours, theirs in zip(self, other, strict=True))
        )

    def relabel(self, order: IntArray) -> Self:
        """Return the beliefs in which state ``i`` is the present state ``order[i]``."""
        return type(self)(self.transition[:, order][:, :, order], self.emission[..., order, :])

    def kernel(self) -> FloatArray:
        """Return K, the chance of each next latent state, indexed [action, observation, state, next]."""
        likelihood = np.maximum(self.emission, NEVER).swapaxes(-1, -2)[..., None, :]
        joint: FloatArray = np.maximum(self.transition, NEVER)[:, None] * likelihood
        joint /= joint.sum(axis=-1, keepdims=True)
        return joint

    def to_dict(self) -> dict[str, FloatArray]:
        """Return both tables by name."""
        return {"transition": self.transition, "emission": self.emission}


def soft_plan(
    task: BeliefTask, transition: FloatArray, guess: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return the soft-optimal policy [state, action] for believed dynamics, and β V [state], from any ``guess`` at it.

    Soft policy iteration is Newton's method on the Bellman equation, so it takes a handful of rounds. Every full step
    improves the policy, so the line search is given nothing to compare.
    """
    reward = task.rationality * task.reward.T

    def residual(values: FloatArray, _: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        policy, backed_up = _soft_backup(reward + task.discount * (transition @ values[0]))
        return (
            np.zeros(1),
            backed_up - values,
            np.eye(task.states)[None] - task.discount * follow(policy, transition),
        )

    tolerance = (1e-10 * (1 + np.abs(reward).max())) ** 2 / (1 - task.discount)
    start = np.zeros(task.states) if guess is None else guess
    found = maximise(residual, start[None], tolerance=tolerance, max_steps=_MAX_NEWTON_STEPS)
    if not found.converged[0]:
        raise ValueError(
            f"Soft policy iteration did not converge in {_MAX_NEWTON_STEPS} steps. Lower the task's discount "
            f"({task.discount:g}) or rationality ({task.rationality:g})."
        )
    return _soft_backup(reward + task.discount * (transition @ found.point[0]))


def look_ahead(task: BeliefTask, moves: Any) -> FloatArray:
    """Return the same policy by relative value iteration, which needs no discount and no matrix inverse.

    ``moves`` is indexed [action × states + state, next state], and may be sparse.
    """
    reward, values = task.rationality * task.reward.T, np.zeros(task.states)
    for _ in range(MAX_HORIZON):
        policy, backed_up = _soft_backup(reward + task.discount * (moves @ values).reshape(reward.shape))
        if np.ptp(backed_up - values) < 1e-8:
            break
        values = backed_up - backed_up[0]
    return policy


def _soft_backup(preference: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the softmax [state, action] of β Q [action, state], and its log-sum-exp [state]."""
    best = preference.max(axis=0)
    odds = np.exp(preference - best)
    total = odds.sum(axis=0)
    return (odds / total).T, best + np.log(total)


def follow(policy: FloatArray, transition: FloatArray) -> FloatArray:
    """Return P_π [state, next state], the believed dynamics under a policy."""
    moves: FloatArray = np.einsum("ia,aij->ij", policy, transition)
    return moves


class LatentAgent:
    """One ``BeliefModel`` for everyone, or one for each person. ``belief`` is the latent state [session]."""

    def __init__(self, models: Sequence[BeliefModel]) -> None:
        self.models = models

    def reset(self, task: BeliefTask, person: IntArray, rng: np.random.Generator) -> None:
        self._rng, self._first = rng, True
        self._own = person if len(self.models) > 1 else np.zeros_like(person)
        policies, moves = zip(*(_plan(task, model.transition) for model in self.models), strict=True)
        self._choice = np.cumsum(policies, axis=-1)
        self._moves: Any = sparse.vstack(moves, format="csr") if task.large else np.concatenate(moves)
        # The extra action and observation are those of a missed trial, on which time passes unseen.
        self._signals = np.ones((len(policies), task.actions + 1, task.observations + 1, task.states))
        for own, model in enumerate(self.models):
            self._signals[own, :-1, :-1] = np.maximum(model.emission, NEVER).swapaxes(-1, -2)
        self.belief = task.start(rng, len(person))

    def act(self, seen: IntArray) -> IntArray:
        luck = self._rng.random((2, len(seen)))
        if not self._first:
            (action, observation), (_, actions, _, states) = seen.T, self._signals.shape
            joint = self._moves[(self._own * actions + action) * states + self.belief]
            if sparse.issparse(joint):
                each = (index.repeat(np.diff(joint.indptr)) for index in (self._own, action, observation))
                joint.data *= self._signals[*each, joint.indices]
                self.belief = pick_sparse(joint, luck[0])
            else:
                joint *= self._signals[self._own, action, observation]
                self.belief = pick(joint.cumsum(axis=-1), luck[0])
        self._first = False
        return pick(self._choice[self._own, self.belief], luck[1])


def _plan(task: BeliefTask, transition: FloatArray) -> tuple[FloatArray, Any]:
    """Return the policy, and the moves [action × states + state, next state] with those of a missed trial last."""
    if task.large:
        moves = sparse.csr_array((transition, task.moves.indices, task.moves.indptr), task.moves.shape)
        policy = look_ahead(task, moves)
        unseen = sparse.hstack([sparse.diags_array(chances) for chances in policy.T]) @ moves
        return policy, sparse.vstack([moves, unseen.sorted_indices()])
    moves = transition.reshape(-1, task.states)
    policy = look_ahead(task, moves) if task.discount > MAX_DISCOUNT else soft_plan(task, transition)[0]
    return policy, np.maximum(np.vstack([moves, follow(policy, transition)]), NEVER)
