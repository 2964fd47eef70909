"""``revealed study``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from revealed.cli.output import OutputFolder
from revealed.cli.terminal import progress_bars, say
from revealed.core.options import Running
from revealed.experiments.study.plan import plan_file, read_plan, shipped_plans
from revealed.report.page import Report

Added = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Run this one too, such as package.module:Name. Repeatable."),
]


def study(
    plan: Annotated[
        str, typer.Argument(metavar="PLAN", help=f"A TOML file, or {', '.join(shipped_plans())}.")
    ],
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default, all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    method: Added = None,
    agent: Added = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="In place of the plan's.")] = None,
    target: Annotated[float | None, typer.Option(help="In place of the plan's at_most or at_least.")] = None,
    show: Annotated[
        bool, typer.Option("--show", help="Print the plan, to start your own from, and stop.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, results/study-PLAN.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the plan's.")] = None,
) -> None:
    """Run many validations from a plan. Run it again to resume."""
    from revealed.experiments.study.running import run_study

    path = plan_file(plan)
    if show:
        typer.echo(path.read_text(encoding="utf-8-sig"), nl=False)
        return
    asked = read_plan(path)
    if target is not None and (asked.at_most, asked.at_least) == (None, None):
        raise ValueError("--target needs a plan that sets at_most or at_least.")
    changes = {"repeats": repeats, "seed": seed, "at_most" if asked.at_least is None else "at_least": target}
    asked = replace(asked, **{name: value for name, value in changes.items() if value is not None})  # type: ignore[arg-type]
    for option, values in {"method": method, "agent": agent}.items():
        asked = asked.adding(option, values) if values else asked
    folder = OutputFolder(out or Path(f"results/study-{path.stem}"), "results.csv")
    with progress_bars(Running()) as running:
        result = run_study(asked, out=folder.path, jobs=jobs, scheduler=scheduler, progress=running.progress)
    if result.resumed:
        say(f"Resumed: {result.resumed:,} of {len(result.results):,} cells were already finished.")

    from revealed.report.study.page import study_report

    summary = {
        "seed": asked.seed,
        "settings": {name: value for name, value in vars(asked).items() if name != "folder"},
        "made_by": result.version,
        "cells": len(result.results),
        "failed": len(result.failures),
        "means": {score: result.means(score) for score in result.scores},
    }
    folder.write(
        "study", [], study_report(result) + Report(summary=summary, files={"results.csv": result.results})
    )
    if not result.scores:
        raise typer.Exit(1)
