"""``revealed/Shopping-v0`` for many shoppers at once, behind ``gymnasium.make_vec``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from revealed.core.arrays import IntArray
from revealed.envs.shopping.browsing_sessions import BrowsingSessions
from revealed.envs.shopping.interface import (
    Reward,
    Weights,
    frame,
    make_rules,
    observation_space,
    shopper_weights,
)
from revealed.envs.shopping.recording import Recordable
from revealed.envs.shopping.task import ShoppingTask
from revealed.envs.vector import Outcome, SessionVectorEnv


class ShoppingVectorEnv(SessionVectorEnv, Recordable):
    """``ShoppingEnv`` in arrays. ``weights``, an option of ``reset`` too, is one set or one for each environment."""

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
        super().__init__(num_envs, render_mode, max_episode_steps)
        self.task, self.site = make_rules(reward, pages, max_views, steps)
        self._browsing = BrowsingSessions(self.site, num_envs) if self.site else None
        self.weights = shopper_weights(self.task, weights, num_envs)
        self._set_spaces(len(self.task.pages) + bool(self.site), observation_space(self.task, self._browsing))
        self._counts = np.zeros(self.weights.shape, dtype=np.int64)
        self._page, self._steps_left = np.zeros((2, num_envs), dtype=np.int64)
        self._row_starts = np.arange(num_envs) * len(self.task.pages)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options and "weights" in options:
            chosen = self._chosen(options)
            self.weights[chosen] = shopper_weights(self.task, options["weights"], self.num_envs)[chosen]
        return super().reset(seed=seed, options=options)

    def _advance(self, actions: IntArray, ended: IntArray) -> Outcome:
        if self._recording:
            self._recording.step(actions, ~self._ended)
        if self._browsing:
            rewards, left = self._browsing.step(self.weights, actions)
            self._counts[:], self._page[~left] = self._browsing.history.counts, actions[~left]
            self._steps_left[left] = 1
        else:
            cells = self._row_starts + actions
            views = self._counts.take(cells)
            rewards = self.task.rewards(self.weights.take(cells), views)
            self._counts.ravel()[cells] = views + 1
            self._page[:] = actions
        self._steps_left -= 1
        self._steps_done += 1
        if len(ended):
            self._restart(ended)
            rewards[ended] = 0
        return rewards, self._steps_left == 0, np.zeros(self.num_envs, dtype=bool)

    def _restart(self, chosen: IntArray) -> None:
        mask = np.bincount(chosen, minlength=self.num_envs) > 0
        if self._recording:
            self._recording.restart(mask)
        if self._browsing:
            self._browsing.restart(mask)
        self._counts[chosen] = self._steps_done[chosen] = 0
        self._page[chosen] = len(self.task.pages)
        self._steps_left[chosen] = self.task.steps

    def _observe(self) -> dict[str, Any]:
        return {
            "counts": self._counts.copy(),
            "page": self._page.copy(),
            "steps_left": self._steps_left[:, None].copy(),
            **(self._browsing.observe() if self._browsing else {}),
        }

    def _frame(self, mode: str, env: int) -> Any:
        return frame(mode, self.task, self._counts[env], self._page[env], self._steps_left[env])
