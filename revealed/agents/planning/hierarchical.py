"""The planner as a model for pooling: each person has their own rewards, rationality, discount and lapse rate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from revealed.agents.model import Likelihood, Model, Parameter
from revealed.agents.planning import batch
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.core.storable import storable
from revealed.logs.planning import PlanningLog
from revealed.logs.sequences import Sequences

_WIDTH, _SPREAD = 5.0, 0.5
"""Of the prior of a term's mean, and the likeliest spread between people, in nats for a typical feature."""
_NOISELESS_UNIT, _NOISELESS_VISITS = 4.0, 3
"""For choices with hardly any noise: how many times wider those priors are, and the visits to a state that count."""
_RATIONALITY_WIDTH, _RATIONALITY_SPREAD = 0.02, 0.06
"""Of its logarithm. The typical person's is held near 1, since choices show only its product with the rewards."""
_DISCOUNT_SPREAD, _SPREAD_WIDTH = 0.15, 0.9
"""Of its log odds. Too large a spread lowers the typical discount and too small a one raises it, so the spread's
prior is wider than usual."""
_FIRST_SPREAD = 0.7
"""From a small one, chains explain unequal discounts by one that is far too high, and can stay there for long."""
_LAPSE, _LAPSE_WIDTH, _LAPSE_SPREAD = 0.025, 1.2, 0.7
"""With these, the typical person's lapse rate lies between 0.4% and 11% with a prior chance of 90%."""
_LAPSE_SLOPE = 0.1
_WIDE = 32
"""With more choices in a state, tables of probabilities cost far more than the likelihood."""
_NANOSECONDS_A_MOVE, _NANOSECONDS_A_PRODUCT = 1.25, 0.075
_PASSES, _ITERATED_PASSES = 6, 20
"""Newton's steps with the gradient's; and what they come to in backups where each solve is iterative."""


class _LapseRate(Parameter):
    """A rate of 1 − exp(−0.1 softplus(score)), which above a few percent is nearly linear in its score.

    Lapses trade off against the largest rewards along a straight line, which log odds would bend for the sampler.
    """

    def value(self, score: FloatArray) -> FloatArray:
        return np.asarray(-np.expm1(-_LAPSE_SLOPE * np.logaddexp(0, score)))

    def slope(self, score: FloatArray) -> FloatArray:
        return np.asarray(_LAPSE_SLOPE * expit(score) * (1 - self.value(score)))

    def score(self, value: FloatArray | float) -> FloatArray:
        return np.asarray(np.log(np.expm1(-np.log1p(-value) / _LAPSE_SLOPE)))


@storable()
class PooledPlanners(Model):
    """A soft-optimal planner who sometimes takes an open choice at random.

    A choice is numbered by its place among its state's choices. A term's value is its score times the person's
    rationality, so that all the rewards of someone who chooses more consistently are larger together.

    Args:
        planner: Of the task.
        means: The coefficient on which each fitted term's wide prior is centred. Other terms are worth 0.
        discount: Its value, or where its prior is centred.
        highest_discount: The top of its range, or None to hold everybody's at ``discount``.
        noiseless: Count only a person's first few decisions in each state. That is still a likelihood, and spares
            it the hundreds of repeats that add nothing but how ties are broken.
        scales: The typical size of each feature [term], which sets the priors. By default, that over all moves.
    """

    def __init__(
        self,
        planner: Planner,
        means: Mapping[str, float],
        discount: float,
        highest_discount: float | None,
        noiseless: bool = False,
        scales: FloatArray | None = None,
    ) -> None:
        task = planner.task
        self.planner, self.task, self.discount = planner, task, discount
        self.means, self.highest_discount, self.noiseless, self.scales = (
            means,
            highest_discount,
            noiseless,
            scales,
        )
        columns = [task.terms.index(term) for term in means]
        scales = (task.feature_scales if scales is None else scales)[columns] / (
            _NOISELESS_UNIT if noiseless else 1
        )
        parameters = [
            Parameter(
                term,
                value,
                width=max(_WIDTH / scale, abs(value) / 2),
                spread=_SPREAD / scale,
            )
            for (term, value), scale in zip(means.items(), scales, strict=True)
        ]
        parameters.append(
            Parameter(
                self._name("rationality"),
                1.0,
                0,
                width=_RATIONALITY_WIDTH,
                spread=_RATIONALITY_SPREAD,
                first_spread=_FIRST_SPREAD / 2,
            )
        )
        if highest_discount is not None:
            typical = float(np.clip(discount, 0.05, 0.99))
            parameters.append(
                Parameter(
                    self._name("discount"),
                    typical,
                    0,
                    highest_discount,
                    spread=_DISCOUNT_SPREAD,
                    spread_width=_SPREAD_WIDTH,
                    first_spread=_FIRST_SPREAD,
                )
            )
            columns.append(len(task.terms))
        self.parameters = [
            *parameters,
            _LapseRate(self._name("lapse"), _LAPSE, 0, 1, width=_LAPSE_WIDTH, spread=_LAPSE_SPREAD),
        ]
        self._columns = [*columns, len(task.terms) + 1]
        self.rationality = len(means)
        """Its place among the parameters, after the terms."""
        self.concave = bool(task.degrees.max() > _WIDE)
        self._tangents: dict[int, FloatArray] = {}

    def values(self, scores: FloatArray) -> FloatArray:
        values = super().values(scores)
        values[..., : self.rationality] *= values[..., self.rationality, None]
        return values

    def unconstrained(self, values: FloatArray) -> FloatArray:
        scores = super().unconstrained(values)
        scores[..., : self.rationality] /= values[..., self.rationality, None]
        return scores

    def _name(self, name: str) -> str:
        return f"({name})" if name in self.task.terms else name

    def behaviour(self, scores: FloatArray) -> FloatArray:
        """Return every term's coefficient, then the discount and the lapse rate, at ``scores`` [..., parameter]."""
        return self.spread_out(self.values(scores))

    def spread_out(self, values: FloatArray) -> FloatArray:
        """Return the behaviour at the parameters' ``values``, with whatever is held fixed filled in."""
        behaviour = np.zeros((*values.shape[:-1], len(self.task.terms) + 2))
        behaviour[..., -2] = self.discount
        behaviour[..., self._columns] = np.delete(values, self.rationality, axis=-1)
        return behaviour

    def sequences(self, log: PlanningLog) -> Sequences:
        decisions = observe(log, self.planner)
        columns = {name: np.full(len(log), -1) for name in ("choice", "state", "step", "goal")}
        columns["choice"][decisions.row] = decisions.choice - self.task.choice_offsets[decisions.state]
        for name in ("state", "step", "goal"):
            columns[name][decisions.row] = getattr(decisions, name)
        return Sequences.of(log, **columns)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        events = np.flatnonzero(sequences["choice"] >= 0)
        if self.noiseless:
            keys = (sequences.event_person, *(sequences[name] for name in ("goal", "step", "state")))
            earlier = pd.Series(events).groupby([key[events] for key in keys]).cumcount()
            events = events[earlier < _NOISELESS_VISITS]
        choice = self.task.choice_offsets[sequences["state"][events]] + sequences["choice"][events]
        goals, tallies, _ = self._tally(sequences, events, choice)

        def log_likelihood(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
            total, gradient = self._run(goals, tallies, scores, np.empty((0, 0)))
            terms = slice(self.rationality)
            gradient = np.insert(gradient[..., self._columns], terms.stop, 0.0, axis=-1)
            gradient[..., terms] *= self.parameters[terms.stop].value(scores[..., terms.stop, None])
            gradient[..., terms.stop] = np.vecdot(gradient[..., terms], scores[..., terms])
            for column in range(terms.stop + 1, len(self.parameters)):
                gradient[..., column] *= self.parameters[column].slope(scores[..., column])
            return total, gradient

        return log_likelihood

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        task = self.task
        decided = np.flatnonzero(sequences["choice"] >= 0)
        state = sequences["state"][decided]
        events = np.repeat(decided, task.degrees[state])
        choice = joined_ranges(task.choice_offsets[state], task.degrees[state])
        goals, tallies, tally = self._tally(sequences, events, choice)
        chances = np.empty((len(scores), len(tallies.count)))
        self._run(goals, tallies, scores, chances)
        result = np.zeros((len(scores), len(sequences["choice"]), task.degrees.max()))
        result[:, sequences["choice"] < 0, 0] = 1
        slot = choice - task.choice_offsets[task.choice_state[choice]]
        result[:, events, slot] = np.nan_to_num(chances, nan=1e-300)[:, tally]
        return result

    def cost(self, sequences: Sequences) -> FloatArray:
        decided = sequences["choice"] >= 0
        groups = np.unique(
            sequences.event_person[decided] * (self.task.end + 1) + sequences["goal"][decided] + 1
        )
        plans = np.bincount(groups // (self.task.end + 1), minlength=len(sequences))
        return np.asarray(100 + plans * plan_cost(self.planner) + 1.5 * sequences.sizes)

    def _run(
        self, goals: batch.Goals, tallies: batch.Tallies, scores: FloatArray, chances: FloatArray
    ) -> Any:
        planner, horizon = self.planner, self.task.horizon or 0
        values = self.behaviour(scores)
        return batch.likelihoods(
            planner.graph, planner.pattern, planner.features, horizon, goals, tallies, values, chances
        )

    def _tally(
        self, sequences: Sequences, events: IntArray, choice: IntArray
    ) -> tuple[batch.Goals, batch.Tallies, IntArray]:
        """Count ``choice`` at ``events`` by person, goal and step. Also returns the tally that each went to."""
        task, planner = self.task, self.planner
        goals, goal = np.unique(sequences["goal"][events], return_inverse=True)
        shape = (len(sequences), max(len(goals), 1), planner.steps, task.choices)
        keys = np.ravel_multi_index(
            (sequences.event_person[events], goal, sequences["step"][events], choice), shape
        )
        keys, tally, count = np.unique(keys, return_inverse=True, return_counts=True)
        person, goal, step, choice = np.unravel_index(keys, shape)
        first = np.flatnonzero(np.diff(person * len(goals) + goal, prepend=-1))
        is_open = np.array([planner.open_choices(each) for each in goals], bool).reshape(-1, task.choices)
        at_random = np.array([planner.uniform_policy(each)[0] for each in goals]).reshape(-1, task.choices)
        values = np.array([self._tangent(each) for each in goals]).reshape(
            -1, (task.end + 1) * (len(task.terms) + 2)
        )
        offsets = np.append(first, len(keys))
        indices = (part.astype(np.uint32) for part in (offsets, step, choice))
        return (
            batch.Goals(is_open, values),
            batch.Tallies._make([person[first], goal[first], *indices, 1.0 * count, at_random[goal, choice]]),
            tally,
        )

    def _tangent(self, goal: int) -> FloatArray:
        """Return the values' linear approximation at the typical person, as ``batch.Goals.first_values`` has it."""
        task, planner = self.task, self.planner
        if goal not in self._tangents:
            point = self.spread_out(np.array([parameter.typical for parameter in self.parameters]))[:-1]
            reward, discount = task.features @ point[:-1], point[-1]
            tangent = np.zeros((task.end + 1, len(point) + 1))
            try:
                plan = planner.solve(reward, discount, goal=goal)
            except NoSolutionError:
                tangent[:, -1] = planner.first_values(reward, discount, goal)[0]
            else:
                slopes = [*task.features.T.toarray(), task.expected(plan.values[0, task.move_next])]
                for column, slope in enumerate(slopes if task.horizon is None else []):
                    tangent[:, column] = planner.evaluate(plan.policy, slope, discount)
                tangent[:, -1] = plan.values[0] - tangent[:, :-1] @ point
            self._tangents[goal] = tangent
        return self._tangents[goal]


def plan_cost(planner: Planner) -> float:
    """Return about how many nanoseconds one plan and its gradient take, among many."""
    pattern, backup = planner.pattern, _NANOSECONDS_A_MOVE * len(planner.task.move_next)
    if planner.task.horizon:
        return 2 * backup * planner.task.horizon
    if not pattern.complete:
        return _ITERATED_PASSES * backup
    above = pattern.offsets[1:].astype(int) - pattern.diagonal
    below = pattern.columns < np.repeat(np.arange(len(above)), np.diff(pattern.offsets))
    return float(_PASSES * (backup + _NANOSECONDS_A_PRODUCT * above[pattern.columns[below]].sum()))
