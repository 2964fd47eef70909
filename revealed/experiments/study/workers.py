"""Running cells, on this machine or on a Dask cluster. Outcomes come as they finish, each with its cell's number."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

from joblib.externals import loky

from revealed.agents.extras import require
from revealed.experiments.study.cells import Cell, Outcome, run_cell
from revealed.experiments.study.sources import build, source_file

Outcomes: TypeAlias = Generator[tuple[int, Outcome], None, None]

_DIED = "The worker process died: it crashed, or ran out of memory."
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
    ),
    "1",
)


def on_processes(cells: Mapping[int, Cell], jobs: int) -> Outcomes:
    """Run on workers that start afresh and do not outlive the study. One job needs none.

    Each worker is a pool of its own, so a cell that takes its worker down takes no other cell with it.
    """
    if jobs == 1:
        yield from zip(cells, map(run_cell, cells.values()), strict=True)
        return
    waiting = list(cells)[::-1]
    running: dict[Any, Any] = {}
    idle: list[Any] = []
    with ExitStack() as stack, warnings.catch_warnings():
        # loky replaces a worker that has grown by 300 MB, as importing torch makes it do. That loses no cell.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        while waiting or running:
            if waiting and len(running) < jobs:
                if not idle:
                    idle.append(
                        loky.ProcessPoolExecutor(
                            1, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD
                        )
                    )
                    stack.callback(idle[0].shutdown, kill_workers=True)
                worker, number = idle.pop(), waiting.pop()
                running[worker.submit(_on_this_build(), pickle.dumps(cells[number]))] = worker, number
                continue
            future = next(as_completed(running))
            worker, number = running.pop(future)
            try:
                yield number, future.result()
                idle.append(worker)
            except BrokenProcessPool:
                yield number, _DIED


def on_cluster(cells: Mapping[int, Cell], scheduler: str) -> Outcomes:
    """Run on Dask workers, which need this build of ``revealed`` but no shared disk. Dask reruns a lost one's cells."""
    distributed, run = require("distributed", "cluster"), _on_this_build()
    with distributed.Client(scheduler, timeout=10, set_as_default=False) as client:
        client.run(run, None)
        for path in {source_file(module) for cell in cells.values() for module in cell.code}:
            if path and path.parent.absolute() == Path.cwd():
                client.upload_file(str(path), load=False)
        numbers = {
            client.submit(run, pickle.dumps(cell), pure=False): number for number, cell in cells.items()
        }
        for future in distributed.as_completed(numbers, loop=client.loop):
            try:
                yield numbers[future], future.result()
            except distributed.KilledWorker:
                yield numbers[future], _DIED
            future.release()


def _on_this_build() -> Callable[[bytes | None], Any]:
    """Return a function that runs a pickled cell, unless the worker has other code than this process.

    A nested function travels by value, so the check runs even where ``revealed`` is older than it, or missing.
    """
    ours = build()

    def run(cell: bytes | None) -> Any:
        import pkgutil

        theirs = "no revealed"
        try:
            theirs = "revealed " + pkgutil.resolve_name("revealed:__version__")
            theirs = "revealed " + pkgutil.resolve_name("revealed.experiments.study.sources:build")()
        except (ImportError, AttributeError):
            pass
        if theirs != f"revealed {ours}":
            raise ValueError(
                f"A worker has {theirs}, and this is revealed {ours}. Install the same version everywhere, "
                "and restart the workers or this program."
            )
        return cell and pkgutil.resolve_name("revealed.experiments.study.cells:run_cell")(pickle.loads(cell))

    return run


def _end_with(parent: int) -> None:
    """Make this worker stop when its parent does, even if that is killed outright. Ctrl-C is the parent's affair."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
