"""Solving a task for a reward: its values and its policy, soft or hard."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from revealed.agents.planning import bellman, linear
from revealed.agents.planning.bellman import TOLERANCE, Plan
from revealed.agents.planning.lanes import compiled_form
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.envs.planning.reach import Reach

HIGHEST_DISCOUNT = 0.9999
"""Where sessions need not end, an estimated discount stops here."""
_MOST_VALUES_KEPT = 20_000_000


class NoSolutionError(ValueError):
    """The values of an undiscounted task have no limit."""


@storable()
class Planner:
    """Plans in ``task``. What depends on the moves alone is worked out once."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task, self.reach, self.features = task, Reach(task), compiled_form(task.features)
        offsets = np.append(task.choice_offsets, task.choices).astype(np.uint32)
        self.graph = bellman.Graph(
            offsets, task.choice_state.astype(np.uint32), compiled_form(task.transitions)
        )
        self.steps = task.horizon or 1
        """The number of rows in a policy."""
        self.work = len(task.move_next) * self.steps
        """The number of moves that one Bellman backup for every step goes through."""
        self._last_values: dict[int, FloatArray] | None = None

    @cached_property
    def pattern(self) -> linear.Pattern:
        return linear.make_pattern(self.task)

    def warm(self) -> Self:
        """Return a planner for a series of like rewards, which starts each solve from the goal's last values."""
        planner = copy(self)
        planner.pattern, planner._last_values = self.pattern, {}
        return planner

    def open_choices(self, goal: int = NO_GOAL) -> BoolArray:
        """Return whether each choice can be taken on the way to ``goal``."""
        return np.ones(self.task.choices, dtype=bool) if goal == NO_GOAL else self.reach.search(goal)[1]

    def solve(self, reward: FloatArray, discount: float, *, goal: int = NO_GOAL, soft: bool = True) -> Plan:
        """Solve the Bellman equations for ``reward`` [choice]."""
        task, last = self.task, {} if self._last_values is None or self.task.horizon else self._last_values
        warm = goal in last
        values = last.pop(goal).copy() if warm else self.first_values(reward, discount, goal)
        paid = np.where(self.open_choices(goal), reward, -np.inf)
        plan = Plan(paid, float(discount), values, np.empty((self.steps, task.choices)))
        accuracy = 1e-2 * max(1 - discount, 1e-4) if soft else TOLERANCE
        margin, residual = bellman.policy_iteration(
            self.graph, self.pattern, plan, soft, TOLERANCE * task.end**0.5, accuracy
        )
        if margin >= 0:
            if len(last) * task.end < _MOST_VALUES_KEPT:
                last[goal] = values
            return plan
        if warm:
            return self.solve(reward, discount, goal=goal, soft=soft)
        raise NoSolutionError(
            f"The task has no solution: around the state {task.states[np.abs(residual[:-1]).argmax()]!r}, going on "
            "for ever is worth more than finishing. Give a lower discount or a horizon, or make the moves there cost "
            "something."
        )

    def first_values(self, reward: FloatArray, discount: float, goal: int) -> FloatArray:
        """Return values to start from. Undiscounted, their policy must finish, so it heads for the finish."""
        task = self.task
        if task.horizon or discount < 1:
            return np.zeros(((task.horizon or 0) + 1, task.end + 1))
        steps = self.reach.search(goal)[0]
        if goal == NO_GOAL and np.isinf(steps).any():
            raise NoSolutionError(
                f"With a discount of 1 the task has no solution: from the state {task.states[steps.argmax()]!r} "
                "a session may never end. Give a discount below 1, a horizon, a goal or an ending move."
            )
        return np.asarray(-(5 + 2 * np.abs(reward).max()) * np.nan_to_num(steps, posinf=0)[None], dtype=float)

    def soft_backup(self, q: FloatArray, goal: int) -> FloatArray:
        """Return softmax(Q) over the open choices and P logsumexp(Q), as an array [2, ..., choice]."""
        rows = np.where(self.open_choices(goal), q, -np.inf).reshape(-1, self.task.choices)
        return np.reshape(bellman.soft_backups(self.graph, np.ascontiguousarray(rows)), (2, *q.shape))

    def uniform_policy(self, goal: int = NO_GOAL) -> FloatArray:
        """Return the policy [step, choice] that takes each open choice equally often."""
        return self.soft_backup(np.zeros(self.task.choices), goal)[:1].repeat(self.steps, axis=0)

    def by_state(self, reduction: np.ufunc, values: FloatArray) -> FloatArray:
        """Replace each of ``values`` [..., choice] by their ``reduction`` over its state's choices."""
        degrees = self.task.degrees
        reduced = reduction.reduceat(values, self.task.choice_offsets[:-1][degrees > 0], axis=-1)
        return np.asarray(reduced.repeat(degrees[degrees > 0], axis=-1))

    def evaluate(self, policy: FloatArray, reward: FloatArray, discount: float) -> FloatArray:
        """Return the expected discounted reward of ``policy`` [step, choice] from each first state [state or end]."""
        task, values = self.task, np.zeros(self.task.end + 1)
        for chances in policy[::-1]:
            q = reward + discount * (task.transitions @ values)
            values = np.asarray(np.bincount(task.choice_state, chances * q, task.end + 1), dtype=float)
        if task.horizon:
            return values
        return np.asarray(
            linear.solve(self.pattern, float(discount), policy[0], values, TOLERANCE, transposed=False)
        )

    def gradient(self, plan: Plan, steps: IntArray, choices: IntArray, weights: FloatArray) -> Any:
        """Return the gradient of Σ weight × log π in the reward [choice], and in the discount."""
        flow = np.zeros_like(plan.policy)
        np.add.at(flow, (steps, choices), weights)
        return bellman.backpropagate(self.graph, self.pattern, plan, flow, TOLERANCE)

    def scores(self, plan: Plan, steps: IntArray, choices: IntArray) -> FloatArray:
        """Return the gradient [row, each term and then the discount] of log π, for ``choices`` at rising ``steps``."""
        padded = bellman.scores(self.graph, self.pattern, self.features, plan, steps, choices)
        return np.asarray(padded[:, : len(self.task.terms) + 1])
