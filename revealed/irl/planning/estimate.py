"""What any planning estimator returns for one discount: rewards, and draws that show their uncertainty.

A person's *behaviour* is the array that ``Planners`` act on.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from revealed.agents.planning.decisions import Decisions
from revealed.agents.planning.model import SOFT_OPTIMAL, PlanningModel
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.intervals import critical_value
from revealed.core.storable import storable
from revealed.envs.planning.mdp import FiniteMDP


@storable()
@dataclass(frozen=True, eq=False)
class RewardNetwork:
    """The part of a neural reward that the coefficients leave out. It needs no torch once it is trained."""

    layers: list[tuple[FloatArray, FloatArray]]
    """The weights [input, output] and biases of each layer. All but the last are followed by tanh."""
    linear: FloatArray
    """Added to the network's output, as coefficients of the features."""

    def __call__(self, task: FiniteMDP) -> FloatArray:
        """Return the reward [choice] in any version of the task."""
        hidden = task.move_features
        for weights, bias in self.layers[:-1]:
            hidden = np.tanh(hidden @ weights + bias)
        weights, bias = self.layers[-1]
        return np.asarray(task.expected(hidden @ weights + bias)[:, 0] + task.features @ self.linear)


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
    network: RewardNetwork | None = None
    posterior: Any = None
    personal: FloatArray | None = None
    """Each person's coefficients [person, term], from an estimator with no posterior."""
    purposes: Purposes | None = None
    """If people have several intents or any habits. The coefficients are then laid out as it says."""

    @property
    def rewards(self) -> FloatArray:
        """The coefficients, indexed [person, term]. A shared reward has one row."""
        return self.behaviour()[:, : len(self.coefficients)]

    @property
    def standard_errors(self) -> FloatArray:
        """Indexed [term]; NaN if the estimator gives none, and ∞ for a term with no limit on some side."""
        return np.where(np.atleast_2d(self.open_sides).any(axis=0), np.inf, self._errors[:-1])

    def limits(self, interval: float) -> FloatArray:
        """The coefficients' intervals, indexed [side, term]. Of a term with no maximum, only the sign is known."""
        sides, errors = np.array([[-1], [1]]), self._errors[:-1]
        closed = np.where(np.isinf(errors), 0, self.coefficients + sides * critical_value(interval) * errors)
        return np.where(self.open_sides, sides * np.inf, closed)

    def personal_limits(self, interval: float) -> FloatArray:
        """The same for each person, indexed [side, person, term]. A shared reward has one row."""
        limits = self.limits(interval)[:, None]
        if not (posterior := self.posterior):
            return limits
        own = posterior.model.spread_out(np.array([posterior.lower, posterior.upper]))[..., : limits.shape[2]]
        return np.where(np.isinf(limits), limits, own)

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
        return np.hstack([rewards, np.tile([self.discount, self.lapse], (len(rewards), 1))])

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

    def people(self, behaviours: FloatArray | None = None) -> Planners:
        """Return people with these ``behaviours`` [person, parameter]; by default, with the point estimate."""
        behaviours = self.behaviour() if behaviours is None else behaviours
        return Planners(self.model, behaviours, self.network, self.purposes)

    def people_and_mean(self) -> Planners:
        """Return the fitted people, and after them their mean, which stands for anybody else."""
        behaviours = self.behaviour()
        return self.people(np.vstack([behaviours, behaviours.mean(axis=0)]))

    def new_people(self, count: int, rng: np.random.Generator) -> Planners:
        """Draw people from the fitted population or, with no posterior, from among the fitted people."""
        if self.posterior is None:
            return self.people(rng.choice(self.behaviour(), count))
        return self.people(self.posterior.model.behaviour(self.posterior.new_people(count, rng)))

    def chances(self, planner: Planner, decisions: Decisions, person: IntArray | int = 0) -> FloatArray:
        """Return the chance of each decision at the point estimate.

        ``person`` [decision] is a row of ``personal``. Somebody with −1 gets the mean reward.
        """
        policies = self.people_and_mean().policies(planner.warm())
        return decisions.chances(policies, 0 if self.personal is None else person)
