"""What is kept of people's posteriors, and how a large log's people are fitted given the population."""

import zlib
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.intervals import tails
from revealed.core.progress import Progress
from revealed.core.storable import storable
from revealed.core.threads import pieces
from revealed.irl.inference import tuning
from revealed.irl.inference.convergence import diagnose_people
from revealed.irl.inference.draws import Draws, PopulationDraw, end_to_end
from revealed.irl.inference.importance import UnderPopulation, systematic_resample
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sampler import Sampler
from revealed.irl.inference.sweep import carry
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport

Values = Callable[[FloatArray], FloatArray]
"""Turns unconstrained parameters into the values that are reported."""


@storable()
class Summaries(NamedTuple):
    """Each array is indexed [person, ...]."""

    mean: FloatArray
    variance: FloatArray
    quantiles: FloatArray
    """Of the values, indexed [person, (median, lower, upper), parameter]."""
    position_mean: FloatArray
    position_sd: FloatArray
    chances: FloatArray
    """Of each component."""
    r_hat: FloatArray
    """NaN where the draws were independent."""
    effective_draws: FloatArray

    @classmethod
    def of_draws(
        cls,
        target: Target,
        values: Values,
        interval: float,
        positions: FloatArray,
        components: IntArray,
        *diagnostics: FloatArray,
    ) -> Self:
        """Summarise ``positions`` [draw, person, parameter], whose R-hat and effective draws are ``diagnostics``."""
        drawn = values(positions)
        ranks = [max(round(share * (len(drawn) + 1)) - 1, 0) for share in (0.5, *tails(interval))]
        quantiles = np.sort(np.moveaxis(drawn, 0, 2).copy()).take(ranks, axis=2, mode="clip").mT
        chances = (components[..., None] == np.arange(target.population.components)).mean(axis=0)
        moments = positions.mean(axis=0), positions.std(axis=0)
        return cls(drawn.mean(axis=0), drawn.var(axis=0), quantiles, *moments, chances, *diagnostics)

    @classmethod
    def of_chains(cls, target: Target, values: Values, interval: float, draws: Draws) -> Self:
        """Summarise the chains, a few people at a time to spare memory."""
        parts = []
        for people in pieces(len(target), max(tuning.BATCH_CELLS // 8 // draws.positions[:, :, 0].size, 1)):
            flat = draws.all_positions(target.population.shared, people), draws.components[:, :, people]
            parts.append(
                cls.of_draws(
                    target,
                    values,
                    interval,
                    *map(end_to_end, flat),
                    *diagnose_people(draws.positions[:, :, people]),
                )
            )
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def fit_people(
    target: Target, values: Values, interval: float, population: Draws, seed: int, progress: Progress
) -> tuple[Summaries, Quadratic, Singles, IntArray]:
    """Fit each person under the ``population``'s mean: by importance draws, or by chains where too few of those count.

    Each draw is then carried to one draw of the population, so that intervals hold its uncertainty too. People who
    chose alike are fitted once.

    Returns:
        Their summaries and quadratics; a few of the draws [person, draw, parameter], for forecasts that sum over
        people; and which of them each person of ``target`` is like.
    """
    given = population.mean
    vectors = np.random.default_rng(seed).choice(end_to_end(population.vector), tuning.PARTICLES)

    def fit(people: UnderPopulation) -> list[FloatArray | Singles]:
        particles, some, quadratic = people.posterior(), people.target, people.quadratic
        assert quadratic is not None
        rng = np.random.default_rng([seed, zlib.crc32(some.sequences["choice"].tobytes())])
        weights = softmax(np.fmax(particles.log_weights, -1e9), axis=0)
        # Everybody's draws come from the same random numbers, so each person's are shuffled.
        picked = rng.permuted(systematic_resample(weights), axis=0), np.arange(len(some))
        positions, components = particles.positions[picked], particles.components[picked]
        r_hat, effective_draws = np.full(len(some), np.nan), 1 / (weights**2).sum(axis=0)
        if len(hard := np.flatnonzero(effective_draws < tuning.ENOUGH_PARTICLES)):
            sampler = sample_people(some.take(hard), given, rng)
            draws = sampler.advance(tuning.PARTICLES // tuning.CHAINS)
            order = rng.permutation(tuning.PARTICLES)
            positions[:, hard] = end_to_end(draws.all_positions(some.population.shared))[order]
            components[:, hard] = end_to_end(draws.components)[order]
            r_hat[hard], effective_draws[hard] = diagnose_people(draws.positions)
            quadratic.put(hard, sampler.quadratic)
        transport = Transport.around(some, quadratic, given)
        carried = np.array(
            [carry(transport, *each) for each in zip(vectors, positions, components, strict=True)]
        )
        found = Summaries.of_draws(some, values, interval, carried, components, r_hat, effective_draws)
        return [
            *found,
            quadratic.information,
            quadratic.shift,
            carried[: tuning.LINKED_DRAWS].swapaxes(0, 1).astype(np.float32),
        ]

    distinct, like = UnderPopulation(target, given).distinct()
    count, at_once = len(distinct.target), max(tuning.BATCH_PARAMETERS // len(target.model.parameters), 1)
    *summaries, information, shift, linked = distinct.each(
        fit, progress, np.split(np.arange(count), range(at_once, count, at_once))
    )
    return Summaries(*summaries), Quadratic(information, shift), linked, like


def sample_people(target: Target, given: PopulationDraw, rng: np.random.Generator) -> Sampler:
    """Return warmed-up chains over people under the ``given`` population."""
    sampler = Sampler(target, given, rng)
    for window in tuning.PEOPLE_WARM_UP:
        sampler.adapt(*window)
    return sampler
