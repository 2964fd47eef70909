"""The default estimator: maximum causal entropy, with each person's rewards pooled on the engine."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from revealed.agents.planning.hierarchical import PooledPlanners, plan_cost
from revealed.core.arrays import FloatArray
from revealed.irl.inference import sample_posterior
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.identification import Identifiability, flat_sides
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.logs.planning import PlanningLog

MAX_POOLING_COST = 6e6
"""The most nanoseconds that planning once for each of ``_PEOPLE_COUNTED`` people may take."""
_PEOPLE_COUNTED = 1_000
MAX_POOLED_TERMS = 40
_VAGUE = 3.0
"""A shared estimate with a standard error of more nats than this centres its prior no further than this from 0."""
_LARGEST = 50.0
"""The most nats on which a prior is centred, for choices without noise."""


def obstacle_to_pooling(likelihood: SharedLikelihood) -> str | None:
    """Say why people cannot be pooled, if they cannot."""
    starts, terms = likelihood.decisions.sessions.starts, len(likelihood.task.terms)
    people, plans = starts["person"].nunique(), len(starts[["person", "goal"]].drop_duplicates())
    if people < 2:
        return "the log has one person"
    if terms > MAX_POOLED_TERMS:
        return f"pooling takes up to {MAX_POOLED_TERMS} reward terms, and the task has {terms:,}"
    if plan_cost(likelihood.planner) * plans * min(1, _PEOPLE_COUNTED / people) > MAX_POOLING_COST:
        return (
            f"the task is too large to plan afresh for each of {people:,} people at every step of the sampler"
        )
    return None


def fit_pooled(
    likelihood: SharedLikelihood,
    log: PlanningLog,
    shared: RewardEstimate,
    found: Identifiability,
    *,
    learn_discount: bool = False,
    **options: Any,
) -> RewardEstimate:
    """Pool people, starting from the ``shared`` estimate. ``options`` go to ``fit_model``.

    With ``learn_discount`` each person has their own discount, and else everybody has that of ``shared``.
    """
    task, centre, scales = likelihood.task, shared.coefficients, likelihood.scales
    if found.noiseless:  # only the ratios mean anything, and clipping would lose them
        centre = centre / max(np.abs(centre * scales).max() / _LARGEST, 1)
    else:
        limit = _VAGUE / scales
        centre = np.where(shared.standard_errors > limit, np.clip(centre, -limit, limit), centre)
    fitted = ~np.isin(task.terms, found.held) | (
        centre != 0
    )  # a term held at one discount may matter at another
    model = PooledPlanners(
        likelihood.planner,
        dict(compress(zip(task.terms, centre.tolist(), strict=True), fitted)),
        shared.discount,
        shared.highest_discount if learn_discount else None,
        found.noiseless,
        scales,
    )
    posterior = sample_posterior(model, log, **options)
    typical = model.behaviour(posterior.typical_scores)
    # The mean of a log-normal rationality lies above its median.
    typical[:, :-2] *= np.exp(posterior.spreads[:, [model.rationality]] ** 2 / 2)
    own, heights = model.unconstrained(posterior.mean.to_numpy()), model.likelihood(model.sequences(log))

    def height(change: FloatArray) -> float:
        moved = own + np.pad(change[fitted], (0, own.shape[1] - fitted.sum()))
        return float(heights(moved[None])[0].sum())

    *coefficients, discount, lapse = typical.mean(axis=0)
    estimate = RewardEstimate(
        coefficients=np.array(coefficients),
        discount=float(discount) if learn_discount else shared.discount,
        lapse=float(lapse),
        covariance=np.cov(typical[:, :-1].T),
        highest_discount=shared.highest_discount,
        log_likelihood=height(0 * centre),
        converged=posterior.convergence.converged,
        posterior=posterior,
    )
    # Where the likelihood sets no limit, the posterior's is the prior's. Lapses can explain a rare move away.
    sides = flat_sides(height, scales, estimate.standard_errors)
    return replace(estimate, open_sides=sides if found.noiseless else sides | shared.open_sides)
