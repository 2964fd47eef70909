"""The soft-optimal shopper, who takes each path with a probability in proportion to ``exp(β × its return)``.

A return depends only on the final counts. So, with ``θ = βw`` and ``g(n)`` the product of the *weights*
``exp(θ (M − 1 − views))`` of ``n`` more clicks on a page, the sum over all paths of ``T`` clicks is one coefficient
of a product:

    Z = T! [x^T] Π_a Σ_n g_a(n) x^n / n!

Every order of the same clicks is equally likely, so the chance that a page comes next is its expected share
of the clicks left. Lapses add ``exp(floor)`` to every click's weight (docs/pooled.md, "Maximum entropy").
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel, vector_kernel

_NEGLIGIBLE = 1e-12  # a term this much smaller than its polynomial's largest is dropped


class PathSums(NamedTuple):
    """The logarithm of the total weight of some paths, and expectations over them."""

    value: FloatArray
    """Indexed [...]."""
    slopes: FloatArray
    """Of the value, indexed [..., page + 3]: in each θ, in nothing, in the floor and in M, as ``chain_rule`` takes."""
    further: FloatArray
    """The clicks after the opening, indexed [..., page]."""

    @property
    def policy(self) -> FloatArray:
        """The chance [..., page] that each page comes first after the opening."""
        return np.asarray(self.further / self.further.sum(axis=-1, keepdims=True))


def path_sums(
    theta: FloatArray,
    max_views: Any,
    steps: Any,
    opening: Any = 0,
    floor: Any = -np.inf,
    *,
    ratio: bool = False,
) -> PathSums:
    """Sum over the paths that make the clicks ``opening`` [..., page] in one order, and then ``steps`` more.

    ``theta`` is indexed [..., page]. ``max_views``, ``steps`` and ``floor`` broadcast to [...]. Neither θ nor the steps
    may be negative. With ``ratio``, the sum is divided by that for one step fewer.
    """
    shape, pages = theta.shape[:-1], theta.shape[-1]
    sums = _sum_over_paths(
        np.ascontiguousarray(theta).reshape(-1, pages),
        np.full(shape, max_views - 1, float).ravel(),
        np.full(shape, steps).ravel(),
        np.full(theta.shape, opening, np.int64).reshape(-1, pages),
        np.full(shape, floor).ravel(),
        ratio,
    )
    return PathSums(*(each.reshape(shape + each.shape[1:]) for each in sums))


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
    thetas: FloatArray,
    first_pay: FloatArray,
    steps_left: IntArray,
    opening: IntArray,
    floors: FloatArray,
    ratio: bool,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the fields of ``PathSums`` for each row, by multiplying the polynomials. ``first_pay`` is M − 1.

    The likeliest path is weighed, and the rest are counted by how they differ from it.
    """
    rows, pages = thetas.shape
    values, slopes, further = np.zeros(rows), np.zeros((rows, pages + 3)), np.zeros((rows, pages))
    shape = pages + 1, steps_left.max() + 1
    terms, shares, before, after = np.empty(shape), np.empty(shape), np.empty(shape), np.zeros(shape)
    bounds, pay, gain = np.empty((5, pages + 1), dtype=np.int64), np.empty(pages), np.empty(pages)
    mode, fewest, most, low, high = bounds[0], bounds[1], bounds[2], bounds[3], bounds[4]
    for row in range(rows):
        theta, floor, steps, slope = thetas[row], floors[row], steps_left[row], slopes[row]
        for a in range(pages):
            pay[a] = first_pay[row] - opening[row, a]
        tilt = _likeliest_counts(theta, pay, floor, steps, mode, gain)
        for a in range(0 if ratio else pages):  # its weight cancels in a ratio
            further[row, a], clicks = mode[a], opening[row, a] + mode[a]
            value, meant, slope[a] = _weigh(theta[a], first_pay[row], clicks, floor)
            values[row] += value
            slope[pages + 1] += clicks - meant
            slope[pages + 2] += theta[a] * meant
        if steps == 0:
            continue

        _scaled_terms(theta, pay, floor, steps, tilt, mode, terms, shares, fewest, most)
        # before[a, t] sums over the ways to put t clicks on the pages before a, and after[a, t] over the
        # ways to put the rest on the others. Unsigned indices spare the checks for negative ones.
        value, low[0], high[0], before[0, 0] = math.lgamma(steps + 1), 0, 0, 1.0
        for a in range(pages):
            value -= math.lgamma(mode[a] + 1)
            low[a + 1], high[a + 1] = low[a] + fewest[a], min(high[a] + most[a], steps)
            for t in range(low[a + 1], high[a + 1] + 1):
                before[a + 1, t] = after[a + 1, t] = 0.0
            for n in range(fewest[a], most[a] + 1):
                term = terms[a, n]
                for t in range(low[a], min(high[a], steps - n) + 1):
                    before[a + 1, np.uint64(t + n)] += term * before[a, np.uint64(t)]
        after[pages, steps] = 1 / before[pages, steps]
        if ratio:  # the pass back is linear, so it can take one sum's expectations from the other's
            after[pages, steps - 1] = -1 / before[pages, steps - 1]
            value = tilt + math.log(steps / before[pages, steps - 1])
        values[row] += value + math.log(before[pages, steps])
        for a in range(pages - 1, -1, -1):
            reached = lapses = meant = paid = 0.0  # the first is the chance of at least n views
            for n in range(most[a], fewest[a] - 1, -1):
                term = terms[a, n]
                for t in range(low[a], min(high[a], steps - n) + 1):
                    rest = term * after[a + 1, np.uint64(t + n)]
                    after[a, np.uint64(t)] += rest
                    reached += before[a, np.uint64(t)] * rest
                if n > fewest[a]:
                    more = reached - (n <= mode[a] and not ratio)
                    meant += more * shares[a, n]
                    lapses += more * (1 - shares[a, n])
                    paid += more * shares[a, n] * (pay[a] - n + 1)
            further[row, a] += meant + lapses
            slope[a] += paid
            slope[pages + 1] += lapses
            slope[pages + 2] += theta[a] * meant
    return values, slopes, further
