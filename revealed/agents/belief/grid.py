"""Planning over beliefs on a regular grid, with Freudenthal's triangulation between its points (Lovejoy, 1991).

Point-based values jump as the believed tables change, which a sampler cannot follow. These are continuous in the
tables, so fits use them wherever there are few enough states for a fine grid.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from revealed.agents.belief.planner import MAX_HORIZON, NEVER, merged_emission
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel

DIVISIONS = {2: 60, 3: 16, 4: 8, 5: 6, 6: 5}
"""Into how many parts a probability is cut, by the number of states. None gives more than 252 points."""

_TOLERANCE = 2e-5
"""Planning ends when a round changes all values alike, within this share of the range of the rewards."""
DAMPING = 0.85
"""The part of each round's change that is taken. It settles the tasks in which the agent goes round a cycle."""


def regular_grid(states: int) -> tuple[FloatArray, IntArray]:
    """Return the grid's beliefs [point, state], and the table that ``locate`` numbers them by.

    A point is known by its tail sums ``x_i = divisions × Σ_{j > i} b_j``, and its number is ``Σ ranks[i, x_i]``.
    """
    divisions, axes = DIVISIONS[states], states - 1
    ranks = np.array(
        [[math.comb(x + axes - 1 - i, axes - i) for x in range(divisions + 1)] for i in range(axes)]
    )
    tails = np.array(list(combinations_with_replacement(range(divisions, -1, -1), axes)))
    beliefs = -np.diff(tails, prepend=divisions, append=0) / divisions
    return beliefs[np.argsort(ranks[np.arange(axes), tails].sum(axis=1))] + 0.0, ranks


@inlined
def locate(belief: FloatArray, ranks: IntArray, corners: np.ndarray, weights: FloatArray) -> None:
    """Write the numbers of the grid points around a normalised ``belief``, and the weights that average to it."""
    axes, tail, number, scale = len(corners) - 1, 0.0, 0, (ranks.shape[1] - 1) * (1 - 1e-9)
    # from 1 on, collect each axis's fraction and stride, largest fraction first
    for i in range(axes - 1, -1, -1):
        tail += belief[i + 1] * scale
        whole, at = min(max(int(tail), 0), ranks.shape[1] - 2), i + 1
        while at < axes and weights[at + 1] > tail - whole:
            weights[at], corners[at] = weights[at + 1], corners[at + 1]
            at += 1
        weights[at], corners[at] = tail - whole, ranks[i, whole + 1] - ranks[i, whole]
        number += ranks[i, whole]
    weights[0], corners[0] = 1.0, number
    for i in range(axes):
        weights[i] -= weights[i + 1]
        corners[i + 1] += corners[i]


@inlined
def predict(
    points: FloatArray, point: int, transition: FloatArray, action: int, predicted: FloatArray
) -> None:
    """Write the chance of each state after ``action``, from the belief at a grid ``point``."""
    for n in range(len(predicted)):
        predicted[n] = 0.0
        for s in range(len(predicted)):
            predicted[n] += points[point, s] * transition[action, s, n]


@inlined
def observe(predicted: FloatArray, emission: FloatArray, action: int, seen: int, belief: FloatArray) -> float:
    """Return the chance of the observation ``seen``, and write the ``belief`` that follows it."""
    chance = 0.0
    for n in range(len(belief)):
        chance += predicted[n] * emission[action, n, seen]
    for n in range(len(belief)):
        belief[n] = predicted[n] * emission[action, n, seen] * (1 / chance)
    return chance


@kernel
def plan_on_grid(
    transition: FloatArray,
    emission: FloatArray,
    reward: FloatArray,
    discount: float,
    points: FloatArray,
    ranks: IntArray,
    q: FloatArray,
    widest: float,
) -> tuple[np.ndarray, FloatArray, np.ndarray]:
    """Fill ``q`` [action, point] by value iteration: ``Q(b, a) = b · r(a) + γ Σ_o p(o | b, a) max Q(b', ·)``.

    ``widest`` is as for ``plan``. Return what ``_successors`` does.
    """
    actions, count = q.shape
    targets, chances, spans = _successors(transition, merged_emission(emission), points, ranks)
    immediate, values, best = np.zeros(q.shape), np.zeros(count), np.empty(count)
    for a, s in np.ndindex(actions, len(reward)):
        for p in range(count):
            immediate[a, p] += points[p, s] * reward[s, a]
    least, most, tolerance = 0.0, 0.0, _TOLERANCE * min(reward.max() - reward.min(), widest)
    for _ in range(MAX_HORIZON):
        onward = 0.0
        best[:] = -np.inf
        for a in range(actions):
            for p in range(count):
                if p == 0 or spans[a, p, 0] != spans[a, 0, 0]:
                    onward = 0.0
                    for entry in range(spans[a, p, 0], spans[a, p, 1]):
                        onward += chances[entry] * values[targets[entry]]
                q[a, p] = immediate[a, p] + discount * onward
                best[p] = max(best[p], q[a, p])
        least, most = np.inf, -np.inf
        for p in range(count):
            change = best[p] - values[p]
            least, most, values[p] = min(least, change), max(most, change), values[p] + DAMPING * change
        if most - least <= tolerance:
            break
    for a, p in np.ndindex(actions, count):  # the geometric series of further rounds, as in ``plan``
        q[a, p] += discount / (1 - discount) * (least + most) / 2
    return targets, chances, spans


@inlined
def _successors(
    transition: FloatArray, emission: FloatArray, points: FloatArray, ranks: IntArray
) -> tuple[np.ndarray, FloatArray, np.ndarray]:
    """List the grid points that follow each action and point, their chances, and each list's start and stop.

    An action that resets the state leads the same way from anywhere, so its points share one list.
    """
    (actions, states, _), observations, count = transition.shape, emission.shape[2], len(points)
    predicted, belief, weights = np.zeros(states), np.empty(states), np.empty(states)
    corners, spans = np.empty(states, dtype=np.int64), np.empty((actions, count, 2), dtype=np.uint64)
    targets = np.empty(count * actions * observations * states, dtype=np.uint32)
    chances, filled = np.empty(len(targets)), np.uint64(0)
    for a in range(actions):
        resets = True
        for s, n in np.ndindex(states, states):
            resets &= transition[a, s, n] == transition[a, 0, n]
        for p in range(1 if resets else count):
            spans[a, p, 0] = filled
            predict(points, p, transition, a, predicted)
            for o in range(observations):
                chance = observe(predicted, emission, a, o, belief)
                if chance > NEVER:
                    locate(belief, ranks, corners, weights)
                    for n in range(states):
                        targets[filled], chances[filled] = corners[n], chance * weights[n]
                        filled += np.uint64(1)
            spans[a, p, 1] = filled
        for p in range(count if resets else 0):
            spans[a, p, 0], spans[a, p, 1] = spans[a, 0, 0], filled
    return targets, chances, spans
