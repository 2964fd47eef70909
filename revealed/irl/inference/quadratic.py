"""A quadratic approximation to each person's log-likelihood (docs/inference.md, "The normal approximation").

With a normal prior it gives a normal posterior. That shapes the sampler's moves and the importance draws, both of
which stay exact however rough it is.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.core.threads import in_threads
from revealed.irl.inference import tuning
from revealed.irl.inference.draws import Draws, PopulationDraw, end_to_end
from revealed.irl.inference.target import Target

_MOST_INFORMATION = 1e10
"""Beyond it, rounding would swamp the prior's precision."""


class Normal(NamedTuple):
    """People's normal posteriors under one population. Each array is indexed [component, person, ...]."""

    mean: FloatArray
    """Of all the parameters. The shared ones are the population's."""
    root: FloatArray
    """The lower Cholesky factor of the personal parameters' precision."""
    log_determinant: FloatArray
    """Of ``root``."""
    log_evidence: FloatArray
    """Of the choices and the component together, less a constant for each person."""


@storable()
@dataclass(frozen=True, eq=False)
class Quadratic:
    """log-likelihood(x) ≈ ``shift · x − x · information · x / 2`` + a constant, in a person's position x."""

    information: FloatArray
    """Indexed [person, parameter, parameter]."""
    shift: FloatArray

    @classmethod
    def flat(cls, people: int, parameters: int) -> Self:
        """Return the likelihood of no events."""
        return cls(np.zeros((people, parameters, parameters)), np.zeros((people, parameters)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.information + other.information, self.shift + other.shift)

    def take(self, people: IntArray) -> Self:
        """Keep ``people``, in this order."""
        return type(self)(self.information[people], self.shift[people])

    def put(self, people: IntArray, theirs: Self) -> None:
        """Overwrite the rows of ``people``."""
        self.information[people], self.shift[people] = theirs.information, theirs.shift

    def value_and_grad(self, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the value [draw, person] at ``positions`` [draw, person, parameter], and its gradient."""
        gradient = self.shift - (positions.swapaxes(0, 1) @ self.information).swapaxes(0, 1)
        return np.vecdot(positions, self.shift + gradient) / 2, gradient

    def integrated(self, columns: slice, mean: FloatArray, precision: FloatArray) -> tuple[Self, FloatArray]:
        """Integrate out these parameters under independent normals. Also return the constant [person] that is left."""
        coupling, shift = self.information[:, :, columns], self.shift[:, columns] + precision * mean
        own = coupling[:, columns] + np.diag(precision)
        gain = np.linalg.solve(own, np.dstack([coupling.mT, shift]))
        rest = type(self)(
            self.information - coupling @ gain[..., :-1], self.shift - (coupling @ gain[..., -1:])[..., 0]
        )
        rest.information[:, columns] = rest.information[:, :, columns] = rest.shift[:, columns] = 0
        fit = np.vecdot(shift, gain[..., -1]) - precision @ mean**2 + np.log(precision).sum()
        return rest, (fit - np.linalg.slogdet(own)[1]) / 2

    def posterior(self, target: Target, given: PopulationDraw) -> Normal:
        """Return each person's posterior in each component, by the conjugate update under ``given``.

        If that has several draws, so has the result, in a first axis.
        """
        population, size, vector = target.population, target.population.personal, given.vector
        centre, whiten = population.moments(vector)
        members = target.members()
        shared = vector[..., population.shared]
        prior_precision = whiten.mT @ whiten
        prior_shift = np.vecdot(prior_precision, centre[..., None, :])
        prior_fit = (2 * np.log(np.linalg.diagonal(whiten)) - prior_shift * centre).sum(axis=-1)
        precision = self.information[:, :size, :size] + prior_precision[..., members, :, :]
        shift = prior_shift[..., members, :] + self.shift[:, :size]
        shift -= np.vecdot(shared[..., None, None, None, :], self.information[:, :size, size:])
        root = np.asarray(np.linalg.cholesky(precision))
        mean = np.asarray(np.linalg.solve(precision, shift[..., None])[..., 0])
        log_determinant = np.log(np.linalg.diagonal(root)).sum(axis=-1)
        fit = np.vecdot(shift, mean) + prior_fit[..., members]
        log_evidence = fit / 2 - log_determinant + population.log_shares(given.shares)[..., None]
        return Normal(population.with_shared(mean, vector[..., None, :]), root, log_determinant, log_evidence)


def expand(
    target: Target, vector: FloatArray, components: IntArray, positions: FloatArray, curved: int
) -> Quadratic:
    """Average the slope over ``positions`` [draw, person, parameter], and the curvature over ``curved`` of them.

    What the prior of ``components`` [person] has beyond its own normal approximation counts as likelihood.
    """
    population, size, members = target.population, target.population.personal, target.members(components)
    mean, whiten = population.moments(vector)
    gradient = target.value_and_grad(positions)[1] + population.log_density(vector, members, positions)[1]
    deviation = (positions[..., :size] - mean[members]).swapaxes(0, 1)
    gradient[..., :size] += (deviation @ (whiten.mT @ whiten)[members]).swapaxes(0, 1)
    information = np.mean(
        list(in_threads(target.information, positions[:: -(-len(positions) // curved)])), axis=0
    )
    values, vectors = np.linalg.eigh(information[:, :size, :size])
    # Clipping negative curvature at 0 would let Newton's step run off from a saddle (Dauphin and others, 2014).
    values = np.minimum(np.abs(values), _MOST_INFORMATION)
    information[:, :size, :size] = (vectors * values[:, None]) @ vectors.mT
    return Quadratic(
        information, gradient.mean(axis=0) + (information @ positions.mean(axis=0)[..., None])[..., 0]
    )


def laplace(
    target: Target,
    given: PopulationDraw,
    rounds: int,
    start: Quadratic,
    known: Quadratic,
) -> Quadratic:
    """Expand each likelihood near the person's posterior mode, found by ``rounds`` of Fisher scoring from ``start``.

    ``known`` is what other sessions say about the same people. It guides the search, and is no part of the result.
    """
    population, people, vector = target.population, np.arange(len(target)), given.vector
    quadratic, mode = start, None
    for _ in range(rounds):
        normal = (quadratic + known).posterior(target, given)
        components = normal.log_evidence.argmax(axis=0)
        newton = normal.mean[components, people]
        if mode is None:  # rivals from the population guard against a poor local mode
            members = np.arange(tuning.STARTS)[:, None] % population.components * population.levels
            rivals = population.draw(np.tile(vector, (tuning.STARTS, 1)), members, np.random.default_rng(0))
            trials = np.concatenate([newton[None], rivals.repeat(len(target), axis=1)])
        else:
            longest = np.abs(newton - mode).max(axis=1, keepdims=True)
            trials = mode + np.multiply.outer(
                tuning.LINE_SEARCH, (newton - mode) / np.maximum(longest / tuning.TRUST, 1)
            )
        # A trial is judged under the segment that suits it best, or the search would start out for the wrong one.
        segments = np.where(components < population.segments, np.c_[: population.segments], components)
        prior = np.max(
            [population.log_density(vector, each, trials)[0] for each in target.members(segments)], 0
        )
        mode = trials[
            (target.likelihood(trials)[0] + known.value_and_grad(trials)[0] + prior).argmax(axis=0), people
        ]
        quadratic = expand(target, vector, components, mode[None], 1)
    return quadratic


def first_approximation(target: Target, given: PopulationDraw) -> Quadratic:
    """Approximate everyone's likelihood from nothing, taking long sequences in gradually."""
    events, flat = tuning.FIRST_EVENTS, Quadratic.flat(len(target), len(target.model.parameters))
    quadratic = laplace(target.first(events), given, tuning.FIRST_ROUNDS, flat, flat)
    while len(longer := np.flatnonzero(target.sequences.sizes > events)):
        events *= tuning.GROWTH
        part, start = target.take(longer).first(events), quadratic.take(longer)
        quadratic.put(longer, laplace(part, given, tuning.LATER_ROUNDS, start, flat.take(longer)))
    return quadratic


def over_draws(target: Target, draws: Draws) -> Quadratic:
    """Approximate each likelihood over an even sample of the person's ``draws`` in their commonest component."""
    visited = end_to_end(draws.components)
    components = (visited[..., None] == np.arange(target.population.components)).sum(axis=0).argmax(axis=1)
    inside, wanted = visited == components, min(tuning.SLOPE_DRAWS, draws.at.size)
    ranks = np.arange(wanted)[:, None] * inside.sum(axis=0) // wanted
    rows = np.take_along_axis(np.argsort(~inside, axis=0, kind="stable"), ranks, axis=0)
    positions = end_to_end(draws.all_positions(target.population.shared))[rows, np.arange(len(target))]
    curved = int(np.clip(tuning.CURVATURE_PARAMETERS // positions.shape[2], 2, wanted // 6))
    return expand(target, draws.mean.vector, components, positions, curved)
