"""Variation within people, with a label or between sessions, as an extension of any model (docs/inference.md)."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.agents.model import Likelihood, Model, Parameter, Weight
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.labels import contrasts
from revealed.logs.events import EventLog
from revealed.logs.sequences import Sequences

SLOPE_SPREAD = 0.5
"""The prior spread between people of a contrast or a slope, as a share of that of its parameter."""


def session_spread(parameter: Parameter) -> float:
    """Return the prior median of a parameter's standard deviation between sessions, on its unconstrained scale."""
    return (2.0 if isinstance(parameter, Weight) else parameter.spread) / 2**0.5


class WithinPerson(Model):
    """In a session, a person's unconstrained parameters are their average plus their slopes times its design.

    So the personal parameters come in *blocks*: the average, and then one for each column of the ``formula``'s design.
    People may thus differ in an effect, and its interval allows for that. A *cell* is a person's sessions of one row
    of values, and its *loadings* [cell, block] weigh the blocks.

    With several ``slots``, a person's sessions fill them in turn, and the last blocks are contrasts between these.
    Their means are held near 0, so that they take nothing from the effect of a label that follows the sessions' order.
    """

    def __init__(self, model: Model, formula: Formula, slots: int = 1) -> None:
        self.model, self.formula, self.slots, self.concave = model, formula, slots, model.concave
        personal = [each for each in model.parameters if not each.shared]
        scales = [1.0 if isinstance(each, Weight) else each.spread for each in personal]
        slopes = [
            Parameter(
                f"{each.name}, contrast {number + 1}", 0.0, width=2 * scale, spread=SLOPE_SPREAD * scale
            )
            for number in range(len(formula.column_terms()))
            for each, scale in zip(personal, scales, strict=True)
        ]
        drift = [
            Parameter(f"{each.name}, between sessions {number}", 0.0, width=scale / 100, spread=scale)
            for number in range(1, slots)
            for each in personal
            for scale in [2**0.5 * session_spread(each)]
        ]
        self.size, self.drift = len(personal), slice(first := len(personal + slopes), first + len(drift))
        self.parameters = [*personal, *slopes, *drift, *model.parameters[self.size :]]

    def loadings(self, rows: pd.DataFrame, slots: IntArray | None = None) -> FloatArray:
        """Return each block's weight [row, block] at ``rows`` of the labels' values, in ``slots`` or on average."""
        drift = np.zeros((len(rows), self.slots - 1)) if slots is None else contrasts(self.slots)[slots]
        return np.hstack([np.ones((len(rows), 1)), self.formula.design(rows), drift])

    def values(self, positions: FloatArray) -> FloatArray:
        """Return the model's values for the person's average label, as a mean over the slots."""
        loadings = np.pad(contrasts(self.slots), [(0, 0), (self.drift.start // self.size, 0)])
        loadings[:, 0] = 1
        total = sum(self.model.values(self.own_positions(positions, each)) for each in loadings)
        return np.asarray(total / self.slots)

    def own_positions(self, positions: FloatArray, loadings: FloatArray | None = None) -> FloatArray:
        """Turn our positions [..., parameter] into the model's, at ``loadings`` [..., block] or else on average."""
        end = len(self.parameters) - len(self.model.parameters) + self.size
        blocks = positions[..., :end].reshape(*positions.shape[:-1], -1, self.size)
        own = blocks[..., 0, :] if loadings is None else np.einsum("...b,...bp->...p", loadings, blocks)
        return np.concatenate([own, positions[..., end:]], axis=-1)

    def session_slots(self, log: EventLog) -> IntArray:
        """Return each session's slot."""
        return (np.arange(len(log.lengths)) - log.person_offsets[log.session_person]) % self.slots

    def softened(self, softness: float) -> Self:
        return type(self)(self.model.softened(softness), self.formula, self.slots)

    def sequences(self, log: EventLog) -> Sequences:
        slot = self.session_slots(log)
        return self.formula.added(self.model.sequences(log), log).with_columns(
            slot=slot.astype(np.int8).repeat(log.lengths)
        )

    def cost(self, sequences: Sequences) -> FloatArray:
        cells, person, _, _ = self._cells(sequences)
        return np.asarray(np.bincount(person, self.model.cost(cells), len(sequences)), dtype=float)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        cells, person, loadings, _ = self._cells(sequences)
        of_cells = self.model.likelihood(cells)
        totals = sparse.csr_array(
            (np.ones(len(cells)), (person, np.arange(len(cells)))), (len(sequences), len(cells))
        )

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            value, gradient = of_cells(self.own_positions(positions.take(person, axis=1), loadings))
            if gradient is not None:
                own, shared = np.split(gradient.swapaxes(0, 1), [self.size], axis=2)
                ours = np.concatenate([*(loadings.T[..., None, None] * own), shared], axis=2)
                ours = totals @ ours.reshape(len(cells), -1)
                gradient = ours.reshape(len(sequences), len(positions), -1).swapaxes(0, 1).copy()
            return (totals @ value.T).T.copy(), gradient

        return likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells, person, loadings, sessions = self._cells(sequences)
        chances = self.model.probabilities(
            cells, self.own_positions(positions.take(person, axis=1), loadings)
        )
        return chances[:, np.argsort(joined_ranges(sequences.offsets[sessions], cells.lengths))]

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells, person, loadings, sessions = self._cells(sequences)
        own = self.own_positions(positions[person], loadings)
        return self.model.final_states(cells, own)[np.argsort(sessions)]

    def _cells(self, sequences: Sequences) -> tuple[Sequences, IntArray, FloatArray, IntArray]:
        """Return the cells as people, each one's person and loadings, and the order of their sessions."""
        rows, row = self.formula.rows_in(sequences)
        shape, slot = (len(sequences), len(rows), self.slots), sequences["slot"][sequences.offsets[:-1]]
        cells, owners = np.unique(
            np.ravel_multi_index((sequences.session_person, row, slot), shape), return_inverse=True
        )
        person, row, slot = np.unravel_index(cells, shape)
        return (
            sequences.regroup(owners, len(cells)),
            person,
            self.loadings(rows.iloc[row], slot),
            np.argsort(owners, kind="stable"),
        )
