"""Estimates for any grouping of a log's sessions, from an estimator that sees the choices and nothing else.

They are a shopping log's weights, or a belief log's fitted parameters. Each has a baseline that needs no model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress
from revealed.core.ranges import joined_ranges
from revealed.core.registry import find_task
from revealed.experiments.identity.settings import EstimateSettings
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.pooled import PooledFit
from revealed.irl.shopping.settings import EstimatorSettings
from revealed.logs.events import MISSED, BeliefLog, ShoppingLog
from revealed.logs.pay import PayScale
from revealed.logs.reading import Source, read_shopping_log

Log = ShoppingLog | BeliefLog


@dataclass(frozen=True)
class Kind:
    """A kind of estimate: the words for it, and how its columns are put on one scale."""

    estimates: str
    baseline: str
    column: str
    events: str
    ranked: bool
    """Whether the columns have unlike units, and so are compared by their normal scores."""

    def scaled(self, table: pd.DataFrame) -> FloatArray:
        values: FloatArray = table.to_numpy(dtype=float)
        return special.ndtri(stats.rankdata(values, axis=0) / (len(values) + 1)) if self.ranked else values


WEIGHTS = Kind("recovered weights", "visit shares", "page", "clicks", ranked=False)
PARAMETERS = Kind("fitted parameters", "choice rates", "parameter", "trials", ranked=True)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Tables are indexed [unit, page or parameter]."""

    values: pd.DataFrame
    baseline: pd.DataFrame
    fit: dict[str, Any]
    """The summary of the fit."""


def read_log(source: Log | Source, settings: EstimateSettings) -> tuple[Log, Kind]:
    """Read a belief log if the settings name its task, and otherwise a shopping log."""
    if settings.task is not None:
        from revealed.irl.belief.fit import read_for_task

        if isinstance(source, ShoppingLog):
            raise ValueError("task is for a belief log, and this is a shopping log.")
        return read_for_task(source, settings.belief_task()), PARAMETERS
    if isinstance(source, BeliefLog):
        raise ValueError("A belief log needs its task, such as task='reversal'.")
    return read_shopping_log(source), WEIGHTS


def fit_units(
    log: Log, unit: IntArray, settings: EstimateSettings, seed: int, progress: Progress
) -> Estimates:
    """Fit each unit as a person of its own. ``unit`` [session] counts from 0, and is -1 for a session left out.

    The estimator gets the units in random order, without labels or ids. So whatever it does with neighbours, such
    as fitting them in one batch, cannot carry a label or a person's identity into the estimates.
    """
    alias = np.random.default_rng([seed, 0]).permutation(unit.max() + 1)
    kept = np.flatnonzero(unit >= 0)
    sessions = kept[np.argsort(alias[unit[kept]], kind="stable")]
    lengths, owners = log.lengths[sessions], alias[unit[sessions]]
    events = joined_ranges(log.offsets[sessions], lengths)
    if isinstance(log, ShoppingLog):
        clicks = ShoppingLog.from_arrays(log.pages, log.clicks[events], lengths, owners)
        found = _weights(clicks, settings, seed, progress)
    else:
        pay = None if log.detail("pay") is None else log.pay[events]
        trials = BeliefLog.from_arrays(log.actions[events], log.observations[events], lengths, owners, pay)
        found = _parameters(trials, settings, seed, progress)
    values, baseline = (table.iloc[alias].reset_index(drop=True) for table in (found.values, found.baseline))
    return replace(found, values=values, baseline=baseline)


def _weights(log: ShoppingLog, settings: EstimateSettings, seed: int, progress: Progress) -> Estimates:
    options = settings.as_settings(EstimatorSettings).given()
    fit = find_task("shopping").fit(log, brief=True, seed=seed, progress=progress, **options)
    shares, summary = visit_shares(log), fit.summary()
    if isinstance(fit, PooledFit):
        # Sampling noise can hide a little of a difference, but cannot make one, so the tests need no convergence.
        summary |= {
            "converged": None,
            "stop_reason": "after a short run, since only posterior means are used",
        }
    return Estimates(
        fit.weights.reindex(shares.index, columns=shares.columns, fill_value=0.0), shares, summary
    )


def _parameters(log: BeliefLog, settings: EstimateSettings, seed: int, progress: Progress) -> Estimates:
    from revealed.irl.belief.parametric import ParameterFit

    fit = find_task("belief").fit(
        log, **settings.belief_settings().given() | {"seed": seed, "progress": progress}
    )
    if not isinstance(fit, ParameterFit):
        raise ValueError(
            "The best model is latent, which has no named parameters for each person. Choose another."
        )
    summary = {"model": fit.name, "converged": fit.converged, "stop_reason": fit.stop_reason}
    return Estimates(fit.estimates.loc[log.people], choice_rates(log), summary)


def choice_rates(log: BeliefLog) -> pd.DataFrame:
    """Return each action's share of a person's trials, and how often they stay with it after each outcome.

    Numeric pay counts as low or high. With two outcomes these are the usual lose-stay and win-stay rates.
    """
    person, actions, seen = np.repeat(log.session_person, log.lengths), log.actions, log.observations
    played = actions != MISSED
    if log.detail("pay") is not None:
        seen = (log.pay > PayScale.of(log.pay[played]).middle).astype(np.int64)
    follows = played & np.roll(played, 1) & (log.positions > 0)

    def rate(hits: Any, chances: Any) -> FloatArray:
        hit, total = (np.bincount(person, counted, len(log.people)) for counted in (hits & chances, chances))
        return (hit + 0.5) / (total + 1)

    rates = {f"action {action}": rate(actions == action, played) for action in np.unique(actions[played])}
    for observation in np.unique(seen[played]):
        after = follows & (np.roll(seen, 1) == observation)
        rates[f"stay after {observation}"] = rate(actions == np.roll(actions, 1), after)
    return pd.DataFrame(rates, log.people)
