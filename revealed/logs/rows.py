"""The rows of a log's files as one table of text, with an account of what becomes of each row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.columns import Wanted, no_column
from revealed.logs.database import Database, database, listed, literal, trimmed
from revealed.logs.files import unreadable
from revealed.logs.missing import MISSING
from revealed.logs.naming import file_groups
from revealed.logs.options import LogOptions, as_list
from revealed.logs.sheets import Sheet
from revealed.logs.sources import ABORTED, Source, source_sheets
from revealed.logs.spelling import code, column_key, folded
from revealed.logs.writing import FORMULA

Mask = NDArray[np.bool_]

_EVENT, _BLANK, _REMARK, _TOTAL, _RAGGED = range(5)
_TOTALS = listed(
    f(name) for name in ("total", "totals", "grand total", "sum") for f in (str.title, str.upper, str)
)
_RAGGED_ROW = (
    "the row has more or fewer cells than the header. Look for a lost separator, one inside an unquoted "
    "cell, or an unpaired quote"
)
_GUARD = literal(f"^'({FORMULA})")


@contextmanager
def opened_rows(source: Source, wanted: Wanted, options: LogOptions) -> Iterator["Rows"]:
    """Load ``source``, which must have the ``wanted`` columns."""
    with database() as db:
        db.records("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        yield Rows(db, *source_sheets(db, source, wanted, options), wanted, options)


class Rows:
    """Every array here is indexed by row, through all the files in turn. ``kept`` marks those still in use.

    In SQL the table is ``rows``, and a role's column has the role's name. ``notes`` go into reports that are
    sent on, so they quote no cell and name no folder.
    """

    def __init__(
        self,
        db: Database,
        sheets: Sequence[Sheet],
        unused: dict[str, tuple[str, int]],
        wanted: Wanted,
        options: LogOptions,
    ) -> None:
        self.db, self._sheets, self.wanted = db, sheets, wanted
        self._places = [wanted.locate(sheet.header, sheet.name, list(sheet.lists)) for sheet in sheets]
        for sheet, places in zip(sheets, self._places, strict=True):
            if odd := sorted(set(places) ^ set(self._places[0])):
                raise ValueError(f"Only one of {sheets[0].name} and {sheet.name} has a {odd[0]} column.")
        self.roles = {role: sheets[0].header[place] for role, place in self._places[0].items()}
        """The header of each role that the log has."""
        self.others: dict[str, str] = {}
        """The header of every other column, by its name in SQL."""
        self.notes = [note for sheet in sheets for note in sheet.notes]
        self._cells: list[dict[str, str]] = []
        self._missing: Counter[str] = Counter()
        self.starts = np.cumsum([0, *self._load("label" not in wanted.names)])
        """The first row of each file, and then the number of rows."""

        self._keep_named_totals()
        kind = self.values("kind")
        self.kept: Mask = kind != _BLANK
        if wanted.trials and "step" not in self.roles and self.roles["person"] in sheets[0].named:
            for start, end in pairwise(self.starts):  # with no id to fill it, a missed trial is an empty row
                self.kept[start:end] = np.maximum.accumulate(self.kept[start:end][::-1])[::-1]
        if not self.kept.any():
            raise ValueError(f"{self.name} is empty: it has no rows under its header.")
        self.left_out: dict[str, int] = {}
        for reason, count in (each for each in unused.values() if each[1]):
            self.left_out[reason] = self.left_out.get(reason, 0) + count
        self.read = int(self.kept.sum()) + sum(self.left_out.values())
        empty = [sheet.name for sheet, size in zip(sheets, np.diff(self.starts), strict=True) if not size]
        self._unused = [Path(name).name for name in (*unused, *empty)]
        self.leave_out(kind == _REMARK, "only a remark", placed=True)
        self.leave_out(kind == _TOTAL, "totals", placed=True)
        if len(sheets) > 1:  # a program that is stopped may leave half a row
            last = np.isin(np.arange(len(kind)), self.starts - 1)
            self.leave_out(last & (kind == _RAGGED), "a broken last row", placed=True)
        self.refuse(kind == _RAGGED, None, _RAGGED_ROW)
        self._drop_repeated_headers()
        self.doubtful = self._blank_missing_codes(options)
        """The codes of ``--missing`` that could also be counts, and so are still in the columns that count."""

    @property
    def name(self) -> str:
        return self._sheets[0].name if len(self._sheets) == 1 else "The log"

    @property
    def as_written(self) -> bool:
        """Whether the log is one file that starts as those that we write do."""
        return len(self._sheets) == 1 and self._sheets[0].as_written

    @property
    def headers(self) -> dict[str, str]:
        """The header of every column, by its name in SQL."""
        return self.roles | self.others

    @property
    def lists(self) -> list[str]:
        """The headers of the columns that hold lists, which are not read."""
        return [name for sheet in self._sheets for name in sheet.lists]

    def find(self, *names: str) -> str | None:
        """The name in SQL of the first of the columns ``names`` that the log has."""
        columns = {column_key(header): column for column, header in reversed(self.headers.items())}
        return next((columns[key] for key in map(column_key, names) if key in columns), None)

    def column(self, name: str, option: str) -> str:
        """The name in SQL of a column that ``option`` names."""
        if column := self.find(name):
            return column
        raise ValueError(f"{option}: " + no_column(self.name, name, list(self.headers.values())))

    def _load(self, with_others: bool) -> Iterator[int]:
        """Fill the table, and yield each sheet's number of rows."""
        self.db.records(f"CREATE TABLE rows (kind UTINYINT, {', '.join(f'{r} TEXT' for r in self.roles)})")
        known: dict[tuple[str, int], str] = {}
        for sheet, places in zip(self._sheets, self._places, strict=True):
            columns = {role: sheet.columns[place][1] for role, place in places.items()}
            keys = list(map(column_key, sheet.header))
            for place, (header, sql) in enumerate(sheet.cells):
                if with_others and header and place not in places.values():
                    key = keys[place], keys[:place].count(keys[place])
                    columns[known.setdefault(key, f"other{len(known)}")] = sql
                    if known[key] not in self.others:
                        self.others[known[key]] = header
                        self.db.records(f"ALTER TABLE rows ADD {known[key]} TEXT")
            self._cells.append(columns)
            select = f"SELECT {_kind(sheet, columns.get('person'))}, {', '.join(columns.values())} FROM {sheet.scan}"
            try:
                yield self.db.records(f"INSERT INTO rows (kind, {', '.join(columns)}) {select}")[0][0]
            except duckdb.Error as error:
                raise unreadable(sheet.name, error) from None

    def refuse_shared_ids(self, person: pd.Categorical, options: LogOptions) -> None:
        """Refuse an id that is in the files of two groups, each of which may count its people from 1."""
        if len(self._sheets) == 1 or self.roles["person"] in self._sheets[0].named:
            return
        groups = pd.Categorical(
            file_groups(self._sheets, "page" not in self.roles and not options.session_column)
        )
        if len(groups.categories) > 1:
            used = np.flatnonzero(self.kept & (person.codes >= 0))
            group = np.repeat(groups.codes, np.diff(self.starts))
            first = np.arange(len(group))
            first[used] = pd.Series(used).groupby(person.codes[used]).transform("first")
            shared = group != group[first]
            problem = (
                f"is also an id in {self.place(int(first[shared.argmax()]))}, which is named as another group's. Give "
                "different people different ids. If it is one person, rename the files, as in run-1 and run-2"
            )
            self.refuse(shared, "person", problem)

    def _keep_named_totals(self) -> None:
        """Total is a name like any other, if the other rows use it too."""
        if len(self.values("1", f"rows WHERE kind = {_TOTAL} LIMIT 1")):
            cells = f"[{', '.join(f'lower({role})' for role in self.roles)}]"
            used = f"SELECT name FROM rows, unnest({cells}) AS cells(name) WHERE kind = {_EVENT} AND name IN {_TOTALS}"
            named = " OR ".join(f"lower({role}) IN ({used})" for role in self.roles)
            self.db.records(f"UPDATE rows SET kind = {_EVENT} WHERE kind = {_TOTAL} AND ({named})")

    def _blank_missing_codes(self, options: LogOptions) -> set[str]:
        """Empty the cells that ``--missing`` names. 0 may be no choice in one column, and a step in the next."""
        codes: dict[str, list[str]] = {column: [] for column in self.headers}
        doubtful = set()
        counting = {*self.roles} - {"page", "label", *(["session"] if "page" in self.roles else [])}
        for entry in as_list(options.missing):
            name, _, words = entry.rpartition("=")
            if name and not self.wanted.values and not self.find(name):
                continue  # it is the log's, and this is a table beside the log
            for word in words.split(","):
                columns = {self.column(name, "--missing")} if name else set(codes)
                if not name and code(word).isdecimal():
                    doubtful.add(code(word))
                    columns -= counting if self.wanted.values or "label" in self.roles else set(codes)
                for column in columns:
                    codes[column] += [folded(word), code(word)]
        for column, spellings in codes.items():
            if spellings:
                cell = f"replace(lower({trimmed(column)}), '−', '-')"
                numbers = f"list_transform({listed(spellings)}, lambda word: try_cast(word AS DOUBLE))"
                named = f"{cell} IN {listed(spellings)} OR try_cast(replace({cell}, ',', '.') AS DOUBLE) IN {numbers}"
                ((cells,),) = self.db.records(f"UPDATE rows SET {column} = NULL WHERE {named}")
                self._missing[self.headers[column]] += cells
        return doubtful

    def values(self, expression: str, table: str = "rows") -> NDArray[Any]:
        """The value of an SQL expression in each row."""
        return self.db.arrays(f"SELECT {expression} AS x FROM {table}")[0]

    def text(self, column: str, *, literally: bool = False) -> pd.Categorical:
        """A column without stray spaces, missing where empty or, unless ``literally``, a bare NA or the like.

        Its categories sort as in s1, s2, s10.
        """
        clean = trimmed("raw")
        if any(sheet.quoted for sheet in self._sheets):
            clean = rf"regexp_replace({clean}, {_GUARD}, '\1')"
        self.db.records(
            f"""CREATE OR REPLACE TABLE words AS SELECT raw, clean
            FROM (SELECT raw, {clean} AS clean, rtrim(clean, '0123456789') AS stem
                  FROM (SELECT DISTINCT {column} AS raw FROM rows))
            WHERE clean != ''
            ORDER BY stem, try_cast(clean[length(stem) + 1:] AS UBIGINT) NULLS FIRST, clean"""
        )
        words, nothing = self.db.arrays(f"SELECT clean, clean IN {listed(MISSING)} AS nothing FROM words")
        new = np.ones(len(words), dtype=bool)
        new[1:] = words[1:] != words[:-1]
        row, word = self.db.arrays(
            f"SELECT rows.rowid::UINTEGER AS row, words.rowid::UINTEGER AS word FROM rows JOIN words ON {column} = raw"
        )
        codes = np.full(len(self.kept), -1, dtype=np.int32)
        codes[row] = (np.cumsum(new, dtype=np.int32) - 1)[word]
        if nothing.any() and not literally:
            bare = self._unquoted(column, np.append(nothing[new], False)[codes])
            codes[bare] = -1
            self._missing[self.headers[column]] += int((bare & self.kept).sum())
        return pd.Categorical.from_codes(codes, pd.Index(words[new], dtype=str))

    def _unquoted(self, column: str, rows: Mask) -> Mask:
        """Those of ``rows`` in which a text file has this column's cell without quotes."""
        for sheet, cells, (start, end) in zip(self._sheets, self._cells, pairwise(self.starts), strict=True):
            if rows[start:end].any():
                rows[start:end] &= np.logical_not(sheet.quoted(cells[column]) if sheet.quoted else True)
        return rows

    def distinct(self, column: str) -> int:
        """The number of different values in a column, the empty one aside."""
        cells = f"(SELECT DISTINCT {column} AS raw FROM rows)"
        return int(self.values(f"count(DISTINCT nullif({trimmed('raw')}, ''))", cells)[0])

    def _drop_repeated_headers(self) -> None:
        """Leave out the rows that repeat the header, as where files were joined end to end."""
        keys = {column_key(name) for sheet in self._sheets for name in sheet.header if name}
        roles = [role for role, header in self.roles.items() if header not in self._sheets[0].named]
        gap = r"[\s_\-\x{feff}]*"
        spelled = (gap.join(rf"\x{{{ord(character):x}}}" for character in key) for key in keys)
        pattern = literal(f'(?i){gap}"?({"|".join(spelled)})"?{gap}')
        named = {column: f"regexp_full_match({column}, {pattern})" for column in [*roles, *self.others]}
        # A row with a number is data, even if its states are named after columns.
        words = [f"({named[other]} OR try_cast({other} AS DOUBLE) IS NULL)" for other in self.others]
        tests = " AND ".join([*(named[role] for role in roles), *words])
        repeated, reordered = np.zeros((2, len(self.kept)), dtype=bool)
        for row, *cells in self.db.records(f"SELECT rowid, {', '.join(roles)} FROM rows WHERE {tests}"):
            header = [column_key(self._header(row, role)) for role in roles]
            same = header == [column_key(cell).strip('"') for cell in cells]
            (repeated if same else reordered)[row] = True
        self.refuse(reordered, None, "a second header has the columns in another order. Split the file there")
        self.leave_out(repeated, "repeated header")

    def leave_out(self, rows: Mask, reason: str, column: str | None = None, *, placed: bool = False) -> None:
        """Count ``rows`` as left out for ``reason``. If the fault is in a column, or if ``placed``, say where."""
        rows = rows & self.kept
        if rows.any():
            self.left_out[reason] = self.left_out.get(reason, 0) + int(rows.sum())
            self.kept = self.kept & ~rows
            if column or placed:
                self.notes.append(
                    f"First row with {reason}: {self.public_place(int(rows.argmax()), column)}."
                )
            if not self.kept.any():
                counts = ", ".join(f"{why} ({count:,})" for why, count in self.left_out.items())
                raise ValueError(f"{self.name} has no row that can be used. Left out: {counts}.")

    def leave_out_files(self, events: Mask) -> None:
        """Leave out the files that have none of the rows ``events``, if others have some."""
        for sheet, (start, end) in zip(self._sheets, pairwise(self.starts), strict=True):
            if self.kept[start:end].any() and not events[start:end].any() and events.any():
                self._unused.append(Path(sheet.name).name)
                rows = np.zeros_like(events)
                rows[start:end] = True
                self.leave_out(rows, ABORTED)

    def refuse(self, rows: Mask, column: str | None, problem: str) -> None:
        """Raise an error about the first of ``rows`` in use, if any. With a column, its cell is quoted first."""
        rows = rows & self.kept
        if rows.any():
            row, count = int(rows.argmax()), int(rows.sum())
            cell = self.values(f"coalesce({column}, '')", f"rows WHERE rowid = {row}")[0] if column else None
            subject = "" if cell is None else f"{cell[:80]!r} " if cell.strip() else "the empty cell "
            more = f" ({count:,} such rows in all.)" if count > 1 else ""
            raise ValueError(f"{self.place(row, column)}: {subject}{problem}.{more}")

    def place(self, row: int, column: str | None = None) -> str:
        """The file and line of a row, and the header of a column."""
        number = self.file_of(row)
        where = f"{self._sheets[number].name}, {self._sheets[number].place(row - int(self.starts[number]))}"
        return f"{where}, column {self._header(row, column)!r}" if column else where

    def public_place(self, row: int, column: str | None) -> str:
        """The place without the file's folder, for a note."""
        name = self._sheets[self.file_of(row)].name
        return Path(name).name + self.place(row, column).removeprefix(name)

    def account(self) -> dict[str, Any]:
        """What became of the rows, as a log's ``source``."""
        counts = {"rows_read": self.read, "rows_used": int(self.kept.sum()), "left_out": self.left_out}
        notes = list(dict.fromkeys(self.notes))
        extras = {"files_left_out": self._unused, "missing_cells": dict(+self._missing), "notes": notes}
        return counts | {name: extra for name, extra in extras.items() if extra}

    def file_of(self, row: int) -> int:
        """The number of the file, or of the workbook's sheet, that a row is in."""
        return int(np.searchsorted(self.starts, row, side="right")) - 1

    def _header(self, row: int, column: str) -> str:
        number = self.file_of(row)
        place = self._places[number].get(column)
        return self.others[column] if place is None else self._sheets[number].header[place]


def _kind(sheet: Sheet, person: str | None) -> str:
    """SQL: whether a row is an event, blank, a remark, totals or ragged."""
    cells = [sql for _, sql in sheet.cells]
    telling = person if person in cells else cells[0]  # looking at one cell spares most rows the pattern
    spaces = rf"regexp_full_match(concat({', '.join(cells)}), '[\s\pZ\x{{200b}}\x{{feff}}\x1a]*')"
    texts = ", ".join(f"coalesce({cell}, '')" for cell in cells)
    return f"""CASE
        WHEN CASE WHEN {telling} BETWEEN '!' AND '~' THEN false ELSE {spaces} END THEN {_BLANK}
        WHEN {sheet.remark} THEN {_REMARK}
        WHEN {cells[0]} IN {_TOTALS} AND list_contains([{texts}], '') THEN {_TOTAL}
        WHEN {sheet.ragged} THEN {_RAGGED} ELSE {_EVENT} END"""
