"""The soft-optimal shopper, who takes each path with a probability in proportion to ``exp(β × its return)``.

A return depends only on the final counts. So, with ``θ = βw`` and ``g(n)`` the product of the *weights*
``exp(θ (M − 1 − views))`` of ``n`` more clicks on a page, the sum over all paths of ``T`` clicks is one coefficient
of a product:

    Z = T! [x^T] Π_a Σ_n g_a(n) x^n / n!

Every order of the same clicks is equally likely, so the chance that a page comes next is its expected share
of the clicks left. Lapses add ``exp(floor)`` to every click's weight (docs/pooled.md, "Maximum entropy").
"""

import math
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel, vector_kernel
from revealed.envs.shopping.task import ShoppingTask

_NEGLIGIBLE = 1e-12  # a term this much smaller than its polynomial's largest is dropped
_NEWTON_STEPS = 30  # about three are taken


class PathSums(NamedTuple):
    """The logarithm of the total weight of some paths, and expectations over them that are its slopes."""

    value: FloatArray
    """Indexed [...]."""
    views: FloatArray
    """The clicks, indexed [..., page]."""
    meant: FloatArray
    """Those that are no lapse. Times θ, they are the slope in M."""
    paid: FloatArray
    """What those pay at unit weights: the slope in θ."""


def soft_optimal(
    task: ShoppingTask, weights: FloatArray, counts: IntArray, steps_left: IntArray, rationality: FloatArray
) -> FloatArray:
    """Return the probability of each click, indexed [shopper, page].

    ``weights`` and ``counts`` are indexed [shopper, page], ``steps_left`` [shopper] includes this click, and
    ``rationality`` is indexed [shopper, 1].
    """
    views = path_sums(rationality * weights, task.rewards(np.ones_like(weights), counts), steps_left).views
    probabilities: FloatArray = views / views.sum(axis=1, keepdims=True)
    return probabilities


def path_sums(
    scaled: FloatArray,
    next_pay: FloatArray,
    steps: IntArray | int,
    floor: FloatArray | float = -np.inf,
    opening: IntArray | int = 0,
) -> PathSums:
    """Sum over the paths that make the clicks ``opening`` [..., page] in one order, and then ``steps`` [...] more.

    ``scaled`` is ``θ`` [..., page], which must not be negative, and ``next_pay`` is ``M − 1 − views``.
    """
    shape = np.shape(scaled)
    theta, pay, given = (
        np.full(shape, each, dtype).reshape(-1, shape[-1])
        for each, dtype in ((scaled, float), (next_pay, float), (opening, np.int64))
    )
    left, floors = np.full(shape[:-1], steps, np.int64).ravel(), np.full(shape[:-1], floor, float).ravel()
    if (left < 0).any() or (theta < 0).any():
        raise ValueError("The weights, the rationality and the steps left must not be negative.")
    lost = ~(np.isfinite((theta + pay).sum(axis=1)) & (floors < np.inf))
    theta[lost] = pay[lost] = floors[lost] = 0
    value, expected = np.empty(len(theta)), np.empty((3, *theta.shape))
    _sum_over_paths(theta, pay, given, left, floors, value, expected)
    value[lost] = np.nan
    return PathSums(value.reshape(shape[:-1]), *expected.reshape(3, *shape))


@inlined
def _weigh(theta: float, pay: float, clicks: int, floor: float) -> tuple[float, float, float]:
    """Return the log weight of ``clicks`` in a row on one page, how many are meant, and what those pay."""
    if floor == -np.inf:
        paid = clicks * (pay - (clicks - 1) / 2)
        return theta * paid, float(clicks), paid
    value, product, meant, paid = 0.0, 1.0, 0.0, 0.0
    for n in range(clicks):
        gap = theta * (pay - n) - floor
        lesser = math.exp(-abs(gap))
        share = (1.0 if gap > 0 else lesser) / (1 + lesser)
        value, product = value + floor + max(gap, 0.0), product * (1 + lesser)
        meant, paid = meant + share, paid + share * (pay - n)
        if product > 1e250:
            value, product = value + math.log(product), 1.0
    return (value + math.log(product) if clicks else 0.0), meant, paid


@inlined
def _gain(theta: float, pay: float, floor: float, view: int) -> float:
    """Return the logarithm of the ratio of a polynomial's term for this ``view`` to the one before."""
    earned = theta * (pay - view + 1)
    if floor == -np.inf:
        return earned - math.log(view)
    return max(earned, floor) + math.log((1 + math.exp(-abs(earned - floor))) / view)


@kernel
def _likeliest_counts(
    theta: FloatArray, pay: FloatArray, floor: float, steps: int, mode: IntArray, gain: FloatArray
) -> float:
    """Put the likeliest numbers of further views in ``mode``, and return the log gain of the last view."""
    pages, batch, last = len(theta), 0, 0.0
    for a in range(pages):
        mode[a] = 0
    while steps > 0:
        # Each page's gains only fall, and some page is due this many more views: so the best one is.
        if batch != max(steps // pages, 1):
            batch = max(steps // pages, 1)
            for a in range(pages):
                gain[a] = _gain(theta[a], pay[a], floor, mode[a] + batch)
        best = 0
        for a in range(pages):
            if gain[a] > gain[best]:
                best = a
        last = gain[best]
        mode[best] += batch
        steps -= batch
        gain[best] = _gain(theta[best], pay[best], floor, mode[best] + batch)
    return last


@kernel
def _scaled_terms(
    theta: FloatArray,
    pay: FloatArray,
    floor: float,
    steps: int,
    tilt: float,
    mode: IntArray,
    terms: FloatArray,
    shares: FloatArray,
    fewest: IntArray,
    most: IntArray,
) -> None:
    """Put the ``terms`` [page, n] at ``x = exp(−tilt)``, each over that of the ``mode``, where it peaks.

    Nothing can then overflow, and only those from ``fewest`` to ``most`` matter. ``shares`` [page, n] is the chance
    that view n is meant.
    """
    lapse = math.exp(floor - tilt)
    for a in range(len(theta)):
        n = mode[a]
        terms[a, n] = 1.0
        decay, weight = math.exp(-theta[a]), math.exp(theta[a] * (pay[a] - n) - tilt)
        while n < steps and terms[a, n] * (weight + lapse) > _NEGLIGIBLE:
            n += 1
            terms[a, n], shares[a, n] = terms[a, n - 1] * ((weight + lapse) / n), weight / (weight + lapse)
            weight *= decay
        most[a], n = n, mode[a]
        while n:
            weight = math.exp(theta[a] * (pay[a] - n + 1) - tilt)
            terms[a, n - 1], shares[a, n] = terms[a, n] * n / (weight + lapse), weight / (weight + lapse)
            if terms[a, n - 1] <= _NEGLIGIBLE:
                break
            n -= 1
        fewest[a] = n


@vector_kernel
def _sum_over_paths(
    scaled: FloatArray,
    next_pay: FloatArray,
    opening: IntArray,
    steps_left: IntArray,
    floors: FloatArray,
    values: FloatArray,
    expected: FloatArray,
) -> None:
    """Multiply the polynomials. The likeliest path is weighed, and the rest are counted by how they differ."""
    pages = scaled.shape[1]
    shape = pages + 1, steps_left.max() + 1
    terms, shares, before, after = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape)
    bounds, pay, gain = np.empty((5, pages + 1), dtype=np.int64), np.empty(pages), np.empty(pages)
    mode, fewest, most, low, high = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    views, meant, paid = expected[0], expected[1], expected[2]
    for row in range(len(scaled)):
        theta, floor, steps = scaled[row], floors[row], steps_left[row]
        for a in range(pages):
            pay[a] = next_pay[row, a] - opening[row, a]
        tilt = _likeliest_counts(theta, pay, floor, steps, mode, gain)
        values[row] = 0.0
        for a in range(pages):
            views[row, a] = clicks = opening[row, a] + mode[a]
            value, meant[row, a], paid[row, a] = _weigh(theta[a], next_pay[row, a], clicks, floor)
            values[row] += value
        if steps == 0:
            continue

        _scaled_terms(theta, pay, floor, steps, tilt, mode, terms, shares, fewest, most)
        value, least_to_come, most_to_come = math.lgamma(steps + 1), 0, 0
        for a in range(pages):
            value -= math.lgamma(mode[a] + 1)
            least_to_come += fewest[a]
            most_to_come += most[a]

        # before[a, t] sums over the ways to put t clicks on the pages before a, and after[a, t] over the
        # ways to put the rest on the others. Unsigned indices spare the checks for negative ones.
        low[0], high[0], before[0, 0] = 0, 0, 1.0
        for a in range(pages):
            least_to_come -= fewest[a]
            most_to_come -= most[a]
            low[a + 1] = max(low[a] + fewest[a], steps - most_to_come)
            high[a + 1] = min(high[a] + most[a], steps - least_to_come)
            for t in range(low[a + 1], high[a + 1] + 1):
                before[a + 1, t] = 0.0
            for n in range(fewest[a], most[a] + 1):
                term = terms[a, n]
                for t in range(max(low[a], low[a + 1] - n), min(high[a], high[a + 1] - n) + 1):
                    before[a + 1, np.uint64(t + n)] += term * before[a, np.uint64(t)]
        values[row] += value + math.log(before[pages, steps])
        after[pages, steps] = 1 / before[pages, steps]
        for a in range(pages - 1, -1, -1):
            for t in range(low[a], high[a] + 1):
                after[a, t] = 0.0
            reached = 0.0  # the chance of at least n views
            for n in range(most[a], fewest[a] - 1, -1):
                term = terms[a, n]
                for t in range(max(low[a], low[a + 1] - n), min(high[a], high[a + 1] - n) + 1):
                    rest = term * after[a + 1, np.uint64(t + n)]
                    after[a, np.uint64(t)] += rest
                    reached += before[a, np.uint64(t)] * rest
                if n > fewest[a]:
                    more = reached - (n <= mode[a])
                    views[row, a] += more
                    meant[row, a] += more * shares[a, n]
                    paid[row, a] += more * shares[a, n] * (pay[a] - n + 1)


@kernel
def last_click(scaled: FloatArray, first_pay: FloatArray, lengths: IntArray) -> FloatArray:
    """Return the log weight of a plan's last click, and its slopes in θ and in M, indexed [row, 2 + page].

    That is ``log Z(T) / Z(T − 1)`` in the saddle-point approximation, ``log (T − ½) / x``. At this ``x`` the pages'
    counts, taken as independent and in proportion to their terms, have a mean total of ``T − ½``.
    """
    pages = scaled.shape[1]
    terms, shares = np.empty((pages, lengths.max() + 1)), np.empty((pages, lengths.max() + 1))
    bounds, pay, gain = np.empty((3, pages), dtype=np.int64), np.empty(pages), np.empty(pages)
    mode, fewest, most, found = bounds[0], bounds[1], bounds[2], np.empty((len(scaled), pages + 2))
    for row in range(len(scaled)):
        theta, steps, shift = scaled[row], lengths[row], 0.0
        for a in range(pages):
            pay[a] = first_pay[row]
        tilt = _likeliest_counts(theta, pay, -np.inf, steps, mode, gain)
        _scaled_terms(theta, pay, -np.inf, steps, tilt, mode, terms, shares, fewest, most)
        for _ in range(_NEWTON_STEPS):
            x, excess, spread, by_views = math.exp(shift), 0.5 - steps, 0.0, 0.0
            for a in range(pages):
                power, total, first, second, third = 1.0, 0.0, 0.0, 0.0, 0.0
                for n in range(fewest[a], most[a] + 1):
                    term, power, d = terms[a, n] * power, power * x, float(n - mode[a])
                    total, first = total + term, first + term * d
                    second, third = second + term * d * d, third + term * d * d * d
                mean = first / total
                variance = second / total - mean * mean
                excess, spread = excess + mode[a] + mean, spread + variance
                found[row, a + 1] = (pay[a] - mode[a] + 0.5) * variance - (third - mean * second) / total / 2
                by_views += theta[a] * variance
            shift -= min(max(excess / spread, -0.5), 0.5)
            if not abs(excess) > 1e-5:
                break
        found[row, 0], found[row, pages + 1] = math.log(steps - 0.5) + tilt - shift, by_views
        for column in range(1, pages + 2):
            found[row, column] /= spread
    return found
