"""Forecasts that need no reward: behaviour cloning, and choosing states by their share of visits.

They are told what a planner is told: the state, the goal and, with a horizon, the step. Counts in a narrow context
back off to the next wider one, as in a hierarchical Dirichlet model (MacKay and Peto, 1995):
p = (n + α p_wider) / (Σ n + α), with one concentration α for the goal and one for the step.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize

from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.people import Policies
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP

CLONING, SHARES, UNIFORM = "behaviour cloning", "visit shares", "uniform guess"
_FEWEST_PEOPLE = 10
_SMOOTHING = 0.5
"""Added to every count of the widest context, as Jeffreys' prior has it."""
_LOG_CONCENTRATIONS = (-5.0, 15.0)


@storable()
@dataclass(frozen=True, eq=False)
class ChoiceCounts:
    """How often each of ``task``'s choices was made: in all, and in each context."""

    names: ClassVar[tuple[str, ...]] = CLONING, SHARES, UNIFORM

    task: FiniteMDP
    choices: FloatArray
    tallies: IntArray = field(default_factory=lambda: np.empty((4, 0), dtype=np.int64))
    """Rows of goals, steps, choices and their counts, in the order of the goals."""
    concentrations: Mapping[str, float] = field(default_factory=dict)
    """α for ``goal`` and then ``step``, if the log has more than one of them."""

    @classmethod
    def of(cls, planner: Planner, decisions: Decisions) -> Self:
        task = planner.task
        choices = np.bincount(decisions.choice, minlength=task.choices).astype(float)
        contexts = [name for name in ("goal", "step") if np.ptp(getattr(decisions, name))]
        pooled = cls(task, choices)
        if not contexts:
            return pooled
        table = pd.DataFrame({name: getattr(decisions, name) for name in ("goal", "step", "choice")})
        tallies = table.groupby(list(table)).size().reset_index().to_numpy().T
        open_totals = (choices[decisions.choice] + _SMOOTHING) / decisions.chances(
            pooled.policies(CLONING, planner)
        )
        return cls(task, choices, tallies, _cross_validated(decisions, open_totals, contexts))

    def log_weights(self, name: str, task: FiniteMDP) -> FloatArray:
        """Return a baseline's preferences [choice] over all goals and steps, in any version of the task."""
        return np.asarray(
            np.log(self._evidence(name, task, sparse.csr_array(self.choices[None]))[0] + _SMOOTHING)
        )

    def policies(self, name: str, planner: Planner) -> Policies:
        """Return a baseline's policies, which are the same for everybody, in any version of the task."""
        task, own, weights = planner.task, self.task, self.log_weights(name, planner.task)

        @lru_cache(1)
        def policy(goal: int) -> FloatArray:
            policy = planner.soft_backup(weights, goal)[:1]
            same = NO_GOAL if goal == NO_GOAL else own.state_named(task.states[goal], "goal")
            _, step, choice, count = self.tallies[:, slice(*self.tallies[0].searchsorted([same, same + 1]))]
            for context, concentration in self.concentrations.items():
                row, rows = (step, planner.steps) if context == "step" else (np.zeros_like(step), 1)
                counts = sparse.csr_array((count, (row, choice)), shape=(rows, own.choices))
                seen = self._evidence(name, task, counts) * planner.open_choices(goal)
                policy = (seen + concentration * policy) / (planner.by_state(np.add, seen) + concentration)
            return policy if len(policy) == planner.steps else policy.repeat(planner.steps, axis=0)

        return lambda _, goal: policy(goal)

    def likeliest(self, planner: Planner) -> Policies:
        """Return the policies that share each state equally among the choices that cloning finds likeliest."""
        cloned = self.policies(CLONING, planner)

        def policy(person: int, goal: int) -> FloatArray:
            chances = cloned(person, goal)
            best = (chances > (1 - 1e-9) * planner.by_state(np.maximum, chances)).astype(float)
            return np.asarray(best / planner.by_state(np.add, best).clip(1))

        return policy

    def chances(self, planner: Planner, decisions: Decisions) -> dict[str, FloatArray]:
        """Return each baseline's chance of each decision."""
        return {name: decisions.chances(self.policies(name, planner)) for name in self.names}

    def _evidence(self, name: str, task: FiniteMDP, counts: Any) -> FloatArray:
        """Return what a baseline counts for each of ``task``'s choices, from sparse ``counts`` [row, own choice]."""
        own = self.task
        if name == UNIFORM:
            return np.zeros((counts.shape[0], task.choices))
        state = np.append(own.states.get_indexer(task.states), own.end)
        if name == CLONING:
            action = own.actions.get_indexer(task.actions)
            same = own.find_choices(state[task.choice_state], action[task.choice_action])
            return np.pad(counts.toarray(), ((0, 0), (0, 1)))[:, same].astype(float)
        arrivals = np.pad((counts @ own.transitions).toarray(), ((0, 0), (0, 1)))
        return np.asarray(task.transitions @ arrivals.T[state]).T


def _cross_validated(decisions: Decisions, open_totals: FloatArray, contexts: list[str]) -> dict[str, float]:
    """Return the concentrations under which cloning best predicts each person's decisions from the others'.

    In a log of few people, each session is left out in turn. ``open_totals`` [decision] are the smoothed counts of
    the choices that were open.
    """
    unit = decisions.person if len(np.unique(decisions.person)) >= _FEWEST_PEOPLE else decisions.session

    def alike(*keys: IntArray) -> IntArray:
        """Count the decisions that have the same ``keys`` as each one."""
        group = np.zeros_like(unit)
        for key in keys:
            group = pd.factorize(group * (np.ptp(key) + 1) + key)[0]
        return np.bincount(group)[group]

    made, keys = (decisions.choice, decisions.state), [getattr(decisions, name) for name in contexts]
    own_choice, own_state = (alike(unit, decisions.goal, key) for key in made)
    widest = (alike(decisions.choice) + _SMOOTHING - own_choice) / (open_totals - own_state)
    levels = [
        [alike(*keys[:depth], key) - alike(unit, *keys[:depth], key) for key in made]
        for depth in range(1, len(keys) + 1)
    ]

    def loss(logs: FloatArray) -> float:
        chance = widest
        for (same, total), concentration in zip(levels, np.exp(logs), strict=True):
            chance = (same + concentration * chance) / (total + concentration)
        return float(-np.log(chance).sum())

    best = minimize(loss, np.zeros(len(contexts)), bounds=[_LOG_CONCENTRATIONS] * len(contexts))
    return dict(zip(contexts, np.exp(best.x).tolist(), strict=True))
