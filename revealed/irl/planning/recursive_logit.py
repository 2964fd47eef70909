"""Many goals at once, where moves are certain: the recursive logit of Fosgerau, Frejinger and Karlström (2013).

With z = exp(V), and W = exp(r) on the moves, the Bellman equation away from the goal g is

    z = W z^γ,    z[g] = 1,                                                                          (1)

and the slope of V in the coefficient of a feature f solves

    z dV = (W ∘ f) z^γ + γ W (z^γ dV),    dV[g] = 0.                                                 (2)

For the discount, f is the next state's V. Every goal has the same W, so each takes a lane of one product.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from revealed.agents.planning.bellman import TOLERANCE
from revealed.agents.planning.lanes import LANES, Sparse, multiply
from revealed.agents.planning.linear import Pattern, factorise, make_pattern, substitute
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import in_threads, pieces
from revealed.envs.planning.mdp import FiniteMDP

_NEWTON_STEPS = 10
"""About how many solves it takes to plan for one goal without these factors, besides one for each term."""
_FEWEST_GOALS = 4
_LARGEST_POWER = 600.0
"""Beyond this either way, exp(V) and its derivatives start to overflow or underflow."""
_MOST_SWEEPS, _EXTRAPOLATED = 300, 6
"""Value iteration gives up once it has cost what policy iteration would, and extrapolates every so many sweeps."""


def applies(task: FiniteMDP, goals: list[int]) -> bool:
    """Whether equation (1) holds, for enough ``goals`` to be worth using."""
    certain = task.deterministic and not task.horizon and task.end not in task.move_next
    return certain and min(goals) >= 0 and len(goals) >= _FEWEST_GOALS


def pattern_for(task: FiniteMDP, goals: list[int]) -> Pattern | None:
    """Return the pattern of the factors, if the undiscounted values of ``goals`` are worth finding by them."""
    pattern = make_pattern(task, len(goals) * (len(task.terms) + _NEWTON_STEPS))
    return pattern if pattern.complete else None


class RecursiveLogit:
    """The equations at one ``reward`` [choice]. The factors on a ``pattern`` serve only a ``discount`` of 1."""

    def __init__(
        self, planner: Planner, reward: FloatArray, discount: float, pattern: Pattern | None
    ) -> None:
        self.planner, self.reward, self.discount, self.pattern = planner, reward, discount, pattern
        self.features, self.weights = planner.task.features.toarray(), np.exp(reward.clip(max=_LARGEST_POWER))
        self.factors: Any = pattern and factorise(pattern, 1.0, self.weights)[1]

    def solve(self, goals: list[int], with_scores: bool) -> Iterator[tuple[int, Any]]:
        """Yield goals, each with a function from choices to their log π [row] and its gradient [row, parameter].

        log π is NaN where a value is out of range. It stops early if a loop pays, or if the iteration is slow.
        """
        # Positive pivots show that W's spectral radius is below 1.
        if self.pattern and not (self.factors[self.pattern.diagonal] > 0).all():
            return
        batches = [goals[part] for part in pieces(len(goals), LANES)]
        solved = in_threads(partial(self._solve_lanes, with_scores), batches)
        for batch, found in zip(batches, solved, strict=True):
            if found is None:
                return
            for lane, goal in enumerate(batch):
                yield goal, partial(self._look_up, goal, found[0][:, lane], found[1][..., lane])

    @np.errstate(all="ignore")
    def _solve_lanes(self, with_scores: bool, goals: list[int]) -> tuple[FloatArray, FloatArray] | None:
        """Return V [state, lane], and dV [parameter, state, lane] up to a constant. It is 0 unless ``with_scores``."""
        at_goal, own = np.zeros((self.planner.task.end + 1, LANES)), (np.resize(goals, LANES), range(LANES))
        at_goal[own], moves = 1, self._moves(1.0)

        def ahead(values: FloatArray) -> FloatArray:
            """z^γ, which is 0 where the goal is out of reach."""
            return np.asarray(np.exp(self.discount * values.clip(-1e300)) * (values > -np.inf))

        def backup(values: Any) -> Any:
            values = np.log(multiply(moves, ahead(values), False))
            values[own] = 0
            return values

        if self.pattern:  # with G = (I − W)⁻¹, z is G[:, g] / G[g, g]
            z = substitute(self.pattern, self.factors, at_goal, False)
            values: Any = np.log(z / z[own])
        elif (values := _fixed_point(backup, np.log(at_goal))) is None:
            return None
        later, finite = ahead(values), np.where(np.isfinite(values), values, 0)
        # Under a discount, a state whose z has underflowed may still count for much in its neighbours'.
        if self.discount < 1 and self.reward.min() + finite.min() < -_LARGEST_POWER:
            return None
        inverse = (later > 0) * np.exp(-finite)
        sources = [(feature, later) for feature in self.features.T] + [(1.0, later * finite)]
        slopes = np.zeros((len(sources), *values.shape))
        for number, (feature, weight) in enumerate(sources if with_scores else ()):
            paid = multiply(self._moves(feature), weight, False)
            if self.pattern:
                slopes[number] = substitute(self.pattern, self.factors, paid, False) * inverse
            elif (slope := self._slope(moves, paid, later, inverse * (1 - at_goal))) is None:
                return None
            else:
                slopes[number] = slope
        return np.where(np.abs(values) < _LARGEST_POWER, values, np.nan), slopes

    def _slope(self, moves: Sparse, paid: FloatArray, later: FloatArray, inverse: FloatArray) -> Any:
        """Iterate (2). ``paid`` is its first term, ``later`` is z^γ, and ``inverse`` is 1 / z, or 0 at the goal."""
        first, later = paid * inverse, self.discount * later
        return _fixed_point(
            lambda slope: first + multiply(moves, later * slope, False) * inverse, first, np.abs(first).max()
        )

    def _moves(self, feature: FloatArray | float) -> Sparse:
        """Return W ∘ f."""
        graph = self.planner.graph
        return graph.transitions._replace(offsets=graph.offsets, values=self.weights * feature)

    def _look_up(self, goal: int, values: FloatArray, slopes: FloatArray, choice: IntArray) -> Any:
        task, is_open = self.planner.task, self.planner.open_choices(goal)[choice]
        here, there = task.choice_state[choice], task.move_next[choice]
        logs = np.where(is_open, self.reward[choice] + self.discount * values[there] - values[here], -np.inf)
        change = self.discount * slopes[:, there] - slopes[:, here]
        scores = np.column_stack([self.features[choice], values[there]]) + change.T
        return logs, np.where(is_open[:, None], scores, 0)


def _fixed_point(operator: Callable[[FloatArray], FloatArray], x: FloatArray, unit: float = 1.0) -> Any:
    """Apply ``operator`` to ``x`` [state, lane] until it settles, beside its ``unit``. None if slow, or on overflow.

    In a graph that mixes quickly, the steps soon shrink by one ratio. Aitken's extrapolation then sums them.
    """
    for _ in range(_MOST_SWEEPS // _EXTRAPOLATED):
        last = x
        for _ in range(_EXTRAPOLATED):
            earlier, last, x = last, x, operator(x)
        if not (np.abs(x - last) > TOLERANCE * unit).any():  # −∞ less −∞ is NaN, and no change
            return x if (x < np.inf).all() else None
        step, before = (np.where(np.isfinite(earlier), each, 0) for each in (x - last, last - earlier))
        ratio = (step * before).sum(axis=0) / ((before * before).sum(axis=0) + 1e-300)
        x = x + step * np.where((ratio > 0) & (ratio < 1), ratio / (1 - ratio), 0)
    return None
