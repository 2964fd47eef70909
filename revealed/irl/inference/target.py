"""The density that inference explores: some people's likelihood under a population model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from revealed.agents.model import Likelihood, Model
from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference import tuning
from revealed.logs.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Target:
    """Its length is the number of people. ``positions`` are unconstrained parameters [draw, person, parameter]."""

    model: Model
    population: PopulationModel
    sequences: Sequences
    levels: IntArray
    """Each person's row of the population's ``coding``."""

    def __len__(self) -> int:
        return len(self.sequences)

    def take(self, people: IntArray) -> Self:
        """Keep ``people``, in this order. If the design has more rows than people then, only theirs are kept."""
        population, levels = self.population, self.levels[people]
        if population.levels > len(people) > 0:
            rows, levels = np.unique(levels, return_inverse=True)
            population = population.changed(coding=population.coding[rows])
        return replace(self, population=population, sequences=self.sequences.take(people), levels=levels)

    def first(self, events: int | IntArray) -> Self:
        """Keep each person's first events, up to this many."""
        return replace(self, sequences=self.sequences.first(events))

    def step_work(self, likelihoods: int) -> float:
        """Return the work of one leapfrog step of all chains, if it takes so many ``likelihoods``."""
        return tuning.CHAINS * (likelihoods * self.cost + len(self) * self.overhead + tuning.WORK_PER_STEP)

    @property
    def overhead(self) -> int:
        """The work of a leapfrog step beyond the likelihood, for one person in one chain."""
        return self.population.personal * (tuning.WORK_PER_PARAMETER + self.population.personal)

    def members(self, components: IntArray | None = None) -> IntArray:
        """Return the classes [..., person] of people in these ``components``; by default, in each component."""
        if components is None:
            components = np.arange(self.population.components)[:, None]
        return np.asarray(components * self.population.levels + self.levels)

    def likelihood(self, positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """Return the log-likelihood [draw, person], and its gradient if the model gives one."""
        value, gradient = self._likelihood(positions)
        return np.fmax(value, -np.inf), gradient

    def value_and_grad(
        self, positions: FloatArray, step: float = tuning.DIFFERENCE
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood and its gradient: the model's own, or else by differences of this ``step``."""
        value, gradient = self.likelihood(positions)
        if gradient is None:
            probes = positions + step * np.eye(positions.shape[2])[:, None, None]
            moved = self.likelihood(np.concatenate(probes))[0].reshape(probes.shape[:3])
            with np.errstate(invalid="ignore"):
                gradient = np.moveaxis((moved - value) / step, 0, 2)
        return value, np.nan_to_num(gradient, posinf=0, neginf=0)

    def information(self, position: FloatArray) -> FloatArray:
        """Return the information [person, parameter, parameter] at ``position`` [person, parameter], by differences.

        It is Fisher's, 4 Σ ∇√p ∇√pᵀ, unless the observed information will do (``Model.concave``).
        """
        size = position.shape[1]
        probes = position + tuning.DIFFERENCE * np.eye(size + 1, size, -1)[:, None]
        if self.model.concave:
            gradient = self.value_and_grad(probes)[1]
            observed: FloatArray = (gradient[0] - gradient[1:]).swapaxes(0, 1) / tuning.DIFFERENCE
            return (observed + observed.mT) / 2
        # A very long sequence is judged by its beginning.
        limit = max(tuning.BATCH_CELLS // size**2, 1)
        information, sequences = np.empty((len(self), size, size)), self.sequences.first(limit)
        for people in sequences.batches(min(limit // 4 + 1, tuning.BATCH_EVENTS)):
            some = sequences.take(people)
            roots = self.model.probabilities(some, probes.take(people, axis=1))
            slopes = np.sqrt(roots, out=roots)[1:]
            slopes -= roots[0]
            slopes[:, some["choice"] < 0] = 0
            for person, first, last in zip(people, some.bounds, some.bounds[1:], strict=False):
                own = slopes[:, first:last].reshape(size, -1)
                information[person] = own @ own.T
        scale = 4 / tuning.DIFFERENCE**2 * np.maximum(self.sequences.sizes / limit, 1)
        return np.nan_to_num(information * scale[:, None, None])

    @cached_property
    def cost(self) -> float:
        """The work of everybody's likelihood at one draw."""
        return float(self.model.cost(self.sequences).sum())

    @cached_property
    def _likelihood(self) -> Likelihood:
        return self.model.likelihood(self.sequences)
