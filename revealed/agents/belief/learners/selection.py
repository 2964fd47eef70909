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
    lapse = 0.0
    prediction_error: float

    def setup(self, rules: Rules) -> None:
        symbols = sorted(set("".join(rules.stimuli)))
        self.symbols, self.axes = len(symbols), dict.fromkeys(("value", "trace"), (tuple(symbols),))
        self.symbol = np.array(
            [[symbols.index(second), symbols.index(first)] for first, second in map(list, rules.stimuli)]
        )

    def start(self) -> None:
        self.value = np.full(self.symbols, 0.5)

    def choose(self, action: int) -> float:
        return float(self.rationality * self.value[self.symbol[self.stimulus, action]])

    def update(self, action: int, observation: int, pay: float) -> None:
        _learn(self, action, observation)


class QLearning(GainLossQ):
    parameters = Parameter("learning_rate", 0.2, 0, 1), RATIONALITY

    def prepare(self) -> None:
        self.gain_rate = self.loss_rate = self.learning_rate


class GainLossTrace(GainLossQ):
    """Also leans to the symbols that it chose before. Left out, that passes for a low loss rate (Katahira, 2018)."""

    parameters = *GainLossQ.parameters, Parameter("trace_weight", 0.0), Parameter("trace_rate", 0.2, 0, 1)

    def start(self) -> None:
        self.value, self.trace = np.full(self.symbols, 0.5), np.zeros(self.symbols)

    def choose(self, action: int) -> float:
        symbol = self.symbol[self.stimulus, action]
        return float(self.rationality * self.value[symbol] + self.trace_weight * self.trace[symbol])

    def update(self, action: int, observation: int, pay: float) -> None:
        _learn(self, action, observation)
        for option in range(2):
            symbol = self.symbol[self.stimulus, option]
            self.trace[symbol] += self.trace_rate * ((option == action) - self.trace[symbol])


def _learn(self: GainLossQ, action: int, won: int) -> None:
    chosen = self.symbol[self.stimulus, action]
    self.prediction_error = won - self.value[chosen]
    self.value[chosen] += (self.gain_rate if won else self.loss_rate) * self.prediction_error
