"""Simulated people who plan, with the truth about them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.walking import sample_sessions, with_lapses
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.planning.catalogue import ATTRIBUTES
from revealed.envs.planning.mdp import FiniteMDP
from revealed.logs.planning import PlanningLog

Policies: TypeAlias = Callable[[int], FloatArray]
"""Takes a person's number, and gives their policy [step, choice]."""


@dataclass(frozen=True, eq=False, kw_only=True)
class People:
    """Who the people are. They can be put in any version of their task."""

    agent: str
    coefficients: FloatArray
    """Indexed [person, term]."""
    discounts: FloatArray
    lapses: FloatArray
    goal: int
    depth: int = 2
    interaction: float = 0.0
    """What the product of the two ``ATTRIBUTES`` is worth, which no linear reward can express."""
    seed: int = 0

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
        task, goal = planner.task, self.goal
        extra = self.extra_reward(task)
        if self.agent == "ppo":
            from revealed.agents.extras import require

            train = require("revealed.agents.planning.ppo", "deep").train_people
            trained = train(task, self.coefficients, extra, float(self.discounts.mean()), goal, self.seed)
        last: dict[bytes, FloatArray] = {}

        def plan(person: int) -> FloatArray:
            reward, discount = task.features @ self.coefficients[person] + extra, self.discounts[person]
            if self.agent == "ppo":
                return np.asarray(trained(person))
            if self.agent in ("short-sighted", "limited-depth"):
                return planner.look_ahead(
                    reward, discount, 1 if self.agent == "short-sighted" else self.depth, goal
                )
            return planner.solve(reward, discount, goal=goal, soft=self.agent == "soft-optimal").policy

        def policy(person: int) -> FloatArray:
            key = np.append(self.coefficients[person], self.discounts[person]).tobytes()
            if key not in last:  # people who are all alike share one plan
                last.clear()
                last[key] = plan(person)
            return with_lapses(planner, last[key], self.lapses[person], goal)

        return policy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningCohort(Cohort):
    """Planners, whose ``truth`` is their rewards."""

    value_name = "reward"

    log: PlanningLog
    task: FiniteMDP
    people: People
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
        traits = {"person": self.log.people, "discount": self.people.discounts, "lapse": self.people.lapses}
        return super().files() | {"moves.csv": self.task.to_frame(), "true_people.csv": pd.DataFrame(traits)}


def simulate_people(
    task: FiniteMDP,
    people: People,
    starts: IntArray,
    chances: FloatArray,
    sessions: int,
    steps: int,
    rng: np.random.Generator,
) -> PlanningCohort:
    """Let each person make ``sessions`` sessions, from ``starts`` by their ``chances``."""
    planner, steps = Planner(task), task.horizon or steps
    policy, first = people.policies(planner), rng.choice(starts, (len(people), sessions), p=chances)
    walks = [
        sample_sessions(planner, policy(p), first[p], people.goal, steps, rng) for p in range(len(people))
    ]
    state, choice, lengths = map(np.concatenate, zip(*walks, strict=True))
    columns = {
        "state": pd.Categorical.from_codes(state, task.states),
        "action": pd.Categorical.from_codes(
            np.where(choice < 0, -1, task.choice_action[choice]), task.actions
        ),
    }
    if people.goal >= 0:
        columns["goal"] = pd.Categorical.from_codes(np.zeros(len(state), int), [task.states[people.goal]])
    log = PlanningLog.from_columns(lengths, np.repeat(np.arange(len(people)), sessions), **columns)
    start = np.asarray(np.bincount(starts, chances, task.end), dtype=float)
    truth = pd.DataFrame(people.coefficients, log.people, pd.Index(task.terms, name="term"))
    return PlanningCohort(
        log=log, truth=truth, task=replace(task, reward=None), people=people, start=start, steps=steps
    )
