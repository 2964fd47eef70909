"""Real against simulated behaviour: a posterior predictive check (docs/belief.md, "Checks")."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from revealed.core.arrays import IntArray
from revealed.core.intervals import critical_value
from revealed.core.plugins import load_plugin
from revealed.experiments.belief.schedule import Schedule, first_trials
from revealed.experiments.belief.statistics import STANDARD, Statistic, stay
from revealed.irl.belief.fit import BeliefFit
from revealed.logs.events import BeliefLog

Statistics = Mapping[str, Statistic] | Sequence[Statistic | str] | Statistic | str | None

STAY, REVERSAL = "stay", "reversal"
BEFORE, AFTER = 5, 15
"""The trials on each side of a reversal."""
COPIES = 20
FALSE_ALARMS = 0.01
"""The chance that a model which is right has any point marked ``outside``, at most."""
_FEWEST_CASES = 5
_MOST_STEPS, _MOST_EVENTS, _MOST_POINTS = 1_000, 50_000, 12


def compare_behaviour(
    fit: BeliefFit, *, schedule: str | None = None, statistics: Statistics = None, seed: int = 0
) -> pd.DataFrame:
    """Return ``behaviour.csv``: ``measure, at, trials, real, simulated, lower, upper, outside``.

    A standard task has the measures of its papers. In any other, ``stay`` is the share of repeated actions after each
    outcome, and ``reversal`` the share of choices of the action that has just become the best, ``at`` trials after
    that change. The fitted people play the log's own schedule 20 times, and the bounds hold the share ``fit.interval``
    of those copies. A point is ``outside`` if it is too far from them for chance, allowing for the number of points.

    Args:
        fit: What ``fit_belief`` returned.
        schedule: A column of the log with each trial's best arm or hidden state. Without it, they are inferred.
        statistics: Your own measures: functions or ``package.module:name``, in a list or by name. Each takes a
            DataFrame of trials, with the log's columns, ``choice`` (the action's number) and ``pay``, and returns a
            number, a Series of numbers, or a grouped Series whose means are wanted.
        seed: Fixes every random draw.
    """
    log, rng = first_trials(fit.log, _MOST_STEPS, _MOST_EVENTS), np.random.default_rng(seed)
    design, real, copies = Schedule.of(log, fit.rules, schedule), list[pd.DataFrame](), []
    usual, own = STANDARD.get(fit.rules.experiment, {STAY: stay}), found_statistics(statistics)
    trials = _trial_table(log, fit)
    for agent, rows in fit.drawn_players(log, COPIES):
        plan = design.with_states(rng)
        best = {} if plan.best_actions is None else {REVERSAL: partial(_reversal, log, plan.best_actions)}
        if best or not real:
            real.append(_measures(trials, usual | best | own))
        copies.append(_measures(_trial_table(plan.play(agent, rng, rows), fit), usual | best | own))
    shares, counts, simulated = (
        pd.DataFrame([each[part].reindex(real[0].index) for each in measured]).reset_index(drop=True)
        for part, measured in (("mean", real), ("count", real), ("mean", copies))
    )
    centre, spread = simulated.mean(), (simulated - shares if len(real) > 1 else simulated).std()
    reach = critical_value(fit.interval) * spread
    ours = ~centre.index.get_level_values(0).str.partition(":").get_level_values(0).isin(own)
    table = pd.DataFrame(
        {
            "trials": counts.mean().round().astype("Int64"),
            "real": shares.mean(),
            "simulated": centre,
            "lower": (centre - reach).clip(np.where(ours, 0, -np.inf)),
            "upper": (centre + reach).clip(upper=np.where(ours, 1, np.inf)),
        }
    )[~(counts.mean() < _FEWEST_CASES)]
    for name, points in spread[~ours].groupby(level=0):
        if not points.any() and np.allclose(centre[name], shares.mean()[name]):
            raise ValueError(
                f"The statistic {name} is the same whatever people choose. Labels keep their real values in a "
                "simulation, so work it out from choice, observation and pay."
            )
    # A share cannot move by less than one trial's worth, whatever the copies did.
    error = np.fmax(spread, ours / counts.mean())[table.index] * np.sqrt(1 + 1 / COPIES)
    critical = -stdtrit(COPIES - 1, FALSE_ALARMS / 2 / max(len(table), 1))
    outside = (table["real"] - table["simulated"]).abs() > critical * error + 1e-9
    return table.assign(outside=outside).rename_axis(["measure", "at"]).reset_index()


def found_statistics(statistics: Statistics) -> dict[str, Statistic]:
    """Return a user's statistics by name."""
    if isinstance(statistics, Mapping):
        return dict(statistics)
    listed = statistics if isinstance(statistics, list | tuple) else [statistics] * bool(statistics)
    functions: list[Any] = [load_plugin(each) if isinstance(each, str) else each for each in listed]
    for wrong in (each for each in functions if not callable(each)):
        raise ValueError(f"A statistic must be a function of a table of trials, not {wrong!r:.80}.")
    names = [getattr(each, "__name__", "statistic") for each in functions]
    return {name + f" {at + 1}" * (names.count(name) > 1): functions[at] for at, name in enumerate(names)}


def _trial_table(log: BeliefLog, fit: BeliefFit) -> pd.DataFrame:
    """Return what a statistic is given."""
    codes, seen = fit.codes(), fit.sequences(log)
    return log.table.assign(
        action=codes.by_trial(log, {})["action"],
        choice=np.where(log.actions < 0, np.nan, log.actions),
        observation=pd.Categorical.from_codes(
            np.where(log.actions < 0, -1, seen["observation"]), codes.observations
        ),
        pay=np.where(log.observations < 0, np.nan, seen["pay"]),
    )


def _measures(trials: pd.DataFrame, statistics: Mapping[str, Statistic]) -> pd.DataFrame:
    """Return the ``mean`` and any ``count`` of each measure, indexed [(measure, at)]."""
    rows = {}
    for name, statistic in statistics.items():
        try:
            result = statistic(trials.copy())
            means, counts = (
                (result.mean(), result.count()) if hasattr(result, "ngroups") else (result, np.nan)
            )
            table = pd.DataFrame(
                {"mean": means if np.ndim(means) else {"": means}, "count": counts}, dtype=float
            )
        except Exception as error:
            raise ValueError(
                f"The statistic {name} must take the trials, and return a number or a Series of them: {error!r:.200}"
            ) from error
        for key, *row in table[: _MOST_POINTS if name == STAY else None].itertuples():
            *curve, at = (
                f"{part:g}" if isinstance(part, float) else str(part) for part in np.array(key, object).flat
            )
            rows[": ".join([name, *curve]), at] = row
    return pd.DataFrame(
        list(rows.values()), pd.MultiIndex.from_tuples(rows, names=[None, None]), ["mean", "count"]
    )


def _reversal(log: BeliefLog, best: IntArray, trials: pd.DataFrame) -> Any:
    """Whether the action that has just become the ``best`` [event] is taken, by the trials since that change."""
    changes = np.flatnonzero((log.positions > 0) & (best != np.roll(best, 1)))[:, None]
    lags = np.arange(-BEFORE, AFTER + 1)
    places = log.positions[changes] + lags
    inside = (places >= 0) & (places < log.lengths.repeat(log.lengths)[changes])
    choices = trials["choice"].to_numpy()[(changes + lags) * inside]
    taken = np.where(inside & np.isfinite(choices), choices == best[changes], np.nan)
    return pd.Series(taken.ravel()).groupby(pd.Categorical(np.tile(lags, len(changes)), lags), observed=False)
