"""The columns that place each row: its person, session, step and time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.database import listed, trimmed
from revealed.logs.events import Integers
from revealed.logs.missing import MISSING, NO_SESSION, is_nothing
from revealed.logs.options import LogOptions
from revealed.logs.rows import Mask, Rows
from revealed.logs.times import ROUNDED_PROBLEM, Times, is_rounded, read_times, times_if_any

EMPTY, NO_NUMBER = -(2**62), -(2**62) - 1
"""The step of a row whose cell is empty, or is no whole number."""

_ENOUGH = 20
"""Pairs of rows from which a clock can be told from durations."""


@dataclass(frozen=True)
class Keys:
    """A log may lack all but ``person``. ``time`` orders rows or splits sessions; ``moments`` only dates them."""

    person: pd.Categorical
    session: pd.Categorical | None
    step: Integers | None
    time: Times | None
    moments: NDArray[np.float64] | None

    @classmethod
    def read(cls, rows: Rows, options: LogOptions) -> Self:
        """Read them. A time column that is not needed, or holds durations, becomes a label."""
        step = _steps(rows) if "step" in rows.roles else None
        literally = step is not None and rows.as_written and _is_written_log(rows, step)
        if literally:
            rows.notes.append("Ids such as NA are taken as names, as the file is sorted as we write one.")
        person = read_ids(rows, "person", literally)
        rows.refuse_shared_ids(person, options)
        session = read_ids(rows, "session", literally) if "session" in rows.roles else None
        if "time" not in rows.roles:
            return cls(person, session, step, None, None)
        trials, numbered = rows.wanted.trials, step is not None and session is not None
        if options.time_column or not (numbered or (trials and not _has_dates(rows))):
            time: Times | None = read_times(rows, options)
        else:  # the order is known without them
            time = times_if_any(rows, options, "time")
        moments = time.values if time and time.dated else None
        if time and not options.time_column:
            spare = numbered and (trials or not placeholders(session).any())
            if spare or not (time.dated or _is_clock(rows, time, _group(person, session), session, step)):
                time = None
        if time and not time.measured and session is None:
            problem = "is not an epoch time, so pauses cannot be measured. Give its unit with --time-unit"
            rows.refuse(~np.isnan(time.values), "time", problem)
        if time is None:
            rows.others["time"] = rows.roles.pop("time")
        elif session is not None and time.measured and not trials:
            session = _with_idle_sessions(rows, person, session, time, options.idle_minutes * 60e6)
        return cls(person, session, step, time, moments)

    def gaps(self) -> dict[str, Mask]:
        """The rows in which each column is empty."""
        gaps = {"person": self.person.codes < 0}
        if self.session is not None:
            gaps["session"] = self.session.codes < 0
        if self.step is not None:
            gaps["step"] = self.step <= EMPTY
        if self.time:
            gaps["time"] = np.isnan(self.time.values)
        return gaps

    def refuse_bad_steps(self, rows: Rows, among: Mask) -> None:
        if self.step is not None:
            problem = "is not a whole number. A column of times goes in --time-column"
            rows.refuse((self.step == NO_NUMBER) & among, "step", problem)

    @property
    def group(self) -> Integers:
        """A number for each row's person and named session."""
        return _group(self.person, self.session)


def read_ids(rows: Rows, role: str, literally: bool = False) -> pd.Categorical:
    """A column of ids. Rounding would make several people one, so it is refused."""
    ids = rows.text(role, literally=literally)
    if len(found := rows.values("clean", f"words WHERE {is_rounded('clean')}")):
        rows.refuse(np.asarray(ids.isin(found)), role, ROUNDED_PROBLEM)
    if "".join(ids.categories.tolist()).isascii():
        return ids
    # An accent may be part of its letter or follow it.
    same = pd.factorize(ids.categories.str.normalize("NFC"))[0]
    names = ids.categories[np.unique(same, return_index=True)[1]]
    return pd.Categorical.from_codes(np.append(same, -1)[ids.codes], names)


def _is_written_log(rows: Rows, step: Integers) -> bool:
    """Whether the log has an id such as NA, and yet is in the very order in which we write one.

    Version 0.1 wrote such ids without quotes. Rows that R gave no id would be out of that order.
    """
    bare = f"rows WHERE person IN {listed(MISSING)} OR session IN {listed(MISSING)} LIMIT 1"
    if not {"person", "session"} <= set(rows.roles) or not len(rows.values("1", bare)):
        return False
    person, session = (rows.text(role, literally=True) for role in ("person", "session"))
    group = _group(person, session)
    first = np.diff(group, prepend=-2) != 0
    in_order = (np.diff(person.codes) >= 0).all() and (np.diff(step) > 0)[~first[1:]].all()
    whole = len(np.unique(group)) == first.sum() and (step[first] == step[0]).all()
    return bool(in_order and whole and step[0] > EMPTY)


def _group(person: pd.Categorical, session: pd.Categorical | None) -> Integers:
    group: Integers = person.codes.astype(np.int64)
    if session is not None:
        group = group * (len(session.categories) + 1) + session.codes + 1
    return group


def _steps(rows: Rows) -> Integers:
    """Whole numbers, also as 12.0 or 1.2e+01. In 1.000 the point could mark thousands, so that is no number."""
    cell = trimmed("step")
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    return rows.values(
        rf"""CASE
        WHEN try_cast(step AS BIGINT)::TEXT = step AND length(step) < 19 THEN step::BIGINT
        WHEN {is_nothing("step")} THEN {EMPTY}
        WHEN regexp_full_match({cell}, '[1-9]\d?\d?[.,]000') THEN {NO_NUMBER}
        WHEN abs({number}) < 9e15 AND {number} = floor({number}) THEN {number}::BIGINT ELSE {NO_NUMBER} END"""
    )


def _is_clock(
    rows: Rows, time: Times, group: Integers, session: pd.Categorical | None, step: Integers | None
) -> bool:
    """Whether plain numbers called ``time`` say when things happened, and not how long they took."""
    if step is not None and not time.measured:
        return False
    used = rows.kept & ~np.isnan(time.values)
    group, values = group[used], time.values[used]
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0
    changes = np.diff(values[order])[within]
    if rows.wanted.trials:  # they are reaction times, unless they rise or are evenly spread like onsets
        if (changes >= 0).all() or len(changes) < _ENOUGH:
            return bool((changes >= 0).all()) and time.measured
        gaps = np.diff(values[np.lexsort((values, group))])[within]
        even = np.mean((gaps > np.median(gaps) / 2) & (gaps < 2 * np.median(gaps))) > 0.9
        return bool(even or (changes <= 0).all()) and (time.measured or session is not None)
    grouped = np.count_nonzero(np.diff(group)) == np.count_nonzero(~within)
    turns = min((changes < 0).sum(), (changes > 0).sum())
    if grouped and not time.measured and turns > max(_ENOUGH, len(changes)) / 3:
        raise ValueError(
            f"{rows.name}: the numbers in {rows.roles['time']!r} rise and fall from row to row, as times spent on "
            "a page do. If so, rename that column. To order the rows by it, name it with --time-column."
        )
    return True


def _has_dates(rows: Rows) -> bool:
    date = r"\d[-/.]\w+[-/.]\d|\d{8}|[ \pL]\d{4}"
    return len(rows.values("1", f"rows WHERE regexp_matches(time, '{date}') LIMIT 1")) > 0


def placeholders(session: pd.Categorical) -> Mask:
    """Which categories stand for no session. So does 0 among ids that are too long to be counting from it."""
    names = session.categories.str.lower()
    nothing: Mask = names.isin(NO_SESSION)
    zero = names.str.strip("0-") == ""
    others = names[~nothing & ~zero]
    return nothing | zero if len(others) and others.str.len().min() > 3 else nothing


def _with_idle_sessions(
    rows: Rows, person: pd.Categorical, session: pd.Categorical, time: Times, idle: float
) -> pd.Categorical | None:
    """Place the rows that name no session. Each joins a named one that no idle pause parts it from.

    Otherwise it is in a session of its own kind, named by its start. None if no row names a session.
    """
    placeholder = np.append(placeholders(session), True)
    codes = np.where(placeholder[session.codes], -1, session.codes).astype(np.int64)
    if not (lacking := int((codes[rows.kept] < 0).sum())):
        return session
    if lacking == rows.kept.sum():
        return None
    rows.notes.append(f"Rows that name no session were placed by idle time: {lacking:,}.")
    order = np.flatnonzero(rows.kept & ~np.isnan(time.values))
    order = order[np.lexsort((time.values[order], person.codes[order]))]
    times = pd.Series(time.values[order])
    burst = np.cumsum((times.diff() >= idle) | (np.diff(person.codes[order], prepend=-2) != 0))
    named = pd.Series(codes[order]).where(codes[order] >= 0).groupby(burst).ffill().groupby(burst).bfill()
    fresh, starts = pd.factorize(times.groupby(burst).transform("first")[named.isna()], sort=True)
    named[named.isna()] = len(session.categories) + fresh
    codes[order] = named
    names = np.datetime_as_string(np.asarray(starts).astype(np.int64).astype("datetime64[us]"), "s")
    merged, unique = pd.factorize(pd.Index([*session.categories, *names], dtype=str))
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], unique)
