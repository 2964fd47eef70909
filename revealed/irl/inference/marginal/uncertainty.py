"""Draws of the shared parameters from the Laplace approximation at their mode.

The Hessian is too large to form. Counting each option as a Poisson variable makes it block diagonal, and leaves the
variance of every contrast within a context as it is (Baker, 1994). That is too hopeful where a feature and people's
tastes explain the same choices. So the true curvature is measured, by differences of the gradient, in the Krylov
space that grows from the shared coefficients and the spread, and replaces the blocks' there.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.irl.inference.marginal.curvature import Curvature, Point
from revealed.irl.inference.marginal.mode import Marginal

SPREAD_DEPTH, SHARED_DEPTH = 6, 2
"""The lengths of the Lanczos chains. Each link costs one gradient."""
MOST_MEASURED = 200
"""Of the further terms along which the curvature is measured, those of the commonest options first."""
DIFFERENCE = 0.1
"""The step of the finite differences, in standard errors."""
LEAST_CURVATURE = 0.01
"""No direction's standard error grows more than tenfold."""


class Uncertainty:
    """The normal approximation to the posterior of ``marginal``, which is at its mode."""

    def __init__(self, marginal: Marginal, measured: slice = slice(0), progress: Progress = silent) -> None:
        """The curvature is also measured along the ``measured`` rows of the table, such as a label's effects."""
        marginal.anchor()
        self._marginal = marginal
        self._blocks = Curvature(
            marginal.batches, marginal.widths.values, marginal.prior.precision, poisson=True
        )
        values, self._directions = self._measured_curvature(measured, progress)
        self._stretch = np.maximum(values, LEAST_CURVATURE) ** -0.5 - 1

    def draw(self, rng: np.random.Generator) -> Point:
        """Return a posterior draw less the mode."""
        return self._blocks.step(self._stretched(rng.standard_normal(self._blocks.size)))

    def resample(self, rng: np.random.Generator) -> Point:
        """Return how the mode would move with another sample of people, whether or not the model is right.

        This is the score bootstrap (Kline and Santos, 2012). Its variance is the sandwich, clustered by person.
        """
        table = np.zeros_like(self._marginal.point.table)
        for batch in self._marginal.batches:
            signs = rng.choice([-1, 1], len(batch.copies)) / np.sqrt(batch.copies)
            table += batch.weighted_gradient(signs[:, None])
        zero = self._marginal.point * 0
        score = replace(zero, table=table, shared=table[zero.contexts :].sum(axis=1))
        return self._blocks.step(self._stretched(self._stretched(self._blocks.pull_back(score))))

    def _stretched(self, normals: FloatArray) -> FloatArray:
        return normals + self._directions @ (self._stretch * (normals @ self._directions))

    def _measured_curvature(self, rows: slice, progress: Progress) -> tuple[FloatArray, FloatArray]:
        """Return eigenvalues and directions of the preconditioned Hessian, within the Krylov space."""
        blocks, zero = self._blocks, self._marginal.point * 0
        spreads = 1.0 * (np.arange(len(zero.population)) < zero.table.shape[1])
        chains = [(replace(zero, population=spreads), SPREAD_DEPTH)]
        chains += [(replace(zero, shared=unit), SHARED_DEPTH) for unit in np.eye(len(zero.shared))]
        commonest = np.argsort(-self._marginal.point.table[0], kind="stable")
        for option, row in list(product(commonest, range(len(zero.table))[rows]))[:MOST_MEASURED]:
            unit = sparse.coo_array(([1.0], ([row], [option])), zero.table.shape)
            chains.append((replace(zero, table=unit.toarray()), 1))
        at_mode = blocks.pull_back(self._marginal.loss()[1])
        basis = products = np.empty((0, blocks.size))
        for done, (seed, depth) in enumerate(chains):
            vector = blocks.pull_back(seed)
            for _ in range(depth):
                fresh = vector - (basis @ vector) @ basis
                if np.linalg.norm(fresh) <= 0.02 * np.linalg.norm(vector):
                    break
                fresh /= np.linalg.norm(fresh)
                nearby = self._marginal.loss(blocks.step(DIFFERENCE * fresh))[1]
                vector = (blocks.pull_back(nearby) - at_mode) / DIFFERENCE
                basis, products = np.vstack([basis, fresh]), np.vstack([products, vector])
            progress("Finding standard errors", done + 1, len(chains))
        values, vectors = np.linalg.eigh((basis @ products.T + products @ basis.T) / 2)
        return values, basis.T @ vectors
