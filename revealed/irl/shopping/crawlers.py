"""People who click so much more than anyone else that they would speak for the whole site."""

from typing import Any

import numpy as np

from revealed.core.arrays import BoolArray
from revealed.logs.events import ShoppingLog

LEAST_CLICKS = 200
"""Nobody with fewer clicks than this is a crawler."""
TIMES = 10
"""A crawler clicks this many times as much as the busiest person outside the top hundredth."""


def crawlers(index: Any) -> BoolArray:
    """Mark the likely crawlers among the people of a log, its outline or its ``Sequences``.

    In a small log the top tenth, up to 5, may be.
    """
    clicks = np.add.reduceat(index.lengths, index.person_offsets[:-1])
    top = max(-(-len(clicks) // 100), min(5, len(clicks) // 10))
    usual = np.sort(clicks)[max(len(clicks) - 1 - top, 0)]
    marked: BoolArray = clicks > max(LEAST_CLICKS, TIMES * usual)
    return marked


def usual_sessions(index: Any) -> BoolArray:
    """Mark the sessions of everybody but the ``crawlers``."""
    return np.asarray(~crawlers(index)[index.session_person])


def without_crawlers(log: ShoppingLog) -> ShoppingLog:
    marked = crawlers(log)
    return log.select_people(~marked) if marked.any() else log
