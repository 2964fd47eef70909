"""The default estimator: each person's rewards under a model of planning, by hierarchical Bayes."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from revealed.agents.planning.hierarchical import PooledPlanners, plan_cost
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL, Optimal, PlanningModel
from revealed.agents.planning.people import Planners
from revealed.core.arrays import FloatArray
from revealed.core.intervals import tails
from revealed.irl.inference import sample_posterior
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.identification import Identifiability, flat_sides
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled_intents import PooledIntents
from revealed.irl.planning.settings import FitSettings
from revealed.irl.planning.shared import Findings
from revealed.logs.planning import PlanningLog

MAX_POOLING_COST = 6e6
"""The most nanoseconds that planning once for each of ``_PEOPLE_COUNTED`` people may take."""
_PEOPLE_COUNTED = 1_000
MAX_POOLED_TERMS = 40
_VAGUE = 3.0
"""A shared estimate with a standard error of more nats than this centres its prior no further than this from 0."""
_LARGEST = 50.0
"""The most nats on which a prior is centred, for optimal planners."""


def obstacle_to_pooling(
    likelihood: SharedLikelihood, model: PlanningModel, intents: int = 1, needed: bool = False
) -> str | None:
    """Say why people with so many ``intents`` cannot be pooled, or gain nothing by it unless it is ``needed``."""
    starts, terms = likelihood.decisions.sessions.starts, len(likelihood.task.terms)
    people, plans = starts["person"].nunique(), len(starts[["person", "goal"]].drop_duplicates())
    if people < 2 and model == SOFT_OPTIMAL:
        return "the log has one person"
    if intents * terms > MAX_POOLED_TERMS:
        each = f" for each of {intents} intents" * (intents > 1)
        return f"pooling takes up to {MAX_POOLED_TERMS} reward terms, and the task has {terms:,}{each}"
    if intents > 1 and not needed and len(likelihood.decisions) < people * intents * terms:
        return f"people make fewer decisions than the {intents * terms} rewards that each of them would have"
    plans *= intents
    if plan_cost(likelihood.planner, model) * plans * min(1, _PEOPLE_COUNTED / people) > MAX_POOLING_COST:
        return (
            f"the task is too large to plan afresh for each of {people:,} people at every step of the sampler"
        )
    return None


def pool_findings(
    likelihood: SharedLikelihood,
    log: PlanningLog,
    shared: Findings,
    model: PlanningModel,
    settings: FitSettings,
) -> Findings:
    """Pool people who follow ``model``, at each discount that the ``shared`` fit leaves open.

    Whether the discount is identified stays as the likelihood found it: priors alone would favour some.
    """
    found, alternatives = shared.identification, []
    pool = partial(fit_pooled, likelihood, log, found=found, model=model)
    learn = found.discount not in ("given", "not identified")
    estimate = pool(shared.estimate, learn_discount=learn, **settings.sampling)
    for other in shared.alternatives:
        alternatives.append(
            estimate
            if other is shared.estimate
            else pool(other, interval=settings.interval, brief=True, seed=settings.seed)
        )
        settings.progress("Fitting across the discount's range", len(alternatives), len(shared.alternatives))
    if learn:
        discounts = estimate.posterior.model.behaviour(estimate.posterior.typical_scores)[:, -2]
        found = replace(
            found, discount_range=tuple(np.quantile(discounts, tails(settings.interval)).tolist())
        )
    return Findings(estimate, found, alternatives, shared.profile)


def fit_pooled(
    likelihood: SharedLikelihood,
    log: PlanningLog,
    shared: RewardEstimate,
    found: Identifiability,
    *,
    model: PlanningModel = SOFT_OPTIMAL,
    learn_discount: bool = False,
    **options: Any,
) -> RewardEstimate:
    """Pool people, starting from the ``shared`` estimate. ``options`` go to ``sample_posterior``.

    With ``learn_discount`` each person has their own discount, and else everybody has that of ``shared``.
    """
    task, centre, purposes = likelihood.task, shared.coefficients, shared.purposes
    scales = np.resize(likelihood.scales, len(centre))
    if model == OPTIMAL:  # only the ratios mean anything, and clipping would lose them
        centre = centre / max(np.abs(centre * scales).max() / _LARGEST, 1)
        shared = replace(shared, open_sides=False)
    else:
        limit = _VAGUE / scales
        centre = np.where(shared.standard_errors > limit, np.clip(centre, -limit, limit), centre)
    # A term that is held at one discount may matter at another.
    fitted = ~np.resize(np.isin(task.terms, found.held), len(centre)) | (centre != 0)
    means = dict(compress(zip(shared.people().names(task), centre.tolist(), strict=True), fitted))
    highest = shared.highest_discount if learn_discount else None
    kind: Any = partial(PooledIntents, purposes) if purposes else PooledPlanners
    people = kind(likelihood.planner, means, shared.discount, highest, scales, model)
    # A model that gives no policy is refused now, since the sampler would only reject it.
    if not isinstance(model, Optimal):
        for plain in Planners(model, people.behaviour(people.centre)[None], None, purposes).by_intent():
            plain.plans(likelihood.planner)(0, max(likelihood.rows))
    posterior = sample_posterior(people, log, drift=not (options.get("brief") or purposes), **options)
    if purposes:
        purposes = replace(purposes, switching=people.switching(posterior.typical_scores.mean(axis=0)))
    typical, terms = people.behaviour(posterior.typical_scores), len(centre)
    # The mean of a log-normal rationality lies above its median.
    coefficients = typical[:, :terms] * np.exp(posterior.spreads[:, [people.rationality]] ** 2 / 2)
    own, by_person = people.unconstrained(posterior.mean.to_numpy()), people.likelihood(people.sequences(log))

    def log_likelihood(change: FloatArray) -> float:
        moved = own + np.pad(change[fitted], (0, own.shape[1] - len(means)))
        return float(by_person(moved[None])[0].sum())

    # Where the likelihood sets no limit, the posterior's is the prior's. Lapses can explain a rare move away.
    sides = flat_sides(log_likelihood, scales, coefficients.std(axis=0))
    return RewardEstimate(
        coefficients=coefficients.mean(axis=0),
        discount=float(typical[:, -2].mean()) if learn_discount else shared.discount,
        lapse=float(typical[:, -1].mean()),
        covariance=np.cov(coefficients.T, typical[:, -2]),
        open_sides=sides | shared.open_sides,
        highest_discount=shared.highest_discount,
        log_likelihood=log_likelihood(0 * centre),
        converged=posterior.converged,
        model=model,
        posterior=posterior,
        purposes=purposes,
    )
