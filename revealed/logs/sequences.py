"""The index of people's sequences that models read: bare arrays, cheap to pick from, cut short and merge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.continuation import shared_sessions
from revealed.logs.events import EventLog
from revealed.logs.outline import LogOutline


@dataclass(frozen=True, eq=False)
class Sequences:
    """People's sessions, end to end. Its length is the number of people, who may have no events."""

    columns: Mapping[str, NDArray[Any]]
    """What a model needs of each event, indexed [event]. ``choice`` is the action taken, or -1 if none was."""
    offsets: IntArray
    """Session ``s`` is the events from ``offsets[s]`` up to ``offsets[s + 1]``."""
    person_offsets: IntArray
    """Person ``p`` has the sessions from ``person_offsets[p]`` up to ``person_offsets[p + 1]``."""
    unfinished: BoolArray
    """Whether more events follow than are here, indexed [session]."""
    states: FloatArray
    """The model's state as each session starts, indexed [session, component] (``Model.final_states``).

    A session starts afresh if its row is NaN, or if there are no components.
    """

    @classmethod
    def of(cls, log: EventLog, **columns: NDArray[Any]) -> Self:
        """Index the whole sessions of ``log``."""
        sessions = len(log.lengths)
        return cls(
            columns, log.offsets, log.person_offsets, np.zeros(sessions, bool), np.empty((sessions, 0))
        )

    def __len__(self) -> int:
        return len(self.person_offsets) - 1

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @cached_property
    def lengths(self) -> IntArray:
        """The number of events, indexed [session]."""
        return np.diff(self.offsets)

    @cached_property
    def bounds(self) -> IntArray:
        """Person ``p`` has the events from ``bounds[p]`` up to ``bounds[p + 1]``."""
        return self.offsets[self.person_offsets]

    @cached_property
    def sizes(self) -> IntArray:
        """The number of events, indexed [person]."""
        return np.diff(self.bounds)

    @cached_property
    def session_person(self) -> IntArray:
        """The number of each session's person."""
        return np.repeat(np.arange(len(self)), np.diff(self.person_offsets))

    @property
    def event_person(self) -> IntArray:
        """The number of each event's person."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def positions(self) -> IntArray:
        """How many events of its session come before each event, indexed [event]."""
        return np.arange(self.offsets[-1]) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def ranks(self) -> IntArray:
        """How many events of its person come before each event, indexed [event]."""
        return np.arange(self.offsets[-1]) - np.repeat(self.bounds[:-1], self.sizes)

    def events(self, people: IntArray) -> IntArray:
        """Return where the events of ``people`` are."""
        return joined_ranges(self.bounds[people], self.sizes[people])

    def take(self, people: IntArray) -> Self:
        """Keep ``people``, in this order. Someone may be listed more than once."""
        counts = np.diff(self.person_offsets)[people]
        sessions = joined_ranges(self.person_offsets[people], counts)
        return self._gather(sessions, self.lengths[sessions], counts)

    def first(self, limit: int | IntArray) -> Self:
        """Keep each person's first events, up to one ``limit`` for all, or one for each."""
        room = (self.bounds[:-1] + np.minimum(limit, self.sizes))[self.session_person] - self.offsets[:-1]
        sessions = np.flatnonzero(room > 0)
        counts = np.bincount(self.session_person[sessions], minlength=len(self))
        return self._gather(sessions, np.minimum(self.lengths, room)[sessions], counts)

    def regroup(self, owners: IntArray, people: int) -> Self:
        """Give each session to the person whom ``owners`` [session] numbers."""
        sessions = np.argsort(owners, kind="stable")
        return self._gather(sessions, self.lengths[sessions], np.bincount(owners, minlength=people))

    def with_columns(self, **columns: NDArray[Any]) -> Self:
        """Return a copy with these columns added or replaced, each indexed [event]."""
        return replace(self, columns={**self.columns, **columns})

    def distinct(self) -> tuple[IntArray, IntArray]:
        """Return one person for each different sequence, and which of these each person is like."""
        hashes = pd.util.hash_array(2 * self.ranks + (self.positions == 0) + 1)
        by_session = (np.repeat(column, self.lengths) for column in self.states.T)
        for column in (*self.columns.values(), *by_session):
            for part in np.ndindex(column.shape[1:]):
                hashes = pd.util.hash_array(hashes + pd.util.hash_array(column[:, *part]))
        totals = np.diff(np.append(np.uint64(0), np.cumsum(hashes))[self.bounds])
        _, first, like = np.unique(totals, return_index=True, return_inverse=True)
        return first, like

    def batches(self, events: int, per_person: int = 0) -> list[IntArray]:
        """Cut the people into runs of about ``events`` events, a person counting as ``per_person`` more."""
        cost = self.sizes + per_person
        batch = (np.cumsum(cost) - cost) // events
        return np.split(np.arange(len(cost)), np.flatnonzero(np.diff(batch)) + 1)

    def _gather(self, sessions: IntArray, lengths: IntArray, counts: IntArray) -> Self:
        """Keep the first ``lengths`` events of ``sessions``, of which the new people have ``counts`` each."""
        events = joined_ranges(self.offsets[sessions], lengths)
        return type(self)(
            {name: column[events] for name, column in self.columns.items()},
            np.append(0, np.cumsum(lengths)),
            np.append(0, np.cumsum(counts)),
            self.unfinished[sessions] | (lengths < self.lengths[sessions]),
            self.states[sessions],
        )


class Matches(NamedTuple):
    """How a log goes on from a fitted one. Both are -1 where it does not."""

    continued: IntArray
    """The fitted session that each session continues."""
    people: IntArray
    """Each person's place among the fitted people."""


def matching_sessions(log: EventLog, fitted: LogOutline) -> Matches:
    """Someone whose fitted events are in ``log`` again counts as an unseen person, so that no event predicts itself."""
    people = fitted.people.get_indexer(log.people)
    continued, again = shared_sessions(log, fitted)
    people[log.session_person[again]], continued[again] = -1, -1
    return Matches(continued, people)
