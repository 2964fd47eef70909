"""Importance draws from each person's posterior, given the population (docs/inference.md, "Importance draws").

Everybody gets the same random numbers, so that nobody's result depends on who else is in the log.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, logsumexp, softmax

from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference import tuning
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.prediction import ImportanceSampler, Particles
from revealed.irl.inference.quadratic import Quadratic, first_approximation, laplace
from revealed.irl.inference.target import Target


class CachedPosteriors(NamedTuple):
    """What a fit knows of its people. Each has a row of both."""

    quadratic: Quadratic
    draws: FloatArray | None
    """Positions [draw, row, parameter], which are better than the quadratic where a fit has them."""


class UnderPopulation(ImportanceSampler):
    """The people of ``target`` under the ``given`` population.

    ``rows`` has each one's row of ``known``, or -1 for an unseen person, and ``earlier`` their fitted events.
    """

    quadratic: Quadratic | None = None
    """Of the events seen so far, once there are draws."""

    def __init__(
        self,
        target: Target,
        given: PopulationDraw,
        known: CachedPosteriors | None = None,
        rows: IntArray | int = -1,
        earlier: IntArray | int = 0,
    ) -> None:
        self.target, self.given, self.known = target, given, known
        self.model, self.sequences = target.model, target.sequences
        self.rows, self.earlier = np.full(len(target), rows), np.full(len(target), earlier)
        self.kinds = self.rows * target.population.levels + target.levels

    def take(self, people: IntArray) -> Self:
        return type(self)(
            self.target.take(people), self.given, self.known, self.rows[people], self.earlier[people]
        )

    def batches(self) -> list[IntArray]:
        size = len(self.model.parameters)
        return self.sequences.batches(max(tuning.BATCH_CELLS // (tuning.PARTICLES * size), 1), size // 8)

    def particles(self, people: IntArray, seen: IntArray) -> Particles:
        past, rows, size = self.target.take(people).first(seen), self.rows[people], len(self.model.parameters)
        earlier, fitted = Quadratic.flat(len(people), size), np.flatnonzero(rows >= 0)
        if self.known:
            earlier.put(fitted, self.known.quadratic.take(rows[fitted]))
        if not seen.any():  # there is no mode to search for
            self.quadratic = Quadratic.flat(len(people), size)
        elif self.quadratic:
            moved = laplace(past, self.given, tuning.LATER_ROUNDS, self.quadratic.take(people), earlier)
            self.quadratic.put(people, with_outliers(past, self.given, moved, earlier))
        else:
            self.quadratic = with_outliers(past, self.given, first_approximation(past, self.given), earlier)
        found = propose(past, self.given, self.quadratic.take(people) + earlier)
        if len(fitted):
            found.log_weights[:] += earlier.value_and_grad(found.positions)[0]
        if self.known and self.known.draws is not None and not seen.any():
            draws = self.known.draws[:, rows[fitted]].take(np.arange(tuning.PARTICLES), axis=0, mode="wrap")
            found.positions[:, fitted], found.log_weights[:, fitted] = draws, 0.0
        return found


def with_outliers(target: Target, given: PopulationDraw, quadratic: Quadratic, known: Quadratic) -> Quadratic:
    """Search again, from the broad component, for people whose mode lies far out in a segment's tail.

    Newton's method does not cross to that component's own mode. The quadratic with the greater evidence is kept.
    ``known`` is as in ``laplace``.
    """
    population, normal = target.population, (quadratic + known).posterior(target, given)
    best, (mean, whiten) = normal.log_evidence.argmax(axis=0), population.moments(given.vector)
    members, mode = target.members(best), normal.mean[best, np.arange(len(target)), : population.personal]
    squares = np.square(np.vecdot(whiten[members], (mode - mean[members])[:, None])).sum(axis=1)
    if len(far := np.flatnonzero(chdtrc(population.personal, squares) < population.outlier_share)):
        some = target.take(far)
        earlier = known.take(far)
        flat = Quadratic.flat(len(far), quadratic.shift.shape[1])
        broad = replace(some, population=some.population.changed(outlier_share=1 - 1e-15))
        other = laplace(broad, given, tuning.FIRST_ROUNDS, flat, earlier)

        def evidence(each: Quadratic) -> FloatArray:
            positions, _, log_weights = propose(some, given, each + earlier)
            return np.asarray(logsumexp(log_weights + earlier.value_and_grad(positions)[0], axis=0))

        better = np.flatnonzero(evidence(other) > evidence(quadratic.take(far)))
        quadratic.put(far[better], other.take(better))
    return quadratic


def propose(target: Target, given: PopulationDraw, quadratic: Quadratic) -> Particles:
    """Draw antithetic pairs from a defensive mixture of people's normal approximations, a little widened."""
    population, people, size = target.population, np.arange(len(target)), target.population.personal
    normal = quadratic.posterior(target, given)
    chances = (1 - tuning.DEFENCE) * softmax(
        normal.log_evidence, axis=0
    ) + tuning.DEFENCE / population.components
    components = systematic_resample(chances)

    half, variance = np.random.default_rng(0).standard_normal((tuning.PARTICLES // 2, size)), 1 + size**-0.5
    noise = np.stack([half, -half], axis=1).reshape(-1, size)
    positions, steps = normal.mean[components, people], np.sqrt(variance) * noise @ np.linalg.inv(normal.root)
    positions[..., :size] += steps[components, people, np.arange(len(noise))[:, None]]
    log_noise = -((noise**2).sum(axis=1, keepdims=True) + size * np.log(2 * np.pi * variance)) / 2
    proposal = (np.log(chances) + normal.log_determinant)[components, people] + log_noise

    prior = population.log_density(given.vector, target.members(components), positions)[0]
    likelihood = target.likelihood(positions)[0] if target.sequences.offsets[-1] else 0
    return Particles(
        positions, components, likelihood + prior + population.log_shares(given.shares)[components] - proposal
    )


def systematic_resample(chances: FloatArray) -> IntArray:
    """Return evenly spread picks [draw, person] among the rows of ``chances`` [row, person]."""
    marks = (np.arange(tuning.PARTICLES) + 0.5) / tuning.PARTICLES
    below = np.searchsorted(marks, chances.cumsum(axis=0)[:-1])
    counts = np.diff(below, axis=0, prepend=0, append=len(marks))
    return np.repeat(np.arange(counts.size) % len(counts), counts.T.ravel()).reshape(-1, len(marks)).T
