"""Times as people write them, turned into microseconds."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray
from revealed.logs.database import is_nothing, listed, trimmed
from revealed.logs.options import MICROSECONDS, DateOrder, TimeUnit
from revealed.logs.rows import Rows

ROUNDED_PROBLEM = (
    "is a number that a spreadsheet has rounded. Export the log again, and do not save it from one"
)

_NO_DAY = r"(1899-12-3[01]|1900-01-01|1970-01-01)[T ]"
"""The dates that programs put before a time of day."""
_CLOCK = f"(?i)({_NO_DAY})?" + r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([a-z. ]{1,9})?([+-][\d:]+)?"
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d?:[\d:.]+(Z| UTC|[+-][\d:]+| \w+/[\w/+-]+)?)?"
_COMPACT = (
    r"(19[789]\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d([0-5]\d(\d{3})?)?)?)?"
)

# A time that is not ISO is tidied and cut into its parts, which DuckDB reads with these formats.
_TIDYING = (
    (r"[\s\pZ]+", " "),
    (r"(?i)^\[|\]$| \(.*\)$|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(\d\d:\d\d:\d\d.*) (\d{4})$", r"\2 \1"),  # the year comes last in Mar 14 09:00:00 2024
    (r"(:\d\d)[.,](\d{1,6})\d*", r"\1.\2"),
)
_PARTS = (
    r"(?i)^(\d{8}|\d\d?[a-z]{3}\d{4}|[a-z\d]+[-/._ ]+[a-z\d]+[-/.,_ ]+\d{1,4})"
    r"[T_,: -]*(\d[\d:.h]*)? ?(?:([ap])\.?m\.?)? ?(.*)$"
)
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d", "%Y%m%d")
_NAMED_MONTH = ("%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y", "%d%b%Y")
_ORDERED = {
    "day-first": ("%d %m %y", "%d %m %Y"),
    "month-first": ("%m %d %y", "%m %d %Y"),
    "year-first": ("%y %m %d", "%y %b %d"),
}
_12_HOURS = ("%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%f%p")
_24_HOURS = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%H%M%S", "%H%M", "%H", "%H%M%S%g", "%H%M%S.%f"),
    *("%Hh%M", "%Hh%M.%S.%f"),
)
_HOURS_AHEAD = (
    {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
    | {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
    | {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
)
"""Zones by their usual meaning. DuckDB's own table takes BST for Bangladesh."""


class Times(NamedTuple):
    """``values`` [row] is NaN where the cell is empty, and in no known unit unless ``measured``."""

    values: FloatArray
    measured: bool = True
    dated: bool = True
    """Whether they count from 1970."""
    dates: DateOrder | None = None


def is_rounded(cell: str) -> str:
    """SQL: whether a long number was saved with an exponent and without its last digits.

    R writes 1e+05 for a short number that ends in zeros, and a spreadsheet writes a capital E.
    """
    parts = rf"regexp_extract({cell}, '^\d[.,]?(\d*)(E\+\d\d|e\+(?:1[1-9]|[2-9]\d))$', ['digits', 'mark'])"
    exponent = f"try_cast({cell}[-2:] AS INT)"
    short = f"{parts}.mark != '' AND length({parts}.digits) < {exponent}"
    return f"CASE WHEN contains({cell}, '+') THEN coalesce({short}, false) ELSE false END"


def read_times(rows: Rows, column: str, unit: TimeUnit | None) -> Times:
    """Read a column of times, with the column of dates if it has only times of day. With no zone, it is UTC.

    ``unit`` is that of plain numbers, which are otherwise epoch times or in no known unit.
    """
    joined = column == "time" and _with_date(rows)
    rows.db.run(f"CREATE OR REPLACE TABLE times AS SELECT {joined or trimmed(column)} AS cell FROM rows")
    filled = ~rows.db.select(is_nothing("cell"), "times") & rows.kept
    numbers = _numbers(rows, column, unit)
    scales = [1e6, 1e3, 1.0, 1e-3]  # one of these puts an epoch time between 1980 and 2100
    values = numbers * np.select(
        [(numbers >= 3.15e14 / s) & (numbers < 4.11e15 / s) for s in scales], scales, np.nan
    )
    if not np.isnan(numbers[filled]).any():
        if unit:
            given = numbers * MICROSECONDS[unit]
            return Times(given, dated=np.array_equal(given[filled], values[filled]))
        return (
            Times(numbers, measured=False, dated=False) if np.isnan(values[filled]).any() else Times(values)
        )

    iso = f"try_cast(CASE WHEN regexp_full_match(cell, '{_ISO}') THEN cell END AS TIMESTAMPTZ)"
    values, dates = np.fmax(values, _microseconds(rows, iso)), rows.options.dates
    if (unread := np.isnan(values) & filled).any():
        days, hours = _cut_into_parts(rows, column, unread)
        dates = dates or _date_order(rows, column, days, unread)
        values = np.where(np.isnan(values), _midnights(rows, days, dates or "day-first") + hours, values)
    subject, hint = "and the column beside it are" if joined else "is", f" read {dates}" if dates else ""
    rows.refuse(
        np.isnan(values) & filled, column, f"{subject} not a time{hint}. Write it as in 2024-03-31 14:05:00"
    )
    return Times(values, dates=dates)


def times_if_any(rows: Rows, column: str, unit: TimeUnit | None = None) -> Times | None:
    """The times in a column that may hold something else, or nothing."""
    with suppress(ValueError):
        times = read_times(rows, column, unit)
        if not np.isnan(times.values).all():
            return times
    return None


def _with_date(rows: Rows) -> str:
    """SQL for the text of each row's time, if its date and its time of day are in two columns; or else ''."""
    date, clock = "time", rows.find("time")
    if _only_clocks(rows, "time"):
        named, clock = rows.options.date_column, "time"
        date = rows.column(named, "--date-column") if named else rows.find("date", "event_date", "day")
        if not date:
            problem = "is a time of day with no date. Name the column of dates with --date-column"
            rows.refuse(~rows.empty("time"), "time", problem)
    if not (date and clock and _only_clocks(rows, clock)):
        return ""
    hour = f"regexp_replace({trimmed(clock)}, '^{_NO_DAY}', '')"
    day = rf"regexp_replace({trimmed(date)}, '[T ]\d\d?:.*', '')"
    return f"CASE WHEN {is_nothing(date)} OR {is_nothing(clock)} THEN '' ELSE {day} || ' ' || {hour} END"


def _only_clocks(rows: Rows, column: str) -> bool:
    """Whether the column has times of day, with no date."""
    first = rows.db.select(trimmed(column), f"rows WHERE regexp_matches({column}, '\\d') LIMIT 20")
    return first.size > 0 and all(re.fullmatch(_CLOCK, cell) for cell in first)


def _numbers(rows: Rows, column: str, unit: TimeUnit | None) -> FloatArray:
    """The times that are plain numbers, and NaN for the others. Dates such as 2024031409 are no numbers."""
    number = "CASE WHEN NOT contains(cell, ':') THEN try_cast(replace(cell, ',', '.') AS DOUBLE) END"
    numbers, short, capital, compact = rows.db.run(
        f"""SELECT coalesce({number}, 'nan') AS number, {is_rounded("cell")} AND length(cell) < 13 AS short,
        contains(cell, 'E') AS capital, regexp_full_match(cell, '{_COMPACT}') AS compact FROM times"""
    )
    numeric = np.isfinite(numbers)
    # A float of full precision loses under a second, and R writes the odd round time as 1.7e+12.
    rounded = short & (numbers > 1e8)
    if rounded[numeric].all() or capital[rounded].any():
        rows.refuse(rounded, column, ROUNDED_PROBLEM)
    are_dates = not unit and 2 * compact[rows.kept].sum() > numeric[rows.kept].sum()
    return np.where(numeric & (not are_dates), numbers, np.nan)


def _cut_into_parts(rows: Rows, column: str, unread: BoolArray) -> tuple[pd.Categorical, FloatArray]:
    """Each row's date as it is written, and its time of that day in UTC."""
    cell = "cell"
    for pattern, replacement in _TIDYING:
        cell = f"regexp_replace({cell}, '{pattern}', '{replacement}', 'g')"
    parts = f"regexp_extract({cell}, '{_PARTS}', ['date', 'clock', 'half', 'zone'])"
    rows.db.run(f"CREATE OR REPLACE TABLE times AS SELECT unnest({parts}) FROM times")
    days = pd.Categorical(rows.db.select("date", "times"))
    zone, names = pd.factorize(rows.db.select("upper(zone)", "times"))
    ahead: FloatArray = np.array([_hours_ahead(name) for name in names])[zone]
    unknown = np.isnan(ahead) & pd.Index(names).str.fullmatch("[A-Z]{3,4}")[zone]
    if len(np.unique(zone[days != ""])) > 1:
        problem = "has a zone whose name is ambiguous. Write its offset, as in +05:30"
        rows.refuse(unknown & unread, column, problem)
    ahead[unknown] = 0  # a single zone changes no pause
    clock = f"""CASE WHEN clock = '' THEN TIME '00:00'
        WHEN half = '' THEN try_strptime(clock, {listed(_24_HOURS)})::TIME
        ELSE try_strptime(clock || half || 'm', {listed(_12_HOURS)})::TIME END"""
    return days, _microseconds(rows, clock) - 3600e6 * ahead


def _hours_ahead(zone: str) -> float:
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?( [A-Z]+)?", zone):
        return (int(offset[2]) + int(offset[3] or 0) / 60) * (1 if offset[1] == "+" else -1)
    return _HOURS_AHEAD.get(zone, np.nan)


def _date_order(rows: Rows, column: str, days: pd.Categorical, among: BoolArray) -> DateOrder | None:
    """The order in which the whole log allows dates such as 31/03/2024 to be read, if it matters."""
    # Those who put a short year first write hyphens, as ISO does.
    short = days.categories.str.fullmatch(r"\d\d-\d\d?-\d\d?")[days.codes] & among
    if short.any() and not np.isnan(_midnights(rows, days, "year-first")[short]).any():
        options = "--dates year-first, day-first or month-first"
        rows.refuse(short, column, f"could have its year first or last. Say which with {options}")
    day, month = _midnights(rows, days, "day-first"), _midnights(rows, days, "month-first")
    differ = (day != month) & ~(np.isnan(day) & np.isnan(month)) & among
    if lead := np.isnan(month[differ]).sum() - np.isnan(day[differ]).sum():
        return "day-first" if lead > 0 else "month-first"
    problem = "could be day-first or month-first. Say which with --dates day-first or --dates month-first"
    rows.refuse(differ, column, problem)
    return None


def _midnights(rows: Rows, days: pd.Categorical, dates: DateOrder) -> FloatArray:
    """When each of ``days`` starts. A full year in front or a month's name overrides ``dates``."""
    tidy = days.categories.str.replace("(?i)(?<=[a-z]{3})[a-z]+", "", regex=True)
    tidy = tidy.str.replace("[-/.,_ ]+", " ", regex=True)
    rows.db.register("days", {"date": pd.Series(tidy, dtype=object)})
    day = rf"""CASE WHEN regexp_matches(date, '^\d{{4}}') THEN try_strptime(date, {listed(_YEAR_FIRST)})
        ELSE try_strptime(date, {listed(_ORDERED[dates] + _NAMED_MONTH)}) END"""
    starts = _microseconds(rows, day, "days")[days.codes]
    return np.where(starts > -3e16, starts, np.nan)  # a year of three digits has lost one


def _microseconds(rows: Rows, time: str, table: str = "times") -> FloatArray:
    return rows.db.select(f"coalesce(epoch_us({time})::DOUBLE, 'nan')", table)
