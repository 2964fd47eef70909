"""The folder that a command writes. A failed or interrupted run leaves what was there intact."""

import json
import math
import os
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from revealed.cli.terminal import say, show_table
from revealed.logs.writing import write_table

if TYPE_CHECKING:
    from revealed.report.page import Report

SUMMARY, REPORT = "summary.json", "report.html"
_LIBRARIES = ("revealed", "gymnasium", "numpy", "scipy", "pandas", "numba", "scikit-learn")


class OutputFolder:
    """Made before the work starts, so that a folder that cannot take the ``names`` is refused at once."""

    def __init__(self, path: Path, *names: str) -> None:
        self.path = path
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ValueError(
                f"Cannot write to {path}: {nearest} is not a writable folder. Choose another --out."
            )
        self._refuse_others_files([*names, REPORT, SUMMARY])

    def write(
        self,
        summary: Mapping[str, Any],
        files: Mapping[str, pd.DataFrame | Mapping[str, Any]],
        report: "Report | None" = None,
    ) -> None:
        """Write tables as CSV, mappings as JSON, the report and the summary; then print the result."""
        names = [*([REPORT] if report else []), *files, SUMMARY]
        self._refuse_others_files(names)
        earlier = sorted(self._our_files() - set(names))
        versions = {name: version(name) for name in _LIBRARIES}
        summary = {**summary, "versions": versions, "files": names, "earlier_files": earlier}
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as staging:
            if report:
                Path(staging, REPORT).write_text(report.html(), encoding="utf-8")
            for name, content in {**files, SUMMARY: summary}.items():
                if isinstance(content, pd.DataFrame):
                    write_table(content, Path(staging, name))
                else:
                    text = json.dumps(_json_ready(content), indent=2, ensure_ascii=False)
                    Path(staging, name).write_text(text + "\n", encoding="utf-8")
            with _uninterrupted():
                for name in names:
                    Path(staging, name).replace(self.path / name)
        if report:
            say(report.finding, "bold")
            if report.support:
                say(report.support)
            for table in report.tables[:1]:
                show_table(table)
            for caution in report.cautions:
                say(f"Caution: {caution}", "yellow")
        say(f"Wrote {', '.join(names)} to {self.path}")
        if earlier:
            say(f"Still there from an earlier run, and no part of this one: {', '.join(earlier)}")

    def _our_files(self) -> set[str]:
        """The files that earlier runs wrote here, as the last summary lists them."""
        try:
            summary = json.loads((self.path / SUMMARY).read_bytes())
            names = {*summary["files"], *summary["earlier_files"]}
        except (OSError, ValueError, KeyError, TypeError):
            return set()
        return {name for name in names if (self.path / name).is_file()}

    def _refuse_others_files(self, names: list[str]) -> None:
        ours = self._our_files()
        for name in names:
            if name not in ours and (self.path / name).exists():
                raise ValueError(
                    f"{self.path / name} would be overwritten, and no earlier run lists it as its own. "
                    "Move it, or choose another --out."
                )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore requests to stop for the instant in which the files are swapped, so that runs never mix."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _json_ready(value: Any) -> Any:
    """Turn arrays, tables and paths into JSON's own types, and numbers that are not finite into null."""
    if isinstance(value, pd.DataFrame):
        return _json_ready(value.to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _json_ready(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _json_ready(value.tolist())
    if isinstance(value, list | tuple):
        return [_json_ready(item) for item in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return str(value) if isinstance(value, Path) else value
