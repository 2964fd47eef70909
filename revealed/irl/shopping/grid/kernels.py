"""The compiled parts of the search, in whole grid units so that ties are exact.

With the pages ranked by falling ``credit``, the distance of sorted weights is ``best - weights @ credit``.
The tie set is the *orbits* of the winning partitions: their rearrangements among pages of equal credit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import kernel


@kernel
def session_credits(clicks: IntArray, offsets: IntArray, pages: int, max_views: int) -> IntArray:
    """Return what a unit of weight adds to a session's cumulative rewards, indexed [session, page]."""
    credits, pay = np.zeros((len(offsets) - 1, pages), np.int64), np.empty(pages, np.int64)
    for session, end in enumerate(offsets[1:]):
        pay[:] = max_views
        for t in range(offsets[session], end):
            pay[clicks[t]] -= 1
            credits[session, clicks[t]] += (end - t) * pay[clicks[t]]
    return credits


@kernel
def find_winners(columns: IntArray, best: IntArray, credit: IntArray) -> tuple[IntArray, int]:
    """Return the numbers of the partitions of least distance, and that distance. ``columns`` is [rank, partition]."""
    distance = best.copy()
    for rank, value in enumerate(credit):
        for p in range(len(best) if value else 0):
            distance[p] -= columns[rank, p] * value
    least = distance.min()
    return np.nonzero(distance == least)[0], least


@kernel
def _orbit_size(weights: IntArray, credit: IntArray, choose: NDArray[Any]) -> Any:
    """Count the distinct rearrangements, in the number type of the table of binomials ``choose``."""
    size, group, run = choose[0, 0], 0, 0
    for end in range(1, len(credit) + 1):
        new_group = end == len(credit) or credit[end] != credit[group]
        if new_group or weights[end] != weights[run]:
            size *= choose[end - group, end - run]
            run = end
        if new_group:
            group = end
    return size


@kernel
def next_member(weights: IntArray, credit: IntArray) -> bool:
    """Step to the orbit's next member, like an odometer; after the last, return to sorted order and False."""
    end = len(credit)
    while end:
        start = end - 1
        while start and credit[start - 1] == credit[start]:
            start -= 1
        tail = end - 1
        while tail > start and weights[tail - 1] <= weights[tail]:
            tail -= 1
        if tail > start:
            other = end - 1
            while weights[other] >= weights[tail - 1]:
                other -= 1
            weights[tail - 1], weights[other] = weights[other], weights[tail - 1]
        for i in range((end - tail) // 2):
            weights[tail + i], weights[end - 1 - i] = weights[end - 1 - i], weights[tail + i]
        if tail > start:
            return True
        end = start
    return False


@kernel
def _costs(winners: IntArray, credit: IntArray, sizes: FloatArray, exact: bool) -> FloatArray:
    """Return how far from central each of the ``winners`` [orbit, rank] is. By symmetry so is all its orbit.

    The ``exact`` cost is the sum of the distances to the whole tie set. The other is the squared distance to its
    centroid, which is level across pages of equal credit.
    """
    columns, costs, squares = winners.T.astype(np.float64).copy(), np.zeros(len(sizes)), np.empty(len(sizes))
    if not exact:
        centre = (columns * sizes).sum(axis=1) / sizes.sum()
        for rank, value in enumerate(credit):
            costs += np.square(columns[rank] - centre[credit == value].mean())
        return costs
    norms = np.square(columns).sum(axis=0)
    for orbit, member in enumerate(winners):
        more = True
        while more:
            for i in range(len(costs)):
                squares[i] = norms[i] + norms[orbit]
            for rank, weight in enumerate(member):
                for i in range(len(costs) if weight else 0):
                    squares[i] -= 2 * weight * columns[rank, i]
            for i in range(len(costs)):
                costs[i] += np.sqrt(squares[i])
            more = next_member(member, credit)
    return costs


@kernel
def search(
    parts: IntArray,
    columns: IntArray,
    choose: FloatArray,
    choose_wrapped: NDArray[np.uint64],
    exact_limit: int,
    best: IntArray,
    credits: IntArray,
    lots: FloatArray,
    results: NDArray[np.void],
) -> None:
    """Search for each row of ``credits``, all of one session length, and fill its record in ``results``.

    ``lots``, uniform on [0, 1), decide between orbits that are equally central.
    """
    for row, credit in enumerate(credits):
        result = results[row]
        winners, result["distance"] = find_winners(columns, best, credit)
        sizes = np.array([_orbit_size(parts[winner], credit, choose) for winner in winners])
        result["ties"] = sizes.sum()
        for winner in winners:
            result["ties_wrapped"] += _orbit_size(parts[winner], credit, choose_wrapped)
        if len(winners) > 1:
            costs = _costs(parts[winners], credit, sizes, result["ties"] <= exact_limit)
            sizes = np.cumsum(sizes * (costs <= costs.min() * (1 + 1e-11)))
        result["medoid"] = winners[np.sum(sizes <= lots[row] * sizes[-1])]
