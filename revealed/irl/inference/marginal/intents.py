"""The marginal likelihood of people who also have hidden intents, and who leave (docs/intents.md, "On a site").

After each choice the intent may switch, with chances that depend on the option taken. The person then leaves, or
chooses again, under the new intent. The first intent has the shared terms, and each other adds terms of its own.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit

from revealed.agents.logit import ByIntent, Choices, odds_against
from revealed.core.arrays import FloatArray, Singles
from revealed.envs.intents import START
from revealed.irl.inference.marginal.dynamics import Dynamics
from revealed.irl.inference.marginal.likelihood import Contributions, PeopleBatch
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.predictor import LinearPredictor, gram, summing


class IntentPosterior(NamedTuple):
    """The posterior of the intents, and the gradients that rest on it. All are times the people's copies."""

    dynamics: Dynamics
    switches: Singles
    """Indexed [row, intent before, intent after]. There is a row before each event, and then one after each session."""
    by_intent: Singles
    """The gradient in each intent's utilities at fixed draws, indexed [intent, event, option]."""
    by_leaving: FloatArray
    """That in the log odds of leaving after each event, indexed [(intent, event)]."""
    variances: FloatArray
    """The information on the same, if the intents were seen."""


class IntentBatch(PeopleBatch):
    """Takes the arguments of ``PeopleBatch``, and then these.

    Args:
        own: What each intent but the first adds to the utilities.
        leaving: The model matrix of the log odds of leaving after each event, indexed [(intent, event), term].
        counted: Whether it is known, after each event, if the person left.
    """

    def __init__(
        self, *batch: Any, own: Sequence[LinearPredictor], leaving: sparse.csr_array, counted: FloatArray
    ) -> None:
        super().__init__(*batch)
        self.own, self.leaving, self._counted = own, leaving.astype(np.float32), counted.astype(np.float32)
        self._last, self._signs = self.sequences.offsets[1:] - 1, np.ones_like(self._counted)
        self._signs[self._last] = -1  # times the log odds of leaving, they give those of what did not happen
        choice = self.sequences["choice"].astype(np.int64)
        self.places = np.append(np.roll(choice, 1), choice[self._last])
        self.places[self.sequences.offsets[:-1]] = START
        self._shares = np.zeros((len(own), len(counted)), np.float32)

    @property
    def design(self) -> sparse.csr_array:
        """Each intent's columns are times its posterior chance.

        That gives about the observed information, which is less than if the intents were seen (Louis, 1982).
        """
        parts = (each.matrix * share[:, None] for each, share in zip(self.own, self._shares, strict=True))
        return sparse.csr_array(sum(parts, self.predictor.matrix))

    def totals(self, ends: bool = True) -> FloatArray:
        """Return ``SwitchingTerms.totals`` at the anchor. Without ``ends``, only the switches before choices count."""
        (dynamics, switches, *_), rows = self.anchored.of_intents, slice(None if ends else len(self._counted))
        return np.asarray(dynamics.terms.totals(self.places[rows], switches[rows]))

    @property
    def information(self) -> FloatArray:
        """On the dynamics at the anchor, if the intents were seen."""
        dynamics, *_, variances = self.anchored.of_intents
        of_switching = dynamics.terms.information(dynamics.switching, self.totals()).toarray()
        return np.asarray(block_diag(gram(self.leaving, variances), of_switching))

    def anchor(self, table: FloatArray, population: Mixture, dynamics: Any = None) -> None:
        """The draws are to follow the utilities' mean over the intents, so that is brought up to date too."""
        super().anchor(table, population, dynamics)
        switches = self.anchored.of_intents.switches[: len(self._counted)]
        self._shares = np.einsum("tyz->zt", switches)[1:] / self.sequences["copies"].astype(np.float32)
        self._utilities = self._choices(table, self.drift, dynamics)[1]

    def gradient(self, found: Contributions, signs: Singles | None = None) -> FloatArray:
        dynamics, switches, _, by_leaving, _ = found.of_intents
        gradient, by_own = super().gradient(found, signs), self._by_own(found)
        if signs is not None:
            by_event = signs.repeat(self.sequences.sizes)
            by_own, by_leaving = by_own * by_event[:, None], by_leaving * np.tile(by_event, len(self.own) + 1)
            switches = switches * np.append(by_event, by_event[self._last])[:, None, None]
        for predictor, by_utilities in zip(self.own, by_own, strict=True):
            gradient[: predictor.columns.size] += predictor.gradient(by_utilities).ravel()
        by_switching = dynamics.terms.gradient(
            dynamics.switching, dynamics.terms.totals(self.places, switches)
        )
        return np.concatenate([gradient, by_leaving @ self.leaving, by_switching])

    def scores(self) -> sparse.csr_array:
        """Return each person's gradient at the anchor, over the root of their copies; indexed [person, parameter]."""
        found, person = self.anchored, self.sequences.event_person
        dynamics, switches, _, by_leaving, _ = found.of_intents

        matrix = sparse.vstack([each.matrix for each in (self.predictor, *self.own)], "csr")
        owners, columns = np.tile(person, len(self.own) + 1), self.predictor.columns
        by_option = [
            (summing(residuals, owners) @ matrix)[:, read]
            for residuals, read in zip(
                np.vstack([found.by_utilities, *self._by_own(found)]).T, columns.T, strict=True
            )
        ]
        by_switching = dynamics.terms.scores(dynamics.switching, self.places, switches)
        parts = [
            sparse.hstack(by_option, "csr")[:, np.arange(columns.size).reshape(columns.T.shape).T.ravel()],
            sparse.csr_array(self.copies[:, None] * found.by_population),
            summing(by_leaving, owners) @ self.leaving,
            summing(np.ones(len(self.places)), np.append(person, person[self._last])) @ by_switching,
        ]
        return sparse.csr_array(sparse.hstack(parts, "csr") / np.sqrt(self.copies)[:, None], dtype=np.float32)

    def _by_own(self, found: Contributions) -> Singles:
        """Return the gradient in what each intent but the first adds to the utilities, [intent, event, option].

        The draws follow the utilities' mean over the intents, so each has its share of the gradient through them.
        """
        by_intent = found.of_intents.by_intent
        through_draws = found.by_utilities - by_intent.sum(axis=0)
        return np.asarray(by_intent[1:] + self._shares[..., None] * through_draws)

    def _choices(self, table: FloatArray, drift: float, dynamics: Any) -> tuple[Choices, Singles]:
        """Staying counts at the next event, and a session's last switch and what followed it at the last event."""
        choices, utilities = super()._choices(table, drift, dynamics)
        added, places = np.array([each.utilities(table) for each in self.own]), self.places[: len(utilities)]
        log_odds = (self.leaving @ dynamics.leaving.astype(np.float32)).reshape(-1, len(places))
        self._surprises = self._counted * expit(self._signs * log_odds.clip(-15, 15))
        outcomes = 1 - self._surprises
        self._ends = dynamics.switching.chances[self.places[len(places) :]] * outcomes.T[self._last, None]
        factors = np.where(places == START, 1, np.roll(outcomes, 1, axis=1))
        factors[:, self._last] *= np.einsum("syz->ys", self._ends)
        odds = np.concatenate([choices.odds[None], odds_against(choices.chosen, utilities + added)])
        starts = np.full((len(choices.starts), len(odds)), 1 / len(odds))
        intents = ByIntent(odds, factors, places, dynamics.switching, starts)
        return choices._replace(intents=intents), utilities + np.einsum("zt,zta->ta", self._shares, added)

    def _finish(self, found: Contributions, expected: Any, weights: Singles, dynamics: Any) -> Contributions:
        switches = np.einsum("ctyz,tc->tyz", [each.switches for each in expected], weights)
        residuals = np.einsum("czta,tc->zta", [each.by_intent for each in expected], -weights)
        posterior = np.einsum("tyz->zt", switches)
        residuals[:, np.arange(len(switches)), self.sequences["choice"]] += posterior
        ends = self._ends * (posterior.T[self._last] / np.einsum("syz->sy", self._ends))[..., None]
        deciding = np.roll(posterior, -1, axis=1)
        deciding[:, self._last] = np.einsum("syz->zs", ends)
        missed, switches = deciding * self._surprises, np.concatenate([switches, ends], dtype=np.float32)
        by_leaving, variances = -self._signs * missed, missed * (1 - self._surprises)
        return found._replace(
            of_intents=IntentPosterior(dynamics, switches, residuals, by_leaving.ravel(), variances.ravel())
        )
