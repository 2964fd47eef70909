"""A population model: how people's parameters vary (docs/inference.md, "The population").

Each person belongs to one *component*: a segment, or the broad component that holds those unlike the rest. A
component together with a level of the label is a *class*, whose number is the component × the levels + the level.
A person's *position* is their unconstrained parameters. Within a class these are independent:

    a weight's gamma variable   g ~ Gamma(value(location)),   so that the weights are Dirichlet
    any other parameter         x ~ Normal(location, exp(log_scale)²)

Locations and log scales are linear in one ``vector`` of hyperparameters, which ends with the shared parameters.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, zeta

from revealed.agents.model import Parameter, Weight
from revealed.agents.population_kernels import SPARSE, SPARSE_WIDTH, WEIGHT_FREEDOM, Hyperprior, log_density
from revealed.core.arrays import FloatArray, IntArray

OUTLIER_SHARE = 0.05
"""The prior share of the broad component (Tukey's contamination model). A minority of any size up to about a
quarter ends there, since its choices soon outweigh this prior."""

_LEAST_CONCENTRATION = 0.005
"""Below it the typical gamma variable would underflow."""


class PopulationModel:
    """The population of a model's ``parameters``.

    ``coding`` [level, contrast] has the distinct rows of the design between people. ``affects`` [contrast, personal
    parameter] multiplies the effects, and so their prior widths. At 0 an effect is not in the model.

    Attributes:
        weights, personal: How many parameters are weights, and how many are not shared.
        locations, effects, log_spreads, shared: The parts of the hyperparameters, as slices.
        start: The hyperparameters at which chains start.
        matrix, offset: ``matrix @ vector + offset`` gives locations and log scales [component, 2, personal parameter],
            before the effects.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        *,
        segments: int = 1,
        coding: FloatArray | None = None,
        affects: FloatArray | float = 1.0,
        outlier_share: float = OUTLIER_SHARE,
    ) -> None:
        kinds = [0 if isinstance(each, Weight) else 1 + each.shared for each in parameters]
        if kinds != sorted(kinds) or kinds[:1] not in ([0], [1]):
            raise ValueError(
                "A model needs a personal parameter, and lists weights first and shared ones last."
            )
        self.affects = affects
        self.coding = coding = np.zeros((1, 0)) if coding is None else coding
        self.parameters, self.segments, self.outlier_share = parameters, segments, outlier_share
        self.weights, self.personal = weights, personal = kinds.count(0), len(kinds) - kinds.count(2)
        (self.levels, contrasts), self.components = coding.shape, segments + (outlier_share > 0)
        ends = np.cumsum([segments * personal, contrasts * personal, personal - weights, kinds.count(2)])
        self.locations, self.effects, self.log_spreads, self.shared = map(slice, [0, *ends], ends)

        typical, width, spread = np.array(
            [[each.score(each.typical), each.width, each.spread] for each in parameters]
        ).T
        normal = slice(weights, personal)
        centre = np.r_[
            np.tile(typical[:personal], segments),
            np.zeros(contrasts * personal),
            np.log(spread[normal]),
            typical[personal:],
        ]
        self.start = centre.copy()
        self.start[self.log_spreads] = np.log(
            [each.first_spread or each.spread for each in parameters[normal]]
        )
        common, own = np.outer(width[:weights], width[:weights]), np.diag(spread[:weights] ** 2)
        covariance = block_diag(
            *[common + own, *width[normal] ** 2] * segments,
            *[common / 4 + own, *(2 * spread[normal]) ** 2] * contrasts,
            *[each.spread_width**2 for each in parameters[normal]],
            *width[personal:] ** 2,
        )
        starts = np.arange(segments if weights else 0) * personal
        self.prior = Hyperprior(centre, np.linalg.inv(covariance), weights, starts, spread[0])

        matrix = np.zeros((self.components, 2, personal, len(centre)))
        matrix[:segments, 0, :, self.locations] = np.eye(ends[0]).reshape(segments, personal, -1)
        matrix[:segments, 1, normal, self.log_spreads] = np.eye(personal - weights)
        # The broad component has flat Dirichlet weights, and other parameters as vague as with no data at all.
        offset = np.zeros(matrix.shape[:-1])
        offset[segments:, 0] = [each.score(1.0) for each in parameters[:weights]] + list(typical[normal])
        offset[segments:, 1, normal] = np.log(width[normal] ** 2 + 2 * spread[normal] ** 2) / 2
        self.matrix, self.offset = matrix, offset

    def changed(self, **changes: Any) -> Self:
        """Return this population with other arguments, such as more ``segments`` or another ``coding``."""
        kept = {name: getattr(self, name) for name in ("segments", "coding", "affects", "outlier_share")}
        return type(self)(self.parameters, **kept | changes)

    def classes(self, vector: FloatArray) -> FloatArray:
        """Return the locations and log scales [..., class, 2, personal parameter] at hyperparameters [..., each]."""
        common = np.tensordot(vector, self.matrix, (-1, -1)) + self.offset
        classes, axes = common[..., None, :, :].repeat(self.levels, axis=-3), vector.shape[:-1]
        effects = vector[..., self.effects].reshape(*axes, 1, self.coding.shape[1], self.personal)
        classes[..., : self.segments, :, 0, :] += self.coding @ (effects * self.affects)
        return np.asarray(classes.reshape(*axes, -1, 2, self.personal))

    def log_shares(self, segment_shares: FloatArray) -> FloatArray:
        """Return the log prior chance [..., component], from the segments' shares among themselves."""
        shares = np.full((*segment_shares.shape[:-1], self.components), self.outlier_share)
        shares[..., : self.segments] = (1 - self.outlier_share) * segment_shares
        return np.asarray(np.log(shares))

    def moments(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the precision [..., class, personal parameter]; for weights, by the delta method."""
        mean, log_scale = np.moveaxis(self.classes(vector), -2, 0)
        precision = np.exp(-2 * log_scale)
        if weights := self.weights:
            weight = self.parameters[0]
            concentration = weight.value(mean[..., :weights]).clip(min=_LEAST_CONCENTRATION)
            typical = np.exp(digamma(concentration))
            mean[..., :weights] = position = weight.score(typical)
            precision[..., :weights] = (weight.slope(position) / typical) ** 2 / zeta(2, concentration)
        return mean, precision

    def log_density(
        self, vector: FloatArray, members: IntArray, positions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log density [draw, person] of ``positions`` [draw, person, parameter], and its gradient.

        ``members`` are people's classes, and broadcast to [draw, person]. ``vector`` is one set of hyperparameters.
        """
        slots = np.broadcast_to(members, positions.shape[:2]).flatten()
        lanes = positions.reshape(len(slots), -1).T.copy()
        gradient, slopes = np.zeros(lanes.shape), np.empty((2, *lanes.shape))
        value = log_density(self.weights, self.classes(vector), self.personal, slots, lanes, gradient, slopes)
        return value.reshape(positions.shape[:2]), gradient.T.reshape(positions.shape)

    def draw_prior(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return hyperparameters [draw, hyperparameter] from the prior."""
        vector = rng.multivariate_normal(
            self.prior.centre, np.linalg.inv(self.prior.precision), count, method="cholesky"
        )
        refused = np.zeros(count, dtype=bool)
        for start in self.prior.weight_starts:
            block = vector[:, start : start + self.weights]
            mean = block.mean(axis=1, keepdims=True)
            block[:] = mean + (block - mean) * np.sqrt(
                WEIGHT_FREEDOM / rng.chisquare(WEIGHT_FREEDOM, mean.shape)
            )
            below = np.minimum(block - SPARSE, 0) / SPARSE_WIDTH
            refused |= rng.exponential(size=count) < np.vecdot(below, below) / 2
        if refused.any():
            vector[refused] = self.draw_prior(refused.sum(), rng)
        return vector

    def draw(self, vector: FloatArray, members: IntArray, rng: np.random.Generator) -> FloatArray:
        """Return positions [draw, person, parameter], for hyperparameters [draw, ...] and classes [draw, person]."""
        location, log_scale = np.moveaxis(
            self.classes(vector)[np.arange(len(vector))[:, None], members], -2, 0
        )
        personal = rng.normal(location, np.exp(log_scale))
        if weights := self.weights:
            weight = self.parameters[0]
            personal[..., :weights] = weight.score(rng.gamma(weight.value(location[..., :weights])) + 1e-250)
        return self.with_shared(personal, vector)

    def typical_positions(self, vector: FloatArray) -> FloatArray:
        """Return the position [..., segment, level, parameter] of the median person, who has the mean weights."""
        location = self.classes(vector)[..., : self.segments * self.levels, 0, :]
        return self.with_shared(location, vector).reshape(*vector.shape[:-1], self.segments, self.levels, -1)

    def with_shared(self, personal: FloatArray, vector: FloatArray) -> FloatArray:
        """Complete ``personal`` [..., person, parameter] with the shared parameters of hyperparameters [..., each]."""
        shared = vector[..., None, self.shared]
        return np.concatenate(
            [personal, np.broadcast_to(shared, (*personal.shape[:-1], shared.shape[-1]))], axis=-1
        )
