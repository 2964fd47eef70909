"""Writing a table as CSV that a spreadsheet can open safely, and that reads back with the same ids."""

import re
from os import PathLike
from pathlib import Path

import pandas as pd

from revealed.logs.database import database, identifier, literal
from revealed.logs.spelling import MISSING

FORMULA = r"'*[=+\-@\t\r]"
"""How text starts that a spreadsheet would run. It is written after an apostrophe, which reading removes.

Text with apostrophes before such a sign gets one more, so that removing one always gives the text back.
"""

_UNSAFE = re.compile(rf"(?!-\d+(\.\d+)?(e-?\d+)?\Z){FORMULA}")


def write_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write the columns of ``table``, without its index, as UTF-8. A missing value is an empty cell."""
    columns = {f"c{number}": _writable(column) for number, (_, column) in enumerate(table.items())}
    quoted = [
        name for name, column in columns.items() if column.dtype == "category" and _needs_quotes(column)
    ]
    force = f", FORCE_QUOTE ({', '.join(quoted)})" if quoted else ""
    names = map(_guarded, table)
    header = ",".join(identifier(name) if re.search('[",;\t\r\n]', name) else name for name in names) + "\n"
    if table.empty:
        Path(path).write_text(header, encoding="utf-8")
        return
    with database() as db:
        # DuckDB fills a part of any limit with waiting rows, and needs room for a batch of them however wide.
        db.run(f"SET memory_limit = '{256 + 8 * len(columns)}MB'")
        db.register("rows", columns)
        # DuckDB would rename columns whose names differ only in case, so the header is our own prefix.
        db.run(
            f"COPY rows TO {literal(str(Path(path).absolute()))} "
            f"(FORMAT csv, HEADER false, PREFIX {literal(header)}, SUFFIX '\n', USE_TMP_FILE false{force})"
        )


def _writable(column: pd.Series) -> pd.Series:
    """Numbers and times as they are, and anything else as a categorical of guarded text."""
    column = column.reset_index(drop=True)
    if column.dtype.kind in "biufM":
        return column
    if column.dtype == object:
        column = column.astype("string")
    text = pd.Categorical(column)
    if text.categories.empty:
        return pd.Series(float("nan"), index=column.index)
    guarded = pd.Index(map(_guarded, text.categories.tolist()), object)
    return pd.Series(text.rename_categories(guarded))


def _needs_quotes(column: pd.Series) -> bool:
    """A bare NA is missing. A spreadsheet may cut a bare cell at ; or a tab, and its tail could be a formula."""
    names = column.cat.categories
    return bool(names.isin(MISSING).any() or re.search("[;\t]", "".join(names.tolist())))


def _guarded(value: object) -> str:
    return f"'{text}" if _UNSAFE.match(text := str(value)) else text
