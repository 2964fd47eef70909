"""A task's tables from nested lists, with errors that name the place."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from revealed.core.arrays import FloatArray

MAX_STATES = 100_000
MAX_ACTIONS = 100
MAX_OBSERVATIONS = 1_000
MAX_HELD = 10_000_000
"""The most numbers in one table. A transition with more entries than this is held sparsely."""
MAX_MAGNITUDE = 1e6
"""The largest reward, and the largest rationality."""

ROW_SUM_TOLERANCE = 1e-3 + 1e-12
"""Wide enough for thirds typed as 0.333."""

_MAX_AXES = 3


def checked_rows(name: str, values: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """Return probabilities of ``shape`` whose last axis sums to 1, or say which row does not."""
    array = checked_numbers(name, values, shape)
    if (array < 0).any():
        raise ValueError(f"{name}{_place(array < 0)} is {array[array < 0][0]:g}, which is negative.")
    sums = array.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(sums - 1) > ROW_SUM_TOLERANCE).any():
        raise ValueError(f"{name}{_place(wrong[..., 0])} sums to {sums[wrong][0]:g}, but must sum to 1.")
    rows: FloatArray = array / np.where(np.abs(sums - 1) < 1e-12, 1, sums)
    rows.setflags(write=False)
    return rows


def checked_numbers(name: str, values: Any, shape: tuple[int, ...] | None = None) -> FloatArray:
    """Return a read-only array of finite numbers, of ``shape`` if one is given."""
    try:
        array = np.array(values, dtype=float)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{name}{_irregularity(values)}.") from None
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, but this task needs {shape}.")
    if (wrong := ~(np.abs(array) <= MAX_MAGNITUDE)).any():
        raise ValueError(
            f"{name}{_place(wrong)} is {array[wrong][0]}, but must be a number within ±{MAX_MAGNITUDE:,.0f}."
        )
    array.setflags(write=False)
    return array


def widest_range(rewards: FloatArray) -> float:
    """Return the most that the range of ``rewards`` counts for as a unit, so that a prohibitive cost sets none."""
    return 100 * usual_gap(rewards)


def usual_gap(rewards: FloatArray) -> float:
    """Return the median distance from the median reward, among those that differ from it; 1 if none does."""
    gaps = np.abs(rewards - np.quantile(rewards, 0.5, method="lower"))
    gaps = gaps[gaps > 1e-12 * np.abs(rewards).max()]
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 1.0


def _irregularity(values: Any, depth: int = 0) -> str:
    """Say where nested lists fail to be an array of numbers."""
    if not isinstance(values, list | tuple):
        return f" is {values!r:.40}, which is not a number"
    if depth == _MAX_AXES:
        return " is a list, where a number belongs"
    shapes = []
    for index, item in enumerate(values):
        try:
            shapes.append(np.array(item, dtype=float).shape)
        except (ValueError, TypeError, OverflowError):
            return f"[{index}]{_irregularity(item, depth + 1)}"
        if shapes[-1] != shapes[0]:
            return f"[{index}] has the shape {shapes[-1]}, but the entries before it have {shapes[0]}"
    return " is not an array of numbers"


def _place(wrong: ArrayLike) -> str:
    return "".join(f"[{index}]" for index in np.argwhere(wrong)[0])
