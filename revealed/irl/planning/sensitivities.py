"""How values and log-chances move with the reward's coefficients and the discount.

Differentiating the Bellman equations gives dV = Σ π dQ and dQ = f + γ P dV, where f is a term's feature, or P V
for the discount. That is policy evaluation with f as the reward. A decision's score is then dQ − dV. Arrays of
derivatives have the terms, and then perhaps the discount, on their last axis.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.agents.planning.bellman import TOLERANCE, Features, Graph, transition_matrix
from revealed.agents.planning.linear import factor, solve
from revealed.agents.planning.planner import Planner, Solution
from revealed.core.arrays import FloatArray
from revealed.core.compiled import vector_kernel
from revealed.core.simd import aligned_zeros, store, vectors
from revealed.core.threads import in_threads

BLOCK = 8
"""Rows of derivatives are short, so they are added this many at a time. Plain loops take a third longer."""
_STATES_FOR_THREADS = 20_000
"""Below this, a solve is quicker than handing it to a thread."""
_ROWS_AT_ONCE = 128

load, full = vectors(BLOCK)


class Situations(NamedTuple):
    """The different (step, state) at which decisions were made, in order. Each choice of each has a row."""

    step: Any
    state: Any
    visits: Any
    first_row: Any
    tally: Any
    """Each row's number among the different decisions that were made, or −1."""


def value_derivatives(planner: Planner, solution: Solution, width: int) -> Any:
    """Return dV [state or end, width] after the last step. With a horizon that is 0."""
    graph, pattern, policy = planner.graph, planner.pattern, solution.policy[0]
    derivatives, terms = aligned_zeros(planner.task.end + 1, width), len(planner.task.terms)
    if planner.task.horizon:
        return derivatives
    _add_expected_features(
        graph, planner.features, terms if width > terms else -1, policy, solution.values[0], derivatives
    )
    matrix = transition_matrix(graph, pattern, policy, solution.discount, 1.0)
    factors = factor(pattern, matrix)

    def evaluate(column: int) -> FloatArray:
        right = np.ascontiguousarray(derivatives[:, column])
        return np.asarray(solve(pattern, matrix, factors, right, False, TOLERANCE))

    run: Any = in_threads if planner.task.end >= _STATES_FOR_THREADS else map
    for column, solved in enumerate(run(evaluate, range(width))):
        derivatives[:, column] = solved
    return derivatives


@vector_kernel
def score(
    graph: Graph,
    features: Features,
    by_discount: int,
    plan: tuple[Any, float, Any, Any],
    later: Any,
    situations: Situations,
    counts: Any,
    in_full: bool,
    results: tuple[Any, Any, Any],
) -> None:
    """Write log π and the score of each choice that was made to ``results``, and add to their totals.

    ``plan`` is a solution's reward, discount, values and policy; an empty policy is worked out from the rest.
    ``later`` is dV after the last step; with a horizon, one backward pass finds it at every other.
    The totals are the information, of which only the lower triangle is right, and in a last row the gradient.
    ``by_discount`` is the discount's column, or −1. With ``in_full`` only the information is wanted, and every open
    choice counts in it: by 1 / (1 + log² π), so that a huge feature on an unlikely move does not drown the others.
    """
    offsets, move_offsets, following, probability = graph
    (reward, discount, values, policy), (log_chance, scores, totals) = plan, results
    entries, entry_terms, entry_values = features
    steps, visited, visits, first_row, tallies = situations
    horizon, width, widest = len(values) - 1, later.shape[1], int(np.diff(offsets).max())
    now = aligned_zeros(len(later) if horizon else 1, width)
    rows, used = aligned_zeros(_ROWS_AT_ONCE + widest, width), 0
    logs, chances = np.empty(widest), np.empty(widest)
    states = np.arange(len(offsets) - 1) if horizon else visited
    for step in range(max(horizon, 1) - 1, -1, -1):
        after = min(step + 1, horizon)
        situation, stop = np.searchsorted(steps, step), np.searchsorted(steps, step + 1)
        for state in states:
            first, own = np.int64(offsets[state]), state if horizon else 0
            degree = np.int64(offsets[state + 1]) - first
            for place in range(degree):  # dQ
                choice, row, ahead = np.uint32(first + place), np.uint32(used + place), 0.0
                for column in range(0, width, BLOCK):
                    total, ahead = full(0.0), 0.0
                    for move in range(move_offsets[choice], move_offsets[choice + 1]):
                        total += probability[move] * load(later, following[move], column)
                        ahead += probability[move] * values[after, following[move]]
                    store(rows, row, column, discount * total)
                for entry in range(entries[choice], entries[choice + 1]):
                    rows[row, entry_terms[entry]] += entry_values[entry]
                logs[place] = reward[choice] + discount * ahead - values[step, state]
                chances[place] = policy[step, choice] if len(policy) else np.exp(logs[place])
                if by_discount >= 0 and logs[place] > -np.inf:
                    rows[row, by_discount] += ahead
            for column in range(0, width, BLOCK):  # dV
                total = full(0.0)
                for place in range(degree):
                    total += chances[place] * load(rows, used + place, column)
                store(now, own, column, total)
            if situation == stop or visited[situation] != state:
                continue
            for place in range(degree):
                weight = visits[situation] * (1 / (1 + np.square(logs[place])) if in_full else chances[place])
                tally = -1 if in_full else tallies[first_row[situation] + place]
                if tally >= 0:
                    log_chance[tally] = logs[place]
                for column in range(0, width, BLOCK):
                    total = load(rows, used, column) - load(now, own, column)
                    store(rows, used, column, np.sqrt(weight) * total)
                    if tally >= 0:
                        store(scores, tally, column, total)
                        store(totals, width, column, load(totals, width, column) + counts[tally] * total)
                used += 1
            situation += 1
            if used >= _ROWS_AT_ONCE:
                _add_outer_products(rows, used, totals)
                used = 0
        later, now = now, later
    _add_outer_products(rows, used, totals)


@vector_kernel
def _add_expected_features(
    graph: Graph, features: Features, by_discount: int, policy: Any, later: Any, total: Any
) -> None:
    """Add Σ π f to ``total`` [state, width]."""
    offsets, (entries, entry_terms, entry_values) = graph.choice_offsets, features
    for state in range(len(total) - 1):
        for choice in range(offsets[state], offsets[state + 1]):
            for entry in range(entries[choice], entries[choice + 1]):
                total[state, entry_terms[entry]] += policy[choice] * entry_values[entry]
    if by_discount >= 0:
        for state in range(len(total) - 1):
            for choice in range(offsets[state], offsets[state + 1]):
                for move in range(graph.move_offsets[choice], graph.move_offsets[choice + 1]):
                    total[state, by_discount] += (
                        policy[choice] * graph.move_probability[move] * later[graph.move_next[move]]
                    )


@vector_kernel
def _add_outer_products(rows: Any, count: int, total: Any) -> None:
    """Add those of the first ``count`` rows to the lower triangle of ``total``. BLAS is slow on rows so short."""
    for i in range(0, rows.shape[1], 4):
        for j in range(0, i + 1, BLOCK):
            a = b = c = d = full(0.0)
            for row in range(count):
                x, k = load(rows, row, j), np.uint64(i)
                a, b = a + rows[row, k] * x, b + rows[row, k + np.uint64(1)] * x
                c, d = c + rows[row, k + np.uint64(2)] * x, d + rows[row, k + np.uint64(3)] * x
            for offset, block in enumerate((a, b, c, d)):
                store(total, i + offset, j, load(total, i + offset, j) + block)
