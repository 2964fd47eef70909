"""A log's files as sheets that agree on their columns. Copies, and empty and aborted files, are set aside."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pandas as pd

from revealed.logs.columns import Wanted
from revealed.logs.copies import copies
from revealed.logs.database import Database
from revealed.logs.files import file_sheets, unreadable
from revealed.logs.ga4 import flattened
from revealed.logs.naming import with_names
from revealed.logs.options import LogOptions
from revealed.logs.sheets import Sheet, frame_sheet
from revealed.logs.spelling import column_key

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame

ABORTED = "in a file with no events"
_FEW_ROWS = 3
"""So many rows of instructions may come before an experiment's first trial."""


def source_sheets(
    db: Database, source: Source, wanted: Wanted, options: LogOptions
) -> tuple[list[Sheet], dict[str, tuple[str, int]]]:
    """The sheets to read, and by name those that are set aside: why, and their numbers of rows."""
    if isinstance(source, pd.DataFrame):
        sheets = [frame_sheet(db, source)]
    else:
        sheets = [
            sheet for path in _paths(source) for sheet in file_sheets(db, path, wanted, options.encoding)
        ]
    if "page" in wanted.names:
        sheets = [flattened(sheet, options) for sheet in sheets]
    needed = set(wanted.values or wanted.required[-1:])
    full = [sheet for sheet in sheets if needed <= wanted.found(sheet.header)]
    known = {column_key(name) for sheet in full for name in sheet.header}
    workbooks = {sheet.path for sheet in full}

    def is_aborted(sheet: Sheet) -> bool:
        """A program that stops early writes fewer columns. A long file with others is a mistake to report."""
        roles = wanted.found(sheet.header)
        if needed <= roles:
            return False
        rows, begun = _query(db, sheet), bool(needed & roles)
        few = wanted.trials and bool(full) and rows <= _FEW_ROWS
        if set(map(column_key, sheet.header)) <= known and not sheet.lists:
            return few or not rows or not needed & roles - {"observation"}
        return (
            not rows
            or (few and not begun and not sheet.lists)
            or (sheet.path in workbooks and len(roles) < 2)
        )

    unused = {sheet.name: (ABORTED, _query(db, sheet)) for sheet in sheets if is_aborted(sheet)}
    for sheet in sheets:  # a summary beside the data may have any fault
        if sheet.fault and not (full and sheet.cells and sheet.name in unused):
            raise ValueError(sheet.fault)
    usable = [sheet for sheet in sheets if sheet.name not in unused]
    if not usable:
        if sheets[0].cells:
            wanted.locate(sheets[0].header, sheets[0].name)
        raise ValueError(f"{sheets[0].name} is empty.")
    for sheet in copies(usable, wanted, options, partial(_query, db)):
        unused[sheet.name] = "in a copy of another file", _query(db, sheet)
    usable = [sheet for sheet in usable if sheet.name not in unused]
    if wanted.values and usable[0].path:
        usable = with_names(usable, wanted, options, len(sheets) > 1)
    return usable, unused


def _query(db: Database, sheet: Sheet, aggregate: str = "count(*)") -> Any:
    try:
        return db.records(f"SELECT {aggregate} FROM {sheet.scan}")[0][0]
    except duckdb.Error as error:
        raise unreadable(sheet.name, error) from None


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
