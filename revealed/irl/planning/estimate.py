"""What any planning estimator returns for one discount: rewards, and draws that show their uncertainty.

A person's *behaviour* is the array that a ``PlanningModel`` acts on.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL, PlanningModel
from revealed.agents.planning.planner import Planner
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.planning.mdp import FiniteMDP

Z90 = 1.6448536269514722
"""A 90% interval is this many standard errors each way."""


@storable()
@dataclass(frozen=True, eq=False)
class RewardNetwork:
    """The part of a neural reward that the coefficients leave out. It needs no torch once it is trained."""

    layers: list[tuple[FloatArray, FloatArray]]
    """The weights [input, output] and biases of each layer. All but the last are followed by tanh."""
    linear: FloatArray
    """Added to the network's output, as coefficients of the features."""

    def __call__(self, features: Any) -> FloatArray:
        """Return the reward of each row of ``features`` [move, term]."""
        hidden = features
        for weights, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weights + bias)
        weights, bias = self.layers[-1]
        return np.asarray((hidden @ weights + bias)[:, 0] + features @ self.linear)


@storable()
@dataclass(frozen=True, eq=False, kw_only=True)
class RewardEstimate:
    """One reward for everybody, or with ``posterior`` or ``personal`` one for each person."""

    coefficients: FloatArray
    """The shared reward or the population's mean, indexed [term]."""
    discount: float
    lapse: float = 0.0
    covariance: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    """Of the coefficients and the discount. Empty if the estimator gives none."""
    least_variances: FloatArray | float = 0.0
    """Under the covariance's diagonal. Kept apart, since raising that alone would spoil the correlations."""
    open_sides: BoolArray | bool = False
    """Whether the log sets no lower limit, or no upper one, indexed [side, term]."""
    highest_discount: float = 1.0
    log_likelihood: float = np.nan
    converged: bool | None = True
    model: PlanningModel = SOFT_OPTIMAL
    soft: bool = True
    """Whether people are taken to follow ``model``, or else to be optimal."""
    network: RewardNetwork | None = None
    posterior: Any = None
    personal: FloatArray | None = None
    """Each person's coefficients [person, term], from an estimator with no posterior."""

    @property
    def rewards(self) -> FloatArray:
        """The coefficients, indexed [person, term]. A shared reward has one row."""
        return self.behaviour()[:, : len(self.coefficients)]

    @property
    def standard_errors(self) -> FloatArray:
        """Indexed [term]; NaN if the estimator gives none, and ∞ for a term with no limit on some side."""
        return np.where(np.atleast_2d(self.open_sides).any(axis=0), np.inf, self._errors[:-1])

    @property
    def limits(self) -> FloatArray:
        """The coefficients' 90% intervals, indexed [side, term]. Of a term with no maximum, only the sign is known."""
        sides, errors = np.array([[-1], [1]]), self._errors[:-1]
        closed = np.where(np.isinf(errors), 0, self.coefficients + sides * Z90 * errors)
        return np.where(self.open_sides, sides * np.inf, closed)

    @property
    def discount_error(self) -> float:
        return float(self._errors[-1])

    @property
    def _errors(self) -> FloatArray:
        if not self.covariance.size:
            return np.full(len(self.coefficients) + 1, np.nan)
        return np.asarray(np.sqrt(np.maximum(np.diag(self.covariance), self.least_variances)))

    def behaviour(self) -> FloatArray:
        """Return the point estimate, indexed [person, parameter]. A shared reward has one row."""
        if self.posterior is not None:
            return np.asarray(self.posterior.model.spread_out(self.posterior.mean.to_numpy()))
        rewards = self.coefficients[None] if self.personal is None else self.personal
        traits = [*self.model.values(self.model.centre), self.discount, self.lapse]
        return np.hstack([rewards, np.tile(traits, (len(rewards), 1))])

    def draws(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return behaviours [draw, person, parameter] from the posterior or the sampling distribution, if any."""
        if self.posterior is not None:
            if (linked := self.posterior.linked) is not None:
                count = min(count, linked.shape[1])
            return np.asarray(self.posterior.model.behaviour(self.posterior.scores(count)))
        draws = np.tile(self.behaviour(), (count if self.covariance.size else 0, 1, 1))
        if len(draws):
            zero = np.zeros(len(self.covariance))
            draws[:, 0, :-1] += rng.multivariate_normal(zero, self.covariance, count, "ignore", method="eigh")
            # A discount that is out of range goes back along its ridge with the rewards.
            excess = draws[:, 0, -2] - np.clip(draws[:, 0, -2], 0, max(self.highest_discount, self.discount))
            if excess.any():
                draws[:, 0, :-1] -= np.outer(excess, self.covariance[-1] / self.covariance[-1, -1])
                draws[:, 0, -2] = np.clip(draws[:, 0, -2], 0, 1)
        return draws

    def policies(self, planner: Planner) -> Callable[[FloatArray, int], FloatArray]:
        """Return the function from a behaviour and a goal to the policy [step, choice], in any version of the task."""
        return partial(
            (self.model if self.soft else OPTIMAL).act, planner.warm(), self.extra_reward(planner.task)
        )

    def chances(self, planner: Planner, decisions: Decisions, fitted: IntArray | None = None) -> FloatArray:
        """Return the chance of each decision at the point estimate.

        ``fitted`` [person] is each person's row of ``personal``. Somebody with −1 gets the mean reward.
        """
        policy, behaviours = self.policies(planner), self.behaviour()
        if fitted is None or self.personal is None:
            return decisions.chances(partial(policy, behaviours.mean(axis=0)))
        behaviours = np.vstack([behaviours, behaviours.mean(axis=0)])[fitted]
        people = pd.Series(decisions.person).groupby(decisions.person).indices
        return np.concatenate(
            [
                decisions.take(rows).chances(partial(policy, behaviours[person]))
                for person, rows in people.items()
            ]
        )

    def extra_reward(self, task: FiniteMDP) -> FloatArray:
        """Return the reward beyond the linear one, indexed [choice]."""
        if self.network is None:
            return np.zeros(task.choices)
        return np.asarray(task.expected(self.network(task.move_features)))
