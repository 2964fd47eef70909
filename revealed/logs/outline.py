"""What a later log needs to know of a fitted one. A saved fit holds this, and no event."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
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


class SessionIndex:
    """Whose each session is, in a log or in its outline."""

    sessions: Any
    """The ``person`` and ``session`` ids, one row per session."""

    @cached_property
    def people(self) -> pd.Index:
        """The people's ids, in the order in which every per-person array has them."""
        return self.sessions["person"].cat.categories.rename("person")

    @cached_property
    def session_person(self) -> IntArray:
        """Whose each session is, as a position in ``people``, indexed [session]."""
        return np.asarray(self.sessions["person"].array.codes, np.int64)

    @cached_property
    def person_offsets(self) -> IntArray:
        """Person ``p`` has the sessions from ``person_offsets[p]`` up to ``person_offsets[p + 1]``."""
        return np.searchsorted(self.session_person, np.arange(len(self.people) + 1))


@storable()
@dataclass(frozen=True, eq=False)
class LogOutline(SessionIndex):
    """A log's people and sessions. The attributes that a log has too mean the same. Arrays are indexed [session]."""

    sessions: pd.DataFrame
    lengths: IntArray
    last_steps: IntArray
    pages: tuple[str, ...] = ()
    reader_state: ReaderState | None = None
    ends: FloatArray | None = None
    """When each session ends, in microseconds, if times order the log."""
    kind: str = ""
    inputs: tuple[str, ...] = ()
    layout: str = ""

    def outline(self) -> Self:
        return self
