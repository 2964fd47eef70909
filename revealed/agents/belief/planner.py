"""Planning over beliefs, by point-based value iteration (Pineau, Gordon and Thrun, 2003).

The optimal value of a belief b is the largest of some linear functions, ``V(b) = max_α α · b``. A backup at b
gives one such vector for each action (docs/learners.md, "Planning"):

    α_a(s) = r(s, a) + γ Σ_s' T(s' | s, a) Σ_o O(o | s', a) α_{a,o}(s'),

where α_{a,o} is the best vector at the belief that follows a and o. Backups are made at a fixed set of beliefs.
"""

import math
from collections.abc import Sequence

import numpy as np

from revealed.agents.belief.learner import UnsuitedError
from revealed.core.arrays import FloatArray
from revealed.core.compiled import inlined, kernel
from revealed.envs.belief.arrays import widest_range
from revealed.envs.belief.task import MAX_DISCOUNT, BeliefTask, pick

MOST_POINTS, FEWEST_POINTS = 256, 16
_WORK = 3e7
"""Multiplications in one round of backups. A larger task gets fewer points."""

EXACT, ROUGH = 1e-8, 1e-4
"""Tolerances: for a plan that is made once, and for the many of a fit."""

_NEGLIGIBLE, MAX_HORIZON = 1e-3, 1_000
"""The agent looks no further ahead than the discount takes to fall to the first, nor than the second."""

NEVER = 1e-12
"""The least believed probability, so that an agent can go on after seeing what it held impossible."""

_WALKS, _WALK_STEPS, _SAME_BELIEF = 200, 24, 1e-4


@kernel
def plan(
    transition: FloatArray,
    emission: FloatArray,
    reward: FloatArray,
    discount: float,
    points: FloatArray,
    vectors: FloatArray,
    tolerance: float,
    widest: float,
) -> None:
    """Fill ``vectors`` [action, state, point], so that ``Q(b, a) = max_point b · vectors[a, :, point]``.

    ``emission`` is indexed [action, state, observation], and ``points`` [state, point]. Planning ends early when a
    round changes all values alike, within ``tolerance`` times the range of the rewards, or ``widest`` if less.
    """
    states, count = points.shape
    alphas, values, change = np.zeros((1, states)), np.zeros(count), np.zeros(count)
    predicted = [transition[a].T @ points for a in range(len(transition))]
    horizon = min(MAX_HORIZON, 1 + int(math.log(_NEGLIGIBLE) / math.log(max(discount, 1e-9))))
    for _ in range(horizon):
        worth, best = np.full(count, -np.inf), np.empty((count, states))
        for a in range(len(vectors)):
            onward = transition[a] @ _onward_vectors(alphas, predicted[a], emission[a])
            for p in range(count):
                value = 0.0
                for s in range(states):
                    vectors[a, s, p] = reward[s, a] + discount * onward[s, p]
                    value += points[s, p] * vectors[a, s, p]
                if value > worth[p]:
                    worth[p] = value
                    for s in range(states):
                        best[p, s] = vectors[a, s, p]
        change, values = worth - values, worth
        if np.ptp(change) <= tolerance * min(np.ptp(reward), widest):
            break
        alphas = best
    vectors += remaining_value(change.min(), change.max(), discount)


@inlined
def remaining_value(least: float, most: float, discount: float) -> float:
    """Return what all further rounds would add to every value, given the last one's changes (MacQueen, 1966)."""
    return discount / (1 - discount) * (least + most) / 2


@inlined
def _onward_vectors(alphas: FloatArray, predicted: FloatArray, emission: FloatArray) -> FloatArray:
    """Return ``Σ_o O(o | s') α_o(s')`` [state, point], where α_o is the best of ``alphas`` [vector, state] after o.

    ``predicted`` [state, point] are the beliefs after one action, and ``emission`` [state, observation] is its own.
    """
    onward, best = np.zeros(predicted.shape), np.zeros(predicted.shape[1], dtype=np.uint64)
    top = np.empty(len(best))
    if (emission == emission[0]).all():  # observations that say nothing of the state are as good as one
        emission = np.ones((len(emission), 1))
    for likelihood in emission.T.copy():
        if likelihood.any():
            weighted = alphas * likelihood
            scores, top[:] = weighted @ predicted, -np.inf
            for k in range(len(alphas)):
                for p in range(len(best)):
                    score, before = scores[k, p], top[p]
                    best[p] = np.uint64(k) if score > before else best[p]
                    top[p] = score if score > before else before
            for s in range(len(onward)):
                for p in range(len(best)):
                    onward[s, p] += weighted[best[p], s]
    return onward


def belief_points(
    worlds: Sequence[tuple[FloatArray, FloatArray]], initial: FloatArray, count: int = MOST_POINTS
) -> FloatArray:
    """Return at most ``count`` beliefs [state, point], spread over those that arise in ``worlds``.

    A world is a transition and an emission [action, state, observation]. Beliefs come from random walks that
    tend to repeat their action. Each point is the one farthest, in Hellinger distance, from those before it.
    """
    affordable = int(math.sqrt(_WORK / worlds[0][1].size))
    if affordable < FEWEST_POINTS:
        raise UnsuitedError(
            f"cannot plan over beliefs in so large a task: actions × states × observations is "
            f"{worlds[0][1].size:,}, and the limit is {int(_WORK / FEWEST_POINTS**2):,}"
        )
    rng, seen = np.random.default_rng(0), [initial[None]]
    for transition, emission in worlds:
        walks = _WALKS // len(worlds)
        belief, action = np.tile(initial, (walks, 1)), rng.integers(len(transition), size=walks)
        for _ in range(_WALK_STEPS):
            joint = np.einsum("ws,wsn->wn", belief, transition[action])[..., None] * emission[action]
            belief = joint[np.arange(walks), :, pick(joint.sum(axis=1).cumsum(axis=1), rng.random(walks))]
            seen.append(belief := belief / belief.sum(axis=1, keepdims=True))
            action = np.where(rng.random(walks) < 0.5, action, rng.integers(len(transition), size=walks))
    beliefs = np.concatenate(seen)
    roots, distance, chosen = np.sqrt(beliefs), np.full(len(beliefs), np.inf), [0]
    while len(chosen) < min(count, affordable):
        distance = np.minimum(distance, np.linalg.norm(roots - roots[chosen[-1]], axis=1))
        if distance.max() < _SAME_BELIEF:
            break
        chosen.append(int(distance.argmax()))
    points = beliefs[chosen].T
    return np.ascontiguousarray(points[:, np.lexsort(points)])


def world_tables(task: BeliefTask) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return copies of the task's transition, emission and reward, in the form that ``plan`` takes."""
    if task.large:
        raise UnsuitedError(f"cannot plan over beliefs: {task.excess}")
    if task.discount > MAX_DISCOUNT:
        raise UnsuitedError(
            f"cannot plan with a discount of {task.discount:g}: give --discount, of at most {MAX_DISCOUNT}"
        )
    return task.transition.copy(), task.signals.copy(), met_rewards(task, task.reward)


def met_rewards(task: BeliefTask, rewards: np.ndarray) -> np.ndarray:
    """Give the states that cannot be reached the ``rewards`` of one that can, so that theirs touch no plan."""
    return np.where(task.reachable[:, None], rewards, rewards[task.reachable.argmax()])


def ideal_plan(task: BeliefTask) -> FloatArray:
    """Return the ``vectors`` of ``plan`` for the task's own tables."""
    transition, emission, reward = world_tables(task)
    points = belief_points([(transition, emission)], task.initial)
    vectors, widest = np.empty((task.actions, *points.shape)), widest_range(task.reward[task.reachable])
    plan(transition, emission, reward, task.discount, points, vectors, EXACT, widest)
    return vectors


def optimal_value(task: BeliefTask) -> float:
    """Return the discounted reward that an ideal observer can expect from the task's start."""
    try:
        return float((task.initial @ ideal_plan(task)).max())
    except UnsuitedError as error:
        raise UnsuitedError(f"An ideal observer {error}.") from None
