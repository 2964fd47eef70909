"""What a person's choices say about their taste, if they belong to one component of the population.

The posterior is log-concave. Draws from an approximation around its mode are weighted to make it exact.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from revealed.agents.logit import Choices
from revealed.core.arrays import FloatArray, Singles
from revealed.irl.inference.marginal.newton import add_mean_shift, find_modes
from revealed.irl.inference.marginal.population import Component

MOST_NEWTON_STEPS = 200
"""A handful are usual. A crawler's 100,000 identical choices take about 30."""
LARGEST_TASTE = 30.0
"""Tastes are clipped here, in log odds, so that their exponentials fit single precision."""


@dataclass(frozen=True, eq=False)
class Laplace:
    """The normal approximation at each person's mode, and a skewed one to draw from. Indexed [person, option]."""

    mode: FloatArray
    root: Singles
    """A triangular square root of the covariance, indexed [person, option, option]."""
    covariance: Singles
    chances: Singles
    """p(option) at the mode, indexed [event, option]."""
    pooling: FloatArray
    """The pooling factor: the part of the prior's variance that is left."""
    centre: FloatArray
    """Where draws are centred, so that their mean is the posterior's to second order."""
    bend: FloatArray
    """A normal step ``d`` from the centre becomes ``(1 − exp(−bend d)) / bend``, which gives it the right skew."""
    unsettled: int
    """The number of people whose mode was not reached."""

    @classmethod
    def of(cls, choices: Choices, prior: Component, start: FloatArray | None = None) -> Self:
        """Approximate each posterior. No person's result depends on who else is in ``choices``."""
        people, options = choices.tallies.shape
        mode = np.tile(prior.mean, (people, 1)) if start is None else start.copy()
        root, chances = np.empty((people, options, options), np.float32), np.empty_like(choices.odds)
        hessian = np.empty_like(mode)
        observed = choices.odds, choices.repeats, choices.bounds, choices.tallies
        family = np.ascontiguousarray(prior.mean), prior.precision, prior.skew
        unsettled = find_modes(*observed, family, MOST_NEWTON_STEPS, mode, root, chances, hessian)

        covariance = root @ np.ascontiguousarray(root.mT)
        variance, stiffness = np.einsum("iaa->ia", covariance), prior.curvature(mode)
        shift, third = prior.skew * stiffness * variance / 2, prior.skew * stiffness
        add_mean_shift(chances, choices.repeats, choices.bounds, covariance, shift, third)
        bend = np.maximum(third / (3 * hessian), 1e-3)
        centre = mode - times(covariance, shift) + bend * variance / 2
        return cls(mode, root, covariance, chances, variance * stiffness, centre, bend, unsettled)

    def draws(self, normals: Singles) -> tuple[Singles, FloatArray]:
        """Turn standard ``normals`` into steps from the centre [person, option, draw], with their log densities."""
        # Where choices cut off only one tail, the other is wider than the curvature at the mode says.
        widened = np.sqrt(1 + np.maximum(self.pooling * (1 - self.pooling), 0) / 2)
        bend = -self.bend.astype(np.float32)[..., None]
        bent = self.root @ normals
        bent *= bend * widened.astype(np.float32)[..., None]
        squares = np.einsum("...as,...as->...s", normals, normals) + normals.shape[-2] * np.log(2 * np.pi)
        log_determinant = np.log(np.einsum("iaa->ia", self.root) * widened).sum(axis=1)
        density = -squares / 2 - log_determinant[:, None] - np.einsum("ias->is", bent)
        steps = np.expm1(np.minimum(bent, 10, out=bent), out=bent)
        steps /= bend
        return steps, density


class Joint(NamedTuple):
    """The log joint ``density`` [person, draw] of choices and tastes, and the parts of it that are used again."""

    density: FloatArray
    boosts: Singles
    """``exp(v)``, indexed [person, option, draw]."""
    growth: Singles
    """``exp(skew * steps) − 1``."""


def log_joint(choices: Choices, prior: Component, centre: FloatArray, steps: Singles) -> Joint:
    """Weigh the tastes ``centre + steps``; ``steps`` is indexed [person, option, draw].

    The prior is expanded about the centre, so that single precision loses nothing where the skew is small.
    """
    middle = centre.astype(np.float32)[..., None]
    boosts = steps + middle
    if boosts.max() > LARGEST_TASTE:  # a line search may try anything
        steps = np.minimum(boosts, LARGEST_TASTE, out=boosts) - middle
    # A draw far down a skewed tail keeps its step, and so its tiny prior density.
    np.exp(np.maximum(boosts, -LARGEST_TASTE, out=boosts), out=boosts)
    density = choices.log_likelihood(centre, steps, boosts)

    growth, x = np.expm1(np.float32(prior.skew) * steps), prior.skew * (centre - prior.mean)
    density += (prior.log_normaliser() - (np.expm1(x) - x) @ prior.shape)[:, None]
    density += (prior.shape * prior.skew).astype(np.float32) @ steps
    density -= ((prior.shape * np.exp(x)).astype(np.float32)[:, None] @ growth)[:, 0]
    return Joint(density, boosts, growth)


def normalise(log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log of each row's total weight, and the weights over that total."""
    top = log_weights.max(axis=1, keepdims=True)
    weights = np.exp(log_weights - top)
    total = np.einsum("is->i", weights)[:, None]
    return (top + np.log(total))[:, 0], weights / total


def halton_normals(options: int, count: int, rng: np.random.Generator) -> FloatArray:
    """Return evenly spread standard normal points [point, option]: Halton's, with permuted digits (Owen, 2017).

    SciPy has such points, but importing ``scipy.stats`` would add half a second to every fit.
    """
    primes = (n for n in itertools.count(2) if all(n % factor for factor in range(2, n)))
    points = rng.random((options, count))
    for row, base in zip(points, primes, strict=False):
        digits, place = np.zeros(1), 1.0
        while len(digits) < count:
            place /= base
            digits = np.add.outer(place * rng.permutation(base)[: count // len(digits) + 1], digits).ravel()
        row[:] = digits[:count] + place * row
    return np.asarray(ndtri(points.T))


def times(matrices: Singles | FloatArray, vectors: FloatArray | Singles) -> FloatArray:
    """Multiply each person's matrix by their vector."""
    product: FloatArray = (matrices @ vectors.astype(np.float32)[..., None])[..., 0].astype(float)
    return product
