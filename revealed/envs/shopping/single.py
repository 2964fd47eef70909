"""``revealed/Shopping-v0``."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from revealed.envs.checks import check_choice, checked_actions
from revealed.envs.shopping.interface import RENDER_MODES, Weights, frame, observation_space, shopper_weights
from revealed.envs.shopping.task import PAGES, ShoppingTask, page_names

Observation = dict[str, Any]


class ShoppingEnv(gymnasium.Env[Observation, Any]):
    """One shopper's session on a site of page types.

    Actions:
        The number of the page type to view next. Any page can follow any other.
    Observations:
        ``counts``, the views of each page so far; ``page``, the current one, or the number of pages before
        the first click; and ``steps_left``.
    Reward:
        ``weights[action] * (max_views - counts[action] - 1)``, with the counts from before the click.
    End:
        ``terminated`` after ``steps`` clicks.
    Arguments:
        ``pages``, names or a number; ``weights``, a list or a mapping by name, scaled to sum to 1;
        ``max_views``, the paper's M; ``steps``. ``reset(options={"weights": ...})`` brings a new shopper.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        pages: int | Sequence[str] = PAGES,
        weights: Weights = None,
        max_views: int = ShoppingTask.max_views,
        steps: int = ShoppingTask.steps,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.render_mode = render_mode
        self.task = ShoppingTask(page_names(pages), max_views, steps)
        self.weights = shopper_weights(self.task, weights, 1)[0]
        self.action_space = gymnasium.spaces.Discrete(len(self.task.pages))
        self.observation_space = observation_space(self.task)
        self._counts = np.zeros(len(self.task.pages), dtype=np.int64)
        self._page, self._steps_left = len(self.task.pages), 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if options and "weights" in options:
            self.weights = shopper_weights(self.task, options["weights"], 1)[0]
        self._counts[:] = 0
        self._page, self._steps_left = len(self.task.pages), self.task.steps
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        page = int(checked_actions(action, len(self.task.pages)))
        if not self._steps_left:
            raise ResetNeeded("No session is under way: call reset() first.")
        reward = float(self.task.rewards(self.weights[page], self._counts[page]))
        self._counts[page] += 1
        self._page = page
        self._steps_left -= 1
        return self._observe(), reward, not self._steps_left, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return frame(self.render_mode, self.task, self._counts, self._page, self._steps_left)

    def _observe(self) -> Observation:
        return {
            "counts": self._counts.copy(),
            "page": np.int64(self._page),
            "steps_left": np.array([self._steps_left], dtype=np.int64),
        }
