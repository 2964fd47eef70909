"""A normal approximation to the posterior of the shared parameters, with one block for each option's terms.

It preconditions the optimiser, gives the REML correction and the priors' widths, and is where ``uncertainty`` starts.
The shared parameters are one vector: the table of terms, flattened, and then the population's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.predictor import gram

MEAN_WIDTH = 2.0
"""The prior standard deviation, in log odds, of the mean about which an attribute's coefficients vary over options."""


class Curvature:
    """A square root ``R`` of the approximate covariance at the anchor of ``batches``. It has ``size`` columns.

    With ``x_t`` an event's terms for an option, and ``w_t`` its variance, a person adds to that option's block

        Σ_t w_t x_t x_tᵀ − s sᵀ / (Σ_t w_t + precision),      s = Σ_t w_t x_t.

    The second part is what their own taste, of that prior precision, could explain as well: the Schur complement of
    the mixed-model equations. The attributes' means, which tie the blocks together, are eliminated in the same way.
    The population's information is the variance of people's scores (Berndt, Hall, Hall and Hausman, 1974).

    Args:
        batches: They must be anchored.
        widths: Of the terms' priors, indexed [term, option].
        population: At the anchor.
        poisson: Count the options as Poisson variables, whose variance is ``p`` in place of ``p (1 − p)``.

    Attributes:
        variances: Of each term's departure from its attribute's mean, indexed [term, option].
        reml_slope: The gradient of ``−log det(information) / 2`` in the population's parameters. Adding it integrates
            the terms out, as REML does. Without it they take over some of the differences between people.
    """

    def __init__(
        self, batches: Sequence[PeopleBatch], widths: FloatArray, population: Mixture, poisson: bool = False
    ) -> None:
        (terms, options), precision, attributes = widths.shape, widths.T**-2, batches[0].predictor.attributes
        self._roots = np.empty((options, terms, terms), np.float32)
        self.reml_slope = np.zeros(len(population.free))
        matrix = sparse.vstack([batch.predictor.matrix for batch in batches], "csr")
        copies, sizes, scores, membership, chances = map(
            np.concatenate, zip(*map(_by_person, batches), strict=True)
        )
        of_tastes = membership @ [each.precision for each in population.components]
        events = np.arange(len(chances)), np.append(0, np.cumsum(sizes))

        def factor(option: int) -> FloatArray:
            """Factor one block, and return how its best terms move with the attributes' means."""
            p, own = chances[:, option], matrix[:, batches[0].predictor.columns[:, option]]
            by_person = sparse.csr_array((p if poisson else p * (1 - p), *events))
            sums, total = by_person @ own, by_person.sum(axis=1) + of_tastes[:, option]
            information = gram(own, copies.repeat(sizes) * by_person.data) - gram(sums, copies / total)
            lower = np.linalg.cholesky(information + np.diag(precision[option]))
            self._roots[option] = root = lapack.dtrtri(lower, lower=True)[0]
            covariance = root.T @ root
            self.reml_slope[option] = np.vdot(
                covariance, gram(sums, copies * of_tastes[:, option] / total**2)
            )
            return np.asarray((covariance * precision[option])[:, attributes])

        response = np.array(list(in_threads(factor, range(options))))
        units = np.eye(terms)[:, attributes]
        information = np.einsum("at,tf,atg->fg", precision, units, units - response)
        mean_root = _root(information + np.eye(len(information)) / MEAN_WIDTH**2)
        self._through_means = response @ mean_root
        self._population_root = _root(np.diag(copies @ scores**2) + population.prior_precision)
        own = np.einsum("ant,ant->at", self._roots, self._roots)
        self.variances = (own + (((response - units) @ mean_root) ** 2).sum(axis=2)).T
        self.size = widths.size + len(mean_root) + len(population.free)

    def step(self, normals: FloatArray) -> FloatArray:
        """Return ``R normals``: a change of the shared parameters."""
        options, terms, attributes = self._through_means.shape
        own, means, population = np.split(normals, np.cumsum([options * terms, attributes]))
        table = (np.float32(own).reshape(options, 1, terms) @ self._roots)[:, 0] + self._through_means @ means
        return np.append(table.T, self._population_root @ population)

    def pull_back(self, gradient: FloatArray) -> FloatArray:
        """Return ``Rᵀ gradient``."""
        options, terms, _ = self._roots.shape
        table, population = np.split(gradient, [options * terms])
        table = table.reshape(terms, options).T
        own = self._roots @ table.astype(np.float32, order="C")[..., None]
        return np.asarray(
            np.r_[own.ravel(), np.tensordot(table, self._through_means), population @ self._population_root]
        )


def _by_person(batch: PeopleBatch) -> tuple[Any, ...]:
    """Return people's copies, sizes, scores and memberships, and their events' chances at the conditional modes."""
    _, _, scores, membership = batch.anchored
    sizes, chances = batch.sequences.sizes, [anchor.chances for anchor in batch.anchors]
    mixed = np.einsum("ct,cta->ta", membership.repeat(sizes, axis=1), chances, dtype=float).clip(0, 1)
    return batch.copies, sizes, scores, membership.T, mixed


def _root(information: FloatArray) -> FloatArray:
    return np.linalg.cholesky(np.linalg.inv(information))
