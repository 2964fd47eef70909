"""Timing that the benchmarks share. Ratios come from rivals timed in turn, in one run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable


def best_times(*rivals: Callable[[], object], repeats: int = 5) -> list[float]:
    """Return each rival's least wall time in seconds, taking turns, after one call to warm up."""
    times = [[] for _ in rivals]
    for _ in range(repeats + 1):
        for rival, seconds in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            seconds.append(time.perf_counter() - start)
    return [min(seconds[1:]) for seconds in times]


def run_command(*arguments: object, **environment: str) -> tuple[float, float]:
    """Run ``revealed`` in a new process, and return its wall time in seconds and its peak memory in GB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "revealed", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
