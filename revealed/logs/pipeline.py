"""How every kind of log is read (docs/logs.md).

The files are loaded as ``Rows``, and ``keep_rows`` applies ``--keep``. Each kind's ``Reader`` then reads its own
columns, and calls ``read_keys``, ``ordered_events`` and ``assembled`` in turn.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.options import takes
from revealed.core.ranges import joined_ranges
from revealed.logs.choosing import keep_rows
from revealed.logs.columns import USUAL_FOR_TRIALS, USUAL_NAMES, Schema
from revealed.logs.continuation import Log, continued_sessions
from revealed.logs.events import KEYS, EventLog
from revealed.logs.labels import label_columns
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.rows import Rows, opened_rows
from revealed.logs.shown import read_numbers
from revealed.logs.spelling import column_key
from revealed.logs.symbols import Coding

_OF_ONE_KIND = {"page_rules", "keep_reloads", "merge_repeats", "action_codes", "observation_codes"}
_OF_ONE_KIND |= {"open_columns", "allow_no_feedback", "state_columns", "feature_columns"}

takes_log_options = takes(
    LogOptions,
    source="A path, a list of paths or a DataFrame.",
    options="The keywords in one object. A keyword that is given overrides it.",
    actions="The names of the task's actions. For a belief log, their number will do.",
    observations="How many observations the task has, or their names.",
    bandit="Take the arms that the log has, however many, and outcomes that may be any amounts.",
    inputs="The columns of numbers that the task reads. They may be empty only where a choice was missed.",
    layout="A standard task, such as ``iowa``, whose usual file is then read as it is.",
    fitted="The log that was fitted, or its outline.",
    column="The column that has the labels.",
)


@dataclass
class Reader(ABC, Generic[Log]):
    """A subclass describes one kind of log: its class, its own options, and how its own columns are read."""

    fitted: LogOutline | None = None
    """The log of which this is a test. It gives the options, unless others are given, and the codings."""
    codings: tuple[Coding, ...] = ()
    inputs: tuple[str, ...] = ()
    """Further columns of numbers that the task reads."""

    log_type: ClassVar[Any]
    own_options: ClassVar[set[str]]
    further_roles: ClassVar[tuple[str, ...]] = ()
    """Columns that go into the log's own."""
    usual_names: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """By role, further names that its column may have in this kind of log."""

    def read(self, source: Any, options: LogOptions | None, keywords: Mapping[str, Any]) -> Log:
        """Read files or a DataFrame. A log is only checked."""
        if self.fitted and (state := self.fitted.reader_state):
            options, self.codings = options or state.options, state.codings or self.codings
        options = (options or LogOptions()).overridden(keywords)
        if not isinstance(source, self.log_type):
            if isinstance(source, EventLog):
                raise ValueError(
                    f"The task needs a {self.log_type.kind} log, and this is a {source.kind} log."
                )
            self.codings = tuple(
                each.with_codes(getattr(options, f"{each.role}_codes")) for each in self.codings
            )
            with opened_rows(source, self._schema(options)) as rows:
                keep_rows(rows)
                source = self.from_rows(rows)
        return self.checked(source)

    @property
    def reserved(self) -> Collection[str]:
        """The names that no role's column may have, unless an option says so."""
        return self.inputs

    @abstractmethod
    def from_rows(self, rows: Rows) -> Log:
        """Make the log from the rows that ``--keep`` has left."""

    def checked(self, log: Log) -> Log:
        """Return ``log``, unless it breaks a limit or does not suit the task."""
        return log

    def read_inputs(self, rows: Rows, among: BoolArray, needed: BoolArray | bool) -> dict[str, FloatArray]:
        """Return the ``inputs`` [row], as ``read_numbers`` checks them. They are then no labels."""
        columns = {name: rows.column(name, "The task's inputs") for name in self.inputs}
        numbers = {name: read_numbers(rows, column, among, needed) for name, column in columns.items()}
        for column in columns.values():
            rows.others.pop(column, None)
        return numbers

    def assembled(
        self, rows: Rows, events: pd.DataFrame, values: Mapping[str, Any], details: dict[str, Any]
    ) -> Log:
        """Make the log of ``events``, with its own columns ``values`` and its ``details``, each indexed [event].

        Sessions and steps that the files do not number are numbered on from those of the fitted log.
        """
        sessions = events[events["first"]].reset_index(drop=True).assign(next_step=0)
        for key in KEYS[:2]:
            sessions[key] = sessions[key].cat.remove_unused_categories()
        if self.fitted:
            by_pauses = "time" in events and "session" not in rows.roles
            sessions = continued_sessions(sessions, self.fitted, rows.options.idle if by_pauses else None)
        lengths = np.diff(np.flatnonzero(events["first"]), append=len(events))
        table = {key: sessions[key].array.repeat(lengths) for key in KEYS[:2]}
        table["step"] = (
            np.asarray(events["step"])
            if "step" in events
            else joined_ranges(np.asarray(sessions["next_step"]), lengths)
        )
        if "time" in events:
            details["session_end"] = events["end"].to_numpy()
        if "date" in events:
            times = details["time"] = pd.to_datetime(events["date"].to_numpy().round(), unit="us")
            if times.notna().any():
                rows.findings["dates"] = f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC"
        labels = label_columns(rows, events.index, (*KEYS, *self.log_type.optional, *values), len(lengths))
        log: Log = self.log_type(
            pd.DataFrame({**table, **values, **labels}, copy=False),
            rows.account(),
            ReaderState(rows.options, self.codings),
            pd.DataFrame(details, copy=False) if details else None,
            inputs=self.inputs,
        )
        return log

    def _schema(self, options: LogOptions) -> Schema:
        """The columns of this kind of log. The options of another kind are refused."""
        values, given = self.log_type.columns[len(KEYS) :], options.columns()
        roles = ("person", *values, *self.log_type.optional, *self.further_roles, "session", "step", "time")
        given.pop("date", None)
        for name in sorted(
            _OF_ONE_KIND - self.own_options | {f"{role}_column" for role in given.keys() - roles}
        ):
            if getattr(options, name):
                raise ValueError(f"--{name.replace('_', '-')} does not apply to a {self.log_type.kind} log.")
        usual = USUAL_FOR_TRIALS if "action" in values else USUAL_NAMES
        people = [given["person"]] if "person" in given else ["person", *usual["person"]]
        whole = column_key(given.get("session", "")) in map(column_key, people)  # one session for each person
        named = [column_key(name) for role, name in given.items() if not (whole and role == "session")]
        if len(set(named)) < len(named):
            raise ValueError("Two of the column options name the same column.")
        taken = {*named, *map(column_key, self.reserved)}
        names = {
            role: [
                name
                for name in (role, *usual.get(role, ()), *self.usual_names.get(role, ()))
                if column_key(name) not in taken
            ]
            for role in roles
        }
        names |= {role: [name] for role, name in given.items()}
        advice = " Name the right one with --{}-column."
        if self.fitted:
            advice = " It is read as the fitted log was, so it needs the same columns."
        return Schema(
            names,
            [*dict.fromkeys(["person", *values, *given])],
            options,
            advice,
            values,
            self.fitted and self.fitted.sessions,
        )
