"""Compiled products for arrays that end in [lane], where a *lane* is one person in one chain. The loops vectorise."""

import numpy as np

from revealed.core.arrays import FloatArray, Singles
from revealed.core.compiled import inlined


@inlined
def dot(row: Singles, values: FloatArray, first: int) -> FloatArray:
    """Return the sum [lane] of ``row`` times ``values``, from their ``first`` index on."""
    total = np.zeros(row.shape[1])
    for j in range(max(first, 0), len(row)):
        for lane in range(len(total)):
            total[lane] += row[j, lane] * values[j, lane]
    return total


@inlined
def add(values: FloatArray, row: Singles, amount: FloatArray, first: int) -> None:
    """Add ``amount`` [lane] times ``row`` to ``values``, from their ``first`` index on."""
    for j in range(max(first, 0), len(row)):
        for lane in range(len(amount)):
            values[j, lane] += row[j, lane] * amount[lane]
