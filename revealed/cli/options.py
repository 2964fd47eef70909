"""Options that commands share, and settings dataclasses spread into options."""

import dataclasses
import inspect
import itertools
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand, TyperOption

from revealed.core.options import Seeded, alternatives, annotations, choices, command_options, command_type

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random draw.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="One log, in one file or several.")]
Tests = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="LOG2...", help="Predict each row of this log, in one file or several, into predictions.csv."
    ),
]


class Command(TyperCommand):
    """A command that loses none of the values typed.

    An option that takes one value refuses a second. One whose metavar ends in ``...`` takes every word up to
    the next option, as a shell's ``--test day[23].csv`` gives them.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {flag: item for item in self.params if isinstance(item, TyperOption) for flag in item.opts}
        given: dict[str | None, str] = {}
        words: list[str] = []
        further: list[tuple[int, str]] = []  # the places of options' further values, with the option
        open_flag, has_arguments, rest = None, False, iter(args)
        for word in rest:
            flag, equals, value = word.partition("=")
            words.append(word)
            if word == "--":
                words += rest
                has_arguments = has_arguments or words[-1] != "--"
            elif not word.startswith("-"):
                further += [(len(words) - 1, open_flag)] if open_flag else []
                has_arguments = has_arguments or not open_flag
            elif flag not in options or options[flag].is_flag:
                open_flag = None
            else:
                option = options[flag]
                if not equals:
                    words += itertools.islice(rest, 1)
                    value = words[-1]
                if not option.multiple and (first := given.setdefault(option.name, value)) != value:
                    ctx.fail(f"{flag} takes one value, and was given both {first!r} and {value!r}.")
                open_flag = flag if option.multiple and (option.metavar or "").endswith("...") else None
        if len(further) > 1 and not has_arguments:
            ctx.fail(f"Cannot tell which files belong to {further[0][1]}. Name the log to fit before it.")
        for place, flag in further if has_arguments else ():  # a lone last word can only be the argument
            words[place] = f"{flag}={words[place]}"
        return super().parse_args(ctx, words)


def spread_settings(command: Callable[..., None], **kinds: type) -> Callable[..., None]:
    """Give ``command`` one option for each field of each settings class that it takes.

    ``kinds`` gives by name the classes of those of its parameters that depend on the task.
    """
    parameters, groups = [], {}
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(kind := kinds.get(name, parameter.annotation)):
            groups[name] = kind
            parameters += [_option(kind, field) for field in command_options(kind).values()]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    def gathered(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(**{each: values.pop(each) for each in command_options(kind)})
        command(**values)

    gathered.__doc__, vars(gathered)["__signature__"] = command.__doc__, inspect.Signature(parameters)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


def _option(kind: Any, field: dataclasses.Field[Any]) -> inspect.Parameter:
    """Return the flag of a ``field``. ``--help`` lists it under the docstring of the class that declares it."""
    owner = next(base for base in kind.__mro__ if field.name in inspect.get_annotations(base))
    heading = None if owner is Seeded else (owner.__doc__ or "").splitlines()[0].rstrip(".")
    flag = "--" + field.name.replace("_", "-")  # named, so that a switch gets no --no- twin
    hint = annotations(kind)[field.name]
    metavar = field.metadata.get("metavar") or _metavar(field, hint)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default,
        annotation=Annotated[
            command_type(kind, field.name),
            typer.Option(flag, metavar=metavar, help=field.metadata["help"], rich_help_panel=heading),
        ],
    )


def _metavar(field: dataclasses.Field[Any], hint: object) -> str | None:
    """What ``--help`` shows as the value: the choices, then a word for whatever else the option takes."""
    kinds = {get_origin(member) or member for member in alternatives(hint)}
    if kinds & {Path, PathLike}:
        others = ["FILE"]
    elif choices(hint):
        others = ["N"] if int in kinds else ["MODULE:NAME"] if str in kinds else []
    elif field.name.endswith("_column"):
        others = ["COLUMN"]
    else:
        others = ["TEXT"] if str in kinds else []
    return " | ".join([*choices(hint), *others]) or None
