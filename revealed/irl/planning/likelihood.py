"""The log-likelihood of a log's decisions under one reward, with its gradient and Fisher information.

Maximum causal entropy IRL, Rust's nested fixed point and the recursive logit all maximise this. Its *parameters* are
the coefficients and then the discount, and a choice's *score* is the gradient of its log π in them.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from revealed.agents.planning.bellman import log_policy
from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError, Planner
from revealed.agents.planning.scales import feature_scales
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.threads import pieces
from revealed.envs.planning.mdp import NO_GOAL
from revealed.envs.planning.reach import steps_from
from revealed.irl.planning import recursive_logit

MAX_DERIVATIVES = 400_000_000
"""The most numbers in an array of derivatives, which is 3.2 GB."""
QUICK_WORK = 500_000
"""Up to so many moves × steps × goals, an expansion takes milliseconds."""
_ROWS_AT_ONCE = 2_048


class Expansion(NamedTuple):
    """The log-likelihood near one point."""

    coefficients: FloatArray
    discount: float
    log_likelihood: float
    gradient: FloatArray
    information: FloatArray
    """The Fisher information, given the states at which decisions were made."""
    converged: bool = False
    """Whether a search has found the point to be a maximum."""


class Rows(NamedTuple):
    """Every choice at some different (step, state), in order."""

    step: IntArray
    choice: IntArray
    visits: Any
    """How many decisions were made at its step and state."""
    times: Any
    """How many of them took it."""


class SharedLikelihood:
    """Of ``decisions``. Equal decisions are counted once, and each solve starts from the last one's values."""

    def __init__(self, planner: Planner, decisions: Decisions) -> None:
        task, goals = planner.task, list(decisions.by_goal)
        self.planner, self.task, self.decisions = planner.warm(), task, decisions
        self.work = planner.work * len(goals)
        """The number of moves that one Bellman backup for every goal and step goes through."""
        self.quick = self.work <= QUICK_WORK
        self.highest_discount = 1.0 if task.horizon or NO_GOAL not in goals else HIGHEST_DISCOUNT
        """A discount of 1 is in range where a horizon or a goal ends every session."""
        self.recursive = recursive_logit.applies(task, goals)
        self.linear = recursive_logit.pattern_for(task, goals) if self.recursive else None
        """The pattern of one factorisation that serves every goal when the discount is 1, if there is one."""
        self.made = np.bincount(decisions.choice, minlength=task.choices)
        """How often each choice was made."""
        self.rows: dict[int, Rows] = {}
        self._row = np.empty(len(decisions), dtype=np.int64)
        for goal, chosen in decisions.by_goal.items():
            keys = decisions.step[chosen] * task.end + decisions.state[chosen]
            keys, situation, visits = np.unique(keys, return_inverse=True, return_counts=True)
            step, state = np.divmod(keys, task.end)
            owner, choice = task.choices_at(state)
            self._row[chosen] = row = (
                owner.searchsorted(situation) + task.choice_place[decisions.choice[chosen]]
            )
            self.rows[goal] = Rows(
                step[owner], choice, visits[owner], np.bincount(row, minlength=len(choice))
            )
        size = max(task.end, sum(len(rows.choice) for rows in self.rows.values()))
        if size * (len(task.terms) + 1) > MAX_DERIVATIVES:
            raise ValueError(
                f"{len(task.terms):,} reward terms are too many for a task and log of this size: the limit is "
                f"{MAX_DERIVATIVES // size - 1:,}. Use fewer features."
            )
        self._last: tuple[Any, dict[int, FloatArray]] = None, {}

    @cached_property
    def scales(self) -> FloatArray:
        """The typical size of each feature, where people went."""
        return feature_scales(self.task, self.made > 0)

    def log_likelihood(self, coefficients: FloatArray, discount: float) -> float:
        """Return the log-likelihood alone, or −∞ where there is no plan."""
        try:
            each = self._log_policies(coefficients, discount, self.rows.__getitem__, False)
            return float(sum(np.sum(rows.times * logs.clip(-1e300)) for _, rows, logs, _ in each))
        except NoSolutionError:
            return -np.inf

    def expand(self, coefficients: FloatArray, discount: float) -> Expansion:
        """Return the log-likelihood and its derivatives. Raises ``NoSolutionError`` where there is no plan."""
        self._last, kept = (None, {}), {}
        width = len(coefficients) + 1
        total, gradient, information = 0.0, np.zeros(width), np.zeros((width, width))
        for goal, rows, logs, scores in self._log_policies(
            coefficients, discount, self.rows.__getitem__, True
        ):
            total += rows.times @ logs.clip(-1e300)
            gradient += rows.times @ scores
            information += _gram(scores, rows.visits * np.exp(logs))
            kept[goal] = scores
        self._last = gradient, kept
        return Expansion(coefficients, discount, float(total), gradient, information)

    def full_information(self, point: Expansion, *, everywhere: bool) -> FloatArray:
        """Return the coefficients' information if every open choice counted, however unlikely it is.

        Its null space holds the changes of the reward that no choice in the log's states shows at ``point``. With
        ``everywhere``, the states that those lead to count too, and no choice shows them at any reward. A choice
        weighs 1 / (1 + log² π), so that a huge feature on an unlikely move does not drown the others.
        """
        task = self.task

        def rows_of(goal: int) -> Rows:
            rows, is_open = self.rows[goal], self.planner.open_choices(goal)
            if not everywhere or point.discount == 0:
                return rows
            away = steps_from(task, task.choice_state[rows.choice], is_open)[task.choice_state]
            within = is_open & (away <= (np.arange(task.horizon)[:, None] if task.horizon else [[task.end]]))
            step, choice = np.divmod(np.flatnonzero(within), task.choices)
            return Rows(step, choice, 1, 0)

        each = self._log_policies(point.coefficients, point.discount, rows_of, True)
        grams = (_gram(scores, rows.visits / (1 + logs**2)) for _, rows, logs, scores in each)
        return np.asarray(sum(grams))[:-1, :-1]

    def outer_products(self, point: Expansion, clusters: IntArray | None = None) -> FloatArray:
        """Return Σ score scoreᵀ at ``point``, over the decisions or over the totals of their ``clusters``."""
        if point.gradient is not self._last[0]:
            self.expand(point.coefficients, point.discount)
            self._last = point.gradient, self._last[1]
        if clusters is None:
            return np.asarray(
                sum(_gram(scores, self.rows[goal].times) for goal, scores in self._last[1].items())
            )
        totals = np.zeros((clusters.max() + 1, len(point.gradient)))
        for goal, chosen in self.decisions.by_goal.items():
            scores, members = self._last[1][goal], (clusters[chosen], self._row[chosen])
            totals += sparse.coo_array((np.ones(len(chosen)), members), (len(totals), len(scores))) @ scores
        return totals.T @ totals

    def reward_gradient(self, reward: FloatArray, discount: float) -> tuple[float, FloatArray]:
        """Return the log-likelihood of any ``reward`` [choice], and its gradient in that."""
        planner, total, gradient = self.planner, 0.0, np.zeros(len(reward))
        for goal, rows in self.rows.items():
            plan = planner.solve(reward, discount, goal=goal)
            total += rows.times @ log_policy(planner.graph, plan, rows.step, rows.choice).clip(-1e300)
            gradient += planner.gradient(plan, rows.step, rows.choice, rows.times)[0]
        return total, gradient

    def _log_policies(
        self, coefficients: FloatArray, discount: float, rows_of: Callable[[int], Rows], with_scores: bool
    ) -> Iterator[tuple[int, Rows, FloatArray, Any]]:
        """Yield each goal with its rows, their log π [row], and if asked their scores [row, parameter]."""
        task, planner, left = self.task, self.planner, list(self.rows)
        reward = task.features @ coefficients
        pattern = self.linear if discount == 1 else None
        # Where a policy's factors are cheap, as on roads, paths are long and value iteration is slow.
        if pattern or (self.recursive and not planner.pattern.complete):
            together = recursive_logit.RecursiveLogit(planner, reward, discount, pattern)
            for goal, look_up in together.solve(list(left), with_scores):
                logs, scores = look_up((rows := rows_of(goal)).choice)
                if not np.isnan(logs).any():
                    left.remove(goal)
                    yield goal, rows, logs, scores
        # Loops that pass through every goal, or that lead to none, do no harm: only a plan can tell.
        for goal in left:
            rows, plan = rows_of(goal), planner.solve(reward, discount, goal=goal)
            logs = log_policy(planner.graph, plan, rows.step, rows.choice)
            yield goal, rows, logs, with_scores and planner.scores(plan, rows.step, rows.choice)


def _gram(scores: FloatArray, weights: FloatArray) -> Any:
    """Return Σ weight × score scoreᵀ over the rows, in pieces that stay in the processor's cache."""
    roots = np.sqrt(weights)[:, None]
    weighted = (scores[part] * roots[part] for part in pieces(len(scores), _ROWS_AT_ONCE))
    return sum(each.T @ each for each in weighted)
