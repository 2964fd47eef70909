"""People who act by a user's ``function(task, reward, discount, goal)``. Such an agent cannot be fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.model import model_name
from revealed.agents.planning.people import Planners, Policies
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.solving import as_series
from revealed.core.arrays import FloatArray
from revealed.envs.planning.mdp import NO_GOAL


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnAgents(Planners):
    """``function`` takes what ``solve_mdp`` does, and gives a policy as that does, up to a factor in each state."""

    function: Callable[..., Any]

    def plans(self, planner: Planner) -> Policies:
        task, agent = planner.task, f"The agent {model_name(self.function)}"
        if self.nonlinear:
            raise ValueError(f"{agent} is given a linear reward, so leave out interaction.")

        def plan(person: int, goal: int) -> FloatArray:
            reward = dict(zip(task.terms, self.coefficients[person], strict=True))
            target = None if goal == NO_GOAL else task.states[goal]
            given = self.function(task, reward, self.discounts[person], target)
            rows, is_open = as_series(task, planner.uniform_policy(goal)).index, planner.open_choices(goal)
            if not isinstance(given, pd.Series) or not given.index.isin(rows).all():
                raise ValueError(f"{agent} must return a Series that is indexed {rows.names}.")
            weights = given.reindex(rows, fill_value=0.0).to_numpy().reshape(planner.steps, -1) * is_open
            totals = planner.by_state(np.add, weights)
            if not (np.isfinite(weights) & (weights >= 0) & (totals > 0))[:, is_open].all():
                raise ValueError(f"{agent} must give each state chances that are 0 or more, and not all 0.")
            return np.asarray(weights / (totals + 1e-300))

        return plan
