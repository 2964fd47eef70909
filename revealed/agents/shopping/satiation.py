"""Shoppers with the satiation reward, as models (docs/pooled.md).

A click on page ``a`` has the logit ``θ[a] (M − 1 − views[a])``, where ``θ = βw``.
"""

import math
from collections.abc import Sequence
from copy import copy
from typing import Self

import numba
import numpy as np

from revealed.agents.model import Likelihood, Model, Parameter, Weight, bounded_exp
from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences

SHARPEST = 400.0
"""The limit on a person's ``β M max(w)``, at which their choices are as good as greedy.

Greedy clicks ask for ever more rationality. A limit on β itself would pass that demand on to the weights, and
starve the unvisited pages; under this one, only the ratios of the weights matter.
"""
SOFTEST = 15.0
"""The limit with which the warm-up starts: about twice what shoppers of ordinary rationality reach."""
LEAST_LAPSE = 1e-12
"""No click is ever quite impossible, so that log-likelihoods stay finite."""

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


class Satiation(Model):
    """A softmax over what each click pays now, with lapses. M is estimated unless ``max_views`` gives it.

    The score of the rationality is ``log(β M / K)``, the logit of a first click on an average page. Clicks fix
    that far better than β or M alone.
    """

    def __init__(self, pages: Sequence[str], max_views: float | None = None) -> None:
        self.pages, self.max_views, self.sharpest = tuple(pages), max_views, SHARPEST
        self.parameters = [
            *map(Weight, pages),
            Parameter("rationality", 3.0, low=0, spread=0.2),
            Parameter("lapse", 0.01, 0, 1, width=2.0, shared=True),
            *([] if max_views else [Parameter("max_views", 10.0, low=0, width=0.7, shared=True)]),
        ]

    def values(self, scores: FloatArray) -> FloatArray:
        values = super().values(scores)
        values[..., len(self.pages)] *= len(self.pages) / (self.max_views or values[..., -1])
        return values

    def softened(self, softness: float) -> Self:
        softer = copy(self)
        softer.sharpest = SHARPEST * (SOFTEST / SHARPEST) ** softness
        return softer

    def sequences(self, log: ShoppingLog) -> Sequences:
        return Sequences.of(
            log, choice=(log if log.pages == self.pages else log.with_pages(self.pages)).clicks
        )

    def cost(self, sequences: Sequences) -> FloatArray:
        return np.asarray(
            len(self.pages) * (20.0 + 2 * np.diff(sequences.person_offsets)) + 6 * sequences.sizes
        )

    def final_states(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        """Return the views of each page."""
        shape = len(sequences.lengths), len(self.pages)
        cells = np.arange(shape[0]).repeat(sequences.lengths) * shape[1] + sequences["choice"]
        views = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        return np.asarray(views + self.earlier_views(sequences))

    def earlier_views(self, sequences: Sequences) -> FloatArray:
        """Return the views [session, page] with which each session starts."""
        if sequences.states.size:
            return np.asarray(np.nan_to_num(sequences.states.astype(float)))
        return np.zeros((len(sequences.lengths), len(self.pages)))

    def views(self, sequences: Sequences) -> IntArray:
        """Return the session's views before each click, indexed [event, page]."""
        clicked = sequences["choice"][:, None] == np.arange(len(self.pages))
        views = clicked.cumsum(axis=0) - clicked
        at_start = self.earlier_views(sequences).astype(np.int64) - views[sequences.offsets[:-1]]
        return np.asarray(views + np.repeat(at_start, sequences.lengths, axis=0))

    def likelihood(self, sequences: Sequences) -> Likelihood:
        clicks = (
            sequences["choice"],
            sequences.offsets,
            sequences.person_offsets,
            self.earlier_views(sequences),
        )

        def likelihood(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
            scaled, others, growth = self.scaled_weights(scores)
            value, gradient = np.empty(scores.shape[:2]), np.empty(scores.shape)
            slopes = np.empty((*scores.shape[:2], len(self.pages) + 2))
            factors = _exponents(scaled, others)
            _log_likelihood(*clicks, scaled, np.exp(factors, out=factors), others, value, slopes)
            score_gradient(scaled, others, growth, slopes, gradient)
            return value, gradient

        return likelihood

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        chances = np.empty((len(scores), sequences.offsets[-1], len(self.pages)))
        clicks = (
            sequences["choice"],
            sequences.offsets,
            sequences.person_offsets,
            self.earlier_views(sequences),
        )
        _probabilities(*clicks, *self.scaled_weights(scores)[:2], chances)
        return chances

    def scaled_weights(self, scores: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return θ [draw, person, page], three numbers [draw, person, ...] and the slope of log g in its score.

        The numbers are the lapse rate, M, and the part of β that its limit leaves free.
        """
        odds = bounded_exp(np.ascontiguousarray(scores))
        return _scale(odds, np.log1p(odds), len(self.pages), float(self.max_views or 0), self.sharpest)


@_compiled
def _scale(
    odds: FloatArray, roots: FloatArray, pages: int, given_views: float, sharpest: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Take the scores' exponentials and softpluses. The limit on β is approached as ``β⁻² + limit⁻²``."""
    draws, people = odds.shape[:2]
    scaled, growth = np.empty((draws, people, pages)), np.empty((draws, people, pages))
    others = np.empty((draws, people, 3))
    for draw in range(draws):
        for person in range(people):
            total = top = 0.0
            for a in range(pages):
                root, own = roots[draw, person, a], odds[draw, person, a]
                total, top = total + root * root, max(top, root * root)
                growth[draw, person, a] = 2 * own / ((1 + own) * root)
            max_views = given_views or min(max(odds[draw, person, pages + 2], 0.01), 1e6)
            unlimited = pages * min(odds[draw, person, pages], 1e20) / total
            free = 1 / (1 + np.square(unlimited * top / sharpest))
            factor = unlimited * math.sqrt(free) / max_views
            for a in range(pages):
                scaled[draw, person, a] = factor * np.square(roots[draw, person, a])
            lapse = odds[draw, person, pages + 1] / (1 + odds[draw, person, pages + 1])
            others[draw, person, 0] = max(lapse, LEAST_LAPSE)
            others[draw, person, 1], others[draw, person, 2] = max_views, free
    return scaled, others, growth


@_compiled
def _exponents(scaled: FloatArray, others: FloatArray) -> FloatArray:
    """Return the first click's logits less their largest, and −θ, indexed [draw, person, 2, page]."""
    draws, people, pages = scaled.shape
    exponents = np.empty((draws, people, 2, pages))
    for draw in range(draws):
        for person in range(people):
            pay, top = others[draw, person, 1] - 1, -np.inf
            for a in range(pages):
                top = max(top, scaled[draw, person, a] * pay)
            for a in range(pages):
                exponents[draw, person, 0, a] = scaled[draw, person, a] * pay - top
                exponents[draw, person, 1, a] = -scaled[draw, person, a]
    return exponents


@_compiled
def score_gradient(
    scaled: FloatArray, others: FloatArray, growth: FloatArray, slopes: FloatArray, gradient: FloatArray
) -> None:
    """Turn ``slopes`` in θ, in the lapse's log odds and in M into the ``gradient`` in the scores."""
    pages = scaled.shape[2]
    for draw in range(scaled.shape[0]):
        for person in range(scaled.shape[1]):
            free, total, by_scale, top = others[draw, person, 2], 0.0, 0.0, 0
            for a in range(pages):
                total += scaled[draw, person, a]
                by_scale += scaled[draw, person, a] * slopes[draw, person, a]
                top = a if scaled[draw, person, a] > scaled[draw, person, top] else top
            mean = free * by_scale / total
            for a in range(pages):
                by_log = (
                    scaled[draw, person, a] * (slopes[draw, person, a] - mean)
                    - (a == top) * (1 - free) * by_scale
                )
                gradient[draw, person, a] = by_log * growth[draw, person, a]
            gradient[draw, person, pages] = free * by_scale
            gradient[draw, person, pages + 1] = slopes[draw, person, pages]
            if gradient.shape[2] > pages + 2:
                by_views = others[draw, person, 1] * slopes[draw, person, pages + 1]
                gradient[draw, person, pages + 2] = by_views - by_scale


@numba.njit(inline="always", error_model="numpy")
def _fresh_odds(scaled: FloatArray, draw: int, person: int, pay: FloatArray, odds: FloatArray) -> float:
    """Put ``exp(θ × pay)`` over its largest in ``odds``, and return their total."""
    top, total = -np.inf, 0.0
    for a in range(scaled.shape[2]):
        top = max(top, scaled[draw, person, a] * pay[a])
    for a in range(scaled.shape[2]):
        odds[a] = math.exp(scaled[draw, person, a] * pay[a] - top)
        total += odds[a]
    return total


@_compiled
def _log_likelihood(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    scaled: FloatArray,
    factors: FloatArray,
    others: FloatArray,
    value: FloatArray,
    slopes: FloatArray,
) -> None:
    """Walk through the clicks at a cost that does not grow with the pages, as one page's odds change at a time.

    ``factors`` are the exponentials of ``_exponents``. ``clock`` sums, over clicks, the chance that the click was
    no lapse over the total odds. A page's expected clicks are its odds times the clock's advance since it was last
    ``counted``. Its clicks less those expected, each weighted by its pay, are ``paid``: the slope in θ.
    """
    pages = scaled.shape[2]
    work = np.empty((6, pages))
    odds, theta, decay, pay, counted, paid = work[0], work[1], work[2], work[3], work[4], work[5]
    for person in range(scaled.shape[1]):
        first, stop = np.uint64(person_offsets[person]), np.uint64(person_offsets[person + 1])
        for draw in range(scaled.shape[0]):
            lapse, first_pay = others[draw, person, 0], others[draw, person, 1] - 1
            for a in range(pages):
                theta[a], decay[a], paid[a] = scaled[draw, person, a], factors[draw, person, 1, a], 0.0
            product, log_sum, meant, by_views, guess = 1.0, 0.0, 0.0, 0.0, lapse / pages
            for session in range(first, stop):
                total = clock = seen = 0.0
                for a in range(pages):
                    odds[a], pay[a], counted[a] = (
                        factors[draw, person, 0, a],
                        first_pay - earlier[session, a],
                        0.0,
                    )
                    total, seen = total + odds[a], seen + earlier[session, a]
                if seen:
                    total = _fresh_odds(scaled, draw, person, pay, odds)
                event, end = np.uint64(offsets[session]), np.uint64(offsets[session + np.uint64(1)])
                while True:
                    stale = total * 1e-6  # by then subtraction has cost digits
                    while event < end and not (total < stale or product < 1e-250):
                        page, event = np.uint64(clicks[event]), event + np.uint64(1)
                        chosen = odds[page]
                        mixed = (1 - lapse) * chosen + guess * total
                        intended, inverse = (1 - lapse) * chosen / mixed, 1 / total
                        clock += intended * inverse
                        meant += intended
                        surplus = intended - chosen * (clock - counted[page])
                        by_views += theta[page] * surplus
                        paid[page] += pay[page] * surplus
                        odds[page], counted[page] = chosen * decay[page], clock
                        pay[page] -= 1
                        total -= chosen - odds[page]
                        product *= mixed * inverse
                    for a in range(pages):
                        expected = odds[a] * (clock - counted[a])
                        by_views -= theta[a] * expected
                        paid[a], counted[a] = paid[a] - pay[a] * expected, 0.0
                    if event == end:
                        break
                    total, clock = _fresh_odds(scaled, draw, person, pay, odds), 0.0
                    product, log_sum = 1.0, log_sum + math.log(product)
            value[draw, person] = log_sum + math.log(product)
            for a in range(pages):
                slopes[draw, person, a] = paid[a]
            slopes[draw, person, pages] = (1 - lapse) * (offsets[stop] - offsets[first]) - meant
            slopes[draw, person, pages + 1] = by_views


@_compiled
def _probabilities(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    scaled: FloatArray,
    others: FloatArray,
    chances: FloatArray,
) -> None:
    pages = scaled.shape[2]
    odds, pay = np.empty(pages), np.empty(pages)
    for draw in range(scaled.shape[0]):
        for person in range(scaled.shape[1]):
            lapse = others[draw, person, 0]
            for session in range(person_offsets[person], person_offsets[person + 1]):
                total = 0.0
                for a in range(pages):
                    pay[a] = others[draw, person, 1] - 1 - earlier[session, a]
                for event in range(offsets[session], offsets[session + 1]):
                    if total < 1e-4:
                        total = _fresh_odds(scaled, draw, person, pay, odds)
                    factor, page = (1 - lapse) / total, clicks[event]
                    for a in range(pages):
                        chances[draw, event, a] = factor * odds[a] + lapse / pages
                    fall = -odds[page] * math.expm1(-scaled[draw, person, page])
                    odds[page], pay[page], total = odds[page] - fall, pay[page] - 1, total - fall
