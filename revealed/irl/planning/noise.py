"""Whether people's choices have any noise to speak of (docs/planning.md, "Choices without noise").

Rewards are measured in units of that noise. Without it they have no scale, and the likelihood then rises by
explaining how ties were broken, which says nothing about the reward or the discount.
"""

from dataclasses import replace

import numpy as np

from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.irl.planning.estimate import Estimate
from revealed.irl.planning.likelihood import Likelihood
from revealed.irl.planning.pooled import fit_pooled
from revealed.irl.planning.shared import SharedResult, fit_shared
from revealed.logs.planning import PlanningLog

_DISCOUNTS = (0.3, 0.5, 0.7, 0.85, 0.95)
_TIED = 0.5
"""A choice counts among the best if it has this share of the likeliest one's chance."""
_LAPSES = np.append(0.0001, np.geomspace(0.002, 0.5, 25))
_CLEAR_NATS, _CLEAR_SHARE = 5.0, 0.01
"""The greedy policy must gain so many nats, and this share of the log-likelihood."""
_PILOT_PEOPLE = 40
_WIDE_SPREAD = 1.5
"""In nats, for the median term. People who differ by this much each all but always make one choice in a state."""


def without_scale(likelihood: Likelihood, shared: SharedResult) -> SharedResult:
    """Mark ``shared`` as a fit of choices without noise. Unless the discount is given, repeat it across a range."""
    if shared.identification.discount == "given":
        return replace(shared, identification=replace(shared.identification, noiseless=True))
    found = replace(
        shared.identification,
        noiseless=True,
        discount="not identified",
        discount_range=(_DISCOUNTS[0], _DISCOUNTS[-1]),
    )
    estimates = [fit_shared(likelihood, discount).estimate for discount in _DISCOUNTS]
    return SharedResult(estimates[len(estimates) // 2], estimates, found, {})


def greedy_fits_better(likelihood: Likelihood, shared: Estimate) -> bool:
    """Whether taking only the best actions of the ``shared`` plan, with lapses, explains the log better than it."""
    task, decisions = likelihood.task, likelihood.decisions
    heights = np.zeros(len(_LAPSES))
    for goal, plan in likelihood.solutions(task.features @ shared.coefficients, shared.discount):
        rows = decisions.by_goal[goal]
        steps, step = np.unique(decisions.step[rows], return_inverse=True)
        taken, counts = np.unique(step * task.choices + decisions.choice[rows], return_counts=True)
        greedy = np.array([_greedy(likelihood.planner, plan.policy[each]) for each in steps]).ravel()[taken]
        at_random = likelihood.planner.uniform_policy(goal)[0, taken % task.choices]
        heights += [counts @ np.log((1 - lapse) * greedy + lapse * at_random) for lapse in _LAPSES]
    return bool(heights.max() > (1 - _CLEAR_SHARE) * shared.log_likelihood + _CLEAR_NATS)


def differ_beyond_noise(planner: Planner, log: PlanningLog, shared: SharedResult, seed: int) -> bool:
    """Whether a brief fit of some of the people finds that their differences dwarf the noise in their choices."""
    some = np.random.default_rng(seed).permutation(len(log.people))[log.session_person] < _PILOT_PEOPLE
    found = shared.identification
    pilot = fit_pooled(planner, log.select_sessions(some), shared.estimate, found, brief=True, seed=seed)
    scales = planner.task.feature_scales[~np.isin(planner.task.terms, found.held)]
    return bool(np.median(pilot.posterior.spreads[:, : len(scales)] * scales) > _WIDE_SPREAD)


def _greedy(planner: Planner, policy: FloatArray) -> FloatArray:
    state, likeliest = planner.task.choice_state, np.zeros(planner.task.end)
    np.maximum.at(likeliest, state, policy)
    best = policy > _TIED * likeliest[state]
    return np.asarray(best / np.maximum(np.bincount(state, best), 1)[state])
