"""How one person gets from rewards to choices (docs/extending.md, "A model of planning")."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from revealed.agents.model import Model, Parameter, find_model
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import FloatArray
from revealed.core.storable import storable

Backup: TypeAlias = Callable[[FloatArray], FloatArray]
"""Takes action values Q [..., choice], and gives E[logsumexp Q(s′, ·)] for the state s′ that each choice leads to."""


class PlanningModel(Model):
    """A way of planning. List any further ``parameters``, and write ``action_values``.

    Rewards, the discount, rationality and lapses are every planner's, and need not be listed. People choose by the
    softmax of their action values. The same class simulates, as ``agent``, and is fitted, as ``model``.
    """

    parameters: Sequence[Parameter] = ()

    def action_values(self, reward: Any, discount: Any, backup: Backup, /, *args: Any, **own: Any) -> Any:
        """Return Q, indexed like ``reward`` [..., choice].

        The leading axes hold many plans at once, so use NumPy's elementwise operations. ``discount`` and each of
        ``parameters``, which come by name, broadcast against ``reward``. ``backup(q)`` is the expected soft value of
        the next state for someone who values its actions at ``q``. It is 0 once the session or its horizon has ended.
        """
        raise ValueError(f"{type(self).__name__} needs the method action_values.")

    def policy(self, planner: Planner, reward: FloatArray, traits: FloatArray, goal: int) -> FloatArray:
        """Return π [..., step, choice] for each ``reward`` [..., choice].

        ``traits`` [..., parameter] are the model's own parameters, and then the discount.
        """
        *own, discount = np.moveaxis(traits, -1, 0)[..., None, None]
        reward = reward[..., None, :].repeat(planner.steps, axis=-2)

        def backup(q: FloatArray) -> FloatArray:
            ahead = planner.soft_backup(q, goal)[1]
            if planner.task.horizon:  # each step looks to the next, and the last to nothing
                ahead = np.append(ahead[..., 1:, :], 0 * ahead[..., :1, :], axis=-2)
            return np.asarray(ahead)

        q = self.action_values(reward, discount, backup, **dict(zip(self.names, own, strict=True)))
        if np.shape(q) != reward.shape:
            raise ValueError(
                f"{type(self).__name__}.action_values must return an array with the shape of reward."
            )
        # Values that are not finite would otherwise pass for barred choices.
        return np.asarray(planner.soft_backup(q, goal)[0] + np.where(np.isfinite(q), 0, np.nan))


@storable()
@dataclass(frozen=True)
class Optimal(PlanningModel):
    """Backs up for ever. With ``soft`` that is maximum causal entropy, and without it the best action is taken.

    The fixed point is found by policy iteration, for one reward at a time.
    """

    soft: bool = True

    @property
    def name(self) -> str:
        return "soft-optimal" if self.soft else "optimal"

    def policy(self, planner: Planner, reward: FloatArray, traits: FloatArray, goal: int) -> FloatArray:
        return np.asarray(planner.solve(reward, traits[-1], goal=goal, soft=self.soft).policy)


@storable()
@dataclass(frozen=True)
class LimitedDepth(PlanningModel):
    """Looks only ``depth`` moves ahead, and plans afresh at every step."""

    name = "limited-depth"
    depth: int

    def action_values(self, reward: Any, discount: Any, backup: Backup) -> Any:
        q = reward
        for _ in range(self.depth - 1):
            q = reward + discount * backup(q)
        return q


SOFT_OPTIMAL, OPTIMAL = Optimal(), Optimal(soft=False)


def find_planning_model(choice: Any, depth: int) -> PlanningModel:
    """Return the model that is given by its name, as ``package.module:Name``, as its class or as itself."""
    found = find_model(choice, [SOFT_OPTIMAL, LimitedDepth(depth)])
    if not isinstance(found, PlanningModel):
        raise ValueError(f"{choice!r:.80} does not plan: make it a subclass of revealed.PlanningModel.")
    return found
