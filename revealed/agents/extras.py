"""The optional packages, which come with the project's extras."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import and return ``module``, or raise an ImportError that says how to install ``extra``."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs the package {error.name!r}, which comes with the extra {extra!r}. "
            f'In your clone of revealed, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
