"""Planning over beliefs on a regular grid, with Freudenthal's triangulation between its points (Lovejoy, 1991).

Point-based values jump as the believed tables change, which a sampler cannot follow. These are continuous in the
tables, so fits use them wherever there are few enough states for a fine grid.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from revealed.agents.belief.planner import MAX_HORIZON, NEVER, remaining_value
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel, spliced

DIVISIONS = {2: 60, 3: 16, 4: 8, 5: 6, 6: 5}
"""Into how many parts a probability is cut, by the number of states. None gives more than 252 points."""

_TOLERANCE = 2e-5
"""Planning ends when a round changes all values alike, within this share of the range of the rewards."""
_POSSIBLE = 100 * NEVER
"""A plan leaves out the observations that are less likely."""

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
def interpolate(q: FloatArray, action: int, corners: np.ndarray, weights: FloatArray) -> float:
    """Return Q of ``action`` at a belief that ``locate`` has placed."""
    value = 0.0
    for c in range(len(corners)):
        value += weights[c] * q[action, corners[c]]
    return value


@inlined
def joint_moves(transition: FloatArray, emission: FloatArray) -> FloatArray:
    """Return ``p(o, s' | s, a)``, indexed [action, observation, state, next state].

    One more action comes last, at the index ``MISSED``: the world moves as under action 0, and nothing is seen.
    """
    actions, states, observations = emission.shape
    joint = np.empty((actions + 1, observations, states, states))
    for a, o, s, n in np.ndindex(joint.shape):
        likelihood = emission[a, n, o] + NEVER if a < actions else 1.0
        joint[a, o, s, n] = (transition[a % actions, s, n] + NEVER) * likelihood
    return joint


@inlined
def bayes_update(prior: FloatArray, joint: FloatArray, posterior: FloatArray) -> float:
    """Write the ``posterior`` [state] after a trial with these ``joint_moves``, and return its observation's chance."""
    evidence = 0.0
    for n in range(len(posterior)):
        mass = 0.0
        for s in range(len(posterior)):
            mass += prior[s] * joint[s, n]
        posterior[n], evidence = mass, evidence + mass
    for n in range(len(posterior)):
        posterior[n] *= 1 / evidence
    return evidence


class GridMoves(NamedTuple):
    """The grid as a finite MDP. Each possible observation gives an entry for each corner around the next belief."""

    spans: np.ndarray
    """Where the entries of each [action, point] start and stop. The points of an action that resets share theirs."""
    targets: np.ndarray
    chances: FloatArray
    observations: IntArray
    """These three are indexed [entry]."""


@kernel
def plan_on_grid(
    joint: FloatArray,
    reward: FloatArray,
    discount: float,
    widest: float,
    points: FloatArray,
    ranks: IntArray,
    q: FloatArray,
) -> GridMoves:
    """Fill ``q`` [action, point] by value iteration: ``Q(b, a) = b · r(a) + γ Σ_o p(o | b, a) max Q(b', ·)``.

    ``joint`` is from ``joint_moves``, ``reward`` is indexed [state, action], and ``widest`` is as for ``plan``.
    """
    spans, targets, chances, _ = moves = _grid_moves(joint, points, ranks)
    immediate, tolerance = reward.T @ points.T, _TOLERANCE * min(np.ptp(reward), widest)
    values, change, onward = np.zeros(len(points)), np.empty(len(points)), 0.0
    for _round in range(MAX_HORIZON):
        change[:], least, most = -np.inf, np.inf, -np.inf
        for a in range(len(q)):
            for p in range(len(points)):
                if p == 0 or spans[a, p, 0] != spans[a, 0, 0]:
                    onward = 0.0
                    for entry in range(spans[a, p, 0], spans[a, p, 1]):
                        onward += chances[entry] * values[targets[entry]]
                q[a, p] = immediate[a, p] + discount * onward
                change[p] = max(change[p], q[a, p] - values[p])
        for p in range(len(points)):
            least, most = min(least, change[p]), max(most, change[p])
            values[p] += DAMPING * change[p]
        if most - least <= tolerance:
            break
    q += remaining_value(least, most, discount)
    return moves


@spliced
def _grid_moves(joint: FloatArray, points: FloatArray, ranks: IntArray) -> GridMoves:
    (count, states), actions, filled = points.shape, len(joint) - 1, 0
    belief, weights, corners = np.empty(states), np.empty(states), np.empty(states, np.int64)
    spans, room = np.empty((actions, count, 2), np.uint64), count * joint.size // states
    moves = GridMoves(spans, np.empty(room, np.uint32), np.empty(room), np.empty(room, np.int64))
    for a in range(actions):
        resets, first = True, filled
        for o, s, n in np.ndindex(joint.shape[1:]):
            resets &= joint[a, o, s, n] == joint[a, o, 0, n]
        for p in range(count):
            if p == 0 or not resets:
                first = filled
                for o in range(joint.shape[1]):
                    evidence = bayes_update(points[p], joint[a, o], belief)
                    if evidence > _POSSIBLE:
                        locate(belief, ranks, corners, weights)
                        for c in range(states):
                            moves.targets[filled], moves.chances[filled] = corners[c], evidence * weights[c]
                            moves.observations[filled], filled = o, filled + 1
            spans[a, p, 0], spans[a, p, 1] = first, filled
    return moves
