"""A population model: how people's parameters vary (docs/inference.md, "The population").

Each person belongs to one *component*: a segment, or the broad component that holds those unlike the rest. A
component together with a level of the label is a *class*, whose number is the component × the levels + the level.
A person's *position* is their unconstrained parameters. Within a class:

    a weight's gamma variable   g ~ Gamma(value(location)),   so that the weights are Dirichlet
    any other parameter         x = location + exp(log_scale) u,    (I − B) u ~ Normal(0, I)

B is strictly lower triangular: it regresses each u on the earlier ones, and so correlates them (the modified Cholesky
decomposition; Pourahmadi, 1999). Locations, log scales and B are linear in one ``vector`` of hyperparameters, which
ends with the shared parameters.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import digamma, zeta

from revealed.agents.model import Parameter, Weight
from revealed.agents.population_kernels import (
    SPARSE,
    SPARSE_WIDTH,
    WEIGHT_FREEDOM,
    Hyperprior,
    Shape,
    log_density,
)
from revealed.core.arrays import FloatArray, IntArray

OUTLIER_SHARE = 0.05
"""The prior share of the broad component (Tukey's contamination model). A minority of any size up to about a
quarter ends there, since its choices soon outweigh this prior."""

REGRESSION_VARIANCE = 0.5
"""The prior variance of an entry of B, times the number of parameters that are correlated."""

TOGETHER = 0.7
"""The prior standard deviation of the part of B by which parameters that are alike all rise together."""

_LEAST_CONCENTRATION = 0.005
"""Below it the typical gamma variable would underflow."""


class PopulationModel:
    """The population of a model's ``parameters``.

    ``coding`` [level, contrast] has the distinct rows of the design between people. ``affects`` [contrast, personal
    parameter] multiplies the effects, and so their prior widths. At 0 an effect is not in the model.
    The first so many parameters after the weights are ``correlated``, and may be ``alike``: apt to rise together.

    Attributes:
        weights, personal: How many parameters are weights, and how many are not shared.
        locations, effects, log_spreads, regressions, shared: The parts of the hyperparameters, as slices.
        start: The hyperparameters at which chains start.
        pairs: The row and the column of B, among the parameters, of each of the ``regressions``.
        broad: The locations, log scales and entries of B of the broad component.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        *,
        segments: int = 1,
        coding: FloatArray | None = None,
        affects: FloatArray | float = 1.0,
        outlier_share: float = OUTLIER_SHARE,
        correlated: int = 0,
        alike: bool = False,
    ) -> None:
        kinds = [0 if isinstance(each, Weight) else 1 + each.shared for each in parameters]
        if kinds != sorted(kinds) or kinds[:1] not in ([0], [1]):
            raise ValueError(
                "A model needs a personal parameter, and lists weights first and shared ones last."
            )
        self.affects, self.alike = affects, alike
        self.coding = coding = np.zeros((1, 0)) if coding is None else coding
        self.parameters, self.segments, self.outlier_share = parameters, segments, outlier_share
        self.weights, self.personal = weights, personal = kinds.count(0), len(kinds) - kinds.count(2)
        (self.levels, contrasts), self.components = coding.shape, segments + (outlier_share > 0)
        self.correlated, self.pairs = correlated, weights + np.array(np.tril_indices(correlated, -1))
        pairs, variance = self.pairs.shape[1], REGRESSION_VARIANCE / max(correlated, 1)
        ends = np.cumsum(
            [segments * personal, contrasts * personal, personal - weights, pairs, kinds.count(2)]
        )
        parts = map(slice, [0, *ends], ends)
        self.locations, self.effects, self.log_spreads, self.regressions, self.shared = parts

        typical, width, spread = np.array(
            [[each.score(each.typical), each.width, each.spread] for each in parameters]
        ).T
        normal = slice(weights, personal)
        centre = np.r_[
            np.tile(typical[:personal], segments),
            np.zeros(contrasts * personal),
            np.log(spread[normal]),
            np.zeros(pairs),
            typical[personal:],
        ]
        self.start = centre.copy()
        self.start[self.log_spreads] = np.log(
            [each.first_spread or each.spread for each in parameters[normal]]
        )
        # As in Bartlett's decomposition, later scales are smaller, so that the parameters' order hardly matters.
        centre[self.log_spreads][:correlated] -= np.arange(correlated) * np.log1p(variance) / 2
        # If parameters share one strong correlation, the k-th is regressed on each earlier one by about 1 / (k + ½).
        together = TOGETHER * alike / (self.pairs[0] - weights + 0.5)
        common, own = np.outer(width[:weights], width[:weights]), np.diag(spread[:weights] ** 2)
        covariance = block_diag(
            *[common + own, *width[normal] ** 2] * segments,
            *[common / 4 + own, *(2 * spread[normal]) ** 2] * contrasts,
            *[each.spread_width**2 for each in parameters[normal]],
            variance * np.eye(pairs) + np.outer(together, together),
            *width[personal:] ** 2,
        )
        starts = np.arange(segments if weights else 0) * personal
        scales = np.hypot(width[0], spread[0] / np.sqrt(max(weights, 1))), spread[0]
        self.prior = Hyperprior(centre, np.linalg.inv(covariance), weights, starts, scales)

        # The broad component has flat Dirichlet weights, and other parameters as vague as with no data at all.
        self.broad = np.zeros(2 * personal + pairs)
        self.broad[:personal] = [each.score(1.0) for each in parameters[:weights]] + list(typical[normal])
        self.broad[personal:][normal] = np.log(width[normal] ** 2 + 2 * spread[normal] ** 2) / 2

    def changed(self, **changes: Any) -> Self:
        """Return this population with other arguments, such as more ``segments`` or another ``coding``."""
        kept = ("segments", "coding", "affects", "outlier_share", "correlated", "alike")
        return type(self)(self.parameters, **{name: getattr(self, name) for name in kept} | changes)

    @cached_property
    def matrix(self) -> Any:
        """The sparse map from the hyperparameters to the segments' ``classes``, indexed [(class, row), each]."""
        rows, count = len(self.broad), self.segments * self.levels
        design = np.c_[
            np.eye(self.segments).repeat(self.levels, axis=0), np.tile(self.coding, (self.segments, 1))
        ]
        scales = sparse.eye_array(rows, len(self.start) - self.effects.stop, k=-self.personal - self.weights)
        blocks = (
            sparse.kron(design, sparse.eye_array(rows, self.personal)),
            sparse.kron(np.ones((count, 1)), scales),
        )
        used = np.ones(len(self.start))
        used[self.effects].reshape(-1, self.personal)[:] = self.affects
        return sparse.hstack(blocks, "csr") @ sparse.diags_array(used)

    def classes(self, vector: FloatArray) -> list[FloatArray]:
        """Return the locations, log scales and entries of B [..., class, each] at hyperparameters [..., each]."""
        flat = vector.reshape(-1, vector.shape[-1])
        rows = np.tile(self.broad, (len(flat), self.components * self.levels))
        rows[:, : self.matrix.shape[0]] = (self.matrix @ flat.T).T
        return np.split(
            rows.reshape(*vector.shape[:-1], -1, len(self.broad)), [self.personal, 2 * self.personal], -1
        )

    def whitening(self, regressions: FloatArray) -> FloatArray:
        """Return I − B [..., personal parameter, personal parameter], from its entries [..., pair]."""
        whitening = np.tile(np.eye(self.personal), (*regressions.shape[:-1], 1, 1))
        whitening[..., *self.pairs] = -regressions
        return whitening

    def covariance(self, vector: FloatArray) -> FloatArray:
        """Return the covariance [..., parameter, parameter] within a segment of the personal ones after the weights."""
        root = np.linalg.inv(self.whitening(vector[..., self.regressions]))[..., self.weights :, :]
        root *= np.exp(vector[..., self.log_spreads, None])
        return np.asarray(root @ root.mT)

    def log_shares(self, segment_shares: FloatArray) -> FloatArray:
        """Return the log prior chance [..., component], from the segments' shares among themselves."""
        shares = np.full((*segment_shares.shape[:-1], self.components), self.outlier_share)
        shares[..., : self.segments] = (1 - self.outlier_share) * segment_shares
        return np.asarray(np.log(shares))

    def standardise(self, location: FloatArray, log_scale: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the log scale of the normal that stands for a class; for weights, by the delta method."""
        mean, log_scale = location.copy(), log_scale.copy()
        if weights := self.weights:
            weight = self.parameters[0]
            concentration = weight.value(mean[..., :weights]).clip(min=_LEAST_CONCENTRATION)
            typical = np.exp(digamma(concentration))
            mean[..., :weights] = position = weight.score(typical)
            log_scale[..., :weights] = np.log(
                np.sqrt(zeta(2, concentration)) * typical / weight.slope(position)
            )
        return mean, log_scale

    def moments(self, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return that normal's mean [..., class, personal parameter], and its precision matrix's triangular root W.

        The precision is WᵀW.
        """
        location, log_scale, regressions = self.classes(vector)
        mean, log_scale = self.standardise(location, log_scale)
        return mean, self.whitening(regressions) * np.exp(-log_scale[..., None, :])

    def log_density(
        self, vector: FloatArray, members: IntArray, positions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log density [draw, person] of ``positions`` [draw, person, parameter], and its gradient.

        ``members`` are people's classes, and broadcast to [draw, person]. ``vector`` is one set of hyperparameters.
        """
        slots = np.broadcast_to(members, positions.shape[:2]).flatten()
        classes = np.hstack(self.classes(vector))
        lanes = positions.reshape(len(slots), -1).T.copy()
        gradient, slopes = np.zeros(lanes.shape), np.empty((classes.shape[1], len(slots)))
        value = log_density(self.shape, classes, slots, lanes, gradient, slopes)
        return value.reshape(positions.shape[:2]), gradient.T.reshape(positions.shape)

    @property
    def shape(self) -> Shape:
        return Shape(self.weights, self.correlated, self.personal)

    def draw_prior(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return hyperparameters [draw, hyperparameter] from the prior."""
        vector = rng.multivariate_normal(
            self.prior.centre, np.linalg.inv(self.prior.precision), count, method="cholesky"
        )
        refused = np.zeros(count, dtype=bool)
        for start in self.prior.weight_starts:
            block = vector[:, start : start + self.weights]
            mean, centre = block.mean(axis=1, keepdims=True), self.prior.centre[start]
            by_mean, by_departure = np.sqrt(WEIGHT_FREEDOM / rng.chisquare(WEIGHT_FREEDOM, (2, count, 1)))
            block[:] = centre + by_mean * (mean - centre) + by_departure * (block - mean)
            below = np.minimum(block - SPARSE, 0) / SPARSE_WIDTH
            refused |= rng.exponential(size=count) < np.vecdot(below, below) / 2
        if refused.any():
            vector[refused] = self.draw_prior(refused.sum(), rng)
        return vector

    def draw(self, vector: FloatArray, members: IntArray, rng: np.random.Generator) -> FloatArray:
        """Return positions [draw, person, parameter], for hyperparameters [draw, ...] and classes [draw, person]."""
        location, log_scale, regressions = (
            each[np.arange(len(vector))[:, None], members] for each in self.classes(vector)
        )
        standard = rng.standard_normal(location.shape)
        for pair, (row, column) in enumerate(self.pairs.T):
            standard[..., row] += regressions[..., pair] * standard[..., column]
        personal = location + np.exp(log_scale) * standard
        if weights := self.weights:
            weight = self.parameters[0]
            personal[..., :weights] = weight.score(rng.gamma(weight.value(location[..., :weights])) + 1e-250)
        return self.with_shared(personal, vector)

    def typical_positions(self, vector: FloatArray) -> FloatArray:
        """Return the position [..., segment, level, parameter] of the median person, who has the mean weights."""
        location = self.classes(vector)[0][..., : self.segments * self.levels, :]
        return self.with_shared(location, vector).reshape(*vector.shape[:-1], self.segments, self.levels, -1)

    def with_shared(self, personal: FloatArray, vector: FloatArray) -> FloatArray:
        """Complete ``personal`` [..., person, parameter] with the shared parameters of hyperparameters [..., each]."""
        shared = vector[..., None, self.shared]
        return np.concatenate(
            [personal, np.broadcast_to(shared, (*personal.shape[:-1], shared.shape[-1]))], axis=-1
        )
