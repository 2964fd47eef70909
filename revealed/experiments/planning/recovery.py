"""``revealed validate planning``: simulate, recover, change the moves, and score against the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from revealed.agents.planning.cohort import PlanningCohort
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.settings import MAXIMISERS
from revealed.core.arrays import FloatArray
from revealed.envs.planning.catalogue import redesign
from revealed.envs.planning.changes import Changes
from revealed.envs.planning.conversion import load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.experiments.intent_recovery import match_intents, score_intents
from revealed.experiments.planning.identity import mean_features
from revealed.experiments.planning.metrics import Scorer, correlation
from revealed.experiments.planning.settings import ScoreSettings
from revealed.experiments.planning.what_if import DRAWS, FEWEST_DRAWS, what_if_planning
from revealed.experiments.planning.world import World
from revealed.experiments.validation import Validation, parameter_scores
from revealed.irl.planning.baselines import CLONING, SHARES
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled import fit_pooled
from revealed.irl.planning.prediction import SHORT_SIGHTED, short_sighted

UNCHANGED, TRUTH = "nothing changes", "truth"
_COLUMNS = ["rmse", "correlation", "distance", "regret", "transfer", "regret_after", "return_after"]
_REGRETS = ["regret", "regret_after", "return_after"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningValidation(Validation):
    """docs/planning.md defines the columns of its ``table``."""

    suffixes: ClassVar[Mapping[str, str]] = {SHARES: "shares", CLONING: "cloning", UNCHANGED: "unchanged"}

    changed: FiniteMDP
    estimates: dict[str, pd.DataFrame]
    """The coefficients [person, term] of each estimate that has any."""
    visits: pd.DataFrame
    """Visits in a session after the change, indexed [state]: the truth, then each forecast."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.changes.describe()}"

    @cached_property
    def changes(self) -> Changes:
        """How the changed moves differ from the cohort's."""
        return Changes.between(self.cohort.task, self.changed)


def true_discount(cohort: PlanningCohort) -> float:
    """Return the median of the discounts by which people choose, which is 0 if they are short-sighted."""
    return 0.0 if cohort.agent == "short-sighted" else float(np.median(cohort.people.discounts))


def measure(cohort: PlanningCohort, fit: PlanningFit, settings: ScoreSettings) -> PlanningValidation:
    """Score a fit of ``cohort.log``: its rewards, and its forecast of what the true people do under other moves."""
    task, log, seed, counts = cohort.task, cohort.log, settings.seed, fit.baselines
    if not (
        fit.people_ids.equals(log.people)
        and fit.task.states.equals(task.states)
        and fit.task.terms == task.terms
    ):
        raise ValueError("This fit is not of this cohort: their people, states or terms differ.")
    changed = (
        redesign(task, seed=seed) if settings.what_if is None else load_task(settings.what_if, like=task)
    )
    decisions = observe(log, planner := Planner(task))
    sessions, likelihood = decisions.sessions.cut(cohort.steps), SharedLikelihood(planner, decisions)
    worlds = [World(each, sessions, task.states) for each in (planner, Planner(changed))]
    myopic = short_sighted(likelihood)
    if fit.posterior:
        model = OPTIMAL if fit.identification.noiseless else SOFT_OPTIMAL
        myopic = fit_pooled(likelihood, log, myopic, fit.identification, model=model, brief=True, seed=seed)
        myopic = replace(myopic, model=SOFT_OPTIMAL)  # its noise stands for all that it does not foresee
    fits = {fit.method: fit, SHORT_SIGHTED: replace(fit, estimate=myopic, alternatives=())}

    # Transfer: the visits after the change.
    world, forecasts = worlds[1], {}
    forecasts[TRUTH] = pd.Series(world.visits_of(cohort.people), changed.states)
    for name, each in fits.items():
        draws = DRAWS if each is fit else FEWEST_DRAWS
        answer = what_if_planning(
            replace(each, sessions=sessions), changed, draws=draws, seed=seed, progress=settings.progress
        )
        forecasts[name] = answer.visits.set_index("state")["after"]
    for name in (SHARES, CLONING):
        forecasts[name] = pd.Series(world.visits(counts.policies(name, world.planner), False), changed.states)
    forecasts[UNCHANGED] = log.table["state"].value_counts() / len(log.lengths)
    states = task.states.append(changed.states).unique()
    visits = pd.DataFrame({name: each.reindex(states, fill_value=0.0) for name, each in forecasts.items()})
    transfer = visits.sub(visits[TRUTH], axis=0).abs().sum(skipna=False) / visits[TRUTH].sum()

    # Each person's rewards, for each true intent and its match. Visit shares take people's mean features for them.
    number, true, chances = np.arange(len(log.people)), cohort.people.by_intent(), fit.intent_chances(log)
    guesses = {
        name: each.estimate.people(each.estimate.behaviour().take(number, axis=0, mode="clip")).by_intent()
        for name, each in fits.items()
    }
    guesses[SHARES] = [Planners(OPTIMAL, np.pad(mean_features(log, task), ((0, 0), (0, 2))))]
    beliefs = (
        np.ones((len(log), 1)) if chances is None else chances["chance"].to_numpy().reshape(len(log), -1)
    )
    intents = np.zeros(len(log), int) if cohort.intents is None else cohort.intents
    matches = match_intents(np.eye(len(true))[intents].T @ beliefs)[0]
    truth = np.array([fit.identification.pinned(each.coefficients, task.terms) for each in true])
    tables, values = [], []
    for people, own, match in zip(true, truth, matches, strict=True):
        matched = {name: each[min(match, len(each) - 1)] for name, each in guesses.items()}
        table, scaled = _reward_scores(cohort, fit, [Scorer(each, people) for each in worlds], own, matched)
        tables.append(table)
        values.append(scaled)
    table = pd.concat(tables).groupby(level=0).mean().reindex(pd.Index(visits.columns[1:], name="estimate"))

    def by_intent(table: Any) -> Any:
        """Return values [row, intent × term] as [intent, row, term]."""
        return np.reshape(np.asarray(table), (len(table), -1, len(task.terms))).swapaxes(0, 1)

    unit = _unit(cohort, truth, by_intent(fit.estimates)[matches])
    lower, upper = (unit * by_intent(side)[matches] for side in (fit.lower, fit.upper))
    means, errors = unit * by_intent(fit.terms[["coefficient", "standard_error"]].T).swapaxes(0, 1)
    rewards = pd.DataFrame(truth.mean(axis=1)), pd.DataFrame(means), pd.DataFrame(errors)
    discount = np.nan if fit.discount is None else fit.discount
    traits = cohort.traits[cohort.people.model.names].filter(fit.estimate.model.names)
    return PlanningValidation(
        cohort=cohort,
        fit=fit,
        changed=changed,
        table=table.assign(transfer=transfer),
        estimates={
            name: pd.DataFrame(np.hstack([each[name] for each in values]), log.people, list(cohort.truth))
            for name in guesses
        },
        visits=visits,
        extras={
            "coverage": pd.Series(((lower <= truth) & (truth <= upper))[upper > lower], dtype=float).mean(),
            "discount": discount,
            "discount_error": abs(discount - true_discount(cohort)),
            **score_intents(cohort.intents, chances, *rewards, interval=fit.interval),
        },
        by_parameter=parameter_scores(traits, fit.posterior, fit.posterior.model) if traits.size else None,
    )


def _reward_scores(
    cohort: PlanningCohort,
    fit: PlanningFit,
    scorers: list[Scorer],
    truth: FloatArray,
    guesses: dict[str, Planners],
) -> tuple[pd.DataFrame, dict[str, FloatArray]]:
    """Score ``guesses`` of one intent's ``truth`` [person, term]. Also returns their coefficients, in its units."""
    (before, after), counts = scorers, fit.baselines
    table = pd.DataFrame(np.nan, [*guesses, CLONING], _COLUMNS)
    known, estimates = ~np.isin(fit.task.terms, fit.identification.unidentified), {}
    for name, guess in guesses.items():
        estimates[name] = values = _unit(cohort, truth, guess.coefficients) * guess.coefficients
        table.loc[name, "correlation"] = correlation(truth, values)
        if name not in (SHARES, "lp") and known.sum() > (cohort.agent in MAXIMISERS):
            table.loc[name, "rmse"] = np.sqrt(np.mean((values - truth)[:, known] ** 2))
        table.loc[name, "distance"] = before.distance(guess)
        table.loc[name, _REGRETS] = [before.regret(before.best(guess))[0], *after.regret(after.best(guess))]

    # Cloning has no reward, so its log counts stand for one, and its plan is its likeliest action.
    cloned = Planners(OPTIMAL, 0 * guesses[SHARES].behaviours, partial(counts.log_weights, CLONING))
    table.loc[CLONING, "distance"] = before.distance(cloned)
    old, new = (scorer.regret(counts.likeliest(scorer.world.planner)) for scorer in scorers)
    table.loc[CLONING, _REGRETS] = [old[0], *new]
    return table, estimates


def _unit(cohort: PlanningCohort, truth: FloatArray, estimate: FloatArray) -> float:
    """Agents that maximise behave alike under any multiple of their reward, so it is compared at the truth's size."""
    if cohort.agent not in MAXIMISERS or not estimate.any():
        return 1.0
    return float(np.linalg.norm(truth) / np.linalg.norm(estimate))
