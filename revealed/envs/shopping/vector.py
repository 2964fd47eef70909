"""``revealed/Shopping-v0`` for many shoppers at once, behind ``gymnasium.make_vec``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.checks import check_choice, check_count, checked_actions
from revealed.envs.shopping.browsing_sessions import BrowsingSessions
from revealed.envs.shopping.interface import (
    RENDER_MODES,
    Reward,
    Weights,
    frame,
    make_rules,
    observation_space,
    shopper_weights,
)
from revealed.envs.shopping.recording import Recordable
from revealed.envs.shopping.task import ShoppingTask

Observation = dict[str, Any]


class ShoppingVectorEnv(VectorEnv[Observation, Any, Any], Recordable):
    """``ShoppingEnv`` in arrays. ``weights`` is one set for all, or is indexed [environment, page].

    The step after a session's last click ignores its action, pays nothing and starts the next session.
    ``reset`` takes the options ``weights`` and ``reset_mask``. ``max_episode_steps`` truncates sessions, as
    ``TimeLimit`` does for a single environment.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        pages: int | Sequence[str] | None = None,
        weights: Weights = None,
        max_views: int = ShoppingTask.max_views,
        steps: int | None = None,
        reward: Reward = "satiation",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        # Gymnasium's other way to say none
        self._limit = None if max_episode_steps == -1 else max_episode_steps
        if self._limit is not None:
            check_count("max_episode_steps", self._limit)
        check_count("num_envs", num_envs)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.task, self.site = make_rules(reward, pages, max_views, steps)
        self._browsing = BrowsingSessions(self.site, num_envs) if self.site else None
        self._actions = len(self.task.pages) + bool(self.site)
        self.weights = shopper_weights(self.task, weights, num_envs)
        self.single_action_space = Discrete(self._actions)
        self.single_observation_space = observation_space(self.task, self._browsing)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self._counts = np.zeros(self.weights.shape, dtype=np.int64)
        self._page, self._steps_left = np.zeros((2, num_envs), dtype=np.int64)
        self._row_starts = np.arange(num_envs) * len(self.task.pages)
        self._elapsed = np.zeros(num_envs, dtype=np.int64)
        self._started = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        chosen = np.asarray(options.get("reset_mask", np.ones(self.num_envs)), dtype=bool)
        if "weights" in options:
            self.weights[chosen] = shopper_weights(self.task, options["weights"], self.num_envs)[chosen]
        self._restart(chosen)
        self._started = True
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Observation, FloatArray, BoolArray, BoolArray, dict[str, Any]]:
        pages = checked_actions(actions, self._actions, (self.num_envs,))
        if not self._started:
            raise ResetNeeded("No session is under way: call reset() first.")
        ended = (self._steps_left == 0) | self._truncated()
        if self._recording:
            self._recording.step(pages, ~ended)
        if self._browsing:
            rewards, left = self._browsing.step(self.weights, pages)
            self._counts[:], self._page[~left] = self._browsing.history.counts, pages[~left]
            self._steps_left[left] = 1
        else:
            cells = self._row_starts + pages
            views = self._counts.take(cells)
            rewards = self.task.rewards(self.weights.take(cells), views)
            self._counts.ravel()[cells] = views + 1
            self._page[:] = pages
        self._steps_left -= 1
        self._elapsed += 1
        if ended.any():
            self._restart(ended)
            rewards[ended] = 0
        return self._observe(), rewards, self._steps_left == 0, self._truncated(), {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        states = zip(self._counts, self._page, self._steps_left, strict=True)
        return tuple(frame(self.render_mode, self.task, *state) for state in states)

    def _truncated(self) -> BoolArray:
        return np.zeros(self.num_envs, dtype=bool) if self._limit is None else self._elapsed >= self._limit

    def _restart(self, chosen: BoolArray) -> None:
        if self._recording:
            self._recording.restart(chosen)
        if self._browsing:
            self._browsing.restart(chosen)
        self._counts[chosen] = self._elapsed[chosen] = 0
        self._page[chosen] = len(self.task.pages)
        self._steps_left[chosen] = self.task.steps

    def _observe(self) -> Observation:
        return {
            "counts": self._counts.copy(),
            "page": self._page.copy(),
            "steps_left": self._steps_left[:, None].copy(),
            **(self._browsing.observe() if self._browsing else {}),
        }
