"""``revealed simulate|validate|fit planning``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from revealed.cli.options import Logs, Out, Seed, Tests
from revealed.cli.output import OutputFolder
from revealed.cli.reading import load_shopping_log, say_account
from revealed.cli.terminal import progress_bars, say, show_table
from revealed.envs.planning.options import MovesOptions
from revealed.experiments.planning.settings import (
    CohortSettings,
    EstimatorSettings,
    FitSettings,
    ValidationSettings,
)
from revealed.experiments.pooling import PoolingSettings
from revealed.logs.options import LogOptions
from revealed.report.tables import Table

if TYPE_CHECKING:
    from revealed.envs.planning.mdp import FiniteMDP
    from revealed.irl.planning.fit import PlanningFit
    from revealed.logs.planning import PlanningLog

_COHORT_FILES = ["events.csv", "moves.csv", "truth.csv", "true_people.csv"]
_REDESIGN, _CHANGES = "changed_moves.csv", "changes.csv"
_WHAT_IF_FILES = ["visits.csv", "visits_by_discount.csv", _CHANGES]
_CHANGES_SHOWN = 15

Task = Annotated[Path, typer.Option(metavar="MOVES", help="The task: a file of moves, or a toy-text id.")]
Links = Annotated[
    Path | None,
    typer.Option(metavar="MOVES", help="The site's links, for the planning reward; by default, those seen."),
]
WhatIf = Annotated[
    Path | None,
    typer.Option(metavar="MOVES2", help="Plan again under these moves, and forecast into visits.csv."),
]


def simulate(
    settings: CohortSettings,
    moves: MovesOptions,
    out: Out = Path("results/simulate-planning"),
    seed: Seed = 0,
) -> None:
    """Simulate people who plan, with known rewards."""
    from revealed.envs.planning.catalogue import redesign
    from revealed.experiments.planning.simulation import simulate_planning

    folder = OutputFolder(out, *_COHORT_FILES, _REDESIGN)
    cohort = simulate_planning(seed=seed, **vars(replace(settings, task=_own_task(settings, moves))))
    say(f"Simulated {cohort.log.describe()}, in a task of {cohort.task.describe()}.", "bold")
    show_table(Table("Terms", cohort.rewards.mean().rename("mean reward").reset_index()))
    summary = {"command": "simulate planning", "seed": seed, "settings": vars(settings) | vars(moves)}
    folder.write(summary, cohort.files() | {_REDESIGN: redesign(cohort.task, seed=seed).to_frame()})


def validate(
    settings: ValidationSettings,
    moves: MovesOptions,
    out: Out = Path("results/validate-planning"),
    seed: Seed = 0,
) -> None:
    """Simulate planners, recover their rewards, change the moves, and score the forecast beside four baselines."""
    from revealed.experiments.planning.recovery import validate_planning
    from revealed.report.planning.changes import with_changes
    from revealed.report.planning.recovery import recovery_report

    folder = OutputFolder(out, *_COHORT_FILES, *_fit_files(settings), _REDESIGN, _CHANGES, "forecasts.csv")
    task = _own_task(settings, moves)
    with progress_bars() as progress:
        result = validate_planning(seed=seed, progress=progress, **vars(replace(settings, task=task)))
    if settings.what_if:
        _say_changed(settings.what_if, result.cohort.task, result.changed)
    summary = {
        "command": "validate planning",
        "seed": seed,
        "settings": vars(settings) | vars(moves),
        **result.scores,
    }
    files = {
        _REDESIGN: result.changed.to_frame(),
        _CHANGES: result.changes.table,
        "forecasts.csv": result.visits.reset_index(),
    }
    folder.write(
        summary | {"fit": result.fit.summary(), "changes": result.changes.summary()},
        result.cohort.files() | result.fit.files() | files,
        with_changes(recovery_report(result, {**vars(settings), "seed": seed}), result.changes),
    )


def fit(
    logs: Logs,
    task: Task,
    settings: FitSettings,
    moves: MovesOptions,
    reading: LogOptions,
    test: Tests = None,
    what_if: WhatIf = None,
    out: Out = Path("results/fit-planning"),
    seed: Seed = 0,
) -> None:
    """Estimate what people are after, and how far they look ahead, from a log of states and the task's moves."""
    from revealed.agents.planning.clock import with_first_step
    from revealed.envs.planning.conversion import load_task
    from revealed.logs.planning import read_planning_log

    folder = _fit_folder(out, settings, bool(what_if), *(["predictions.csv"] if test else []))
    mdp = _load(task, moves, reading.encoding).with_horizon(settings.horizon)
    _say_task(task, mdp)
    if changed := None if what_if is None else load_task(what_if, like=mdp, encoding=reading.encoding):
        _say_changed(what_if, mdp, changed)
    log = read_planning_log(logs, reading)
    say_account(logs, log.source, log.describe())
    described = {"task": task, **vars(settings), **vars(moves), **vars(reading)}
    summary = {"command": "fit planning", "settings": described, "moves": mdp.source}
    _run_fit(
        folder, log, with_first_step(mdp, log, settings.first_step), settings, changed, test, seed, summary
    )


def fit_clicks(
    logs: Sequence[Path],
    reading: LogOptions,
    pooling: PoolingSettings,
    links: Path | None,
    what_if: Sequence[str] | None,
    out: Path,
    seed: int,
    moves: MovesOptions,
    **others: object,
) -> None:
    """``revealed fit shopping --reward planning``. ``others`` are options that only the other rewards take."""
    from revealed.experiments.planning.clicks import site_from_clicks

    for name in (name for name, value in others.items() if value):
        raise ValueError(f"--{name.replace('_', '-')} does not apply to the planning reward.")
    if what_if and (len(what_if) > 1 or not Path(what_if[0]).is_file()):
        raise ValueError(
            "Under the planning reward, --what-if takes one file of links, such as an edited copy of the moves.csv "
            "that this command writes."
        )
    settings = FitSettings(by=pooling.by, segments=pooling.segments)
    folder = _fit_folder(out, settings, bool(what_if), "moves.csv")
    site = site_from_clicks(load_shopping_log(logs, reading), links and _load(links, moves, reading.encoding))
    _say_task(links or "the log", site.task)
    if changed := site.with_links(what_if[0], encoding=reading.encoding) if what_if else None:
        _say_changed(what_if and what_if[0], site.task, changed)
    described = {"reward": "planning", "links": links, **vars(settings), **vars(moves), **vars(reading)}
    summary = {"command": "fit shopping", "settings": described}
    files = {"moves.csv": site.task.to_frame()}
    _run_fit(folder, site.log, site.task, settings, changed, None, seed, summary, files, site.notes)


def _fit_folder(out: Path, settings: FitSettings, what_if: bool, *others: str) -> OutputFolder:
    from revealed.irl.archive import FIT_FILE

    return OutputFolder(out, *_fit_files(settings), FIT_FILE, *(_WHAT_IF_FILES if what_if else []), *others)


def _run_fit(
    folder: OutputFolder,
    log: "PlanningLog",
    task: "FiniteMDP",
    settings: FitSettings,
    changed: "FiniteMDP | None",
    test: Sequence[Path] | None,
    seed: int,
    summary: Mapping[str, Any],
    files: Mapping[str, Any] | None = None,
    cautions: Sequence[str] = (),
) -> None:
    """Fit, check, forecast, predict and write. Whatever can be refused is refused before the fit starts."""
    from revealed.agents.planning.decisions import observe
    from revealed.agents.planning.planner import Planner
    from revealed.experiments.planning.fitting import fit_planning
    from revealed.experiments.planning.prediction import held_out_scores, predict_planning
    from revealed.experiments.planning.what_if import check_change, what_if_planning
    from revealed.irl.archive import FIT_FILE
    from revealed.report.planning.changes import with_changes
    from revealed.report.planning.fit import fit_report, loss_table, what_if_table

    if changed:
        check_change(log, task, changed)
    if test_log := _load_test(test, log, task) if test else None:
        observe(test_log, Planner(task))
    with progress_bars() as progress:
        result = fit_planning(log, task, seed=seed, progress=progress, **vars(settings))
        answer = what_if_planning(result, changed, seed=seed, progress=progress) if changed else None
    held_out = held_out_scores(result, log, seed)
    predictions = predict_planning(result, test_log) if test_log else None

    summary = {**summary, "seed": seed, "log": log.source, **result.summary(), "held_out": held_out}
    files = {**result.files(), **(files or {}), FIT_FILE: result.archive()}
    if answer:
        summary["what_if"] = answer.summary()
        files |= answer.files()
    if test_log and predictions:
        summary["test"] = {"log": test_log.source, **predictions.summary()}
        files["predictions.csv"] = predictions.table
        cautions = [*cautions, *(f"In the test log: {note}" for note in predictions.notes)]
    shown = {
        "log": log.describe(),
        **vars(settings),
        "timesteps": settings.timesteps if settings.method == "airl" else None,
    }
    report = fit_report(result, held_out, answer, predictions, shown | {"seed": seed}, cautions)
    folder.write(
        summary, files, with_changes(report, answer.changes, answer.sessions_left_out) if answer else report
    )
    for table in (answer and what_if_table(answer), predictions and loss_table(predictions)):
        if table:
            say(f"{table.title}:", "bold")
            show_table(table)


def predict_saved(fit: "PlanningFit", logs: list[Path], out: Path, seed: int) -> None:
    """``revealed predict``, for a planning fit."""
    from revealed.experiments.planning.prediction import predict_planning
    from revealed.report.planning.fit import prediction_report

    folder = OutputFolder(out, "predictions.csv")
    log = _load_test(logs, fit.outline, fit.task)
    predictions = predict_planning(fit, log)
    report = prediction_report(predictions, {"log": log.describe(), "estimator": fit.method})
    summary = {"command": "predict", "seed": seed, "test": {"log": log.source, **predictions.summary()}}
    folder.write(summary, {"predictions.csv": predictions.table}, replace(report, cautions=predictions.notes))


def _load(source: Path, moves: MovesOptions, encoding: str = "utf-8") -> "FiniteMDP":
    from revealed.envs.planning.conversion import load_task
    from revealed.envs.planning.moves import read_moves

    if moves == MovesOptions():
        return load_task(source, encoding=encoding)
    return read_moves(source, encoding=encoding, **vars(moves))


def _own_task(settings: CohortSettings, moves: MovesOptions) -> "FiniteMDP | None":
    """The task to simulate in, unless it is the generated shop."""
    if settings.task is None:
        if moves != MovesOptions():
            raise ValueError("The options for reading the moves need a file of them: give it with --task.")
        return None
    task = _load(settings.task, moves)
    _say_task(settings.task, task)
    return task


def _say_task(source: object, task: "FiniteMDP") -> None:
    from revealed.envs.planning.names import some

    _say_read(source, task)
    say(f"  Terms: {some(task.terms, 12)}")
    if len(dead_ends := task.states[task.degrees == 0]):
        say(f"  States where a session ends, with no moves or only loops with no feature: {some(dead_ends)}")
    if len(absorbing := task.states[task.absorbing]):
        say(f"  States that are never left, and go on paying: {some(absorbing)}")


def _say_changed(source: object, task: "FiniteMDP", changed: "FiniteMDP") -> None:
    from revealed.envs.planning.changes import Changes
    from revealed.report.planning.changes import changes_table

    _say_read(source, changed)
    changes = Changes.between(task, changed)
    say(f"  {changes.describe()}", "bold")
    if len(changes):
        table = changes_table(changes)
        show_table(replace(table, frame=table.frame.head(_CHANGES_SHOWN)))


def _say_read(source: Any, task: "FiniteMDP") -> None:
    if task.source:
        say_account([source], task.source, task.describe())
    else:
        say(f"Read the task from {source}: {task.describe()}.")


def _load_test(paths: Sequence[Path], fitted: Any, task: "FiniteMDP") -> "PlanningLog":
    from revealed.experiments.planning.prediction import read_planning_test

    log = read_planning_test(list(paths), fitted, task)
    say_account(paths, log.source, log.describe())
    return log


def _fit_files(settings: EstimatorSettings) -> list[str]:
    """The files that the fit may write, so that a folder that cannot take them is refused before it starts."""
    return ["terms.csv", "rewards.csv", "discounts.csv", "parameters.csv", *settings.pooling_files]
