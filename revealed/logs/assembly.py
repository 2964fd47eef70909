"""From ordered rows to a log."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from revealed.logs.continuation import Log, continued_sessions
from revealed.logs.labels import label_columns
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.rows import Rows
from revealed.logs.timeline import Timeline


def assemble(
    kind: type[Log],
    rows: Rows,
    timeline: Timeline,
    reader_state: ReaderState,
    fitted: LogOutline | None,
    values: Mapping[str, Any],
    details: Mapping[str, Any],
    account: Mapping[str, Any],
) -> Log:
    """Make the log, with ``values`` [row] and ``details`` [event]. It is numbered on from ``fitted``, if given."""
    sessions, keys = timeline.sessions(), timeline.keys
    if keys.time:
        sessions = sessions.assign(**timeline.spans)
        reader_state = replace(
            reader_state, options=replace(reader_state.options, dates=keys.time.dates), ends=sessions
        )
    if fitted:
        idle = reader_state.options.idle_minutes * 60e6 if keys.time and keys.session is None else None
        sessions = continued_sessions(sessions, fitted, idle)
    columns = {name: column[timeline.order] for name, column in values.items()}
    labels, varied = label_columns(rows, timeline.order, (*kind.columns, *kind.optional))
    source = {**rows.account(), "order": timeline.basis}
    if keys.moments is not None:
        times = pd.to_datetime(keys.moments[timeline.order].round(), unit="us")
        details = {**details, "time": times}
        if times.notna().any():
            source["dates"] = f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M} UTC"
    source |= {**account, **({"columns_not_kept": varied} if varied else {})}
    table = pd.DataFrame({**timeline.table(sessions), **columns, **labels}, copy=False)
    return kind(table, source, reader_state, pd.DataFrame(details, copy=False) if details else None)
