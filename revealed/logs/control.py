"""The log of people in an environment whose moves are unknown: a state, an action and its features in each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.components import read_components, read_flags
from revealed.logs.events import KEYS, EventLog, numbered_keys
from revealed.logs.keys import by_session, read_keys, refuse_gaps
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.pipeline import Reader, takes_log_options
from revealed.logs.rows import Rows
from revealed.logs.sources import Source
from revealed.logs.spelling import MISSING, as_numbers, code, one_spelling, per_cell
from revealed.logs.symbols import Coding
from revealed.logs.timeline import ordered_events

MAX_ACTIONS = 64


@dataclass(frozen=True, eq=False, repr=False)
class ControlLog(EventLog):
    """Steps in order. ``action`` is a categorical of action names, and ``terminated`` is true where an episode ended.

    The ``inputs`` are the columns ``state_*``, as seen before the action, and ``feature_*``, which the step brought.
    As in every log, ``table`` has one row per event, ``details`` what else is known of each, ``source`` an account
    of the rows that were read, and ``reader_state`` what reading them settled.
    """

    stride: int = 1
    """How far the step numbers usually rise from one row to the next."""

    kind = "control"
    columns = (*KEYS, "action")
    optional = ("terminated",)

    @classmethod
    def from_arrays(
        cls,
        lengths: ArrayLike,
        session_person: ArrayLike,
        *,
        states: ArrayLike,
        actions: ArrayLike,
        features: ArrayLike,
        terminated: ArrayLike,
        state_names: Sequence[str],
        terms: Sequence[str],
        action_names: Sequence[str],
        keys: pd.DataFrame | None = None,
    ) -> Self:
        """Make a log from each session's length and person number [session], and arrays like the properties.

        ``keys``, a table of each event's ``person, session, step``, takes the place of the first two.
        """
        inputs = (*(f"state_{name}" for name in state_names), *(f"feature_{term}" for term in terms))
        numbers = pd.DataFrame(np.column_stack([states, features]), columns=inputs, dtype=float)
        own = (numbered_keys(lengths, session_person) if keys is None else keys).assign(
            action=pd.Categorical.from_codes(actions, list(action_names)),
            terminated=np.asarray(terminated, bool),
        )
        if len(numbers) != len(own):
            raise ValueError(f"There are {len(numbers):,} states for {len(own):,} actions.")
        log = cls(pd.concat([own, numbers], axis=1), inputs=inputs)
        for event, column in np.argwhere(~np.isfinite(numbers))[:1]:
            raise ValueError(f"{log.place(event)} has {numbers.iat[event, column]} as its {inputs[column]}.")
        return log

    @property
    def state_names(self) -> tuple[str, ...]:
        """The state's components: the columns ``state_*`` without the prefix."""
        return tuple(name.removeprefix("state_") for name in self.inputs if name.startswith("state_"))

    @property
    def terms(self) -> tuple[str, ...]:
        """The reward's terms: the columns ``feature_*`` without the prefix."""
        return tuple(name.removeprefix("feature_") for name in self.inputs if name.startswith("feature_"))

    @property
    def action_names(self) -> tuple[str, ...]:
        """The actions, in the order that ``actions`` counts them. Some may be unused."""
        return tuple(self.table["action"].cat.categories)

    @cached_property
    def states(self) -> FloatArray:
        """The state before the action, indexed [event, component]."""
        return np.column_stack([self.table[f"state_{name}"] for name in self.state_names])

    @cached_property
    def features(self) -> FloatArray:
        """What the step brought, indexed [event, term]."""
        return np.column_stack([self.table[f"feature_{term}"] for term in self.terms])

    @cached_property
    def actions(self) -> IntArray:
        """Each action as a position in ``action_names``, indexed [event]."""
        return np.array(self.table["action"].array.codes, np.int64)

    @cached_property
    def terminated(self) -> BoolArray:
        """Whether the step ended its episode, so that no reward follows, indexed [event]."""
        return np.array(self.table["terminated"], bool)

    @cached_property
    def following(self) -> IntArray:
        """The row that has the next state [event]: -1 at the end of a session, and where the step numbers skip."""
        skips = np.append(np.diff(self.table["step"]) > 1.5 * self.stride, True)
        skips[self.offsets[1:] - 1] = True
        return np.where(skips | self.terminated, -1, np.arange(1, len(self) + 1))

    def regrouped(self, sessions: IntArray, owners: IntArray) -> Self:
        """As for any log, but the step numbers keep their gaps."""
        log, steps = super().regrouped(sessions, owners), self.table["step"].to_numpy()
        starts = self.offsets[sessions]
        steps = steps[joined_ranges(starts, log.lengths)] - steps[starts].repeat(log.lengths)
        return replace(log, table=log.table.assign(step=steps))

    def outline(self) -> LogOutline:
        """What is needed to read a later log as a test of this one, even if this one was simulated."""
        state = self.reader_state or ReaderState(LogOptions(), (_coding(self.action_names),))
        return replace(super().outline(), reader_state=state)

    def to_frame(self) -> pd.DataFrame:
        """The log in the form of ``events.csv``."""
        return self.table.astype({"terminated": np.int64})


class StepReader(Reader[ControlLog]):
    """Each row is a step. A session's last row may have only the final state."""

    log_type = ControlLog
    own_options: ClassVar = {"action_codes", "state_columns", "feature_columns"}
    usual_names: ClassVar = {"session": ("episode", "episode_id"), "step": ("timestep",)}

    def from_rows(self, rows: Rows) -> ControlLog:
        cells = rows.text("action", literally=any(name in MISSING for name in self.codings[0].names))
        acted, actions = cells.notna(), self._actions(rows, cells)
        keys = read_keys(rows, needed=acted)
        events = ordered_events(rows, keys)
        order, last = events.index, np.roll(events["first"], -1)
        final = last & ~acted[order]
        refuse_gaps(rows, "action", order[~last & ~acted[order]])
        terminated = _terminated(rows, order, last | np.roll(final, -1))
        keys = keys.assign(lost=acted & (sum(rows.filtered.values()) > 0))[acted | rows.kept]
        rows.leave_out(order[final], "only a final state", "")

        inputs = read_components(rows, order, self.inputs)
        self.inputs = (*inputs,)
        log = self.assembled(rows, events, {"action": actions[order], "terminated": terminated, **inputs}, {})
        log = _with_gaps(log, keys, order)
        if final.any():
            terminated = terminated | np.append(terminated & final, False)[log.following]
            log = replace(log, table=log.table.assign(terminated=terminated)).select(~final)
        if gaps := (log.following < 0).sum() - len(log.lengths):
            rows.notes.append(f"Rows whose next state is unknown, as steps are missing after them: {gaps:,}.")
        return replace(log, source=rows.account())

    def checked(self, log: ControlLog) -> ControlLog:
        """A log with other actions or columns than those asked for is read again."""
        if self.codings[0].names in ((), log.action_names) and self.inputs in ((), log.inputs):
            return log
        return replace(self.read(log.to_frame(), LogOptions(), {}), details=log.details, stride=log.stride)

    def _actions(self, rows: Rows, cells: pd.Categorical) -> pd.Categorical:
        """Each row's action. Unless they were given, the actions are those of the rows in use."""
        used = cells[rows.kept].dropna().remove_unused_categories()
        values = np.unique(as_numbers(used.categories))
        if (values % 1 > 0).any() and len(values) > min(MAX_ACTIONS, max(10, len(used) / 2)):
            raise ValueError(
                f"{rows.name}: the actions are continuous, with {len(values):,} different numbers in the column "
                f"{rows.roles['action']!r}. Only discrete actions can be fitted: put them into a few bins."
            )
        (coding,) = self.codings
        if not coding.names:
            names = tuple(coding.numbers) or _action_names(rows, used)
            coding = Coding("action", len(names), names, numbers=_places(names))
            self.codings = (coding,)
        codes = per_cell(cells, [coding.numbers.get(code(name), -1) for name in cells.categories], -1)
        problem = f"is not one of the actions ({', '.join(coding.names)})"
        if not rows.schema.test:
            problem += ". With --action-codes, give the log's code for each in that order"
        rows.refuse(cells.notna() & (codes < 0), "action", problem)
        return pd.Categorical.from_codes(codes.astype(int), coding.names)


@takes_log_options
def read_control_log(
    source: ControlLog | Source,
    options: LogOptions | None = None,
    *,
    actions: Sequence[str] = (),
    fitted: LogOutline | None = None,
    **keywords: Any,
) -> ControlLog:
    """Read steps with the columns ``person, session, step, action, state_*, feature_*``, and perhaps ``terminated``.

    The log may give one of ``actions`` by its name or by its number. Without them, the actions are those that it has,
    sorted. With ``fitted``, it gets that log's actions, states and terms, and is numbered on from it.
    """
    reader = StepReader(fitted, (_coding(actions),), fitted.inputs if fitted else ())
    return reader.read(source, options, keywords)


def _places(names: Sequence[str]) -> dict[str, int]:
    return {code(name): number for number, name in enumerate(names)}


def _coding(actions: Sequence[str]) -> Coding:
    """An action's position stands for it too, unless some action has a number for its name."""
    names = tuple(map(str, actions))
    positions = [] if np.isfinite(as_numbers(names)).any() else list(map(str, range(len(names))))
    return Coding("action", len(names) or None, names, numbers=_places(names) | _places(positions))


def _action_names(rows: Rows, used: pd.Categorical) -> tuple[str, ...]:
    """The actions that a log has: numbers in rising order, then words."""
    column = f"the column {rows.roles['action']!r}"
    words = {code(name): name for name in one_spelling(used).categories}
    if not 1 < len(words) <= MAX_ACTIONS:
        has = f"only the action {min(words)!r}" if len(words) == 1 else f"{len(words):,} different actions"
        raise ValueError(f"{rows.name} has {has} in {column}, and there must be from 2 to {MAX_ACTIONS}.")
    numbers = sorted((word for word in words if re.fullmatch(r"-?\d+(\.\d+)?", word)), key=float)
    return (*numbers, *(name for word, name in words.items() if word not in numbers))


def _terminated(rows: Rows, order: pd.Index, last: BoolArray) -> BoolArray:
    """Whether each of the rows ``order`` is terminated. Only one that is ``last`` in its session may end an episode."""
    problem = (
        "ends an episode, yet its session goes on. Make each episode a session, and name their column with "
        "--session-column"
    )
    if column := rows.find("truncated"):  # it may mark every row of its episode
        truncated = read_flags(rows, column)[order] == 1
        rows.refuse(order[truncated & ~np.roll(truncated, -1) & ~last], column, problem)
    if "terminated" not in rows.roles:
        rows.notes.append("There is no terminated column, so every session is taken to have been cut off.")
        return np.zeros(len(order), bool)
    flags = read_flags(rows, "terminated")
    rows.refuse(np.isnan(flags) & ~rows.empty("terminated"), "terminated", "is not 0 or 1, or true or false")
    terminated: BoolArray = flags[order] == 1
    rows.refuse(order[terminated & ~last], "terminated", problem)
    return terminated


def _with_gaps(log: ControlLog, keys: pd.DataFrame, order: pd.Index) -> ControlLog:
    """Let the step numbers show where rows are missing. ``keys`` also has those that were ``lost`` to ``--keep``."""
    if "step" in keys:
        rises = by_session(keys.sort_values("step"))["step"].diff()
        return replace(log, stride=int(min(rises[rises > 0].mode(), default=1)))
    lost = by_session(keys.sort_values("time", kind="stable") if "time" in keys else keys)["lost"].cumsum()
    lost = lost[order].to_numpy() - lost[order[log.offsets[:-1]]].to_numpy().repeat(log.lengths)
    return replace(log, table=log.table.assign(step=log.table["step"] + lost))
