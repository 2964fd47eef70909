"""Which estimates differ in their means between groups of people, by Westfall and Young's step-down test."""

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.identity.odds import flat_product, memberships
from revealed.experiments.identity.permutation import ALPHA, permutation_test
from revealed.experiments.identity.settings import PermutationSettings


def mean_differences(estimates: pd.DataFrame, classes: pd.Series, seed: int) -> pd.DataFrame:
    """Test each column of ``estimates`` [person, parameter] against the categorical ``classes``, clearest first.

    ``explained`` is the share of the column's variance that lies between the classes (η²). ``p_corrected`` allows
    for the number of columns: the chance of marking any by mistake is at most the level.
    """
    codes, sizes = classes.cat.codes.to_numpy(), classes.value_counts(sort=False).to_numpy()
    spread = estimates.std(ddof=0).where(lambda each: each > 1e-12)
    standard = ((estimates - estimates.mean()) / spread).fillna(0).to_numpy()

    def explained(labellings: IntArray) -> FloatArray:
        return np.asarray(
            1 / sizes @ flat_product(memberships(labellings, len(sizes)), standard) ** 2 / len(codes)
        )

    highest = estimates.groupby(classes, observed=True).mean().idxmax().astype(str).where(spread.notna())
    table = pd.DataFrame({"highest": highest, "explained": explained(codes)})
    order = np.argsort(-explained(codes), kind="stable")

    def statistic(labellings: IntArray) -> FloatArray:
        """Each column's own value, and the largest among the columns that differ no more than it does."""
        values = explained(labellings)[..., order]
        return np.stack([values, np.maximum.accumulate(values[..., ::-1], axis=-1)[..., ::-1]], axis=-2)

    (alone, together), _ = permutation_test(
        statistic,
        codes,
        statistic(codes),
        PermutationSettings(seed=seed),
        (len(codes), len(sizes)),
        "differences",
    )
    corrected = np.maximum.accumulate(together)
    return table.iloc[order].assign(p_value=alone, p_corrected=corrected, differs=corrected < ALPHA)
