"""Each person's preference with its interval, and predictions that learn it click by click."""

from functools import cache

import numpy as np
from scipy.special import expit, ndtri, softmax
from scipy.stats import qmc

from revealed.envs.arrays import FloatArray
from revealed.irl.shopping.browsing.kernels import Singles, filter_clicks
from revealed.irl.shopping.browsing.posterior import laplace, odds_at, weigh
from revealed.irl.shopping.browsing.trails import Trails

DRAWS = 256
Z90 = float(ndtri(0.95))


def summarise(
    rewards: FloatArray, trails: Trails, mean: FloatArray, spread: FloatArray, doubt: FloatArray
) -> FloatArray:
    """Return each preference's posterior mean and 90% bounds, indexed [(mean, lower, upper), person, page].

    ``rewards`` [click, page] include the population's ``mean`` log preference, whose variance is ``doubt``.
    """
    centre, boosts, weights = _weighted_draws(rewards, trails, spread)
    shares = boosts * softmax(mean + centre, axis=1).astype(np.float32)[..., None]
    shares /= shares.sum(axis=1, keepdims=True)
    weights = weights.astype(np.float32)
    expected = np.einsum("ias,is->ia", shares, weights).astype(float)
    expected /= expected.sum(axis=1, keepdims=True)
    np.clip(shares, 1e-30, 1 - 1e-6, out=shares)
    logits = np.log(shares / (1 - shares))
    middle = np.einsum("ias,is->ia", logits, weights)
    logits -= middle[..., None]
    reach = Z90 * np.sqrt(np.einsum("ias,ias,is->ia", logits, logits, weights) + doubt)
    lower, upper = expit(middle - reach), expit(middle + reach)
    return np.stack([expected, np.minimum(lower, expected), np.maximum(upper, expected)])


def predict(rewards: FloatArray, trails: Trails, spread: FloatArray) -> FloatArray:
    """Return p(page | the person's earlier clicks), indexed [click, page].

    Each click reweighs the draws. Whenever a trail has grown by half, they are drawn afresh from the clicks so far.
    """
    chances = np.empty_like(rewards)
    position = np.arange(len(rewards)) - np.repeat(trails.offsets[:-1], trails.sizes)
    known = 0
    while len(people := np.flatnonzero(trails.sizes > known)):
        centre, boosts, weights = _weighted_draws(
            rewards[trails.events(people, known)], trails.take(people, known), spread
        )
        until = known + 2 + known // 2
        events = trails.events(people, until)
        events = events[position[events] >= known]
        ahead = Trails(
            trails.pages,
            trails.clicks[events],
            trails.starts[events],
            trails.sizes[people].clip(max=until) - known,
        )
        odds, out = odds_at(rewards[events], ahead, centre)[0], np.empty((len(events), len(spread)))
        filter_clicks(
            odds, ahead.clicks, ahead.offsets, boosts, weights, np.empty(DRAWS, dtype=np.float32), out
        )
        chances[events] = out / out.sum(axis=1, keepdims=True)
        known = until
    return chances


def _weighted_draws(
    rewards: FloatArray, trails: Trails, spread: FloatArray
) -> tuple[FloatArray, Singles, FloatArray]:
    """Return the centres, ``exp(taste - centre)`` [person, page, draw], and the draws' weights [person, draw]."""
    normal, normals = laplace(rewards, trails, spread), _normals(len(spread))
    density, _, boosts = weigh(
        rewards, trails, spread, normal.centre, normal.root.astype(np.float32) @ normals
    )
    return normal.centre, boosts, softmax(density + (normals**2).sum(axis=0) / 2, axis=1)


@cache
def _normals(pages: int) -> Singles:
    """Return evenly spread points [page, draw] with exactly a standard normal's mean and covariance."""
    half = ndtri(qmc.Sobol(pages, seed=0).random(DRAWS // 2)).T
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(DRAWS // 2)
    return np.concatenate([half, -half], axis=1, dtype=np.float32)
