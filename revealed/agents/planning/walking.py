"""Following a policy through a task: sampled sessions, and expected visits."""

from typing import Any

import numpy as np

from revealed.agents.planning.bellman import Graph
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel

_NEGLIGIBLE = 1e-9


def sample_sessions(
    planner: Planner,
    policy: FloatArray,
    starts: IntArray,
    goal: int,
    steps: IntArray | int,
    rng: np.random.Generator,
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the state [row], the choice [row] and the number of rows [session] of sessions of at most ``steps``.

    A session that ends by arriving somewhere has a last row there, with a choice of −1.
    """
    rows, lengths = _walk(planner.graph, policy, starts, goal, steps + 0 * starts, rng)
    return rows[:, 0], rows[:, 1], lengths


def expected_visits(
    planner: Planner, policy: FloatArray, start: FloatArray, observed: FloatArray
) -> FloatArray:
    """Return the expected number of rows at each state in a session that starts by the chances ``start``.

    ``observed[t]`` is the chance that a record still runs at decision ``t``, if the session does. Its last entry
    holds for ever after. With a horizon, ``policy`` has the steps that are left. NaN means that some sessions
    never end.
    """
    if planner.task.horizon:
        observed = np.append(np.pad(observed, (0, len(policy)), mode="edge")[: len(policy)], 0.0)
    visits, left = _propagate(planner.graph, policy, np.append(start, 0.0), observed)
    if observed[-1] > 0 and left.sum() > _NEGLIGIBLE:
        visits += observed[-1] * planner.solve_linear(policy[0], 1 - 1e-12, left, transposed=True)
    total = visits[:-1].sum()
    return np.asarray(visits[:-1] if total < 1e9 else np.full(len(start), np.nan))


@vector_kernel
def _walk(graph: Graph, policy: Any, starts: Any, goal: int, limits: Any, rng: Any) -> Any:
    end = len(graph.choice_offsets) - 1
    rows, lengths, used = np.empty((1024, 2), dtype=np.int64), np.zeros(len(starts), dtype=np.int64), 0
    for session in range(len(starts)):
        state, steps = starts[session], limits[session]
        for step in range(steps + 1):
            if state == end:
                break
            first, last = graph.choice_offsets[state], graph.choice_offsets[state + 1]
            arrived = state == goal or first == last
            if step == steps and not arrived:
                break
            if used == len(rows):
                rows = np.concatenate((rows, rows))
            choice = -1 if arrived else _draw(policy[min(step, len(policy) - 1)], first, last, rng.random())
            rows[used, 0], rows[used, 1] = state, choice
            used += 1
            lengths[session] += 1
            if arrived:
                break
            moves = graph.move_offsets
            state = graph.move_next[
                _draw(graph.move_probability, moves[choice], moves[choice + 1], rng.random())
            ]
    return rows[:used], lengths


@vector_kernel
def _draw(chances: Any, first: int, last: int, uniform: float) -> int:
    drawn = np.int64(first)
    for entry in range(np.int64(first), np.int64(last)):
        if chances[entry] > 0 and uniform >= 0:
            drawn = np.int64(entry)
        uniform -= chances[entry]
    return int(drawn)


@vector_kernel
def _propagate(graph: Graph, policy: Any, chances: Any, observed: Any) -> Any:
    """Return the visits before the last entry of ``observed``, and the chance of being in each state there."""
    visits, following = np.zeros(len(chances)), np.zeros(len(chances))
    for step in range(len(observed) - 1):
        following.fill(0.0)
        row, going = min(step, len(policy) - 1), 0.0
        for state in range(len(chances) - 1):
            leaving = 0.0
            for choice in range(graph.choice_offsets[state], graph.choice_offsets[state + 1]):
                flow = chances[state] * policy[row, choice]
                leaving += flow
                for move in range(graph.move_offsets[choice], graph.move_offsets[choice + 1]):
                    following[graph.move_next[move]] += flow * graph.move_probability[move]
            # A last arrival is recorded with the decision that led to it.
            visits[state] += chances[state] * observed[step if leaving > 0 else max(step - 1, 0)]
            going += leaving
        chances, following = following, chances
        if going < _NEGLIGIBLE:
            break
    chances[-1] = 0.0
    for state in range(len(chances) - 1):
        first, last = graph.choice_offsets[state], graph.choice_offsets[state + 1]
        if len(observed) > 1 and not policy[-1, first:last].any():
            visits[state] += chances[state] * observed[-2]
            chances[state] = 0.0
    return visits, chances
