"""The ways in which inner loops are compiled. None raises on division by zero, and all release Python's lock."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.types import unliteral

from revealed.core.kernel_cache import KernelCache, source_digest

Function = TypeVar("Function", bound=Callable[..., Any])


def compiler(*, cached: bool, **options: Any) -> Callable[[Function], Function]:
    """Return ``numba.njit`` with these further ``options``. A ``cached`` kernel is kept on disk between runs."""
    options["no_cfunc_wrapper"] = True  # it is only for passing a function as a value

    def compile_lazily(function: Function) -> Function:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # Numba would compile the function again for each constant, such as True or 0, that a kernel passes it.
        typed = dispatcher.get_call_template
        dispatcher.get_call_template = lambda given, named: typed(
            tuple(map(unliteral, given)), {name: unliteral(kind) for name, kind in named.items()}
        )
        if cached:
            # Now, in case the file changes before the first call.
            source_digest(function.__code__.co_filename)
            dispatcher._cache = KernelCache(function)
        return dispatcher  # type: ignore[no-any-return]

    return compile_lazily


kernel = compiler(cached=True, fastmath={"contract"})
"""Keeps the order of the arithmetic, but may fuse a product with a sum."""
vector_kernel = compiler(cached=True, fastmath={"contract", "reassoc"})
"""May also reorder sums, so that they vectorise."""
inlined = compiler(cached=False, forceinline=True, fastmath={"contract"})
"""For a small function that kernels call."""
spliced = compiler(cached=True, inline="always", fastmath={"contract"})
"""For a large part of a kernel. It takes its caller's options, and is compiled alone only if Python calls it."""


@inlined
def assign(target: Any, source: Any) -> None:
    """``target[:] = source`` for a row, which Numba is slow both to compile and to run."""
    for index in range(len(target)):
        target[index] = source[index]
