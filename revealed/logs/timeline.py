"""Putting a log's rows in order: by person, then session, then step (docs/logs.md, "Sessions and order").

The result is a DataFrame of *events*: the keys of the rows in use, sorted, and still indexed by row. It always has
``session``, and ``first`` marks each session's first event. With times, ``start`` and ``end`` are the session's.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.logs.ga4 import BATCH
from revealed.logs.keys import by_session, pauses
from revealed.logs.options import MICROSECONDS, LogOptions
from revealed.logs.rows import Rows
from revealed.logs.spelling import column_key
from revealed.logs.times import times_if_any

_WHEN = r"(event|view|hit|visit|server|client|derived|collector)?(date|day|ts|tstamp|timestamp|datetime|time)"
_NEVER = 1e9
"""The idle minutes that no pause reaches."""


def ordered_events(rows: Rows, keys: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows. Every sort is stable, so equal times keep the order that ``_ties`` gives them."""
    order, basis = np.flatnonzero(rows.kept), "as the rows come"
    if "step" in keys:
        basis = f"by {rows.roles['step']!r}"
    elif "time" in keys:
        order, ties = _ties(rows, order, keys["person"].array.codes, keys["time"].to_numpy())
        basis = f"by {rows.roles['time']!r}, and equal times {ties}"
    rows.findings["order"], events = basis, keys.take(order)
    if "session" not in keys:
        events["session"] = _idle_sessions(rows, events) if "time" in keys else 0
        events["session"] = pd.Categorical(events["session"]).rename_categories(str)
    sort_by = [events["person"].array.codes, events["session"].array.codes]
    if "time" in keys:
        times = by_session(events)["time"]
        events["start"], events["end"] = times.transform("min"), times.transform("max")
        if "clock" in keys:  # a person's sessions follow in time, since their ids are often random
            sort_by.insert(1, events["start"])
    sort_by += [events[key].to_numpy() for key in ("step", "time") if key in keys][:1]
    events = events.take(np.lexsort(sort_by[::-1]))
    events["first"] = _changes(events["person"].array.codes) | _changes(events["session"].array.codes)

    if "step" in keys:
        events["step"] = events["step"].astype(np.int64)
        _refuse_repeated_steps(rows, events, "session" in keys)
    elif "date" not in keys:
        _refuse_unordered_dates(rows, events)
    _add_notes(rows, events, "session" in keys)
    return events


def repeats(events: pd.DataFrame, values: IntArray) -> pd.Series:
    """Whether each of ``values`` [event] is that of the event just before, in the same session."""
    return ~(events["first"] | _changes(values))


def batch_places(rows: Rows) -> dict[str, FloatArray]:
    """Each row's place in its batch, or -1, by column: the most telling comes first."""
    columns = filter(None, map(rows.find, BATCH))
    return {column: rows.db.select(f"coalesce(try_cast({column} AS DOUBLE), -1)") for column in columns}


def _changes(values: IntArray) -> BoolArray:
    return np.append(True, values[1:] != values[:-1])


def _ties(rows: Rows, order: Any, person: IntArray, times: FloatArray) -> tuple[Any, str]:
    """The rows ``order``, arranged as equal times are to be: by their batch, else the way that each file runs."""
    how = "as the rows come"
    for part in np.split(order, order.searchsorted([span.stop for span in rows.spans.values()])):
        changes = np.diff(times[part])
        within_people = changes[np.diff(person[part]) == 0]
        if any((each < 0).sum() > 9 * (each > 0).sum() for each in (changes, within_people)):
            part[:], how = part[::-1], "from the bottom up, as the newest rows come first"
    if batch := batch_places(rows):
        order = order[np.lexsort([place[order] for place in reversed(batch.values())])]
        how = "by " + ", ".join(repr(rows.others.pop(column)) for column in batch)
    return order, how


def _idle_sessions(rows: Rows, events: pd.DataFrame) -> pd.Series:
    """Number each person's sessions from 0: a long pause starts one.

    The default pause does not apply to a panel of states or trials, whose every step is a long pause.
    """
    waits, minutes = pauses(events), rows.options.idle_minutes
    long, count = (waits >= rows.options.idle).sum(), waits.count()
    may_be_panel = minutes == LogOptions.idle_minutes and "page" not in rows.roles and not rows.schema.test
    if may_be_panel and 2 * long > count:  # and not just where each day's trials bear only its date
        if long < count and (waits % MICROSECONDS["days"]).any():
            raise ValueError(
                f"{rows.name} has no session column, and {long:,} of the {count:,} pauses between a person's "
                f"rows last {minutes:g} minutes or more, so the usual rule would leave most sessions one "
                f"row. If each person has one session, as in a panel, give --idle-minutes {_NEVER:.0f}. Otherwise "
                "name the sessions, or give the pause that ends one, such as --idle-minutes 60."
            )
        rows.notes.append(
            "The log is read as a panel, since its rows are days apart or all follow a long pause."
        )
        rows.options = replace(rows.options, idle_minutes=_NEVER)
    return (waits >= rows.options.idle).groupby(waits.isna().cumsum()).cumsum()


def _refuse_repeated_steps(rows: Rows, events: pd.DataFrame, named_sessions: bool) -> None:
    if (repeated := events.index[repeats(events, events["step"].to_numpy())]).size:
        row = repeated.min()
        twin = events.index[events.index.get_loc(row) - 1]
        advice = "Remove one, or renumber the steps"
        if not named_sessions:
            advice = "If the steps start again in each session, name its column with --session-column"
        if rows.sheet_of(row) != rows.sheet_of(twin):
            advice = (
                "If each file is a session, give --session-column file. If the files hold different people, "
                "give them different ids. Otherwise remove one"
            )
        elif rows.schema.trials:
            advice += ". If a trial has several rows, choose one with --keep COLUMN=VALUE"
        problem = f"is a duplicate step in a session of {events['person'][row]!r}: see {rows.place(twin)}"
        rows.refuse(repeated, "step", f"{problem}. {advice}")


def _refuse_unordered_dates(rows: Rows, events: pd.DataFrame) -> None:
    """An order that no date gave is not taken on trust where another column's dates contradict it."""
    for column, name in rows.others.items():
        times = column != "time" and re.fullmatch(_WHEN, column_key(name)) and times_if_any(rows, column)
        if times and times.dated:
            back = (np.diff(times.values[events.index], prepend=np.nan) < 0) & ~events["first"]
            problem = "is earlier than the row before it. To order by this column, give --time-column"
            rows.refuse(events.index[back], column, problem)


def _add_notes(rows: Rows, events: pd.DataFrame, named_sessions: bool) -> None:
    """Say what was taken for granted in ordering the rows."""
    notes, options, timed = rows.notes, rows.options, "time" in events
    guessed = {
        role: name for role, name in rows.roles.items() if role not in (name.casefold(), *options.columns())
    }
    if guessed:
        notes.append(f"Columns: {', '.join(f'{name!r} as the {role}' for role, name in guessed.items())}.")
    if timed and options.dates:
        notes.append(f"Dates are read {options.dates}.")
    if timed and "date" in events and "page" in rows.roles:
        long = (events["end"] - events["start"] > MICROSECONDS["days"]) & events["first"]
        if long.any():
            advice = "If an id means no session, name it with --missing"
            notes.append(f"Sessions that last over a day: {long.sum():,}. {advice}.")
    if not named_sessions:
        idle = f"{options.idle_minutes:g} idle minutes start a new one"
        split = timed and options.idle_minutes < _NEVER
        notes.append(f"There is no session column, so {idle if split else 'each person has one'}.")
    if "step" not in events and "time" in rows.others:
        notes.append(f"{rows.others['time']!r} may hold durations. To order by it, give --time-column.")
