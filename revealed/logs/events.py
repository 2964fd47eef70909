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
from numpy.typing import ArrayLike, NDArray

from revealed.core.arrays import IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.outline import LogOutline
from revealed.logs.spelling import MISSED as MISSED
from revealed.logs.spelling import folded as folded
from revealed.logs.spelling import one_spelling
from revealed.logs.urls import url_paths

Integers = NDArray[np.int64]


KEYS = ("person", "session", "step")
_PERIODS = {"day": "D", "week": "W", "month": "M"}


def counted(count: int, one: str, many: str = "") -> str:
    """A count with its noun, as in 1 session and 1,200 sessions."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """What shopping logs and belief logs share: people, their sessions, and labels."""

    table: pd.DataFrame
    source: Mapping[str, Any] = field(default_factory=dict)
    """How the log was read: rows read, used and left out. Empty for a simulated log."""
    reader_state: Any = None
    """What reading the log settled, for ``read_test_log`` to follow."""
    details: pd.DataFrame | None = None
    """What else is known of each event, such as its ``time`` or ``pay``. It is no label, and is never written."""

    columns: ClassVar[tuple[str, ...]] = KEYS
    optional: ClassVar[tuple[str, ...]] = ()
    """Columns that a log of this kind may have, and that are no labels."""

    def __post_init__(self) -> None:
        missing = [name for name in self.columns if name not in self.table]
        if missing:
            raise ValueError(f"The log has no column {missing[0]!r}; it needs {', '.join(self.columns)}.")
        if self.table.empty:
            raise ValueError("The log is empty: it has no events.")
        if not all(isinstance(self.table[name].dtype, pd.CategoricalDtype) for name in KEYS[:2]):
            raise ValueError("Make a log from a DataFrame with read_shopping_log or read_belief_log.")
        if self.details is not None and len(self.details) != len(self.table):
            raise ValueError(
                "A log's details must have one row for each event. Use select() to keep some events."
            )
        person = self.table["person"].array.codes
        if (person[1:] < person[:-1]).any():
            raise ValueError("A log's rows must be ordered by person; the readers do this for you.")

    @classmethod
    def from_columns(cls, lengths: ArrayLike, session_person: ArrayLike, **columns: Any) -> Self:
        """Make a log from each session's length and person number [session], and its columns [event]."""
        return cls(_numbered_keys(lengths, session_person).assign(**columns))

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe()}>"

    def describe(self) -> str:
        people = counted(len(self.people), "person", "people")
        return f"{people}, {counted(len(self.lengths), 'session')}, {counted(len(self), 'event')}"

    @cached_property
    def people(self) -> pd.Index:
        """The people's ids, in the order in which every per-person array has them."""
        return self.table["person"].cat.categories.rename("person")

    @cached_property
    def offsets(self) -> Integers:
        """Session ``s`` is the rows from ``offsets[s]`` up to ``offsets[s + 1]``."""
        person, session = self.table["person"].array.codes, self.table["session"].array.codes
        starts = np.flatnonzero((person[1:] != person[:-1]) | (session[1:] != session[:-1])) + 1
        return np.concatenate([[0], starts, [len(self)]])

    @cached_property
    def lengths(self) -> Integers:
        """The number of events, indexed [session]."""
        return np.diff(self.offsets)

    @cached_property
    def session_person(self) -> Integers:
        """Whose each session is, as a position in ``people``, indexed [session]."""
        return np.asarray(self.table["person"].array.codes[self.offsets[:-1]], dtype=np.int64)

    @cached_property
    def person_offsets(self) -> Integers:
        """Person ``p`` has the sessions from ``person_offsets[p]`` up to ``person_offsets[p + 1]``."""
        return np.searchsorted(self.session_person, np.arange(len(self.people) + 1))

    @property
    def positions(self) -> Integers:
        """How many events of its session come before each event, indexed [event]."""
        return np.arange(len(self)) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def sessions(self) -> pd.DataFrame:
        """The ``person`` and ``session`` ids, one row per session."""
        return self.table[["person", "session"]].iloc[self.offsets[:-1]].reset_index(drop=True)

    @property
    def labels(self) -> list[str]:
        """The names of the label columns."""
        return [name for name in self.table if name not in (*self.columns, *self.optional)]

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
        for label in sorted(self.labels, key=lambda label: label != name):
            if folded(label) == folded(name):
                return label
        if folded(name) in map(folded, self.source.get("columns_not_kept", ())):
            raise ValueError(f"The column {name!r} has too many different values to be a label.")
        known = ", ".join(map(repr, self.labels)) or "none"
        raise ValueError(f"The log has no label column {name!r}. Its label columns: {known}.")

    def session_labels(self, name: str) -> pd.Series:
        """Each session's commonest value of a label, indexed [session]; NaN where it has none.

        A tie goes to the value that came first. The categories are sorted. In a log with dates, ``day``,
        ``week`` and ``month`` are labels too: those in which the session starts. So is the session's own name.
        """
        label = self._label(name)
        return _commonest(label, np.repeat(np.arange(len(self.lengths)), self.lengths), len(self.lengths))

    def person_labels(self, name: str) -> pd.Series:
        """The value that most of each person's sessions have, indexed by ``people``; NaN where none has one."""
        sessions = self.session_labels(name)
        return _commonest(sessions, self.session_person, len(self.people)).set_axis(self.people)

    def label_changes(self, name: str) -> tuple[int, int]:
        """Within how many people, and within how many sessions, a label has more than one value."""
        label = self._label(name)
        session = np.repeat(np.arange(len(self.lengths)), self.lengths)
        people, sessions = (
            label.groupby(key).nunique() > 1 for key in (self.session_person[session], session)
        )
        return int(people.sum()), int(sessions.sum())

    def _label(self, name: str) -> pd.Series:
        """A label as a categorical of text, indexed [event], even if it was added to ``table`` by hand."""
        period, times = _PERIODS.get(folded(name)), self.detail("time")
        if period and times is not None and folded(name) not in map(folded, self.labels):
            starts = pd.Categorical(times.iloc[self.offsets[:-1]].dt.to_period(period).dt.start_time)
            days = starts.rename_categories(
                starts.categories.strftime("%Y-%m" if period == "M" else "%Y-%m-%d")
            )
            return pd.Series(days.repeat(self.lengths), name=folded(name))
        sessions = "session", (self.reader_state and self.reader_state.options.session_column) or "session"
        if folded(name) in set(map(folded, sessions)) - set(map(folded, self.labels)):
            values = pd.Categorical(self.table["session"])
        else:
            values = pd.Categorical(self.table[name := self.label_named(name)])
        return pd.Series(one_spelling(values.rename_categories(str)), name=name)

    def select(self, events: ArrayLike) -> Self:
        """Keep the events where the mask ``events`` is true. People left without any are dropped."""
        mask = np.asarray(events, dtype=bool)
        table = self.table[mask].reset_index(drop=True)
        details = None if self.details is None else self.details[mask].reset_index(drop=True)
        table["person"] = table["person"].cat.remove_unused_categories()
        return replace(self, table=table, source={}, details=details)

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
            table=_numbered_keys(lengths, owners).assign(**own.reset_index(drop=True)),
            source={},
            reader_state=self.reader_state and replace(self.reader_state, ends=None),
            details=None if pay is None else pay.iloc[events].reset_index(drop=True).to_frame(),
        )

    def outline(self) -> LogOutline:
        """What is needed to read a later log as a test of this one."""
        last_steps = self.table["step"].to_numpy()[self.offsets[1:] - 1]
        return LogOutline(self.sessions, self.lengths, last_steps, reader_state=self.reader_state)

    def to_frame(self) -> pd.DataFrame:
        """The log in the form of ``events.csv``."""
        return self.table.copy()


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingLog(EventLog):
    """Clicks on page types. ``page`` is a categorical, and may have pages that nobody viewed."""

    columns: ClassVar[tuple[str, ...]] = (*KEYS, "page")

    @classmethod
    def from_arrays(
        cls, pages: Sequence[str], clicks: ArrayLike, lengths: ArrayLike, session_person: ArrayLike
    ) -> Self:
        """Make a log from page numbers [event], and each session's length and person number [session]."""
        table = _numbered_keys(lengths, session_person)
        table["page"] = pd.Categorical.from_codes(clicks, list(pages))
        return cls(table)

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
    def clicks(self) -> Integers:
        """The page clicked, as a position in ``pages``, indexed [event]."""
        return np.asarray(self.table["page"].array.codes, dtype=np.int64)

    @property
    def paths(self) -> pd.Categorical | None:
        """The path of each event's URL, if the log was read with page rules. Paths can be personal."""
        urls = self.detail("url")
        return None if urls is None else url_paths(pd.Categorical(urls))

    def visits(self) -> Integers:
        """The number of views, indexed [person, page]."""
        shape = len(self.people), len(self.pages)
        cells = np.repeat(self.session_person, self.lengths) * shape[1] + self.clicks
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def with_pages(self, pages: Sequence[str]) -> Self:
        """Number the pages as ``pages`` does, which must have every page that was viewed."""
        unknown = sorted(set(self.table["page"].unique()) - set(pages))
        if unknown:
            raise ValueError(f"The log has the page {unknown[0]!r}, which is not among {list(pages)}.")
        return replace(self, table=self.table.assign(page=self.table["page"].cat.set_categories(list(pages))))


@dataclass(frozen=True, eq=False, repr=False)
class BeliefLog(EventLog):
    """Trials: an action, then the observation that followed it. Both are ``MISSED`` on a missed trial."""

    columns: ClassVar[tuple[str, ...]] = (*KEYS, "action", "observation")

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
        table = _numbered_keys(lengths, session_person).assign(action=actions, observation=observations)
        return cls(
            table, details=None if pay is None else pd.DataFrame({"pay": np.asarray(pay, dtype=float)})
        )

    @cached_property
    def actions(self) -> Integers:
        """Each trial's action, counted from 0, or ``MISSED``."""
        return np.array(self.table["action"], dtype=np.int64)

    @cached_property
    def observations(self) -> Integers:
        """Each trial's observation, counted from 0, or ``MISSED``."""
        return np.array(self.table["observation"], dtype=np.int64)

    @cached_property
    def pay(self) -> NDArray[np.float64]:
        """The outcome as a number [event]: the log's own, or else the observation. NaN on a missed trial."""
        pay = self.detail("pay")
        return np.where(self.actions == MISSED, np.nan, self.observations if pay is None else pay)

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
        return len(np.unique(self.pay[self.actions != MISSED])) <= 2

    def to_frame(self) -> pd.DataFrame:
        symbols = self.table[["action", "observation"]].astype("Int64")
        frame = self.table.assign(**symbols.mask(symbols == MISSED))
        amounts = self.detail("pay") is not None and not (self.reader_state and self.binary)
        return frame.assign(observation=self.pay) if amounts else frame


def _commonest(label: pd.Series, group: Integers, groups: int) -> pd.Series:
    """The commonest value of ``label`` in each group. A tie goes to the one that came first."""
    pairs = pd.DataFrame({"group": group, "code": label.array.codes})[label.notna().to_numpy()]
    counts = pairs.groupby(["group", "code"], sort=False).size().sort_values(ascending=False, kind="stable")
    best = counts.index.to_frame(index=False).drop_duplicates("group")
    codes = np.full(groups, -1)
    codes[best["group"]] = best["code"]
    values = pd.Categorical.from_codes(codes, label.array.categories)
    return pd.Series(values.remove_unused_categories(), name=label.name)


def _numbered_keys(lengths: ArrayLike, session_person: ArrayLike) -> pd.DataFrame:
    """The key columns for people 0, 1, …, with ids padded so that they sort as they are numbered."""
    length, person = np.asarray(lengths, dtype=np.int64), np.asarray(session_person, dtype=np.int32)
    if not len(length) or length.min() < 1:
        raise ValueError("A log needs at least one session, and at least one event in each.")
    session = (np.arange(len(person)) - np.searchsorted(person, person)).astype(np.int32)
    people = int(person.max()) + 1
    width = len(str(people - 1))
    ids = pd.Categorical.from_codes(person, [f"p{p:0{width}}" for p in range(people)])
    names = pd.Categorical.from_codes(session, [str(s) for s in range(session.max() + 1)])
    step = np.arange(length.sum()) - np.repeat(np.cumsum(length) - length, length)
    return pd.DataFrame(
        {"person": ids.repeat(length), "session": names.repeat(length), "step": step}, copy=False
    )
