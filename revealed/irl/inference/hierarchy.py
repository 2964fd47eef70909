"""What a pooled fit assumes: a model, the label whose effects it has, and its number of segments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from revealed.agents.model import Model
from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.irl.inference.labels import Levels, contrasts
from revealed.irl.inference.target import Target
from revealed.irl.inference.within import WithinPerson
from revealed.logs.events import EventLog


@storable()
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A *position* is a person's unconstrained parameters."""

    model: Model
    levels: Levels | None = None
    segments: int = 1

    @cached_property
    def extended(self) -> Model:
        """The model that is sampled. A label that varies within people adds contrasts to its parameters."""
        return WithinPerson(self.model, self.levels) if self.levels and self.levels.within else self.model

    @cached_property
    def population(self) -> PopulationModel:
        coding = contrasts(len(self.levels.names)) if self.levels and not self.levels.within else None
        return PopulationModel(self.extended.parameters, segments=self.segments, coding=coding)

    def target(self, log: EventLog, usual_level: int = 0) -> Target:
        """Index ``log``. People whose level is not known are taken to have the ``usual_level``."""
        levels = np.zeros(len(log.people), dtype=np.int64)
        if self.levels and not self.levels.within:
            levels = self.levels.in_log(log).codes[log.person_offsets[:-1]]
        return Target(
            self.extended,
            self.population,
            self.extended.sequences(log),
            np.where(levels < 0, usual_level, levels),
        )

    def session_levels(self, log: EventLog) -> IntArray:
        """Return each session's level of a label that varies within people, or else -1."""
        if self.levels and self.levels.within:
            return self.levels.in_log(log).codes
        return np.full(len(log.lengths), -1)

    def own_positions(self, positions: FloatArray, level: int = -1) -> FloatArray:
        """Return the model's parameters among the extended ones [..., parameter]; at level -1, the person's average."""
        return (
            positions @ self.extended.design[level].T
            if isinstance(self.extended, WithinPerson)
            else positions
        )

    def values(self, positions: FloatArray) -> FloatArray:
        return self.model.values(self.own_positions(positions))

    def typical_positions(self, vector: FloatArray) -> FloatArray:
        """Return the model's positions [..., segment, level, parameter] for the typical person of each class."""
        positions = self.population.typical_positions(vector)
        if isinstance(self.extended, WithinPerson):
            return np.asarray(np.einsum("lab,...b->...la", self.extended.design[:-1], positions[..., 0, :]))
        return positions

    def hyperparameter_names(self) -> list[str]:
        """Name the population's parameters, in the order of ``Draws.monitored``."""
        population, names = self.population, self.extended.names
        personal, segments = names[: population.personal], range(1, self.segments + 1)
        kinds = ["concentration"] * population.weights + ["mean"] * (population.personal - population.weights)
        places = [f" in segment {segment}" for segment in segments] if self.segments > 1 else [""]
        return [
            *(
                f"{kind} of {name}{place}"
                for place in places
                for kind, name in zip(kinds, personal, strict=True)
            ),
            *(f"contrast {number} of {name}" for number in range(1, population.levels) for name in personal),
            *(f"spread of {name}" for name in personal[population.weights :]),
            *names[population.personal :],
            *(f"share of segment {segment}" for segment in segments if self.segments > 1),
        ]
