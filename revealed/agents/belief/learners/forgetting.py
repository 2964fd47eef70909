"""Q-learning with forgetting and a choice trace (Ito and Doya, 2009; Katahira, 2018)."""

import numpy as np

from revealed.agents.belief.learner import RATIONALITY, STICKINESS, PaidLearner
from revealed.agents.belief.learners.heuristics import TRACE
from revealed.agents.belief.learners.rescorla_wagner import LEARNING_RATE
from revealed.agents.model import Parameter


class Forgetting(PaidLearner):
    """Values start at no pay, and those of the arms not chosen fade back to it."""

    parameters: tuple[Parameter, ...] = (
        LEARNING_RATE,
        Parameter("forgetting", 0.2, 0, 1),
        RATIONALITY,
        STICKINESS,
        *TRACE,
    )

    def start(self) -> None:
        self.value, self.trace = np.full(self.actions, self.unpaid), np.zeros(self.actions)

    def choose(self, action: int) -> float:
        habit = self.trace_weight * self.trace[action] + self.stickiness * (action == self.last)
        return float(self.rationality / self.span * self.value[action] + habit)

    def update(self, action: int, observation: int, pay: float) -> None:
        own = self.value[action]
        for arm in range(len(self.value)):
            self.value[arm] += self.forgetting * (self.unpaid - self.value[arm])
            self.trace[arm] += self.trace_rate * ((arm == action) - self.trace[arm])
        self.prediction_error = pay - own
        self.value[action] = own + self.learning_rate * self.prediction_error
