"""The folder that a command writes. A failed or interrupted run leaves what was there intact."""

import json
import math
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revealed.cli.terminal import say, show_table
from revealed.core.caches import is_writable
from revealed.core.documents import read_json
from revealed.core.staging import replace_together, staging

if TYPE_CHECKING:
    import pandas as pd

    from revealed.irl.archive import Archive
    from revealed.report.page import Report

SUMMARY, REPORT = "summary.json", "report.html"
_LIBRARIES = ("revealed", "gymnasium", "numpy", "scipy", "pandas", "numba", "scikit-learn")


class OutputFolder:
    """Made before the work starts, so that a folder that cannot take the ``names`` is refused at once."""

    def __init__(self, path: Path, *names: str) -> None:
        self.path = path
        if not is_writable(path):
            raise ValueError(f"Cannot write to {path}: it is not in a writable folder. Choose another --out.")
        self._refuse_others_files([*names, REPORT, SUMMARY])

    def write(
        self,
        summary: Mapping[str, Any],
        files: Mapping[str, "pd.DataFrame | Mapping[str, Any] | Archive"],
        report: "Report | None" = None,
    ) -> None:
        """Write tables as CSV, mappings as JSON, a saved fit, the report and the summary; then print the result."""
        import pandas as pd

        from revealed.logs.writing import write_table

        names = [*([REPORT] if report else []), *files, SUMMARY]
        versions = {name: version(name) for name in _LIBRARIES}
        with staging(self.path) as staged:  # no other run writes here until the block ends
            self._refuse_others_files(names)
            earlier = sorted(self._our_files() - set(names))
            summary = {**summary, "versions": versions, "files": names, "earlier_files": earlier}
            if report:
                Path(staged, REPORT).write_text(report.html(), encoding="utf-8")
            for name, content in {**files, SUMMARY: summary}.items():
                if isinstance(content, pd.DataFrame):
                    write_table(content, Path(staged, name))
                elif isinstance(content, Mapping):
                    text = json.dumps(_json_ready(content), indent=2, ensure_ascii=False)
                    Path(staged, name).write_text(text + "\n", encoding="utf-8")
                else:
                    content.write(Path(staged, name))
            with _uninterrupted():
                replace_together(staged, names)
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
            summary = read_json(self.path / SUMMARY)
            names = {*summary["files"], *summary["earlier_files"]}
        except (OSError, ValueError, KeyError, TypeError):
            return set()
        return {name for name in names if isinstance(name, str) and (self.path / name).is_file()}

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
    import numpy as np
    import pandas as pd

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
