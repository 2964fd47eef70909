"""Fitting the site's terms and the population as a mixed logit: to everyone but crawlers, or to a sample of them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from revealed.agents.shopping.browsing_model import history_of
from revealed.core.arrays import IntArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.envs.shopping.browsing_features import Feature
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.mode import WARM_UP, Marginal
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.irl.shopping.crawlers import crawlers
from revealed.logs.sequences import Sequences

MAX_CELLS = 3_000_000
"""The most clicks × pages, after merging. It bounds the time and memory of the fit."""
PERSON_CLICKS = 5
"""A person's draws cost about as much as this many clicks."""
MAX_COPIES, COPIES_SHARE = 16, 0.002
"""People with the same clicks are merged, and so share the error of their draws: at most this many at a time, and this
share of everyone."""
LEAST_CUT = 1_000
"""In a large log only this many of a person's clicks count, which leaves room for more people."""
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


class SiteFit:
    """The ``marginal`` posterior of one segment at its mode, for a ``sample`` of the people of ``clicks``.

    The ``layout`` names its terms, among them the user's ``own`` features and the effects of the ``formula``.
    """

    def __init__(
        self,
        clicks: Sequences,
        pages: tuple[str, ...],
        own: Mapping[str, Feature],
        formula: Formula,
        rng: np.random.Generator,
        progress: Progress = silent,
        brief: bool = False,
    ) -> None:
        sample = self.sample = draw_sample(clicks, len(pages), rng)
        shares = formula.shares @ formula.design(formula.rows, coded=False)
        self.layout = TermLayout.of(history_of(sample, pages), sample["copies"], own, shares)
        self._formula, self._rng, widths = formula, rng, self.layout.widths()
        table = np.zeros_like(widths.values)
        table[0] = np.log(np.bincount(sample["choice"], sample["copies"], len(pages)) + 1)
        batches, normal = self._batches(sample, 1 if brief else MOST_DOUBLINGS)
        # Only people who come back can tell their sessions' tastes from their own.
        population = Mixture.typical(len(pages), normal, drifts=len(sample.lengths) > len(sample))
        self.marginal = Marginal(batches, widths, table, population)
        self.marginal.solve(progress, slack=BRIEF_SLACK if brief else 1, warm_up=WARM_UP)

    def estimate(self, marginal: Marginal) -> SiteEstimate:
        """Name what ``marginal`` has found: this fit's own, or one that went on from it."""
        return SiteEstimate(
            self.layout, self.layout.readable(marginal.table), marginal.population, self._formula
        )

    def _batches(self, sample: Sequences, most_doublings: int) -> tuple[list[PeopleBatch], bool]:
        """Divide ``sample``, and say whether its people are too short to show more than a normal population."""
        pages, copies = len(self.layout.pages), sample["copies"]
        short = bool(copies.sum() / copies[sample.bounds[:-1]].sum() < min(SHAPE_CLICKS, 2 * pages))
        factor = SHORT_CELLS / (len(copies) * pages) if short else min(pages / SKEW_PAGES, 4)
        draws = DRAWS * 2 ** int(np.clip(np.log2(factor), 0, most_doublings))

        def batch(job: tuple[IntArray, np.random.Generator]) -> PeopleBatch:
            some = sample.take(job[0])
            rows, row = self._formula.rows_in(some)
            design = csr_array(self._formula.design(rows, coded=False))[row.repeat(some.lengths)]
            predictor = self.layout.predictor(history_of(some, self.layout.pages), design)
            return PeopleBatch(predictor, some, draws, job[1])

        cells = (len(copies) + PERSON_CLICKS * len(sample)) * pages
        pairs = -(-cells // (2 * BATCH_CELLS))  # of equal batches, which keep two cores busy
        size, returns = (
            max(cells // (2 * pairs), BATCH_CELLS // 4) // pages + 1,
            np.diff(sample.person_offsets) > 1,
        )
        kinds = (np.flatnonzero(returns == kind) for kind in np.unique(returns))
        groups = [some[run] for some in kinds for run in sample.take(some).batches(size, PERSON_CLICKS)]
        return list(in_threads(batch, zip(groups, self._rng.spawn(len(groups)), strict=True))), short


def draw_sample(sequences: Sequences, pages: int, rng: np.random.Generator) -> Sequences:
    """Take people at random for as long as they fit, and merge those whose clicks are the same.

    The column ``copies`` says for how many people each click's person stands.
    """
    room = MAX_CELLS // pages
    limit = max(LEAST_CUT, room // len(sequences) - PERSON_CLICKS)
    most = min(1 + int(COPIES_SHARE * len(sequences)), MAX_COPIES)
    first, like = sequences.distinct()
    shuffled = rng.permutation(like[~crawlers(sequences.sizes)])
    opens_set = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy() % most == 0
    cost = opens_set * (sequences.sizes[first].clip(max=limit)[shuffled] + PERSON_CLICKS)
    kinds, alike = np.unique(shuffled[np.cumsum(cost) <= room], return_counts=True)
    sets = -(-alike // most)
    sample = sequences.take(np.repeat(first[kinds], sets)).first(limit)
    return sample.with_columns(copies=np.repeat(alike / sets, sets).repeat(sample.sizes))
