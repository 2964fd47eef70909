"""A goal as the model sees it: when it is met, what it earns, and how likely it is from a state (docs/goals.md)."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from revealed.agents.shopping.browsing import browse
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import StoppedShort
from revealed.core.storable import storable
from revealed.envs.shopping.browsing_features import LEAVE_TERMS, log_odds
from revealed.envs.shopping.browsing_history import History
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import INTENT, KEPT_DRAWS, Hazard, fit_hazard
from revealed.irl.shopping.browsing.sessions import Journeys
from revealed.irl.shopping.crawlers import usual_sessions, without_crawlers
from revealed.logs.events import ShoppingLog, counted
from revealed.logs.goals import Goal, find_goal

LEAST_CONVERSIONS = 10
"""With fewer, even the conversion rate is uncertain by more than half."""
VALUE_TERMS = (*LEAVE_TERMS, "log count", "share")
PRIOR_CONVERSIONS = 50
"""The model's own sessions count in the value function as a log with this many conversions would."""
SIMULATED_CELLS, SAMPLE_CELLS = 4_000_000, 1_200_000
"""The most clicks × pages that are simulated, and that are regressed of sessions that convert and of the rest."""


@storable()
@dataclass(frozen=True, eq=False)
class FittedGoal:
    """A page is met at each of its views. An event follows a view of some ``pages``, with log odds of ``terms``."""

    name: str
    rate: float
    """The share of the log's sessions that meet it."""
    pages: BoolArray
    terms: dict[str, FloatArray]
    """Coefficients of the features that leaving has, and of any intents; empty for a page."""
    deviations: dict[str, FloatArray]
    """Posterior draws less ``terms``, indexed [draw, column]."""
    revenue: float | None
    """The mean over the sessions that convert, if the log has any."""
    revenue_error: float
    values: list[dict[str, FloatArray]]
    """Coefficients of ``VALUE_TERMS`` for the log odds of meeting the goal later: first, and again."""
    by_page: FloatArray
    """The share of each page's views, up to a session's conversion, that a conversion follows: a trivial predictor."""

    def hazard(self, history: History, intents: IntArray, draw: int = 0, scale: float = 0.0) -> FloatArray:
        """Return the chance that the current view meets the goal; with ``scale`` times a ``draw`` of the terms."""
        hazard = np.append(self.pages, 0.0)[history.current]
        if self.terms and len(rows := np.flatnonzero(hazard)):
            terms = {
                name: values + scale * self.deviations[name][draw] for name, values in self.terms.items()
            }
            added = np.append(0, terms.pop(INTENT, ()))
            hazard[rows] = expit(log_odds(terms, history[rows]) + added.take(intents[rows], mode="clip"))
        return hazard

    def chances(self, history: History, unmet: BoolArray) -> FloatArray:
        """Return the chance that the goal is met after each state, in which it is so far ``unmet`` or not."""
        chances = np.empty(len(history))
        for terms, rows in zip(self.values, (unmet, ~unmet), strict=True):
            chances[rows] = expit(log_odds(terms, history[rows]))
        return chances


def checked_goal(log: ShoppingLog, name: str) -> tuple[Goal, Journeys]:
    """Find the goal in ``log``, with the sessions' ways to it. Refuse one of which nothing can be said."""
    goal = find_goal(log, name)
    real = Journeys(log.pages, log.clicks, log.lengths, goal.reached, goal.kind == "page")
    if (conversions := int(real.converts.sum())) < LEAST_CONVERSIONS:
        raise ValueError(
            f"The goal {goal.name!r} occurs in only {counted(conversions, 'session')} of {len(log.lengths):,}, and "
            f"at least {LEAST_CONVERSIONS} are needed to say anything about it. Add more days, or choose an "
            "earlier step, such as the cart."
        )
    if not real.outlook[0].any():
        raise ValueError(
            f"Every session starts on the goal {goal.name!r}, so nothing leads to it. Choose a later page."
        )
    return goal, real


def fit_goal(
    log: ShoppingLog, name: str, estimate: SiteEstimate, intent_chances: Callable[[], Any]
) -> tuple[FittedGoal, FloatArray]:
    """Fit the goal called ``name`` to ``log``, of which ``estimate`` is the fit. Also give ``Intents.conversion``."""
    (found, real), rng = checked_goal(without_crawlers(log), name), np.random.default_rng(0)
    where, event = np.isin(np.arange(len(real.pages)), real.clicks[real.met]), Hazard({}, {})
    sample, weights, sampled = real.case_control(SAMPLE_CELLS, rng)
    if not real.is_page:
        rows = sample.outlook[0] & where[sample.clicks]
        beliefs = None
        if estimate.switching:
            kept = usual_sessions(log).repeat(log.lengths)
            before = intent_chances()["chance"].to_numpy().reshape(len(log), -1)[kept][sampled][rows]
            beliefs = np.einsum("sy,syz->sz", before, estimate.switching.chances[sample.clicks[rows]])
        event = fit_hazard(sample.states[rows], sample.met[rows], weights[rows], rng, beliefs=beliefs)
    revenue = found.revenue[real.converts] if found.revenue is not None and found.revenue.any() else None
    views, followed = real.page_counts()
    goal = FittedGoal(
        name=found.name,
        rate=float(real.converts.mean()),
        pages=where,
        terms=event.terms,
        deviations={name: draws[:KEPT_DRAWS] for name, draws in event.deviations.items()},
        revenue=None if revenue is None else float(revenue.mean()),
        revenue_error=0.0 if revenue is None else float(revenue.std(ddof=1) / np.sqrt(len(revenue))),
        values=[],
        by_page=(followed + followed.sum() / views.sum()) / (views + 1),
    )

    # Evaluate the visitors' policy by Monte Carlo: regress what followed each state on its features.
    played, intents = _model_sessions(goal, estimate, real, rng)
    prior, counts = _as_prior(played, goal.rate, rng)
    joined: dict[str, Any] = {
        key: np.append(getattr(sample, key), getattr(prior, key)) for key in ("clicks", "lengths", "met")
    }
    both = replace(sample, **joined)
    unmet, ahead = both.outlook
    # The rows of one session share their outcome, so together they count as about the root of their number.
    counts = np.append(weights, counts) / np.sqrt(max((unmet & ahead).sum() / both.converts.sum(), 1))
    values = [
        fit_hazard(both.states[rows], ahead[rows], counts[rows], rng, VALUE_TERMS) for rows in (unmet, ~unmet)
    ]
    if not all(each.converged for each in (*values, event)):
        warnings.warn(
            "Newton's method ran out of steps for the goal, so its chances are rough.", StoppedShort, 2
        )
    first, count = intents[np.cumsum(played.lengths) - played.lengths], estimate.layout.intents
    started, converted = (np.bincount(first, each, count) for each in (None, played.converts))
    met = np.bincount(intents, played.met, count)
    conversion = np.column_stack([converted / started.clip(1), met / max(met.sum(), 1)])
    return replace(goal, values=[each.terms for each in values]), conversion


def _model_sessions(
    goal: FittedGoal, estimate: SiteEstimate, real: Journeys, rng: np.random.Generator
) -> tuple[Journeys, IntArray]:
    """Simulate sessions, and give the intent of each click."""
    count = round(min(SIMULATED_CELLS / len(real.pages) / real.lengths.mean(), 10 * len(real.lengths)))
    clicks, lengths, intents = browse(
        estimate.twin_site, estimate.draw_sessions(count, rng), np.full(count, estimate.longest), rng
    )
    played = replace(real, clicks=clicks, lengths=lengths, met=goal.pages[clicks])
    if goal.terms:
        hazard = goal.hazard(played.states, estimate.twin_site.chain.draw(clicks, intents, rng))
        played = replace(played, met=rng.random(len(clicks)) < hazard)
    return played, intents


def _as_prior(played: Journeys, rate: float, rng: np.random.Generator) -> tuple[Journeys, FloatArray]:
    """Sample simulated sessions as the value function's prior, and weigh their clicks to the log's conversion ``rate``.

    They decide where conversions are few. The log's correct them where there are many, since the errors of a model of
    single clicks add up over the twenty that a purchase takes.
    """
    prior, counts, _ = played.case_control(SAMPLE_CELLS // 2, rng)
    wanted = (
        PRIOR_CONVERSIONS * np.array([1 / rate - 1, 1]) / np.bincount(played.converts, minlength=2).clip(1)
    )
    return prior, counts * wanted[prior.converts.astype(int)].repeat(prior.lengths)
