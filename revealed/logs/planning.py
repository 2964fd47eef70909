"""The log of people who move through a finite MDP: a state in each row, and perhaps an action and a goal."""

from dataclasses import dataclass, replace
from typing import ClassVar

from revealed.logs.events import KEYS, EventLog
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline
from revealed.logs.reading import read_events
from revealed.logs.sources import Source


@dataclass(frozen=True, eq=False, repr=False)
class PlanningLog(EventLog):
    """States in order. ``state``, and ``action`` and ``goal`` where present, are categoricals of text."""

    page_types: tuple[str, ...] = ()
    """Those of the clicks that the log was made from, if it was."""

    columns: ClassVar[tuple[str, ...]] = (*KEYS, "state")
    optional: ClassVar[tuple[str, ...]] = ("action", "goal")

    def outline(self) -> LogOutline:
        return replace(super().outline(), pages=self.page_types)


def read_planning_log(source: PlanningLog | Source, options: LogOptions | None = None) -> PlanningLog:
    """Read a log of states. It is checked against a task when it is fitted.

    Args:
        source: One file or several, or a DataFrame, with ``person, session, step, state``, and perhaps
            ``action`` and ``goal``. A log is returned as it is.
        options: How to read it, such as other names for the columns.
    """
    if isinstance(source, PlanningLog):
        return source
    return read_events(PlanningLog, source, options, required=("state",), optional=PlanningLog.optional)
