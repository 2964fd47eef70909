"""The grid of weights, up to order: the partitions of the granularity into at most one part per page."""

import math
from collections.abc import Iterator

import numpy as np

from revealed.core.arrays import IntArray
from revealed.core.checks import check_count

MAX_GRANULARITY = 1_000  # keeps every distance inside 64 bits
MAX_PARTITIONS = 250_000
MAX_VECTORS = 10**30  # keeps the count of ties exact


def check_grid(granularity: int, pages: int) -> None:
    """Refuse a grid that is too fine to search, naming the finest that is not."""
    check_count("granularity", granularity)
    ways = [1] + [0] * min(granularity, MAX_GRANULARITY)
    for part in range(1, pages + 1):
        for total in range(part, len(ways)):
            ways[total] += ways[total - part]
    finest = max(
        units
        for units, count in enumerate(ways)
        if count <= MAX_PARTITIONS and math.comb(units + pages - 1, units) <= MAX_VECTORS
    )
    if granularity > finest:
        raise ValueError(
            f"A granularity of {granularity:,} is too fine to search with {pages} page types; "
            f"the finest is {finest:,}."
        )


def partitions(granularity: int, pages: int) -> IntArray:
    """Return every falling sequence of whole numbers that sums to ``granularity``, indexed [partition, rank]."""
    check_grid(granularity, pages)
    return np.array(list(_falling(granularity, granularity, pages)))


def _falling(total: int, largest: int, places: int) -> Iterator[tuple[int, ...]]:
    if not total:
        yield (0,) * places
        return
    for first in range(min(total, largest), (total - 1) // places, -1):
        for rest in _falling(total - first, first, places - 1):
            yield (first, *rest)
