"""Variation within people, with a label or between sessions, as an extension of any model (docs/inference.md)."""

from typing import Any, NamedTuple, Self, cast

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


class _Cells(NamedTuple):
    sequences: Sequences
    """With each cell as a person, or else as they were, with each event's cell as its ``row``."""
    owner: IntArray
    """Whose each of their people is."""
    person: IntArray
    """Whose each cell is."""
    loadings: FloatArray
    sessions: IntArray | None
    """The order of the sessions, if cells are people."""


class WithinPerson(Model):
    """In a session, a person's unconstrained parameters are their average plus their slopes times its design.

    So the personal parameters come in *blocks*: the average, and then one for each column of the ``formula``'s design.
    People may thus differ in an effect, and its interval allows for that. A *cell* is a person's events of one row
    of values, and its *loadings* [cell, block] weigh the blocks.

    With several ``slots``, a person's sessions fill them in turn, and the last blocks are contrasts between these.
    Their means are held near 0, so that they take nothing from the effect of a label that follows the sessions' order.
    """

    def __init__(self, model: Model, formula: Formula, slots: int = 1) -> None:
        self.model, self.formula, self.slots, self.concave = model, formula, slots, model.concave
        self.carries_over = model.carries_over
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
        cells = self._cells(sequences)
        return np.asarray(
            np.bincount(cells.owner, self.model.cost(cells.sequences), len(sequences)), dtype=float
        )

    def likelihood(self, sequences: Sequences) -> Likelihood:
        cells = self._cells(sequences)
        if cells.sessions is None:
            return self._likelihood_in_place(cells)
        of_cells, count = self.model.likelihood(cells.sequences), len(cells.person)
        totals = sparse.csr_array((np.ones(count), (cells.person, np.arange(count))), (len(sequences), count))

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            value, gradient = of_cells(self._positions(cells, positions))
            if gradient is not None:
                own, shared = np.split(gradient.swapaxes(0, 1), [self.size], axis=2)
                ours = np.concatenate([*(cells.loadings.T[..., None, None] * own), shared], axis=2)
                ours = totals @ ours.reshape(count, -1)
                gradient = ours.reshape(len(sequences), len(positions), -1).swapaxes(0, 1).copy()
            return (totals @ value.T).T.copy(), gradient

        return likelihood

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells = self._cells(sequences)
        chances = self.model.probabilities(cells.sequences, self._positions(cells, positions))
        if cells.sessions is None:
            return chances
        return chances[
            :, np.argsort(joined_ranges(sequences.offsets[cells.sessions], cells.sequences.lengths))
        ]

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        cells = self._cells(sequences)
        states = self.model.final_states(cells.sequences, self._positions(cells, positions))
        return states if cells.sessions is None else states[np.argsort(cells.sessions)]

    def _likelihood_in_place(self, cells: _Cells) -> Likelihood:
        of_people = cast(Any, self.model).likelihood(cells.sequences, cells.loadings)

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            value, gradient = of_people(self._positions(cells, positions))
            if gradient is not None:
                own, shared = np.split(
                    gradient.reshape(*value.shape, cells.loadings.shape[1], -1), [self.size], axis=3
                )
                gradient = np.concatenate([own.reshape(*value.shape, -1), shared[:, :, 0]], axis=2)
            return value, gradient

        return likelihood

    def _positions(self, cells: _Cells, positions: FloatArray) -> FloatArray:
        return self.own_positions(positions.take(cells.person, axis=-2), cells.loadings)

    def _cells(self, sequences: Sequences) -> _Cells:
        """Where no memory passes from one cell to another, each is played by itself, which any model can do."""
        starts = self.formula.run_starts(sequences)
        rows, row = self.formula.rows_in(sequences, starts)
        shape = (len(sequences), len(rows), self.slots)
        person = sequences.bounds.searchsorted(starts, "right") - 1
        cells, owners = np.unique(
            np.ravel_multi_index((person, row, sequences["slot"][starts]), shape), return_inverse=True
        )
        person, row, slot = np.unravel_index(cells, shape)
        loadings = self.loadings(rows.iloc[row], slot)
        if len(starts) == len(sequences.lengths) and not self.carries_over:
            return _Cells(
                sequences.regroup(owners, len(cells)),
                person,
                person,
                loadings,
                np.argsort(owners, kind="stable"),
            )
        if not self.model.follows_rows:
            raise ValueError(
                "A label changes within sessions, and this model's effects need one value for each session. Make each "
                "run of one value a session of its own, or write the model as a Learner."
            )
        marked = sequences.with_columns(row=owners.repeat(np.diff(starts, append=sequences.offsets[-1])))
        return _Cells(marked, np.arange(len(sequences)), person, loadings, None)
