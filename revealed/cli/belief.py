"""``revealed simulate|validate|fit belief``, and ``revealed predict`` for a belief fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from revealed.agents.belief.learners import BAYES, IDEAL
from revealed.cli.options import Logs, Out, Seed, Tests
from revealed.cli.output import OutputFolder
from revealed.cli.reading import load_belief_log, load_test_log
from revealed.cli.terminal import progress_bars, say, show_table
from revealed.core.options import share
from revealed.envs.belief.task import BeliefTask
from revealed.experiments.belief.settings import (
    BEST,
    LATENT,
    CohortSettings,
    FitSettings,
    ValidationSettings,
    fitted_task,
)
from revealed.logs.options import LogOptions

if TYPE_CHECKING:
    from revealed.agents.belief.cohort import BeliefCohort
    from revealed.irl.belief.fit import BeliefFit

ScheduleColumn = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Each trial's best arm or hidden state, for the checks. Else it is inferred."
    ),
]
Recovery = Annotated[
    bool,
    typer.Option(
        "--recovery", help="Also recover parameters and models, simulated on this log's own schedule."
    ),
]

_COHORT_FILES = ("events.csv", "task.json")


def simulate(settings: CohortSettings, out: Out = Path("results/simulate-belief"), seed: Seed = 0) -> None:
    """Simulate people with known beliefs."""
    from revealed.experiments.belief.simulation import make_cohort
    from revealed.report.tables import Table

    folder = OutputFolder(out, *_COHORT_FILES)
    cohort = make_cohort(settings, seed)
    shares = cohort.log.to_frame()["action"].value_counts(normalize=True).sort_index()
    shares = shares.rename(index=dict(enumerate(cohort.task.action_names)))
    say(f"Simulated {cohort.log.describe()}.", "bold")
    show_table(Table("Actions", shares.rename("share").reset_index()))
    summary = {"command": "simulate belief", "seed": seed, "settings": settings.in_force()}
    folder.write(summary | _optimum(settings, cohort), cohort.files())


def validate(
    settings: ValidationSettings, out: Out = Path("results/validate-belief"), seed: Seed = 0
) -> None:
    """Simulate people, recover their beliefs, and see whether the design tells models apart."""
    from revealed.experiments.belief.design import recover_models
    from revealed.experiments.belief.recovery import validate_belief
    from revealed.report.belief.recovery import recovery_report

    folder = OutputFolder(out, *_COHORT_FILES, *_fit_files(settings, settings.make_world(0)), "confusion.csv")
    with progress_bars() as progress:
        result = validate_belief(seed=seed, progress=progress, **share(settings, ValidationSettings))
        confusion = recover_models(result.fit, seed=seed, progress=progress)
    used = settings.in_force()
    summary = {"command": "validate belief", "seed": seed, "settings": used, **result.scores}
    summary |= {"fit": result.fit.summary(), "confusion": confusion}
    files = result.cohort.files() | result.fit.files() | {"confusion.csv": confusion}
    folder.write(summary, files, recovery_report(result, files, used | {"seed": seed}))


def fit(
    logs: Logs,
    settings: FitSettings,
    reading: LogOptions,
    test: Tests = None,
    schedule: ScheduleColumn = None,
    recovery: Recovery = False,
    out: Out = Path("results/fit-belief"),
    seed: Seed = 0,
) -> None:
    """Estimate how people learn and what they believe, and compare that model with its rivals."""
    from revealed.experiments.belief.behaviour import compare_behaviour
    from revealed.experiments.belief.design import recover_models, recover_parameters
    from revealed.experiments.belief.fitting import fit_belief
    from revealed.experiments.belief.prediction import predict_belief
    from revealed.experiments.belief.schedule import read_states
    from revealed.irl.archive import FIT_FILE
    from revealed.irl.belief.fit import task_symbols
    from revealed.report.belief.fit import fit_report

    asked = ["predictions.csv"] * bool(test) + ["recovery.csv", "confusion.csv"] * recovery
    folder = OutputFolder(
        out, *_fit_files(settings, task := settings.make_task()), "behaviour.csv", FIT_FILE, *asked
    )
    log = load_belief_log(logs, reading, **task_symbols(world := fitted_task(task)))
    test_log = load_test_log(test, log) if test else None
    if schedule:
        # a bad column is refused before the fit
        read_states(log, schedule, world.states if world else log.arms)
    with progress_bars() as progress:
        result = fit_belief(log, seed=seed, progress=progress, **share(settings, FitSettings))
        result.compare(progress)
        files = result.files() | {"behaviour.csv": compare_behaviour(result, schedule=schedule, seed=seed)}
        if recovery:
            if result.name != LATENT:
                files["recovery.csv"] = recover_parameters(
                    result, schedule=schedule, seed=seed, progress=progress
                )
            files["confusion.csv"] = recover_models(result, schedule=schedule, seed=seed, progress=progress)
    used = share(settings, FitSettings) | {"schedule": schedule, "recovery": recovery}
    summary = {"command": "fit belief", "seed": seed, "settings": used | vars(reading), "log": log.source}
    summary["fit"], files[FIT_FILE] = result.summary(), result.archive()
    predictions = predict_belief(result, test_log) if test_log else None
    if test_log and predictions:
        summary["test"] = {"log": test_log.source, **predictions.summary()}
        files["predictions.csv"] = predictions.table
    folder.write(summary, files, fit_report(result, files, predictions, used | {"seed": seed}))


def predict_saved(fit: "BeliefFit", logs: list[Path], out: Path, seed: int) -> None:
    """Score ``logs`` from a saved fit, as ``--test`` would have."""
    from revealed.experiments.belief.prediction import predict_belief
    from revealed.report.belief.fit import prediction_report

    folder = OutputFolder(out, "predictions.csv")
    log: Any = load_test_log(logs, fit.outline)
    predictions, used = predict_belief(fit, log), {"model": fit.name, "method": fit.method}
    summary = {
        "command": "predict",
        "seed": seed,
        "settings": used,
        "test": {"log": log.source, **predictions.summary()},
    }
    report = prediction_report(fit, predictions, {"log": log.describe(), **log.source, **used})
    folder.write(summary, {"predictions.csv": predictions.table}, report)


def _optimum(settings: CohortSettings, cohort: "BeliefCohort") -> dict[str, float]:
    """What an ideal observer can expect from the task's start, if a Bayes filter plays."""
    from revealed.agents.belief.planner import optimal_value

    return {"optimal_value": optimal_value(cohort.task)} if settings.player in (BAYES, IDEAL) else {}


def _fit_files(settings: FitSettings, task: BeliefTask) -> list[str]:
    model = settings.model_for(task)
    estimates = ["belief.json"] * (model in (LATENT, BEST)) + ["parameters.csv"] * (model != LATENT)
    return [
        *estimates,
        "beliefs.csv",
        "trialwise.csv",
        "models.csv",
        "best_models.csv",
        *settings.pooling_files,
    ]
