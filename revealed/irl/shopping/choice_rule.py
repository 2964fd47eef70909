"""Whether shoppers weigh one click at a time, or plan whole sessions (docs/pooled.md, "The choice rule").

Fitted to planners, the softmax model would explain the lack of order in their clicks by a wrong M, and the
weights would be wrong with it.
"""

from typing import Any

import numpy as np

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.click_model import ClickModel
from revealed.agents.shopping.maxent import MAX_SESSION, SoftOptimal
from revealed.agents.shopping.satiation import Satiation
from revealed.irl.comparison import Comparison
from revealed.irl.inference.leave_one_out import LeaveOneOut
from revealed.irl.shopping.browsing.sessions import session_cells
from revealed.logs.events import ShoppingLog
from revealed.logs.outline import LogOutline

RULES = ("softmax", "soft-optimal")
CLEAR = 3.0
"""The standard errors at which early favourites rule out planning."""
LEAST_REPEATS = 0.25
"""With a smaller share of clicks on pages already seen, satiation hardly shows and the rules nearly agree."""
SAMPLE_PEOPLE = 40
"""Enough to tell the rules apart, whose evidence differs by about a nat in a person's 80 clicks."""


def rule_model(rule: Any, log: ShoppingLog | LogOutline, max_views: int | None) -> ClickModel:
    """Return the ``ShoppingModel`` that ``rule`` names, on the pages of ``log``, with any compiled speed-up."""
    shopper = shoppers.find_shopper(rule)
    if not isinstance(shopper, shoppers.ShoppingModel):
        raise ValueError(
            f"{rule!r:.80} can only act. To fit it, make it a subclass of revealed.ShoppingModel."
        )
    if shopper is shoppers.soft_optimal:
        return SoftOptimal(log.pages, max_views, log.lengths)
    return (
        Satiation(log.pages, max_views)
        if shopper is shoppers.softmax
        else ClickModel(log.pages, max_views, shopper)
    )


def choose_rules(log: ShoppingLog, max_views: int | None, seed: int) -> list[str]:
    """Return the rule that predicts held-out people clearly better, or else both. Softmax is then first, as it is
    several times quicker to fit.

    It is softmax at once if favourites come early, or if planning could not be fitted or would not show.
    """
    repeats = 1 - len(np.unique(session_cells(log))) / len(log)
    if log.lengths.max() > MAX_SESSION or repeats < LEAST_REPEATS or not order_statistic(log) < CLEAR:
        return ["softmax"]
    sample = log.select_people(np.random.default_rng(0).permutation(len(log.people)) < SAMPLE_PEOPLE)
    scorer = LeaveOneOut({rule: rule_model(rule, sample, max_views) for rule in RULES}, sample, seed)
    comparison = Comparison.of_people(scorer.first())
    return [rule for rule in RULES if not comparison.winner_over(rule)]


def order_statistic(log: ShoppingLog) -> float:
    """Return how much earlier than chance a session's favourite pages come, in standard errors; NaN if unknown.

    A soft-optimal shopper takes every order of the same clicks equally often, which makes this standard normal.
    Lapses push it below 0, as the shopper makes up for them afterwards.
    """
    cells, cell, views = np.unique(session_cells(log), return_inverse=True, return_counts=True)
    session = cells[cell] // len(log.pages)
    earliness = (log.lengths[session] - 1) / 2 - log.positions
    trends = np.bincount(session, earliness * views[cell]) / log.lengths**2
    return float(trends.sum() / np.linalg.norm(trends)) if trends.any() else np.nan
