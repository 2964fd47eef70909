"""``revealed validate belief``: a fit scored against the truth, beside guesses that need no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.cohort import BeliefCohort, rollout_belief
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.validation import PRIOR, Validation, parameter_scores
from revealed.irl.baselines import surprises
from revealed.irl.belief.alignment import align, kernel_distance
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials
from revealed.logs.events import KEYS, MISSED, BeliefLog

TRUE, NEAR_WORLD, WORLD, UNIFORM = "true", "near world", "world", "uniform"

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
    log = cohort.log
    task = fit.rules.task
    if not log.people.equals(fit.log.people) or (task and cohort.task.emission.shape != task.emission.shape):
        raise ValueError("This fit is not of this cohort: their people or tasks differ.")
    people, steps = len(log.people), min(int(log.lengths.max()), _TEST_STEPS)
    sessions, missed = -(-_TEST_TRIALS // (people * steps)), float((log.actions == MISSED).mean())
    rng = np.random.default_rng([seed, 1])
    test = rollout_belief(
        cohort.task, cohort.agent, people=people, sessions=sessions, steps=steps, missed=missed, seed=rng
    )
    names = test.table["session"].cat.rename_categories(lambda name: f"new {name}")
    test = BeliefLog(test.table.assign(session=names))  # or they would continue the fitted sessions
    rows: dict[str, dict[str, float]] = {fit.method: {}}
    parts: dict[str, Any] = {}
    agent = cohort.agent
    if isinstance(fit, TabularFit) and cohort.models:
        rows, parts = _score_tables(cohort, fit, test)
    elif isinstance(agent, LearnerAgent):
        if (
            isinstance(fit, ParameterFit)
            and type(fit.model.learner) is type(agent.model.learner)
            and fit.model.names == agent.model.names
        ):
            rows, parts = _score_parameters(cohort, agent, fit, test)
        rows[TRUE] = {"loss": log_loss(agent.replay(test)[0], test.actions)}
    rows[fit.method]["loss"] = log_loss(fit.replay(test)[0], test.actions)
    guesses = fit.baselines.chances(fit.sequences(test), np.full(len(test.lengths), -1))[
        test.actions != MISSED
    ]
    rows |= {name: {"loss": -np.log(chances).mean()} for name, chances in guesses.items()}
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


def _score_tables(
    cohort: BeliefCohort, fit: TabularFit, test: BeliefLog
) -> tuple[dict[str, Any], dict[str, Any]]:
    task, log = cohort.task, cohort.log
    names = list(log.people) if fit.people or cohort.models[1:] else [""]
    truths = [cohort.models[number % len(cohort.models)] for number in range(len(names))]
    owner = np.repeat(log.session_person, log.lengths) % len(names)
    visits = np.zeros((len(names), task.actions * task.observations + 1, task.states))
    np.add.at(visits, (owner, Trials.of(log, task).symbols, np.asarray(cohort.beliefs, dtype=int)), 1)
    visits = visits[:, :-1].reshape(len(names), task.actions, task.observations, task.states) + 1e-9
    typical = BeliefModel.mean(truths)

    def as_fit(models: Sequence[BeliefModel]) -> TabularFit:
        return replace(
            fit, model=models[0], people=dict(zip(names, models, strict=True)) if names[1:] else {}
        )

    def errors(estimate: TabularFit) -> tuple[dict[str, float], TabularFit]:
        aligned = estimate.relabel(align(estimate.model, typical, visits.sum(axis=0)))
        pairs = [(true, aligned.model_of(name)) for name, true in zip(names, truths, strict=True)]
        each = [
            {
                "kernel_error": kernel_distance(true.kernel(), found.kernel(), own),
                "mse": ((true.transition - found.transition) ** 2).mean(),
                "emission_mse": ((true.emission - found.emission) ** 2).mean(),
            }
            for (true, found), own in zip(pairs, visits, strict=True)
        ]
        weighted = fisher_error(
            lambda part: as_fit([t.blend(f, part) for t, f in pairs]).replay(test)[0], test
        )
        return pd.DataFrame(each).mean().to_dict() | {"fisher_error": weighted}, aligned

    scores, aligned = errors(fit)
    rows = {fit.method: scores}
    guesses = BeliefModel.near_world(task), BeliefModel.of_world(task), BeliefModel.uniform(task)
    for name, guess in zip((NEAR_WORLD, WORLD, UNIFORM), guesses, strict=True):
        estimate = replace(fit, model=guess, people={})
        rows[name] = errors(estimate)[0] | {"loss": log_loss(estimate.replay(test)[0], test.actions)}
    rows[TRUE] = {
        "loss": log_loss(replace(as_fit(truths), rules=Rules.of_task(task)).replay(test)[0], test.actions)
    }
    return rows, {"aligned": aligned}


def _score_parameters(
    cohort: BeliefCohort, agent: LearnerAgent, fit: ParameterFit, test: BeliefLog
) -> tuple[dict[str, Any], dict[str, Any]]:
    model = agent.model
    truth = agent.parameters.reindex(columns=fit.model.names, fill_value=0.0)[: len(test.people)]
    true, guess = truth.to_numpy(), np.tile(fit.model.values(fit.model.centre), (len(truth), 1))
    by_parameter = parameter_scores(truth, fit, fit.model)
    by_parameter.loc[~truth.any(), "coverage"] = np.nan  # no interval can hold a lapse of exactly 0
    sequences, held = model.sequences(test), agent.replay(cohort.log, fit.codes())[1]
    columns = [name for name in fit.beliefs.columns[len(KEYS) + 1 :] if name in held]
    columns = [name for name in columns if name.startswith("value")] or columns  # the rest have other units

    def predict(values: FloatArray) -> FloatArray:
        return np.asarray(model.probabilities_at(sequences, values[None])[0])

    def errors(values: FloatArray, beliefs: Any) -> dict[str, float]:
        gaps = [np.abs(np.asarray(beliefs[name]) - held[name]).mean() for name in columns]
        weighted = fisher_error(lambda part: predict(true + part * (values - true)), test)
        return {"belief_error": float(np.mean(gaps)) if gaps else np.nan, "fisher_error": weighted}

    rows = {
        fit.method: errors(fit.estimates.to_numpy(), fit.beliefs),
        PRIOR: errors(guess, model.trace(model.sequences(cohort.log), guess, fit.codes())[1]),
    }
    rows[PRIOR]["loss"] = log_loss(predict(guess), test.actions)
    return rows, {
        "by_parameter": by_parameter,
        "extras": {"coverage": float(by_parameter["coverage"].mean())},
    }


def log_loss(probabilities: FloatArray, actions: IntArray) -> float:
    """Return the nats per trial played; NaN if every trial was missed."""
    return float(surprises(probabilities, actions).sum() / ((actions != MISSED).sum() or np.nan))
