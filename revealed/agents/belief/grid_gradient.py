"""The log-likelihood of a filter that plans on a grid, with its gradient: a speed-up, held equal to it by a test.

Believed rates, rewards and rationality form curved ridges, along which a sampler creeps without a gradient. It is
found in reverse mode (docs/learners.md, "Planning"). ``by_x`` is the log-likelihood's slope in x.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.agents.belief.believed_tables import believe
from revealed.agents.belief.grid import DAMPING, locate, observe, plan_on_grid, predict
from revealed.agents.belief.kernel import FLOOR, trial_indices
from revealed.agents.belief.planner import MAX_HORIZON, NEVER, merged_emission
from revealed.agents.model import Likelihood
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import exp
from revealed.logs.sequences import Sequences

_STEP = 1e-6
"""From scores to tables is cheap, so that last link of the chain is taken by differences."""
_SETTLED = 1e-3
"""The slopes in the values are passed on until this share of them is left."""


Tables = tuple[FloatArray, FloatArray, FloatArray]
"""Transition, emission and reward."""


def grid_likelihood(
    learner: Any, sequences: Sequences, values: Callable[[FloatArray], FloatArray]
) -> Likelihood:
    """Return the likelihood of a ``GridBeliever``'s sessions, which all start afresh."""
    log = trial_indices(sequences)
    task = tuple(learner.initial), float(learner.discount), learner.widest, learner.points, learner.ranks
    recipe, shape = (learner.owner, learner.fixed, learner.payout), learner.emission.shape[::2]

    def likelihood(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        size = scores.shape[2]
        probes = values(scores[:, :, None] + _STEP * np.eye(size + 1, size))
        totals, slopes = np.zeros(scores.shape[:2]), np.zeros(scores.shape)
        _differentiate(totals, slopes, probes, recipe, shape, *task, *log)
        return totals, slopes

    return likelihood


@kernel
def _differentiate(
    totals: FloatArray,
    slopes: FloatArray,
    probes: FloatArray,
    recipe: tuple[IntArray, FloatArray, FloatArray],
    sizes: tuple[int, int],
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
    """Fill ``totals`` and ``slopes``. Were they returned as a tuple, Numba would turn Ctrl-C into a SystemError.

    ``probes`` [draw, person, probe, parameter] are the values after a step in each score, and then after none.

    ``sizes`` counts actions and observations. As ``start`` is a tuple, the number of states is known when this is
    compiled, and the loops over states unroll.
    """
    (actions, symbols), states, count = sizes, len(start), len(points)
    tables, moved = _tables(actions, states, symbols), _tables(actions, states, symbols)
    q, best = np.empty((actions, count)), np.empty(count, np.int64)
    for draw, person in np.ndindex(totals.shape):
        values = probes[draw, person, -1]
        believe(values, *recipe, *tables)
        targets, chances, spans = plan_on_grid(*tables, discount, points, ranks, q, widest)
        by_tables, by_q, by_style = _tables(actions, states, symbols), np.zeros(q.shape), np.zeros(3)
        for session in range(person_offsets[person], person_offsets[person + 1]):
            own = slice(offsets[session], offsets[session + 1])
            totals[draw, person] += _session(
                choices[own],
                observations[own],
                start,
                points,
                ranks,
                values[-3:],
                tables,
                q,
                by_style,
                by_tables,
                by_q,
            )
        for p in range(len(points)):
            best[p] = 0
            for a in range(len(q)):
                best[p] = a if q[a, p] > q[best[p], p] else best[p]
        _through_later_rounds(best, discount, targets, chances, spans, by_q)
        _through_backup(tables, q, best, spans, discount, points, ranks, by_tables, by_q)
        for score in range(slopes.shape[2]):
            believe(probes[draw, person, score], *recipe, *moved)
            change = _change(by_tables[0], tables[0], moved[0]) + _change(by_tables[1], tables[1], moved[1])
            change += _change(by_tables[2], tables[2], moved[2])
            for last in range(-3, 0):
                change += by_style[last] * (probes[draw, person, score, last] - values[last])
            slopes[draw, person, score] = change / _STEP


@inlined
def _tables(actions: int, states: int, observations: int) -> Tables:
    return (
        np.zeros((actions, states, states)),
        np.zeros((actions, states, observations)),
        np.zeros((states, actions)),
    )


@inlined
def _change(slopes: FloatArray, table: FloatArray, moved: FloatArray) -> float:
    total = 0.0
    for cell in range(table.size):
        total += slopes.flat[cell] * (moved.flat[cell] - table.flat[cell])
    return total


@inlined
def _session(
    choices: IntArray,
    observations: IntArray,
    start: tuple[float, ...],
    points: FloatArray,
    ranks: IntArray,
    style: FloatArray,
    tables: Tables,
    q: FloatArray,
    by_style: FloatArray,
    by_tables: Tables,
    by_q: FloatArray,
) -> float:
    """Return a session's log-likelihood, and add to its slopes. ``style`` is rationality, stickiness and lapse."""
    (rationality, stickiness, lapse), states, actions, count = style, len(start), len(q), len(choices)
    (transition, emission, _), (by_transition, by_emission, _) = tables, by_tables
    beliefs, by_beliefs = np.empty((count, states)), np.zeros((count, states))
    predicted = np.empty((count, states))
    scales = np.empty(count)
    belief = np.empty(states)
    by_belief = np.empty(states)
    corners, weights, heights = np.empty(states, np.uint64), np.empty(states), np.empty(states)
    value, odds, total, product, last = np.empty(actions), np.empty(actions), 0.0, 1.0, -1
    for s in range(states):
        belief[s] = start[s]
    for t in range(count):
        for s in range(states):
            beliefs[t, s] = belief[s]
        choice = choices[t]
        if choice >= 0:
            locate(belief, ranks, corners, weights)
            top, mass = -np.inf, 0.0
            for a in range(actions):
                value[a] = 0.0
                for c in range(states):
                    value[a] += weights[c] * q[a, corners[c]]
                odds[a] = rationality * value[a] + stickiness * (a == last)
                top = max(top, odds[a])
            for a in range(actions):
                odds[a] = exp(max(odds[a] - top, FLOOR))
                mass += odds[a]
            chance = (1 - lapse) * odds[choice] * (1 / mass) + lapse / actions
            product, meant = product * chance, 1 - lapse / actions * (1 / chance)
            if product < 1e-250:
                total, product = total + math.log(product), 1.0
            by_style[2] += (1 / actions - odds[choice] * (1 / mass)) * (1 / chance)
            for c in range(states):
                heights[c] = 0
            for a in range(actions):
                error = meant * ((a == choice) - odds[a] * (1 / mass))
                by_style[0] += error * value[a]
                by_style[1] += error * (a == last)
                for c in range(states):
                    by_q[a, corners[c]] += rationality * error * weights[c]
                    heights[c] += rationality * error * q[a, corners[c]]
            _tilt(heights, corners, points, ranks, by_belief)
            for s in range(states):
                by_beliefs[t, s] = by_belief[s]
            last = choice
        mass = 0.0
        for n in range(states):
            ahead = NEVER
            for s in range(states):
                ahead += beliefs[t, s] * transition[max(choice, 0), s, n]
            predicted[t, n] = ahead
            belief[n] = ahead * (emission[choice, n, observations[t]] + NEVER if choice >= 0 else 1.0)
            mass += belief[n]
        scales[t] = 1 / mass
        for n in range(states):
            belief[n] *= scales[t]
    for t in range(count - 2, -1, -1):
        choice, mean = choices[t], 0.0
        for n in range(states):
            mean += by_beliefs[t + 1, n] * beliefs[t + 1, n]
        for n in range(states):
            by_ahead = (by_beliefs[t + 1, n] - mean) * scales[t]
            if choice >= 0:
                by_emission[choice, n, observations[t]] += by_ahead * predicted[t, n]
                by_ahead *= emission[choice, n, observations[t]] + NEVER
            for s in range(states):
                by_transition[max(choice, 0), s, n] += by_ahead * beliefs[t, s]
                by_beliefs[t, s] += by_ahead * transition[max(choice, 0), s, n]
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
        for c in range(1, len(corners)):
            if points[corners[c], state - 1] < points[corners[c - 1], state - 1]:
                slope[state] += (heights[c] - heights[c - 1]) * (ranks.shape[1] - 1)


@inlined
def _through_later_rounds(
    best: IntArray,
    discount: float,
    targets: np.ndarray,
    chances: FloatArray,
    spans: np.ndarray,
    by_q: FloatArray,
) -> None:
    """Add to ``by_q`` what the best action's Q does through the Q that are backed up from it.

    This solves ``by_v = γ Pᵀ (by_q + by_v at the best actions)``, with the damping of the planner.
    """
    fresh, onward, tolerance = np.zeros(len(best)), np.empty(len(best)), 0.0
    for a, p in np.ndindex(by_q.shape):
        for entry in range(spans[a, p, 0], spans[a, p, 1]):
            fresh[targets[entry]] += discount * by_q[a, p] * chances[entry]
    for p in range(len(best)):
        tolerance += _SETTLED * abs(fresh[p])
    for _ in range(MAX_HORIZON):
        onward[:], left = 0, 0.0
        for p in range(len(best)):
            by_q[best[p], p] += DAMPING * fresh[p]
            for entry in range(spans[best[p], p, 0], spans[best[p], p, 1]):
                onward[targets[entry]] += fresh[p] * chances[entry]
        for p in range(len(best)):
            fresh[p] += DAMPING * (discount * onward[p] - fresh[p])
            left += abs(fresh[p])
        if not left > tolerance:
            break


@inlined
def _through_backup(
    tables: Tables,
    q: FloatArray,
    best: IntArray,
    spans: np.ndarray,
    discount: float,
    points: FloatArray,
    ranks: IntArray,
    by_tables: Tables,
    by_q: FloatArray,
) -> None:
    """Add the slopes of one backup. On each simplex, ``p(o) V(b')`` is linear in the unnormalised next belief."""
    (transition, emission, _), (by_transition, by_emission, by_reward) = tables, by_tables
    (actions, states, observations), shown = emission.shape, merged_emission(emission)
    predicted, belief, weights, heights, slope = np.empty((5, states))
    corners = np.empty(states, np.uint64)
    for a, p in np.ndindex(q.shape):
        for s in range(states):
            by_reward[s, a] += by_q[a, p] * points[p, s]
    for a in range(actions):
        resets = spans[a, 0, 0] == spans[a, 1, 0]
        for p in range(1 if resets else len(points)):
            weight = discount * (by_q[a].sum() if resets else by_q[a, p])
            predict(points, p, transition, a, predicted)
            for o in range(observations if weight else 0):
                chance, level = observe(predicted, shown, a, o, belief), 0.0
                if chance > NEVER:
                    locate(belief, ranks, corners, weights)
                    for c in range(states):
                        heights[c] = q[best[corners[c]], corners[c]]
                    _tilt(heights, corners, points, ranks, slope)
                    for n in range(states):
                        level += weights[n] * heights[n] - belief[n] * slope[n]
                    for n in range(states):
                        by_joint = weight * (level + slope[n])
                        by_emission[a, n, o] += (
                            by_joint * predicted[n] * (shown[a, n, o] == emission[a, n, o])
                        )
                        for s in range(states):
                            by_transition[a, s, n] += by_joint * shown[a, n, o] * points[p, s]
