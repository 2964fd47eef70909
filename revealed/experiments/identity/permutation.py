"""The permutation test. It stops early when the result is plainly no better than chance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import pieces

ALPHA = 0.05
BATCH_CELLS = 2_000_000
"""A statistic takes as many shuffles at once as keep its arrays to about this size."""


def default_permutations(rows: int) -> int:
    """999 for up to 20,000 rows, falling to 99 at 200,000."""
    return int(np.clip(200_000 // rows, 1, 10)) * 100 - 1


def shuffles(people: int, count: int, rng: np.random.Generator) -> IntArray:
    """Return orders of the people, indexed [shuffle, person]."""
    return rng.permuted(np.tile(np.arange(people), (count, 1)), axis=1)


def permutation_test(
    shuffled: Callable[[int], FloatArray],
    observed: Any,
    permutations: int,
    cells: int,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> tuple[Any, FloatArray]:
    """Test whether each ``observed`` statistic [...] is larger than under shuffles.

    The test stops once a tenth of ``permutations`` have done as well. The p-value, then 0.1 or more, is still exact
    (Besag and Clifford's sequential test).

    Args:
        shuffled: Gives the statistics [shuffle, ...] under so many fresh shuffles.
        observed: Their values with no shuffle.
        permutations: The most shuffles to make. With none, the p-values are NaN.
        cells: The size of the arrays that one shuffle needs.
        progress: Called with the shuffles made, and their total.

    Returns:
        The p-values [...], and the statistics [shuffle, ...] under the shuffles that were made.
    """
    enough, null, p_value = max(10, (permutations + 1) // 10), np.empty((0, *np.shape(observed))), np.nan
    for piece in pieces(permutations, np.clip(BATCH_CELLS // cells, 1, 2 * enough)):
        null = np.concatenate([null, shuffled(piece.stop - piece.start)])
        as_good = (null >= observed - 1e-12).cumsum(axis=0)
        settled = as_good[-1] >= enough
        early = enough / (1 + (as_good < enough).sum(axis=0))
        p_value = np.where(settled, early, (1 + as_good[-1]) / (1 + permutations))[()]
        progress(permutations if settled.all() else piece.stop, permutations)
        if settled.all():
            break
    return p_value, null
