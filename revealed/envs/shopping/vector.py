"""The rules of ``revealed/Shopping-v0``, for many shoppers at once. ``single.py`` describes them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.drawing import bars
from revealed.envs.shopping.task import PAGES, ShoppingTask, page_names
from revealed.envs.vector import SessionVectorEnv

if TYPE_CHECKING:
    from revealed.envs.shopping.browsing import BrowsingReward


class ShoppingVectorEnv(SessionVectorEnv):
    """``ShoppingEnv`` in arrays. ``weights``, an option of ``reset`` too, is one set or one for each environment."""

    task: ShoppingTask

    def __init__(
        self,
        num_envs: int = 1,
        pages: int | Sequence[str] | None = None,
        weights: ArrayLike | Mapping[str, float] | None = None,
        max_views: int = ShoppingTask.max_views,
        steps: int | None = None,
        reward: "str | BrowsingReward | Mapping[str, Any]" = "satiation",
        **options: Any,
    ) -> None:
        super().__init__(num_envs, **options)
        names = PAGES if pages is None else page_names(pages)
        self._browsing = None
        if reward != "satiation":
            from revealed.envs.shopping.browsing_sessions import BrowsingSessions  # loads numba

            self._browsing = BrowsingSessions(reward, None if pages is None else names, num_envs)
        self.site: Any = self._browsing and self._browsing.site
        names, longest = (self.site.pages, self.site.longest) if self.site else (names, ShoppingTask.steps)
        self.steps = longest if steps is None else steps
        self.task, count = ShoppingTask(names, max_views, self.steps), len(names)

        parts: dict[str, Any] = {
            "counts": spaces.Box(0, self.steps, (count,), np.int64),
            "page": spaces.Discrete(count + 1),
            "steps_left": spaces.Box(0, self.steps, (1,), np.int64),
            **(self._browsing.spaces(self.steps) if self._browsing else {}),
        }
        self._set_spaces(count + bool(self.site), spaces.Dict(parts))
        self.weights, self._counts = np.empty((num_envs, count)), np.zeros((num_envs, count), np.int64)
        self._page, self._steps_left = np.full(num_envs, count), np.zeros(num_envs, np.int64)
        self._row_starts = np.arange(num_envs) * count
        self._record: list[Any] | None = None
        self._take_options({"weights": weights}, np.arange(num_envs))

    def record_clicks(self, on: bool) -> tuple[ShoppingTask, IntArray]:
        """Start or stop recording the actions that reach the environment, which wrappers may have changed.

        Return the task and the record so far, indexed [step, (place in the session, action), environment].
        The place of a step that only resets is −1.
        """
        record, self._record = self._record, [] if on else None
        return self.task, np.array(record or [])

    def _take_options(self, options: dict[str, Any], chosen: IntArray) -> None:
        """By default, weights fall page by page."""
        if "weights" in options:
            given = options["weights"]
            weights = self.task.checked_weights(
                np.arange(len(self.task.pages), 0, -1) if given is None else given
            )
            if weights.shape[:-1] not in {(), (1,), (self.num_envs,)}:
                raise ValueError(
                    f"weights has shape {weights.shape}, which does not suit {self.num_envs} shopper(s)."
                )
            self.weights[chosen] = np.broadcast_to(weights, self.weights.shape)[chosen]

    def _restart(self, chosen: IntArray) -> None:
        if self._browsing:
            self._browsing.restart(chosen, self.np_random)
        self._counts[chosen] = 0
        self._page[chosen] = len(self.task.pages)
        self._steps_left[chosen] = self.steps

    def _move(self, actions: IntArray, ended: IntArray) -> tuple[FloatArray, BoolArray]:
        if self._record is not None:
            self._record.append((np.where(self.ended, -1, self.steps_done), actions.copy()))
        if self._browsing:
            rewards, left = self._browsing.step(self.weights, actions, self.np_random)
            self._counts[:], self._page[~left] = self._browsing.history.counts, actions[~left]
            self._steps_left[left] = 1
        else:
            cells = self._row_starts + actions
            views = self._counts.take(cells)
            rewards = self.task.rewards(self.weights.take(cells), views)
            self._counts.ravel()[cells], self._page[:] = views + 1, actions
        self._steps_left -= 1
        if len(ended):
            self._restart(ended)
        return rewards, self._steps_left == 0

    def observe(self) -> dict[str, Any]:
        return {
            "counts": self._counts.copy(),
            "page": self._page.copy(),
            "steps_left": self._steps_left[:, None].copy(),
            **(self._browsing.observe() if self._browsing else {}),
        }

    def frame(self, mode: str, env: int) -> Any:
        """Show the views of each page type, with the current one marked."""
        task, counts, page, steps_left = self.task, self._counts[env], self._page[env], self._steps_left[env]
        shares = counts / max(min(task.max_views, task.steps), counts.max())
        if mode == "rgb_array":
            return bars(shares, page, 1 - steps_left / task.steps)
        width = max(map(len, task.pages))
        rows = [
            f"{'>' if row == page else ' '} {name:<{width}} {counts[row]:>3} {'#' * round(20 * shares[row])}"
            for row, name in enumerate(task.pages)
        ]
        return "\n".join([f"steps left: {steps_left}", *map(str.rstrip, rows)]) + "\n"
