"""Tables as the page and the terminal show them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len

if TYPE_CHECKING:  # --help loads this module, and should not wait for pandas
    import pandas as pd

_HEADINGS = {
    "standard_error": "standard error",
    "monte_carlo_error": "Monte Carlo error",
    "r_hat": "R-hat",
    "effective_draws": "effective draws",
}


class Column(NamedTuple):
    """A column as text."""

    heading: str
    cells: list[str]

    @property
    def numeric(self) -> bool:
        """Whether it holds numbers, which may be already worded, as in "+8% (5% to 11%)"."""
        return all(re.fullmatch(r"([-+−–±%().,\d ]|to|inf|e-)*", cell) for cell in self.cells)

    @property
    def narrowest(self) -> int:
        """The width in letters at which no word or number is broken."""
        return max(map(cell_len, " ".join([self.heading, *self.cells]).split()), default=1)


@dataclass(frozen=True)
class Table:
    """The columns of ``frame`` that have any value, without its index. A table with no rows is not shown."""

    title: str
    frame: "pd.DataFrame"
    note: str = ""
    most_rows: int = 60
    """A longer table is cut, so that a report stays small; the CSV files have every row."""

    @cached_property
    def columns(self) -> list[Column]:
        columns = (
            Column(_HEADINGS.get(str(name), str(name)), list(map(cell_text, values)))
            for name, values in self.frame.head(self.most_rows).items()
        )
        return [column for column in columns if set(column.cells) - {"", "–"}]

    @property
    def rows(self) -> list[list[str]]:
        return list(map(list, zip(*(column.cells for column in self.columns), strict=True)))

    @property
    def cut(self) -> str:
        """Say if rows are left out."""
        return f"The first {self.most_rows} of {len(self.frame):,} rows." * (len(self.frame) > self.most_rows)


def cell_text(value: object) -> str:
    import numpy as np
    import pandas as pd

    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {cell_text(item)}" for key, item in value.items()) or "–"
    if isinstance(value, list | tuple | np.ndarray):
        items = list(map(cell_text, value))
        return (" " if all(item.endswith(".") for item in items) else ", ").join(items) or "–"
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        number = float(value)
        if abs(number) >= 1000:
            return f"{number:,.0f}"
        return f"{number:.2g}" if 1e-12 < abs(number) < 0.01 else f"{number:z.3f}"
    return str(value)
