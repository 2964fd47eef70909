"""Solving a task, with the answer as tables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_number
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.rules import starting_states


@dataclass(frozen=True, eq=False)
class SolvedMDP:
    """With a horizon, both have the step as their first index level."""

    values: pd.Series
    """Indexed [state]. A state from which the goal is out of reach has −∞."""
    policy: pd.Series
    """The chance of each action, indexed [state, action]."""


def solve_mdp(
    task: TaskSource,
    reward: Mapping[str, float] | None = None,
    *,
    discount: float,
    soft: bool = True,
    goal: str | None = None,
) -> SolvedMDP:
    """Find the values and the policy of a soft-optimal or an optimal planner.

    Args:
        task: In any form that ``fit_planning`` takes.
        reward: Each term's coefficient; by default the task's own. A term left out is worth 0.
        discount: The weight of the next step's value, from 0 to 1.
        soft: Choose by the softmax of the action values; if not, share equally among the best actions.
        goal: A state at which sessions end.
    """
    check_number("discount", discount, 0, 1)
    mdp = load_task(task)
    planner, target = Planner(mdp), mdp.goal_named(goal)
    if goal is not None and planner.reach.stranded(target, np.delete(np.arange(mdp.end), target)).all():
        starting_states(mdp, None, target)  # refuses the goal
    plan = planner.solve(mdp.features @ mdp.coefficients(reward), discount, goal=target, soft=soft)
    values = plan.values[: planner.steps, :-1]
    if goal is not None:
        values = np.where(np.isinf(planner.reach.search(target)[0][:-1]), -np.inf, values)
    return SolvedMDP(as_series(mdp, values, mdp.states), as_series(mdp, plan.policy))


def as_series(task: FiniteMDP, rows: FloatArray, index: pd.Index | None = None) -> pd.Series:
    """Label ``rows`` [step, entry] by ``index``, by default that of the choices, and with a horizon by the step."""
    if index is None:
        index = pd.MultiIndex(
            [task.states, task.actions], [task.choice_state, task.choice_action], names=["state", "action"]
        )
    series = [pd.Series(row, index) for row in rows]
    return pd.concat(dict(enumerate(series)), names=["step"]) if task.horizon else series[0]
