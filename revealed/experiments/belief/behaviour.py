"""Real against simulated behaviour: a posterior predictive check (docs/belief.md, "Real against simulated")."""

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.core.intervals import critical_value
from revealed.experiments.belief.schedule import Schedule, first_trials
from revealed.irl.belief.fit import BeliefFit
from revealed.logs.events import MISSED, BeliefLog

STAY, REVERSAL = "stay", "reversal"
BEFORE, AFTER = 5, 15
"""The trials on each side of a reversal."""
COPIES = 20
_FEWEST_CASES = 5
_MOST_STEPS, _MOST_EVENTS, _MOST_OUTCOMES = 1_000, 50_000, 12


def compare_behaviour(fit: BeliefFit, *, schedule: str | None = None, seed: int = 0) -> pd.DataFrame:
    """Return ``behaviour.csv``: ``measure, at, trials, real, simulated, lower, upper``.

    The measure ``stay`` is the share of repeated actions after each outcome. ``reversal`` is the share of choices of
    the action that has just become the best, ``at`` trials after that change. The fitted people play the log's own
    schedule 20 times, and the bounds hold the share ``fit.interval`` of those copies.

    Args:
        fit: What ``fit_belief`` returned.
        schedule: A column of the log with each trial's best arm or hidden state. Without it, they are inferred.
        seed: Fixes every random draw.
    """
    log, rng = first_trials(fit.log, _MOST_STEPS, _MOST_EVENTS), np.random.default_rng(seed)
    design, real, copies = Schedule.of(log, fit.rules, schedule), [], []
    for drawn in fit.posterior.scores(COPIES) if fit.posterior else [None] * COPIES:
        plan = design.with_states(rng)
        real.append(_measures(log, fit, plan.best_actions))
        copies.append(_measures(plan.play(fit.players(drawn), rng), fit, plan.best_actions))
    (shares, counts), (simulated, _) = (
        [pd.DataFrame([each[part] for each in measured]) for part in ("mean", "count")]
        for measured in (real, copies)
    )
    centre, reach = simulated.mean(), critical_value(fit.interval) * (simulated - shares).std()
    table = {
        "trials": counts.mean().round().astype(int),
        "real": shares.mean(),
        "simulated": centre,
        "lower": (centre - reach).clip(0),
        "upper": (centre + reach).clip(0, 1),
    }
    return (
        pd.DataFrame(table).rename_axis(["measure", "at"]).query(f"trials >= {_FEWEST_CASES}").reset_index()
    )


def _measures(log: BeliefLog, fit: BeliefFit, best: IntArray | None) -> pd.DataFrame:
    """Return the ``mean`` and ``count`` of each measure, with the same rows for any log of this schedule."""
    actions, position, rows = log.actions, log.positions, {}
    follows = (position > 0) & (actions != MISSED) & (np.roll(actions, 1) != MISSED)
    stays, outcome = actions == np.roll(actions, 1), np.roll(fit.sequences(log)["observation"], 1)
    for number, name in enumerate(fit.codes().observations[:_MOST_OUTCOMES]):
        rows[STAY, name] = stays[follows & (outcome == number)]
    if best is not None:
        changes = np.flatnonzero((position > 0) & (best != np.roll(best, 1)))
        left = log.lengths.repeat(log.lengths)[changes] - position[changes]
        for lag in range(-BEFORE, AFTER + 1):
            at = changes[(position[changes] >= -lag) & (lag < left)]
            rows[REVERSAL, str(lag)] = (actions[at + lag] == best[at])[actions[at + lag] != MISSED]
    summary = [(each.mean() if len(each) else np.nan, len(each)) for each in rows.values()]
    return pd.DataFrame(summary, pd.MultiIndex.from_tuples(rows), ["mean", "count"])
