"""A person who chooses by a multinomial logit, with a taste ``v`` of their own for each option.

At event ``t``, whose utilities ``u_t`` are the same for everybody, they take option ``a`` with chance

    p_ta = softmax(u_t + v)_a.                                                                      (1)

The scores are ``v``. The sampler fits such a model at given utilities, and ``irl.inference.marginal`` fits the
utilities too.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from revealed.agents.logit_kernels import LANES, expected_choices, log_totals, subtract_largest
from revealed.agents.model import Model
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.logs.sequences import Sequences

TYPICAL_SPREAD = 0.8
"""The prior median of the standard deviation of tastes between people, in log odds."""


@dataclass(frozen=True, eq=False)
class Choices:
    """The likelihood of equation (1). With the sum over a person's events, which lie between their ``bounds``,

    log p(choices | v) = constant + tallies · v − Σ_t repeats_t log(odds_t · exp(v)).
    """

    odds: Singles
    """``exp(u)``, scaled so that each event's largest is 1; indexed [event, option]."""
    repeats: FloatArray
    """How many choices each event stands for."""
    bounds: IntArray
    tallies: FloatArray
    """How often each option was taken, indexed [person, option]."""
    constant: FloatArray

    @classmethod
    def of(cls, sequences: Sequences, odds: Singles) -> Self:
        person, chosen = sequences.event_person, sequences["choice"]
        people, options = len(sequences), odds.shape[1]
        tallies = np.bincount(person * options + chosen, minlength=people * options).reshape(-1, options)
        constant = np.bincount(person, np.log(odds[np.arange(len(odds)), chosen], dtype=float), people)
        return cls(odds, np.ones(len(odds)), sequences.bounds, tallies.astype(float), constant.astype(float))

    def __call__(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood [draw, person] at ``scores`` [draw, person, option], and its gradient."""
        draws = len(scores)
        tastes = np.zeros((*self.tallies.shape, draws + -draws % LANES))
        tastes[..., :draws] = np.moveaxis(scores - scores.max(axis=2, keepdims=True), 0, 2)
        boosts = np.exp(tastes).astype(np.float32)
        value = self.log_likelihood(np.zeros(self.tallies.shape), tastes, boosts)
        expected = np.moveaxis(self.expected(boosts, np.ones(value.shape, np.float32))[1], 2, 0)
        return value.T[:draws].copy(), np.subtract(self.tallies, expected[:draws], order="C")

    def log_likelihood(self, centre: FloatArray, steps: Singles | FloatArray, boosts: Singles) -> FloatArray:
        """Return log p(choices | v) [person, draw] at ``v = centre + steps``, where ``boosts`` is ``exp(v)``.

        Both ``steps`` and ``boosts`` are indexed [person, option, draw].
        """
        totals = np.zeros(steps.shape[::2])
        log_totals(self.odds, self.repeats, self.bounds, boosts, totals)
        at_centre = self.constant + np.einsum("ia,ia->i", self.tallies, centre)
        found: FloatArray = at_centre[:, None] - totals
        found += np.matmul(self.tallies.astype(steps.dtype)[:, None], steps)[:, 0]
        return found

    def expected(self, boosts: Singles, weights: Singles) -> tuple[Singles, Singles]:
        """Weigh p(option) by ``weights`` [person, draw]. Return its sums [event, option] and [person, option, draw]."""
        chances, tallies = np.zeros_like(self.odds), np.zeros_like(boosts)
        expected_choices(self.odds, self.bounds, boosts, weights, chances, tallies)
        return chances, tallies


class Logit(Model):
    """A model with one personal parameter for each option, whose score is added to that option's utility."""

    concave = True

    @abstractmethod
    def utilities(self, sequences: Sequences) -> FloatArray:
        """Return ``u``, indexed [event, option]."""

    def with_odds(self, sequences: Sequences) -> Sequences:
        """Add the column ``odds``, so that it is worked out once for all the parts that are taken of ``sequences``."""
        known = "odds" in sequences.columns
        return sequences if known else sequences.with_columns(odds=odds_of(self.utilities(sequences)))

    def likelihood(self, sequences: Sequences) -> Choices:
        return Choices.of(sequences, self.with_odds(sequences)["odds"])

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        return np.asarray(softmax(self.utilities(sequences) + scores[:, sequences.event_person], axis=2))

    def cost(self, sequences: Sequences) -> FloatArray:
        return (10.0 + sequences.sizes) * len(self.parameters)


def odds_of(utilities: FloatArray) -> Singles:
    """Return ``Choices.odds``."""
    odds = np.empty(utilities.shape, dtype=np.float32)
    subtract_largest(np.ascontiguousarray(utilities), odds)
    return np.exp(odds, out=odds)
