"""Arithmetic that compiles to vector instructions where the usual forms do not."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

BLOCK = 8
_LN2 = float(np.log(2))
_ROUNDER = 1.5 * 2.0**52
"""Adding this rounds a number to a whole one, which is then held in the lowest bits of the sum."""
_EXP_SERIES = tuple(1 / np.cumprod([1.0, *range(1, 12)])[::-1])
_ATANH_SERIES = tuple(2 / np.arange(15.0, 0, -2))
_ROOT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))

ordered_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
"""Compiles without reordering sums."""


# The library's exp and log are calls, which stop a loop from being vectorised. These are right to 1e-13.
@ordered_kernel
def exp(x: float) -> float:
    """For x ≤ 0: exp(x) = 2ᵏ exp(x − k ln 2), with a Taylor series for the small remainder. Below −300 it is 0."""
    x = -300.0 if x < -300.0 else x
    rounded = np.float64(x * (1 / _LN2) + _ROUNDER)
    remainder, series = x - (rounded - _ROUNDER) * _LN2, 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    return (
        float(series * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)) if x > -300 else 0.0
    )


@ordered_kernel
def log(x: float) -> float:
    """For x > 0: log(2ᵏ m) = k ln 2 + 2 atanh((m − 1) / (m + 1)), with m near 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    ratio, series = (m - 1) / (m + 1), 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return float(np.int32(k) * _LN2 + ratio * series + 0 * x)


# The compiler runs a loop over a short row one number at a time. A *block* is ``BLOCK`` numbers in registers.
@ordered_kernel
def blank(rows: int, width: int) -> Any:
    """Return zeros to ``load`` and ``store``: rows of at least ``width``, padded and aligned to whole blocks."""
    width = -(-width // BLOCK) * BLOCK
    space = np.zeros(rows * width + BLOCK)
    first = -np.int64(space.ctypes.data // 8) % BLOCK
    return space[first : first + rows * width].reshape(rows, width)


_instruction: Callable[[Callable[..., Any]], Any] = intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), BLOCK)
_PLACE = (numba.float64[:, ::1], numba.intp, numba.intp)


class _Block(numba.types.Type):
    pass


_BLOCK = _Block("Block")
register_model(_Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, array: Any, *index: Any) -> Any:
    view = context.make_array(_PLACE[0])(context, builder, array)
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, _PLACE[0], view, index), _VECTOR.as_pointer()
    )


@_instruction
def zero(_: Any) -> Any:
    return _BLOCK(), lambda *_: _VECTOR(None)


@_instruction
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Return the block that starts at ``array[row, column]``."""
    return _BLOCK(*_PLACE), lambda context, builder, _, given: builder.load(
        _address(context, builder, *given), align=8
    )


@_instruction
def store(_: Any, array: Any, row: Any, column: Any, block: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[-1], _address(context, builder, *given[:-1]), align=8)

    return numba.void(*_PLACE, _BLOCK), build


@_instruction
def axpy(_: Any, a: Any, x: Any, y: Any) -> Any:
    """Return a x + y, for a number and two blocks."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        a = builder.insert_element(_VECTOR(None), given[0], cgutils.int32_t(0))
        a = builder.shuffle_vector(a, a, ir.VectorType(cgutils.int32_t, BLOCK)(None))
        return builder.fadd(builder.fmul(a, given[1], flags=["contract"]), given[2], flags=["contract"])

    return _BLOCK(numba.float64, _BLOCK, _BLOCK), build


@ordered_kernel
def add_outer_products(rows: Any, count: int, total: Any) -> None:
    """Add those of the first ``count`` rows to the lower triangle of ``total``. BLAS is slow on rows so short."""
    for i in range(0, rows.shape[1], 4):
        for j in range(0, i + 1, BLOCK):
            a, b, c, d = (
                load(total, i, j),
                load(total, i + 1, j),
                load(total, i + 2, j),
                load(total, i + 3, j),
            )
            for row in range(count):
                x, k = load(rows, row, j), np.uint64(i)
                a, b = axpy(rows[row, k], x, a), axpy(rows[row, k + np.uint64(1)], x, b)
                c, d = axpy(rows[row, k + np.uint64(2)], x, c), axpy(rows[row, k + np.uint64(3)], x, d)
            for offset, block in enumerate((a, b, c, d)):
                store(total, i + offset, j, block)
