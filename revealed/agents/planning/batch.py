"""The likelihood and its gradient for many rewards at once: ``bellman.py`` with a last axis of *lanes*.

Pooling plans millions of times in one task. Every plan follows the same moves, so each number here is a vector
with one lane for each plan. A test holds this equal to automatic differentiation of value iteration.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.bellman import Features, Graph
from revealed.agents.planning.linear import Pattern
from revealed.core.compiled import inlined, kernel, vector_kernel
from revealed.core.elementary import exp, log
from revealed.core.simd import aligned_zeros, any_below, maximum, store, vectors

_LANES = 16
_BARRED = -1e30
"""Stands for −∞, so that no lane needs a branch."""
_TOLERANCE, _LEAST_TOLERANCE = 1e-3, 1e-7
"""Of the Bellman residual's length, the first times 1 − γ. The worst lane's log-likelihood is then right to 1e-3."""
_MOST_STEPS = 40
_MOST_SWEEPS = 2_000

_load, _full = vectors(_LANES)


class Tallies(NamedTuple):
    """Counts of different decisions. A *group* is those of one person on the way to one goal."""

    group_person: Any
    group_goal: Any
    """A row of ``Goals``."""
    offsets: Any
    """Group ``g`` has the tallies from ``offsets[g]`` up to ``offsets[g + 1]``."""
    step: Any
    choice: Any
    count: Any
    at_random: Any
    """The chance of the choice in a lapse."""


class Goals(NamedTuple):
    is_open: Any
    """Indexed [goal, choice]."""
    first_values: Any
    """Newton's method starts from these times the coefficients, the discount and 1: [goal, state × parameter]."""


@kernel
def likelihoods(
    graph: Graph,
    pattern: Pattern,
    features: Features,
    horizon: int,
    goals: Goals,
    tallies: Tallies,
    parameters: Any,
    chances: Any,
) -> tuple[Any, Any]:
    """Return the log-likelihood [draw, person] and its gradient [draw, person, parameter].

    ``parameters`` [draw, person, parameter] are the coefficients, the discount and the lapse rate. ``horizon`` is
    0 for none. If ``chances`` [draw, tally] is not empty, each tally's probability is written there.
    """
    draws, people, width = parameters.shape
    total, gradient = np.zeros((draws, people)), np.zeros((draws, people, width))
    states, choices, groups = len(graph.choice_offsets), len(graph.move_offsets) - 1, len(tallies.group_goal)
    values, policy, flow = _stack(horizon + 1, states), _stack(horizon, choices), _stack(horizon, choices)
    reward, barred, given, slopes = _rows(choices), _rows(choices), _rows(width), _rows(width)
    factors, tangent = _rows(len(pattern.columns) + 1), _rows(states * width)
    lane_goals, solved, mixed = np.full(_LANES, -1), np.ones(_LANES, np.bool_), np.empty(len(tallies.count))
    for first in range(0, draws * groups, _LANES):
        used = min(_LANES, draws * groups - first)
        for lane in range(_LANES):
            draw, group = divmod(first + min(lane, used - 1), groups)
            for column in range(width):
                given[column, lane] = parameters[draw, tallies.group_person[group], column]
            if lane_goals[lane] != tallies.group_goal[group]:
                lane_goals[lane] = goal = tallies.group_goal[group]
                for choice in range(choices):
                    barred[choice, lane] = 0.0 if goals.is_open[goal, choice] else _BARRED
                for row in range(len(tangent)):
                    tangent[row, lane] = goals.first_values[goal, row]
        _set_rewards(features, barred, given, reward)
        discount = given[width - 2 : width - 1]
        for step in range(horizon - 1, -1, -1):
            _backup(graph, reward, discount, values[step + 1], values[step], policy[step])
        if not horizon:
            _set_values(tangent, given, values[0])
            solved = _newton(graph, pattern, reward, discount, values[0], policy[0], factors)

        flow.fill(0.0)
        slopes.fill(0.0)
        for lane in range(used):
            draw, group = divmod(first + lane, groups)
            height, slopes[-1, lane] = _weigh(tallies, group, lane, given[-1, lane], policy, flow, mixed)
            total[draw, tallies.group_person[group]] += height if solved[lane] else np.nan
            if chances.size:
                for tally in range(tallies.offsets[group], tallies.offsets[group + 1]):
                    chances[draw, tally] = mixed[tally] if solved[lane] else np.nan
        if chances.size:
            continue
        _backpropagate(graph, pattern, features, discount, values, policy, flow, factors, slopes)
        for lane in range(used):
            draw, group = divmod(first + lane, groups)
            for column in range(width):
                gradient[draw, tallies.group_person[group], column] += slopes[column, lane]
    return total, gradient


@kernel
def _rows(count: int) -> Any:
    return aligned_zeros(count, _LANES)


@kernel
def _stack(steps: int, count: int) -> Any:
    return _rows(max(steps, 1) * count).reshape(-1, count, _LANES)


@inlined
def _get(array: Any, row: Any) -> Any:
    return _load(array, row, 0)


@inlined
def _put(array: Any, row: Any, vector: Any) -> None:
    store(array, row, 0, vector)


@inlined
def _add(array: Any, row: Any, vector: Any) -> None:
    store(array, row, 0, _load(array, row, 0) + vector)


@kernel
def _set_rewards(features: Features, barred: Any, given: Any, reward: Any) -> None:
    offsets, terms, sizes = features
    for choice in range(len(reward)):
        paid = _get(barred, choice)
        for entry in range(offsets[choice], offsets[choice + 1]):
            paid += sizes[entry] * _get(given, terms[entry])
        _put(reward, choice, paid)


@kernel
def _set_values(tangent: Any, given: Any, values: Any) -> None:
    width = len(given)
    for state in range(len(values) - 1):
        value = _get(tangent, state * width + width - 1)
        for column in range(width - 1):
            value += _get(tangent, state * width + column) * _get(given, column)
        _put(values, state, value)


@kernel
def _backup(graph: Graph, reward: Any, discount: Any, later: Any, values: Any, policy: Any) -> None:
    """Write V = logsumexp(Q) and π = softmax(Q), for Q = r + γ P ``later``."""
    offsets, move_offsets, following, probability = graph
    totals = _rows(len(offsets) - 1)
    for state in range(len(totals)):
        best = _full(_BARRED / 2)
        for choice in range(offsets[state], offsets[state + 1]):
            ahead = _full(0.0)
            for move in range(move_offsets[choice], move_offsets[choice + 1]):
                ahead += probability[move] * _get(later, following[move])
            q = _get(reward, choice) + _get(discount, 0) * ahead
            _put(policy, choice, q)
            best = maximum(q, best)
        _put(values, state, best)
        for choice in range(offsets[state], offsets[state + 1]):
            _put(policy, choice, _get(policy, choice) - best)
    weights, sums, heights = policy.ravel(), totals.ravel(), values.ravel()
    for place in range(len(weights)):
        weights[place] = exp(weights[place])
    for state in range(len(totals)):
        total = _full(1e-300)
        for choice in range(offsets[state], offsets[state + 1]):
            total += _get(policy, choice)
        _put(totals, state, total)
        for choice in range(offsets[state], offsets[state + 1]):
            _put(policy, choice, _get(policy, choice) * (1 / total))
    for place in range(len(sums)):
        heights[place] = heights[place] + log(sums[place]) if sums[place] > 0.5 else 0.0


@kernel
def _newton(
    graph: Graph, pattern: Pattern, reward: Any, discount: Any, values: Any, policy: Any, factors: Any
) -> Any:
    """Solve for ``values`` and ``policy`` in place. Return whether each lane converged.

    ``factors`` are left as those of the last policy, for the gradient.
    """
    residual, margin, flat = _rows(len(values)), _rows(1), values.ravel()
    enough = maximum(_TOLERANCE * (1 - _get(discount, 0)), _full(_LEAST_TOLERANCE))
    for _ in range(_MOST_STEPS):
        _backup(graph, reward, discount, values, residual, policy)
        left = enough * enough
        for state in range(len(values) - 1):
            gap = _get(residual, state) - _get(values, state)
            _put(residual, state, gap)
            left -= gap * gap
        _put(margin, 0, left)
        _factor(graph, pattern, discount, policy, factors)
        if not any_below(left, 0.0):
            break
        _solve(graph, pattern, discount, policy, factors, residual, False, 1e-2)
        for state in range(len(values) - 1):
            _add(values, state, _get(residual, state))
        for place in range(len(flat)):  # a lane with no solution must not hold up the others
            flat[place] = flat[place] if abs(flat[place]) < 1e8 else np.nan
    return margin[0] >= 0


@kernel
def _factor(graph: Graph, pattern: Pattern, discount: Any, policy: Any, factors: Any) -> None:
    """Write the LU factors of I − γ P, as ``linear.factor`` does."""
    _, offsets, columns, diagonal, move_entry, _ = pattern
    _, move_offsets, _, probability = graph
    factors.fill(0.0)
    for choice in range(len(policy)):
        for move in range(move_offsets[choice], move_offsets[choice + 1]):
            _add(factors, move_entry[move], -probability[move] * _get(discount, 0) * _get(policy, choice))
    by_column = _rows(len(diagonal))
    for row in range(len(diagonal)):
        for entry in range(offsets[row], offsets[row + 1]):
            _put(by_column, columns[entry], _get(factors, entry))
        for entry in range(offsets[row], diagonal[row]):
            pivot = columns[entry]
            multiplier = _get(by_column, pivot) * _get(factors, diagonal[pivot])
            for above in range(np.uint32(diagonal[pivot] + 1), offsets[pivot + 1]):
                column = columns[above]
                _put(by_column, column, _get(by_column, column) - multiplier * _get(factors, above))
            _put(factors, entry, multiplier)
        for entry in range(diagonal[row], offsets[row + 1]):
            _put(factors, entry, _get(by_column, columns[entry]))
        _put(factors, diagonal[row], 1 / (1 + _get(by_column, row)))


@kernel
def _solve(
    graph: Graph,
    pattern: Pattern,
    discount: Any,
    policy: Any,
    factors: Any,
    x: Any,
    transposed: bool,
    accuracy: float,
) -> None:
    """Replace the right-hand side ``x`` by the solution. Incomplete factors are applied to the residual in turn."""
    if pattern.complete:
        _substitute(pattern, factors, x, transposed)
        return
    offsets, move_offsets, following, probability = graph
    right, residual = x.copy(), x.copy()
    x.fill(0.0)
    for _ in range(_MOST_SWEEPS):
        _substitute(pattern, factors, residual, transposed)
        for state in range(len(x) - 1):
            _add(x, state, _get(residual, state))
            _put(residual, state, _get(right, state) - _get(x, state))
        for state in range(len(x) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                for move in range(move_offsets[choice], move_offsets[choice + 1]):
                    other, weight = np.int64(following[move]), probability[move] * _get(policy, choice)
                    target, source = (other, state) if transposed else (state, other)
                    _add(residual, target, _get(discount, 0) * weight * _get(x, source))
        left = _full(1e-24)
        for state in range(len(x) - 1):
            allowed, gap = accuracy * _get(right, state), _get(residual, state)
            left += allowed * allowed - gap * gap
        if not any_below(left, 0.0):
            return


@kernel
def _substitute(pattern: Pattern, factors: Any, x: Any, transposed: bool) -> None:
    """Solve with the factors, in place, by forward and back substitution."""
    position, offsets, columns, diagonal, _, _ = pattern
    y = _rows(len(position))
    for state in range(len(y)):
        _put(y, position[state], _get(x, state))
    for backwards in (False, True):
        upper = backwards != transposed
        for count in range(len(y)):
            row = np.uint32(len(y) - 1 - count if backwards else count)
            own, value = diagonal[row], _get(y, row)
            low, high = (np.uint32(own + 1), offsets[row + 1]) if upper else (offsets[row], own)
            if not transposed:
                for entry in range(low, high):
                    value -= _get(factors, entry) * _get(y, columns[entry])
            if upper:
                value *= _get(factors, own)
            _put(y, row, value)
            if transposed:
                for entry in range(low, high):
                    _put(y, columns[entry], _get(y, columns[entry]) - _get(factors, entry) * value)
    for state in range(len(y)):
        _put(x, state, _get(y, position[state]))


@vector_kernel
def _weigh(
    tallies: Tallies, group: int, lane: int, lapse: float, policy: Any, flow: Any, mixed: Any
) -> tuple[float, float]:
    """Return a group's log-likelihood, and its slope in the ``lapse`` rate.

    Write the chance of each tally to ``mixed``, and the slope in each log π to ``flow``.
    """
    _, _, offsets, steps, choices, counts, at_random = tallies
    height = by_lapse = 0.0
    for tally in range(offsets[group], offsets[group + 1]):
        planned = policy[steps[tally], choices[tally], lane]
        mixed[tally] = (1 - lapse) * planned + lapse * at_random[tally] + 1e-300
        weight = counts[tally] / mixed[tally]
        flow[steps[tally], choices[tally], lane] = weight * (1 - lapse) * planned
        by_lapse += weight * (at_random[tally] - planned)
    for tally in range(offsets[group], offsets[group + 1]):
        height += counts[tally] * log(mixed[tally])
    return height, by_lapse


@kernel
def _backpropagate(
    graph: Graph,
    pattern: Pattern,
    features: Features,
    discount: Any,
    values: Any,
    policy: Any,
    flow: Any,
    factors: Any,
    slopes: Any,
) -> None:
    """Add the gradient of Σ flow × log π to ``slopes`` [parameter, lane], as ``bellman.backpropagate`` finds it."""
    (offsets, move_offsets, following, probability), (entries, terms, sizes) = graph, features
    stationary, by_discount = len(values) == 1, _full(0.0)
    adjoint, arriving = _rows(len(offsets)), _rows(len(offsets))
    for step in range(len(policy)):
        taken, chances, later = flow[step], policy[step], values[min(step + 1, len(values) - 1)]
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                _put(adjoint, state, _get(adjoint, state) - _get(taken, choice))
                if stationary:
                    onward = _get(discount, 0) * _get(taken, choice)
                    for move in range(move_offsets[choice], move_offsets[choice + 1]):
                        _add(adjoint, following[move], probability[move] * onward)
        if stationary:
            _solve(graph, pattern, discount, chances, factors, adjoint, True, 1e-6)
        arriving.fill(0.0)
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                total = _get(taken, choice) + _get(adjoint, state) * _get(chances, choice)
                for entry in range(entries[choice], entries[choice + 1]):
                    _add(slopes, terms[entry], sizes[entry] * total)
                for move in range(move_offsets[choice], move_offsets[choice + 1]):
                    by_discount += probability[move] * total * _get(later, following[move])
                    if not stationary:
                        _add(arriving, following[move], probability[move] * _get(discount, 0) * total)
        adjoint, arriving = arriving, adjoint
    _put(slopes, len(slopes) - 2, by_discount)
