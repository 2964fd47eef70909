"""The shopping task: clicks on types of page, and each person's weights for them (docs/shopping.md)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from revealed.agents.shopping import settings as cohorts
from revealed.core.progress import Progress, silent
from revealed.envs.planning.options import MovesOptions
from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.shopping import settings as experiments
from revealed.irl.shopping import settings as estimators
from revealed.logs.options import LogOptions
from revealed.report.page import Report
from revealed.tasks.functions import as_fitting, as_function, as_predicting, as_scoring
from revealed.tasks.task import Job, Task

if TYPE_CHECKING:
    from revealed.agents.shopping.cohort import ShoppingCohort
    from revealed.experiments.shopping.recovery import ShoppingValidation
    from revealed.irl.shopping.fit import ShoppingFit


class Shopping(Task):
    """Clicks on a site, and what each person wants from its pages."""

    name = "shopping"
    CohortSettings = cohorts.CohortSettings
    FitSettings = estimators.FitSettings
    ScoreSettings = experiments.ScoreSettings
    ValidationSettings = experiments.ValidationSettings
    Questions = experiments.Questions
    fit_module = "revealed.irl.shopping.fitting"
    estimates_name, baseline_name, compositional = "recovered weights", "visit shares", True
    fit_only = (*Task.fit_only, "goal")

    simulate: Callable[..., "ShoppingCohort"]
    fit: Callable[..., "ShoppingFit"]
    score: Callable[..., "ShoppingValidation"]
    validate: Callable[..., "ShoppingValidation"]

    def load(self, source: Any, settings: Any, reading: LogOptions | None) -> tuple[Any, ShoppingTask]:
        from revealed.logs.reading import read_shopping_log

        log = read_shopping_log(source, reading)
        if len(log.pages) < 2:
            raise ValueError(
                f"The log has only one page type, {log.pages[0]!r}, and weights compare two or more."
            )
        return log, ShoppingTask(log.pages, settings.max_views or ShoppingTask.max_views)

    def load_test(self, source: Any, fitted: Any, world: Any) -> Any:
        from revealed.logs.reading import read_test_log

        return read_test_log(source, fitted)

    def draw_cohort(self, settings: Any) -> Any:
        from revealed.agents.shopping.cohort import draw_cohort

        return draw_cohort(settings)

    def twin(self, fit: Any, people: int, seed: int) -> Any:
        from revealed.experiments.shopping.twin import make_twin

        return make_twin(fit).simulate(people, seed=seed)

    def what_if(self, fit: Any, /, *change: Any, **options: Any) -> Any:
        from revealed.experiments.shopping.twin import make_twin

        return make_twin(fit).what_if(*change, **options)

    def recover(self, fit: Any, seed: int = 0) -> Any:
        from revealed.experiments.shopping.twin import recovery_twin

        twin = recovery_twin(fit, seed).simulate(seed=seed)
        return self.score(twin, fit.refit(twin.log, seed=seed), seed=seed)

    def estimate(self, log: Any, world: Any, settings: Any) -> Any:
        from revealed.irl.shopping.fitting import estimate

        return estimate(log, world, settings)

    def compare(self, fit: Any, progress: Progress = silent) -> Any:
        from revealed.irl.shopping.fitting import compare_rewards

        if fit.held_out:
            return fit.held_out
        log, settings = fit.log, replace(fit.origin.settings, intents=len(fit.intents) if fit.intents else 1)
        return compare_rewards(log, fit.origin.world, settings, [fit.reward], progress)

    def estimator_for(self, cohort: Any, settings: Any) -> Any:
        return settings.fit_settings()

    def measure(self, cohort: Any, fit: Any, settings: Any) -> Any:
        from revealed.experiments.shopping.recovery import measure

        return measure(cohort, fit, settings)

    def owns(self, task: Any) -> bool:
        return task is None

    def baseline_features(self, log: Any, world: Any) -> Any:
        from revealed.irl.shopping.baselines import visit_shares

        return visit_shares(log)

    def nuisances(self, log: Any, unit: Any, estimates: Any) -> dict[str, Any]:
        from revealed.experiments.identity.decisiveness import decisiveness

        return {"rationality": decisiveness(log, unit)}

    def prepare(self, paths: Any, reading: LogOptions, settings: Any, questions: Any) -> Job:
        """Under the planning reward, the job is the planning task's."""
        from revealed.experiments.shopping.what_if import check_bypass, parse_what_if

        if questions.links and settings.reward != "planning":
            raise ValueError("--links belongs to the planning reward: add --reward planning.")
        if not questions.links and questions.as_settings(MovesOptions) != MovesOptions():
            raise ValueError("The options for reading the moves belong to --links, under --reward planning.")
        if settings.reward == "planning":
            return _as_planning(paths, reading, settings, questions)
        job = super().prepare(paths, reading, settings, questions)
        for change in (parse_what_if(text, job.log.pages) for text in questions.what_if or ()):
            if change.source:
                settings.require_browsing("a link's --what-if")
            if change.bypassed:
                settings.require_browsing("a bypass")
                check_bypass(change.page, job.log, settings.goal)
        return job

    def describe_fit(self, fit: Any, questions: Any, progress: Progress) -> Report:
        from revealed.report.shopping.site import site_report

        return site_report(fit, questions.what_if or (), progress)

    def describe_what_if(self, fit: Any, changes: Sequence[str], seed: int, progress: Progress) -> Report:
        from revealed.report.shopping.what_if import saved_what_if_report

        return saved_what_if_report(fit, changes, seed)

    def describe_predictions(self, fit: Any, predictions: Any) -> Report:
        from revealed.report.shopping.goal import goal_predictions

        return goal_predictions(fit, predictions.log)

    def describe_validation(self, validation: Any, settings: Any) -> Report:
        from revealed.report.shopping.recovery import recovery_report

        return recovery_report(validation)


def _as_planning(paths: Any, reading: LogOptions, settings: Any, questions: Any) -> Job:
    """Make the clicks a planning problem on the site's links (docs/planning.md)."""
    from revealed.experiments.planning.clicks import site_from_clicks
    from revealed.logs.reading import read_shopping_log
    from revealed.report.accounts import account
    from revealed.tasks import planning

    changes = questions.what_if or ()
    if len(changes) > 1 or not all(Path(each).is_file() for each in changes):
        raise ValueError(
            "Under the planning reward, --what-if takes one file of links, such as an edited copy of the moves.csv "
            "that this command writes."
        )
    clicks = read_shopping_log(paths, reading)
    site = site_from_clicks(clicks, questions.links and questions.load(questions.links, reading.encoding))
    changed = site.with_links(changes[0], encoding=reading.encoding) if changes else None
    fitting = planning.TASK.FitSettings(site.task, intents=settings.intents, **settings.sampling)
    job = planning.job(
        site.log, questions.links or "the log", site.task, fitting, changes and changes[0], changed
    )
    own = Report(files={"moves.csv": site.task.to_frame()}, cautions=site.notes)
    return job._replace(report=account(paths, clicks.source, clicks.describe()) + job.report + own)


TASK = Shopping()

simulate_shopping = as_function(
    TASK.simulate,
    cohorts.CohortSettings,
    "For labels of your own, give ``simulate_cohort`` a ``Population``.",
)
fit_shopping = as_fitting(
    TASK.fit, estimators.FitSettings, "They are weights for the types of page, and sum to 1."
)
score_shopping = as_scoring(TASK.score, experiments.ScoreSettings, "People and pages are matched by name.")
validate_shopping = as_function(TASK.validate, experiments.ValidationSettings)
predict_shopping = as_predicting(TASK.predict)
