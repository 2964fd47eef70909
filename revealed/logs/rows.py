"""The rows of a log's files as one table of text, with an account of what becomes of each row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.columns import Wanted, column_key
from revealed.logs.database import Database, database, literal, trimmed
from revealed.logs.files import file_sheet, unreadable
from revealed.logs.ga4 import page_views
from revealed.logs.sheets import Sheet, frame_sheet
from revealed.logs.writing import FORMULA

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame
Mask = NDArray[np.bool_]

NOTHING = ("", "na", "nan", "n/a", "#n/a", "<na>", "nat", "null")
"""How programs write a missing number. An id, a page or a label spelled so is a name like any other."""

_EVENT, _BLANK, _RAGGED, _IRRELEVANT = range(4)
_RAGGED_ROW = (
    "the row has more or fewer cells than the header. Look for a lost separator, one inside an unquoted "
    "cell, or an unpaired quote"
)
_GUARD = literal(f"^'({FORMULA})")


@contextmanager
def opened_rows(source: Source, wanted: Wanted, encoding: str) -> Iterator["Rows"]:
    """Load ``source``, which must have the ``wanted`` columns."""
    with database() as db:
        db.sql.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        if isinstance(source, pd.DataFrame):
            sheets = [frame_sheet(db, source)]
        else:
            sheets = [file_sheet(db, path, n, wanted, encoding) for n, path in enumerate(_paths(source))]
        yield Rows(db, [page_views(sheet) for sheet in sheets] if "page" in wanted.names else sheets, wanted)


def _paths(source: object) -> list[Path]:
    names = [source] if isinstance(source, str | PathLike) else source
    if not (isinstance(names, Sequence) and names and all(isinstance(n, str | PathLike) for n in names)):
        raise ValueError(f"Expected a path, a list of paths or a pandas DataFrame, not {source!r:.80}.")
    paths, seen = [Path(name).expanduser() for name in names], set()
    for path in paths:
        if path.resolve() in seen:
            raise ValueError(f"{path} is named twice, so its rows would count twice.")
        seen.add(path.resolve())
    return paths


class Rows:
    """Every array here is indexed by row, through all the files in turn. ``kept`` marks those still in use.

    In SQL the table is ``rows``, and a role's column has the role's name.
    """

    def __init__(self, db: Database, sheets: Sequence[Sheet], wanted: Wanted) -> None:
        self._sql, self._sheets = db.sql, sheets
        self._places = [wanted.locate(sheet.header, sheet.name) for sheet in sheets]
        for sheet, places in zip(sheets, self._places, strict=True):
            if odd := sorted(set(places) ^ set(self._places[0])):
                raise ValueError(f"Only one of {sheets[0].name} and {sheet.name} has a {odd[0]} column.")
        self.roles = {role: sheets[0].header[place] for role, place in self._places[0].items()}
        """The header of each role that the log has."""
        self.others: dict[str, str] = {}
        """The header of every other column, by its name in SQL."""
        self.notes = [note for sheet in sheets for note in sheet.notes]
        self.left_out: dict[str, int] = {}
        self._starts = np.cumsum([0, *self._load("label" not in wanted.names)])

        kind = self.values("kind")
        self.kept: Mask = kind != _BLANK
        self.read = int(self.kept.sum())
        if not self.read:
            raise ValueError(f"{self.name} is empty: it has no rows under its header.")
        self.refuse(kind == _RAGGED, None, _RAGGED_ROW)
        self._drop_repeated_headers()
        self.leave_out(kind == _IRRELEVANT, "not a page view")

    @property
    def name(self) -> str:
        return self._sheets[0].name if len(self._sheets) == 1 else "The log"

    def _load(self, with_others: bool) -> Iterator[int]:
        """Fill the table, and yield each sheet's number of rows."""
        self._sql.execute(f"CREATE TABLE rows (kind UTINYINT, {', '.join(f'{r} TEXT' for r in self.roles)})")
        known: dict[tuple[str, int], str] = {}
        for sheet, places in zip(self._sheets, self._places, strict=True):
            columns = {role: sheet.cells[place][1] for role, place in places.items()}
            keys = list(map(column_key, sheet.header))
            for place, (header, sql) in enumerate(sheet.cells):
                if with_others and header and place not in places.values():
                    key = keys[place], keys[:place].count(keys[place])
                    columns[known.setdefault(key, f"other{len(known)}")] = sql
                    if known[key] not in self.others:
                        self.others[known[key]] = header
                        self._sql.execute(f"ALTER TABLE rows ADD {known[key]} TEXT")
            joined = trimmed(f"concat({', '.join(sql for _, sql in sheet.cells)})")
            blank = f"CASE WHEN {columns['person']} BETWEEN '!' AND '~' THEN false ELSE {joined} = '' END"
            kind = (
                f"CASE WHEN {blank} THEN {_BLANK} WHEN {sheet.ragged} THEN {_RAGGED} "
                f"WHEN {sheet.irrelevant} THEN {_IRRELEVANT} ELSE {_EVENT} END"
            )
            select = f"SELECT {kind}, {', '.join(columns.values())} FROM {sheet.scan}"
            try:
                done = self._sql.execute(f"INSERT INTO rows (kind, {', '.join(columns)}) {select}")
                yield done.fetchall()[0][0]
            except duckdb.Error as error:
                raise unreadable(sheet.name, error) from None

    def values(self, expression: str, table: str = "rows") -> NDArray[Any]:
        """The value of an SQL expression in each row."""
        return np.asarray(self._sql.execute(f"SELECT {expression} AS x FROM {table}").fetchnumpy()["x"])

    def text(self, column: str) -> pd.Categorical:
        """A column without stray spaces, missing where empty. Its categories sort as in s1, s2, s10."""
        clean = trimmed("raw")
        if any(sheet.delimited for sheet in self._sheets):
            clean = rf"regexp_replace({clean}, {_GUARD}, '\1')"
        self._sql.execute(
            f"""CREATE OR REPLACE TABLE words AS SELECT raw, clean
            FROM (SELECT raw, {clean} AS clean, rtrim(clean, '0123456789') AS stem
                  FROM (SELECT DISTINCT {column} AS raw FROM rows))
            WHERE clean != ''
            ORDER BY stem, try_cast(clean[length(stem) + 1:] AS UBIGINT) NULLS FIRST, clean"""
        )
        words = self.values("clean", "words")
        new = np.ones(len(words), dtype=bool)
        new[1:] = words[1:] != words[:-1]
        found = self._sql.execute(
            f"SELECT rows.rowid::UINTEGER AS row, words.rowid::UINTEGER AS word FROM rows JOIN words ON {column} = raw"
        ).fetchnumpy()
        codes = np.full(len(self.kept), -1, dtype=np.int32)
        codes[found["row"]] = (np.cumsum(new, dtype=np.int32) - 1)[found["word"]]
        return pd.Categorical.from_codes(codes, pd.Index(words[new], dtype=str))

    def distinct(self, column: str) -> int:
        """The number of different values in a column, the empty one aside."""
        cells = f"(SELECT DISTINCT {column} AS raw FROM rows)"
        return int(self.values(f"count(DISTINCT nullif({trimmed('raw')}, ''))", cells)[0])

    def _drop_repeated_headers(self) -> None:
        """Leave out the rows that repeat the header, as where files were joined end to end."""
        keys = {column_key(name) for sheet in self._sheets for name in sheet.header if name}
        gap = r"[\s_\-\x{feff}]*"
        spelled = (gap.join(rf"\x{{{ord(character):x}}}" for character in key) for key in keys)
        pattern = literal(f'(?i){gap}"?({"|".join(spelled)})"?{gap}')
        tests = " AND ".join(f"regexp_full_match({role}, {pattern})" for role in self.roles)
        repeated, reordered = np.zeros((2, len(self.kept)), dtype=bool)
        found = self._sql.execute(f"SELECT rowid, {', '.join(self.roles)} FROM rows WHERE {tests}")
        for row, *cells in found.fetchall():
            header = [column_key(self._header(row, role)) for role in self.roles]
            same = header == [column_key(cell).strip('"') for cell in cells]
            (repeated if same else reordered)[row] = True
        self.refuse(reordered, None, "a second header has the columns in another order. Split the file there")
        self.leave_out(repeated, "repeated header")

    def leave_out(self, rows: Mask, reason: str, role: str | None = None) -> None:
        """Count ``rows`` as left out for ``reason``. If the fault is in a role's column, say where."""
        rows = rows & self.kept
        if rows.any():
            self.left_out[reason] = int(rows.sum())
            self.kept = self.kept & ~rows
            if role:
                self.notes.append(f"First row with {reason}: {self.place(int(rows.argmax()), role)}.")
            if not self.kept.any():
                counts = ", ".join(f"{why} ({count:,})" for why, count in self.left_out.items())
                raise ValueError(f"{self.name} has no row that can be used. Left out: {counts}.")

    def refuse(self, rows: Mask, role: str | None, problem: str) -> None:
        """Raise an error about the first of ``rows`` in use, if any. With a role, its cell is quoted first."""
        rows = rows & self.kept
        if rows.any():
            row, count = int(rows.argmax()), int(rows.sum())
            cell = (self.values(f"coalesce({role}, '')", f"rows WHERE rowid = {row}")[0]) if role else None
            subject = "" if cell is None else f"{cell[:80]!r} " if cell.strip() else "the empty cell "
            more = f" ({count:,} such rows in all.)" if count > 1 else ""
            raise ValueError(f"{self.place(row, role)}: {subject}{problem}.{more}")

    def place(self, row: int, role: str | None = None) -> str:
        """The file and line of a row, and the column of a role."""
        number = self._sheet_of(row)
        where = f"{self._sheets[number].name}, {self._sheets[number].place(row - int(self._starts[number]))}"
        return f"{where}, column {self._header(row, role)!r}" if role else where

    def account(self) -> dict[str, Any]:
        """What became of the rows, as a log's ``source``."""
        counts = {"rows_read": self.read, "rows_used": int(self.kept.sum()), "left_out": self.left_out}
        return counts | ({"notes": list(dict.fromkeys(self.notes))} if self.notes else {})

    def _sheet_of(self, row: int) -> int:
        return int(np.searchsorted(self._starts, row, side="right")) - 1

    def _header(self, row: int, role: str) -> str:
        number = self._sheet_of(row)
        return self._sheets[number].header[self._places[number][role]]
