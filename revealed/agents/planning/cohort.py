"""Simulated people who plan, with the truth about them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort
from revealed.agents.extras import require
from revealed.agents.planning.model import PlanningModel
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.envs.planning.catalogue import ATTRIBUTES
from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import PlanningLog

Policies: TypeAlias = Callable[[int], FloatArray]
"""Takes a person's number, and gives their policy [step, choice]."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TruePlanners:
    """Who the people are. They can be put in any version of their task."""

    agent: str
    model: PlanningModel | None
    """How they plan. With None, they learn by PPO."""
    coefficients: FloatArray
    """Indexed [person, term]."""
    own: pd.DataFrame
    """The model's own parameters, indexed [person, parameter]."""
    discounts: FloatArray
    lapses: FloatArray
    goal: int
    interaction: float
    """What the product of the two ``ATTRIBUTES`` is worth, which no linear reward can express."""
    seed: int

    def __len__(self) -> int:
        return len(self.coefficients)

    def extra_reward(self, task: FiniteMDP) -> FloatArray:
        """Return the reward beyond the linear one, indexed [choice]."""
        if not self.interaction:
            return np.zeros(task.choices)
        pair = task.move_features[:, [task.terms.index(name) for name in ATTRIBUTES]].toarray()
        return np.asarray(self.interaction * task.expected(pair.prod(axis=1)))

    def policies(self, planner: Planner) -> Policies:
        """Return how each person behaves in the planner's task."""
        model, goal, extra = self.model, self.goal, self.extra_reward(planner.task)
        if model is None:
            train = require("revealed.agents.planning.ppo", "deep").train_people
            trained = train(planner.task, self.coefficients, extra, self.discounts.mean(), goal, self.seed)
            return lambda person: planner.with_lapses(trained(person), self.lapses[person], goal)
        behaviours = np.column_stack([self.coefficients, self.own, self.discounts, 0 * self.lapses])
        # People who are all alike share one plan.
        plan = lru_cache(1)(lambda *behaviour: model.act(planner, extra, np.array(behaviour), goal))
        return lambda person: planner.with_lapses(plan(*behaviours[person]), self.lapses[person], goal)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningCohort(Cohort):
    """Planners, whose ``truth`` is their rewards."""

    value_name = "reward"

    log: PlanningLog
    task: FiniteMDP
    people: TruePlanners
    start: FloatArray
    """The chance of starting in each state."""
    steps: int
    """Sessions were cut after this many decisions."""

    def __repr__(self) -> str:
        return f"<PlanningCohort: {self.people.agent} agents; {self.log.describe()}; {self.task.describe()}>"

    @property
    def rewards(self) -> pd.DataFrame:
        """The true coefficients, indexed [person, term]."""
        return self.truth

    def files(self) -> dict[str, Any]:
        people = self.people
        traits = {
            "person": self.log.people,
            "discount": people.discounts,
            "lapse": people.lapses,
            **people.own,
        }
        return super().files() | {"moves.csv": self.task.to_frame(), "true_people.csv": pd.DataFrame(traits)}
