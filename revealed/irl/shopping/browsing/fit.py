"""``--reward browsing``: fitting the site's terms, then every person's preference."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from revealed.agents.shopping.browsing_model import Browsing, history_of
from revealed.agents.shopping.browsing_terms import TERM_KEYS, term_table
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import StoppedShort
from revealed.core.progress import Progress, silent
from revealed.core.storable import storable
from revealed.envs.shopping.browsing_features import Feature
from revealed.irl.fit import Origin
from revealed.irl.inference.labels import Levels
from revealed.irl.inference.marginal.people import UnderMixture
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.inference.tables import choose_segments, segments_table
from revealed.irl.shopping.browsing.estimate import SiteEstimate, click_sequences
from revealed.irl.shopping.browsing.goal import FittedGoal, fit_goal
from revealed.irl.shopping.browsing.groups import label_effects, segment_profiles
from revealed.irl.shopping.browsing.hazards import Hazard, fit_hazard
from revealed.irl.shopping.browsing.people import Memory, estimate_people
from revealed.irl.shopping.browsing.sample import Sample
from revealed.irl.shopping.browsing.site import SiteFit
from revealed.irl.shopping.browsing.terms import KEPT_DRAWS, Deviations, draw_errors, fitted_terms
from revealed.irl.shopping.crawlers import crawlers
from revealed.irl.shopping.fit import ShoppingFit, per_person
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences, matching_sessions

LEAST_PEOPLE = 20
"""With fewer, ``segments="auto"`` says one."""
CHOICE_CLICKS = 40_000
"""That choice is made on a sample of at most this size, since it takes several fits."""
DRIFT_SESSIONS = 1.25
"""If people average this many sessions, a what-if's interval allows for tastes that drift between them."""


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

    @property
    def model(self) -> Browsing:
        """One person on the fitted ``site``, which ``fit_model`` can sample."""
        return self.estimate.model

    @property
    def shared_terms(self) -> pd.DataFrame:
        """The coefficient that each page feature has on a typical page, indexed [term]."""
        shared = self.terms.head(len(self.model.site.history))
        return shared.set_index("term")[["coefficient", "standard_error"]]

    def with_goal(self, goal: str) -> Self:
        """Return this fit with a ``goal``: a page, or an event such as GA4's ``purchase`` (docs/goals.md)."""
        return replace(self, goal=fit_goal(self.log, goal, self.estimate))

    def new_people(
        self, count: int, rng: np.random.Generator, draw: int | None = None
    ) -> tuple[FloatArray, pd.DataFrame]:
        return self.estimate.draw(count, rng), pd.DataFrame({"rationality": 1.0, "lapse": 0.0}, range(count))

    def resumed(self, log: ShoppingLog) -> UnderMixture:
        """Return the people of ``log``, going on from their fitted clicks and from any fitted sessions."""
        sessions, people = matching_sessions(log, self.outline)
        sequences, memory = self.estimate.sequences(log), self.memory
        if (sessions >= 0).any():
            states = np.where(sessions[:, None] >= 0, memory.states[memory.session_rows[sessions]], np.nan)
            sequences = replace(sequences, states=states.astype(float))
        rows = np.where(people >= 0, memory.person_rows[people], -1)
        return self.estimate.people(sequences, memory.past, rows)

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page].

        A person's fitted sessions count as earlier clicks, and a fitted session goes on from where it stopped.
        """
        return self.resumed(log).probabilities()

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "shared_terms": self.shared_terms.to_dict("index"),
            "spread": dict(zip(self.model.pages, self.estimate.tastes.spread, strict=True)),
            "skew": self.estimate.tastes.skew,
            "segments": len(self.estimate.tastes.segment_shares),
            "likely_outliers": int((self.outliers > 0.5).sum()),
            "crawlers": self.crawlers,
            "people_behind_terms": self.people_behind_terms,
        }

    def approximate_draws(self) -> dict[str, pd.DataFrame]:
        """Return the Laplace method's joint draws for ``to_arviz``. Each table is indexed [draw, coordinate]."""
        (mean, spread), pages = self.estimate.tastes.moments, pd.Index(self.model.pages, name="parameter")
        deviations, terms = self.deviations, self.terms.query("term != 'page'").rename_axis("row")
        tables = map(term_table, deviations.sites(self.estimate.layout))
        moves = [terms[TERM_KEYS].merge(table, "left")["coefficient"].to_numpy() for table in tables]
        return {
            "typical": pd.DataFrame(self.model.values(mean + deviations.tables[:, 0]), columns=pages),
            "spread": pd.DataFrame(spread * np.exp(deviations.log_spreads), columns=pages),
            "coefficient": pd.DataFrame(moves, columns=terms.index) + terms["coefficient"],
        }

    def tables(self) -> dict[str, Any]:
        return super().tables() | {"terms.csv": self.terms}


def fit_browsing(
    log: ShoppingLog,
    *,
    features: Mapping[str, Feature] | None = None,
    by: str | None = None,
    segments: int | Literal["auto"] = 1,
    brief: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> BrowsingFit:
    """Fit the browsing reward.

    Args:
        log: The clicks.
        features: Page features of your own, by name.
        by: A label whose effects on preferences are estimated.
        segments: The number of latent kinds of people, or "auto" to choose it on held-out people.
        brief: Stop the search sooner, and leave drift out of the intervals of what-ifs.
        seed: Of the sample of people and of all draws.
        progress: Told how each stage is going.
    """
    rng, own = np.random.default_rng(seed), features or {}
    levels = None if by is None else Levels.of(log, by)
    sequences, crawler = click_sequences(log, levels), crawlers(np.diff(log.offsets[log.person_offsets]))
    with threadpool_limits(1):  # the batches have the threads
        count = _best_segments(sequences, log.pages, own, levels, rng) if segments == "auto" else segments
        site = SiteFit.of(sequences, log.pages, own, levels, rng, progress, brief=brief)
        if count > 1:
            site = site.with_segments(count, rng, progress)
        longest = int(log.lengths[~crawler[log.session_person]].max())
        leaving = _fit_leaving(site.sample, log.pages, longest, rng)
        estimate = replace(site.estimate, leave=leaving.terms, longest=longest)
        uncertainty = Uncertainty(site.marginal, site.layout.rows["level"], progress)
        errors, behind = draw_errors(site.layout, uncertainty, rng), round(site.sample.copies.sum())
        effects = levels and label_effects(estimate, levels, errors, uncertainty, behind, rng)
        converged, stop_reason = site.outcome
        deviations = Deviations.of(estimate, errors, leaving)
        if converged and not brief and len(log.lengths) >= DRIFT_SESSIONS * len(log.people):
            site = site.sessions_apart(rng)
            deviations = deviations.spanning(estimate, site.estimate)
            if not site.outcome.converged:
                warnings.warn(
                    f"The fit that allows for drift stopped short: {site.outcome.reason}.", StoppedShort, 2
                )
        del site, uncertainty  # they hold most of the memory
        people = estimate_people(estimate, sequences, errors.tables[:, 0].var(axis=0, dtype=float), progress)
    if not leaving.converged or people.unsettled:
        which = f"{people.unsettled:,} people's preferences" if people.unsettled else "the terms of leaving"
        converged, stop_reason = False, f"Newton's method ran out of steps for {which}"
    weights, lower, upper = (per_person(log, values) for values in (people.mean, people.lower, people.upper))
    return BrowsingFit(
        method="bayes",
        weights=weights,
        lower=lower,
        upper=upper,
        converged=converged,
        stop_reason=stop_reason,
        effects=effects,
        segments=None if segments == 1 else segments_table(log.people, people.segments),
        segment_profiles=None if segments == 1 else segment_profiles(estimate, errors),
        estimate=estimate,
        terms=fitted_terms(estimate, errors, leaving),
        deviations=deviations,
        memory=people.memory,
        outliers=people.outlier.astype(np.float32),
        reach=_reach(log, ~crawler[log.session_person]),
        people_behind_terms=behind,
        crawlers=int(crawler.sum()),
        origin=Origin(log),
    )


def fit_site(
    log: ShoppingLog, *, features: Mapping[str, Feature] | None = None, seed: int = 0
) -> SiteEstimate:
    """Fit only what predicts new people's clicks: no preferences, standard errors or terms of leaving.

    A search that stops short is reported as a warning, since the estimate has no other way to say so.
    """
    rng = np.random.default_rng(seed)
    with threadpool_limits(1):
        site = SiteFit.of(click_sequences(log), log.pages, features or {}, None, rng, brief=True)
    if not site.outcome.converged:
        warnings.warn(
            f"The fit behind the held-out loss stopped short: {site.outcome.reason}.", StoppedShort, 2
        )
    return site.estimate


def _best_segments(
    sequences: Sequences,
    pages: tuple[str, ...],
    own: Mapping[str, Feature],
    levels: Levels | None,
    rng: np.random.Generator,
) -> int:
    order = rng.permutation(np.flatnonzero(~crawlers(sequences.sizes)))
    order = order[np.cumsum(sequences.sizes[order]) <= CHOICE_CLICKS]
    if len(order) < LEAST_PEOPLE:
        return 1
    halves = [sequences.take(half) for half in np.array_split(order, 2)]
    singles = [SiteFit.of(half, pages, own, levels, rng) for half in halves]

    def evidence(count: int) -> FloatArray:
        """Each half of the people is scored by a fit to the other."""
        sites = (single if count == 1 else single.with_segments(count, rng) for single in singles)
        strangers = (site.estimate.people(other) for site, other in zip(sites, halves[::-1], strict=True))
        return np.concatenate([people.evidence() for people in strangers])

    return choose_segments(evidence)


def _fit_leaving(sample: Sample, pages: tuple[str, ...], longest: int, rng: np.random.Generator) -> Hazard:
    """A session of the ``longest`` length may have been cut there, so its last click does not count as leaving."""
    sequences, last = sample.sequences, sample.sequences.offsets[1:] - 1
    states = history_of(sequences, pages).after(sequences["choice"])
    counts = np.repeat(sample.copies, sequences.sizes) * (states.steps < longest)
    counts[last[sequences.unfinished]] = 0
    return fit_hazard(states, np.isin(np.arange(len(states)), last), counts, KEPT_DRAWS, rng)


def _reach(log: ShoppingLog, counted: BoolArray) -> IntArray:
    viewed = np.zeros((len(log.lengths), len(log.pages)), dtype=bool)
    viewed[np.repeat(np.arange(len(viewed)), log.lengths), log.clicks] = True
    return np.append(viewed[counted].sum(axis=0), counted.sum())
