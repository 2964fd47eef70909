"""The site's terms and its population as they were fitted: what is needed to predict or to simulate people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from revealed.agents.population_model import OUTLIER_SHARE
from revealed.agents.shopping.browsing_model import Browsing
from revealed.agents.shopping.return_visits import at_entry
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.storable import storable
from revealed.envs.intents import START, Switching
from revealed.envs.shopping.browsing import BrowsingReward, mean_page_term
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.marginal.people import Past, UnderMixture, fixed_normals
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences


@storable(also=("normals",))
@dataclass(frozen=True, eq=False)
class SiteEstimate:
    """A preference is the softmax of the typical log preference, the formula's effects, and a draw of ``tastes``."""

    layout: TermLayout
    table: FloatArray
    tastes: Mixture
    formula: Formula = field(default_factory=Formula)
    leave: Mapping[str, FloatArray] = field(default_factory=dict)
    longest: int = BrowsingReward.longest
    exits: FloatArray | float = 0.0
    """What each intent adds to the log odds of leaving, indexed [intent, page]."""
    switching: Switching | None = None
    shares: Sequence[float] = (1.0,)
    """Each intent's, of the clicks."""
    earlier: Singles | None = None
    """The ``earlier_shares`` of a sample of the log's sessions, if anybody came back."""

    @cached_property
    def model(self) -> Browsing:
        """One person on this site."""
        terms = self.layout.reward(
            self.table, self.leave, self.table[0] - (usual := self.typical(self.table)), self.exits
        )
        site = replace(terms, longest=self.longest, switching=self.switching)
        return Browsing(site, usual[None], self.tastes.drift, self.table[self.layout.features.stop :])

    @cached_property
    def twin_site(self) -> BrowsingReward:
        """The site for sessions that are simulated apart. Its ``entry`` is the mean over first and return visits."""
        site = self.model.site
        if self.earlier is None:
            return site
        entries = self.table[0] + site.entry + np.asarray(site.intents)[:, START, None, :-1]
        logits, first = entries + self.model.returning[0] * self.earlier, site.chain.chances[START, 0]
        added = at_entry(self.model.returning, self.earlier)
        with_them, without = (first @ softmax(each, axis=2).mean(axis=1) for each in (logits + added, logits))
        return replace(site, entry=site.entry + np.log(with_them / without))

    def typical(self, table: Any) -> FloatArray:
        """Return the typical log preference [..., page] under a ``table`` [..., term, page], over all intents."""
        return np.asarray(table[..., 0, :] + mean_page_term(self.layout.added(table, 0), self.shares))

    def effects_at(self, rows: pd.DataFrame, table: FloatArray) -> FloatArray:
        """Return what the formula adds to the log preference [..., row, page], under a ``table`` [..., term, page]."""
        design = self.formula.design(rows, coded=False) - self.layout.level_shares
        return design @ table[..., self.layout.rows["level"], :]

    @cached_property
    def normals(self) -> Singles:
        """The points behind each person's draws. They are saved, so that a fit always predicts the same."""
        return fixed_normals(len(self.layout.pages))

    def draw_sessions(self, sessions: int, rng: np.random.Generator) -> FloatArray:
        """Return the preferences [session, page] in one session each of new people."""
        return self.in_sessions(self.draw(sessions, rng), rng)

    def in_sessions(self, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the preferences in new sessions of people whose lasting ones are ``weights`` [session, page].

        Each session comes after earlier ones like those of a session of the log.
        """
        if not self.tastes.drifts:
            return weights
        varied = weights * rng.lognormal(0, self.tastes.session_spread, weights.shape)
        if self.earlier is not None:
            varied *= np.exp(self.model.returning[0] * self.earlier)[
                rng.integers(len(self.earlier), size=len(varied))
            ]
        return np.asarray(varied / varied.sum(axis=1, keepdims=True))

    def draw(self, people: int, rng: np.random.Generator) -> FloatArray:
        """Return the lasting preferences [person, page] of new people."""
        tastes = self.tastes.draw(people, rng)
        if self.formula.terms:
            effects = self.effects_at(self.formula.rows, self.table)
            tastes += effects[rng.choice(len(effects), people, p=self.formula.shares)]
        return self.model.values(tastes)

    def sequences(self, log: ShoppingLog) -> Sequences:
        return self.formula.added(click_sequences(log.with_pages(self.layout.pages)), log)

    def people(
        self,
        sequences: Sequences,
        past: Past | None = None,
        rows: IntArray | None = None,
        views: Singles | None = None,
    ) -> UnderMixture:
        """Return strangers, or people whose earlier clicks are these ``rows`` [person] of ``past`` and ``views``.

        Their prior allows for outliers even if the log was too short to fit ``tastes`` with them.
        """
        prior = replace(self.tastes, outlier_share=OUTLIER_SHARE)
        kinds = np.full(len(sequences), -1) if rows is None else rows
        model, usual = self.model, self.model.usual
        if self.formula.terms:
            groups, group = self.formula.rows_in(sequences)
            usual = np.vstack([model.usual + self.effects_at(groups, self.table), model.usual])
            sequences = sequences.with_columns(group=group.astype(np.int32).repeat(sequences.lengths))
        if views is not None:
            sequences = sequences.with_columns(past=kinds.astype(np.int32).repeat(sequences.sizes))
        model = Browsing(model.site, usual, model.drift, model.returning, views)
        return UnderMixture(model, sequences, prior, self.normals, kinds, past)

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        """Return p(page | the person's earlier clicks in ``log``, the session goes on), indexed [event, page]."""
        return self.people(self.sequences(log)).probabilities()


def click_sequences(log: ShoppingLog) -> Sequences:
    """Index the clicks of ``log``."""
    return Sequences.of(log, choice=log.clicks)
