"""A goal as the model sees it: when it is met, what it earns, and how likely it is from a state (docs/goals.md)."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from revealed.agents.shopping.browsing import browse
from revealed.agents.shopping.browsing_replay import replay
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import StoppedShort
from revealed.core.storable import storable
from revealed.envs.shopping.browsing_features import LEAVE_FEATURES, PAGE_FEATURES, log_odds
from revealed.envs.shopping.browsing_history import History
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import Hazard, fit_hazard
from revealed.irl.shopping.browsing.terms import KEPT_DRAWS
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.logs.events import ShoppingLog, counted
from revealed.logs.goals import Goal, find_goal

LEAST_CONVERSIONS = 10
"""With fewer, even the conversion rate is uncertain by more than half."""
VALUE_FEATURES = {**LEAVE_FEATURES, **{name: PAGE_FEATURES[name] for name in ("log count", "share")}}
PRIOR_CONVERSIONS = 50
"""The model's own sessions count in the value function as a log with this many conversions would."""
SIMULATED_CELLS, SAMPLE_CELLS = 4_000_000, 1_200_000
"""The most clicks × pages that are simulated, and that are regressed of sessions that convert and of the rest."""


class Sessions(NamedTuple):
    """Clicks [event], the sessions' ``lengths``, and whether the goal is ``met`` at each click."""

    clicks: IntArray
    lengths: IntArray
    met: BoolArray

    @property
    def times_met(self) -> IntArray:
        """Indexed [session]."""
        return np.add.reduceat(self.met, np.cumsum(self.lengths) - self.lengths, dtype=np.int64)

    def outlook(self, is_page: bool) -> tuple[BoolArray, BoolArray]:
        """Mark the clicks after which the goal is yet to be met for the first time, and those after which it is met.

        An event follows the view that it marks, while a page is met by the view itself.
        """
        times = self.times_met
        so_far: IntArray = np.cumsum(self.met) - np.repeat(np.cumsum(times) - times, self.lengths)
        so_far -= self.met & (not is_page)
        return so_far == 0, so_far < np.repeat(times, self.lengths)

    def states(self, pages: tuple[str, ...]) -> History:
        """Return the state after each click."""
        clicks = self.clicks.astype(np.int64)
        return replay(pages, clicks, self.lengths).after(clicks)

    def case_control(self, clicks: int, rng: np.random.Generator) -> tuple[Self, FloatArray]:
        """Sample about this many ``clicks`` of sessions that convert, and of the rest; with each click's weight."""
        converts = (self.times_met > 0).astype(int)
        share = np.minimum(clicks / np.bincount(converts, self.lengths, 2).clip(1), 1)[converts]
        kept = rng.random(len(share)) < share
        rows = np.repeat(kept, self.lengths)
        sample = type(self)(self.clicks[rows], self.lengths[kept], self.met[rows])
        return sample, np.repeat(1 / share[kept], sample.lengths)


@storable()
@dataclass(frozen=True, eq=False)
class FittedGoal:
    """A page is met at each of its views. An event follows a view of some ``pages``, with log odds of ``terms``."""

    name: str
    rate: float
    """The share of the log's sessions that meet it."""
    pages: BoolArray
    terms: dict[str, FloatArray]
    """Coefficients of the features that leaving has; empty for a page."""
    deviations: dict[str, FloatArray]
    """Posterior draws less ``terms``, indexed [draw, column]."""
    revenue: float | None
    """The mean over the sessions that convert, if the log has any."""
    revenue_error: float
    values: list[dict[str, FloatArray]]
    """Coefficients of ``VALUE_FEATURES`` for the log odds of meeting the goal later: first, and again."""
    by_page: FloatArray
    """The share of each page's views, up to a session's conversion, that a conversion follows: a trivial predictor."""

    @property
    def is_page(self) -> bool:
        return not self.terms

    def hazard(self, history: History, draw: int | None = None, scale: float = 1.0) -> FloatArray:
        """Return the chance that the current view meets the goal; with ``scale`` times a ``draw`` of the terms."""
        hazard = np.append(self.pages, False)[history.current].astype(float)
        if self.terms and len(rows := np.flatnonzero(hazard)):
            terms = self.terms
            if draw is not None:
                terms = {name: values + scale * self.deviations[name][draw] for name, values in terms.items()}
            hazard[rows] = expit(log_odds(terms, history[rows]))
        return hazard

    def chances(self, history: History, unmet: BoolArray) -> FloatArray:
        """Return the chance that the goal is met after each state, in which it is so far ``unmet`` or not."""
        chances = np.empty(len(history))
        for terms, rows in zip(self.values, map(np.flatnonzero, (unmet, ~unmet)), strict=True):
            chances[rows] = expit(log_odds(terms, history[rows], VALUE_FEATURES))
        return chances


def checked_goal(log: ShoppingLog, name: str) -> Goal:
    """Find the goal in ``log``, and refuse one of which nothing can be said."""
    goal = find_goal(log, name)
    sessions = Sessions(log.clicks, log.lengths, goal.reached)
    conversions = int(np.count_nonzero(sessions.times_met))
    if conversions < LEAST_CONVERSIONS:
        raise ValueError(
            f"The goal {goal.name!r} occurs in only {counted(conversions, 'session')} of {len(log.lengths):,}, and "
            f"at least {LEAST_CONVERSIONS} are needed to say anything about it. Add more days, or choose an "
            "earlier step, such as the cart."
        )
    if not sessions.outlook(goal.kind == "page")[0].any():
        raise ValueError(
            f"Every session starts on the goal {goal.name!r}, so nothing leads to it. Choose a later page."
        )
    return goal


def fit_goal(log: ShoppingLog, name: str, estimate: SiteEstimate) -> FittedGoal:
    """Fit the goal called ``name`` to ``log``, of which ``estimate`` is the fit."""
    log, rng, pages = without_crawlers(log), np.random.default_rng(0), len(estimate.model.pages)
    found = checked_goal(log, name)
    real, is_page = Sessions(log.clicks, log.lengths, found.reached), found.kind == "page"
    (unmet, ahead), converts = real.outlook(is_page), real.times_met > 0
    where = np.bincount(log.clicks[real.met], minlength=pages) > 0
    sample, weights = real.case_control(SAMPLE_CELLS // pages, rng)
    hazard = None
    if not is_page:
        rows = np.flatnonzero(sample.outlook(is_page)[0] & where[sample.clicks])
        hazard = fit_hazard(sample.states(log.pages)[rows], sample.met[rows], weights[rows], KEPT_DRAWS, rng)
    revenue = found.revenue[converts] if found.revenue is not None and found.revenue.any() else None
    views, followed = (np.bincount(log.clicks[rows], minlength=pages) for rows in (unmet, unmet & ahead))
    goal = FittedGoal(
        name=found.name,
        rate=float(converts.mean()),
        pages=where,
        terms=hazard.terms if hazard else {},
        deviations=hazard.deviations if hazard else {},
        revenue=None if revenue is None else float(revenue.mean()),
        revenue_error=0.0 if revenue is None else float(revenue.std(ddof=1) / np.sqrt(len(revenue))),
        values=[],
        by_page=(followed + followed.sum() / views.sum()) / (views + 1),
    )
    values = _value_functions(goal, estimate, real, sample, weights, rng)
    if not all(each.converged for each in (*values, hazard) if each):
        warnings.warn(
            "Newton's method ran out of steps for the goal, so its chances are rough.", StoppedShort, 2
        )
    return replace(goal, values=[each.terms for each in values])


def _value_functions(
    goal: FittedGoal,
    estimate: SiteEstimate,
    real: Sessions,
    sample: Sessions,
    weights: FloatArray,
    rng: np.random.Generator,
) -> list[Hazard]:
    """Evaluate the visitors' policy by Monte Carlo: regress what followed each state on its features.

    The model's own sessions are the prior, which decides where conversions are few. The log's correct it where they
    are many, since the errors of a model of single clicks add up over the twenty that a purchase takes.
    """
    pages, conversions = estimate.model.pages, np.count_nonzero(real.times_met)
    count = round(min(SIMULATED_CELLS / len(pages) / real.lengths.mean(), 10 * len(real.lengths)))
    clicks, lengths = browse(
        estimate.model.site, estimate.draw(count, rng), np.full(count, estimate.longest), rng
    )
    simulated = Sessions(clicks, lengths, goal.pages[clicks])
    if not goal.is_page:
        simulated = simulated._replace(met=rng.random(len(clicks)) < goal.hazard(simulated.states(pages)))
    prior, counts = simulated.case_control(SAMPLE_CELLS // len(pages) // 2, rng)
    # Weigh them to the log's conversion rate.
    converts = np.repeat(prior.times_met > 0, prior.lengths).astype(int)
    wanted = np.array([len(real.lengths) - conversions, conversions]) * PRIOR_CONVERSIONS / conversions
    counts *= (wanted / np.bincount(simulated.times_met > 0, minlength=2).clip(1))[converts]

    both = Sessions._make(np.concatenate(pair) for pair in zip(sample, prior, strict=True))
    states, (unmet, ahead) = both.states(pages), both.outlook(goal.is_page)
    # The rows of one session share their outcome, so together they count as about the root of their number.
    counts = np.append(weights, counts) / np.sqrt(
        max((unmet & ahead).sum() / np.count_nonzero(both.times_met), 1)
    )
    return [
        fit_hazard(states[rows], ahead[rows], counts[rows], 1, rng, VALUE_FEATURES)
        for rows in map(np.flatnonzero, (unmet, ~unmet))
    ]
