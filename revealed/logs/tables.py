"""A small table that is no log, such as a task's moves, read by the same rules as a log."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.core.arrays import BoolArray
from revealed.logs.keys import read_ids
from revealed.logs.rows import Rows
from revealed.logs.spelling import NOTHING, column_key, matching, numbers_in, per_cell


class Table:
    """``frame`` has the columns of the roles, then ``others``. Each is float, or a categorical of text."""

    def __init__(
        self, rows: Rows, numbers: Collection[str] = (), features: Sequence[str] | None = None
    ) -> None:
        """The roles ``numbers`` are floats. Of the other columns, only ``features`` are read, if they are given."""
        self.rows, self._used = rows, np.flatnonzero(rows.kept)
        for name in (name for sheet in rows.sheets for name in sheet.lists):
            if features is None or column_key(name) in map(column_key, features):
                raise ValueError(
                    f"{rows.name}: the column {name!r} holds lists. Turn them into text such as ['main', 'side'], "
                    "or choose other columns with --features."
                )
        # pandas reads its own saved row numbers back as "Unnamed: 0".
        self._rest = [
            column for column, name in rows.others.items() if not re.fullmatch(r"Unnamed: \d+", name)
        ]
        self._columns = {role: role for role in rows.roles}
        for column in (
            self._rest if features is None else [rows.column(name, "--features") for name in features]
        ):
            header = rows.headers[column]
            if column in rows.roles:
                raise ValueError(f"The column {header!r} is the moves' {column}, so it cannot be a feature.")
            if self._columns.setdefault(header, column) != column:
                raise ValueError(f"{rows.name} has more than one column called {header!r}. Rename one.")
        self.others = list(self._columns)[len(rows.roles) :]
        self.frame = pd.DataFrame({name: self._read(name, name in numbers) for name in self._columns})

    def refuse(self, which: ArrayLike, name: str | None, problem: str) -> None:
        """Raise an error about the first of the frame's rows in the mask ``which``, with its file, line and cell."""
        self.rows.refuse(self._used[np.asarray(which)], self._columns.get(name or "", ""), problem)

    def coded_missing(self, name: str) -> BoolArray:
        """The rows in which a column of text is missing, and yet not empty: it has a bare NA or the like."""
        written = self.rows.text(self._columns[name], literally=True)[self._used]
        return np.asarray(written.notna() & self.frame[name].isna())

    def likeness(self) -> Any:
        """A number for each row. Rows share one if they are the same in every column but the roles', read or not."""
        return self.rows.db.select(f"hash({', '.join(['0', *self._rest])})")[self._used]

    def _read(self, name: str, numeric: bool) -> Any:
        """A role's column holds names unless it is ``numeric``. Another holds numbers if most of its cells do."""
        if name in self.rows.roles and not numeric:
            return read_ids(self.rows, name)[self._used].remove_unused_categories()
        cells = self.rows.text(self._columns[name])[self._used].remove_unused_categories()
        values = numbers_in(cells)
        wrong = np.isnan(values) & ~per_cell(cells, cells.categories.str.lower().isin(NOTHING), True)
        problem = "could have a decimal comma or mark thousands. Write it with a point"
        self.refuse(wrong & matching(cells, r"\+?\d+,\d{3}"), name, problem)
        if name in self.others and wrong.sum() >= max(np.isfinite(values).sum(), 1):
            return cells
        self.refuse(wrong, name, "is not a number")
        return values
