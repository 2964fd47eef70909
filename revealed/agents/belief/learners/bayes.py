"""The Bayes filter that plans, for any task (docs/learners.md, "The Bayes filter").

It holds a belief over states, updates it by Bayes' rule in the world as it believes it to be, and chooses by the
optimal action values over beliefs. So it pays for information where that is worth it.
"""

from copy import deepcopy

import numpy as np

from revealed.agents.belief.believed_tables import believe, recipe
from revealed.agents.belief.gauge import Gauge
from revealed.agents.belief.grid import interpolate, joint_moves, locate, plan_on_grid, regular_grid
from revealed.agents.belief.grid_gradient import grid_likelihood
from revealed.agents.belief.learner import STICKINESS, Learner, Rules, UnsuitedError
from revealed.agents.belief.planner import NEVER, ROUGH, belief_points, ideal_plan, plan, world_tables
from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray
from revealed.envs.belief.arrays import usual_gap, widest_range
from revealed.envs.belief.believed import Free
from revealed.envs.belief.task import BeliefTask
from revealed.logs.spelling import MISSED

_POINTS = 48
"""A fit plans again for every value of the parameters that it tries, so at fewer beliefs than an ideal observer."""


class IdealObserver(Learner):
    """Knows the task's own tables. ``state`` is its belief, and ``value`` is Q at that belief."""

    reports = ("state", "value")
    parameter_free_values = True
    evidence: float

    def setup(self, rules: Rules) -> None:
        if rules.task is None:
            raise UnsuitedError("needs a task with states, such as a task.json")
        task = rules.task
        self.parameters = Parameter("rationality", task.rationality or 1.0, 0), STICKINESS
        self.initial, self.discount = task.initial.copy(), task.discount
        self.transition, self.emission, self.reward = world_tables(task)
        self.predicted = np.zeros(task.states)
        self._plan(task)

    def _plan(self, task: BeliefTask) -> None:
        self.vectors = ideal_plan(task)

    def start(self) -> None:
        self.state, self.value = self.initial.copy(), np.zeros(self.actions)
        _evaluate(self)

    def choose(self, action: int) -> float:
        return float(self.rationality * self.value[action] + self.stickiness * (action == self.last))

    def update(self, action: int, observation: int, pay: float) -> None:
        _filter(self, action, observation)
        _evaluate(self)

    def miss(self) -> None:
        _filter(self, MISSED, 0)
        _evaluate(self)


def _filter(self: IdealObserver, action: int, observation: int) -> None:
    """Predict the next state, and weigh it by the observation. On a missed trial the world moves as under action 0."""
    evidence = 0.0
    for n in range(len(self.state)):
        mass = NEVER
        for s in range(len(self.state)):
            mass += self.state[s] * self.transition[max(action, 0), s, n]
        self.predicted[n] = mass * (
            1.0 if action == MISSED else self.emission[action, n, observation] + NEVER
        )
        evidence += self.predicted[n]
    for n in range(len(self.state)):
        self.state[n] = self.predicted[n] / evidence
    self.evidence = evidence


def _evaluate(self: IdealObserver) -> None:
    for action in range(len(self.value)):
        best = -np.inf
        for point in range(self.vectors.shape[2]):
            total = 0.0
            for s in range(len(self.state)):
                total += self.state[s] * self.vectors[action, s, point]
            best = total if total > best else best
        self.value[action] = best


class Believer(IdealObserver):
    """Believes the tables of the task's ``believed``, whose named entries are its first parameters."""

    parameter_free_values = differentiable = False
    planned: FloatArray

    def _plan(self, task: BeliefTask) -> None:
        assert task.believed
        free, met = task.believed.parameters, task.reward[task.reachable]
        own, self.widest = [_parameter(name, item, met) for name, item in free.items()], widest_range(met)
        self.gauge, self.crowded = Gauge.of(task.believed), task.believed.crowded
        own = self.gauge.bounded(own) if self.gauge else own
        self.parameters, self.positional = (*own, *self.parameters), tuple(free)
        self.owner, self.fixed, self.payout = recipe(task)
        self._choose_points(task, own)

    def tidy(self, values: FloatArray) -> FloatArray:
        """Scale down the names that overfill a row, and stretch rewards whose scale is open."""
        for numbers, room in self.crowded:
            values[..., numbers] /= np.maximum(values[..., numbers].sum(axis=-1, keepdims=True) / room, 1)
        if self.gauge:
            self.gauge.stretch(values)
        return values

    def _choose_points(self, task: BeliefTask, own: list[Parameter]) -> None:
        rng, worlds = np.random.default_rng(0), []
        for _ in range(8):
            self.parameter_values = np.array(
                [item.value(item.score(item.typical) + rng.normal()) for item in own]
            )
            worlds.append(deepcopy(_believed(self)[:2]))
        del self.parameter_values
        self.points = belief_points(worlds, task.initial, _POINTS)
        count, self.planned = self.points.shape[1], np.full(max(len(own), 1), np.nan)
        self.vectors = np.zeros((task.actions, *self.points.shape))
        # Measured: about 25 rounds of backups, of which the search for the best vectors is the part that grows.
        self.nanoseconds = 10_000 + 3 * count * self.emission.size * (count + 20), 10 + self.vectors.size // 3

    def prepare(self) -> None:
        """Plan again only if a believed entry has changed. The parameters that follow them leave the plan as it is."""
        own = self.parameter_values[: len(self.planned)]
        if (own != self.planned).any():
            self.planned = own.copy()
            plan(*_believed(self), self.discount, self.points, self.vectors, ROUGH, self.widest)


class GridBeliever(Believer):
    """The same on a task with few states, where it plans on a grid. ``q`` is Q [action, point]."""

    def _choose_points(self, task: BeliefTask, own: list[Parameter]) -> None:
        self.points, self.ranks = regular_grid(task.states)
        self.q = np.zeros((task.actions, len(self.points)))
        self.corners, self.weights = np.zeros(task.states, dtype=np.int64), np.zeros(task.states)
        entries = int(np.count_nonzero(self.emission[np.ptp(self.transition, axis=1).any(axis=1)]))
        self.nanoseconds = len(self.points) * (30 * entries + 20 * task.actions), 30 * task.states

    with_gradient = grid_likelihood

    def prepare(self) -> None:
        transition, emission, reward = _believed(self)
        joint = joint_moves(transition, emission)
        plan_on_grid(joint, reward, self.discount, self.widest, self.points, self.ranks, self.q)

    def start(self) -> None:
        self.state, self.value = self.initial.copy(), np.zeros(self.actions)
        _interpolate(self)

    def update(self, action: int, observation: int, pay: float) -> None:
        _filter(self, action, observation)
        _interpolate(self)

    def miss(self) -> None:
        _filter(self, MISSED, 0)
        _interpolate(self)


def _interpolate(self: GridBeliever) -> None:
    locate(self.state, self.ranks, self.corners, self.weights)
    for action in range(len(self.value)):
        self.value[action] = interpolate(self.q, action, self.corners, self.weights)


def _believed(self: Believer) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Write the transition, emission and reward that the parameters stand for, and return them."""
    tables = self.transition, self.emission, self.reward
    believe(self.parameter_values, self.owner, self.fixed, self.payout, *tables)
    return tables


def _parameter(name: str, free: Free, reward: FloatArray) -> Parameter:
    """Centre a prior on the world's value. A reward's is as wide as half its size, or as rewards usually differ."""
    if free.most is not None:
        return Parameter(name, float(np.clip(free.world, 0.02 * free.most, 0.98 * free.most)), 0, free.most)
    usual = np.median(np.abs(reward - np.median(reward))) or min(reward.std(), usual_gap(reward))
    unit = max(abs(free.world) / 2, usual) or 1.0
    return Parameter(name, free.world, width=1.5 * float(unit), spread=0.55 * float(unit))
