"""Reading a log from files or a DataFrame."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeAlias

import duckdb
import pandas as pd

from revealed.logs.continuation import Log
from revealed.logs.events import MISSED, BeliefLog, ShoppingLog
from revealed.logs.options import LogOptions as LogOptions

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame


def read_shopping_log(
    source: Source | ShoppingLog, options: LogOptions | None = None, **keywords: Any
) -> ShoppingLog:
    """Read clicks with the columns ``person, session, step, page``."""
    if isinstance(source, ShoppingLog):
        return source
    table = _events(source, ShoppingLog.columns, options or LogOptions())
    return ShoppingLog(table.astype({"page": "category"}))


def read_belief_log(
    source: Source | BeliefLog,
    options: LogOptions | None = None,
    *,
    actions: int | Sequence[str] | None = None,
    observations: int | Sequence[str] | None = None,
    **keywords: Any,
) -> BeliefLog:
    """Read trials with the columns ``person, session, step, action, observation``."""
    if isinstance(source, BeliefLog):
        return source
    table = _events(source, BeliefLog.columns, options or LogOptions())
    for name in ("action", "observation"):
        table[name] = pd.to_numeric(table[name]).fillna(MISSED).astype(int)
    return BeliefLog(table)


def read_test_log(
    source: Source | Log, fitted: Log, options: LogOptions | None = None, **keywords: Any
) -> Log:
    """Read a log as ``fitted`` was read."""
    if isinstance(fitted, ShoppingLog):
        return read_shopping_log(source, options).with_pages(fitted.pages)
    return read_belief_log(source, options)


def read_labels(source: Source, column: str, options: LogOptions | None = None, **keywords: Any) -> pd.Series:
    """Read each person's label."""
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, dtype=str)
    return table.astype({"person": str}).set_index("person")[column].dropna().astype(str)


def _events(source: Source, columns: tuple[str, ...], options: LogOptions) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        table = source
    else:
        paths = [str(path) for path in ([source] if isinstance(source, str | PathLike) else source)]
        if paths[0].endswith(".parquet"):
            table = duckdb.read_parquet(paths).df()
        else:
            table = duckdb.read_csv(paths[0], all_varchar=True, encoding=options.encoding).df()
    for name in columns:
        if name not in table:
            raise ValueError(f"The log has no column {name!r}.")
    table = table.astype({"person": str, "session": str, "step": int})
    table = table.astype({"person": "category", "session": "category"})
    return table.sort_values(["person", "session", "step"]).reset_index(drop=True)
