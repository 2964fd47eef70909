"""Which estimates differ in their means between groups of people, by Westfall and Young's step-down test."""

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.identity.odds import flat_product, memberships
from revealed.experiments.identity.permutation import ALPHA, default_permutations, permutation_test, shuffles


def mean_differences(estimates: pd.DataFrame, classes: pd.Series, seed: int) -> pd.DataFrame:
    """Test each column of ``estimates`` [person, parameter] against the categorical ``classes``, clearest first.

    ``explained`` is the share of the column's variance that lies between the classes (η²). ``p_corrected`` allows
    for the number of columns: the chance of marking any by mistake is at most the level.
    """
    codes, rng = classes.cat.codes.to_numpy(), np.random.default_rng([seed, 4])
    spread, sizes = estimates.std(ddof=0).where(lambda each: each > 1e-12), np.bincount(codes)
    standard = ((estimates - estimates.mean()) / spread).fillna(0).to_numpy()

    def explained(labellings: IntArray) -> FloatArray:
        totals = flat_product(memberships(labellings, len(sizes)), standard)
        return np.asarray(1 / sizes @ totals**2 / len(codes))

    highest = estimates.groupby(classes, observed=True).mean().idxmax().astype(str).where(spread.notna())
    table = pd.DataFrame({"highest": highest, "explained": explained(codes)})
    order = np.argsort(-table["explained"].to_numpy(), kind="stable")

    def shuffled(count: int) -> FloatArray:
        """Each column's own value, and the largest among the columns that differ no more than it does."""
        null = explained(codes[shuffles(len(codes), count, rng)])[:, order]
        return np.stack([null, np.maximum.accumulate(null[:, ::-1], axis=1)[:, ::-1]], axis=1)

    table = table.iloc[order]
    observed = np.tile(table["explained"], (2, 1))
    (alone, together), _ = permutation_test(
        shuffled, observed, default_permutations(len(codes)), len(codes) * len(sizes)
    )
    corrected = np.maximum.accumulate(together)
    return table.assign(p_value=alone, p_corrected=corrected, differs=corrected < ALPHA)
