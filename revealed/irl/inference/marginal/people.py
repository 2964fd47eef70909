"""People's tastes under a fitted ``Mixture``, and the ``Past`` by which a fit remembers their choices."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from revealed.agents.logit import Choices, Logit
from revealed.agents.logit_kernels import filter_choices
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.checks import StoppedShort
from revealed.core.storable import storable
from revealed.irl.inference.marginal.laplace import (
    LARGEST_TASTE,
    Laplace,
    halton_normals,
    log_joint,
    normalise,
    times,
)
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.prediction import ImportanceSampler, Particles
from revealed.logs.sequences import Sequences

DRAWS = 128
"""For each person and component. With over 32 options there are at least four for each option."""
BATCH_CELLS = 300_000
EVENTS_PER_COMPONENT = 20
"""The memory of a person's draws, in events."""


@storable()
class Past(NamedTuple):
    """A person's earlier choices as one multinomial observation, indexed [person, option]."""

    tallies: Singles
    odds: Singles

    @classmethod
    def of(cls, choices: Choices, particles: Particles) -> Self:
        """Near the posterior mean this has the gradient of the ``choices``, and about their curvature.

        A choice that was nearly forced says little, so as much is taken from an option's observed tally as from its
        expected one.
        """
        boosts = np.exp(times(np.moveaxis(particles.positions, 0, 2), normalise(particles.log_weights.T)[1]))
        sizes = np.diff(choices.bounds)
        chances = choices.odds * boosts.repeat(sizes, axis=0)
        chances /= np.einsum("ta->t", chances)[:, None]
        expected, squares = (np.add.reduceat(each, choices.bounds[:-1]) for each in (chances, chances**2))
        free = (expected - squares) / np.maximum(1 - expected / sizes[:, None], 1e-9)
        forced = np.clip(expected - free, 0, choices.tallies)
        odds = np.maximum(expected - forced, 1e-12) / boosts
        odds = np.maximum(odds / odds.max(axis=1, keepdims=True), 1e-20)
        return cls((choices.tallies - forced).astype(np.float32), odds.astype(np.float32))

    def before(self, choices: Choices, rows: IntArray) -> Choices:
        """Put these ``rows`` [person] ahead of the ``choices``, as one more event for each person."""
        starts, tallies = choices.bounds[:-1], self.tallies[rows]
        return Choices(
            np.insert(choices.odds, starts, self.odds[rows], axis=0),
            np.insert(choices.repeats, starts, tallies.sum(axis=1, dtype=float)),
            choices.bounds + np.arange(len(choices.bounds)),
            choices.tallies + tallies,
            choices.constant,
        )


@dataclass(eq=False)
class UnderMixture(ImportanceSampler):
    """Each component gets an equal block of draws, from its Laplace approximation at fixed ``normals``."""

    model: Logit
    sequences: Sequences
    population: Mixture
    normals: Singles
    kinds: IntArray
    """Each person's row of ``past``, if there is one."""
    past: Past | None = None
    unsettled: int = 0
    """How many searches for a mode have run out of steps."""

    def take(self, people: IntArray) -> Self:
        some = self.sequences.take(people)
        return type(self)(self.model, some, self.population, self.normals, self.kinds[people], self.past)

    def batches(self) -> list[IntArray]:
        person = EVENTS_PER_COMPONENT * len(self.population.components)
        return self.sequences.batches(BATCH_CELLS // self.population.options, person)

    def particles(self, people: IntArray, seen: IntArray) -> Particles:
        self.sequences = self.model.with_odds(self.sequences)
        choices = self.model.likelihood(self.sequences.take(people).first(seen))
        if self.past:
            choices = self.past.before(choices, self.kinds[people])
        tastes, log_weights, components = [], [], self.population.components
        for prior, share in zip(components, self.population.shares, strict=True):
            near = Laplace.of(choices, prior)
            steps, proposal = near.draws(self.normals)
            density = log_joint(choices, prior, near.centre, steps).density
            log_weights.append(density - proposal + np.log(share * len(components)))
            steps += near.centre.astype(np.float32)[..., None]
            tastes.append(steps.clip(-LARGEST_TASTE, LARGEST_TASTE, out=steps))
            self.unsettled += near.unsettled
        blocks = np.arange(len(components)).repeat(self.normals.shape[1])[:, None]
        # Draws stay innermost in memory, where the kernels want them.
        return Particles(np.moveaxis(np.dstack(tastes), 2, 0), blocks, np.hstack(log_weights).T)

    def average(self, block: Sequences, seen: IntArray, particles: Particles) -> FloatArray:
        """The plain rule, compiled, and with no weight clipped: these draws are near enough to the posterior."""
        if self.unsettled:
            warnings.warn("Newton's method ran out of steps, so some predictions are rough.", StoppedShort, 2)
        new, block = block.ranks >= seen[block.event_person], self.model.with_odds(block)
        odds, bounds = block["odds"][new], np.append(0, np.cumsum(block.sizes - seen))
        boosts = np.exp(np.moveaxis(particles.positions, 0, 2))
        weights = normalise(particles.log_weights.T)[1].astype(np.float32, order="C")
        chances = np.empty(odds.shape)
        filter_choices(odds, block["choice"][new].astype(np.int64), bounds, boosts, weights, chances)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def fixed_normals(options: int) -> Singles:
    """Return antithetic points [option, draw] with exactly a standard normal's mean and covariance."""
    count = 2 ** (max(DRAWS // 2, 2 * options) - 1).bit_length()
    return whitened(halton_normals(options, count, np.random.default_rng(0)))


def whitened(points: FloatArray) -> Singles:
    values, vectors = np.linalg.eigh(points.T @ points / len(points))
    half = (vectors / np.sqrt(values)) @ vectors.T @ points.T
    return np.concatenate([half, -half], axis=1, dtype=np.float32)
