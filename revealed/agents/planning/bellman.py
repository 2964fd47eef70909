"""The Bellman equations and their derivatives, compiled (docs/planning.md, "The model").

    Q = r + γ P V,    V = logsumexp(Q),    π = softmax(Q)

The hard planner takes the maximum in place of logsumexp, and shares its policy among ties. A barred choice has
a reward of −∞, and a state with no open choice has a value of 0. Values have one entry more than there are
states, a 0 for the end. With a horizon T they are indexed [T + 1, state], and policies [T, choice]; with none,
both have one row, which is its own successor. The arrays of a plan may have lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.lanes import (
    LANES,
    Sparse,
    any_negative,
    axpy,
    dot,
    full,
    get,
    multiply,
    put,
    row_product,
    zeros,
)
from revealed.agents.planning.linear import ROUNDING, Pattern, solve
from revealed.core.compiled import assign, spliced, vector_kernel
from revealed.core.elementary import exp, log
from revealed.core.simd import aligned_zeros, maximum, store

TOLERANCE = 1e-10
"""Of the Bellman residual in each state, and of linear solves relative to their right-hand side."""
_TIE = 1e-9
_MOST_STEPS = 200
"""Policy iteration takes about ten. Undiscounted values that still rise after this many have no limit."""
_UNBOUNDED = 1e12
_FEWEST_LANES = 7
"""Fewer iterative solves than this are quicker one at a time."""


class Graph(NamedTuple):
    """The arrays of a ``FiniteMDP``."""

    offsets: Any
    """Where each state's choices start. The end counts as a state with none."""
    choice_state: Any
    transitions: Sparse
    """P, indexed [choice, state or end]."""


class Plan(NamedTuple):
    """A solution of the equations, or the arrays that are to hold one."""

    reward: Any
    """Indexed [choice]."""
    discount: Any
    values: Any
    """Indexed [step, state or end]."""
    policy: Any
    """Indexed [step, choice]."""


@vector_kernel
def backup(graph: Graph, reward: Any, discount: Any, later: Any, policy: Any, soft: bool) -> Any:
    """Apply the Bellman operator to the values ``later``. Return the new values, and write their ``policy``."""
    offsets, _, transitions = graph
    values, totals = zeros(len(later), later), zeros(len(later), later)
    for state in range(len(values)):
        best = full(-1e30, later)
        for choice in range(offsets[state], offsets[state + 1]):
            q = get(reward, choice) + discount * row_product(transitions, choice, later)
            put(policy, choice, q)
            best = maximum(q, best)
        put(values, state, best)
        for choice in range(offsets[state], offsets[state + 1]):
            gap = get(policy, choice) - best
            put(policy, choice, gap if soft else gap / (1 + maximum(best, 0 - best)))
    weights, sums, heights = policy.ravel(), totals.ravel(), values.ravel()
    for place in range(len(weights)):
        weights[place] = exp(weights[place]) if soft else weights[place] >= -_TIE
    for state in range(len(values)):
        total = full(1e-300, later)
        for choice in range(offsets[state], offsets[state + 1]):
            total += get(policy, choice)
        put(totals, state, total)
        for choice in range(offsets[state], offsets[state + 1]):
            put(policy, choice, get(policy, choice) * (1 / total))
    for place in range(len(sums)):
        heights[place] = heights[place] + soft * log(sums[place]) if sums[place] > 0.5 else 0.0
    return values


@spliced
def policy_iteration(
    graph: Graph, pattern: Pattern, plan: Plan, soft: bool, tolerance: Any, accuracy: float
) -> tuple[Any, Any]:
    """Solve the equations in ``plan``. A finite horizon takes one backward pass.

    Otherwise this is Newton's method on V, from the values given, and each of its linear solves has this ``accuracy``.

    Returns:
        One row, which is 0 or more where the length of the Bellman residual came within ``tolerance``; and the
        last residual [state] that did not.
    """
    reward, discount, values, policy = plan
    current, margin, residual = values[0], zeros(1, reward), values[0]
    for step in range(len(values) - 1, 0, -1):
        earlier = backup(graph, reward, discount, values[step], policy[step - 1], soft)
        assign(values[step - 1].ravel(), earlier.ravel())
    rounding, flat = ROUNDING if soft else 2 * _TIE, current.ravel()
    for _ in range(_MOST_STEPS * (len(values) == 1)):
        gap = axpy(-1.0, current, backup(graph, reward, discount, current, policy[0], soft))
        put(margin, 0, tolerance * tolerance + rounding * rounding * dot(current, current) - dot(gap, gap))
        if not any_negative(get(margin, 0), margin):
            break
        residual = gap
        axpy(1.0, solve(pattern, discount, policy[0], residual, accuracy, transposed=False), current)
        for place in range(len(flat)):  # a lane with no solution must not hold up the others
            flat[place] = flat[place] if abs(flat[place]) < _UNBOUNDED else np.nan
    return margin[0], residual


@vector_kernel
def soft_backups(graph: Graph, q: Any) -> tuple[Any, Any]:
    """Return softmax(Q) and P logsumexp(Q), both indexed like the action values ``q`` [row, choice]."""
    policy, ahead, none = np.empty_like(q), np.empty_like(q), np.zeros(graph.transitions.width)
    for row in range(len(q)):
        values = backup(graph, q[row], 0.0, none, policy[row], soft=True)
        assign(ahead[row], multiply(graph.transitions, values, transposed=False))
    return policy, ahead


@vector_kernel
def log_policy(graph: Graph, plan: Plan, steps: Any, choices: Any) -> Any:
    """Return log π = Q − V for each of ``choices`` at its step. It stays accurate where π underflows."""
    reward, discount, values, _ = plan
    result = np.empty(len(choices))
    for row, choice in enumerate(choices):
        ahead = row_product(graph.transitions, choice, values[min(steps[row] + 1, len(values) - 1)])
        result[row] = reward[choice] + discount * ahead - values[steps[row], graph.choice_state[choice]]
    return result


@vector_kernel
def scores(graph: Graph, pattern: Pattern, features: Sparse, plan: Plan, steps: Any, choices: Any) -> Any:
    """Return the gradient of log π for each of ``choices``, whose ``steps`` must rise. This is forward mode.

    Differentiating the equations gives dV = Σ π dQ and dQ = f + γ P dV, where f is a term's feature, or P V for the
    discount. That is policy evaluation with f as the reward, and here each lane has one f. The gradient is dQ − dV.

    Returns:
        An array [row, each term and then the discount], with more columns to fill the last lanes.
    """
    (offsets, choice_state, transitions), (_, discount, values, policy) = graph, plan
    width, result = features.width + 1, np.empty((len(choices), (features.width // LANES + 1) * LANES))
    for first in range(0, width, LANES):
        direction, row = np.eye(width, LANES, -first), len(choices) - 1
        slopes = aligned_zeros(transitions.width, LANES)
        for step in range(len(policy) - 1, -1, -1):
            ahead, slopes = axpy(discount - 1, slopes, slopes), zeros(len(slopes), slopes)
            axpy(get(direction, width - 1), values[min(step + 1, len(values) - 1)], ahead)
            for state in range(len(slopes)):
                total = full(0.0, slopes)
                for choice in range(offsets[state], offsets[state + 1]):
                    dq = row_product(features, choice, direction) + row_product(transitions, choice, ahead)
                    total += policy[step, choice] * dq
                put(slopes, state, total)
            if len(values) == 1:
                if pattern.complete or width - first >= _FEWEST_LANES:
                    slopes = solve(pattern, discount, policy[0], slopes, TOLERANCE, transposed=False)
                else:
                    for lane in range(width - first):
                        own = slopes[:, lane].copy()
                        solved = solve(pattern, discount, policy[0], own, TOLERANCE, transposed=False)
                        assign(slopes[:, lane], solved)
                axpy(discount, slopes, ahead)
            while row >= 0 and steps[row] == step:
                made = choices[row]
                dq = row_product(features, made, direction) + row_product(transitions, made, ahead)
                store(result, row, first, dq - get(slopes, choice_state[made]))
                row -= 1
    return result


@spliced
def backpropagate(graph: Graph, pattern: Pattern, plan: Plan, flow: Any, tolerance: float) -> tuple[Any, Any]:
    """Return the gradient of Σ flow × log π in the reward [choice], and in the discount. This is reverse mode.

    ``flow`` [step, choice] weighs the decisions, and is overwritten. The adjoint μ = ∂/∂V solves
    (I − γ Pᵀ) μ = γ (arrivals) − (departures), and the gradient in the reward is flow + μ π.
    """
    (_, choice_state, transitions), (reward, discount, values, policy) = graph, plan
    gradient, by_discount = zeros(len(reward), reward), full(0.0, reward)
    arrivals = multiply(transitions, flow[0] if len(values) == 1 else gradient, transposed=True)
    for step in range(len(policy)):
        adjoint, taken, chances = axpy(discount - 1, arrivals, arrivals), flow[step], policy[step]
        for choice, state in enumerate(choice_state):
            put(adjoint, state, get(adjoint, state) - get(taken, choice))
        if len(values) == 1:
            adjoint = solve(pattern, discount, chances, adjoint, tolerance, transposed=True)
        for choice, state in enumerate(choice_state):
            put(taken, choice, get(taken, choice) + get(adjoint, state) * get(chances, choice))
        axpy(1.0, taken, gradient)
        arrivals = multiply(transitions, taken, transposed=True)
        by_discount += dot(arrivals, values[min(step + 1, len(values) - 1)])
    return gradient, by_discount
