"""The Bayes filter of the two-armed reversal task (docs/learners.md, "Reversal")."""

import numpy as np

from revealed.agents.belief.learner import STICKINESS, Learner
from revealed.agents.belief.learners.reversal_gradient import reversal_likelihood
from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray


class Reversal(Learner):
    """``belief`` is that arm 1 is the better. It chooses by expected pay, and does not plan."""

    parameters = (
        Parameter("p_high", 0.73, 0, 1),
        Parameter("p_low", 0.27, 0, 1),
        Parameter("switch_rate", 0.12, 0, 1),
        # Rationality and lapses trade off against the three above, so their priors matter. Rationality multiplies a
        # gap in pay of at most 0.46 at those values, not 1. The lapse rate's is close to the usual Beta(1, 10).
        Parameter("rationality", 6.5, 0, width=1.2),
        STICKINESS,
        Parameter("lapse", 0.06, 0, 1, width=1.1),
    )
    nanoseconds = (0, 4)

    with_gradient = reversal_likelihood

    def tidy(self, values: FloatArray) -> FloatArray:
        """Exchanging the pay rates only renames the states, so the higher of the two is ``p_high``."""
        one, other = np.moveaxis(np.clip(values[..., :2], 1e-9, 1 - 1e-9), -1, 0)
        values[..., 0], values[..., 1] = np.maximum(one, other), np.minimum(one, other)
        return values

    def prepare(self) -> None:
        self.likelihood = np.empty((2, 2))  # [observation, whether the arm is the better]
        self.likelihood[0, 0], self.likelihood[0, 1] = 1 - self.p_low, 1 - self.p_high
        self.likelihood[1, 0], self.likelihood[1, 1] = self.p_low, self.p_high

    def start(self) -> None:
        self.belief = 0.5
        self.value = np.full(2, (self.p_high + self.p_low) / 2)

    def choose(self, action: int) -> float:
        return float(self.rationality * self.value[action] + self.stickiness * (action == self.last))

    def update(self, action: int, observation: int, pay: float) -> None:
        if_one = self.belief * self.likelihood[observation, action]
        self.evidence = if_one + (1 - self.belief) * self.likelihood[observation, 1 - action]
        self.prediction_error = (2 * observation - 1) * (1 - self.evidence)
        _pass_time(self, if_one / self.evidence)

    def miss(self) -> None:
        _pass_time(self, self.belief)


def _pass_time(self: Reversal, belief: float) -> None:
    self.belief = self.switch_rate + (1 - 2 * self.switch_rate) * belief
    lead = (self.p_high - self.p_low) * self.belief
    self.value[0], self.value[1] = self.p_high - lead, self.p_low + lead
