"""A table that is written with wildcards, where the last write to an entry holds. It is never laid out in full."""

from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray

ANY = -1
"""The index that stands for ``*``."""


class WildcardTable:
    """Entries start at 0. Write all of them first, and then read.

    A write's *place* has an index or ``ANY`` for each axis, and its *pattern* says which axes it names.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.patterns = shape, set[tuple[bool, ...]]()
        self._places, self.values = array("i"), array("d")
        self.fill([], 0.0)

    def fill(self, place: Sequence[int], value: float) -> None:
        """Write ``value`` everywhere under the leading indices ``place``."""
        place = [*place, *[ANY] * (len(self.shape) - len(place))]
        self.patterns.add(tuple([index != ANY for index in place]))
        self._places.extend(place)
        self.values.append(value)

    def set_block(self, place: Sequence[int], cells: IntArray, values: FloatArray) -> None:
        """Write ``values`` at the flat indices ``cells`` of the block under ``place``, and 0 in the rest of it."""
        self.fill(place, 0.0)
        inner = np.unravel_index(cells, self.shape[len(place) :])
        self.patterns.add((*[index != ANY for index in place], *[True] * len(inner)))
        self._places.frombytes(np.stack(np.broadcast_arrays(*place, *inner), 1, dtype=np.intc).tobytes())
        self.values.frombytes(values.astype(float).tobytes())

    @property
    def filled(self) -> int:
        """How many entries are given something other than 0, counting each once for every pattern."""
        return int(np.where(self._nonzero_places == ANY, self.shape, 1).prod(axis=1).sum())

    def at(self, *indices: Any) -> FloatArray:
        """Return the entries at ``indices``, one for each axis: the latest write among all the patterns."""
        (keys, turns), turn = self._latest, np.zeros(len(indices[0]), np.int64)
        for pattern in self.patterns:
            wanted = self._keys(
                [index if named else ANY for index, named in zip(indices, pattern, strict=True)]
            )
            found = keys.searchsorted(wanted)  # the place that names no axis has the largest key
            turn = np.maximum(turn, turns[found] * (keys[found] == wanted))
        return np.asarray(self.values)[turn]

    def nonzero(self) -> tuple[tuple[IntArray, ...], FloatArray]:
        """Return the indices of the entries that are not 0, in order, and their values."""
        cells, places = [np.empty(0, np.int64)], self._nonzero_places
        for pattern in self.patterns:
            if len(own := places[((places != ANY) == pattern).all(axis=1)]):
                spanned = np.indices(np.where(pattern, 1, self.shape).tolist()).reshape(len(pattern), -1)
                corners, offsets = (
                    np.ravel_multi_index(each, self.shape, "clip") for each in (own.T, spanned)
                )
                cells.append(np.add.outer(corners, offsets).ravel())
        flat = np.sort(np.concatenate(cells))
        indices = np.unravel_index(flat[np.diff(flat, prepend=-1) > 0], self.shape)
        values = self.at(*indices)
        return tuple(index[values != 0] for index in indices), values[values != 0]

    def _keys(self, places: Any) -> Any:
        """Number ``places`` [axis, ...], with ``ANY`` as one more index at the end of each axis."""
        return np.ravel_multi_index(tuple(places), np.add(self.shape, 1), "wrap")

    @cached_property
    def _latest(self) -> tuple[IntArray, IntArray]:
        """The keys that were written, in order, and the last turn at which each was."""
        places = np.asarray(self._places).reshape(-1, len(self.shape))
        keys, from_end = np.unique(self._keys(places[::-1].T), return_index=True)
        return keys, len(places) - 1 - from_end

    @cached_property
    def _nonzero_places(self) -> Any:
        """The places [write, axis] whose last write is not 0."""
        turns = self._latest[1]
        return np.asarray(self._places).reshape(-1, len(self.shape))[
            turns[np.asarray(self.values)[turns] != 0]
        ]
