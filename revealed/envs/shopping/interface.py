"""What the single and the vector shopping environment share: rules, spaces, default weights and rendering."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from revealed.core.arrays import FloatArray, Image, IntArray
from revealed.core.checks import check_choice
from revealed.envs.drawing import bars
from revealed.envs.shopping.browsing import BrowsingReward, example_site
from revealed.envs.shopping.browsing_sessions import BrowsingSessions
from revealed.envs.shopping.task import PAGES, REWARDS, ShoppingTask, page_names

Weights: TypeAlias = ArrayLike | Mapping[str, float] | None
Reward: TypeAlias = str | BrowsingReward | Mapping[str, Any]


def make_rules(
    reward: Reward, pages: int | Sequence[str] | None, max_views: int, steps: int | None
) -> tuple[ShoppingTask, BrowsingReward | None]:
    """Return the task, and the site under the browsing reward. A site brings its own pages and step limit."""
    names = PAGES if pages is None else page_names(pages)
    if isinstance(reward, Mapping):
        reward = BrowsingReward.from_dict(reward)
    if not isinstance(reward, BrowsingReward):
        check_choice("reward", reward, REWARDS)
        task = ShoppingTask(names, max_views, ShoppingTask.steps if steps is None else steps)
        if reward == "satiation":
            return task, None
        reward = example_site(task.pages, ShoppingTask.steps, np.random.default_rng(0))
    elif pages is not None and tuple(names) != reward.pages:
        raise ValueError(f"pages must be those of the reward, {list(reward.pages)}, or be left out.")
    return ShoppingTask(reward.pages, max_views, reward.longest if steps is None else steps), reward


def observation_space(task: ShoppingTask, browsing: BrowsingSessions | None) -> spaces.Dict:
    parts: dict[str, spaces.Space[Any]] = {
        "counts": spaces.Box(0, task.steps, (len(task.pages),), np.int64),
        "page": spaces.Discrete(len(task.pages) + 1),
        "steps_left": spaces.Box(0, task.steps, (1,), np.int64),
    }
    return spaces.Dict(parts | (browsing.spaces(task.steps) if browsing else {}))


def shopper_weights(task: ShoppingTask, weights: Weights, shoppers: int) -> FloatArray:
    """Return weights [shopper, page] from one set or one per shopper; by default they fall page by page."""
    array = task.checked_weights(np.arange(len(task.pages), 0, -1) if weights is None else weights)
    if array.shape[:-1] not in {(), (1,), (shoppers,)}:
        raise ValueError(f"weights has shape {array.shape}, which does not suit {shoppers} shopper(s).")
    return np.broadcast_to(array, (shoppers, len(task.pages))).copy()


def frame(mode: str, task: ShoppingTask, counts: IntArray, page: int, steps_left: int) -> str | Image:
    """Show the views of each page type, with the current one marked."""
    shares = counts / max(min(task.max_views, task.steps), counts.max())
    if mode == "rgb_array":
        return bars(shares, page, 1 - steps_left / task.steps)
    width = max(map(len, task.pages))
    rows = [
        f"{'>' if number == page else ' '} {name:<{width}} {counts[number]:>3} {'#' * round(20 * shares[number])}"
        for number, name in enumerate(task.pages)
    ]
    return "\n".join([f"steps left: {steps_left}", *map(str.rstrip, rows)]) + "\n"
