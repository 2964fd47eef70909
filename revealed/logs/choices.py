"""The log of a task that is written outside the package: a choice in each row, beside the task's own numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.core.arrays import IntArray
from revealed.logs.assembly import assemble
from revealed.logs.choosing import keep_rows
from revealed.logs.columns import Wanted
from revealed.logs.events import KEYS, MISSED, EventLog
from revealed.logs.keys import Keys
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.reading import _overridden
from revealed.logs.rows import opened_rows
from revealed.logs.sources import Source
from revealed.logs.spelling import as_numbers
from revealed.logs.symbols import Coding
from revealed.logs.timeline import Timeline, for_panel


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceLog(EventLog):
    """Choices in order. ``action`` is a categorical of the task's action names, and NaN where a choice was missed."""

    inputs: tuple[str, ...] = ()
    """The float columns that are the task's own numbers, such as offers and pay. They are no labels."""

    columns: ClassVar[tuple[str, ...]] = (*KEYS, "action")

    @classmethod
    def from_columns(cls, lengths: ArrayLike, session_person: ArrayLike, **columns: Any) -> Self:
        """Make a log from each session's length and person number [session], and ``action`` and inputs [event]."""
        inputs = {name: np.asarray(column, float) for name, column in columns.items() if name != "action"}
        return replace(super().from_columns(lengths, session_person, **columns | inputs), inputs=(*inputs,))

    @property
    def labels(self) -> list[str]:
        """The names of the label columns."""
        return [name for name in super().labels if name not in self.inputs]

    @cached_property
    def actions(self) -> IntArray:
        """Each choice as a position among the task's actions, or ``MISSED``, indexed [event]."""
        return np.asarray(self.table["action"].array.codes, dtype=np.int64)


def read_choice_log(
    source: ChoiceLog | Source,
    options: LogOptions | None = None,
    *,
    actions: Sequence[str],
    inputs: Sequence[str] = (),
    fitted: LogOutline | None = None,
) -> ChoiceLog:
    """Read choices with the columns ``person, session, step, action``, and the task's inputs.

    Args:
        source: A path, a list of paths or a DataFrame. A log is returned as it is.
        options: How to read it, such as other names for the columns.
        actions: The names of the task's actions. The log may give each by its name or by its number.
        inputs: The columns of numbers that the task reads. They may be empty only where a choice was missed.
        fitted: The outline of a fitted log. This one is read as that was, and numbered on from it.
    """
    if isinstance(source, ChoiceLog):
        return source
    state = fitted and fitted.reader_state
    options = _overridden(options or (state.options if state else None), {}, "choice")
    coding = state.codings[0] if state else Coding.of("action", actions)
    numeric = any(name.isdecimal() for name in actions)  # then 1 is a name, and no position
    coding = coding.with_codes(options.action_codes or (actions if numeric else None))
    with opened_rows(
        source, Wanted.for_log(options, "action", test=bool(fitted), inputs=inputs), options
    ) as rows:
        keep_rows(rows, options, bool(fitted))
        keys = Keys.read(rows, options)
        keys.refuse_bad_steps(rows, rows.kept)
        chosen, _, coding = coding.read(rows, rows.kept)
        values: dict[str, Any] = {"action": pd.Categorical.from_codes(chosen, list(actions))}
        for name in inputs:
            cells = rows.text(column := rows.column(name, "The task's inputs"))
            values[name] = np.append(as_numbers(cells.categories), np.nan)[cells.codes]
            rows.refuse(np.isnan(values[name]) & (chosen != MISSED), column, "is not a number")
            rows.others.pop(column, None)
        for role, gap in keys.gaps().items():
            rows.refuse(gap & (chosen != MISSED), role, "leaves this choice without a place in the log")
            rows.leave_out(gap, f"no {role} and no action", role)
        options = options if fitted else for_panel(rows, keys, options)
        account = {"actions": coding.account(), "missed_trials": int((chosen[rows.kept] == MISSED).sum())}
        timeline, state = Timeline.of(rows, keys, options), ReaderState(options, (coding,))
        return replace(
            assemble(ChoiceLog, rows, timeline, state, fitted, values, {}, account), inputs=(*inputs,)
        )
