"""``revealed validate planning``: simulate, recover, change the moves, and score against the truth."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from revealed.agents.planning.cohort import PlanningCohort, Policies
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.settings import MAXIMISERS
from revealed.core.arrays import FloatArray
from revealed.envs.planning.catalogue import redesign
from revealed.envs.planning.changes import Changes
from revealed.envs.planning.conversion import load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.experiments.planning import metrics
from revealed.experiments.planning.settings import ScoreSettings
from revealed.experiments.planning.what_if import DRAWS, FEWEST_DRAWS, what_if_planning
from revealed.experiments.planning.world import Guess, World
from revealed.experiments.validation import Validation
from revealed.irl.planning.baselines import CLONING, SHARES, likeliest
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled import fit_pooled
from revealed.irl.planning.prediction import SHORT_SIGHTED, short_sighted

UNCHANGED, TRUTH = "nothing changes", "truth"
_COLUMNS = ["rmse", "correlation", "distance", "regret", "transfer", "regret_after", "return_after"]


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
    return 0.0 if cohort.people.agent == "short-sighted" else float(np.median(cohort.people.discounts))


def measure(cohort: PlanningCohort, fit: PlanningFit, settings: ScoreSettings) -> PlanningValidation:
    """Score a fit of ``cohort.log``: its rewards, and its forecast of what the true people do under other moves."""
    what_if, seed, progress = settings.what_if, settings.seed, settings.progress
    task, log, truth = cohort.task, cohort.log, cohort.people.coefficients
    if (
        not (fit.outline.people.equals(log.people) and fit.task.states.equals(task.states))
        or fit.task.terms != task.terms
    ):
        raise ValueError("This fit is not of this cohort: their people, states or terms differ.")
    changed = redesign(task, seed=seed) if what_if is None else load_task(what_if, like=task)
    before, after = World(cohort, task), World(cohort, changed)
    decisions = observe(log, before.planner)
    likelihood = SharedLikelihood(before.planner, decisions)
    myopic = short_sighted(likelihood)
    if fit.posterior is not None:
        myopic = fit_pooled(likelihood, log, myopic, fit.identification, brief=True, seed=seed)
    fits = {fit.method: fit, SHORT_SIGHTED: replace(fit, estimate=myopic, alternatives=())}

    coefficients = {name: np.broadcast_to(each.estimate.rewards, truth.shape) for name, each in fits.items()}
    shares = pd.DataFrame(task.features[decisions.choice].toarray()).groupby(decisions.person).mean()
    coefficients[SHARES] = shares.reindex(range(len(truth)), fill_value=0.0).to_numpy()
    cloned = fit.baselines.log_weights(task)[CLONING]
    guesses: dict[str, Guess] = {
        name: _guess(each.estimate, coefficients[name]) for name, each in fits.items()
    }
    guesses[SHARES] = _guess(RewardEstimate(coefficients=truth[0] * 0, discount=0), coefficients[SHARES])
    guesses[CLONING] = lambda *_: (cloned, 0.0)

    def policies(world: World, name: str) -> Policies:
        if name != CLONING:
            return world.optimal(guesses[name])
        policy = likeliest(world.task, fit.baselines.policy(CLONING, world.planner, world.goal))
        return lambda _: policy

    forecasts = {TRUTH: after.true_visits()}
    for name, each in fits.items():
        answer = what_if_planning(
            each,
            changed,
            steps=cohort.steps,
            draws=DRAWS if each is fit else FEWEST_DRAWS,
            seed=seed,
            progress=progress,
        )
        forecasts[name] = answer.visits.set_index("state")["after"]
    for name in (SHARES, CLONING):
        forecasts[name] = after.visits(fit.baselines.policy(name, after.planner, after.goal))
    forecasts[UNCHANGED] = log.table["state"].value_counts() / len(log.lengths)
    states = task.states.append(changed.states).unique()
    visits = pd.DataFrame({name: each.reindex(states, fill_value=0.0) for name, each in forecasts.items()})

    table = pd.DataFrame(np.nan, pd.Index(visits.columns[1:], name="estimate"), _COLUMNS)
    table["transfer"] = [metrics.transfer_error(visits[TRUTH], visits[name]) for name in table.index]
    known = ~np.isin(task.terms, fit.identification.unidentified)
    truth = fit.identification.pinned(truth, task.terms)
    units = {name: _unit(cohort, truth, values) for name, values in coefficients.items()}
    coefficients = {name: units[name] * values for name, values in coefficients.items()}
    for name, values in coefficients.items():
        table.loc[name, "correlation"] = metrics.correlation(truth, values)
        if name in fits and name != "lp" and known.sum() > (cohort.people.agent in MAXIMISERS):
            table.loc[name, "rmse"] = np.sqrt(np.mean((values - truth)[:, known] ** 2))
    for name, guess in guesses.items():
        table.loc[name, ["distance", "regret"]] = (
            before.distance(guess),
            before.regret(policies(before, name))[0],
        )
        table.loc[name, ["regret_after", "return_after"]] = after.regret(policies(after, name))
    lower, upper = (units[fit.method] * side.to_numpy() for side in (fit.lower, fit.upper))
    inside = ((lower <= truth) & (truth <= upper))[upper > lower]
    discount = np.nan if fit.discount is None else fit.discount
    return PlanningValidation(
        cohort=cohort,
        fit=fit,
        changed=changed,
        table=table,
        estimates={
            name: pd.DataFrame(values, log.people, task.terms) for name, values in coefficients.items()
        },
        visits=visits,
        extras={
            "coverage": float(inside.mean()) if len(inside) else np.nan,
            "discount": discount,
            "discount_error": abs(discount - true_discount(cohort)),
        },
    )


def _unit(cohort: PlanningCohort, truth: FloatArray, estimate: FloatArray) -> float:
    """Agents that maximise behave alike under any multiple of their reward, so it is compared at the truth's size."""
    if cohort.people.agent not in MAXIMISERS or not estimate.any():
        return 1.0
    return float(np.linalg.norm(truth) / np.linalg.norm(estimate))


def _guess(estimate: RewardEstimate, coefficients: FloatArray) -> Guess:
    discounts = np.broadcast_to(estimate.behaviour()[:, -2], len(coefficients))

    def guess(task: FiniteMDP, person: int) -> tuple[FloatArray, float]:
        return task.features @ coefficients[person] + estimate.extra_reward(task), discounts[person]

    return guess
