"""People's tastes under a fitted ``Mixture``, and the ``Past`` by which a fit remembers their choices."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from revealed.agents.logit import LARGEST_TASTE, Choices, Logit, by_draw
from revealed.agents.logit_kernels import filter_choices
from revealed.core.arrays import BoolArray, FloatArray, IntArray, Singles
from revealed.core.checks import StoppedShort
from revealed.core.storable import storable
from revealed.envs.intents import START
from revealed.irl.inference.marginal.laplace import (
    Laplace,
    halton_normals,
    log_joint,
    normalise,
)
from revealed.irl.inference.marginal.population import Mixture
from revealed.irl.inference.prediction import ImportanceSampler, Particles
from revealed.logs.sequences import Sequences

DRAWS = 128
"""For each person and component. With over 32 options there are at least four for each option."""
INTENT_DRAWS = 32
"""So few of them serve for the chances of intents, which depend on tastes less than choices do."""
BATCH_CELLS = 300_000
EVENTS_PER_COMPONENT = 20
"""The memory of a person's draws, in events."""


@storable()
class Past(NamedTuple):
    """A person's earlier choices as one multinomial observation, indexed [person, option]."""

    tallies: Singles
    odds: Singles

    @classmethod
    def of(cls, choices: Choices, tastes: FloatArray) -> Self:
        """At ``tastes`` [person, option] this has the gradient of the ``choices``, and about their curvature.

        Under drift a choice counts only for its part that tells of the person. A choice that was nearly forced says
        little, so as much is taken from an option's observed tally as from its expected one.
        """
        gradient, chances, kept = choices.at(tastes)
        made, rates = choices.chosen[:, None] == np.arange(tastes.shape[1]), chances * kept
        tallies = choices.by_person(made * kept)
        expected = tallies - gradient
        variance = choices.by_person(rates * (1 - rates / rates.sum(axis=1, keepdims=True)))
        free = variance / np.maximum(1 - expected / tallies.sum(axis=1, keepdims=True), 1e-9)
        forced = np.clip(expected - free, 0, tallies)
        odds = np.maximum(expected - forced, 1e-12) / np.exp(tastes, dtype=float)
        odds = np.maximum(odds / odds.max(axis=1, keepdims=True), 1e-20)
        return cls(*np.array([tallies - forced, odds], np.float32))

    def before(self, choices: Choices, rows: IntArray) -> Choices:
        """Put these ``rows`` [person] ahead of the ``choices``, as one more event for each person."""
        starts, tallies, own = choices.bounds[:-1], self.tallies[rows], choices.intents
        return choices._replace(
            intents=own
            and own._replace(
                odds=np.insert(own.odds, starts, self.odds[rows], axis=1),
                factors=np.insert(own.factors, starts, 1, axis=1),
                places=np.insert(own.places, starts, START),
            ),
            odds=np.insert(choices.odds, starts, self.odds[rows], axis=0),
            repeats=np.insert(choices.repeats, starts, tallies.sum(axis=1)),
            bounds=choices.bounds + np.arange(len(choices.bounds)),
            tallies=choices.tallies + tallies,
            chosen=np.insert(choices.chosen, starts, 0),
            sessions=np.insert(choices.sessions, starts, -1),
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
    of_intents: bool = False
    """Whether ``probabilities`` gives the chance of each intent, once the event is seen, in place of each option's."""

    def take(self, people: IntArray) -> Self:
        return replace(self, sequences=self.sequences.take(people), kinds=self.kinds[people])

    def batches(self) -> list[IntArray]:
        person = EVENTS_PER_COMPONENT * len(self.population.components)
        return self.sequences.batches(BATCH_CELLS // self.population.options, person)

    def particles(self, people: IntArray, seen: IntArray) -> Particles:
        self.sequences = self.model.with_utilities(self.sequences)
        choices = self.model.likelihood(self.sequences.take(people).first(seen))
        if self.past:
            choices = self.past.before(choices, self.kinds[people])
        tastes, log_weights, components = [], [], self.population.components
        start = None
        for prior, share in zip(components, self.population.shares, strict=True):
            near = Laplace(choices, prior, self.normals, start)
            start = near.mode
            tastes.append(np.float32(near.centre) + near.steps)
            density = log_joint(choices, prior, tastes[-1])[0]
            log_weights.append(density - near.log_proposal + np.log(share * len(components)))
            self.unsettled += near.unsettled
        blocks = np.arange(len(components)).repeat(self.normals.shape[1])[:, None]
        return Particles(
            np.vstack(tastes).clip(-LARGEST_TASTE, LARGEST_TASTE), blocks, np.vstack(log_weights)
        )

    def intent_chances(self) -> FloatArray:
        """Return p(intent | the person's events up to and including this one), indexed [event, intent]."""
        half = self.normals.reshape(len(self.normals), 2, -1)[..., : INTENT_DRAWS // 2]
        return replace(self, normals=half.reshape(len(half), -1), of_intents=True).probabilities()

    def average(
        self, block: Sequences, seen: IntArray, particles: Particles
    ) -> tuple[FloatArray, FloatArray]:
        """The plain rule, compiled. These draws are so near the posterior that none is clipped or counts as spent."""
        if self.unsettled:
            warnings.warn("Newton's method ran out of steps, so some predictions are rough.", StoppedShort, 2)
        boosts, weights = np.exp(particles.positions), by_draw(normalise(particles.log_weights)[1])
        choices, new = self.model.likelihood(block), block.ranks >= seen[block.event_person]
        if choices.intents:
            joint = _by_intent(choices, new, seen, boosts, weights)[:, new]
            chances = (
                joint[:, np.arange(new.sum()), block["choice"][new]].T
                if self.of_intents
                else joint.sum(axis=0)
            )
        else:
            odds = softmax(block["utilities"], axis=1).astype(np.float32) + 1e-22
            chances = filter_choices(choices._replace(odds=odds), seen, by_draw(boosts), weights, False)[new]
        return chances / chances.sum(axis=1, keepdims=True), np.full(len(chances), np.inf)


def _by_intent(
    choices: Choices, new: BoolArray, seen: IntArray, boosts: Singles, weights: Singles
) -> FloatArray:
    """Return p(intent, option | earlier events) [intent, event, option], up to a factor for each of the ``new`` events.

    The draws have their ``weights`` [person, draw] after the events that were ``seen``.
    """
    filtered, own, person = choices.filtered(boosts), choices.intents, choices.by_event(np.arange(len(seen)))
    assert filtered is not None
    assert own is not None
    each = np.log(filtered.likelihoods * by_draw(boosts)[person, choices.chosen] + 1e-37) * new[:, None]
    earlier = each.cumsum(axis=0, dtype=float) - each
    logs = np.float32(earlier - earlier[choices.bounds[person]]) + np.log(weights + 1e-37)[person]
    shares = filtered.priors * own.factors[..., None] * np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.array(
        [
            filter_choices(under, seen, by_draw(boosts), share, True)
            for under, share in zip(choices.under_each(), shares, strict=True)
        ]
    )


def fixed_normals(options: int) -> Singles:
    """Return antithetic points [option, draw] with exactly a standard normal's mean and covariance."""
    count = 2 ** (max(DRAWS // 2, 2 * options) - 1).bit_length()
    left, _, right = np.linalg.svd(
        halton_normals(options, count, np.random.default_rng(0)).T, full_matrices=False
    )
    half = np.sqrt(count) * left @ right
    return np.hstack([half, -half], dtype=np.float32)
