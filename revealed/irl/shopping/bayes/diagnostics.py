"""Whether Markov chains agree, and how many independent draws they are worth."""

import numpy as np
from scipy import fft

from revealed.envs.arrays import BoolArray, FloatArray

MOST_R_HAT = 1.1
FEWEST_DRAWS = 40
SETTLED_SHARE = 0.95
"""A fit has converged when every population parameter, and this share of the people, have settled."""


def settled(r_hat: FloatArray, effective_draws: FloatArray) -> BoolArray:
    """Whether each quantity passes both checks. Independent draws have NaN for their R-hat."""
    return ~(r_hat > MOST_R_HAT) & (effective_draws >= FEWEST_DRAWS)


def r_hat(draws: FloatArray) -> FloatArray:
    """Return the split R-hat [...] of draws [iteration, chain, ...]: near 1 when the half-chains agree."""
    within, pooled = _variances(_halves(draws))
    return np.sqrt(pooled / within)


def effective_draws(draws: FloatArray) -> FloatArray:
    """Return the effective sample size [...] of draws [iteration, chain, ...], by Geyer's monotone sequence."""
    halves = _halves(draws)
    length, chains = halves.shape[:2]
    within, pooled = _variances(halves)
    power = np.abs(fft.rfft(halves - halves.mean(axis=0), 2 * length, axis=0)) ** 2
    covariance = fft.irfft(power.mean(axis=1), axis=0)[: length // 2 * 2] / (length - 1)
    correlation = 1 - (within - covariance) / pooled
    pairs = np.minimum.accumulate(np.maximum(correlation[::2] + correlation[1::2], 0), axis=0)
    size: FloatArray = length * chains / np.maximum(2 * pairs.sum(axis=0) - 1, 1)
    return size


def _halves(draws: FloatArray) -> FloatArray:
    half = len(draws) // 2
    return np.concatenate([draws[:half], draws[-half:]], axis=1)


def _variances(halves: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The variance within chains, and the estimate of the target's variance from all of them."""
    within = halves.var(axis=0, ddof=1).mean(axis=0) + 1e-30
    return within, within * (1 - 1 / len(halves)) + halves.mean(axis=0).var(axis=0, ddof=1)
