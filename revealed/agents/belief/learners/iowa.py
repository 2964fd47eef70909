"""The models of the Iowa gambling task. They learn from a trial's net pay."""

import math

import numpy as np

from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.model import Parameter

PROSPECT = (
    Parameter("curvature", 0.5, 0, 2, width=1.0),
    Parameter("loss_aversion", 1.0, 0, width=1.0),
    Parameter("rationality", 1.5, 0, width=1.0),
)


class CardPlayer(Learner):
    lapse = 0.0

    def setup(self, rules: Rules) -> None:
        """The papers count pay in hundreds, where it spans about 300. Another currency has another power of ten."""
        self.unit = 10.0 ** round(math.log10(rules.span / 3))


class OutcomeRepresentation(CardPlayer):
    """Learns each deck's mean pay and how often it wins, faster or slower after losses (Haines and others, 2018)."""

    parameters = (
        Parameter("gain_rate", 0.2, 0, 1, width=1.0),
        Parameter("loss_rate", 0.1, 0, 1, width=1.0),
        Parameter("frequency_weight", 1.0, spread=0.8),
        Parameter("perseverance_weight", 0.0, spread=1.0),
        Parameter("perseverance_decay", 0.7, 0, width=1.0),
    )

    def prepare(self) -> None:
        self.retention = 1 / (1 + self.perseverance_decay)

    def start(self) -> None:
        self.value, self.frequency, self.perseverance = np.zeros(4), np.zeros(4), np.zeros(4)

    def choose(self, action: int) -> float:
        habit = self.perseverance_weight * self.perseverance[action]
        return float(self.value[action] + self.frequency_weight * self.frequency[action] + habit)

    def update(self, action: int, observation: int, pay: float) -> None:
        rate, other_rate = (self.gain_rate, self.loss_rate) if pay >= 0 else (self.loss_rate, self.gain_rate)
        self.prediction_error, frequency = pay / self.unit - self.value[action], self.frequency[action]
        self.value[action] += rate * self.prediction_error
        self.perseverance[action] = 1.0
        for deck in range(4):
            self.frequency[deck] += other_rate * (-np.sign(pay) / 3 - self.frequency[deck])
            self.perseverance[deck] *= self.retention
        self.frequency[action] = frequency + rate * (np.sign(pay) - frequency)


class ProspectDelta(CardPlayer):
    """Prospect valence learning with the delta rule (Ahn and others, 2008)."""

    parameters: tuple[Parameter, ...] = Parameter("learning_rate", 0.2, 0, 1), *PROSPECT

    def start(self) -> None:
        self.value = np.zeros(4)

    def choose(self, action: int) -> float:
        return float(self.rationality * self.value[action])

    def update(self, action: int, observation: int, pay: float) -> None:
        self.prediction_error = _utility(self, pay) - self.value[action]
        self.value[action] += self.learning_rate * self.prediction_error


class ProspectDecay(ProspectDelta):
    """The same with the decay rule: every deck's value fades, and the chosen one gains the utility."""

    parameters = Parameter("retention", 0.6, 0, 1), *PROSPECT

    def update(self, action: int, observation: int, pay: float) -> None:
        for deck in range(4):
            self.value[deck] *= self.retention
        self.value[action] += _utility(self, pay)


def _utility(self: Learner, pay: float) -> float:
    size = (abs(pay) / self.unit) ** self.curvature
    return float(size if pay >= 0 else -self.loss_aversion * size)
