"""Dual numbers for Numba: forward-mode automatic differentiation (Griewank and Walther, 2008, chapter 3).

A dual number is a value with its derivatives in ``WIDTH`` directions, which the processor handles as one vector. Code
that was written for floats compiles for duals as it is, loops and branches included, and gives exact derivatives.
Nothing turns a dual back into a float unasked, so code that has no rule here fails to compile.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import from_dtype, types
from numba.core.typeconv.castgraph import Conversion
from numba.extending import intrinsic, lower_cast, models, overload, register_model

from revealed.core.compiled import inlined

WIDTH = 8
STORED = np.dtype((float, (1 + WIDTH,)))
"""A dual as NumPy holds it: the value, and then the derivatives."""

_REAL = types.Float, types.Integer, types.Boolean
_STEEPEST = 1e100
"""An infinite slope is held to this, so that a direction in which its argument does not change stays at 0."""
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_STRUCT = ir.LiteralStructType([ir.DoubleType(), _VECTOR], packed=True)
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
_OPTIONS: Any = {"forceinline": True, "error_model": "numpy", "fastmath": {"contract"}, "no_rewrites": True}


class _Dual(types.Type):
    bitwidth = 8 * STORED.itemsize

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, _REAL) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _REAL) else None


class _Record(types.Record):
    dtype = property(lambda self: np.dtype((np.void, self.size)))  # NumPy has no type for its duals


DUAL: Any = _Dual("dual")
register_model(_Dual)(lambda manager, kind: models.PrimitiveModel(manager, kind, _STRUCT))
register_model(_Record)(models.RecordModel)


def record_type(stored: np.dtype[Any], duals: frozenset[str]) -> Any:
    """Return Numba's type for the NumPy record ``stored``, whose fields ``duals`` end in the axis of ``STORED``."""
    fields: list[Any] = []
    for name, (field, offset) in dict(stored.fields or {}).items():  # type: ignore[misc]
        if name in duals:
            kind = types.NestedArray(DUAL, field.shape[:-1]) if field.ndim > 1 else DUAL
        else:
            kind = from_dtype(field)
        fields.append((name, {"type": kind, "offset": offset}))
    return _Record(fields, stored.itemsize, False)


def _constant(context: Any, builder: Any, given: Any, dual: Any, number: Any) -> Any:
    return builder.insert_value(_STRUCT(None), context.cast(builder, number, given, types.float64), 0)


lower_cast(types.Number, _Dual)(lower_cast(types.Boolean, _Dual)(_constant))


@_intrinsic
def viewed(typing: Any, array: Any, kind: Any) -> Any:
    """``array.view(kind)``, for ``DUAL`` or a ``record_type``."""
    result = array.copy(dtype=kind.instance_type)
    as_usual = result(array, types.DType(kind.instance_type))
    return result(array, kind), lambda context, builder, _, given: context.get_function(
        "array.view", as_usual
    )(builder, given)


@_intrinsic
def value(typing: Any, number: Any) -> Any:
    """Return a dual's value, or a plain number as a float."""
    return types.float64(DUAL), lambda context, builder, signature, given: builder.extract_value(given[0], 0)


@_intrinsic
def chain(typing: Any, result: Any, by_x: Any, x: Any, by_y: Any, y: Any) -> Any:
    """The chain rule: return the dual of f(x, y), given its ``result`` and its partial derivatives."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        total = _VECTOR(-0.0)
        for partial, argument, kind in zip(given[1::2], given[2::2], (x, y), strict=True):
            if kind == DUAL:
                first = builder.insert_element(_VECTOR(None), partial, ir.IntType(32)(0))
                spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
                term = builder.fmul(spread, builder.extract_value(argument, 1), flags=["contract"])
                total = builder.fadd(total, term, flags=["contract"])
        return builder.insert_value(builder.insert_value(_STRUCT(None), given[0], 0), total, 1)

    return DUAL(types.float64, types.float64, x, types.float64, y), generate


# Each rule takes values, and returns the result and its partial derivatives.


def _divide(x: float, y: float) -> tuple[float, ...]:
    return x / y, 1 / y, -(x / y) * (1 / y)


def _power(x: float, y: float) -> tuple[float, ...]:
    if x <= 0:
        return x**y, min(y * x ** (y - 1), _STEEPEST), 0.0
    result = math.exp(y * math.log(x))
    return result, y * result / x, result * math.log(x)


_BINARY: dict[tuple[Any, ...], Callable[..., Any]] = {
    (operator.add, operator.iadd): lambda x, y: (x + y, 1.0, 1.0),
    (operator.sub, operator.isub): lambda x, y: (x - y, 1.0, -1.0),
    (operator.mul, operator.imul): lambda x, y: (x * y, y, x),
    (operator.truediv, operator.itruediv): _divide,
    (operator.pow, operator.ipow, math.pow, np.power): _power,
    (max, np.maximum): lambda x, y: (max(x, y), 1.0 * (x >= y), 1.0 * (x < y)),
    (min, np.minimum): lambda x, y: (min(x, y), 1.0 * (x <= y), 1.0 * (x > y)),
}
_UNARY: dict[tuple[Any, ...], Callable[..., Any]] = {
    (float, operator.pos): lambda x: (x, 1.0),
    (operator.neg,): lambda x: (-x, -1.0),
    (abs, math.fabs, np.abs): lambda x: (abs(x), math.copysign(1.0, x)),
    (math.exp, np.exp): lambda x: (math.exp(x), min(math.exp(x), _STEEPEST)),
    (math.log, np.log): lambda x: (math.log(x), min(1 / x, _STEEPEST)),
    (math.log1p, np.log1p): lambda x: (math.log1p(x), 1 / (1 + x)),
    (math.sqrt, np.sqrt): lambda x: (math.sqrt(x), min(0.5 / math.sqrt(x), _STEEPEST)),
    (math.tanh, np.tanh): lambda x: (math.tanh(x), 1 - math.tanh(x) ** 2),
}
_IN_PLACE = operator.iadd, operator.isub, operator.imul, operator.itruediv, operator.ipow


def _has_duals(*kinds: Any) -> bool:
    return DUAL in (getattr(kind, "dtype", kind) for kind in kinds)


def _define_binary(function: Any, plain: Any, rule: Any) -> None:
    """``plain`` is the form of ``function`` that does not work in place."""

    def of_numbers(x: Any, y: Any) -> Any:
        result, by_x, by_y = rule(value(x), value(y))
        return chain(result, by_x, x, by_y, y)

    def of_arrays(x: Any, y: Any) -> Any:
        one, other = _array(x), _array(y)
        shape = np.broadcast_shapes(one.shape, other.shape)
        one = np.broadcast_to(one, shape)
        other = np.broadcast_to(other, shape)
        results = np.empty(shape, DUAL)
        for index in np.ndindex(shape):
            results[index] = plain(one[index], other[index])
        return results

    def in_place(x: Any, y: Any) -> Any:
        x[:] = plain(x, y)
        return x

    def typed(x: Any, y: Any) -> Any:
        arrays = [kind for kind in (x, y) if isinstance(kind, types.Array)]
        form = in_place if x in arrays and function in _IN_PLACE else of_arrays if arrays else of_numbers
        return form if _has_duals(x, y) else None

    # Numba's own rule for an array in place fails on duals where it should decline. A named target is asked before it.
    overload(function, _OPTIONS, target="cpu" if function in _IN_PLACE else "generic")(typed)


def _define_unary(function: Any, rule: Any) -> None:
    def of_number(x: Any) -> Any:
        result, slope = rule(value(x))
        return chain(result, slope, x, 0.0, 0.0)

    def of_array(x: Any) -> Any:
        results = x.copy()
        for index in np.ndindex(x.shape):
            results[index] = function(x[index])
        return results

    def typed(x: Any) -> Any:
        return (of_number if x == DUAL else of_array) if _has_duals(x) else None

    overload(function, _OPTIONS)(typed)


def _define_comparison(function: Any) -> None:
    overload(function, _OPTIONS)(
        lambda x, y: (lambda x, y: function(value(x), value(y))) if DUAL in (x, y) else None
    )


def _define_step(function: Any) -> None:
    overload(function, _OPTIONS)(lambda x: (lambda x: function(value(x))) if x == DUAL else None)


def _array(x: Any) -> Any:
    """Return an array as it is, and a number as an array of one."""


overload(_array)(lambda x: (lambda x: x) if isinstance(x, types.Array) else lambda x: np.full(1, x))
for _functions, _rule in _BINARY.items():
    for _function in _functions:
        _define_binary(_function, _functions[0], inlined(_rule))
for _functions, _rule in _UNARY.items():
    for _function in _functions:
        _define_unary(_function, inlined(_rule))
for _function in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    _define_comparison(_function)
for _function in (int, bool, round, math.floor, math.ceil, math.isnan, math.isfinite, np.sign):
    _define_step(_function)
