"""``revealed validate belief``: a fit scored against the truth, beside guesses that need no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from revealed.agents.belief.cohort import BeliefCohort
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.rollout import rollout_belief
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.task import BeliefTask
from revealed.experiments.validation import PRIOR, Validation, parameter_scores
from revealed.irl.baselines import surprises
from revealed.irl.belief.alignment import align, kernel_distance
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.logs.events import MISSED, BeliefLog

TRUE, NEAR_WORLD, WORLD, UNIFORM = "true", "near world", "world", "uniform"

Scores = dict[str, dict[str, float]]
"""Indexed [estimate][score]."""

PAPER_MSE = {
    (5, 3, 2): 0.078,
    (5, 6, 2): 0.017,
    (10, 6, 3): 0.029,
    (15, 12, 3): 0.035,
    (30, 15, 3): 0.112,
    (30, 20, 3): 0.041,
}
"""Table 1 by (states, observations, actions). Where it has several figures for a size, this is the best."""

_TEST_TRIALS, _TEST_STEPS = 50_000, 1_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefValidation(Validation):
    """Only the losses are known for an agent with no parameters."""

    aligned: TabularFit | None = None
    """A tabular fit with its states in the truth's order."""


def measure(cohort: BeliefCohort, fit: BeliefFit, seed: int) -> BeliefValidation:
    """Score a fit against the truth. Losses are on new sessions of the same people, which ``seed`` fixes."""
    log, task, agent = cohort.log, fit.rules.task, cohort.agent
    if not log.people.equals(fit.people_ids) or (
        task and task.emission.shape != getattr(cohort.task, "emission", task.emission).shape
    ):
        raise ValueError("This fit is not of this cohort: their people or tasks differ.")
    people, steps = len(log.people), min(int(log.lengths.max()), _TEST_STEPS)
    test = rollout_belief(
        cohort.world or cohort.task,
        agent,
        people=people,
        sessions=-(-_TEST_TRIALS // (people * steps)),
        steps=steps,
        missed=(log.actions == MISSED).mean(),
        seed=np.random.default_rng([seed, 1]),
    )
    rows: Scores = {fit.method: {}}
    parts: dict[str, Any] = {}
    if isinstance(fit, TabularFit) and cohort.models:
        rows, parts["aligned"] = _score_tables(cohort, fit, test)
    elif isinstance(agent, LearnerAgent):
        kind = type(agent.model.learner), agent.model.names
        if isinstance(fit, ParameterFit) and (type(fit.model.learner), fit.model.names) == kind:
            rows, each = _score_parameters(cohort, agent, fit, test)
            parts = {"by_parameter": each, "extras": {"coverage": float(each["coverage"].mean())}}
        true = agent.model.probabilities_at(agent.model.sequences(test), agent.values[None])[0]
        rows[TRUE] = {"loss": log_loss(true, test.actions)}
    rows[fit.method]["loss"] = log_loss(fit.replay(test)[0], test.actions)
    guesses = fit.baselines.chances(fit.sequences(test), np.full(len(test.lengths), -1))
    rows |= {name: {"loss": -np.log(own).mean()} for name, own in guesses[test.actions != MISSED].items()}
    table = pd.DataFrame(rows).T.rename_axis("estimate")
    if TRUE in rows:
        table["excess_loss"] = (table["loss"] - rows[TRUE]["loss"]).drop(TRUE)
    return BeliefValidation(cohort=cohort, fit=fit, table=table, **parts)


def fisher_error(probabilities: Callable[[float], FloatArray], log: BeliefLog) -> float:
    """Return δᵀ F δ / 2 per trial, where F is the Fisher information at the truth and δ is the error.

    ``probabilities(share)`` predicts ``log`` with the truth moved by that share of δ.
    """
    step = 1e-6
    slope = (np.sqrt(probabilities(step)) - np.sqrt(probabilities(0))) / step
    return float(2 * (slope[log.actions != MISSED] ** 2).sum(axis=1).mean())


def _score_tables(cohort: BeliefCohort, fit: TabularFit, test: BeliefLog) -> tuple[Scores, TabularFit]:
    """Score the fit and the guesses, each with its states in the truth's order. Return the fit in that order too."""
    task, log = cast(BeliefTask, cohort.task), cohort.log
    people = log.people if fit.people or cohort.models[1:] else log.people[:1]
    truths = cohort.models * (len(people) // len(cohort.models))
    visits = np.full((len(people), task.actions + 1, task.observations, task.states), 1e-9)
    owner, states = log.session_person.repeat(log.lengths) % len(people), np.asarray(cohort.beliefs, int)
    np.add.at(visits, (owner, log.actions, log.observations, states), 1)
    visits = visits[:, :-1]

    def predict(models: Sequence[BeliefModel], rules: Rules = fit.rules) -> FloatArray:
        own = dict(zip(people, models, strict=True)) if models[1:] else {}
        return replace(fit, rules=rules, model=models[0], people=own).replay(test)[0]

    def errors(estimate: TabularFit) -> tuple[dict[str, float], TabularFit]:
        aligned = estimate.relabel(align(estimate.model, BeliefModel.mean(truths), visits.sum(axis=0)))
        pairs = [
            (true, aligned.people.get(name, aligned.model)) for name, true in zip(people, truths, strict=True)
        ]
        each = [
            {
                "kernel_error": kernel_distance(true, found, own),
                "mse": ((true.transition - found.transition) ** 2).mean(),
                "emission_mse": ((true.emission - found.emission) ** 2).mean(),
            }
            for (true, found), own in zip(pairs, visits, strict=True)
        ]
        weighted = fisher_error(
            lambda share: predict([true.blend(found, share) for true, found in pairs]), test
        )
        return {**pd.DataFrame(each).mean(), "fisher_error": weighted}, aligned

    scores, aligned = errors(fit)
    rows = {fit.method: scores}
    for name, guess in BeliefModel.guesses(task).items():
        loss = log_loss(predict([guess]), test.actions)
        rows[name.replace("_", " ")] = errors(replace(fit, model=guess, people={}))[0] | {"loss": loss}
    return rows | {TRUE: {"loss": log_loss(predict(truths, Rules.of_task(task)), test.actions)}}, aligned


def _score_parameters(
    cohort: BeliefCohort, agent: LearnerAgent, fit: ParameterFit, test: BeliefLog
) -> tuple[Scores, pd.DataFrame]:
    """Score the fit and the prior's centre. Return the scores of each parameter too."""
    model, true, trials = agent.model, agent.values, agent.model.sequences(test)
    by_parameter = parameter_scores(pd.DataFrame(true, columns=model.names), fit, fit.model)
    by_parameter.loc[~true.any(axis=0), "coverage"] = np.nan  # no interval can hold a lapse of exactly 0
    held, guess = cohort.held(fit.codes()), np.tile(fit.model.values(fit.model.centre), (len(true), 1))
    columns = [name for name in held if name in fit.beliefs and name != "action"]
    columns = [name for name in columns if name.startswith("value")] or columns  # the rest have other units

    def predict(values: FloatArray) -> FloatArray:
        return np.asarray(model.probabilities_at(trials, values[None])[0])

    def errors(values: FloatArray, beliefs: Any) -> dict[str, float]:
        gaps = pd.Series([np.abs(beliefs[name] - held[name]).mean() for name in columns], dtype=float)
        weighted = fisher_error(lambda share: predict(true + share * (values - true)), test)
        return {"belief_error": gaps.mean(), "fisher_error": weighted}

    prior = errors(guess, model.trace(model.sequences(cohort.log), guess, fit.codes())[1])
    prior["loss"] = log_loss(predict(guess), test.actions)
    return {fit.method: errors(fit.estimates.to_numpy(), fit.beliefs), PRIOR: prior}, by_parameter


def log_loss(probabilities: FloatArray, actions: IntArray) -> float:
    """Return the nats per trial played; NaN if every trial was missed."""
    return float(surprises(probabilities, actions).sum() / ((actions != MISSED).sum() or np.nan))
