"""Checks of arguments, with messages that name the argument."""

import errno
import math
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from revealed.core.arrays import IntArray


class StoppedShort(RuntimeWarning):
    """A search ran out of steps, in a result that has no ``converged`` of its own."""


@contextmanager
def stopped_short() -> Iterator[list[str]]:
    """Give a list that, once the block ends, has what its ``StoppedShort`` warnings said. Others are shown as usual."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", StoppedShort)
        yield messages
    messages += sorted({str(each.message) for each in caught if each.category is StoppedShort})
    for other in (each for each in caught if each.category is not StoppedShort):
        warnings.showwarning(other.message, other.category, other.filename, other.lineno)


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    """Refuse anything but a whole number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number {_span(low, high)}, not {value!r}.")


def check_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    """Refuse anything but a finite number from ``low`` to ``high``."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and low <= number <= high):
        raise ValueError(f"{name} must be a finite number {_span(low, high)}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def checked_actions(actions: ArrayLike, count: int, shape: tuple[int, ...] = ()) -> IntArray:
    """Return ``actions`` as an integer array of ``shape``, each from 0 to ``count - 1``."""
    try:
        array = np.asarray(actions)
    except ValueError:  # ragged, as is the (action, state) that a Stable-Baselines3 model predicts
        array = np.asarray(None)
    if array.shape != shape or array.dtype.kind not in "iu":
        wanted = f"an integer array of shape {shape}" if shape else "one integer"
        found = f"{actions!r:.60}" if array.dtype == object else f"{array.dtype} of shape {array.shape}"
        raise ValueError(f"The action must be {wanted}, not {found}.")
    if array.min() < 0 or array.max() >= count:
        wrong = array[(array < 0) | (array >= count)][0]
        raise ValueError(f"Action {wrong} is out of range: actions run from 0 to {count - 1}.")
    return array.astype(np.int64, copy=False)


def _span(low: float, high: float) -> str:
    return f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"


def raise_if_of_the_disk(error: Exception) -> None:
    """Raise ``error`` again unless a file's content may have caused it. A damaged zip makes an invalid seek."""
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        raise error
