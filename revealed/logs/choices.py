"""The log of a task that is written outside the package: a choice in each row, beside the task's own numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.core.arrays import IntArray
from revealed.logs.events import KEYS, MISSED, EventLog
from revealed.logs.keys import read_keys
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.pipeline import Reader, takes_log_options
from revealed.logs.rows import Rows
from revealed.logs.sources import Source
from revealed.logs.symbols import Coding, check_counting
from revealed.logs.timeline import ordered_events


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceLog(EventLog):
    """Choices in order. ``action`` is a categorical of the task's action names, and NaN where a choice was missed.

    As in every log, ``table`` has one row per event, ``details`` what else is known of each, ``source`` an account
    of the rows that were read, and ``reader_state`` what reading them settled. ``inputs`` names the task's own numbers.
    """

    kind = "choice"
    columns = (*KEYS, "action")

    @classmethod
    def from_columns(cls, lengths: ArrayLike, session_person: ArrayLike, **columns: Any) -> Self:
        """Make a log from each session's length and person number [session], and ``action`` and inputs [event]."""
        inputs = {name: np.asarray(column, float) for name, column in columns.items() if name != "action"}
        return replace(super().from_columns(lengths, session_person, **columns | inputs), inputs=(*inputs,))

    @cached_property
    def actions(self) -> IntArray:
        """Each choice as a position among the task's actions, or ``MISSED``, indexed [event]."""
        return np.asarray(self.table["action"].array.codes, dtype=np.int64)

    def outline(self) -> LogOutline:
        """What is needed to read a later log as a test of this one, even if this one was simulated."""
        state = self.reader_state or ReaderState(
            LogOptions(), (_coding(self.table["action"].cat.categories),)
        )
        return replace(super().outline(), reader_state=state)


class ChoiceReader(Reader[ChoiceLog]):
    """Each row is a choice. One with no action is missed, and keeps its place."""

    log_type = ChoiceLog
    own_options: ClassVar = {"action_codes"}

    def from_rows(self, rows: Rows) -> ChoiceLog:
        actions, _, coding = self.codings[0].read(rows, rows.kept)
        self.codings, acted = (coding,), actions != MISSED
        check_counting(rows, coding)
        values = {
            "action": pd.Categorical.from_codes(actions, coding.names),
            **self.read_inputs(rows, acted, True),
        }
        events = ordered_events(rows, read_keys(rows, needed=acted))
        rows.findings |= {"actions": coding.account(), "missed_trials": int((rows.kept & ~acted).sum())}
        return self.assembled(
            rows, events, {name: column[events.index] for name, column in values.items()}, {}
        )


@takes_log_options
def read_choice_log(
    source: ChoiceLog | Source,
    options: LogOptions | None = None,
    *,
    actions: Sequence[str],
    inputs: Sequence[str] = (),
    fitted: LogOutline | None = None,
    **keywords: Any,
) -> ChoiceLog:
    """Read choices with the columns ``person, session, step, action``, and the task's inputs.

    The log may give an action by its name or by its number. With ``fitted``, it is read as that log was, and
    numbered on from it. A log is returned as it is.
    """
    return ChoiceReader(fitted, (_coding(actions),), tuple(inputs)).read(source, options, keywords)


def _coding(actions: Sequence[str]) -> Coding:
    """Where actions are called 1, 2 and so on, a number is a name and no position."""
    return Coding.of("action", actions).with_codes(actions if any(map(str.isdecimal, actions)) else None)
