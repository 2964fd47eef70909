"""Correcting a twin so that its sessions reach each page as often as the log's (docs/browsing.md, "The twin").

A fit predicts each click from a *real* history, and a twin from its own, so along a funnel small errors compound.
Most come from holding a person's tastes fixed all through a session. One term for each page takes them up: the log
odds of a session's first click to it, matched as maximum entropy IRL matches feature counts, under the twin's own
distribution of states.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.experiments.goals.flows import Rollouts, expected_reach, outcomes
from revealed.experiments.goals.simulator import Correction, PosteriorDeviation, Simulator
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.browsing.goal import LEAST_CONVERSIONS, FittedGoal
from revealed.irl.shopping.crawlers import crawlers

STEPS = ((0.2, 1.0), (0.6, 1.0), (1.4, 0.7))
"""Each Gauss-Newton step's simulation, over the usual size, and the part of the step that is taken. The last part
averages the last two simulations by their sizes (Robbins and Monro, 1951)."""
WIDTH = 0.3
"""The prior standard deviation of a correction, in log odds."""
TOLERANCE, SESSIONS = 0.005, 0.5
"""Reach is matched to within about this share of itself and this many sessions."""
SHIFTS = (-1.5, -0.5, 0.0, 0.5, 1.5)
"""The corrections of an event's log odds between which the right one is interpolated."""

_CORRECTED: WeakKeyDictionary[BrowsingFit, Simulator] = WeakKeyDictionary()
"""A correction takes seconds, and a report asks for it several times."""


def corrected_simulator(fit: BrowsingFit) -> Simulator:
    """Return new people from the population of ``fit``, who reach each page and its goal as often as its log's."""
    if fit in _CORRECTED:
        return _CORRECTED[fit]
    outline, (*reached, sessions) = fit.outline, fit.reach
    kept = ~crawlers(np.add.reduceat(outline.lengths, outline.person_offsets[:-1]))
    rarest = fit.reach[fit.reach >= min(LEAST_CONVERSIONS, sessions)].min() / sessions
    drawn = list(
        map(PosteriorDeviation, fit.deviations.sites(fit.estimate.layout), fit.deviations.log_spreads)
    )
    lengths = outline.lengths[kept[outline.session_person]]
    simulator = Simulator(
        fit.model.site,
        fit.estimate.draw_sessions,
        lengths,
        deviations=drawn,
        rarest=rarest,
        interval=fit.interval,
    )
    simulator = match_reach(simulator, np.array(reached), sessions)
    if fit.goal:
        simulator = replace(simulator, rarest=min(rarest, fit.goal.rate))
        simulator = replace(simulator, goal=match_conversion(simulator, fit.goal))
    return _CORRECTED.setdefault(fit, simulator)


def match_reach(simulator: Simulator, reached: IntArray, sessions: int) -> Simulator:
    """Correct the site of ``simulator``, given how many of the log's ``sessions`` ``reached`` each page."""
    terms, before, site = np.zeros(len(reached)), [], simulator.site
    weights = (reached > 0) / (TOLERANCE**2 + (SESSIONS / np.maximum(reached, 1)) ** 2)
    for size, part in STEPS:
        parts = simulator.on(site, simulator.seed + 1).in_parts(_reach, round(size * simulator.sessions))
        flows, first_views, covariance = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        reach, jacobian = expected_reach(flows, first_views), covariance / np.maximum(first_views, 1)[:, None]
        before.append(reach)
        residual = np.log(np.maximum(reached, 1) / sessions / np.maximum(reach, 1e-12)).clip(-1, 1)
        normal = jacobian.T * weights @ jacobian + np.eye(len(terms)) / WIDTH**2
        step = np.linalg.solve(normal, jacobian.T @ (weights * residual) - terms / WIDTH**2)
        terms += part * step / max(1, np.abs(step).max())
        # The terms go on every click but a session's first, and come off again once the page is seen.
        site = simulator.site.plus(
            BrowsingReward(pages=site.pages, page=terms, entry=-terms, history={"seen": -terms})
        )
    return replace(simulator, site=site, correction=Correction(terms, before[0]))


def match_conversion(simulator: Simulator, goal: FittedGoal) -> FittedGoal:
    """Shift the log odds of an event, so that it occurs in as many sessions as in the log. A page needs no more."""
    if not goal.terms:
        return goal

    def shifted(shift: float) -> FittedGoal:
        return replace(goal, terms=goal.terms | {"leave": goal.terms["leave"] + shift})

    def work(part: Rollouts, *_: Any) -> list[FloatArray]:
        return [
            part.flows(part.chances, part.odds, shifted(shift).hazard(part.states))[0] for shift in SHIFTS
        ]

    flows = np.sum(
        list(simulator.on(simulator.site, simulator.seed + 1).in_parts(work, simulator.sessions)), axis=0
    )
    return shifted(np.interp(goal.rate, outcomes(flows)[:, -1], SHIFTS))


def _reach(part: Rollouts, *_: Any) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the arguments of ``expected_reach``, and the second's derivatives [page, term] by REINFORCE."""
    first_views, leave = part.first_views, len(part.states.pages)
    later = np.flatnonzero((part.states.steps > 0) & (part.actions < leave))
    viewed, entered = part.states.counts[part.actions == leave] > 0, np.eye(leave)[part.actions[part.starts]]
    given_click = sparse.coo_array(
        (1 / (1 - part.chances[later, -1]), (part.session[later], later)), (len(viewed), len(first_views))
    )
    scores = viewed - entered - given_click @ first_views
    flows = part.flows(part.chances, part.odds, np.zeros(len(first_views)))[0]
    return flows, np.einsum("ra->a", first_views), (viewed - viewed.mean(axis=0)).T @ scores
