"""Running compiled ``nogil`` kernels on all cores. ``NUMBA_NUM_THREADS`` sets how many.

Work is cut into pieces that do not depend on the number of threads, so results do not either. Between
pieces Python has control, so progress shows and Ctrl-C works.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numba

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_ONE_THREAD = ContextVar("one_thread", default=False)


def pieces(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most ``size``."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def in_threads(work: Callable[[Piece], Result], items: Iterable[Piece]) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order. Inside ``work``, this stays on the same thread.

    The work runs in the caller's context, which holds ``np.errstate``.
    """
    items = list(items)
    threads: int = vars(numba.config)["NUMBA_NUM_THREADS"]
    if threads == 1 or _ONE_THREAD.get() or len(items) < 2:
        return map(work, items)
    with one_thread():
        context = copy_context()
    return _pool(threads, os.getpid()).map(lambda item: context.copy().run(work, item), items)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep ``in_threads`` on the calling thread inside the block, for callers that fill the cores themselves."""
    token = _ONE_THREAD.set(True)
    try:
        yield
    finally:
        _ONE_THREAD.reset(token)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(threads)
