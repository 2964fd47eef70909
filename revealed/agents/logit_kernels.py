"""The inner loops of a logit model (``agents.logit``).

Person ``i`` has the events from ``bounds[i]`` up to ``bounds[i + 1]``. With draw ``s`` of their taste, event ``t``
goes to option ``a`` in proportion to ``odds[t, a] * boosts[i, a, s]``, times ``g h`` of equation (2) if tastes drift.
``choices`` are ``Choices``. ``boosts`` are C-contiguous, and hold a multiple of ``LANES`` draws in single precision, or
one in double.
"""

from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import log
from revealed.core.simd import LANES, add_up, load, square_root, store

_COUNT, _EXPOSURE, _ROOT, _PLAIN, _DAMPING, _BOOST, _ADJOINT = range(7)
"""The rows of a session filter's state [row, option, draw]: ``N``, ``X``, ``R``, ``g exp(v)``, ``h``, the product of
those two, and the derivative in ``X`` of the later events' log-likelihood."""


@inlined
def _total_odds(odds: Singles, t: int, boosts: Any, s: int) -> Any:
    """Return event ``t``'s total odds under the draws from ``s`` on, of one person's ``boosts``."""
    total = odds[t, 0] * load(boosts, 0, s)
    for a in range(1, odds.shape[1]):
        total += odds[t, a] * load(boosts, a, s)
    return total


@inlined
def _predict(choices: Any, t: int, boosts: Any, state: Any, s: int) -> Any:
    """Work out equation (2) from the ``N`` and ``X`` of ``state``, and return ``1 / Z``."""
    odds, roots, plain = choices.odds, state[_ROOT], state[_PLAIN]
    for a in range(len(boosts)):
        boost, count = load(boosts, a, s), load(state[_COUNT], a, s)
        width = 1 + 2 * boost * load(state[_EXPOSURE], a, s)
        root = square_root(width + count * count)
        store(roots, a, s, root)
        store(plain, a, s, boost * (count + root) / width)
    inverse = 1 / _total_odds(odds, t, plain, s)
    scale = inverse * (choices.drift if choices.sessions[t] >= 0 else 0.0)
    for a in range(len(boosts)):
        damping = load(roots, a, s) / (load(roots, a, s) + odds[t, a] * load(plain, a, s) * scale)
        store(state[_DAMPING], a, s, damping)
        store(state[_BOOST], a, s, damping * load(plain, a, s))
    return inverse


@inlined
def _update(choices: Any, t: int, state: Any, s: int, inverse: Any, change: float) -> None:
    """Add event ``t`` to ``N`` and ``X`` with a ``change`` of ``φ``, or take it off again with ``−φ``."""
    counts, exposures, c = state[_COUNT], state[_EXPOSURE], choices.chosen[t]
    store(counts, c, s, load(counts, c, s) + change)
    for a in range(len(counts)):
        store(exposures, a, s, load(exposures, a, s) + choices.odds[t, a] * (change * inverse))


@inlined
def _filter(choices: Any, i: int, t: int, boosts: Any, state: Any, inverses: Any, row: int) -> None:
    """Take ``state`` through person ``i``'s event ``t``, and write its ``1 / Z`` to ``inverses[row]``."""
    session = choices.sessions[t]
    opens = t == choices.bounds[i] or session != choices.sessions[t - 1]
    for s in range(0, boosts.shape[1], LANES):
        for a in range(len(boosts) * opens):
            zero = 0 * load(boosts, a, s)
            store(state[_COUNT], a, s, zero + choices.starts[session, 0, a])
            store(state[_EXPOSURE], a, s, zero + choices.starts[session, 1, a])
            store(state[_ADJOINT], a, s, zero)
        store(inverses, row, s, _predict(choices, t, boosts, state, s))
        _update(choices, t, state, s, load(inverses, row, s), choices.drift)


@kernel
def log_totals(choices: Any, boosts: Any) -> FloatArray:
    """Sum the log of each event's total odds over its choice's ``g h``, times its repeats; indexed [person, draw]."""
    odds, repeats, bounds = choices.odds, choices.repeats, choices.bounds
    people, options, draws = boosts.shape
    sums, product = np.zeros((people, draws)), np.ones(draws)
    totals, state = np.empty((1, draws), boosts.dtype), np.empty((7, options, draws), boosts.dtype)
    for i in range(people):
        lasting = boosts[i]
        own = state[_BOOST] if choices.drift else lasting
        for t in range(bounds[i], bounds[i + 1]):
            if choices.drift:
                _filter(choices, i, t, lasting, state, totals, 0)
            for s in range(0, draws, LANES):
                total, c = _total_odds(odds, t, own, s), choices.chosen[t]
                store(
                    totals,
                    0,
                    s,
                    total * (load(lasting, c, s) / load(own, c, s)) if choices.drift else total,
                )
            if repeats[t] == 1:
                for s in range(draws):
                    product[s] *= totals[0, s]
            elif repeats[t] > 0:
                for s in range(draws):
                    sums[i, s] += repeats[t] * log(np.float64(totals[0, s]))
            if (bounds[i + 1] - t) % 8 == 1:  # one logarithm for eight events
                for s in range(draws):
                    sums[i, s] += log(product[s])
                    product[s] = 1.0
    return sums


@kernel
def inverse_totals(choices: Any, boosts: Any, inverses: Any) -> None:
    """Divide ``inverses`` [event, draw] by what ``log_totals`` takes the log of."""
    odds, bounds = choices.odds, choices.bounds
    totals, state = np.empty_like(inverses[:1]), np.empty((7, *boosts.shape[1:]), boosts.dtype)
    for i in range(len(boosts)):
        lasting = boosts[i]
        own = state[_BOOST] if choices.drift else lasting
        for t in range(bounds[i], bounds[i + 1]):
            if choices.drift:
                _filter(choices, i, t, lasting, state, totals, 0)
            for s in range(0, boosts.shape[2], LANES):
                total, c = _total_odds(odds, t, own, s), choices.chosen[t]
                store(
                    inverses, t, s, load(inverses, t, s) / (total * (load(lasting, c, s) / load(own, c, s)))
                )


@kernel
def expected_choices(choices: Any, boosts: Any, weights: Any, by_event: bool) -> tuple[Singles, Any]:
    """Sum p(option) times ``weights``: to [event, option], and by repeats to [person, option, draw].

    The weights are indexed [person, draw], or ``by_event`` [event, draw].
    """
    odds, repeats, bounds = choices.odds, choices.repeats, choices.bounds
    chances, tallies = np.zeros_like(odds), np.zeros_like(boosts)
    for i in range(len(boosts)):
        own = boosts[i]
        sums = tallies[i]
        for t in range(bounds[i], bounds[i + 1]):
            for s in range(0, weights.shape[1], LANES):
                scaled = load(weights, t if by_event else i, s) / _total_odds(odds, t, own, s)
                for a in range(odds.shape[1]):
                    part = odds[t, a] * load(own, a, s) * scaled
                    store(sums, a, s, load(sums, a, s) + repeats[t] * part)
                    chances[t, a] += add_up(part)
    return chances, tallies


@kernel
def smooth_choices(choices: Any, boosts: Any, weights: Any, by_event: bool) -> tuple[Any, ...]:
    """Do as ``expected_choices`` does where tastes drift, by differentiating the filter in reverse mode.

    The expected choices are those made less the log-likelihood's gradient, so they draw on the whole session. Also
    returns the weighted sums of the last ``N`` and ``X`` [session, 2, option], and of the derivative in ``log φ``
    [person].
    """
    odds, repeats, bounds, sessions = choices.odds, choices.repeats, choices.bounds, choices.sessions
    (people, options, draws), drift = boosts.shape, choices.drift
    chances, tallies, ends = np.zeros_like(odds), np.zeros_like(boosts), np.zeros_like(choices.starts)
    inverses, by_drift = np.empty((np.diff(bounds).max(), draws), boosts.dtype), np.zeros(people)
    state = np.empty((7, options, draws), boosts.dtype)
    dampings, own, adjoints = state[_DAMPING], state[_BOOST], state[_ADJOINT]
    for i in range(people):
        lasting, sums, first = boosts[i], tallies[i], bounds[i]
        for last in range(bounds[i], bounds[i + 1]):
            _filter(choices, i, last, lasting, state, inverses, last - first)
            if last + 1 < bounds[i + 1] and sessions[last + 1] == sessions[last]:
                continue
            for s in range(0, draws, LANES):
                weight = load(weights, last if by_event else i, s)
                slope = 0 * weight
                for part, a in np.ndindex(2, options):
                    ends[sessions[last], part, a] += add_up(weight * load(state[part], a, s))
                for t in range(last, first - 1, -1):
                    _update(choices, t, state, s, load(inverses, t - first, s), -drift)
                    inverse, c = _predict(choices, t, lasting, state, s), choices.chosen[t]
                    weight = load(weights, t if by_event else i, s)
                    scale = weight / _total_odds(odds, t, own, s)
                    later = drift * inverse * _total_odds(odds, t, adjoints, s)
                    slope += later
                    by_total = later + weight * load(dampings, c, s)  # minus the derivative in log Z
                    for a in range(options):
                        by_total -= odds[t, a] * load(own, a, s) * scale * load(dampings, a, s)
                    for a in range(options):
                        made, plain = weight * (1.0 * (a == c)), load(state[_PLAIN], a, s)
                        per_root = 1 / load(state[_ROOT], a, s)
                        residual = made - odds[t, a] * load(own, a, s) * scale
                        # The derivatives in log g, in log R and in X.
                        by_factor = residual * load(dampings, a, s) - odds[t, a] * plain * inverse * by_total
                        by_root = residual * (1 - load(dampings, a, s))
                        by_exposure = (
                            by_root * load(lasting, a, s) * per_root - by_factor * plain
                        ) * per_root
                        expected, share = made - by_factor, load(state[_COUNT], a, s) * per_root
                        chances[t, a] += add_up(
                            expected - odds[t, a] * (drift * inverse) * load(adjoints, a, s)
                        )
                        expected -= by_exposure * load(state[_EXPOSURE], a, s)
                        store(sums, a, s, load(sums, a, s) + repeats[t] * expected)
                        store(adjoints, a, s, load(adjoints, a, s) + by_exposure)
                        slope += share * (by_factor + by_root * share) - by_root
                by_drift[i] += add_up(slope)
            first = last + 1
    return chances, tallies, ends, by_drift


@kernel
def filter_choices(choices: Any, seen: IntArray, boosts: Any, weights: Any, by_event: bool) -> FloatArray:
    """Predict each event [event, option] past a person's first ``seen``, and only then reweigh the draws by its choice.

    Each row is in proportion to the chances. ``weights`` are as in ``expected_choices``, and they change.
    """
    odds, bounds, draws = choices.odds, choices.bounds, range(0, weights.shape[1], LANES)
    chances, totals = np.zeros(odds.shape), np.empty_like(weights[:1])
    state = np.empty((7, *boosts.shape[1:]), boosts.dtype)
    for i in range(len(boosts)):
        own = state[_BOOST] if choices.drift else boosts[i]
        for t in range(bounds[i], bounds[i + 1]):
            if choices.drift:
                _filter(choices, i, t, boosts[i], state, totals, 0)
            if t < bounds[i] + seen[i]:
                continue
            row, c = t if by_event else i, choices.chosen[t]
            for s in draws:
                store(weights, row, s, load(weights, row, s) / _total_odds(odds, t, own, s))
                for a in range(odds.shape[1]):
                    chances[t, a] += np.float64(odds[t, a]) * add_up(load(weights, row, s) * load(own, a, s))
            for s in draws:
                store(weights, row, s, load(weights, row, s) * load(own, c, s) * (odds[t, c] / chances[t, c]))
    return chances
