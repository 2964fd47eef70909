"""Writing a table as CSV."""

from pathlib import Path

import pandas as pd


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write the columns of ``table``, without its index."""
    table.to_csv(path, index=False)
