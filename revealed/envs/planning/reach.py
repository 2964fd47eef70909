"""Which states can finish a session for certain, and which choices keep that certainty.

With no goal, a session finishes by an ending move or in a state with no choices. With a goal it finishes at the
goal or by an ending move, and a choice that risks a state from which it cannot is barred.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP


def steps_from(
    task: FiniteMDP, states: ArrayLike, is_open: BoolArray | None = None, *, back: bool = False
) -> FloatArray:
    """Return the fewest moves from any of ``states`` to each state or the end; ∞ out of reach.

    Only the choices that are open count. With ``back``, the moves are those from each state to any of ``states``.
    """
    usable = np.ones(len(task.move_next)) if is_open is None else 1.0 * is_open[task.move_choice]
    offsets = np.append(task.move_offsets[task.choice_offsets], len(usable))
    links = sparse.csr_matrix((usable, task.move_next, offsets), (task.end + 1,) * 2, copy=True)
    links.eliminate_zeros()
    graph = links.T if back else links
    return np.asarray(
        sparse.csgraph.dijkstra(graph, indices=np.unique(states), unweighted=True, min_only=True)
    )


class Reach:
    """Almost-sure reachability in ``task``."""

    def __init__(self, task: FiniteMDP) -> None:
        self.task = task
        self._searched: dict[int, tuple[FloatArray, BoolArray]] = {}

    def search(self, goal: int = NO_GOAL) -> tuple[FloatArray, BoolArray]:
        """Return the fewest steps to finish [state or end], or ∞, and whether each choice is open [choice]."""
        task, is_open = self.task, np.ones(self.task.choices, dtype=bool)
        while goal not in self._searched:
            finishes = np.flatnonzero(task.terminal) if goal == NO_GOAL else [goal, task.end]
            steps = steps_from(task, finishes, is_open, back=True)
            safe = task.transitions @ np.isinf(steps) == 0
            # Barring a certain move cuts off no other state.
            if task.deterministic or (safe == is_open).all():
                going = ((steps > 0) & np.isfinite(steps))[task.choice_state]
                self._searched[goal] = steps.astype(np.float32), safe & going
            is_open = safe
        return self._searched[goal]

    def stranded(self, goal: int, states: IntArray) -> BoolArray:
        """Return whether each of ``states`` has no way to ``goal`` by open choices."""
        steps, is_open = self.search(goal)
        if self.task.end in self.task.move_next:  # an ending move finishes, but does not arrive
            steps = steps_from(self.task, goal, is_open, back=True)
        return np.isinf(steps[states])

    def complaint(self, goal: int, state: int) -> str:
        """Say that ``state`` is stranded."""
        names = self.task.states
        risk = "" if self.task.deterministic else ", or only at the risk of a dead end with no ending move"
        return f"the goal {names[goal]!r} cannot be reached from the state {names[state]!r}{risk}"
