"""Which pages' weights differ between groups of people."""

import numpy as np
import pandas as pd
from scipy import stats

from revealed.envs.arrays import FloatArray
from revealed.experiments.identity.permutation import ALPHA


def holm(p_values: FloatArray) -> FloatArray:
    """Adjust p-values so that, among all the tests, the chance of any false finding is at most the level."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted[np.argsort(order)], 1)


def page_differences(weights: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
    """Run Kruskal and Wallis's test on each page of ``weights`` [person, page]. The clearest difference is first."""
    values = weights.to_numpy().round(12)
    varies = np.ptp(values, axis=0) > 0
    statistic, p_value = np.zeros(len(varies)), np.ones(len(varies))
    if varies.any():
        groups = [
            values[rows][:, varies] for rows in classes.groupby(classes, observed=True).indices.values()
        ]
        statistic[varies], p_value[varies] = stats.kruskal(*groups)
    adjusted = holm(p_value)
    columns = {
        "highest": weights.groupby(classes, observed=True).mean().idxmax().astype(str).where(varies),
        "statistic": statistic,
        "p_value": p_value,
        "p_holm": adjusted,
        "differs": adjusted < ALPHA,
    }
    return pd.DataFrame(columns, weights.columns).sort_values("statistic", ascending=False, kind="stable")
