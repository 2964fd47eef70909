"""``fit shopping --goal``: the funnel, what each page is worth, and which links to improve (docs/goals.md)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.progress import Progress, silent
from revealed.experiments.goals.changes import BYPASS, LEAST_CLICKS, Change, why_not_bypassed
from revealed.experiments.goals.forecast import CONVERSIONS, REVENUE, forecast, forecast_small
from revealed.experiments.goals.simulator import Simulator, Survey, simulator_of
from revealed.experiments.goals.traffic import moves, rate_interval
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.browsing.goal import FittedGoal, checked_goal
from revealed.irl.shopping.browsing.sessions import Journeys, viewed
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit

FUNNEL_SHARE, MOST_STEPS = 0.7, 6
"""A step of the funnel comes before the next in this share of conversions."""
LANDING_SHARE = 0.5
"""A page is no step if this share of the sessions that reach it start there. The rest came in by another door."""
MOST_REMOVED, REMOVAL_SIZE = 20, 0.25
"""The most pages whose removal is simulated, and the size of each simulation over the usual."""
MOST_LOST = 5
"""Bypassing is simulated for the funnel's steps, and for so many pages whose removal loses most."""
LINKS, SHORTLIST, LINK_FACTOR = 6, 12, 1.25
"""So many links are given, with any that tie with the best, of so many that are forecast as this many times as
attractive."""
LINK_SIZE = 2
"""The size of their simulation over the usual, since it is their differences that are ranked."""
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
    step before that goes on to this one, as ``real_step`` and ``twin_step``."""
    pages: pd.DataFrame
    """Indexed [page], best first: the ``real`` and ``twin`` chance of the goal after a view of it, the ``views`` behind
    the first, the share of conversions ``lost`` without it, and the share gained if it is ``bypassed``."""
    links: pd.DataFrame
    """Indexed [(source, page)], best first: the ``gain`` in the conversion rate if the link were 1.25 times as
    attractive, from ``lower`` to ``upper``, and in ``revenue`` a session. An A/B test needs ``test_sessions`` in each
    arm that reach the source, which takes ``test_traffic`` sessions of the whole site, or ``test_traffic_upper`` if
    the gain is ``lower``. ``tied`` marks the links that no other clearly beats."""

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
    log, simulator = without_crawlers(fit.log), simulator_of(fit).on(fit.estimate.twin_site, seed)
    found, real = checked_goal(log, goal.name)
    steps = _steps(real)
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
        funnel=_funnel(real, simulator.survey, steps, goal.name),
        pages=_page_values(real, simulator, steps, progress),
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
        return np.inf
    null, alternative = np.sqrt(2 * mean * (1 - mean)), np.sqrt(rate * (1 - rate) + other * (1 - other))
    return float(
        np.ceil(
            design_effect * ((ndtri(1 - SIGNIFICANCE / 2) * null + ndtri(POWER) * alternative) / gain) ** 2
        )
    )


def tied_with_best(gains: FloatArray, covariance: FloatArray, level: float) -> BoolArray:
    """Mark the ``gains`` that may be the greatest. The true best is among them with a chance of at least ``level``.

    This is subset selection (Gupta, 1965), by Bonferroni's bound: a gain is out if any other clearly exceeds it.
    """
    if len(gains) < 2:
        return np.ones(len(gains), bool)
    errors = np.sqrt((np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance).clip(0))
    return np.asarray(
        (gains - gains[:, None] <= ndtri(1 - (1 - level) / (len(gains) - 1)) * errors).all(axis=1)
    )


def _steps(real: Journeys) -> list[int]:
    """Work back from the goal. Each step is the least reached page that usually comes before the last found."""
    reach = viewed(real).mean(axis=0)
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


def _funnel(real: Journeys, twin: Survey, pages: list[int], goal: str) -> pd.DataFrame:
    reached = {
        name: np.column_stack([each.lengths > 0, viewed(each)[:, pages], each.converts])
        for name, each in {"real": real, "twin": twin}.items()
    }
    names = ["(all sessions)", *(real.pages[page] for page in pages), goal]
    columns = {"sessions": reached["real"].sum(axis=0), "real": reached["real"].mean(axis=0)}
    columns["twin"] = [1, *twin.reach[pages], twin.outcomes[-1]]
    for name, each in reached.items():
        columns[f"{name}_step"] = [
            np.nan,
            *(each[:, :-1] & each[:, 1:]).sum(axis=0) / each[:, :-1].sum(axis=0).clip(1),
        ]
    return pd.DataFrame(columns, pd.Index(names, name="step"))


def _page_values(real: Journeys, simulator: Simulator, steps: list[int], progress: Progress) -> pd.DataFrame:
    index = pd.Index(real.pages, name="page")
    views, followed, in_twin, followed_in_twin = (
        pd.Series(counts, index) for counts in (*real.page_counts(), *simulator.survey.page_counts())
    )

    def gains(changes: list[Change], stage: str) -> pd.Series:
        found, size = pd.Series(np.nan, index), round(REMOVAL_SIZE * simulator.sessions)
        for done, change in enumerate(changes, 1):
            answer = forecast(simulator, change, sessions=size, intervals=False).loc[CONVERSIONS]
            found[change.page] = answer["change"] / max(answer["before"], 1e-300)
            progress(stage, done, len(changes))
        return found

    removed = followed[views > 0].nlargest(MOST_REMOVED).index
    lost = -gains([Change(page, 0) for page in removed], "Removing each page in turn")
    goal_pages = np.unique(real.clicks[real.met])
    wanted = index[steps].union(lost.drop(index[goal_pages]).nlargest(MOST_LOST).index)
    bypasses = [Change(page, BYPASS) for page in wanted if not why_not_bypassed(page, real, goal_pages)]
    table = pd.DataFrame(
        {"views": views, "real": followed / views, "twin": followed_in_twin / in_twin, "lost": lost}
    ).assign(bypassed=gains(bypasses, "Bypassing each step in turn"))
    return table[views > 0].sort_values("real", ascending=False, kind="stable")


def _best_links(real: Journeys, simulator: Simulator, design_effect: float) -> pd.DataFrame:
    """Shortlist links by the policy gradient, then forecast each. A test counts only sessions that reach its source."""
    pages, slopes = real.pages, simulator.survey.link_slopes
    used = moves(real)[:-1, :-1] >= LEAST_CLICKS
    links = sorted(
        ((source, page) for source, page in np.argwhere(used & (slopes > 0)) if source != page),
        key=slopes.item,
        reverse=True,
    )[:SHORTLIST]
    changes = [Change(pages[page], LINK_FACTOR, pages[source]) for source, page in links]
    answers, covariance = (
        forecast_small(simulator, changes, LINK_SIZE * simulator.sessions)
        if links
        else ([], np.zeros((0, 0)))
    )
    passed, rows = viewed(real, real.outlook[0]), []
    for (source, page), answer in zip(links, answers, strict=True):
        gain, lower, upper = answer.loc[CONVERSIONS, ["change", "lower", "upper"]]
        exposed = max(passed[:, source].mean(), 1 / len(passed))
        rate = (real.converts & passed[:, source]).mean() / exposed
        sizes = np.array([ab_test_size(rate, each / exposed, design_effect) for each in (gain, lower)])
        revenue, traffic = answer["change"].get(REVENUE, np.nan), np.ceil(2 * sizes / exposed)
        rows.append((pages[source], pages[page], gain, lower, upper, revenue, sizes[0], *traffic))
    columns = ["gain", "lower", "upper", "revenue", "test_sessions", "test_traffic", "test_traffic_upper"]
    table = (
        pd.DataFrame(rows, columns=["source", "page", *columns]).set_index(["source", "page"]).astype(float)
    )
    table["tied"] = tied_with_best(table["gain"].to_numpy(), covariance, simulator.interval)
    table = table[table["gain"] > 0].sort_values("gain", ascending=False)
    return table[table["tied"] | (np.arange(len(table)) < LINKS)]
