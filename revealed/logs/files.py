"""Opening a CSV, Parquet or JSON file as a sheet."""

import csv
import glob
import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from revealed.logs.columns import Wanted
from revealed.logs.database import Database, cause, identifier, literal
from revealed.logs.sheets import Sheet, typed_sheet

MAX_TITLE_ROWS = 100
_FOREIGN = {".xlsx", ".xls", ".xlsm", ".ods", ".zip", ".bz2", ".xz", ".zst", ".mat", ".sav", ".dta", ".rds"}
_ENCODING = "Name its encoding with --encoding: cp1252 or utf-16 for most files saved on Windows."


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
            return typed_sheet(db, name, scan, lambda row: f"row {row + 1}")
        text = db.folder / f"{number}.txt"
        _decode(path, text, encoding)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return _json_sheet(db, name, text)
        return _csv_sheet(db, name, text, wanted)
    except duckdb.Error as error:
        raise unreadable(name, error) from None


def unreadable(name: str, error: duckdb.Error) -> ValueError:
    """DuckDB's complaint about a file, in the user's terms."""
    if "Maximum line size" in str(error):
        return ValueError(f"{name} has a row over 2 MB long. Look for an unpaired quote.")
    if line := re.search(r"CSV Error on Line: (\d+)", str(error)):
        why = "more cells than the header" if "Number of Columns" in str(error) else "an unpaired quote"
        return ValueError(f"{name}, line {line[1]}: the row has {why}.")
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
    sniff = (
        f"sniff_csv({literal(glob.escape(str(text)))}, null_padding=true, all_varchar=true, comment='', "
        "sample_size=2048)"
    )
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
    matches = [wanted.matches(row) for row in top]
    scores = matches if any(matches) else filled  # the fullest row is the one to show in the error
    titles = scores.index(max(scores))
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
    start = next(_filled_lines(text))[1]
    one_a_line = start.startswith("{") and start.endswith("}")
    try:
        found = db.sql.sql(
            f"FROM read_json({_file(text)}, sample_size=-1, field_appearance_threshold=0, "
            "map_inference_threshold=-1)"
        )
    except duckdb.InvalidInputException:
        for number, line in _filled_lines(text) if one_a_line else ():
            try:
                json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(f"{name}, line {number}, column {error.colno}: this is not JSON.") from None
        raise
    types = (
        f"{literal(key)}: {literal(_textual(kind))}"
        for key, kind in zip(found.columns, found.types, strict=True)
    )

    def place(row: int) -> str:
        line = next(islice(_filled_lines(text), row, None), None) if one_a_line else None
        return f"line {line[0]}" if line else f"record {row + 1}"

    return typed_sheet(db, name, f"read_json({_file(text)}, columns={{{', '.join(types)}}})", place)


def _filled_lines(text: Path) -> Iterator[tuple[int, str]]:
    with text.open(encoding="utf-8") as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())


def _textual(kind: Any) -> str:
    """The type with the nesting of ``kind``, and text at every leaf."""
    if kind.id == "struct" and kind.children:
        return f"STRUCT({', '.join(f'{identifier(key)} {_textual(child)}' for key, child in kind.children)})"
    return f"{_textual(kind.children[0][1])}[]" if kind.id == "list" else "VARCHAR"
