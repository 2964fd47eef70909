"""Opening a file as sheets: Parquet, a workbook, JSON or delimited text."""

import gzip
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb

from revealed.logs.columns import Wanted
from revealed.logs.database import Database, cause, one_file
from revealed.logs.delimited import delimited_sheet
from revealed.logs.records import records_sheet
from revealed.logs.sheets import Sheet, typed_sheet
from revealed.logs.text import Text, plain_text
from revealed.logs.workbooks import saved_sheets

_FOREIGN = {".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".mat", ".sav", ".dta", ".rds", ".avro", ".edat2"}


def file_sheets(db: Database, path: Path, wanted: Wanted, encoding: str) -> list[Sheet]:
    """Present a file, or each sheet of a workbook. An empty file gives a sheet with no columns."""
    name, suffix = str(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise ValueError(f"{name} is a folder. Name the files in it, as in {path / '*.csv'}.")
    if not path.exists():
        raise ValueError(f"There is no file {name}.")
    if suffix in _FOREIGN:
        raise ValueError(
            f"{name} is not CSV, TSV, .xlsx, Parquet or JSON. Save or unpack it as one of those."
        )
    content = path
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe, (content := _scratch(db)).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    with content.open("rb") as file:
        mark = file.read(4)
    try:
        if mark == b"PAR1" or (mark and suffix in (".parquet", ".pq")):
            scan = f"read_parquet({one_file(content)})"
            sheets = [typed_sheet(db, name, scan, lambda row: f"row {row + 1}")]
        elif mark == b"PK\3\4" or (mark and suffix in (".xlsx", ".xlsm")):
            sheets = list(_workbook_sheets(db, name, content, wanted))
        else:
            text = plain_text(name, content, encoding, lambda: _scratch(db))
            sheets = [_text_sheet(db, text, suffix, wanted)]
    except duckdb.Error as error:
        raise unreadable(name, error) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name} is not a whole gzip file: {error}.") from None
    return [replace(sheet, path=path) for sheet in sheets]


def unreadable(name: str, error: duckdb.Error) -> ValueError:
    """DuckDB's complaint about a file, in the user's terms."""
    if "Maximum line size" in str(error):
        return ValueError(f"{name} has a row over 2 MB long. Look for an unpaired quote.")
    if line := re.search(r"CSV Error on Line: (\d+)", str(error)):
        why = "more cells than the header" if "Number of Columns" in str(error) else "an unpaired quote"
        return ValueError(f"{name}, line {line[1]}: the row has {why}.")
    return ValueError(f"{name} cannot be read: " + re.sub(r' (in )?file "[^"]*"', "", cause(error)))


def _text_sheet(db: Database, text: Text, suffix: str, wanted: Wanted) -> Sheet:
    if not text.start.strip(' \t\n,;"'):
        return Sheet(text.name, "(SELECT 1 WHERE false)", [], str)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\{\s*"|\[\s*[{\]])', text.start):
        return records_sheet(db, text)
    return delimited_sheet(db, text, wanted)


def _workbook_sheets(db: Database, name: str, path: Path, wanted: Wanted) -> Iterator[Sheet]:
    saved, hidden = saved_sheets(name, path, lambda: _scratch(db))
    titles = ", ".join(map(repr, hidden[:10]))
    notes = (f"Hidden sheets were passed over: {titles}.",) if hidden else ()
    has_columns = False
    for title, copy, cell in saved:
        shown = f"{name}, sheet {title!r}" if len(saved) + len(hidden) > 1 else name
        sheet = _text_sheet(db, plain_text(shown, copy, "utf-8", lambda: _scratch(db)), "", wanted)
        fault = cell and (
            f"{shown}, cell {cell}: the formula has no stored value. Open the workbook in a spreadsheet program, "
            "recalculate it and save it."
        )
        has_columns |= bool(wanted.found(sheet.header) or fault)
        yield replace(sheet, title=title, as_written=False, notes=(*sheet.notes, *notes), fault=fault)
    if hidden and not has_columns:
        raise ValueError(
            f"{name} has no visible sheet with the columns {', '.join(dict.fromkeys(wanted.required))}. Hidden "
            f"sheets are not read: {titles}. Unhide the one that has the data, or name the columns."
        )


def _scratch(db: Database) -> Path:
    return Path(tempfile.mkdtemp(dir=db.folder), "copy")
