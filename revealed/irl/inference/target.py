"""The density that inference explores: some people's likelihood under a population model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from revealed.agents.model import Likelihood, Model
from revealed.agents.population_kernels import Classes
from revealed.agents.population_model import Density, PopulationModel
from revealed.core.arrays import FloatArray, IntArray
from revealed.irl.inference import tuning
from revealed.logs.sequences import Sequences


@dataclass(frozen=True, eq=False)
class Target:
    model: Model
    population: PopulationModel
    sequences: Sequences
    levels: IntArray
    """Each person's level of a label of people; 0 if there is none."""

    def __len__(self) -> int:
        return len(self.sequences)

    def take(self, people: IntArray) -> Self:
        return type(self)(self.model, self.population, self.sequences.take(people), self.levels[people])

    def first(self, events: int | IntArray) -> Self:
        """Keep each person's first events, up to this many."""
        return type(self)(self.model, self.population, self.sequences.first(events), self.levels)

    def softened(self, softness: float) -> Self:
        model = self.model.softened(softness) if softness else self.model
        return (
            self if model is self.model else type(self)(model, self.population, self.sequences, self.levels)
        )

    def work(self) -> FloatArray:
        """The work of one step of one chain, indexed [person], in the units of ``Model.cost``."""
        size = self.population.personal
        return self.model.cost(self.sequences) + tuning.WORK_PER_SCORE * size + size**2

    def members(self, components: IntArray) -> IntArray:
        """Return the classes [..., person] of people in these components."""
        return components * self.population.levels + self.levels

    def likelihood(self, scores: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """Return the log-likelihood [draw, person], and its gradient if the model gives one."""
        value, gradient = self._likelihood(scores)
        return np.fmax(value, -np.inf), gradient

    def differentiated(
        self, scores: FloatArray, step: float = tuning.DIFFERENCE
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood and its gradient: the model's own, or else by differences of this ``step``."""
        value, gradient = self.likelihood(scores)
        if gradient is None:
            probes = scores + step * np.eye(scores.shape[2])[:, None, None]
            moved = self.likelihood(probes.reshape(-1, *scores.shape[1:]))[0].reshape(probes.shape[:3])
            with np.errstate(invalid="ignore"):
                gradient = np.moveaxis((moved - value) / step, 0, 2)
        return value, np.nan_to_num(gradient, posinf=0, neginf=0)

    def information(self, scores: FloatArray) -> FloatArray:
        """Return the information [person, parameter, parameter] at ``scores`` [person, parameter], by differences.

        It is Fisher's, from the probabilities, unless the observed information will do (``Model.concave``).
        """
        size = scores.shape[1]
        probes = scores + tuning.DIFFERENCE * np.eye(size + 1, size, -1)[:, None]
        if self.model.concave:
            gradient = self.differentiated(probes)[1]
            falls = (gradient[0] - gradient[1:]).swapaxes(0, 1) / tuning.DIFFERENCE
            return np.asarray(np.asarray(falls + falls.mT) / 2)
        # A very long sequence is judged by its beginning.
        limit = max(tuning.BATCH_CELLS // size**2, 1)
        information, sequences = np.empty((len(self), size, size)), self.sequences.first(limit)
        for people in sequences.batches(min(limit // 4 + 1, tuning.BATCH_EVENTS)):
            some = sequences.take(people)
            roots = self.model.probabilities(some, np.ascontiguousarray(probes[:, people]))
            slopes = np.sqrt(roots, out=roots)[1:]
            slopes -= roots[0]
            slopes[:, some["choice"] < 0] = 0
            for person, first, last in zip(people, some.bounds, some.bounds[1:], strict=False):
                own = slopes[:, first:last].reshape(size, -1)
                information[person] = own @ own.T
        scale = 4 / tuning.DIFFERENCE**2 * np.maximum(self.sequences.sizes / limit, 1)
        return np.nan_to_num(information * scale[:, None, None])

    def density(self, scores: FloatArray, components: IntArray, classes: Classes) -> Density:
        """Return the density of ``scores`` given their components, under one population for each chain."""
        return self.population.density(scores, self.members(components), classes)

    @cached_property
    def _likelihood(self) -> Likelihood:
        return self.model.likelihood(self.sequences)
