"""The search for each session: the least Incremental Reward Difference, the tie set and its medoid."""

import math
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


def incremental_reward_difference(first: ArrayLike, second: ArrayLike) -> float:
    """Return the paper's distance between two paths, given the reward of each of their clicks."""
    return float(np.abs(np.cumsum(first) - np.cumsum(second)).sum())


def search_sessions(
    log: ShoppingLog, task: ShoppingTask, granularity: int = 20, seed: int = 0, progress: Progress = silent
) -> SessionSearch:
    """Search the weights in steps of ``1 / granularity``. ``seed`` decides between equal medoids."""
    parts = partitions(granularity, len(task.pages))
    rng = np.random.default_rng(seed)
    credits = _credits(log.clicks, log.offsets, task)
    # Pages of equal credit are ranked at random, which draws the medoid at random from its orbit.
    # Lots go to pages by name, so that the order in which a log lists its pages does not matter.
    lots = rng.random(credits.shape, dtype=np.float32)[:, np.argsort(np.argsort(task.pages))]
    ranking = np.lexsort((lots, -credits))
    credits = np.take_along_axis(credits, ranking, axis=1)
    # Sessions with the same length and ranked credits have one answer. Short real sessions mostly do.
    keys = [log.lengths, *credits.T]
    kind = pd.Series(log.lengths).groupby(keys).ngroup().to_numpy()
    example = np.empty(kind.max() + 1, dtype=int)
    example[kind] = np.arange(len(kind))
    results = _search_kinds(parts, task, log.lengths[example], credits[example], rng, progress)

    medoids = np.empty(credits.shape)
    np.put_along_axis(medoids, ranking, (parts / granularity)[results["medoid"][kind]], axis=1)
    return SessionSearch(
        medoids=medoids,
        distances=results["distance"][kind] / granularity,
        ties=_exact_counts(results["ties"], results["ties_wrapped"])[kind],
        exact=results["ties"][kind] <= EXACT_MEDOID_LIMIT,
    )


def tie_set(clicks: ArrayLike, task: ShoppingTask, granularity: int = 20) -> FloatArray:
    """List every weight vector nearest to one session's clicks (page numbers), indexed [member, page]."""
    pages = np.asarray(clicks)
    if pages.ndim != 1 or not len(pages) or not np.isin(pages, range(len(task.pages))).all():
        raise ValueError(f"clicks must be a list of page numbers from 0 to {len(task.pages) - 1}.")
    parts = partitions(granularity, len(task.pages))
    credit = _credits(pages.astype(np.int64), np.array([0, len(pages)]), task)[0]
    ranking = np.argsort(-credit)
    credit = credit[ranking]
    greedy = _Greedy(parts, task)
    winners = np.zeros(len(parts), dtype=np.int64)
    found, _ = kernels.find_winners(greedy.columns, greedy.best_at(len(pages)), credit, winners)
    members: list[IntArray] = []
    for member in parts[winners[:found]]:
        more = True
        while more:
            if len(members) == EXACT_MEDOID_LIMIT:
                raise ValueError(
                    f"This tie set has more than {EXACT_MEDOID_LIMIT:,} members, too many to list."
                )
            members.append(member.copy())
            more = kernels.next_member(member, credit)
    return np.array(members)[:, np.argsort(ranking)] / granularity


class _Greedy:
    """The optimal path under every partition, played only as far as has been asked."""

    def __init__(self, parts: IntArray, task: ShoppingTask) -> None:
        # No partition has more parts than units, and one page of weight 0 stands for all the others.
        self.parts = parts[:, : parts[0, 0] + 1].copy()
        self.columns = self.parts.T.copy()
        self.offers = self.parts * (task.max_views - 1)
        self.earned, self.best = np.zeros((2, len(parts)), dtype=np.int64)
        self.steps = 0

    def best_at(self, steps: int) -> IntArray:
        """Return the summed cumulative reward [partition] of a session no shorter than the last asked for."""
        for piece in pieces(steps - self.steps, 100):
            kernels.advance_greedy(self.parts, self.offers, self.earned, self.best, piece.stop - piece.start)
        self.steps = steps
        return self.best


def _credits(clicks: IntArray, offsets: IntArray, task: ShoppingTask) -> IntArray:
    credits = np.zeros((len(offsets) - 1, len(task.pages)), dtype=np.int64)
    kernels.add_credits(clicks, offsets, task.max_views, credits)
    return credits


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
    greedy = _Greedy(parts, task)
    search = partial(kernels.search, parts, greedy.columns, greedy.best, *_binomials(len(task.pages)))

    def work(rows: slice) -> int:
        search(EXACT_MEDOID_LIMIT, credits[rows], lots[rows], results[rows])
        return int(rows.stop)

    progress("Searching the grid", 0, len(lengths))
    for length, start, count in zip(*np.unique(lengths, return_index=True, return_counts=True), strict=True):
        greedy.best_at(int(length))
        cuts = pieces(count, max(1, 2_000_000 // parts.size))
        for done in in_threads(work, (slice(start + cut.start, start + cut.stop) for cut in cuts)):
            progress("Searching the grid", done, len(lengths))
    return results


@cache
def _binomials(pages: int) -> tuple[FloatArray, NDArray[np.uint64]]:
    """Return Pascal's triangle as floats, and exactly but modulo 2⁶⁴."""
    table = np.array([[math.comb(n, k) for k in range(pages + 1)] for n in range(pages + 1)], dtype=object)
    return table.astype(float), (table % 2**64).astype(np.uint64)


def _exact_counts(rounded: FloatArray, wrapped: NDArray[np.uint64]) -> NDArray[Any]:
    """Join a count's leading digits, from a float, to its last 64 bits."""
    if rounded.max() < 2**62:
        return wrapped.astype(np.int64)
    wraps = np.round((rounded - wrapped) / 2.0**64).astype(np.int64)
    counts: NDArray[Any] = wraps.astype(object) * 2**64 + wrapped.astype(object)
    return counts
