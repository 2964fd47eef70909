"""From a log and its task to a fitted model, with its rivals."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from revealed.agents.belief.catalogue import learner_model, read_columns, suited_models
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerModel
from revealed.agents.belief.learners import LATENT, LearnerChoice, name_for
from revealed.agents.belief.settings import BEST
from revealed.core.checks import check_count
from revealed.core.progress import silent
from revealed.envs.belief.arrays import checked_rows
from revealed.envs.belief.catalogue import has_own_filter
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.ascent import Prior, ascend
from revealed.irl.belief.conditional import FINAL_TOLERANCE, Search
from revealed.irl.belief.em import alternate
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.rivals import Rivals
from revealed.irl.belief.settings import FitSettings, obstacle_to_tables
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.estimators import run_estimator
from revealed.irl.fit import Origin
from revealed.irl.inference import sample_posterior
from revealed.irl.inference.formula import Formula
from revealed.logs.continuation import check_session_order
from revealed.logs.events import MISSED, BeliefLog

_TABLE_ITERATIONS, _MOST_STIMULI = 2_000, 50


def estimate(log: BeliefLog, world: BeliefTask | None, settings: FitSettings) -> BeliefFit:
    """Fit the model that ``settings`` name, or the task's usual one. ``world`` is None for a bandit."""
    choice, named = settings.chosen_model(), settings.named_rivals
    check_count("The number of trials that were not missed", int((log.actions != MISSED).sum()), 2)
    rules = Rules.of_task(world) if world else Rules.of_bandit(log)
    rules = rules.showing(log, read_columns(settings.entrants)[1])
    if settings.carry_over:
        check_session_order(log)
        rules = replace(rules, carry_over=True)
    _check_conditions(log, Formula.of(log, settings.by, settings.reference), rules.outcomes)
    latent_named = LATENT in (choice, *(named or ()))
    plain = replace(rules, experiment=None, examples={}).plain
    if latent_named and not plain:
        raise ValueError(
            "The model latent has no place for stimuli, closed options, trials without feedback or carry-over. "
            "Choose a learner with --model."
        )
    rivals, tabular = Rivals(rules, _learners(choice, named, rules, log), settings.seed), None
    may_win = choice == BEST and named is None and not settings.groups and plain and not rules.experiment
    if latent_named or (may_win and world and not (has_own_filter(world) or obstacle_to_tables(world))):
        tabular = fit_tables(settings, rules, log)
        rivals = replace(rivals, tables=partial(_refit_tables, tabular, settings))
    held_out = rivals.compare(log, settings.progress, whole=True) if choice == BEST else None
    name = held_out.best if held_out else name_for(choice)
    if tabular and name == LATENT:
        return replace(tabular, rivals=rivals, held_out=held_out)
    model = rivals.learners[name]
    posterior = sample_posterior(model, log, max_iterations=settings.max_iterations, **settings.sampling)
    return ParameterFit(
        rules=rules,
        method="pooled",
        interval=posterior.interval,
        model=model,
        posterior=posterior,
        rivals=rivals,
        held_out=held_out,
        converged=posterior.converged,
        stop_reason=posterior.stop_reason,
        notes=[] if rules.stimuli or rules.experiment else _unread_stimuli(log, posterior.formula.labels),
    )


def _check_conditions(log: BeliefLog, formula: Formula, outcomes: Collection[str]) -> None:
    """A label sets the parameters by which its own trial is chosen, so it must be known by then."""
    for name in formula.labels:
        changing = log.label_changes(name)[1]
        if name in outcomes or (changing and not _beyond_outcome(log, log.event_labels(name))):
            raise ValueError(
                f"by takes what is known before a choice, and {name!r} follows from it or its outcome."
            )


def _beyond_outcome(log: BeliefLog, column: pd.Series) -> bool:
    """Whether ``column`` [event] says more than each trial's action and observation do."""
    played = log.actions != MISSED
    return bool(column[played].groupby([log.actions[played], log.observations[played]]).nunique().max() > 1)


def _unread_stimuli(log: BeliefLog, used: Collection[str]) -> list[str]:
    """Name the labels that look like stimuli: they have few values, often change, and are not just the outcome."""
    found = [
        repr(name)
        for name, column in log.table[log.labels].items()
        if name not in used
        and 1 < column.nunique() <= min(_MOST_STIMULI, column.count() / 3)
        and ((column != column.shift()) & column.notna() & (log.positions > 0)).mean() > 0.25
        and _beyond_outcome(log, column)
    ]
    note = (
        f"No model reads {' or '.join(found)}, whose values change from trial to trial. If that is what was "
        "shown before the choice, give --stimulus-column, so that each stimulus is learned about apart."
    )
    return [note] * bool(found)


def fit_tables(settings: FitSettings, rules: Rules, log: BeliefLog) -> TabularFit:
    """Fit the sampled-latent agent's tables by the settings' method, and with ``per_person`` each person's too."""
    # BLAS only slows matrices this small, and its rounding would depend on the number of threads.
    with threadpool_limits(1, "blas"):
        return _fit_tables(settings, rules, log)


def _fit_tables(settings: FitSettings, rules: Rules, log: BeliefLog) -> TabularFit:
    task, method, trials = rules.task, settings.method, rules.trials(log)
    assert task
    made = partial(TabularFit, origin=Origin(log), rules=rules, method=method)
    cap, rng = settings.max_iterations or _TABLE_ITERATIONS, np.random.default_rng(settings.seed)
    if method == "conditional":
        shared, details = Search(task, trials, cap, rng).from_both_starts(settings.progress)
    elif method == "em":
        shared, details = alternate(task, trials, BeliefModel.near_world(task), cap, settings.progress), {}
    else:
        return made(
            model=_checked_tables(method, run_estimator(method, method, log, task, settings.seed), task)
        )
    ends = dict.fromkeys(log.people if settings.per_person else (), shared)
    for number, person in enumerate(ends):
        own = trials.take(np.array([number]))
        if (own["choice"] != MISSED).sum() > 1:
            if method == "em":
                ends[person] = alternate(task, own, shared.model, cap)
            else:
                search = Search(task, own, cap, rng)
                ends[person] = search.finish(search.from_centre(shared.model)[0])
        settings.progress("Fitting each person", number + 1, len(ends))
    reason = f"the likelihood settled after {shared.iterations} iterations on the whole log"
    if stuck := next((end for end in (shared, *ends.values()) if not end.converged), None):
        reason = (
            f"reached the cap of {cap:,} iterations" if stuck.iterations >= cap else "the line search failed"
        )
    people = {person: end.model for person, end in ends.items()}
    return made(model=shared.model, people=people, details=details, converged=not stuck, stop_reason=reason)


def _refit_tables(fit: TabularFit, settings: FitSettings, log: BeliefLog) -> TabularFit:
    """Fit the shared tables to ``log``, a part of the fitted one. The default method keeps the prior that it chose.

    From the uniform start it begins halfway to the fit, which keeps the labels of the states and little else.
    """
    if fit.method != "conditional":
        return fit_tables(replace(settings, per_person=False, progress=silent), fit.rules, log)
    if fit.details["start"] == "world":
        start = centre = BeliefModel.near_world(fit.task)
    else:
        start = fit.model.blend(centre := BeliefModel.uniform(fit.task), 0.5)
    prior, cap = Prior(centre, fit.details["prior_strength"]), settings.max_iterations or _TABLE_ITERATIONS
    end = ascend(fit.task, fit.sequences(log), start, prior, 10 * FINAL_TOLERANCE, cap)
    return replace(fit, origin=Origin(log), model=end.model, people={})


def _checked_tables(name: str, result: object, task: BeliefTask) -> BeliefModel:
    """Return what a user's estimator gave: the believed ``transition`` and ``emission``, shaped as the task's."""
    if not hasattr(result, "transition") or not hasattr(result, "emission"):
        raise ValueError(f"{name} must return a revealed.BeliefModel, not {type(result).__name__}.")
    return BeliefModel(
        checked_rows(f"{name}'s transition", result.transition, task.transition.shape),
        checked_rows(f"{name}'s emission", result.emission, task.emission.shape),
    )


def _learners(
    choice: LearnerChoice, rivals: list[str] | None, rules: Rules, log: BeliefLog
) -> dict[str, LearnerModel]:
    """Return the learners to compare, the chosen one first. With no ``rivals`` named, all that suit the task enter."""
    models = [learner_model(name, rules) for name in (choice, *(rivals or ())) if name not in (LATENT, BEST)]
    for model in models:
        model.check(log)
    if rivals is None:
        kinds = {type(model.learner) for model in models}
        models += [model for model in suited_models(rules) if type(model.learner) not in kinds]
    if choice == BEST and not models:
        raise ValueError("The model best needs rivals to choose among.")
    return {model.name: model for model in models}
