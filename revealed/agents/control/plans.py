"""Several people's plans in learned dynamics, and planning in any simulator (docs/control.md, "Planning")."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from revealed.agents.control.dynamics import Dynamics, Solver, Transitions
from revealed.agents.control.learning import learn_dynamics
from revealed.agents.control.playing import Agent, Policy, at_random, play
from revealed.agents.deep.threads import one_thread
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.progress import Progress, silent
from revealed.core.storable import storable
from revealed.core.threads import in_threads, pieces
from revealed.envs.control.simulator import Simulator

IMPROVEMENTS = 3
"""Rounds of policy iteration from a policy that is near its end already. They converge as Newton's method does."""
VISITS, EXPLORED_STEPS = 4, 30_000
"""A planner plays so many times, each for about so many steps."""
EXPLORATION = 0.2
"""The share of those steps that are random, so that every action's outcome is seen."""
_EXPLORERS = 32


@storable()
@dataclass(frozen=True, eq=False)
class Plans:
    """A ``Policy``. Each member of an ensemble has its own ``dynamics``, and their action values are averaged."""

    dynamics: Sequence[Dynamics]
    weights: FloatArray
    """Indexed [plan, term]."""
    values: FloatArray
    """Indexed [member, plan, function, term + 1]."""

    @classmethod
    def optimal(cls, solvers: Sequence[Solver], weights: FloatArray) -> Self:
        """Plan for the mean of ``weights``, and from there for each of them."""

        def values(solver: Solver) -> list[FloatArray]:
            mean = solver.improved(solver.clone, weights.mean(axis=0), 3 * IMPROVEMENTS)
            return [solver.evaluate(solver.improved(mean, own, IMPROVEMENTS)) for own in weights]

        with one_thread():
            return cls([each.dynamics for each in solvers], weights, np.array([*in_threads(values, solvers)]))

    def __call__(self, states: FloatArray, plans: IntArray) -> FloatArray:
        with one_thread():
            members = zip(self.dynamics, self._heads, strict=True)
            q = [(heads[plans] @ each.basis(states)[..., None])[..., 0] for each, heads in members]
        return np.asarray(softmax(np.mean(q, axis=0), axis=1))

    def clone(self, states: FloatArray) -> FloatArray:
        """Return the mean chances [row, action] of the members' clones."""
        with one_thread():
            members = [np.exp(each.basis.clone(each.basis(states))) for each in self.dynamics]
        return np.asarray(np.mean(members, axis=0))

    def successors(self, states: FloatArray, plans: IntArray) -> Singles:
        """Return each member's ψ and h [member, row, action, term + 1] at ``states``, under their ``plans``.

        Their mean over actions is taken off, since it moves no choice, and would use up single precision.
        """
        shape = len(self.dynamics), len(states), len(self.dynamics[0].outcomes), self.values.shape[-1]
        found, order = np.empty(shape, np.float32), np.argsort(plans, kind="stable")

        def fill(member: int) -> None:
            dynamics = self.dynamics[member]
            for rows in (order[some] for some in pieces(len(order), 20_000)):
                basis = dynamics.basis(states[rows])
                for plan in np.unique(own := plans[rows]):
                    after = dynamics.successors(basis[own == plan], self.values[member, plan])
                    found[member, rows[own == plan]] = after - after.mean(axis=1, keepdims=True)

        with one_thread():
            list(in_threads(fill, range(len(found))))
        return found

    @cached_property
    def _heads(self) -> list[FloatArray]:
        return [
            np.array([dynamics.heads(*plan) for plan in zip(values, self.weights, strict=True)])
            for dynamics, values in zip(self.dynamics, self.values, strict=True)
        ]


def explore(
    simulator: Simulator, policy: Policy, plans: int, limit: int, steps: int, rng: np.random.Generator
) -> Transitions:
    """Play about so many ``steps`` in sessions of at most ``limit``, by any of the ``plans``, or at random."""

    def curious(states: FloatArray, numbers: IntArray) -> FloatArray:
        return (1 - EXPLORATION) * policy(states, numbers) + EXPLORATION / len(simulator.action_names)

    played = play(simulator, curious, rng.integers(plans, size=steps), limit, rng, enough=steps)
    return Transitions(*played[1:])


def learned_planner(
    simulator: Simulator,
    weights: FloatArray,
    discount: float,
    limit: int,
    rng: np.random.Generator,
    start: Policy | None = None,
    progress: Progress = silent,
) -> Agent:
    """Learn the dynamics where people with these ``weights`` [plan, term] go, and return an ``Agent``.

    It plays, learns and plans in turn. It first follows ``start``, a policy for the same plans, or else chance.
    """
    actions, steps = len(simulator.action_names), None
    policy: Any = start or at_random(simulator)
    for done in range(1, VISITS + 1):
        new = explore(simulator, policy, len(weights), limit, EXPLORED_STEPS, rng)
        steps = new.joined(steps) if steps else new
        solvers = learn_dynamics(steps, [np.arange(len(steps.actions))], actions, discount, rng)
        if done < VISITS:
            weights = rng.permutation(weights)[:_EXPLORERS]
            policy = Plans.optimal(solvers, weights)
        progress("Planning in the environment", done, VISITS)
    return partial(Plans.optimal, solvers)
