"""How well a fit predicts trials that it has not seen, beside baselines that know nothing of beliefs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.belief.baselines import surprises
from revealed.irl.belief.fit import BeliefFit, read_for_task
from revealed.logs.continuation import continued_from
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.reading import Source, read_test_log


@dataclass(frozen=True, eq=False, repr=False)
class BeliefPredictions:
    """Each action's probability at each row of a test log."""

    table: pd.DataFrame
    """The table of ``predictions.csv``: ``person, session, step``, then a column for each action."""
    losses: pd.Series
    """Nats per trial played, indexed [model]: the fit, then the baselines. NaN if every trial was missed."""

    def __repr__(self) -> str:
        return f"<BeliefPredictions of {len(self.table):,} rows>\n{self.losses.round(3).to_string()}"

    def summary(self) -> dict[str, Any]:
        return {"loss": self.losses.to_dict()}


def predict_belief(fit: BeliefFit, test: BeliefLog | Source) -> BeliefPredictions:
    """Predict each trial of a log from the trials before it, learning about each person as their rows arrive.

    Args:
        fit: What ``fit_belief`` or ``load_fit`` returned.
        test: A log, a DataFrame or files, read with the fitted log's codes. A session of the fitted log continues
            where it stopped.
    """
    log = read_for_task(
        read_test_log(test, fit.outline) if fit.outline.reader_state else test, fit.rules.task
    )
    losses = baseline_losses(fit, log)
    chances = fit.probabilities(log)
    table = pd.concat([log.table[list(KEYS)], pd.DataFrame(chances, columns=fit.codes(log).actions)], axis=1)
    return BeliefPredictions(table, pd.Series({fit.method: log_loss(chances, log.actions)} | losses))


def log_loss(probabilities: FloatArray, actions: IntArray) -> float:
    """Return the nats per trial played; NaN if every trial was missed."""
    return float(surprises(probabilities, actions).sum() / ((actions != MISSED).sum() or np.nan))


def baseline_losses(fit: BeliefFit, test: BeliefLog) -> dict[str, float]:
    """Score the fitted log's action frequencies, overall and after each kind of trial, and chance."""
    if test.actions.max() >= fit.rules.actions:
        raise ValueError(f"The test log has more arms than the {fit.rules.actions} of the fitted log.")
    by_trial = fit.baselines.surprises(test, fit.rules, continued_from(test, fit.outline))
    return dict(by_trial[test.actions != MISSED].mean().to_dict())
