"""The planning task: paths through a finite MDP, and the rewards that people plan for (docs/planning.md)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revealed.agents.planning import settings as cohorts
from revealed.core.plugins import is_plugin
from revealed.core.progress import Progress, silent
from revealed.experiments.planning import settings as experiments
from revealed.irl.planning import settings as estimators
from revealed.logs.options import LogOptions
from revealed.report.accounts import account
from revealed.report.page import Report
from revealed.tasks.functions import as_fitting, as_function, as_predicting, as_scoring
from revealed.tasks.task import Job, Task

if TYPE_CHECKING:
    from revealed.agents.planning.cohort import PlanningCohort
    from revealed.experiments.planning.recovery import PlanningValidation
    from revealed.irl.planning.fit import PlanningFit


class Planning(Task):
    """Paths through a finite MDP, and the rewards that people plan for. The world is a ``FiniteMDP``."""

    name = "planning"
    CohortSettings = cohorts.CohortSettings
    FitSettings = estimators.FitSettings
    ScoreSettings = experiments.ScoreSettings
    ValidationSettings = experiments.ValidationSettings
    Questions = experiments.Questions
    fit_module = "revealed.irl.planning.fitting"
    estimates_name, baseline_name = "recovered rewards", "visit shares"
    fit_only = (*Task.fit_only, "shared", "timesteps")

    simulate: Callable[..., "PlanningCohort"]
    fit: Callable[..., "PlanningFit"]
    score: Callable[..., "PlanningValidation"]
    validate: Callable[..., "PlanningValidation"]

    def load(self, source: Any, settings: Any, reading: LogOptions | None) -> tuple[Any, Any]:
        from revealed.agents.planning.clock import with_first_step
        from revealed.logs.planning import read_planning_log

        task = settings.load(settings.task, (reading or LogOptions()).encoding).with_horizon(settings.horizon)
        log = read_planning_log(source, reading)
        return log, with_first_step(replace(task, reward=None), log, settings.first_step)

    def load_test(self, source: Any, fitted: Any, world: Any) -> Any:
        from revealed.agents.planning.decisions import observe
        from revealed.agents.planning.planner import Planner
        from revealed.irl.planning.prediction import read_planning_test

        log = read_planning_test(source, fitted, world)
        observe(log, Planner(world))  # refuses one that breaks the moves
        return log

    def draw_cohort(self, settings: Any) -> Any:
        from revealed.agents.planning.simulation import draw_cohort

        return draw_cohort(settings)

    def twin(self, fit: Any, people: int, seed: int) -> Any:
        import numpy as np

        from revealed.agents.planning.simulation import draw_twin

        rng, longest = np.random.default_rng([seed, 4]), fit.outline.lengths.max()
        return draw_twin(fit.task, fit.estimate.new_people(people, rng), fit.sessions, longest, rng)

    def what_if(self, fit: Any, /, *change: Any, **options: Any) -> Any:
        from revealed.experiments.planning.what_if import what_if_planning

        return what_if_planning(fit, *change, **options)

    def estimate(self, log: Any, world: Any, settings: Any) -> Any:
        from revealed.irl.planning.fitting import estimate

        return estimate(log, world, settings)

    def compare(self, fit: Any, progress: Progress = silent) -> Any:
        from revealed.irl.planning.prediction import compare_planners

        return compare_planners(fit, progress)

    def estimator_for(self, cohort: Any, settings: Any) -> Any:
        from revealed.envs.planning.conversion import load_task

        if settings.what_if is not None:
            load_task(settings.what_if, like=cohort.task)  # bad moves are refused before the fit
        return settings.fit_settings(cohort.task)

    def measure(self, cohort: Any, fit: Any, settings: Any) -> Any:
        from revealed.experiments.planning.recovery import measure

        return measure(cohort, fit, settings)

    def owns(self, task: Any) -> bool:
        from revealed.envs.registration import is_environment_id

        if isinstance(task, str | PathLike):
            return Path(task).is_file() or (is_environment_id(str(task)) and not is_plugin(task))
        return not hasattr(task, "fit_log")

    def personal_settings(self, settings: Any) -> Any:
        if not (settings.pools or is_plugin(settings.method)):
            raise ValueError(
                f"This needs each person's own reward, and {settings.method} fits one for everybody."
            )
        return replace(settings, intents=1) if settings.intents == "auto" else settings

    def baseline_features(self, log: Any, world: Any) -> Any:
        from revealed.experiments.planning.identity import mean_features

        return mean_features(log, world)

    def nuisances(self, log: Any, unit: Any, estimates: Any) -> dict[str, Any]:
        from revealed.experiments.planning.identity import reward_scale

        return reward_scale(estimates)

    def reference(self, fit: Any, weights: Any, experts: Any) -> Any:
        from revealed.experiments.coaching.planning import reference

        return reference(fit, weights, experts)

    def prepare(self, paths: Any, reading: LogOptions, settings: Any, questions: Any) -> Job:
        from revealed.envs.planning.conversion import load_task

        log, task = self.load(paths, settings, reading)
        if questions.coaches:
            from revealed.irl.planning.fitting import check_pooling

            check_pooling(log, task, settings := self.coachable(log, task.terms, settings, questions))
        changed = questions.what_if and load_task(questions.what_if, like=task, encoding=reading.encoding)
        found = job(log, settings.task, task, settings, questions.what_if, changed)
        own = account(paths, log.source, log.describe()) + Report(summary={"moves": task.source})
        return found._replace(questions=replace(questions, what_if=changed), report=found.report + own)

    def describe_cohort(self, cohort: Any, settings: Any) -> Report:
        from revealed.envs.planning.catalogue import redesign

        changed = redesign(cohort.task, seed=settings.seed)
        own = Report(
            support=f"The task has {cohort.task.describe()}.", files={"changed_moves.csv": changed.to_frame()}
        )
        return own + _own_task(cohort, settings)

    def describe_fit(self, fit: Any, questions: Any, progress: Progress) -> Report:
        from revealed.report.planning.fit import fit_report

        return fit_report(fit, questions.what_if, progress)

    def describe_what_if(self, fit: Any, changes: Sequence[str], seed: int, progress: Progress) -> Report:
        from revealed.core.intervals import percentage
        from revealed.report.planning.fit import forecast_report

        if len(changes) > 1 or not Path(changes[0]).is_file():
            raise ValueError(
                f"A planning fit takes one file of changed moves, and not {' '.join(changes)!r}."
            )
        return forecast_report(
            fit.what_if(changes[0], seed=seed, progress=progress), percentage(fit.interval)
        )

    def describe_predictions(self, fit: Any, predictions: Any) -> Report:
        return Report(summary={"losses": predictions.losses})

    def describe_validation(self, validation: Any, settings: Any) -> Report:
        from revealed.report.planning.changes import changes_account
        from revealed.report.planning.recovery import recovery_report

        report = recovery_report(validation) + _own_task(validation.cohort, settings)
        if settings.what_if:
            report += changes_account(settings.what_if, validation.cohort.task, validation.changed)
        return report


def job(log: Any, source: object, task: Any, settings: Any, changed_source: object, changed: Any) -> Job:
    """Return the job of fitting ``log`` in ``task``, and of forecasting any ``changed`` one."""
    from revealed.experiments.planning.what_if import check_change
    from revealed.report.planning.changes import changes_account, task_account

    report = task_account(source, task)
    if changed:
        check_change(log, task, changed)
        report += changes_account(changed_source, task, changed)
    return Job(TASK, log, task, settings, experiments.Questions(what_if=changed), report)


def _own_task(cohort: Any, settings: Any) -> Report:
    from revealed.report.planning.changes import task_account

    return task_account(settings.task, cohort.task) if settings.task else Report()


TASK = Planning()

simulate_planning = as_function(
    TASK.simulate,
    cohorts.CohortSettings,
    "In Python, ``task`` may also be a ``FiniteMDP``, a DataFrame of moves or a Gymnasium environment. ``reward`` may\n"
    "be a DataFrame [person, term] or a file of each person's own rewards, in place of ``people`` and ``spread``.",
)
fit_planning = as_fitting(
    TASK.fit,
    estimators.FitSettings,
    "By default each person has their own reward. Where the task is too large for that, everybody shares one, and\n"
    "``fit.notes`` says so. People may switch between hidden ``intents``, each with its own reward.",
)
score_planning = as_scoring(
    TASK.score, experiments.ScoreSettings, "It scores the rewards, and the forecast under other moves."
)
validate_planning = as_function(TASK.validate, experiments.ValidationSettings)
predict_planning = as_predicting(TASK.predict)
