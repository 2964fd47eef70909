"""``revealed validate control``: weights, regret and transfer, against the truth and beside baselines."""

from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.agents.control.cohort import ControlCohort
from revealed.agents.control.playing import Agent, Policy, random_steps
from revealed.agents.control.simulation import JUDGED_PEOPLE, JUDGED_STEPS, planner_for, regrets
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.control.simulator import Simulator
from revealed.experiments.control.settings import ScoreSettings
from revealed.experiments.control.what_if import session_totals
from revealed.experiments.correlation import column_correlations
from revealed.experiments.validation import Validation
from revealed.irl.control.expansion import Expansion
from revealed.irl.control.fit import CLONING, ControlFit
from revealed.logs.control import ControlLog

ONE_REWARD, SHORT_SIGHTED, COUNTS, FLOOR = "one reward", "no look-ahead", "feature counts", "floor"
UNCHANGED = "nothing changes"
TRANSFER_STEPS = 50_000


def feature_counts(log: ControlLog) -> pd.DataFrame:
    """Return each person's mean features in a step, indexed [person, term]."""
    table = pd.DataFrame(log.features, columns=pd.Index(log.terms, name="term"))
    return table.groupby(log.session_person.repeat(log.lengths)).mean().set_axis(log.people)


def measure(cohort: ControlCohort, fit: ControlFit, settings: ScoreSettings) -> Validation:
    """Score a fit of ``cohort.log``. docs/control.md defines the scores."""
    if not fit.people_ids.equals(cohort.log.people) or list(fit.term_names) != list(cohort.truth):
        raise ValueError("This fit is not of this cohort: their people or terms differ.")
    if not (task := cohort.task).source:
        cohort = replace(cohort, task=task.changed(settings.env, settings.features, task.options))
    truth = fit.identification.pinned(cohort.truth.to_numpy(), fit.term_names)
    known, weights = ~np.isin(fit.term_names, fit.identification.held), fit.weights.to_numpy()
    guesses = {
        fit.method: weights,
        ONE_REWARD: np.broadcast_to(weights.mean(axis=0), weights.shape),
        SHORT_SIGHTED: _short_sighted(cohort.log, fit),
        COUNTS: _from_counts(cohort),
    }
    if cohort.agent == "exact":
        guesses[FLOOR] = floor_estimates(cohort)
    table = _policy_scores(cohort, fit, guesses, settings)
    rmse = {name: np.sqrt(np.mean((each - truth)[:, known] ** 2)) for name, each in guesses.items()}
    table.insert(0, "rmse", pd.Series(rmse))

    shift = weights - fit.estimates.to_numpy()
    inside = 1.0 * ((fit.lower + shift <= truth) & (truth <= fit.upper + shift)) + 0 * fit.lower
    by_term = {
        "coverage": inside.mean(),
        "correlation": column_correlations(truth, weights),
        "error": np.abs(weights - truth).mean(axis=0),
        "error_prior": np.abs(truth).mean(axis=0),
    }
    extras = {"coverage": inside.stack().mean(), "linear": float(not fit.relative)}
    return Validation(
        cohort=cohort,
        fit=fit,
        table=table.rename_axis("estimate"),
        extras=extras | ({} if cohort.optimality is None else {"optimality": cohort.optimality}),
        by_parameter=pd.DataFrame(by_term)[known].rename_axis("parameter"),
    )


def _policy_scores(
    cohort: ControlCohort, fit: ControlFit, guesses: dict[str, FloatArray], settings: ScoreSettings
) -> pd.DataFrame:
    """Plan on each of ``guesses``, in the cohort's environment and in any changed one, and score those plans."""
    true, rng = cohort.truth.to_numpy()[:JUDGED_PEOPLE], np.random.default_rng([settings.seed, 9])
    table, design = pd.DataFrame(index=[*guesses, CLONING]), (cohort.discount, cohort.steps)
    changed = settings.changed(cohort.task)
    if not changed and (shop := cohort.task.shop_floor):
        changed = cohort.task.changed(options={"layout": shop.layout + 1 + settings.seed})

    def cloning(states: FloatArray, _: IntArray) -> FloatArray:
        return fit.cloned.plans.clone(states)

    def policies(simulator: Simulator, planner: Agent | None = None) -> list[Policy]:
        """The true people's comes first."""
        planner = planner or planner_for(simulator, true, *design, rng, cloning, settings.progress)
        return [*(planner(each[: len(true)]) for each in (true, *guesses.values())), cloning]

    best, *others = policies(cohort.task, cohort.planner)
    table["regret"] = regrets(cohort.task, others, best, len(true), *design)
    if not changed:
        return table
    best, *others = policies(changed)
    table["regret_after"] = regrets(changed, others, best, len(true), *design)
    happens, *forecasts = (
        session_totals(changed, each, len(true), cohort.steps, TRANSFER_STEPS, 0).iloc[:, 1:]
        for each in (best, *others)
    )
    logged = np.add.reduceat(cohort.log.features, cohort.log.offsets[:-1])[
        cohort.log.session_person < len(true)
    ]
    means = pd.DataFrame([each.mean() for each in forecasts], table.index)
    means.loc[UNCHANGED] = logged.mean(axis=0)
    errors = (means - happens.mean()).abs() / happens.std().replace(0, np.nan)
    return table.reindex(means.index).assign(transfer=errors.mean(axis=1))


def _short_sighted(log: ControlLog, fit: ControlFit) -> FloatArray:
    """Fit the same logit to the expected features of the next step alone."""
    plans = replace(fit.cloned.plans, values=0 * fit.cloned.plans.values)
    people = Expansion.of(replace(fit.cloned, plans=plans), log).people
    return np.asarray(people.positions @ fit.cloned.to_weights.T)


def _from_counts(cohort: ControlCohort) -> FloatArray:
    """Return people's features less those of random actions, over their variance. The truth gives them their scale."""
    chance = random_steps(cohort.task, JUDGED_STEPS, cohort.steps, np.random.default_rng(0)).features
    excess = (feature_counts(cohort.log).to_numpy() - chance.mean(axis=0)) / cohort.log.features.var(axis=0)
    return np.asarray(excess * np.sum(excess * cohort.truth.to_numpy()) / np.sum(excess**2))


def floor_estimates(cohort: ControlCohort) -> FloatArray:
    """Return the posterior means under the exact planner and the true population, with Q linear about the truth."""
    log, truth, step = cohort.log, cohort.truth.to_numpy(), 0.02
    planner = planner_for(cohort.task, truth, cohort.discount, cohort.steps, np.random.default_rng(0))
    person, changes = log.session_person.repeat(log.lengths), np.eye(len(log.terms) + 1, len(log.terms), -1)
    chances = np.log([planner(truth + step * change)(log.states, person) for change in changes])
    slopes = np.moveaxis(chances[1:] - chances[0], 0, 2) / step
    starts, weighted = log.offsets[log.person_offsets[:-1]], slopes * np.exp(chances[0] / 2)[..., None]
    information = np.array([np.einsum("eai,eaj->ij", own, own) for own in np.split(weighted, starts[1:])])
    gradient = np.add.reduceat(slopes[np.arange(len(log)), log.actions], starts)
    precision = np.diag(1 / (truth.var(axis=0) + 1e-12))
    pull = gradient - (truth - truth.mean(axis=0)) @ precision
    return np.asarray(truth + np.linalg.solve(information + precision, pull[..., None])[..., 0])
