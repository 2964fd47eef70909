"""The site's terms and the population's spread, at the mode of their posterior.

Each round anchors the likelihood, sets the width of each kind of term's prior by MacKay's evidence rule, and
climbs by preconditioned L-BFGS. The fit has converged when a whole round gains next to nothing.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.optimize import minimize

from revealed.envs.arrays import FloatArray
from revealed.envs.shopping.browsing_features import Feature
from revealed.irl.progress import Progress
from revealed.irl.shopping.browsing.curvature import (
    TYPICAL_SPREAD,
    WIDE,
    Curvature,
    Parameters,
    spread_precision,
)
from revealed.irl.shopping.browsing.design import Layout
from revealed.irl.shopping.browsing.likelihood import Batch
from revealed.irl.shopping.browsing.sample import Sample
from revealed.irl.threads import in_threads

MAX_ROUNDS = 40
STEPS_PER_ROUND = 15
BATCH_CELLS = 200_000
FIRST_WIDTH = 0.3


class SiteProblem:
    """The log posterior of the site's terms, and the search for its mode."""

    def __init__(self, sample: Sample, own: Mapping[str, Feature], rng: np.random.Generator) -> None:
        trails, copies = sample.trails, sample.copies
        each_click = np.repeat(copies, trails.sizes)
        self.layout = layout = Layout.of(trails.history(), each_click, own)
        pages = len(layout.pages)
        self.batches = [
            Batch(layout, trails.take(people), copies[people], rng)
            for people in trails.batches(BATCH_CELLS // pages, 4)
        ]
        self.clicks = each_click.sum()
        self.widths = np.full(layout.terms, FIRST_WIDTH)
        self.widths[: layout.rows["entry"].stop] = WIDE
        table = np.zeros((layout.terms, pages))
        frequencies = np.log(np.bincount(trails.clicks, each_click, minlength=pages) + 1)
        table[0] = frequencies - frequencies.mean()
        self.point = Parameters(table, np.zeros(len(layout.units)), np.full(pages, np.log(TYPICAL_SPREAD)))

    def solve(self, progress: Progress) -> tuple[bool, str]:
        """Move ``point`` to the mode. Returns whether it got there, and why it stopped."""
        tolerance = 0.5 + 2e-5 * self.clicks
        for done in range(MAX_ROUNDS):
            progress("Fitting the site's terms", done, done + 4)
            self.anchor()
            if done > 1:
                self._learn_widths()
            gain = self._climb(tolerance / 20)
            if done > 2 and gain < tolerance:
                break
        progress("Fitting the site's terms", done + 1, done + 1)
        if gain < tolerance:
            return True, f"round {done + 1} raised the log posterior by only {gain:.2g}"
        return False, f"the log posterior still rose by {gain:.2g} in round {MAX_ROUNDS}, the last allowed"

    def anchor(self) -> None:
        table, log_spread = self.point.totals(), self.point.log_spread
        list(in_threads(lambda batch: batch.anchor(table, log_spread), self.batches))
        self.curvature = Curvature(self.layout, self.batches, self.widths)

    def loss(self, normals: FloatArray) -> tuple[float, FloatArray]:
        """Return minus the log posterior at a preconditioned step from ``point``, and its gradient."""
        point = self.point + self.curvature.step(normals)
        evaluate = partial(Batch.evaluate, table=point.totals(), log_spread=point.log_spread)
        value, by_table, by_spread = map(sum, zip(*in_threads(evaluate, self.batches), strict=True))
        value += self.curvature.spread_slope @ (point.log_spread - self.point.log_spread)
        by_spread += self.curvature.spread_slope
        away = point.log_spread - np.log(TYPICAL_SPREAD)
        prior = (
            point.table / self.widths[:, None] ** 2,
            point.shared / WIDE**2,
            spread_precision(len(away)) @ away,
        )
        penalty = (np.vdot(prior[0], point.table) + prior[1] @ point.shared + prior[2] @ away) / 2
        by_shared = by_table[self.layout.contexts :].sum(axis=1)
        gradient = Parameters(prior[0] - by_table, prior[1] - by_shared, prior[2] - by_spread)
        return float(penalty - value), self.curvature.pull_back(gradient)

    def _climb(self, tolerance: float) -> float:
        losses: list[float] = []

        def loss(normals: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = self.loss(normals)
            losses.append(value)
            return value, gradient

        def stop_when_flat(normals: FloatArray) -> None:
            if len(losses) > 4 and min(losses[:-2]) - losses[-1] < tolerance:
                raise StopIteration

        options = {"maxiter": STEPS_PER_ROUND, "maxcor": STEPS_PER_ROUND, "maxls": 8, "ftol": 0}
        start = np.zeros(self.curvature.size)
        found = minimize(loss, start, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options)
        self.point += self.curvature.step(found.x)
        return float(losses[0] - found.fun)

    def _learn_widths(self) -> None:
        known = 1 - self.curvature.variances() / self.widths[:, None] ** 2
        known[: self.layout.contexts] *= 1 - 1 / len(self.layout.pages)
        for rows in self.layout.rows.values():
            self.widths[rows] = evidence_width(self.point.table[rows], known[rows])


def evidence_width(coefficients: FloatArray, known: FloatArray) -> float:
    """Return MacKay's update of a prior's standard deviation, with one more coefficient of 0.1 imagined.

    ``known`` is the part of each coefficient's prior variance that the data have removed.
    """
    return float(np.sqrt(((coefficients**2).sum() + 0.1**2) / (known.sum() + 1)))
