"""Importance draws from each person's posterior, given the population (docs/inference.md, "Importance draws").

Everybody gets the same random numbers, so that nobody's result depends on who else is in the log.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference import tuning
from revealed.irl.inference.draws import Draws, end_to_end
from revealed.irl.inference.prediction import Particles, People
from revealed.irl.inference.quadratic import Quadratic, first_approximation, laplace
from revealed.irl.inference.target import Target


class Given(NamedTuple):
    """One population: its hyperparameters, and the log prior chance of each component."""

    vector: FloatArray
    log_shares: FloatArray

    @classmethod
    def of(cls, population: PopulationModel, draws: Draws) -> Self:
        """Return the posterior mean."""
        return cls(draws.vector.mean(axis=(0, 1)), population.log_shares(draws.shares.mean(axis=(0, 1))))

    @classmethod
    def some_of(cls, population: PopulationModel, draws: Draws) -> Self:
        """Return an even sample of the draws, along a first axis."""
        vectors, shares = end_to_end(draws.vector), end_to_end(draws.shares)
        rows = slice(None, None, -(-len(vectors) // tuning.HELD_OUT_DRAWS))
        return cls(vectors[rows], population.log_shares(shares[rows]))


class CachedPosteriors(NamedTuple):
    """The fitted posteriors of some people. The last row of each array stands for an unseen person."""

    events: IntArray
    quadratic: Quadratic
    draws: FloatArray | None
    """Posterior scores [draw, person, parameter], which are better than the quadratic where a fit has them."""


class UnderPopulation(People):
    """The people of ``target`` under the ``given`` population. ``rows`` has each one's row of ``known``, or -1."""

    def __init__(self, target: Target, given: Given, known: CachedPosteriors, rows: IntArray) -> None:
        self.target, self.given, self.known, self.rows = target, given, known, rows
        self.model, self.sequences, self.earlier = target.model, target.sequences, known.events[rows]
        self.kinds = rows * target.population.levels + target.levels
        self.quadratic = Quadratic.flat(0, 0)
        """Of the events seen so far, once there are draws."""

    @classmethod
    def strangers(cls, target: Target, given: Given) -> Self:
        nobody = CachedPosteriors(
            np.zeros(1, np.int64), Quadratic.flat(1, len(target.model.parameters)), None
        )
        return cls(target, given, nobody, np.full(len(target), -1))

    def take(self, people: IntArray) -> Self:
        return type(self)(self.target.take(people), self.given, self.known, self.rows[people])

    def batches(self) -> list[IntArray]:
        size = len(self.model.parameters)
        return self.sequences.batches(max(tuning.BATCH_CELLS // (tuning.PARTICLES * size), 1), size // 8)

    def particles(self, people: IntArray, seen: IntArray) -> Particles:
        past, rows = self.target.take(people).first(seen), self.rows[people]
        earlier = self.known.quadratic.take(rows)
        if len(self.quadratic.shift):
            start = self.quadratic.take(people)
            self.quadratic.put(people, laplace(past, *self.given, tuning.LATER_ROUNDS, start, earlier))
        elif seen.any():
            self.quadratic = first_approximation(past, *self.given)
        else:
            self.quadratic = Quadratic.flat(*earlier.shift.shape)
        found = propose(past, self.given, self.quadratic.take(people) + earlier)
        if (fitted := rows >= 0).any():
            found.log_weights[:] += earlier.value_and_grad(found.scores)[0]
            if self.known.draws is not None and not seen.any():
                found.scores[:, fitted], found.log_weights[:, fitted] = self.known.draws[:, rows[fitted]], 0.0
        return found


def propose(target: Target, given: Given, quadratic: Quadratic) -> Particles:
    """Draw from the normal approximations to people's posteriors in each component, a little widened."""
    population, people = target.population, np.arange(len(target))
    normal = quadratic.posterior(target, given.vector)
    chances = softmax(normal.log_evidence + given.log_shares[:, None], axis=0)
    chances = (1 - tuning.DEFENCE) * chances + tuning.DEFENCE / population.components
    marks = (np.arange(tuning.PARTICLES) + 0.5) / tuning.PARTICLES
    components = (marks[:, None, None] > chances.cumsum(axis=0)[:-1]).sum(axis=1)
    residuals, log_density = _residuals(population.personal)
    scores = normal.mean[components, people]
    steps = residuals @ np.linalg.inv(normal.root)
    scores[..., : population.personal] += steps[components, people, np.arange(len(residuals))[:, None]]
    proposal = (np.log(chances) + normal.log_determinant)[components, people] + log_density[:, None]
    prior = population.log_density(given.vector, target.members(components), scores)[0]
    likelihood = target.likelihood(scores)[0] if target.sequences.offsets[-1] else 0
    return Particles(scores, components, likelihood - proposal + prior + given.log_shares[components])


def evidence_under(target: Target, given: Given, quadratic: Quadratic, populations: Given) -> FloatArray:
    """Return the log evidence [draw, person] under ``populations`` [draw, ...], with the shared scores of ``given``.

    Importance draws made for one population would miss the others. So they give only the level, and the normal
    approximation gives the differences.
    """

    def approximate(vector: FloatArray, log_shares: FloatArray) -> FloatArray:
        own = np.append(vector[: target.population.shared.start], given.vector[target.population.shared])
        return np.asarray(
            np.logaddexp.reduce(quadratic.posterior(target, own).log_evidence + log_shares[:, None])
        )

    level = propose(target, given, quadratic).evidence() - approximate(*given)
    return np.asarray(level + np.array(list(map(approximate, *populations))))


@cache
def _residuals(size: int) -> tuple[FloatArray, FloatArray]:
    """Return antithetic normal draws [draw, parameter], and their log density."""
    half = np.random.default_rng(0).standard_normal((tuning.PARTICLES // 2, size))
    normals, variance = np.stack([half, -half], axis=1).reshape(-1, size), 1 + size**-0.5
    return normals * np.sqrt(variance), -((normals**2).sum(axis=1) + size * np.log(2 * np.pi * variance)) / 2
