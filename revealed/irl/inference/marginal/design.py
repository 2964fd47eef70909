"""The linear map ``X`` of equation (1), from a table of terms [term, option] to utilities [event, option].

The table's first rows are *contexts*, whose value at an event is the same for every option. The rest are
*features*, which have a value for each option.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray
from revealed.irl.inference.marginal.kernels import Rows


class Kind(NamedTuple):
    """Rows of the table that share a prior: its first ``width``, and whether the data may change that."""

    rows: slice
    width: float
    learned: bool = True


class Design:
    """``contexts`` is indexed [event, context], and each of ``features`` [event, option]."""

    def __init__(self, contexts: sparse.csr_array, features: Iterable[FloatArray]) -> None:
        parts = []
        for row, dense in enumerate(features):
            event, option = np.nonzero(dense)
            parts.append((dense[event, option], event, option, np.full(len(event), row)))
        values, event, option, rows = map(np.concatenate, zip(*parts, strict=True))
        (events, options), first = dense.shape, contexts.shape[1]
        self.contexts, self.options = contexts, options
        places = (event * options + option).astype(np.int32), (rows * options + option).astype(np.int32)
        self.features = sparse.csc_array((values, places), shape=(dense.size, len(parts) * options))
        """Indexed [(event, option), (feature, option)]."""
        by_option = values, (option * events + event, first + rows)
        self._by_option = rows_of(sparse.csr_array(by_option, shape=(dense.size, first + len(parts))))
        self._contexts = rows_of(contexts)

    def utilities(self, table: FloatArray) -> FloatArray:
        split = self.contexts.shape[1]
        utilities: FloatArray = self.contexts @ table[:split]
        utilities += (self.features @ table[split:].ravel()).reshape(utilities.shape)
        return utilities

    def gradient(self, slopes: FloatArray) -> FloatArray:
        """Carry a gradient in the utilities back to the table."""
        features = (self.features.T @ slopes.ravel()).reshape(-1, slopes.shape[1])
        return np.vstack([self.contexts.T @ slopes, features])

    def of_option(self, option: int) -> tuple[Rows, Rows]:
        """Return the contexts, and the features of one option, as matrices [event, term]."""
        events, (pointers, terms, values) = self.contexts.shape[0], self._by_option
        return self._contexts, (pointers[option * events : (option + 1) * events + 1], terms, values)


def rows_of(matrix: sparse.csr_array) -> Rows:
    matrix.sort_indices()
    return (
        matrix.indptr.astype(np.int32, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data,
    )
