"""What is kept of people's posteriors, and how a large log's people are fitted given the population."""

import zlib
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.progress import Progress
from revealed.core.storable import storable
from revealed.core.threads import pieces
from revealed.irl.inference import tuning
from revealed.irl.inference.convergence import diagnose_people
from revealed.irl.inference.draws import Draws, end_to_end
from revealed.irl.inference.importance import Given, UnderPopulation
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sampler import Sampler
from revealed.irl.inference.tables import QUANTILES
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport

Values = Callable[[FloatArray], FloatArray]
"""Turns scores into the values that are reported."""


@storable()
class Summaries(NamedTuple):
    """Each array is indexed [person, ...]."""

    mean: FloatArray
    variance: FloatArray
    quantiles: FloatArray
    """Of the values, indexed [person, (median, lower, upper), parameter]."""
    score_mean: FloatArray
    score_sd: FloatArray
    chances: FloatArray
    """Of each component."""
    r_hat: FloatArray
    """NaN where the draws were independent."""
    effective_draws: FloatArray

    @classmethod
    def of_draws(cls, target: Target, values: Values, scores: FloatArray, components: IntArray) -> Self:
        """Summarise independent ``scores`` [draw, person, parameter]."""
        drawn, people = values(scores), scores.shape[1]
        ordered = np.sort(np.moveaxis(drawn, 0, 2).copy(), axis=2)
        ranks = [max(round(share * (len(drawn) + 1)) - 1, 0) for share in QUANTILES.values()]
        chances = (components[..., None] == np.arange(target.population.components)).mean(axis=0)
        moments = drawn.mean(axis=0), drawn.var(axis=0), ordered[..., np.minimum(ranks, len(drawn) - 1)].mT
        checks = np.full(people, np.nan), np.full(people, float(len(drawn)))
        return cls(*moments, scores.mean(axis=0), scores.std(axis=0), chances, *checks)

    @classmethod
    def of_chains(cls, target: Target, values: Values, draws: Draws) -> Self:
        """Summarise the chains, a few people at a time to spare memory."""
        parts = []
        at_once = max(tuning.BATCH_CELLS // 8 // draws.scores[:, :, 0].size, 1)
        for people in pieces(draws.scores.shape[2], at_once):
            scores = draws.all_scores(target.population.shared, people)
            flat = end_to_end(scores), end_to_end(draws.components[:, :, people])
            r_hat, effective_draws = diagnose_people(draws.scores[:, :, people])
            part = cls.of_draws(target, values, *flat)
            parts.append(part._replace(r_hat=r_hat, effective_draws=effective_draws))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def put(self, people: IntArray, theirs: Self) -> None:
        for ours, new in zip(self, theirs, strict=True):
            ours[people] = new


def fit_people(
    target: Target, values: Values, population: Draws, seed: int, progress: Progress
) -> tuple[Summaries, Quadratic, Singles]:
    """Fit each person under the ``population``'s mean: by importance draws, or by chains where too few of those count.

    Each draw is then carried to one draw of the population, so that intervals hold its uncertainty too. Also
    returns a few of these draws [person, draw, parameter], for forecasts that sum over people.
    """
    given = Given.of(target.population, population)
    most = max(tuning.PARTICLES, tuning.CHAINS * tuning.PEOPLE_DRAWS)
    vectors = np.random.default_rng(seed).choice(end_to_end(population.vector), most)

    def summarise(
        some: Target, quadratic: Quadratic, scores: FloatArray, components: IntArray
    ) -> tuple[Summaries, Singles]:
        transport = Transport.around(some, quadratic, given.vector)
        carried = np.array(list(map(transport.carry, vectors, scores, components)))
        # Everybody's draws come from the same random numbers, so each person keeps other ones.
        rng = np.random.default_rng([seed, zlib.crc32(some.sequences["choice"].tobytes())])
        kept = rng.integers(len(scores), size=(tuning.LINKED_DRAWS, len(some))), np.arange(len(some))
        linked = np.array(list(map(transport.carry, vectors, scores[kept], components[kept])))
        return Summaries.of_draws(some, values, carried, components), linked.swapaxes(0, 1).astype(np.float32)

    def fit(people: UnderPopulation) -> list[FloatArray | Singles]:
        particles, some, quadratic = people.posterior(), people.target, people.quadratic
        weights = softmax(np.fmax(particles.log_weights, -1e9), axis=0)
        marks = (np.arange(len(weights)) + 0.5) / len(weights)
        chosen = np.column_stack([column.searchsorted(marks) for column in weights.cumsum(axis=0).T])
        picked = chosen, np.arange(len(some))
        found, linked = summarise(some, quadratic, particles.scores[picked], particles.components[picked])
        found.effective_draws[:] = 1 / (weights**2).sum(axis=0)
        if len(hard := np.flatnonzero(found.effective_draws < tuning.ENOUGH_PARTICLES)):
            sampler = sample_people(
                some.take(hard), given, np.random.default_rng([seed, *some.sequences.sizes])
            )
            draws = sampler.advance(tuning.PEOPLE_DRAWS)
            flat = end_to_end(draws.all_scores(some.population.shared)), end_to_end(draws.components)
            theirs, linked[hard] = summarise(sampler.chains.target, sampler.chains.quadratic, *flat)
            found.put(hard, theirs)
            found.r_hat[hard], found.effective_draws[hard] = diagnose_people(draws.scores)
            quadratic.put(hard, sampler.chains.quadratic)
        return [*found, quadratic.information, quadratic.shift, linked]

    at_once = max(tuning.BATCH_PARAMETERS // len(target.population.parameters), 1)
    batches = np.split(np.arange(len(target)), range(at_once, len(target), at_once))
    strangers = UnderPopulation.strangers(target, given)
    *summaries, information, shift, linked = strangers.each(fit, progress, batches)
    return Summaries(*summaries), Quadratic(information, shift), linked


def sample_people(target: Target, given: Given, rng: np.random.Generator) -> Sampler:
    """Return warmed-up chains over people under the ``given`` population."""
    shares = softmax(given.log_shares[: target.population.segments])
    sampler = Sampler(target, given.vector, shares, rng)
    for iterations, softness in tuning.PEOPLE_WARM_UP:
        sampler.adapt(iterations, softness)
    return sampler
