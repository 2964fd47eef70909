"""Reading a command's logs, and saying what became of their rows."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revealed.cli.terminal import say
from revealed.logs.options import LogOptions

if TYPE_CHECKING:
    import pandas as pd

    from revealed.logs.continuation import Log
    from revealed.logs.events import BeliefLog, ShoppingLog
    from revealed.logs.outline import LogOutline


def load_shopping_log(paths: Sequence[Path], options: LogOptions) -> "ShoppingLog":
    from revealed.logs.reading import read_shopping_log

    log = read_shopping_log(paths, options)
    say_account(paths, log.source, log.describe())
    return log


def load_belief_log(
    paths: Sequence[Path],
    options: LogOptions,
    *,
    actions: int | Sequence[str] | None = None,
    observations: int | Sequence[str] | None = None,
    bandit: bool = False,
) -> "BeliefLog":
    from revealed.logs.reading import read_belief_log

    log = read_belief_log(paths, options, actions=actions, observations=observations, bandit=bandit)
    say_account(paths, log.source, log.describe())
    return log


def load_test_log(paths: Path | Sequence[Path], fitted: "Log | LogOutline") -> "Log":
    """Steps that overlap those of ``fitted`` are refused here, before the fit starts."""
    from revealed.logs.continuation import continued_from
    from revealed.logs.reading import read_test_log

    log = read_test_log(paths, fitted)
    say_account([paths] if isinstance(paths, Path) else paths, log.source, log.describe())
    continued_from(log, fitted)
    return log


def load_labels(path: Path, column: str, options: LogOptions) -> "pd.Series":
    from revealed.logs.reading import read_labels

    labels = read_labels(path, column, options)
    say_account([path], labels.attrs, f"labels for {len(labels):,} people")
    return labels


def say_account(paths: Sequence[Path], account: Mapping[str, Any], result: str) -> None:
    """Print a log's or a table's ``source``. ``result`` says what came of it."""
    read, used = account["rows_read"], account["rows_used"]
    name = paths[0] if len(paths) == 1 else f"{len(paths):,} files"
    say(f"Read {read:,} rows from {name}: {used:,} used, {read - used:,} left out ({result}).")
    for reason, count in account["left_out"].items():
        say(f"  Left out, {reason}: {count:,}", "yellow")
    if files := account.get("files_left_out"):
        say(f"  Files left out, empty, aborted or copies: {len(files):,} ({_some(files)})", "yellow")
    if cells := account.get("missing_cells"):
        say(f"  Cells with a code for no value: {_some([f'{n:,} in {name!r}' for name, n in cells.items()])}")
    if order := account.get("order"):
        say(f"  Events are ordered {order}. Dates: {account.get('dates', 'none')}.")
    for note in account.get("notes", ()):
        say(f"  {note}")
    if views := account.get("unmatched_views"):
        say(
            f"  Unmatched URLs: {views:,} views match no rule, and count as 'other'. The commonest, "
            "with * for what is rare or may be personal:",
            "yellow",
        )
        for url, count in account["commonest_unmatched"].items():
            say(f"  {count:>8,}  {url}")
    for role in ("actions", "observations"):
        if account.get(role):
            meanings = (f"{code} -> {meaning}" for code, meaning in account[role].items())
            say(f"  {role.capitalize()}: {', '.join(meanings)}")
    if missed := account.get("missed_trials"):
        skipped = f" (trial numbers that are skipped: {n:,})" if (n := account.get("skipped_trials")) else ""
        say(f"  Missed trials, which keep their place: {missed:,}{skipped}")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (", …" if len(names) > 5 else "")
