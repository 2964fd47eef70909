"""A log's files or DataFrame as sheets. Copies, and empty and aborted files, are marked as left out."""

import gzip
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from revealed.logs.columns import Schema
from revealed.logs.database import Database, blaming, one_file
from revealed.logs.delimited import delimited_sheet
from revealed.logs.ga4 import flatten
from revealed.logs.naming import add_named_columns, sheet_names
from revealed.logs.records import records_sheet
from revealed.logs.sheets import Sheet, frame_sheet, with_typed_columns
from revealed.logs.spelling import column_key, folded
from revealed.logs.text import Text
from revealed.logs.workbooks import workbook_sheets

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame

ABORTED = "in a file with no events"
_FOREIGN = {".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".mat", ".sav", ".dta", ".rds", ".avro", ".edat2"}
_COPY = r"(?:^|[-_ (]+)(?:copy(?: of)?|[ck]opie|c[oó]pia|kopia|backup|bak)(?![^\W\d_])\)?(?: \d+)?"
_FEW_ROWS = 3
"""So many rows of instructions may come before an experiment's first trial."""
_SHORT = 100
"""Files of so few bytes may be equal by chance."""


def source_sheets(db: Database, source: Source, schema: Schema) -> list[Sheet]:
    """Present every table of ``source``. At least one is not left out."""
    if isinstance(source, pd.DataFrame):
        sheets = [frame_sheet(db, source)]
    else:
        sheets = []
        for path in _paths(source):
            for sheet in _file_sheets(db, path, schema):
                sheet.path = path
                sheets.append(sheet)
    if "page" in schema.names:
        for sheet in sheets:
            flatten(sheet, schema.options)
    _mark_aborted(db, sheets, schema)
    if not (usable := [sheet for sheet in sheets if sheet.cells and not sheet.left_out]):
        if sheets[0].cells:
            schema.check(sheets[0])
        raise ValueError(f"{sheets[0].name} is empty.")
    if not isinstance(source, pd.DataFrame):
        _mark_copies(db, usable, schema)
        if schema.values:
            add_named_columns([sheet for sheet in usable if not sheet.left_out], schema, len(sheets) > 1)
    return sheets


def _paths(source: object) -> list[Path]:
    names = [source] if isinstance(source, str | PathLike) else source
    if not (
        isinstance(names, Sequence) and names and all(isinstance(name, str | PathLike) for name in names)
    ):
        raise ValueError(f"Expected a path, a list of paths or a pandas DataFrame, not {source!r:.80}.")
    paths = {}
    for path in (Path(name).expanduser() for name in names):
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Name the files in it, as in {path / '*.csv'}.")
        if not path.exists():
            raise ValueError(f"There is no file {path}.")
        if path.resolve() in paths:
            raise ValueError(f"{path} is named twice, so its rows would count twice.")
        paths[path.resolve()] = path
    return list(paths.values())


def _file_sheets(db: Database, path: Path, schema: Schema) -> list[Sheet]:
    """Present a file, or each sheet of a workbook. An empty file gives a sheet with no columns."""
    name, suffix = str(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _FOREIGN:
        raise ValueError(
            f"{name} is not CSV, TSV, .xlsx, Parquet or JSON. Save or unpack it as one of those."
        )
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe, (path := db.scratch()).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    with path.open("rb") as file:
        if not (mark := file.read(4)):
            return [Sheet(name)]
    with blaming(name):
        if mark == b"PAR1" or suffix in (".parquet", ".pq"):
            sheet = Sheet(name, f"read_parquet({one_file(path)})", place=lambda row: f"row {row + 1}")
            return [with_typed_columns(db, sheet)]
        if mark == b"PK\3\4" or suffix in (".xlsx", ".xlsm"):
            return workbook_sheets(db, name, path, schema)
        try:
            text = Text(db, name, path, schema.options.encoding)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{name} is not a whole gzip file: {error}.") from None
        if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\{\s*"|\[\s*[{\]])', text.start):
            return [records_sheet(db, text)]
        return [delimited_sheet(db, text, schema)]


def _mark_aborted(db: Database, sheets: Sequence[Sheet], schema: Schema) -> None:
    """A program that stops early writes fewer columns. A long file with other columns is a mistake to report."""
    needed = set(schema.values or schema.required[-1:])
    full = {sheet for sheet in sheets if needed.issubset(schema.roles(sheet.header))}
    known = {column_key(name) for sheet in full for name in sheet.header}
    for sheet in sheets:
        if sheet not in full:
            roles, rows = set(schema.roles(sheet.header)), sheet.aggregate(db)
            few = schema.trials and bool(full) and rows <= _FEW_ROWS and not sheet.lists
            if known.issuperset(map(column_key, sheet.header)) and not sheet.lists:
                aborted = few or not needed & roles - {"observation"}
            else:
                is_summary = len(roles) < 2 and any(other.path == sheet.path for other in full)
                aborted = is_summary or (few and not needed & roles)
            if aborted or not rows:
                sheet.left_out = ABORTED
        if sheet.fault and not (full and sheet.cells and sheet.left_out):  # a summary may have any fault
            raise ValueError(sheet.fault)


def _mark_copies(db: Database, sheets: Sequence[Sheet], schema: Schema) -> None:
    """Mark the sheets that have another's cells, and its name with more added or no steps to show the overlap.

    A sheet's cells are read only if its name or its size makes it a suspect.
    """

    @cache
    def content(sheet: Sheet) -> object:
        cells = ", ".join(f"coalesce({sql}, '')" for _, sql in sheet.cells)
        return list(map(column_key, sheet.header)), sheet.aggregate(db, f"md5(list(hash({cells}))::TEXT)")

    names = {
        sheet: folded(name.within_folder) for sheet, name in zip(sheets, sheet_names(sheets), strict=True)
    }
    seen: dict[Hashable, list[Sheet]] = defaultdict(list)
    for sheet, name in sorted(names.items(), key=lambda item: len(item[1])):
        unmarked = "/".join(re.sub(_COPY, "", part).strip("-_ ") for part in name.split("/"))
        signs: set[Hashable] = {(sheet.path.parent, re.sub(r" ?\(\d+\)", "", unmarked))}
        roles, size = schema.roles(sheet.header), sheet.path.stat().st_size
        by_file = schema.options.session_column in ("file", "folder")
        if "person" in roles and "step" not in roles and size > _SHORT and not by_file:
            signs.add(size)
        shorter = {
            part
            for gap in re.finditer(r"[-_ .(]+", name)
            for part in (name[: gap.start()], name[gap.end() :])
        }
        suspects = (other for sign in {*signs, *shorter, unmarked} - {name} for other in seen[sign])
        if any(content(other) == content(sheet) for other in suspects):
            sheet.left_out = "in a copy of another file"
        elif unmarked != name and seen[unmarked]:
            raise ValueError(
                f"{sheet.name} is named as a copy of {seen[unmarked][0].name}, but their cells differ. "
                "Give only the right one, or rename the copy if it has other events."
            )
        else:
            for sign in (*signs, name):
                seen[sign].append(sheet)
