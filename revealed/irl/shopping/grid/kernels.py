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
def add_credits(clicks: IntArray, offsets: IntArray, max_views: int, credits: IntArray) -> None:
    """Fill ``credits`` [session, page]: what a unit of weight adds to the session's cumulative rewards."""
    views = np.zeros(credits.shape[1], np.int64)
    for session in range(len(credits)):
        start, end = offsets[session], offsets[session + 1]
        for t in range(start, end):
            page = clicks[t]
            credits[session, page] += (end - t) * (max_views - 1 - views[page])
            views[page] += 1
        for t in range(start, end):
            views[clicks[t]] = 0


@kernel
def advance_greedy(parts: IntArray, offers: IntArray, earned: IntArray, best: IntArray, steps: int) -> None:
    """Play ``steps`` more greedy clicks under each partition.

    ``parts`` and the next rewards ``offers`` are indexed [partition, rank]. ``earned`` is the cumulative
    reward, and ``best`` is its sum over the clicks so far.
    """
    for p in range(len(parts)):
        for _ in range(steps):
            top = 0
            for rank in range(1, parts.shape[1]):
                if offers[p, rank] > offers[p, top]:
                    top = rank
            earned[p] += offers[p, top]
            best[p] += earned[p]
            offers[p, top] -= parts[p, top]


@kernel
def find_winners(columns: IntArray, best: IntArray, credit: IntArray, winners: IntArray) -> tuple[int, int]:
    """Put the partitions of least distance first in ``winners``; return their number and that distance."""
    distance = best.copy()
    for rank in range(len(columns)):
        column, value = columns[rank], credit[rank]
        if value:
            for p in range(len(best)):
                distance[p] -= column[p] * value
    least, found = distance[0], 0
    for p in range(len(best)):
        if distance[p] < least:
            least, found = distance[p], 0
        if distance[p] == least:
            winners[found] = p
            found += 1
    return found, least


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
def _add_distances(parts: IntArray, winners: IntArray, credit: IntArray, costs: FloatArray) -> None:
    """Sum each winner's distances to the whole tie set. By symmetry its orbit's members all have that sum."""
    pages, found = len(credit), len(winners)
    columns, norms, squares = np.zeros((pages, found)), np.zeros(found), np.zeros(found)
    for i in range(found):
        for rank in range(pages):
            columns[rank, i] = parts[winners[i], rank]
            norms[i] += columns[rank, i] * columns[rank, i]
    for orbit in range(found):
        member, more = parts[winners[orbit]].copy(), True
        while more:
            for i in range(found):
                squares[i] = norms[i] + norms[orbit]
            for rank in range(pages):
                twice = 2.0 * member[rank]
                if twice:
                    for i in range(found):
                        squares[i] -= twice * columns[rank, i]
            for i in range(found):
                costs[i] += np.sqrt(squares[i])
            more = next_member(member, credit)


@kernel
def _add_centroid_gaps(
    parts: IntArray, winners: IntArray, credit: IntArray, sizes: FloatArray, total: float, costs: FloatArray
) -> None:
    """Give each winner's squared distance to the centroid, which is level across pages of equal credit."""
    start = 0
    for end in range(1, len(credit) + 1):
        if end == len(credit) or credit[end] != credit[start]:
            centre = 0.0
            for i in range(len(winners)):
                for rank in range(start, end):
                    centre += sizes[i] * parts[winners[i], rank]
            centre /= total * (end - start)
            for i in range(len(winners)):
                for rank in range(start, end):
                    gap = parts[winners[i], rank] - centre
                    costs[i] += gap * gap
            start = end


@kernel
def search(
    parts: IntArray,
    columns: IntArray,
    best: IntArray,
    choose: FloatArray,
    choose_wrapped: NDArray[np.uint64],
    exact_limit: int,
    credits: IntArray,
    lots: FloatArray,
    results: NDArray[np.void],
) -> None:
    """Search for each row of ``credits``, all of one session length, and fill its record in ``results``.

    ``lots``, uniform on [0, 1), decide between orbits that are equally central.
    """
    winners, sizes, costs = np.zeros(len(best), np.int64), np.zeros(len(best)), np.zeros(len(best))
    for row in range(len(credits)):
        credit, result = credits[row], results[row]
        found, result["distance"] = find_winners(columns, best, credit, winners)
        for i in range(found):
            sizes[i], costs[i] = _orbit_size(parts[winners[i]], credit, choose), 0.0
            result["ties"] += sizes[i]
            result["ties_wrapped"] += _orbit_size(parts[winners[i]], credit, choose_wrapped)
        if result["ties"] > exact_limit:
            _add_centroid_gaps(parts, winners[:found], credit, sizes, result["ties"], costs)
        elif found > 1:
            _add_distances(parts, winners[:found], credit, costs)
        least, central = costs[0], 0.0
        for i in range(found):
            least = min(least, costs[i])
        for i in range(found):
            if costs[i] > least * (1 + 1e-11):
                sizes[i] = 0.0
            central += sizes[i]
        left = lots[row] * central
        for i in range(found):
            if sizes[i] and left >= 0:
                result["medoid"] = winners[i]
                left -= sizes[i]
