"""The event logs that every estimator takes, whether simulated or read from a file.

A log is a table with one row per event, ordered by person, then session, then step. ``person`` and
``session`` are categoricals of text; any column that the log type does not name is a label.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.outline import LogOutline, SessionIndex
from revealed.logs.spelling import MISSED as MISSED
from revealed.logs.spelling import column_key, numbers_in, one_spelling, per_cell
from revealed.logs.spelling import folded as folded
from revealed.logs.urls import url_paths

KEYS = ("person", "session", "step")
_PERIODS = {"day": "D", "week": "W", "month": "M"}


def counted(count: int, one: str, many: str = "") -> str:
    """A count with its noun, as in 1 session and 1,200 sessions."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@dataclass(frozen=True, eq=False, repr=False)
class EventLog(SessionIndex):
    """What every kind of log has: people, their sessions, and labels."""

    table: pd.DataFrame
    source: Mapping[str, Any] = field(default_factory=dict)
    """How the log was read: rows read, used and left out. Empty for a simulated log."""
    reader_state: Any = None
    """What reading the log settled, for ``read_test_log`` to follow."""
    details: pd.DataFrame | None = None
    """What else is known of each event, such as its ``time`` or ``pay``. It is no label, and is never written."""

    inputs: tuple[str, ...] = field(default=(), kw_only=True)
    """The float columns that models read, such as offers and pay. They are no labels."""

    kind: ClassVar[str] = ""
    """The name by which an outline finds the reader of this kind of log."""
    columns: ClassVar[tuple[str, ...]] = KEYS
    optional: ClassVar[tuple[str, ...]] = ()
    """Columns that a log of this kind may have, and that are no labels."""

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in self.table:
                raise ValueError(f"The log has no column {name!r}; it needs {', '.join(self.columns)}.")
        if self.table.empty:
            raise ValueError("The log is empty: it has no events.")
        if any(self.table[name].dtype != "category" for name in KEYS[:2]):
            raise ValueError("Make a log from a DataFrame with read_shopping_log or read_belief_log.")
        if self.details is not None and len(self.details) != len(self.table):
            raise ValueError(
                "A log's details must have one row for each event. Use select() to keep some events."
            )
        if not self.table["person"].cat.codes.is_monotonic_increasing:
            raise ValueError("A log's rows must be ordered by person; the readers do this for you.")

    @classmethod
    def from_columns(cls, lengths: ArrayLike, session_person: ArrayLike, **columns: Any) -> Self:
        """Make a log from each session's length and person number [session], and its columns [event]."""
        return cls(numbered_keys(lengths, session_person).assign(**columns))

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe()}>"

    def describe(self) -> str:
        people = counted(len(self.people), "person", "people")
        return f"{people}, {counted(len(self.lengths), 'session')}, {counted(len(self), 'event')}"

    @cached_property
    def offsets(self) -> IntArray:
        """Session ``s`` is the rows from ``offsets[s]`` up to ``offsets[s + 1]``."""
        person, session = self.table["person"].array.codes, self.table["session"].array.codes
        starts = np.flatnonzero(np.diff(person) | np.diff(session)) + 1
        return np.concatenate([[0], starts, [len(self)]])

    @cached_property
    def lengths(self) -> IntArray:
        """The number of events, indexed [session]."""
        return np.diff(self.offsets)

    @property
    def positions(self) -> IntArray:
        """How many events of its session come before each event, indexed [event]."""
        return joined_ranges(np.zeros_like(self.lengths), self.lengths)

    @property
    def sessions(self) -> pd.DataFrame:
        """The ``person`` and ``session`` ids, one row per session."""
        return self.table[["person", "session"]].iloc[self.offsets[:-1]].reset_index(drop=True)

    @property
    def labels(self) -> list[str]:
        """The names of the label columns."""
        return [name for name in self.table if name not in (*self.columns, *self.optional, *self.inputs)]

    @property
    def shown(self) -> list[str]:
        """The columns that say what was shown. They serve as labels too."""
        return [*self.inputs]

    def place(self, event: Any) -> str:
        """Say which event has this position."""
        person, session, step = self.table[list(KEYS)].iloc[int(event)]
        return f"Step {step} of session {session!r} of {person!r}"

    def with_offsets(self, offsets: IntArray) -> Self:
        """Return the same table, taken to have its sessions at other ``offsets``. Each must be one person's."""
        log = replace(self)
        vars(log)["offsets"] = offsets
        return log

    def detail(self, name: str) -> pd.Series | None:
        """A column of ``details``, if the log has it."""
        return None if self.details is None else self.details.get(name)

    @property
    def dates(self) -> tuple[pd.Timestamp, pd.Timestamp] | None:
        """The times of the first and the last event, in UTC, if the log has dates."""
        times = self.detail("time")
        return None if times is None or times.isna().all() else (times.min(), times.max())

    def label_named(self, name: str) -> str:
        """The label column called ``name``, whatever its case and spacing."""
        if same := [label for label in (*self.labels, *self.shown) if folded(label) == folded(name)]:
            return name if name in same else same[0]
        if folded(name) in map(folded, self.source.get("columns_not_kept", ())):
            raise ValueError(f"The column {name!r} has too many different values to be a label.")
        known = ", ".join(map(repr, self.labels)) or "none"
        raise ValueError(f"The log has no label column {name!r}. Its label columns: {known}.")

    def session_labels(self, name: str) -> pd.Series:
        """Each session's commonest value of a label, indexed [session]; NaN where it has none.

        A tie goes to the value that came first. The categories are sorted. In a log with dates, ``day``,
        ``week`` and ``month`` are labels too: those in which the session starts. So is the session's own name.
        """
        return _commonest(self.event_labels(name), self._event_session)

    def person_labels(self, name: str) -> pd.Series:
        """The value that most of each person's sessions have, indexed by ``people``; NaN where none has one."""
        best = _commonest(self.session_labels(name), self.session_person)
        return best.reindex(range(len(self.people))).set_axis(self.people)

    def label_changes(self, name: str) -> tuple[int, int]:
        """Within how many people, and within how many sessions, a label has more than one value."""
        label, session = self.event_labels(name), self._event_session
        people, sessions = (
            label.groupby(key).nunique() > 1 for key in (self.session_person[session], session)
        )
        return int(people.sum()), int(sessions.sum())

    @property
    def _event_session(self) -> IntArray:
        return np.arange(len(self.lengths)).repeat(self.lengths)

    def event_labels(self, name: str) -> pd.Series:
        """A label as a categorical of text, indexed [event], even if it was added to ``table`` by hand."""
        key, times = folded(name), self.detail("time")
        is_column = key in map(folded, self.labels)
        if key in _PERIODS and times is not None and not is_column:
            starts = pd.Categorical(times.iloc[self.offsets[:-1]].dt.to_period(_PERIODS[key]).dt.start_time)
            days = starts.categories.strftime("%Y-%m" if key == "month" else "%Y-%m-%d")
            return pd.Series(starts.rename_categories(days).repeat(self.lengths), name=key)
        own_name = self.reader_state and self.reader_state.options.session_column
        if key in ("session", folded(own_name or "session")) and not is_column:
            values = self.table["session"]
        else:
            values = self.table[name := self.label_named(name)]
        return pd.Series(one_spelling(pd.Categorical(values).rename_categories(str)), name=name)

    def take(self, events: IntArray) -> Self:
        """Keep the events at these positions, which must not fall. People left without any are dropped."""
        table = self.table.take(events).reset_index(drop=True)
        details = None if self.details is None else self.details.take(events).reset_index(drop=True)
        table["person"] = table["person"].cat.remove_unused_categories()
        return replace(self, table=table, source={}, details=details)

    def select(self, events: ArrayLike) -> Self:
        """Keep the events where the mask ``events`` is true. People left without any are dropped."""
        return self.take(np.arange(len(self))[np.asarray(events, bool)])

    def select_sessions(self, sessions: ArrayLike) -> Self:
        """Keep the sessions where the mask ``sessions`` is true."""
        return self.select(np.repeat(sessions, self.lengths))

    def select_people(self, people: ArrayLike) -> Self:
        """Keep the people where the mask ``people`` is true."""
        return self.select_sessions(np.asarray(people)[self.session_person])

    def regrouped(self, sessions: IntArray, owners: IntArray) -> Self:
        """Keep ``sessions``, in this order, and give them to the people whom ``owners`` numbers in rising order.

        Both are indexed [kept session]. The result has all that a model reads, and nothing that tells who is who:
        its ids are new, and it has no labels, times or URLs.
        """
        lengths = self.lengths[sessions]
        events = joined_ranges(self.offsets[sessions], lengths)
        own = self.table.drop(columns=["person", "session", *self.labels]).iloc[events]
        pay = self.detail("pay")
        return replace(
            self,
            table=numbered_keys(lengths, owners).assign(**own.reset_index(drop=True)),
            source={},
            details=None if pay is None else pay.iloc[events].reset_index(drop=True).to_frame(),
        )

    def outline(self) -> LogOutline:
        """What is needed to read a later log as a test of this one."""
        last, ends = self.offsets[1:] - 1, self.detail("session_end")
        return LogOutline(
            self.sessions,
            self.lengths,
            self.table["step"].to_numpy()[last],
            reader_state=self.reader_state,
            ends=None if ends is None else ends.to_numpy()[last],
            kind=self.kind,
            inputs=self.inputs,
        )

    def to_frame(self) -> pd.DataFrame:
        """The log in the form of ``events.csv``."""
        return self.table.copy()


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingLog(EventLog):
    """Clicks on page types. ``page`` is a categorical, and may have pages that nobody viewed."""

    kind = "shopping"
    columns = (*KEYS, "page")

    @classmethod
    def from_arrays(
        cls, pages: Sequence[str], clicks: ArrayLike, lengths: ArrayLike, session_person: ArrayLike
    ) -> Self:
        """Make a log from page numbers [event], and each session's length and person number [session]."""
        return cls.from_columns(lengths, session_person, page=pd.Categorical.from_codes(clicks, list(pages)))

    def outline(self) -> LogOutline:
        return replace(super().outline(), pages=self.pages)

    def describe(self) -> str:
        """Say in a few words how large the log is."""
        return f"{super().describe()}, {counted(len(self.pages), 'page type')}"

    @cached_property
    def pages(self) -> tuple[str, ...]:
        """The names of the page types, in the order that ``clicks`` counts them."""
        return tuple(self.table["page"].cat.categories)

    @cached_property
    def clicks(self) -> IntArray:
        """The page clicked, as a position in ``pages``, indexed [event]."""
        return np.asarray(self.table["page"].array.codes, dtype=np.int64)

    @property
    def paths(self) -> pd.Categorical | None:
        """The path of each event's URL, if the log was read with page rules. Paths can be personal."""
        urls = self.detail("url")
        return None if urls is None else url_paths(pd.Categorical(urls))

    def visits(self) -> IntArray:
        """The number of views, indexed [person, page]."""
        shape = len(self.people), len(self.pages)
        cells = np.repeat(self.session_person, self.lengths) * shape[1] + self.clicks
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def with_pages(self, pages: Sequence[str]) -> Self:
        """Number the pages as ``pages`` does, which must have every page that was viewed."""
        if unknown := set(self.table["page"].unique()).difference(pages):
            raise ValueError(f"The log has the page {min(unknown)!r}, which is not among {list(pages)}.")
        return replace(self, table=self.table.assign(page=self.table["page"].cat.set_categories(list(pages))))


@dataclass(frozen=True, eq=False, repr=False)
class BeliefLog(EventLog):
    """Trials: an action, then the observation that followed it. Both are ``MISSED`` on a missed trial.

    A trial with no feedback has only an action. ``stimulus`` and ``open`` are categoricals: of what was shown, and of
    the numbers of the actions that were on offer, as in ``0 2``.
    """

    kind = "belief"
    columns = (*KEYS, "action", "observation")
    optional = ("stimulus", "open")

    layout: str = ""
    """The standard task that it was read for, if any."""

    def outline(self) -> LogOutline:
        return replace(super().outline(), layout=self.layout)

    @classmethod
    def from_arrays(
        cls,
        actions: ArrayLike,
        observations: ArrayLike,
        lengths: ArrayLike,
        session_person: ArrayLike,
        pay: ArrayLike | None = None,
    ) -> Self:
        """Make a log from symbols and ``pay`` [event], and each session's length and person number [session]."""
        table = numbered_keys(lengths, session_person).assign(action=actions, observation=observations)
        return cls(
            table, details=None if pay is None else pd.DataFrame({"pay": np.asarray(pay, dtype=float)})
        )

    @cached_property
    def actions(self) -> IntArray:
        """Each trial's action, counted from 0, or ``MISSED``."""
        return np.array(self.table["action"], dtype=np.int64)

    @cached_property
    def observations(self) -> IntArray:
        """Each trial's observation, counted from 0, or ``MISSED``."""
        return np.array(self.table["observation"], dtype=np.int64)

    @cached_property
    def pay(self) -> FloatArray:
        """The outcome as a number [event]: the log's own, or else the observation. NaN where there was none."""
        pay, none = self.detail("pay"), (self.actions == MISSED) | (self.observations == MISSED)
        return np.where(none, np.nan, self.observations if pay is None else pay)

    @cached_property
    def closed(self) -> IntArray:
        """For each trial, a number whose bit a is set if action a was not on offer."""
        if "open" not in self.table:
            return np.zeros(len(self), np.int64)
        sets = self.table["open"].array
        return per_cell(sets, [~sum(1 << int(each) for each in text.split()) for text in sets.categories], 0)

    @property
    def shown(self) -> list[str]:
        return [*self.inputs, *self.table.columns.intersection(["stimulus"])]

    def with_inputs(self, names: Sequence[str]) -> Self:
        """Return this log with just these ``inputs``. Any others become labels."""
        if set(names) == set(self.inputs):
            return self
        return replace(
            self, table=self.table.assign(**{name: self.numbers(name) for name in names}), inputs=(*names,)
        )

    def numbers(self, name: str) -> pd.Series:
        """Return the column ``name`` as floats, whatever its case and spacing."""
        if name in self.inputs:
            return self.table[name]
        same = [column for column in (*self.labels, *self.shown) if column_key(column) == column_key(name)]
        if not same:
            raise ValueError(f"The log has no column {name!r}, which a model reads as an input.")
        return pd.Series(numbers_in(pd.Categorical(self.table[same[0]]).rename_categories(str)), name=name)

    @property
    def arms(self) -> int:
        """The number of actions that there were to choose from."""
        return int(
            (self.reader_state and self.reader_state.codings[0].count) or max(self.actions.max() + 1, 2)
        )

    @property
    def binary(self) -> bool:
        """Whether an outcome is just a reward or none. If it is an amount, an observation is a high or low one."""
        if self.reader_state:
            return self.reader_state.codings[1].threshold is None
        return len(np.unique(self.pay[~np.isnan(self.pay)])) <= 2

    def to_frame(self) -> pd.DataFrame:
        symbols = self.table[["action", "observation"]].astype("Int64")
        frame = self.table.assign(**symbols.mask(symbols == MISSED))
        amounts = self.detail("pay") is not None and not (self.reader_state and self.binary)
        return frame.assign(observation=self.pay) if amounts else frame


def _commonest(label: pd.Series, group: IntArray) -> pd.Series:
    """The commonest value of ``label`` in each ``group``, or NaN. A tie goes to the one that came first."""
    counts = label.groupby([group, label.array.codes]).transform("size").to_numpy()
    order = np.argsort(-counts, kind="stable")
    return label.take(order).groupby(group[order]).first().cat.remove_unused_categories()


def numbered_keys(lengths: ArrayLike, session_person: ArrayLike) -> pd.DataFrame:
    """The key columns for people 0, 1, …, with ids padded so that they sort as they are numbered."""
    length, person = np.asarray(lengths, dtype=np.int64), np.asarray(session_person, dtype=np.int32)
    if not len(length) or length.min() < 1:
        raise ValueError("A log needs at least one session, and at least one event in each.")
    session = (np.arange(len(person)) - np.searchsorted(person, person)).astype(np.int32)
    people = int(person.max()) + 1
    width = len(str(people - 1))
    ids = pd.Categorical.from_codes(person, [f"p{p:0{width}}" for p in range(people)])
    names = pd.Categorical.from_codes(session, [str(s) for s in range(session.max() + 1)])
    step = joined_ranges(np.zeros_like(length), length)
    return pd.DataFrame(
        {"person": ids.repeat(length), "session": names.repeat(length), "step": step}, copy=False
    )
