"""What a person's clicks say about their taste, given the site's terms.

A taste is the log preference less the population's mean: normal, with a spread for each page. Its posterior is
log-concave. Draws from the normal approximation at the mode are weighted to make it exact.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from revealed.envs.arrays import FloatArray, IntArray
from revealed.irl.shopping.browsing.kernels import Singles, add_products, add_skew, log_totals
from revealed.irl.shopping.browsing.trails import Trails


@dataclass(frozen=True, eq=False)
class Laplace:
    """The normal approximation to each person's posterior."""

    mode: FloatArray
    """Indexed [person, page]."""
    covariance: FloatArray
    """Indexed [person, page, page]."""
    chances: FloatArray
    """p(page) at the mode, indexed [click, page]."""
    centre: FloatArray
    """The mean, to second order: where draws are centred."""
    root: FloatArray
    """Turns standard normals into draws, widened a little since the posterior has one long tail."""


def per_person(trails: Trails) -> sparse.csr_array:
    """Return the matrix [person, click] that sums over each person's clicks."""
    clicks = len(trails.clicks)
    return sparse.csr_array(
        (np.ones(clicks), np.arange(clicks), trails.offsets), shape=(len(trails.sizes), clicks)
    )


def visits(trails: Trails) -> FloatArray:
    """Return the views, indexed [person, page]."""
    shape = len(trails.sizes), len(trails.pages)
    cells = np.repeat(np.arange(shape[0]), trails.sizes) * shape[1] + trails.clicks
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def odds_at(rewards: FloatArray, trails: Trails, taste: FloatArray) -> tuple[Singles, FloatArray]:
    """Return odds [click, page] of at most 1, and the sum of the log odds of each person's own clicks."""
    logits = rewards + np.repeat(taste, trails.sizes, axis=0)
    logits -= logits.max(axis=1, keepdims=True)
    chosen = per_person(trails) @ logits[np.arange(len(logits)), trails.clicks]
    return np.exp(np.maximum(logits, -50, dtype=np.float32)), chosen


def chances_at(rewards: FloatArray, trails: Trails, taste: FloatArray) -> FloatArray:
    """Return p(page) for people with this ``taste``, indexed [click, page]."""
    odds = odds_at(rewards, trails, taste)[0].astype(float)
    odds /= np.einsum("ta->t", odds)[:, None]
    return odds


def laplace(
    rewards: FloatArray, trails: Trails, spread: FloatArray, start: FloatArray | None = None
) -> Laplace:
    """Find each mode by damped Newton steps. No person's result depends on who else is in ``trails``."""
    people, pages = len(trails.sizes), len(trails.pages)
    mode = np.zeros((people, pages)) if start is None else start.copy()
    precision, views = np.empty((people, pages, pages)), visits(trails)
    moving: IntArray = np.arange(people)
    diagonal = np.arange(pages)
    for step_number in range(60):
        some = trails.take(moving)
        chances = chances_at(rewards[trails.events(moving)], some, mode[moving])
        expected = per_person(some) @ chances
        curvature = np.zeros((len(moving), pages, pages))
        add_products(chances, some.offsets, curvature)
        np.negative(curvature, out=curvature)
        curvature[:, diagonal, diagonal] += expected + spread**-2
        gradient = views[moving] - expected - mode[moving] / spread**2
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        # Curvature changes by at most e^range along a step, which makes this length safe.
        reach = np.maximum(np.ptp(step, axis=1, keepdims=True), 1e-9)
        mode[moving] += step * (np.minimum(1, 2 / reach) if step_number < 3 else np.log1p(reach) / reach)
        precision[moving] = curvature
        moving = moving[np.einsum("ia,ia->i", step, gradient) > 0.02]
        if not len(moving):
            break
    covariance, chances, skew = (
        np.linalg.inv(precision),
        chances_at(rewards, trails, mode),
        np.zeros_like(mode),
    )
    add_skew(chances, trails.offsets, covariance, skew)
    pooled = covariance[:, diagonal, diagonal] / spread**2
    root = np.linalg.cholesky(covariance) * np.sqrt(1 + pooled * (1 - pooled) / 2)[..., None]
    return Laplace(mode, covariance, chances, mode - np.einsum("iab,ib->ia", covariance, skew), root)


def weigh(
    rewards: FloatArray, trails: Trails, spread: FloatArray, centre: FloatArray, draws: Singles
) -> tuple[FloatArray, Singles, Singles]:
    """Return the log joint density [person, draw] of the tastes ``centre + draws``, up to a constant.

    Also returns the odds and boosts that the kernels take. ``draws`` is indexed [person, page, draw].
    """
    odds, chosen = odds_at(rewards, trails, centre)
    boosts = np.exp(draws)
    totals = np.zeros(draws.shape[::2])
    log_totals(odds, trails.offsets, boosts, np.empty(draws.shape[2], dtype=np.float32), totals)
    precision = spread**-2
    slope = (visits(trails) - centre * precision).astype(np.float32)
    density = (chosen - centre**2 @ precision / 2)[:, None] - totals
    density += np.einsum("ia,ias->is", slope, draws)
    density -= np.einsum("a,ias,ias->is", (precision / 2).astype(np.float32), draws, draws)
    return density, odds, boosts
