"""How to read a log: the options that the command line and Python share. Light to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

DateOrder = Literal["day-first", "month-first", "year-first"]
TimeUnit = Literal["days", "minutes", "seconds", "milliseconds"]
MICROSECONDS = {"days": 86_400e6, "minutes": 60e6, "seconds": 1e6, "milliseconds": 1e3}


def _option(help: str, default: object = None, **metadata: object) -> Any:
    return field(default=default, metadata={"help": help, **metadata})


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    """Reading the log.

    Column names are matched whatever their case and spacing. docs/logs.md has the rules.
    """

    person_column: str | None = _option("The column of people's ids, if not 'person'.")
    session_column: str | None = _option("The column of session ids, if not 'session'.")
    step_column: str | None = _option("The column that numbers the events, if not 'step'.")
    time_column: str | None = _option("The column of times, if not 'time'.")
    page_column: str | None = _option("Shopping: the column of page types or URLs, if not 'page'.")
    action_column: str | None = _option("Belief: the column of actions, if not 'action'.")
    observation_column: str | None = _option("Belief: the column of observations, if not 'observation'.")
    page_rules: str | PathLike[str] | Mapping[str, str] | None = _option(
        "Shopping: a TOML file of page = 'regex' lines that turn URLs into page types.", type=Path | None
    )
    keep_reloads: bool = _option("Shopping: keep a view of the same URL as the view just before it.", False)
    action_codes: str | Sequence[object] | None = _option(
        "Belief: what the log calls action 0, 1, …, such as left,right.", type=str | None
    )
    observation_codes: str | Sequence[object] | None = _option(
        "Belief: what the log calls observation 0, 1, …, such as loss,win.", type=str | None
    )
    dates: DateOrder | None = _option(
        "day-first, month-first or year-first, for dates such as 01/02/2024 or 24-02-01.", type=str | None
    )
    time_unit: TimeUnit | None = _option(
        "days, minutes, seconds or milliseconds, for times that are plain numbers.", type=str | None
    )
    idle_minutes: float = _option("With no session column, a pause this long starts a session.", 30.0)
    encoding: str = _option("The encoding of a text file, such as cp1252 or utf-16.", "utf-8")

    def __post_init__(self) -> None:
        for name in (option.name for option in fields(self) if option.name.endswith("_column")):
            if not isinstance(getattr(self, name), str | None):
                raise ValueError(f"{name} must be a column's name, not {getattr(self, name)!r}.")
        if self.dates not in (None, *get_args(DateOrder)):
            raise ValueError(f"dates must be day-first, month-first or year-first, not {self.dates!r}.")
        if self.time_unit not in (None, *MICROSECONDS):
            raise ValueError(f"time_unit must be one of {', '.join(MICROSECONDS)}; not {self.time_unit!r}.")
        if not isinstance(self.idle_minutes, Real) or not 0 < float(self.idle_minutes) <= 1e9:
            raise ValueError(f"idle_minutes must be a positive number, not {self.idle_minutes!r}.")
        try:
            "a".encode(self.encoding)
        except (LookupError, TypeError):
            raise ValueError(
                f"{self.encoding!r} is not a text encoding. Try --encoding cp1252, latin-1 or utf-16."
            ) from None
