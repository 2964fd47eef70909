"""Which states can finish a session for certain, and which choices keep that certainty.

With no goal, a session finishes by an ending move or in a state with no choices. With a goal it finishes at the
goal or by an ending move, and a choice that risks a state from which it cannot is barred.
"""

from typing import Any

import numpy as np

from revealed.core.arrays import BoolArray, IntArray
from revealed.core.compiled import kernel
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP


class Reach:
    """Almost-sure reachability in ``task``, by breadth-first search along reversed moves."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task = task
        order = np.argsort(task.move_next, kind="stable")
        self._offsets = np.searchsorted(task.move_next[order], np.arange(task.end + 2))
        self._arriving = task.move_choice[order]
        self._searched: dict[int, tuple[IntArray, BoolArray]] = {}

    def search(self, goal: int = NO_GOAL) -> tuple[IntArray, BoolArray]:
        """Return the fewest steps to finish [state or end], or −1, and whether each choice is open [choice]."""
        task = self.task
        if goal not in self._searched:
            finishes = np.flatnonzero(task.terminal) if goal == NO_GOAL else np.array([goal, task.end])
            self._searched[goal] = _search(self._offsets, self._arriving, task.choice_state, finishes)
        return self._searched[goal]

    def stranded(self, goal: int, states: IntArray) -> BoolArray:
        """Return whether each of ``states`` has no way to ``goal`` by open choices."""
        steps, is_open = self.search(goal)
        if self._offsets[-1] > self._offsets[-2]:  # an ending move finishes, but does not arrive
            steps = _steps_back(
                self._offsets, self._arriving, self.task.choice_state, np.array([goal]), is_open
            )
        return np.asarray(steps[states] < 0)

    def check(self, goal: int, states: IntArray) -> None:
        """Refuse a goal that cannot be reached from each of ``states``."""
        for state in states[self.stranded(goal, states)][:1]:
            raise ValueError(f"In this task, {self.complaint(goal, state)}.")

    def complaint(self, goal: int, state: int) -> str:
        names = self.task.states
        risk = "" if self.task.deterministic else ", or only at the risk of a dead end with no ending move"
        return f"the goal {names[goal]!r} cannot be reached from the state {names[state]!r}{risk}"


@kernel
def _search(offsets: Any, arriving: Any, choice_state: Any, finishes: Any) -> Any:
    is_open = np.ones(len(choice_state), dtype=np.bool_)
    changed = True
    while changed:
        steps = _steps_back(offsets, arriving, choice_state, finishes, is_open)
        changed = False
        for state in range(len(steps)):
            if steps[state] < 0:
                for entry in range(offsets[state], offsets[state + 1]):
                    choice = arriving[entry]
                    changed |= is_open[choice] and steps[choice_state[choice]] > 0
                    is_open[choice] = False
    for choice in range(len(is_open)):
        is_open[choice] &= steps[choice_state[choice]] > 0
    return steps, is_open


@kernel
def _steps_back(offsets: Any, arriving: Any, choice_state: Any, finishes: Any, is_open: Any) -> Any:
    steps = np.full(len(offsets) - 1, -1, dtype=np.int32)
    queue = np.empty(len(steps), dtype=np.int64)
    head = tail = 0
    for state in finishes:
        steps[state], queue[tail] = 0, state
        tail += 1
    while head < tail:
        state = queue[head]
        head += 1
        for entry in range(offsets[state], offsets[state + 1]):
            earlier = choice_state[arriving[entry]]
            if steps[earlier] < 0 and is_open[arriving[entry]]:
                steps[earlier], queue[tail] = steps[state] + 1, earlier
                tail += 1
    return steps
