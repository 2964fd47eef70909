"""The models of delay discounting. Action 1 takes the later amount."""

import math

import numpy as np

from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.model import Parameter


class Hyperbolic(Learner):
    """An amount is worth ``amount / (1 + discount_rate × delay)`` (Mazur, 1987)."""

    parameters: tuple[Parameter, ...] = ()
    before_choice = "amount_sooner", "delay_sooner", "amount_later", "delay_later"
    lapse = 0.0

    def setup(self, rules: Rules) -> None:
        """Both parameters are in the log's units, so their priors follow its delays and amounts."""
        if min(rules.examples["delay_sooner"].min(), rules.examples["delay_later"].min()) < 0:
            raise ValueError(
                "The log has a negative delay. If that is a code for no value, name it with --missing."
            )
        delay, amount = (abs(rules.examples[name]).mean() or 1 for name in ("delay_later", "amount_later"))
        rate = Parameter("discount_rate", float(f"{1 / delay:.1g}"), 0, spread=1.0)
        self.parameters = rate, *self.parameters, Parameter("rationality", float(f"{15 / amount:.1g}"), 0)

    def start(self) -> None:
        self.value = np.zeros(2)

    def choose(self, action: int) -> float:
        amount, delay = _offer(self, action)
        self.value[action] = amount / (1 + self.discount_rate * delay)
        return float(self.rationality * self.value[action])


class Exponential(Hyperbolic):
    """It is worth ``amount × exp(−(discount_rate × delay) ** time_sensitivity)``, here with a sensitivity of 1."""

    time_sensitivity = 1.0

    def choose(self, action: int) -> float:
        amount, delay = _offer(self, action)
        self.value[action] = amount * math.exp(-((self.discount_rate * delay) ** self.time_sensitivity))
        return float(self.rationality * self.value[action])


class ConstantSensitivity(Exponential):
    """With each person's own sensitivity to time (Ebert and Prelec, 2007)."""

    parameters = (Parameter("time_sensitivity", 0.7, 0, width=0.7, spread=0.3),)


def _offer(self: Learner, action: int) -> tuple[float, float]:
    return (self.amount_later, self.delay_later) if action else (self.amount_sooner, self.delay_sooner)
