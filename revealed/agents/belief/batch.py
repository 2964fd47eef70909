"""A log's trials in the order in which the kernel plays them.

A *stream* is the trials that one memory lasts through: a session, or with carry-over all of a person's; and of those,
for a learner with a memory for each stimulus, the ones that show it. A *run* is a stretch of a stream under one row
of parameters.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.sequences import Sequences

START, RESUME, GO_ON = range(3)
"""Where a run's memory comes from: the learner's ``start``, the batch's ``memories``, or the run before."""
NO_WORDS = np.empty((0, 0), np.int64)
_STIMULI = 2**24
"""More than a log can have, so that a stream's number is its session's times this, plus its stimulus."""


class Batch(NamedTuple):
    """The trials to play. An empty array stands for none."""

    person_offsets: IntArray
    offsets: IntArray
    """As in ``Sequences``, with runs for sessions."""
    rows: IntArray
    """Each run's row of the parameters' values."""
    origins: IntArray
    """[run]: ``START``, ``RESUME`` or ``GO_ON``."""
    choices: IntArray
    observations: IntArray
    pay: FloatArray
    inputs: IntArray
    """[event, input], as 64-bit words."""
    closed: IntArray
    """Bit a is set if action a is not open."""
    memories: IntArray = NO_WORDS
    """[run, word]"""
    cached: FloatArray = np.empty((0, 0))
    """[event, action]: the ``value`` of a learner with parameter-free values, which then need no updating."""


def trial_arrays(trials: Any, inputs: list[str]) -> Any:
    """Return the fields of a ``Batch`` from ``choices`` to ``closed``, in the types that kernels are compiled for."""
    words = np.empty((len(trials["choice"]), len(inputs)), np.int64)
    for column, name in enumerate(inputs):
        own = trials[input_column(name)]
        words[:, column] = own if name == "stimulus" else np.asarray(own, float).view(np.int64)
    choices, observations, closed = (
        np.asarray(trials[name], np.int64) for name in ("choice", "observation", "closed")
    )
    return choices, observations, np.asarray(trials["pay"], float), words, closed


def input_column(name: str) -> str:
    """Return what ``Sequences`` call a learner's input, which may share its name with one of their own columns."""
    return name if name == "stimulus" else f"input {name}"


@dataclass(frozen=True, eq=False)
class Streams:
    """``sequences`` for a learner that keeps stimuli ``apart`` or not. Their column ``row`` is each event's, if any.

    With stimuli apart, a session's state has a part for each one that it showed: its number, and then its memory.
    """

    sequences: Sequences
    apart: bool
    carry_over: bool

    @cached_property
    def order(self) -> Any:
        """The events, stream by stream."""
        return np.argsort(self._streams, kind="stable") if self.apart else slice(None)

    def in_log_order(self, played: np.ndarray) -> np.ndarray:
        """Undo ``order`` in an array [..., event, entry]."""
        if self.apart:
            played[..., self.order, :] = played.copy()
        return played

    def batch(self, inputs: list[str]) -> Batch:
        """Return the batch in which every stream starts afresh."""
        columns = {name: column[self.order] for name, column in self.sequences.columns.items()}
        # A read-only or strided array would have the kernel compiled again.
        trials = (np.require(part, requirements=["C", "W"]) for part in trial_arrays(columns, inputs))
        return Batch(
            self._starts.searchsorted(self.sequences.bounds),
            np.append(self._starts, len(self._rows)),
            self._rows[self._starts],
            np.where(np.diff(self._runs, prepend=-1), START, GO_ON),
            *trials,
        )

    def first_states(self, size: int) -> FloatArray:
        """Return the state [run, component] from which each run's stream resumes, or NaN."""
        states = self.sequences.states.reshape(len(self._owners), -1, self.apart + size)
        streams = (np.arange(len(states)) * _STIMULI)[:, None] + (states[..., 0] if self.apart else 0)
        known = np.isfinite(states[..., 0])
        found = pd.Index(streams[known].astype(np.int64)).get_indexer(self._runs)
        return np.asarray(np.vstack([states[known][:, self.apart :], np.full(size, np.nan)])[found])

    def last_states(self, final: FloatArray) -> FloatArray:
        """Return the states [session, component] that the runs' ``final`` ones [run, component] leave."""
        last = np.diff(self._runs, append=-1) != 0
        sessions, stimuli = np.divmod(self._runs[last], _STIMULI)
        places = np.arange(len(sessions)) - sessions.searchsorted(sessions)
        states = np.full((len(self._owners), places.max() + 1, 1 + final.shape[1]), np.nan)
        states[sessions, places] = np.column_stack([stimuli, final[last]])
        return states[self._owners, :, 1 - self.apart :].reshape(len(states), -1)

    @cached_property
    def _owners(self) -> IntArray:
        """The session in which each session's streams begin."""
        sequences = self.sequences
        if self.carry_over:
            return sequences.person_offsets[sequences.session_person]
        return np.arange(len(sequences.lengths))

    @cached_property
    def _streams(self) -> IntArray:
        streams = (self._owners * _STIMULI).repeat(self.sequences.lengths)
        return streams + self.sequences["stimulus"] if self.apart else streams

    @cached_property
    def _rows(self) -> IntArray:
        rows = self.sequences.columns.get("row")
        return self.sequences.event_person if rows is None else rows[self.order]

    @cached_property
    def _starts(self) -> IntArray:
        return np.flatnonzero(
            np.diff(self._streams[self.order], prepend=-1) | np.diff(self._rows, prepend=-1)
        )

    @cached_property
    def _runs(self) -> IntArray:
        """Each run's stream."""
        return np.asarray(self._streams[self.order][self._starts])
