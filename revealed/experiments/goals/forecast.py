"""What a change to a browsing site would do, with intervals (docs/goals.md, "How a what-if is computed").

The site before and after the change are both estimated from the *same* sessions, by their likelihood ratios. So the
noise shrinks with the change, and a factor of 1 changes exactly nothing. The same sessions are then weighed again
under posterior draws of the fit, each scaled down to a small step: the delta method, by finite differences.

The interval also spans the answers of the fits with other numbers of intents. One that the log rules out is ruled out
only for sessions like the log's, so it counts in proportion to the sessions that the change alters.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from revealed.agents.shopping.browsing import action_chances
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.intervals import critical_value, tails
from revealed.envs.shopping.browsing import log_preference
from revealed.experiments.goals.changes import Change
from revealed.experiments.goals.flows import Rollouts, altered_share, outcomes, relative_odds
from revealed.experiments.goals.simulator import Simulator

ALL_PAGES, CONVERSIONS, REVENUE = "(all pages)", "(conversions)", "(revenue)"
STEP = 0.02
"""Of the finite differences, in posterior standard deviations."""
LEAST_PARTS = 8
"""Of a simulation, whose differences show its noise."""
REPLAYED_CELLS = 700_000
"""The decisions × pages that are weighed under each draw."""
RIVAL_SIZE = 0.5
"""Of the simulation under each other account of the log, over the usual."""


class Forecasts(NamedTuple):
    """The answers to several changes, from the same sessions and the same posterior draws."""

    tables: list[pd.DataFrame]
    """``change_table`` for each change."""
    covariance: FloatArray
    """Of the changes in the conversion rate, from all that is in doubt. Indexed [change, change]."""


def change_table(
    rows: Sequence[str],
    before: FloatArray,
    change: FloatArray,
    variance: FloatArray,
    draws: int,
    interval: float,
    shifts: Any = (0.0,),
) -> pd.DataFrame:
    """Return ``before, after, change``, and the change's ``standard_error`` and ``interval``, indexed [page].

    The interval spans those about ``change`` plus each of ``shifts`` [account, page].
    """
    error = np.sqrt(variance)
    reach = stdtrit(max(draws, 7), tails(interval)[1]) * error
    columns = {"before": before, "after": before + change, "change": change, "standard_error": error}
    lower, upper = change - reach + np.min(shifts, axis=0), change + reach + np.max(shifts, axis=0)
    bounds = {"lower": np.maximum(lower, -before), "upper": upper}
    return pd.DataFrame(columns | bounds, pd.Index(rows, name="page"))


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
    goal, sessions = simulator.goal, sessions or simulator.sessions
    counted = np.array([simulator.shown(), *(simulator.shown(*change.bypassed) for change in changes)])
    draws, before = len(simulator.deviations) * intervals, simulator.survey.outcomes

    def answer(twin: Simulator, sessions: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the changes [change, outcome], independent errors of them [error, ...], and the flows."""
        parts, replayed = _simulate(twin, changes, sessions, played, intervals)
        total, slopes = parts.sum(axis=0), _changes(replayed, counted) / STEP
        found, left_out = outcomes(total, counted), _changes(total - parts, counted)
        change = before * (found[1:] / np.maximum(found[0], 1e-300) - 1)  # so that all tables share `before`
        change[:, -2] = change[:, :-2].sum(axis=1)
        noise = (left_out - left_out.mean(axis=0)) * np.sqrt(1 - 1 / len(parts))  # the jackknife
        return change, np.concatenate([noise, (slopes - slopes[0]) / np.sqrt(max(draws, 1))]), total

    change, errors, flows = answer(simulator, sessions)
    variance, critical = (errors**2).sum(axis=0), critical_value(simulator.interval)
    shifts, doubts = [0 * change], errors[..., -1]
    for rival in simulator.rivals if intervals else ():
        other, own_errors, _ = answer(simulator.under(rival), round(RIVAL_SIZE * sessions))
        shift = (other - change) * (altered_share(flows)[:, None] if rival.ruled_out else 1)
        wider = critical * (np.linalg.norm(own_errors, axis=0) - np.sqrt(variance)) * bool(rival.deviations)
        shifts = [*shifts, shift - wider.clip(0), shift + wider.clip(0)]
        doubts = np.vstack([doubts, shift[:, -1] / critical])

    # Revenue is the conversions times a mean that has its own error.
    worth, error = (goal.revenue or 0, goal.revenue_error) if goal else (0, 0)
    variance = np.column_stack([variance, worth**2 * variance[:, -1] + (error * change[:, -1]) ** 2])
    before, change, spans = (
        np.append(each, worth * each[..., -1:], axis=-1)
        for each in (before, change, np.stack(shifts, axis=1))
    )
    rows = [*simulator.site.pages, ALL_PAGES, CONVERSIONS, REVENUE]
    shown = len(simulator.site.pages) + 1 + bool(goal) + bool(worth)
    tables = [
        change_table(rows, before, own, spread, draws, simulator.interval, span).head(shown)
        for own, spread, span in zip(change, variance, spans, strict=True)
    ]
    return Forecasts(tables, doubts.T @ doubts)


def _simulate(
    simulator: Simulator, changes: Sequence[Change], sessions: int, played: int, intervals: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the flows on the site and on each changed one: of each part of a simulation, and ``_under_draws``."""
    changed = [change.applied(simulator.site) for change in changes]
    odds = relative_odds([simulator.site, *changed])
    share = REPLAYED_CELLS / (sessions * simulator.session_cells)

    def work(part: Rollouts, weights: FloatArray, rng: np.random.Generator) -> tuple[Any, Any]:
        flows = part.flows(part.chances, odds, simulator.hazard(part))
        replays = intervals and simulator.deviations
        return flows, _under_draws(simulator, part, weights, odds, share, rng) if replays else flows[None]

    parts, replayed = [], np.zeros(1)
    for flows, under in simulator.in_parts(work, sessions, changed[:played], LEAST_PARTS if intervals else 1):
        parts.append(flows)
        replayed = replayed + under
    return np.array(parts), replayed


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
    some = Rollouts(part.states[rows], part.actions[rows], part.intents[rows], part.chances[rows], part.odds)
    everyone, features = log_preference(weights), site.model_matrix(some.states)
    preference = everyone[part.session[rows] % len(weights)]
    tastes = preference - everyone.mean(axis=0)
    tastes -= tastes.mean(axis=1, keepdims=True)
    counts, places = np.ones(len(tastes)), some.states.current
    counts[some.starts], switches = 1 / inclusion[kept], (places, np.roll(some.intents, 1), some.intents)

    def flows(draw: int, step: float) -> FloatArray:
        terms, log_spread, logits = simulator.deviations[draw]
        utilities = features @ (site.coefficients + step * terms.coefficients)
        utilities += np.add(site.intents, step * terms.intents)[some.intents, places]
        ratios = np.exp(step * (logits - (site.chain.chances * logits).sum(axis=2, keepdims=True)))
        chances = action_chances(
            site, utilities, preference + step * log_spread * tastes, some.states, site.longest
        )
        return some.flows(chances, odds, simulator.hazard(some, draw, step), counts * ratios[switches])

    return np.array([flows(0, 0), *(flows(draw, STEP) for draw in range(len(simulator.deviations)))])


def _changes(flows: FloatArray, shown: BoolArray) -> FloatArray:
    """Return each changed site's outcomes less the unchanged one's, from ``flows`` [draw, site, ...]."""
    found = outcomes(flows, shown)
    return found[:, 1:] - found[:, :1]
