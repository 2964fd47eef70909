"""Fitting the site's terms and the population to a sample of people, as a mixed logit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from revealed.agents.shopping.browsing_model import history_of
from revealed.core.arrays import IntArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing_features import Feature
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.labels import Levels
from revealed.irl.inference.marginal.curvature import Point
from revealed.irl.inference.marginal.likelihood import Batch
from revealed.irl.inference.marginal.mode import Marginal, Outcome
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.segments import split
from revealed.irl.inference.marginal.widths import Widths
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.layout import Layout
from revealed.irl.shopping.browsing.sample import PERSON_CLICKS, Sample, draw_sample
from revealed.logs.sequences import Sequences

BATCH_CELLS = 250_000
"""Clicks × pages in a batch, so that its arrays stay in the processor's cache."""
DRAWS = 16
"""For each person and component, in antithetic pairs. Errors cancel between people, so few serve."""
SHAPE_CLICKS = 12
"""The population has a skew and outliers if people average this many clicks, or two for each page. Fewer show neither,
and the search would creep along a ridge. With more, a wrong skew makes the intervals of low preferences too narrow."""
SHORT_CELLS, MOST_DOUBLINGS = 600_000, 4
"""With fewer, the spread lies along a flat ridge, where the noise of the draws would move it far. So such a log gets
its draws doubled for as long as it stays within this many clicks × pages, up to a limit."""
SKEW_PAGES = 12
"""The draws double at twice and at four times this many pages. Too few in many dimensions make the skew too small."""
BRIEF_SLACK = 10
"""A brief fit may stop this many times as far below the mode, in nats. Its predictions lose under 0.001 a click."""


@dataclass(frozen=True, eq=False)
class SiteFit:
    """The mixed logit of a ``sample`` at its mode, and the ``layout`` that names its terms."""

    sample: Sample
    levels: Levels | None
    layout: Layout
    marginal: Marginal
    outcome: Outcome

    @classmethod
    def of(
        cls,
        clicks: Sequences,
        pages: tuple[str, ...],
        own: Mapping[str, Feature],
        levels: Levels | None,
        rng: np.random.Generator,
        progress: Progress = silent,
        *,
        brief: bool = False,
    ) -> Self:
        """Fit one segment."""
        sequences, copies = sample = draw_sample(clicks, len(pages), rng)
        history, each_click = history_of(sequences, pages), np.repeat(copies, sequences.sizes)
        shares = np.bincount(levels.codes) / len(levels.codes) if levels else np.empty(0)
        layout = Layout.of(history, each_click, own, shares)

        table = np.zeros((layout.terms, len(pages)))
        frequencies = np.log(np.bincount(sequences["choice"], each_click, len(pages)) + 1)
        table[0] = frequencies - frequencies.mean()
        typical = Mixture.typical(len(pages))
        if _is_short(sample, pages):
            typical = typical.made_normal()
        batches = _batches(sample, history, layout, rng, 1 if brief else MOST_DOUBLINGS)
        start = Point(table, np.zeros(len(layout.units)), typical.free)
        marginal = Marginal(batches, Widths(layout.kinds(), table.shape), start, typical)
        outcome = marginal.solve(progress, slack=BRIEF_SLACK if brief else 1)
        return cls(sample, levels, layout, marginal, outcome)

    def with_segments(self, segments: int, rng: np.random.Generator, progress: Progress = silent) -> Self:
        """Fit more segments, starting from this fit of one. That takes over the batches, so use only the result."""
        marginal, outcome = split(self.marginal, segments, rng, progress)
        return replace(self, marginal=marginal, outcome=outcome)

    def sessions_apart(self, rng: np.random.Generator) -> Self:
        """Fit the ``sample`` again as if each session had a taste of its own, which holds however tastes drift."""
        (sequences, copies), sessions = self.sample, len(self.sample.sequences.lengths)
        apart = Sample(sequences.regroup(np.arange(sessions), sessions), copies[sequences.session_person])
        batches = _batches(apart, history_of(sequences, self.layout.pages), self.layout, rng)
        start, typical = self.marginal.point, self.marginal.prior.typical
        if _is_short(apart, self.layout.pages):
            typical = typical.made_normal()
            start = replace(start, population=self.marginal.population.made_normal().free)
        marginal = Marginal(batches, self.marginal.widths, start, typical)
        return replace(self, marginal=marginal, outcome=marginal.solve(warm_up=0, learning=0))

    @property
    def estimate(self) -> SiteEstimate:
        table = self.layout.readable(self.marginal.point.totals())
        return SiteEstimate(self.layout, table, self.marginal.population, self.levels)


def _is_short(sample: Sample, pages: tuple[str, ...]) -> bool:
    return bool(np.average(sample.sequences.sizes, weights=sample.copies) < min(SHAPE_CLICKS, 2 * len(pages)))


def _batches(
    sample: Sample,
    history: History,
    layout: Layout,
    rng: np.random.Generator,
    most_doublings: int = MOST_DOUBLINGS,
) -> list[Batch]:
    (sequences, copies), pages = sample, len(layout.pages)
    short = _is_short(sample, layout.pages)
    factor = SHORT_CELLS / (len(history) * pages) if short else min(pages, 4 * SKEW_PAGES) / SKEW_PAGES
    draws = DRAWS * 2 ** int(np.clip(np.log2(factor), 0, most_doublings))

    def batch(job: tuple[IntArray, np.random.Generator]) -> Batch:
        people, own_rng = job
        some = sequences.take(people)
        design = layout.design(history[sequences.events(people)], some.columns.get("group"))
        return Batch(design, some, copies[people], draws, own_rng)

    cells = (len(history) + PERSON_CLICKS * len(sequences)) * pages
    pairs = -(-cells // (2 * BATCH_CELLS))  # of equal batches, which keep two cores busy
    groups = sequences.batches(max(cells // (2 * pairs), BATCH_CELLS // 4) // pages + 1, PERSON_CLICKS)
    return list(in_threads(batch, zip(groups, rng.spawn(len(groups)), strict=True)))
