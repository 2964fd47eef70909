"""The outer problem: the shared terms and the population, at the maximum of equation (3).

Each round anchors the draws, learns the priors' widths, and climbs by preconditioned L-BFGS. The search has
converged when a whole round gains next to nothing.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.irl.inference.marginal.curvature import MEAN_WIDTH, Curvature
from revealed.irl.inference.marginal.dynamics import Dynamics
from revealed.irl.inference.marginal.likelihood import PeopleBatch
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.marginal.widths import LEARNING_ROUNDS, Widths

MOST_ROUNDS = 40
STEPS_PER_ROUND = 15
"""Further on, the anchor's draws would no longer serve."""
WARM_UP = 3
"""Rounds in which the population is held, since it is misjudged while the terms and their priors are far off."""
USUAL_RADIUS = 0.125
"""The trust radius, by which a round may move a parameter of the population, starts at 1 and halves down to this. Far
along a flat ridge the errors of the anchor's draws would pass for gains. It halves again if the search doubles back."""


@dataclass(eq=False)
class Marginal:
    """The log marginal posterior, and the search for its mode. ``table``, ``population`` and ``dynamics`` move.

    A term's coefficients have normal priors of their ``widths`` about a mean over the options, which is profiled out.
    A context's mean changes no choice, so it has no prior.
    """

    batches: Sequence[Any]
    """``PeopleBatch``es; with ``dynamics``, ``IntentBatch``es."""
    widths: Widths
    table: FloatArray
    population: Mixture
    dynamics: Dynamics | None = None
    converged: bool = False
    stop_reason: str = ""
    known: FloatArray = field(default_factory=lambda: np.empty(0))
    """The part of each shared parameter's prior variance that the log has removed, at the last anchor."""

    def solve(self, progress: Progress = silent, *, slack: float = 1, warm_up: int = 0) -> None:
        """Move to the mode, to within ``slack`` times the usual tolerance, and learn the widths.

        A search from far off needs ``warm_up`` rounds.
        """
        events = sum(batch.sequences["copies"].sum() for batch in self.batches)
        radius, move = 1.0, 0 * self.population.free
        for done in range(MOST_ROUNDS):
            progress("Fitting the shared terms", done, done + 4)
            self.anchor()
            known, of_rest = self.split(self.known)
            if 0 < done < LEARNING_ROUNDS:
                self.widths.learn(self._departures(self.table), known)
                if self.dynamics:
                    self.dynamics.prior.widths.learn(self.dynamics.departures, of_rest[len(move) :])
            # Gaining a nat for each 1,000 effective terms moves each by a twentieth of its standard error.
            tolerance = 3e-3 * events if done < warm_up else slack * (0.3 + 1e-3 * known.sum())
            earlier, (gain, move) = move, self._run_lbfgs(tolerance, radius * (done >= warm_up))
            if done >= warm_up and (radius > USUAL_RADIUS or move @ earlier < 0):
                radius /= 2
            self.converged = bool(done > warm_up and gain < tolerance)
            if self.converged:
                break
        progress("Fitting the shared terms", done + 1, done + 1)
        if unsettled := sum(anchor.unsettled for batch in self.batches for anchor in batch.anchors):
            self.converged = False
            self.stop_reason = (
                f"Newton's method ran out of steps for {unsettled:,} of the posteriors of people"
            )
        elif self.converged:
            self.stop_reason = f"converged: round {done + 1} raised the log posterior by only {gain:.2g}"
        else:
            self.stop_reason = (
                f"the log posterior still rose by {gain:.2g} in round {done + 1}, the last allowed"
            )

    def anchor(self, poisson: bool = False) -> None:
        """Draw afresh around people's posteriors at the present parameters, and find the ``curvature`` there."""
        list(in_threads(lambda batch: batch.anchor(self.table, self.population, self.dynamics), self.batches))
        information, of_dynamics = None, np.empty(0)
        if self.dynamics:
            information = sum((batch.information for batch in self.batches), self.dynamics.prior.precision)
            of_dynamics = 1 - np.linalg.inv(information).diagonal() / self.dynamics.prior.widths.values**2
        self.curvature = Curvature(self.batches, self.widths.values, self.population, poisson, information)
        known = 1 - self.curvature.variances / self.widths.values**2
        known[~self.batches[0].predictor.attributes] *= 1 - 1 / known.shape[1]
        self.known = np.r_[known.ravel(), np.ones_like(self.population.free), of_dynamics]

    @property
    def size(self) -> int:
        """The number of shared parameters."""
        return len(self.known)

    def prior_product(self, step: FloatArray) -> FloatArray:
        """Multiply a ``step`` of the shared parameters by their prior precision."""
        table, rest = self.split(step)
        population, dynamics = np.split(rest, [len(self.population.free)])
        of_table = (self._departures(table) / self.widths.values**2).ravel()
        of_dynamics = self.dynamics.prior.precision @ dynamics if self.dynamics else dynamics
        return np.concatenate([of_table, self.population.prior_precision @ population, of_dynamics])

    def split(self, step: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the parts of a vector of the shared parameters: the table's, and the rest."""
        return step[: self.table.size].reshape(self.table.shape), step[self.table.size :]

    def loss(self, normals: FloatArray, radius: float = 100.0) -> tuple[float, FloatArray]:
        """Return minus the log posterior and its gradient, at the step ``normals`` in units of ``curvature``.

        The population's step is squashed to within ``radius``, which may be 0.
        """
        table, move, dynamics = self._moved(normals, radius)
        population = self.population.moved(move)

        def sums(batch: PeopleBatch) -> FloatArray:
            found = batch.evaluate(table, population, dynamics) if normals.any() else batch.anchored
            return np.append(batch.copies @ found.values, batch.gradient(found))

        likelihood, reml = np.sum(list(in_threads(sums, self.batches)), axis=0), self.curvature.reml_slope
        penalty, by_population = population.penalty()
        by_table = self._departures(table) / self.widths.values**2
        value = penalty + np.vdot(by_table, table) / 2 - reml @ move - likelihood[0]
        gradient = np.append(by_table, by_population - reml)
        if dynamics:
            pull = dynamics.prior.precision @ dynamics.departures
            value, gradient = value + pull @ dynamics.departures / 2, np.append(gradient, pull)
        gradient -= likelihood[1:]
        gradient[table.size : table.size + len(move)] *= 1 - (move / radius) ** 2 if radius else 0
        return value, self.curvature.pull_back(gradient)

    def with_segments(self, count: int, rng: np.random.Generator, progress: Progress = silent) -> "Marginal":
        """Fit ``count`` segments, from k-means on the conditional modes of this fit of one.

        The new fit takes over the batches. Its segments are numbered from the largest down.
        """
        from sklearn.cluster import KMeans  # slow to import

        self.anchor()
        tastes = np.concatenate([batch.anchors[0].mode for batch in self.batches])
        copies = np.concatenate([batch.copies for batch in self.batches])
        if (different := len(np.unique(tastes, axis=0))) < count:
            raise ValueError(
                f"{count} segments are too many for {different} people who differ. Ask for fewer."
            )
        clusters = KMeans(count, n_init=10, random_state=int(rng.integers(2**31))).fit(
            tastes, sample_weight=copies
        )
        start = self.population.with_segments(
            np.bincount(clusters.labels_, copies, count).astype(float) + 1, clusters.cluster_centers_
        )
        fit = Marginal(self.batches, deepcopy(self.widths), self.table.copy(), start)
        fit.table[0] += clusters.cluster_centers_.mean(axis=0)
        fit.solve(progress)
        shares, means = fit.population.segment_shares, fit.population.means
        order = np.argsort(-shares, kind="stable")
        fit.population = fit.population.with_segments(shares[order], means[order])
        return fit

    def _moved(self, normals: FloatArray, radius: float) -> tuple[FloatArray, FloatArray, Dynamics | None]:
        """Return the table after a step, the population's move, and the dynamics after the step."""
        in_table, rest = self.split(self.curvature.step(normals))
        in_population, in_dynamics = np.split(rest, [len(self.population.free)])
        move = radius * np.tanh(in_population / (radius or 1))
        return self.table + in_table, move, self.dynamics and self.dynamics.moved(in_dynamics)

    def _departures(self, table: FloatArray) -> FloatArray:
        """Return each coefficient less the likeliest mean of its term."""
        precision = self.widths.values**-2
        total = precision.sum(axis=1) + self.batches[0].predictor.attributes / MEAN_WIDTH**2
        return np.asarray(table - (np.vecdot(precision, table) / total)[:, None])

    def _run_lbfgs(self, tolerance: float, radius: float) -> tuple[float, FloatArray]:
        """Move by L-BFGS until a step gains a small part of ``tolerance``.

        Returns the gain that was on offer, and the population's move.
        """
        start = np.zeros(self.curvature.size)
        first, gradient = self.loss(start, radius)
        # L-BFGS first tries a step of length 1. In these units that is half of the preconditioner's Newton step.
        unit = max(np.linalg.norm(gradient) / 2, 1e-3)

        def loss(x: FloatArray) -> tuple[float, FloatArray]:
            value, slope = self.loss(unit * x, radius) if x.any() else (first, gradient)
            return value, unit * slope

        options = {"maxiter": STEPS_PER_ROUND, "maxls": 8, "ftol": tolerance / 20 / max(abs(first), 1)}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        self.table, move, self.dynamics = self._moved(unit * found.x, radius)
        self.population = self.population.moved(move)
        # What the gradient still promises counts too, so that a failed line search does not pass for convergence.
        return first - found.fun + found.jac @ found.jac / unit**2 / 2, move
