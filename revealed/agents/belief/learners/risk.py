"""Prospect theory for a sure amount against an even gamble (Sokol-Hessner and others, 2009). Action 1 gambles."""

import numpy as np

from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.model import Parameter

CURVATURE = Parameter("curvature", 0.9, 0, width=0.5, spread=0.2)
LOSS_AVERSION = Parameter("loss_aversion", 1.5, 0, width=1.0, spread=0.4)


class Prospect(Learner):
    """A gain x is worth ``x ** curvature``, and a loss weighs ``loss_aversion`` times as much."""

    parameters: tuple[Parameter, ...] = CURVATURE, LOSS_AVERSION
    before_choice = "gain", "loss", "cert"
    lapse = 0.0

    def setup(self, rules: Rules) -> None:
        """Rationality is per unit of money, so its prior follows the size of the offers."""
        stakes = np.mean(abs(rules.examples["gain"]) + abs(rules.examples["loss"])) or 1
        self.parameters = *self.parameters, Parameter("rationality", float(f"{25 / stakes:.1g}"), 0)

    def start(self) -> None:
        self.value = np.zeros(2)

    def choose(self, action: int) -> float:
        if action:
            self.value[1] = (_utility(self, self.gain) + _utility(self, -abs(self.loss))) / 2
        else:
            self.value[0] = _utility(self, self.cert)
        return float(self.rationality * self.value[action])


class LossNeutral(Prospect):
    parameters = (CURVATURE,)
    loss_aversion = 1.0


class Linear(Prospect):
    parameters = (LOSS_AVERSION,)
    curvature = 1.0


def _utility(self: Learner, amount: float) -> float:
    size = abs(amount) ** self.curvature if amount else 0.0
    return float(size if amount >= 0 else -self.loss_aversion * size)
