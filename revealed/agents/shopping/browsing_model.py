"""One person under the browsing reward, on a site whose terms are given (docs/browsing.md, "The reward")."""

from typing import Any

import numpy as np
from scipy.special import expit

from revealed.agents.logit import TYPICAL_SPREAD, ByIntent, Choices, Logit, odds_against
from revealed.agents.model import Parameter
from revealed.agents.shopping.choice import softmax
from revealed.agents.shopping.return_visits import at_entry, earlier_shares
from revealed.core.arrays import FloatArray, Singles
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.envs.shopping.browsing_history import History
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences


class Browsing(Logit):
    """A person's tastes ``v`` are unconstrained, and their values are the preference ``softmax(usual[-1] + v)``.

    ``usual`` [group, page] is the typical log preference in each ``group``, which may be a column of the sequences.
    Its last row serves where there is none. Leaving tells nothing of a preference, so clicks are taken as going on.
    ``drift`` is the variance of a taste between a person's sessions.

    ``returning`` [term, page] has the ``RETURN_TERMS``. The column ``past`` is a person's row of ``views`` [row, page],
    their clicks before the sequences.
    """

    def __init__(
        self,
        site: BrowsingReward,
        usual: FloatArray,
        drift: float = 0.0,
        returning: Any = 0.0,
        views: Any = None,
    ) -> None:
        self.site, self.pages, self.usual, self.drift = site, site.pages, usual, drift
        self.returning, self.views = returning, views
        self.parameters = [Parameter(page, 0.0, spread=TYPICAL_SPREAD) for page in site.pages]

    def sequences(self, log: ShoppingLog) -> Sequences:
        return Sequences.of(log, choice=log.with_pages(self.pages).clicks)

    def usual_preference(self, sequences: Sequences) -> FloatArray:
        """Return the row of ``usual`` for each click, plus the ``earlier share`` term; indexed [click, page]."""
        usual = self.usual.take(sequences.columns.get("group", np.full(sequences.offsets[-1], -1)), axis=0)
        if np.any(self.returning):
            usual += (self.returning[0] * self._earlier(sequences)).repeat(sequences.lengths, axis=0)
        return usual

    def utilities(self, sequences: Sequences) -> FloatArray:
        history, firsts = history_of(sequences, self.pages), sequences.offsets[:-1]
        utilities = self.site.site_rewards(history) + self.usual_preference(sequences)
        if np.any(self.returning):
            utilities[firsts] += at_entry(self.returning, self._earlier(sequences)) * (
                history.steps[firsts, None] == 0
            )
        return utilities

    def with_utilities(self, sequences: Sequences) -> Sequences:
        """With several intents, add too the ``place`` of each click, and the first intent's log odds of ``leaving``."""
        if len(self.site.chain) > 1 and "place" not in sequences.columns:
            history = history_of(sequences, self.pages)
            leaving = np.where(
                (history.steps > 0) & bool(self.site.leave), self.site.utilities(history)[:, -1], -np.inf
            )
            sequences = sequences.with_columns(place=history.current, leaving=leaving)
        return super().with_utilities(sequences)

    def likelihood(self, sequences: Sequences) -> Choices:  # type: ignore[override]
        choices, count = super().likelihood(sequences := self.with_utilities(sequences)), len(self.site.chain)
        if count == 1:
            return choices
        added, starts = self._added(sequences), np.full((len(choices.starts), count), 1 / count)
        if sequences.states.size:
            first = History.start(self.pages, 0).packed().shape[1]
            starts[:-1] = np.nan_to_num(sequences.states[:, first : first + count], nan=1 / count)
        odds = odds_against(choices.chosen, sequences["utilities"] + added[..., :-1])
        stays = expit(-sequences["leaving"] - added[..., -1]).astype(np.float32)
        return choices._replace(intents=ByIntent(odds, stays, sequences["place"], self.site.chain, starts))

    def probabilities(self, sequences: Sequences, tastes: FloatArray) -> FloatArray:
        choices = self.likelihood(sequences := self.with_utilities(sequences))
        if not (own := choices.intents):
            return super().probabilities(sequences, tastes)
        utilities = sequences["utilities"] + self._added(sequences)[..., :-1]
        each = [Logit.probabilities(self, sequences.with_columns(utilities=of), tastes) for of in utilities]
        joint = np.moveaxis(np.array(each), 1, -1) * own.factors[..., None, None]
        taken = joint[:, np.arange(len(own.places)), choices.chosen]
        priors = own.switching.filter(taken, own.places, sequences.offsets, own.starts[:-1]).priors
        chances = np.einsum("zts,ztas->sta", priors, joint)
        return np.asarray(chances / chances.sum(axis=2, keepdims=True))

    def final_states(self, sequences: Sequences, tastes: FloatArray) -> FloatArray:
        """Return the packed ``History``, then any belief about the intent, and any state of the drift's filter."""
        last, boosts = sequences.offsets[1:] - 1, np.exp(tastes[None], dtype=float)
        states: list[Any] = [
            history_of(sequences, self.pages).after(sequences["choice"][last], last).packed()
        ]
        choices = self.likelihood(sequences)
        if filtered := choices.filtered(boosts):
            states.append(filtered.beliefs[:, last, 0].T)
        if self.drift:
            ends = choices.expected(boosts, np.ones((1, len(tastes))), filtered).ends
            states.append(ends[:-1].reshape(len(last), -1))
        return np.hstack(states)

    def _earlier(self, sequences: Sequences) -> FloatArray:
        """Return ``earlier_shares``. A session that goes on is among the ``views``, but is not earlier than itself."""
        before, pages = 0.0, len(self.pages)
        if self.views is not None:
            own = np.nan_to_num(sequences.states[:, :pages]) if sequences.states.size else 0
            before = (self.views[sequences["past"][sequences.offsets[:-1]]] - own).clip(0)
        return earlier_shares(sequences, pages, before)

    def _added(self, sequences: Sequences) -> Singles:
        """Return what each intent adds to the first one's utilities, indexed [intent, click, action]."""
        intents = np.asarray(self.site.intents, np.float32)
        return np.asarray((intents - intents[0]).take(sequences["place"], axis=1))

    def values(self, tastes: FloatArray) -> FloatArray:
        return softmax(self.usual[-1] + tastes)


def history_of(sequences: Sequences, pages: tuple[str, ...]) -> History:
    """Return the state before each click. A session with a row in ``sequences.states`` resumes from it."""
    starts = None
    if sequences.states.size:
        starts, resumed = History.start(pages, len(sequences.lengths)), ~np.isnan(sequences.states[:, 0])
        starts[resumed] = History.unpacked(pages, sequences.states[resumed, : starts[:0].packed().shape[1]])
    return History.replay(pages, sequences["choice"], sequences.lengths, starts)
