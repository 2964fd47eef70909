"""A table that is written with wildcards, where the last write to an entry holds. It is never laid out in full."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from revealed.core.arrays import FloatArray, IntArray


class WildcardTable:
    """Entries start at 0. Write all of them first, and then read.

    A write's *pattern* says which axes it names, and its *key* is its flat index with 0 on the others.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self._strides = shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._values = array("d", [0.0])
        self._writes: dict[tuple[bool, ...], array[int]] = defaultdict(lambda: array("q"))
        """By pattern: each write's key, and then its place in ``_values``, which is its turn."""

    @property
    def written(self) -> int:
        """How many numbers are kept."""
        return len(self._values) - 1

    @property
    def filled(self) -> int:
        """How many entries are given something other than 0, counting each once for every pattern."""
        return sum(len(keys) * math.prod(free) for keys, free in self._nonzero_writes)

    def fill(self, place: Sequence[int | None], value: float) -> None:
        """Write ``value`` everywhere under the leading indices ``place``, in which None is a wildcard."""
        pattern, key = self._located(place, False)
        self._writes[pattern].extend((key, len(self._values)))
        self._values.append(value)

    def set_block(self, place: Sequence[int | None], cells: IntArray, values: FloatArray) -> None:
        """Write ``values`` at the flat indices ``cells`` of the block under ``place``, and 0 in the rest of it."""
        self.fill(place, 0.0)
        pattern, key = self._located(place, True)
        turns = len(self._values) + np.arange(len(cells))
        self._writes[pattern].frombytes(np.column_stack([key + cells, turns]).astype(np.int64).tobytes())
        self._values.frombytes(values.astype(float).tobytes())

    def varies_along(self, axis: int) -> bool:
        return any(pattern[axis] for pattern in self._latest)

    def at(self, *indices: IntArray | int) -> FloatArray:
        """Return the entries at ``indices``, one for each axis."""
        turn = np.zeros(np.shape(indices[0]), dtype=np.int64)
        for pattern, (keys, turns) in self._latest.items():
            wanted = sum(map(math.prod, zip(indices, self._strides, pattern, strict=True)))
            found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            turn = np.maximum(turn, np.where(keys[found] == wanted, turns[found], 0))
        return np.asarray(self._values)[turn]

    def nonzero(self) -> tuple[tuple[IntArray, ...], FloatArray]:
        """Return the indices of the entries that are not 0, in order, and their values."""
        cells = [np.empty(0, dtype=np.int64)]
        for keys, free in self._nonzero_writes:
            cells.append(
                np.add.outer(keys, np.dot(self._strides, np.indices(free).reshape(len(free), -1))).ravel()
            )
        flat = np.sort(np.concatenate(cells))
        indices = np.unravel_index(flat[np.diff(flat, prepend=-1) > 0], self.shape)
        values = self.at(*indices)
        return tuple(index[values != 0] for index in indices), values[values != 0]

    def _located(self, place: Sequence[int | None], rest: bool) -> tuple[tuple[bool, ...], int]:
        pattern = (*[index is not None for index in place], *[rest] * (len(self.shape) - len(place)))
        return pattern, sum(
            index * stride for index, stride in zip(place, self._strides, strict=False) if index
        )

    @cached_property
    def _latest(self) -> dict[tuple[bool, ...], tuple[IntArray, IntArray]]:
        """By pattern: its keys in order, and the last turn at which each was written."""
        latest = {}
        for pattern, writes in self._writes.items():
            keys, turns = np.reshape(writes, (-1, 2))[::-1].T
            keys, first = np.unique(keys, return_index=True)
            if len(keys):
                latest[pattern] = keys, turns[first]
        return latest

    @cached_property
    def _nonzero_writes(self) -> list[tuple[IntArray, list[int]]]:
        """The keys of each pattern that hold something other than 0, with the shape that its wildcards span."""
        found = []
        for pattern, (keys, turns) in self._latest.items():
            if len(kept := keys[np.asarray(self._values)[turns] != 0]):
                found.append(
                    (kept, [1 if named else size for named, size in zip(pattern, self.shape, strict=True)])
                )
        return found
