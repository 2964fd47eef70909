"""Carrying people along with their population (docs/inference.md, "Transport").

Under the normal approximation a person's posterior has mean m and covariance C. When the prior's mean a and log
standard deviation s move, and the shared scores h, the flow

    dx = C Λ (da + (x + m − 2a) ds) − C H dh

keeps x at the same place in that posterior. Λ is the prior's precision, and H the information between x and h.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from revealed.agents.population_model import Classes
from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference import kernels, tuning
from revealed.irl.inference.chains import PeopleChains, Point
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.target import Target

_NUDGE = 1e-5


@dataclass(frozen=True, eq=False)
class Transport:
    """The flow's coefficients at the hyperparameters ``anchor``. Arrays end in [component × person]."""

    anchor: FloatArray
    mean: FloatArray
    """a, indexed [class, parameter]."""
    jacobian: FloatArray
    """Of the *changes* (da, ds, dh), indexed [(class, change), hyperparameter]."""
    response: kernels.Singles
    """The rows of (C Λ, −C H)ᵀ, indexed [cause, parameter, ...]."""
    lead: FloatArray
    """m − a, indexed [parameter, ...]."""
    prior_variance: FloatArray
    """Λ⁻¹, indexed likewise."""
    root: FloatArray
    """The Cholesky factor of C⁻¹, indexed [component, person, parameter, parameter]."""

    @classmethod
    def around(cls, target: Target, quadratic: Quadratic, anchor: FloatArray) -> Self:
        population, size = target.population, target.population.personal
        probes = anchor + _NUDGE * np.eye(population.size + 1, population.size, -1)
        mean, precision = population.moments(population.classes(probes))
        shared = np.repeat(probes[:, None, population.shared], mean.shape[1], axis=1)
        moments = np.concatenate([mean, -np.log(precision) / 2, shared], axis=2).reshape(len(probes), -1)
        normal = quadratic.by_component(target, anchor)[0]
        components = np.arange(population.components)[:, None]
        members = target.members(components)
        covariance = (inverse := normal.inverse_root()).mT @ inverse
        by_shared = -quadratic.information[quadratic.rows(target, components), size:, :size] @ covariance
        response = np.concatenate([precision[0, members][..., None] * covariance, by_shared], axis=2)
        lead = normal.scores(0.0, np.empty((len(members), 0))) - mean[0, members]
        jacobian = (moments[1:] - moments[0]).T / _NUDGE
        lanes = _lanes(response).astype(np.float32), _lanes(lead), _lanes(1 / precision[0, members])
        return cls(anchor, mean[0], jacobian, *lanes, normal.root)

    def changes(self, step: FloatArray) -> FloatArray:
        """Return the changes [chain × class, change] that ``step`` [chain, hyperparameter] makes."""
        return (step @ self.jacobian.T).reshape(len(step) * len(self.mean), -1)

    def carried(
        self, target: Target, vectors: FloatArray, scores: FloatArray, components: IntArray
    ) -> FloatArray:
        """Carry ``scores`` [draw, person, parameter] to the hyperparameters ``vectors`` [draw, ...], to first order."""
        size, people, members = len(self.lead), np.arange(len(target)), target.members(components)
        changes = self.changes(vectors - self.anchor).reshape(len(vectors), len(self.mean), -1)
        shift, widening, shared = np.split(
            changes[np.arange(len(vectors))[:, None], members], [size, 2 * size], 2
        )
        away = scores[..., :size] + self.lead.T[components * len(people) + people] - self.mean[members]
        causes = np.concatenate([shift + np.expm1(widening) * away, shared], axis=2)
        response = np.moveaxis(self.response, 2, 0).reshape(-1, len(people), *self.response.shape[:2])
        steps = (causes.swapaxes(0, 1) @ response)[components, people, np.arange(len(vectors))[:, None]]
        return np.asarray(scores + np.concatenate([steps, shared], axis=2))


class Trajectory:
    """People's part of one Hamiltonian trajectory: they are carried, and also move by momenta of their own.

    Their mass is C⁻¹, rescaled as the spreads change. Arrays end in [lane], which is chain × person.
    """

    def __init__(self, chains: PeopleChains, transport: Transport, speed: FloatArray) -> None:
        """``speed`` [chain, person] scales people's own velocities.

        At 0 they are only carried, by the approximation's gradient, and the likelihood is needed only at the end.
        """
        self.chains, self.transport, self.point, self._exact = (
            chains,
            transport,
            chains.point,
            bool(speed.any()),
        )
        if self._exact and chains.point.gradient is None:
            self.point = self._evaluate(chains.point.scores)
        if not self._exact:
            self._quadratic = chains.quadratic.take(
                chains.quadratic.rows(chains.target, chains.components).ravel()
            )
        (count, people), size = chains.components.shape, len(transport.lead)
        own = (chains.components * people + np.arange(people)).ravel()
        self._members = chains.target.members(chains.components)
        self._root, self._speed = transport.root[chains.components, np.arange(people)], speed[..., None]
        momentum = chains.rng.standard_normal((count, people, size)) * (self._speed > 0)
        self._time, self._backward = np.zeros(count), bool(chains.rng.integers(2))
        kernels.solve_upper(self._root, momentum)
        moments = transport.changes(chains.vector - transport.anchor)[:, : 2 * size].copy()
        moments[:, :size] += np.tile(transport.mean, (count, 1))
        self._lanes = kernels.Lanes(
            position=_lanes(self.point.scores),
            velocity=_lanes(momentum * self._speed),
            acceleration=np.empty((size, len(own))),
            log_jacobian=np.zeros(len(own)),
            slots=(self._members + len(transport.mean) * np.arange(count)[:, None]).ravel(),
            moments=moments,
            response=transport.response.take(own, axis=2),
            lead=transport.lead.take(own, axis=1),
            mobility=transport.prior_variance.take(own, axis=1) * speed.ravel() ** 2,
            scale=np.empty((size, len(own))),
        )
        kernels.rescale(self._lanes)

    def leap(self, step: FloatArray, step_size: FloatArray, *, last: bool) -> None:
        """Go with a ``step`` of the hyperparameters."""
        scores, kick = np.empty_like(self.point.scores), (self._time + step_size) / 2
        kernels.drift(self._lanes, self.transport.changes(step), kick, step_size, self._backward, scores)
        self.point = self._evaluate(scores) if last or self._exact else self.point._replace(scores=scores)
        self._time, self._backward = step_size, not self._backward

    def weigh(self, classes: Classes) -> tuple[FloatArray, FloatArray]:
        """Find the forces. Return people's statistics and their slopes in the changes, each [chain, person, ...]."""
        point, count = self.point, len(self._lanes.slots)
        self.prior = self.chains.target.population.density(point.scores, self._members, classes)
        gradient = point.gradient
        if gradient is None:
            gradient = self._quadratic.gradient(point.scores.reshape(1, count, -1)).reshape(
                point.scores.shape
            )
        slopes = np.empty((len(self._lanes.lead) + gradient.shape[2], count))
        kernels.accelerate(
            self._lanes, gradient.reshape(count, -1), self.prior.gradient.reshape(count, -1), slopes
        )
        return self.prior.statistics, slopes.T.reshape(*self._members.shape, -1)

    def log_density(self) -> FloatArray:
        """Return people's log density [chain] where last weighed, with the determinant, less their kinetic energy."""
        lanes, shape = self._lanes, self._members.shape
        velocity = lanes.velocity + self._time.repeat(shape[1]) / 2 * lanes.acceleration
        momentum = (velocity.T.reshape(*shape, 1, -1) @ self._root)[:, :, 0] / np.where(
            self._speed, self._speed, 1
        )
        each = self.point.likelihood + self.prior.value + lanes.log_jacobian.reshape(shape)
        return np.asarray(each.sum(axis=1) - (momentum**2).sum(axis=(1, 2)) / 2)

    def _evaluate(self, scores: FloatArray) -> Point:
        if self._exact and self.chains.point.gradient is None:
            return Point(scores, *self.chains.target.differentiated(scores, tuning.FINE_DIFFERENCE))
        return Point.at(self.chains.target, scores)


def _lanes(values: FloatArray) -> FloatArray:
    """Copy ``values``, with their first two axes merged and put last."""
    flat = values.reshape(-1, *values.shape[2:])
    return flat.transpose(*range(1, flat.ndim), 0).copy()
