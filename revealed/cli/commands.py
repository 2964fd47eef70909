"""Commands that are listed at once, and loaded only when they are run."""

import pkgutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from revealed.cli.options import Command, spread_settings
from revealed.cli.terminal import compilation_notice
from revealed.core.plugins import is_plugin
from revealed.core.registry import BUILT_IN, find_task, installed_tasks

_WITHOUT_KERNELS = ("pages", "study")
"""These run no kernel in their own process, and should not wait for numba to load."""
_SETTINGS = {"simulate": "CohortSettings", "validate": "ValidationSettings", "fit": "FitSettings"}


class Deferred(TyperCommand):
    """Stands for a command in its group's ``--help``, and hands the arguments over to it."""

    def __init__(
        self, name: str, purpose: str, function: Callable[[], Any], panel: str | None = None
    ) -> None:
        super().__init__(name, help=purpose, rich_help_panel=panel)
        self.function = function

    def load(self) -> Any:
        """Make the function, and return it as a command with all its options."""
        function, own = self.function(), typer.Typer(add_completion=False)
        own.command(self.name, cls=Command)(
            function if self.name in _WITHOUT_KERNELS else compilation_notice()(function)
        )
        return typer.main.get_command(own)

    def make_context(self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any) -> Any:
        return self.load().make_context(info_name, args, parent, **extra)


class Verb(TyperGroup):
    """``revealed VERB TASK``, where the task is built in, installed, or named as ``package.module:Name``."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*BUILT_IN, *installed_tasks()]

    def get_command(self, ctx: Any, name: str) -> Deferred | None:
        if name not in BUILT_IN and not is_plugin(name) and name not in installed_tasks():
            return None
        return Deferred(name, BUILT_IN.get(name, "A task of another package."), partial(self._bound, name))

    def _bound(self, name: str) -> Callable[..., None]:
        task, verb = find_task(name), str(self.name)
        function = pkgutil.resolve_name(f"revealed.cli.verbs:{verb}")
        command = partial(function, task, out=Path(f"results/{verb}-{task.name}"))
        command.__doc__ = f"{function.__doc__}\n\n{BUILT_IN.get(name, task.__doc__ or '')}"
        return spread_settings(command, settings=getattr(task, _SETTINGS[verb]), questions=task.Questions)


class Root(TyperGroup):
    """The verbs, then the commands that are for no one task."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*_SETTINGS, *_OTHERS]

    def get_command(self, ctx: Any, name: str) -> Any:
        if name not in _OTHERS:
            return super().get_command(ctx, name)
        module, purpose, panel = _OTHERS[name]
        return Deferred(
            name,
            purpose,
            lambda: spread_settings(pkgutil.resolve_name(f"revealed.cli.{module}:{name.replace('-', '_')}")),
            panel,
        )


_FURTHER = "Further analyses"
_OTHERS = {
    "predict": ("verbs", "Predict each row of a new log from a saved fit.", None),
    "what-if": ("verbs", "Forecast a change from a saved fit.", None),
    "identify": ("identity", "Test how well people's rewards or beliefs predict a label.", _FURTHER),
    "consistency": ("identity", "Test how stable each person's rewards or beliefs are.", _FURTHER),
    "pages": ("pages", "List a log's commonest URL patterns, and write first page rules.", _FURTHER),
    "study": ("study", "Run many validations from a plan.", _FURTHER),
}
