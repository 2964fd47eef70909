"""What a plan's ``task`` can be: its options, and the function that scores one cell."""

import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from revealed.core.options import command_options
from revealed.core.registry import find_task

_CHECKS = ("identity", "calibration")
"""These validate an analysis and the sampler. Each has ``ValidationSettings`` and ``validate_NAME``."""


class Studied(NamedTuple):
    """What a study runs."""

    settings: Any
    """The class whose fields are the options, and which checks them when made."""
    validate: Callable[..., Any]
    """Takes them as keywords, and gives a result with ``scores``."""
    floor_options: set[str] | None = None
    """Those on which the Bayes floor depends, if the option ``floor`` can skip one."""

    @property
    def options(self) -> list[str]:
        """The options that a plan may set. Its cells have seeds of their own."""
        return [name for name in command_options(self.settings) if name != "seed"]


def studied(name: str) -> Studied:
    """Return what a plan's ``task`` names."""
    if name in _CHECKS:
        settings = pkgutil.resolve_name(f"revealed.experiments.{name}.settings:ValidationSettings")
        return Studied(settings, lambda **options: _check(name)(**options))
    task = find_task(name)
    of_floor = (
        set(command_options(task.CohortSettings)) if hasattr(task.ValidationSettings, "floor") else None
    )
    return Studied(task.ValidationSettings, task.validate, of_floor)


def _check(name: str) -> Any:
    return pkgutil.resolve_name(f"revealed.experiments.{name}.recovery:validate_{name}")
