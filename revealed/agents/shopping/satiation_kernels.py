"""The compiled likelihood of ``satiation.py``.

Arrays are indexed [row, lane], and loops are short, so that they vectorise. A lane is one draw of one person.
Draws of the same person meet the same clicks, so they lie side by side and walk through them together.
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel, spliced
from revealed.core.elementary import exp, log, softplus
from revealed.core.simd import any_below, store, vectors

LEAST_LAPSE = 1e-12
"""No click is ever quite impossible, so that log-likelihoods stay finite."""

_DRAWS = 4
_HEADROOM = 300.0  # the log of the largest odds at a fresh start
_FAINT = 1e-100  # the least total odds before the next
_STALE = 1e-4  # a running total that has fallen to this share of itself has lost digits, and is summed again
_load, _full = vectors(_DRAWS)


class Scaled(NamedTuple):
    """What people's positions come to."""

    theta: FloatArray
    growth: FloatArray
    """The slope of log g in its position. These two are indexed [page, lane], and the rest [lane]."""
    top: FloatArray
    """The largest θ."""
    lapse: FloatArray
    max_views: FloatArray
    free: FloatArray
    """The part of β that its limit leaves free."""


@spliced
def scale(positions: FloatArray, pages: int, given_views: float, sharpest: float) -> Scaled:
    """Take ``positions`` [parameter, lane] as ``ClickModel.limited`` does. ``given_views`` is M, or 0 to fit it."""
    lanes = positions.shape[1]
    theta, growth = np.empty((pages, lanes)), np.empty((pages, lanes))
    total, top, lapse = np.zeros(lanes), np.zeros(lanes), np.empty(lanes)
    max_views, free, factor = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for a in range(pages):
        for lane in range(lanes):
            root, sigmoid = softplus(positions[a, lane])
            theta[a, lane], growth[a, lane] = root * root, 2 * sigmoid / root
        for lane in range(lanes):
            total[lane] += theta[a, lane]
            top[lane] = max(top[lane], theta[a, lane])
    for lane in range(lanes):
        max_views[lane] = given_views or max(exp(min(positions[len(positions) - 1, lane], 14.0)), 0.01)
    for lane in range(lanes):
        lapse[lane] = max(softplus(positions[pages + 1, lane])[1], LEAST_LAPSE)
    for lane in range(lanes):
        factor[lane] = pages * exp(min(max(positions[pages, lane], -46.0), 46.0)) / total[lane]
    for lane in range(lanes):
        free[lane] = 1 / (1 + np.square(factor[lane] * top[lane] / sharpest))
        factor[lane] *= math.sqrt(free[lane]) / max_views[lane]
    for a in range(pages):
        for lane in range(lanes):
            theta[a, lane] *= factor[lane]
    return Scaled(theta, growth, top * factor, lapse, max_views, free)


@spliced
def chain_rule(scaled: Scaled, slopes: FloatArray) -> None:
    """Turn ``slopes`` in θ, in nothing, in the lapse's log odds and in M into slopes in the positions, in place."""
    theta, growth, top, _, max_views, free = scaled
    pages, lanes = theta.shape
    total, by_scale, tops = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    for a in range(pages):
        for lane in range(lanes):
            total[lane] += theta[a, lane]
            by_scale[lane] += theta[a, lane] * slopes[a, lane]
            tops[lane] += theta[a, lane] == top[lane]
    mean, by_top = free * by_scale / total, (1 - free) * by_scale / tops
    for a in range(pages):
        for lane in range(lanes):
            by_log = theta[a, lane] * (slopes[a, lane] - mean[lane])
            slopes[a, lane] = (by_log - (theta[a, lane] == top[lane]) * by_top[lane]) * growth[a, lane]
    for lane in range(lanes):
        slopes[pages, lane] = free[lane] * by_scale[lane]
        slopes[pages + 2, lane] = max_views[lane] * slopes[pages + 2, lane] - by_scale[lane]


@kernel
def log_likelihood(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    given_views: float,
    sharpest: float,
    positions: FloatArray,
    chances: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the log-likelihood [draw, person] and its gradient, at ``positions`` [draw, person, parameter].

    ``earlier`` [session, page] are the views with which each session starts. Unless ``chances`` [draw, event, page]
    is empty, it is filled with the policy.
    """
    (draws, people, size), pages = positions.shape, earlier.shape[1]
    value, gradient = np.empty((draws, people)), np.empty(positions.shape)
    lanes, slopes = np.zeros((size, _DRAWS * people)), np.empty((pages + 3, _DRAWS * people))
    for first in range(0, draws, _DRAWS):
        width = min(_DRAWS, draws - first)
        for person in range(people):
            for draw in range(width):
                for k in range(size):
                    lanes[k, _DRAWS * person + draw] = positions[first + draw, person, k]
        scaled = scale(lanes, pages, given_views, sharpest)
        found = _walk(
            clicks, offsets, person_offsets, earlier, scaled, slopes, chances[first : first + width]
        )
        chain_rule(scaled, slopes)
        for person in range(people):
            for draw in range(width):
                value[first + draw, person] = found[_DRAWS * person + draw]
                for k in range(size):
                    gradient[first + draw, person, k] = slopes[k, _DRAWS * person + draw]
    return value, gradient


@inlined
def _fresh_odds(scaled: Scaled, at: int, views: FloatArray, odds: FloatArray) -> None:
    """Put ``exp(θ (M − 1 − views))`` in ``odds`` [page, draw], with each draw's largest at ``exp(_HEADROOM)``."""
    for draw in range(_DRAWS):
        top = -np.inf
        for a in range(len(views)):
            odds[a, draw] = scaled.theta[a, at + draw] * (scaled.max_views[at + draw] - 1 - views[a])
            top = max(top, odds[a, draw])
        for a in range(len(views)):
            gap = odds[a, draw] - top
            odds[a, draw] = exp(_HEADROOM + (gap if gap < 0 else 0.0))  # never all 0, even for a NaN


@spliced
def _walk(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    scaled: Scaled,
    slopes: FloatArray,
    chances: FloatArray,
) -> FloatArray:
    """Return each lane's log-likelihood, and give the ``slopes`` that ``chain_rule`` takes.

    A click changes one page's odds, so its cost does not grow with the pages. ``clock`` sums the chance that a click
    was no lapse over the total odds. A page's expected clicks are its odds times the clock's advance while they last,
    and the slope in its θ is its clicks less those expected, each weighted by what it pays. Before the odds can
    underflow, these accounts are settled and the odds start afresh.
    """
    theta = scaled.theta
    pages, lanes = theta.shape
    first_odds, decay = np.empty(theta.shape), np.empty(theta.shape)
    for a in range(pages):
        for lane in range(lanes):
            pay = scaled.max_views[lane] - 1
            first_odds[a, lane] = exp(theta[a, lane] * pay - scaled.top[lane] * max(pay, 0.0) + _HEADROOM)
        for lane in range(lanes):
            decay[a, lane] = np.square(exp(-theta[a, lane] / 2))
    lapse, max_views = scaled.lapse.reshape(1, -1), scaled.max_views.reshape(1, -1)
    value, products = np.zeros(lanes), np.empty((1, lanes))
    views, odds, policy = np.empty(pages), np.empty((pages, _DRAWS)), np.empty((pages, _DRAWS))
    for person in range(len(person_offsets) - 1):
        at = _DRAWS * person
        for a in range(pages):
            store(slopes, a, at, _full(0.0))
        kept = 1 - _load(lapse, 0, at)
        guess = _load(lapse, 0, at) / pages
        first_pay = _load(max_views, 0, at) - 1
        product, by_lapse, by_views = _full(1.0), _full(0.0), _full(0.0)
        for session in range(person_offsets[person], person_offsets[person + 1]):
            event, end, fresh = offsets[session], offsets[session + 1], False
            for a in range(pages):
                views[a] = earlier[np.uint64(session), a]
                fresh |= views[a] > 0
                store(odds, a, 0, _load(first_odds, a, at))
            while event < end:
                if fresh:
                    _fresh_odds(scaled, at, views, odds)
                clock, total, stale, fresh = _full(0.0), _full(0.0), _full(1.0), True
                while event < end:
                    if any_below(total, stale):
                        total = _full(0.0)
                        for a in range(pages):
                            total += _load(odds, a, 0)
                        if any_below(total, _FAINT):
                            break
                        stale = _STALE * total
                    page, inverse = np.uint64(clicks[np.uint64(event)]), 1 / total
                    if len(chances):
                        for a in range(pages):
                            store(policy, a, 0, kept * inverse * _load(odds, a, 0) + guess)
                        for draw in range(len(chances)):
                            for a in range(pages):
                                chances[draw, np.uint64(event), a] = policy[a, draw]
                    chosen = _load(odds, page, 0)
                    after, meant = chosen * _load(decay, page, at), kept * chosen * inverse
                    intended = meant / (meant + guess)
                    clock += intended * inverse
                    surplus = intended - clock * (chosen - after)
                    paid = (first_pay - views[page]) * surplus - clock * after
                    store(slopes, page, at, _load(slopes, page, at) + paid)
                    store(odds, page, 0, after)
                    total -= chosen - after
                    views[page] += 1
                    event += 1
                    by_views += _load(theta, page, at) * surplus
                    by_lapse += kept - intended
                    product *= meant + guess
                    if any_below(product, 1e-250):
                        store(products, 0, at, product)
                        for lane in range(at, at + _DRAWS):
                            value[lane] += log(products[0, lane])
                        product = _full(1.0)
                for a in range(pages):
                    expected = clock * _load(odds, a, 0)
                    store(slopes, a, at, _load(slopes, a, at) - (first_pay - views[a]) * expected)
                    by_views -= _load(theta, a, at) * expected
        store(products, 0, at, product)
        store(slopes, pages + 1, at, by_lapse)
        store(slopes, pages + 2, at, by_views)
    for lane in range(lanes):
        value[lane] += log(products[0, lane])
    return value
