"""The models of the probabilistic selection task (Frank and others, 2007).

A stimulus is a pair of symbols, such as 12 or AB, and action 1 takes the first. Values belong to the symbols, so
they carry into the new pairs of the transfer phase.
"""

import numpy as np

from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.model import Parameter

RATIONALITY = Parameter("rationality", 5.0, 0, width=1.0)


class GainLossQ(Learner):
    """Q-learning with one rate for outcomes that are better than expected, and another for those that are worse."""

    parameters: tuple[Parameter, ...] = (
        Parameter("gain_rate", 0.2, 0, 1),
        Parameter("loss_rate", 0.15, 0, 1),
        RATIONALITY,
    )
    before_choice = ("stimulus",)
    axes = {"value": ("symbol",)}  # noqa: RUF012
    lapse = 0.0

    def setup(self, rules: Rules) -> None:
        symbols = sorted(set("".join(rules.stimuli)))
        self.symbols = len(symbols)
        self.symbol = np.array(
            [[symbols.index(second), symbols.index(first)] for first, second in map(list, rules.stimuli)]
        )

    def start(self) -> None:
        self.value = np.full(self.symbols, 0.5)

    def choose(self, action: int) -> float:
        return float(self.rationality * self.value[self.symbol[self.stimulus, action]])

    def update(self, action: int, observation: int, pay: float) -> None:
        chosen = self.symbol[self.stimulus, action]
        self.prediction_error = observation - self.value[chosen]
        self.value[chosen] += (self.gain_rate if observation else self.loss_rate) * self.prediction_error


class QLearning(GainLossQ):
    parameters = Parameter("learning_rate", 0.2, 0, 1), RATIONALITY

    def prepare(self) -> None:
        self.gain_rate = self.loss_rate = self.learning_rate
