"""How tastes vary between people: segments with a common spread, and a broad component for outliers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, expit, gammaln, polygamma, softmax

from revealed.agents.logit import TYPICAL_SPREAD
from revealed.agents.population_model import OUTLIER_SHARE
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable

LEAST_SKEW, MOST_SKEW = 0.02, 1.25
"""From tastes that are as good as normal, to a little past Dirichlet preferences."""
OUTLIER_SPREAD = 1.75
"""An outlier's variance is greater by the square of this. It is not learned: those who keep to one option would drive
it up, to where a few importance draws no longer serve."""
SEGMENT_WIDTH = 1.5
"""The prior standard deviation of a segment's mean taste, and of the log odds of its share."""
GREAT_SPREAD, _WALL = 4.0, 200.0
"""People who each keep to one option would drive a spread on for ever, so beyond this its prior is steep."""


class Slopes(NamedTuple):
    """A gradient in the parameters of one ``Component``, for each person."""

    mean: FloatArray
    log_spread: FloatArray
    skew: FloatArray


@dataclass(frozen=True, eq=False)
class Component:
    """The log-gamma family: ``exp(skew (v − mean))`` is gamma, with mean 1 and deviation ``skew * spread``.

    So ``v`` is normal as the skew goes to 0, and at a skew of 1 its softmax is Dirichlet. Either way ``v`` has a
    standard deviation near ``spread``. With ``x = skew (v − mean)``,

        log p(v) = log_normaliser − Σ_a shape_a (exp(x_a) − 1 − x_a).
    """

    mean: FloatArray
    spread: FloatArray
    skew: float

    @cached_property
    def precision(self) -> FloatArray:
        return self.spread**-2

    @cached_property
    def shape(self) -> FloatArray:
        """Of the gamma distribution, indexed [option]."""
        return self.precision / self.skew**2

    def log_normaliser(self) -> float:
        return float((np.log(self.skew) + self.shape * (np.log(self.shape) - 1) - gammaln(self.shape)).sum())

    def pull(self, taste: FloatArray) -> FloatArray:
        """Return minus the gradient of the log density, indexed [person, option]."""
        pull: FloatArray = self.precision * np.expm1(self.skew * (taste - self.mean)) / self.skew
        return pull

    def curvature(self, taste: FloatArray) -> FloatArray:
        """Return minus the diagonal Hessian of the log density."""
        curvature: FloatArray = self.precision * np.exp(self.skew * (taste - self.mean))
        return curvature

    def expected_slopes(self, offset: FloatArray, pull: FloatArray, product: FloatArray) -> Slopes:
        """Return the mean gradient of the log density, from the means of ``v − mean``, ``pull`` and their product."""
        bias = self.shape * (np.log(self.shape) - digamma(self.shape))
        by_spread = 2 * ((pull - self.precision * offset) / self.skew - bias)
        return Slopes(pull, by_spread, (by_spread + 1 - product).sum(axis=1) / self.skew)


@storable()
@dataclass(frozen=True, eq=False)
class Mixture:
    """The population. Its ``free`` parameters, in order, are each option's log spread, the logit of the skew within
    its range, and each segment's log share and mean tastes.
    """

    free: FloatArray
    options: int
    outlier_share: float = OUTLIER_SHARE

    @classmethod
    def typical(cls, options: int) -> Self:
        """Return the mean of the prior, with one segment."""
        return cls(np.append(np.full(options, np.log(TYPICAL_SPREAD)), np.zeros(2 + options)), options)

    def made_normal(self) -> Self:
        """Return this population with no outliers and the least skew. As a prior's mean, it holds the skew there."""
        free = self.free.copy()
        free[self.options] = -20
        return replace(self, free=free, outlier_share=0)

    def with_segments(self, shares: FloatArray, means: FloatArray) -> Self:
        """Return the population of this spread with other segments; ``means`` is indexed [segment, option]."""
        segments = np.column_stack([np.log(shares), means])
        return replace(self, free=np.append(self.free[: self.options + 1], segments - segments.mean(axis=0)))

    @property
    def spread(self) -> FloatArray:
        return np.exp(self.free[: self.options])

    @cached_property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the standard deviation of tastes over all the components, each indexed [option]."""
        parts = self.components
        means = np.array(
            [each.mean + (digamma(each.shape) - np.log(each.shape)) / each.skew for each in parts]
        )
        variances = np.array([polygamma(1, each.shape) / each.skew**2 for each in parts])
        mean = self.shares @ means
        return mean, np.sqrt(self.shares @ (variances + (means - mean) ** 2))

    @property
    def outlier_spread(self) -> FloatArray:
        return np.asarray(np.hypot(self.spread, OUTLIER_SPREAD))

    @property
    def skew(self) -> float:
        return float(LEAST_SKEW + (MOST_SKEW - LEAST_SKEW) * expit(self.free[self.options]))

    @cached_property
    def means(self) -> FloatArray:
        """Indexed [segment, option]. They average 0, since the shared terms carry what all segments share."""
        means: FloatArray = self._segments[:, 1:] - self._segments[:, 1:].mean(axis=0)
        return means

    @cached_property
    def segment_shares(self) -> FloatArray:
        """Indexed [segment], among the people who are not outliers."""
        return np.asarray(softmax(self._segments[:, 0]))

    @cached_property
    def shares(self) -> FloatArray:
        """Indexed [component]: the segments, then any outliers."""
        shares = (1 - self.outlier_share) * self.segment_shares
        return np.append(shares, self.outlier_share) if self.outlier_share else shares

    @cached_property
    def components(self) -> list[Component]:
        segments = [Component(mean, self.spread, self.skew) for mean in self.means]
        outliers = Component(np.zeros(self.options), self.outlier_spread, LEAST_SKEW)
        return [*segments, outliers] if self.outlier_share else segments

    def draw(self, people: int, rng: np.random.Generator) -> FloatArray:
        """Return the tastes [person, option] of new people."""
        tastes = np.empty((people, self.options))
        which = rng.choice(len(self.components), people, p=self.shares)
        for number, each in enumerate(self.components):
            members = np.flatnonzero(which == number)
            gammas = np.array([rng.standard_gamma(shape, len(members)) / shape for shape in each.shape]).T
            tastes[members] = each.mean + np.log(gammas + 1e-300) / each.skew
        return tastes

    def gradient(self, membership: FloatArray, slopes: list[Slopes]) -> FloatArray:
        """Return the gradient [person, free parameter] of log Σ_c share_c evidence_c, by the chain rule.

        ``membership`` [person, component] is the posterior, and ``slopes`` are those of each log evidence.
        """
        by_mean, by_spread, by_skew = (np.stack(each, axis=1) for each in zip(*slopes, strict=True))
        count = len(self.means)
        inside, outside = (
            membership[:, :count],
            (membership[:, count:, None] * by_spread[:, count:]).sum(axis=1),
        )
        common = (self.spread / self.outlier_spread) ** 2
        skew_rate = (self.skew - LEAST_SKEW) * (MOST_SKEW - self.skew) / (MOST_SKEW - LEAST_SKEW)
        means = inside[..., None] * by_mean[:, :count]
        shares = inside - inside.sum(axis=1, keepdims=True) * self.segment_shares
        return np.column_stack(
            [
                np.einsum("ic,ica->ia", inside, by_spread[:, :count]) + outside * common,
                np.einsum("ic,ic->i", inside, by_skew[:, :count]) * skew_rate,
                np.dstack([shares, means - means.mean(axis=1, keepdims=True)]).reshape(len(inside), -1),
            ]
        )

    @property
    def _segments(self) -> FloatArray:
        return self.free[self.options + 1 :].reshape(-1, 1 + self.options)


class MixturePrior:
    """A normal prior on the free parameters of a ``Mixture``, about those of ``typical``.

    The options' mean log spread has a standard deviation of 0.5, and each option's is within 0.35 of that mean.
    """

    def __init__(self, typical: Mixture) -> None:
        self.typical, options = typical, typical.options
        others = [1.5, *np.full(len(typical.free) - options - 1, SEGMENT_WIDTH)]
        covariance = block_diag(0.35**2 * np.eye(options) + 0.5**2, np.diag(np.square(others)))
        self.precision: FloatArray = np.linalg.inv(covariance).astype(float)
        self._walled = np.arange(len(typical.free)) < options

    def penalty(self, free: FloatArray) -> tuple[float, FloatArray]:
        """Return minus the log density, and its gradient."""
        pull = self.precision @ (free - self.typical.free)
        excess = np.maximum(free - np.log(GREAT_SPREAD), 0) * self._walled
        return float(pull @ (free - self.typical.free) + _WALL * excess @ excess) / 2, pull + _WALL * excess
