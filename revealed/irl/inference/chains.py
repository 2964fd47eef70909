"""Markov chains over people's scores, given each chain's population. All people and chains move in step."""

from typing import NamedTuple

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.irl.inference import kernels, tuning
from revealed.irl.inference.quadratic import Normal, Quadratic
from revealed.irl.inference.target import Target


class Point(NamedTuple):
    """Scores [chain, person, parameter], with their log-likelihood and its gradient, if the model gives one."""

    scores: FloatArray
    likelihood: FloatArray
    gradient: FloatArray | None

    @classmethod
    def at(cls, target: Target, scores: FloatArray) -> "Point":
        return cls(scores, *target.likelihood(scores))

    def accept(self, proposal: "Point", accepted: BoolArray) -> None:
        """Take on ``proposal`` where ``accepted``, which is indexed [chain] or [chain, person]."""
        for ours, theirs in zip(self, proposal, strict=True):
            if ours is not None and theirs is not None:
                ours[accepted] = theirs[accepted]


Proposal = tuple[Point, FloatArray, FloatArray, FloatArray]
"""A point, its residuals, its ``_excess``, and what the log ratio for acceptance has beyond the change in that."""


def acceptance(log_ratio: FloatArray) -> FloatArray:
    """Return Metropolis's chance of acceptance. A ratio that is NaN is refused."""
    return np.exp(np.minimum(np.fmax(log_ratio, -np.inf), 0))


class PeopleChains:
    """The state of some chains, and the moves that leave the population as it is."""

    def __init__(
        self,
        target: Target,
        quadratic: Quadratic,
        vector: FloatArray,
        shares: FloatArray,
        components: IntArray,
        rng: np.random.Generator,
    ) -> None:
        """Start near the centre of ``quadratic``, at hyperparameters and segments' ``shares`` [chain, ...]."""
        self.target, self.quadratic, self.rng = target, quadratic, rng
        self.vector, self.shares, self.components = vector, shares, components
        normal = self._normal(components)
        self.point = Point.at(target, normal.scores(rng.normal(0, 0.5, normal.centre.shape), self.shared))
        self.angles = np.full((target.population.components, len(target)), tuning.FIRST_STEP)
        """The step size of each person in each component."""
        self.num_steps, self.divergences = 2, 0
        self.past = self.point.scores[..., : target.population.personal].copy()
        """Draws from the last window of the warm-up, indexed [draw, person, parameter]."""
        self.de_scales = np.full(len(target), tuning.FIRST_STEP)
        self.usual_angle, self.walled = tuning.FIRST_STEP, False
        """The median step, and whether steps have had to shrink far, as at the walls that greedy choices make."""

    @property
    def vector(self) -> FloatArray:
        return self._vector

    @vector.setter
    def vector(self, vector: FloatArray) -> None:
        self._vector, self.classes = vector, self.target.population.classes(vector)

    @property
    def shared(self) -> FloatArray:
        return self.vector[:, self.target.population.shared]

    @property
    def angle(self) -> FloatArray:
        """The step sizes in force, indexed [chain, person]."""
        return self.angles[self.components, np.arange(len(self.target))]

    @property
    def evaluations(self) -> int:
        """Of the likelihood, in one ``move_people``."""
        own = tuning.GRADIENT_FREE_MOVES if self.point.gradient is None else self.num_steps
        return 1 + bool(self.target.population.weights) + own + tuning.DE_PROPOSALS * self.walled

    def move_people(self, rate: float = 0.0) -> None:
        """Move everyone's scores, and then their component. A ``rate`` above 0 also tunes the steps."""
        normal = self._normal(self.components)
        residuals, exact = normal.residuals(self.point.scores), self.point.gradient is not None
        weight, force = self._excess(self.point, self.components, normal, residuals)
        for _ in range(1 if exact else tuning.GRADIENT_FREE_MOVES):
            point, there, excess, gain = (
                self._split_hamiltonian(normal, residuals, force)
                if exact
                else self._crank_nicolson(normal, residuals)
            )
            log_ratio = gain + excess - weight
            chance = acceptance(log_ratio)
            accepted = self.rng.random(chance.shape) < chance
            self.divergences += exact * int((~(log_ratio > -tuning.DIVERGENCE)).sum())
            self.point.accept(point, accepted)
            residuals[accepted], weight[accepted] = there[accepted], excess[accepted]
            if rate:
                within = self.components == np.arange(len(self.angles))[:, None, None]
                visits = within.sum(axis=1)
                mean = (within * chance).sum(axis=1) / np.maximum(visits, 1)
                self.angles = np.where(
                    visits, tuning.adapt_step_size(self.angles, mean, rate, exact=exact), self.angles
                )
        if rate:
            self.usual_angle = _quantile(self.angles[0], 0.5)
            self.walled = _quantile(self.angles[0], 0.25) < tuning.WALLED_STEP
        if rate and exact:
            self.num_steps = tuning.num_steps(_quantile(self.angle, 0.25))
        if self.target.population.components > 1:
            self._switch_component(normal, residuals, weight)
        if self.walled:
            self._differential_evolution(rate)

    def _normal(self, components: IntArray) -> Normal:
        return self.quadratic.posterior(self.target, self.classes, self.shared, components)

    def _excess(
        self, point: Point, components: IntArray, normal: Normal, residuals: FloatArray
    ) -> tuple[FloatArray, FloatArray | float]:
        """Return what the log density has beyond the ``normal`` one, and its gradient in the residuals."""
        prior = self.target.density(point.scores, components, self.classes)
        excess = point.likelihood + prior.value + np.einsum("cpk,cpk->cp", residuals, residuals) / 2
        if point.gradient is None:
            return excess, 0.0
        force = np.add(prior.gradient, point.gradient[..., : residuals.shape[2]], order="C")
        kernels.solve_lower(normal.root, force)
        return excess, force + residuals

    def _split_hamiltonian(
        self, normal: Normal, residuals: FloatArray, force: FloatArray | float
    ) -> Proposal:
        """Propose by split HMC (Shahbaba and others, 2014): the normal part is a rotation, and the rest kicks."""
        angle = np.minimum(self.angle, tuning.TRAJECTORY / self.num_steps)
        angle = (angle * self.rng.uniform(0.5, 1.3, angle.shape))[..., None]
        cosine, sine, momentum = np.cos(angle), np.sin(angle), self.rng.standard_normal(residuals.shape)
        before = _squares(residuals, momentum)
        for step_number in range(self.num_steps):
            momentum += (angle if step_number else angle / 2) * force
            residuals, momentum = cosine * residuals + sine * momentum, cosine * momentum - sine * residuals
            point = Point.at(self.target, normal.scores(residuals, self.shared))
            excess, force = self._excess(point, self.components, normal, residuals)
        return point, residuals, excess, (before - _squares(residuals, momentum + angle / 2 * force)) / 2

    def _crank_nicolson(self, normal: Normal, residuals: FloatArray) -> Proposal:
        """Propose by the preconditioned Crank-Nicolson move, which needs no gradient.

        It keeps Student's t in place of the normal, under which chains would stick in a posterior's tails.
        """
        angle = (self.angle * self.rng.uniform(0.5, 1.3, self.angle.shape))[..., None]
        freedom, before = tuning.GRADIENT_FREE_FREEDOM + residuals.shape[2], _squares(residuals)
        scale = np.sqrt((tuning.GRADIENT_FREE_FREEDOM + before) / self.rng.chisquare(freedom, before.shape))
        residuals = np.cos(angle) * residuals + np.sin(angle) * self.rng.normal(
            0, scale[..., None], residuals.shape
        )
        point, after = Point.at(self.target, normal.scores(residuals, self.shared)), _squares(residuals)
        gain = (
            before
            - after
            + freedom
            * np.log((tuning.GRADIENT_FREE_FREEDOM + after) / (tuning.GRADIENT_FREE_FREEDOM + before))
        )
        return point, residuals, self._excess(point, self.components, normal, residuals)[0], gain / 2

    def _differential_evolution(self, rate: float) -> None:
        """Step along differences of earlier draws, which fit between the walls (ter Braak and Vrugt, 2008)."""
        prior = self.target.density(self.point.scores, self.components, self.classes).value
        for _ in range(tuning.DE_PROPOSALS):
            one, other = self.past[self.rng.integers(len(self.past), size=(2, len(prior)))]
            scores, length = (
                self.point.scores.copy(),
                self.de_scales * self.rng.uniform(0.3, 1.7, prior.shape),
            )
            scores[..., : one.shape[2]] += length[..., None] * (one - other)
            point = Point.at(self.target, scores)
            there = self.target.density(scores, self.components, self.classes).value
            chance = acceptance(point.likelihood + there - self.point.likelihood - prior)
            accepted = self.rng.random(chance.shape) < chance
            self.point.accept(point, accepted)
            prior[accepted] = there[accepted]
            self.de_scales = tuning.adapt_step_size(
                self.de_scales, chance.mean(axis=0), rate / 3, exact=False
            )

    def _switch_component(self, normal: Normal, residuals: FloatArray, weight: FloatArray) -> None:
        """Propose another component with the scores that have the same residuals there, and then the same values.

        The first crosses between components of unlike widths, and the second serves where the approximation fails.
        """
        others, prior_odds = self._other_components()
        other = self._normal(others)
        point = Point.at(self.target, other.scores(residuals, self.shared))
        gain = self._excess(point._replace(gradient=None), others, other, residuals)[0] - weight
        gain += normal.log_determinant() - other.log_determinant() + prior_odds
        accepted = self.rng.random(gain.shape) < acceptance(gain)
        self.point.accept(point, accepted)
        self.components = np.where(accepted, others, self.components)

        others, prior_odds = self._other_components()
        members = self.target.members(self.components), self.target.members(others)
        scores, gain = self.target.population.exchange(self.point.scores, *members, self.classes)
        point = Point.at(self.target, scores) if self.target.population.weights else self.point
        gain += point.likelihood - self.point.likelihood + prior_odds
        accepted = self.rng.random(gain.shape) < acceptance(gain)
        self.point.accept(point, accepted)
        self.components = np.where(accepted, others, self.components)

    def _other_components(self) -> tuple[IntArray, FloatArray]:
        """Draw another component for everyone. Return it, and its log prior odds against their present one."""
        population, chains = self.target.population, np.arange(len(self.components))[:, None]
        others = self.components + self.rng.integers(1, population.components, self.components.shape)
        others %= population.components
        shares = population.log_shares(self.shares)
        return others, shares[chains, others] - shares[chains, self.components]


def _quantile(values: FloatArray, share: float) -> float:
    """NumPy's own takes twenty times as long on arrays this small."""
    return float(np.sort(values, axis=None)[round(share * (values.size - 1))])


def _squares(*vectors: FloatArray) -> FloatArray:
    return np.asarray(sum(np.einsum("cpk,cpk->cp", vector, vector) for vector in vectors))
