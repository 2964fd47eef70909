"""A quadratic approximation to each person's log-likelihood (docs/inference.md, "The normal approximation").

With a normal prior it gives a normal posterior. That shapes the sampler's moves and the importance draws, both of
which stay exact however rough it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from revealed.agents.population_kernels import Classes
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.core.threads import in_threads
from revealed.irl.inference import kernels, tuning
from revealed.irl.inference.draws import Draws, end_to_end
from revealed.irl.inference.target import Target


class Normal(NamedTuple):
    """Normal posteriors [chain, person] with precision L Lᵀ. *Residuals* are Lᵀ (x − mean): standard normal."""

    root: FloatArray
    """L"""
    centre: FloatArray
    """Lᵀ mean"""

    def residuals(self, scores: FloatArray) -> FloatArray:
        own = scores[..., None, : self.centre.shape[2]]
        return np.asarray((own @ self.root)[..., 0, :] - self.centre)

    def scores(self, residuals: FloatArray | float, shared: FloatArray) -> FloatArray:
        """Return the scores at ``residuals``, followed by the ``shared`` ones [chain, parameter]."""
        chains, people, size = self.centre.shape
        scores = np.empty((chains, people, size + shared.shape[1]))
        scores[..., :size], scores[..., size:] = self.centre + residuals, shared[:, None]
        kernels.solve_upper(self.root, scores)
        return scores

    def log_determinant(self) -> FloatArray:
        """Of L."""
        return np.asarray(np.log(self.root.diagonal(axis1=2, axis2=3)).sum(axis=2))

    def inverse_root(self) -> FloatArray:
        """L⁻¹, which turns rows of residuals into rows of steps from the mean."""
        return np.asarray(np.linalg.inv(self.root))


@storable()
@dataclass(frozen=True, eq=False)
class Quadratic:
    """log-likelihood(v) ≈ ``shift · v − v · information · v / 2`` + a constant, in all of a person's scores.

    The chains may keep two rows for each person: everybody's for the segments, then those for the broad component.
    """

    information: FloatArray
    """Indexed [person, parameter, parameter]."""
    shift: FloatArray

    @classmethod
    def flat(cls, people: int, parameters: int) -> Self:
        return cls(np.zeros((people, parameters, parameters)), np.zeros((people, parameters)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.information + other.information, self.shift + other.shift)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.vstack([part.information for part in parts]), np.vstack([part.shift for part in parts]))

    def take(self, people: IntArray) -> Self:
        return type(self)(self.information[people], self.shift[people])

    def put(self, people: IntArray, theirs: Self) -> None:
        self.information[people], self.shift[people] = theirs.information, theirs.shift

    def gradient(self, scores: FloatArray) -> FloatArray:
        return np.subtract(self.shift, (scores.swapaxes(0, 1) @ self.information).swapaxes(0, 1), order="C")

    def value(self, scores: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("dpk,dpk->dp", scores, self.shift + self.gradient(scores)) / 2)

    def rows(self, target: Target, components: IntArray) -> IntArray:
        """Return the rows that serve people in these ``components`` [..., person]."""
        broad = components == target.population.segments
        return np.asarray(np.arange(len(target)) + broad * (len(self.shift) - len(target)))

    def posterior(self, target: Target, classes: Classes, shared: FloatArray, components: IntArray) -> Normal:
        """Return people's posteriors in ``components`` [chain, person], under one population for each chain."""
        shape = *components.shape, target.population.personal
        normal, prior = (
            Normal(np.zeros((*shape, shape[2])), np.empty(shape)),
            target.population.moments(classes),
        )
        places = self.rows(target, components), target.members(components)
        kernels.normal_posteriors(self.information, self.shift, shared.copy(), *places, *prior, *normal)
        return normal

    def by_component(self, target: Target, vector: FloatArray) -> tuple[Normal, FloatArray]:
        """Return the posterior [component, person] at one ``vector``, and the log evidence less a constant."""
        population = target.population
        vectors = np.tile(vector, (population.components, 1))
        components = np.arange(population.components).repeat(len(target)).reshape(-1, len(target))
        classes = population.classes(vectors)
        normal = self.posterior(target, classes, vectors[:, population.shared], components)
        mean, precision = (moment[0] for moment in population.moments(classes))
        prior = (np.log(precision) - precision * mean**2).sum(axis=1)[target.members(components)]
        return normal, ((normal.centre**2).sum(axis=2) + prior) / 2 - normal.log_determinant()

    @classmethod
    def fitted(
        cls, target: Target, vector: FloatArray, components: IntArray, scores: FloatArray, curved: int
    ) -> Self:
        """Average the slope over ``scores`` [draw, person, parameter], and the curvature over ``curved`` of them.

        What the prior of ``components`` [person] has beyond its own normal approximation is counted as likelihood.
        """
        population, size = target.population, target.population.personal
        classes = population.classes(np.tile(vector, (len(scores), 1)))
        mean, precision = (moment[0, target.members(components)] for moment in population.moments(classes))
        gradient = target.differentiated(scores)[1]
        prior = target.density(scores, np.tile(components, (len(scores), 1)), classes).gradient
        gradient[..., :size] += prior + precision * (scores[..., :size] - mean)
        information = np.mean(
            list(in_threads(target.information, scores[:: -(-len(scores) // curved)])), axis=0
        )
        values, vectors = np.linalg.eigh(information[:, :size, :size])
        information[:, :size, :size] = (vectors * values.clip(0)[:, None]) @ vectors.mT
        return cls(
            information, gradient.mean(axis=0) + (information @ scores.mean(axis=0)[..., None])[..., 0]
        )


def laplace(
    target: Target,
    vector: FloatArray,
    log_shares: FloatArray,
    rounds: int,
    start: Quadratic | None = None,
    known: Quadratic | None = None,
) -> Quadratic:
    """Expand each likelihood near the person's posterior mode at one ``vector``, found by damped Newton steps.

    ``known`` is what other sessions say about the same people. It guides the search, and is no part of the result.
    """
    population, people = target.population, np.arange(len(target))
    flat = Quadratic.flat(len(target), len(population.parameters))
    quadratic, known, mode = start or flat, known or flat, None
    for _ in range(rounds):
        normal, evidence = (quadratic + known).by_component(target, vector)
        components = (evidence + log_shares[:, None]).argmax(axis=0)
        newton = normal.scores(0.0, vector[None, population.shared])[components, people]
        if mode is None:  # rivals from the population guard against a poor local mode
            kinds = np.arange(tuning.STARTS)[:, None] % population.components
            rivals = population.draw(
                np.tile(vector, (len(kinds), 1)), kinds * population.levels, np.random.default_rng(0)
            )
            trials = np.concatenate([newton[None], rivals.repeat(len(target), axis=1)])
        else:
            longest = np.abs(newton - mode).max(axis=1, keepdims=True)
            trials = mode + np.multiply.outer(
                tuning.LINE_SEARCH, (newton - mode) / np.maximum(longest / tuning.TRUST, 1)
            )
        classes = population.classes(np.tile(vector, (len(trials), 1)))
        prior = target.density(trials, np.tile(components, (len(trials), 1)), classes).value
        mode = trials[(target.likelihood(trials)[0] + known.value(trials) + prior).argmax(axis=0), people]
        quadratic = Quadratic.fitted(target, vector, components, mode[None], 1)
    return quadratic


def over_draws(target: Target, draws: Draws, components: IntArray, *, rough: bool = False) -> Quadratic:
    """Approximate each likelihood over an even sample of the person's draws in these ``components`` [person].

    A ``rough`` approximation takes its curvature, which is most of the work, from only two of them.
    """
    elsewhere, wanted = (
        end_to_end(draws.components) != components,
        min(tuning.SLOPE_DRAWS, draws.at.size),
    )
    ranks = np.arange(wanted)[:, None] * (~elsewhere).sum(axis=0) // wanted
    chain, draw = np.divmod(
        np.take_along_axis(elsewhere.argsort(axis=0, kind="stable"), ranks, 0), draws.at.shape[1]
    )
    shared = draws.vector[chain, draws.at[chain, draw], target.population.shared]
    scores = np.concatenate([draws.scores[chain, draw, np.arange(len(target))], shared], axis=2)
    curved = 2 if rough else int(np.clip(tuning.CURVATURE_SCORES // scores.shape[2], 2, wanted // 6))
    return Quadratic.fitted(target, draws.vector.mean(axis=(0, 1)), components, scores, curved)


def first_approximation(target: Target, vector: FloatArray, log_shares: FloatArray) -> Quadratic:
    """Approximate everyone's likelihood from nothing, taking long sequences in gradually."""
    events = tuning.FIRST_EVENTS
    quadratic = laplace(target.first(events), vector, log_shares, tuning.FIRST_ROUNDS)
    while len(longer := np.flatnonzero(target.sequences.sizes > events)):
        events *= tuning.GROWTH
        part, start = target.take(longer).first(events), quadratic.take(longer)
        quadratic.put(longer, laplace(part, vector, log_shares, tuning.LATER_ROUNDS, start))
    return quadratic
