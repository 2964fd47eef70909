"""The shared terms and the population, at the maximum of equation (2).

Each round anchors the draws, learns the priors' widths, and climbs by preconditioned L-BFGS. The search has
converged when a whole round gains next to nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.irl.inference.marginal.curvature import SHARED_WIDTH, Curvature, Point
from revealed.irl.inference.marginal.likelihood import Batch, Evaluation
from revealed.irl.inference.marginal.population import Mixture, MixturePrior
from revealed.irl.inference.marginal.widths import Widths

MOST_ROUNDS = 40
STEPS_PER_ROUND = 15
"""Further on, the anchor's draws would no longer serve."""
WARM_UP = 3
"""Rounds in which the population is held, since it is misjudged while the terms and their priors are far off."""
LEARNING_ROUNDS = 10
"""After this many rounds the widths stay as they are. By then they creep, along a flat evidence."""
USUAL_RADIUS = 0.125
"""The most that a round may move a parameter of the population starts at 1, and halves down to this, since far along
a flat ridge the errors of the anchor's draws pass for gains. It halves again whenever the search doubles back."""


class Outcome(NamedTuple):
    converged: bool
    reason: str


class Marginal:
    """The log marginal posterior, and the search for its mode from ``point``."""

    def __init__(self, batches: Sequence[Batch], widths: Widths, point: Point, typical: Mixture) -> None:
        self.batches, self.widths, self.point, self.prior = batches, widths, point, MixturePrior(typical)

    @property
    def population(self) -> Mixture:
        return replace(self.prior.typical, free=self.point.population)

    def solve(
        self,
        progress: Progress = silent,
        *,
        warm_up: int = WARM_UP,
        learning: int = LEARNING_ROUNDS,
        slack: float = 1,
    ) -> Outcome:
        """Move ``point`` to the mode, to within ``slack`` times the usual tolerance.

        The ``widths`` are learned in the rounds up to ``learning``.
        """
        events = sum(float(batch.copies @ batch.sequences.sizes) for batch in self.batches)
        strides: list[Point] = []
        radius = 1.0
        for done in range(MOST_ROUNDS):
            progress("Fitting the shared terms", done, done + 4)
            self.anchor()
            self.curvature = Curvature(self.batches, self.widths.values, self.prior.precision)
            warming = done < warm_up
            # Gaining a nat for each 1,000 terms moves each by a twentieth of its standard error.
            terms = self._learn_widths(0 < done < learning)
            tolerance = 3e-3 * events if warming else slack * (0.3 + 1e-3 * terms)
            gain, step = self._climb(tolerance / 6, strides[-3:], radius, hold_population=warming)
            self.point += step
            if not warming:
                if radius > USUAL_RADIUS or step.population @ strides[-1].population < 0:
                    radius /= 2
                # The last rounds' steps run along the ridges that the preconditioner misses.
                strides.append(step * (2 * max(gain, tolerance)) ** -0.5)
            if converged := done > warm_up and gain < tolerance:
                break
        progress("Fitting the shared terms", done + 1, done + 1)
        if unsettled := sum(integral.unsettled for batch in self.batches for integral in batch.integrals):
            return Outcome(
                False, f"Newton's method ran out of steps for {unsettled:,} of the posteriors of people"
            )
        if converged:
            return Outcome(True, f"converged: round {done + 1} raised the log posterior by only {gain:.2g}")
        return Outcome(
            False, f"the log posterior still rose by {gain:.2g} in round {done + 1}, the last allowed"
        )

    def anchor(self) -> None:
        table, population = self.point.totals(), self.population
        list(in_threads(lambda batch: batch.anchor(table, population), self.batches))

    def loss(self, step: Point | None = None) -> tuple[float, Point]:
        """Return minus the log posterior and its gradient, at ``point + step`` or else at the anchor."""
        point = self.point if step is None else self.point + step
        table, population = point.totals(), replace(self.prior.typical, free=point.population)

        def sums(batch: Batch) -> tuple[float, FloatArray, FloatArray]:
            found: Evaluation = batch.anchored if step is None else batch.evaluate(table, population)
            by_table = batch.design.gradient(found.by_utilities)
            return float(batch.copies @ found.values), by_table, batch.copies @ found.by_population

        parts = zip(*in_threads(sums, self.batches), strict=True)
        value, by_table, by_population = (np.sum(part, axis=0) for part in parts)
        reml = self.curvature.reml_slope
        value, by_population = value + reml @ (point.population - self.point.population), by_population + reml
        likelihood = Point(by_table, by_table[point.contexts :].sum(axis=1), by_population)
        penalty, pull = self.prior.penalty(point.population)
        prior = Point(point.table / self.widths.values**2, point.shared / SHARED_WIDTH**2, pull)
        penalty += float(np.vdot(prior.table, point.table) + prior.shared @ point.shared) / 2
        return float(penalty - value), prior + likelihood * -1

    def _climb(
        self, tolerance: float, strides: list[Point], radius: float, hold_population: bool
    ) -> tuple[float, Point]:
        """Return the gain on offer, and the step that L-BFGS finds. It may also go along earlier ``strides``."""
        size, losses = self.curvature.size, []
        free = np.ones(size)
        free[-len(self.point.population) :] = not hold_population

        def step_of(x: FloatArray) -> Point:
            step = self.curvature.step(x[:size] * free)
            step = sum((stride * length for stride, length in zip(strides, x[size:], strict=True)), step)
            return replace(step, population=radius * np.tanh(step.population / radius))

        def loss(x: FloatArray) -> tuple[float, FloatArray]:
            step = step_of(x)
            value, gradient = self.loss(step if x.any() else None)
            gradient = replace(
                gradient, population=gradient.population * (1 - (step.population / radius) ** 2)
            )
            losses.append(value)
            return value, np.append(
                self.curvature.pull_back(gradient) * free, [gradient @ each for each in strides]
            )

        def stop_when_flat(x: FloatArray) -> None:
            if len(losses) > 3 and min(losses[:-2]) - losses[-1] < tolerance:
                raise StopIteration

        # L-BFGS first tries a step of length 1. In these units that is half of the preconditioner's Newton step.
        start = np.zeros(size + len(strides))
        first, gradient = loss(start)
        unit = max(float(np.linalg.norm(gradient)) / 2, 1e-3)

        def scaled(x: FloatArray) -> tuple[float, FloatArray]:
            value, slope = loss(unit * x) if x.any() else (first, gradient)
            return value, unit * slope

        options = {"maxiter": STEPS_PER_ROUND, "maxcor": STEPS_PER_ROUND, "maxls": 8, "ftol": 0}
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options)
        left = (
            found.jac @ found.jac / unit**2 / 2
        )  # so that a line search that fails does not pass for convergence
        return float(first - found.fun + left), step_of(unit * found.x)

    def _learn_widths(self, update: bool) -> float:
        """Return the effective number of terms, and ``update`` their priors."""
        known = 1 - self.curvature.variances() / self.widths.values**2
        known[: self.point.contexts] *= 1 - 1 / known.shape[1]
        if update:
            self.widths.learn(self.point.table, known)
            self.curvature.regauge(self.widths.values)
            self.point = replace(self.point, table=self.curvature.centred(self.point.table))
        return float(known.sum())
