"""``revealed identify`` and ``revealed consistency``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from revealed.cli.options import Logs, Out
from revealed.cli.output import OutputFolder
from revealed.cli.terminal import progress_bars, show
from revealed.core.registry import find_task
from revealed.experiments.identity.settings import ConsistencySettings, EstimateSettings, IdentitySettings
from revealed.logs.options import LogOptions
from revealed.report.accounts import account
from revealed.report.page import Report

if TYPE_CHECKING:
    from revealed.experiments.identity.estimates import Log

Label = Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict, such as gender.")]
LabelFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A table keyed by person that has the column, if the log does not."),
]


def identify(
    logs: Logs,
    label: Label,
    settings: IdentitySettings,
    reading: LogOptions,
    labels: LabelFile = None,
    out: Out = Path("results/identify"),
) -> None:
    """Test how well people's rewards or beliefs predict a label, on people held out."""
    from revealed.experiments.identity import identification
    from revealed.logs.reading import read_labels
    from revealed.report.identity import identity_report

    folder = OutputFolder(out, "scores.csv", "woe.csv")
    table = None if labels is None else read_labels(labels, label, reading)
    if table is not None:
        show(account([labels], table.attrs, f"labels for {len(table):,} people").printed)
    log = _load(logs, settings, reading)
    with progress_bars(settings) as running:
        result = identification.identify(log, label, labels=table, **running.given())
    report = identity_report(result, {"log": log.describe(), **log.source, "labels": labels})
    report += Report(summary={"log": log.source} | result.summary(), files=result.files())
    folder.write("identify", [settings], report, reading)


def consistency(
    logs: Logs,
    settings: ConsistencySettings,
    reading: LogOptions,
    out: Out = Path("results/consistency"),
) -> None:
    """Measure how stable each person's rewards or beliefs are across their sessions."""
    from revealed.experiments.consistency import consistency
    from revealed.report.consistency import consistency_report

    folder = OutputFolder(out)
    log = _load(logs, settings, reading)
    with progress_bars(settings) as running:
        result = consistency(log, **running.given())
    report = consistency_report(result, {"log": log.describe(), **log.source})
    folder.write(
        "consistency", [settings], report + Report(summary={"log": log.source} | result.summary()), reading
    )


def _load(logs: list[Path], settings: EstimateSettings, reading: LogOptions) -> "Log":
    name, options = ("shopping", {}) if settings.task is None else ("belief", {"task": settings.task})
    log: Log = find_task(name).read(logs, reading, **options)
    show(account(logs, log.source, log.describe()).printed)
    return log
