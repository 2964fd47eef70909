"""What a shopper has done so far in a session: the state on which the browsing reward depends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray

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
    def unpacked(cls, pages: Sequence[str], packed: FloatArray) -> Self:
        """Undo ``packed``."""
        counts, recency, rest = np.split(packed, [len(pages), 2 * len(pages)], axis=1)
        return cls(tuple(pages), counts.astype(np.int64), recency.astype(float), *rest.T.astype(np.int64))

    def packed(self) -> FloatArray:
        """Return the fields side by side, indexed [shopper, component]."""
        return np.column_stack(self.arrays())

    def after(self, clicks: IntArray) -> Self:
        """Return the state after one more click by each shopper."""
        counts, recency, stayed = self.counts.copy(), DECAY * self.recency, clicks == self.current
        clicked = np.arange(len(self)), clicks
        counts[clicked] += 1
        recency[clicked] += 1
        return type(self)(
            self.pages,
            counts=counts,
            recency=recency,
            current=clicks.astype(np.int64),
            previous=self.current.copy(),
            before=np.where(stayed, self.before, self.current),
            run=self.run * stayed + 1,
            repeats=self.repeats + stayed,
            steps=self.steps + 1,
        )

    def is_page(self, page: IntArray | str) -> BoolArray:
        """Mark one page for each shopper, or the page with this name for all; indexed [shopper, page]."""
        if isinstance(page, str):
            if page not in self.pages:
                raise ValueError(f"There is no page {page!r}; the pages are {list(self.pages)}.")
            page = np.full(len(self), self.pages.index(page))
        marked: BoolArray = page[:, None] == np.arange(len(self.pages))
        return marked

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, shoppers: slice | IntArray | BoolArray) -> Self:
        if isinstance(shoppers, np.ndarray) and shoppers.dtype != bool:  # take is several times as fast
            return type(self)(self.pages, *(array.take(shoppers, axis=0) for array in self.arrays()))
        return type(self)(self.pages, *(array[shoppers] for array in self.arrays()))

    def __setitem__(self, shoppers: slice | IntArray | BoolArray, other: Self) -> None:
        for ours, theirs in zip(self.arrays(), other.arrays(), strict=True):
            ours[shoppers] = theirs

    def arrays(self) -> list[Any]:
        """Return every field but ``pages``, in order."""
        return list(vars(self).values())[1:]
