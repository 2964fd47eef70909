"""The likelihood and its gradient for many rewards at once: ``bellman.py`` with a last axis of *lanes*.

Pooling plans millions of times in one task. Every plan follows the same moves, so the innermost loop of each
step here runs over plans, and compiles to vector instructions. A test holds this equal to ``bellman.py``.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.bellman import Features, Graph
from revealed.agents.planning.linear import Pattern
from revealed.core.elementary import exp, log, ordered_kernel

_LANES = 32
"""One turn of an unrolled vector loop. Twice as many are quicker still, where there are plans to fill them."""
_BARRED = -1e30
"""Stands for −∞, so that no lane needs a branch."""
_TOLERANCE, _LEAST_TOLERANCE = 1e-3, 1e-7
"""Of the Bellman residual's length, the first times 1 − γ. The worst lane's log-likelihood is then right to 1e-3."""
_MOST_STEPS = 40
_MOST_SWEEPS = 2_000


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
    """Newton's method starts from these times the coefficients, the discount and 1: [goal, state, parameter]."""


@ordered_kernel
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
    states, choices, groups = (
        len(graph.choice_offsets) - 1,
        len(graph.move_offsets) - 1,
        len(tallies.group_goal),
    )
    lanes = 2 * _LANES if draws * groups >= 6 * _LANES else _LANES
    values = np.zeros((horizon + 1, states + 1, lanes))
    policy, flow = np.empty((max(horizon, 1), choices, lanes)), np.empty((max(horizon, 1), choices, lanes))
    reward, given, slopes = np.empty((choices, lanes)), np.empty((width, lanes)), np.empty((width, lanes))
    factors = np.empty((len(pattern.columns) + 1, lanes))
    mixed = np.empty(len(tallies.count))
    for first in range(0, draws * groups, lanes):
        used = min(lanes, draws * groups - first)
        jobs = first + np.minimum(np.arange(lanes), used - 1)
        for lane in range(lanes):
            draw, group = divmod(jobs[lane], groups)
            for column in range(width):
                given[column, lane] = parameters[draw, tallies.group_person[group], column]
        lane_goals = tallies.group_goal[jobs % groups]
        _set_rewards(features, goals, lane_goals, given, reward)
        discount = given[width - 2]
        solved = np.ones(lanes, dtype=np.bool_)
        for step in range(horizon - 1, -1, -1):
            _backup(graph, reward, discount, values[step + 1], values[step], policy[step])
        if not horizon:
            _set_values(goals, lane_goals, given, values[0])
            solved = _newton(graph, pattern, reward, discount, values[0], policy[0], factors)

        flow.fill(0.0)
        slopes.fill(0.0)
        for lane in range(used):
            draw, group = divmod(jobs[lane], groups)
            person, lapse = tallies.group_person[group], given[width - 1, lane]
            low, high = tallies.offsets[group], tallies.offsets[group + 1]
            by_lapse = 0.0
            for tally in range(low, high):
                step, choice = tallies.step[tally], tallies.choice[tally]
                planned = policy[step, choice, lane]
                mixed[tally] = (1 - lapse) * planned + lapse * tallies.at_random[tally] + 1e-300
                weight = tallies.count[tally] / mixed[tally]
                flow[step, choice, lane] += weight * (1 - lapse) * planned
                by_lapse += weight * (tallies.at_random[tally] - planned)
            slopes[width - 1, lane] = by_lapse
            if chances.size:
                for tally in range(low, high):
                    chances[draw, tally] = mixed[tally] if solved[lane] else np.nan
            total[draw, person] += (
                _log_sum(mixed[low:high], tallies.count[low:high]) if solved[lane] else np.nan
            )
        if chances.size:
            continue
        _backpropagate(graph, pattern, features, discount, values, policy, flow, factors, slopes)
        for lane in range(used):
            draw, group = divmod(jobs[lane], groups)
            for column in range(width):
                gradient[draw, tallies.group_person[group], column] += slopes[column, lane]
    return total, gradient


@ordered_kernel
def _set_rewards(features: Features, goals: Goals, lane_goals: Any, given: Any, reward: Any) -> None:
    reward.fill(0.0)
    for choice in range(len(reward)):
        for entry in range(features.offsets[choice], features.offsets[choice + 1]):
            term, feature = features.terms[entry], features.values[entry]
            for lane in range(reward.shape[1]):
                reward[choice, lane] += feature * given[term, lane]
    if goals.is_open.size:
        for lane in range(reward.shape[1]):
            for choice in range(len(reward)):
                if not goals.is_open[lane_goals[lane], choice]:
                    reward[choice, lane] = _BARRED


@ordered_kernel
def _set_values(goals: Goals, lane_goals: Any, given: Any, values: Any) -> None:
    tangent, last = goals.first_values, len(given) - 1
    for state in range(len(values) - 1):
        for lane in range(len(lane_goals)):
            values[state, lane] = tangent[lane_goals[lane], state, last]
        for column in range(last):
            if len(tangent) == 1:
                slope = tangent[0, state, column]
                for lane in range(len(lane_goals)):
                    values[state, lane] += slope * given[column, lane]
            else:
                for lane in range(len(lane_goals)):
                    values[state, lane] += tangent[lane_goals[lane], state, column] * given[column, lane]


@ordered_kernel
def _backup(graph: Graph, reward: Any, discount: Any, later: Any, values: Any, policy: Any) -> None:
    offsets, move_offsets, following, probability = graph
    lanes = len(discount)
    best, total = np.empty(lanes), np.empty(lanes)
    for state in range(len(offsets) - 1):
        for lane in range(lanes):
            best[lane], total[lane] = _BARRED / 2, 1e-300
        for choice in range(offsets[state], offsets[state + 1]):
            move = move_offsets[choice]
            chance, target = probability[move], following[move]
            for lane in range(lanes):
                policy[choice, lane] = reward[choice, lane] + chance * discount[lane] * later[target, lane]
            for move in range(move_offsets[choice] + np.uint32(1), move_offsets[choice + 1]):
                chance, target = probability[move], following[move]
                for lane in range(lanes):
                    policy[choice, lane] += chance * discount[lane] * later[target, lane]
            for lane in range(lanes):
                best[lane] = policy[choice, lane] if policy[choice, lane] > best[lane] else best[lane]
        for choice in range(offsets[state], offsets[state + 1]):
            for lane in range(lanes):
                policy[choice, lane] = weight = exp(policy[choice, lane] - best[lane])
                total[lane] += weight
        for lane in range(lanes):
            value, is_open = best[lane] + log(total[lane]), total[lane] > 0.5
            values[state, lane] = value if is_open else 0.0
            total[lane] = 1 / total[lane] if is_open else 0.0
        for choice in range(offsets[state], offsets[state + 1]):
            for lane in range(lanes):
                policy[choice, lane] *= total[lane]


@ordered_kernel
def _newton(
    graph: Graph, pattern: Pattern, reward: Any, discount: Any, values: Any, policy: Any, factors: Any
) -> Any:
    """Solve for ``values`` and ``policy`` in place. Return whether each lane converged."""
    states, lanes = len(values) - 1, len(discount)
    residual, squares = np.zeros_like(values), np.empty(lanes)
    enough = np.square(np.maximum(_TOLERANCE * (1 - discount), _LEAST_TOLERANCE))
    for _ in range(_MOST_STEPS):
        _backup(graph, reward, discount, values, residual, policy)
        squares.fill(0.0)
        for state in range(states):
            for lane in range(lanes):
                residual[state, lane] -= values[state, lane]
                squares[lane] += np.square(residual[state, lane])
        if not (squares > enough).any():
            break
        _factor(graph, pattern, discount, policy, factors)
        _solve(graph, pattern, discount, policy, factors, residual, False, 1e-2)
        for state in range(states):
            for lane in range(lanes):
                value = values[state, lane] + residual[state, lane]
                values[state, lane] = value if abs(value) < 1e8 else np.nan
    return squares <= enough


@ordered_kernel
def _factor(graph: Graph, pattern: Pattern, discount: Any, policy: Any, factors: Any) -> None:
    """Write the LU factors of I − γ P, as ``linear.factor`` does."""
    offsets, columns, diagonal, lanes = pattern.offsets, pattern.columns, pattern.diagonal, len(discount)
    factors.fill(0.0)
    for choice in range(len(policy)):
        for move in range(graph.move_offsets[choice], graph.move_offsets[choice + 1]):
            entry, chance = pattern.move_entry[move], graph.move_probability[move]
            for lane in range(lanes):
                factors[entry, lane] -= chance * discount[lane] * policy[choice, lane]
    spare = np.uint32(len(columns))
    entry_of, multiplier = np.full(len(diagonal), spare, dtype=np.uint32), np.empty(lanes)
    for row in range(len(diagonal)):
        for entry in range(offsets[row], offsets[row + 1]):
            entry_of[columns[entry]] = entry
        for entry in range(offsets[row], diagonal[row]):
            pivot = diagonal[columns[entry]]
            for lane in range(lanes):
                multiplier[lane] = factors[entry, lane] * factors[pivot, lane]
            for lane in range(lanes):
                factors[entry, lane] = multiplier[lane]
            for above in range(pivot + np.uint32(1), offsets[columns[entry] + 1]):
                target = entry_of[columns[above]]
                if target != spare:
                    for lane in range(lanes):
                        factors[target, lane] -= multiplier[lane] * factors[above, lane]
        own = diagonal[row]
        for lane in range(lanes):
            factors[own, lane] = 1 / (1 + factors[own, lane])
        for entry in range(offsets[row], offsets[row + 1]):
            entry_of[columns[entry]] = spare


@ordered_kernel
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
    lanes, right, residual = len(discount), x.copy(), x.copy()
    x.fill(0.0)
    for _ in range(_MOST_SWEEPS):
        _substitute(pattern, factors, residual, transposed)
        for state in range(len(x) - 1):
            for lane in range(lanes):
                x[state, lane] += residual[state, lane]
                residual[state, lane] = right[state, lane] - x[state, lane]
        for state in range(len(x) - 1):
            for choice in range(graph.choice_offsets[state], graph.choice_offsets[state + 1]):
                for move in range(graph.move_offsets[choice], graph.move_offsets[choice + 1]):
                    chance, other = graph.move_probability[move], np.int64(graph.move_next[move])
                    target, source = (other, state) if transposed else (state, other)
                    for lane in range(lanes):
                        residual[target, lane] += (
                            chance * discount[lane] * policy[choice, lane] * x[source, lane]
                        )
        excess = np.zeros(lanes)
        for state in range(len(x) - 1):
            for lane in range(lanes):
                excess[lane] += np.square(residual[state, lane]) - np.square(accuracy * right[state, lane])
        if not (excess > 1e-24).any():
            return


@ordered_kernel
def _substitute(pattern: Pattern, factors: Any, x: Any, transposed: bool) -> None:
    offsets, columns, diagonal, lanes = pattern.offsets, pattern.columns, pattern.diagonal, x.shape[1]
    size = len(diagonal)
    y = np.empty((size, lanes))
    for state in range(size):
        row = pattern.position[state]
        for lane in range(lanes):
            y[row, lane] = x[state, lane]
    for backwards in (False, True):
        upper = backwards != transposed
        for count in range(size):
            row = np.uint32(size - 1 - count if backwards else count)
            own = diagonal[row]
            if upper and transposed:
                for lane in range(lanes):
                    y[row, lane] *= factors[own, lane]
            low, high = (np.uint32(own + 1), offsets[row + 1]) if upper else (offsets[row], own)
            for entry in range(low, high):
                target, source = (columns[entry], row) if transposed else (row, columns[entry])
                for lane in range(lanes):
                    y[target, lane] -= factors[entry, lane] * y[source, lane]
            if upper and not transposed:
                for lane in range(lanes):
                    y[row, lane] *= factors[own, lane]
    for state in range(size):
        row = pattern.position[state]
        for lane in range(lanes):
            x[state, lane] = y[row, lane]


@ordered_kernel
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
    offsets, move_offsets, following, probability = graph
    lanes, stationary, by_discount = len(discount), len(values) == 1, slopes[len(slopes) - 2]
    adjoint, arriving, total = np.zeros_like(values[0]), np.zeros_like(values[0]), np.empty(lanes)
    for step in range(len(policy)):
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                for lane in range(lanes):
                    adjoint[state, lane] -= flow[step, choice, lane]
                if stationary:
                    for move in range(move_offsets[choice], move_offsets[choice + 1]):
                        chance, target = probability[move], following[move]
                        for lane in range(lanes):
                            adjoint[target, lane] += chance * discount[lane] * flow[0, choice, lane]
        if stationary:
            _factor(graph, pattern, discount, policy[0], factors)
            _solve(graph, pattern, discount, policy[0], factors, adjoint, True, 1e-6)
        later = values[min(step + 1, len(values) - 1)]
        arriving.fill(0.0)
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                for lane in range(lanes):
                    total[lane] = flow[step, choice, lane] + adjoint[state, lane] * policy[step, choice, lane]
                for entry in range(features.offsets[choice], features.offsets[choice + 1]):
                    term, feature = features.terms[entry], features.values[entry]
                    for lane in range(lanes):
                        slopes[term, lane] += feature * total[lane]
                for move in range(move_offsets[choice], move_offsets[choice + 1]):
                    chance, target = probability[move], following[move]
                    for lane in range(lanes):
                        by_discount[lane] += chance * total[lane] * later[target, lane]
                    if not stationary:
                        for lane in range(lanes):
                            arriving[target, lane] += chance * discount[lane] * total[lane]
        adjoint, arriving = arriving, adjoint


@ordered_kernel
def _log_sum(chances: Any, counts: Any) -> float:
    for tally in range(len(chances)):
        chances[tally] = counts[tally] * log(chances[tally])
    return float(chances.sum())
