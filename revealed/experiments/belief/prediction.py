"""How well a fit predicts trials that it has not seen, beside baselines that know nothing of beliefs."""

import numpy as np
import pandas as pd

from revealed.envs.arrays import FloatArray, IntArray
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.trials import Trials
from revealed.logs.continuation import with_history
from revealed.logs.events import KEYS, MISSED, BeliefLog

LAST_TRIAL, FREQUENCIES = "last trial", "frequencies"


def log_loss(probabilities: FloatArray, actions: IntArray) -> float:
    """Return the nats per trial played; NaN if every trial was missed."""
    played = np.flatnonzero(actions != MISSED)
    chances = np.maximum(probabilities[played, actions[played]], 1e-300)
    return -float(np.log(chances).mean()) if len(played) else np.nan


def baseline_losses(fit: BeliefFit, test: BeliefLog, *, continued: bool) -> dict[str, float]:
    """Score action frequencies, overall and after each last action and observation, from the fitted log."""

    def last_trial(log: BeliefLog) -> IntArray:
        trials = Trials.of(log, fit.task)
        return np.where(log.positions == 0, trials.missed, np.roll(trials.symbols, 1))

    played = fit.log.actions != MISSED
    counts = np.zeros((fit.task.actions * fit.task.observations + 1, fit.task.actions))
    np.add.at(counts, (last_trial(fit.log)[played], fit.log.actions[played]), 1)
    overall = (counts.sum(axis=0) + 1) / (counts.sum() + fit.task.actions)
    following = (counts + overall) / (counts.sum(axis=1, keepdims=True) + 1)
    joined, new = with_history(test, fit.log) if continued else (test, slice(None))
    return {
        LAST_TRIAL: log_loss(following[last_trial(joined)[new]], test.actions),
        FREQUENCIES: log_loss(np.broadcast_to(overall, (len(test), len(overall))), test.actions),
    }


def prediction_losses(fit: BeliefFit, test: BeliefLog, predictions: pd.DataFrame) -> dict[str, float]:
    """Return the loss of ``fit.predict(test)`` by the method's name, then the baselines' losses."""
    ours = log_loss(predictions.drop(columns=list(KEYS)).to_numpy(), test.actions)
    return {fit.method: ours} | baseline_losses(fit, test, continued=True)
