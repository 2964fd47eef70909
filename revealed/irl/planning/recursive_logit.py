"""Many goals from one factorisation: the recursive logit of Fosgerau, Frejinger and Karlström (2013).

With certain moves and no discount, z = exp(V) is linear: z = W z away from the goal g, and z[g] = 1, where
W = exp(r) on the moves. With G = (I − W)⁻¹, the solution is G[:, g] / G[g, g]. Likewise z dV solves
x = (W ∘ f) z + W x with x[g] = 0, so dV is u / z less a constant, for u = G (W ∘ f) z. Each goal has a lane.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from revealed.agents.planning.lanes import LANES, multiply
from revealed.agents.planning.linear import Pattern, factorise, make_pattern, substitute
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import pieces
from revealed.envs.planning.mdp import FiniteMDP

_NEWTON_STEPS = 10
"""About how many solves it takes to plan for one goal without these factors, besides one for each term."""
_FEWEST_GOALS = 4
_LARGEST_POWER = 600.0
"""Beyond this either way, exp(V) and its derivatives start to overflow or underflow."""


def pattern_for(task: FiniteMDP, goals: list[int]) -> Pattern | None:
    """Return the pattern of the factors, if the undiscounted values of ``goals`` are linear and worth finding so."""
    if task.horizon or not task.deterministic or task.end in task.move_next:
        return None
    if min(goals) < 0 or len(goals) < _FEWEST_GOALS:
        return None
    pattern = make_pattern(task, len(goals) * (len(task.terms) + _NEWTON_STEPS))
    return pattern if pattern.complete else None


def solve(planner: Planner, pattern: Pattern, reward: FloatArray, goals: list[int]) -> Iterator[Any]:
    """Yield each goal with a function from choices to their log π [row] and its gradient [row, parameter].

    log π is NaN where a value is out of range. Nothing is yielded if going round some loop pays.
    """
    task, features, weights = (
        planner.task,
        planner.task.features.toarray(),
        np.exp(reward.clip(max=_LARGEST_POWER)),
    )
    factors = factorise(pattern, 1.0, weights)[1]
    if not (factors[pattern.diagonal] > 0).all():  # positive pivots show that W's spectral radius is below 1
        return

    def solved(by_choice: FloatArray | float, z: FloatArray) -> Any:
        """Return G (W ∘ f) z."""
        moves = planner.graph.transitions._replace(offsets=planner.graph.offsets, values=weights * by_choice)
        return substitute(pattern, factors, multiply(moves, z, False), False)

    def look_up(goal: int, values: FloatArray, slopes: FloatArray, choice: IntArray) -> Any:
        here, there, is_open = (
            task.choice_state[choice],
            task.move_next[choice],
            planner.open_choices(goal)[choice],
        )
        logs = np.where(is_open, reward[choice] + values[there] - values[here], -np.inf)
        scores = np.column_stack([features[choice], values[there]]) + (slopes[:, there] - slopes[:, here]).T
        return logs, np.where(is_open[:, None], scores, 0)

    for some in (goals[part] for part in pieces(len(goals), LANES)):
        z, own = np.zeros((task.end + 1, LANES)), (np.resize(some, LANES), np.arange(LANES))
        z[own] = 1
        z = substitute(pattern, factors, z, False)
        with np.errstate(all="ignore"):
            z /= z[own]
            values = np.log(z)
            slopes = np.array(
                [*(solved(each, z) for each in features.T), solved(1.0, np.where(z > 0, z * values, 0))]
            )
            slopes /= z
        values[~(np.abs(values) < _LARGEST_POWER)] = np.nan
        for lane, goal in enumerate(some):
            yield goal, partial(look_up, goal, values[:, lane], slopes[..., lane])
