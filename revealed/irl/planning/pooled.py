"""The default estimator: maximum causal entropy, with each person's rewards pooled on the engine."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from revealed.agents.planning.model import PlanningModel, plan_cost
from revealed.agents.planning.planner import Planner
from revealed.irl.inference import fit_model
from revealed.irl.planning.estimate import Estimate
from revealed.irl.planning.identification import Identification
from revealed.irl.planning.likelihood import Likelihood
from revealed.logs.planning import PlanningLog

MAX_POOLING_COST = 12e6
"""The most nanoseconds that planning once for each of ``_PEOPLE_COUNTED`` people may take."""
_PEOPLE_COUNTED = 1_000
MAX_POOLED_TERMS = 40
_VAGUE = 3.0
"""A shared estimate with a standard error of more nats than this centres its prior no further than this from 0."""
_LARGEST = 50.0
"""The most nats on which a prior is centred, for choices without noise."""


def obstacle_to_pooling(likelihood: Likelihood) -> str | None:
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
    planner: Planner,
    log: PlanningLog,
    shared: Estimate,
    found: Identification,
    ridge: Sequence[Estimate] | None = None,
    **options: Any,
) -> Estimate:
    """Pool people, starting from the ``shared`` estimate. ``options`` go to ``fit_model``.

    The discount is learned if there is a ``ridge``: shared estimates at other discounts, which may be none.
    """
    task, learn_discount = planner.task, ridge is not None
    fitted = ~np.isin(task.terms, found.held)
    limit = _VAGUE / task.feature_scales

    def centre(estimate: Estimate) -> list[float]:
        values = estimate.coefficients
        if found.noiseless:  # only the ratios mean anything, and clipping would lose them
            values = values / max(np.abs(values * task.feature_scales).max() / _LARGEST, 1)
        else:
            values = np.where(estimate.standard_errors > limit, np.clip(values, -limit, limit), values)
        return list(values[fitted].tolist())

    model = PlanningModel(
        planner,
        dict(zip(compress(task.terms, fitted), centre(shared), strict=True)),
        shared.discount,
        shared.highest_discount if learn_discount else None,
        [[each.discount, *centre(each)] for each in ridge or ()],
        found.noiseless,
    )
    posterior = fit_model(model, log, **options)
    typical = model.behaviour(posterior.typical_scores)
    own = model.scores(posterior.mean.to_numpy())
    *coefficients, discount, lapse = typical.mean(axis=0)
    return Estimate(
        coefficients=np.array(coefficients),
        discount=float(discount) if learn_discount else shared.discount,
        lapse=float(lapse),
        covariance=np.cov(typical[:, :-1].T),
        highest_discount=shared.highest_discount,
        log_likelihood=float(model.likelihood(model.sequences(log))(own[None])[0].sum()),
        converged=posterior.converged,
        posterior=posterior,
    )
