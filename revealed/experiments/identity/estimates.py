"""Estimates for any grouping of a log's sessions, from an estimator that sees the choices and nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.identity.settings import EstimateSettings
from revealed.irl.fit import Origin

_ROWS_PER_KNOT, _MOST_KNOTS = 15, 6


class Estimates(NamedTuple):
    """What a fit and what counting make of each unit."""

    values: pd.DataFrame
    """Indexed [unit, parameter]."""
    baseline: pd.DataFrame
    """The task's ``baseline_features``, indexed [unit, feature]."""
    fit: dict[str, Any]
    """How the fit ended, with the options that it ``settled`` for itself."""


def load(source: Any, settings: EstimateSettings) -> Origin:
    """Read the log for the task that ``settings`` name. Returns all that is needed to fit it."""
    task, estimator = settings.estimator()
    log, world = task.load(source, estimator, None)
    return Origin(log, world, estimator, task)


def fit_units(origin: Origin, unit: IntArray, **changes: Any) -> Estimates:
    """Fit each unit as a person of its own. ``unit`` [session] counts from 0, and ``changes`` are to the settings.

    The estimator gets the units in random order, without labels or ids. So whatever it does with neighbours, such
    as fitting them in one batch, cannot carry a label or a person's identity into the estimates.
    """
    task, settings = origin.task, replace(origin.settings, **changes)
    alias = np.random.default_rng([settings.seed, 0]).permutation(unit.max() + 1)
    sessions = np.argsort(alias[unit], kind="stable")
    log = origin.log.regrouped(sessions, alias[unit[sessions]])
    fit = task.fit_log(log, origin.world, settings)
    values, baseline = (
        table.loc[log.people[alias]].reset_index(drop=True)
        for table in (fit.estimates, task.baseline_features(log, origin.world))
    )
    if values.nunique().max() == 1 < baseline.nunique().max():
        raise ValueError(
            " ".join(
                [
                    f"The {fit.method} fit gives everybody the same estimates, and this needs their own.",
                    *fit.notes,
                ]
            )
        )
    ended = {"converged": fit.converged, "stop_reason": fit.stop_reason}
    if fit.posterior:  # its noise can hide a little of a difference, but cannot make one
        ended = {"converged": None, "stop_reason": "after a short run, since only point estimates are used"}
    return Estimates(
        values, baseline, {"method": fit.method, **ended, "notes": fit.notes, "settled": fit.settled()}
    )


def normal_scores(values: Any) -> FloatArray:
    """Map the ranks in each column of ``values`` [row, ...] to a standard normal distribution."""
    return np.asarray(special.ndtri(stats.rankdata(values, axis=0) / (len(values) + 1)))


def on_one_scale(table: pd.DataFrame, task: Any) -> pd.DataFrame:
    """Return a ``task``'s estimates [row, parameter] as normal scores, unless they are shares and so have one unit."""
    return table if task.compositional else pd.DataFrame(normal_scores(table), table.index, table.columns)


def spline_basis(nuisances: Iterable[FloatArray], rows: int) -> FloatArray:
    """Return orthonormal columns [row, column] that span a linear spline in each of ``nuisances`` [row]."""
    pieces = min(_MOST_KNOTS, rows // _ROWS_PER_KNOT) + 1
    hinges = [
        np.maximum(values - knot, 0)
        for values in nuisances
        for knot in np.linspace(values.min(), values.max(), pieces, endpoint=False)
    ]
    return np.asarray(linalg.orth(np.column_stack([np.ones(rows), *hinges]), rcond=1e-9))


def residuals(values: FloatArray, basis: FloatArray) -> FloatArray:
    """Return what least squares on the orthonormal ``basis`` leaves of ``values`` [..., row, parameter]."""
    return values - basis @ (basis.T @ values)
