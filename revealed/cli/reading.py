"""Reading a command's logs, and saying what became of their rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from revealed.logs.options import LogOptions

if TYPE_CHECKING:
    import pandas as pd

    from revealed.logs.continuation import Log
    from revealed.logs.events import BeliefLog, ShoppingLog


def load_shopping_log(paths: Sequence[Path], options: LogOptions) -> "ShoppingLog":
    from revealed.logs.reading import read_shopping_log

    return read_shopping_log(paths, options)


def load_belief_log(
    paths: Sequence[Path],
    options: LogOptions,
    *,
    actions: int | Sequence[str],
    observations: int | Sequence[str],
) -> "BeliefLog":
    from revealed.logs.reading import read_belief_log

    return read_belief_log(paths, options, actions=actions, observations=observations)


def load_test_log(path: Path, fitted: "Log") -> "Log":
    from revealed.logs.reading import read_test_log

    return read_test_log(path, fitted)


def load_labels(path: Path, column: str, options: LogOptions) -> "pd.Series":
    from revealed.logs.reading import read_labels

    return read_labels(path, column, options)
