"""Fitting the site's terms and the population as a mixed logit, with one intent or several."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from revealed.agents.shopping.browsing_model import history_of
from revealed.agents.shopping.return_visits import earlier_shares, return_features
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.envs.intents import START
from revealed.envs.shopping.browsing_features import Feature
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.marginal.intents import IntentBatch
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.mode import WARM_UP, Marginal
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import Hazard, fit_hazard
from revealed.irl.shopping.browsing.intents import first_intents, leaving_design, named_leaving, reordered
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.irl.shopping.browsing.sample import PERSON_CLICKS, draw_sample, typical_earlier_shares
from revealed.irl.shopping.crawlers import usual_sessions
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
        self.longest = int(clicks.lengths[usual_sessions(clicks)].max())
        sample = self.sample = draw_sample(clicks, len(pages), rng)
        shares = formula.shares @ formula.design(formula.rows, coded=False)
        layout = TermLayout.of(history_of(sample, pages), sample["copies"], own, shares)
        self.layout = replace(layout, returns=len(sample.lengths) > len(sample))
        self._formula, self._rng, widths = formula, rng, self.layout.widths()
        table = np.zeros_like(widths.values)
        table[0] = np.log(np.bincount(sample["choice"], sample["copies"], len(pages)) + 1)
        self._doublings, self._slack = (1, BRIEF_SLACK) if brief else (MOST_DOUBLINGS, 1)
        batches, normal = self._batches()
        # Only people who come back can tell their sessions' tastes from their own.
        population = Mixture.typical(len(pages), normal, drifts=self.layout.returns)
        self.marginal = Marginal(batches, widths, table, population)
        self.marginal.solve(progress, slack=self._slack, warm_up=WARM_UP)

    @cached_property
    def leaving(self) -> Hazard:
        """The terms of leaving, with one intent."""
        states = history_of(self.sample, self.layout.pages).after(self.sample["choice"])
        left = np.isin(np.arange(len(states)), self.sample.offsets[1:] - 1)
        return fit_hazard(states, left, self.sample["copies"] * self._counted(self.sample, states), self._rng)

    def with_intents(self, count: int, progress: Progress = silent) -> Self:
        """Fit so many intents to the same sample, from this fit of one. The search is brief: ``finish`` ends it."""
        if count == 1:
            return self
        fit = copy(self)
        fit.layout = replace(self.layout, intents=count)
        (table, dynamics), widths = first_intents(self.sample, fit.layout, self._rng), fit.layout.widths()
        widths.take(self.marginal.widths, self.layout.rows["link"].stop)
        fit.marginal = Marginal(fit._batches()[0], widths, table, self.marginal.population, dynamics)
        fit.marginal.solve(progress, slack=BRIEF_SLACK)
        return fit

    def finish(self, progress: Progress = silent) -> Self:
        """Number any intents from the commonest down, and go on to the mode."""
        if dynamics := (marginal := self.marginal).dynamics:
            order = np.argsort(-self._shares())
            if moved := (np.diff(order) < 0).any():
                marginal.table, marginal.dynamics = reordered(self.layout, marginal.table, dynamics, order)
            if moved or self._slack < BRIEF_SLACK:
                marginal.solve(progress, slack=self._slack)
        return self

    def _shares(self) -> FloatArray:
        """Return each intent's share of the clicks: of the intents that are carried to a page."""
        clicks = np.sum(
            [batch.totals()[:START] for batch in self.marginal.batches], axis=(0, 1, 3), dtype=float
        )
        return np.asarray(clicks / clicks.sum())

    def _counted(self, sequences: Sequences, states: History) -> FloatArray:
        """A session of the ``longest`` length may have been cut there, so its last click does not count as leaving."""
        counted = (states.steps < self.longest).astype(float)
        counted[sequences.offsets[1:][sequences.unfinished] - 1] = 0
        return counted

    def estimate(self, marginal: Marginal) -> SiteEstimate:
        """Name what ``marginal`` has found: this fit's own, or one that went on from it."""
        estimate = SiteEstimate(
            self.layout, self.layout.readable(marginal.table), marginal.population, self._formula
        )
        if not marginal.dynamics:
            return estimate
        leave, exits = named_leaving(self.layout, marginal.dynamics.leaving)
        switching, shares = marginal.dynamics.switching, self._shares().tolist()
        return replace(estimate, leave=leave, exits=exits, switching=switching, shares=shares)

    def estimate_with_leaving(self) -> SiteEstimate:
        """The same for this fit's own, with what only simulations need."""
        estimate = replace(self.estimate(self.marginal), longest=self.longest)
        if self.layout.returns:
            estimate = replace(estimate, earlier=typical_earlier_shares(self.sample, len(self.layout.pages)))
        return estimate if self.marginal.dynamics else replace(estimate, leave=self.leaving.terms)

    def evidence(self) -> tuple[IntArray, FloatArray]:
        """Return the number of clicks of each person of the sample, and estimate their held-out log evidence.

        That is their log probability at the mode, less a part of the effective number of parameters (Akaike, 1974).
        """
        marginal, firsts = self.marginal, self.sample.bounds[:-1]
        values, terms = np.empty(len(firsts)), marginal.known.sum()
        for batch, people in zip(marginal.batches, self._groups, strict=True):
            values[people] = batch.evaluate(marginal.table, marginal.population, marginal.dynamics).values
        if not marginal.dynamics:
            values += np.add.reduceat(self.leaving.log_likelihoods, firsts)
            terms += self.leaving.effective_terms
        copies = np.diff(self.sample["copies"][firsts].cumsum().round().astype(int), prepend=0)
        values, clicks = values.repeat(copies), self.sample.sizes.repeat(copies)
        return clicks, values - terms * clicks / clicks.sum()

    def _batches(self) -> tuple[list[PeopleBatch], bool]:
        """Divide ``sample``, and say whether its people are too short to show more than a normal population."""
        sample, layout = self.sample, self.layout
        pages, copies = len(layout.pages), sample["copies"]
        short = bool(copies.sum() / copies[sample.bounds[:-1]].sum() < min(SHAPE_CLICKS, 2 * pages))
        factor = SHORT_CELLS / (len(copies) * pages) if short else min(pages / SKEW_PAGES, 4)
        draws = DRAWS * 2 ** int(np.clip(np.log2(factor), 0, self._doublings))

        def batch(job: tuple[IntArray, np.random.Generator]) -> PeopleBatch:
            some = sample.take(job[0])
            rows, row = self._formula.rows_in(some)
            design = csr_array(self._formula.design(rows, coded=False))[row.repeat(some.lengths)]
            history = history_of(some, layout.pages)
            returning = return_features(earlier_shares(some, pages), some.lengths, history.steps == 0)
            shared = layout.predictor(history, design, returning), some, draws, job[1]
            if layout.intents == 1:
                return PeopleBatch(*shared)
            after, own = history.after(some["choice"]), layout.intent_predictors(history, shared[0])
            leaving = leaving_design(after, layout.intents)
            return IntentBatch(*shared, own=own, leaving=leaving, counted=self._counted(some, after))

        cells = (len(copies) + PERSON_CLICKS * len(sample)) * pages
        pairs = -(-cells // (2 * BATCH_CELLS))  # of equal batches, which keep two cores busy
        size = max(cells // (2 * pairs), BATCH_CELLS // 4) // pages + 1
        returns = np.diff(sample.person_offsets) > 1
        kinds = (np.flatnonzero(returns == kind) for kind in np.unique(returns))
        groups = [some[run] for some in kinds for run in sample.take(some).batches(size, PERSON_CLICKS)]
        self._groups = groups
        return list(in_threads(batch, zip(groups, self._rng.spawn(len(groups)), strict=True))), short
