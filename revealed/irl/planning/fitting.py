"""From a log and a task to rewards, by the method asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar

from revealed.agents.extras import require
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError, Planner
from revealed.core.plugins import is_plugin
from revealed.core.progress import Progress
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.estimators import aligned, run_estimator
from revealed.irl.fit import Fit
from revealed.irl.planning.baselines import ChoiceCounts
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.identification import identify_terms
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.noise import allow_for_no_noise
from revealed.irl.planning.pooled import fit_pooled, obstacle_to_pooling
from revealed.irl.planning.scoring import QUICK_WORK, first_point
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.shared import SharedResult, fit_shared
from revealed.logs.planning import PlanningLog

_MOST_KINDS = 300
"""The neural method estimates the discount with a free reward for each kind of move, up to this many."""
_SOME_DISCOUNTS = (0.0, 0.5, 0.8, 0.95)


def estimate(log: PlanningLog, task: FiniteMDP, settings: FitSettings) -> PlanningFit:
    """Estimate what people are after, from how they move through ``task``."""
    planner, method, seed, progress = Planner(task), settings.method, settings.seed, settings.progress
    task.check_features()
    decisions = observe(log, planner)
    likelihood, notes = SharedLikelihood(planner, decisions), list(decisions.notes)
    name: str = "shared" if method == "maxent" else method
    if settings.pools:
        if not (obstacle := obstacle_to_pooling(likelihood)):
            name = "pooled"
        elif settings.groups:
            raise ValueError(f"by and segments need each person's own reward, but {obstacle}.")
        else:
            notes.append(f"One reward was fitted for everybody, since {obstacle}.")

    if is_plugin(method):
        returned = run_estimator(method, method, log, task, seed)
        if isinstance(returned, PlanningFit) and returned.people_ids.equals(log.people):
            return replace(returned, method=method)
        result = _own_estimate(returned, likelihood, log, settings)
        if settings.discount is None:
            notes.append(f"{method} gives no discount, so it is the one that best suits its mean reward.")
    elif settings.needs_discount:
        result = _without_likelihood(likelihood, settings, seed, progress)
    elif method == "neural":
        result = _neural(likelihood, settings, seed, progress)
    else:
        result = fit_shared(likelihood, settings.discount, progress)
        if settings.pools and likelihood.work <= QUICK_WORK:
            result = allow_for_no_noise(likelihood, result, log if name == "pooled" else None, seed)
        if name == "pooled":
            if not result.estimate.converged:
                notes.append("The shared fit, which settles what is identified, stopped short of a maximum.")
            result = _pooled(likelihood, log, result, settings, seed, progress)
    return PlanningFit(
        method=name,
        planner=planner,
        estimate=result.estimate,
        alternatives=result.alternatives,
        identification=replace(result.identification, unbounded=result.unbounded(planner.task.terms)),
        profile=result.profile,
        scales=likelihood.scales,
        sessions=decisions.sessions,
        baselines=ChoiceCounts.of(planner, decisions),
        notes=notes,
    )


def _own_estimate(
    returned: Any, likelihood: SharedLikelihood, log: PlanningLog, settings: FitSettings
) -> SharedResult:
    """Take what a user's estimator returned: rewards for each person, one row for everybody, or a fit."""
    table = returned.estimates if isinstance(returned, Fit) else returned
    table = table.to_frame().T if isinstance(table, pd.Series) else table
    if shared := isinstance(table, pd.DataFrame) and len(table) == 1:
        table = table.iloc[[0] * len(log.people)].set_axis(log.people)
    rewards = aligned(table, settings.method, log, likelihood.task.terms, "term").to_numpy()
    mean, discount = rewards.mean(axis=0), settings.discount
    if discount is None:
        best = minimize_scalar(lambda each: -likelihood.height(mean, each), bounds=(0, HIGHEST_DISCOUNT))
        discount = float(best.x)
    found = identify_terms(likelihood, first_point(likelihood, discount))
    rewards = found.pinned(rewards, likelihood.task.terms)
    own = RewardEstimate(
        coefficients=rewards.mean(axis=0),
        personal=None if shared else rewards,
        discount=discount,
        converged=None,
    )
    return SharedResult(own, [], found, {})


def _pooled(
    likelihood: SharedLikelihood,
    log: PlanningLog,
    shared: SharedResult,
    settings: FitSettings,
    seed: int,
    progress: Progress,
) -> SharedResult:
    """Whether the discount is identified stays as the likelihood found it: priors alone would favour some."""
    found = shared.identification
    learn = found.discount == "identified"
    estimate = fit_pooled(likelihood, log, shared.estimate, found, learn_discount=learn, **settings.sampling)
    alternatives = []
    for done, other in enumerate(shared.alternatives):
        brief = other is not shared.estimate
        alternatives.append(
            fit_pooled(likelihood, log, other, found, brief=True, seed=seed) if brief else estimate
        )
        progress("Fitting across the discount's range", done + 1, len(shared.alternatives))
    if learn:
        discounts = estimate.posterior.model.behaviour(estimate.posterior.typical_scores)[:, -2]
        found = replace(found, discount_range=tuple(np.quantile(discounts, [0.05, 0.95]).tolist()))
    return replace(shared, estimate=estimate, alternatives=alternatives, identification=found)


def _neural(
    likelihood: SharedLikelihood, settings: FitSettings, seed: int, progress: Progress
) -> SharedResult:
    """A network can pay each kind of move as it likes, so the discount must be identified with that freedom."""
    fit_neural = require("revealed.irl.planning.neural", "deep").fit_neural
    task, free = likelihood.task, None
    rows, kind = task.distinct_features
    if settings.discount is not None:
        discounts, central = [settings.discount], settings.discount
    elif rows.shape[0] <= _MOST_KINDS:
        indicators = sparse.eye_array(rows.shape[0], format="csr")[kind]
        loose = replace(
            task, terms=tuple(map(str, range(rows.shape[0]))), move_features=indicators, categories={}
        )
        free = fit_shared(SharedLikelihood(Planner(loose), likelihood.decisions), None, progress)
        discounts, central = (
            [each.discount for each in free.alternatives or [free.estimate]],
            free.estimate.discount,
        )
    else:
        discounts, central = list(_SOME_DISCOUNTS), _SOME_DISCOUNTS[2]
    linear = {discount: fit_shared(likelihood, discount) for discount in discounts}
    estimates = {key: fit_neural(likelihood, each.estimate, seed, progress) for key, each in linear.items()}
    found = linear[central].identification
    if free:
        found = replace(
            found, discount=free.identification.discount, discount_range=free.identification.discount_range
        )
    elif settings.discount is None:
        found = replace(found, discount="not identified", discount_range=(discounts[0], discounts[-1]))
    alternatives = list(estimates.values()) if found.discount == "not identified" else []
    return SharedResult(estimates[central], alternatives, found, free.profile if free else {})


def _without_likelihood(
    likelihood: SharedLikelihood, settings: FitSettings, seed: int, progress: Progress
) -> SharedResult:
    planner, decisions, discount = likelihood.planner, likelihood.decisions, settings.discount
    assert discount is not None
    found = identify_terms(likelihood, first_point(likelihood, discount))
    if settings.method == "lp":
        from revealed.irl.planning.lp import fit_lp

        return SharedResult(fit_lp(planner, decisions, discount, found.held), [], found, {})
    from revealed.irl.planning.adversarial import airl_on_task

    coefficients = airl_on_task(planner.task, decisions, discount, settings.timesteps, seed, progress)
    coefficients = found.pinned(coefficients, planner.task.terms)
    try:
        height = likelihood.expand(coefficients, discount).log_likelihood
    except NoSolutionError:
        height = np.nan
    return SharedResult(
        RewardEstimate(coefficients=coefficients, discount=discount, log_likelihood=height), [], found, {}
    )
