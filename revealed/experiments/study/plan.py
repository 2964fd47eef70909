"""A study as data: which options to vary, and how often to repeat. Making a plan checks all of it."""

import difflib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Self

from revealed.core.checks import check_count, check_number
from revealed.core.documents import read_toml
from revealed.core.options import command_options
from revealed.core.plugins import is_plugin, load_plugin
from revealed.core.registry import find_task
from revealed.envs.registration import is_environment_id, make_environment
from revealed.experiments import power
from revealed.experiments.study.sources import load_exactly, user_code

MAX_CELLS = 1_000_000
SHIPPED = Path(__file__).parents[1] / "plans"
ANALYSES = {name: f"revealed.experiments.{name}.recovery" for name in ("identity", "calibration")}
"""A plan can validate these as it does a task. Each module has ``ValidationSettings`` and ``validate_NAME``."""


def find_validation(name: str, fixed: Mapping[str, Any]) -> tuple[Any, Callable[..., Any]]:
    """Return the class of the options of a plan's ``task``, and the function from them to a result with ``scores``.

    Those of ``power`` depend on its ``fixed`` option ``of``.
    """
    if name == "power":
        return power.settings_of(fixed.get("of")), power.validate_power
    if name in ANALYSES:
        module = import_module(ANALYSES[name])
        return module.ValidationSettings, getattr(module, f"validate_{name}")
    task = find_task(name)
    return task.ValidationSettings, task.validate


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Every one of ``cases`` is crossed with every combination of ``vary``, on top of ``fixed``."""

    task: str
    """``shopping``, ``belief``, ``planning``, ``identity``, ``power``, or your own as ``package.module:Name``."""
    repeats: int = 1
    """The number of cohorts for each condition."""
    seed: int = 0
    """Fixes them all."""
    vary: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Options of the validation, each with the values to try."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Options with one value."""
    cases: Sequence[Mapping[str, Any]] = ()
    """Options that change together. A case's ``name`` labels it."""
    title: str = "Study"
    """The report's heading."""
    scores: Sequence[str] = ()
    """The scores to show, the headline first. By default, all."""
    at_most: float | None = None
    """A target for a headline score that should be low, such as an error."""
    at_least: float | None = None
    """A target for the headline score: the report says which designs reach it with the least data."""
    folder: Path = Path()
    """Where the files that options name are found."""

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats)
        check_count("seed", self.seed, 0)
        self._check_shape()
        for name in filter(is_plugin, (self.task, self.fixed.get("of", ""))):
            load_exactly(user_code(name))
        kind, _ = find_validation(self.task, self.fixed)
        known = [name for name in command_options(kind) if name != "seed"]  # cells have seeds of their own
        _check_known(
            [*self.vary, *self.fixed, *self.case_options], known, f"an option of the {self.task} task"
        )
        if both := set(self.vary) & {*self.fixed, *self.case_options}:
            raise ValueError(f"{min(both)} is in [vary] and is also set elsewhere in the plan.")
        size = self.repeats * max(1, len(self.cases)) * math.prod(map(len, self.vary.values()))
        if size > MAX_CELLS:
            raise ValueError(f"This plan has {size:,} cells; the limit is {MAX_CELLS:,}.")
        asked = [options for _, options in self.conditions()]
        for name in set().union(*map(self.plugins, asked)):
            load_exactly(user_code(name))
            (load_plugin if is_plugin(name) else make_environment)(name)
        for options in asked:
            kind(**options | {name: str(path) for name, path in self.files(options).items()})

    @property
    def target(self) -> float | None:
        """Whichever of ``at_most`` and ``at_least`` is set."""
        return self.at_most if self.at_least is None else self.at_least

    @property
    def case_options(self) -> list[str]:
        """The options that any case sets."""
        return list(dict.fromkeys(name for case in self.cases for name in case if name != "name"))

    @property
    def factors(self) -> list[str]:
        """The columns of the results that tell conditions apart."""
        return [*(["case"] if self.cases else []), *self.vary]

    def conditions(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Return, for each condition, its columns in the results and all the options that it sets."""
        found = []
        for case, *values in itertools.product(self.cases or [{}], *self.vary.values()):
            varied = dict(zip(self.vary, values, strict=True))
            options = {**self.fixed, **case, **varied}
            options.pop("name", None)
            own = {name: options.get(name, self._default(name)) for name in self.case_options}
            found.append((({"case": _case_name(case)} if self.cases else {}) | own | varied, options))
        return found

    def files(self, options: Mapping[str, Any]) -> dict[str, Path]:
        """Return the files that ``options`` name, by option."""
        named = {}
        for name, value in options.items():
            is_code = name in {"method", "agent"} or is_plugin(value)
            if isinstance(value, str | Path) and Path(value).suffix[1:].isalpha() and not is_code:
                named[name] = path = self.folder / value
                if not path.is_file():
                    raise ValueError(f"{name} names the file {path}, which does not exist.")
        return named

    def plugins(self, options: Mapping[str, Any]) -> list[str]:
        """Return the user's code that a condition runs: each ``module:Name``, or an environment's ``module:id``."""
        values = (self.task, *options.values())
        return [
            value
            for value in values
            if isinstance(value, str) and (is_plugin(value) or (":" in value and is_environment_id(value)))
        ]

    def adding(self, option: str, values: Sequence[Any]) -> Self:
        """Return this plan with ``values`` of ``option`` run beside those that it has."""
        fixed = dict(self.fixed)
        present = self.vary.get(option) or [fixed.pop(option, self._default(option))]
        return replace(
            self, fixed=fixed, vary={**self.vary, option: list(dict.fromkeys([*present, *values]))}
        )

    def _default(self, option: str) -> Any:
        return getattr(find_validation(self.task, self.fixed)[0], option, None)

    def _check_shape(self) -> None:
        if not _is_list(self.cases, Mapping) or not _is_list((self.vary, self.fixed), Mapping):
            raise ValueError("Write options under [vary], [fixed] or [[cases]], each as name = value.")
        if not _is_list(self.scores, str):
            raise ValueError('scores must be a list of names, such as ["l1"].')
        for name, values in self.vary.items():
            if not values or not _is_list(values, (str, int, float, Path)):
                raise ValueError(f"Under [vary], {name} must be a list of values, such as {name} = [1, 2].")
            if len(set(values)) < len(values):
                raise ValueError(f"Under [vary], {name} has a value twice.")
        if len(set(map(_case_name, self.cases))) < len(self.cases):
            raise ValueError("Two of the [[cases]] are the same, or have the same name.")
        if self.target is not None:
            if not self.scores or None not in (self.at_most, self.at_least):
                raise ValueError(
                    "A target is one of at_most and at_least, and applies to the first of scores."
                )
            check_number("The target", self.target, -1)


def shipped_plans() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def plan_file(source: str | PathLike[str]) -> Path:
    """Find a plan by its path or shipped name. A name without its ``-vN`` means the newest version."""
    if Path(source).is_file():
        return Path(source)
    versions = [name for name in shipped_plans() if str(source) in {name, name.rpartition("-v")[0]}]
    if not versions:
        raise ValueError(
            f"There is no plan file {source}. The shipped plans are {', '.join(shipped_plans())}."
        )
    return SHIPPED / f"{max(versions, key=lambda version: (len(version), version))}.toml"


def read_plan(source: str | PathLike[str]) -> Plan:
    """Read a plan from a TOML file, or by the name of a shipped one."""
    path = plan_file(source)
    content = _with_underscores(read_toml(path))
    try:
        _check_known(
            content, [item.name for item in fields(Plan) if item.name != "folder"], "a key of a plan"
        )
        if "task" not in content:
            raise ValueError('A plan starts with its task, such as task = "shopping".')
        return Plan(**{"title": path.stem, **content}, folder=path.parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _with_underscores(value: Any) -> Any:
    """Let keys be spelt as on the command line."""
    if isinstance(value, dict):
        return {key.replace("-", "_"): _with_underscores(item) for key, item in value.items()}
    return list(map(_with_underscores, value)) if isinstance(value, list) else value


def _is_list(values: object, kind: type | tuple[type, ...]) -> bool:
    return isinstance(values, list | tuple | range) and all(isinstance(value, kind) for value in values)


def _case_name(case: Mapping[str, Any]) -> str:
    return str(case.get("name", ", ".join(f"{name} {value}" for name, value in case.items()) or "defaults"))


def _check_known(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in sorted(set(names) - set(known)):
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Those are {', '.join(known)}."
        raise ValueError(f"{name!r} is not {what}. {hint}")
