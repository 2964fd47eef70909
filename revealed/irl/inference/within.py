"""A label that varies within people, as an extension of any model (docs/inference.md, "Effects of a label")."""

from typing import Self

import numpy as np
from scipy import sparse

from revealed.agents.model import Likelihood, Model, Parameter, Weight
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.irl.inference.labels import Levels, contrasts
from revealed.logs.events import EventLog
from revealed.logs.sequences import Sequences


class WithinPerson(Model):
    """In a session, a person's unconstrained parameters are their average plus their contrasts for its level.

    The contrasts are further personal parameters, so people may differ in an effect, and its interval allows for
    that. A *cell* is a person's sessions of one level. Where the level is unknown, the average holds.
    """

    def __init__(self, model: Model, levels: Levels) -> None:
        self.model, self.levels, self.concave = model, levels, model.concave
        personal = [each for each in model.parameters if not each.shared]
        size, coding = len(personal), contrasts(len(levels.names))
        scales = [1.0 if isinstance(each, Weight) else each.spread for each in personal]
        slopes = [
            Parameter(f"{each.name}, contrast {number + 1}", 0.0, width=2 * scale, spread=scale / 2)
            for number in range(coding.shape[1])
            for each, scale in zip(personal, scales, strict=True)
        ]
        self.parameters = [*personal, *slopes, *model.parameters[size:]]
        self.design = np.zeros((len(coding) + 1, len(model.parameters), len(self.parameters)))
        """Turns these parameters into the model's, indexed [level, its parameter, ours]. The last level is unknown."""
        self.design[:, :size, :size] = np.eye(size)
        self.design[:-1, :size, size : size + len(slopes)] = np.kron(coding[:, None], np.eye(size)[None])
        self.design[:, size:, size + len(slopes) :] = np.eye(len(model.parameters) - size)

    def softened(self, softness: float) -> Self:
        return type(self)(self.model.softened(softness), self.levels)

    def sequences(self, log: EventLog) -> Sequences:
        level = self.levels.in_log(log).codes % len(self.design)
        return self.model.sequences(log).with_columns(level=level.repeat(log.lengths))

    def cost(self, sequences: Sequences) -> FloatArray:
        cells, person, _, _ = self._cells(sequences)
        return np.asarray(np.bincount(person, self.model.cost(cells), len(sequences)), dtype=float)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        cells, person, level, _ = self._cells(sequences)
        of_cells, design = self.model.likelihood(cells), self.design[level]
        totals = sparse.csr_array(
            (np.ones(len(cells)), (person, np.arange(len(cells)))), (len(sequences), len(cells))
        )

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            value, gradient = of_cells(_in_cells(positions, person, design))
            if gradient is not None:
                ours = totals @ (gradient.swapaxes(0, 1) @ design).reshape(len(cells), -1)
                gradient = ours.reshape(len(sequences), len(positions), -1).swapaxes(0, 1).copy()
            return (totals @ value.T).T.copy(), gradient

        return likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells, person, level, sessions = self._cells(sequences)
        chances = self.model.probabilities(cells, _in_cells(positions, person, self.design[level]))
        return chances[:, np.argsort(joined_ranges(sequences.offsets[sessions], cells.lengths))]

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells, person, level, sessions = self._cells(sequences)
        own = _in_cells(positions[None], person, self.design[level])[0]
        return self.model.final_states(cells, own)[np.argsort(sessions)]

    def _cells(self, sequences: Sequences) -> tuple[Sequences, IntArray, IntArray, IntArray]:
        """Return the cells as people, each one's person and level, and the order of their sessions."""
        keys = sequences.session_person * len(self.design) + sequences["level"][sequences.offsets[:-1]]
        cells, owners = np.unique(keys, return_inverse=True)
        person, level = np.divmod(cells, len(self.design))
        return sequences.regroup(owners, len(cells)), person, level, np.argsort(owners, kind="stable")


def _in_cells(positions: FloatArray, person: IntArray, design: FloatArray) -> FloatArray:
    return (positions.swapaxes(0, 1)[person] @ design.mT).swapaxes(0, 1).copy()
