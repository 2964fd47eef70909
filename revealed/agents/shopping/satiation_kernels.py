"""The compiled likelihood of ``satiation.py``.

Arrays are indexed [row, lane], so that loops vectorise. A lane is one draw of one person. Draws of the same person
meet the same clicks, so they lie side by side and walk through them together.
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import exp, log, softplus
from revealed.core.simd import any_below, store, vectors

LEAST_LAPSE = 1e-12
"""No click is ever quite impossible, so that log-likelihoods stay finite."""

_DRAWS = 4
_PEOPLE = 64  # at a time, so that their arrays stay in the processor's cache
_STRETCH = 256  # the most clicks between two fresh starts
_HEADROOM, _FAINT = (
    300.0,
    1e-100,
)  # the log of the largest odds at a fresh start, and the least total after it
_load, _full = vectors(_DRAWS)


class Scaled(NamedTuple):
    """What people's scores come to."""

    theta: FloatArray
    growth: FloatArray
    """The slope of log g in its score. These two are indexed [page, lane], and the rest [lane]."""
    top: FloatArray
    """The largest θ."""
    lapse: FloatArray
    max_views: FloatArray
    free: FloatArray
    """The part of β that its limit leaves free."""


@kernel
def scale(scores: FloatArray, pages: int, given_views: float, sharpest: float) -> Scaled:
    """Take ``scores`` [parameter, lane]. The limit on β is approached as ``β⁻² + limit⁻²``."""
    lanes = scores.shape[1]
    theta, growth = np.empty((pages, lanes)), np.empty((pages, lanes))
    total, top, lapse = np.zeros(lanes), np.zeros(lanes), np.empty(lanes)
    max_views, free, factor = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    for a in range(pages):
        for lane in range(lanes):
            root, sigmoid = softplus(scores[a, lane])
            theta[a, lane], growth[a, lane] = root * root, 2 * sigmoid / root
        for lane in range(lanes):
            total[lane] += theta[a, lane]
            top[lane] = max(top[lane], theta[a, lane])
    last = len(scores) - 1
    for lane in range(lanes):
        max_views[lane] = given_views or max(exp(min(scores[last, lane], 14.0)), 0.01)
    for lane in range(lanes):
        lapse[lane] = max(softplus(scores[pages + 1, lane])[1], LEAST_LAPSE)
    for lane in range(lanes):
        factor[lane] = pages * exp(min(max(scores[pages, lane], -46.0), 46.0)) / total[lane]
    for lane in range(lanes):
        free[lane] = 1 / (1 + np.square(factor[lane] * top[lane] / sharpest))
        factor[lane] *= math.sqrt(free[lane]) / max_views[lane]
        top[lane] *= factor[lane]
    for a in range(pages):
        for lane in range(lanes):
            theta[a, lane] *= factor[lane]
    return Scaled(theta, growth, top, lapse, max_views, free)


@kernel
def chain_rule(scaled: Scaled, slopes: FloatArray) -> None:
    """Turn ``slopes`` in θ, in nothing, in the lapse's log odds and in M into slopes in the scores, in place."""
    theta, growth, top, _, max_views, free = scaled
    pages, lanes = theta.shape
    total, by_scale, tops = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    for a in range(pages):
        for lane in range(lanes):
            total[lane] += theta[a, lane]
            by_scale[lane] += theta[a, lane] * slopes[a, lane]
            tops[lane] += theta[a, lane] == top[lane]
    mean, by_top = total, tops
    for lane in range(lanes):
        mean[lane] = free[lane] * by_scale[lane] / total[lane]
        by_top[lane] = (1 - free[lane]) * by_scale[lane] / tops[lane]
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
    scores: FloatArray,
    value: FloatArray,
    gradient: FloatArray,
) -> None:
    """Fill ``value`` and ``gradient`` at ``scores`` [draw, person, parameter]."""
    (draws, people, size), pages = scores.shape, earlier.shape[1]
    stride = min(draws, _DRAWS)
    for first in range(0, people, _PEOPLE):
        count = min(_PEOPLE, people - first)
        lanes = (stride * (count - 1) + _DRAWS + 15) // 16 * 16  # whole vectors
        own, slopes = np.zeros((size, lanes)), np.zeros((pages + 3, lanes))
        for start in range(0, draws, _DRAWS):
            width = min(_DRAWS, draws - start)
            for draw in range(width):
                for person in range(count):
                    given, lane = scores[start + draw, first + person], np.uint64(stride * person + draw)
                    for k in range(size):
                        own[k, lane] = given[k]
            scaled = scale(own, pages, given_views, sharpest)
            found = _walk(
                clicks, offsets, person_offsets[first : first + count + 1], earlier, scaled, stride, slopes
            )
            chain_rule(scaled, slopes)
            for draw in range(width):
                for person in range(count):
                    wanted, lane = gradient[start + draw, first + person], np.uint64(stride * person + draw)
                    value[start + draw, first + person] = found[lane]
                    for k in range(size):
                        wanted[k] = slopes[k, lane]


@inlined
def _fresh_odds(scaled: Scaled, lane: int, views: FloatArray, odds: FloatArray, column: int) -> float:
    """Put ``exp(θ (M − 1 − views))`` in a column of ``odds``, with the largest at ``exp(_HEADROOM)``.

    Return their total.
    """
    top, total = -np.inf, 0.0
    for a in range(len(views)):
        odds[a, column] = scaled.theta[a, lane] * (scaled.max_views[lane] - 1 - views[a])
        top = max(top, odds[a, column])
    for a in range(len(views)):
        odds[a, column] = exp(odds[a, column] - top + _HEADROOM)
        total += odds[a, column]
    return total


@kernel
def _walk(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    scaled: Scaled,
    stride: int,
    slopes: FloatArray,
) -> FloatArray:
    """Return each lane's log-likelihood, and give the ``slopes`` that ``chain_rule`` takes.

    A click changes one page's odds, so its cost does not grow with the pages. Each stretch of clicks takes three
    passes. The first finds the chosen pages' odds. The second adds up the total odds from the end, where they are
    least, so that no digits cancel. In the third, ``clock`` sums the chance that a click was no lapse over that total.
    A page's expected clicks are its odds times the clock's advance while they last, and the slope in its θ is its
    clicks less those expected, each weighted by what it pays.
    """
    theta = scaled.theta
    pages, lanes = theta.shape
    first_odds, decay, rows = np.empty(theta.shape), np.empty(theta.shape), np.ones((3, lanes))
    for lane in range(lanes):
        rows[0, lane], rows[1, lane] = scaled.lapse[lane], scaled.max_views[lane] - 1
    for a in range(pages):
        for lane in range(lanes):
            shift = scaled.top[lane] * max(rows[1, lane], 0.0) - _HEADROOM
            first_odds[a, lane] = exp(theta[a, lane] * rows[1, lane] - shift)
        for lane in range(lanes):
            decay[a, lane] = np.square(exp(-theta[a, lane] / 2))
    value, views = np.zeros(lanes), np.empty(pages)
    odds, trail = np.empty((pages, _DRAWS)), np.empty((_STRETCH, 3 * _DRAWS))
    for person in range(len(person_offsets) - 1):
        at = (
            stride * person
        )  # with fewer draws than a vector holds, it spills into lanes that the next person resets
        for a in range(pages):
            store(slopes, a, at, _full(0.0))
        kept, guess, first_pay = 1 - _load(rows, 0, at), _load(rows, 0, at) / pages, _load(rows, 1, at)
        product, by_lapse, by_views = _full(1.0), _full(0.0), _full(0.0)
        for session in range(person_offsets[person], person_offsets[person + 1]):
            event, end, reach, fresh = offsets[session], offsets[session + 1], _STRETCH, False
            for a in range(pages):
                views[a] = earlier[np.uint64(session), a]
                fresh |= views[a] > 0
                store(odds, a, 0, _load(first_odds, a, at))
            while event < end:
                length = min(reach, end - event)
                for draw in range(_DRAWS * fresh):
                    _fresh_odds(scaled, at + draw, views, odds, draw)
                for step in range(length):
                    page = clicks[np.uint64(event + step)]
                    chosen = _load(odds, page, 0)
                    after = chosen * _load(decay, page, at)
                    store(odds, page, 0, after)
                    store(trail, step, 0, chosen)
                    store(trail, step, _DRAWS, after)
                total = _full(0.0)
                for a in range(pages):
                    total += _load(odds, a, 0)
                if any_below(total, _FAINT) and (length > 1 or not fresh):
                    reach, fresh = (length + 1) // 2, True
                    continue
                for step in range(length - 1, -1, -1):
                    total += _load(trail, step, 0) - _load(trail, step, _DRAWS)
                    store(trail, step, 2 * _DRAWS, total)
                clock = _full(0.0)
                for step in range(length):
                    page = clicks[np.uint64(event + step)]
                    chosen, after = _load(trail, step, 0), _load(trail, step, _DRAWS)
                    inverse = 1 / _load(trail, step, 2 * _DRAWS)
                    meant = kept * chosen * inverse
                    intended = meant / (meant + guess)
                    clock += intended * inverse
                    surplus = intended - clock * (chosen - after)
                    paid = (first_pay - views[np.uint64(page)]) * surplus - clock * after
                    store(slopes, page, at, _load(slopes, page, at) + paid)
                    views[np.uint64(page)] += 1
                    by_views += _load(theta, page, at) * surplus
                    by_lapse += kept - intended
                    product *= meant + guess
                    if any_below(product, 1e-250):
                        store(rows, 2, at, product)
                        for lane in range(at, at + stride):
                            value[lane] += log(rows[2, lane])
                        product = _full(1.0)
                for a in range(pages):
                    expected = clock * _load(odds, a, 0)
                    store(slopes, a, at, _load(slopes, a, at) - (first_pay - views[a]) * expected)
                    by_views -= _load(theta, a, at) * expected
                event, fresh = event + length, True
        store(rows, 2, at, product)
        store(slopes, pages + 1, at, by_lapse)
        store(slopes, pages + 2, at, by_views)
    for lane in range(lanes):
        value[lane] += log(rows[2, lane])
    return value


@kernel
def probabilities(
    clicks: IntArray,
    offsets: IntArray,
    person_offsets: IntArray,
    earlier: FloatArray,
    scaled: Scaled,
    chances: FloatArray,
) -> None:
    """Fill ``chances`` [draw, event, page]. Here the lanes are ordered by draw, and then by person."""
    people, pages = len(person_offsets) - 1, earlier.shape[1]
    odds, decay, views = np.empty((pages, 1)), np.empty(pages), np.empty(pages)
    for draw in range(len(chances)):
        for person in range(people):
            lane = draw * people + person
            lapse = scaled.lapse[lane]
            for a in range(pages):
                decay[a] = math.exp(-scaled.theta[a, lane])
            for session in range(person_offsets[person], person_offsets[person + 1]):
                total = stale = 0.0
                for a in range(pages):
                    views[a] = earlier[session, a]
                for event in range(np.uint64(offsets[session]), np.uint64(offsets[session + 1])):
                    if total <= stale:
                        total = _fresh_odds(scaled, lane, views, odds, 0)
                        stale = 1e-4 * total  # by then subtraction has cost digits
                    factor, page = (1 - lapse) / total, np.uint64(clicks[event])
                    for a in range(pages):
                        chances[draw, event, a] = factor * odds[a, 0] + lapse / pages
                    total -= odds[page, 0] * (1 - decay[page])
                    odds[page, 0] *= decay[page]
                    views[page] += 1
