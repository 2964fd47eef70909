"""A normal approximation to the posterior of the shared parameters, with one block for each option's terms.

It preconditions the optimiser, sets the priors' widths, and is where the draws of ``uncertainty`` start.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads
from revealed.irl.inference.marginal.kernels import OPTIONS
from revealed.irl.inference.marginal.likelihood import Batch

SHARED_WIDTH = 2.0
"""The prior standard deviation, in log odds, of the coefficient that a feature has on every option."""


@dataclass(frozen=True, eq=False)
class Point:
    """The shared parameters; also a step or a gradient among them."""

    table: FloatArray
    """Indexed [term, option]. The rows of features hold each option's departure from ``shared``."""
    shared: FloatArray
    """Indexed [feature]."""
    population: FloatArray
    """The free parameters of a ``Mixture``."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.table + other.table, self.shared + other.shared, self.population + other.population
        )

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.table * factor, self.shared * factor, self.population * factor)

    def __matmul__(self, other: Self) -> float:
        terms = np.vdot(self.table, other.table) + self.shared @ other.shared
        return float(terms + self.population @ other.population)

    @property
    def contexts(self) -> int:
        return len(self.table) - len(self.shared)

    def totals(self) -> FloatArray:
        """Return the table with the shared coefficients added in."""
        table = self.table.copy()
        table[self.contexts :] += self.shared[:, None]
        return table


class Curvature:
    """A square root ``R`` of the approximate covariance: ``step`` is ``R``, and ``pull_back`` is ``Rᵀ``."""

    def __init__(
        self, batches: Sequence[Batch], widths: FloatArray, precision: FloatArray, *, poisson: bool = False
    ) -> None:
        """``widths`` [term, option] and ``precision`` are those of the priors of the table and the population.

        For ``poisson``, see ``Batch.add_information``.
        """
        terms, options = widths.shape
        self._contexts = contexts = batches[0].design.contexts.shape[1]
        self.regauge(widths)
        self._roots = np.empty((options, terms, terms), dtype=np.float32)
        self._regression = np.empty((options, terms, terms - contexts))
        """How each option's best terms move with the shared coefficients."""
        self.reml_slope = np.zeros(len(precision))
        """The gradient of ``−log det(information) / 2`` in the population's parameters. Adding it integrates the terms
        out, as REML does. Without it they take over some of the differences between people, whose spread shrinks."""

        def factor(option: int, information: FloatArray, decline: FloatArray) -> FloatArray:
            """Factor one block, and return its Schur complement on the shared coefficients."""
            information = information + np.tril(information, -1).T
            cross = information[:, contexts:]
            lower = np.linalg.cholesky(information + np.diag(widths[:, option] ** -2))
            root = lapack.dtrtri(lower, lower=True)[0]
            self._roots[option], self._regression[option] = root, -root.T @ (root @ cross)
            covariance = lapack.dlauum(root, lower=True)[0]  # its lower triangle, like that of `decline`
            self.reml_slope[option] = (
                2 * np.vdot(covariance, decline) - covariance.diagonal() @ decline.diagonal()
            )
            complement: FloatArray = cross[contexts:] + cross.T @ self._regression[option]
            return complement

        def complements(first: int) -> FloatArray:
            found = np.zeros((2, terms, terms, OPTIONS))
            for batch in batches:
                batch.add_information(first, poisson, found)
            blocks = [factor(first + n, *found[..., n]) for n in range(min(OPTIONS, options - first))]
            return np.asarray(np.sum(blocks, axis=0))

        shared = sum(
            in_threads(complements, range(0, options, OPTIONS)), np.eye(terms - contexts) / SHARED_WIDTH**2
        )
        self._shared_root = np.linalg.cholesky(np.linalg.inv(shared))
        self._offsetting, information = self._ridges(batches, widths)
        """How each option's best terms move with its log spread, indexed [term, option]."""
        self._population_root = np.linalg.cholesky(np.linalg.inv(np.diag(information) + precision))
        self.size = options * terms + len(shared) + len(precision)

    def _ridges(self, batches: Sequence[Batch], widths: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Regress people's scores for each option's spread on their scores for its terms, which can do much the same.

        Returns minus the coefficients, and the information that is left about each parameter of the population. The
        variance of a score estimates that information (Berndt, Hall, Hall and Hausman, 1974).
        """
        options = widths.shape[1]
        copies = np.concatenate([batch.copies for batch in batches])
        scores = np.concatenate([batch.anchored.by_population for batch in batches])

        def crossed(batch: Batch) -> FloatArray:
            return batch.weighted_gradient(batch.anchored.by_population[:, :options])

        cross = sum(in_threads(crossed, batches))
        whitened = self._roots @ np.ascontiguousarray(np.transpose(cross)[..., None], dtype=np.float32)
        slopes = (whitened.mT @ self._roots)[:, 0].T.astype(float)
        # The blocks are approximate, so they give only each direction. Its length is fitted.
        fitted = np.concatenate(list(in_threads(lambda batch: batch.scores_along(slopes), batches)))
        prior = ((slopes / widths) ** 2).sum(axis=0)
        length = copies @ (fitted * scores[:, :options]) / (copies @ fitted**2 + prior + 1e-300)
        scores[:, :options] -= length * fitted
        information = copies @ scores**2
        information[:options] += length**2 * prior
        return -length * slopes, information

    def step(self, normals: FloatArray) -> Point:
        options, terms, features = self._regression.shape
        own, shared, population = np.split(normals, [options * terms, options * terms + features])
        shared, moved = self._shared_root @ shared, self._population_root @ population
        table = (own.astype(np.float32).reshape(options, 1, terms) @ self._roots)[:, 0]
        table = (table + self._regression @ shared).T + self._offsetting * moved[:options]
        return Point(self.centred(table), shared, moved)

    def pull_back(self, gradient: Point) -> FloatArray:
        table = gradient.table.copy()
        table[: self._contexts] -= self._gauge * table[: self._contexts].sum(axis=1, keepdims=True)
        own = self._roots @ np.ascontiguousarray(table.T[..., None], dtype=np.float32)
        shared = gradient.shared + np.einsum("atf,ta->f", self._regression, table)
        population = gradient.population.copy()
        population[: table.shape[1]] += (self._offsetting * table).sum(axis=0)
        return np.concatenate([own.ravel(), shared @ self._shared_root, population @ self._population_root])

    def variances(self) -> FloatArray:
        """Return the variance of each entry of the table, indexed [term, option], before rows are centred."""
        own = np.einsum("ant,ant->at", self._roots, self._roots)
        variances: FloatArray = (own + ((self._regression @ self._shared_root) ** 2).sum(axis=2)).T
        return variances

    def regauge(self, widths: FloatArray) -> None:
        """Let ``centred`` follow priors of these ``widths``."""
        precision = widths[: self._contexts] ** -2
        self._gauge = precision / precision.sum(axis=1, keepdims=True)

    def centred(self, table: FloatArray) -> FloatArray:
        """Adding one number to a context's row changes no choice, so put each row where its prior is greatest."""
        table = table.copy()
        table[: self._contexts] -= (self._gauge * table[: self._contexts]).sum(axis=1, keepdims=True)
        return table
