"""Each person's evidence under draws of the population, and with them left out (docs/inference.md, "Evidence").

One set of particles serves every draw, by multiple importance sampling with the balance heuristic (Veach and Guibas,
1995). A few come from the normal approximation under each draw. The chains' own draws of the person join them as in
bridge sampling (Meng and Wong, 1996), which bounds the weights where that approximation fails.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads, pieces
from revealed.irl.inference import tuning
from revealed.irl.inference.draws import PopulationDraw, end_to_end
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.target import Target

_BRIDGE_ROUNDS = 8
_FINITE_VARIANCE = 0.5
"""Importance weights whose Pareto k is above this have no variance, so the chains understate their error."""


class Evidence(NamedTuple):
    """The log probability of each person's choices, and the Monte Carlo standard error of its total."""

    people: FloatArray
    error: float

    @classmethod
    def of(cls, each: FloatArray, *, left_out: bool) -> "Evidence":
        """Average what ``evidence_under`` gives over the draws: harmonically, if they were fitted to these people.

        The error is the jackknife's over the chains. With so few, it is also summed person by person, and the larger
        counts.
        """
        sign = -1 if left_out else 1
        kept = 1 - np.eye(len(each), tuning.CHAINS, -1).repeat(each.shape[1] // tuning.CHAINS, axis=1)
        whole, *parts = sign * logsumexp(
            sign * each, axis=1, b=(kept / kept.sum(axis=1, keepdims=True))[..., None]
        )
        variance = (len(parts) - 1) * max(np.sum(parts, axis=1).var(), np.var(parts, axis=0).sum())
        if left_out:
            from arviz_stats.base.array import array_stats  # slow to import

            # An outlier's evidence is the same under every draw, and a tail of equal values would be refused.
            apart = each[0].T + np.linspace(0, 1e-6, each.shape[1])
            with np.errstate(all="ignore"):
                excess = np.nan_to_num(array_stats.psislw(apart)[1], posinf=0) - _FINITE_VARIANCE
            variance += np.square(excess.clip(0, 1) * (each[0].mean(axis=0) - whole)).sum()
        return cls(whole, float(np.sqrt(variance)))

    @classmethod
    def pooled(cls, repeats: Sequence["Evidence"], *, left_out: bool) -> "Evidence":
        """Return what the draws of all these independent ``repeats``, which are of one size, give together.

        A short chain that is stuck would outweigh all the rest, and several repeats may have one. So the
        largest third of a person's weights are clipped at the next.
        """
        sign, (people, errors) = -1 if left_out else 1, map(np.array, zip(*repeats, strict=True))
        weights = np.sort(sign * people, axis=0)
        clipped = weights.clip(max=weights[-1 - len(repeats) // 3])
        pooled = sign * logsumexp(clipped, axis=0, b=1 / len(repeats))
        return cls(pooled, float(np.linalg.norm(errors) / len(repeats)))


def evidence_under(
    target: Target, quadratic: Quadratic, populations: PopulationDraw, drawn: FloatArray | None, seed: int
) -> FloatArray:
    """Return the log evidence [estimate, draw, person] under ``populations``, whose arrays start with [chain, draw].

    The first estimate uses every particle, and each further one leaves out those of one chain. ``drawn`` [chain, draw,
    person, parameter] are the chains' personal positions at those draws, if any. Shared parameters are at their mean.
    """
    vectors, shares = (end_to_end(each).copy() for each in populations)
    vectors[:, target.population.shared] = vectors[:, target.population.shared].mean(axis=0)
    size, particles = target.population.personal, (tuning.PARTICLES_A_DRAW + 1) * len(vectors)

    def batch(people: slice) -> FloatArray:
        some, rng = np.arange(len(target))[people], np.random.default_rng([seed, people.start])
        own = None if drawn is None else end_to_end(drawn[:, :, people])
        return _under_each(target.take(some), quadratic.take(some), PopulationDraw(vectors, shares), own, rng)

    at_once = max(tuning.BATCH_CELLS // (particles * max(len(vectors), size**2)), 1)
    return np.concatenate(list(in_threads(batch, pieces(len(target), at_once))), axis=2)


def _under_each(
    target: Target,
    quadratic: Quadratic,
    draws: PopulationDraw,
    drawn: FloatArray | None,
    rng: np.random.Generator,
) -> FloatArray:
    """``evidence_under`` for a few people."""
    population, count = target.population, len(draws.vector)
    quadratic = Quadratic(tuning.TEMPERING * quadratic.information, tuning.TEMPERING * quadratic.shift)
    positions, log_rates = _particles(target, quadratic, draws, rng)
    proposed, positions = len(positions), positions if drawn is None else np.concatenate([positions, drawn])
    complete, origin = (
        population.with_shared(each, draws.vector[0]) for each in (positions, 0 * positions[:1])
    )
    approximate = quadratic.value_and_grad(complete)[0] - quadratic.value_and_grad(origin)[0]

    # A particle's density under one draw's proposal is exp(the quadratic) × the normal population × its rate.
    normal, exact = _log_densities(target, draws, positions)
    proposal, of_proposal = _mixed(normal + log_rates.T[..., None])
    by_chain = proposal.reshape(len(target), tuning.CHAINS, -1, len(positions)).sum(axis=2)
    prior, of_prior = _mixed(exact)
    log_ratio = np.fmax((target.likelihood(complete)[0] - approximate).T + of_prior - of_proposal, -1e9)

    found, chain = [], np.arange(len(positions)) % count * tuning.CHAINS // count
    for without in range(-1, tuning.CHAINS):
        kept, density = chain != without, by_chain[:, np.arange(tuning.CHAINS) != without].sum(axis=1)
        log_weights = np.where(kept, log_ratio - np.log(density + 1e-30), -np.inf)
        level = log_weights[:, :proposed].max(axis=1, keepdims=True)
        weights = np.exp((log_weights - level).clip(-40, 30), dtype=np.float32)[..., None]
        evidence = prior[..., :proposed] @ weights[:, :proposed] + 1e-20
        for _ in range(_BRIDGE_ROUNDS * (drawn is not None)):
            by_chains = prior.mT @ (kept[:count, None] / evidence)
            evidence = prior @ (weights / (1 + weights * by_chains)) + 1e-20
        found.append((np.log(evidence[..., 0]) + level).T)
    return np.array(found)


def _particles(
    target: Target, quadratic: Quadratic, draws: PopulationDraw, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return personal positions [particle, person, parameter], and their log rates [draw, component, person].

    A rate is how many are expected from that normal posterior, over its normalising constant.
    """
    normal, population = quadratic.posterior(target, draws), target.population
    chances = (1 - tuning.DEFENCE) * softmax(
        normal.log_evidence, axis=1
    ) + tuning.DEFENCE / population.components
    marks = rng.random((tuning.PARTICLES_A_DRAW, len(chances), 1, len(target)))
    components = (marks > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
    picked = np.arange(len(chances))[:, None], components, np.arange(len(target))
    steps = (
        rng.standard_normal((*components.shape, 1, population.personal)) @ np.linalg.inv(normal.root)[picked]
    )
    positions = normal.mean[picked][..., : population.personal] + steps[..., 0, :]
    return end_to_end(positions), np.log(tuning.PARTICLES_A_DRAW * chances) - normal.log_evidence


def _log_densities(
    target: Target, draws: PopulationDraw, positions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return log p(particle, component | draw) [person, component, draw, particle]: all as normal, and as it is.

    Both are exponential families, so one product of natural parameters and statistics serves every draw.
    """
    population, own = target.population, positions.T.swapaxes(0, 1).astype(float)
    mean, whiten = population.moments(draws.vector)
    log_shares = population.log_shares(draws.shares).repeat(population.levels, axis=1)

    def linear(natural: list[FloatArray], constant: FloatArray, statistics: list[FloatArray]) -> FloatArray:
        by_person = np.concatenate([*natural, constant[..., None]], axis=2).swapaxes(0, 1)[target.members().T]
        return np.asarray(
            by_person @ np.concatenate([*statistics, np.ones_like(own[:, :1])], axis=1)[:, None]
        )

    def normal(first: int) -> FloatArray:
        root, centre, x = whiten[..., first:, first:], mean[..., first:], own[:, first:]
        precision = root.mT @ root
        shift = np.vecdot(precision, centre[..., None, :])
        row, column = np.triu(precision.any(axis=(0, 1))).nonzero()
        constant = (np.log(np.linalg.diagonal(root) / np.sqrt(2 * np.pi)) - shift * centre / 2).sum(axis=2)
        natural = [-precision[..., row, column] / (1 + (row == column)), shift]
        return linear(natural, constant + log_shares, [x[:, row] * x[:, column], x])

    if not (count := population.weights):
        return (both := normal(0)), both
    weight, x = population.parameters[0], own[:, :count]
    alpha, gamma = weight.value(population.classes(draws.vector)[0][..., :count]), weight.value(x)
    gammas = linear([alpha - 1], -gammaln(alpha).sum(axis=2), [np.log(gamma)])
    return normal(0), normal(count) + gammas + (np.log(weight.slope(x)) - gamma).sum(axis=1)[:, None, None]


def _mixed(log_density: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Sum over the components. Return that [person, draw, particle] over each particle's greatest, and its log."""
    top = log_density.max(axis=(1, 2), keepdims=True)
    return np.exp((log_density - top).astype(np.float32).clip(-40)).sum(axis=1), top[:, 0, 0]
