"""The rows of a log's files as one table of text, with an account of what becomes of each row."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.logs.columns import Schema, no_column
from revealed.logs.database import (
    Database,
    blaming,
    database,
    identifier,
    is_nothing,
    listed,
    literal,
    trimmed,
)
from revealed.logs.options import as_list
from revealed.logs.sheets import Sheet
from revealed.logs.sources import ABORTED, Source, source_sheets
from revealed.logs.spelling import MISSING, code, column_key, folded
from revealed.logs.writing import FORMULA

_EVENT, _BLANK, _REMARK, _TOTAL, _RAGGED = range(5)
TOTALS = [
    case(name) for name in ("total", "totals", "grand total", "sum") for case in (str.title, str.upper, str)
]
_TOTALS = listed(TOTALS)


@contextmanager
def opened_rows(source: Source, schema: Schema) -> Iterator["Rows"]:
    """Load ``source``, which must have the columns of ``schema``."""
    with database() as db:
        db.run("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        yield Rows(db, source, schema)


class Rows:
    """Every array here is indexed [row], through all the sheets in turn. In SQL the table is ``rows``.

    A ``column`` is a name in SQL, which for a role is the role's. ``which`` is a mask, row numbers or a slice.

    Attributes:
        options: Those of the schema, with whatever reading has settled since, such as the order of dates.
        roles: The header of each role that the table has.
        others: The header of every other column.
        spans: The rows of each sheet.
        kept: The rows that are still in use.
        filtered: By column, the rows that ``--keep`` left out for their cell in it.
        doubtful: The codes of ``--missing`` that could also be counts, and so are still in the columns that count.
        notes: Remarks for reports, which are sent on. So they quote no cell and name no folder.
        findings: Further entries for the ``account``.
    """

    def __init__(self, db: Database, source: Source, schema: Schema) -> None:
        self.db, self.schema, self.options = db, schema, schema.options
        self.others: dict[str, str] = {}
        self.findings: dict[str, Any] = {}
        self.filtered: dict[str, BoolArray] = {}
        self.doubtful: set[str] = set()
        self._left_out, self._missing = Counter[str](), Counter[str]()
        self.sheets, self._unused = [], []
        for sheet in source_sheets(db, source, schema):
            if sheet.left_out:
                self._left_out[sheet.left_out] += sheet.aggregate(db)
                self._unused.append(sheet)
            else:
                self.sheets.append(sheet)
        first, several = self.sheets[0], len(self.sheets) > 1
        self.name, self.roles = "The log" if several else first.name, schema.check(first)
        self.notes = [note for sheet in self.sheets for note in sheet.notes]

        self._cells = {sheet: self._columns(sheet) for sheet in self.sheets}
        db.run(f"CREATE TABLE rows (kind UTINYINT, {', '.join(f'{column} TEXT' for column in self.headers)})")
        self._starts = np.cumsum([0, *map(self._load, self.sheets)])
        self.spans = dict(zip(self.sheets, starmap(slice, pairwise(self._starts)), strict=True))
        self._keep_named_totals()
        kind = db.select("kind")
        self.kept: BoolArray = kind != _BLANK
        if schema.trials and "step" not in self.roles and self.roles["person"] in first.named:
            for span in self.spans.values():  # with no id to fill it, a missed trial is an empty row
                self.kept[span] = np.maximum.accumulate(self.kept[span][::-1])[::-1]
        if not self.kept.any():
            raise ValueError(f"{self.name} is empty: it has no rows under its header.")

        self.leave_out(kind == _REMARK, "only a remark", "")
        self.leave_out(kind == _TOTAL, "totals", "")
        if several:  # a program that is stopped may leave half a row
            self.leave_out(self._marked(self._starts - 1) & (kind == _RAGGED), "a broken last row", "")
        problem = (
            "the row has more or fewer cells than the header. Look for a lost separator, one inside an unquoted "
            "cell, or an unpaired quote"
        )
        self.refuse(kind == _RAGGED, "", problem)
        self._drop_repeated_headers()
        self._blank_missing_codes()

    @property
    def headers(self) -> dict[str, str]:
        """The header of every column."""
        return self.roles | self.others

    def find(self, *names: str) -> str:
        """The first column whose header is one of ``names``, or ''."""
        columns = {column_key(header): column for column, header in reversed(self.headers.items())}
        return next((columns[key] for key in map(column_key, names) if key in columns), "")

    def column(self, name: str, option: str) -> str:
        """The column whose header ``option`` names."""
        if column := self.find(name):
            return column
        raise ValueError(f"{option}: " + no_column(self.name, name, list(self.headers.values())))

    def empty(self, column: str) -> BoolArray:
        """The rows in which a column has no value, however that is spelled or quoted."""
        return self.db.select(is_nothing(column))

    def text(self, column: str, *, literally: bool = False) -> pd.Categorical:
        """A column without stray spaces, missing where empty or, unless ``literally``, a bare NA or the like.

        Its categories sort as in s1, s2, s10.
        """
        clean = trimmed("raw")
        if any(sheet.bare for sheet in self.sheets):  # writing puts an apostrophe before a formula
            clean = rf"regexp_replace({clean}, '^''' || {literal(f'({FORMULA})')}, '\1')"
        self.db.run(
            f"""CREATE OR REPLACE TABLE words AS SELECT raw, clean
            FROM (SELECT raw, {clean} AS clean, rtrim(clean, '0123456789') AS stem
                  FROM (SELECT DISTINCT {column} AS raw FROM rows))
            WHERE clean != ''
            ORDER BY stem, try_cast(clean[length(stem) + 1:] AS UBIGINT) NULLS FIRST, clean"""
        )
        numbers, words = pd.Index(self.db.select("clean", "words"), dtype=str).factorize()
        row, word = self.db.run(
            f"SELECT rows.rowid::UINTEGER AS row, words.rowid::UINTEGER AS word FROM rows JOIN words ON {column} = raw"
        )
        codes = np.full(len(self.kept), -1, np.int32)
        codes[row] = numbers.astype(np.int32)[word]
        if not literally and (nothing := np.flatnonzero(words.isin(MISSING))).size:
            missing = np.isin(codes, nothing)
            for sheet, span in self.spans.items():
                if missing[span].any():
                    missing[span] &= sheet.bare(self._cells[sheet][column]) if sheet.bare else False
            codes[missing] = -1
            self._missing[self.headers[column]] += int((missing & self.kept).sum())
        return pd.Categorical.from_codes(codes, words)

    def leave_out(self, which: Any, reason: str, column: str | None = None) -> None:
        """Count rows as left out for ``reason``. A note places the first, given the ``column`` at fault or ''."""
        if (rows := self._marked(which)).any():
            self._left_out[reason] += int(rows.sum())
            self.kept = self.kept & ~rows
            if column is not None:
                self.notes.append(
                    f"First row with {reason}: {self.place(rows.argmax(), column, public=True)}."
                )
            if not self.kept.any():
                counts = ", ".join(f"{why} ({count:,})" for why, count in (+self._left_out).items())
                raise ValueError(f"{self.name} has no row that can be used. Left out: {counts}.")

    def leave_out_files(self, events: BoolArray) -> None:
        """Leave out the files that have none of the rows ``events``, if others have some."""
        for sheet, span in self.spans.items():
            if self.kept[span].any() and not events[span].any() and events.any():
                self._unused.append(sheet)
                self.leave_out(span, ABORTED)

    def refuse(self, which: Any, column: str, problem: str) -> None:
        """Raise an error about the first of these rows that is in use. With a ``column``, its cell is quoted first."""
        if (rows := np.flatnonzero(self._marked(which))).size:
            if column:
                (cell,) = self.db.select(f"coalesce({column}, '')", f"rows WHERE rowid = {rows[0]}")
                problem = f"{cell[:80]!r} {problem}" if cell.strip() else f"the empty cell {problem}"
            more = f" ({rows.size:,} such rows in all.)" if rows.size > 1 else ""
            raise ValueError(f"{self.place(rows[0], column)}: {problem}.{more}")

    def sheet_of(self, rows: Any) -> Any:
        """The position in ``sheets`` of a row's sheet, or of each row's."""
        return self._starts.searchsorted(rows, "right") - 1

    def place(self, row: Any, column: str = "", *, public: bool = False) -> str:
        """The file and line of a row, and the header of a column. A ``public`` place names no folder."""
        sheet = self.sheets[self.sheet_of(row)]
        where = (
            f"{Path(sheet.name).name if public else sheet.name}, {sheet.place(row - self.spans[sheet].start)}"
        )
        header = (self.headers | self.schema.roles(sheet.header)).get(column)
        return f"{where}, column {header!r}" if column else where

    def account(self) -> dict[str, Any]:
        """What became of the rows, as a log's ``source``."""
        used = int(self.kept.sum())
        counts = {
            "rows_read": used + self._left_out.total(),
            "rows_used": used,
            "left_out": dict(+self._left_out),
        }
        extras = {
            "files_left_out": [Path(sheet.name).name for sheet in self._unused],
            "missing_cells": dict(+self._missing),
            "notes": list(dict.fromkeys(self.notes)),
        }
        return counts | {name: extra for name, extra in extras.items() if extra} | self.findings

    def _marked(self, which: Any) -> BoolArray:
        """A mask of those of these rows that are in use."""
        marked = np.zeros_like(self.kept)
        marked[which] = True
        return marked & self.kept

    def _columns(self, sheet: Sheet) -> dict[str, str]:
        """Return the SQL that gives each column from ``sheet``, and add its other columns to ``others``."""
        roles, repeats = self.schema.check(sheet), Counter[str]()
        if odd := sorted(roles.keys() ^ self.roles.keys()):
            raise ValueError(f"Only one of {self.sheets[0].name} and {sheet.name} has a {odd[0]} column.")
        columns = {role: dict(sheet.columns)[name] for role, name in roles.items()}
        for name, sql in sheet.cells:
            if name and name not in roles.values() and "label" not in roles:
                repeats[key := column_key(name)] += 1
                self.others.setdefault(column := identifier(f"{key} {repeats[key]}"), name)
                columns[column] = sql
        return columns

    def _load(self, sheet: Sheet) -> int:
        """Add a sheet's rows to the table, each with its kind, and return their number."""
        columns, cells = self._cells[sheet], [sql for _, sql in sheet.cells]
        # A look at one cell spares most rows the pattern.
        probe = columns["person"] if columns.get("person") in cells else cells[0]
        spaces = rf"regexp_full_match(concat({', '.join(cells)}), '[\s\pZ\x{{200b}}\x{{feff}}\x1a]*')"
        texts = ", ".join(f"coalesce({cell}, '')" for cell in cells)
        kind = f"""CASE
            WHEN CASE WHEN {probe} BETWEEN '!' AND '~' THEN false ELSE {spaces} END THEN {_BLANK}
            WHEN {sheet.remark} THEN {_REMARK}
            WHEN {cells[0]} IN {_TOTALS} AND list_contains([{texts}], '') THEN {_TOTAL}
            WHEN {sheet.ragged} THEN {_RAGGED} ELSE {_EVENT} END"""
        select = f"SELECT {kind}, {', '.join(columns.values())} FROM {sheet.scan}"
        with blaming(sheet.name):
            ((count,),) = self.db.run(f"INSERT INTO rows (kind, {', '.join(columns)}) {select}")
        if not count:
            self._unused.append(sheet)
        return int(count)

    def _keep_named_totals(self) -> None:
        """Total is a name like any other, if the other rows use it too."""
        if self.db.select("1", f"rows WHERE kind = {_TOTAL}").size:
            cells = ", ".join(f"lower({role})" for role in self.roles)
            used = f"SELECT name FROM rows, unnest([{cells}]) cells(name) WHERE kind = {_EVENT} AND name IN {_TOTALS}"
            named = " OR ".join(f"lower({role}) IN ({used})" for role in self.roles)
            self.db.run(f"UPDATE rows SET kind = {_EVENT} WHERE kind = {_TOTAL} AND ({named})")

    def _drop_repeated_headers(self) -> None:
        """Leave out the rows that repeat the header, as where files were joined end to end."""
        every = {name for sheet in self.sheets for name in sheet.header if name}
        roles = [role for role, header in self.roles.items() if header not in self.sheets[0].named]
        if not roles:
            return
        # A row with a number is data, even if its states are named after columns.
        is_header = [_spells(role, every) for role in roles] + [
            f"({_spells(other, every)} OR try_cast({other} AS DOUBLE) IS NULL)" for other in self.others
        ]
        in_order = " AND ".join(_spells(role, set(self.schema.names[role])) for role in roles)
        rows, same = self.db.run(
            f"SELECT rowid, {in_order} AS same FROM rows WHERE {' AND '.join(is_header)}"
        )
        self.refuse(rows[~same], "", "a second header has the columns in another order. Split the file there")
        self.leave_out(rows, "repeated header")

    def _blank_missing_codes(self) -> None:
        """Empty the cells that ``--missing`` names. 0 may be no choice in one column, and a step in the next."""
        counting = self.roles.keys() - ({"page", "session"} if "page" in self.roles else {"label"})
        for entry in as_list(self.options.missing):
            name, _, words = entry.rpartition("=")
            if name and not (self.schema.values or self.find(name)):
                continue  # it is the log's, and this is a table beside the log
            for word in words.split(","):
                columns = [self.column(name, "--missing")] if name else list(self.headers)
                if not name and code(word).isdecimal():
                    self.doubtful.add(code(word))
                    columns = [column for column in columns if column not in counting]
                for column in columns:
                    cell = f"replace(lower({trimmed(column)}), '−', '-')"
                    same = f"try_cast(replace({cell}, ',', '.') AS DOUBLE) = try_cast({literal(code(word))} AS DOUBLE)"
                    named = f"{cell} IN {listed([folded(word), code(word)])} OR {same}"
                    ((count,),) = self.db.run(f"UPDATE rows SET {column} = NULL WHERE {named}")
                    self._missing[self.headers[column]] += int(count)


def _spells(column: str, names: set[str]) -> str:
    """SQL: whether a cell has the ``column_key`` of one of ``names``."""
    gap = r"[\s_\-\x{feff}]*"
    spelled = "|".join(gap.join(map(re.escape, column_key(name))) for name in names)
    pattern = f'(?i){gap}"?({spelled})"?{gap}'
    return f"regexp_full_match({column}, {literal(pattern)})"
