"""A small table that is no log, such as a task's moves, read by the same rules as a log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.logs.columns import Wanted
from revealed.logs.keys import read_ids
from revealed.logs.missing import NOTHING
from revealed.logs.options import LogOptions
from revealed.logs.rows import Mask, Rows, opened_rows
from revealed.logs.sources import Source
from revealed.logs.spelling import as_numbers, column_key


class Table:
    """``frame`` has the columns of the roles, then ``others``. Each is float, or a categorical of text."""

    def __init__(self, rows: Rows, numbers: Sequence[str], features: Sequence[str] | None = None) -> None:
        """The roles ``numbers`` are floats. Of the other columns, only ``features`` are read, if they are given."""
        self.rows, self._used = rows, np.flatnonzero(rows.kept)
        self._columns = {role: role for role in rows.roles}
        for name in rows.lists:
            if features is None or column_key(name) in map(column_key, features):
                raise ValueError(
                    f"{rows.name}: the column {name!r} holds lists. Turn them into text such as ['main', 'side'], "
                    "or choose other columns with --features."
                )
        # pandas reads its own saved row numbers back as "Unnamed: 0".
        self._rest = [
            column for column, name in rows.others.items() if not re.fullmatch(r"Unnamed: \d+", name)
        ]
        for column in (
            self._rest if features is None else [rows.column(name, "--features") for name in features]
        ):
            header = rows.headers[column]
            if column in rows.roles:
                raise ValueError(f"The column {header!r} is the moves' {column}, so it cannot be a feature.")
            if self._columns.setdefault(header, column) != column:
                raise ValueError(f"{rows.name} has more than one column called {header!r}. Rename one.")
        self.others = list(self._columns)[len(rows.roles) :]
        self.frame = pd.DataFrame(
            {name: self._read(column, numbers) for name, column in self._columns.items()}
        )

    def coded_missing(self, name: str) -> Mask:
        """The rows in which a column of text is missing, and yet not empty: it has a bare NA or the like."""
        written = self.rows.text(self._columns[name], literally=True)[self._used]
        return np.asarray(written.notna() & self.frame[name].isna())

    def likeness(self) -> Any:
        """A number for each row. Rows share one if they are the same in every column but the roles', read or not."""
        return self.rows.values(f"hash({', '.join(['0', *self._rest])})")[self._used]

    def _read(self, column: str, numbers: Sequence[str]) -> Any:
        is_name = column in self.rows.roles and column not in numbers
        cells = read_ids(self.rows, column) if is_name else self.rows.text(column)
        cells = cells[self._used].remove_unused_categories()
        if is_name:
            return cells
        values = np.append(as_numbers(cells.categories), np.nan)[cells.codes]
        wrong = np.isnan(values) & ~np.append(cells.categories.str.lower().isin(NOTHING), True)[cells.codes]
        doubtful = np.append(cells.categories.str.fullmatch(r"[+-]?\d+,\d{3}"), False)[cells.codes]
        self._refuse(
            wrong & doubtful, column, "could have a decimal comma or mark thousands. Write it with a point"
        )
        if column not in numbers and wrong.sum() >= max(np.isfinite(values).sum(), 1):
            return cells
        self._refuse(wrong, column, "is not a number")
        return values

    def refuse(self, rows: ArrayLike, column: str | None, problem: str) -> None:
        """Raise an error about the first of the frame's ``rows`` (a mask), with its file, line and cell."""
        self._refuse(rows, self._columns.get(column or ""), problem)

    def _refuse(self, rows: ArrayLike, column: str | None, problem: str) -> None:
        mask = np.zeros(len(self.rows.kept), dtype=bool)
        mask[self._used] = rows
        self.rows.refuse(mask, column, problem)


@contextmanager
def opened_table(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    numbers: Sequence[str] = (),
    options: LogOptions | None = None,
    *,
    names: Mapping[str, Sequence[str]] | None = None,
    features: Sequence[str] | None = None,
    advice: str = "",
) -> Iterator[Table]:
    """Read a table with the roles ``required``, and perhaps ``optional``, whose columns may have other ``names``."""
    wanted = Wanted(
        {**{role: [role] for role in (*required, *optional)}, **(names or {})}, required, advice=advice
    )
    with opened_rows(source, wanted, options or LogOptions()) as rows:
        yield Table(rows, numbers, features)
