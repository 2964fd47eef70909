"""What commands print. Users' text is never read as markup or as control codes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import rich.box
import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from revealed.report.page import Caution
from revealed.report.tables import Table


def say(message: str, style: str = "", *, error: bool = False) -> None:
    Console(stderr=error).print(_inert(message, style), soft_wrap=True)


def show(lines: Iterable[str | Table]) -> None:
    """Print lines, and tables under their titles."""
    for line in lines:
        if isinstance(line, Table):
            say(f"{line.title}:", "bold")
            _show_table(line)
        else:
            say(line, "yellow" if isinstance(line, Caution) else "")


def _show_table(table: Table) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    for name, numeric in zip(table.frame.columns, table.numeric, strict=True):
        shown.add_column(_inert(str(name)), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(_inert, row))
    Console().print(shown)


@contextmanager
def progress_bars(settings: Any) -> Iterator[Any]:
    """Give ``settings`` with a ``progress`` that draws one bar per stage, on standard error."""
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    bars = rich.progress.Progress(*columns, console=Console(stderr=True))
    stages: dict[str, rich.progress.TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            bars.start()
            stages[stage] = bars.add_task(_inert(stage).plain, total=total)
        bars.update(stages[stage], completed=done, total=total)

    try:
        yield replace(settings, progress=advance)
    finally:
        if stages:
            bars.stop()


@contextmanager
def compilation_notice() -> Iterator[None]:
    """Say why the command pauses, the first time that numba compiles one of our cached kernels."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, started: Any) -> None:
            if not self.given and started.data["dispatcher"].stats.cache_path:
                self.given = True
                say("Compiling for this computer. Later runs reuse the result.", "dim", error=True)

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def _inert(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text), style)
