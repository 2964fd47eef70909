"""What a change to a browsing site would do, with intervals (docs/goals.md, "How a what-if is computed").

The site before and after the change are both estimated from the *same* sessions, by their likelihood ratios. So the
noise shrinks with the change, and a factor of 1 changes exactly nothing. The same sessions are then weighed again
under posterior draws of the fit, each scaled down to a small step: the delta method, by finite differences.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from revealed.agents.shopping.browsing import action_chances
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.intervals import tails
from revealed.envs.shopping.browsing import log_preference
from revealed.experiments.goals.changes import Change
from revealed.experiments.goals.flows import Rollouts, outcomes, relative_odds
from revealed.experiments.goals.simulator import Simulator

ALL_PAGES, CONVERSIONS, REVENUE = "(all pages)", "(conversions)", "(revenue)"
STEP = 0.02
"""Of the finite differences, in posterior standard deviations."""
LEAST_PARTS = 8
"""Of a simulation, whose differences show its noise."""
REPLAYED_CELLS = 700_000
"""The decisions × pages that are weighed under each draw."""


class Forecasts(NamedTuple):
    """The answers to several changes, from the same sessions and the same posterior draws."""

    tables: list[pd.DataFrame]
    """``change_table`` for each change."""
    covariance: FloatArray
    """Of the changes in the conversion rate, from the fit and the simulation's noise. Indexed [change, change]."""


def change_table(
    rows: Sequence[str],
    before: FloatArray,
    change: FloatArray,
    variance: FloatArray,
    draws: int,
    interval: float,
) -> pd.DataFrame:
    """Return ``before, after, change``, and the change's ``standard_error`` and ``interval``, indexed [page]."""
    error = np.sqrt(variance)
    reach = stdtrit(max(draws, 7), tails(interval)[1]) * error
    columns = {"before": before, "after": before + change, "change": change, "standard_error": error}
    return pd.DataFrame(
        columns | {"lower": change - reach, "upper": change + reach}, pd.Index(rows, name="page")
    )


def forecast(
    simulator: Simulator, change: Change, *, sessions: int | None = None, intervals: bool = True
) -> pd.DataFrame:
    """Return ``change_table`` for one change of any size. Half of the ``sessions`` are played on the changed site."""
    return forecast_small(simulator, [change], sessions, intervals, played=1).tables[0]


def forecast_small(
    simulator: Simulator,
    changes: Sequence[Change],
    sessions: int | None = None,
    intervals: bool = True,
    played: int = 0,
) -> Forecasts:
    """Forecast several changes. They must be small, unless there is one and it is ``played``."""
    site, goal, sessions = simulator.site, simulator.goal, sessions or simulator.sessions
    changed = [change.applied(site) for change in changes]
    counted = np.array([simulator.shown(), *(simulator.shown(*change.bypassed) for change in changes)])
    odds, draws = relative_odds([site, *changed]), len(simulator.deviations) * intervals
    share = REPLAYED_CELLS / (sessions * simulator.session_cells)

    def work(part: Rollouts, weights: FloatArray, rng: np.random.Generator) -> tuple[Any, Any]:
        flows = part.flows(part.chances, odds, simulator.hazard(part.states))
        return flows, _under_draws(simulator, part, weights, odds, share, rng) if draws else flows[None]

    parts, replayed = [], np.zeros(1)
    for flows, under in simulator.in_parts(work, sessions, changed[:played], LEAST_PARTS if intervals else 1):
        parts.append(flows)
        replayed = replayed + under
    total, before = np.sum(parts, axis=0), simulator.survey.outcomes
    estimate, slopes = outcomes(total, counted), _changes(replayed, counted) / STEP
    change = before * (
        estimate[1:] / np.maximum(estimate[0], 1e-300) - 1
    )  # so that all tables share `before`
    change[:, -2] = change[:, :-2].sum(axis=1)
    left_out = _changes(total - parts, counted)
    noise = (left_out - left_out.mean(axis=0)) * np.sqrt(1 - 1 / len(parts))  # the jackknife
    errors = np.concatenate([noise, (slopes - slopes[0]) / np.sqrt(max(draws, 1))])
    variance = (errors**2).sum(axis=0)

    # Revenue is the conversions times a mean that has its own error.
    worth, error = (goal.revenue or 0, goal.revenue_error) if goal else (0, 0)
    variance = np.column_stack([variance, worth**2 * variance[:, -1] + (error * change[:, -1]) ** 2])
    before, change = (np.append(each, worth * each[..., -1:], axis=-1) for each in (before, change))
    rows = [*site.pages, ALL_PAGES, CONVERSIONS, REVENUE]
    shown = len(site.pages) + 1 + bool(goal) + bool(worth)
    tables = [
        change_table(rows, before, *each, draws, simulator.interval).head(shown)
        for each in zip(change, variance, strict=True)
    ]
    return Forecasts(tables, errors[..., -1].T @ errors[..., -1])


def _under_draws(
    simulator: Simulator,
    part: Rollouts,
    weights: FloatArray,
    odds: FloatArray,
    share: float,
    rng: np.random.Generator,
) -> FloatArray:
    """Weigh about this ``share`` of the rows again: at the estimate, and then a step toward each posterior draw.

    Long sessions, and those that come near the goal, weigh most in the answer. So more of them are kept, and count for
    less (Horvitz and Thompson, 1952). Returns flows [draw, site, table, source, action].
    """
    site, lengths = simulator.site, np.bincount(part.session)
    size = lengths / lengths.mean()
    if simulator.goal:
        near = np.bincount(part.session, part.chances[:, :-1] @ simulator.goal.pages)
        size += 0.5 * near / max(near.mean(), 1e-300)
    inclusion = np.minimum(size * share * lengths.sum() / (size @ lengths), 1)
    kept = rng.random(len(lengths)) < inclusion
    rows = kept[part.session]
    some = Rollouts(part.states[rows], part.actions[rows], part.chances[rows], part.odds)
    everyone, features = log_preference(weights), site.model_matrix(some.states)
    preference = everyone[part.session[rows] % len(weights)]
    tastes = preference - everyone.mean(axis=0)
    tastes -= tastes.mean(axis=1, keepdims=True)

    def flows(draw: int, step: float) -> FloatArray:
        terms, log_spread = simulator.deviations[draw]
        utilities = features @ (site.coefficients + step * terms.coefficients)
        chances = action_chances(
            site, utilities, preference + step * log_spread * tastes, some.states, site.longest
        )
        return some.flows(chances, odds, simulator.hazard(some.states, draw, step), 1 / inclusion[kept])

    return np.array([flows(0, 0), *(flows(draw, STEP) for draw in range(len(simulator.deviations)))])


def _changes(flows: FloatArray, shown: BoolArray) -> FloatArray:
    """Return each changed site's outcomes less the unchanged one's, from ``flows`` [draw, site, ...]."""
    found = outcomes(flows, shown)
    return found[:, 1:] - found[:, :1]
