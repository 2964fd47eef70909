"""What a later log needs to know of a fitted one. A saved fit holds this, and no event."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.logs.options import LogOptions

if TYPE_CHECKING:
    from revealed.logs.symbols import Coding


@dataclass(frozen=True)
class ReaderState:
    """What reading a log settled, which a test log must follow."""

    options: LogOptions
    codings: tuple["Coding", ...] = ()
    ends: pd.DataFrame | None = None
    """Each session's ``person``, ``session`` and ``end`` in microseconds, if the log has times."""


@dataclass(frozen=True, eq=False)
class LogOutline:
    """A log's people and sessions. The attributes that ``EventLog`` has too mean the same."""

    sessions: pd.DataFrame
    lengths: IntArray
    last_steps: IntArray
    pages: tuple[str, ...] = ()
    reader_state: ReaderState | None = None

    def outline(self) -> Self:
        return self

    @cached_property
    def people(self) -> pd.Index:
        return self.sessions["person"].cat.categories.rename("person")

    @cached_property
    def session_person(self) -> IntArray:
        return np.asarray(self.sessions["person"].array.codes, dtype=np.int64)

    @cached_property
    def person_offsets(self) -> IntArray:
        return np.searchsorted(self.session_person, np.arange(len(self.people) + 1))

    @cached_property
    def ends(self) -> np.ndarray | None:
        """When each session ends, in microseconds, if the log has times."""
        if self.reader_state is None or self.reader_state.ends is None:
            return None
        names = ["person", "session"]
        ends = self.reader_state.ends.astype(dict.fromkeys(names, str))
        return np.asarray(self.sessions.astype(str).merge(ends, "left", on=names)["end"])

    def stored(self) -> dict[str, Any]:
        """The outline as JSON values and numeric arrays."""
        session = self.sessions["session"].array
        data: dict[str, Any] = {
            "pages": list(self.pages),
            "lengths": self.lengths,
            "last_steps": self.last_steps,
        }
        data |= {"people": self.people.tolist(), "session_person": self.session_person}
        data |= {"session_names": session.categories.tolist(), "session_codes": session.codes}
        if self.reader_state:
            settled = asdict(replace(self.reader_state, ends=None))
            data |= {"precedent": json.dumps(settled, default=str), "ends": self.ends}
        return data

    @classmethod
    def restore(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of ``stored``."""
        from revealed.logs.symbols import Coding  # which loads DuckDB

        person, session = (
            pd.Categorical.from_codes(data[codes], pd.Index(data[names], dtype=str))
            for codes, names in (("session_person", "people"), ("session_codes", "session_names"))
        )
        sessions, reader_state = pd.DataFrame({"person": person, "session": session}), None
        if "precedent" in data:
            settled = json.loads(data["precedent"])
            codings = tuple(
                Coding(**coding | {"names": tuple(coding["names"])}) for coding in settled["codings"]
            )
            ends = None if data["ends"] is None else sessions.assign(end=data["ends"])
            reader_state = ReaderState(LogOptions(**settled["options"]), codings, ends)
        return cls(sessions, data["lengths"], data["last_steps"], tuple(data["pages"]), reader_state)
