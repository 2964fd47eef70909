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

Label = Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict, such as gender or age.")]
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
    from revealed.experiments.identity.traits import predict_trait
    from revealed.logs.reading import read_labels
    from revealed.report.identity import identity_report, trait_report

    folder, table = OutputFolder(out, "scores.csv", "woe.csv"), None
    if labels:
        table = read_labels(labels, label, reading)
        show(account([labels], table.attrs, f"labels for {len(table):,} people").printed)

    def analyse(origin: Any, running: Any) -> Report:
        found, own = label_people(origin.log, label, table), Report(settings={"labels": labels})
        if found.numeric:
            return trait_report(predict_trait(origin, found, running)) + own
        return identity_report(predict_label(origin, found, running)) + own

    _run("identify", analyse, logs, settings, reading, folder)


def consistency(
    logs: Logs, settings: ConsistencySettings, reading: LogOptions, out: Out = Path("results/consistency")
) -> None:
    """Measure how stable each person's rewards or beliefs are across their sessions."""
    from revealed.experiments.consistency import measure_consistency
    from revealed.report.consistency import consistency_report

    def analyse(origin: Any, running: Any) -> Report:
        return consistency_report(measure_consistency(origin, running))

    _run("consistency", analyse, logs, settings, reading, OutputFolder(out))


def _run(
    command: str,
    analyse: Any,
    logs: list[Path],
    settings: EstimateSettings,
    reading: LogOptions,
    folder: OutputFolder,
) -> None:
    """Read the input as ``revealed fit`` does, give its ``Origin`` to ``analyse``, and write the report."""
    from revealed.irl.fit import Origin

    task, estimator = settings.estimator()
    task, log, world, fitting, _, read = task.prepare(logs, reading, estimator, task.Questions())
    show(read.printed)
    report = Report(
        cautions=read.cautions, settings={"log": log.describe(), **log.source}, summary={"log": log.source}
    )
    with progress_bars(settings) as running:
        report += analyse(Origin(log, world, fitting, task), running)
    folder.write(command, [settings, estimator], report, reading)
