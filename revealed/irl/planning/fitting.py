"""From a log and a task to rewards, by the method asked for."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar

from revealed.agents.extras import require
from revealed.agents.model import model_name
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.habits import habits_in
from revealed.agents.planning.model import SOFT_OPTIMAL, PlanningModel, find_planning_model
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, Planner
from revealed.agents.settings import MAX_INTENTS
from revealed.core.intervals import critical_value
from revealed.core.plugins import is_plugin
from revealed.envs.intents import Switching
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.estimators import aligned, run_estimator
from revealed.irl.fit import Fit
from revealed.irl.intents import Intents
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.identification import BY_PRIOR, Identifiability, identify_terms
from revealed.irl.planning.intent_filter import IntentFilter
from revealed.irl.planning.intents import IntentSearch
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.noise import allow_for_no_noise
from revealed.irl.planning.pooled import MAX_POOLED_TERMS, obstacle_to_pooling, pool_findings
from revealed.irl.planning.scoring import first_point
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.shared import PINNED_WITHIN, Findings, fit_shared
from revealed.irl.planning.sparse import ModeSearch
from revealed.logs.planning import PlanningLog

MAX_INTENT_WORK = 20_000
"""Above this many moves × steps × goals, several intents are fitted only if they are asked for."""
_MOST_WANTS, _MINOR = 5, 0.25
"""An intent is said to want so many terms, if their intervals lie above this share of the highest lower bound."""
_MOST_KINDS = 300
"""The neural method estimates the discount with a free reward for each kind of move, up to this many."""
_SOME_DISCOUNTS = (0.0, 0.5, 0.8, 0.95)


def estimate(log: PlanningLog, task: FiniteMDP, settings: FitSettings) -> PlanningFit:
    """Estimate what people are after, from how they move through ``task``."""
    task.check_features()
    planner = Planner(task)
    method = settings.method
    model = find_planning_model(settings.model, settings.depth)
    decisions = observe(log, planner)
    likelihood, notes, intents = SharedLikelihood(planner, decisions), list(decisions.notes), None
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
    elif settings.shared:
        method = "shared"
        found = fit_shared(likelihood, settings.discount, settings.progress, settings.interval)
    else:
        method, found, intents = _default(likelihood, log, model, settings, notes)
    estimate, ends = found.estimate, None
    if estimate.purposes:
        filtered = IntentFilter(log, planner, estimate, np.arange(len(log.people)) * bool(estimate.posterior))
        ends = filtered.ends
        if intents:
            intents = replace(
                intents, places=task.states, switching=filtered.switching, totals=filtered.totals
            )
        if estimate.posterior:
            posterior = replace(estimate.posterior, states=ends[:, :-1])
            found = found._replace(estimate=replace(estimate, posterior=posterior))
    unbounded = found.unbounded(estimate.people().names(task))
    return PlanningFit(
        method=method,
        interval=settings.interval,
        planner=planner,
        scales=likelihood.scales,
        sessions=decisions.sessions,
        notes=notes,
        intents=intents,
        ends=ends,
        **found._replace(identification=replace(found.identification, unbounded=unbounded))._asdict(),
    )


def check_pooling(log: PlanningLog, task: FiniteMDP, settings: FitSettings) -> None:
    """Refuse a log of several people for whom the default method would fit one reward."""
    if settings.pools and len(log.people) > 1:
        task.check_features()
        likelihood = SharedLikelihood(planner := Planner(task), observe(log, planner))
        if obstacle := obstacle_to_pooling(likelihood, find_planning_model(settings.model, settings.depth)):
            raise ValueError(f"This needs each person's own reward, but {obstacle}.")


def _default(
    likelihood: SharedLikelihood,
    log: PlanningLog,
    model: PlanningModel,
    settings: FitSettings,
    notes: list[str],
) -> tuple[str, Findings, Intents]:
    """Find people's intents, and pool them if that can be done. Also names the method, and adds to ``notes``.

    The ``Intents`` do not yet have the estimate's switching.
    """
    must_pool, task = bool(settings.groups or model != SOFT_OPTIMAL), likelihood.task
    obstacle = cache(partial(obstacle_to_pooling, likelihood, model, needed=must_pool))
    count, comparison, alike = 1 if settings.intents == "auto" else settings.intents, None, False
    if must_pool and obstacle(count):
        needs = "by and segments need" if settings.groups else f"The model {model_name(model)} needs"
        raise ValueError(f"{needs} each person's own reward, but {obstacle(count)}.")
    sparse_prior = len(task.terms) > MAX_POOLED_TERMS and likelihood.quick
    choose = settings.intents == "auto" and likelihood.work <= MAX_INTENT_WORK
    if not sparse_prior and count == 1:
        method = "shared"
        found = fit_shared(likelihood, settings.discount, settings.progress, settings.interval)
        if likelihood.quick and model == SOFT_OPTIMAL:
            found, alike = allow_for_no_noise(likelihood, found, None if obstacle(1) else log, settings.seed)
            model = found.estimate.model
            # Intents are compared as soft planners, who would take the lack of noise for one more.
            choose &= not found.identification.noiseless
    if choose or sparse_prior or count > 1:
        # Pooling takes no habits.
        search = IntentSearch(log, likelihood, habits_in(task) if obstacle(max(count, 2)) else (), settings)
    if choose:
        most = sum(not (must_pool and obstacle(each + 1)) for each in range(MAX_INTENTS))
        count, comparison = search.choose(most)
    if sparse_prior or count > 1:
        method, found = "sparse", _at_mode(search.fit(count), settings)
    if obstacle(count):
        each = " for each intent" * (count > 1)
        notes.append(f"One reward{each} was fitted for everybody, since {obstacle(count)}.")
    elif alike and not must_pool:
        notes.append(
            "One reward was fitted for everybody, since people's own explain no more of their choices."
        )
    else:
        if not found.estimate.converged:
            notes.append("The shared fit, which settles what is identified, stopped short of a maximum.")
        found = _held_at_zero(likelihood, found) if count > 1 else found
        method, found = "pooled", pool_findings(likelihood, log, found, model, settings)
    wants = _wants(likelihood, found.estimate, count, settings.interval) if count > 1 else None
    return method, found, Intents((), Switching(np.ones((1, 1, 1))), np.ones((1, 1, 1)), comparison, wants)


def _wants(
    likelihood: SharedLikelihood, estimate: RewardEstimate, count: int, interval: float
) -> list[list[str]]:
    """Name what each intent clearly likes more than its median term, best first."""
    terms = likelihood.task.terms
    both = np.array([estimate.limits(interval)[0], estimate.coefficients])[:, : count * len(terms)]
    lower, worth = both.reshape(2, count, -1) * likelihood.scales
    liked = pd.DataFrame(lower - np.median(worth, axis=1, keepdims=True), columns=terms)
    least = max(_MINOR * liked.max(axis=None), 0)
    return [list(own[own > least].nlargest(_MOST_WANTS).index) for _, own in liked.iterrows()]


def _at_mode(mode: ModeSearch, settings: FitSettings) -> Findings:
    """The prior gives every term a value, and so none is held. The likelihood alone says if the discount is known."""
    estimate, task = mode.estimate(), mode.likelihood.task
    found = Identifiability(null_space=np.empty((0, len(task.terms))))
    if settings.discount is None:
        reach = critical_value(settings.interval) * estimate.discount_error
        span = max(estimate.discount - reach, 0.0), min(estimate.discount + reach, HIGHEST_DISCOUNT)
        known = critical_value(0.99) * mode.discount_error() < PINNED_WITHIN
        found = replace(found, discount="identified" if known else BY_PRIOR, discount_range=span)
    return Findings(estimate, found)


def _held_at_zero(likelihood: SharedLikelihood, found: Findings) -> Findings:
    """Hold the terms that make no difference at 0 in every intent, as pooling needs."""
    estimate, verdict, terms = found.estimate, found.identification, likelihood.task.terms
    held = identify_terms(likelihood, first_point(likelihood, estimate.discount))
    coefficients = held.pinned(estimate.coefficients.reshape(-1, len(terms)), terms).ravel()
    held = replace(held, discount=verdict.discount, discount_range=verdict.discount_range)
    return Findings(replace(estimate, coefficients=coefficients), held)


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
            minimize_scalar(
                lambda each: -likelihood.log_likelihood(mean, each), bounds=(0, HIGHEST_DISCOUNT)
            ).x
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
    total = np.nan_to_num(likelihood.log_likelihood(coefficients, discount), neginf=np.nan)
    return Findings(
        RewardEstimate(coefficients=coefficients, discount=discount, log_likelihood=float(total)), found
    )
