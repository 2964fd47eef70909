"""A test log and the sessions of the fitted log that it continues."""

from typing import TypeVar

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, IntArray
from revealed.logs.events import KEYS, EventLog
from revealed.logs.outline import LogOutline

Log = TypeVar("Log", bound=EventLog)


def shared_sessions(log: EventLog, fitted: LogOutline) -> tuple[IntArray, BoolArray]:
    """Return each session's place in ``fitted``, or -1, and whether it starts before it ends there."""
    known = np.flatnonzero(np.isin(fitted.session_person, fitted.people.get_indexer(log.people)))
    theirs, ours = (
        pd.MultiIndex.from_frame(ids.astype(str)) for ids in (fitted.sessions.iloc[known], log.sessions)
    )
    places = np.append(known, -1)[theirs.get_indexer(ours)]
    first_steps = log.table["step"].to_numpy()[log.offsets[:-1]]
    return places, (places >= 0) & (first_steps <= fitted.last_steps[places])


def continued_from(test: EventLog, earlier: EventLog | LogOutline) -> IntArray:
    """Return the session of ``earlier`` that each session of ``test`` continues, or -1.

    A session that is in both, and does not start in ``test`` after it ends in ``earlier``, is refused.
    """
    origin, overlap = shared_sessions(test, earlier.outline())
    if overlap.any():
        person, name, step = test.table[list(KEYS)].iloc[test.offsets[overlap.argmax()]]
        raise ValueError(
            f"Session {name!r} of {person!r} is in both logs, but its step {step} in the test log does not "
            "come after its last step in the fitted log. Continue the steps, or rename the session."
        )
    return origin


def continued_sessions(sessions: pd.DataFrame, fitted: LogOutline, idle: float | None) -> pd.DataFrame:
    """Number a test log's ``sessions`` on from those of ``fitted``, and give each its ``next_step``.

    ``sessions`` has each session's first event, as ``ordered_events`` gives it. With ``idle``, in microseconds,
    they were told apart by pauses that long. One that starts sooner after the end of the person's fitted
    sessions continues the last of them, and the others get numbers that ``fitted`` has not used.
    """
    names = list(KEYS[:2])
    ends = np.nan if fitted.ends is None else fitted.ends
    earlier = fitted.sessions.astype(str).assign(next_step=fitted.last_steps + 1, end=ends)
    ours = sessions[names].astype(str)
    if idle is not None:
        last = earlier.sort_values("end").drop_duplicates("person", keep="last").set_index("person")
        last = last.reindex(ours["person"]).reset_index()
        continues = (sessions["start"] - last["end"]).between(0, idle, inclusive="left")
        numbers = pd.to_numeric(earlier["session"].where(earlier["session"].str.fullmatch("[0-9]{1,15}")))
        used = ours["person"].map(numbers.groupby(earlier["person"]).max()).fillna(-1).astype(np.int64)
        fresh = used + (~continues).groupby(ours["person"]).cumsum()
        ours["session"] = last["session"].where(continues, fresh.astype(str))
        sessions = sessions.assign(session=pd.Categorical(ours["session"], ours["session"].unique()))
    shared = ours.merge(earlier, "left", on=names)
    if "time" in sessions and (early := sessions["start"] < shared["end"]).any():
        person, name = ours.iloc[int(early.argmax())]
        raise ValueError(
            f"Session {name!r} of {person!r} is in both logs, but starts in the test log before it ends in "
            "the fitted log. Split the session at one time, or rename it."
        )
    return sessions.assign(next_step=shared["next_step"].fillna(0).astype(np.int64))


def check_session_order(log: EventLog, fitted: LogOutline | None = None) -> None:
    """Refuse sessions that may not follow one another, or those of ``fitted``, as carry-over takes them to.

    Without dates they are in the order of their names, which puts post before pre. So the names must have numbers.
    """
    sessions = log.outline()
    parts = [each.sessions.astype(str).assign(end=each.ends) for each in (fitted, sessions) if each]
    table = pd.concat(parts).drop_duplicates(list(KEYS[:2]), keep="last").sort_values("person", kind="stable")
    numbers = pd.to_numeric(table["session"].str.replace(r"\D", "", regex=True), errors="coerce")
    order = table["end"].astype(float) if log.dates and table["end"].notna().all() else numbers
    if (wrong := np.asarray(table["person"].duplicated() & ~(order.diff() > 0))).any():
        (person, one, _), (_, other, _) = table.to_numpy()[wrong.argmax() - 1 :][:2]
        raise ValueError(
            f"carry_over needs sessions in their order, and for {person!r} nothing shows that {other!r} follows "
            f"{one!r}. Number them in turn, or add a column of times."
        )
