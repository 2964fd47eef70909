"""The base of every native vector environment, in whose subclasses each task's rules are written once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count, checked_actions

RENDERING: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}
NO_SESSION = "No session is under way: call reset() first."


class SessionVectorEnv(VectorEnv[Any, Any, Any], ABC):
    """Many sessions of one ``task``, in arrays. A session that has not ended after ``steps`` steps is truncated.

    The step after a session's last one ignores its action, pays nothing and starts the next session. ``reset`` takes
    the option ``reset_mask``. ``max_episode_steps`` truncates sessions, as ``TimeLimit`` does for one environment.
    """

    metadata = RENDERING | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    task: Any
    steps: int

    def __init__(
        self, num_envs: int, render_mode: str | None = None, max_episode_steps: int | None = None
    ) -> None:
        check_count("num_envs", num_envs)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDERING["render_modes"])
        # Gymnasium's two ways to say none.
        self._limit = None if max_episode_steps == -1 else max_episode_steps
        if self._limit is not None:
            check_count("max_episode_steps", self._limit)
        self.num_envs, self.render_mode, self._started = num_envs, render_mode, False
        self.steps_done, self.ended = np.zeros(num_envs, np.int64), np.ones(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        mask = options.get("reset_mask") if self._started else None
        chosen = np.arange(self.num_envs) if mask is None else np.flatnonzero(mask)
        self._take_options(options, chosen)
        self._restart(chosen)
        self.steps_done[chosen], self.ended[chosen], self._started = 0, False, True
        return self.observe(), self._masked_info()

    def step(self, actions: Any) -> tuple[Any, FloatArray, BoolArray, BoolArray, dict[str, Any]]:
        taken = checked_actions(actions, self._actions, (self.num_envs,))
        if not self._started:
            raise ResetNeeded(NO_SESSION)
        outcome = self.advance(taken)
        return self.observe(), *outcome, self._masked_info()

    def advance(self, actions: IntArray) -> tuple[FloatArray, BoolArray, BoolArray]:
        """Take valid ``actions``. Return the rewards, and which sessions are terminated and truncated."""
        ended = self.ended.nonzero()[0]
        rewards, terminated = self._move(actions, ended)
        self.steps_done += 1
        if len(ended):
            self.steps_done[ended] = rewards[ended] = terminated[ended] = 0
        truncated = (self.steps_done == self.steps) > terminated
        if self._limit:
            truncated |= self.steps_done == self._limit
        self.ended = terminated | truncated
        return rewards, terminated, truncated

    def render(self) -> Any:
        return self.render_mode and tuple(self.frame(self.render_mode, env) for env in range(self.num_envs))

    def _set_spaces(self, actions: int, observations: Space[Any]) -> None:
        self._actions = actions
        self.single_action_space, self.single_observation_space = Discrete(actions), observations
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(observations, self.num_envs)

    def _masked_info(self) -> dict[str, Any]:
        """Beside each key, Gymnasium wants one that says which environments have it."""
        info = self.info()
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}

    # The rules. Arrays are indexed [environment], and ``chosen`` and ``ended`` are environments' numbers.

    def _take_options(self, options: dict[str, Any], chosen: IntArray) -> None:
        """Apply the ``options`` of a reset."""

    @abstractmethod
    def _restart(self, chosen: IntArray) -> None:
        """Start a session in each ``chosen`` environment."""

    @abstractmethod
    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        """Restart the sessions that have ``ended``, and step the others. Return the rewards, and which terminate."""

    @abstractmethod
    def observe(self) -> Any:
        """Return a copy of every environment's observation."""

    def info(self) -> dict[str, Any]:
        """Return a copy of what else is told of every environment."""
        return {}

    @abstractmethod
    def frame(self, mode: str, env: int) -> Any:
        """Render one environment."""
