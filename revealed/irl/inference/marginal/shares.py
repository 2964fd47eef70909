"""The posterior mean and interval of each option's share, ``softmax(typical + v)``, from a person's draws."""

import numpy as np
from scipy.special import expit, ndtr, softmax

from revealed.agents.logit import Choices, session_factors
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.intervals import INTERVAL, critical_value
from revealed.irl.inference.marginal.laplace import normalise, weighted_mean
from revealed.irl.inference.prediction import Particles

_BISECTIONS = 10


def estimate_shares(
    particles: Particles, typical: FloatArray, variance: FloatArray, interval: float = INTERVAL
) -> tuple[FloatArray, ...]:
    """Summarise people's draws, where ``typical`` [person, option] has itself this ``variance`` [option].

    Within a component each share's logit is taken as a split normal with its Cornish-Fisher quantiles, which are
    smoother than the draws' own.

    Returns:
        The shares' means, lower ends and upper ends, each [person, option]; and each component's log evidence
        [person, component], up to a constant.
    """
    z, base, parts = critical_value(interval), np.float32(softmax(typical, axis=1)), []
    for block in np.split(np.arange(len(particles.positions)), particles.components.max() + 1):
        draws = slice(block[0], block[-1] + 1)
        evidence, weights = normalise(particles.log_weights[draws])
        shares = base * np.exp(particles.positions[draws])
        shares = (shares / shares.sum(axis=2, keepdims=True)).clip(1e-30, 1 - 1e-6)
        logits = np.log(shares / (1 - shares))
        middle = weighted_mean(weights, logits)
        logits -= middle
        deviation = np.sqrt(weighted_mean(weights, logits**2) + variance + 1e-12)
        lean = (weighted_mean(weights, logits**2 * logits) / deviation**3).clip(-z, z) * deviation / 6
        parts.append((evidence, weighted_mean(weights, shares), middle - lean, deviation, z * lean))
    evidence, means, median, deviation, gap = map(np.array, zip(*parts, strict=True))
    membership, below, above = softmax(evidence, axis=0)[..., None], deviation - gap, deviation + gap
    mean = (membership * means).sum(axis=0)
    mean /= mean.sum(axis=1, keepdims=True)
    lower = expit(_lower_quantile(membership, median, below, above, z))
    upper = expit(-_lower_quantile(membership, -median, above, below, z))
    return mean, np.minimum(lower, mean), np.maximum(upper, mean), evidence.T


def mean_of_sessions(
    particles: Particles, typical: FloatArray, choices: Choices, tastes: FloatArray, offsets: IntArray
) -> Particles:
    """Turn draws of people's lasting tastes into those that give their mean shares over their sessions.

    A session's effects are drawn from the filter's posterior, as log-normal with the mean ``g`` (``agents.logit``).
    Its exposures are those at the estimated ``tastes`` [person, option]. ``offsets`` bound each person's sessions.
    """
    ends = choices.expected(np.exp(tastes[None], dtype=float), np.ones((1, len(tastes))))[2]
    (draws, _, options), counts = particles.positions.shape, np.diff(offsets)
    total, rng = np.zeros(particles.positions.shape, np.float32), np.random.default_rng(0)
    for rank in range(counts.max()):
        people = np.flatnonzero(counts > rank)
        chosen, exposures = ends[offsets[people] + rank].swapaxes(0, 1)
        drawn, exposures = particles.positions[:, people], exposures * np.exp(tastes[people])
        # A draw moves the exposures between the options, and leaves the session's expected choices as many.
        moved = np.exp(drawn - tastes[people])
        expected = exposures * session_factors(chosen, exposures)[0] + 1e-30
        moved /= np.vecdot(moved, expected / expected.sum(axis=1, keepdims=True))[..., None]
        factors, roots = session_factors(chosen, exposures * moved)
        deviation = np.sqrt(choices.drift / roots)
        effects = np.log(factors) + deviation * (rng.standard_normal((draws, 1, options)) - deviation / 2)
        total[:, people] += softmax(typical[people] + drawn + effects, axis=2)
    return particles._replace(
        positions=np.log(total.clip(1e-30) / softmax(typical, axis=1), dtype=np.float32)
    )


def _lower_quantile(
    weights: FloatArray, median: FloatArray, below: FloatArray, above: FloatArray, z: float
) -> FloatArray:
    """Return the Φ(−z) quantile of a mixture of split normals, by bisection. Arrays are indexed [component, ...]."""
    each = median - z * below
    low, width = each.min(axis=0), np.ptp(each, axis=0)
    for _ in range(_BISECTIONS):
        width /= 2
        gap = low + width - median
        low += width * ((weights * ndtr(gap / np.where(gap < 0, below, above))).sum(axis=0) < ndtr(-z))
    return np.asarray(low + width / 2)
