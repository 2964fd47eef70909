"""What a change to a browsing site would do, with intervals (docs/goals.md, "How a what-if is computed").

The site before and after the change are both estimated from the *same* sessions, by their likelihood ratios. So the
noise shrinks with the change, and a factor of 1 changes exactly nothing. The same sessions are then weighed again
under posterior draws of the fit, each scaled down to a small step: the delta method, by finite differences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from revealed.agents.shopping.browsing_policy import BrowsingPolicy
from revealed.core.arrays import FloatArray
from revealed.experiments.goals.flows import UNTIL_GOAL, VIEWS, Decisions, expected_views, goal_values
from revealed.experiments.goals.simulator import Simulator

ALL_PAGES, CONVERSIONS, REVENUE = "(all pages)", "(conversions)", "(revenue)"
STEP = 0.02
"""Of the finite differences, in posterior standard deviations."""
LEAST_PARTS = 8
"""Of a simulation, whose differences show its noise."""
REPLAYED_CELLS = 700_000
"""The decisions × pages that are weighed under each draw."""


class Change(NamedTuple):
    """``page``, or the link to it from ``source``, becomes ``factor`` times as attractive."""

    page: str
    factor: float
    source: str | None = None

    def __str__(self) -> str:
        what = f"“{self.page}”" if self.source is None else f"the link from “{self.source}” to “{self.page}”"
        return f"{what} were {self.factor:g} times as attractive"

    def odds(self, pages: Sequence[str]) -> FloatArray:
        """Return the factor on the odds of each action, indexed [source, action]."""
        odds = np.ones((len(pages) + 1,) * 2)
        odds[slice(None) if self.source is None else pages.index(self.source), pages.index(self.page)] = (
            self.factor
        )
        return odds


def forecast(
    simulator: Simulator, change: Change, *, sessions: int | None = None, intervals: bool = True
) -> pd.DataFrame:
    """Return ``change_table`` for one change of any size. Half of the ``sessions`` are played on the changed site."""
    return _forecasts(simulator, [change], sessions or simulator.sessions, True, intervals)[0]


def forecast_small(simulator: Simulator, changes: Sequence[Change]) -> list[pd.DataFrame]:
    """Return the same for several changes at once, which are small enough for the unchanged site's sessions."""
    return _forecasts(simulator, changes, simulator.sessions, False, True)


def change_table(
    rows: Sequence[str], before: FloatArray, change: FloatArray, variance: FloatArray, draws: int
) -> pd.DataFrame:
    """Return ``before, after, change``, and the change's ``standard_error`` and 90% interval, indexed [page]."""
    error = np.sqrt(variance)
    reach = stdtrit(max(draws, 7), 0.95) * error
    columns = {"before": before, "after": before + change, "change": change, "standard_error": error}
    return pd.DataFrame(
        columns | {"lower": change - reach, "upper": change + reach}, pd.Index(rows, name="page")
    )


def _forecasts(
    simulator: Simulator, changes: Sequence[Change], sessions: int, played: bool, intervals: bool
) -> list[pd.DataFrame]:
    site, goal, deviations = simulator.site, simulator.goal, simulator.deviations if intervals else ()
    odds = [np.ones((len(site.pages) + 1,) * 2), *(change.odds(site.pages) for change in changes)]
    sites = [site, *(site.scaled(page, factor, source=source) for page, factor, source in changes if played)]
    nearby = [BrowsingPolicy(site.plus(doubt.terms, STEP)) for doubt in deviations]
    share = REPLAYED_CELLS / (sessions * simulator.session_cells)

    def work(weights: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return the flows [version, ...] at the estimate, and those [draw, version, ...] of fewer sessions."""
        part = Decisions.simulate(sites, weights, rng)
        chances, hazard = part.chances(simulator.policy), simulator.hazard(part.states)
        proposal, ones = part.proposal(chances, odds[: len(sites)]), np.ones(len(part.starts))
        flows = np.array([part.flows(chances, each, proposal, hazard, ones) for each in odds])
        if not deviations:
            return flows, flows[None]
        kept = _inclusion(part, chances[:, :-1] @ goal.pages if goal else 0 * hazard, share)
        rows = np.flatnonzero((rng.random(len(kept)) < kept)[part.session])
        some, proposal = part.take(rows), proposal[rows]
        tastes = some.preference - part.preference[part.starts].mean(axis=0)
        tastes -= tastes.mean(axis=1, keepdims=True)
        versions = [(chances[rows], hazard[rows])] + [
            (
                some.chances(policy, some.preference + STEP * doubt.log_spread * tastes),
                simulator.hazard(some.states, draw, STEP),
            )
            for draw, (policy, doubt) in enumerate(zip(nearby, deviations, strict=True))
        ]
        return flows, np.array(
            [[some.flows(p, each, proposal, h, 1 / kept) for each in odds] for p, h in versions]
        )

    parts, replayed = [], np.zeros(1)
    for flows, draws in simulator.in_parts(sessions, work, len(sites), LEAST_PARTS if intervals else 1):
        parts.append(flows)
        replayed = replayed + draws
    total, before = np.sum(parts, axis=0), _outcomes(simulator.survey.flows)
    estimate = _outcomes(total)
    change = before * (
        estimate[1:] / np.maximum(estimate[0], 1e-300) - 1
    )  # so that all tables share `before`
    change[:, -2] = change[:, :-2].sum(axis=1)
    noise = (len(parts) - 1) * _changes(total - np.array(parts)).var(axis=0)  # the jackknife
    under = _changes(replayed)
    variance = noise + (((under[1:] - under[0]) / STEP) ** 2).sum(axis=0) / max(len(deviations), 1)

    rows = [*site.pages, ALL_PAGES, *([CONVERSIONS] if goal else [])]
    if goal and goal.revenue is not None:
        rows.append(REVENUE)
        variance = np.column_stack(
            [variance, goal.revenue**2 * variance[:, -1] + (goal.revenue_error * change[:, -1]) ** 2]
        )
        before = np.append(before, goal.revenue * before[-1])
        change = np.column_stack([change, goal.revenue * change[:, -1]])
    shown = slice(len(rows))
    return [
        change_table(rows, before[shown], each[shown], doubt[shown], len(deviations))
        for each, doubt in zip(change, variance, strict=True)
    ]


def _inclusion(part: Decisions, near_goal: FloatArray, share: float) -> FloatArray:
    """Return each session's chance of being replayed, so that about this ``share`` of the rows are.

    Long sessions, and those that come near the goal, weigh most in the answer. So more are kept, and count for less.
    """
    lengths, near = np.bincount(part.session), np.bincount(part.session, near_goal)
    size = lengths / lengths.mean() + 0.5 * near / max(near.mean(), 1e-300)
    scale = share * lengths.sum() / (size @ lengths)
    for _ in range(3):  # what the largest cannot use goes to the rest
        scale *= min(share, 1) * lengths.sum() / (np.minimum(scale * size, 1) @ lengths)
    return np.asarray(np.minimum(scale * size, 1))


def _outcomes(flows: FloatArray) -> FloatArray:
    """Return each page's views, their total, and the conversion rate, from ``flows`` [..., table, source, action]."""
    views = expected_views(flows[..., VIEWS, :, :])
    conversion = goal_values(flows[..., UNTIL_GOAL, :, :])[..., -1:]
    return np.concatenate([views, views.sum(axis=-1, keepdims=True), conversion], axis=-1)


def _changes(flows: FloatArray) -> FloatArray:
    """Return each version's outcomes less the first's, from ``flows`` [draw, version, ...]."""
    outcomes = _outcomes(flows)
    return outcomes[:, 1:] - outcomes[:, :1]
