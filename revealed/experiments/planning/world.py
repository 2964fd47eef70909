"""The true people in one version of their task, against whom estimates are scored."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.agents.planning.cohort import PlanningCohort, Policies
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.walking import expected_visits
from revealed.core.arrays import FloatArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import NO_GOAL
from revealed.experiments.planning import metrics

_WORK = 3e6
"""Distance and regret are averaged over as many people as keep people × moves within this."""

Guess = Callable[[FiniteMDP, int], tuple[FloatArray, float]]
"""Takes a version of the task and a person. Gives the reward [choice] and the discount to plan with."""


class World:
    """The true people in one version of their task."""

    def __init__(self, cohort: PlanningCohort, task: FiniteMDP) -> None:
        self.task, self.planner, names = task, Planner(task), cohort.task.states
        starts = np.array([task.state_named(name, "start") for name in names[cohort.start > 0]])
        self.start = np.asarray(np.bincount(starts, cohort.start[cohort.start > 0], task.end), dtype=float)
        self.goal = (
            NO_GOAL if cohort.people.goal == NO_GOAL else task.state_named(names[cohort.people.goal], "goal")
        )
        if self.goal != NO_GOAL:
            self.planner.reach.check(self.goal, starts)
        self.people, self.observed = (
            replace(cohort.people, goal=self.goal),
            np.append(np.ones(cohort.steps), 0),
        )
        count = int(np.clip(_WORK / len(task.move_next) / self.planner.steps, 1, min(len(self.people), 200)))
        extra = self.people.extra_reward(task)
        self.rewards = [task.features @ own + extra for own in self.people.coefficients[:count]]
        self.discounts = [metrics.finite_discount(self.planner, own) for own in self.people.discounts[:count]]
        self.best = self._returns(
            self.optimal(lambda _, person: (self.rewards[person], self.discounts[person]))
        )
        self.aimless = self._returns(self.optimal(lambda *_: (np.zeros(task.choices), 0.0)))

    def visits(self, policy: FloatArray) -> pd.Series:
        return pd.Series(expected_visits(self.planner, policy, self.start, self.observed), self.task.states)

    def true_visits(self) -> pd.Series:
        policy = self.people.policies(self.planner)
        return sum(self.visits(policy(person)) for person in range(len(self.people))) / len(self.people)

    def distance(self, guess: Guess) -> float:
        each = [
            metrics.distance(
                self.planner, reward, guess(self.task, person)[0], self.discounts[person], self.goal
            )
            for person, reward in enumerate(self.rewards)
        ]
        return float(np.mean(each))

    def optimal(self, guess: Guess) -> Policies:
        """Return each person's optimal policy for ``guess``."""

        def policy(person: int) -> FloatArray:
            reward, discount = guess(self.task, person)
            discount = metrics.finite_discount(self.planner, discount)
            return self.planner.solve(reward, discount, goal=self.goal, soft=False).policy

        return policy

    def regret(self, policy: Policies) -> tuple[float, float]:
        """Return the true return lost by following ``policy``, over that lost at random; and the share kept."""
        earned, room = self._returns(policy), self.best - self.aimless
        return (
            self.best - earned
        ) / room if room > 1e-9 else np.nan, earned / self.best if self.best > 1e-9 else np.nan

    def _returns(self, policy: Policies) -> float:
        returns = [
            self.start @ self.planner.evaluate(policy(person), truth, self.discounts[person])[:-1]
            for person, truth in enumerate(self.rewards)
        ]
        return float(np.mean(returns))
