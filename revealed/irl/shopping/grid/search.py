"""The search for each session: the least Incremental Reward Difference, the tie set and its medoid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.progress import Progress, silent
from revealed.core.storable import storable
from revealed.core.threads import in_threads, pieces
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.shopping.grid import kernels
from revealed.irl.shopping.grid.partitions import partitions
from revealed.logs.events import ShoppingLog

EXACT_MEDOID_LIMIT = 50_000
"""A larger tie set is counted but not listed, and gives the member nearest its centroid."""

_RESULT = np.dtype([("medoid", "i8"), ("distance", "i8"), ("ties", "f8"), ("ties_wrapped", "u8")])


@storable()
@dataclass(frozen=True, eq=False)
class SessionSearch:
    """Arrays indexed [session], and ``medoids`` [session, page]. Weights sum to 1."""

    medoids: FloatArray
    distances: FloatArray
    ties: NDArray[Any]
    """Exact counts: Python integers if any is too large for 64 bits."""
    exact: BoolArray


def search_sessions(
    log: ShoppingLog, task: ShoppingTask, granularity: int = 20, seed: int = 0, progress: Progress = silent
) -> SessionSearch:
    """Search the weights in steps of ``1 / granularity``. ``seed`` decides between equal medoids."""
    parts, rng = partitions(granularity, len(task.pages)), np.random.default_rng(seed)
    credits = kernels.session_credits(log.clicks, log.offsets, len(task.pages), task.max_views)
    # Pages of equal credit are ranked at random, which draws the medoid at random from its orbit.
    # Lots go to pages by name, so that the order in which a log lists its pages does not matter.
    lots = rng.random(credits.shape, dtype=np.float32)[:, np.argsort(np.argsort(task.pages))]
    ranking = np.lexsort((lots, -credits))
    credits = np.take_along_axis(credits, ranking, axis=1)
    # Sessions with the same length and ranked credits have one answer. Short real sessions mostly do.
    kind = pd.Series(log.lengths).groupby([log.lengths, *credits.T]).ngroup().to_numpy()
    example = np.unique(kind, return_index=True)[1]
    results = _search_kinds(parts, task, log.lengths[example], credits[example], rng, progress)[kind]

    medoids = np.empty(credits.shape)
    np.put_along_axis(medoids, ranking, (parts / granularity)[results["medoid"]], axis=1)
    ties = _exact_counts(results["ties"], results["ties_wrapped"])
    return SessionSearch(
        medoids, results["distance"] / granularity, ties, results["ties"] <= EXACT_MEDOID_LIMIT
    )


def tie_set(clicks: ArrayLike, task: ShoppingTask, granularity: int = 20) -> FloatArray:
    """List every weight vector nearest to one session's clicks (page numbers), indexed [member, page]."""
    session, pages = np.asarray(clicks), len(task.pages)
    if session.ndim != 1 or not len(session) or not np.isin(session, range(pages)).all():
        raise ValueError(f"clicks must be a list of page numbers from 0 to {pages - 1}.")
    parts, members = partitions(granularity, pages), list[IntArray]()
    credit = kernels.session_credits(session.astype(int), np.array([0, len(session)]), pages, task.max_views)[
        0
    ]
    credit, best = credit[ranking := np.argsort(-credit)], next(_optimal_totals(parts, task, [len(session)]))
    for member in parts[kernels.find_winners(parts.T.copy(), best, credit)[0]]:
        more = True
        while more:
            if len(members) == EXACT_MEDOID_LIMIT:
                raise ValueError(
                    f"This tie set has more than {EXACT_MEDOID_LIMIT:,} members, too many to list."
                )
            members.append(member.copy())
            more = kernels.next_member(member, credit)
    return np.array(members)[:, np.argsort(ranking)] / granularity


def _optimal_totals(parts: IntArray, task: ShoppingTask, lengths: Any) -> Iterator[Any]:
    """Yield ``best`` [partition], the greedy path's summed cumulative reward, for each of the rising ``lengths``."""
    parts = parts[:, : parts[0, 0] + 1]  # one page of weight 0 stands for all the others
    offers, rows, earned, best = parts * (task.max_views - 1), np.arange(len(parts)), 0, 0
    for more in np.diff(lengths, prepend=0):
        for _ in range(more):
            top = rows, offers.argmax(axis=1)
            earned += offers[top]
            best += earned
            offers[top] -= parts[top]
        yield best


def _search_kinds(
    parts: IntArray,
    task: ShoppingTask,
    lengths: IntArray,
    credits: IntArray,
    rng: np.random.Generator,
    progress: Progress,
) -> NDArray[np.void]:
    """Search sessions given in order of length."""
    results, lots = np.zeros(len(lengths), dtype=_RESULT), rng.random(len(lengths))
    search = partial(kernels.search, parts, parts.T.copy(), *_binomials(len(task.pages)), EXACT_MEDOID_LIMIT)

    def work(best: IntArray, rows: slice) -> int:
        search(best, credits[rows], lots[rows], results[rows])
        return int(rows.stop)

    distinct, starts, counts = np.unique(lengths, return_index=True, return_counts=True)
    for best, start, count in zip(_optimal_totals(parts, task, distinct), starts, counts, strict=True):
        cuts = pieces(count, max(1, 2_000_000 // parts.size))
        for done in in_threads(
            partial(work, best), (slice(start + cut.start, start + cut.stop) for cut in cuts)
        ):
            progress("Searching the grid", done, len(lengths))
    return results


@cache
def _binomials(pages: int) -> tuple[FloatArray, NDArray[np.uint64]]:
    """Return Pascal's triangle as floats, and exactly but modulo 2⁶⁴."""
    table: Any = np.frompyfunc(math.comb, 2, 1).outer(*[range(pages + 1)] * 2)
    return table.astype(float), (table % 2**64).astype(np.uint64)


def _exact_counts(rounded: FloatArray, wrapped: NDArray[np.uint64]) -> Any:
    """Join a count's leading digits, from a float, to its last 64 bits."""
    if rounded.max() < 2**62:
        return wrapped.astype(np.int64)
    wraps = np.round((rounded - wrapped) / 2.0**64).astype(np.int64)
    return wraps.astype(object) * 2**64 + wrapped.astype(object)
