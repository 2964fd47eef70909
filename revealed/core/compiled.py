"""The ways in which inner loops are compiled. None raises on division by zero, and all release Python's lock."""

from functools import partial

import numba

_njit = partial(numba.njit, nogil=True, error_model="numpy")

kernel = _njit(cache=True, fastmath={"contract"})
"""Keeps the order of the arithmetic, but may fuse a product with a sum."""
vector_kernel = _njit(cache=True, fastmath={"contract", "reassoc"})
"""May also reorder sums, so that they vectorise."""
inlined = _njit(forceinline=True, fastmath={"contract"})
"""For a small function that kernels call."""
