"""Counting sessions, real or simulated: where they go next, and how sure a rate is."""

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.intervals import INTERVAL, critical_value
from revealed.irl.shopping.browsing.sessions import Journeys
from revealed.logs.events import ShoppingLog


def moves(sessions: ShoppingLog | Journeys) -> IntArray:
    """Count the moves [source, next]. The last source is the start, and the last next is the session's end."""
    pages, lengths = len(sessions.pages), sessions.lengths
    path = np.insert(np.append(sessions.clicks, pages), np.cumsum(lengths) - lengths, pages)
    return np.bincount(path[:-1] * (pages + 1) + path[1:], minlength=(pages + 1) ** 2).reshape(pages + 1, -1)


def exit_rates(moved: IntArray) -> FloatArray:
    """Return the share of each page's views that end a session, from ``moves``; NaN if it has none."""
    views = moved[:-1].sum(axis=1)
    return np.asarray(moved[:-1, -1] / np.where(views > 0, views, np.nan))


def rate_interval(
    happened: BoolArray, person: IntArray, counts: FloatArray, interval: float = INTERVAL
) -> tuple[float, float, float]:
    """Return Wilson's ``interval`` for the share of sessions that ``happened``, and the design effect.

    That is how many sessions tell as much as one independent one would, since a person's sessions are alike. Each
    session is worth its ``counts``, at most 1.
    """
    sessions = counts.sum()
    rate = counts @ happened / sessions
    between = (np.bincount(person, counts * (happened - rate)) ** 2).sum()
    effect = max(between / max(sessions * rate * (1 - rate), 1e-300), 1.0)
    pull = critical_value(interval) ** 2 * effect / sessions
    middle = (rate + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1)), float(effect)
