"""Carrying people along with their population (docs/inference.md, "Transport").

Under the normal approximation a person's posterior has mean m and covariance C. When the prior's mean a and log
standard deviation s move, and the shared scores h, the flow

    dx = C Λ (da + (x + m − 2a) ds) − C H dh

keeps x at the same place in that posterior. Λ is the prior's precision, and H the information between x and h.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.irl.inference import kernels, leapfrog, tuning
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
    response: Singles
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
        jacobian = np.ascontiguousarray((moments[1:] - moments[0]).T / _NUDGE)
        lanes = _lanes(response).astype(np.float32), _lanes(lead), _lanes(1 / precision[0, members])
        return cls(anchor, mean[0], jacobian, *lanes, normal.root)

    def changes(self, step: FloatArray) -> FloatArray:
        """Return the changes [chain × class, change] that ``step`` [chain, hyperparameter] makes."""
        return (step @ self.jacobian.T).reshape(len(step) * len(self.mean), -1)

    def apply(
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


class PersonState:
    """Person-level state in the partially non-centred Hamiltonian move: transported, and with momenta of its own.

    Their mass is C⁻¹, rescaled as the spreads change. This serves for as long as their components stay the same.
    """

    def __init__(self, chains: PeopleChains, transport: Transport, *, exact: bool) -> None:
        """Unless ``exact``, they are only carried, by the approximation's gradient, and the likelihood waits."""
        self.chains, self.transport, self.exact = chains, transport, exact
        target, (count, people) = chains.target, chains.components.shape
        own = (chains.components * people + np.arange(people)).ravel()
        members = target.members(chains.components)
        slots = target.population.slots(members)
        # People whose own moves need short steps go slowly, so that they do not hold up everyone else.
        self._speed = np.minimum(chains.angle / min(chains.usual_angle, tuning.SLOW_STEP), 1)[..., None]
        self._root = transport.root[chains.components, np.arange(people)]
        self._offset = transport.lead.take(own, axis=1) - _lanes(transport.mean[members])
        self.flow = leapfrog.Flow(
            slots=slots,
            counts=np.bincount(slots, minlength=count * len(transport.mean)).reshape(count, -1).astype(float),
            jacobian=transport.jacobian,
            response=transport.response.take(own, axis=2),
            mobility=transport.prior_variance.take(own, axis=1) * exact * self._speed.ravel() ** 2,
        )
        if not exact:
            self._quadratic = chains.quadratic.take(chains.quadratic.rows(target, chains.components).ravel())

    def start(self, phase: leapfrog.Phase) -> FloatArray:
        """Draw momenta, and find the forces. Return the log-likelihood less the kinetic energy [chain]."""
        chains, size, self.point = self.chains, len(self._offset), self.chains.point
        if self.exact and self.point.gradient is None:
            self.point = self._evaluate(self.point.scores)
        momentum = self.exact * chains.rng.standard_normal((*chains.components.shape, size))
        kinetic = np.einsum("cpk,cpk->c", momentum, momentum) / 2
        kernels.solve_upper(self._root, momentum)
        changes = self.transport.changes(phase.vector - self.transport.anchor).T.take(self.flow.slots, axis=1)
        self.lanes = leapfrog.Lanes(
            position=_lanes(self.point.scores),
            velocity=_lanes(momentum * self._speed),
            acceleration=np.empty(self._offset.shape),
            offset=self._offset - changes[:size],
            widened=changes[size : 2 * size],
            scale=np.empty(self._offset.shape),
            log_jacobian=np.zeros(len(self.flow.slots)),
            terms=np.empty((2 * size + len(changes), len(self.flow.slots))),
        )
        self._backward = chains.rng.random() < 0.5
        leapfrog.rescale(self.lanes, self.flow.response)
        self._update_gradients(phase)
        return np.asarray(self.point.likelihood.sum(axis=1) - kinetic)

    def integrate(self, phase: leapfrog.Phase, num_steps: int) -> FloatArray:
        """Make so many leapfrog steps, and return the same at their end."""
        for step_number in range(num_steps):
            scores = np.empty(self.point.scores.shape)
            leapfrog.drift(
                phase, self.flow, self.lanes, step_number == 0, self._backward ^ bool(step_number % 2), scores
            )
            needed = self.exact or step_number == num_steps - 1
            self.point = self._evaluate(scores) if needed else Point(scores, self.point.likelihood, None)
            self._update_gradients(phase)
        velocity, acceleration = (self.by_person(rows) for rows in self.lanes[1:3])
        velocity = (velocity + phase.step_size[:, None, None] / 2 * acceleration) / self._speed
        momentum = velocity[:, :, None] @ self._root
        return np.asarray(
            self.point.likelihood.sum(axis=1) - np.einsum("cpik,cpik->c", momentum, momentum) / 2
        )

    def by_person(self, rows: FloatArray) -> FloatArray:
        """Return ``rows`` [row, lane], indexed [chain, person, row]."""
        return rows.T.reshape(*self.chains.components.shape, -1)

    def _update_gradients(self, phase: leapfrog.Phase) -> None:
        scores, _, gradient = self.point
        if gradient is None:
            gradient = self._quadratic.gradient(scores.reshape(1, -1, scores.shape[2])).reshape(scores.shape)
        gradient = np.ascontiguousarray(gradient)
        leapfrog.value_and_grad(self.chains.target.population.form, phase, self.flow, self.lanes, gradient)

    def _evaluate(self, scores: FloatArray) -> Point:
        if self.exact and self.chains.point.gradient is None:
            return Point(scores, *self.chains.target.differentiated(scores, tuning.FINE_DIFFERENCE))
        return Point.at(self.chains.target, scores)


def _lanes(values: FloatArray) -> FloatArray:
    """Copy ``values``, with their first two axes merged and put last."""
    flat = values.reshape(-1, *values.shape[2:])
    return flat.transpose(*range(1, flat.ndim), 0).copy()
