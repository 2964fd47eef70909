"""Putting a log's rows in order: by person, then session, then step."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.database import trimmed
from revealed.logs.events import EventLog, Integers
from revealed.logs.options import LogOptions
from revealed.logs.rows import NOTHING, Mask, Rows
from revealed.logs.times import Times, read_times

_EMPTY, _INVALID = -(2**62), -(2**62) - 1


@dataclass(frozen=True)
class Keys:
    """The columns that place each row. A log may lack all but the first."""

    person: pd.Categorical
    session: pd.Categorical | None
    step: Integers | None
    time: Times | None

    @classmethod
    def read(cls, rows: Rows, person: pd.Categorical, options: LogOptions) -> Self:
        """Read them. Times are read only if they are needed; otherwise they are a label."""
        session = rows.text("session") if "session" in rows.roles else None
        step = _steps(rows) if "step" in rows.roles else None
        needed = session is None or step is None or options.time_column
        time = read_times(rows, options) if "time" in rows.roles and needed else None
        if time and not time.measured and session is None:
            if step is None or options.time_column:
                problem = "is not an epoch time, so pauses cannot be measured. Give its unit with --time-unit"
                rows.refuse(~np.isnan(time.values), "time", problem)
            time = None  # beside numbered trials, small numbers are most likely reaction times
        if time is None and "time" in rows.roles:
            rows.others["time"] = rows.roles.pop("time")
        return cls(person, session, step, time)

    def gaps(self) -> dict[str, Mask]:
        """The rows in which each column is empty."""
        gaps = {"person": self.person.codes < 0}
        if self.session is not None:
            gaps["session"] = self.session.codes < 0
        if self.step is not None:
            gaps["step"] = self.step == _EMPTY
        if self.time:
            gaps["time"] = np.isnan(self.time.values)
        return gaps


@dataclass(frozen=True)
class Timeline:
    """``order`` [event] lists the rows in use, and ``first`` [event] marks those that start a session."""

    keys: Keys
    order: Integers
    first: Mask

    @classmethod
    def of(cls, rows: Rows, keys: Keys, options: LogOptions) -> Self:
        """Sort the rows. Every sort is stable, so equal times keep the files' order."""
        order = np.flatnonzero(rows.kept)
        group = keys.person.codes.astype(np.int64)
        if keys.session is not None:
            group = group * len(keys.session.categories) + keys.session.codes
            if keys.time and keys.time.measured:
                group[order] = _by_start(group[order], keys.person.codes[order], keys.time.values[order])
        elif keys.time:
            order = order[np.lexsort((keys.time.values[order], group[order]))]
            pause = np.diff(keys.time.values[order], prepend=0) >= options.idle_minutes * 60e6
            group[order] = np.cumsum(_changes(group[order]) | pause)
        within = keys.step if keys.step is not None else keys.time.values if keys.time else group
        order = order[np.lexsort((within[order], group[order]))]
        timeline = cls(keys, order, _changes(group[order]))
        if keys.step is not None:
            timeline._refuse_repeated_steps(rows, keys.step)
        rows.notes += timeline._notes(rows, options)
        return timeline

    def repeats(self, values: NDArray[np.integer]) -> Mask:
        """The rows whose value is that of the event just before, in the same session. Indexed [row]."""
        repeats = np.zeros(len(values), dtype=bool)
        repeats[self.order] = ~_changes(values[self.order]) & ~self.first
        return repeats

    def without(self, rows: Mask) -> Self:
        """Drop ``rows``, none of which starts a session."""
        kept = ~rows[self.order]
        return replace(self, order=self.order[kept], first=self.first[kept])

    def spans(self, time: Times) -> dict[str, NDArray[np.float64]]:
        """Each session's ``start`` and ``end``, in microseconds."""
        times, starts = time.values[self.order], np.flatnonzero(self.first)
        return {"start": np.minimum.reduceat(times, starts), "end": np.maximum.reduceat(times, starts)}

    def sessions(self) -> pd.DataFrame:
        """Each session's ``person`` and ``session``. Those that the log does not name count from 0."""
        starts = self.order[self.first]
        person = _compact(self.keys.person[starts])
        if self.keys.session is not None:
            return pd.DataFrame({"person": person, "session": _compact(self.keys.session[starts])})
        number = np.arange(len(starts)) - np.searchsorted(person.codes, person.codes)
        names = [str(n) for n in range(number.max() + 1)]
        return pd.DataFrame({"person": person, "session": pd.Categorical.from_codes(number, names)})

    def table(self, sessions: pd.DataFrame) -> pd.DataFrame:
        """The key columns. Steps that the log does not number count from ``sessions.next_step``, or 0."""
        starts = np.flatnonzero(self.first)
        lengths = np.diff(starts, append=len(self.first))
        if self.keys.step is not None:
            step = self.keys.step[self.order]
        else:
            step = np.arange(len(self.first)) - np.repeat(
                starts - np.asarray(sessions.get("next_step", 0)), lengths
            )
        columns = {key: sessions[key].array.repeat(lengths) for key in EventLog.columns[:2]}
        return pd.DataFrame({**columns, "step": step}, copy=False)

    def _refuse_repeated_steps(self, rows: Rows, step: Integers) -> None:
        repeats = self.repeats(step)
        if repeats.any():
            row = int(repeats.argmax())
            twin = int(self.order[np.flatnonzero(self.order == row)[0] - 1])
            advice = "Remove one, or renumber the steps"
            if self.keys.session is None:
                advice = "If the steps start again in each session, name its column with --session-column"
            problem = f"is a duplicate step in a session of {self.keys.person[row]!r}: see {rows.place(twin)}"
            rows.refuse(repeats, "step", f"{problem}. {advice}")

    def _notes(self, rows: Rows, options: LogOptions) -> list[str]:
        keys = self.keys
        taken = [
            f"{name!r} as the {role}"
            for role, name in rows.roles.items()
            if name.casefold() != role and not getattr(options, f"{role}_column")
        ]
        notes = [f"Columns: {', '.join(taken)}."] if taken else []
        if keys.time and keys.time.dates:
            notes.append(f"Dates are read {keys.time.dates}.")
        if keys.session is None:
            rule = (
                f"{options.idle_minutes:g} idle minutes start a new one"
                if keys.time
                else "each person has one"
            )
            notes.append(f"There is no session column, so {rule}.")
        if keys.step is None and not keys.time:
            notes.append("There is no step or time column, so events are taken in the order of the rows.")
        return notes


def _steps(rows: Rows) -> Integers:
    """Whole numbers, also as 12.0 or 1.2e+01. In 1.000 the point could mark thousands, so that is refused."""
    cell = trimmed("step")
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    steps = rows.values(
        rf"""CASE
        WHEN try_cast(step AS BIGINT)::TEXT = step AND length(step) < 19 THEN step::BIGINT
        WHEN lower({cell}) IN {NOTHING} THEN {_EMPTY}
        WHEN regexp_full_match({cell}, '[1-9]\d?\d?[.,]000') THEN {_INVALID}
        WHEN abs({number}) < 9e15 AND {number} = floor({number}) THEN {number}::BIGINT ELSE {_INVALID} END"""
    )
    rows.refuse(steps == _INVALID, "step", "is not a whole number. A column of times goes in --time-column")
    return steps


def _by_start(session: Integers, person: NDArray[np.integer], times: NDArray[np.float64]) -> Integers:
    """Number each row's ``session`` again, so that a person's sessions follow in time. Ids are often random."""
    _, first, number = np.unique(session, return_index=True, return_inverse=True)
    start = np.full(len(first), np.inf)
    np.minimum.at(start, number, times)
    return np.lexsort((start, person[first])).argsort()[number]


def _changes(values: NDArray[np.integer]) -> Mask:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _compact(names: pd.Categorical) -> pd.Categorical:
    """Drop unused categories; pandas' own method sorts every row to find them."""
    used = np.bincount(names.codes, minlength=len(names.categories)) > 0
    return (
        names
        if used.all()
        else pd.Categorical.from_codes((used.cumsum() - 1)[names.codes], names.categories[used])
    )
