"""One Stable-Baselines3 policy for a whole cohort: soft Q-learning (Haarnoja and others, 2017) given the weights.

Its temperature is exactly 1: it maximises reward plus entropy, and acts by the softmax of its action values. An
observation is the state, then the features of the step that led to it, and then the weights. So a stored step serves
anybody, and each update gives it new weights.
"""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorObservationWrapper
from gymnasium.vector.utils import batch_space
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.dqn.policies import DQNPolicy

from revealed.agents.control.playing import Agent, Policy, random_steps
from revealed.agents.control.settings import CohortSettings
from revealed.agents.deep.threads import one_thread
from revealed.agents.deep.training import train_policy
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress
from revealed.envs.control.simulator import Simulator

ENVIRONMENTS, HIDDEN = 32, [64, 64, 64]
EXPLORATION = 0.1
"""In training, about this share of the actions are random."""
_TRIAL_STEPS = 5_000
"""So many random steps give the states their scale."""


class Conditioned(VectorObservationWrapper):
    """Adds the last step's features to each observation, and the weights of one of ``people`` [person, term]."""

    def __init__(self, sessions: Any, people: FloatArray) -> None:
        super().__init__(sessions)
        self.sessions, self.people = sessions, people
        self.weights = np.zeros((self.num_envs, people.shape[1]))
        size = sessions.single_observation_space.shape[0] + 2 * people.shape[1]
        self.single_observation_space = Box(-np.inf, np.inf, (size,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def observations(self, observations: Any) -> Any:
        fresh = self.sessions.steps_done == 0
        self.weights[fresh] = self.sessions.np_random.choice(self.people, fresh.sum())
        return np.hstack([observations, self.sessions.features, self.weights], dtype=np.float32)


class SoftQNetwork(BasePolicy):
    """Q = V + log π, so that V is the logsumexp of Q. Inputs are standardised, and V is in ``unit``s."""

    def __init__(self, observation_space: Any, action_space: Any, mean: Any, scale: Any, unit: float) -> None:
        super().__init__(observation_space, action_space)
        self.mean, self.scale, self.unit = torch.tensor(mean).float(), torch.tensor(scale).float(), unit
        self.layers = torch.nn.Sequential(
            *create_mlp(
                len(mean), action_space.n + 1, HIDDEN, torch.nn.SiLU, post_linear_modules=[torch.nn.LayerNorm]
            )
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        outputs = self.layers((observations - self.mean) / self.scale)
        return self.unit * outputs[:, :1] + torch.log_softmax(outputs[:, 1:], dim=1)  # type: ignore[no-any-return]

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        chances = torch.softmax(self(observation), dim=1)
        return (
            chances.argmax(dim=1)
            if deterministic
            else torch.multinomial(chances + EXPLORATION / len(chances[0]), 1)[:, 0]
        )


class SoftQPolicy(DQNPolicy):
    """``network`` has the keywords of its ``SoftQNetwork``."""

    def __init__(self, *arguments: Any, network: dict[str, Any], **options: Any) -> None:
        self.network = network
        super().__init__(*arguments, **options)

    def make_q_net(self) -> Any:
        return SoftQNetwork(self.observation_space, self.action_space, **self.network)


class SoftDQN(DQN):
    """DQN with a soft backup. Each step that is replayed is given the weights of one of ``people``."""

    def __init__(self, *arguments: Any, people: FloatArray, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.people = torch.tensor(people).float()

    def predict(self, observation: Any, *arguments: Any, **options: Any) -> Any:
        """Sample from the softmax, in place of ε-greedy."""
        return self.policy.predict(observation, *arguments, **options)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._update_learning_rate(self.policy.optimizer)
        terms = self.people.shape[1]
        for _ in range(gradient_steps):
            seen, actions, following, ended, *_ = self.replay_buffer.sample(batch_size)  # type: ignore[union-attr]
            weights = self.people[torch.randint(len(self.people), (batch_size,))]
            seen[:, -terms:] = following[:, -terms:] = weights
            with torch.no_grad():
                later = (1 - ended[:, 0]) * torch.logsumexp(self.q_net_target(following), dim=1)
                target = (following[:, -2 * terms : -terms] * weights).sum(dim=1) + self.gamma * later
            loss = torch.nn.functional.mse_loss(self.q_net(seen).gather(1, actions.long())[:, 0], target)
            self.policy.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.policy.optimizer.step()


class _Reporting(BaseCallback):
    def __init__(self, progress: Progress, total: int) -> None:
        super().__init__()
        self.progress, self.total = progress, total

    def _on_step(self) -> bool:
        self.progress("Training the policy", min(self.num_timesteps, self.total), self.total)
        return True


def train_agent(simulator: Simulator, people: FloatArray, settings: CohortSettings) -> Agent:
    """Train one policy for the weights of ``people`` [person, term]."""
    sessions, rng = simulator.sessions(ENVIRONMENTS, settings.steps), np.random.default_rng(settings.seed)
    states = random_steps(simulator, _TRIAL_STEPS, settings.steps, rng).states
    unread = np.full(people.shape[1], np.inf)  # the last step's features are no part of the state
    scale = np.concatenate([states.std(axis=0), unread, 3 * people.std(axis=0)])
    network = {
        "mean": np.concatenate([states.mean(axis=0), np.zeros_like(unread), people.mean(axis=0)]),
        "scale": np.where(scale > 1e-9, scale, 1),
        "unit": (1 - settings.discount) ** -0.5,
    }
    trained = train_policy(
        SoftQPolicy,
        Conditioned(sessions, people),
        settings.seed,
        settings.timesteps,
        algorithm=SoftDQN,
        callback=_Reporting(settings.progress, settings.timesteps),
        people=people,
        gamma=settings.discount,
        learning_rate=lambda remaining: 0.01 * max(remaining, 0),
        buffer_size=settings.timesteps,
        learning_starts=1_000,
        batch_size=256,
        train_freq=1,
        tau=0.5,
        target_update_interval=ENVIRONMENTS,
        policy_kwargs={"network": network, "optimizer_kwargs": {"fused": True}},
    )

    def agent(weights: FloatArray) -> Policy:
        def policy(states: FloatArray, plans: IntArray) -> FloatArray:
            seen = torch.tensor(np.hstack([states, 0 * weights[plans], weights[plans]], dtype=np.float32))
            with one_thread(), torch.no_grad():
                return np.asarray(torch.softmax(trained.q_net(seen).double(), dim=1).numpy())

        return policy

    return agent
