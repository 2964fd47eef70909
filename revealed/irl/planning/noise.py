"""Whether people choose without noise (docs/planning.md, "Choices without noise").

Rewards are measured in units of that noise. Without it they have no scale, and the likelihood then rises with the
margins of people's choices, which say nothing about the discount.
"""

from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import Decisions, observe
from revealed.agents.planning.model import OPTIMAL
from revealed.agents.planning.planner import Planner
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.pooled import fit_pooled
from revealed.irl.planning.shared import Findings, fit_shared
from revealed.logs.planning import PlanningLog

_DISCOUNTS, _MODERATE = (0.3, 0.5, 0.7, 0.85, 0.95, 0.99), 0.7
_LEEWAY = 0.1
"""Optimal planners share ties evenly, and people need not, so they may lose more than soft ones: by this share of the
latter's loss or, where that is next to nothing, of a nat for each decision that varied. A discount is kept if they
predict at most this share fewer of the decisions than at the second best."""
_PILOT_PEOPLE = 40


def allow_for_no_noise(
    likelihood: SharedLikelihood, shared: Findings, log: PlanningLog | None, seed: int
) -> tuple[Findings, bool]:
    """Return ``shared``, unless optimal planners with lapses explain most people about as well as soft ones.

    Then return optimal planners, at each discount that fits. ``log`` is given if its people are to be pooled: their
    rewards then come from a brief fit of some of them. Also says whether they are all *alike*: optimal, and explained
    as well by one reward as by their own.
    """
    planner, decisions, found = likelihood.planner, likelihood.decisions, shared.identification
    fitted, pooled = shared.estimate.discount, log is not None
    if log is None:
        decisions = replace(decisions, person=0 * decisions.person)
    else:
        log = _pilot(log, decisions, np.random.default_rng(seed))
        decisions = observe(log, planner)

    @cache
    def one_reward(discount: float) -> RewardEstimate:
        return (shared if discount == fitted else fit_shared(likelihood, discount)).estimate

    @cache
    def as_optimal(discount: float, personal: bool) -> tuple[RewardEstimate, pd.DataFrame]:
        own = estimate = one_reward(discount)
        if log is not None and personal:
            with np.errstate(over="ignore"):  # rewards with no scale can run off
                own = fit_pooled(likelihood, log, estimate, found, brief=True, seed=seed)
        people = _explained(planner, decisions, own)
        lapse, total = people["lapse"].median(), -people["optimal"].mean() * len(decisions)
        return replace(estimate, model=OPTIMAL, lapse=lapse, log_likelihood=total), people

    # Without noise the fitted discount can be anything, and near 1 the least error in a reward changes the best plan.
    tried = [fitted] if found.discount == "given" else [fitted, _MODERATE]
    if (at := next((each for each in tried if _mostly_optimal(as_optimal(each, pooled)[1])), None)) is None:
        return shared, False
    by_one, by_own = (as_optimal(at, personal)[1]["missed"].mean() for personal in (False, pooled))
    found, alike = replace(found, noiseless=True), bool(by_one <= by_own)
    if found.discount == "given":
        return shared._replace(estimate=as_optimal(fitted, not alike)[0], identification=found), alike
    fits, tables = zip(*(as_optimal(each, not alike) for each in _DISCOUNTS), strict=True)
    predicted = np.array([each["best"].mean() for each in tables])
    kept = list(compress(fits, predicted >= np.sort(predicted)[-2] - _LEEWAY))
    found = replace(found, discount="not identified", discount_range=(kept[0].discount, kept[-1].discount))
    return Findings(kept[len(kept) // 2], found, kept), alike


def _mostly_optimal(people: pd.DataFrame) -> bool:
    """Ties alone would explain somebody who wanders, and lapses alone somebody who nearly always takes one action."""
    leeway = _LEEWAY * people["certain"] * people[["soft", "varied"]].max(axis=1)
    as_good = people["optimal"] <= people["soft"] + leeway
    return bool((as_good & (people["missed"] < people["varied"] / 2)).mean() > 0.5)


def _pilot(log: PlanningLog, decisions: Decisions, rng: np.random.Generator) -> PlanningLog:
    """Choose among the busier half of the people, since a few decisions cannot show noise."""
    counts = np.bincount(decisions.person)
    busy = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    if len(busy) < _PILOT_PEOPLE:
        busy = np.argsort(-counts, kind="stable")[:_PILOT_PEOPLE]
    return log.select_sessions(np.isin(log.session_person, rng.permutation(busy)[:_PILOT_PEOPLE]))


def _explained(planner: Planner, decisions: Decisions, estimate: RewardEstimate) -> pd.DataFrame:
    """Return these means over each person's decisions, as columns.

    ``soft`` and ``optimal`` are the two planners' losses, the latter with the ``lapse`` rate that suits it. ``best`` is
    its chance with no lapses, which is 1 where it is ``certain`` and 0 where it ``missed``. A decision ``varied`` if
    it was not for the person's commonest action.
    """
    people, person = estimate.people(), decisions.person
    plan = person * (len(people.behaviours) > 1)
    best = decisions.chances(replace(people, model=OPTIMAL).plans(planner), plan)
    at_random = decisions.at_random(planner)
    lapse = (np.bincount(person, best == 0) / (np.bincount(person, 1 - at_random) + 1e-9)).clip(max=1)[person]
    actions = pd.Series(planner.task.choice_action[decisions.choice])
    columns = {
        "soft": -np.log(decisions.chances(people.policies(planner), plan) + 1e-300),
        "optimal": -np.log((1 - lapse) * best + lapse * at_random),
        "varied": actions != actions.groupby(person).transform(lambda own: own.mode()[0]),
    }
    return (
        pd.DataFrame(columns)
        .assign(lapse=lapse, best=best, certain=best == 1, missed=best == 0)
        .groupby(person)
        .mean()
    )
