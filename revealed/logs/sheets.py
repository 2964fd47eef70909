"""One file or DataFrame, presented to SQL as named columns of text."""

import csv
import glob
import gzip
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from revealed.logs.columns import Wanted
from revealed.logs.database import Database, cause, identifier, literal

MAX_TITLE_ROWS = 100
_FOREIGN = {".xlsx", ".xls", ".xlsm", ".ods", ".zip", ".bz2", ".xz", ".zst", ".mat", ".sav", ".dta", ".rds"}
_ENCODING = "Name its encoding with --encoding: cp1252 or utf-16 for most files saved on Windows."


@dataclass(frozen=True)
class Sheet:
    """``cells`` pairs each column's name with the SQL that gives its text from ``scan``."""

    name: str
    scan: str
    cells: Sequence[tuple[str, str]]
    place: Callable[[int], str]
    """Where a row is, in the user's terms: a line of a text file, else a row."""
    lists: dict[str, str] = field(default_factory=dict)
    """The SQL of columns that hold lists, by name."""
    ragged: str = "false"
    """SQL: whether the row has more or fewer cells than the header."""
    irrelevant: str = "false"
    """SQL: whether the row is of an event that is no page view."""
    delimited: bool = False
    notes: tuple[str, ...] = ()

    @property
    def header(self) -> list[str]:
        return [name for name, _ in self.cells]


def frame_sheet(db: Database, frame: pd.DataFrame) -> Sheet:
    """Present ``frame``. Named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    if table.empty:
        raise ValueError("The DataFrame is empty: it has no rows.")
    columns = {f"c{number}": _scannable(column) for number, (_, column) in enumerate(table.items())}
    db.sql.register("frame", pd.DataFrame(columns, copy=False))
    names = [str(name) for name in table.columns]
    return _typed_sheet(db, "The DataFrame", "frame", lambda row: f"row {row} (counting from 0)", names)


def file_sheet(db: Database, path: Path, number: int, wanted: Wanted, encoding: str) -> Sheet:
    """Present the ``number``-th file of a log, in the format that its name ends with."""
    name, suffix = str(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise ValueError(f"{name} is a folder. Name the files in it, as in {path / '*.csv'}.")
    if not path.exists():
        raise ValueError(f"There is no file {name}.")
    if suffix in _FOREIGN:
        raise ValueError(f"{name} is not CSV, TSV, Parquet or JSON Lines. Save or unpack it as one of those.")
    try:
        if suffix in (".parquet", ".pq"):
            scan = f"read_parquet({_file(path)})"
            return _typed_sheet(db, name, scan, lambda row: f"row {row + 1}")
        text = db.folder / f"{number}.txt"
        _decode(path, text, encoding)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return _json_sheet(db, name, text)
        return _csv_sheet(db, name, text, wanted)
    except duckdb.Error as error:
        raise unreadable(name, error) from None


def unreadable(name: str, error: duckdb.Error) -> ValueError:
    """DuckDB's complaint about a file, in the user's terms."""
    if line := re.search(r"CSV Error on Line: (\d+)", str(error)):
        why = "has more cells than the header" if "Expected Number of Columns" in str(error) else None
        why = why or ("is over 2 MB long" if "Maximum line size" in str(error) else "has an unpaired quote")
        return ValueError(f"{name}, line {line[1]}: the row {why}.")
    return ValueError(f"{name} cannot be read: " + re.sub(r' (in )?file "[^"]*\.txt"', "", cause(error)))


def _file(path: Path) -> str:
    """The arguments that make DuckDB take ``path`` as one file, and find no meaning in its folders' names."""
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning=false"


def _decode(path: Path, text: Path, encoding: str) -> None:
    """Copy ``path`` to ``text`` as plain UTF-8, as DuckDB needs an extension for most other encodings."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as source, text.open("w", encoding="utf-8") as copy:
            start = source.read(4096).removeprefix("\ufeff")
            if "\0" in start:
                raise UnicodeError
            if not start.strip():
                raise ValueError(f"{path} is empty.")
            copy.write(start)
            shutil.copyfileobj(source, copy)
    except UnicodeError:
        raise ValueError(f"{path} is not {encoding.upper()} text. {_ENCODING}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from None


def _csv_sheet(db: Database, name: str, text: Path, wanted: Wanted) -> Sheet:
    """DuckDB finds the separator and the width. The header is the first row that names our columns.

    Left to choose the header too, DuckDB would pass over all the rows above one with a cell too many.
    """
    sniff = f"sniff_csv({literal(glob.escape(str(text)))}, null_padding=true, all_varchar=true, comment='')"
    ((separator, width),) = db.sql.execute(f"SELECT Delimiter, len(Columns) FROM {sniff}").fetchall()
    cells = [f"c{number}" for number in range(width + 1)]
    # No cell equals this nullstr, so NULL marks a cell that the row lacks, and '' one that is empty.
    scan = (
        f"read_csv({_file(text)}, auto_detect=false, header=false, delim={literal(separator)}, quote='\"', "
        f"escape='\"', null_padding=true, nullstr='\r', parallel=false, "
        f"columns={dict.fromkeys(cells, 'VARCHAR')})"
    )
    rows = db.sql.execute(f"FROM {scan} LIMIT {MAX_TITLE_ROWS + 1}").fetchall()
    top = [[(cell or "").strip() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in top]
    titles = max(range(len(top)), key=lambda row: (wanted.matches(top[row]), filled[row]))
    header = top[titles][: max((place + 1 for place, cell in enumerate(top[titles]) if cell), default=0)]
    wanted.locate(header, name)

    def place(row: int) -> str:
        return f"line {next(islice(_record_lines(text, separator), titles + 1 + row, None))}"

    if len(header) > 2 and sum(count >= filled[titles] for count in filled[:titles]) > 2:
        raise ValueError(f"{name}, {place(-1)}: the header has rows of data above it. Move it to the top.")
    skipped = sum(map(bool, filled[:titles]))
    return Sheet(
        name,
        f"(FROM {scan} OFFSET {titles + 1})",
        list(zip(header, cells, strict=False)),
        place,
        ragged=f"{cells[len(header) - 1]} IS NULL OR trim(concat({', '.join(cells[len(header) :])})) != ''",
        delimited=True,
        notes=(f"Title lines above the header were passed over: {skipped}.",) if skipped else (),
    )


def _record_lines(text: Path, separator: str) -> Iterator[int]:
    """The line on which each row starts. DuckDB counts neither empty lines nor line breaks in a cell."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**22))
    with text.open(encoding="utf-8", newline="") as file:
        records, line = csv.reader(file, delimiter=separator, skipinitialspace=True), 1
        for record in records:
            if record:
                yield line
            line = records.line_num + 1


def _json_sheet(db: Database, name: str, text: Path) -> Sheet:
    """DuckDB finds the keys. Their values are read as text, so that no id is taken for a date or a number."""
    found = db.sql.sql(
        f"FROM read_json({_file(text)}, sample_size=-1, field_appearance_threshold=0, "
        "map_inference_threshold=-1)"
    )
    types = (
        f"{literal(key)}: {literal(_textual(kind))}"
        for key, kind in zip(found.columns, found.types, strict=True)
    )

    def place(row: int) -> str:
        with text.open(encoding="utf-8") as file:
            lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
            number, line = next(lines)
            if not (line.startswith("{") and line.endswith("}")):
                return f"record {row + 1}"
            return f"line {next(islice(lines, row - 1, None), (number,))[0] if row else number}"

    return _typed_sheet(db, name, f"read_json({_file(text)}, columns={{{', '.join(types)}}})", place)


def _textual(kind: Any) -> str:
    """The type with the nesting of ``kind``, and text at every leaf."""
    if kind.id == "struct" and kind.children:
        return f"STRUCT({', '.join(f'{identifier(key)} {_textual(child)}' for key, child in kind.children)})"
    return f"{_textual(kind.children[0][1])}[]" if kind.id == "list" else "VARCHAR"


def _typed_sheet(
    db: Database, name: str, scan: str, place: Callable[[int], str], names: Sequence[str] = ()
) -> Sheet:
    """Turn typed columns into text, and a nested one into columns such as ``device.category``."""
    found = db.sql.sql(f"FROM {scan}")
    cells, lists = [], {}

    def add(column: str, sql: str, kind: Any) -> None:
        if kind.id == "struct":
            for key, child in kind.children:
                add(f"{column}.{key}", f"({sql}).{identifier(key)}", child)
        elif kind.id in ("list", "array", "map"):
            lists[column] = sql
        elif kind.id in ("float", "double"):  # whole numbers become floats in pandas when one is missing
            cells.append((column, rf"nullif(regexp_replace({sql}::VARCHAR, '\.0$', ''), 'nan')"))
        else:
            cells.append((column, f"{sql}::VARCHAR"))

    for shown, column, kind in zip(names or found.columns, found.columns, found.types, strict=True):
        add(shown.strip(), identifier(column), kind)
    return Sheet(name, scan, cells, place, lists)


def _scannable(column: pd.Series) -> pd.Series:
    """``column`` as numbers, times, nested values or text, so that DuckDB need not guess from a sample."""
    column = column.reset_index(drop=True)
    first = column.first_valid_index()
    if first is None:
        return pd.Series(np.nan, index=column.index)
    if column.dtype == "category":
        if column.cat.categories.inferred_type == "string":
            return column
        column = column.astype(object)
    column = column.infer_objects()
    if column.dtype.kind in "biufM" or isinstance(column[first], list | dict | np.ndarray):
        return column
    return column.astype("string").astype(object)
