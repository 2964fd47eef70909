"""Picking whole sessions, or whole people, or named blocks, out of arrays that hold them end to end."""

from collections.abc import Mapping
from itertools import accumulate, pairwise, starmap
from typing import TypeVar

import numpy as np

from revealed.core.arrays import IntArray

Name = TypeVar("Name")


def joined_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the ranges with these starts and lengths, one after another."""
    joined: IntArray = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return joined


def named_slices(sizes: Mapping[Name, int]) -> dict[Name, slice]:
    """Lay blocks of these ``sizes`` end to end, and return where each one is."""
    edges = pairwise(accumulate(sizes.values(), initial=0))
    return dict(zip(sizes, starmap(slice, edges), strict=True))
