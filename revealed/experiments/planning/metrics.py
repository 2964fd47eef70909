"""How far an estimated reward is from the true one (docs/planning.md, "Validation")."""

from itertools import islice

import numpy as np

from revealed.agents.planning.model import OPTIMAL
from revealed.agents.planning.people import Planners, Policies
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.core.arrays import FloatArray
from revealed.experiments.correlation import column_correlations
from revealed.experiments.planning.world import World

_WORK, _MOST_PLANS = 3e6, 200
"""Distance and regret are averaged over as many plans as keep plans × moves × steps within the first."""


class Scorer:
    """Scores rewards and policies by what they are worth to the ``true`` people in a ``world``."""

    def __init__(self, world: World, true: Planners) -> None:
        self.world, self.planner = world, world.planner
        self.true, self.reward = self._maximisers(true), true.rewards(world.task)
        self.plans = list(islice(world.plans(True), int(np.clip(_WORK / self.planner.work, 1, _MOST_PLANS))))
        self.optimum = self._earned(self.best(true))
        self.at_random = self._earned(lambda _, goal: self.planner.uniform_policy(goal))

    def best(self, people: Planners) -> Policies:
        """Return the optimal policies for the rewards and discounts of ``people``."""
        return self._maximisers(people).plans(self.planner)

    def regret(self, policies: Policies) -> tuple[float, float]:
        """Return the true return that ``policies`` lose, over that lost at random; and the share that they keep."""
        earned, room = self._earned(policies), self.optimum - self.at_random
        lost = (self.optimum - earned) / room if room > 1e-9 else np.nan
        return lost, earned / self.optimum if self.optimum > 1e-9 else np.nan

    def distance(self, people: Planners) -> float:
        """Return the mean ``distance`` of the rewards of ``people`` from the true ones."""
        reward, true = people.rewards(self.world.task), self.true
        each = [
            distance(
                self.planner,
                self.reward(true.coefficients[person]),
                reward(people.coefficients[person]),
                true.discounts[person],
                goal,
            )
            for person, goal, *_ in self.plans
        ]
        return float(np.mean(each))

    def _maximisers(self, people: Planners) -> Planners:
        """A wrong reward can make an agent go on for ever, which an undiscounted score could not price."""
        discounts = people.discounts.clip(max=1 if self.world.task.horizon else HIGHEST_DISCOUNT)
        behaviours = np.column_stack([people.coefficients, discounts, people.lapses])
        return Planners(OPTIMAL, behaviours, people.nonlinear)

    def _earned(self, policies: Policies) -> float:
        total = 0.0
        for person, goal, step, start in self.plans:
            reward, discount = self.reward(self.true.coefficients[person]), self.true.discounts[person]
            total += float(
                start @ self.planner.evaluate(policies(person, goal)[step:], reward, discount)[:-1]
            )
        return total


def distance(planner: Planner, truth: FloatArray, estimate: FloatArray, discount: float, goal: int) -> float:
    """Return 0 for rewards [choice] that differ by shaping and scale, about 0.71 if unrelated, and 1 if opposite.

    This is the STARC distance (Skalse and others, 2024), with the value-adjusted canonical form and Euclidean norms.
    """
    task, policy = planner.task, planner.uniform_policy(goal)

    def canonical(reward: FloatArray) -> FloatArray:
        """Return the uniform policy's advantage of each open choice, scaled to length 1."""
        q = reward + discount * (task.transitions @ planner.evaluate(policy, reward, discount))
        advantage = (q - planner.by_state(np.add, policy[0] * q))[policy[0] > 0]
        length = np.linalg.norm(advantage)
        return np.asarray(advantage / length if length > 1e-9 * (1e-9 + np.abs(q).max()) else 0 * advantage)

    return float(np.linalg.norm(canonical(truth) - canonical(estimate)) / 2)


def correlation(truth: FloatArray, estimate: FloatArray) -> float:
    """Return the mean over people of the correlation across terms, from arrays [person, term]."""
    defined = (np.ptp(truth, axis=1) > 1e-12) & (np.ptp(estimate, axis=1) > 1e-12)
    return float(column_correlations(truth.T, estimate.T)[defined].mean()) if defined.any() else np.nan
