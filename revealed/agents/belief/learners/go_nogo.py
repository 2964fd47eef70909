"""The models of the orthogonalised go/no-go task (Guitart-Masip and others, 2012). Action 1 is to go.

Like any learner, each has a memory for each cue.
"""

import numpy as np

from revealed.agents.belief.learner import Learner
from revealed.agents.model import Parameter

RATE, NOISE = Parameter("learning_rate", 0.2, 0, 1), Parameter("lapse", 0.05, 0, 1, width=1.0)
SENSITIVITY, GO_BIAS = Parameter("sensitivity", 4.0, 0, width=1.0), Parameter("go_bias", 0.0)


class Pavlovian(Learner):
    """Q-learning with a bias to go, which grows with the value of the cue itself."""

    parameters: tuple[Parameter, ...] = (
        RATE,
        SENSITIVITY,
        GO_BIAS,
        Parameter("pavlovian_bias", 0.2, width=1.0, spread=0.3),
        NOISE,
    )

    def start(self) -> None:
        self.value, self.cue_value = np.zeros(2), 0.0

    def choose(self, action: int) -> float:
        return float(self.value[action] + action * (self.go_bias + self.pavlovian_bias * self.cue_value))

    def update(self, action: int, observation: int, pay: float) -> None:
        outcome = self.sensitivity * np.sign(pay)
        self.prediction_error = outcome - self.value[action]
        self.value[action] += self.learning_rate * self.prediction_error
        self.cue_value += self.learning_rate * (outcome - self.cue_value)


class GoBias(Pavlovian):
    parameters = RATE, SENSITIVITY, GO_BIAS, NOISE
    pavlovian_bias = 0.0


class Instrumental(Pavlovian):
    parameters = RATE, SENSITIVITY, NOISE
    go_bias = pavlovian_bias = 0.0
