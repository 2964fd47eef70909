"""A log, read as decisions in a task. Whatever the task does not allow is refused here, by its place."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd

from revealed.agents.planning.planner import Planner
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.names import positions
from revealed.envs.planning.reach import NO_GOAL
from revealed.logs.planning import PlanningLog

_NONE, _SEVERAL = -1, -2


@dataclass(frozen=True, eq=False, kw_only=True)
class Sessions:
    """How sessions start and stop: all that a forecast needs of a log."""

    starts: pd.DataFrame
    """The number of ``sessions`` with each ``person``, ``goal`` and first ``state``, as positions."""
    observed: FloatArray
    """The chance that a record has a row ``t``, if the session lasts so long. The last entry holds ever after."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Decisions:
    """The rows of a log at which a choice was made, in the log's order. Arrays are indexed [decision]."""

    sessions: Sessions
    row: IntArray
    person: IntArray
    session: IntArray
    goal: IntArray
    step: IntArray
    """The row of the policy that applies: the place in the session if there is a horizon, and else 0."""
    state: IntArray
    choice: IntArray
    following: IntArray
    """The next state, or −1 after a session's last row."""

    def __len__(self) -> int:
        return len(self.row)

    @cached_property
    def by_goal(self) -> dict[int, IntArray]:
        """The decisions made on the way to each goal."""
        order = np.argsort(self.goal, kind="stable")
        goals, first = np.unique(self.goal[order], return_index=True)
        return dict(zip(goals.tolist(), np.split(order, first[1:]), strict=True))


def observe(log: PlanningLog, planner: Planner) -> Decisions:
    """Find the choice made at each row of ``log``."""
    task, table = planner.task, log.table
    first, last = log.offsets[:-1], log.offsets[1:] - 1
    session, place = np.repeat(np.arange(len(first)), log.lengths), log.positions
    state = positions(table["state"].array, task.states)
    for row in np.flatnonzero(state < 0)[:1]:
        _refuse(log, row, f"the state {table['state'].iloc[row]!r} is not in the task's moves")
    following = np.append(state[1:], _NONE)
    following[last] = _NONE
    goal = _goals(log, task, session)

    arrived = state == goal[session]
    for row in np.flatnonzero(arrived & (following >= 0))[:1]:
        _refuse(log, row, f"the session goes on after it arrives at its goal, {task.states[state[row]]!r}")
    over = place >= (task.horizon or len(log))
    for row in np.flatnonzero(over & (following >= 0))[:1]:
        _refuse(log, row, f"the session goes on past the horizon of {task.horizon} steps")
    finished = arrived | over | task.terminal[state]
    choice = _choices(log, task, state, following, finished)

    rows = np.flatnonzero(choice >= 0)
    if not len(rows):
        raise ValueError("The log has no decisions: each of its sessions is one row, with no action.")
    can_stop = task.expected((task.terminal[task.move_next]).astype(float)) > 0
    ended = (choice[last] >= 0) & (can_stop[choice[last]] | (place[last] + 1 == task.horizon))
    starts = pd.DataFrame({"person": log.session_person, "goal": goal, "state": state[first]})
    decisions = Decisions(
        sessions=Sessions(
            starts=starts.groupby(list(starts)).size().reset_index(name="sessions"),
            observed=_observed(log.lengths, ~(finished[last] | ended)),
        ),
        row=rows,
        person=log.session_person[session[rows]],
        session=session[rows],
        goal=goal[session[rows]],
        step=place[rows] * bool(task.horizon),
        state=state[rows],
        choice=choice[rows],
        following=following[rows],
    )
    _check_goals(log, planner, decisions)
    return decisions


def _observed(lengths: IntArray, cut: BoolArray) -> FloatArray:
    """Return Kaplan and Meier's estimate of how long records run, from those ``cut`` before their session ended."""
    if not cut.any():
        return np.ones(1)
    cuts = np.bincount(lengths[cut])
    at_risk = len(lengths) - np.searchsorted(np.sort(lengths - ~cut), np.arange(len(cuts)))
    return np.asarray(np.cumprod(1 - cuts / at_risk))


def _goals(log: PlanningLog, task: FiniteMDP, session: IntArray) -> IntArray:
    """Return each session's goal, which any of its rows may give."""
    goal = np.full(len(log.lengths), NO_GOAL)
    if "goal" in log.table:
        named = positions(log.table["goal"].array, task.states)
        for row in np.flatnonzero(named < _NONE)[:1]:
            _refuse(log, row, f"the goal {log.table['goal'].iloc[row]!r} is not in the task's moves")
        given = np.flatnonzero(named >= 0)
        goal[session[given[::-1]]] = named[given[::-1]]
        for row in given[named[given] != goal[session[given]]][:1]:
            _refuse(log, row, "the goal changes within the session; start a new session there")
    return goal


def _choices(
    log: PlanningLog, task: FiniteMDP, state: IntArray, following: IntArray, finished: BoolArray
) -> IntArray:
    """Return the choice at each row: the log's, or the one that leads to the next row. −1 is none."""
    action = positions(log.table["action"].array, task.actions) if "action" in log.table else _NONE
    is_given = (action != _NONE) & ~finished
    given, others, choice = np.flatnonzero(is_given), np.flatnonzero(~is_given), np.full(len(state), _NONE)

    def describe(row: int) -> str:
        goes = "ends the session" if following[row] < 0 else f"leads to {task.states[following[row]]!r}"
        return f"from the state {task.states[state[row]]!r} that {goes}"

    if len(others):
        choice[others] = _leading(task, state[others], np.where(following < 0, task.end, following)[others])
    for row in np.flatnonzero(~is_given & (choice == _NONE) & (following >= 0))[:1]:
        _refuse(log, row, f"the task has no move {describe(row)}. Add the move, or start a new session")
    if len(given):
        choice[given] = task.find_choices(state[given], np.asarray(action)[given])
        for row in given[choice[given] < 0][:1]:
            name = log.table["action"].iloc[row]
            hint = ". With no action column in the moves, an action is the next state" * task.links
            _refuse(log, row, f"the state {task.states[state[row]]!r} has no action {name!r}{hint}")
        going = given[following[given] >= 0]
        for row in going[task.find_moves(choice[going], following[going]) < 0][:1]:
            _refuse(log, row, f"the action {log.table['action'].iloc[row]!r} has no move {describe(row)}")
    choice[finished] = _NONE
    for row in np.flatnonzero(choice == _SEVERAL)[:1]:
        _refuse(log, row, f"there is more than one action {describe(row)}. Say which, in an action column")
    return choice


def _leading(task: FiniteMDP, state: IntArray, outcome: IntArray) -> IntArray:
    """Return the one choice that can lead from each ``state`` to its ``outcome``, or is certain to end there."""
    step, wanted = pd.factorize(state * (task.end + 1) + outcome)
    certain = task.expected((task.move_next == task.end).astype(float)) > 1 - 1e-9
    moves = np.flatnonzero((task.move_next < task.end) | certain[task.move_choice])
    choices = task.move_choice[moves]
    keys = task.choice_state[choices] * (task.end + 1) + task.move_next[moves]
    order = np.argsort(keys, kind="stable")
    keys, choices = keys[order], np.append(choices[order], _NONE)
    low, high = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, side="right")
    choice = np.where(low == high, _NONE, np.where(choices[low] == choices[high - 1], choices[low], _SEVERAL))
    return np.asarray(choice[step])


def _check_goals(log: PlanningLog, planner: Planner, decisions: Decisions) -> None:
    task = planner.task
    for goal, chosen in decisions.by_goal.items():
        if goal == NO_GOAL:
            continue
        opening = chosen[np.diff(decisions.session[chosen], prepend=-1) > 0]
        for decision in opening[planner.reach.stranded(goal, decisions.state[opening])][:1]:
            _refuse(log, decisions.row[decision], planner.reach.complaint(goal, decisions.state[decision]))
        for decision in chosen[~planner.open_choices(goal)[decisions.choice[chosen]]][:1]:
            problem = (
                f"this move risks a dead end, from which the goal {task.states[goal]!r} cannot be reached"
            )
            _refuse(log, decisions.row[decision], f"{problem}. If sessions end there, give it an ending move")


def _refuse(log: PlanningLog, row: int, problem: str) -> NoReturn:
    person, session, step = (log.table[name].iloc[row] for name in ("person", "session", "step"))
    raise ValueError(f"Person {person!r}, session {session!r}, step {step}: {problem}.")
