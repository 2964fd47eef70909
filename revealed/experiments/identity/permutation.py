"""The permutation test. It stops early when the result is plainly no better than chance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import pieces
from revealed.experiments.identity.settings import PermutationSettings

ALPHA = 0.05
BATCH_CELLS = 2_000_000
"""A statistic takes as many shuffles at once as keep its arrays to about this size."""


def shuffles(labels: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    """Return ``labels`` [person] in so many random orders, indexed [shuffle, person]."""
    return rng.permuted(np.tile(labels, (count, 1)), axis=1)


def permutation_test(
    statistic: Callable[[IntArray], FloatArray],
    labels: IntArray,
    observed: Any,
    settings: PermutationSettings,
    shape: tuple[int, int],
    name: str,
) -> tuple[Any, FloatArray]:
    """Test whether each ``observed`` statistic [...] is larger than when ``labels`` [person] are shuffled.

    The test stops once a tenth of the permutations have done as well. The p-value, then 0.1 or more, is still exact
    (Besag and Clifford's sequential test).

    Args:
        statistic: Takes labellings [shuffle, person], and gives their statistics [shuffle, ...].
        labels: What is shuffled.
        observed: The statistics of ``labels`` as they are.
        settings: The seed, and the most shuffles to make. With none, the p-values are NaN.
        shape: The rows and columns that one shuffle works on. By default there are 999 shuffles of up to 20,000 rows,
            falling to 99 at 200,000.
        name: What progress calls the test.

    Returns:
        The p-values [...], and the statistics [shuffle, ...] under the shuffles that were made.
    """
    rng, total, (rows, columns) = np.random.default_rng([settings.seed, 2]), settings.permutations, shape
    if total is None:
        total = min(max(200_000 // rows, 1), 10) * 100 - 1
    enough, null, p_value = max(10, (total + 1) // 10), np.empty((0, *np.shape(observed))), np.nan
    for piece in pieces(total, np.clip(BATCH_CELLS // (rows * columns), 1, 2 * enough)):
        null = np.concatenate([null, statistic(shuffles(labels, piece.stop - piece.start, rng))])
        as_good = (null >= observed - 1e-12).cumsum(axis=0)
        settled = as_good[-1] >= enough
        early = enough / (1 + (as_good < enough).sum(axis=0))
        p_value = np.where(settled, early, (1 + as_good[-1]) / (1 + total))[()]
        settings.progress(f"Testing {name}", total if settled.all() else piece.stop, total)
        if settled.all():
            break
    return p_value, null
