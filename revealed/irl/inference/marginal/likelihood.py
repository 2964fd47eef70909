"""The marginal likelihood of equation (2) and its gradient, with each taste integrated out by importance sampling."""

from typing import NamedTuple

import numpy as np

from revealed.agents.logit import Choices, odds_of
from revealed.core.arrays import FloatArray, Singles
from revealed.irl.inference.marginal.design import Design
from revealed.irl.inference.marginal.kernels import OPTIONS, add_information, add_responses, subtract_expected
from revealed.irl.inference.marginal.laplace import (
    LARGEST_TASTE,
    Laplace,
    halton_normals,
    log_joint,
    normalise,
    times,
)
from revealed.irl.inference.marginal.population import Component, Mixture, Slopes
from revealed.logs.sequences import Sequences


class Evidence(NamedTuple):
    """log p(choices | component) for each person, and what its gradient is made of."""

    value: FloatArray
    by_prior: Slopes
    expected: Singles
    """The posterior mean of p(option), indexed [event, option]."""
    adjoint: FloatArray
    """``C`` times the derivative of the estimate in the centre of its draws, indexed [person, option]."""


class Integral:
    """Each person's integral over one component, by draws that follow the posterior as the parameters move.

    The draws ``centre + steps`` come from the Laplace approximation at an *anchor*, with covariance ``C``. When the
    utilities change by ``Δu``, the prior's mean by ``Δm`` and its log spread by ``Δs``, the centre takes one Newton
    step and the steps stretch as the posterior's standard deviation does:

        centre' = centre + C (curvature Δm + 2 pull Δs − Σ_t W_t Δu_t),      steps' = steps exp(pooling Δs).

    So the estimate is a smooth function of the parameters, and holds well away from the anchor.
    """

    def __init__(
        self, choices: Choices, prior: Component, normals: Singles, start: FloatArray | None
    ) -> None:
        near = Laplace.of(choices, prior, start)
        self.prior, self.mode, self.centre, self.unsettled = prior, near.mode, near.centre, near.unsettled
        self.covariance, self.chances, self.pooling = near.covariance, near.chances, near.pooling
        self.steps, self.proposal = near.draws(normals)
        self._by_mean, self._by_spread = prior.curvature(near.centre), 2 * prior.pull(near.centre)

    def evaluate(self, choices: Choices, change: FloatArray, prior: Component) -> Evidence:
        """``change`` [event, option] is ``Δu``, which the odds of ``choices`` already include."""
        widening, response = np.log(prior.spread / self.prior.spread), np.zeros_like(self.centre)
        add_responses(self.chances, choices.bounds, change, response)
        force = self._by_mean * (prior.mean - self.prior.mean) + self._by_spread * widening - response
        centre = (self.centre + times(self.covariance, force)).clip(-LARGEST_TASTE, LARGEST_TASTE)
        steps = self.steps * np.exp(self.pooling * widening, dtype=np.float32)[..., None]
        density, boosts, growth = log_joint(choices, prior, centre, steps)
        total, normalised = normalise(density - self.proposal)
        value = total - np.log(steps.shape[2]) + self.pooling @ widening

        # The gradient at fixed draws is the posterior mean of the log joint's (Fisher's identity).
        weights = normalised.astype(np.float32)
        expected, tallies = choices.expected(boosts, weights)
        step, offset = times(steps, weights), centre - prior.mean
        at_centre, rate = prior.pull(centre), prior.curvature(centre) / prior.skew
        pull = at_centre + rate * times(growth, weights)
        pull_by_step = at_centre * step + rate * times(steps * growth, weights)
        fixed = prior.expected_slopes(offset + step, pull, offset * pull + pull_by_step)

        # The draws move too. These parts would vanish with infinitely many draws.
        adjoint = times(self.covariance, choices.tallies - np.einsum("ias->ia", tallies) - pull)
        by_stretch = choices.tallies * step - np.einsum("ias,ias->ia", tallies, steps) - pull_by_step + 1
        by_mean = fixed.mean + self._by_mean * adjoint
        by_spread = fixed.log_spread + self._by_spread * adjoint + self.pooling * by_stretch
        return Evidence(value, Slopes(by_mean, by_spread, fixed.skew), expected, adjoint)


class Evaluation(NamedTuple):
    """The log marginal likelihood of each person of a batch, and its gradients."""

    values: FloatArray
    by_utilities: FloatArray
    """Indexed [event, option], times the person's copies."""
    by_population: FloatArray
    """Indexed [person, free parameter]."""
    membership: FloatArray
    """The posterior chance of each component, indexed [person, component]."""


class Batch:
    """Some people's part of the likelihood. Each stands for ``copies`` people who made the same choices."""

    def __init__(
        self, design: Design, sequences: Sequences, copies: FloatArray, draws: int, rng: np.random.Generator
    ) -> None:
        self.design, self.sequences, self.copies = design, sequences, copies
        # People who are alike get neighbouring stretches of one sequence, so that their errors cancel.
        ranks = np.lexsort((sequences["choice"][sequences.bounds[:-1]], sequences.sizes, -copies)).argsort()
        points = halton_normals(design.options, len(copies) * draws // 2, rng)
        half = points.reshape(len(copies), -1, design.options).mT
        self._normals = np.concatenate([half, -half], axis=2, dtype=np.float32)[ranks]
        self.integrals: list[Integral] = []

    def anchor(self, table: FloatArray, population: Mixture) -> None:
        """Draw afresh around each posterior at these parameters, and keep their ``Evaluation`` as ``anchored``."""
        self._utilities = self.design.utilities(table)
        choices, components = Choices.of(self.sequences, odds_of(self._utilities)), population.components
        warm = len(self.integrals) == len(components)
        self.integrals = [
            Integral(choices, prior, self._normals, self.integrals[number].mode if warm else None)
            for number, prior in enumerate(components)
        ]
        self.anchored = self.evaluate(table, population)

    def evaluate(self, table: FloatArray, population: Mixture) -> Evaluation:
        utilities = self.design.utilities(table)
        choices = Choices.of(self.sequences, odds_of(utilities))
        change = np.subtract(utilities, self._utilities, out=utilities)
        parts = [
            integral.evaluate(choices, change, prior)
            for integral, prior in zip(self.integrals, population.components, strict=True)
        ]
        values, membership = normalise(
            np.column_stack([part.value for part in parts]) + np.log(population.shares)
        )

        slopes = np.zeros_like(change)
        slopes[np.arange(len(slopes)), self.sequences["choice"]] = self.copies.repeat(self.sequences.sizes)
        scales, bounds = membership.T * self.copies, choices.bounds
        for integral, part, scale in zip(self.integrals, parts, np.ascontiguousarray(scales), strict=True):
            subtract_expected(part.expected, integral.chances, bounds, part.adjoint, scale, slopes)
        by_population = population.gradient(membership, [part.by_prior for part in parts])
        return Evaluation(values, slopes, by_population, membership)

    def weighted_gradient(self, weights: FloatArray) -> FloatArray:
        """Return the gradient in the table at the anchor, each person's part times ``weights`` [person, option]."""
        return self.design.gradient(self.anchored.by_utilities * weights.repeat(self.sequences.sizes, axis=0))

    def scores_along(self, table: FloatArray) -> FloatArray:
        """Return each person's derivative at the anchor along each column of ``table``, indexed [person, option]."""
        slopes = self.anchored.by_utilities * self.design.utilities(table)
        return np.asarray(np.add.reduceat(slopes, self.sequences.bounds[:-1]) / self.copies[:, None])

    def tastes(self) -> FloatArray:
        """Return about the posterior mean at the anchor, indexed [person, option]."""
        centres = np.array([integral.centre for integral in self.integrals])
        return np.asarray(np.einsum("ic,cia->ia", self.anchored.membership, centres))

    def add_information(self, first: int, poisson: bool, out: FloatArray) -> None:
        """Add the information at the anchor about the options from ``first`` on, as the kernel of this name does.

        An event's variance is ``p (1 − p)``, or ``p`` if the options are counted as separate ``poisson`` variables.
        """
        membership = self.anchored.membership
        options = np.arange(first, first + OPTIONS) % self.design.options  # past the last, any serve
        likeliest = np.repeat(membership.argmax(axis=1), self.sequences.sizes)
        chances = np.array([integral.chances[:, options] for integral in self.integrals], dtype=float)
        chance = chances[likeliest, np.arange(len(likeliest))]
        precision = membership @ [integral.prior.precision[options] for integral in self.integrals]
        variances = chance if poisson else chance * (1 - chance)
        add_information(
            *self.design.rows(first), variances, self.sequences.bounds, self.copies, precision, out
        )
