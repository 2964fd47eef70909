"""What the single and the vector planning environments share: a task as arrays to step through."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_choice, check_count
from revealed.envs.planning.catalogue import grid_task, site_task
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.mdp import FiniteMDP

Masked = Literal["replace", "refuse"]
MAX_STEPS = 1_000_000
_LARGEST_TABLE = 100_000_000
_FEW_OUTCOMES = 8
"""Up to this many outcomes of a choice are drawn by comparing with each, and more by bisection."""


class ActionNumbers:
    """How an environment numbers choices. Named actions keep one number; a link's is its place in its state."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task = task
        if task.links:
            self.count, self._kind = int(task.degrees.max()), task.degrees
            rows = self.count + 1
        else:
            used, number = np.unique(task.choice_action, return_inverse=True)
            self.count, self._kind, rows = len(used), np.arange(task.end), task.end
        if rows * self.count > _LARGEST_TABLE:
            raise ValueError(
                f"The task has {self.count:,} actions, which is too many for an environment's masks."
            )
        if task.links:
            self._masks = np.tri(rows, self.count, -1, dtype=np.int8)
            number = np.arange(task.choices) - task.choice_offsets[task.choice_state]
        else:
            self._masks = np.zeros((rows, self.count), dtype=np.int8)
            self._masks[task.choice_state, number] = 1
        self.of_choice = number
        """The action's number, indexed [choice]."""
        stand_in = np.arange(self.count) % np.maximum(self._masks.sum(axis=1, keepdims=True), 1)
        self._slots = np.where(self._masks, self._masks.cumsum(axis=1) - 1, stand_in).astype(np.int32).ravel()
        self._rows = self._kind * self.count

    def masks(self, states: Any) -> Any:
        """Return 1 for each open action, indexed [..., action]."""
        return self._masks.take(self._kind[states], axis=0)

    def choices(self, states: Any, actions: Any) -> Any:
        """Return the choices made. A masked action ``a`` stands for open action number ``a`` modulo their count."""
        return self.task.choice_offsets[states] + self._slots[self._rows[states] + actions]


class Rules:
    """A task with its reward, start, goal and limit on steps."""

    def __init__(
        self,
        task: TaskSource | None,
        reward: Mapping[str, float] | None,
        start: str | None,
        goal: str | None,
        steps: int,
        masked: Masked,
    ) -> None:
        check_count("steps", steps, 1, MAX_STEPS)
        check_choice("masked", masked, get_args(Masked))
        self.given = grid_task() if task is None else load_task(task)
        self.task = task = self.given.with_loops(True)
        """An environment plays the moves as they were written, so a state of loops does not terminate it."""
        if reward is None and task.reward is None and task.terms:
            if "reward" not in task.terms:
                raise ValueError(
                    "This task has no reward of its own. Give reward={term: coefficient}, for any of: "
                    f"{', '.join(task.terms[:20])}; or name a column of the moves 'reward'."
                )
            reward = {"reward": 1.0}
        self.actions, self.steps = ActionNumbers(task), task.horizon or steps
        self.refuses_masked = masked == "refuse"
        self.pay: FloatArray = task.move_features @ task.coefficients(reward)
        """Indexed [move]."""
        self.goal = None if goal is None else task.state_named(goal, "goal")
        self.starts, chances = starting_states(task, start, self.goal)
        self._start_bounds = np.cumsum(chances)[:-1]
        self._ends = task.terminal[task.move_next] | (task.move_next == self.goal)
        self._next = np.where(task.move_next == task.end, task.choice_state[task.move_choice], task.move_next)
        # The chance of each choice's first move, its first two, and so on, padded with 2.
        outcomes = np.diff(task.move_offsets)
        self._narrow = outcomes.max() <= _FEW_OUTCOMES
        self._totals = np.cumsum(task.move_probability)
        if self._narrow:
            moves = np.minimum(
                task.move_offsets[:-1] + np.arange(outcomes.max() - 1)[:, None], len(self._next) - 1
            )
            bounds = np.cumsum(task.move_probability[moves], axis=0)
            self._bounds = np.where(np.arange(len(bounds))[:, None] < outcomes - 1, bounds, 2.0)

    def start(self, rng: np.random.Generator, count: int) -> IntArray:
        if len(self.starts) == 1:
            return self.starts.repeat(count)
        return self.starts[self._start_bounds.searchsorted(rng.random(count), side="right")]

    def check(self, states: IntArray, actions: IntArray) -> None:
        """Refuse a masked action, if that was asked for."""
        if self.refuses_masked:
            for row in np.flatnonzero(self.actions.masks(states)[np.arange(len(states)), actions] == 0)[:1]:
                raise ValueError(f"The state {self.task.states[states[row]]!r} has no action {actions[row]}.")

    def advance(
        self, states: IntArray, actions: IntArray, rng: np.random.Generator
    ) -> tuple[IntArray, FloatArray, BoolArray]:
        """Return the next states, the rewards, and whether each session ended. An ending move stays in its state."""
        task = self.task
        move = choice = np.minimum(self.actions.choices(states, actions), task.choices - 1)
        if not task.deterministic:
            move, drawn = task.move_offsets[choice], rng.random(len(choice))
            if self._narrow:
                for bounds in self._bounds:
                    move += drawn >= bounds[choice]
            else:
                found = self._totals.searchsorted(choice + drawn, side="right")
                move = np.clip(found, move, task.move_offsets[choice + 1] - 1)
        return self._next[move], self.pay[move], self._ends[move]


def starting_states(task: FiniteMDP, start: str | None, goal: int | None) -> tuple[IntArray, FloatArray]:
    """Return the states that sessions start in, and their chances. Refuse a goal out of their reach."""
    chances = task.start_chances(start)
    states = np.flatnonzero((chances > 0) & (np.arange(task.end) != goal))
    if goal is not None:
        from revealed.envs.planning.reach import Reach

        if not len(states):
            raise ValueError(
                f"Sessions would start at their goal, {task.states[goal]!r}. Give another start."
            )
        Reach(task).check(goal, states)
    return states, chances[states] / chances[states].sum()


def chosen_site(links: TaskSource | None, pages: int | None, task_seed: int | None) -> TaskSource:
    """Return the user's links, or else the shop that ``site_task`` draws."""
    if links is None:
        return site_task(41 if pages is None else pages, seed=task_seed or 0)
    if pages is not None or task_seed is not None:
        raise ValueError("pages and task_seed are for a generated site, but links are given.")
    return links
