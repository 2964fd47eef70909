"""The likelihood of the site's terms, with each person's taste integrated out by importance sampling."""

import numpy as np

from revealed.envs.arrays import FloatArray
from revealed.irl.shopping.browsing.design import Design, Layout
from revealed.irl.shopping.browsing.kernels import add_information, expected_clicks
from revealed.irl.shopping.browsing.posterior import laplace, per_person, visits, weigh
from revealed.irl.shopping.browsing.trails import Trails

DRAWS = 16


class Batch:
    """Some people's part of the likelihood. Each stands for ``copies`` people with the same trail.

    ``anchor`` puts the draws around each posterior. From there they follow it to first order as the terms and
    spread move, so the estimate is smooth and holds well away from the anchor.
    """

    def __init__(self, layout: Layout, trails: Trails, copies: FloatArray, rng: np.random.Generator) -> None:
        self.trails, self.copies = trails, copies
        self.design = Design(layout, trails.history())
        self.sums, self.views = per_person(trails), visits(trails)
        half = rng.standard_normal((*self.views.shape, DRAWS // 2), dtype=np.float32)
        self.normals = np.concatenate([half, -half], axis=2)
        self.proposal = np.einsum("ias,ias->is", self.normals, self.normals) / -2
        self.mode = np.zeros_like(self.views)

    def anchor(self, table: FloatArray, log_spread: FloatArray) -> None:
        self.rewards, self.log_spread = self.design.rewards(table), log_spread
        spread = np.exp(log_spread)
        normal = laplace(self.rewards, self.trails, spread, self.mode)
        self.mode, self.centre, self.chances = normal.mode, normal.centre, normal.chances
        self.covariance = normal.covariance.astype(np.float32)
        self.draws = normal.root.astype(np.float32) @ self.normals
        self.log_volume = np.log(np.einsum("iaa->ia", normal.root)).sum(axis=1)
        self.pooled = np.einsum("iaa->ia", self.covariance) / spread**2
        """The part of the prior's variance that is left, indexed [person, page]."""

    def evaluate(self, table: FloatArray, log_spread: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log likelihood, and its gradients in ``table`` and ``log_spread``."""
        trails, rewards = self.trails, self.design.rewards(table)
        widening, precision = log_spread - self.log_spread, np.exp(-2 * log_spread)
        pull = 2 * self.centre * np.exp(-2 * self.log_spread)
        push = pull * widening - self.sums @ self._curved(rewards - self.rewards)
        centre = self.centre + self._covariance_times(push)
        draws = self.draws * np.exp(self.pooled * widening, dtype=np.float32)[..., None]
        density, odds, boosts = weigh(rewards, trails, np.exp(log_spread), centre, draws)
        density -= self.proposal
        top = density.max(axis=1, keepdims=True)
        weights = np.exp(density - top, dtype=np.float32)
        total = weights.sum(axis=1, keepdims=True)
        weights /= total
        each = (
            (top + np.log(total / DRAWS))[:, 0] + self.log_volume + self.pooled @ widening - log_spread.sum()
        )

        chances, moments = np.empty_like(rewards), np.zeros_like(centre)
        scratch = np.empty(DRAWS, dtype=np.float32)
        expected_clicks(odds, trails.offsets, boosts, weights, draws, scratch, chances, moments)
        mean, square = (
            np.einsum("ias,is->ia", draws, weights),
            np.einsum("ias,ias,is->ia", draws, draws, weights),
        )
        by_centre = self.views - self.sums @ chances - (centre + mean) * precision
        by_push = self._covariance_times(by_centre)
        by_scale = self.views * mean - moments - (centre * mean + square) * precision + 1
        by_spread = (
            (centre**2 + 2 * centre * mean + square) * precision - 1 + self.pooled * by_scale + pull * by_push
        )
        chances += self._curved(np.repeat(by_push, trails.sizes, axis=0))
        chances[np.arange(len(chances)), trails.clicks] -= 1
        chances *= np.repeat(-self.copies, trails.sizes)[:, None]
        return float(self.copies @ each), self.design.gradient(chances), self.copies @ by_spread

    def add_information(self, page: int, out: FloatArray, fall: FloatArray) -> None:
        """Add the information about one page's terms at the anchor, as the kernel of this name does."""
        chance = self.chances[:, page]
        precision = float(np.exp(-2 * self.log_spread[page]))
        arrays = *self.design.of_page(page), chance * (1 - chance), self.trails.offsets, self.copies
        add_information(*arrays, precision, out, fall)

    def spread_information(self) -> FloatArray:
        """Return the information about each page's log spread at the anchor."""
        return 2 * self.copies @ (1 - self.pooled) ** 2

    def _covariance_times(self, vectors: FloatArray) -> FloatArray:
        product: FloatArray = (self.covariance @ vectors.astype(np.float32)[..., None])[..., 0].astype(float)
        return product

    def _curved(self, change: FloatArray) -> FloatArray:
        """Return how the anchor's chances [click, page] answer a small ``change`` of the rewards, in its place."""
        change -= np.einsum("ta,ta->t", change, self.chances)[:, None]
        change *= self.chances
        return change
