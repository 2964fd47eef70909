"""What a learner is told about its task, and how a log's trials are put to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from revealed.agents.belief.batch import input_column
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.pay import PayScale
from revealed.logs.sequences import Sequences
from revealed.logs.spelling import code

_RANDOM_TRIALS, _EXAMPLES = 200, 40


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
    stimuli: tuple[str, ...] = ()
    """The codes of what may be shown."""
    examples: Mapping[str, FloatArray] = field(default_factory=dict)
    """By name, the inputs of a few dozen different trials, the most extreme among them."""
    outcomes: tuple[str, ...] = ()
    """The inputs that follow the choice."""
    restricted: bool = False
    """Whether some trials close an option, or give no feedback."""
    carry_over: bool = False
    """Whether a session starts with what the person held as their last one ended."""
    experiment: str | None = None
    """The name of the standard task, if it is one."""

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
        if (log.observations != MISSED).any() and not (len(pay) and np.ptp(pay)):
            raise ValueError(
                "Every trial of this log that a choice follows pays the same, so there is nothing to learn from."
            )
        return cls.of_pay(max(log.arms, 2), pay)

    @classmethod
    def of_pay(cls, actions: int, pay: FloatArray) -> Self:
        """Return the rules of a bandit that pays such amounts. With none, its choices have no outcomes."""
        if not len(pay):
            return cls(actions, 1, None, *PayScale.between(0, 0))
        return cls(actions, 2, None, *PayScale.of(pay))

    def showing(self, log: BeliefLog, outcomes: Sequence[str]) -> Self:
        """Return these rules with the layout, the stimuli and the inputs of ``log``, of which some are ``outcomes``."""
        stimuli = log.table["stimulus"].cat.categories if "stimulus" in log.table else ()
        rules = replace(
            self,
            stimuli=tuple(dict.fromkeys(map(code, stimuli))),
            restricted=bool((log.closed | ((log.actions >= 0) > (log.observations >= 0))).any()),
            experiment=log.layout or None,
        )
        if not log.inputs:
            return rules
        inputs = (
            _filled(log.table[list(log.inputs)]).fillna(0).drop_duplicates().sort_values(list(log.inputs))
        )
        spread = inputs.index[:: -(-len(inputs) // _EXAMPLES)]
        examples = inputs.loc[spread.union(inputs.idxmin()).union(inputs.idxmax()).unique()]
        return replace(
            rules, examples={name: each.to_numpy() for name, each in examples.items()}, outcomes=(*outcomes,)
        )

    @property
    def plain(self) -> bool:
        """Whether sessions are just actions and observations, from a fresh start."""
        return not (self.experiment or self.stimuli or self.examples or self.restricted or self.carry_over)

    @property
    def scale(self) -> PayScale:
        return PayScale(self.middle, self.span, self.binary, self.unpaid)

    @cached_property
    def payout(self) -> FloatArray:
        """What each observation pays. In a bandit with no task, the two stand for low and high pay."""
        return _payout(self.task) if self.task else self.middle + self.span * np.array([-0.5, 0.5])

    def trials(self, log: BeliefLog) -> Sequences:
        """Return each trial's ``choice``, ``observation``, ``pay``, ``closed`` actions, any ``stimulus``, and inputs.

        Compiled code trusts their ranges. The observation is ``MISSED`` where a choice had no feedback.
        """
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
        played = log.actions != MISSED
        told = played & ((log.observations != MISSED) | (self.observations == 1))
        columns = {}
        for name in self.examples:
            numbers = log.numbers(name)
            if (wrong := ~np.isfinite(numbers) & (told if name in self.outcomes else played)).any():
                raise ValueError(f"{log.place(wrong.argmax())} has no number for the input {name!r}.")
            columns[input_column(name)] = _filled(numbers).fillna(0).to_numpy()
        if self.stimuli:
            columns["stimulus"] = self._stimulus_numbers(log)
        observations = np.where(told | ~played, observations, MISSED)
        return Sequences.of(
            log, choice=log.actions, observation=observations, pay=pay, closed=log.closed, **columns
        )

    def invented(
        self, actions: ArrayLike, observations: ArrayLike, lengths: ArrayLike, pay: Any = None
    ) -> BeliefLog:
        """Return a log with a session for each of ``lengths``, which goes round the rules' stimuli and inputs."""
        log = BeliefLog.from_arrays(actions, observations, lengths, np.arange(np.size(lengths)), pay)
        shown: dict[str, Any] = {name: np.resize(column, len(log)) for name, column in self.examples.items()}
        if self.stimuli:
            shown["stimulus"] = pd.Categorical(np.resize(self.stimuli[:3], len(log)))
        return replace(log, table=log.table.assign(**shown), inputs=(*self.examples,))

    def _stimulus_numbers(self, log: BeliefLog) -> IntArray:
        """Stimuli that the rules do not have are numbered after those that they have."""
        if "stimulus" not in log.table:
            raise ValueError("The fitted log has a column of stimuli, and this log has none.")
        shown = _filled(log.table["stimulus"]).array
        codes = list(map(code, shown.categories))
        return np.asarray(pd.Index([*self.stimuli, *codes]).unique().get_indexer(codes)[shown.codes])


def _filled(columns: Any) -> Any:
    """A missed trial may have empty cells, and a learner still states its preferences there."""
    return columns.ffill().bfill()


def followed_by_choice(log: BeliefLog) -> BoolArray:
    """Whether each trial had an outcome, and a later one of its session a choice. No other pay bears on a choice."""
    played = log.actions != MISSED
    so_far = played.cumsum()
    return np.asarray(
        (log.observations != MISSED) & (so_far < so_far[log.offsets[1:] - 1].repeat(log.lengths))
    )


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
