"""The columns that place each row: its person, session, step and time (docs/logs.md, "Sessions and order").

They are read into a DataFrame of *keys*, indexed [row]. It has ``person``, and those of these that apply:

- ``session``, a categorical like ``person``, and ``step``, a nullable integer;
- ``time``, if times order the rows or split sessions;
- ``clock``, if times are known in microseconds, and ``date``, if those count from 1970.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.logs.database import listed, trimmed
from revealed.logs.events import KEYS
from revealed.logs.naming import file_groups
from revealed.logs.rows import Rows
from revealed.logs.spelling import MISSING, NO_SESSION, renamed
from revealed.logs.times import ROUNDED_PROBLEM, Times, is_rounded, read_times, times_if_any

_ENOUGH = 20
"""Pairs of rows from which a clock can be told from durations."""


def read_keys(rows: Rows, needed: BoolArray | bool) -> pd.DataFrame:
    """Read the keys. A row that lacks one is refused if it is ``needed``, and otherwise left out."""
    if literally := _is_written_log(rows):
        rows.notes.append("Ids such as NA are taken as names, as the file is sorted as we write one.")
    keys = _ids_and_steps(rows, literally)
    _refuse_shared_ids(rows, keys["person"])
    if "time" in rows.roles:
        _add_times(rows, keys)
    if "step" in keys and keys["step"].hasnans:
        wrong = keys["step"].isna() & ~rows.empty("step") & (needed if rows.schema.trials else True)
        rows.refuse(wrong, "step", "is not a whole number. A column of times goes in --time-column")
    for role in keys.columns.intersection(rows.roles):
        refuse_gaps(rows, role, keys[role].isna() & needed)
        rows.leave_out(
            keys[role].isna(), f"no {role} and no action" if rows.schema.trials else f"no {role}", role
        )
    return keys


def refuse_gaps(rows: Rows, role: str, empty: BoolArray) -> None:
    """To drop a trial would change every belief after it, and to drop a state would invent a move."""
    advice = "" if role in ("step", "time") else ", or put a name such as NA in quotes"
    rows.refuse(empty, role, f"leaves a gap in the log. Fill it in{advice}")


def by_session(keys: pd.DataFrame) -> Any:
    """Group rows by their person and any session. The groups are numbered as they come."""
    return keys.groupby(list(keys.columns.intersection(KEYS[:2])), sort=False, observed=True, dropna=False)


def pauses(keys: pd.DataFrame) -> pd.Series:
    """The time since the person's row before, or NaN for their first. The result is sorted by person and time."""
    times = keys["time"].iloc[order := np.lexsort((keys["time"], person := keys["person"].array.codes))]
    return times.groupby(person[order]).diff()


def read_ids(rows: Rows, role: str, literally: bool = False) -> pd.Categorical:
    """A column of ids. Rounding would make several people one, so it is refused."""
    rows.refuse(rows.db.select(is_rounded(f"trim({role})")), role, ROUNDED_PROBLEM)
    ids = rows.text(role, literally=literally)
    if "".join(ids.categories.tolist()).isascii():
        return ids
    names = ids.categories.to_series()  # an accent may be part of its letter or follow it
    return renamed(ids, names.groupby(names.str.normalize("NFC")).transform("first"))


def read_steps(rows: Rows) -> pd.arrays.IntegerArray:
    """Whole numbers, also as 12.0 or 1.2e+01. In 1.000 the point could mark thousands, so that is no number."""
    number = f"try_cast(replace({trimmed('step')}, ',', '.') AS DOUBLE)"
    steps = rows.db.select(
        rf"""CASE
        WHEN try_cast(step AS BIGINT)::TEXT = step AND length(step) < 19 THEN step::BIGINT
        WHEN regexp_full_match({trimmed("step")}, '[1-9]\d?\d?[.,]000') THEN NULL
        WHEN abs({number}) < 9e15 AND {number} = floor({number}) THEN {number}::BIGINT END"""
    )
    return pd.arrays.IntegerArray(np.asarray(steps), np.ma.getmaskarray(steps))


def _ids_and_steps(rows: Rows, literally: bool) -> pd.DataFrame:
    roles = (role for role in KEYS if role in rows.roles)
    columns = {
        role: read_steps(rows) if role == "step" else read_ids(rows, role, literally) for role in roles
    }
    return pd.DataFrame(columns, copy=False)


def _is_written_log(rows: Rows) -> bool:
    """Whether the log has an id such as NA, and yet is in the very order in which we write one.

    Version 0.1 wrote such ids without quotes. Rows that R gave no id would be out of that order.
    """
    bare = f"rows WHERE person IN {listed(MISSING)} OR session IN {listed(MISSING)}"
    as_written = len(rows.sheets) == 1 and rows.sheets[0].as_written and rows.roles.keys() >= set(KEYS)
    if not (as_written and rows.db.select("1", bare).size):
        return False
    keys = _ids_and_steps(rows, True)
    sessions = by_session(keys)
    in_turn = keys["person"].cat.codes.is_monotonic_increasing and sessions.ngroup().is_monotonic_increasing
    steps = sessions["step"]
    return bool(
        in_turn and not keys["step"].hasnans and (steps.diff() > 0).all() and steps.first().nunique() == 1
    )


def _refuse_shared_ids(rows: Rows, person: pd.Series) -> None:
    """Refuse an id that is in the files of two groups, each of which may count its people from 1."""
    if rows.roles["person"] in rows.sheets[0].named:
        return
    doubtful = "page" not in rows.roles and not rows.options.session_column
    groups = pd.Series(file_groups(rows.sheets, doubtful)).factorize()[0]
    if groups.any():
        used = person[rows.kept].dropna()
        first = used.index.to_series().groupby(used, observed=True).transform("first")
        shared = first[groups[rows.sheet_of(first)] != groups[rows.sheet_of(first.index)]]
        if len(shared):
            problem = (
                f"is also an id in {rows.place(shared.iloc[0])}, which is named as another group's. Give different "
                "people different ids. If it is one person, rename the files, as in run-1 and run-2"
            )
            rows.refuse(shared.index, "person", problem)


def _add_times(rows: Rows, keys: pd.DataFrame) -> None:
    """Add the columns of times. One that is not needed, or holds durations, becomes a label."""
    named, trials, numbered = rows.options.time_column, rows.schema.trials, set(KEYS).issubset(keys)
    date = r"\d[-/.]\w+[-/.]\d|\d{8}|[ \pL]\d{4}"
    optional = numbered or (
        trials and not rows.db.select("1", f"rows WHERE regexp_matches(time, '{date}')").size
    )
    times = (times_if_any if optional and not named else read_times)(rows, "time", rows.options.time_unit)
    if times and times.dated:
        keys["date"] = keys["clock"] = times.values
    spare = numbered and (trials or not _placeholders(keys["session"]).size)
    if not times or not (named or (not spare and (times.dated or _is_clock(rows, keys, times)))):
        rows.others["time"] = rows.roles.pop("time")
        return

    keys["time"], rows.options = times.values, replace(rows.options, dates=times.dates)
    if times.measured:
        keys["clock"] = times.values
        if "session" in keys and not trials:
            _place_by_idle_time(rows, keys)
    elif "session" not in keys:
        problem = "is not an epoch time, so pauses cannot be measured. Give its unit with --time-unit"
        rows.refuse(keys["time"].notna(), "time", problem)


def _is_clock(rows: Rows, keys: pd.DataFrame, times: Times) -> bool:
    """Whether plain numbers called ``time`` say when things happened, and not how long they took."""
    if "step" in keys and not times.measured:
        return False
    used = keys.assign(time=times.values)[rows.kept].dropna(subset="time")
    changes = by_session(used)["time"].diff().dropna()
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    if rows.schema.trials:  # they are reaction times, unless they rise or are evenly spread like onsets
        if not falls or len(changes) < _ENOUGH:
            return not falls and times.measured
        gaps = by_session(used.sort_values("time"))["time"].diff().dropna()
        even = gaps.between(gaps.median() / 2, gaps.median() * 2, "neither").mean() > 0.9
        return (even or not rises) and (times.measured or "session" in keys)
    erratic = not times.measured and min(rises, falls) > max(_ENOUGH, len(changes)) / 3
    if erratic and by_session(used).ngroup().is_monotonic_increasing:
        raise ValueError(
            f"{rows.name}: the numbers in {rows.roles['time']!r} rise and fall from row to row, as times spent on "
            "a page do. If so, rename that column. To order the rows by it, name it with --time-column."
        )
    return True


def _placeholders(session: pd.Series) -> pd.Index:
    """The ids that stand for no session. So does 0 among ids that are too long to be counting from it."""
    names = session.cat.categories
    nothing, zero = names.str.lower().isin(NO_SESSION), names.str.strip("0-") == ""
    return names[nothing | zero if names[~nothing & ~zero].str.len().min() > 3 else nothing]


def _place_by_idle_time(rows: Rows, keys: pd.DataFrame) -> None:
    """Give a session to the rows that name none. Each joins a named one that no idle pause parts it from.

    Otherwise it is in a session of its own kind, named by its start. If no row names one, the column goes.
    """
    session = keys["session"] = keys["session"].cat.remove_categories(_placeholders(keys["session"]))
    lacking = session[rows.kept].isna()
    if lacking.all():
        del keys["session"], rows.roles["session"]
    elif lacking.any():
        rows.notes.append(f"Rows that name no session were placed by idle time: {lacking.sum():,}.")
        burst = (~(pauses(keys[rows.kept].dropna(subset="time")) < rows.options.idle)).cumsum()
        timed = keys.loc[burst.index]
        named = timed["session"].groupby(burst).ffill().groupby(burst).bfill()
        starts = timed["time"].groupby(burst).transform("first")[named.isna()]
        names = pd.to_datetime(starts, unit="us").dt.strftime("%Y-%m-%dT%H:%M:%S")
        session = session.fillna(named).cat.add_categories(pd.Index(names).difference(session.cat.categories))
        keys["session"] = session.fillna(names.astype(session.dtype))
