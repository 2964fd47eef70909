"""Numba's cache of machine code, made safe across upgrades and on a full disk.

Numba discards a cached kernel only when the kernel's own file changes. But the functions and constants of other
files are compiled into it too, so here a digest of all of them is part of the cached file's name.
"""

import hashlib
import inspect
import pickle
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile

_CONSTANTS = (int, float, str, tuple, np.ndarray, np.generic, np.dtype)
_PACKAGE = __name__.partition(".")[0]


class KernelCache(FunctionCache):
    """The cache of one kernel. Where it cannot be read or written, the kernel is compiled and simply not kept."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Only now are all the names that the kernel uses defined. Numba always tries to load before it saves.
        parts = [source_digest(str(Path(__file__).with_name("compiled.py"))), *_inputs(self._py_func, set())]
        self._name = f"{self._impl.filename_base}-{hashlib.sha256(b''.join(parts)).hexdigest()[:16]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, self._name, None)
        with suppress(OSError):
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
            for path in Path(self.cache_path).glob(f"{self._impl.filename_base}*.nb[ci]"):
                if not path.name.startswith(self._name):
                    path.unlink()


@cache
def source_digest(path: str) -> bytes:
    """Return the digest of a source file, as it was when first asked for."""
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _inputs(function: FunctionType, seen: set[FunctionType]) -> Iterator[bytes]:
    """Yield the digest of each of our files that ``function`` reaches by name, and each constant that it reads."""
    seen.add(function)
    yield source_digest(function.__code__.co_filename)
    names, namespaces = sorted(_names(function.__code__)), [function.__globals__]
    for value in (space[name] for space in namespaces for name in names if name in space):
        value = inspect.unwrap(value)  # a compiled function or an intrinsic wraps a plain one
        if isinstance(value, _CONSTANTS):
            yield pickle.dumps(value)
        elif not getattr(inspect.getmodule(value), "__name__", "").startswith(f"{_PACKAGE}."):
            continue
        elif isinstance(value, ModuleType) and all(vars(value) is not space for space in namespaces):
            namespaces.append(vars(value))
        elif isinstance(value, FunctionType) and value not in seen:
            yield from _inputs(value, seen)
        elif isinstance(value, type):
            yield source_digest(inspect.getfile(value))


def _names(code: CodeType) -> set[str]:
    """The global names and attributes in ``code``, and in the functions that it defines."""
    return set(code.co_names).union(
        *(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )
