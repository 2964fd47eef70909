"""From a log and its task to a fitted model, with its rivals."""

from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from revealed.agents.belief.catalogue import learner_model, suited_models
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import LATENT, LearnerChoice, name_for
from revealed.agents.belief.settings import BEST
from revealed.core.checks import check_count
from revealed.core.progress import Progress, silent
from revealed.envs.belief.catalogue import has_own_filter
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.conditional import fit_conditional, refit
from revealed.irl.belief.contest import ModelComparison
from revealed.irl.belief.em import fit_em
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.settings import FitSettings, obstacle_to_tables
from revealed.irl.belief.tabular import TabularFit, fit_with
from revealed.irl.inference import sample_posterior
from revealed.logs.events import MISSED, BeliefLog

_TABLE_ITERATIONS = 2_000


def estimate(trials: BeliefLog, world: BeliefTask | None, settings: FitSettings) -> BeliefFit:
    """Fit the model that ``settings`` name, or the task's usual one. ``world`` is None for a bandit."""
    choice, seed, progress = settings.model_for(settings.example), settings.seed, settings.progress
    if settings.discount is not None and not settings.plans(name_for(choice), settings.example):
        settings.refuse_discount(name_for(choice))
    check_count("The number of trials that were not missed", int((trials.actions != MISSED).sum()), 2)
    rules = Rules.of_task(world) if world else Rules.of_bandit(trials)
    learners = _entrants(choice, settings, rules, trials)
    contest, tabular = ModelComparison(trials, rules, learners, seed=seed, whole=choice == BEST), None
    if world and _enters_tables(choice, settings, world):
        tabular = fit_tables(settings, world, seed, trials, progress=progress)
        again = partial(fit_tables, replace(settings, per_person=False), world, seed)
        conditional = partial(refit, tabular, settings.max_iterations or _TABLE_ITERATIONS)
        contest.tables = conditional if settings.method == "conditional" else again
    name = contest.result(progress).best if choice == BEST else name_for(choice)
    if tabular and name == LATENT:
        return replace(tabular, contest=contest)
    chosen = next(learner for learner in learners if learner.name == name)
    posterior = sample_posterior(chosen, trials, max_iterations=settings.max_iterations, **settings.sampling)
    return ParameterFit(
        rules=rules,
        method="pooled",
        model=chosen,
        posterior=posterior,
        contest=contest,
        converged=posterior.converged,
        stop_reason=posterior.stop_reason,
    )


def fit_tables(
    settings: FitSettings, task: BeliefTask, seed: int, log: BeliefLog, *, progress: Progress = silent
) -> TabularFit:
    """Fit the sampled-latent agent's tables by the settings' method."""
    if settings.method not in ("conditional", "em"):
        return fit_with(settings.method, log, task, seed)
    estimator = fit_em if settings.method == "em" else partial(fit_conditional, seed=seed)
    iterations = settings.max_iterations or _TABLE_ITERATIONS
    # BLAS only slows matrices this small, and its rounding would depend on the number of threads.
    with threadpool_limits(1, "blas"):
        return estimator(
            log, task, per_person=settings.per_person, max_iterations=iterations, progress=progress
        )


def _entrants(
    choice: LearnerChoice, settings: FitSettings, rules: Rules, log: BeliefLog
) -> tuple[LearnerModel, ...]:
    """Return the learners to compare, the chosen one first."""
    named = [name for name in (choice, *(settings.named_rivals or ())) if name not in (LATENT, BEST)]
    models = [learner_model(name, rules) for name in named]
    for model in models:
        model.check(log)
    if settings.named_rivals is None:
        kinds = {type(model.learner) for model in models}
        models += [model for model in suited_models(rules) if type(model.learner) not in kinds]
    if choice == BEST and not models:
        raise ValueError("The model best needs rivals to choose among.")
    return tuple({model.name: model for model in models}.values())


def _enters_tables(choice: LearnerChoice, settings: FitSettings, task: BeliefTask) -> bool:
    if choice == BEST and settings.named_rivals is None:
        return not (has_own_filter(task) or obstacle_to_tables(task) or settings.groups)
    return choice == LATENT or LATENT in (settings.named_rivals or ())
