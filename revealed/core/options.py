"""Options, each declared once with its type, default, range and description.

The Python signature, the command's flags and a study plan's keys are all made from the declaration::

    class CohortSettings(Settings):
        people: int = option(30, "The number of people.", high=1_000_000)

    @takes(CohortSettings)
    def simulate(**options: Any) -> Cohort:
        settings = CohortSettings(**options)
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import cache
from types import NoneType, UnionType
from typing import (
    Any,
    ClassVar,
    Literal,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from revealed.core.checks import check_choice, check_count, check_number
from revealed.core.plugins import check_name
from revealed.core.progress import Progress, silent

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind")

PYTHON_ONLY = object()
"""As an option's ``typed_as``: no command or plan can give it."""


def option(
    default: Any,
    description: str,
    typed_as: object = None,
    *,
    low: float | None = None,
    high: float = math.inf,
    needs: tuple[str, object] | None = None,
    metavar: str | None = None,
) -> Any:
    """Declare an option.

    Args:
        default: Its value unless one is given.
        description: Its help, for ``help()`` and ``--help``.
        typed_as: Its type on the command line, if Python takes more; or ``PYTHON_ONLY``.
        low: The least that a number may be. By default that is 1 for an ``int``, and 0 for a ``float``.
        high: The most.
        needs: Another option and its value, without which this one is refused, since it would do nothing.
        metavar: What ``--help`` calls its value.
    """
    declared = {
        "help": description,
        "type": typed_as,
        "low": low,
        "high": high,
        "needs": needs,
        "metavar": metavar,
    }
    return field(default=default, metadata=declared)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Settings:
    """A group of options. A subclass is a frozen dataclass, which checks its values when it is made.

    Each value is checked against its annotation: a ``Literal`` lists the choices, and with ``| str`` it takes
    ``package.module:Name`` too. What involves several options goes in ``check``. The first line of a subclass's
    docstring heads its options in ``--help``.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for item in fields(self):
            if (value := getattr(self, item.name)) is not item.default:
                vars(self)[item.name] = _checked(item, annotations(type(self))[item.name], value)
                match item.metadata.get("needs"):
                    case other, needed if getattr(self, other) != needed and value != item.default:
                        raise ValueError(
                            f"{item.name} is a setting of the {other} {needed}: choose that {other} too."
                        )
        for kind in reversed(type(self).__mro__):
            if "check" in vars(kind):
                vars(kind)["check"](self)

    def check(self) -> None:
        """Raise ``ValueError`` if the options do not go together. Every base class's ``check`` runs first."""

    def shown(self) -> dict[str, Any]:
        """Return the options that a summary or a report lists: those that a command takes, but for the seed."""
        return {name: getattr(self, name) for name in command_options(type(self)) if name != "seed"}

    def given(self) -> dict[str, Any]:
        """Return every option, as the keywords that would make these settings again."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def outputs(self) -> list[str]:
        """Return the files that a command may write under these options. It checks its folder for them at once."""
        return []

    def as_settings(self, kind: Callable[..., Kind], **changes: Any) -> Kind:
        """Return the settings ``kind``, with every option that these have too, and then ``changes``."""
        shared = (name for name in inspect.signature(kind).parameters if name in self.__dataclass_fields__)
        return kind(**{name: getattr(self, name) for name in shared} | changes)


class NoOptions(Settings):
    """Stands where a task has no options."""


class Seeded(Settings):
    """Random numbers."""

    seed: int = option(0, "Fixes every random draw.", low=0)


class Running(Seeded):
    """The settings of a long computation."""

    progress: Progress = option(
        silent, "Called with the name of a stage, the work done in it and its total.", PYTHON_ONLY
    )


def takes(kind: Any, /, **others: str) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` as the fields of ``kind``, in its signature and in its docstring.

    ``others`` describes the function's own parameters.
    """

    def spelled_out(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {
            name: each
            for name, each in signature.parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        added = [each for name, each in inspect.signature(kind).parameters.items() if name not in own]
        parameters = sorted(
            [*own.values(), *added], key=lambda each: (each.kind, each.name in annotations(Running))
        )
        described = {item.name: item.metadata["help"] for item in (*fields(Running), *fields(kind))} | others
        entries = [
            textwrap.fill(
                f"{each.name}: {described[each.name]}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8
            )
            for each in parameters
        ]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Args:", *entries])
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        return function

    return spelled_out


def command_options(kind: Any) -> dict[str, Field[Any]]:
    """Return by name the fields of the settings ``kind`` that a command or a plan can give."""
    return {item.name: item for item in fields(kind) if item.metadata.get("type") is not PYTHON_ONLY}


annotations: Callable[[type], dict[str, Any]] = cache(get_type_hints)
"""Gives the type of each of a class's fields, inherited ones too."""


def alternatives(annotation: object) -> tuple[Any, ...]:
    """Return the members of a union, or else ``annotation`` alone."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def choices(annotation: object) -> tuple[str, ...]:
    """Return the values that the ``Literal`` parts of ``annotation`` list."""
    listed = (get_args(member) for member in alternatives(annotation) if get_origin(member) is Literal)
    return tuple(value for values in listed for value in values)


def command_type(kind: Any, name: str) -> Any:
    """Return the type in which a command takes the option ``name`` of ``kind``. The settings check a choice."""
    hint = annotations(kind)[name]
    return command_options(kind)[name].metadata.get("type") or (str if choices(hint) else hint)


def _checked(item: Field[Any], annotation: object, value: Any) -> Any:
    """Return ``value`` if it suits the option ``item``. A whole number may come as text, as a command gives it."""
    named, name, low = choices(annotation), item.name, item.metadata.get("low")
    kinds = {member for member in alternatives(annotation) if get_origin(member) is not Literal}
    if (value is None and NoneType in kinds) or (isinstance(value, str) and value in named):
        return value
    kinds.discard(NoneType)
    if kinds == {int}:
        if named and re.fullmatch(r"-?\d{1,18}", str(value)):
            value = int(value)
        unless = f", if not {' or '.join(named)}," if named else ""
        check_count(name + unless, value, 1 if low is None else low, item.metadata["high"])
    elif kinds == {float}:
        check_number(name, value, low or 0, item.metadata["high"])
    elif kinds == {bool} and value not in (True, False):
        raise ValueError(f"{name} must be true or false, not {value!r:.80}.")
    elif named and (kinds <= {str} or isinstance(value, str)):
        (check_name if kinds else check_choice)(name, value, named)
    elif kinds == {str} and not isinstance(value, str):
        raise ValueError(f"{name} must be text, not {value!r:.80}.")
    return value
