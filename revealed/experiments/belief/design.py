"""What a design can tell: recovery of parameters and of models, on a log's own schedule and fitted population."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners import LATENT
from revealed.core.progress import Progress, silent
from revealed.experiments.belief.schedule import Schedule, first_trials
from revealed.experiments.belief.twins import yoked_twin
from revealed.experiments.validation import parameter_scores
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.fitting import fit_tables
from revealed.irl.belief.settings import FitSettings
from revealed.irl.inference import sample_posterior

MOST_MODELS = 4
"""The confusion matrix has the fitted model and its nearest rivals, since its cost grows with the square."""
MOST_TRIALS = 200_000
"""It fits every model to every copy, so a longer log is copied only for its first people."""


def recover_parameters(
    fit: BeliefFit, *, schedule: str | None = None, seed: int = 0, progress: Progress = silent
) -> pd.DataFrame:
    """Draw new people from the fitted population, play the log's own schedule, and fit them.

    Returns ``recovery.csv``: each parameter's ``coverage`` by its intervals, its ``correlation`` with the truth, its
    mean absolute ``error``, and ``error_prior``, the error of giving everybody the prior's centre.

    Args:
        fit: What ``fit_belief`` returned for a model with named parameters.
        schedule: A column of the log with each trial's best arm or hidden state. Without it, they are inferred.
        seed: Fixes every random draw.
        progress: Called with the name of a stage, the work done in it and its total.
    """
    if fit.posterior is None:
        raise ValueError(
            "The model latent has no named parameters to recover. Use `revealed validate belief`."
        )
    design, model = Schedule.of(fit.log, fit.rules, schedule), fit.posterior.model
    cohort = yoked_twin(fit, design, np.random.default_rng([seed, 2]))
    posterior = sample_posterior(model, cohort.log, interval=fit.interval, seed=seed, progress=progress)
    return parameter_scores(cohort.truth, posterior, model).reset_index()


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
    log, rivals = first_trials(fit.log, MOST_TRIALS, MOST_TRIALS), fit.rivals
    assert rivals
    fit.compare(progress)
    nearest = [name for name in fit.comparison.losses.index if name in rivals.learners and name != fit.name]
    names = [fit.name, *nearest][:MOST_MODELS]
    learners = {name: rivals.learners[name] for name in names if name != LATENT}
    tables = (
        None
        if fit.posterior
        else partial(fit_tables, FitSettings(task=fit.task, method=fit.method, seed=seed), fit.rules)
    )
    rivals = replace(rivals, learners=learners, tables=tables)
    plan, rng, rows = Schedule.of(log, fit.rules, schedule), np.random.default_rng([seed, 3]), []
    for done, name in enumerate(names if nearest else ()):
        progress("Recovering models", done, len(names))
        if name == fit.name:
            agent = fit.agent(len(log.people), rng)
        else:
            agent = LearnerAgent.of(
                learners[name], fit.comparison.posteriors[name].new_people(len(log.people), rng)
            )
        # A gap varies far more between copies than between fits of one copy.
        result = rivals.compare(plan.play(agent, rng), whole=fit.held_out is not None, sharpen=False)
        winner, second = result.losses[names].sort_values().index[:2]
        shares = result.nats[names].idxmin(axis=1).value_counts(normalize=True).reindex(names, fill_value=0.0)
        rows.append([name, winner, result.beats(winner, second), *shares])
    progress("Recovering models", len(names), len(names))
    return pd.DataFrame(rows, columns=["simulated", "winner", "clear", *names])
