"""The distribution of the random effects: segments with a common spread, and a broad component for outliers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import digamma, expit, gammaln, polygamma, softmax

from revealed.agents.logit import TYPICAL_SPREAD, by_draw
from revealed.agents.population_model import OUTLIER_SHARE
from revealed.core.arrays import FloatArray
from revealed.core.compiled import kernel
from revealed.core.elementary import exp
from revealed.core.storable import storable

LEAST_SKEW, MOST_SKEW = 0.02, 1.25
"""From tastes that are as good as normal, to a little past Dirichlet preferences."""
OUTLIER_SPREAD = 1.75
"""An outlier's variance is greater by the square of this. It is not learned: those who keep to one option would drive
it up, to where a few importance draws no longer serve."""
WIDTH = 1.5
"""The prior standard deviation of the logit of the skew, of a segment's mean taste, and of its log share."""
TYPICAL_DRIFT, DRIFT_WIDTH = 0.3, 1.0
"""The prior median of the spread between sessions, and the standard deviation of its logarithm."""
GREAT_SPREAD, _WALL = 4.0, 200.0
"""People who each keep to one option would drive a spread on for ever, so beyond this its prior is steep."""


class LogGamma:
    """Tastes for which ``exp(skew (v − mean))`` is gamma, with mean 1 and deviation ``skew * spread`` (Prentice, 1974).

    So ``v`` is normal as the skew goes to 0, and at a skew of 1 its softmax is Dirichlet. Either way ``v`` has a
    standard deviation near ``spread``. With ``x = skew (v − mean)`` and the gamma's ``shape``,

        log p(v) = constant − Σ_a shape_a (exp(x_a) − 1 − x_a).

    The ``mean``, ``spread``, ``precision`` and ``shape`` are indexed [option].
    """

    def __init__(self, mean: FloatArray, spread: FloatArray, skew: float) -> None:
        self.mean, self.spread, self.skew = mean, spread, skew
        self.precision, self.shape = spread**-2, (skew * spread) ** -2

    def value_and_grad(self, tastes: Any) -> tuple[FloatArray, Any]:
        """Return the log density [draw, person] of ``tastes`` [draw, person, option], and its gradient."""
        value, gradient = _log_kernel(by_draw(tastes), self.mean, self.shape, self.skew)
        constant = np.log(self.skew) + self.shape * (np.log(self.shape) - 1) - gammaln(self.shape)
        return value.T + constant.sum(), gradient.transpose(2, 0, 1)

    def curvature(self, tastes: FloatArray) -> FloatArray:
        """Return minus the diagonal of the Hessian of the log density."""
        return self.precision * np.exp(self.skew * (tastes - self.mean))

    def expected_scores(self, offset: FloatArray, gradient: FloatArray, product: FloatArray) -> FloatArray:
        """Return the log density's mean derivative in the mean, the log spread and the skew; indexed [3, ...].

        It depends only on the means [..., option] of ``v − mean``, of the ``gradient`` in ``v``, and of their
        ``product``.
        """
        bias = self.shape * (np.log(self.shape) - digamma(self.shape))
        by_spread = -2 * ((gradient + self.precision * offset) / self.skew + bias)
        return np.array([-gradient, by_spread, (by_spread + 1 + product) / self.skew])


@kernel
def _log_kernel(tastes: Any, mean: FloatArray, shape: FloatArray, skew: float) -> tuple[FloatArray, Any]:
    """The log density less its constant. A small skew needs double precision, which NumPy's exp does not vectorise."""
    people, options, draws = tastes.shape
    value, gradient = np.zeros((people, draws)), np.empty_like(tastes)
    for i, a in np.ndindex(people, options):
        centre, weight = mean[a], shape[a]
        for s in range(draws):
            x = skew * (tastes[i, a, s] - centre)
            growth = exp(x) - 1
            value[i, s] -= weight * (growth - x)
            gradient[i, a, s] = -skew * weight * growth
    return value, gradient


@storable()
@dataclass(frozen=True, eq=False)
class Mixture:
    """The population. Its ``free`` parameters, in order, are each option's log spread, the logit of the skew within
    its range, and each segment's log share and mean tastes. If it ``drifts``, the last is the log spread between
    sessions.
    """

    free: FloatArray
    options: int
    outlier_share: float = OUTLIER_SHARE
    drifts: bool = False
    merged: bool = False
    """Whether a taste is that of one session. The variance between sessions is then part of the ``components``."""

    @classmethod
    def typical(cls, options: int, normal: bool, drifts: bool = False, segments: int = 1) -> Self:
        """Return the mean of the prior. A ``normal`` one has no outliers and the least skew, and is held there."""
        spreads, means = np.full(options, np.log(TYPICAL_SPREAD)), np.zeros(segments * (1 + options))
        free = np.r_[spreads, -20 * normal, means, [np.log(TYPICAL_DRIFT)] * drifts]
        return cls(free, options, 0 if normal else OUTLIER_SHARE, drifts)

    def with_segments(self, shares: FloatArray, means: FloatArray) -> Self:
        """Return the population of this spread with other segments; ``means`` is indexed [segment, option]."""
        segments = np.column_stack([np.log(shares), means])
        before, _, after = np.split(self.free, [self.options + 1, len(self.free) - self.drifts])
        return replace(self, free=np.r_[before, (segments - segments.mean(axis=0)).ravel(), after])

    def moved(self, step: FloatArray) -> Self:
        """Return the population whose free parameters are greater by ``step``."""
        return replace(self, free=self.free + step)

    @property
    def spread(self) -> FloatArray:
        return np.exp(self.free[: self.options])

    @property
    def skew(self) -> float:
        return float(LEAST_SKEW + (MOST_SKEW - LEAST_SKEW) * expit(self.free[self.options]))

    @property
    def session_spread(self) -> float:
        """The standard deviation of tastes between a person's sessions."""
        return float(np.exp(self.free[-1])) if self.drifts else 0.0

    @property
    def drift(self) -> float:
        """The variance that the likelihood must allow for: ``φ`` in ``agents.logit``."""
        return 0.0 if self.merged else self.session_spread**2

    @property
    def _segments(self) -> FloatArray:
        return self.free[self.options + 1 : len(self.free) - self.drifts].reshape(-1, 1 + self.options)

    @property
    def means(self) -> FloatArray:
        """Indexed [segment, option]. They average 0, since the shared terms carry what all segments share."""
        means = self._segments[:, 1:]
        return np.asarray(means - means.mean(axis=0))

    @property
    def segment_shares(self) -> FloatArray:
        """Indexed [segment], among the people who are not outliers."""
        return np.asarray(softmax(self._segments[:, 0]))

    @cached_property
    def shares(self) -> FloatArray:
        """Indexed [component]."""
        shares = np.append((1 - self.outlier_share) * self.segment_shares, self.outlier_share)
        return shares[: len(self.components)]

    @cached_property
    def components(self) -> list[LogGamma]:
        """The segments, then any outliers."""
        spread = np.hypot(self.spread, self.session_spread * self.merged)
        segments = [LogGamma(mean, spread, self.skew) for mean in self.means]
        outliers = LogGamma(np.zeros(self.options), np.hypot(spread, OUTLIER_SPREAD), LEAST_SKEW)
        return [*segments, outliers] if self.outlier_share else segments

    @property
    def moments(self) -> tuple[FloatArray, FloatArray]:
        """The mean and the standard deviation of tastes over all the components, each indexed [option]."""
        means = [
            each.mean + (digamma(each.shape) - np.log(each.shape)) / each.skew for each in self.components
        ]
        variances = [polygamma(1, each.shape) / each.skew**2 for each in self.components]
        mean = self.shares @ means
        return mean, np.sqrt(self.shares @ (variances + (means - mean) ** 2))

    def draw(self, people: int, rng: np.random.Generator) -> FloatArray:
        """Return the tastes [person, option] of new people."""
        tastes = np.empty((people, self.options))
        which = rng.choice(len(self.components), people, p=self.shares)
        for number, each in enumerate(self.components):
            members = np.flatnonzero(which == number)
            gammas = np.array([rng.standard_gamma(shape, len(members)) / shape for shape in each.shape]).T
            tastes[members] = each.mean + np.log(gammas + 1e-300) / each.skew
        return tastes

    def gradient(self, membership: FloatArray, scores: FloatArray, by_drift: Any) -> FloatArray:
        """Return the gradient [person, free parameter] of log Σ_c share_c evidence_c, by the chain rule.

        ``membership`` [component, person] is the posterior. ``scores`` [3, component, person, option] are those of
        each log evidence, as ``LogGamma.expected_scores`` orders them, and ``by_drift`` [component, person] is its
        derivative in the log drift.
        """
        by_mean, by_spread, by_skew = scores * membership[..., None]
        segments = slice(len(self.means))
        by_share = membership[segments] - np.outer(self.segment_shares, membership[segments].sum(axis=0))
        by_variance = np.einsum("cia,ca->ia", by_spread, [each.precision for each in self.components])
        in_filter = 2 * sum(share * slope for share, slope in zip(membership, by_drift, strict=True))
        skew_rate = (self.skew - LEAST_SKEW) * (MOST_SKEW - self.skew) / (MOST_SKEW - LEAST_SKEW)
        return np.column_stack(
            [
                by_variance * self.spread**2,
                np.einsum("cia->i", by_skew[segments]) * skew_rate,
                *np.dstack([by_share, by_mean[segments] - by_mean[segments].mean(axis=0)]),
                *[by_variance.sum(axis=1) * self.session_spread**2 if self.merged else in_filter]
                * self.drifts,
            ]
        )

    @cached_property
    def prior_precision(self) -> FloatArray:
        """Of the free parameters. The options' mean log spread has a deviation of 0.5, and each is 0.35 from it."""
        widths = np.r_[[WIDTH] * (1 + self._segments.size), [DRIFT_WIDTH] * self.drifts]
        return np.linalg.inv(block_diag(0.35**2 * np.eye(self.options) + 0.5**2, np.diag(widths**2)))

    def penalty(self) -> tuple[float, FloatArray]:
        """Return minus the log prior density of the free parameters, and its gradient."""
        offset = (
            self.free - self.typical(self.options, not self.outlier_share, self.drifts, len(self.means)).free
        )
        excess = np.maximum(self.free - np.log(GREAT_SPREAD), 0)
        excess[self.options : len(excess) - self.drifts] = 0
        pull = self.prior_precision @ offset
        return (pull @ offset + _WALL * excess @ excess) / 2, pull + _WALL * excess
