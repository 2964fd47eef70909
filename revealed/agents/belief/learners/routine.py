"""Values, plus habits of staying and shifting that are themselves learned (docs/learners.md, "Routine")."""

import numpy as np

from revealed.agents.belief.learner import RATIONALITY, STICKINESS, PaidLearner
from revealed.agents.belief.learners.heuristics import TRACE
from revealed.agents.belief.learners.rescorla_wagner import LEARNING_RATE
from revealed.agents.model import Parameter

_LONGEST_RUN = 8
"""Runs of one action that are longer than this share a habit."""


class Routine(PaidLearner):
    """Tends to stay or shift as it lately did after the same outcome, and after a run of the same length.

    A habit runs from -1, for always shifting, to 1. ``stay`` is the whole pull to repeat the last action.
    """

    parameters = (
        LEARNING_RATE,
        RATIONALITY,
        STICKINESS,
        *TRACE,
        Parameter("win_stay", 0.0),
        Parameter("outcome_habit", 0.0),
        Parameter("run_habit", 0.0),
        Parameter("habit_rate", 0.2, 0, 1),
    )
    reports = ("value", "trace", "stay")
    nanoseconds = (0, 16)

    def start(self) -> None:
        self.value, self.trace = np.full(self.actions, self.unpaid), np.zeros(self.actions)
        self.after_outcome, self.after_run = np.zeros(2), np.zeros(_LONGEST_RUN)
        self.stay, self.won, self.run = 0.0, 0, 0

    def choose(self, action: int) -> float:
        habits = self.outcome_habit * self.after_outcome[self.won] + self.run_habit * self.after_run[self.run]
        self.stay = (self.stickiness + self.win_stay * self.won + habits) * (self.last >= 0)
        habit = self.trace_weight * self.trace[action] + self.stay * (action == self.last)
        return float(self.rationality / self.span * self.value[action] + habit)

    def update(self, action: int, observation: int, pay: float) -> None:
        self.prediction_error = pay - self.value[action]
        self.value[action] += self.learning_rate * self.prediction_error
        for arm in range(len(self.trace)):
            self.trace[arm] += self.trace_rate * ((arm == action) - self.trace[arm])
        stayed = action == self.last
        if self.last >= 0:
            self.after_outcome[self.won] += self.habit_rate * (2 * stayed - 1 - self.after_outcome[self.won])
            self.after_run[self.run] += self.habit_rate * (2 * stayed - 1 - self.after_run[self.run])
        self.won, self.run = int(pay > self.middle), stayed * min(self.run + 1, _LONGEST_RUN - 1)
