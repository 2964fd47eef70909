"""Sessions on their way to a goal, whether they are a log's or simulated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.shopping.browsing_history import History
from revealed.logs.events import ShoppingLog


@dataclass(frozen=True, eq=False)
class Journeys:
    """Clicks [event] among ``pages``, the sessions' ``lengths``, and whether the goal is ``met`` at each click."""

    pages: tuple[str, ...]
    clicks: IntArray
    lengths: IntArray
    met: BoolArray
    is_page: bool
    """A page is met by the view itself, while an event follows the view that it marks."""

    @cached_property
    def converts(self) -> BoolArray:
        """Marks the sessions that meet the goal."""
        return np.logical_or.reduceat(self.met, np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def outlook(self) -> tuple[BoolArray, BoolArray]:
        """Marks the clicks after which the goal is yet to be first met, and those after which it is met."""
        times: IntArray = np.cumsum(self.met)
        at_ends = np.append(0, times[np.cumsum(self.lengths) - 1])
        so_far = times - (self.met & (not self.is_page))
        return so_far == at_ends[:-1].repeat(self.lengths), so_far < at_ends[1:].repeat(self.lengths)

    @cached_property
    def states(self) -> History:
        """The state after each click."""
        return History.replay(self.pages, self.clicks, self.lengths).after(self.clicks)

    def page_counts(self) -> list[IntArray]:
        """Count each page's views up to a session's conversion, and those of them that a conversion follows."""
        unmet, ahead = self.outlook
        return [np.bincount(self.clicks[rows], minlength=len(self.pages)) for rows in (unmet, unmet & ahead)]

    def case_control(self, cells: int, rng: np.random.Generator) -> tuple[Self, FloatArray, BoolArray]:
        """Sample about so many clicks × pages of sessions that convert, and of the rest.

        Also give each sampled click's weight, and mark those clicks.
        """
        kind = self.converts.astype(int)
        share = np.minimum(cells / len(self.pages) / np.bincount(kind, self.lengths)[kind], 1)
        kept = rng.random(len(share)) < share
        rows = kept.repeat(self.lengths)
        sample = replace(self, clicks=self.clicks[rows], lengths=self.lengths[kept], met=self.met[rows])
        return sample, np.repeat(1 / share[kept], sample.lengths), rows


def session_cells(log: ShoppingLog) -> IntArray:
    """Number each click by its session and its page."""
    return np.repeat(np.arange(len(log.lengths)), log.lengths) * len(log.pages) + log.clicks


def viewed(sessions: ShoppingLog | Journeys, rows: BoolArray | slice = slice(None)) -> BoolArray:
    """Return whether each session views each page among these ``rows``, indexed [session, page]."""
    found = np.zeros((len(sessions.lengths), len(sessions.pages)), dtype=bool)
    found[np.arange(len(found)).repeat(sessions.lengths)[rows], sessions.clicks[rows]] = True
    return found
