"""Times as people write them, turned into microseconds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from revealed.logs.database import trimmed
from revealed.logs.options import MICROSECONDS, DateOrder, LogOptions
from revealed.logs.rows import NOTHING, Rows

_CELL = trimmed("time")
_NUMBER = f"try_cast(replace({_CELL}, ',', '.') AS DOUBLE)"
_PARTS = (
    r"(?i)^(?:[a-z]{3,9},? )??(\d{1,4}|[a-z]{3})[a-z]*[-/. ]+(\d{1,2}|[a-z]{3})[a-z]*[-/., ]+(\d{1,4})"
    r"(?:[T, ]+(\d{1,2}):(\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


@dataclass(frozen=True)
class Times:
    """``values`` [row] is NaN where the cell is empty, and in no known unit unless ``measured``."""

    values: NDArray[np.float64]
    measured: bool = True
    dates: DateOrder | None = None


def read_times(rows: Rows, options: LogOptions) -> Times:
    """Read the time column. A time with no zone is taken as UTC."""
    empty = rows.values(f"lower({_CELL}) IN {NOTHING}")
    numbers = rows.values(f"coalesce({_NUMBER}, 'nan')")
    numeric = np.isfinite(numbers)
    if (numeric | empty)[rows.kept].all():
        return _from_numbers(rows, np.where(numeric, numbers, np.nan), options)

    values = np.where(numeric, numbers * _epoch_scale(numbers), np.nan)
    iso = rf"CASE WHEN regexp_matches({_CELL}, '^\d{{4}}-\d\d-\d\d') THEN {_CELL} END"
    values = np.fmax(values, rows.values(_microseconds(iso)))
    dates = options.dates
    if (np.isnan(values) & ~empty & rows.kept).any():
        values, dates = _with_written_dates(rows, values, dates)
    hint = f" read {dates}" if dates else ""
    rows.refuse(np.isnan(values) & ~empty, "time", f"is not a time{hint}. Write it as in 2024-03-31 14:05:00")
    return Times(values, dates=dates)


def _from_numbers(rows: Rows, numbers: NDArray[np.float64], options: LogOptions) -> Times:
    if options.time_unit:
        return Times(numbers * MICROSECONDS[options.time_unit])
    values = numbers * _epoch_scale(numbers)
    if np.isnan(values[rows.kept & ~np.isnan(numbers)]).any():
        return Times(numbers, measured=False)
    return Times(values)


def _epoch_scale(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Microseconds per unit, for the one unit that puts each number between 1980 and 2100; else NaN."""
    scales = [1e6, 1e3, 1.0, 1e-3]
    return np.select([(numbers >= 3.15e14 / s) & (numbers < 4.11e15 / s) for s in scales], scales, np.nan)


def _with_written_dates(
    rows: Rows, values: NDArray[np.float64], dates: DateOrder | None
) -> tuple[NDArray[np.float64], DateOrder | None]:
    """Fill the gaps in ``values`` with dates such as 31/03/2024, in the order that the whole log allows."""
    if dates:
        return np.where(np.isnan(values), _written(rows, dates), values), dates
    # Those who put a short year first write hyphens, as ISO does.
    short = rows.values(rf"regexp_matches({_CELL}, '^\d\d-\d\d?-\d\d?(\D|$)')") & rows.kept
    if short.any() and not np.isnan(_written(rows, "year-first")[short]).any():
        problem = (
            "could have its year first or last. Say which with --dates year-first, day-first or month-first"
        )
        rows.refuse(short, "time", problem)
    day, month = (np.where(np.isnan(values), _written(rows, o), values) for o in ("day-first", "month-first"))
    if np.array_equal(day[rows.kept], month[rows.kept], equal_nan=True):
        return day, None
    lead = int(np.isnan(month[rows.kept]).sum() - np.isnan(day[rows.kept]).sum())
    if not lead:
        problem = "could be day-first or month-first. Say which with --dates day-first or --dates month-first"
        rows.refuse((day != month) & ~(np.isnan(day) & np.isnan(month)), "time", problem)
    return (day, "day-first") if lead > 0 else (month, "month-first")


def _written(rows: Rows, dates: DateOrder) -> NDArray[np.float64]:
    """Rewrite each time as ISO, and read that. A full year in front or a month's name overrides ``dates``."""
    spaced = rf"regexp_replace({_CELL}, '[\s\pZ]+', ' ', 'g')"
    parts = f"regexp_extract({spaced}, '{_PARTS}', ['a', 'b', 'c', 'hour', 'rest', 'half', 'shift'])"
    first, second = (f"list_position({_MONTHS}, lower({part}))" for part in "ab")
    middle = f"coalesce({second}::TEXT, b)"
    date = f"""CASE
        WHEN length(a) = 4 THEN concat_ws('-', a, {middle}, c)
        WHEN {dates == "year-first"} AND length(a) = 2 AND length(c) < 3 THEN concat_ws('-', '20' || a, {middle}, c)
        WHEN length(c) NOT IN (2, 4) THEN NULL
        WHEN {first} > 0 THEN concat_ws('-', lpad(c, 4, '20'), {first}, b)
        WHEN {second} > 0 THEN concat_ws('-', lpad(c, 4, '20'), {second}, a)
        WHEN {dates == "day-first"} THEN concat_ws('-', lpad(c, 4, '20'), b, a)
        WHEN {dates == "month-first"} THEN concat_ws('-', lpad(c, 4, '20'), a, b) END"""
    hour = "CASE half WHEN '' THEN hour::INT ELSE hour::INT % 12 + 12 * (lower(half) = 'p')::INT END"
    seconds = "CASE length(rest) WHEN 2 THEN rest || ':00' ELSE replace(rest, ',', '.') END"
    clock = f"CASE hour WHEN '' THEN '' ELSE concat(' ', {hour}, ':', {seconds}, shift) END"
    return rows.values(_microseconds(f"{date} || {clock}"), f"(SELECT unnest({parts}) FROM rows)")


def _microseconds(iso: str) -> str:
    return f"coalesce(epoch_us(try_cast({iso} AS TIMESTAMPTZ))::DOUBLE, 'nan')"
