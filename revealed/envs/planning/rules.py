"""How an environment plays a task: the numbers of its actions, where sessions start, and the draw of an outcome."""

from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.envs.planning.reach import Reach

_LARGEST_TABLE = 100_000_000
_FEW_OUTCOMES = 8
"""Up to this many outcomes of a choice are drawn by comparing with each, and more by bisection."""


class ActionNumbers:
    """How an environment numbers choices. Named actions keep one number; a link's is its place in its state."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task = task
        if task.links:  # states with as many links share a row of the tables
            self._row, number = task.degrees, task.choice_place
        else:
            self._row, number = np.arange(task.end), np.unique(task.choice_action, return_inverse=True)[1]
        self.of_choice = number
        """The action's number, indexed [choice]."""
        self.count, rows = int(number.max()) + 1, self._row.max() + 1
        if rows * self.count > _LARGEST_TABLE:
            raise ValueError(
                f"The task has {self.count:,} actions, which is too many for an environment's masks."
            )
        self._masks = masks = np.zeros((rows, self.count), np.int8)
        masks[self._row[task.choice_state], number] = 1
        stand_in = np.arange(self.count) % np.maximum(masks.sum(axis=1, keepdims=True), 1)
        self._places = np.where(masks, masks.cumsum(axis=1) - 1, stand_in).astype(np.int32).ravel()
        self._row_start, self._first = self._row * self.count, task.choice_offsets.clip(max=task.choices - 1)

    def masks(self, states: Any) -> Any:
        """Return 1 for each open action, indexed [..., action]."""
        return self._masks.take(self._row[states], axis=0)

    def choices(self, states: Any, actions: Any) -> Any:
        """Return the choices made. A masked action ``a`` stands for open action number ``a`` modulo their count.

        A state with no actions gets some other state's choice.
        """
        return self._first[states] + self._places[self._row_start[states] + actions]


class Outcomes:
    """Draws the move that follows each choice, by inverting its cumulative distribution."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task, self._totals = task, task.move_probability.cumsum()
        counts = np.diff(task.move_offsets)
        self._bounds = None
        if counts.max() <= _FEW_OUTCOMES:
            # The chance of each choice's first move, its first two, and so on; 2 from its last one on.
            place = np.arange(counts.max() - 1)[:, None]
            chances = task.move_probability.take(task.move_offsets[:-1] + place, mode="clip")
            self._bounds = np.where(place < counts - 1, chances.cumsum(axis=0), 2)

    def draw(self, choice: IntArray, rng: np.random.Generator) -> IntArray:
        if self.task.deterministic:
            return choice
        move, luck = self.task.move_offsets[choice], rng.random(len(choice))
        if self._bounds is None:
            found = self._totals.searchsorted(choice + luck, "right")
            return np.asarray(found.clip(move, self.task.move_offsets[choice + 1] - 1))
        for bounds in self._bounds:
            move += luck >= bounds[choice]
        return move


def starting_states(task: FiniteMDP, start: str | None, goal: int) -> tuple[IntArray, FloatArray]:
    """Return the states that sessions start in, and their chances. Refuse a goal out of their reach.

    They are the task's own, unless ``start`` names one.
    """
    chances = task.start_chances(start)
    states = np.flatnonzero((chances > 0) & (np.arange(task.end) != goal))
    if goal != NO_GOAL:
        if not len(states):
            raise ValueError(
                f"Sessions would start at their goal, {task.states[goal]!r}. Give another start."
            )
        reach = Reach(task)
        for state in states[reach.stranded(goal, states)][:1]:
            raise ValueError(f"In this task, {reach.complaint(goal, state)}.")
    return states, chances[states] / chances[states].sum()
