"""Which code a study runs, so that no result is ever stored under other code than made it.

Python keeps a module as it first imported it, and a worker may have another copy of a file.
"""

import ast
import hashlib
import importlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import revealed
from revealed.core.plugins import current_folder_on_path

_PACKAGE = Path(revealed.__file__).parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_LOADED: dict[str, str] = {}
"""The digest of each user's module as this process last loaded it for a study."""


@cache
def build() -> str:
    """Return the version of ``revealed`` with a digest of its source, such as ``0.2.0+1a2b3c4d``."""
    digests = sorted(map(_digest, _PACKAGE.rglob("*.py")))
    return f"{revealed.__version__}+{hashlib.sha256(''.join(digests).encode()).hexdigest()[:8]}"


def source_file(module: str) -> Path | None:
    """Return the file that ``module`` comes from, without importing it. A notebook's ``__main__`` has none."""
    if module in sys.modules:
        path = getattr(sys.modules[module], "__file__", None)
        return Path(path) if path and Path(path).is_file() else None
    top, *inner = module.split(".")
    with current_folder_on_path(), suppress(ValueError):
        spec = importlib.util.find_spec(top)
        if spec and not inner:
            return Path(spec.origin) if spec.origin and spec.has_location else None
        for folder in (spec and spec.submodule_search_locations) or ():
            for path in Path(folder, *inner, "__init__.py"), Path(folder, *inner).with_suffix(".py"):
                if path.is_file():
                    return path
    return None


def user_code(plugin: str) -> dict[str, str]:
    """Return a digest of the module of ``package.module:Name``, and of each of the user's own that it imports.

    Every module comes after those that it imports. Installed packages are not followed.
    """
    named, found = plugin.partition(":")[0], {}
    seen: set[str] = set()

    def visit(module: str) -> None:
        if module not in seen and (path := source_file(module)):
            seen.add(module)
            if own := _is_own(path):
                for imported in _imports(module, path):
                    visit(imported)
            if own or module == named:
                found[module] = _digest(path)

    visit(named)
    return found


def load_exactly(code: Mapping[str, str]) -> None:
    """See to it that this process runs the modules of ``code`` as they were when the digests were made."""
    if all(_LOADED.get(module) == digest for module, digest in code.items()):
        return
    importlib.invalidate_caches()
    for module, digest in code.items():
        path = source_file(module)
        if path is None or _digest(path) != digest:
            raise ValueError(
                f"The worker's module {module!r} is missing, or differs from the one the study began with."
            )
        if module != "__main__" and (_is_own(path) or _LOADED.get(module, digest) != digest):
            # Python trusts its bytecode after an edit of the same size in the same second.
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
            if module in sys.modules:
                with current_folder_on_path():
                    importlib.reload(sys.modules[module])
    _LOADED.update(code)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _is_own(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(_STANDARD_LIBRARY)
    return path.suffix == ".py" and not installed and not path.is_relative_to(_PACKAGE)


def _imports(module: str, path: Path) -> Iterator[str]:
    """Yield every name that may be a module that ``path`` imports, in functions too, with its parents."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    with suppress(SyntaxError, ImportError):  # importing it will say so
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                base = ""
                if isinstance(node, ast.ImportFrom):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package) + "."
                for alias in node.names:
                    name = base + alias.name
                    while name:
                        yield name
                        name = name.rpartition(".")[0]
