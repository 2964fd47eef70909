"""A test log joined to the history that it continues."""

from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.events import KEYS, EventLog

Log = TypeVar("Log", bound=EventLog)


def with_history(test: Log, earlier: Log) -> tuple[Log, NDArray[np.bool_]]:
    """Put the events of ``earlier`` before the sessions of ``test`` that continue them.

    Returns the joined log, and a mask [event] that picks the events of ``test`` from it, in their order.
    Shopping logs must number their pages alike (``ShoppingLog.with_pages``).
    """
    ours, theirs = (pd.MultiIndex.from_frame(log.sessions.astype(str)) for log in (test, earlier))
    continued = np.repeat(ours.get_indexer(theirs), earlier.lengths)
    history = earlier.table.loc[continued >= 0, list(test.columns)]
    for key in KEYS[:2]:
        history[key] = history[key].cat.set_categories(test.table[key].cat.categories)
    session = np.concatenate([continued[continued >= 0], np.repeat(np.arange(len(ours)), test.lengths)])
    order = np.argsort(session, kind="stable")
    table = pd.concat([history, test.table[list(test.columns)]]).iloc[order].reset_index(drop=True)
    joined = type(test)(table)
    overlap = (np.diff(table["step"], prepend=0) <= 0) & (joined.positions > 0)
    if overlap.any():
        person, name, step = table[list(KEYS)].iloc[int(overlap.argmax())]
        raise ValueError(
            f"Session {name!r} of {person!r} is in both logs, but its step {step} in the test log does not "
            "come after its last step in the fitted log. Continue the steps, or rename the session."
        )
    return joined, order >= len(history)
