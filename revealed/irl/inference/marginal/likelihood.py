"""The marginal likelihood of equation (3) and its gradient, with each taste integrated out by importance sampling."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from revealed.agents.logit import Choices, Expected
from revealed.core.arrays import FloatArray, Singles
from revealed.irl.inference.marginal.laplace import (
    Laplace,
    halton_normals,
    log_joint,
    normalise,
    softmax_change,
    weighted_mean,
)
from revealed.irl.inference.marginal.population import LogGamma, Mixture
from revealed.irl.inference.marginal.predictor import LinearPredictor
from revealed.logs.sequences import Sequences


def log_evidence(
    anchor: Laplace, choices: Choices, change: Singles, prior: LogGamma
) -> tuple[FloatArray, FloatArray, Expected]:
    """Integrate each person's taste over ``prior``, by draws that follow the posterior as the parameters move.

    The draws were made at the ``anchor``, with covariance ``C``. Since then the utilities have changed by ``Δu``, which
    is ``change`` [event, option], the prior's mean by ``Δm`` and its log spread by ``Δs``. The centre takes one Newton
    step, and the steps stretch as the posterior's standard deviation does. With ``W`` the Jacobian of the softmax,

        centre' = centre + C (curvature Δm − 2 gradient Δs − Σ_t W_t Δu_t),      steps' = steps exp(pooling Δs).

    So the estimate is a smooth function of the parameters, and holds well away from the anchor.

    Returns:
        log p(choices | prior) [person]; its derivatives in the prior, as ``LogGamma.expected_scores`` orders them; and
        the expected choices, which are those made less its gradient in the utilities.
    """
    then = anchor.prior
    by_mean = then.curvature(anchor.centre)
    by_spread = -2 * (then.precision - by_mean) / then.skew
    widening = np.log(prior.spread / then.spread)
    response = choices.by_person(softmax_change(anchor.rates, change))
    force = by_mean * (prior.mean - then.mean) + by_spread * widening - response
    centre = np.float32(anchor.centre) + np.einsum("iab,ib->ia", anchor.covariance, np.float32(force))
    steps = anchor.steps * np.exp(anchor.pooling * widening, dtype=np.float32)
    density, gradients, boosts, filtered = log_joint(choices, prior, centre + steps)
    total, weights = normalise(density - anchor.log_proposal)

    # At fixed draws, the gradient is the posterior mean of the log joint's (Fisher's identity).
    expected = choices.expected(boosts, weights, filtered)
    tallies = expected.tallies
    step, gradient, product = (weighted_mean(weights, each) for each in (steps, gradients, steps * gradients))
    offset = centre - prior.mean
    scores = prior.expected_scores(offset + step, gradient, offset * gradient + product)

    # The draws move too. These parts would vanish with infinitely many draws.
    adjoint = np.einsum(
        "iab,ib->ia", anchor.covariance, choices.tallies - np.einsum("sia->ia", tallies) + gradient
    )
    by_stretch = choices.tallies * step - np.einsum("sia,sia->ia", tallies, steps) + product + 1
    scores[0] += by_mean * adjoint
    scores[1] += by_spread * adjoint + anchor.pooling * by_stretch
    expected.chances[:] += softmax_change(anchor.rates, choices.by_event(adjoint))
    return total - np.log(len(steps)) + anchor.pooling @ widening, scores, expected


class Contributions(NamedTuple):
    """Each person's log marginal likelihood, and its gradients."""

    values: FloatArray
    by_utilities: Singles
    """Indexed [event, option], times the person's copies."""
    by_population: FloatArray
    """Indexed [person, free parameter]."""
    membership: Singles
    """The posterior chance of each component, indexed [component, person]."""
    of_intents: Any = None
    """``IntentPosterior``, if there are several intents."""


class PeopleBatch:
    """Some people's part of the likelihood, with so many ``draws`` for each person and component.

    A person stands for as many with the same choices as the column ``copies`` of ``sequences`` says. If nobody
    here has a second session, the session's effect and the person's taste are integrated out as one, with no filter.
    """

    def __init__(
        self, predictor: LinearPredictor, sequences: Sequences, draws: int, rng: np.random.Generator
    ) -> None:
        self.predictor, self.sequences, first = predictor, sequences, sequences.bounds[:-1]
        self.copies, options = sequences["copies"][first], predictor.columns.shape[1]
        # People who are alike get neighbouring stretches of one sequence, so that their errors cancel.
        ranks = np.lexsort((sequences["choice"][first], sequences.sizes, -self.copies)).argsort()
        half = halton_normals(options, len(first) * draws // 2, rng).reshape(len(first), -1, options).mT
        self._normals = np.concatenate([half, -half], axis=2, dtype=np.float32)[ranks]
        self._once = len(sequences.lengths) == len(sequences)
        self.anchors: list[Laplace] = []

    @property
    def design(self) -> csr_array:
        """The model matrix on which the curvature is reckoned."""
        return self.predictor.matrix

    def anchor(self, table: FloatArray, population: Mixture, dynamics: Any = None) -> None:
        """Draw afresh around each posterior at these parameters, and keep their ``Contributions`` as ``anchored``."""
        population = replace(population, merged=self._once)
        self.drift, start = population.drift, self.anchors[0].mode if self.anchors else None
        choices, self._utilities = self._choices(table, self.drift, dynamics)
        self.anchors = [Laplace(choices, prior, self._normals, start) for prior in population.components]
        self.anchored = self.evaluate(table, population, dynamics)

    def evaluate(self, table: FloatArray, population: Mixture, dynamics: Any = None) -> Contributions:
        """Weigh the anchor's draws at other parameters."""
        population = replace(population, merged=self._once)
        choices, utilities = self._choices(table, population.drift, dynamics)
        change = utilities - self._utilities
        parts = (
            log_evidence(anchor, choices, change, prior)
            for anchor, prior in zip(self.anchors, population.components, strict=True)
        )
        evidence, scores, expected = zip(*parts, strict=True)
        values, membership = normalise(evidence + np.log(population.shares)[:, None])
        weights = choices.by_event(np.float32(membership * self.copies).T)
        residuals = np.einsum("cta,tc->ta", [each.chances for each in expected], -weights)
        residuals[np.arange(len(residuals)), self.sequences["choice"]] += self.sequences["copies"]
        by_population = population.gradient(
            membership, np.stack(scores, 1), [each.by_drift for each in expected]
        )
        return self._finish(
            Contributions(values, residuals, by_population, membership), expected, weights, dynamics
        )

    def gradient(self, found: Contributions, signs: Singles | None = None) -> FloatArray:
        """Return the gradient in all the shared parameters; with each person's part times their one of ``signs``."""
        by_utilities, weights = found.by_utilities, self.copies
        if signs is not None:
            by_utilities = by_utilities * signs.repeat(self.sequences.sizes)[:, None]
            weights = signs * weights
        return np.append(self.predictor.gradient(by_utilities), weights @ found.by_population)

    def _choices(self, table: FloatArray, drift: float, dynamics: Any) -> tuple[Choices, Singles]:
        """Return the likelihood, and the utilities whose changes the draws follow."""
        utilities = self.predictor.utilities(table)
        return Choices.of(self.sequences, utilities, drift), utilities

    def _finish(self, found: Contributions, expected: Any, weights: Singles, dynamics: Any) -> Contributions:
        """Add what intents need, from the ``expected`` choices of components with ``weights`` [event, component]."""
        return found
