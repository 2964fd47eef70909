"""Draws of the shared parameters from the normal approximation at their mode, as TMB's ``sdreport`` makes it.

The Hessian is too large to form. Counting each option as a Poisson variable makes it block diagonal, and leaves the
variance of every contrast within a context as it is (Baker, 1994). That is too hopeful where an attribute and people's
tastes explain the same choices. So the true curvature is measured, by differences of the gradient, in the Krylov
space that grows from the attributes' means, the spread and the drift, and replaces the blocks' there.

Hidden intents leave many more directions in doubt, such as how many came to buy against how often they do. Those are
measured first, all at once, by the outer products of people's scores. With enough people that serves for all.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import orth

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.irl.inference.marginal.mode import Marginal

SPREAD_DEPTH, ATTRIBUTE_DEPTH = 5, 2
"""The lengths of the Lanczos chains. Each link costs one gradient."""
MOST_SPREADS, MOST_MEASURED = 5, 200
"""Of the single spreads and the further terms along which the curvature is measured, commonest options first."""
DIFFERENCE = 0.1
"""The step of the finite differences, in standard errors."""
LEAST_CURVATURE = 0.01
"""No direction's standard error grows more than tenfold."""
MOST_SCORED, PEOPLE_PER_SCORED = 400, 5
"""The parameters along which scores measure the curvature, best known first; and the people needed for each."""


class Whitening(NamedTuple):
    """A symmetric map that whitens the ``curvature`` which was measured on the rows of an orthonormal basis."""

    directions: FloatArray
    gains: FloatArray

    @classmethod
    def of(cls, basis: FloatArray, curvature: FloatArray) -> Self:
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        return cls(basis.T @ vectors, np.maximum(values, LEAST_CURVATURE) ** -0.5 - 1)

    def __call__(self, vector: FloatArray) -> FloatArray:
        return np.asarray(vector + self.directions @ (self.gains * (vector @ self.directions)))


class Uncertainty:
    """The normal approximation to the posterior of ``marginal``, which is at its mode.

    The curvature is also measured along the ``measured`` rows of the table, such as a label's effects.
    """

    def __init__(self, marginal: Marginal, measured: slice = slice(0), progress: Progress = silent) -> None:
        marginal.anchor(poisson=True)
        self._marginal, self._blocks = marginal, marginal.curvature
        at_mode = marginal.loss(np.zeros(self._blocks.size))[1]
        basis = products = np.empty((0, self._blocks.size))
        chains = [
            (_starting_vector(marginal, at, values), depth)
            for at, values, depth in _chains(marginal, measured)
        ]
        self._first = first = Whitening.of(basis, np.eye(0))
        if marginal.dynamics:
            count = min(
                MOST_SCORED, int(sum(batch.copies.sum() for batch in marginal.batches) / PEOPLE_PER_SCORED)
            )
            seeds = [
                _starting_vector(marginal, at, np.ones(1))
                for at in np.argsort(-marginal.known, kind="stable")[: count + 1]
            ]
            if count == MOST_SCORED:
                seeds, chains = seeds + [seed for seed, _ in chains], []
            self._first = first = _outer_product_whitening(marginal, seeds)
        for done, (seed, depth) in enumerate(chains, 1):
            vector = first(seed)
            for _ in range(depth):
                fresh = vector - (basis @ vector) @ basis
                if np.linalg.norm(fresh) <= 0.02 * np.linalg.norm(vector):
                    break
                fresh /= np.linalg.norm(fresh)
                vector = first(marginal.loss(DIFFERENCE * first(fresh))[1] - at_mode) / DIFFERENCE
                basis, products = np.vstack([basis, fresh]), np.vstack([products, vector])
            progress("Finding standard errors", done, len(chains))
        self._second = Whitening.of(basis, basis @ products.T)

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return a posterior draw less the mode, as ``Marginal.split`` divides it."""
        return self._step(rng.standard_normal(self._blocks.size))

    def resample(self, rng: np.random.Generator) -> FloatArray:
        """Return how the table would move with another sample of people, whether or not the model is right.

        This is the score bootstrap (Kline and Santos, 2012). Its variance is the sandwich, clustered by person.
        """
        score = np.zeros(self._marginal.size)
        for batch in self._marginal.batches:
            signs = np.divide(rng.choice([-1, 1], len(batch.copies)), np.sqrt(batch.copies), dtype=np.float32)
            score += batch.gradient(batch.anchored, signs)
        return self._step(self._second(self._first(self._blocks.pull_back(score))))[0]

    def _step(self, normals: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._marginal.split(self._blocks.step(self._first(self._second(normals))))


def _starting_vector(marginal: Marginal, at: int, values: FloatArray) -> FloatArray:
    """Return the direction that moves a contrast of the parameters from ``at`` on, with the others following."""
    return marginal.curvature.pull_back(np.pad(values, (at, marginal.size - at - len(values))))


def _outer_product_whitening(marginal: Marginal, seeds: list[FloatArray]) -> Whitening:
    """Measure the curvature in the span of ``seeds``, as Berndt, Hall, Hall and Hausman (1974) do."""
    blocks, basis = marginal.curvature, orth(np.transpose(seeds), 1e-5).T
    steps = np.array([blocks.step(each) for each in basis])
    projected = (batch.scores() @ steps.T.astype(np.float32, order="C") for batch in marginal.batches)
    prior = steps @ np.transpose([marginal.prior_product(step) for step in steps])
    return Whitening.of(basis, sum((each.T @ each for each in projected), prior))


def _chains(marginal: Marginal, measured: slice) -> Iterator[tuple[int, FloatArray, int]]:
    """Yield the contrast that starts each chain, as its first place and its values, and the chain's depth."""
    terms, options = marginal.table.shape
    yield terms * options, np.ones(options), SPREAD_DEPTH
    if marginal.population.drifts:
        yield terms * options + len(marginal.population.free) - 1, np.ones(1), SPREAD_DEPTH
    for row in np.flatnonzero(marginal.batches[0].predictor.attributes):
        yield row * options, np.ones(options), ATTRIBUTE_DEPTH
    commonest = np.argsort(-marginal.table[0], kind="stable")
    # People are too short to tell an option's spread from its terms.
    if not marginal.population.outlier_share:
        for option in commonest[:MOST_SPREADS]:
            yield terms * options + option, np.ones(1), 1
    for contrast, row in islice(
        product(np.eye(options)[commonest] - 1 / options, range(terms)[measured]), MOST_MEASURED
    ):
        yield row * options, contrast, 1
