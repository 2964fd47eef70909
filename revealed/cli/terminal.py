"""What commands print. Users' text is never read as markup or as control codes."""

import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import rich.box
import rich.progress
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from revealed.core.progress import Progress
from revealed.report.page import Caution
from revealed.report.tables import Column, Table

QUIET_SECONDS = 10.0
"""A run whose standard error is no terminal says nothing of its progress for this long."""
_GAP = 2


def say(message: str, style: str = "", *, error: bool = False) -> None:
    Console(stderr=error).print(_inert(message, style), soft_wrap=True)


def show(lines: Iterable[str | Table]) -> None:
    """Print lines, and tables under their titles."""
    for line in lines:
        if isinstance(line, Table):
            _show_table(line)
        else:
            say(line, "yellow" if isinstance(line, Caution) else "")


def _show_table(table: Table) -> None:
    """Columns that do not fit beside the others go below them, with the first column again."""
    if not (columns := table.columns):
        return
    say(f"{table.title}:", "bold")
    console, (first, *others) = Console(), columns
    block = [first]
    for column in others:
        if block[1:] and sum(each.narrowest + _GAP for each in block) + column.narrowest > console.width:
            console.print(_fitted(block, console.width), "")
            block = [first]
        block.append(column)
    console.print(_fitted(block, console.width))
    say(table.cut and f"{table.cut}\n")


def _fitted(columns: list[Column], room: int) -> rich.table.Table:
    """Wrap the columns that have most to spare, until all fit in ``room``."""
    room -= sum(column.narrowest + _GAP for column in columns) - _GAP
    spare = [max(map(cell_len, [column.heading, *column.cells])) - column.narrowest for column in columns]
    while sum(spare) > max(room, 0):
        spare[spare.index(max(spare))] -= 1
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for column, extra in zip(columns, spare, strict=True):
        justify: Any = "right" if column.numeric else "left"
        shown.add_column(
            _inert(column.heading), justify=justify, overflow="fold", max_width=column.narrowest + extra
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        shown.add_row(*map(_inert, row))
    return shown


@contextmanager
def progress_bars(settings: Any) -> Iterator[Any]:
    """Give ``settings`` with a ``progress`` that shows on standard error: as bars on a terminal, or else as lines."""
    with _bars() if Console(stderr=True).is_interactive else _lines() as progress:
        yield replace(settings, progress=progress)


@contextmanager
def _lines() -> Iterator[Progress]:
    """Say where the work is, ever more rarely. A thread does so, since a stage may be long silent."""
    start, finished, state = time.monotonic(), threading.Event(), "Working"

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal state
        state = f"{stage}: {done / total:.0%}" if done < total else "Working"

    def tell() -> None:
        elapsed = 0.0
        while not finished.wait(QUIET_SECONDS + min(elapsed / 4, 300)):
            elapsed = time.monotonic() - start
            say(f"[{elapsed:,.0f} s] {state}", error=True)

    (thread := threading.Thread(target=tell, daemon=True)).start()
    try:
        yield advance
    finally:
        finished.set()
        thread.join()


@contextmanager
def _bars() -> Iterator[Progress]:
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    bar_of = cache(lambda stage: bars.add_task(_inert(stage).plain))

    def advance(stage: str, done: int, total: int) -> None:
        bars.update(bar_of(stage), completed=done, total=total)

    with rich.progress.Progress(*columns, console=Console(stderr=True)) as bars:
        yield advance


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
