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
"""The least believed probability, so that the agent can go on after seeing what it held impossible."""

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
    (actions, states, observations), count = emission.shape, points.shape[1]
    emission = merged_emission(emission)
    following = _following(transition, emission, points)
    alphas, kept = np.zeros((count, states)), 1
    values, onward, worth = np.zeros(count), np.empty((states, count)), np.empty((actions, count))
    best, scores = np.empty(following.shape[1], dtype=np.uint64), np.empty((2, following.shape[1]))
    horizon = min(MAX_HORIZON, 1 + int(math.log(_NEGLIGIBLE) / math.log(max(discount, 1e-9))))
    least = most = 0.0
    tolerance *= min(reward.max() - reward.min(), widest)
    for _ in range(horizon):
        _best_vectors(alphas, kept, following, scores, best)
        case = 0
        for a in range(actions):
            onward.fill(0.0)
            for o in range(observations):
                if _possible(emission, a, o):
                    for n in range(states):
                        for p in range(count):
                            onward[n, p] += emission[a, n, o] * alphas[best[np.uint64(case + p)], n]
                    case += count
            worth[a].fill(0.0)
            for s in range(states):
                vectors[a, s].fill(reward[s, a])
                for n in range(states):
                    weight = discount * transition[a, s, n]
                    if weight:
                        for p in range(count):
                            vectors[a, s, p] += weight * onward[n, p]
                for p in range(count):
                    worth[a, p] += points[s, p] * vectors[a, s, p]
        kept, least, most = 0, np.inf, -np.inf
        for p in range(count):
            chosen = 0
            for a in range(1, actions):
                if worth[a, p] > worth[chosen, p]:
                    chosen = a
            change, values[p] = worth[chosen, p] - values[p], worth[chosen, p]
            least, most, fresh = min(least, change), max(most, change), kept == 0
            for s in range(states):  # neighbouring points often share a vector
                alphas[kept, s] = vectors[chosen, s, p]
                fresh = fresh or alphas[kept, s] != alphas[kept - 1, s]
            kept += fresh
        if most - least <= tolerance:
            break
    # Further rounds would add the same to every value, in a geometric series (MacQueen, 1966).
    for a, s, p in np.ndindex(actions, states, count):
        vectors[a, s, p] += discount / (1 - discount) * (least + most) / 2


@inlined
def merged_emission(emission: FloatArray) -> FloatArray:
    """Give an action whose observations say nothing of the state a single observation, which saves work."""
    (actions, states, observations), merged = emission.shape, emission.copy()
    for a in range(actions):
        blind = True
        for n in range(1, states):
            for o in range(observations):
                blind &= emission[a, n, o] == emission[a, 0, o]
        for n in range(states if blind else 0):
            for o in range(observations):
                merged[a, n, o] = o == 0
    return merged


@inlined
def _possible(emission: FloatArray, action: int, observation: int) -> bool:
    total = 0.0
    for state in range(emission.shape[1]):
        total += emission[action, state, observation]
    return total > 0


@inlined
def _following(transition: FloatArray, emission: FloatArray, points: FloatArray) -> FloatArray:
    """Return the unnormalised next beliefs [state, case]; a case is an action, what it can show, and a point."""
    (actions, states, observations), count = emission.shape, points.shape[1]
    cases = 0
    for a in range(actions):
        for o in range(observations):
            cases += count * _possible(emission, a, o)
    following, case = np.zeros((states, cases)), 0
    for a in range(actions):
        for o in range(observations):
            if _possible(emission, a, o):
                for n in range(states):
                    for s in range(states):
                        weight = transition[a, s, n] * emission[a, n, o]
                        for p in range(count):
                            following[n, np.uint64(case + p)] += weight * points[s, p]
                case += count
    return following


@inlined
def _best_vectors(
    alphas: FloatArray, kept: int, following: FloatArray, scores: FloatArray, best: np.ndarray
) -> None:
    """Find which of the first ``kept`` vectors is best at each belief. ``scores`` is scratch."""
    states, cases = following.shape
    top, own = scores[0], scores[1]
    top.fill(-np.inf)
    for k in range(kept):
        weight = alphas[k, 0]
        for case in range(cases):
            own[case] = weight * following[0, case]
        for n in range(1, states - 1):
            weight = alphas[k, n]
            for case in range(cases):
                own[case] += weight * following[n, case]
        weight, number = alphas[k, states - 1], np.uint64(k)
        for case in range(cases):
            score, before = own[case] + weight * following[states - 1, case], top[case]
            best[case] = number if score > before else best[case]
            top[case] = score if score > before else before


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
