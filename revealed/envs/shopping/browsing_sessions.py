"""The browsing reward as the single and the vector environment run it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice
from revealed.envs.shopping.browsing import BrowsingReward, example_site
from revealed.envs.shopping.browsing_history import DECAY, NOWHERE, History
from revealed.envs.shopping.task import PAGES, REWARDS, ShoppingTask

_PAGES, _COUNTS = ("previous", "before"), ("run", "repeats")


class BrowsingSessions:
    """Each shopper's session so far. The action after the last page leaves the site."""

    def __init__(self, reward: Any, pages: Sequence[str] | None, shoppers: int) -> None:
        """``reward`` and ``pages`` are the environment's arguments."""
        site = BrowsingReward.from_dict(reward) if isinstance(reward, Mapping) else reward
        if not isinstance(site, BrowsingReward):
            check_choice("reward", reward, REWARDS)
            usual = ShoppingTask(PAGES if pages is None else pages)
            site = example_site(usual.pages, usual.steps, np.random.default_rng(0))
        elif pages is not None and tuple(pages) != site.pages:
            raise ValueError(f"pages must be those of the reward, {list(site.pages)}, or be left out.")
        self.site, self.history = site, History.start(site.pages, shoppers)
        self.intents = np.zeros(shoppers, np.int64)

    def restart(self, chosen: IntArray, rng: np.random.Generator) -> None:
        self.history[chosen] = History.start(self.site.pages, 1)
        self._switch(chosen, rng)

    def step(
        self, weights: FloatArray, actions: IntArray, rng: np.random.Generator
    ) -> tuple[FloatArray, BoolArray]:
        """Return what each action paid, and who left. Leaving changes nothing else."""
        history, left = self.history, actions == len(self.site.pages)
        leaving = self.site.leave_rewards(history, weights, self.intents)
        paid = np.column_stack([self.site.rewards(weights, history, self.intents), leaving])
        history[~left] = history.after(actions[~left], ~left)
        self._switch(~left, rng)
        return paid[np.arange(len(actions)), actions], left

    def _switch(self, shoppers: IntArray | BoolArray, rng: np.random.Generator) -> None:
        self.intents[shoppers] = self.site.chain.draw(
            self.history.current[shoppers], self.intents[shoppers], rng
        )

    def spaces(self, steps: int) -> dict[str, spaces.Space[Any]]:
        """What the observation has beyond the satiation task's, so that it fixes every reward."""
        pages = len(self.site.pages)
        return {
            "recency": spaces.Box(0, 1 / (1 - DECAY) + 1e-9, (pages,), np.float64),
            **{name: spaces.Discrete(pages + 1) for name in _PAGES},
            **{name: spaces.Box(0, steps, (1,), np.int64) for name in _COUNTS},
            **({"intent": spaces.Discrete(len(self.site.chain))} if len(self.site.chain) > 1 else {}),
        }

    def observe(self) -> dict[str, Any]:
        history, start = self.history, len(self.site.pages) + 1
        return {
            "recency": history.recency.copy(),
            **{name: getattr(history, name) % start for name in _PAGES},
            **{name: getattr(history, name)[:, None].copy() for name in _COUNTS},
            **({"intent": self.intents.copy()} if len(self.site.chain) > 1 else {}),
        }


def observed_history(pages: tuple[str, ...], observation: Mapping[str, Any]) -> History:
    """Return the state that an observation, or a batch of them, shows."""
    counts, recency = np.atleast_2d(observation["counts"], observation["recency"])
    shown = np.array([np.ravel(observation[name]) for name in ("page", *_PAGES)])
    run, repeats = (np.ravel(observation[name]) for name in _COUNTS)
    current, previous, before = np.where(shown == len(pages), NOWHERE, shown)
    return History(pages, counts, recency, current, previous, before, run, repeats, counts.sum(axis=1))
