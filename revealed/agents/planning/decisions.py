"""A log, read as decisions in a task. Whatever the task does not allow is refused here, by its place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from revealed.agents.planning.clock import past_horizon, places
from revealed.agents.planning.people import Policies
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.intents import START
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.envs.planning.names import positions, some
from revealed.logs.planning import PlanningLog

MAX_GOAL_WORK = 500_000_000
"""The most goals × moves × steps. Each goal needs its own plan, so one pass then takes minutes, and over 1 GB."""
_NONE, _SEVERAL, _UNKNOWN = -1, -2, -2
_MERGE = "If repeated rows are one visit, as in a GPS trace, give --merge-repeats"


@storable()
@dataclass(frozen=True, eq=False)
class SessionDesign:
    """How sessions start and stop: all that a forecast needs of a log."""

    starts: pd.DataFrame
    """The number of ``sessions`` with each ``person``, ``goal``, first ``state`` and first ``step``, as positions."""
    observed: Mapping[int, FloatArray]
    """For each first step, the chance that a record has a row ``t`` if the session lasts so long. The last entry
    holds ever after."""

    def cut(self, steps: int) -> Self:
        """Return these sessions, with no record longer than ``steps`` decisions."""
        rows = np.arange(steps)
        return replace(
            self,
            observed={key: np.append(each.take(rows, mode="clip"), 0) for key, each in self.observed.items()},
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Decisions:
    """The rows of a log at which a choice was made, in the log's order. Arrays are indexed [decision]."""

    sessions: SessionDesign
    row: IntArray
    person: IntArray
    session: IntArray
    goal: IntArray
    step: IntArray
    """The row of the policy that applies: the place in the horizon if there is a horizon, and else 0."""
    state: IntArray
    choice: IntArray
    following: IntArray
    """The next state, or −1 where the log does not show it."""
    notes: tuple[str, ...] = ()
    """What was left out, and how time was counted."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: IntArray | BoolArray) -> Self:
        """Return the ``chosen`` decisions."""
        arrays: Any = {
            name: each[chosen] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)

    def offers(self, task: FiniteMDP) -> tuple[Self, IntArray]:
        """Return each decision once with every choice that its state offers, and the decision of each such offer."""
        decision, choice = task.choices_at(self.state)
        return replace(self.take(decision), choice=choice), decision

    def at_random(self, planner: Planner) -> FloatArray:
        """Return the chance of each decision in a lapse."""
        return self.chances(lambda _, goal: planner.uniform_policy(goal))

    def chances(self, policies: Policies, person: IntArray | int = 0) -> FloatArray:
        """Return the chance of each decision, if it was made by the ``person`` [decision] of ``policies``."""
        chances, person = np.empty(len(self)), np.broadcast_to(person, len(self))
        for goal, rows in self.by_goal.items():
            for own in np.split(rows, np.flatnonzero(np.diff(person[rows])) + 1):
                chances[own] = policies(person[own[0]], goal)[self.step[own], self.choice[own]]
        return chances

    @cached_property
    def by_goal(self) -> dict[int, IntArray]:
        """The decisions made on the way to each goal."""
        return dict(pd.Series(self.goal).groupby(self.goal).indices)


def observe(log: PlanningLog, planner: Planner) -> Decisions:
    """Find the choice made at each row of ``log``. Sessions whose goal is out of reach are left out."""
    task, first = planner.task, log.offsets[:-1]
    session, place = np.repeat(np.arange(len(first)), log.lengths), places(log, task)
    state, goal = positions(log.table["state"].array, task.states), _goals(log, planner, session)
    lost, notes = _out_of_reach(log, planner, state, goal[session])
    used = ~lost[session]
    for row in np.flatnonzero((state < 0) & used)[:1]:
        refuse(log, row, _unknown_state(log.table["state"].iloc[row], task))
    state[~used] = task.end

    # Logs of a fixed length are padded with rows in the end state.
    goes_on = np.append(np.diff(session) == 0, False)
    padding = np.append(False, (goes_on & task.terminal[state])[:-1] & (np.diff(state) == 0))
    goes_on &= ~np.roll(padding, -1)
    arrived, over = state == goal[session], place >= (task.horizon or len(log))
    for row in np.flatnonzero(arrived & goes_on)[:1]:
        advice = f". {_MERGE}" * int(state[row + 1] == state[row])
        refuse(
            log, row, f"the session goes on after it arrives at its goal, {task.states[state[row]]!r}{advice}"
        )
    for row in np.flatnonzero((place < 0) & used)[:1]:
        refuse(log, row, f"this comes before the horizon, whose first step is {task.first_step}")
    if task.horizon:
        for row in np.flatnonzero(
            (over & goes_on) | (past_horizon(log, place, task.horizon) & used & ~padding)
        )[:1]:
            since = "" if task.first_step is None else f", counted from step {task.first_step}"
            refuse(log, row, f"the session goes on past the horizon of {task.horizon} steps{since}")
    finished = arrived | over | task.terminal[state]
    gap = goes_on & ~finished & (np.diff(place, append=0) > 1)
    following = np.where(goes_on & ~gap, np.roll(state, -1), _NONE)
    choice = _choices(log, task, state, following, finished, gap)

    rows = np.flatnonzero(choice >= 0)
    if not len(rows):
        raise ValueError(
            "The log has no decisions: no row has an action, or is followed by a row at the next step."
        )
    last = np.maximum.reduceat(np.where(padding, 0, np.arange(len(log))), first)
    can_stop = task.transitions @ task.terminal > 0
    ended = (choice[last] >= 0) & (can_stop[choice[last]] | (place[last] + 1 == task.horizon))
    starts = pd.DataFrame(
        {"person": log.session_person, "goal": goal, "state": state[first], "step": place[first]}
    )
    lengths, cut = place[last] - place[first] + 1, ~(finished[last] | ended)
    observed = {
        step: _observed(lengths[group.index], cut[group.index])
        for step, group in starts[~lost].groupby("step")
    }
    if late := int((starts["step"][~lost] > 0).sum()):
        notes.append(
            f"Sessions first seen after step {task.first_step}, where the horizon starts, and so with fewer "
            f"decisions left: {late:,}. If it starts elsewhere, give --first-step."
        )
    if gap.any():
        unseen = int((gap & (choice < 0)).sum())
        notes.append(
            f"Gaps in the steps, in which time passed: {gap.sum():,}. Actions that they hide: {unseen:,}."
        )
    decisions = Decisions(
        sessions=SessionDesign(
            starts[~lost].groupby(list(starts)).size().reset_index(name="sessions"), observed
        ),
        row=rows,
        person=log.session_person[session[rows]],
        session=session[rows],
        goal=goal[session[rows]],
        step=place[rows] * bool(task.horizon),
        state=state[rows],
        choice=choice[rows],
        following=following[rows],
        notes=tuple(notes),
    )
    for target, chosen in decisions.by_goal.items():
        for row in rows[chosen][~planner.open_choices(target)[decisions.choice[chosen]]][:1]:
            problem = (
                f"this move risks a dead end, from which the goal {task.states[target]!r} cannot be reached"
            )
            refuse(log, row, f"{problem}. If sessions end there, give it an ending move")
    return decisions


def trail(log: PlanningLog, task: FiniteMDP) -> tuple[IntArray, IntArray, IntArray]:
    """Return each row's state, its place for ``Switching``, and the state before it in its session or −1."""
    state, first = positions(log.table["state"].array, task.states).clip(-1), log.positions == 0
    return state, np.where(first, START, state), np.where(first, -1, np.roll(state, 1))


def _observed(lengths: IntArray, cut: BoolArray) -> FloatArray:
    """Return Kaplan and Meier's estimate of how long records run, from those ``cut`` before their session ended."""
    if not cut.any():
        return np.ones(1)
    cuts = np.bincount(lengths[cut])
    at_risk = len(lengths) - np.searchsorted(np.sort(lengths - ~cut), np.arange(len(cuts)))
    return np.asarray(np.cumprod(1 - cuts / at_risk))


def _goals(log: PlanningLog, planner: Planner, session: IntArray) -> IntArray:
    """Return each session's goal, which any of its rows may give. It may be unknown to the task."""
    task, goal = planner.task, np.full(len(log.lengths), NO_GOAL)
    if "goal" in log.table:
        named = positions(log.table["goal"].array, task.states)
        given = np.flatnonzero(named != _NONE)
        goal[session[given[::-1]]] = named[given[::-1]]
        for row in given[named[given] != goal[session[given]]][:1]:
            refuse(log, row, "the goal changes within the session; start a new session there")
    most = max(MAX_GOAL_WORK // planner.work, 1)
    if (goals := len(np.unique(goal[goal != _UNKNOWN]))) > most:
        raise ValueError(
            f"The log has {goals:,} different goals, and each needs a plan of its own. For a task of this size the "
            f"limit is {most:,}. Merge nearby goals, or fit the sessions of fewer goals."
        )
    return goal


def _out_of_reach(
    log: PlanningLog, planner: Planner, state: IntArray, goal: IntArray
) -> tuple[BoolArray, list[str]]:
    """Return whether each session starts, or by certain moves arrives, where its ``goal`` [event] is out of reach.

    Also returns the note that counts them.
    """
    task, stranded, opening = planner.task, goal == _UNKNOWN, log.positions == 0
    known = np.flatnonzero((goal >= 0) & (state >= 0) & (opening | task.deterministic))
    for target, group in pd.Series(known).groupby(goal[known]):
        rows = group.to_numpy()
        stranded[rows] = np.where(
            opening[rows],
            planner.reach.stranded(target, state[rows]),
            np.isinf(planner.reach.search(target)[0][state[rows]]),
        )
    lost = np.logical_or.reduceat(stranded, log.offsets[:-1])
    if not lost.any():
        return lost, []
    row = int(stranded.argmax())
    problem = (
        f"the goal {log.table['goal'][row:].dropna().iloc[0]!r} is not in the task's moves"
        if goal[row] == _UNKNOWN
        else planner.reach.complaint(goal[row], state[row])
    )
    if lost.all():
        refuse(log, row, f"{problem}, and no session's goal is in reach")
    return lost, [
        f"Sessions left out, since their goal is out of reach: {lost.sum():,} of {len(lost):,}. "
        f"In the first, {problem}."
    ]


def _unknown_state(name: str, task: FiniteMDP) -> str:
    parts = re.findall(r"""[^\s,;|>'"()\[\]]+""", name)
    is_path = len(parts) > 1 and pd.Index(parts).isin(task.states).all()
    advice = ". It looks like a whole path: split it, so that each state has a row of its own"
    return f"the state {name[:80]!r} is not in the task's moves{advice if is_path else ''}"


def _choices(
    log: PlanningLog,
    task: FiniteMDP,
    state: IntArray,
    following: IntArray,
    finished: BoolArray,
    gap: BoolArray,
) -> IntArray:
    """Return the choice at each row: the log's, or unless a ``gap`` follows, the one that leads to the next row.

    −1 is none.
    """
    action = positions(log.table["action"].array, task.actions) if "action" in log.table else _NONE
    is_given = (action != _NONE) & ~finished
    given, others = np.flatnonzero(is_given), ~is_given & ~gap
    choice = np.full(len(state), _NONE)

    def describe(row: int) -> str:
        goes = "ends the session" if following[row] < 0 else f"leads to {task.states[following[row]]!r}"
        return f"from the state {task.states[state[row]]!r} that {goes}"

    choice[others] = _leading(task, state[others], np.where(following < 0, task.end, following)[others])
    for row in np.flatnonzero(~is_given & (choice == _NONE) & (following >= 0))[:1]:
        advice = "Add the move, or start a new session"
        if following[row] == state[row]:
            advice = f"{_MERGE}. If staying is a choice, add the move"
        elif _leading(task, following[[row]], state[[row]])[0] != _NONE:
            advice += (
                ". The task has the opposite move: a link is one-way unless a column 'directed' has 0 for it"
            )
        refuse(log, row, f"the task has no move {describe(row)}. {advice}")
    if len(given):
        choice[given] = task.find_choices(state[given], np.asarray(action)[given])
        for row in given[choice[given] < 0][:1]:
            name = log.table["action"].iloc[row]
            offered = task.actions[task.choice_action[task.choice_state == state[row]]]
            hint = ". With no action column in the moves, an action is the next state" * task.links
            problem = f"the state {task.states[state[row]]!r} has no action {name!r}, only {some(offered)}"
            refuse(log, row, problem + hint)
        going = given[following[given] >= 0]
        for row in going[task.find_moves(choice[going], following[going]) < 0][:1]:
            advice = f". {_MERGE}" * int(following[row] == state[row])
            refuse(
                log, row, f"the action {log.table['action'].iloc[row]!r} has no move {describe(row)}{advice}"
            )
    choice[finished] = _NONE
    for row in np.flatnonzero(choice == _SEVERAL)[:1]:
        own, outcome = np.flatnonzero(task.choice_state == state[row]), following[row] % (task.end + 1)
        rivals = task.actions[task.choice_action[own[task.find_moves(own, np.full(len(own), outcome)) >= 0]]]
        refuse(
            log,
            row,
            f"there is more than one action {describe(row)}: {some(rivals)}. Say which in an action column of the "
            "log, which may be empty in other rows. If the log cannot tell parallel links apart, keep one in the moves",
        )
    return choice


def _leading(task: FiniteMDP, state: IntArray, outcome: IntArray) -> IntArray:
    """Return the one choice that can lead from each ``state`` to its ``outcome``, or is certain to end there."""
    moves = (task.move_next < task.end) | (task.transitions[:, -1].toarray() > 1 - 1e-9)[task.move_choice]
    keys = task.move_state * (task.end + 1) + task.move_next
    choices = pd.Series(task.move_choice[moves]).groupby(keys[moves], sort=False)
    only = choices.min().where(choices.min() == choices.max(), _SEVERAL)
    return np.asarray(only.reindex(state * (task.end + 1) + outcome, fill_value=_NONE))


def refuse(log: PlanningLog, row: int, problem: str) -> NoReturn:
    """Raise an error that says where in ``log`` the ``problem`` is."""
    person, session, step = (log.table[name].iloc[row] for name in ("person", "session", "step"))
    raise ValueError(f"Person {person!r}, session {session!r}, step {step}: {problem}.")
