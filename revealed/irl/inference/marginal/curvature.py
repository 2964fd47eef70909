"""A normal approximation to the posterior of the shared parameters, with one block for each option's terms.

It preconditions the optimiser, gives the REML correction and the priors' widths, and is where ``uncertainty`` starts.
The shared parameters are one vector: the table of terms, flattened, then the population's, and then any
``Dynamics`` of intents.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, lapack

from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.predictor import gram, summing

MEAN_WIDTH = 2.0
"""The prior standard deviation, in log odds, of the mean about which an attribute's coefficients vary over options."""


class Curvature:
    """A square root ``R`` of the approximate covariance at the anchor of ``batches``. It has ``size`` columns.

    With ``x_t`` an event's terms for an option, and ``w_t`` its variance, a person adds to that option's block

        Σ_t w_t x_t x_tᵀ − s sᵀ / (Σ_t w_t + precision),      s = Σ_t w_t x_t.

    The second part is what their own taste, of that prior precision, could explain as well: the Schur complement of
    the mixed-model equations. The attributes' means, which tie the blocks together, are eliminated in the same way.
    Under drift, each session's own effect, of precision ``1 / φ``, is eliminated first, and leaves the part
    ``1 / (1 + φ Σ_t w_t)`` of its sums to the person.
    The population's information is the variance of people's scores (Berndt, Hall, Hall and Hausman, 1974).

    Args:
        batches: They must be anchored.
        widths: Of the terms' priors, indexed [term, option].
        population: At the anchor.
        poisson: Count the options as Poisson variables, whose variance is ``p`` in place of ``p (1 − p)``.
        of_dynamics: Their information, which is a block of its own.

    Attributes:
        variances: Of each term's departure from its attribute's mean, indexed [term, option].
        reml_slope: The gradient of ``−log det(information) / 2`` in the population's parameters. Adding it integrates
            the terms out, as REML does. Without it they take over some of the differences between people.
    """

    def __init__(
        self,
        batches: Sequence[PeopleBatch],
        widths: FloatArray,
        population: Mixture,
        poisson: bool = False,
        of_dynamics: FloatArray | None = None,
    ) -> None:
        (terms, options), precision, attributes = widths.shape, widths.T**-2, batches[0].predictor.attributes
        self._roots = np.empty((options, terms, terms), np.float32)
        self.reml_slope, by_drift = np.zeros(len(population.free)), np.zeros(options)
        matrix = sparse.vstack([batch.design for batch in batches], "csr")
        copies, sizes, lengths, drifts, scores, of_tastes, chances = map(
            np.concatenate, zip(*map(_by_person, batches), strict=True)
        )
        person, session = (np.arange(len(each)).repeat(each) for each in (sizes, lengths))
        owner = person[np.cumsum(lengths) - 1]
        merged = population.drift * (np.bincount(owner, drifts) == 0)

        def factor(option: int) -> FloatArray:
            """Factor one block, and return how its best terms move with the attributes' means."""
            p, own = chances[:, option], matrix[:, batches[0].predictor.columns[:, option]]
            variances, prior = p if poisson else p * (1 - p), of_tastes[:, option]
            in_session = np.bincount(session, variances)
            kept = 1 / (1 + drifts * in_session)
            apart = summing(variances * (drifts > 0)[session], session) @ own
            sums = summing(variances * kept[session], person) @ own
            total, weights = np.bincount(owner, kept * in_session) + prior, copies[owner] * drifts * kept
            information = (
                gram(own, copies[person] * variances) - gram(apart, weights) - gram(sums, copies / total)
            )
            lower = np.linalg.cholesky(information + np.diag(precision[option]))
            self._roots[option] = root = lapack.dtrtri(lower, lower=True)[0]
            covariance = root.T @ root
            # Each slope sums the squares of a random effect's regression on the terms, over its variance.
            slope = copies * prior / total**2
            self.reml_slope[option] = np.vdot(covariance, gram(sums, slope * (1 - merged * prior)))
            if population.drifts:
                lean = weights * kept * in_session / total[owner]
                squares = gram(sums, slope * merged * prior + np.bincount(owner, lean * in_session) / total)
                squares += (
                    gram(apart, weights * kept) - 2 * ((summing(lean, owner) @ apart).T @ sums).toarray()
                )
                by_drift[option] = np.vdot(covariance, squares)
            return np.asarray((covariance * precision[option])[:, attributes])

        response = np.array(list(in_threads(factor, range(options))))
        self.reml_slope[-1] += by_drift.sum()
        units = np.eye(terms)[:, attributes]
        information = np.einsum("at,tf,atg->fg", precision, units, units - response)
        mean_root = _root(information + np.eye(len(information)) / MEAN_WIDTH**2)
        self._through_means = response @ mean_root
        others = [np.diag(copies @ scores**2) + population.prior_precision, of_dynamics]
        self._population_root = block_diag(*(_root(each) for each in others if each is not None))
        own = np.einsum("ant,ant->at", self._roots, self._roots)
        self.variances = (own + (((response - units) @ mean_root) ** 2).sum(axis=2)).T
        self.size = widths.size + len(mean_root) + len(self._population_root)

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
    """Return copies, sizes, sessions' lengths and drifts, scores, prior precisions, and the chances at the modes."""
    (_, _, scores, membership, _), sequences = batch.anchored, batch.sequences
    chances = [anchor.chances for anchor in batch.anchors]
    mixed = np.einsum("ct,cta->ta", membership.repeat(sequences.sizes, axis=1), chances, dtype=float).clip(
        0, 1
    )
    precision = membership.T @ [anchor.prior.precision for anchor in batch.anchors]
    drifts = np.full(len(sequences.lengths), batch.drift)
    return batch.copies, sequences.sizes, sequences.lengths, drifts, scores, precision, mixed


def _root(information: FloatArray) -> FloatArray:
    return np.linalg.cholesky(np.linalg.inv(information))
