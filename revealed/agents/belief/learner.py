"""A learner: named parameters, how to choose and how to update, in plain Python (docs/own-model.md).

The same few methods are compiled into the one kernel that simulates, predicts and gives the likelihood.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from revealed.agents.model import Parameter
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.storable import storable
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.pay import PayScale
from revealed.logs.sequences import Sequences

RATIONALITY = Parameter("rationality", 3.0, 0)
STICKINESS = Parameter("stickiness", 0.0)
LAPSE = Parameter("lapse", 0.03, 0, 1)

_RANDOM_TRIALS = 200


@storable()
@dataclass(frozen=True, eq=False)
class Rules:
    """What a learner is told about the task before it plays."""

    actions: int
    observations: int
    task: BeliefTask | None
    """None for a bandit that is known only by its log."""
    middle: float
    span: float
    """0 if the task's observations show no pay."""
    binary: bool
    unpaid: float
    """These four are a ``PayScale``."""

    @classmethod
    def of_task(cls, task: BeliefTask) -> Self:
        """Take the scale of pay from what random play would be paid."""
        pay = _payout(task)
        return cls(
            task.actions, task.observations, task, *PayScale.of(pay, _seen(task) if pay.any() else None)
        )

    @classmethod
    def of_bandit(cls, log: BeliefLog) -> Self:
        """Take the arms and the scale of pay from a log. Its observations become pay above the middle, or not."""
        pay = log.pay[followed_by_choice(log)]
        if not len(pay) or not np.ptp(pay):
            raise ValueError(
                "Every trial of this log that a choice follows pays the same, so there is nothing to learn from."
            )
        return cls(max(log.arms, 2), 2, None, *PayScale.of(pay))

    @property
    def scale(self) -> PayScale:
        return PayScale(self.middle, self.span, self.binary, self.unpaid)

    @cached_property
    def payout(self) -> FloatArray:
        """What each observation pays. In a bandit with no task, the two stand for low and high pay."""
        return _payout(self.task) if self.task else self.middle + self.span * np.array([-0.5, 0.5])

    def trials(self, log: BeliefLog) -> Sequences:
        """Return each trial's ``choice``, ``observation`` and ``pay``. Compiled code trusts their ranges."""
        if not MISSED <= log.actions.min() <= log.actions.max() < self.actions:
            raise ValueError(
                f"This log has an action that is out of range: the task or the fitted log has {self.actions}."
            )
        if self.task is None:
            observations, pay = 1 * (log.pay > self.middle), np.nan_to_num(log.pay)
        elif log.observations.max() >= self.observations:
            raise ValueError("This log has an observation that is out of range for the task.")
        else:
            pay = self.payout[observations := log.observations.clip(0)]
        return Sequences.of(log, choice=log.actions, observation=observations, pay=pay)


def followed_by_choice(log: BeliefLog) -> BoolArray:
    """Whether each trial was played, and so was a later one of its session. No choice bears on any other's pay."""
    played = log.actions != MISSED
    so_far = played.cumsum()
    return np.asarray(played & (so_far < so_far[log.offsets[1:] - 1].repeat(log.lengths)))


def _seen(task: BeliefTask) -> FloatArray:
    """Return how often each observation follows a random action, in a session's first trials."""
    moves = sum(each.T for each in task.transition) / task.actions
    state, visits = task.initial, np.zeros(task.states)
    for _ in range(_RANDOM_TRIALS):
        visits, state = visits + state, moves @ state
    return np.asarray(visits @ task.outcomes.sum(axis=0))


def _payout(task: BeliefTask) -> FloatArray:
    """Return what each observation pays: the task's ``payout``, or the one pay whose means are its rewards, or 0."""
    if task.payout is not None:
        return task.payout
    rewards, exact = task.reward[task.reachable].T.ravel(), []
    # A reward may be written for the state before the move, or after it.
    for table in (task.outcomes, task.signals) if len(rewards) > task.observations else ():
        chances = table[:, task.reachable].reshape(len(rewards), -1)
        pay = np.linalg.lstsq(chances, rewards)[0]
        if np.abs(chances @ pay - rewards).max() <= 1e-3 * np.ptp(rewards):
            exact.append(pay.round(3) + 0.0)
    return min(exact, key=lambda pay: np.abs(pay - pay.round(1)).sum(), default=np.zeros(task.observations))


class UnsuitedError(ValueError):
    """A learner cannot play this task. The message says what it needs."""


class Learner:
    """One person, through one session. Subclass it, list ``parameters``, and write ``choose`` and ``update``.

    Inside the methods, ``self`` has each parameter by name; the numbers and arrays that the methods store on it;
    ``actions`` and ``observations``, how many the task has; ``middle`` and ``span``, the centre and the usual
    range of its pay; and ``last``, the session's latest action, or -1.

    Every learner also has the parameter ``lapse``, the share of choices made at random. Set ``lapse = 0`` in the
    class to do without it.
    """

    parameters: Sequence[Parameter] = ()

    reports: Sequence[str] | None = None
    """What goes into ``beliefs.csv``. By default, all that changes, but for names that start with ``_``."""

    axes: Mapping[str, Sequence[str]] = {}
    """What an array's axes run over, such as ``{"count": ("action", "observation")}``, to name its columns by."""

    parameter_free_values = False
    """Whether ``choose`` needs only ``last`` and an array ``value`` that no parameter affects."""

    positional: Sequence[str] = ()
    """Parameters that are read from the array ``parameter_values``, so that their names may be anything."""

    nanoseconds: tuple[int, int] | None = None
    """Roughly what ``prepare`` takes, and what a trial takes, where that is unusual. It sizes a fit's budget."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def setup(self, rules: Rules) -> None:
        """Suit the learner to the task. This runs once, and is not compiled."""

    def prepare(self) -> None:
        """Work out whatever depends on the parameters alone."""

    def start(self) -> None:
        """Set what the learner holds as a session starts."""

    def choose(self, action: int) -> float:
        """Return the preference for ``action``. Actions are chosen in proportion to ``exp(preference)``."""
        raise NotImplementedError

    def update(self, action: int, observation: int, pay: float) -> None:
        """Learn from one trial."""

    def miss(self) -> None:
        """Let a missed trial pass."""

    def tidy(self, values: FloatArray) -> FloatArray:
        """Return ``values`` [..., parameter] in their standard form, where several mean the same. Not compiled."""
        return values


class PaidLearner(Learner):
    """A learner that needs to see its pay."""

    def setup(self, rules: Rules) -> None:
        if not rules.span:
            raise UnsuitedError("learns from pay, so the task needs a payout for its observations")
        self.unpaid = rules.unpaid


def choose_by_value(self: Learner, action: int) -> float:
    """The usual ``choose``. Rationality is per range of pay, so that it means the same in any unit."""
    return float(self.rationality * self.value[action] / self.span + self.stickiness * (action == self.last))
