"""The linear map ``X`` of equation (1), from a table of terms [term, option] to utilities [event, option].

The table's first rows are *contexts*, whose value at an event is the same for every option. The rest are
*features*, which have a value for each option.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference.marginal.kernels import Rows


class Kind(NamedTuple):
    """Rows of the table that share a prior: its first ``width``, and whether the data may change that."""

    rows: slice
    width: float
    learned: bool = True


class Design:
    """``contexts`` is indexed [event, context], and each of ``features`` [event, option]."""

    def __init__(self, contexts: sparse.csr_array, features: Iterable[FloatArray], options: int) -> None:
        contexts.sort_indices()
        dense = np.hstack([np.empty((contexts.shape[0], 0)), *features])
        cells = np.flatnonzero(dense != 0).astype(np.int32)
        event, column = np.divmod(cells, dense.shape[1])
        values, pointers = dense.take(cells), np.searchsorted(event, np.arange(len(dense) + 1))
        self.contexts, self.options = contexts, options
        places = event * options + column % options, column
        self.features = sparse.coo_array((values, places), shape=(len(dense) * options, dense.shape[1]))
        """Indexed [(event, option), (feature, option)]."""
        self._transposed = self.features.T
        self._rows = (contexts.indptr, contexts.indices, contexts.data), (pointers, column, values)

    def utilities(self, table: FloatArray) -> FloatArray:
        split = self.contexts.shape[1]
        utilities: FloatArray = self.contexts @ table[:split]
        utilities += (self.features @ table[split:].ravel()).reshape(utilities.shape)
        return utilities

    def gradient(self, slopes: FloatArray) -> FloatArray:
        """Carry a gradient in the utilities back to the table."""
        features = (self._transposed @ slopes.ravel()).reshape(-1, slopes.shape[1])
        return np.vstack([self.contexts.T @ slopes, features])

    def rows(self, first: int) -> tuple[Rows, Rows, IntArray]:
        """Return the first three arguments of ``add_information``, for the options from ``first`` on."""
        feature, option = np.divmod(np.arange(self.features.shape[1]), self.options)
        return *self._rows, np.column_stack([self.contexts.shape[1] + feature, option - first])
