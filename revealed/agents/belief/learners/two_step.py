"""The models of the two-step task (Daw and others, 2011). The observations 2 and 3 are the planets."""

import numpy as np

from revealed.agents.belief.learner import Learner
from revealed.agents.model import Parameter

RATE, TRACE = Parameter("learning_rate", 0.5, 0, 1), Parameter("eligibility", 0.6, 0, 1, width=1.0)
CHOOSING = (
    Parameter("rationality", 5.0, 0, width=1.0),
    Parameter("second_rationality", 4.0, 0, width=1.0),
    Parameter("stickiness", 0.0),
)


class Hybrid(Learner):
    """Weighs SARSA(λ)'s values of the first choice against those of a plan.

    The plan takes the pairing of rockets and planets that it has seen more often to be the one that holds 70% of
    the time. ``value`` is indexed [place, action], for home and the two planets.
    """

    parameters: tuple[Parameter, ...] = (
        Parameter("model_based", 0.5, 0, 1, width=1.0, spread=0.9),
        RATE,
        TRACE,
        *CHOOSING,
    )
    lapse = 0.0

    def start(self) -> None:
        self.value = np.full((3, 2), 0.5)
        self._place, self._first, self._pairing = 0, -1, 0

    def choose(self, action: int) -> float:
        if self._place:
            return float(self.second_rationality * self.value[self._place, action])
        usual, value = 0.5 + 0.2 * np.sign(self._pairing), self.value
        own = max(value[1 + action, 0], value[1 + action, 1])
        other = max(value[2 - action, 0], value[2 - action, 1])
        mixed = value[0, action] + self.model_based * (usual * own + (1 - usual) * other - value[0, action])
        return float(self.rationality * mixed + self.stickiness * (action == self._first))

    def update(self, action: int, observation: int, pay: float) -> None:
        self.prediction_error = 0.0
        if observation >= 2:
            self._first, self._pairing = action, self._pairing + (1 if observation - 2 == action else -1)
        elif self._place:
            expected = self.value[self._place, action]
            self.prediction_error, arrival = pay - expected, expected - self.value[0, self._first]
            self.value[0, self._first] += self.learning_rate * (
                arrival + self.eligibility * self.prediction_error
            )
            self.value[self._place, action] += self.learning_rate * self.prediction_error
        self._place = max(observation - 1, 0)

    def miss(self) -> None:
        self._place = 0


class ModelFree(Hybrid):
    parameters = RATE, TRACE, *CHOOSING
    model_based = 0.0


class ModelBased(Hybrid):
    parameters = RATE, *CHOOSING
    model_based, eligibility = 1.0, 0.0
