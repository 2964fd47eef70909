"""A DataFrame or a file's table, presented to SQL as named columns of text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.database import Database, identifier, literal


@dataclass(frozen=True)
class Sheet:
    """``cells`` pairs each column's name with the SQL that gives its text from ``scan``."""

    name: str
    scan: str
    cells: Sequence[tuple[str, str]]
    place: Callable[[int], str]
    """Where a row is, in the user's terms: a line of a text file, else a row."""
    path: Path | None = None
    title: str = ""
    """Its name in its workbook."""
    named: Mapping[str, str] = field(default_factory=dict)
    """Further columns, whose one value comes from the file's name."""
    lists: Mapping[str, str] = field(default_factory=dict)
    """The SQL of columns that hold lists, by name."""
    ragged: str = "false"
    """SQL: whether the row has more or fewer cells than the header."""
    remark: str = "false"
    """SQL: whether the row is a line of text with no cells, such as a footer."""
    quoted: Callable[[str], NDArray[np.bool_] | bool] | None = None
    """Given a cell's SQL, the rows in which it is NA or the like in quotes. None where text needs no quotes."""
    as_written: bool = False
    """Whether it starts as the logs that we write do."""
    notes: tuple[str, ...] = ()
    fault: str | None = None
    """Why it must be refused, if it proves to be data."""

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [*self.cells, *((name, literal(value)) for name, value in self.named.items())]

    @property
    def header(self) -> list[str]:
        return [name for name, _ in self.columns]


def frame_sheet(db: Database, frame: pd.DataFrame) -> Sheet:
    """Present ``frame``. Named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    if table.empty:
        raise ValueError("The DataFrame is empty: it has no rows.")
    columns = {f"c{number}": _scannable(column) for number, (_, column) in enumerate(table.items())}
    db.connection.register("frame", pd.DataFrame(columns, copy=False))
    names = [str(name) for name in table.columns]
    return typed_sheet(db, "The DataFrame", "frame", lambda row: f"row {row} (counting from 0)", names)


def typed_sheet(
    db: Database, name: str, scan: str, place: Callable[[int], str], names: Sequence[str] = ()
) -> Sheet:
    """Turn typed columns into text, and a nested one into columns such as ``device.category``."""
    found = db.connection.sql(f"FROM {scan}")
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
    return Sheet(name, scan, cells, place, lists=lists)


def _scannable(column: pd.Series) -> pd.Series:
    """``column`` as numbers, times, nested values or text, so that DuckDB need not guess from a sample."""
    column = column.reset_index(drop=True).copy()  # DuckDB 1.4 cannot scan a reversed view
    first = column.first_valid_index()
    if first is None:
        return pd.Series(np.nan, index=column.index)
    if column.dtype == "category":
        if column.cat.categories.inferred_type == "string":
            return column
        column = column.astype(object)
    if column.dtype == object and pd.api.types.infer_dtype(column) == "floating":
        column = column.astype("Float64")
    if column.dtype.kind in "biufM" or isinstance(column[first], list | dict | np.ndarray):
        return column
    return column.astype("string").astype(object)
