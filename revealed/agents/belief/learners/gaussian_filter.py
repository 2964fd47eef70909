"""The hierarchical Gaussian filter (Mathys and others, 2014), with the update order of Weber and others (2023).

A ``tendency`` drifts with the variance ``exp(tonic_volatility + volatility)``, and ``volatility`` itself with the
variance ``exp(meta_volatility)``. Binary pay has the log odds ``tendency``; other pay has that mean.
"""

import math

import numpy as np

from revealed.agents.belief.learner import RATIONALITY, STICKINESS, PaidLearner, Rules, choose_by_value
from revealed.agents.model import Parameter

INPUT_PRECISION, FIRST_PRECISION = 25.0, 10.0
"""For numeric pay, which is scaled to a range of 1: the precision of a payment, and of the first guess."""

_LEAST_PRECISION, _MOST_LOG_VARIANCE = 1e-3, 10.0
"""The filter's approximation can give a negative precision, and then run away. These bounds keep it going."""


class GaussianFilter(PaidLearner):
    """Each arm has a filter, but two arms with binary pay share one: whether arm 1 is the one that pays."""

    choose = choose_by_value
    nanoseconds = (0, 45)

    def setup(self, rules: Rules) -> None:
        super().setup(rules)
        self.binary, self.filters = rules.binary, 1 if rules.binary and rules.actions == 2 else rules.actions
        tonic = Parameter("tonic_volatility", -1.0 if rules.binary else -4.0)
        self.parameters = tonic, Parameter("meta_volatility", -4.0), RATIONALITY, STICKINESS

    def prepare(self) -> None:
        self.meta_variance = math.exp(min(self.meta_volatility, _MOST_LOG_VARIANCE))

    def start(self) -> None:
        self.value = np.full(self.actions, self.middle)
        self.tendency, self.volatility = np.zeros(self.filters), np.zeros(self.filters)
        self.precision = np.full(self.filters, 1.0 if self.binary else FIRST_PRECISION)
        self.volatility_precision = np.ones(self.filters)

    def update(self, action: int, observation: int, pay: float) -> None:
        self.prediction_error = pay - self.value[action]
        if self.binary:  # a rare amount beyond the two is a win or a loss like any other
            pay = min(max(pay, self.middle - self.span / 2), self.middle + self.span / 2)
        error = (pay - self.value[action]) / self.span
        if len(self.tendency) == 1:
            _step(self, 0, error * (2 * action - 1), True)
            self.value[0], self.value[1] = 2 * self.middle - self.value[0], self.value[0]
        else:
            for arm in range(len(self.tendency)):
                _step(self, arm, error, arm == action)

    def miss(self) -> None:
        for own in range(len(self.tendency)):
            _step(self, own, 0.0, False)


def _step(self: GaussianFilter, own: int, error: float, observed: bool) -> None:
    """Let one trial pass for one filter; if it is ``observed``, learn from ``error`` and set ``value[own]``."""
    drift = math.exp(min(self.tonic_volatility + self.volatility[own], _MOST_LOG_VARIANCE))
    expected = 1 / (1 / self.precision[own] + drift)
    above = 1 / (1 / self.volatility_precision[own] + self.meta_variance)
    self.precision[own], self.volatility_precision[own] = expected, above
    if not observed:
        return
    guess = (self.value[own] - self.middle) / self.span
    self.precision[own] += 0.25 - guess * guess if self.binary else INPUT_PRECISION
    change = error * (1.0 if self.binary else INPUT_PRECISION) / self.precision[own]
    self.tendency[own] += change
    weight, excess = drift * expected, expected / self.precision[own] + expected * change * change - 1
    self.volatility[own] += weight * excess / (2 * above)
    learned = weight * (weight / 2 + (weight - 0.5) * excess)
    self.volatility_precision[own] = max(above + learned, _LEAST_PRECISION)
    tendency = self.tendency[own]
    guess = 1 / (1 + math.exp(min(-tendency, 500.0))) - 0.5 if self.binary else tendency
    self.value[own] = self.middle + self.span * guess
