"""The Bellman equations, compiled (docs/planning.md, "The model").

    Q = r + γ P V,    V = logsumexp(Q),    π = softmax(Q)

The hard planner takes the maximum in place of logsumexp, and shares its policy among ties. A barred choice has
a reward of −∞, and a state with no open choice has a value of 0. Values have one entry more than there are
states, a 0 for the end. With a horizon T they are indexed [T + 1, state], and policies [T, choice]; with none,
both have one row, which is its own successor.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.linear import ROUNDING, Pattern, factor, solve
from revealed.core.compiled import vector_kernel
from revealed.core.elementary import exp, log

SOLVED = -1
TOLERANCE = 1e-10
"""Of the Bellman residual, and of linear solves relative to their right-hand side."""
_TIE = 1e-9
_MOST_STEPS = 200
"""Newton's method takes about ten. Undiscounted values that still rise after this many have no limit."""
_UNBOUNDED = 1e12


class Graph(NamedTuple):
    """The arrays of a ``FiniteMDP``. Indices are unsigned, which spares each look-up a test."""

    choice_offsets: Any
    move_offsets: Any
    move_next: Any
    move_probability: Any


class Features(NamedTuple):
    """A CSR matrix [choice, term]."""

    offsets: Any
    terms: Any
    values: Any


@vector_kernel
def expected_value(graph: Graph, choice: int, values: Any) -> float:
    """Return (P V) for one choice."""
    total = 0.0
    for move in range(graph.move_offsets[choice], graph.move_offsets[choice + 1]):
        total += graph.move_probability[move] * values[graph.move_next[move]]
    return total


@vector_kernel
def backup(
    graph: Graph, reward: Any, discount: float, soft: bool, later: Any, values: Any, policy: Any
) -> None:
    """Apply the Bellman operator to ``later``, and write the new ``values`` and their ``policy``."""
    offsets, move_offsets, following, probability = graph
    for state in range(len(offsets) - 1):
        first, last, best = offsets[state], offsets[state + 1], -np.inf
        for choice in range(first, last):
            ahead = 0.0
            for move in range(move_offsets[choice], move_offsets[choice + 1]):
                ahead += probability[move] * later[following[move]]
            policy[choice] = q = reward[choice] + discount * ahead
            best = q if q > best else best
        values[state] = best
        for choice in range(first, last):
            gap = policy[choice] - best
            policy[choice] = gap if soft else 0.0 if gap >= -_TIE * (1 + abs(best)) else -np.inf
    for choice in range(len(policy)):
        policy[choice] = exp(policy[choice])
    totals = np.empty(len(offsets) - 1)
    for state in range(len(totals)):
        total = 0.0
        for choice in range(offsets[state], offsets[state + 1]):
            total += policy[choice]
        totals[state], share = total, 1 / max(total, 0.5)
        for choice in range(offsets[state], offsets[state + 1]):
            policy[choice] *= share
    for state in range(len(totals)):
        values[state] = values[state] + soft * log(totals[state]) if totals[state] > 0 else 0.0


@vector_kernel
def transition_matrix(graph: Graph, pattern: Pattern, policy: Any, discount: float, identity: float) -> Any:
    """Return the entries of ``identity`` × I − γ P under ``policy``."""
    matrix = np.zeros(len(pattern.columns) + 1)
    move_offsets, probability, move_entry = graph.move_offsets, graph.move_probability, pattern.move_entry
    for choice in range(len(policy)):
        weight = discount * policy[choice]
        for move in range(move_offsets[choice], move_offsets[choice + 1]):
            matrix[move_entry[move]] -= weight * probability[move]
    for entry in pattern.diagonal:
        matrix[entry] += identity
    return matrix


@vector_kernel
def plan(
    graph: Graph, pattern: Pattern, reward: Any, discount: float, soft: bool, values: Any, policy: Any
) -> int:
    """Solve the equations in place. Return ``SOLVED``, or a state whose value has no limit.

    A finite horizon is one backward pass. Otherwise this is Newton's method on V, which is policy iteration,
    from the ``values`` given.
    """
    if len(values) > 1:
        for step in range(len(policy) - 1, -1, -1):
            backup(graph, reward, discount, soft, values[step + 1], values[step], policy[step])
        return SOLVED
    current, residual, worst = values[0], np.zeros(values.shape[1]), 0
    for _ in range(_MOST_STEPS):
        backup(graph, reward, discount, soft, current, residual, policy[0])
        largest = size = 0.0
        for state in range(len(current) - 1):
            residual[state] -= current[state]
            size = max(size, abs(current[state]))
            if abs(residual[state]) > largest:
                largest, worst = abs(residual[state]), state
        if largest <= (TOLERANCE + ROUNDING * size if soft else 2 * _TIE * (1 + size)):
            return SOLVED
        matrix = transition_matrix(graph, pattern, policy[0], discount, 1.0)
        # An inexact Newton step, as accurate as the residual is small, keeps the convergence quadratic.
        accuracy = min(1e-2, max(largest, 1e-6)) * max(1 - discount, 1e-4) if soft else TOLERANCE
        change = solve(pattern, matrix, factor(pattern, matrix), residual, False, accuracy)
        for state in range(len(current) - 1):
            current[state] += change[state]
            if not abs(current[state]) < _UNBOUNDED:
                return worst
    return worst


@vector_kernel
def log_chances(
    graph: Graph, reward: Any, discount: float, values: Any, step: Any, choice: Any, state: Any
) -> Any:
    """Return log π = Q − V for each decision, which stays accurate where π underflows."""
    result = np.empty(len(choice))
    for row in range(len(choice)):
        later = values[min(step[row] + 1, len(values) - 1)]
        q = reward[choice[row]] + discount * expected_value(graph, choice[row], later)
        result[row] = q - values[step[row], state[row]]
    return result


@vector_kernel
def backpropagate(
    graph: Graph, pattern: Pattern, discount: float, values: Any, policy: Any, flow: Any
) -> tuple[Any, float]:
    """Return the gradient of Σ flow × log π in each choice's reward, and in the discount.

    ``flow`` [step, choice] counts the decisions, and is overwritten. The adjoint μ = ∂/∂V solves
    (I − γ Pᵀ) μ = γ (arrivals) − (departures), and the gradient in the rewards is flow + μ π.
    """
    offsets, move_offsets, following, probability = graph
    gradient, by_discount = np.zeros(policy.shape[1]), 0.0
    adjoint, stationary = np.zeros(values.shape[1]), len(values) == 1
    for step in range(len(policy)):
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                adjoint[state] -= flow[step, choice]
                if stationary and flow[0, choice] != 0:
                    for move in range(move_offsets[choice], move_offsets[choice + 1]):
                        adjoint[following[move]] += discount * flow[0, choice] * probability[move]
        if stationary:
            matrix = transition_matrix(graph, pattern, policy[0], discount, 1.0)
            adjoint = solve(pattern, matrix, factor(pattern, matrix), adjoint, True, TOLERANCE)
        later, arriving = values[min(step + 1, len(values) - 1)], np.zeros(len(adjoint))
        for state in range(len(offsets) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                total = flow[step, choice] + adjoint[state] * policy[step, choice]
                gradient[choice] += total
                for move in range(move_offsets[choice], move_offsets[choice + 1]):
                    arriving[following[move]] += discount * total * probability[move]
                    by_discount += total * probability[move] * later[following[move]]
        adjoint = arriving
    return gradient, by_discount
