"""Tables as the page and the terminal show them."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # --help loads this module, and should not wait for pandas
    import pandas as pd

MAX_ROWS = 60
"""A longer table is cut, so that a report stays small; the CSV files have every row."""
ERROR_HEADINGS = {"standard_error": "standard error", "monte_carlo_error": "Monte Carlo error"}


@dataclass(frozen=True)
class Table:
    """The columns of ``frame``, without its index."""

    title: str
    frame: "pd.DataFrame"
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.frame.dtypes]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [cell_text(value) for value in row] for row in self.frame.head(MAX_ROWS).itertuples(index=False)
        ]

    @property
    def footnote(self) -> str:
        cut = f" The first {MAX_ROWS} of {len(self.frame):,} rows." if len(self.frame) > MAX_ROWS else ""
        return (self.note + cut).strip()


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
