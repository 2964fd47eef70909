"""The belief task: trials with a hidden state, and how each person learns and chooses (docs/belief.md)."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revealed.agents.belief import settings as cohorts
from revealed.agents.belief.learners import BAYES, IDEAL, LATENT, name_for
from revealed.core.progress import Progress, silent
from revealed.envs.belief.experiments import EXPERIMENTS
from revealed.envs.belief.task import BeliefTask
from revealed.experiments.belief import settings as experiments
from revealed.irl.belief import settings as estimators
from revealed.logs.options import LogOptions
from revealed.report.page import Report
from revealed.report.tables import Table
from revealed.tasks.functions import as_fitting, as_function, as_predicting, as_scoring
from revealed.tasks.task import Job, Task

if TYPE_CHECKING:
    from revealed.agents.belief.cohort import BeliefCohort
    from revealed.experiments.belief.recovery import BeliefValidation
    from revealed.irl.belief.fit import BeliefFit


class Belief(Task):
    """Trials of an experiment, and what each person believes. The world is None for a bandit."""

    name = "belief"
    CohortSettings = cohorts.CohortSettings
    FitSettings = estimators.FitSettings
    ValidationSettings = experiments.ValidationSettings
    Questions = experiments.Questions
    fit_module = "revealed.irl.belief.fitting"
    fit_only = (*Task.fit_only, "method", "per_person")

    simulate: Callable[..., "BeliefCohort"]
    fit: Callable[..., "BeliefFit"]
    score: Callable[..., "BeliefValidation"]
    validate: Callable[..., "BeliefValidation"]

    def load(self, source: Any, settings: Any, reading: LogOptions | None) -> tuple[Any, Any]:
        from revealed.agents.belief.catalogue import read_columns
        from revealed.irl.belief.fit import read_for_task

        if settings.discount is not None:
            settings.check_discount(name_for(settings.chosen_model()))
        world, inputs = cohorts.fitted_task(settings.example), read_columns(settings.entrants)[0]
        layout = name if (name := str(settings.experiment)) in EXPERIMENTS else ""
        return read_for_task(source, world, reading, inputs=inputs, layout=layout), world

    def load_test(self, source: Any, fitted: Any, world: Any) -> Any:
        from revealed.irl.belief.fit import read_for_task
        from revealed.logs.reading import read_test_log

        source = read_test_log(source, fitted) if fitted.reader_state else source
        return read_for_task(source, world, inputs=fitted.inputs, layout=fitted.layout)

    def draw_cohort(self, settings: Any) -> Any:
        from revealed.agents.belief.simulation import draw_cohort

        return draw_cohort(settings)

    def twin(self, fit: Any, people: int, seed: int) -> Any:
        from revealed.experiments.belief.twins import twin

        return twin(fit, people, seed)

    def what_if(self, fit: Any, /, *change: Any, **options: Any) -> Any:
        from revealed.experiments.belief.twins import what_if

        return what_if(fit, *change, **options)

    def estimate(self, log: Any, world: Any, settings: Any) -> Any:
        from revealed.irl.belief.fitting import estimate

        return estimate(log, world, settings)

    def compare(self, fit: Any, progress: Progress = silent) -> Any:
        return fit.held_out or fit.rivals.compare(fit.log, progress)

    def estimator_for(self, cohort: Any, settings: Any) -> Any:
        return settings.as_settings(self.FitSettings, task=cohort.task, discount=None)

    def measure(self, cohort: Any, fit: Any, settings: Any) -> Any:
        from revealed.experiments.belief.recovery import PAPER_MSE, measure
        from revealed.experiments.validation import score_parameters

        if cohort.task is None:  # a bandit's twin, which has no new sessions to play
            return score_parameters(cohort, fit)
        result, task = measure(cohort, fit, settings.seed), cohort.task
        paper = cohort.models and PAPER_MSE.get((task.states, task.observations, task.actions))
        if paper and getattr(settings, "task", None) == "random":
            return replace(result, extras={**result.extras, "mse_paper": paper})
        return result

    def owns(self, task: Any) -> bool:
        name = str(task)
        is_file = Path(name).suffix.casefold() in (".json", ".pomdp")
        return isinstance(task, BeliefTask) or name in cohorts.NAMED_TASKS or is_file

    def personal_settings(self, settings: Any) -> Any:
        """Rivals are fitted only to choose the best. Learners mix too slowly for a brief run to rank people."""
        if (model := settings.chosen_model()) == LATENT:
            raise ValueError(
                "This needs named parameters for each person, and the model latent has none. Choose another model, "
                "or add believed to the task."
            )
        return replace(settings, brief=False, rivals="all" if model == cohorts.BEST else "none")

    def baseline_features(self, log: Any, world: Any) -> Any:
        """Numeric pay counts as a low or a high outcome."""
        from revealed.experiments.identity.rates import choice_rates
        from revealed.logs.pay import PayScale

        if log.detail("pay") is None:
            return choice_rates(log, log.observations.clip(0))
        return choice_rates(log, 1 * (log.pay > PayScale.of(log.pay[log.observations >= 0]).middle))

    def prepare(self, paths: Any, reading: LogOptions, settings: Any, questions: Any) -> Job:
        from revealed.experiments.belief.behaviour import found_statistics
        from revealed.experiments.belief.schedule import read_states

        found_statistics(questions.statistic)
        job = super().prepare(paths, reading, settings, questions)
        if questions.schedule:
            read_states(job.log, questions.schedule, job.world.states if job.world else job.log.arms)
        return job

    def describe_cohort(self, cohort: Any, settings: Any) -> Report:
        """If a Bayes filter plays, the summary has what an ideal observer can expect from the task's start."""
        from revealed.agents.belief.planner import optimal_value

        shares = cohort.log.to_frame()["action"].value_counts(normalize=True).sort_index()
        shares = shares.rename(index=dict(enumerate(getattr(cohort.task, "action_names", ()))))
        optimum = (
            {"optimal_value": optimal_value(cohort.task)}
            if settings.player in (BAYES, IDEAL) and not settings.experiment
            else {}
        )
        return Report(tables=[Table("Actions", shares.rename("share").reset_index())], summary=optimum)

    def describe_fit(self, fit: Any, questions: Any, progress: Progress) -> Report:
        from revealed.report.belief.fit import fit_report

        return fit_report(fit, questions, progress)

    def describe_validation(self, validation: Any, settings: Any) -> Report:
        from revealed.report.belief.recovery import recovery_report

        return recovery_report(validation, settings)


TASK = Belief()

simulate_belief = as_function(TASK.simulate, cohorts.CohortSettings)
fit_belief = as_fitting(
    TASK.fit,
    estimators.FitSettings,
    "A task is known by its rules, so ``task=cohort.task`` fits what its name would.",
)
score_belief = as_scoring(TASK.score, TASK.ScoreSettings, "Losses are on new sessions of the same people.")
validate_belief = as_function(
    TASK.validate, experiments.ValidationSettings, "Any agent can be fitted by any model."
)
predict_belief = as_predicting(TASK.predict)
