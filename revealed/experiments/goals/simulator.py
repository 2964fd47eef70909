"""A browsing twin as the questions about it need it: a site, people, a goal, and how unsure these are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.shopping.population import Tastes
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.intervals import INTERVAL
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import History
from revealed.experiments.goals.flows import Rollouts, expected_reach, outcomes
from revealed.irl.shopping.browsing.goal import FittedGoal
from revealed.irl.shopping.browsing.sessions import Journeys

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


class Correction(NamedTuple):
    """What a twin adds to the fit's terms, so that it reaches each page as often as the log does."""

    terms: FloatArray
    """The log odds added to the first click to each page."""
    uncorrected: FloatArray
    """Each page's reach without them."""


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
    correction: Correction | None = None
    interval: float = INTERVAL

    def on(self, site: BrowsingReward, seed: int) -> "Simulator":
        """Return these people on ``site``. Asked again, it returns the same object, which keeps its ``survey``."""
        return self._variants.setdefault((site, seed), replace(self, site=site, seed=seed))

    @cached_property
    def _variants(self) -> dict[tuple[BrowsingReward, int], "Simulator"]:
        return {}

    @cached_property
    def session_cells(self) -> float:
        return float((self.lengths.mean() + 1) * len(self.site.pages))

    @cached_property
    def sessions(self) -> int:
        """The usual size of a simulation."""
        wanted = max(TIMES_THE_LOG * len(self.lengths), round(LEAST_SESSIONS / self.rarest))
        return max(min(wanted, round(MOST_CELLS / self.session_cells)), LEAST_SESSIONS // 10)

    def hazard(self, states: History, draw: int = 0, scale: float = 0.0) -> FloatArray:
        """Return ``FittedGoal.hazard``, which is 0 if there is no goal."""
        return self.goal.hazard(states, draw, scale) if self.goal else np.zeros(len(states))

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
            hazard, sources, views = self.hazard(part.states), part.states.current, part.states.steps > 0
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
        found = outcomes(flows), expected_reach(flows, first_views), slopes[:-1, :-1]
        return Survey(pages, clicks, lengths, met, not (self.goal and self.goal.terms), *found)
