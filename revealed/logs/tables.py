"""A small table that is no log, such as a task's moves, read by the same rules as a log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.logs.columns import Wanted
from revealed.logs.missing import NOTHING
from revealed.logs.options import LogOptions
from revealed.logs.rows import Rows, opened_rows
from revealed.logs.sources import Source
from revealed.logs.spelling import as_numbers


class Table:
    """``frame`` has the named columns, then the others. Each is float, or a categorical of text."""

    def __init__(self, rows: Rows, numbers: Sequence[str]) -> None:
        self._rows, self._used = rows, np.flatnonzero(rows.kept)
        self._columns = {role: role for role in rows.roles}
        for column, header in rows.others.items():
            if self._columns.setdefault(header, column) != column:
                raise ValueError(f"{rows.name} has more than one column called {header!r}. Rename one.")
        self.frame = pd.DataFrame(
            {name: self._read(column, numbers) for name, column in self._columns.items()}
        )

    def _read(self, column: str, numbers: Sequence[str]) -> Any:
        cells = self._rows.text(column)[self._used].remove_unused_categories()
        if column in self._rows.roles and column not in numbers:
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
        self._refuse(rows, None if column is None else self._columns[column], problem)

    def _refuse(self, rows: ArrayLike, column: str | None, problem: str) -> None:
        mask = np.zeros(len(self._rows.kept), dtype=bool)
        mask[self._used] = rows
        self._rows.refuse(mask, column, problem)


@contextmanager
def opened_table(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    numbers: Sequence[str] = (),
    options: LogOptions | None = None,
) -> Iterator[Table]:
    """Read a table with the columns ``required``, and perhaps ``optional``. Those in ``numbers`` are floats."""
    wanted = Wanted({name: [name] for name in (*required, *optional)}, required, advice="")
    with opened_rows(source, wanted, options or LogOptions()) as rows:
        yield Table(rows, numbers)
