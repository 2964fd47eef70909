"""Short rows of numbers, added a *block* at a time in vector registers.

numba runs a loop over a row of 15 derivatives one number at a time, and has no vector type, so these few operations
are written for LLVM. With plain loops and BLAS in their place, the benchmark's grid takes a third longer to fit.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from revealed.core.elementary import ordered_kernel

BLOCK = 8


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
