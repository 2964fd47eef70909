"""What a pooled fit assumes: a model, the formula of its effects, and its number of segments."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from revealed.agents.model import Model
from revealed.agents.population_model import PopulationModel
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.irl.inference.formula import Formula, distinct
from revealed.irl.inference.target import Target
from revealed.irl.inference.within import SLOPE_SPREAD, WithinPerson
from revealed.logs.events import EventLog


@storable()
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A *position* is a person's unconstrained parameters."""

    model: Model
    formula: Formula = field(default_factory=Formula)
    segments: int = 1
    correlated: int = 0
    """So many of the model's parameters after its weights are correlated between people."""
    slots: int = 1
    """Each person has parameters for so many sessions, which their sessions take in turn."""

    @cached_property
    def extended(self) -> Model:
        """The model that is sampled. Variation within people adds to its parameters."""
        within = self.formula.part(within=True)
        return WithinPerson(self.model, within, self.slots) if within.terms or self.slots > 1 else self.model

    @cached_property
    def population(self) -> PopulationModel:
        """Its levels are the formula's rows. A term between people affects their slopes if the two interact."""
        between, within = self._between, self.formula.part(within=True).column_terms()
        terms = list(map(set, self.formula.terms))
        size = sum(not each.shared for each in self.model.parameters)
        affects = np.zeros((len(between.column_terms()), len(within) + self.slots))
        affects[:, 0] = 1
        for (row, one), (column, other) in product(enumerate(between.column_terms()), enumerate(within, 1)):
            # A slope's spread is the smaller, and an interaction is to have the same prior as any other effect.
            affects[row, column] = (
                one is None or (other is not None and {*one, *other} in terms)
            ) / SLOPE_SPREAD
        return PopulationModel(
            self.extended.parameters,
            segments=self.segments,
            coding=between.design(self.formula.rows),
            affects=affects.repeat(size, axis=1),
            correlated=self.correlated,
            alike=self.model.alike > 0,
        )

    def target(self, log: EventLog) -> Target:
        """Index ``log``. People whose level of a label is not known are taken to have its commonest."""
        usual = {each.label: {each.average: each.shares.argmax()} for each in self._between.categorical}
        rows, levels = distinct(self._between.values(log).iloc[log.person_offsets[:-1]].replace(usual))
        return Target(self.extended, self._population_at(rows), self.extended.sequences(log), levels)

    def own_positions(
        self, positions: FloatArray, rows: pd.DataFrame | None = None, fitted: EventLog | None = None
    ) -> FloatArray:
        """Return the model's parameters among the extended ones [..., row, parameter], at ``rows`` or on average.

        If the rows are the sessions of the ``fitted`` log, each is in its own slot.
        """
        if isinstance(extended := self.extended, WithinPerson):
            slots = None if fitted is None else extended.session_slots(fitted)
            return extended.own_positions(positions, None if rows is None else extended.loadings(rows, slots))
        return positions

    def values(self, positions: FloatArray) -> FloatArray:
        return self.extended.values(positions)

    def typical_positions(self, vector: FloatArray, rows: pd.DataFrame) -> FloatArray:
        """Return the model's positions [..., segment, row, parameter] for the typical person at each of ``rows``."""
        return self.own_positions(self._population_at(rows).typical_positions(vector), rows)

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
            *(
                f"contrast {number + 1} of {name}"
                for number in range(population.coding.shape[1])
                for name in personal
            ),
            *(f"spread of {name}" for name in personal[population.weights :]),
            *(f"regression of {names[row]} on {names[column]}" for row, column in population.pairs.T),
            *names[population.personal :],
            *(f"share of segment {segment}" for segment in segments if self.segments > 1),
        ]

    @property
    def _between(self) -> Formula:
        return self.formula.part(within=False)

    def _population_at(self, rows: pd.DataFrame) -> PopulationModel:
        return self.population.changed(coding=self._between.design(rows))
