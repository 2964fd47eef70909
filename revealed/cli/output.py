"""The folder that a command writes. A failed or interrupted run leaves what was there intact."""

import json
import math
import signal
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from revealed.cli.interrupts import on_stop
from revealed.cli.terminal import say, show
from revealed.core.caches import is_writable
from revealed.core.documents import read_json
from revealed.core.options import NoOptions
from revealed.core.staging import replace_together, staging
from revealed.report.page import Caution, Report

SUMMARY, REPORT = "summary.json", "report.html"
_LIBRARIES = ("revealed", "gymnasium", "numpy", "scipy", "pandas", "numba", "scikit-learn")


class OutputFolder:
    """Made before the work starts, so that a folder that cannot take the ``names`` is refused at once."""

    def __init__(self, path: Path, *names: str) -> None:
        self.path = path
        if not is_writable(path):
            raise ValueError(f"Cannot write to {path}: it is not in a writable folder. Choose another --out.")
        self.reserve([*names, REPORT, SUMMARY])

    def write(self, command: str, settings: Sequence[Any], report: Report, reading: Any = None) -> None:
        """Write the files of ``report``, its page if it has a title, and the summary; then print the result.

        ``settings`` are the command's groups of options, and ``reading`` its ``LogOptions``, which the page leaves out.
        """
        import pandas as pd

        from revealed.logs.writing import write_table

        shown = {name: value for group in settings for name, value in group.shown().items()}
        seed = {"seed": settings[0].seed} if settings else {}
        opening = {"command": command, **seed, "settings": shown | vars(reading or NoOptions())}
        report = Report(settings=shown, summary=opening) + report + Report(settings=seed)
        names = [*([REPORT] if report.title else []), *report.files, SUMMARY]
        versions = {name: version(name) for name in _LIBRARIES}
        with staging(self.path) as staged:  # no other run writes here until the block ends
            self.reserve(names)
            earlier = sorted(self._our_files() - set(names))
            summary = {**report.summary, "versions": versions, "files": names, "earlier_files": earlier}
            if report.title:
                Path(staged, REPORT).write_text(report.html(), encoding="utf-8")
            for name, content in {**report.files, SUMMARY: summary}.items():
                if isinstance(content, pd.DataFrame):
                    write_table(content, Path(staged, name))
                elif isinstance(content, Mapping):
                    text = json.dumps(_json_ready(content), indent=2, ensure_ascii=False)
                    Path(staged, name).write_text(text + "\n", encoding="utf-8")
                else:
                    content.write(Path(staged, name))
            with on_stop(signal.SIG_IGN):  # so that two runs never mix
                replace_together(staged, names)
        say(report.finding, "bold")
        cautions = [Caution(f"Caution: {caution}") for caution in report.cautions]
        show(filter(None, [report.support, *report.tables[:1], *report.printed, report.trust, *cautions]))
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

    def reserve(self, names: list[str]) -> None:
        """Refuse to write files of these ``names``, if one would replace a file that no earlier run wrote."""
        ours = self._our_files()
        for name in names:
            if name not in ours and (self.path / name).exists():
                raise ValueError(
                    f"{self.path / name} would be overwritten, and no earlier run lists it as its own. "
                    "Move it, or choose another --out."
                )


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
