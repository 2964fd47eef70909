"""What a later log needs to know of a fitted one. A saved fit holds this, and no event."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.core.storable import storable
from revealed.logs.options import LogOptions

if TYPE_CHECKING:
    from revealed.logs.symbols import Coding


@storable()
@dataclass(frozen=True)
class ReaderState:
    """What reading a log settled, which a test log must follow."""

    options: LogOptions
    codings: tuple["Coding", ...] = ()
    ends: pd.DataFrame | None = None
    """Each session's ``person``, ``session`` and ``end`` in microseconds, if the log has times."""


@storable()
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
