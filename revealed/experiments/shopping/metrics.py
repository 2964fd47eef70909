"""How near estimated weights are to the true ones, and what acting on them would cost."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.correlation import column_correlations
from revealed.irl.shopping.fit import ShoppingFit


def l1_errors(truth: pd.DataFrame, estimate: pd.DataFrame) -> pd.Series:
    """Return the summed absolute error, from 0 to 2, indexed [person]."""
    return (truth - estimate).abs().sum(axis=1)


def rank_agreements(truth: pd.DataFrame, estimate: pd.DataFrame) -> FloatArray:
    """Return Spearman's correlation across pages, indexed [person]."""
    return column_correlations(*(weights.round(12).T.rank().to_numpy() for weights in (truth, estimate)))


def page_correlations(truth: pd.DataFrame, estimates: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return Pearson's correlation across people, indexed [page, estimate]."""
    each = {
        name: column_correlations(truth.to_numpy(), weights.to_numpy()) for name, weights in estimates.items()
    }
    return pd.DataFrame(each, truth.columns)


def coverage(truth: pd.DataFrame, fit: ShoppingFit) -> float:
    """Return the share of true weights inside the fit's intervals; NaN if it has none."""
    if fit.lower is None or fit.upper is None:
        return np.nan
    lower, upper = (bound.reindex_like(truth).fillna(0.0) for bound in (fit.lower, fit.upper))
    return float(((lower <= truth) & (truth <= upper)).mean(axis=None))


def minority_scores(cohort: ShoppingCohort, fit: ShoppingFit, estimate: pd.DataFrame) -> dict[str, float]:
    """Return the coverage and error among the minority, and how well any segments find it (adjusted Rand index)."""
    few = cohort.people["minority"]
    scores = {
        "minority_coverage": coverage(cohort.weights[few], fit),
        "minority_l1": l1_errors(cohort.weights, estimate)[few].mean(),
    }
    if fit.segments is not None:
        from sklearn.metrics import adjusted_rand_score  # slow to import

        chances = fit.segments.pivot(index="person", columns="segment", values="chance").loc[few.index]
        scores |= {
            "rand_index": adjusted_rand_score(few, chances.idxmax(axis=1)),
            "segments_found": chances.shape[1],
        }
    return scores


def regret(task: ShoppingTask, truth: FloatArray, estimate: FloatArray, seed: int) -> float:
    """Return the true reward lost by shopping greedily on the estimate: 0 if none, 1 as for random clicks."""
    lengths = np.full(len(truth), task.steps)
    return 1 - _optimality(task, truth, lengths, _greedy_clicks(task, estimate, lengths, seed))


def optimality(cohort: ShoppingCohort) -> float:
    """Return the cohort's total reward on a scale from 0, for random clicks, to 1, for optimal ones.

    It is NaN under the browsing reward, whose shoppers weigh one click at a time and have no optimal plan.
    """
    if cohort.site:
        return np.nan
    return _optimality(cohort.task, cohort.session_weights, cohort.log.lengths, cohort.log.clicks)


def _greedy_clicks(task: ShoppingTask, weights: FloatArray, lengths: IntArray, seed: int) -> IntArray:
    return shoppers.play(task, shoppers.greedy, weights, lengths, np.random.default_rng(seed))


def _optimality(task: ShoppingTask, weights: FloatArray, lengths: IntArray, clicks: IntArray) -> float:
    pages = len(task.pages)
    rows = np.repeat(np.arange(len(lengths)) * pages, lengths)
    achieved, best = (
        task.returns(weights, np.bincount(rows + path, minlength=weights.size).reshape(weights.shape)).sum()
        for path in (clicks, _greedy_clicks(task, weights, lengths, 0))
    )
    # A random click has a mean weight of 1/K, and follows a mean of t/K views of its page.
    random = (lengths * (task.max_views - 1 - (lengths - 1) / (2 * pages))).sum() / pages
    return float((achieved - random) / (best - random)) if best > random else np.nan
