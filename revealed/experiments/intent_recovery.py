"""Scoring fitted intents against a cohort's true ones, in any task: their number, their timing and their rewards."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.intervals import INTERVAL, critical_value


def match_intents(overlap: FloatArray) -> tuple[IntArray, BoolArray]:
    """Pair intents one to one for the greatest ``overlap`` [true, fitted]. Any left over joins its best match.

    Returns the fitted intent that stands for each true one, and all the pairs, indexed [true, fitted].
    """
    true, fitted = linear_sum_assignment(overlap, maximize=True)
    of_true, of_fitted = overlap.argmax(axis=1), overlap.argmax(axis=0)
    of_true[true], of_fitted[fitted] = fitted, true
    rows, columns = np.indices(overlap.shape)
    return of_true, (of_true[:, None] == columns) | (of_fitted == rows)


def score_intents(
    true: IntArray | None,
    chances: pd.DataFrame | None,
    true_rewards: pd.DataFrame,
    rewards: pd.DataFrame,
    errors: pd.DataFrame | None = None,
    interval: float = INTERVAL,
) -> dict[str, float]:
    """Return scores for ``Validation.extras``. With one true intent, they are only the two counts.

    A fitted intent that stands for several true ones splits its chance by their shares, so a fit with one intent has
    the timing of the baseline.

    Args:
        true: ``Cohort.intents``.
        chances: ``Fit.intent_chances()``, which is None for one intent. Rows without a chance are not scored.
        true_rewards: Indexed [intent, term], with the intents in order.
        rewards: The fitted ones, likewise, and in the same form if they are identified only up to a constant. Terms
            that either table lacks, or has as NaN, are not scored.
        errors: Their standard errors, if there are any.
        interval: The level at which coverage is counted.
    """
    scores: dict[str, float] = {"intents_found": len(rewards), "intents_true": len(true_rewards)}
    if true is None:
        return scores
    beliefs = (
        np.ones((len(true), 1)) if chances is None else chances["chance"].to_numpy().reshape(len(true), -1)
    )
    scored = ~np.isnan(beliefs[:, 0])
    true, beliefs = true[scored], beliefs[scored]
    overlap = np.column_stack([np.bincount(true, each, len(true_rewards)) for each in beliefs.T]).astype(
        float
    )
    shares, (of_true, paired) = overlap.sum(axis=1) / len(true), match_intents(overlap)
    split = paired * shares[:, None] + 1e-12
    guesses = {
        "": beliefs @ (split / split.sum(axis=0)).T,
        "_commonest": np.broadcast_to(shares, (len(true), len(shares))),
    }
    for suffix, guess in guesses.items():
        scores[f"intent_accuracy{suffix}"] = float((guess.argmax(axis=1) == true).mean())
        scores[f"intent_log_loss{suffix}"] = float(-np.log(guess[np.arange(len(true)), true]).mean())

    truth, terms = true_rewards.to_numpy(float), true_rewards.columns
    gaps = rewards.reindex(columns=terms).to_numpy(float)[of_true] - truth
    known = np.isfinite(gaps)
    for suffix, each in {"": gaps, "_one_reward": shares @ truth - truth}.items():
        scores[f"intent_reward_error{suffix}"] = float(np.sqrt((each[known] ** 2).mean()))
    if errors is not None:
        reach = critical_value(interval) * errors.reindex(columns=terms).to_numpy(float)[of_true]
        bounded = known & np.isfinite(reach)
        scores["intent_coverage"] = float((np.abs(gaps) <= reach)[bounded].sum() / (bounded.sum() or np.nan))
    return scores
