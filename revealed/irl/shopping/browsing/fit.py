"""``--reward browsing``: fitting the site's terms, then every person's preference."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from revealed.agents.shopping.browsing_model import Browsing
from revealed.agents.shopping.browsing_terms import TERM_KEYS, term_table
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.checks import StoppedShort
from revealed.core.storable import storable
from revealed.envs.shopping.browsing_features import RETURN_TERMS
from revealed.irl.comparison import choose_count
from revealed.irl.fit import Origin
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.marginal.people import UnderMixture
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.inference.tables import segments_table
from revealed.irl.intents import Intents, chances_table
from revealed.irl.shopping.browsing.accounts import Account, choose_intents, found_intents
from revealed.irl.shopping.browsing.estimate import SiteEstimate, click_sequences
from revealed.irl.shopping.browsing.goal import FittedGoal, fit_goal
from revealed.irl.shopping.browsing.groups import label_effects, segment_profiles
from revealed.irl.shopping.browsing.people import Memory, estimate_people
from revealed.irl.shopping.browsing.sessions import viewed
from revealed.irl.shopping.browsing.site import SiteFit
from revealed.irl.shopping.browsing.terms import Deviations, draw_errors, fitted_terms
from revealed.irl.shopping.crawlers import crawlers, usual_sessions
from revealed.irl.shopping.fit import ShoppingFit, per_person
from revealed.irl.shopping.settings import FitSettings
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences, matching_sessions

LEAST_PEOPLE = 20
"""With fewer, ``segments="auto"`` says one."""
CHOICE_CLICKS = 40_000
"""That choice is made on a sample of at most this size, since it takes several fits."""


@storable(without=("held_out",), also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BrowsingFit(ShoppingFit):
    """``weights`` are each person's preferences: their click shares if the site's terms were all 0."""

    reward = "browsing"

    estimate: SiteEstimate
    terms: pd.DataFrame
    """Every site-wide coefficient with its standard error: the table of ``terms.csv``."""
    deviations: Deviations
    memory: Memory
    outliers: FloatArray
    """Each person's chance of belonging to the population's broad component."""
    reach: IntArray
    """How many sessions view each page, and last how many sessions there are. Crawlers are left out."""
    people_behind_terms: int
    """Everyone but crawlers, or the size of the random sample in a very large log."""
    crawlers: int
    goal: FittedGoal | None = None
    intents: Intents | None = None
    rivals: Sequence[Account] = ()
    """The fits with other numbers of intents, of which a what-if takes account."""

    @property
    def model(self) -> Browsing:
        """One person on the fitted ``site``, which ``fit_model`` can sample."""
        return self.estimate.model

    @property
    def formula(self) -> Formula:
        return self.estimate.formula

    @property
    def shared_terms(self) -> pd.DataFrame:
        """The coefficient that each page feature has on a typical page, indexed [term]."""
        shared = self.terms.head(len(self.model.site.history))
        return shared.set_index("term")[["coefficient", "standard_error"]]

    def with_goal(self, goal: str) -> Self:
        """Return this fit with a ``goal``: a page, or an event such as GA4's ``purchase`` (docs/goals.md)."""
        with threadpool_limits(1):  # on such small matrices, more threads only wait for each other
            fitted, conversion = fit_goal(self.log, goal, self.estimate, self.intent_chances)
        return replace(
            self, goal=fitted, intents=self.intents and replace(self.intents, conversion=conversion)
        )

    def settled(self) -> dict[str, Any]:
        return super().settled() | {"intents": self.estimate.layout.intents}

    def new_people(
        self, count: int, rng: np.random.Generator, draw: int | None = None
    ) -> tuple[FloatArray, pd.DataFrame]:
        return self.estimate.draw(count, rng), pd.DataFrame({"rationality": 1.0, "lapse": 0.0}, range(count))

    def in_sessions(self, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        return self.estimate.in_sessions(weights, rng)

    def resumed(self, log: ShoppingLog) -> UnderMixture:
        """Return the people of ``log``, going on from their fitted clicks and from any fitted sessions."""
        sessions, people = matching_sessions(log, self.outline)
        sequences, memory = self.estimate.sequences(log), self.memory
        if (sessions >= 0).any():
            states = np.where(sessions[:, None] >= 0, memory.states[memory.session_rows[sessions]], np.nan)
            sequences = replace(sequences, states=states.astype(float))
        rows = np.where(people >= 0, memory.person_rows[people], -1)
        return self.estimate.people(sequences, memory.past, rows, memory.views)

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page].

        A person's fitted sessions count as earlier clicks, and a fitted session goes on from where it stopped.
        """
        return self.resumed(log).probabilities()

    def intent_chances(self, log: ShoppingLog | None = None) -> pd.DataFrame | None:
        if self.estimate.layout.intents == 1:
            return None
        if log is None:
            return self._fitted_chances
        return chances_table(log, self.resumed(self.with_known_pages(log)[0]).intent_chances())

    @cached_property
    def _fitted_chances(self) -> pd.DataFrame:
        return chances_table(
            self.log, self.estimate.people(self.estimate.sequences(self.log)).intent_chances()
        )

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "shared_terms": self.shared_terms.to_dict("index"),
            "spread": dict(zip(self.model.pages, self.estimate.tastes.spread, strict=True)),
            "session_spread": self.estimate.tastes.session_spread or None,
            "skew": self.estimate.tastes.skew,
            "segments": len(self.estimate.tastes.segment_shares),
            "likely_outliers": int((self.outliers > 0.5).sum()),
            "crawlers": self.crawlers,
            "people_behind_terms": self.people_behind_terms,
        }

    @property
    def first_terms(self) -> pd.DataFrame:
        """The ``terms`` of the first intent, with no column ``intent``."""
        return (
            self.terms.query("intent == 1").drop(columns="intent") if "intent" in self.terms else self.terms
        )

    def approximate_draws(self) -> dict[str, pd.DataFrame]:
        """Return the Laplace method's joint draws for ``to_arviz``. Each table is indexed [draw, coordinate]."""
        (mean, spread), pages = self.estimate.tastes.moments, pd.Index(self.model.pages, name="parameter")
        deviations = self.deviations
        terms = self.first_terms[~self.first_terms["term"].isin(["page", *RETURN_TERMS])].rename_axis("row")
        tables = map(term_table, deviations.sites(self.estimate.layout))
        moves = [terms[TERM_KEYS].merge(table, "left")["coefficient"].to_numpy() for table in tables]
        return {
            "typical": pd.DataFrame(
                self.model.values(mean + self.estimate.typical(deviations.tables)), columns=pages
            ),
            "spread": pd.DataFrame(spread * np.exp(deviations.log_spreads), columns=pages),
            "coefficient": pd.DataFrame(moves, columns=terms.index) + terms["coefficient"],
        }

    def tables(self) -> dict[str, Any]:
        return super().tables() | {"terms.csv": self.terms}


def fit_browsing(log: ShoppingLog, settings: FitSettings) -> BrowsingFit:
    """Fit the site's terms and the population, then their standard errors, and then each person."""
    segments, interval, progress = settings.segments, settings.interval, settings.progress
    rng, formula = np.random.default_rng(settings.seed), Formula.of(log, settings.by, settings.reference)
    sequences = formula.added(click_sequences(log), log)
    fit_terms = partial(SiteFit, pages=log.pages, own=settings.features or {}, formula=formula, rng=rng)
    with threadpool_limits(1):  # the batches have the threads
        count = _best_segments(sequences, fit_terms, rng) if segments == "auto" else segments
        site = fit_terms(sequences, progress=progress, brief=settings.brief)
        if count > 1:
            site.marginal = site.marginal.with_segments(count, rng, progress)
        site, rivals, comparison = choose_intents(site, settings.intents, rng, progress)
        converged, stop_reason = site.marginal.converged, site.marginal.stop_reason
        behind = round(site.sample["copies"][site.sample.bounds[:-1]].sum())
        estimate, found = site.estimate_with_leaving(), found_intents(site, comparison)
        left = len(found) > 1 or site.leaving.converged
        uncertainty = Uncertainty(site.marginal, site.layout.rows["level"], progress)
        errors = draw_errors(site, uncertainty, rng)
        effects = (
            label_effects(estimate, errors.tables, uncertainty, behind, rng, interval)
            if settings.by
            else None
        )
        del site, uncertainty  # they hold most of the memory
        variance = estimate.typical(errors.tables).var(axis=0)
        (*shares, evidence), memory, unsettled = estimate_people(
            estimate, sequences, variance, progress, interval
        )
    if unsettled or not left:
        which = f"{unsettled:,} people's preferences" if unsettled else "the terms of leaving"
        converged, stop_reason = False, f"Newton's method ran out of steps for {which}"
    reached = viewed(log)[usual_sessions(log)]
    weights, lower, upper = (per_person(log, values) for values in shares)
    return BrowsingFit(
        method="bayes",
        interval=interval,
        weights=weights,
        lower=lower,
        upper=upper,
        converged=converged,
        stop_reason=stop_reason,
        effects=effects,
        segments=None if segments == 1 else segments_table(log.people, softmax(evidence[:, :-1], axis=1)),
        segment_profiles=None if segments == 1 else segment_profiles(estimate, errors, interval),
        estimate=estimate,
        terms=fitted_terms(estimate, errors),
        deviations=Deviations.of(estimate, errors),
        intents=found,
        rivals=rivals,
        memory=memory,
        outliers=softmax(evidence, axis=1)[:, -1].astype(np.float32),
        reach=np.append(reached.sum(axis=0), len(reached)),
        people_behind_terms=behind,
        crawlers=int(crawlers(log).sum()),
        origin=Origin(log),
    )


def fit_site(log: ShoppingLog, settings: FitSettings) -> SiteEstimate:
    """Fit only what predicts new people's clicks: no preferences, standard errors or terms of leaving.

    A search that stops short is reported as a warning, since the estimate has no other way to say so.
    """
    rng = np.random.default_rng(settings.seed)
    with threadpool_limits(1):
        site = SiteFit(click_sequences(log), log.pages, settings.features or {}, Formula(), rng, brief=True)
        site = site.with_intents(1 if settings.intents == "auto" else settings.intents)
    if not site.marginal.converged:
        warnings.warn(
            f"The fit behind the held-out loss stopped short: {site.marginal.stop_reason}.", StoppedShort, 2
        )
    return site.estimate(site.marginal)


def _best_segments(
    sequences: Sequences, fit_terms: Callable[[Sequences], SiteFit], rng: np.random.Generator
) -> int:
    """Choose the number of segments by two-fold cross-validation over people."""
    order = rng.permutation(np.flatnonzero(~crawlers(sequences)))
    order = order[np.cumsum(sequences.sizes[order]) <= CHOICE_CLICKS]
    if len(order) < LEAST_PEOPLE:
        return 1
    halves = [sequences.take(half) for half in np.array_split(order, 2)]
    folds = list(zip(map(fit_terms, halves), halves[::-1], strict=True))

    def evidence(count: int) -> Iterator[FloatArray]:
        for site, others in folds:
            marginal = site.marginal if count == 1 else site.marginal.with_segments(count, rng)
            yield site.estimate(marginal).people(others).evidence()

    return choose_count(lambda count: (np.concatenate(list(evidence(count))), 0.0))
