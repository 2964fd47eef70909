"""``revealed study``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from revealed.cli.output import OutputFolder
from revealed.cli.terminal import progress_bars, say
from revealed.core.options import Running, Settings, option
from revealed.experiments.study.plan import Plan, plan_file, read_plan, shipped_plans


class Changes(Settings):
    """Changes to the plan."""

    method: list[str] | None = option(
        None, "Run this one too, such as package.module:Name. Repeatable.", metavar="NAME"
    )
    agent: list[str] | None = option(None, "Simulate this one too. Repeatable.", metavar="NAME")
    repeats: int | None = option(None, "In place of the plan's.")
    seed: int | None = option(None, "In place of the plan's.", low=0)
    target: float | None = option(None, "In place of the plan's at_most or at_least.", low=-1)

    def applied_to(self, plan: Plan) -> Plan:
        if self.target is not None and plan.target is None:
            raise ValueError("--target needs a plan that sets at_most or at_least.")
        for name, value in vars(self).items():
            if isinstance(value, list):
                plan = plan.adding(name, value)
            elif value is not None:
                key = name if name != "target" else "at_most" if plan.at_least is None else "at_least"
                plan = replace(plan, **{key: value})
        return plan


def study(
    plan: Annotated[
        str, typer.Argument(metavar="PLAN", help=f"A TOML file, or {', '.join(shipped_plans())}.")
    ],
    changes: Changes,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default, all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    show: Annotated[
        bool, typer.Option("--show", help="Print the plan, to start your own from, and stop.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, results/study-PLAN.")] = None,
) -> None:
    """Run many validations from a plan. Run it again to resume."""
    from revealed.experiments.study.running import run_study

    path = plan_file(plan)
    if show:
        typer.echo(path.read_text(encoding="utf-8-sig"), nl=False)
        return
    asked = changes.applied_to(read_plan(path))
    folder = OutputFolder(out or Path(f"results/study-{path.stem}"), "results.csv")
    with progress_bars(Running()) as running:
        result = run_study(asked, out=folder.path, jobs=jobs, scheduler=scheduler, progress=running.progress)
    if result.resumed:
        say(f"Resumed: {result.resumed:,} of {len(result.results):,} cells were already finished.")

    from revealed.report.study.page import study_report

    folder.write("study", [], study_report(result))
    if not result.scores:
        raise typer.Exit(1)
