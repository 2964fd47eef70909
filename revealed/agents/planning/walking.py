"""Following a policy through a task: sampled sessions, and expected visits."""

from typing import Any

import numpy as np

from revealed.agents.planning import linear
from revealed.agents.planning.bellman import TOLERANCE, Graph
from revealed.agents.planning.lanes import axpy, multiply
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.core.compiled import vector_kernel

_NEGLIGIBLE = 1e-9


@vector_kernel
def sample_sessions(graph: Graph, policy: Any, starts: Any, goal: int, limits: Any, rng: Any) -> Any:
    """Return the state [row], the choice [row] and the number of rows [session] of sessions from ``starts``.

    Each is cut after its one of ``limits`` decisions. A session that ends by arriving at ``goal``, or
    where ``policy`` has no choice, has a last row there, with a choice of −1.
    """
    (offsets, _, (moves, following, probability, width)), lengths = graph, np.zeros_like(starts)
    states, choices = [], []
    for session, state in enumerate(starts):
        for step in range(limits[session] + 1):
            arrived = state == goal or not policy[0, offsets[state] : offsets[state + 1]].any()
            if state == width - 1 or (step == limits[session] and not arrived):
                break
            choice = (
                -1 if arrived else _draw(policy[min(step, len(policy) - 1)], offsets, state, rng.random())
            )
            states.append(state)
            choices.append(choice)
            lengths[session] += 1
            if arrived:
                break
            state = following[_draw(probability, moves, choice, rng.random())]
    return np.array(states), np.array(choices), lengths


@vector_kernel
def _draw(chances: Any, offsets: Any, row: int, uniform: float) -> int:
    """Return an entry of one ``row`` of ``chances``, by inverting their cumulative distribution."""
    drawn = np.int64(offsets[row])
    for entry in range(offsets[row], offsets[row + 1]):
        if chances[entry] > 0 and uniform >= 0:
            drawn = np.int64(entry)
        uniform -= chances[entry]
    return int(drawn)


def expected_visits(
    planner: Planner, policy: FloatArray, start: FloatArray, observed: FloatArray
) -> FloatArray:
    """Return the expected number of rows at each state in a session that starts by the chances ``start``.

    ``observed[t]`` is the chance that a record still runs at decision ``t``, if the session does. Its last entry
    holds for ever after. With a horizon, ``policy`` has the steps that are left. NaN means that some sessions
    never end.
    """
    task, start = planner.task, np.append(start, 0.0)
    if task.horizon:
        observed = np.append(observed.take(np.arange(len(policy)), mode="clip"), 0.0)
    made, left = _occupancy(planner.graph, policy, start, observed)
    if observed[-1] > 0:
        ever_after = linear.solve(planner.pattern, 1 - 1e-12, policy[0], left, TOLERANCE, transposed=True)
        made += observed[-1] * ever_after[task.choice_state] * policy[0]
    # Where nobody chooses, the row is a last arrival, which is recorded with the decision that led to it.
    decided, choosing = (np.bincount(task.choice_state, each, len(start)) for each in (made, policy[0]))
    visits = np.where(choosing, decided, start + multiply(planner.graph.transitions, made, True))[:-1]
    return visits if visits.sum() < 1e9 else visits * np.nan


@vector_kernel
def _occupancy(graph: Graph, policy: Any, chances: Any, observed: Any) -> Any:
    """Return the recorded decisions [choice] before the last entry of ``observed``, and the chances [state] then."""
    made, flow = np.zeros(policy.shape[1]), np.empty(policy.shape[1])
    for step in range(len(observed) - 1):
        for choice, state in enumerate(graph.choice_state):
            flow[choice] = chances[state] * policy[min(step, len(policy) - 1), choice]
        axpy(observed[step], flow, made)
        chances = multiply(graph.transitions, flow, transposed=True)
        if chances.sum() < _NEGLIGIBLE:
            break
    return made, chances
