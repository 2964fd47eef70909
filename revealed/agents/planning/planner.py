"""Solving a task for a reward: its values and its policy, soft or hard."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from revealed.agents.planning import bellman
from revealed.agents.planning.linear import Pattern, factor, make_pattern, solve
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.storable import storable
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.envs.planning.reach import Reach


class NoSolutionError(ValueError):
    """The values of an undiscounted task have no limit."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The values and the policy for one reward and goal. They have a row for each step only with a horizon."""

    reward: FloatArray
    """Indexed [choice], with −∞ for a choice that the goal bars."""
    discount: float
    values: FloatArray
    """Indexed [step, state or end]."""
    policy: FloatArray
    """Indexed [step, choice]."""


HIGHEST_DISCOUNT = 0.9999
"""Where sessions need not end, an estimated discount stops here."""


@storable()
class Planner:
    """Plans in ``task``. What depends on the moves alone is worked out once."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task = task
        indices, matrix = (
            (task.choice_offsets, task.move_offsets, task.move_next),
            task.features.sorted_indices(),
        )
        self.graph = bellman.Graph._make(
            [*(part.astype(np.uint32) for part in indices), task.move_probability]
        )
        self.features = bellman.Features(
            matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
        )
        self.steps = task.horizon or 1
        """The number of rows in a policy."""
        self.work = len(task.move_next) * self.steps
        """The number of moves that one Bellman backup for every step goes through."""

        self._last_values: dict[int, FloatArray] | None = None

    def warm(self) -> Self:
        """Return a planner for a series of like rewards, which starts each solve from the goal's last values."""
        _ = self.pattern, self.reach  # so that the two share them
        planner = copy(self)
        planner._last_values = {}
        return planner

    @cached_property
    def pattern(self) -> Pattern:
        return make_pattern(self.task)

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.task)

    def open_choices(self, goal: int = NO_GOAL) -> BoolArray:
        """Return whether each choice can be taken on the way to ``goal``."""
        return np.ones(self.task.choices, dtype=bool) if goal == NO_GOAL else self.reach.search(goal)[1]

    def solve(
        self,
        reward: FloatArray,
        discount: float,
        *,
        goal: int = NO_GOAL,
        soft: bool = True,
    ) -> Solution:
        """Solve the Bellman equations for ``reward`` [choice]."""
        paid = reward if goal == NO_GOAL else np.where(self.open_choices(goal), reward, -np.inf)
        policy = np.empty((self.steps, self.task.choices))
        last = {} if self._last_values is None or self.task.horizon else self._last_values
        warm = goal in last
        values = last.pop(goal).copy() if warm else self.first_values(reward, discount, goal)
        state = bellman.plan(self.graph, self.pattern, paid, float(discount), soft, values, policy)
        if state == bellman.SOLVED:
            if len(last) * self.task.end < 20_000_000:
                last[goal] = values
            return Solution(paid, discount, values, policy)
        if warm:
            return self.solve(reward, discount, goal=goal, soft=soft)
        raise self.no_solution(state)

    def first_values(self, reward: FloatArray, discount: float, goal: int) -> FloatArray:
        """Return values to start from. Undiscounted, their policy must finish, so it heads for the finish."""
        task = self.task
        if task.horizon is not None or discount < 1:
            return np.zeros((task.horizon + 1 if task.horizon else 1, task.end + 1))
        steps = self.reach.search(goal)[0]
        if goal == NO_GOAL and (steps < 0).any():
            raise NoSolutionError(
                f"With a discount of 1 the task has no solution: from the state {task.states[steps.argmin()]!r} "
                "a session may never end. Give a discount below 1, a horizon, a goal or an ending move."
            )
        return np.asarray(-(5 + 2 * np.abs(reward).max()) * np.maximum(steps, 0.0)[None])

    def no_solution(self, state: int) -> NoSolutionError:
        return NoSolutionError(
            f"The task has no solution: around the state {self.task.states[state]!r}, going on for ever is worth "
            "more than finishing. Give a lower discount or a horizon, or make the moves there cost something."
        )

    def look_ahead(self, reward: FloatArray, discount: float, depth: int, goal: int = NO_GOAL) -> FloatArray:
        """Return the soft policy [step, choice] of an agent that looks only ``depth`` moves ahead."""
        paid = np.where(self.open_choices(goal), reward, -np.inf)
        later, policy = np.zeros(self.task.end + 1), np.empty((self.steps, self.task.choices))
        for ahead in range(min(depth, self.task.horizon or depth)):
            values, row = np.zeros_like(later), max(self.steps - 1 - ahead, 0)
            bellman.backup(self.graph, paid, float(discount), True, later, values, policy[row])
            later = values
        policy[:row] = policy[row]
        return policy

    def uniform_policy(self, goal: int = NO_GOAL) -> FloatArray:
        """Return the policy [step, choice] that takes each open choice equally often."""
        return self.look_ahead(np.zeros(self.task.choices), 0.0, 1, goal)

    def with_lapses(self, policy: FloatArray, lapse: float, goal: int) -> FloatArray:
        """Mix in a share ``lapse`` of choices at random."""
        return (1 - lapse) * policy + lapse * self.uniform_policy(goal) if lapse else policy

    def by_state(self, reduction: np.ufunc, values: FloatArray) -> FloatArray:
        """Replace each of ``values`` [..., choice] by their ``reduction`` over its state's choices."""
        degrees = self.task.degrees
        reduced = reduction.reduceat(values, self.task.choice_offsets[:-1][degrees > 0], axis=-1)
        return np.asarray(reduced.repeat(degrees[degrees > 0], axis=-1))

    def soft_values(self, q: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return V = logsumexp(Q) [..., state or end] and P V [..., choice], for ``q`` [..., choice]."""
        values, none = np.zeros((*q.shape[:-1], self.task.end + 1)), np.zeros(self.task.end + 1)
        ahead = np.empty(q.shape)
        for row in np.ndindex(q.shape[:-1]):
            bellman.backup(self.graph, q[row].copy(), 0.0, True, none, values[row], ahead[row])
            ahead[row] = self.task.expected(values[row][self.task.move_next])
        return values, ahead

    def evaluate(self, policy: FloatArray, reward: FloatArray, discount: float) -> FloatArray:
        """Return the expected discounted reward of ``policy`` from each first state [state or end]."""
        task = self.task

        def by_state(step: int, by_choice: FloatArray) -> FloatArray:
            return np.asarray(np.bincount(task.choice_state, policy[step] * by_choice, task.end + 1), float)

        if task.horizon is None:
            return self.solve_linear(policy[0], discount, by_state(0, reward))
        values = np.zeros(task.end + 1)
        for step in reversed(range(len(policy))):
            values = by_state(step, reward + discount * task.expected(values[task.move_next]))
        return values

    def solve_linear(
        self, policy: FloatArray, discount: float, right: FloatArray, *, transposed: bool = False
    ) -> FloatArray:
        """Return x [state or end] with (I − γ P) x = ``right``, under ``policy`` [choice]."""
        matrix = bellman.transition_matrix(self.graph, self.pattern, policy, float(discount), 1.0)
        factors = factor(self.pattern, matrix)
        x: FloatArray = solve(self.pattern, matrix, factors, right, transposed, bellman.TOLERANCE)
        return x
