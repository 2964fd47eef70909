"""Compiled linear algebra that serves one plan, or many at once.

An array is indexed [row] for one plan, and [row, lane] for ``LANES`` of them. A row is then a number, or a vector on
which each operation is one instruction. numba compiles a kernel once for each case, so the solver is written once.
"""

from typing import Any, NamedTuple

import numpy as np

from revealed.core.compiled import inlined, vector_kernel
from revealed.core.simd import aligned_zeros, any_below, store, vectors

LANES = 16

_load, _full = vectors(LANES)


class Sparse(NamedTuple):
    """A CSR matrix, whose values may have lanes. Indices are unsigned, which spares each look-up a test."""

    offsets: Any
    columns: Any
    values: Any
    width: int


def compiled_form(matrix: Any) -> Sparse:
    """Return a SciPy CSR matrix as kernels take it."""
    return Sparse(
        matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data, matrix.shape[1]
    )


@inlined
def get(array: Any, row: Any) -> Any:
    return array[row] if array.ndim == 1 else _load(array, row, 0)


@inlined
def put(array: Any, row: Any, value: Any) -> None:
    if array.ndim == 1:
        array[row] = value
    else:
        store(array, row, 0, value)


@inlined
def full(number: float, like: Any) -> Any:
    """Return a row of the array ``like`` that has ``number`` in every lane."""
    return number if like.ndim == 1 else _full(number)


@inlined
def zeros(rows: int, like: Any) -> Any:
    """Return an array with the lanes of ``like``."""
    return np.zeros(rows) if like.ndim == 1 else aligned_zeros(rows, LANES)


@inlined
def any_negative(value: Any, like: Any) -> Any:
    """Return whether a row of the array ``like`` is below 0 in some lane. NaN is not."""
    return value < 0 if like.ndim == 1 else any_below(value, 0.0)


@vector_kernel
def dot(x: Any, y: Any) -> Any:
    """Return the inner product in each lane."""
    total = full(0.0, y)
    for row in range(len(y)):
        total += get(x, row) * get(y, row)
    return total


@vector_kernel
def axpy(a: Any, x: Any, y: Any) -> Any:
    """Add a x to ``y``, and return it."""
    for row in range(len(y)):
        put(y, row, get(y, row) + a * get(x, row))
    return y


@inlined
def row_product(matrix: Sparse, row: Any, x: Any) -> Any:
    """Return one row of ``matrix`` times ``x``."""
    total = full(0.0, x)
    for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
        total += get(matrix.values, entry) * get(x, matrix.columns[entry])
    return total


@vector_kernel
def multiply(matrix: Sparse, x: Any, transposed: bool) -> Any:
    """Return ``matrix``, or its transpose, times ``x``."""
    offsets, columns, values, width = matrix
    product = zeros(width if transposed else len(offsets) - 1, x)
    for row in range(len(offsets) - 1):
        if transposed:
            own = get(x, row)
            for entry in range(offsets[row], offsets[row + 1]):
                put(product, columns[entry], get(product, columns[entry]) + get(values, entry) * own)
        else:
            put(product, row, row_product(matrix, row, x))
    return product
