"""The inner problem: what a person's choices say of their taste, if they belong to one component of the population.

The posterior is log-concave. Its Laplace approximation at the conditional mode is corrected for location and skew by
the third derivatives, as INLA's simplified one is, and importance weights then make its draws exact. With
hidden intents it is only nearly so, and the curvature is that of the choices that are expected over the intents.
"""

import itertools
from typing import Any

import numpy as np
from scipy.special import ndtri

from revealed.agents.logit import LARGEST_TASTE, Choices
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import vector_kernel
from revealed.core.newton import maximise
from revealed.irl.inference.marginal.population import LogGamma

MOST_NEWTON_STEPS = 200
"""A handful are usual. A crawler's 100,000 identical choices take about 30."""
DECREMENT = 0.003
"""The search ends within the root of this many posterior standard deviations of the mode."""


class Laplace:
    """Draws from near each person's posterior. No person's draws depend on who else is in ``choices``.

    Args:
        choices: The likelihood.
        prior: The component.
        normals: Standard normal points [option, draw], or each person's own [person, option, draw].
        start: Where the search for the modes begins [person, option]; by default at the prior's mean.

    Attributes:
        mode: The conditional modes [person, option].
        unsettled: The number of people whose mode was not reached.
        chances: The expected choices at the mode, indexed [event, option].
        rates: The part of them that tells of the taste (``Choices.at``).
        covariance: The inverse of the information there, indexed [person, option, option].
        pooling: The part of the prior's variance that is left, indexed [person, option].
        centre: Placed so that the draws' mean is the posterior's to second order.
        steps: The draws less the centre, indexed [draw, person, option].
        log_proposal: Their log density [draw, person].
    """

    def __init__(
        self, choices: Choices, prior: LogGamma, normals: Singles, start: FloatArray | None = None
    ) -> None:
        self.prior, self.chances = prior, np.empty_like(choices.odds)
        self.rates = np.empty_like(choices.odds) if choices.drift else self.chances

        def log_posterior(tastes: FloatArray, people: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
            (value,), (gradient,) = prior.value_and_grad(tastes[None])
            some, events = choices.take(people)
            (log_likelihood,), filtered = some.log_likelihood(tastes[None], np.exp(tastes[None]))
            slope, chances, kept = some.at(tastes, filtered)
            self.chances[events], self.rates[events] = chances, (rates := chances * kept)
            information = _information(rates, some.repeats, some.bounds, prior.curvature(tastes))
            return value + log_likelihood, gradient + slope, information

        start = np.full(choices.tallies.shape, prior.mean) if start is None else start
        self.mode, _, information, converged = maximise(
            log_posterior, start, tolerance=DECREMENT, max_steps=MOST_NEWTON_STEPS, max_change=2
        )
        self.unsettled = int((~converged).sum())
        root = np.linalg.inv(np.linalg.cholesky(information)).mT.astype(np.float32, order="C")
        self.covariance = root @ root.mT.copy()
        variance, stiffness = np.einsum("iaa->ia", self.covariance), prior.curvature(self.mode)
        p = self.rates / np.einsum("ta->t", self.rates)[:, None]
        self.pooling = variance * stiffness

        # With T the third derivatives of minus the log posterior, `third` is T_aaa. `lean` is T_abc C_bc / 2, with
        # only the diagonal of the covariance C.
        third = prior.skew * stiffness + choices.by_person(self.rates * (1 - p) * (1 - 2 * p))
        lean = (
            prior.skew * self.pooling
            + choices.by_person(softmax_change(self.rates, choices.by_event(variance)))
        ) / 2
        bend = np.maximum(third / (3 * np.einsum("iaa->ia", information)), 1e-3).astype(np.float32)
        self.centre = self.mode - np.einsum("iab,ib->ia", self.covariance, lean) + bend * variance / 2

        # Where choices cut off only one tail, the other is wider than the curvature at the mode says.
        root *= np.sqrt(1 + np.maximum(self.pooling * (1 - self.pooling), 0) / 2)[..., None]
        # A normal step d becomes (1 − exp(−bend d)) / bend, which gives it the posterior's skew.
        bent = (root @ normals).transpose(2, 0, 1) * -bend
        squares = np.einsum("...as,...as->...s", normals, normals) + len(prior.mean) * np.log(2 * np.pi)
        log_determinant = np.log(np.einsum("iaa->ia", root)).sum(axis=1, keepdims=True)
        self.log_proposal = (-squares / 2 - log_determinant).T - np.einsum("sia->si", bent)
        self.steps = (np.exp(np.minimum(bent, 10)) - 1) / -bend


def log_joint(choices: Choices, prior: LogGamma, tastes: Singles) -> tuple[FloatArray, Singles, Singles, Any]:
    """Return log p(choices, v) [draw, person] at the draws ``tastes``, and the log prior's gradient.

    Then come ``exp(v)`` and any forward pass, for ``Choices.expected``.
    """
    tastes = np.minimum(tastes, LARGEST_TASTE)  # a line search may try anything
    # A draw far down a skewed tail keeps its tiny prior density.
    boosts = np.exp(np.maximum(tastes, -LARGEST_TASTE))
    log_prior, gradient = prior.value_and_grad(tastes)
    value, filtered = choices.log_likelihood(tastes, boosts)
    return value + log_prior, gradient, boosts, filtered


def softmax_change(rates: Singles, change: Any) -> Singles:
    """Return ``(diag(r) − r rᵀ / Σ r) change``: how ``rates`` [event, option] move with this change of utilities."""
    mean = np.einsum("ta,ta->t", rates, change) / np.einsum("ta->t", rates)
    return np.asarray(rates * (change - mean[:, None]))


def normalise(log_weights: FloatArray) -> tuple[FloatArray, Any]:
    """Return the log of the total weight over the first axis, and the weights over that total."""
    top = log_weights.max(axis=0)
    weights = np.exp(log_weights - top, dtype=np.float32)
    total = np.einsum("s...->...", weights)
    return top + np.log(total), weights / total


def weighted_mean(weights: Singles, draws: Any) -> Any:
    """Average ``draws`` [draw, person, option] under ``weights`` [draw, person]."""
    return (draws.transpose(1, 2, 0) @ weights.T[..., None])[..., 0]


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


@vector_kernel
def _information(rates: Singles, repeats: Singles, bounds: IntArray, diagonal: FloatArray) -> FloatArray:
    """Add the information of each person's events to ``diagonal`` [person, option]."""
    people, options = diagonal.shape
    information, p = np.zeros((people, options, options)), np.empty(options)
    for i, own in enumerate(information):
        np.fill_diagonal(own, diagonal[i])
        for t in range(bounds[i], bounds[i + 1]):
            for a in range(options):
                p[a] = rates[t, a]
            scale = repeats[t] / p.sum()
            for a in range(options):
                own[a, a] += repeats[t] * p[a]
                for b in range(options):
                    own[a, b] -= scale * p[a] * p[b]
    return information
