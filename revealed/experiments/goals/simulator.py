"""A browsing twin as the questions about it need it: a site, people, a goal, and how unsure these are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from revealed.agents.shopping.browsing_policy import BrowsingPolicy
from revealed.agents.shopping.population import Tastes
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import History
from revealed.experiments.goals.flows import (
    UNTIL_GOAL,
    VIEWS,
    Decisions,
    add_flows_by_page,
    expected_reach,
    expected_views,
    goal_values,
)
from revealed.irl.shopping.browsing.goal import FittedGoal

Result = TypeVar("Result")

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
    log_spread: FloatArray


class Correction(NamedTuple):
    """What a twin adds to the fit's terms, so that it reaches each page as often as the log does."""

    terms: FloatArray
    """The log odds added to the first click to each page."""
    uncorrected: FloatArray
    """Each page's reach without them."""


@dataclass(frozen=True, eq=False)
class Survey:
    """One simulation of the site as it is."""

    flows: FloatArray
    """Indexed [table, source, action]."""
    reach: FloatArray
    """The chance that a session views each page."""
    clicks: IntArray
    lengths: IntArray
    met: BoolArray
    """Whether the goal is met at each click."""
    link_slopes: FloatArray
    """About the derivative of the conversion rate in each link's log odds, indexed [source, page]."""

    @property
    def views(self) -> FloatArray:
        return expected_views(self.flows[VIEWS])

    @property
    def conversion(self) -> float:
        return float(goal_values(self.flows[UNTIL_GOAL])[-1])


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

    def on(self, site: BrowsingReward, seed: int) -> "Simulator":
        """Return these people on ``site``. Asked again, it returns the same object, which keeps its ``survey``."""
        return self._variants.setdefault((site, seed), replace(self, site=site, seed=seed))

    @cached_property
    def _variants(self) -> dict[tuple[BrowsingReward, int], "Simulator"]:
        return {}

    @cached_property
    def policy(self) -> BrowsingPolicy:
        return BrowsingPolicy(self.site)

    @cached_property
    def session_cells(self) -> float:
        return float((self.lengths.mean() + 1) * len(self.site.pages))

    @cached_property
    def sessions(self) -> int:
        """The usual size of a simulation."""
        wanted = max(TIMES_THE_LOG * len(self.lengths), round(LEAST_SESSIONS / self.rarest))
        return max(min(wanted, round(MOST_CELLS / self.session_cells)), LEAST_SESSIONS // 10)

    def hazard(self, states: History, draw: int | None = None, scale: float = 1.0) -> FloatArray:
        return np.zeros(len(states)) if self.goal is None else self.goal.hazard(states, draw, scale)

    def in_parts(
        self,
        sessions: int,
        work: Callable[[FloatArray, np.random.Generator], Result],
        sites: int = 1,
        least: int = 1,
    ) -> Iterator[Result]:
        """Draw people for about this many ``sessions``, one each on so many ``sites``, and ``work`` on each part."""
        parts = max(least, round(sessions * self.session_cells / PART_CELLS))
        size = -(-sessions // (parts * sites))
        generators = np.random.default_rng([self.seed, sessions]).spawn(parts)
        return in_threads(lambda rng: work(self.tastes(size, rng), rng), generators)

    @cached_property
    def survey(self) -> Survey:
        def work(weights: FloatArray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
            part = Decisions.simulate([self.site], weights, rng)
            by_page = np.zeros((len(self.site.pages) + 1,) * 3)
            chances, hazard = part.chances(self.policy), self.hazard(part.states)
            add_flows_by_page(chances, part.states.current, part.states.counts, by_page)
            viewed = part.states.steps > 0
            met = rng.random(len(hazard)) < hazard
            return (
                part.own_flows(chances, hazard)[None],
                by_page[None],
                part.states.current[viewed].astype(np.int8),
                np.bincount(part.session) - 1,
                met[viewed],
                _link_scores(part, chances, met)[None],
            )

        parts = zip(*self.in_parts(self.sessions, work), strict=True)
        flows, by_page, clicks, lengths, met, scores = map(np.concatenate, parts)
        slopes = scores.sum(axis=0)[:-1, :-1] / len(lengths)
        return Survey(flows.sum(axis=0), expected_reach(by_page.sum(axis=0)), clicks, lengths, met, slopes)


def _link_scores(part: Decisions, chances: FloatArray, met: BoolArray) -> FloatArray:
    """Sum the score of each link's log odds over the decisions that led to the goal: the policy gradient."""
    so_far = np.cumsum(met)
    before = so_far[part.starts]
    converts = np.diff(before, append=so_far[-1]) > 0
    rows = np.flatnonzero((so_far == before[part.session]) & converts[part.session])
    scores = np.zeros((chances.shape[1],) * 2)
    np.add.at(scores, part.states.current[rows], np.eye(len(scores))[part.actions[rows]] - chances[rows])
    return scores
