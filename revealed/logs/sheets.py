"""A DataFrame or a file's table, presented to SQL as named columns of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.logs.database import Database, blaming, identifier, literal


@dataclass(eq=False)
class Sheet:
    """``cells`` pairs each column's name with the SQL that gives its text from ``scan``."""

    name: str
    scan: str = "(SELECT 1 WHERE false)"
    cells: list[tuple[str, str]] = field(default_factory=list)
    place: Callable[[int], str] = str
    """Where a row is, in the user's terms: a line of a text file, else a row."""
    lists: dict[str, str] = field(default_factory=dict)
    """The SQL of columns that hold lists, by name."""
    named: dict[str, str] = field(default_factory=dict)
    """Further columns, whose one value comes from the file's name."""
    path: Path = Path()
    title: str = ""
    """Its name in its workbook."""
    ragged: str = "false"
    """SQL: whether the row has more or fewer cells than the header."""
    remark: str = "false"
    """SQL: whether the row is a line of text with no cells, such as a footer."""
    bare: Callable[[str], BoolArray | bool] | None = None
    """Given a cell's SQL, the rows in which NA or the like would be without quotes. None where text needs none."""
    as_written: bool = False
    """Whether it starts as the logs that we write do."""
    notes: tuple[str, ...] = ()
    fault: str = ""
    """Why it must be refused, if it proves to be data."""
    left_out: str = ""
    """Why it is not read."""

    @property
    def columns(self) -> list[tuple[str, str]]:
        return self.cells + [(name, literal(value)) for name, value in self.named.items()]

    @property
    def header(self) -> list[str]:
        return [name for name, _ in self.columns]

    def aggregate(self, db: Database, sql: str = "count(*)") -> Any:
        """Compute an SQL aggregate of the rows."""
        with blaming(self.name):
            return db.select(sql, self.scan).tolist()[0]


def frame_sheet(db: Database, frame: pd.DataFrame) -> Sheet:
    """Present ``frame``. Named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    if frame.empty:
        raise ValueError("The DataFrame is empty: it has no rows.")
    db.register(
        "frame", {f"c{number}": _scannable(column) for number, (_, column) in enumerate(frame.items())}
    )
    sheet = Sheet("The DataFrame", "frame", place="row {} (counting from 0)".format)
    return with_typed_columns(db, sheet, list(frame))


def with_typed_columns(db: Database, sheet: Sheet, names: Sequence[object] = ()) -> Sheet:
    """Give ``sheet`` the columns of its scan as text, and a nested one as columns such as ``device.category``."""

    def add(name: str, sql: str, kind: Any) -> None:
        if kind.id == "struct":
            for key, child in kind.children:
                add(f"{name}.{key}", f"({sql}).{identifier(key)}", child)
        elif kind.id in ("list", "array", "map"):
            sheet.lists[name] = sql
        elif kind.id in ("float", "double"):  # whole numbers become floats in pandas when one is missing
            sheet.cells.append((name, rf"nullif(regexp_replace({sql}::VARCHAR, '\.0$', ''), 'nan')"))
        else:
            sheet.cells.append((name, f"{sql}::VARCHAR"))

    found = db.connection.sql(f"FROM {sheet.scan}")
    for name, column, kind in zip(names or found.columns, found.columns, found.types, strict=True):
        add(str(name).strip(), identifier(column), kind)
    return sheet


def _scannable(column: pd.Series) -> pd.Series:
    """``column`` as numbers, times, nested values or text, so that DuckDB need not guess from a sample."""
    column = column.reset_index(drop=True).copy()  # DuckDB 1.4 cannot scan a reversed view
    if (first := column.first_valid_index()) is None:
        return pd.Series(np.nan, column.index)
    if column.dtype == "category":
        if column.cat.categories.inferred_type == "string":
            return column
        column = column.astype(object)
    if column.dtype == object and pd.api.types.infer_dtype(column) == "floating":
        return column.astype("Float64")
    if column.dtype.kind in "biufM" or isinstance(column[first], list | dict | np.ndarray):
        return column
    return column.astype("string").astype(object)
