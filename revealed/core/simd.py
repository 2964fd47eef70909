"""Vectors of a few numbers for compiled loops, with the usual arithmetic. Each operation is one instruction.

numba vectorises only long loops, and has no vector type. This adds one, through its extension API, for the few
kernels whose independent work comes in fours or eights.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable

from revealed.core.compiled import kernel

LANES = 16
"""Draws in single precision are handled so many at a time."""
_instruction: Callable[[Callable[..., Any]], Any] = intrinsic


class _Vector(numba.types.Type):
    def __init__(self, width: int, number: Any) -> None:
        super().__init__(f"Vector{width}{number}")
        self.width, self.number = width, number
        self.place = number[:, ::1], numba.intp, numba.intp

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.DoubleType() if self.number == numba.float64 else ir.FloatType(), self.width)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _address(context: Any, builder: Any, kind: _Vector, array: Any, *index: Any) -> Any:
    view = context.make_array(kind.place[0])(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, kind.place[0], view, index)
    return builder.bitcast(first, kind.llvm.as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: _Vector) -> Any:
    if given == kind:
        return value
    number = context.cast(builder, value, given, kind.number)
    first = builder.insert_element(kind.llvm(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.width)(None))


def vectors(width: int, precision: Any = numba.float64) -> tuple[Any, Any]:
    """Return ``load(array, row, column)``, which reads ``width`` numbers along a row, and ``full(number)``."""
    kind = _Vector(width, precision)

    @_instruction
    def load(_: Any, array: Any, row: Any, column: Any) -> Any:
        return kind(*kind.place), lambda context, builder, _, given: builder.load(
            _address(context, builder, kind, *given), align=4
        )

    @_instruction
    def full(_: Any, number: Any) -> Any:
        return kind(number), lambda context, builder, _, given: _broadcast(
            context, builder, given[0], number, kind
        )

    return load, full


def load(array: Any, row: int, column: int) -> Any:
    """In compiled code, read along a row: ``LANES`` numbers in single precision, or one in double."""


@overload(load, strict=False, jit_options={"forceinline": True})
def _load_by_precision(array: Any, row: Any, column: Any) -> Any:
    read = vectors(LANES if array.dtype == numba.float32 else 1, array.dtype)[0]
    return lambda array, row, column: read(array, row, column)


@_instruction
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write ``vector`` along a row, from ``array[row, column]`` on."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[-1], _address(context, builder, vector, *given[:-1]), align=4)

    return numba.void(*vector.place, vector), build


@_instruction
def add_up(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        number = vector.llvm.element
        name = f"llvm.vector.reduce.fadd.v{vector.width}{number.intrinsic_name}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(number, [number, vector.llvm]), name
        )
        return builder.call(reduce, [number(0), given[0]], fastmath=["reassoc"])

    return vector.number(vector), build


@_instruction
def square_root(_: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        name = f"llvm.sqrt.v{vector.width}{vector.llvm.element.intrinsic_name}"
        kind = ir.FunctionType(vector.llvm, [vector.llvm])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return vector(vector), build


@_instruction
def any_below(_: Any, vector: Any, bound: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        below = builder.fcmp_ordered("<", given[0], _broadcast(context, builder, given[1], bound, vector))
        bits = ir.IntType(vector.width)
        return builder.icmp_unsigned("!=", builder.bitcast(below, bits), bits(0))

    return numba.boolean(vector, bound), build


def _define(instruction: str, *operations: Any) -> None:
    """Give these Python ``operations`` to two vectors, and to a vector and a number."""

    def typer(left: Any, right: Any) -> _Vector | None:
        return next((kind for kind in (left, right) if isinstance(kind, _Vector)), None)

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        both = (
            _broadcast(context, builder, value, kind, signature.return_type)
            for value, kind in zip(given, signature.args, strict=True)
        )
        return getattr(builder, instruction)(*both, flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda _: typer)
        for kinds in (_Vector, _Vector), (_Vector, numba.types.Number), (numba.types.Number, _Vector):
            lower_builtin(operation, *kinds)(build)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


@_instruction
def maximum(_: Any, one: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *given), *given)

    return one(one, other), build


@kernel
def aligned_zeros(rows: int, width: int) -> Any:
    """Return rows of at least ``width``, padded and aligned to whole cache lines, which load a third faster."""
    width = -(-width // 8) * 8
    space = np.zeros(rows * width + 8)
    first = -np.int64(space.ctypes.data // 8) % 8
    return space[first : first + rows * width].reshape(rows, width)
