"""``revealed validate belief``: a fit scored against the truth, beside guesses that need no data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from revealed.agents.belief.cohort import BeliefCohort, rollout_belief
from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.core.arrays import FloatArray
from revealed.core.options import gather, share, takes
from revealed.core.progress import Progress, silent
from revealed.experiments.belief.design import parameter_scores
from revealed.experiments.belief.fitting import fit_belief
from revealed.experiments.belief.prediction import baseline_losses, log_loss
from revealed.experiments.belief.settings import (
    AgentChoice,
    FitSettings,
    Method,
    ModelChoice,
    Rows,
    TaskChoice,
    ValidationSettings,
)
from revealed.experiments.belief.simulation import make_cohort
from revealed.irl.belief.alignment import align, kernel_distance
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.parametric import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials
from revealed.logs.events import KEYS, MISSED, BeliefLog

TRUE, NEAR_WORLD, WORLD, UNIFORM, PRIOR = "true", "near world", "world", "uniform", "prior"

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
class BeliefValidation:
    """A fit scored against its cohort's truth. Only the losses are known for an agent with no parameters."""

    cohort: BeliefCohort
    fit: BeliefFit
    table: pd.DataFrame
    """One row for the fit, then one for each reference; a column for each score."""
    aligned: TabularFit | None = None
    """A tabular fit with its states in the truth's order."""
    by_parameter: pd.DataFrame | None = None
    """For a pooled fit: each parameter's ``coverage``, ``correlation``, ``error`` and ``error_prior``."""
    extras: dict[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        return str(self.table.round(4).to_string(index_names=False, na_rep=""))

    @property
    def scores(self) -> dict[str, float]:
        """The scores by name: ``mse`` is the fit's, and ``mse_near_world`` is that guess's."""
        scores = {
            f"{score}_{name}".replace(" ", "_") if row else str(score): float(value)
            for score, column in self.table.items()
            for row, (name, value) in enumerate(column.items())
            if pd.notna(value)
        }
        return scores | self.extras


@takes(ValidationSettings)
def validate_belief(
    *,
    task: TaskChoice = "random",
    discount: float | None = None,
    people: int | None = None,
    sessions: int | None = None,
    steps: int | None = None,
    missed: float = 0.0,
    agent: AgentChoice | None = None,
    lapse: float | None = None,
    policy: Path | None = None,
    states: int = 5,
    observations: int = 6,
    actions: int = 2,
    rows: Rows = "sparse",
    mismatch: float = 0.3,
    individuality: float = 0.0,
    p_high: float = 0.8,
    p_low: float = 0.2,
    switch_rate: float = 0.05,
    accuracy: float = 0.85,
    model: ModelChoice | None = None,
    rivals: str = "all",
    method: Method | str = "conditional",
    per_person: bool = False,
    max_iterations: int | None = None,
    by: str | None = None,
    segments: Literal["auto"] | int = 1,
    seed: int = 0,
    progress: Progress = silent,
) -> BeliefValidation:
    """Simulate a cohort, fit its log and score the fit. Any agent can be fitted by any model."""
    settings = gather(ValidationSettings, locals())
    cohort = make_cohort(settings, seed)
    options = share(settings, FitSettings)
    options.update(task=cohort.task, discount=None)
    fit = fit_belief(cohort.log, seed=seed, progress=progress, **options)
    result = score_belief(cohort, fit, seed=seed)
    size = settings.states, settings.observations, settings.actions
    if settings.task == "random" and cohort.models and size in PAPER_MSE:
        return replace(result, extras=result.extras | {"mse_paper": PAPER_MSE[size]})
    return result


def score_belief(cohort: BeliefCohort, fit: BeliefFit, *, seed: int = 0) -> BeliefValidation:
    """Score a fit against the truth. Losses are on new sessions of the same people.

    Args:
        cohort: What ``simulate_belief`` returned.
        fit: A fit of ``cohort.log``, by any model and under any assumptions about the task.
        seed: Fixes the new sessions.
    """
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
    rows |= {name: {"loss": loss} for name, loss in baseline_losses(fit, test).items()}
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
    by_parameter = parameter_scores(truth, fit.posterior, guess)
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
    extras = {
        f"{name}_{score}": float(value) for (name, score), value in by_parameter.stack().dropna().items()
    }
    return rows, {
        "by_parameter": by_parameter,
        "extras": {"coverage": float(by_parameter["coverage"].mean())} | extras,
    }
