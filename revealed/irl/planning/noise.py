"""Whether people choose without noise (docs/planning.md, "Choices without noise").

Rewards are measured in units of that noise. Without it they have no scale, and the soft likelihood then rises by
explaining how ties were broken, which says nothing about the reward or the discount.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from revealed.agents.planning.decisions import Decisions, observe
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL, Optimal
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.core.arrays import FloatArray
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled import fit_pooled
from revealed.irl.planning.shared import Findings, fit_shared, spread_over
from revealed.logs.planning import PlanningLog

_DISCOUNTS = (0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
_LAPSES = np.array([1e-9, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.25])
_CLEAR = 5.0
"""The nats by which optimal planners must explain the log better than soft ones."""
_ALIKE, _PREDICTABLE = 0.12, 0.4
"""Or the gap must be below this share of their loss, and that loss well below this share of a guess's."""
_RULED_OUT, _MOST_PEOPLE = 1.5, 0.75
"""A discount is kept if this share of people lose less than so many times their least. That is lenient, since its
rewards were not fitted to optimal planners."""
_PILOT_PEOPLE, _PILOT_DRAWS = 40, 8
_MOST_WORK = 2e7
"""The most moves × steps × goals, over all the rewards that are tried."""


def allow_for_no_noise(
    likelihood: SharedLikelihood, shared: Findings, log: PlanningLog | None, seed: int
) -> Findings:
    """Return ``shared``, unless optimal planners with lapses explain the choices better than soft ones.

    Then return optimal planners, at each discount that fits. ``log`` is given if its people are to be pooled: the
    rewards that are tried are then draws from a brief fit of some of them.
    """
    planner, decisions, rng = likelihood.planner, likelihood.decisions, np.random.default_rng(seed)
    found = replace(shared.identification, noiseless=True)
    if log is None:
        decisions = replace(decisions, person=0 * decisions.person)
    else:
        log = _pilot(log, decisions, rng)
        decisions = observe(log, planner)

    def as_optimal(estimate: RewardEstimate) -> tuple[RewardEstimate, FloatArray, float]:
        """Also returns each person's log probability, and the total gain over soft planners."""
        behaviours = estimate.behaviour()
        if log is not None:
            pilot = fit_pooled(likelihood, log, estimate, found, model=OPTIMAL, brief=True, seed=seed)
            behaviours = rng.permutation(np.concatenate(pilot.draws(_PILOT_DRAWS, rng)))
        behaviours = behaviours[: int(_MOST_WORK / likelihood.work) + 1]
        hard, soft = (_evidence(planner, decisions, behaviours, model) for model in (OPTIMAL, SOFT_OPTIMAL))
        own = logsumexp(hard, axis=0, b=1 / len(hard))
        lapse = round(_LAPSES[hard.sum(axis=1).argmax()], 6)
        optimal = replace(estimate, model=OPTIMAL, lapse=lapse, log_likelihood=own.sum())
        return optimal, own[np.bincount(decisions.person) > 0], own.sum() - soft.sum()

    optimal, _, gain = as_optimal(shared.estimate)
    # With huge rewards the soft planner is all but the optimal one, and neither gains much.
    loss, guessing = -optimal.log_likelihood, np.log(planner.task.degrees[decisions.state]).sum()
    alike = log is not None and abs(gain) < _ALIKE * loss and loss + 10 * _CLEAR < _PREDICTABLE * guessing
    flawless = log is None and shared.unbounded(planner.task.terms) and not optimal.lapse
    if not (gain > _CLEAR or alike or (gain > -_CLEAR and flawless)):
        return shared
    if found.discount == "given":
        return shared._replace(estimate=optimal, identification=found)
    trials = [as_optimal(fit_shared(likelihood, discount).estimate) for discount in _DISCOUNTS]
    heights = np.array([trial[1] for trial in trials])
    explained = (heights > _RULED_OUT * heights.max(axis=0) - _CLEAR).mean(axis=1)
    kept = explained >= _MOST_PEOPLE
    kept[np.argsort(heights.sum(axis=1))[-2:]] = True
    fits = spread_over([trial[0] for trial in compress(trials, kept)])
    found = replace(found, discount="not identified", discount_range=(fits[0].discount, fits[-1].discount))
    return Findings(fits[len(fits) // 2], found, fits)


def _pilot(log: PlanningLog, decisions: Decisions, rng: np.random.Generator) -> PlanningLog:
    """Choose among the busier half of the people, since a few decisions cannot show noise."""
    counts = np.bincount(decisions.person)
    busy = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    if len(busy) < _PILOT_PEOPLE:
        busy = np.argsort(-counts, kind="stable")[:_PILOT_PEOPLE]
    return log.select_sessions(np.isin(log.session_person, rng.permutation(busy)[:_PILOT_PEOPLE]))


def _evidence(planner: Planner, decisions: Decisions, behaviours: FloatArray, model: Optimal) -> FloatArray:
    """Return the log probability [lapse, person] of choosing so, for a person drawn from ``behaviours``.

    A soft planner lapses at the behaviour's own rate, and an optimal one at each of ``_LAPSES``.
    """
    people, at_random = (
        Planners(model, behaviours),
        decisions.chances(lambda _, goal: planner.uniform_policy(goal)),
    )
    plans, by_person = (
        people.plans(planner),
        sparse.eye_array(decisions.person.max() + 1, format="csr")[decisions.person],
    )
    heights = np.full((len(behaviours), len(_LAPSES) if model == OPTIMAL else 1, by_person.shape[1]), -np.inf)
    for draw, own_lapse in enumerate(people.lapses):
        lapse = _LAPSES[:, None] if model == OPTIMAL else own_lapse + 1e-300
        with suppress(NoSolutionError):
            heights[draw] = (
                np.log((1 - lapse) * decisions.chances(plans, draw) + lapse * at_random) @ by_person
            )
    return np.asarray(logsumexp(heights, axis=0, b=1 / len(behaviours)))
