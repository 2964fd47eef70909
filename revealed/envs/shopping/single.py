"""``revealed/Shopping-v0``."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from revealed.core.checks import check_choice, checked_actions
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
from revealed.envs.vector import RENDER_MODES

Observation = dict[str, Any]


class ShoppingEnv(gymnasium.Env[Observation, Any], Recordable):
    """One shopper's session on a site of page types.

    Actions:
        The number of the page type to view next. Any page can follow any other. Under the browsing reward,
        the number after the last page leaves the site.
    Observations:
        ``counts``, the views of each page so far; ``page``, the current one, or the number of pages before
        the first click; and ``steps_left``. The browsing reward adds the rest of its state: ``recency``,
        ``previous``, ``before``, ``run`` and ``repeats``.
    Reward:
        Satiation: ``weights[action] * (max_views - counts[action] - 1)``, with the counts from before the click.
        Browsing: the shopper's log preference plus the site's terms (docs/browsing.md).
    End:
        ``terminated`` after ``steps`` clicks, or when the shopper leaves.
    Arguments:
        ``pages``, names or a number; ``weights``, a list or a mapping by name, scaled to sum to 1;
        ``max_views``, the paper's M; ``steps``; ``reward``, which is ``"satiation"``, ``"browsing"`` for an
        example site, or a ``BrowsingReward``. ``reset(options={"weights": ...})`` brings a new shopper.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        pages: int | Sequence[str] | None = None,
        weights: Weights = None,
        max_views: int = ShoppingTask.max_views,
        steps: int | None = None,
        reward: Reward = "satiation",
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.task, self.site = make_rules(reward, pages, max_views, steps)
        self._browsing = BrowsingSessions(self.site, 1) if self.site else None
        self._actions = len(self.task.pages) + bool(self.site)
        self.weights = shopper_weights(self.task, weights, 1)[0]
        self.action_space = gymnasium.spaces.Discrete(self._actions)
        self.observation_space = observation_space(self.task, self._browsing)
        self._counts = np.zeros(len(self.task.pages), dtype=np.int64)
        self._page, self._steps_left = len(self.task.pages), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if options and "weights" in options:
            self.weights = shopper_weights(self.task, options["weights"], 1)[0]
        if self._browsing:
            self._browsing.restart(slice(None))
        if self._recording:
            self._recording.restart(np.array([True]))
        self._counts[:] = 0
        self._page, self._steps_left = len(self.task.pages), self.task.steps
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        page = int(checked_actions(action, self._actions))
        if not self._steps_left:
            raise ResetNeeded("No session is under way: call reset() first.")
        if self._recording:
            self._recording.step(np.array([page]), np.array([True]))
        if self._browsing:
            (reward,), (left,) = self._browsing.step(self.weights, np.array([page]))
            if left:
                self._steps_left = 0
                return self._observe(), float(reward), True, False, {}
        else:
            reward = self.task.rewards(self.weights[page], self._counts[page])
        self._counts[page] += 1
        self._page = page
        self._steps_left -= 1
        return self._observe(), float(reward), not self._steps_left, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return frame(self.render_mode, self.task, self._counts, self._page, self._steps_left)

    def _observe(self) -> Observation:
        return {
            "counts": self._counts.copy(),
            "page": np.int64(self._page),
            "steps_left": np.array([self._steps_left], dtype=np.int64),
            **(
                {name: batch[0] for name, batch in self._browsing.observe().items()} if self._browsing else {}
            ),
        }
