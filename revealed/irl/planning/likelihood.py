"""The log-likelihood of a log's decisions under one reward, with its gradient and Fisher information.

Maximum causal entropy IRL, Rust's nested fixed point and the recursive logit all maximise this.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from revealed.agents.planning import bellman
from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.planner import NoSolutionError, Planner, Solution
from revealed.agents.planning.scales import feature_scales, steps_from
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.irl.planning import recursive_logit
from revealed.irl.planning.sensitivities import BLOCK, Situations, score, value_derivatives

MAX_DERIVATIVES = 200_000_000
"""The most numbers in an array of derivatives, which is 1.6 GB."""
_ROWS_AT_ONCE = 1_024


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log-likelihood near one point. Derivatives are in the coefficients, and then perhaps the discount."""

    coefficients: FloatArray
    discount: float
    log_likelihood: float
    gradient: FloatArray
    information: FloatArray
    """The Fisher information, given the states at which decisions were made."""


class SharedLikelihood:
    """Of ``decisions``. Equal decisions are counted once, and each solve starts from the last one's values."""

    def __init__(self, planner: Planner, decisions: Decisions) -> None:
        task = planner.task
        self.planner, self.task, self.decisions = planner.warm(), task, decisions
        self.goals = list(decisions.by_goal)
        self.linear = recursive_logit.applies(task, self.goals)
        """Whether one factorisation serves every goal when the discount is 1."""
        self.situations: dict[int, Situations] = {}
        self.tally = np.empty(len(decisions), dtype=np.int64)
        """Each decision's number among the different ones."""
        tallies = 0
        for goal, chosen in decisions.by_goal.items():
            keys = decisions.step[chosen] * task.end + decisions.state[chosen]
            keys, situation, visits = np.unique(keys, return_inverse=True, return_counts=True)
            step, state = np.divmod(keys, task.end)
            first_row = np.append(0, np.cumsum(task.degrees[state]))
            row = first_row[situation] + decisions.choice[chosen] - task.choice_offsets[state][situation]
            taken, tally = np.flatnonzero(np.bincount(row) > 0), np.full(first_row[-1], -1)
            tally[taken] = tallies + np.arange(len(taken))
            self.situations[goal] = Situations(step, state, visits, first_row, tally)
            self.tally[chosen], tallies = tally[row], tallies + len(taken)
        if (rows := max(tallies, task.end, task.degrees.max())) * (len(task.terms) + 1) > MAX_DERIVATIVES:
            raise ValueError(
                f"{len(task.terms):,} reward terms are too many for a task and log of this size: the limit is "
                f"{MAX_DERIVATIVES // rows - 1:,}. Use fewer features."
            )
        self.counts = np.bincount(self.tally).astype(float)
        self._scores = np.empty((0, 0))
        self._scored: Expansion | None = None

    @property
    def work(self) -> int:
        """The number of moves that one Bellman backup for every goal and step goes through."""
        return len(self.task.move_next) * len(self.goals) * self.planner.steps

    @cached_property
    def made(self) -> BoolArray:
        """Whether anybody made each choice."""
        return np.bincount(self.decisions.choice, minlength=self.task.choices) > 0

    @cached_property
    def scales(self) -> FloatArray:
        """The typical size of each feature, where people went."""
        return feature_scales(self.task, self.made)

    def height(self, coefficients: FloatArray, discount: float) -> float:
        """Return the log-likelihood alone, or −∞ where there is no plan."""
        decisions, total = self.decisions, 0.0
        try:
            for goal, plan, _ in self._plans(self.task.features @ coefficients, discount, 0):
                rows = decisions.by_goal[goal]
                made = decisions.step[rows], decisions.choice[rows], decisions.state[rows]
                total += bellman.log_chances(
                    self.planner.graph, plan.reward, discount, plan.values, *made
                ).sum()
        except NoSolutionError:
            return -np.inf
        return total

    def expand(self, coefficients: FloatArray, discount: float, *, by_discount: bool = False) -> Expansion:
        """Return the log-likelihood and its derivatives. Raises ``NoSolutionError`` where there is no plan."""
        self._scored = None
        self._scored = self._expand(coefficients, discount, by_discount, None)
        return self._scored

    def full_information(self, point: Expansion, *, everywhere: bool) -> FloatArray:
        """Return the coefficients' information if every open choice counted, however unlikely it is.

        Its null space holds the changes of the reward that no choice in the log's states shows at ``point``. With
        ``everywhere``, the states that those lead to count too, and no choice shows them at any reward.
        """
        task, planner = self.task, self.planner

        def situations(goal: int, plan: Solution) -> Situations:
            own, is_open = self.situations[goal], planner.open_choices(goal)
            if not everywhere or point.discount == 0:
                return own
            choosing = (np.bincount(task.choice_state, is_open, task.end) > 0) & np.isfinite(
                plan.values[0, :-1]
            )
            steps = np.arange(planner.steps)[:, None] if task.horizon else np.array([[task.end]])
            step, state = np.nonzero(choosing & (steps_from(task, own.state, is_open) <= steps))
            return own._replace(step=step.copy(), state=state.copy(), visits=np.ones(len(step), np.int64))

        return self._expand(point.coefficients, point.discount, False, situations).information

    def _expand(
        self,
        coefficients: FloatArray,
        discount: float,
        by_discount: bool,
        in_full: Callable[[int, Solution], Situations] | None,
    ) -> Expansion:
        planner, terms = self.planner, len(coefficients)
        reward, width = self.task.features @ coefficients, terms + by_discount
        padded = -(-width // BLOCK) * BLOCK
        if self._scores.shape[1] != padded and not in_full:
            self._scores = np.empty((len(self.counts), padded))
        log_chance, totals = np.zeros(len(self.counts)), np.zeros((padded + 1, padded))
        for goal, plan, slopes in self._plans(reward, discount, width):
            score(
                planner.graph, planner.features, terms if by_discount else -1,
                (plan.reward, float(discount), plan.values, plan.policy), slopes,
                in_full(goal, plan) if in_full else self.situations[goal], self.counts, bool(in_full),
                (log_chance, self._scores, totals),
            )  # fmt: skip
        information = np.tril(totals[:width, :width])
        information += np.tril(information, -1).T
        return Expansion(
            coefficients, discount, float(self.counts @ log_chance), totals[-1, :width], information
        )

    def outer_products(self, point: Expansion, clusters: IntArray | None = None) -> FloatArray:
        """Return Σ score scoreᵀ at ``point``, over the decisions or over the totals of their ``clusters``."""
        width = len(point.gradient)
        if point is not self._scored:
            self.expand(point.coefficients, point.discount, by_discount=width > len(point.coefficients))
        if clusters is not None:
            offsets = np.append(0, np.bincount(clusters).cumsum())  # a cluster's decisions are consecutive
            shape = (len(offsets) - 1, len(self.counts))
            totals = sparse.csr_array((np.ones(len(clusters)), self.tally, offsets), shape) @ self._scores
            return np.asarray(totals.T @ totals)[:width, :width]
        parts = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(self.counts), _ROWS_AT_ONCE))
        total = sum(self._scores[part].T @ (self._scores[part] * self.counts[part, None]) for part in parts)
        return np.asarray(total)[:width, :width]

    def solutions(
        self, reward: FloatArray, discount: float, goals: Iterable[int] | None = None
    ) -> Iterator[tuple[int, Solution]]:
        """Yield each goal, or each of ``goals``, with its plan for ``reward`` [choice]."""
        for goal in self.goals if goals is None else goals:
            yield goal, self.planner.solve(reward, discount, goal=goal)

    def reward_gradient(
        self, reward: FloatArray, discount: float, weights: FloatArray
    ) -> tuple[Any, Any, float]:
        """Return log π [decision], and the gradient of Σ weights × log π in ``reward`` and in the discount."""
        planner, decisions = self.planner, self.decisions
        log_chance, gradient, by_discount = np.empty(len(decisions)), np.zeros(len(reward)), 0.0
        for goal, plan in self.solutions(reward, discount):
            chosen = decisions.by_goal[goal]
            step, choice, state = decisions.step[chosen], decisions.choice[chosen], decisions.state[chosen]
            log_chance[chosen] = bellman.log_chances(
                planner.graph, plan.reward, discount, plan.values, step, choice, state
            )
            flow = np.zeros_like(plan.policy)
            np.add.at(flow, (step, choice), weights[chosen])
            parts = bellman.backpropagate(
                planner.graph, planner.pattern, discount, plan.values, plan.policy, flow
            )
            gradient, by_discount = gradient + parts[0], by_discount + parts[1]
        return log_chance, gradient, by_discount

    def _plans(self, reward: FloatArray, discount: float, width: int) -> Iterator[tuple[int, Solution, Any]]:
        """Yield each goal with its plan, and dV after its last step."""
        left = dict.fromkeys(self.goals)
        logit = self.linear and discount == 1 and recursive_logit.RecursiveLogit(self.task, reward)
        # Loops that pass through every goal, or that lead to none, do no harm: only a plan can tell.
        if logit and logit.convergent:
            for goal, (values, slopes) in zip(self.goals, logit.solve(self.goals, width or 1), strict=True):
                if (np.abs(values[self.situations[goal].state]) < -recursive_logit.SMALLEST_VALUE).all():
                    del left[goal]
                    yield goal, Solution(reward, discount, values[None], np.empty((0, 0))), slopes
        for goal, plan in self.solutions(reward, discount, left):
            yield goal, plan, width and value_derivatives(self.planner, plan, width)
