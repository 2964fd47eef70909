"""Correcting a twin so that its sessions reach each page as often as the log's (docs/browsing.md, "The twin").

A fit predicts each click from a *real* history, and a twin from its own, so along a funnel small errors compound.
Most come from holding a person's tastes fixed all through a session. One term for each page takes them up: the log
odds of a session's first click to it, matched as maximum entropy IRL matches feature counts, under the twin's own
distribution of states.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from revealed.agents.shopping.browsing import play
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.experiments.goals.flows import (
    UNTIL_GOAL,
    Decisions,
    add_flows_by_page,
    expected_reach,
    goal_values,
)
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
    simulator = Simulator(fit.model.site, fit.estimate.draw, lengths, deviations=drawn, rarest=rarest)
    simulator = match_reach(simulator, np.array(reached), sessions)
    if fit.goal:
        simulator = replace(simulator, rarest=min(rarest, fit.goal.rate))
        simulator = replace(simulator, goal=match_conversion(simulator, fit.goal))
    return _CORRECTED.setdefault(fit, simulator)


def match_reach(simulator: Simulator, reached: IntArray, sessions: int) -> Simulator:
    """Correct the site of ``simulator``, given how many of the log's ``sessions`` ``reached`` each page."""
    terms, before = np.zeros(len(reached)), []
    weights = (reached > 0) / (TOLERANCE**2 + (SESSIONS / np.maximum(reached, 1)) ** 2)
    for size, part in STEPS:
        corrected = replace(simulator, site=_with_first_views(simulator.site, terms), seed=simulator.seed + 1)
        reach, jacobian = _reach(corrected, round(size * simulator.sessions))
        before.append(reach)
        residual = np.log(np.maximum(reached, 1) / sessions / np.maximum(reach, 1e-12)).clip(-1, 1)
        normal = jacobian.T * weights @ jacobian + np.eye(len(terms)) / WIDTH**2
        step = np.linalg.solve(normal, jacobian.T @ (weights * residual) - terms / WIDTH**2)
        terms += part * step / max(1, np.abs(step).max())
    return replace(
        simulator, site=_with_first_views(simulator.site, terms), correction=Correction(terms, before[0])
    )


def match_conversion(simulator: Simulator, goal: FittedGoal) -> FittedGoal:
    """Shift the log odds of an event, so that it occurs in as many sessions as in the log. A page needs no more."""
    if goal.is_page:
        return goal

    def shifted(shift: float) -> FittedGoal:
        return replace(goal, terms=goal.terms | {"leave": goal.terms["leave"] + shift})

    def work(weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        part = Decisions.simulate([simulator.site], weights, rng)
        chances = part.chances(simulator.policy)
        return np.array([part.own_flows(chances, shifted(shift).hazard(part.states)) for shift in SHIFTS])

    flows = np.sum(
        list(replace(simulator, seed=simulator.seed + 1).in_parts(simulator.sessions, work)), axis=0
    )
    return shifted(float(np.interp(goal.rate, goal_values(flows[:, UNTIL_GOAL])[:, -1], SHIFTS)))


def _with_first_views(site: BrowsingReward, terms: FloatArray) -> BrowsingReward:
    """Add ``terms`` to every click but a session's first, and take them off again once the page is seen."""
    return site.plus(BrowsingReward(pages=site.pages, page=terms, entry=-terms, history={"seen": -terms}))


def _reach(simulator: Simulator, sessions: int) -> tuple[FloatArray, FloatArray]:
    """Return each page's reach, and the derivatives [page, term] of its logarithm, by the score function."""
    site, pages = simulator.site, len(simulator.site.pages)

    def work(weights: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray, FloatArray]:
        by_page, (scores, viewed) = np.zeros((pages + 1,) * 3), np.zeros((2, *weights.shape))
        for going, states, chances, actions in play(site, weights, np.full(len(weights), site.longest), rng):
            add_flows_by_page(chances, states.current, states.counts, by_page)
            clicks = np.flatnonzero(actions < pages)
            viewed[going[clicks], actions[clicks]] = 1
            if states.steps[0] > 0:
                offered = chances[clicks, :-1] / np.maximum(1 - chances[clicks, -1:], 1e-12)
                unseen = states.counts[clicks] == 0
                scores[going[clicks]] += unseen * (np.eye(pages)[actions[clicks]] - offered)
        return by_page, (viewed - viewed.mean(axis=0)).T @ scores, viewed.sum(axis=0)

    parts = zip(*simulator.in_parts(sessions, work), strict=True)
    by_page, covariance, viewed = (np.sum(each, axis=0) for each in parts)
    return expected_reach(by_page), covariance / np.maximum(viewed, 1)[:, None]
