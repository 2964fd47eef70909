"""What a shopper has done so far in a session: the state on which the browsing reward depends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.compiled import compiler

DECAY = 0.7
"""What is left of a view in ``History.recency`` after each later click."""

NOWHERE = -1
"""The page before a session's first click."""


@dataclass(frozen=True, eq=False)
class History:
    """The sessions so far of many shoppers at once. Pages are positions in ``pages``, or ``NOWHERE``."""

    pages: tuple[str, ...]
    """The names of the page types."""
    counts: IntArray
    """Views of each page, indexed [shopper, page]."""
    recency: FloatArray
    """Views of each page, each decayed by 0.7 a click, indexed [shopper, page]."""
    current: IntArray
    """The page of the last click, indexed [shopper] like all that follow."""
    previous: IntArray
    """The page of the click before that."""
    before: IntArray
    """The page before this run of views of the current page."""
    run: IntArray
    """The length of that run."""
    repeats: IntArray
    """The clicks that stayed on the same page type."""
    steps: IntArray
    """The clicks made."""

    @classmethod
    def start(cls, pages: Sequence[str], shoppers: int) -> Self:
        """Return the state before the first click."""
        counts = np.zeros((shoppers, len(pages)), dtype=np.int64)
        nowhere = np.full((3, shoppers), NOWHERE)
        return cls(tuple(pages), counts, np.zeros(counts.shape), *nowhere, *np.zeros_like(nowhere))

    @classmethod
    def replay(
        cls, pages: Sequence[str], clicks: IntArray, lengths: IntArray, starts: Self | None = None
    ) -> Self:
        """Return the state before each of ``clicks``: sessions of ``lengths`` end to end, afresh or from ``starts``."""
        states, ends = cls.start(pages, len(clicks)), np.cumsum(lengths)
        if starts is not None:
            states[ends - lengths] = starts
        _advance(np.delete(np.arange(len(clicks)), ends - 1), 1, clicks.astype(np.int64), *states.arrays())
        return states

    @classmethod
    def unpacked(cls, pages: Sequence[str], packed: FloatArray) -> Self:
        """Undo ``packed``."""
        counts, recency, rest = np.split(packed, [len(pages), 2 * len(pages)], axis=1)
        return cls(tuple(pages), counts.astype(np.int64), recency.astype(float), *rest.T.astype(np.int64))

    def packed(self) -> FloatArray:
        """Return the fields side by side, indexed [shopper, component]."""
        return np.column_stack(self.arrays())

    def after(self, clicks: IntArray, shoppers: Any = slice(None)) -> Self:
        """Return the state of each shopper, or of only these ``shoppers``, after one more click by each."""
        states = self[shoppers]
        _advance(np.arange(len(states)), 0, clicks.astype(np.int64), *states.arrays())
        return states

    def is_page(self, page: IntArray | str) -> BoolArray:
        """Mark one page for each shopper, or the page with this name for all; indexed [shopper, page]."""
        if isinstance(page, str):
            if page not in self.pages:
                raise ValueError(f"There is no page {page!r}; the pages are {list(self.pages)}.")
            page = np.full(len(self), self.pages.index(page))
        return np.asarray(page[:, None] == np.arange(len(self.pages)))

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, shoppers: slice | IntArray | BoolArray) -> Self:
        rows = np.arange(len(self))[shoppers]
        return type(self)(self.pages, *(array.take(rows, axis=0) for array in self.arrays()))

    def __setitem__(self, shoppers: slice | IntArray | BoolArray, other: Self) -> None:
        for ours, theirs in zip(self.arrays(), other.arrays(), strict=True):
            ours[shoppers] = theirs

    def arrays(self) -> list[Any]:
        """Return every field but ``pages``, in order."""
        return list(vars(self).values())[1:]


@compiler(cached=True, boundscheck=True)
def _advance(rows: IntArray, shift: int, clicks: IntArray, *states: Any) -> None:
    """For each of ``rows`` in turn, write the state after its click ``shift`` rows further on."""
    counts, recency, current, previous, before, run, repeats, steps = states
    for t in rows:
        then, page, stayed = t + shift, clicks[t], clicks[t] == current[t]
        for a in range(counts.shape[1]):
            counts[then, a], recency[then, a] = counts[t, a], DECAY * recency[t, a]
        counts[then, page] += 1
        recency[then, page] += 1
        before[then] = before[t] if stayed else current[t]
        current[then], previous[then] = page, current[t]
        run[then], repeats[then], steps[then] = run[t] * stayed + 1, repeats[t] + stayed, steps[t] + 1
