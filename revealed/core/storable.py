"""Which classes a saved fit may hold (docs/files.md, "Saved fits").

An object is saved as its class's name and the arguments of its constructor, which are read from the attributes of
the same names, as scikit-learn's ``get_params`` reads them. So those names are part of the file format.
"""

import inspect
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

Kind = TypeVar("Kind", bound=type)


class Recipe(NamedTuple):
    """How the objects of one class are saved, and made again."""

    name: str
    make: Callable[..., Any]
    arguments: list[str]
    cached: Collection[str]


RECIPES: dict[type, Recipe] = {}
"""Opening a file makes objects of these classes, and of no other."""


def storable(
    *, by: Any = None, without: Collection[str] = (), also: Collection[str] = ()
) -> Callable[[Kind], Kind]:
    """Let a class's objects be saved. One of a subclass that is not marked itself is saved as this class.

    Args:
        by: A function, or the name of a class method, that makes the object in place of its constructor.
        without: Arguments that are not saved, and so take their defaults.
        also: Cached properties that are saved, since they cannot be worked out again without the log.
    """

    def register(kind: Kind) -> Kind:
        make = getattr(kind, by) if isinstance(by, str) else by or kind
        arguments = [name for name in inspect.signature(make).parameters if name not in without]
        RECIPES[kind] = Recipe(kind.__name__, make, arguments, also)
        return kind

    return register
