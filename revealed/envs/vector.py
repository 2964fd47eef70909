"""What every native vector environment shares: checks, the limit on steps, restarts and rendering."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count, checked_actions

RENDER_MODES = ["ansi", "rgb_array"]

Outcome = tuple[FloatArray, BoolArray, BoolArray]
"""The rewards, and whether each session is terminated and truncated, indexed [environment]."""


class SessionVectorEnv(VectorEnv[Any, Any, Any], ABC):
    """Many sessions of one task, in arrays.

    The step after a session's last one ignores its action, pays nothing and starts the next session. ``reset`` takes
    the option ``reset_mask``. ``max_episode_steps`` truncates sessions, as ``TimeLimit`` does for one environment.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int, render_mode: str | None, max_episode_steps: int | None) -> None:
        check_count("num_envs", num_envs)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self._limit = (
            None if max_episode_steps == -1 else max_episode_steps
        )  # Gymnasium's two ways to say none
        if self._limit is not None:
            check_count("max_episode_steps", self._limit)
        self.num_envs, self.render_mode = num_envs, render_mode
        self._steps_done, self._ended = np.zeros(num_envs, dtype=np.int64), np.zeros(num_envs, dtype=bool)
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = self._chosen(options)
        self._restart(chosen)
        self._ended[chosen], self._started = False, True
        return self._observe(), self._info()

    def step(self, actions: Any) -> tuple[Any, FloatArray, BoolArray, BoolArray, dict[str, Any]]:
        taken = checked_actions(actions, self._actions, (self.num_envs,))
        if not self._started:
            raise ResetNeeded("No session is under way: call reset() first.")
        rewards, terminated, truncated = self._advance(taken, self._ended.nonzero()[0])
        if self._limit is not None:
            truncated |= self._steps_done == self._limit
        self._ended = terminated | truncated
        return self._observe(), rewards, terminated, truncated, self._info()

    def render(self) -> Any:
        return self.render_mode and tuple(self._frame(self.render_mode, env) for env in range(self.num_envs))

    def _set_spaces(self, actions: int, observations: Space[Any]) -> None:
        self._actions = actions
        self.single_action_space, self.single_observation_space = Discrete(actions), observations
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(observations, self.num_envs)

    def _chosen(self, options: dict[str, Any] | None) -> IntArray:
        """The environments that a reset with these ``options`` restarts. The first restarts all."""
        mask = (options or {}).get("reset_mask") if self._started else None
        return np.arange(self.num_envs) if mask is None else np.flatnonzero(mask)

    @abstractmethod
    def _restart(self, chosen: IntArray) -> None:
        """Start a session in each ``chosen`` environment, with ``_steps_done`` at 0."""

    @abstractmethod
    def _advance(self, actions: IntArray, ended: IntArray) -> Outcome:
        """Restart the environments whose sessions have ``ended``, and take and count a step in the others."""

    @abstractmethod
    def _observe(self) -> Any:
        """Return a copy of every environment's observation."""

    @abstractmethod
    def _frame(self, mode: str, env: int) -> Any:
        """Render one environment."""

    def _info(self) -> dict[str, Any]:
        return {}
