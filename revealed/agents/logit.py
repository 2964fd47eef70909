"""A person who chooses by a multinomial logit, with a taste ``v`` of their own for each option: a random intercept.

At event ``t``, whose utilities ``u_t`` are the same for everybody, they take option ``a`` with chance

    p_ta = softmax(u_t + v)_a.                                                                      (1)

Tastes may also *drift*: each session adds effects of its own to ``v``, which are normal with variance ``φ``. A filter
takes them out of the likelihood in closed form, by counting each option's choices in the session so far as Poisson:

    p_ta ∝ q_ta h_a,      q_ta = exp(u_ta + v_a) g_a / Z_t,      h_a = 1 / (1 + q_ta φ / R_a),       (2)
    g = (N + R) / (1 + 2E),      R = √(N² + 1 + 2E),      E = X exp(v).

``Z_t`` makes ``q_t`` sum to 1. ``N`` and the exposures ``X`` start each session at 0, and an event adds ``φ`` to the
``N`` of the option taken and ``φ exp(u_t) / Z_t`` to ``X``. So ``g`` solves ``sinh(log g) = N − E g``. It is the
posterior mode of the effect's exponential under a hyperbolic prior, and close to its mean under the normal one.
``φ / R`` is the effect's posterior variance, and ``h`` averages the softmax over it to second order. Without ``h``,
``u`` and ``v`` would come out a tenth too small at a spread of 0.8.

There may also be hidden *intents* (``envs.intents``), each with utilities of its own. A person has one taste for all
of them, so the forward pass runs under each draw of ``v``. Each intent has its own filter (2), as if it had been in
force all through the session.

The unconstrained parameters are ``v``. The sampler fits such a model at given utilities, and
``irl.inference.marginal`` fits the utilities too.

Draws of tastes are indexed [draw, person, option]. They are fastest with the draws innermost in memory.
"""

from abc import abstractmethod
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from revealed.agents.logit_kernels import expected_choices, inverse_totals, log_totals, smooth_choices
from revealed.agents.model import Model
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.ranges import joined_ranges
from revealed.core.simd import LANES
from revealed.envs.intents import Filtered, Switching
from revealed.logs.sequences import Sequences

TYPICAL_SPREAD = 0.8
"""The prior median of the standard deviation of tastes between people, in log odds."""
LARGEST_LOG_ODDS, LARGEST_TASTE = 50.0, 30.0
"""Single precision holds the exponential of their sum."""


class ByIntent(NamedTuple):
    """What the likelihood of ``Choices`` needs of hidden intents."""

    odds: Singles
    """``Choices.odds`` under each, indexed [intent, event, option]."""
    factors: Singles
    """In proportion to the chance of all else that is seen at each event, such as not leaving; [intent, event]."""
    places: IntArray
    switching: Switching
    starts: FloatArray
    """The belief as each session starts, indexed like ``Choices.starts``."""


class Expected(NamedTuple):
    """The choices that were made less the gradient, weighed over draws of the tastes."""

    chances: Singles
    """Summed over the draws, indexed [event, option]."""
    tallies: Any
    """Summed over each person's events, indexed [draw, person, option]."""
    ends: Singles
    """The last ``N`` and ``X``, indexed [session, 2, option]."""
    by_drift: Any
    """The slope in ``log φ``, indexed [person]."""
    by_intent: Any = None
    """With intents, each one's part of ``chances`` [intent, event, option]."""
    switches: Any = None
    """With intents, those just before each event [event, intent before, intent after]."""


class Choices(NamedTuple):
    """The likelihood. With the sum over a person's events, which lie between their ``bounds``, and with no drift,

    log p(choices | v) = tallies · v − Σ_t repeats_t log(odds_t · exp(v)).
    """

    odds: Singles
    """``exp(u)`` over that of the option taken, indexed [event, option]."""
    repeats: Singles
    """How many choices each event stands for."""
    bounds: IntArray
    tallies: Singles
    """How often each option was taken, indexed [person, option]."""
    chosen: IntArray
    sessions: IntArray
    """Each event's row of ``starts``. An event whose row is −1 is a session of its own, with no drift."""
    starts: Singles
    """``N`` and ``X`` as each session starts, indexed [session, 2, option]. The last row is a fresh start."""
    drift: float
    """``φ``."""
    intents: ByIntent | None = None

    @classmethod
    def of(cls, sequences: Sequences, utilities: FloatArray | Singles, drift: float = 0.0) -> "Choices":
        """Take the choices of ``sequences``, made under ``utilities`` [event, option].

        With ``drift``, any ``sequences.states`` end with ``N`` and ``X``.
        """
        chosen, options = sequences["choice"].astype(np.int64), utilities.shape[1]
        odds = odds_against(chosen, utilities)
        tallies = np.bincount(sequences.event_person * options + chosen, minlength=len(sequences) * options)
        starts = np.zeros((len(sequences.lengths) + 1, 2, options), np.float32)
        if drift and sequences.states.size:
            starts[:-1] = np.nan_to_num(sequences.states[:, -2 * options :]).reshape(-1, 2, options)
        return cls(
            odds,
            np.ones(len(odds), np.float32),
            sequences.bounds,
            np.float32(tallies).reshape(-1, options),
            chosen,
            np.arange(len(starts) - 1).repeat(sequences.lengths),
            starts,
            drift,
        )

    def take(self, people: IntArray) -> tuple["Choices", IntArray]:
        """Keep ``people``, and say where their events were."""
        sizes = np.diff(self.bounds)[people]
        events = joined_ranges(self.bounds[people], sizes)
        kept: dict[str, Any] = {
            name: getattr(self, name).take(events, axis=0)
            for name in ("odds", "repeats", "chosen", "sessions")
        }
        if own := self.intents:
            odds, factors = own.odds.take(events, axis=1), own.factors.take(events, axis=1)
            kept["intents"] = own._replace(odds=odds, factors=factors, places=own.places[events])
        return self._replace(
            **kept, bounds=np.append(0, np.cumsum(sizes)), tallies=self.tallies[people]
        ), events

    def __call__(self, tastes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood [draw, person] at any number of draws of ``tastes``, and its gradient."""
        draws = len(tastes)
        padded = np.zeros((*self.tallies.shape, draws + -draws % LANES)).transpose(2, 0, 1)
        # A shift changes no choice, unless a session goes on from exposures that were reckoned without it.
        padded[:draws] = tastes if self.starts.any() else tastes - tastes.max(axis=2, keepdims=True)
        boosts = np.exp(padded.clip(-LARGEST_LOG_ODDS - LARGEST_TASTE, LARGEST_TASTE), dtype=np.float32)
        value, filtered = self.log_likelihood(padded, boosts)
        expected = self.expected(boosts, np.ones_like(value, np.float32), filtered).tallies
        return value[:draws].copy(), np.subtract(self.tallies, expected[:draws], dtype=float, order="C")

    def log_likelihood(self, tastes: Any, boosts: Any) -> tuple[FloatArray, Filtered | None]:
        """Return log p(choices | v) [draw, person], and ``filtered``. ``boosts`` is ``exp(v)``."""
        if filtered := self.filtered(boosts):
            totals = -self.by_person(np.log(filtered.likelihoods).astype(float))
        else:
            totals = log_totals(self, by_draw(boosts))
        return np.asarray((self.tallies[:, None] @ tastes.transpose(1, 2, 0))[:, 0] - totals).T, filtered

    def filtered(self, boosts: Any) -> Filtered | None:
        """Run the forward pass over any intents. Its chances lack the boost of the option taken, which all share."""
        if not (own := self.intents):
            return None
        chances = own.factors[..., None].repeat(len(boosts), axis=2).astype(boosts.dtype, copy=False)
        for under, each in zip(self.under_each(), chances, strict=True):
            inverse_totals(under, by_draw(boosts), each)
        offsets = self.session_offsets()
        return own.switching.filter(chances, own.places, offsets, own.starts[self.sessions[offsets[:-1]]])

    def under_each(self) -> list["Choices"]:
        """Return the choices as if each of the intents were the only one."""
        return (
            [self._replace(odds=odds, intents=None) for odds in self.intents.odds] if self.intents else [self]
        )

    def session_offsets(self) -> IntArray:
        """Return the first event of each session, and then the number of events."""
        opens = np.append(np.diff(self.sessions, prepend=-2) != 0, True)
        opens[self.bounds] = True
        return np.flatnonzero(opens)

    def expected(self, boosts: Any, weights: Any, filtered: Filtered | None = None) -> Expected:
        """Weigh the expected choices by ``weights`` [draw, person]. ``filtered`` saves work, if it is at hand."""
        summed, weights = smooth_choices if self.drift else expected_choices, by_draw(weights)
        each, switches = [weights], None
        if filtered := filtered or self.filtered(boosts):
            owners = self.by_event(np.arange(len(weights)))[filtered.offsets[:-1]]
            each, switches = filtered.smooth(weights[owners])
        parts = [
            summed(under, by_draw(boosts), own, bool(filtered))
            for under, own in zip(self.under_each(), each, strict=True)
        ]
        chances, tallies, *of_drift = (reduce(np.add, part) for part in zip(*parts, strict=True))
        ends, by_drift = of_drift or (self.starts, 0.0)
        by_intent = filtered and np.array([part[0] for part in parts])
        return Expected(chances, tallies.transpose(2, 0, 1), ends, by_drift, by_intent, switches)

    def at(self, tastes: FloatArray, filtered: Filtered | None = None) -> tuple[FloatArray, Singles, Any]:
        """Return the gradient at ``tastes`` [person, option]; and the expected choices [event, option].

        Last is the part of each that tells of the person, and not of the session. The products are the *rates* ``r``.
        An event's information on ``v`` is about ``diag(r) − r rᵀ / Σ r``.
        """
        boosts = np.exp(tastes, dtype=float)
        chances, (tallies,), ends, *_ = self.expected(boosts[None], np.ones((1, len(tastes))), filtered)
        kept: Any = 1.0
        if self.drift:
            counts, exposures = ends[self.sessions, 0], ends[self.sessions, 1] * self.by_event(boosts)
            factors, roots = session_factors(counts, exposures)
            kept = np.float32(1 - exposures * factors / roots)
        return self.tallies - tallies, chances.clip(1e-30), kept

    def by_person(self, values: Any) -> Any:
        """Sum ``values`` [event, ...] over each person's choices."""
        events = len(self.odds)
        return csr_array((self.repeats, np.arange(events), self.bounds), (len(self.tallies), events)) @ values

    def by_event(self, values: Any) -> Any:
        """Give each event the row of ``values`` [person, ...] of its person."""
        return values.repeat(np.diff(self.bounds), axis=0)


def odds_against(chosen: IntArray, utilities: Any) -> Singles:
    """Return the odds of each option against the one ``chosen`` [event], from ``utilities`` [..., event, option]."""
    gaps = utilities - utilities[..., np.arange(len(chosen)), chosen, None]
    return np.asarray(np.exp(gaps.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS), dtype=np.float32))


def session_factors(counts: Any, exposures: Any) -> tuple[FloatArray, FloatArray]:
    """Return ``g`` and ``R`` of equation (2), from ``N`` and ``E``."""
    roots = np.sqrt(np.square(counts, dtype=float) + 1 + 2 * exposures)
    return (counts + roots) / (1 + 2 * exposures), roots


def by_draw(draws: Singles) -> Singles:
    """Put the first axis last, in C order, as the kernels want it. That copies nothing if it is innermost already."""
    return np.ascontiguousarray(np.moveaxis(draws, 0, -1))


class Logit(Model):
    """A model with one personal parameter for each option, which is added to that option's utility."""

    concave = True
    drift = 0.0
    """``φ`` of equation (2)."""

    @abstractmethod
    def utilities(self, sequences: Sequences) -> FloatArray:
        """Return ``u``, indexed [event, option]."""

    def with_utilities(self, sequences: Sequences) -> Sequences:
        """Add the column ``utilities``, so that it is worked out once for all parts taken of ``sequences``."""
        known = "utilities" in sequences.columns
        return sequences if known else sequences.with_columns(utilities=self.utilities(sequences))

    def likelihood(self, sequences: Sequences) -> Choices:  # type: ignore[override]
        return Choices.of(sequences, self.with_utilities(sequences)["utilities"], self.drift)

    def probabilities(self, sequences: Sequences, tastes: FloatArray) -> FloatArray:
        logits = self.with_utilities(sequences)["utilities"] + tastes[:, sequences.event_person]
        if self.drift:
            choices, boosts = self.likelihood(sequences), np.exp(tastes[:, sequences.session_person])
            counts, exposures = choices.starts[:-1, 0].astype(float), choices.starts[:-1, 1] * boosts
            for step in range(sequences.lengths.max(initial=0)):
                going = np.flatnonzero(sequences.lengths > step)
                events = sequences.offsets[going] + step
                factors, roots = session_factors(counts[going], exposures[:, going])
                plain = softmax(logits[:, events] + np.log(factors), axis=2)
                logits[:, events] += np.log(factors / (1 + plain * self.drift / roots))
                exposures[:, going] += self.drift * plain / factors
                counts[going, choices.chosen[events]] += self.drift
        return np.asarray(softmax(logits, axis=2))

    def cost(self, sequences: Sequences) -> FloatArray:
        return (10.0 + sequences.sizes) * len(self.parameters)
