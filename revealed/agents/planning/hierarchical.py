"""The planner as a model for pooling: each person has their own rewards, rationality, discount and lapse rate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from revealed.agents.model import Likelihood, Model, Parameter, model_name
from revealed.agents.planning import batch
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.lanes import LANES, Sparse, compiled_form
from revealed.agents.planning.model import OPTIMAL, SOFT_OPTIMAL, LimitedDepth, Optimal, PlanningModel
from revealed.agents.planning.planner import NoSolutionError, Planner
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.core.threads import pieces
from revealed.logs.planning import PlanningLog
from revealed.logs.sequences import Sequences

_WIDTH, _SPREAD = 5.0, 0.5
"""Of the prior of a term's mean, and the likeliest spread between people, in nats for a typical feature."""
_OPTIMAL_UNIT, _OPTIMAL_VISITS = 4.0, 3
"""For optimal planners: how many times wider those priors are, and the visits to a state that count."""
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
_PLAIN_PASSES = 16
"""What a few backups of a user's model come to, since it is not compiled."""
_CELLS_AT_ONCE = 100_000


class _LapseRate(Parameter):
    """A rate of 1 − exp(−0.1 softplus(position)), which above a few percent is nearly linear in its position.

    Lapses trade off against the largest rewards along a straight line, which log odds would bend for the sampler.
    """

    def value(self, position: FloatArray) -> FloatArray:
        return np.asarray(-np.expm1(-_LAPSE_SLOPE * np.logaddexp(0, position)))

    def slope(self, position: FloatArray) -> FloatArray:
        return np.asarray(_LAPSE_SLOPE * expit(position) * (1 - self.value(position)))

    def score(self, value: FloatArray | float) -> FloatArray:
        return np.asarray(np.log(np.expm1(-np.log1p(-value) / _LAPSE_SLOPE)))


@storable()
class PooledPlanners(Model):
    """A planner who sometimes takes an open choice at random.

    A choice is numbered by its place among its state's choices. A term's value is its unconstrained parameter times
    the person's rationality, so that all the rewards of someone who chooses more consistently are larger together.

    The optimal planner's likelihood has no gradient, so a soft planner with large rewards stands in for it. Only a
    person's first few decisions in each state then count, since the repeats add nothing but how ties are broken.

    Args:
        planner: Of the task.
        means: The coefficient on which each fitted term's wide prior is centred. Other terms are worth 0.
        discount: Its value, or where its prior is centred.
        highest_discount: The top of its range, or None to hold everybody's at ``discount``.
        scales: The typical size of each feature [term], which sets the priors.
        model: The way of planning. Its own parameters come last.
    """

    def __init__(
        self,
        planner: Planner,
        means: Mapping[str, float],
        discount: float,
        highest_discount: float | None,
        scales: FloatArray | float = 1.0,
        model: PlanningModel = SOFT_OPTIMAL,
    ) -> None:
        self.planner = planner
        self.means = means
        self.discount = discount
        self.highest_discount = highest_discount
        self.scales, self.model, optimal = scales, model, model == OPTIMAL
        terms, self.concave = self.terms, bool(planner.task.degrees.max() > _WIDE)
        sizes = pd.Series(scales, terms) / (_OPTIMAL_UNIT if optimal else 1)
        parameters = [
            Parameter(
                term, mean, width=max(_WIDTH / sizes[term], abs(mean) / 2), spread=_SPREAD / sizes[term]
            )
            for term, mean in means.items()
        ]
        rationality, gamma, lapse = (
            f"({name})" if name in terms else name for name in ("rationality", "discount", "lapse")
        )
        # Optimal choices are likelier at any larger scale, so a free spread would grow without limit.
        spread: Any = {"spread_width": _RATIONALITY_WIDTH} if optimal else {"first_spread": _FIRST_SPREAD / 2}
        parameters.append(
            Parameter(rationality, 1.0, 0, width=_RATIONALITY_WIDTH, spread=_RATIONALITY_SPREAD, **spread)
        )
        if highest_discount is not None:
            parameters.append(
                Parameter(
                    gamma,
                    float(np.clip(discount, 0.05, 0.99)),
                    0,
                    highest_discount,
                    spread=_DISCOUNT_SPREAD,
                    spread_width=_SPREAD_WIDTH,
                    first_spread=_FIRST_SPREAD,
                )
            )
        parameters.append(_LapseRate(lapse, _LAPSE, 0, 1, width=_LAPSE_WIDTH, spread=_LAPSE_SPREAD))
        self.parameters = parameters + sorted(model.parameters, key=lambda each: each.shared)
        for name in set(model.names) & {*terms, rationality, gamma, lapse}:
            raise ValueError(
                f"The model {model_name(model)} has a parameter {name!r}, a name that is taken. Rename it."
            )
        self.rationality = self.alike = len(means)
        """Its place among the parameters, after the terms."""
        self.traits = self.names[self.rationality :]
        """The names of a person's parameters that are not terms."""
        self._behaviour = pd.Index([*terms, *model.names, gamma, lapse])
        self._columns = self._behaviour.get_indexer(np.delete(self.names, self.rationality))
        self._horizon = compiled_horizon(planner, model)
        self._prepared: dict[int, tuple[Sparse, FloatArray]] = {}

    @property
    def terms(self) -> Sequence[str]:
        """The names of a behaviour's coefficients."""
        return self.planner.task.terms

    def values(self, positions: FloatArray) -> FloatArray:
        values = super().values(positions)
        values[..., : self.rationality] *= values[..., self.rationality, None]
        return values

    def unconstrained(self, values: FloatArray) -> FloatArray:
        positions = super().unconstrained(values)
        positions[..., : self.rationality] /= values[..., self.rationality, None]
        return positions

    def behaviour(self, positions: FloatArray) -> FloatArray:
        """Return the behaviour that ``Planners`` act on, at the unconstrained ``positions`` [..., parameter]."""
        return self.spread_out(self.values(positions))

    def spread_out(self, values: FloatArray) -> FloatArray:
        """Return the behaviour at the parameters' ``values``, with whatever is held fixed filled in."""
        behaviour = np.zeros((*values.shape[:-1], len(self._behaviour)))
        behaviour[..., -2] = self.discount
        personal = np.delete(values, self.rationality, axis=-1)
        behaviour[..., self._columns] = personal[..., : len(self._columns)]
        return behaviour

    def sequences(self, log: PlanningLog) -> Sequences:
        decisions, columns = observe(log, self.planner), np.full((4, len(log)), -1)
        place = self.planner.task.choice_place[decisions.choice]
        columns[:, decisions.row] = place, decisions.state, decisions.step, decisions.goal
        return Sequences.of(log, **dict(zip(("choice", "state", "step", "goal"), columns, strict=True)))

    def _made(self, sequences: Sequences) -> tuple[IntArray, IntArray]:
        """Return the events whose decisions count, and the task's choice at each."""
        events = np.flatnonzero(sequences["choice"] >= 0)
        if self.model == OPTIMAL:
            keys = (sequences.event_person, *(sequences[name] for name in ("goal", "step", "state")))
            events = events[
                pd.Series(events).groupby([key[events] for key in keys]).cumcount() < _OPTIMAL_VISITS
            ]
        first = self.planner.task.choice_offsets[sequences["state"][events]]
        return events, first + sequences["choice"][events]

    def likelihood(self, sequences: Sequences) -> Likelihood:
        groups = [group[:3] for group in self._tallies(sequences, *self._made(sequences))]

        def log_likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            behaviours = self.behaviour(positions)
            total, gradient = np.zeros(positions.shape[:2]), np.zeros_like(behaviours)
            for goal, people, tallies in groups:
                chances, slopes, _ = self._chances(goal, tallies, behaviours.take(people, axis=1), True)
                total[:, people] += np.add.reduceat(
                    tallies.times * np.log(chances), tallies.offsets[:-1], axis=1
                )
                gradient[:, people] += slopes
            return total, None if self._horizon is None else self._unconstrained_gradient(positions, gradient)

        return log_likelihood

    def _unconstrained_gradient(self, positions: FloatArray, gradient: FloatArray) -> FloatArray:
        """Apply the chain rule to a ``gradient`` in the behaviour."""
        terms = self.rationality
        gradient = np.insert(gradient[..., self._columns], terms, 0.0, axis=-1)
        gradient[..., :terms] *= self.parameters[terms].value(positions[..., terms, None])
        gradient[..., terms] = np.vecdot(gradient[..., :terms], positions[..., :terms])
        for column in range(terms + 1, gradient.shape[-1]):
            gradient[..., column] *= self.parameters[column].slope(positions[..., column])
        return gradient

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        return self._probabilities(sequences, self.behaviour(positions))

    def _probabilities(self, sequences: Sequences, behaviours: FloatArray) -> FloatArray:
        task, decided = self.planner.task, np.flatnonzero(sequences["choice"] >= 0)
        owner, choice = task.choices_at(sequences["state"][decided])
        events, place = decided[owner], task.choice_place[choice]
        result = np.zeros((len(behaviours), len(sequences["choice"]), task.degrees.max()))
        result[:, sequences["choice"] < 0, 0] = 1
        for goal, people, tallies, rows, tally in self._tallies(sequences, events, choice):
            chances = self._chances(goal, tallies, behaviours.take(people, axis=1), False)[0]
            result[:, events[rows], place[rows]] = np.nan_to_num(chances, nan=1e-300)[:, tally]
        return result

    def cost(self, sequences: Sequences) -> FloatArray:
        decided = sequences["choice"] >= 0
        goals = pd.Series(sequences["goal"][decided]).groupby(sequences.event_person[decided]).nunique()
        plans = np.bincount(goals.index, goals, len(sequences))
        return np.asarray(100 + plans * plan_cost(self.planner, self.model) + 1.5 * sequences.sizes)

    def _tallies(self, sequences: Sequences, events: IntArray, choice: IntArray) -> Iterator[Any]:
        """Count each ``choice`` at its one of ``events``.

        Yields each goal, the people who had it, their ``Tallies``, its places in ``events``, and the tally of each.
        """
        planner, goals, person = self.planner, sequences["goal"][events], sequences.event_person[events]
        # Until its end is in sight, each step of a horizon is the first of a plan of limited depth.
        out_of_sight = max(planner.steps - (self._horizon or planner.steps), 0)
        shape = len(sequences), planner.steps, planner.task.choices
        keys = np.ravel_multi_index(
            (person, (sequences["step"][events] - out_of_sight).clip(0), choice), shape
        )
        for goal in pd.unique(goals):
            rows = np.flatnonzero(goals == goal)
            distinct, tally, times = np.unique(keys[rows], return_inverse=True, return_counts=True)
            owner, step, made = np.array(np.unravel_index(distinct, shape), dtype=np.uint32)
            people, first = np.unique(owner, return_index=True)
            at_random = planner.uniform_policy(goal)[0, made]
            yield (
                goal,
                people,
                batch.Tallies(np.append(first, len(owner)), step, made, 1.0 * times[None], at_random),
                rows,
                tally,
            )

    def _chances(
        self,
        goal: int,
        tallies: batch.Tallies,
        behaviours: FloatArray,
        differentiate: bool,
        starts: Any = None,
    ) -> Any:
        """Return what ``batch.chances`` does. A model that is not compiled has the gradient 0."""
        planner, features = self.planner, self.planner.task.features
        if self._horizon is not None:
            rewards, typical = self._prepared[goal] = self._prepared.get(goal) or self._prepare(goal)
            starts = typical if starts is None else starts
            return batch.chances(
                planner.graph,
                planner.pattern,
                self._horizon,
                rewards,
                starts,
                tallies,
                behaviours,
                differentiate,
            )
        person, planned = np.arange(behaviours.shape[1]).repeat(np.diff(tallies.offsets)), []
        for draws in pieces(len(behaviours), _CELLS_AT_ONCE // (planner.work * behaviours.shape[1]) + 1):
            coefficients, traits = np.split(behaviours[draws, :, :-1], [features.shape[1]], axis=2)
            with np.errstate(all="ignore"):
                policy = self.model.policy(planner, coefficients @ features.T.toarray(), traits, goal)
            planned.append(policy[:, person, tallies.step, tallies.choice])
        lapse = behaviours[:, person, -1]
        return (1 - lapse) * np.concatenate(planned) + lapse * tallies.at_random + 1e-300, 0, None

    def _prepare(self, goal: int) -> tuple[Sparse, FloatArray]:
        """Return the map from a behaviour to the reward, and the typical person's values, from which plans start.

        They are solved afresh, so that a saved fit predicts to the last digit as the original does.
        """
        planner, task, typical = self.planner.warm(), self.planner.task, self.behaviour(self.centre)
        values, barred = np.zeros((1, task.end + 1)), np.zeros((task.choices, 3))
        barred[~planner.open_choices(goal), -1] = -np.inf
        if not self._horizon:
            reward, discount = task.features @ typical[:-2], typical[-2]
            try:
                values = planner.solve(reward, discount, goal=goal).values
            except NoSolutionError:
                values = planner.first_values(reward, discount, goal)
        return compiled_form(sparse.hstack([task.features, barred], "csr")), values.repeat(LANES, axis=1)


def compiled_horizon(planner: Planner, model: PlanningModel) -> int | None:
    """Return how far the compiled solver must look for ``model``: 0 is for ever, and None that it cannot serve."""
    if isinstance(model, LimitedDepth):
        return min(model.depth, planner.task.horizon or model.depth)
    return (planner.task.horizon or 0) if isinstance(model, Optimal) else None


def plan_cost(planner: Planner, model: PlanningModel) -> float:
    """Return about how many nanoseconds one plan takes among many, with its gradient if it is compiled."""
    backup, horizon = _NANOSECONDS_A_MOVE * len(planner.task.move_next), compiled_horizon(planner, model)
    if horizon != 0:
        return backup * (2 * horizon if horizon else _PLAIN_PASSES * planner.steps)
    if not planner.pattern.complete:
        return _ITERATED_PASSES * backup
    return _PASSES * (backup + _NANOSECONDS_A_PRODUCT * planner.pattern.work)
