"""``fit shopping --goal``: the funnel, what each page is worth, and which links to improve (docs/goals.md)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.experiments.goals.correction import corrected_simulator
from revealed.experiments.goals.forecast import CONVERSIONS, REVENUE, Change, forecast, forecast_small
from revealed.experiments.goals.simulator import Simulator, Survey
from revealed.experiments.goals.traffic import moves, rate_interval
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.browsing.goal import FittedGoal, checked_goal
from revealed.irl.shopping.browsing.sessions import Journeys
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit

FUNNEL_SHARE, MOST_STEPS = 0.7, 6
"""A step of the funnel comes before the next in this share of conversions."""
LANDING_SHARE = 0.5
"""A page is no step if this share of the sessions that reach it start there. The rest came in by another door."""
MOST_REMOVED, REMOVAL_SIZE = 20, 0.25
"""The most pages whose removal is simulated, and the size of each simulation over the usual."""
LINKS, LEAST_LINK_CLICKS, LINK_FACTOR = 6, 10, 1.25
"""So many links are forecast, of those with this many clicks in the log, as this many times as attractive."""
SIGNIFICANCE, POWER = 0.05, 0.8
"""Of the two-sided A/B test whose size is given."""


@dataclass(frozen=True, eq=False, repr=False)
class GoalAnalysis:
    """What a log and its twin say about a goal. Rates are shares of sessions."""

    goal: str
    sessions: int
    conversions: int
    interval: tuple[float, float]
    """Of the log's conversion rate."""
    level: float
    """Of every interval: the fit's."""
    twin_rate: float
    revenue: float | None
    """The log's total, if it has any."""
    currency: str | None
    """Of every amount, if the log names one."""
    funnel: pd.DataFrame
    """Indexed [step], from all sessions to the goal: ``sessions``, ``real`` and ``twin`` reach, and the share of the
    step before that goes on to this one, as ``real_step`` and ``twin_step``. The twin is tuned to the log's reach, so
    the test of the model is ``uncorrected``: the reach by the fitted terms alone."""
    pages: pd.DataFrame
    """Indexed [page], best first: the ``real`` and ``twin`` chance of the goal after a view of it, the ``views`` behind
    the first, and the share of conversions ``lost`` without it."""
    links: pd.DataFrame
    """Indexed [(source, page)], best first: the ``gain`` in the conversion rate if the link were 1.25 times as
    attractive, from ``lower`` to ``upper``, and in ``revenue`` a session. An A/B test needs ``test_sessions`` in each
    arm that reach the source, which takes ``test_traffic`` sessions of the whole site."""

    @property
    def rate(self) -> float:
        return self.conversions / self.sessions

    def __repr__(self) -> str:
        head = (
            f"{self.rate:.2%} of {self.sessions:,} sessions reach {self.goal!r} (twin: {self.twin_rate:.2%})."
        )
        return "\n\n".join(
            [head, *(table.round(4).to_string() for table in (self.funnel, self.pages, self.links))]
        )

    def summary(self) -> dict[str, Any]:
        conversion = {
            "real": self.rate,
            "lower": self.interval[0],
            "upper": self.interval[1],
            "twin": self.twin_rate,
        }
        tables = {name: getattr(self, name).reset_index() for name in ("funnel", "pages", "links")}
        counts = {name: getattr(self, name) for name in ("sessions", "conversions", "revenue", "currency")}
        return {"name": self.goal, **counts, "conversion": conversion, **tables, "link_factor": LINK_FACTOR}


def analyse_goal(fit: ShoppingFit, *, seed: int = 0, progress: Progress = silent) -> GoalAnalysis:
    """Compare the log of a fit with its twin on the fit's goal, and ask the twin what would change it.

    Args:
        fit: A result of ``fit_shopping(...).with_goal(name)``.
        seed: Of the simulations.
        progress: Told how each stage is going.
    """
    fit, goal = fit_and_goal(fit)
    log, corrected = without_crawlers(fit.log), corrected_simulator(fit)
    simulator = corrected.on(corrected.site, seed)
    (found, real), plain = checked_goal(log, goal.name), replace(simulator, site=fit.model.site, goal=goal)
    lower, upper, design_effect = rate_interval(
        real.converts, log.session_person, np.ones(len(log.lengths)), fit.interval
    )
    return GoalAnalysis(
        goal=goal.name,
        sessions=len(log.lengths),
        conversions=int(real.converts.sum()),
        interval=(lower, upper),
        level=fit.interval,
        twin_rate=simulator.survey.outcomes[-1],
        revenue=None if found.revenue is None or goal.revenue is None else float(found.revenue.sum()),
        currency=found.currency,
        funnel=_funnel(real, simulator.survey, plain.survey, goal.name),
        pages=_page_values(real, simulator, progress),
        links=_best_links(real, simulator, design_effect),
    )


def fit_and_goal(fit: ShoppingFit) -> tuple[BrowsingFit, FittedGoal]:
    """Return ``fit`` and its goal, or refuse one that has none."""
    if not isinstance(fit, BrowsingFit) or fit.goal is None:
        raise ValueError("This fit has no goal. Fit the browsing reward, then call fit.with_goal(name).")
    return fit, fit.goal


def ab_test_size(rate: float, gain: float, design_effect: float = 1.0) -> float:
    """Return the sessions in each arm of an A/B test that tells ``rate`` from ``rate + gain``: the usual z-test's."""
    other, mean = min(rate + gain, 1.0), min(rate + gain / 2, 1.0)
    if gain <= 0:
        return np.nan
    null, alternative = np.sqrt(2 * mean * (1 - mean)), np.sqrt(rate * (1 - rate) + other * (1 - other))
    return float(
        np.ceil(
            design_effect * ((ndtri(1 - SIGNIFICANCE / 2) * null + ndtri(POWER) * alternative) / gain) ** 2
        )
    )


def _steps(real: Journeys, reach: FloatArray) -> list[int]:
    """Work back from the goal. Each step is the least reached page that usually comes before the last found."""
    rows, ends = np.flatnonzero(np.logical_and(*real.outlook)), np.cumsum(real.lengths)
    sessions, session = np.unique(np.searchsorted(ends, rows, side="right"), return_inverse=True)
    first_views = np.full((len(sessions), len(reach)), np.inf)
    np.minimum.at(first_views, (session, real.clicks[rows]), rows)
    landed = np.bincount(real.clicks[ends - real.lengths], minlength=len(reach)) / len(ends)
    steps: list[int] = []
    following, least = np.array(np.inf), real.converts.mean()
    while len(steps) < MOST_STEPS:
        precedes = (first_views < following).sum(axis=0) / max(len(sessions), 1)
        fits = (precedes >= FUNNEL_SHARE) & (reach >= least) & (reach < 1) & (landed < LANDING_SHARE * reach)
        if not fits.any():
            break
        steps.insert(0, int(np.argmin(np.where(fits, reach, np.inf))))
        following, least = first_views[:, steps[:1]], reach[steps[0]]
    return steps


def _funnel(real: Journeys, twin: Survey, uncorrected: Survey, goal: str) -> pd.DataFrame:
    pages = _steps(real, real.viewed().mean(axis=0))
    reached = {
        name: np.column_stack([each.lengths > 0, each.viewed()[:, pages], each.converts])
        for name, each in {"real": real, "twin": twin}.items()
    }
    names = ["(all sessions)", *(real.pages[page] for page in pages), goal]
    columns = {"sessions": reached["real"].sum(axis=0), "real": reached["real"].mean(axis=0)}
    for name, survey in {"twin": twin, "uncorrected": uncorrected}.items():
        columns[name] = [1, *survey.reach[pages], survey.outcomes[-1]]
    for name, each in reached.items():
        columns[f"{name}_step"] = [
            np.nan,
            *(each[:, :-1] & each[:, 1:]).sum(axis=0) / each[:, :-1].sum(axis=0).clip(1),
        ]
    return pd.DataFrame(columns, pd.Index(names, name="step"))


def _page_values(real: Journeys, simulator: Simulator, progress: Progress) -> pd.DataFrame:
    index = pd.Index(real.pages, name="page")
    views, followed, in_twin, followed_in_twin = (
        pd.Series(counts, index) for counts in (*real.page_counts(), *simulator.survey.page_counts())
    )
    lost, removed = pd.Series(np.nan, index), followed[views > 0].nlargest(MOST_REMOVED).index
    for done, page in enumerate(removed, 1):
        size = round(REMOVAL_SIZE * simulator.sessions)
        without = forecast(simulator, Change(page, 0), sessions=size, intervals=False).loc[CONVERSIONS]
        lost[page] = -without["change"] / max(without["before"], 1e-300)
        progress("Removing each page in turn", done, len(removed))
    table = pd.DataFrame(
        {"views": views, "real": followed / views, "twin": followed_in_twin / in_twin, "lost": lost}
    )
    return table[views > 0].sort_values("real", ascending=False, kind="stable")


def _best_links(real: Journeys, simulator: Simulator, design_effect: float) -> pd.DataFrame:
    """Shortlist links by the policy gradient, then forecast each. A test counts only sessions that reach its source."""
    pages, slopes = real.pages, simulator.survey.link_slopes
    used = np.argwhere(
        (moves(real.clicks, real.lengths, len(pages))[:-1, :-1] >= LEAST_LINK_CLICKS) & (slopes > 0)
    )
    links = sorted(
        ((source, page) for source, page in used if source != page), key=slopes.item, reverse=True
    )[:LINKS]
    changes = [Change(pages[page], LINK_FACTOR, pages[source]) for source, page in links]
    answers = forecast_small(simulator, changes) if links else []
    passed, rows = real.viewed(real.outlook[0]), []
    for (source, page), answer in zip(links, answers, strict=True):
        gain, lower, upper = answer.loc[CONVERSIONS, ["change", "lower", "upper"]]
        exposed = max(passed[:, source].mean(), 1 / len(passed))
        size = ab_test_size(
            (real.converts & passed[:, source]).mean() / exposed, gain / exposed, design_effect
        )
        revenue = answer["change"].get(REVENUE, np.nan)
        rows.append(
            (pages[source], pages[page], gain, lower, upper, revenue, size, np.ceil(2 * size / exposed))
        )
    columns = ["source", "page", "gain", "lower", "upper", "revenue", "test_sessions", "test_traffic"]
    table = pd.DataFrame(rows, columns=columns).set_index(["source", "page"]).astype(float)
    return table[table["gain"] > 0].sort_values("gain", ascending=False)
