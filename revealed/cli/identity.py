"""``revealed identify`` and ``revealed consistency``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from revealed.cli.options import Logs, Out
from revealed.cli.output import OutputFolder
from revealed.cli.terminal import progress_bars, show
from revealed.experiments.identity.settings import ConsistencySettings, EstimateSettings, IdentitySettings
from revealed.logs.options import LogOptions
from revealed.report.accounts import account
from revealed.report.page import Report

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
    from revealed.experiments.identity.labels import label_people
    from revealed.experiments.identity.prediction import predict_label
    from revealed.logs.reading import read_labels
    from revealed.report.identity import identity_report

    folder, table = OutputFolder(out, "scores.csv", "woe.csv"), None
    if labels:
        table = read_labels(labels, label, reading)
        show(account([labels], table.attrs, f"labels for {len(table):,} people").printed)
    origin, report = _load(logs, settings, reading)
    with progress_bars(settings) as running:
        report += identity_report(predict_label(origin, label_people(origin.log, label, table), running))
    folder.write(
        "identify", [settings, origin.settings], report + Report(settings={"labels": labels}), reading
    )


def consistency(
    logs: Logs, settings: ConsistencySettings, reading: LogOptions, out: Out = Path("results/consistency")
) -> None:
    """Measure how stable each person's rewards or beliefs are across their sessions."""
    from revealed.experiments.consistency import measure_consistency
    from revealed.report.consistency import consistency_report

    folder = OutputFolder(out)
    origin, report = _load(logs, settings, reading)
    with progress_bars(settings) as running:
        report += consistency_report(measure_consistency(origin, running))
    folder.write("consistency", [settings, origin.settings], report, reading)


def _load(logs: list[Path], settings: EstimateSettings, reading: LogOptions) -> tuple[Any, Report]:
    """Read the input as ``revealed fit`` does. Returns its ``Origin``, and what a report says of the log."""
    from revealed.irl.fit import Origin

    task, estimator = settings.estimator()
    task, log, world, estimator, _, read = task.prepare(logs, reading, estimator, task.Questions())
    show(read.printed)
    described = {"log": log.describe(), **log.source}
    report = Report(cautions=read.cautions, settings=described, summary={"log": log.source})
    return Origin(log, world, estimator, task), report
