"""A synthetic twin of a real site: a fit turned into a population that can be simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping import shoppers
from revealed.agents.shopping.cohort import ShoppingCohort, simulate_cohort
from revealed.agents.shopping.fitted_population import FittedPopulation, Tastes
from revealed.core.arrays import FloatArray
from revealed.core.checks import check_choice, check_count, check_number
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.task import ShoppingTask
from revealed.experiments.goals.correction import corrected_simulator
from revealed.experiments.goals.forecast import ALL_PAGES, Change, change_table, forecast
from revealed.experiments.goals.simulator import Correction, Simulator
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.crawlers import crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.pooled import PooledFit, fit_pooled

WHAT_IF_CLICKS, DRAW_CLICKS = 400_000, 60_000
"""Simulated for a what-if under satiation: for its estimate, and under each plausible population."""
POPULATION_DRAWS = 20
LEAST_STEP = 0.25
"""A smaller log factor changes too few simulated clicks, so its effect is interpolated between this and minus this."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingTwin:
    """New people who behave as a fit says that the people of its log do."""

    task: ShoppingTask
    population: FittedPopulation
    shopper: shoppers.Shopper = shoppers.softmax
    site: BrowsingReward | None = None
    """The browsing reward, by which shoppers leave. Under satiation, sessions have the log's lengths."""
    browsing: Simulator | None = None
    """What answers questions about ``site``: its people, its goal, and how unsure these are."""
    plausible: Sequence[Tastes] = ()
    """Under satiation, posterior draws of the population."""

    def __repr__(self) -> str:
        reward = "browsing" if self.site else "satiation"
        return f"<ShoppingTwin of {self.population.people:,} people on {len(self.task.pages)} page types: {reward}>"

    def simulate(self, people: int | None = None, *, seed: int = 0) -> ShoppingCohort:
        """Simulate a cohort with known weights; by default, of as many people as the log has."""
        population = self.population if people is None else replace(self.population, people=people)
        return simulate_cohort(self.task, population, self.shopper, seed, self.site)

    def people_for(self, clicks: int) -> int:
        """Return how many people make about this many clicks."""
        population = self.population
        return max(1, round(clicks * len(population.session_counts) / population.session_lengths.sum()))

    @property
    def correction(self) -> Correction | None:
        """What ``site`` adds to the fit's terms, so that pages are reached as often as in the log."""
        return self.browsing and self.browsing.correction

    def simulator(self, seed: int = 0) -> Simulator:
        """Return what answers questions about a browsing twin. It keeps its simulation of the unchanged site."""
        if self.browsing is None or self.site is None:
            raise ValueError("The satiation reward has no links and no leaving. Fit the browsing reward.")
        return self.browsing.on(self.site, seed)

    def changed(self, page: str, factor: float, *, source: str | None = None) -> Self:
        """Return the twin in which ``page``, or the link to it from ``source``, is ``factor`` times as attractive.

        Under browsing the factor multiplies the odds of the click against everything else, leaving included.
        Under satiation it multiplies everyone's weight.
        """
        check_choice("page", page, self.task.pages)
        check_number("factor", factor, high=1e6)
        if self.site:
            return replace(self, site=self.site.scaled(page, factor, source=source))
        if source is not None:
            raise ValueError("The satiation reward has no links. To change one, fit the browsing reward.")
        scale = np.where(np.array(self.task.pages) == page, factor, 1.0)
        tastes, *plausible = (
            partial(_rescaled, each, scale) for each in (self.population.tastes, *self.plausible)
        )
        return replace(self, population=replace(self.population, tastes=tastes), plausible=plausible)

    def what_if(
        self, page: str, factor: float, *, source: str | None = None, people: int | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Forecast the change that ``changed`` makes.

        Args:
            page: The page that becomes more or less attractive.
            factor: How many times as attractive; 0 removes it.
            source: If given, only the link from this page changes.
            people: How many are simulated. The default makes their noise small beside the fit's uncertainty.
            seed: Of the simulation.

        Returns:
            Views per session of each page and of all pages, then with a goal the conversions and revenue per
            session: ``before``, ``after`` and ``change``, with the change's ``standard_error`` and its 90% interval
            from ``lower`` to ``upper``. These carry the uncertainty of the fit, and what noise is left.
        """
        self.changed(page, factor, source=source)  # refuses a bad question
        if people is not None:
            check_count("people", people)
        if self.site:
            sessions = people and round(2 * people * self.population.session_counts.mean())
            return forecast(self.simulator(seed), Change(page, factor, source), sessions=sessions)
        before, change = self._paired_views(page, factor, people or self.people_for(WHAT_IF_CLICKS), seed)
        twins = (replace(self, population=replace(self.population, tastes=each)) for each in self.plausible)
        draws = [
            twin._paired_views(page, factor, self.people_for(DRAW_CLICKS), seed)[1].mean(axis=0)
            for twin in twins
        ]
        variance = change.var(axis=0) / len(change) + (np.var(draws, axis=0, ddof=1) if draws else 0)
        rows = [*self.task.pages, ALL_PAGES]
        return change_table(rows, before.mean(axis=0), change.mean(axis=0), variance, len(draws) - 1)

    def _paired_views(
        self, page: str, factor: float, people: int, seed: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the views before a change, and the change; one seed gives all versions the same people.

        Both are indexed [person, page], with a last column for all pages. Their means are means per session.
        """

        def views(factor: float) -> FloatArray:
            log = self.changed(page, factor).simulate(people, seed=seed).log
            visits = log.visits() * (len(log.people) / len(log.lengths))
            return np.column_stack([visits, visits.sum(axis=1)])

        before, step = views(1.0), np.log(max(factor, 1e-300)) / LEAST_STEP
        if abs(step) >= 1:
            return before, views(factor) - before
        up, down = views(np.exp(LEAST_STEP)) - before, views(np.exp(-LEAST_STEP)) - before
        return before, step * (up - down) / 2 + step**2 * (up + down) / 2


def make_twin(fit: ShoppingFit) -> ShoppingTwin:
    """Turn a result of ``fit_shopping`` into a population, with its log's numbers and lengths of sessions.

    Weights are drawn from the fitted population where the method has one, and else from the people's estimates.
    Crawlers are left out.

    Args:
        fit: A result of ``fit_shopping`` or ``load_fit``. The twin has its goal, if it has one.
    """
    if isinstance(fit, BrowsingFit):
        browsing = corrected_simulator(fit)
        return replace(_like_log(fit, browsing.tastes), site=browsing.site, browsing=browsing)
    if isinstance(fit, PooledFit):
        return _pooled_twin(fit)
    noise, weights = fit.softmax_choices.own, fit.weights.to_numpy()
    rng = np.random.default_rng(0)
    bootstrap = [partial(_resampled, weights, int(rng.integers(2**63))) for _ in range(POPULATION_DRAWS)]
    return replace(_like_log(fit, partial(_resampled, weights, None), **vars(noise)), plausible=bootstrap)


def recovery_twin(fit: ShoppingFit, seed: int) -> ShoppingTwin:
    """Return a twin to test the estimator of ``fit`` on. Its sessions have the log's lengths.

    People's own estimates would not do as their truth: noise and all, they are just what the estimator gives
    back. So a method with no population borrows the one that hierarchical Bayes learns from the log.
    """
    if isinstance(fit, BrowsingFit):
        return replace(_like_log(fit, fit.estimate.draw), site=replace(fit.model.site, leave={}))
    if isinstance(fit, PooledFit):
        return make_twin(fit)
    return _pooled_twin(fit_pooled(fit.log, max_views=fit.task.max_views, brief=True, seed=seed))


def _pooled_twin(fit: PooledFit) -> ShoppingTwin:
    """A ``Population`` takes the mean and the relative deviation of rationality, which is log-normal."""
    variance = fit.rationality_spread**2
    rationality, spread = (
        min(fit.rationality * np.exp(variance / 2), 1e6),
        min(np.sqrt(np.expm1(variance)), 3),
    )
    return replace(
        _like_log(fit, fit.tastes, rationality=rationality, rationality_spread=spread, lapse=fit.lapse),
        shopper=shoppers.soft_optimal if fit.rule == "soft-optimal" else shoppers.softmax,
        plausible=[partial(fit.tastes, draw=draw) for draw in range(POPULATION_DRAWS)],
    )


def _like_log(fit: ShoppingFit, tastes: Tastes, **noise: Any) -> ShoppingTwin:
    outline = fit.outline
    kept = ~crawlers(np.add.reduceat(outline.lengths, outline.person_offsets[:-1]))
    counts, lengths = np.diff(outline.person_offsets)[kept], outline.lengths[kept[outline.session_person]]
    population = FittedPopulation(
        people=len(counts),
        sessions=round(counts.mean()),
        session_counts=counts,
        session_lengths=lengths,
        tastes=tastes,
        **noise,
    )
    return ShoppingTwin(task=replace(fit.task, steps=round(lengths.mean())), population=population)


def _resampled(
    weights: FloatArray, bootstrap: int | None, people: int, rng: np.random.Generator
) -> FloatArray:
    """Draw from the people's ``weights``, or from the bootstrap sample of them that has this seed."""
    if bootstrap is not None:
        weights = np.random.default_rng(bootstrap).choice(weights, len(weights))
    return rng.choice(weights, people)


def _rescaled(tastes: Tastes, scale: FloatArray, people: int, rng: np.random.Generator) -> FloatArray:
    weights: FloatArray = tastes(people, rng) * scale + 1e-300
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
