"""Stable-Baselines3's PPO on a task with masked actions, under a reward of the trainer's own."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorWrapper
from stable_baselines3.common.policies import MultiInputActorCriticPolicy

from revealed.core.arrays import FloatArray, IntArray

MAX_STATES = 2_000
"""States reach the networks one-hot."""


class MaskedPolicy(MultiInputActorCriticPolicy):
    """A policy for ``OwnRewards``, which never takes an action that ``masks`` [state, action] close."""

    def __init__(self, *arguments: Any, masks: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._penalties = torch.as_tensor(np.where(masks, 0, -1e4), dtype=torch.float32)

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Any:
        self._penalty = self._penalties[obs["state"].long().ravel()]
        return super().extract_features(obs, features_extractor)

    def _get_action_dist_from_latent(self, latent_pi: Any) -> Any:
        return self.action_dist.proba_distribution(action_logits=self.action_net(latent_pi) + self._penalty)

    @torch.no_grad()
    def log_chances(self, traits: FloatArray) -> FloatArray:
        """Return log π [state, action] for an agent with these ``traits``."""
        seen = _observation(np.arange(len(self._penalties)), np.tile(traits, (len(self._penalties), 1)))
        features = self.extract_features(self.obs_to_tensor(seen)[0])
        choices = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(features))
        return np.asarray(choices.distribution.logits, dtype=float)


class OwnRewards(VectorWrapper):
    """An environment of numbered states, which are seen beside each agent's ``traits``. ``pay`` gives the rewards."""

    def __init__(self, env: Any, traits: int = 0) -> None:
        super().__init__(env)
        if (states := env.single_observation_space).n > MAX_STATES:
            raise ValueError(
                f"PPO takes tasks of up to {MAX_STATES:,} states, and this one has {states.n:,}."
            )
        self.single_observation_space = spaces.Dict(state=states)
        if traits:
            self.single_observation_space["traits"] = spaces.Box(-np.inf, np.inf, (traits,))
        self.traits = np.zeros((self.num_envs, traits))

    def pay(self, states: IntArray, actions: IntArray, following: IntArray, terminated: Any) -> FloatArray:
        raise NotImplementedError

    def renew(self, which: IntArray) -> None:
        """Called as the environments ``which`` start a session."""

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self.renew(np.flatnonzero(options["reset_mask"]) if options else np.arange(self.num_envs))
        self._states, _ = self.env.reset(seed=seed, options=options)
        return _observation(self._states, self.traits), {}

    def step(self, actions: Any) -> Any:
        following, _, terminated, truncated, _ = self.env.step(actions)
        rewards, self._states = self.pay(self._states, actions, following, terminated), following
        return _observation(following, self.traits), rewards, terminated, truncated, {}


def _observation(states: IntArray, traits: FloatArray) -> dict[str, Any]:
    """Stable-Baselines3 takes no empty array."""
    return {"state": states, "traits": traits.astype(np.float32)} if traits.size else {"state": states}
