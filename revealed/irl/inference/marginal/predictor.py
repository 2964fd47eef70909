"""The linear predictor of equation (1): from a table of terms [term, option] to utilities [event, option]."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from revealed.core.arrays import BoolArray, FloatArray, IntArray, Singles
from revealed.core.compiled import kernel


class LinearPredictor(NamedTuple):
    """``u[t, a] = Σ_r matrix[t, columns[r, a]] table[r, a]``.

    A term is a *context* if it reads one column for all options, as a covariate of a multinomial regression does. It
    is an *attribute* if each option has its own column, as in a conditional logit.
    """

    matrix: csr_array
    """The model matrix, indexed [event, column]."""
    columns: IntArray
    """Indexed [term, option]."""

    @property
    def attributes(self) -> BoolArray:
        """Marks the terms that are attributes."""
        return np.asarray(self.columns[:, 0] != self.columns[:, 1])

    def utilities(self, table: FloatArray) -> Singles:
        """Return ``u``, indexed [event, option]."""
        options = table.shape[1]
        coefficients = np.zeros((self.matrix.shape[1], options), np.float32)
        np.add.at(coefficients, (self.columns, np.arange(options)), np.float32(table))
        return np.asarray(self.matrix @ coefficients)

    def gradient(self, by_utilities: Singles) -> FloatArray:
        """Carry a gradient in the utilities back to the table."""
        return np.take_along_axis(self.matrix.T @ by_utilities, self.columns, axis=0).astype(float)


def summing(weights: Any, groups: IntArray) -> csr_array:
    """Return the matrix that sums rows by their ``groups``, times their ``weights``."""
    order = np.argsort(groups, kind="stable")
    matrix = csr_array((weights[order], order, np.append(0, np.bincount(groups).cumsum())))
    matrix.eliminate_zeros()
    return matrix


def gram(matrix: csr_array, weights: FloatArray) -> FloatArray:
    """Return ``Xᵀ diag(weights) X`` as a dense array, for the sparse ``matrix`` X."""
    half = _half_gram(matrix.data, matrix.indices, matrix.indptr, weights, matrix.shape[1])
    return half + half.T


@kernel
def _half_gram(
    values: Singles, columns: IntArray, ends: IntArray, weights: FloatArray, size: int
) -> FloatArray:
    """Sum the product of each pair in a row once, on either side of the diagonal, and half of each square."""
    half = np.zeros((size, size))
    for row, weight in enumerate(weights):
        for j in range(ends[row], ends[row + 1]):
            scaled, sums = weight * values[j], half[columns[j]]
            sums[columns[j]] += scaled * values[j] / 2
            for k in range(np.uint64(ends[row]), np.uint64(j)):  # unsigned, to spare checks
                sums[np.uint32(columns[k])] += scaled * values[k]
    return half
