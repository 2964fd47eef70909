"""People who learn by Stable-Baselines3's PPO. One network serves them all, and is told each one's reward."""

from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.agents.deep.training import train_ppo
from revealed.agents.planning.masked_policy import MaskedPolicy, Repaid
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.vector import FiniteMDPVectorEnv

TIMESTEPS = 250_000
_ENVIRONMENTS = 128
_ENTROPY_BONUS = 0.1


class _Cohort(Repaid):
    """Each session is that of a person drawn at random."""

    def __init__(
        self, env: FiniteMDPVectorEnv, coefficients: FloatArray, extra: FloatArray, seed: int
    ) -> None:
        super().__init__(env, coefficients.shape[1])
        self.actions, self.features, self.extra = env.numbers, env.task.features.toarray(), extra
        self.coefficients, self.rng = coefficients, np.random.default_rng(seed)
        self.described = coefficients - coefficients.mean(axis=0)
        self.person = np.zeros(self.num_envs, dtype=int)

    def renew(self, which: IntArray) -> None:
        self.person[which] = self.rng.integers(len(self.coefficients), size=len(which))
        self.traits[which] = self.described[self.person[which]]

    def pay(self, states: IntArray, actions: IntArray, following: IntArray, terminated: Any) -> FloatArray:
        choices = self.actions.choices(states, actions)
        return np.asarray(
            (self.features[choices] * self.coefficients[self.person]).sum(axis=1) + self.extra[choices]
        )


def train_people(
    task: FiniteMDP, coefficients: FloatArray, extra: FloatArray, discount: float, goal: int, seed: int
) -> Callable[[int], FloatArray]:
    """Train on each person's reward, and return a function from a person's number to their policy."""
    if task.horizon:
        raise ValueError("The ppo agent does not see the step, so it cannot take a task with a horizon.")
    env = FiniteMDPVectorEnv(
        _ENVIRONMENTS,
        task.with_loops(False),
        reward={},
        goal=task.states[goal] if goal >= 0 else None,
        steps=50,
    )
    actions, cohort = env.numbers, _Cohort(env, coefficients, extra, seed)
    network = train_ppo(
        MaskedPolicy,
        cohort,
        seed,
        TIMESTEPS,
        learning_rate=3e-3,
        n_steps=32,
        batch_size=1024,
        n_epochs=4,
        gamma=discount,
        ent_coef=_ENTROPY_BONUS,
        policy_kwargs={"masks": actions.masks(np.arange(task.end))},
    )

    def policy(person: int) -> FloatArray:
        chances = np.exp(network.log_chances(cohort.described[person])[task.choice_state, actions.of_choice])
        chances *= task.choice_state != goal
        totals = np.bincount(task.choice_state, chances)[task.choice_state]
        return np.asarray(chances / np.maximum(totals, 1e-300))[None]

    return policy
