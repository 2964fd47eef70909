"""The log of people who move through a finite MDP: a state in each row, and perhaps an action and a goal."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import pandas as pd

from revealed.logs.events import KEYS, EventLog
from revealed.logs.keys import read_ids, read_keys, refuse_gaps
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline
from revealed.logs.pipeline import Reader, takes_log_options
from revealed.logs.rows import Rows
from revealed.logs.sources import Source
from revealed.logs.spelling import one_spelling
from revealed.logs.timeline import ordered_events, repeats


@dataclass(frozen=True, eq=False, repr=False)
class PlanningLog(EventLog):
    """States in order. ``state``, and ``action`` and ``goal`` where present, are categoricals of text."""

    page_types: tuple[str, ...] = ()
    """Those of the clicks that the log was made from, if it was."""

    kind = "planning"
    columns = (*KEYS, "state")
    optional = ("action", "goal")

    def outline(self) -> LogOutline:
        return replace(super().outline(), pages=self.page_types)


class StateReader(Reader[PlanningLog]):
    """Each row is a visit to a state, and none may be lost."""

    log_type = PlanningLog
    own_options: ClassVar = {"merge_repeats"}

    def from_rows(self, rows: Rows) -> PlanningLog:
        own = pd.DataFrame(
            {role: read_ids(rows, role) for role in ("state", "action", "goal") if role in rows.roles}
        )
        refuse_gaps(rows, "state", own["state"].isna())
        events = ordered_events(rows, read_keys(rows, needed=True))
        own = own.loc[events.index]
        if rows.options.merge_repeats:  # keep a run's first row, with the last action and goal of the run
            again = repeats(events, one_spelling(own["state"].array).codes)
            own = own.groupby((~again).cumsum()).transform("last").assign(state=own["state"])[~again]
            rows.leave_out(events.index[again], "the same state as the row before")
            events = events[~again]
        return self.assembled(
            rows, events, {role: own[role].array.remove_unused_categories() for role in own}, {}
        )


@takes_log_options
def read_planning_log(
    source: PlanningLog | Source, options: LogOptions | None = None, **keywords: Any
) -> PlanningLog:
    """Read states with the columns ``person, session, step, state``, and perhaps ``action`` and ``goal``.

    The log is checked against a task when it is fitted. A log is returned as it is.
    """
    return StateReader().read(source, options, keywords)
