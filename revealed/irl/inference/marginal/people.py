"""Each person's taste given all their choices: its softmax with an interval, their component, and their ``Past``."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, ndtr, ndtri, softmax

from revealed.core.arrays import FloatArray
from revealed.irl.inference.marginal.choices import Choices, Past
from revealed.irl.inference.marginal.kernels import Singles
from revealed.irl.inference.marginal.laplace import Laplace, log_joint, normalise, sobol_normals, times
from revealed.irl.inference.marginal.population import Mixture

DRAWS = 128
"""For each person and component. With over 32 options there are four for each option."""
TAIL = 0.05
"""The chance on each side of an interval."""
_BISECTIONS = 10


@dataclass(frozen=True, eq=False)
class Posterior:
    """Weighted draws of each person's taste, from each component of the population."""

    boosts: list[Singles]
    """``exp(v)`` for each component, indexed [person, option, draw]."""
    weights: list[FloatArray]
    """Indexed [person, draw], and summing to 1 within each component."""
    membership: FloatArray
    """Indexed [person, component]."""
    evidence: FloatArray
    """log p(choices | component), indexed [person, component]."""
    unsettled: int

    @classmethod
    def of(cls, choices: Choices, population: Mixture) -> Self:
        normals = _normals(population.options)
        boosts, weights, totals, unsettled = [], [], [], 0
        for prior in population.components:
            near = Laplace.of(choices, prior)
            steps, proposal = near.draws(normals)
            joint = log_joint(choices, prior, near.centre, steps)
            total, normalised = normalise(joint.density - proposal)
            boosts.append(joint.boosts)
            weights.append(normalised)
            totals.append(total - np.log(normals.shape[1]))
            unsettled += near.unsettled
        evidence = np.column_stack(totals)
        return cls(boosts, weights, normalise(evidence + np.log(population.shares))[1], evidence, unsettled)

    def pooled(self) -> tuple[Singles, FloatArray]:
        """Return the boosts and weights of all the components' draws together."""
        weights = [
            each * chance[:, None] for each, chance in zip(self.weights, self.membership.T, strict=True)
        ]
        return np.concatenate(self.boosts, axis=2), np.concatenate(weights, axis=1)


class Estimates(NamedTuple):
    """Of ``softmax(typical + v)``, indexed [person, option]."""

    mean: FloatArray
    lower: FloatArray
    upper: FloatArray


def estimate_shares(posterior: Posterior, typical: FloatArray, doubt: FloatArray) -> Estimates:
    """``typical`` [person, option] are the utilities that count as a person's own; their variance is ``doubt``.

    Within a component each share's logit gets its Cornish-Fisher quantiles, which are smoother than the draws'.
    """
    base, z = softmax(typical, axis=1).astype(np.float32)[..., None], float(ndtri(1 - TAIL))
    mean, quantiles = np.zeros(typical.shape), []
    for boosts, weights, chance in zip(
        posterior.boosts, posterior.weights, posterior.membership.T, strict=True
    ):
        shares = boosts * base
        shares /= shares.sum(axis=1, keepdims=True)
        mean += chance[:, None] * times(shares, weights)
        shares.clip(1e-30, 1 - 1e-6, out=shares)
        logits = np.log(np.divide(shares, 1 - shares, out=shares), out=shares)
        middle = times(logits, weights)
        logits -= middle.astype(np.float32)[..., None]
        squares = logits**2
        variance = times(squares, weights) + doubt + 1e-12
        deviation = np.sqrt(variance)
        lean = (times(squares * logits, weights) / variance).clip(-z * deviation, z * deviation) / 6
        quantiles.append((middle - lean, deviation - z * lean, deviation + z * lean))
    median, below, above = map(np.array, zip(*quantiles, strict=True))
    membership = posterior.membership.T[..., None]
    lower = _lower_quantile(membership, median, below, above)
    upper = -_lower_quantile(membership, -median, above, below)
    mean /= mean.sum(axis=1, keepdims=True)
    return Estimates(mean, np.minimum(expit(lower), mean), np.maximum(expit(upper), mean))


def summarise_past(choices: Choices, posterior: Posterior) -> Past:
    """Return one multinomial observation for each person that says of their taste what their ``choices`` do.

    Near the posterior's centre it has their gradient, and about their curvature. A choice that was nearly forced
    says little, so as much is taken from an option's observed tally as from its expected one.
    """
    boosts = zip(posterior.boosts, posterior.weights, posterior.membership.T, strict=True)
    taste = sum(chance[:, None] * times(np.log(each), weights) for each, weights, chance in boosts)
    chances = choices.odds * np.exp(taste)[choices.person]
    chances /= np.einsum("ta->t", chances)[:, None]
    events = len(chances)
    by_person = sparse.csr_array((np.ones(events), np.arange(events), choices.bounds), (len(choices), events))
    expected, variance = by_person @ chances, by_person @ (chances * (1 - chances))
    free = variance / np.maximum(1 - expected / choices.sizes[:, None], 1e-9)
    forced = np.clip(expected - free, 0, choices.tallies)
    odds = np.maximum(expected - forced, 1e-12) / np.exp(taste)
    odds = np.maximum(odds / odds.max(axis=1, keepdims=True), 1e-20)
    return Past((choices.tallies - forced).astype(np.float32), odds.astype(np.float32))


def _lower_quantile(
    weights: FloatArray, median: FloatArray, below: FloatArray, above: FloatArray
) -> FloatArray:
    """Return the ``TAIL`` quantile of a mixture of split normals, by bisection. All are indexed [component, ...]."""
    each = median + ndtri(TAIL) * below
    low, high = each.min(axis=0), each.max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        gap = middle - median
        short = (weights * ndtr(gap / np.where(gap < 0, below, above))).sum(axis=0) < TAIL
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    quantile: FloatArray = (low + high) / 2
    return quantile


@cache
def _normals(options: int) -> Singles:
    """Return evenly spread points [option, draw] with exactly a standard normal's mean and covariance."""
    count = 2 ** (max(DRAWS // 2, 2 * options) - 1).bit_length()
    points = sobol_normals(options, count, np.random.default_rng(0)).T
    values, vectors = np.linalg.eigh(points @ points.T / count)
    half = (vectors / np.sqrt(values)) @ vectors.T @ points
    return np.concatenate([half, -half], axis=1, dtype=np.float32)
