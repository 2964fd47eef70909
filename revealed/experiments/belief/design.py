"""What a design can tell: recovery of parameters and of models, on a log's own schedule and fitted population."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from revealed.agents.belief.cohort import BeliefCohort, played_cohort
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.agents.belief.protocol import BeliefAgent
from revealed.core.progress import Progress, silent
from revealed.experiments.belief.schedule import Schedule, first_trials
from revealed.experiments.validation import parameter_scores
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.fitting import fit_tables
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.settings import FitSettings
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.inference import sample_posterior

MOST_MODELS = 4
"""The confusion matrix has the fitted model and its nearest rivals, since its cost grows with the square."""
MOST_TRIALS = 200_000
"""It fits every model to every copy, so a longer log is copied only for its first people."""


def recover_parameters(
    fit: BeliefFit, *, schedule: str | None = None, seed: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Draw new people from the fitted population, play the log's own schedule, and fit them.

    Returns ``recovery.csv``: each parameter's ``coverage`` by 90% intervals, its ``correlation`` with the truth, its
    mean absolute ``error``, and ``error_prior``, the error of giving everybody the prior's centre.

    Args:
        fit: What ``fit_belief`` returned for a model with named parameters.
        schedule: A column of the log with each trial's best arm or hidden state. Without it, they are inferred.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    if not isinstance(fit, ParameterFit):
        raise ValueError(
            "The model latent has no named parameters to recover. Use `revealed validate belief`."
        )
    plan, rng = Schedule.of(fit.log, fit.rules, schedule), np.random.default_rng([seed, 2])
    agent = fit.agent(len(fit.log.people), rng)
    posterior = sample_posterior(
        fit.model, plan.play(agent, plan.draw_states(rng), rng), seed=seed, progress=progress
    )
    return parameter_scores(agent.parameters, posterior, fit.model).reset_index()


def recover_models(
    fit: BeliefFit, *, schedule: str | None = None, seed: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Simulate the log again from the fitted model and from its nearest rivals, and compare them on each copy.

    Each rival's people are drawn from its own population, as fitted to the log. Returns ``confusion.csv``: the
    ``simulated`` model, the ``winner`` on its copy, whether that win is ``clear``, and under each model's name the
    share of people for whom it is the best. A copy has the log's first 200,000 trials or so.

    Args:
        fit: What ``fit_belief`` returned.
        schedule: A column of the log with each trial's best arm or hidden state. Without it, they are inferred.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    fit.compare(progress)
    comparison, contest = fit.comparison, fit.contest
    assert contest
    models = {model.name: model for model in contest.learners}
    names = [fit.name, *(name for name in comparison.losses.index if name in models and name != fit.name)][
        :MOST_MODELS
    ]
    contest = replace(contest, learners=tuple(models[name] for name in names if name in models), tables=None)
    if isinstance(fit, TabularFit):
        contest.tables = partial(fit_tables, FitSettings(task=fit.task, method=fit.method), fit.task, seed)
    log = first_trials(fit.log, MOST_TRIALS, MOST_TRIALS)
    plan, rng, rows = Schedule.of(log, fit.rules, schedule), np.random.default_rng([seed, 3]), []
    for done, name in enumerate(names if names[1:] else ()):
        progress("Recovering models", done, len(names))
        agent: BeliefAgent = fit.agent(len(log.people), rng)
        if name != fit.name:
            values = models[name].values(comparison.posteriors[name].new_people(len(log.people), rng))
            agent = LearnerAgent(models[name], pd.DataFrame(values, columns=models[name].names))
        result = replace(contest, log=plan.play(agent, plan.draw_states(rng), rng)).result()
        winner, second = result.losses[names].sort_values().index[:2]
        shares = result.nats[names].idxmin(axis=1).value_counts(normalize=True).reindex(names, fill_value=0.0)
        rows.append([name, winner, result.beats(winner, second), *shares])
    progress("Recovering models", len(names), len(names))
    return pd.DataFrame(rows, columns=["simulated", "winner", "clear", *names])


def twin_cohort(fit: BeliefFit, people: int, seed: int) -> BeliefCohort:
    """Let new ``people`` from the fitted population play the task, in sessions like the log's usual ones."""
    outline, rng = fit.outline, np.random.default_rng(seed)
    sessions, steps = (
        round(np.median(sizes)) for sizes in (np.diff(outline.person_offsets), outline.lengths)
    )
    return played_cohort(fit.task, fit.agent(people, rng), people, sessions, steps, 0, rng)
