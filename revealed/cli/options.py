"""Options that commands share, and settings dataclasses spread into options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes every random draw.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="One log, in one file or several.")]
Test = Annotated[
    Path | None, typer.Option(metavar="LOG2", help="Predict each row of this log into predictions.csv.")
]


def spread_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give ``command`` one option for each field of each dataclass that it takes.

    A field's ``metadata["help"]`` is its help, and the first line of the class's docstring heads its group.
    So the command line, Python and study plans share one list of settings, defaults and checks.
    """
    parameters, groups = [], {}
    for parameter in inspect.signature(command).parameters.values():
        kind = parameter.annotation
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            groups[parameter.name] = kind
            parameters += [_option(kind, field) for field in dataclasses.fields(kind)]
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(**{field.name: values.pop(field.name) for field in dataclasses.fields(kind)})
        command(**values)

    vars(gathered)["__signature__"] = inspect.Signature(parameters)
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered


def _option(kind: type, field: dataclasses.Field[Any]) -> inspect.Parameter:
    """``metadata["type"]`` is the option's type where Python takes more than a command line can give."""
    heading = (kind.__doc__ or "").splitlines()[0].rstrip(".")
    flag = "--" + field.name.replace("_", "-")  # named, so that a switch gets no --no- twin
    option = typer.Option(flag, help=field.metadata["help"], rich_help_panel=heading)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default,
        annotation=Annotated[field.metadata.get("type") or get_type_hints(kind)[field.name], option],
    )
