"""The log-likelihood of a filter that plans on a grid, with its gradient: a speed-up, held equal to it by a test.

Believed rates, rewards and rationality form curved ridges, along which a sampler creeps without a gradient. It is
found in reverse mode (docs/learners.md, "Planning"). ``by_x`` is the log-likelihood's slope in x.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.agents.belief.batch import Batch
from revealed.agents.belief.believed_tables import believe
from revealed.agents.belief.grid import (
    DAMPING,
    GridMoves,
    bayes_update,
    interpolate,
    joint_moves,
    locate,
    plan_on_grid,
)
from revealed.agents.belief.kernel import FLOOR
from revealed.agents.belief.planner import MAX_HORIZON
from revealed.agents.model import Likelihood
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import assign, inlined, kernel
from revealed.core.elementary import exp

_STEP = 1e-6
"""From positions to tables is cheap, so that last link of the chain is taken by differences."""
_SETTLED = 1e-3
"""The slopes in the values are passed on until this share of them is left."""


def grid_likelihood(learner: Any, batch: Batch, values: Callable[[FloatArray], FloatArray]) -> Likelihood:
    """Return the likelihood of a ``GridBeliever``'s runs, which all start afresh."""
    tables = learner.transition, learner.emission, learner.reward
    task = tuple(learner.initial), float(learner.discount), learner.widest, learner.points, learner.ranks
    trials = batch.person_offsets, batch.offsets, batch.choices, batch.observations
    fixed: Any = (learner.owner, learner.fixed, learner.payout), tables, *task, *trials

    def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
        size = positions.shape[2]
        probes = values(positions[:, :, None] + _STEP * np.eye(size + 1, size))
        totals, gradient = np.zeros(positions.shape[:2]), np.zeros(positions.shape)
        _value_and_grad(totals, gradient, probes, *fixed)
        return totals, gradient

    return likelihood


@kernel
def _value_and_grad(
    totals: FloatArray,
    gradient: FloatArray,
    probes: FloatArray,
    recipe: tuple[IntArray, FloatArray, FloatArray],
    world: tuple[FloatArray, FloatArray, FloatArray],
    start: tuple[float, ...],
    discount: float,
    widest: float,
    points: FloatArray,
    ranks: IntArray,
    person_offsets: IntArray,
    offsets: IntArray,
    choices: IntArray,
    observations: IntArray,
) -> None:
    """Fill ``totals`` and ``gradient``. Were they returned as a tuple, Numba would turn Ctrl-C into a SystemError.

    ``probes`` [draw, person, probe, parameter] are the values after a step in each coordinate, and then after none.
    The ``world``'s tables give the shapes of the believed ones. As ``start`` is a tuple, the number of states is known
    when this is compiled, and the loops over states unroll.
    """
    transition, emission, reward = world[0].copy(), world[1].copy(), world[2].copy()
    q = np.empty((len(transition), len(points)))
    for draw, person in np.ndindex(totals.shape):
        values = probes[draw, person, -1]
        believe(values, *recipe, transition, emission, reward)
        joint, own_reward = joint_moves(transition, emission), reward.copy()
        moves = plan_on_grid(joint, reward, discount, widest, points, ranks, q)
        by_style, by_joint, by_q = slopes = np.zeros(3), np.zeros(joint.shape), np.zeros(q.shape)
        for session in range(person_offsets[person], person_offsets[person + 1]):
            own = slice(offsets[session], offsets[session + 1])
            totals[draw, person] += _through_trials(
                choices[own], observations[own], start, points, ranks, (values[-3:], joint, q), slopes
            )
        best = _through_bellman(q, moves, discount, by_q)
        _through_backup(q, best, moves, len(start), points, ranks, discount * by_q, by_joint)
        by_reward = points.T @ by_q.T
        for column in range(len(values)):
            probe = probes[draw, person, column]
            believe(probe, *recipe, transition, emission, reward)
            change = _change(by_joint, joint, joint_moves(transition, emission))
            change += _change(by_reward, own_reward, reward) + _change(by_style, values[-3:], probe[-3:])
            gradient[draw, person, column] = change / _STEP


@inlined
def _change(slope: FloatArray, table: FloatArray, moved: FloatArray) -> float:
    total = 0.0
    for cell in range(table.size):
        total += slope.flat[cell] * (moved.flat[cell] - table.flat[cell])
    return total


@inlined
def _through_trials(
    choices: IntArray,
    observations: IntArray,
    start: tuple[float, ...],
    points: FloatArray,
    ranks: IntArray,
    inputs: tuple[FloatArray, FloatArray, FloatArray],
    slopes: tuple[FloatArray, FloatArray, FloatArray],
) -> float:
    """Return a session's log-likelihood, and add to its ``slopes`` in the three ``inputs``.

    These are the *style* (rationality, stickiness and lapse), the ``joint_moves``, and Q [action, point].
    """
    ((rationality, stickiness, lapse), joint, q), (by_style, by_joint, by_q) = inputs, slopes
    states, actions, count = len(start), len(q), len(choices)
    beliefs, by_beliefs, evidence = np.empty((count + 1, states)), np.zeros((count, states)), np.empty(count)
    corners, weights, heights = np.empty(states, np.uint64), np.empty(states), np.empty(states)
    value, odds, total, product, last = np.empty(actions), np.empty(actions), 0.0, 1.0, -1
    assign(beliefs[0], start)
    for t in range(count):
        choice = choices[t]
        evidence[t] = bayes_update(beliefs[t], joint[choice, observations[t]], beliefs[t + 1])
        if choice < 0:
            continue
        locate(beliefs[t], ranks, corners, weights)
        top, mass, heights[:] = -np.inf, 0.0, 0
        for a in range(actions):
            value[a] = interpolate(q, a, corners, weights)
            odds[a] = rationality * value[a] + stickiness * (a == last)
            top = max(top, odds[a])
        for a in range(actions):
            odds[a] = exp(max(odds[a] - top, FLOOR))
            mass += odds[a]
        chance = (1 - lapse) * odds[choice] / mass + lapse / actions
        product, intended = product * chance, 1 - lapse / actions / chance
        if product < 1e-250:
            total, product = total + math.log(product), 1.0
        by_style[2] += (1 / actions - odds[choice] / mass) / chance
        for a in range(actions):
            error = intended * ((a == choice) - odds[a] * (1 / mass))
            by_style[0] += error * value[a]
            by_style[1] += error * (a == last)
            for c in range(states):
                by_q[a, corners[c]] += rationality * error * weights[c]
                heights[c] += rationality * error * q[a, corners[c]]
        _tilt(heights, corners, points, ranks, by_beliefs[t])
        last = choice

    for t in range(count - 2, -1, -1):
        a, o, mean = choices[t], observations[t], 0.0
        for n in range(states):
            mean += by_beliefs[t + 1, n] * beliefs[t + 1, n]
        for n in range(states):
            by_mass = (by_beliefs[t + 1, n] - mean) * (1 / evidence[t])
            for s in range(states):
                by_joint[a, o, s, n] += by_mass * beliefs[t, s]
                by_beliefs[t, s] += by_mass * joint[a, o, s, n]
    return total + math.log(product)


@inlined
def _tilt(
    heights: FloatArray, corners: np.ndarray, points: FloatArray, ranks: IntArray, slope: FloatArray
) -> None:
    """Write the ``slope`` [state] of the plane through ``heights`` at ``corners``, less its slope in state 0.

    From one corner to the next, one part of the probability moves up from some state to its neighbour.
    """
    slope[0] = 0.0
    for state in range(1, len(slope)):
        slope[state] = slope[state - 1]
        for c in range(1, len(slope)):
            if points[corners[c], state - 1] < points[corners[c - 1], state - 1]:
                slope[state] += (heights[c] - heights[c - 1]) * (ranks.shape[1] - 1)


@inlined
def _through_bellman(q: FloatArray, moves: GridMoves, discount: float, by_q: FloatArray) -> IntArray:
    """Add to ``by_q`` what the best action's Q does through the Q that are backed up from it. Return those actions.

    This solves the adjoint equation ``by_v = γ Pᵀ (by_q + by_v at the best actions)``, with the planner's damping.
    """
    (spans, targets, chances, _), count = moves, q.shape[1]
    best, fresh, onward = np.zeros(count, np.int64), np.zeros(count), np.empty(count)
    for a, p in np.ndindex(q.shape):
        best[p] = a if q[a, p] > q[best[p], p] else best[p]
        for entry in range(spans[a, p, 0], spans[a, p, 1]):
            fresh[targets[entry]] += discount * by_q[a, p] * chances[entry]
    tolerance = _SETTLED * np.abs(fresh).sum()
    for _round in range(MAX_HORIZON):
        onward[:], left = 0, 0.0
        for p in range(count):
            by_q[best[p], p] += DAMPING * fresh[p]
            for entry in range(spans[best[p], p, 0], spans[best[p], p, 1]):
                onward[targets[entry]] += fresh[p] * chances[entry]
        for p in range(count):
            fresh[p] += DAMPING * (discount * onward[p] - fresh[p])
            left += abs(fresh[p])
        if not left > tolerance:
            break
    return best


@inlined
def _through_backup(
    q: FloatArray,
    best: IntArray,
    moves: GridMoves,
    states: int,
    points: FloatArray,
    ranks: IntArray,
    by_onward: FloatArray,
    by_joint: FloatArray,
) -> None:
    """Add to ``by_joint`` the slope of one backup, given that in each [action, point]'s onward value.

    On each simplex, ``p(o) V(b')`` is linear in the unnormalised next belief: it is the plane through the corners.
    """
    heights, slope, spans = np.empty(states), np.empty(states), moves.spans.view(np.int64)
    for a, p in np.ndindex(q.shape):
        if p + 1 < len(points) and spans[a, p, 0] == spans[a, p + 1, 0]:  # shared entries are visited once
            by_onward[a, p + 1] += by_onward[a, p]
        elif by_onward[a, p]:
            for entry in range(spans[a, p, 0], spans[a, p, 1], states):
                corners = moves.targets[entry : entry + states]
                for c in range(states):
                    heights[c] = q[best[corners[c]], corners[c]]
                _tilt(heights, corners, points, ranks, slope)
                level = heights[0]
                for n in range(states):
                    level -= points[corners[0], n] * slope[n]
                for s, n in np.ndindex(states, states):
                    by_joint[a, moves.observations[entry], s, n] += (
                        by_onward[a, p] * points[p, s] * (level + slope[n])
                    )
