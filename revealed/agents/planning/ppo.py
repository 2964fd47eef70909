"""People who learn by Stable-Baselines3's PPO. One network serves them all, and is told each one's reward."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from revealed.agents.deep.training import train_policy
from revealed.agents.planning.masked_policy import MaskedPolicy, OwnRewards
from revealed.agents.planning.people import Planners, Policies
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.planning.mdp import NO_GOAL
from revealed.envs.planning.vector import FiniteMDPVectorEnv

TIMESTEPS = 250_000
_ENVIRONMENTS, _SESSION_STEPS = 128, 50


class _PersonalRewards(OwnRewards):
    """Each session is that of a person drawn at random, whose traits are their coefficients less the mean ones."""

    def __init__(self, env: FiniteMDPVectorEnv, people: "Learners") -> None:
        super().__init__(env, len(env.task.terms))
        mean = people.coefficients.mean(axis=0)
        self.numbers, self.features = env.numbers, env.task.features.toarray()
        self.mean_reward, self.everybody = people.rewards(env.task)(mean), people.coefficients - mean
        self.rng = np.random.default_rng(people.seed)

    def renew(self, which: IntArray) -> None:
        self.traits[which] = self.rng.choice(self.everybody, len(which))

    def pay(self, states: IntArray, actions: IntArray, following: IntArray, terminated: Any) -> FloatArray:
        choices = self.numbers.choices(states, actions)
        return np.asarray(self.mean_reward[choices] + np.vecdot(self.features[choices], self.traits))


@dataclass(frozen=True, eq=False, kw_only=True)
class Learners(Planners):
    """They are trained afresh in each version of the task."""

    seed: int

    def plans(self, planner: Planner) -> Policies:
        task = planner.task.with_loops(False)
        if task.horizon:
            raise ValueError("The ppo agent does not see the step, so it cannot take a task with a horizon.")

        @cache
        def trained(goal: int) -> tuple[_PersonalRewards, Any]:
            target = None if goal == NO_GOAL else task.states[goal]
            env = _PersonalRewards(
                FiniteMDPVectorEnv(_ENVIRONMENTS, task, {}, None, target, _SESSION_STEPS), self
            )
            return env, train_policy(
                MaskedPolicy,
                env,
                self.seed,
                TIMESTEPS,
                learning_rate=3e-3,
                n_steps=32,
                batch_size=1024,
                n_epochs=4,
                gamma=self.discounts.mean(),
                ent_coef=0.1,
                policy_kwargs={"masks": env.numbers.masks(np.arange(task.end))},
            )

        def plan(person: int, goal: int) -> FloatArray:
            env, network = trained(goal)
            logits = network.log_chances(env.everybody[person])[task.choice_state, env.numbers.of_choice]
            chances = np.exp(logits[None]) * (task.choice_state != goal)
            return np.asarray(chances / (planner.by_state(np.add, chances) + 1e-300))

        return plan
