"""A population model: how people's parameters vary (docs/inference.md, "The population").

Each person belongs to one *component*: a segment, or the broad component that holds those unlike the rest. A
component together with a level of the label is a *class*. Within a class scores are independent:

    a weight's gamma variable   g ~ Gamma(value(location)),   so that the weights are Dirichlet
    any other score             x ~ Normal(location, exp(log_scale)²)

Locations and log scales are linear in one vector of hyperparameters, which ends with the shared scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, zeta

from revealed.agents import population_kernels as kernels
from revealed.agents.model import Parameter, Weight
from revealed.agents.population_kernels import SPARSE, SPARSE_WIDTH, WEIGHT_FREEDOM, Classes
from revealed.core.arrays import FloatArray, IntArray

OUTLIER_SHARE = 0.05
"""The prior share of the broad component (Tukey's contamination model). A minority of any size up to about a
quarter ends there, since its choices soon outweigh this prior."""

_LEAST_CONCENTRATION = 0.005
"""Below it the typical gamma variable would underflow."""


class Density(NamedTuple):
    """People's log density in the population [chain, person], and its gradient in their personal scores."""

    value: FloatArray
    gradient: FloatArray
    statistics: FloatArray
    """Each parameter's first statistic, and then each one's second (``Classes``)."""


class PopulationModel:
    """The population of a model's ``parameters``. ``coding`` [level, contrast] describes a label of people."""

    def __init__(
        self,
        parameters: Sequence[Parameter],
        *,
        segments: int = 1,
        coding: FloatArray | None = None,
        outlier_share: float = OUTLIER_SHARE,
    ) -> None:
        kinds = [0 if isinstance(each, Weight) else 1 + each.shared for each in parameters]
        if kinds != sorted(kinds) or kinds[:1] not in ([0], [1]):
            raise ValueError(
                "A model needs a personal parameter, and lists weights first and shared ones last."
            )
        coding = np.zeros((1, 0)) if coding is None else coding
        self.parameters, self.segments, self.outlier_share = parameters, segments, outlier_share
        self.coding = coding
        self.weights, self.personal = kinds.count(0), len(kinds) - kinds.count(2)
        self.levels, self.components = len(coding), segments + (outlier_share > 0)
        weights, personal, contrasts = self.weights, self.personal, coding.shape[1]

        centre = np.array([each.score(each.typical) for each in parameters])
        width, spread = np.array([[each.width, each.spread] for each in parameters]).T
        ends = np.cumsum([segments * personal, contrasts * personal, personal - weights, kinds.count(2)])
        self.locations, self.effects, self.log_spreads, self.shared = map(slice, [0, *ends], ends)
        self.size = int(ends[-1])

        def covariance(of_weights: float, others: FloatArray) -> FloatArray:
            common = of_weights * np.outer(width[:weights], width[:weights])
            return np.asarray(block_diag(common + np.diag(spread[:weights] ** 2), np.diag(others**2)))

        own = slice(weights, personal)
        typical = np.tile(centre[:personal], segments), np.zeros(contrasts * personal), np.log(spread[own])
        self.centre = np.concatenate([*typical, centre[personal:]])
        self.start = self.centre.copy()
        """Where chains start."""
        self.start[self.log_spreads] = np.log([each.first_spread or each.spread for each in parameters[own]])
        self.precision = np.linalg.inv(
            block_diag(
                *[covariance(1.0, width[own])] * segments,
                *[covariance(0.25, 2 * spread[own])] * contrasts,
                np.diag([each.spread_width**2 for each in parameters[own]]),
                np.diag(width[personal:] ** 2),
            )
        )

        # The broad component has flat Dirichlet weights, and other scores as vague as with no data at all.
        design = np.zeros((self.components, self.levels, 2, personal, self.size))
        offset = np.zeros(design.shape[:-1])
        for segment in range(segments):
            design[segment, :, 0, :, self.locations] = np.eye(personal, ends[0], segment * personal)
            design[segment, :, 0, :, self.effects] = np.kron(coding[:, None], np.eye(personal)[None])
            design[segment, :, 1, own, self.log_spreads] = np.eye(personal - weights)
        offset[segments:, :, 0] = [each.score(1.0) for each in parameters[:weights]] + list(centre[own])
        offset[segments:, :, 1, own] = np.log(width[own] ** 2 + 2 * spread[own] ** 2) / 2
        self.class_count = self.components * self.levels
        """A class's number is its component × the levels + its level."""
        self.form = kernels.Form(
            weights=weights,
            matrix=design.reshape(-1, self.size),
            offset=offset.reshape(-1, 2, personal),
            centre=self.centre,
            precision=self.precision,
            weight_starts=np.arange(segments if weights else 0) * personal,
            weight_spread=float(spread[0]),
        )

    def log_prior(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log prior of hyperparameters [chain, hyperparameter], less a constant, and its gradient."""
        return kernels.log_prior(self.form, np.ascontiguousarray(vector))

    def draw_prior(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return hyperparameters [draw, hyperparameter] from the prior."""
        vector = rng.multivariate_normal(self.centre, np.linalg.inv(self.precision), count, method="cholesky")
        refused = np.zeros(count, dtype=bool)
        for start in self.form.weight_starts:
            block = slice(start, start + self.weights)
            mean = vector[:, block].mean(axis=1, keepdims=True)
            chi = rng.chisquare(WEIGHT_FREEDOM, (count, 1))
            vector[:, block] = mean + (vector[:, block] - mean) * np.sqrt(WEIGHT_FREEDOM / chi)
            below = np.minimum(vector[:, block] - SPARSE, 0) / SPARSE_WIDTH
            refused |= rng.exponential(size=count) < np.vecdot(below, below) / 2
        if refused.any():
            vector[refused] = self.draw_prior(int(refused.sum()), rng)
        return vector

    def log_shares(self, segment_shares: FloatArray) -> FloatArray:
        """Return the log prior chance [..., component], from the segments' shares among themselves."""
        shares = np.full((*segment_shares.shape[:-1], self.components), self.outlier_share)
        shares[..., : self.segments] = (1 - self.outlier_share) * segment_shares
        return np.asarray(np.log(shares))

    def classes(self, vector: FloatArray) -> Classes:
        """Return the classes at hyperparameters [..., hyperparameter]."""
        found = kernels.classes_at(self.form, np.array(vector.reshape(-1, self.size), order="C"))
        return Classes(*(field.reshape(*vector.shape[:-1], *field.shape[1:]) for field in found))

    def moments(self, classes: Classes) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the precision of the scores [..., class, parameter]; for weights, by the delta method."""
        mean, precision = classes.location.copy(), classes.curved.copy()
        if weights := self.weights:
            weight = self.parameters[0]
            concentration = classes.linear[..., :weights].clip(min=_LEAST_CONCENTRATION)
            typical = np.exp(digamma(concentration))
            mean[..., :weights] = score = weight.score(typical)
            precision[..., :weights] = (weight.slope(score) / typical) ** 2 / zeta(2, concentration)
        return mean, precision

    def log_density(
        self, classes: Classes, counts: FloatArray, sums: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log density of groups of people [group], and its gradient in the hyperparameters.

        ``counts`` [group, class] are their numbers in each class, and ``sums`` [group, class, ...] their totals of
        ``Density.statistics``. A term that no hyperparameter affects is left out.
        """
        return kernels.class_density(self.form, classes, counts, sums)

    def density(self, scores: FloatArray, members: IntArray, classes: Classes) -> Density:
        """Return the density of ``scores`` in the classes ``members`` [chain, person], with one population a chain."""
        size, slots = self.personal, self.slots(members)
        own = scores.reshape(len(slots), -1).T[:size].copy()
        value, gradient, statistics = (
            np.empty(len(slots)),
            np.empty(own.shape),
            np.empty((2 * size, len(slots))),
        )
        kernels.person_density(self.weights, classes, slots, own, value, gradient, statistics)
        return Density(
            value.reshape(members.shape),
            *(rows.T.reshape(*members.shape, -1) for rows in (gradient, statistics)),
        )

    def slots(self, members: IntArray) -> IntArray:
        """Number the classes ``members`` [chain, person] through all chains, and lay the chains end to end."""
        return np.ravel(members + self.class_count * np.arange(len(members))[:, None])

    def exchange(
        self, scores: FloatArray, members: IntArray, others: IntArray, classes: Classes
    ) -> tuple[FloatArray, FloatArray]:
        """Move people from the classes ``members`` to ``others`` [chain, person], keeping their parameters' values.

        The total of the gamma variables, which no choice shows, is scaled to suit the new class. Return the new
        scores, and the log ratio of the densities with the Jacobian.
        """
        moved, log_jacobian = scores.copy(), 0.0
        if weights := self.weights:
            weight, own = self.parameters[0], scores[..., :weights]
            totals, chains = classes.linear[..., :weights].sum(axis=2), np.arange(len(scores))[:, None]
            factor = (totals[chains, others] / totals[chains, members])[..., None]
            moved[..., :weights] = new = weight.score(weight.value(own) * factor)
            log_jacobian = np.log(factor * weight.slope(own) / weight.slope(new)).sum(axis=2)
        gain = self.density(moved, others, classes).value - self.density(scores, members, classes).value
        return moved, gain + log_jacobian

    def draw(self, vector: FloatArray, members: IntArray, rng: np.random.Generator) -> FloatArray:
        """Return scores [draw, person, parameter], for hyperparameters [draw, ...] and classes [draw, person]."""
        classes, rows = self.classes(vector), np.arange(len(vector))[:, None]
        scores = np.empty((*members.shape, len(self.parameters)))
        scores[..., : self.personal] = rng.normal(
            classes.location[rows, members], classes.curved[rows, members] ** -0.5
        )
        shape = classes.linear[rows, members, : self.weights]
        if self.weights:
            scores[..., : self.weights] = self.parameters[0].score(rng.gamma(shape) + 1e-250)
        scores[..., self.personal :] = vector[:, None, self.shared]
        return scores

    def typical_scores(self, vector: FloatArray) -> FloatArray:
        """Return the scores [..., segment, level, parameter] of the median person, who has the mean weights."""
        location = self.classes(vector).location[..., : self.segments * self.levels, :]
        shared = np.broadcast_to(
            vector[..., None, self.shared], (*location.shape[:-1], len(self.parameters) - self.personal)
        )
        return np.concatenate([location, shared], axis=-1).reshape(
            *vector.shape[:-1], self.segments, self.levels, -1
        )
