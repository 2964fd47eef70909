"""A browsing twin as the questions about it need it: a site, people, a goal, and how unsure these are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from revealed.agents.shopping.population import Tastes
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.intervals import INTERVAL
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.experiments.goals.flows import Rollouts, expected_reach, outcomes
from revealed.irl.shopping.browsing.accounts import Account
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.browsing.goal import LEAST_CONVERSIONS, FittedGoal
from revealed.irl.shopping.browsing.sessions import Journeys
from revealed.irl.shopping.crawlers import usual_sessions

MOST_CELLS = 12_000_000
"""The decisions × pages of one simulation, which take about a second."""
TIMES_THE_LOG, LEAST_SESSIONS = 12, 3_000
"""A simulation has this many times the log's sessions, so that its noise is small beside the log's own, and at least
this many that reach the rarest page."""
PART_CELLS = 1_000_000
"""It runs in independent parts, which bound its memory."""


class PosteriorDeviation(NamedTuple):
    """One posterior draw less the estimate."""

    terms: BrowsingReward
    """It has the paths and features of the site, and no kind of term that the site lacks."""
    log_spread: FloatArray
    switching: FloatArray | float = 0.0
    """Of the logits of ``Switching.chances``."""


@dataclass(frozen=True, eq=False)
class Survey(Journeys):
    """One simulation of the site as it is."""

    outcomes: FloatArray
    """Each page's views in a session, their total, and the conversion rate."""
    reach: FloatArray
    """The chance that a session views each page."""
    link_slopes: FloatArray
    """In proportion to the derivative of the conversion rate in each link's log odds, indexed [source, page]."""


@dataclass(frozen=True, eq=False)
class Simulator:
    """The log's session ``lengths``, and the reach of its ``rarest`` page or goal, set the size of a simulation."""

    site: BrowsingReward
    tastes: Tastes
    lengths: IntArray
    goal: FittedGoal | None = None
    deviations: Sequence[PosteriorDeviation] = ()
    seed: int = 0
    rarest: float = 1.0
    interval: float = INTERVAL
    bypassed: frozenset[str] = frozenset()
    """Pages that are steps in a session's history, but are not viewed."""
    rivals: Sequence[Account] = ()

    def on(self, site: BrowsingReward, seed: int, bypassed: frozenset[str] = frozenset()) -> "Simulator":
        """Return these people on ``site``. Asked again, it returns the same object, which keeps its ``survey``."""
        return self._variants.setdefault((site, seed), replace(self, site=site, seed=seed, bypassed=bypassed))

    @cached_property
    def _variants(self) -> dict[tuple[BrowsingReward, int], "Simulator"]:
        return {}

    def under(self, account: Account) -> "Simulator":
        """Return the twin of another ``account`` of the log, with the changes that were made to this site."""
        site = replace(account.estimate.twin_site, appeal=self.site.appeal)
        return replace(
            self, site=site, tastes=account.estimate.draw_sessions, deviations=_deviations(account), rivals=()
        )

    def shown(self, *also_bypassed: str) -> BoolArray:
        """Mark the pages whose views count."""
        return ~np.isin(self.site.pages, [*self.bypassed, *also_bypassed])

    @cached_property
    def session_cells(self) -> float:
        return float((self.lengths.mean() + 1) * len(self.site.pages))

    @cached_property
    def sessions(self) -> int:
        """The usual size of a simulation."""
        wanted = max(TIMES_THE_LOG * len(self.lengths), round(LEAST_SESSIONS / self.rarest))
        return max(min(wanted, round(MOST_CELLS / self.session_cells)), LEAST_SESSIONS // 10)

    def hazard(self, part: Rollouts, draw: int = 0, scale: float = 0.0) -> FloatArray:
        """Return ``FittedGoal.hazard``, which is 0 if there is no goal."""
        return (
            self.goal.hazard(part.states, part.intents, draw, scale)
            if self.goal
            else np.zeros(len(part.states))
        )

    def in_parts(
        self, work: Callable[..., Any], sessions: int, changed: Sequence[BrowsingReward] = (), least: int = 1
    ) -> Iterator[Any]:
        """Play about so many ``sessions``, half of them on any ``changed`` site, in at ``least`` so many parts.

        Yields ``work(rollouts, weights, rng)`` for each part, where ``weights`` [session, page] are its people's.
        """
        parts, sites = max(least, round(sessions * self.session_cells / PART_CELLS)), [self.site, *changed]

        def part(rng: np.random.Generator) -> Any:
            weights = self.tastes(-(-sessions // (parts * len(sites))), rng)
            return work(Rollouts.simulate(sites, weights, rng), weights, rng)

        return in_threads(part, np.random.default_rng([self.seed, sessions]).spawn(parts))

    @cached_property
    def survey(self) -> Survey:
        """The site as it is, from a simulation of the usual size."""
        pages = self.site.pages

        def work(part: Rollouts, _: FloatArray, rng: np.random.Generator) -> tuple[Any, ...]:
            hazard, sources, views = self.hazard(part), part.states.current, part.states.steps > 0
            met, lengths = rng.random(len(hazard)) < hazard, np.bincount(part.session)
            # The policy gradient sums the score of each link's log odds over the decisions that led to the goal.
            led = np.logical_and(*Journeys(pages, sources, lengths, met, True).outlook)
            units = np.eye(len(pages) + 1)
            slopes = units[sources[led]].T @ (units[part.actions[led]] - part.chances[led])
            sums = (
                part.flows(part.chances, part.odds, hazard)[0],
                np.einsum("ra->a", part.first_views),
                slopes,
            )
            return np.int8(sources[views]), lengths - 1, met[views], *sums

        parts = list(zip(*self.in_parts(work, self.sessions), strict=True))
        clicks, lengths, met = map(np.concatenate, parts[:3])
        flows, first_views, slopes = (np.sum(each, axis=0) for each in parts[3:])
        found = outcomes(flows, self.shown()), expected_reach(flows, first_views), slopes[:-1, :-1]
        return Survey(pages, clicks, lengths, met, not (self.goal and self.goal.terms), *found)


_SIMULATORS: WeakKeyDictionary[BrowsingFit, Simulator] = WeakKeyDictionary()


def simulator_of(fit: BrowsingFit) -> Simulator:
    """Return new people from the population of ``fit``. They are kept, with the surveys made of them."""
    if fit not in _SIMULATORS:
        sessions = fit.reach[-1]
        rarest = fit.reach[fit.reach >= min(LEAST_CONVERSIONS, sessions)].min() / sessions
        _SIMULATORS[fit] = Simulator(
            fit.estimate.twin_site,
            fit.estimate.draw_sessions,
            fit.outline.lengths[usual_sessions(fit.outline)],
            fit.goal,
            _deviations(fit),
            rarest=min(rarest, fit.goal.rate if fit.goal else 1),
            interval=fit.interval,
            rivals=fit.rivals,
        )
    return _SIMULATORS[fit]


def _deviations(account: Account | BrowsingFit) -> list[PosteriorDeviation]:
    if not (drawn := account.deviations):
        return []
    switching = drawn.switching if np.ndim(drawn.switching) else repeat(0.0)
    return list(map(PosteriorDeviation, drawn.sites(account.estimate.layout), drawn.log_spreads, switching))
