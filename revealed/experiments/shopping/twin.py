"""A synthetic twin of a real site: new people from a fit's population, who shop as often as its log's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort, play_cohort
from revealed.agents.shopping.population import Population, check_size
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_choice, check_count, check_number
from revealed.core.ranges import joined_ranges
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.goals.changes import BYPASS, Change, Factor, why_not_bypassed
from revealed.experiments.goals.forecast import ALL_PAGES, change_table, forecast
from revealed.experiments.goals.simulator import Simulator, simulator_of
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.crawlers import crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.pooled import fit_pooled

WHAT_IF_CLICKS, DRAW_CLICKS = 400_000, 60_000
"""Simulated for a what-if under satiation: for its estimate, and under each plausible population."""
POPULATION_DRAWS = 20
LEAST_STEP = 0.25
"""A smaller log factor changes too few simulated clicks, so its effect is interpolated between this and minus this."""


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingTwin:
    """New people who behave as ``fit`` says that the people of its log do."""

    fit: ShoppingFit
    site: BrowsingReward | None = None
    """The browsing reward, by which shoppers leave. Under satiation, sessions have the log's lengths."""
    factors: Any = 1.0
    """Under satiation, what multiplies everyone's weights, indexed [page]."""
    bypassed: frozenset[str] = frozenset()
    """Pages that shoppers pass through unseen. ``site`` has them as steps at which nobody leaves."""

    def __repr__(self) -> str:
        return f"<ShoppingTwin of {len(self.usual):,} people on {len(self.task.pages)} page types: {self.fit.reward}>"

    @cached_property
    def usual(self) -> pd.DataFrame:
        """The ``first`` session, and the numbers of ``sessions`` and ``clicks``, of each person who is no crawler."""
        offsets = self.fit.outline.person_offsets
        clicks = np.add.reduceat(self.fit.outline.lengths, offsets[:-1])
        return pd.DataFrame({"first": offsets[:-1], "sessions": np.diff(offsets), "clicks": clicks})[
            ~crawlers(self.fit.outline)
        ]

    @property
    def task(self) -> ShoppingTask:
        """The fit's pages and M, and the mean length of a session."""
        return replace(self.fit.task, steps=round(self.usual["clicks"].sum() / self.usual["sessions"].sum()))

    def simulate(
        self, people: int | None = None, *, seed: int = 0, draw: int | None = None
    ) -> ShoppingCohort:
        """Simulate a cohort with known weights; by default, of as many people as the log has.

        Each shops as often and as long as one person of the log. Their true weights are the mean of their
        ``session_weights``, which vary as the fit says. ``draw`` is as in ``fit.new_people``.
        """
        count, task = len(self.usual) if people is None else people, self.task
        population = Population(people=count, sessions=round(self.usual["sessions"].mean()), groups={})
        check_size(task, population)
        for_amounts, for_people, for_clicks = np.random.default_rng(seed).spawn(3)
        first, sessions, _ = self.usual.to_numpy()[
            np.resize(for_amounts.permutation(len(self.usual)), count)
        ].T
        lengths = self.fit.outline.lengths[joined_ranges(first, sessions)]
        weights, table = self.fit.new_people(count, for_people, draw)
        population = replace(population, lapse=table.pop("lapse")[0])
        weights = task.checked_weights(weights * self.factors + 1e-300).repeat(sessions, axis=0)
        table = table.drop(columns="max_views", errors="ignore")
        weights = self.fit.in_sessions(weights, for_people)
        cohort = play_cohort(
            task, population, self.fit.shopper, self.site, table, weights, sessions, lengths, for_clicks
        )
        return _without_views(cohort, self.bypassed) if self.bypassed else cohort

    def people_for(self, clicks: int) -> int:
        """Return how many people make about this many clicks."""
        return max(1, round(clicks / float(self.usual["clicks"].mean())))

    def simulator(self, seed: int = 0) -> Simulator:
        """Return what answers questions about a browsing twin. It keeps its simulation of the unchanged site."""
        if not (self.site and isinstance(self.fit, BrowsingFit)):
            raise ValueError("The satiation reward has no links and no leaving. Fit the browsing reward.")
        return simulator_of(self.fit).on(self.site, seed, self.bypassed)

    def changed(self, page: str, factor: Factor, *, source: str | None = None) -> Self:
        """Return the twin in which ``page``, or the link to it from ``source``, is ``factor`` times as attractive.

        Under browsing the factor multiplies the odds of the click against everything else, leaving included.
        Under satiation it multiplies everyone's weight. With ``"bypass"``, whoever would have gone to the page goes
        straight on to wherever those who pass it go next.
        """
        check_choice("page", page, pages := self.task.pages)
        if isinstance(factor, str):
            check_choice("factor", factor, [BYPASS])
            return self._bypassing(Change(page, factor, source))
        check_number("factor", factor, high=1e6)
        if self.site:
            return replace(self, site=self.site.scaled(page, factor, source=source))
        if source is not None:
            raise ValueError("The satiation reward has no links. To change one, fit the browsing reward.")
        return replace(self, factors=self.factors * np.where(np.array(pages) == page, factor, 1.0))

    def _bypassing(self, change: Change) -> Self:
        if change.source is not None:
            raise ValueError("A bypass is of a whole page, and not of one link to it. Leave out the source.")
        site, fitted = self.simulator().site, make_twin(self.fit).simulator()
        survey, goal_pages = fitted.survey, np.flatnonzero(fitted.goal.pages) if fitted.goal else ()
        if why := why_not_bypassed(
            change.page, survey, goal_pages, len(fitted.lengths) / len(survey.lengths)
        ):
            raise ValueError(why)
        return replace(self, site=change.applied(site), bypassed=self.bypassed | change.bypassed)

    def what_if(
        self,
        page: str,
        factor: Factor,
        *,
        source: str | None = None,
        people: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Forecast the change that ``changed`` makes.

        Args:
            page: The page that becomes more or less attractive.
            factor: How many times as attractive; 0 removes it, and ``"bypass"`` lets everybody skip it.
            source: If given, only the link from this page changes.
            people: How many are simulated. The default makes their noise small beside the fit's uncertainty.
            seed: Of the simulation.

        Returns:
            Views per session of each page and of all pages, then with a goal the conversions and revenue per
            session: ``before``, ``after`` and ``change``, with the change's ``standard_error`` and its interval
            from ``lower`` to ``upper``. These carry the uncertainty of the fit, and what noise is left.
        """
        self.changed(page, factor, source=source)  # refuses a bad question
        if people is not None:
            check_count("people", people)
        if self.site or factor == BYPASS:
            sessions = people and round(2 * people * self.usual["sessions"].mean())
            return forecast(self.simulator(seed), Change(page, factor, source), sessions=sessions)
        before, change = self._paired_views(
            page, factor, people or self.people_for(WHAT_IF_CLICKS), seed=seed
        )
        draws = [
            self._paired_views(page, factor, self.people_for(DRAW_CLICKS), seed=seed, draw=draw)[1].mean(
                axis=0
            )
            for draw in range(POPULATION_DRAWS)
        ]
        variance = change.var(axis=0) / len(change) + np.var(draws, axis=0, ddof=1)
        rows = [*self.task.pages, ALL_PAGES]
        return change_table(
            rows, before.mean(axis=0), change.mean(axis=0), variance, len(draws) - 1, self.fit.interval
        )

    def _paired_views(
        self, page: str, factor: float, people: int, **drawing: Any
    ) -> tuple[FloatArray, FloatArray]:
        """Return the views before a change, and the change; one seed gives all versions the same people.

        Both are indexed [person, page], with a last column for all pages. Their means are means per session.
        """

        def views(factor: float) -> FloatArray:
            log = self.changed(page, factor).simulate(people, **drawing).log
            visits = log.visits() * (len(log.people) / len(log.lengths))
            return np.column_stack([visits, visits.sum(axis=1)])

        before, step = views(1.0), np.log(max(factor, 1e-300)) / LEAST_STEP
        if abs(step) >= 1:
            return before, views(factor) - before
        up, down = views(np.exp(LEAST_STEP)) - before, views(np.exp(-LEAST_STEP)) - before
        return before, step * (up - down) / 2 + step**2 * (up + down) / 2


def _without_views(cohort: ShoppingCohort, pages: frozenset[str]) -> ShoppingCohort:
    """Drop the rows of ``pages``, and whoever is cut off at the longest session before they view any other."""
    kept = ~cohort.log.table["page"].isin(pages).to_numpy()
    log = cohort.log.select(kept)
    return replace(
        cohort,
        log=replace(log, table=log.table.assign(step=log.positions)),
        truth=cohort.truth.loc[log.people],
        people=cohort.people.loc[log.people],
        concentration=cohort.concentration[: len(log.people)],
        session_weights=cohort.session_weights[np.logical_or.reduceat(kept, cohort.log.offsets[:-1])],
        intents=None if cohort.intents is None else cohort.intents[kept],
    )


def make_twin(fit: ShoppingFit) -> ShoppingTwin:
    """Return what ``fit.simulate`` and ``fit.what_if`` run on, to chain changes or to compare it with a log.

    People are drawn from the fitted population where the method has one, and else from the people's estimates.
    Crawlers are left out.

    Args:
        fit: A result of ``fit_shopping`` or ``load_fit``. The twin has its goal, if it has one.
    """
    return ShoppingTwin(fit, fit.estimate.twin_site if isinstance(fit, BrowsingFit) else None)


def recovery_twin(fit: ShoppingFit, seed: int) -> ShoppingTwin:
    """Return a twin to test the estimator of ``fit`` on. Its sessions have the log's lengths.

    People's own estimates would not do as their truth: noise and all, they are just what the estimator gives
    back. So a method with no population borrows the one that hierarchical Bayes learns from the log.
    """
    if isinstance(fit, BrowsingFit):
        return ShoppingTwin(fit, replace(fit.estimate.twin_site, leave={}))
    return ShoppingTwin(
        fit if fit.posterior else fit_pooled(fit.log, max_views=fit.task.max_views, brief=True, seed=seed)
    )
