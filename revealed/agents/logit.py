"""A person who chooses by a multinomial logit, with a taste ``v`` of their own for each option: a random intercept.

At event ``t``, whose utilities ``u_t`` are the same for everybody, they take option ``a`` with chance

    p_ta = softmax(u_t + v)_a.                                                                      (1)

The unconstrained parameters are ``v``. The sampler fits such a model at given utilities, and
``irl.inference.marginal`` fits the utilities too.

Draws of tastes are indexed [draw, person, option]. They are fastest with the draws innermost in memory.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from revealed.agents.logit_kernels import LANES, expected_choices, log_totals
from revealed.agents.model import Model
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.logs.sequences import Sequences

TYPICAL_SPREAD = 0.8
"""The prior median of the standard deviation of tastes between people, in log odds."""
LARGEST_LOG_ODDS, LARGEST_TASTE = 50.0, 30.0
"""Single precision holds the exponential of their sum."""


@dataclass(frozen=True, eq=False)
class Choices:
    """The likelihood of equation (1). With the sum over a person's events, which lie between their ``bounds``,

    log p(choices | v) = tallies · v − Σ_t repeats_t log(odds_t · exp(v)).
    """

    odds: Singles
    """``exp(u)`` over that of the option taken, indexed [event, option]."""
    repeats: Singles
    """How many choices each event stands for."""
    bounds: IntArray
    tallies: Singles
    """How often each option was taken, indexed [person, option]."""

    @classmethod
    def of(cls, sequences: Sequences, utilities: FloatArray | Singles) -> Self:
        """Take the choices of ``sequences``, made under ``utilities`` [event, option]."""
        chosen, options = sequences["choice"], utilities.shape[1]
        gaps = utilities - np.take_along_axis(utilities, chosen[:, None], axis=1)
        odds = np.exp(gaps.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS), dtype=np.float32)
        tallies = np.bincount(sequences.event_person * options + chosen, minlength=len(sequences) * options)
        return cls(
            odds, np.ones(len(odds), np.float32), sequences.bounds, np.float32(tallies).reshape(-1, options)
        )

    def __call__(self, tastes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood [draw, person] at any number of draws of ``tastes``, and its gradient."""
        draws = len(tastes)
        padded = np.zeros((*self.tallies.shape, draws + -draws % LANES)).transpose(2, 0, 1)
        padded[:draws] = tastes - tastes.max(axis=2, keepdims=True)
        boosts = np.exp(padded, dtype=np.float32)
        value = self.log_likelihood(padded, boosts)
        expected = self.expected(boosts, np.ones_like(value, np.float32))[1]
        return value[:draws].copy(), np.subtract(self.tallies, expected[:draws], dtype=float, order="C")

    def log_likelihood(self, tastes: FloatArray | Singles, boosts: Singles) -> FloatArray:
        """Return log p(choices | v) [draw, person], for a multiple of ``LANES`` draws. ``boosts`` is ``exp(v)``."""
        totals = log_totals(self.odds, self.repeats, self.bounds, by_draw(boosts))
        return ((self.tallies[:, None] @ tastes.transpose(1, 2, 0))[:, 0] - totals).T

    def expected(self, boosts: Singles, weights: Singles) -> tuple[Singles, Singles]:
        """Weigh p(option) by ``weights`` [draw, person].

        Returns its sum over the draws [event, option], and that over each person's events [draw, person, option].
        """
        chances, tallies = expected_choices(self.odds, self.bounds, by_draw(boosts), by_draw(weights))
        return chances, tallies.transpose(2, 0, 1)

    def by_person(self, values: Any) -> Any:
        """Sum ``values`` [event, ...] over each person's choices."""
        events = len(self.odds)
        return csr_array((self.repeats, np.arange(events), self.bounds), (len(self.tallies), events)) @ values

    def by_event(self, values: Any) -> Any:
        """Give each event the row of ``values`` [person, ...] of its person."""
        return values.repeat(np.diff(self.bounds), axis=0)


def by_draw(draws: Singles) -> Singles:
    """Put the first axis last, in C order, as the kernels want it. That copies nothing if it is innermost already."""
    return np.ascontiguousarray(np.moveaxis(draws, 0, -1))


class Logit(Model):
    """A model with one personal parameter for each option, which is added to that option's utility."""

    concave = True

    @abstractmethod
    def utilities(self, sequences: Sequences) -> FloatArray:
        """Return ``u``, indexed [event, option]."""

    def with_utilities(self, sequences: Sequences) -> Sequences:
        """Add the column ``utilities``, so that it is worked out once for all parts taken of ``sequences``."""
        known = "utilities" in sequences.columns
        return sequences if known else sequences.with_columns(utilities=self.utilities(sequences))

    def likelihood(self, sequences: Sequences) -> Choices:
        return Choices.of(sequences, self.with_utilities(sequences)["utilities"])

    def probabilities(self, sequences: Sequences, tastes: FloatArray) -> FloatArray:
        return np.asarray(softmax(self.utilities(sequences) + tastes[:, sequences.event_person], axis=2))

    def cost(self, sequences: Sequences) -> FloatArray:
        return (10.0 + sequences.sizes) * len(self.parameters)
