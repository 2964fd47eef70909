"""The posterior mode of rewards that everybody shares, with intents and habits (docs/planning.md, "Many terms").

The *parameters* are the coefficients of ``Purposes``, the log odds of the discount and of a lapse, and the
``SwitchingTerms``. The rewards, the habits and the places' reasons to switch each have a Cauchy prior,
whose scale is learned (``Widths``).

The search is L-BFGS, in rounds. Each round is preconditioned by the information that the log would have if its
intents were seen, which also gives the covariance.
"""

from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, optimize, sparse
from scipy.special import expit

from revealed.agents.planning.bellman import log_policy
from revealed.agents.planning.decisions import observe, trail
from revealed.agents.planning.habits import habit_marks
from revealed.agents.planning.lanes import multiply
from revealed.agents.planning.planner import HIGHEST_DISCOUNT, NoSolutionError, Planner
from revealed.agents.planning.purposes import Purposes
from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.envs.intents import Switching
from revealed.irl.inference.marginal.widths import LEARNING_ROUNDS, Widths
from revealed.irl.intents import SWITCH_WIDTH, SwitchingTerms
from revealed.irl.planning.estimate import RewardEstimate
from revealed.irl.planning.scoring import inverse
from revealed.logs.planning import PlanningLog

_WIDTH = 2.0
"""Of every prior before it is learned: in nats for a typical feature, or in log odds."""
_USUAL_ODDS = 2.0, -4.0
"""The prior means of the log odds of the discount and of a lapse, which are 0.88 and 2%."""
_DISCOUNT_WIDTH = 0.5
"""Of its log odds. Near a discount of 1 any behaviour takes only tiny rewards, which their prior would favour."""
_HELD = 0.01
"""The width of a prior that holds a parameter where it is."""
_STEPS, _FIRST_ROUNDS, _MOST_ROUNDS = 12, 2, 40
_ROUNDING = 1e-12
_CLOSE = 0.01
"""A search has converged when a round gains fewer nats than this."""


class Evaluation(NamedTuple):
    log_likelihood: float
    gradient: FloatArray
    switching: Switching
    totals: FloatArray
    """The expected switches and stays, indexed like ``switching.chances``."""
    information: Any
    """If it was asked for, that of the parameters before the switching terms."""


class IntentLikelihood:
    """Of ``log``, with any number of intents. With no ``discount``, that is a parameter.

    A *situation* is a different goal, step, state and previous state, and an *offer* is one of its choices.
    """

    def __init__(
        self, log: PlanningLog, planner: Planner, habits: tuple[str, ...], discount: float | None
    ) -> None:
        task, decisions = planner.task, observe(log, planner)
        self.planner, self.task, self.habits, self.discount = planner, task, habits, discount
        (_, self.places, previous), self._offsets, self._rows = trail(log, task), log.offsets, decisions.row
        keys = decisions.goal, decisions.step, decisions.state, previous[self._rows] * bool(habits)
        _, first, situation = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        offers, self._situation = decisions.take(first).offers(task)
        self._step, self._choice, self._goals = offers.step, offers.choice, offers.by_goal
        self._first = np.flatnonzero(task.choice_place[offers.choice] == 0)
        self._taken = self._first[situation] + task.choice_place[decisions.choice]
        self._marks = habit_marks(task, habits, offers.choice, previous[offers.row])
        self._at_random = offers.at_random(planner)
        self._planners: dict[int, Planner] = {}

    def rates(self, odds: FloatArray) -> FloatArray:
        """Return the discount and the lapse rate at these log ``odds``, above their slopes in them."""
        rates = HIGHEST_DISCOUNT * expit(odds) * np.array([[1, 1], expit(-odds)])
        if self.discount is not None:
            rates[:, 0] = self.discount, 0
        return np.asarray(rates)

    def __call__(self, terms: SwitchingTerms, parameters: FloatArray, inform: bool = False) -> Evaluation:
        task, count, size = self.task, terms.intents, len(self.task.terms)
        shared = np.arange(len(self.habits) + 2) + count * size
        (discount, lapse), slopes = self.rates(parameters[shared[-2:]])
        switching = terms.switching(parameters[shared[-1] + 1 :])
        plans, logs = {}, np.empty((count, len(self._choice)))
        for intent, coefficients in enumerate(parameters[: shared[0]].reshape(count, -1)):
            planner = self._planners[intent] = self._planners.get(intent) or self.planner.warm()
            reward = task.features @ coefficients
            for goal, rows in self._goals.items():
                plan = plans[intent, goal] = planner.solve(reward, discount, goal=goal)
                logs[intent, rows] = log_policy(planner.graph, plan, self._step[rows], self._choice[rows])
        logs += self._marks @ parameters[shared[:-2]]
        weights = np.exp(logs - np.maximum.reduceat(logs, self._first, 1).take(self._situation, 1))
        meant = weights / self._summed(weights, 1)
        chances = (1 - lapse) * meant + lapse * self._at_random + 1e-300
        shares, by_lapse = (1 - lapse) * meant / chances, slopes[1] * (self._at_random - meant) / chances
        emitted = np.ones((count, len(self.places), 1))
        emitted[:, self._rows, 0] = chances[:, self._taken]
        filtered = switching.filter(emitted, self.places, self._offsets)
        posteriors, switches = filtered.smooth()

        gradient, information = np.zeros(shared[-1] + 1), np.zeros((shared[-1] + 1,) * 2) if inform else None
        for intent, own in enumerate(np.arange(shared[0]).reshape(count, -1)):
            times = np.bincount(self._taken, posteriors[intent, self._rows, 0], len(self._choice))
            residuals, scores = times * shares[intent], []
            residuals -= self._summed(residuals) * meant[intent]
            gradient[shared[:-2]] += residuals @ self._marks
            gradient[-1] += times @ by_lapse[intent]
            for goal, rows in self._goals.items():
                plan, offers = plans[intent, goal], (self._step[rows], self._choice[rows])
                by_reward, by_discount = planner.gradient(plan, *offers, residuals[rows])
                gradient[own] += multiply(planner.features, by_reward, transposed=True)
                gradient[-2] += slopes[0] * by_discount
                scores += [planner.scores(plan, *offers)] if inform else []
            if information is not None:
                score = np.vstack(scores)
                score = np.c_[score[:, :-1], self._marks, slopes[0] * score[:, -1]]
                score -= self._summed(meant[intent, :, None] * score)
                score = np.c_[shares[intent, :, None] * score, by_lapse[intent]]
                expected = self._summed(times) * chances[intent]
                information[np.ix_(*[np.r_[own, shared]] * 2)] += score.T @ (expected[:, None] * score)
        totals = terms.totals(self.places, switches)
        gradient = np.append(gradient, terms.gradient(switching, totals))
        return Evaluation(np.log(filtered.likelihoods).sum(), gradient, switching, totals, information)

    def _summed(self, values: Any, axis: int = 0) -> Any:
        """Replace the value of each offer by the sum over its situation."""
        return np.add.reduceat(values, self._first, axis).take(self._situation, axis)


class ModeSearch:
    """A search for the posterior mode, from ``rewards`` [intent, term]. ``scales`` are the features' typical sizes."""

    def __init__(self, likelihood: IntentLikelihood, rewards: FloatArray, scales: FloatArray) -> None:
        self.likelihood, self.terms = likelihood, SwitchingTerms(likelihood.task.end, len(rewards))
        self.size = size = rewards.size + len(likelihood.habits) + 2
        """The number of parameters before the switching terms."""
        self.centre = np.r_[np.zeros(size - 2), _USUAL_ODDS, self.terms.prior_mean]
        self.parameters, self.units = self.centre.copy(), np.ones_like(self.centre)
        self.parameters[: rewards.size] = rewards.ravel()
        self.units[: rewards.size] = np.tile(scales, len(rewards))
        kinds = slice(rewards.size), slice(rewards.size, size - 2), slice(size + self.terms.local.start, None)
        self.widths = Widths(np.where(np.arange(len(self.centre)) < size, _WIDTH, SWITCH_WIDTH), kinds, 1)
        self.widths.values[size - 2] = _DISCOUNT_WIDTH
        self.log_posterior, self.converged = -np.inf, False

    def begin(self) -> Self:
        """Take a few rounds, at first in the rewards and the usual rates of switching alone.

        Habits, the discount and places to switch can mimic a goal, and would keep the search from finding it.
        """
        widths = self.widths.values.copy()
        self.widths.values[self.size - len(self.likelihood.habits) - 2 : self.size - 1] = _HELD
        self.widths.values[self.size + self.terms.local.start :] = _HELD
        self.climb(_FIRST_ROUNDS, 0)
        self.widths.values, self.log_posterior = widths, -np.inf
        return self.climb(_FIRST_ROUNDS, 0)

    def climb(
        self, rounds: int = _MOST_ROUNDS, learning: int = LEARNING_ROUNDS, progress: Progress = silent
    ) -> Self:
        """Take so many ``rounds``, of which the first are ``learning`` the prior, or fewer if the search converges."""
        for done in range(rounds):
            progress("Fitting the rewards", done, rounds)
            root, precision = self._whitening()
            if done < learning:
                self.widths.learn(self.parameters * self.units, 1 - precision * (root * root).sum(axis=1))
                root, precision = self._whitening()

            found = optimize.minimize(
                self._loss,
                0 * precision,
                (root, root.T, precision),
                "L-BFGS-B",
                jac=True,
                options={"maxiter": _STEPS},
            )
            self.converged = bool(done >= learning and -found.fun - self.log_posterior < _CLOSE)
            self.parameters, self.log_posterior = self.parameters + root @ found.x, -found.fun
            if self.converged:
                break
        progress("Fitting the rewards", rounds, rounds)
        return self

    def _loss(self, step: FloatArray, root: Any, transposed: Any, precision: FloatArray) -> tuple[float, Any]:
        """Return minus the log posterior after a ``step`` that is whitened by ``root``, and its gradient in that."""
        away = self.parameters + root @ step - self.centre
        with suppress(NoSolutionError), np.errstate(all="ignore"):
            found = self.likelihood(self.terms, self.centre + away)
            if np.isfinite(slope := transposed @ (precision * away - found.gradient)).all():
                return away**2 @ precision / 2 - found.log_likelihood, slope
        return 1e10, 0 * step  # the line search steps back

    def _whitening(self) -> tuple[Any, FloatArray]:
        """Return a square root of the covariance, and the prior's precisions."""
        found = self.likelihood(self.terms, self.parameters, True)
        precision = (self.units / self.widths.values) ** 2
        ridge = precision[: self.size] + _ROUNDING * found.information.diagonal()
        factor = linalg.cholesky(found.information + np.diag(ridge))
        others = self.terms.information(found.switching, found.totals).diagonal() + precision[self.size :]
        return sparse.block_diag([linalg.inv(factor), sparse.diags_array(others**-0.5)], "csr"), precision

    def discount_error(self) -> float:
        """Return the discount's standard error by the likelihood alone."""
        information = self.likelihood(self.terms, self.parameters, True).information
        slope = self.likelihood.rates(self.parameters[self.size - 2 : self.size])[1, 0]
        return float(slope * np.sqrt(inverse(information, self.units[: self.size])[-2, -2]))

    def estimate(self) -> RewardEstimate:
        """Return the mode.

        Intents are put in the order of the terms that most set them apart, so that fits of like logs agree.
        """
        likelihood, size, count = self.likelihood, self.size, self.terms.intents
        columns = np.arange(count * len(likelihood.task.terms)).reshape(count, -1)
        rewards = (self.parameters * self.units)[columns]
        order = (rewards - rewards.mean(axis=0)).argmax(axis=1).argsort()
        columns = np.r_[columns[order].ravel(), columns.size : size - 1]
        switches = (..., order[:, None], order)
        found, root = likelihood(self.terms, self.parameters), self._whitening()[0][columns, :size].toarray()
        (discount, lapse), slopes = likelihood.rates(self.parameters[size - 2 : size])
        root[-1] *= slopes[0]
        return RewardEstimate(
            coefficients=self.parameters[columns[:-1]],
            discount=float(discount),
            lapse=float(lapse),
            covariance=root @ root.T,
            highest_discount=HIGHEST_DISCOUNT,
            log_likelihood=float(found.log_likelihood),
            converged=self.converged,
            purposes=Purposes(
                likelihood.task, Switching(found.switching.chances[switches]), likelihood.habits
            ),
        )
