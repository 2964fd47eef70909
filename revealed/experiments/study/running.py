"""``revealed study``."""

from contextlib import closing
from os import PathLike
from pathlib import Path

import joblib
import pandas as pd

from revealed.core.checks import check_count
from revealed.core.progress import Progress, silent
from revealed.experiments.study.cells import make_cells
from revealed.experiments.study.plan import Plan, read_plan
from revealed.experiments.study.results import Study
from revealed.experiments.study.store import CellStore
from revealed.experiments.study.workers import on_cluster, on_processes

STORE = "cells.sqlite"


def run_study(
    plan: Plan | str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Study:
    """Run every cell of a plan, and return the results.

    Args:
        plan: A plan, the path of its TOML file, or the name of a shipped one.
        out: A folder in which each cell is saved as it finishes. The same call resumes from there.
        jobs: The number of cores to use on this machine; by default, all.
        scheduler: The address of a Dask cluster to run on instead.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    plan = plan if isinstance(plan, Plan) else read_plan(plan)
    jobs = joblib.cpu_count() if jobs is None else jobs
    check_count("jobs", jobs)
    cells = make_cells(plan)
    with closing(CellStore(None if out is None else Path(out, STORE), cells)) as store:
        outcomes, resumed = store.outcomes, len(store.outcomes)
        progress("Running cells", resumed, len(cells))
        left = {number: cell for number, cell in enumerate(cells) if number not in outcomes}
        with closing(
            on_cluster(left, scheduler) if scheduler and left else on_processes(left, jobs)
        ) as running:
            for number, outcome in running:
                store.save(number, outcome)
                progress("Running cells", len(outcomes), len(cells))
    rows = ({"error": each} if isinstance(each, str) else each for _, each in sorted(outcomes.items()))
    scores = pd.DataFrame(rows).rename(columns={name: f"recovered_{name}" for name in cells[0].columns})
    scores = scores[sorted(scores, key=lambda name: name == "error")]
    results = pd.DataFrame(cell.columns for cell in cells).join(scores)
    return Study(plan=plan, results=results, resumed=resumed, version=store.version)
