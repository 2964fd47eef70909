"""Putting a log's rows in order: by person, then session, then step."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.events import EventLog, Integers
from revealed.logs.ga4 import BATCH
from revealed.logs.keys import Keys
from revealed.logs.options import MICROSECONDS, LogOptions
from revealed.logs.rows import Mask, Rows
from revealed.logs.spelling import column_key
from revealed.logs.times import times_if_any

_WHEN = re.compile(
    r"(event|view|hit|visit|server|client|derived|collector)?(date|day|ts|tstamp|timestamp|datetime|time)"
)
_NEVER = 1e9
"""The idle minutes that no pause reaches."""


@dataclass(frozen=True)
class Timeline:
    """``order`` [event] lists the rows in use, and ``first`` [event] marks those that start a session."""

    keys: Keys
    order: Integers
    first: Mask
    basis: str
    """What ordered the rows, in words."""
    spans: dict[str, NDArray[np.float64]]
    """Each session's ``start`` and ``end`` in microseconds, if times are in use."""

    @classmethod
    def of(cls, rows: Rows, keys: Keys, options: LogOptions) -> Self:
        """Sort the rows. Every sort is stable, so equal times keep the order that ``_ties`` gives them."""
        order, basis, group = np.flatnonzero(rows.kept), "as the rows come", keys.group
        if keys.step is not None:
            basis = f"by {rows.roles['step']!r}"
        elif keys.time:
            order, ties = _ties(rows, order, keys.person.codes, keys.time.values)
            basis = f"by {rows.roles['time']!r}, and equal times {ties}"
        if keys.session is not None:
            if keys.time and keys.time.measured:
                group[order] = _by_start(group[order], keys.person.codes[order], keys.time.values[order])
        elif keys.time:
            order = order[np.lexsort((keys.time.values[order], group[order]))]
            pause = np.diff(keys.time.values[order], prepend=0) >= options.idle_minutes * 60e6
            group[order] = np.cumsum(_changes(group[order]) | pause)
        within = keys.step if keys.step is not None else keys.time.values if keys.time else group
        order = order[np.lexsort((within[order], group[order]))]
        first, spans = _changes(group[order]), {}
        if keys.time:
            times, starts = keys.time.values[order], np.flatnonzero(first)
            spans = {"start": np.minimum.reduceat(times, starts), "end": np.maximum.reduceat(times, starts)}
        timeline = cls(keys, order, first, basis, spans)
        if keys.step is not None:
            timeline._refuse_repeated_steps(rows, keys.step)
        elif not (keys.time and keys.time.dated):
            timeline._refuse_unordered_dates(rows, options)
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

    @property
    def lengths(self) -> Integers:
        return np.diff(np.flatnonzero(self.first), append=len(self.first))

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
        starts, lengths = np.flatnonzero(self.first), self.lengths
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
            if rows.file_of(row) != rows.file_of(twin):
                advice = (
                    "If each file is a session, give --session-column file. If the files hold different people, "
                    "give them different ids. Otherwise remove one"
                )
            elif rows.wanted.trials:
                advice += ". If a trial has several rows, choose one with --keep COLUMN=VALUE"
            problem = f"is a duplicate step in a session of {self.keys.person[row]!r}: see {rows.place(twin)}"
            rows.refuse(repeats, "step", f"{problem}. {advice}")

    def _refuse_unordered_dates(self, rows: Rows, options: LogOptions) -> None:
        """An order that no date gave is not taken on trust where another column's dates contradict it."""
        for column in (column for column, name in rows.others.items() if _WHEN.fullmatch(column_key(name))):
            times = times_if_any(rows, replace(options, time_unit=None), column) if column != "time" else None
            if times and times.dated:
                when = times.values
                back = np.zeros(len(when), dtype=bool)
                back[self.order] = (np.diff(when[self.order], prepend=np.nan) < 0) & ~self.first
                problem = "is earlier than the row before it. To order by this column, give --time-column"
                rows.refuse(back, column, problem)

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
        dated_clicks = keys.time and keys.time.dated and "page" in rows.roles
        if dated_clicks and (long := (self.spans["end"] - self.spans["start"] > MICROSECONDS["days"]).sum()):
            advice = "If an id means no session, name it with --missing"
            notes.append(f"Sessions that last over a day: {long:,}. {advice}.")
        if keys.session is None:
            idle = f"{options.idle_minutes:g} idle minutes start a new one"
            split = keys.time and options.idle_minutes < _NEVER
            notes.append(f"There is no session column, so {idle if split else 'each person has one'}.")
        if keys.step is None and not keys.time and "time" in rows.others:
            notes.append(f"{rows.others['time']!r} may hold durations. To order by it, give --time-column.")
        return notes


def for_panel(rows: Rows, keys: Keys, options: LogOptions) -> LogOptions:
    """``options``, without the default idle time if the log is a panel, whose every step is a long pause."""
    if keys.session is not None or not keys.time or options.idle_minutes != LogOptions.idle_minutes:
        return options
    person, times = keys.person.codes[rows.kept], keys.time.values[rows.kept]
    order = np.lexsort((times, person))
    pauses = np.diff(times[order])[np.diff(person[order]) == 0]
    long = pauses >= options.idle_minutes * MICROSECONDS["minutes"]
    if 2 * long.sum() <= len(long):  # as where each day's trials bear only its date
        return options
    if long.all() or not (pauses % MICROSECONDS["days"]).any():
        rows.notes.append(
            "The log is read as a panel, since its rows are days apart or all follow a long pause."
        )
        return replace(options, idle_minutes=_NEVER)
    raise ValueError(
        f"{rows.name} has no session column, and {long.sum():,} of the {len(long):,} pauses between a person's "
        f"rows last {options.idle_minutes:g} minutes or more, so the usual rule would leave most sessions one "
        f"row. If each person has one session, as in a panel, give --idle-minutes {_NEVER:.0f}. Otherwise "
        "name the sessions, or give the pause that ends one, such as --idle-minutes 60."
    )


def batch_places(rows: Rows) -> dict[str, NDArray[np.float64]]:
    """Each row's place in its batch, or -1, by column: the most telling comes first."""
    columns = filter(None, map(rows.find, BATCH))
    return {column: rows.values(f"coalesce(try_cast({column} AS DOUBLE), -1)") for column in columns}


def _ties(
    rows: Rows, order: Integers, person: NDArray[np.integer], times: NDArray[np.float64]
) -> tuple[Integers, str]:
    """The rows ``order``, arranged as equal times are to be: by their batch, else the way that each file runs."""
    how = "as the rows come"
    for start, end in pairwise(order.searchsorted(rows.starts)):
        part = order[start:end]
        changes = np.diff(times[part])
        for steps in (changes, changes[np.diff(person[part]) == 0]):
            if (steps < 0).sum() > 9 * (steps > 0).sum():
                order[start:end], how = part[::-1].copy(), "from the bottom up, as the newest rows come first"
                break
    if batch := batch_places(rows):
        order = order[np.lexsort([place[order] for place in reversed(batch.values())])]
        how = "by " + ", ".join(repr(rows.others.pop(column)) for column in batch)
    return order, how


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
    return pd.Categorical.from_codes((used.cumsum() - 1)[names.codes], names.categories[used])
