"""Draws of the shared parameters from the normal approximation at their mode, as TMB's ``sdreport`` makes it.

The Hessian is too large to form. Counting each option as a Poisson variable makes it block diagonal, and leaves the
variance of every contrast within a context as it is (Baker, 1994). That is too hopeful where an attribute and people's
tastes explain the same choices. So the true curvature is measured, by differences of the gradient, in the Krylov
space that grows from the attributes' means, the spread and the drift, and replaces the blocks' there.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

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


class Uncertainty:
    """The normal approximation to the posterior of ``marginal``, which is at its mode.

    The curvature is also measured along the ``measured`` rows of the table, such as a label's effects.
    """

    def __init__(self, marginal: Marginal, measured: slice = slice(0), progress: Progress = silent) -> None:
        marginal.anchor(poisson=True)
        self._marginal, self._blocks = marginal, marginal.curvature
        at_mode = marginal.loss(np.zeros(self._blocks.size))[1]
        basis = products = np.empty((0, self._blocks.size))
        chains = list(_chains(marginal, measured))
        for done, (cells, values, depth) in enumerate(chains, 1):
            seed = np.zeros(marginal.table.size + len(marginal.population.free))
            seed[cells : cells + len(values)] = values
            vector = self._blocks.pull_back(seed)
            for _ in range(depth):
                fresh = vector - (basis @ vector) @ basis
                if np.linalg.norm(fresh) <= 0.02 * np.linalg.norm(vector):
                    break
                fresh /= np.linalg.norm(fresh)
                vector = (marginal.loss(DIFFERENCE * fresh)[1] - at_mode) / DIFFERENCE
                basis, products = np.vstack([basis, fresh]), np.vstack([products, vector])
            progress("Finding standard errors", done, len(chains))
        values, vectors = np.linalg.eigh((basis @ products.T + products @ basis.T) / 2)
        self._directions, self._stretch = basis.T @ vectors, np.maximum(values, LEAST_CURVATURE) ** -0.5 - 1

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Return a posterior draw less the mode: of the table, and of the population's free parameters."""
        return self._marginal.split(
            self._blocks.step(self._stretched(rng.standard_normal(self._blocks.size)))
        )

    def resample(self, rng: np.random.Generator) -> FloatArray:
        """Return how the table would move with another sample of people, whether or not the model is right.

        This is the score bootstrap (Kline and Santos, 2012). Its variance is the sandwich, clustered by person.
        """
        score = np.zeros_like(self._marginal.table)
        for batch in self._marginal.batches:
            signs = np.divide(rng.choice([-1, 1], len(batch.copies)), np.sqrt(batch.copies), dtype=np.float32)
            score += batch.predictor.gradient(
                batch.anchored.by_utilities * signs[batch.sequences.event_person, None]
            )
        whitened = self._blocks.pull_back(np.append(score, 0 * self._marginal.population.free))
        return self._marginal.split(self._blocks.step(self._stretched(self._stretched(whitened))))[0]

    def _stretched(self, normals: FloatArray) -> FloatArray:
        return np.asarray(normals + self._directions @ (self._stretch * (normals @ self._directions)))


def _chains(marginal: Marginal, measured: slice) -> Iterator[tuple[int, FloatArray, int]]:
    """Yield the contrast that starts each chain, as its first place and its values, and the chain's depth."""
    terms, options = marginal.table.shape
    yield terms * options, np.ones(options), SPREAD_DEPTH
    if marginal.population.drifts:
        yield terms * options + len(marginal.population.free) - 1, np.ones(1), SPREAD_DEPTH
    for row in np.flatnonzero(marginal.batches[0].predictor.attributes):
        yield row * options, np.ones(options), ATTRIBUTE_DEPTH
    commonest = np.argsort(-marginal.table[0], kind="stable")
    if (
        not marginal.population.outlier_share
    ):  # people are too short to tell an option's spread from its terms
        for option in commonest[:MOST_SPREADS]:
            yield terms * options + option, np.ones(1), 1
    for contrast, row in islice(
        product(np.eye(options)[commonest] - 1 / options, range(terms)[measured]), MOST_MEASURED
    ):
        yield row * options, contrast, 1
