"""People who plan, true or estimated. They can be put in any version of their task.

A person's *behaviour* is an array of every term's coefficient, then their model's own parameters, then the discount,
and last the lapse rate. People with ``Purposes`` have more coefficients, and their policies are those of ``Unfolded``.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self, TypeAlias

import numpy as np

from revealed.agents.model import model_name
from revealed.agents.planning.model import PlanningModel
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import FloatArray
from revealed.envs.planning.mdp import FiniteMDP

Policies: TypeAlias = Callable[[int, int], FloatArray]
"""Takes a person's number and a goal, and gives their policy [step, choice]."""


@dataclass(frozen=True, eq=False)
class Planners:
    """People who follow ``model``, with ``behaviours`` [person, parameter]."""

    model: PlanningModel
    behaviours: FloatArray
    nonlinear: Callable[[FiniteMDP], FloatArray] | None = None
    """Gives the reward [choice] that everybody gets beyond the linear one."""
    purposes: Purposes | None = None

    @property
    def coefficients(self) -> FloatArray:
        """Indexed [person, term]."""
        return self.behaviours[:, : -len(self.model.parameters) - 2]

    @property
    def discounts(self) -> FloatArray:
        return self.behaviours[:, -2]

    @property
    def lapses(self) -> FloatArray:
        return self.behaviours[:, -1]

    @property
    def habits(self) -> FloatArray:
        """Their strengths, indexed [person, habit]."""
        return self.coefficients[:, len(self.purposes.terms) :] if self.purposes else self.behaviours[:, :0]

    def names(self, task: FiniteMDP) -> list[str]:
        """Name the coefficients."""
        return [*self.purposes.terms, *self.purposes.habits] if self.purposes else list(task.terms)

    def by_intent(self) -> list[Self]:
        """Return the same people with each one intent alone, and no habits."""
        if not (purposes := self.purposes):
            return [self]
        columns = (purposes.columns(intent, self.behaviours.shape[1]) for intent in range(len(purposes)))
        return [replace(self, behaviours=self.behaviours[:, own], purposes=None) for own in columns]

    def rewards(self, task: FiniteMDP) -> Callable[[Any], FloatArray]:
        """Return the function from a person's coefficients to their reward [choice] in ``task``."""
        extra = self.nonlinear(task) if self.nonlinear else 0
        return lambda coefficients: task.features @ coefficients + extra

    def plans(self, planner: Planner) -> Policies:
        """Return what each person means to do in the planner's task. People who are all alike share one plan."""
        reward = self.rewards(planner.task)

        @lru_cache(1)
        def plan(goal: int, *behaviour: float) -> FloatArray:
            coefficients, traits = np.split(np.array(behaviour), [len(planner.task.terms)])
            if np.isnan(policy := self.model.policy(planner, reward(coefficients), traits, goal)).any():
                raise NoSolutionError(
                    f"The model {model_name(self.model)} gives action values that are not finite."
                )
            return policy

        return lambda person, goal: plan(goal, *self.behaviours[person, :-1])

    def policies(self, planner: Planner) -> Policies:
        """Return what they do: follow that plan, with lapses that it does not foresee."""
        plan = self.plans(planner)
        at_random = lru_cache(1)(planner.uniform_policy)

        def policy(person: int, goal: int) -> FloatArray:
            planned, lapse = plan(person, goal), self.lapses[person]
            return (1 - lapse) * planned + lapse * at_random(goal) if lapse else planned

        return policy
