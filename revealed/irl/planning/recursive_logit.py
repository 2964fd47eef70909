"""Many goals from one factorisation: the recursive logit of Fosgerau, Frejinger and Karlström (2013).

With certain moves and no discount, z = exp(V) is linear: z = W z away from the goal g, and z[g] = 1, where
W = exp(r) on the moves. With G = (I − W)⁻¹, the solution is G[:, g] / G[g, g]. Likewise z dV solves
x = (W ∘ f) z + W x with x[g] = 0, which is u − z u[g] for u = G (W ∘ f) z.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from revealed.agents.planning.elimination import link_matrix, lu_factors, worth_factoring
from revealed.core.arrays import FloatArray
from revealed.core.simd import aligned_zeros
from revealed.envs.planning.mdp import FiniteMDP

_NEWTON_STEPS = 10
"""About how many solves it takes to plan for one goal without these factors, besides one for each term."""
_FEWEST_GOALS = 4
_GOALS_AT_ONCE = 16
"""Few enough that their solutions stay in the processor's cache."""
SMALLEST_VALUE = -600.0
"""Below this, exp(V) and its derivatives start to underflow."""


def applies(task: FiniteMDP, goals: list[int]) -> bool:
    """Whether the undiscounted values of ``goals`` are linear, and worth finding together."""
    linear = task.deterministic and task.horizon is None and not (task.move_next == task.end).any()
    solves = len(goals) * (len(task.terms) + _NEWTON_STEPS)
    return (
        linear
        and min(goals) >= 0
        and len(goals) >= _FEWEST_GOALS
        and worth_factoring(link_matrix(task), solves)
    )


class RecursiveLogit:
    """The factors of I − W for ``reward`` [choice]."""

    def __init__(self, task: FiniteMDP, reward: FloatArray) -> None:
        self.task, self.weights = task, np.exp(np.minimum(reward, -SMALLEST_VALUE))
        matrix = sparse.eye_array(task.end + 1) - self._on_moves(self.weights)
        try:
            self.factors = lu_factors(matrix)
        except RuntimeError:  # singular
            self.convergent = False
        else:
            self.convergent = bool((self.factors.U.diagonal() > 0).all())
            """Whether W's spectral radius is below 1, as positive pivots show."""

    def solve(self, goals: list[int], width: int) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield V [state or end], −∞ where the goal is out of reach, and dV [state or end, width] for each goal."""
        task, terms = self.task, min(width, len(self.task.terms))
        by_term = [
            self._on_moves(self.weights * task.features[:, [term]].toarray()[:, 0]) for term in range(terms)
        ]
        for first in range(0, len(goals), _GOALS_AT_ONCE):
            some = goals[first : first + _GOALS_AT_ONCE]
            own = (some, np.arange(len(some)))
            z = np.zeros((task.end + 1, len(some)), order="F")
            z[own] = 1
            z = self.factors.solve(z)
            z /= z[own]
            reached = z > 0
            values = np.log(z, out=np.full_like(z, -np.inf), where=reached)
            derivatives = aligned_zeros(len(some) * (task.end + 1), width).reshape(
                len(some), task.end + 1, -1
            )
            for column in range(width):
                if column < terms:
                    u = self.factors.solve(by_term[column] @ z)
                else:
                    u = self.factors.solve(self._on_moves(self.weights) @ (z * np.where(reached, values, 0)))
                derivatives[:, :, column] = (u / np.where(reached, z, 1) - u[own]).T
            yield from zip(np.ascontiguousarray(values.T), derivatives, strict=True)

    def _on_moves(self, by_choice: FloatArray) -> Any:
        task = self.task
        return sparse.csr_array((by_choice, (task.choice_state, task.move_next)), shape=(task.end + 1,) * 2)
