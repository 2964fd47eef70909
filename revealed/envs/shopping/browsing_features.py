"""The features of a session so far, and the terms that they carry (docs/browsing.md, "Features").

The features of many states are one sparse matrix ``X`` [shopper, column]. Every reward is ``X`` times coefficients,
whether it is paid by an environment, followed by a simulated shopper, or fitted to a log.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.compiled import kernel
from revealed.core.ranges import named_slices
from revealed.envs.shopping.browsing_history import NOWHERE, History

Feature: TypeAlias = Callable[[History], ArrayLike]
"""A user's own page feature. It gives a value for each shopper and each page, indexed [shopper, page]."""

MILESTONES = (2, 3, 4, 6, 8, 12, 16, 32, 64, 128)

# The blocks of columns. From CURRENT on, each has a column for each page. `_sparse_rows` defines their values.
ONE, START, LOG_CLICKS, REPEATED, PASSED, PATH = range(6)
CURRENT, RUN, HABIT, LATE, AGAIN, ENTERED, BEFORE, SEEN, LOG_COUNT, SHARE, RECENT = _BY_PAGE = range(6, 17)

PAGE_TERMS = {
    "repeat": CURRENT,
    "run": RUN,
    "habit": HABIT,
    "late": LATE,
    "back": BEFORE,
    "seen": SEEN,
    "log count": LOG_COUNT,
    "share": SHARE,
    "recent": RECENT,
}
"""A page's column counts toward a click on that page alone, so each has coefficients [page]."""

LINK_TERMS = {
    "link": CURRENT,
    "came from": BEFORE,
    "has seen": SEEN,
    "recently seen": RECENT,
    "late link": LATE,
    "link again": AGAIN,
}
"""A source page's column counts toward every click, so each has coefficients [source, page]."""

LEAVE_TERMS = {
    "leave": ONE,
    "leave: log clicks": LOG_CLICKS,
    "leave: repeat": REPEATED,
    "leave: after clicks": PASSED,
    "leave: from page": CURRENT,
    "leave: from entry page": ENTERED,
    "leave: came from": BEFORE,
    "leave: has seen": SEEN,
    "leave: recently seen": RECENT,
    "leave: late": LATE,
    "leave: again": AGAIN,
    "leave: run": RUN,
}
"""Each has coefficients [column] in the log odds of leaving."""

RETURN_TERMS = ("earlier share", "earlier share at entry", "return entry")
"""What a person's earlier sessions add, which is no part of one session's state. Each has coefficients [page]."""

_TERMS = {"page": ONE, "entry": START, "path": PATH, **PAGE_TERMS, **LINK_TERMS, **LEAVE_TERMS}


class Features:
    """Makes ``X`` for a site of so many ``pages``, with terms for these ``paths`` and the user's ``own`` features.

    ``columns`` says which of its ``width`` columns each term reads.
    """

    def __init__(
        self, pages: int, paths: Sequence[tuple[int, int]] = (), own: Mapping[str, Feature] | None = None
    ) -> None:
        self.own = own or {}
        sizes = [1, 1, 1, 1, len(MILESTONES), len(paths), *[pages] * len(_BY_PAGE)]
        blocks: dict[Any, slice] = named_slices(dict(enumerate(sizes)) | dict.fromkeys(self.own, pages))
        self.columns = {name: np.r_[blocks[_TERMS.get(name, name)]] for name in (*_TERMS, *self.own)}
        self.width = sum(sizes) + len(self.own) * pages
        self._starts, self._paths = np.cumsum([0, *sizes]), np.full((pages + 1, pages + 1), NOWHERE)
        for number, path in enumerate(paths):
            self._paths[path] = number

    def __call__(self, history: History, terms: Iterable[str]) -> sparse.csr_array:
        """Return ``X``, indexed [shopper, column]. Built-in columns that none of ``terms`` reads are left at 0."""
        wanted = np.zeros(len(self._starts), bool)
        wanted[[_TERMS.get(name, ONE) for name in terms]] = True
        rows = _sparse_rows(
            self._starts, wanted, self._paths[history.previous, history.current], *history.arrays()
        )
        matrix = sparse.csr_array(rows, (len(history), self._starts[-1]))
        own = [sparse.csr_array(evaluate(*item, history)) for item in self.own.items()]
        return sparse.hstack([matrix, *own]) if own else matrix


@kernel
def _sparse_rows(starts: IntArray, wanted: BoolArray, path: IntArray, *states: Any) -> tuple[Any, ...]:
    """Return the values, columns and row pointers of the built-in features. ``states`` are ``History.arrays``."""
    counts, recency, current, _, before, run, repeats, steps = states
    room = (len(starts) + len(MILESTONES)) * len(steps) + 4 * np.count_nonzero(counts)
    values, columns, ends = np.empty(room), np.empty(room, np.int32), np.zeros(len(steps) + 1, np.int32)
    used = 0

    def put(block: int, column: int, value: float) -> None:
        nonlocal used
        if wanted[block]:
            values[used], columns[used] = value, starts[block] + column
            used += value != 0

    for i, clicks in enumerate(steps):
        put(ONE, 0, 1)
        put(START, 0, clicks == 0)
        if clicks:
            here, log_clicks = current[i], math.log(clicks)
            put(LOG_CLICKS, 0, log_clicks)
            put(REPEATED, 0, run[i] > 1)
            for number, milestone in enumerate(MILESTONES):
                put(PASSED, number, clicks >= milestone)
            put(PATH, path[i], path[i] != NOWHERE)
            put(CURRENT, here, 1)
            put(RUN, here, math.log(run[i]))
            put(HABIT, here, math.log((1 + repeats[i]) / (clicks - repeats[i])))
            put(LATE, here, log_clicks)
            put(AGAIN, here, counts[i, here] > 1)
            put(ENTERED, here, clicks == 1)
            put(BEFORE, before[i], before[i] != NOWHERE)
            for page in range(counts.shape[1]):
                views = counts[i, page]
                if views:
                    put(SEEN, page, 1)
                    put(LOG_COUNT, page, math.log(views))
                    put(SHARE, page, views / clicks)
                    put(RECENT, page, recency[i, page])
        ends[i + 1] = used
    return values[:used], columns[:used], ends


def log_odds(terms: Mapping[str, FloatArray], history: History) -> FloatArray:
    """Return the sum of built-in ``terms``, each with coefficients [column]; indexed [shopper]."""
    features = Features(len(history.pages))
    coefficients = np.zeros(features.width)
    for name, values in terms.items():
        coefficients[features.columns[name]] += values
    return np.asarray(features(history, terms) @ coefficients)


def page_features(own: Mapping[str, Feature]) -> list[str]:
    """Check the user's ``own`` features, and return the names of the built-in page features followed by theirs."""
    if not isinstance(own, Mapping):
        raise ValueError(f"features must map names to functions, not {own!r}.")
    for name, feature in own.items():
        if not isinstance(name, str) or not callable(feature):
            raise ValueError(f"features must map names to functions, but {name!r} maps to {feature!r}.")
        if name in {"level", "spread", *_TERMS, *RETURN_TERMS}:
            raise ValueError(f"The feature name {name!r} belongs to a built-in term. Choose another.")
    return [*PAGE_TERMS, *own]


def evaluate(name: str, feature: Feature, history: History) -> FloatArray:
    """Return the values [shopper, page] of a user's feature, checked."""
    values = np.asarray(feature(history), dtype=float)
    shape = history.counts.shape
    if values.shape not in (shape, (1, shape[1])):
        raise ValueError(
            f"The feature {name!r} must give an array indexed [shopper, page], of shape {shape}; "
            f"it gave shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"The feature {name!r} gave a value that is not finite.")
    return np.broadcast_to(values, shape)
