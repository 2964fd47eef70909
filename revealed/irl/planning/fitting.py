"""From a log and a task to rewards, by the method asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar

from revealed.agents.extras import require
from revealed.agents.model import model_name
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.model import SOFT_OPTIMAL, find_planning_model
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.core.plugins import is_plugin
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.estimators import aligned, run_estimator
from revealed.irl.fit import Fit
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.identification import identify_terms
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.noise import allow_for_no_noise
from revealed.irl.planning.pooled import obstacle_to_pooling, pool_findings
from revealed.irl.planning.scoring import first_point
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.shared import Findings, fit_shared
from revealed.logs.planning import PlanningLog

_MOST_KINDS = 300
"""The neural method estimates the discount with a free reward for each kind of move, up to this many."""
_SOME_DISCOUNTS = (0.0, 0.5, 0.8, 0.95)


def estimate(log: PlanningLog, task: FiniteMDP, settings: FitSettings) -> PlanningFit:
    """Estimate what people are after, from how they move through ``task``."""
    task.check_features()
    planner, method, model = (
        Planner(task),
        settings.method,
        find_planning_model(settings.model, settings.depth),
    )
    decisions = observe(log, planner)
    likelihood, notes = SharedLikelihood(planner, decisions), list(decisions.notes)
    if is_plugin(method):
        returned = run_estimator(method, method, log, task, settings.seed)
        if isinstance(returned, PlanningFit) and returned.people_ids.equals(log.people):
            return replace(returned, method=method)
        found = _own_estimate(returned, likelihood, log, settings)
        if settings.discount is None:
            notes.append(f"{method} gives no discount, so it is the one that best suits its mean reward.")
    elif settings.needs_discount:
        found = _without_likelihood(likelihood, settings)
    elif method == "neural":
        found = _neural(likelihood, settings)
    else:
        obstacle = settings.pools and obstacle_to_pooling(likelihood, model)
        if obstacle and (settings.groups or model != SOFT_OPTIMAL):
            needs = "by and segments need" if settings.groups else f"The model {model_name(model)} needs"
            raise ValueError(f"{needs} each person's own reward, but {obstacle}.")
        if obstacle:
            notes.append(f"One reward was fitted for everybody, since {obstacle}.")
        method = "pooled" if settings.pools and not obstacle else "shared"
        found = fit_shared(likelihood, settings.discount, settings.progress, settings.interval)
        if settings.pools and likelihood.quick and model == SOFT_OPTIMAL:
            found = allow_for_no_noise(likelihood, found, None if obstacle else log, settings.seed)
            model = found.estimate.model
        if method == "pooled":
            if not found.estimate.converged:
                notes.append("The shared fit, which settles what is identified, stopped short of a maximum.")
            found = pool_findings(likelihood, log, found, model, settings)
    found = found._replace(
        identification=replace(found.identification, unbounded=found.unbounded(task.terms))
    )
    return PlanningFit(
        method=method,
        interval=settings.interval,
        planner=planner,
        scales=likelihood.scales,
        sessions=decisions.sessions,
        notes=notes,
        **found._asdict(),
    )


def _own_estimate(
    returned: Any, likelihood: SharedLikelihood, log: PlanningLog, settings: FitSettings
) -> Findings:
    """Take what a user's estimator returned: rewards for each person, one row for everybody, or a fit."""
    table, terms = returned.estimates if isinstance(returned, Fit) else returned, likelihood.task.terms
    table = table.to_frame().T if isinstance(table, pd.Series) else table
    if shared := isinstance(table, pd.DataFrame) and len(table) == 1:
        table = table.iloc[[0] * len(log.people)].set_axis(log.people)
    rewards, discount = aligned(table, settings.method, log, terms, "term").to_numpy(), settings.discount
    if discount is None:
        mean = rewards.mean(axis=0)
        discount = float(
            minimize_scalar(lambda each: -likelihood.height(mean, each), bounds=(0, HIGHEST_DISCOUNT)).x
        )
    found = identify_terms(likelihood, first_point(likelihood, discount))
    rewards = found.pinned(rewards, terms)
    personal = None if shared else rewards
    return Findings(
        RewardEstimate(
            coefficients=rewards.mean(axis=0), personal=personal, discount=discount, converged=None
        ),
        found,
    )


def _neural(likelihood: SharedLikelihood, settings: FitSettings) -> Findings:
    """A network can pay each kind of move as it likes, so the discount must be identified with that freedom."""
    fit_neural, task = require("revealed.irl.planning.neural", "deep").fit_neural, likelihood.task
    rows, kind = task.distinct_features
    profile: dict[float, float] = {}
    verdict: dict[str, Any] = {}
    if settings.discount is not None:
        discounts, central = [settings.discount], settings.discount
    elif rows.shape[0] <= _MOST_KINDS:
        indicators = sparse.eye_array(rows.shape[0], format="csr")[kind]
        loose = replace(
            task, terms=tuple(map(str, range(rows.shape[0]))), move_features=indicators, categories={}
        )
        best, found, across, profile = fit_shared(
            SharedLikelihood(Planner(loose), likelihood.decisions), None, settings.progress, settings.interval
        )
        discounts, central = [each.discount for each in across or [best]], best.discount
        verdict = {"discount": found.discount, "discount_range": found.discount_range}
    else:
        discounts, central = list(_SOME_DISCOUNTS), _SOME_DISCOUNTS[2]
        verdict = {"discount": "not identified", "discount_range": (discounts[0], discounts[-1])}
    linear = {discount: fit_shared(likelihood, discount) for discount in discounts}
    trained = {
        key: fit_neural(likelihood, each.estimate, settings.seed, settings.progress)
        for key, each in linear.items()
    }
    found = replace(linear[central].identification, **verdict)
    return Findings(
        trained[central], found, list(trained.values()) * (found.discount == "not identified"), profile
    )


def _without_likelihood(likelihood: SharedLikelihood, settings: Any) -> Findings:
    """Run linear programming or AIRL. The likelihood only says which terms to hold at 0."""
    from revealed.irl.planning.adversarial import airl_on_task
    from revealed.irl.planning.lp import fit_lp

    planner, decisions, discount = likelihood.planner, likelihood.decisions, settings.discount
    found = identify_terms(likelihood, first_point(likelihood, discount))
    if settings.method == "lp":
        return Findings(fit_lp(planner, decisions, discount, found.held), found)
    coefficients = found.pinned(airl_on_task(planner, decisions, settings), planner.task.terms)
    height = np.nan_to_num(likelihood.height(coefficients, discount), neginf=np.nan)
    return Findings(
        RewardEstimate(coefficients=coefficients, discount=discount, log_likelihood=float(height)), found
    )
