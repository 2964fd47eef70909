"""The reversal filter's log-likelihood with its exact gradient: a speed-up, which a test holds equal to the learner.

Rationality and the believed rates form a curved ridge, which a sampler follows far sooner with a gradient. People
go through their trials side by side, each in a *lane*, so that the processor takes several in one instruction. That
is several times as fast as dual numbers.
"""

import math

import numpy as np

from revealed.agents.belief.batch import Batch
from revealed.agents.belief.kernel import FLOOR
from revealed.agents.model import Likelihood
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.core.elementary import exp

_LANES, _VECTOR = 32, 8
"""The most people in a block, whose number is rounded up to whole vectors."""
_PAID, _ARM, _PLAYED, _FIRST = 1, 2, 4, 8
"""The bits of a trial's code. ``_FIRST`` starts a session."""

# The rows of the state. ``BY_X`` is the belief's slope in x, and ``IN_X`` sums the likelihood's.
HIGH, LOW, SWITCH, GAIN, STICKINESS, LAPSE, BELIEF, LAST, BY_HIGH, BY_LOW, BY_SWITCH = range(11)
IN_HIGH, IN_LOW, IN_SWITCH, IN_GAIN, IN_STICKINESS, IN_LAPSE, PRODUCT, TOTAL, _ROWS = range(11, 20)


def reversal_likelihood(learner: object, batch: Batch, values: object) -> Likelihood:
    """Return the likelihood of runs that all start afresh. People of like length share a block."""
    choices, bounds, blocks = batch.choices, batch.offsets[batch.person_offsets], []
    codes = (choices >= 0) * (_PLAYED + _ARM * choices + _PAID * batch.observations)
    codes[batch.offsets[:-1]] += _FIRST
    for people in np.split(np.argsort(-np.diff(bounds)), range(_LANES, len(bounds) - 1, _LANES)):
        sizes = bounds[people + 1] - bounds[people]
        steps = np.arange(sizes.max(initial=0))
        widths = -(-np.searchsorted(-sizes, -steps) // _VECTOR) * _VECTOR
        starts, packed = np.append(0, widths.cumsum()), np.zeros(widths.sum(), np.uint8)
        for lane, person in enumerate(people):
            packed[starts[: sizes[lane]] + lane] = codes[bounds[person] :][: sizes[lane]]
        blocks.append((people, packed, starts))

    def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
        totals, slopes = np.empty(positions.shape[:2]), np.empty(positions.shape)
        positions = np.require(positions, float, ["C", "W"])
        for block in blocks:
            _play_block(positions, *block, totals, slopes)
        return totals, slopes

    return likelihood


@kernel
def _play_block(
    positions: FloatArray,
    people: IntArray,
    codes: np.ndarray,
    starts: IntArray,
    totals: FloatArray,
    slopes: FloatArray,
) -> None:
    """Write the ``totals`` and ``slopes`` of ``people``. Step t has the ``codes`` from ``starts[t]`` on."""
    state = np.empty((_ROWS, _LANES))
    for draw in range(len(positions)):
        state[:] = 0
        state[PRODUCT] = 1
        for lane, person in enumerate(people):
            own, mine = positions[draw, person], state[:, lane]
            mine[HIGH], mine[LOW], mine[SWITCH] = _rate(own[0]), _rate(own[1]), _rate(own[2])
            mine[GAIN] = math.exp(min(own[3], 100.0)) * (mine[HIGH] - mine[LOW])
            mine[STICKINESS], mine[LAPSE] = own[4], _rate(own[5])
        for step in range(len(starts) - 1):
            first = np.uint64(starts[step])
            for each in range(np.uint64(min(starts[step + 1] - starts[step], _LANES))):
                _trial(state, each, codes[first + each])
            for lane in range(len(people) if step % 8 == 7 else 0):
                if state[PRODUCT, lane] < 1e-80:  # eight more choices could make it underflow
                    state[TOTAL, lane] += math.log(state[PRODUCT, lane])
                    state[PRODUCT, lane] = 1
        for lane, person in enumerate(people):
            mine, out = state[:, lane], slopes[draw, person]
            totals[draw, person] = mine[TOTAL] + math.log(mine[PRODUCT])
            by_rates = math.exp(min(positions[draw, person, 3], 100.0)) * mine[IN_GAIN]
            out[0] = 2 * mine[GAIN] * mine[IN_HIGH] + by_rates * mine[HIGH] * (1 - mine[HIGH])
            out[1] = 2 * mine[GAIN] * mine[IN_LOW] - by_rates * mine[LOW] * (1 - mine[LOW])
            out[2], out[3] = 2 * mine[GAIN] * mine[IN_SWITCH], mine[GAIN] * mine[IN_GAIN]
            out[4], out[5] = mine[IN_STICKINESS], mine[IN_LAPSE] * mine[LAPSE] * (1 - mine[LAPSE])


@inlined
def _trial(state: FloatArray, lane: int, code: int) -> None:
    """Score one choice and update the belief, with its slopes. Branches would keep lanes apart, so flags multiply."""
    high, low, switch, lapse = state[HIGH, lane], state[LOW, lane], state[SWITCH, lane], state[LAPSE, lane]
    played, kept, paid = 1.0 * (code & _PLAYED > 0), 1.0 * (code & _FIRST == 0), 1.0 * (code & _PAID)
    arm_one = 1.0 * (code & _ARM > 0)
    arm_zero = played - arm_one
    side, last = arm_one - arm_zero, kept * state[LAST, lane]
    belief = kept * state[BELIEF, lane] + (1 - kept) / 2
    by_high, by_low = kept * state[BY_HIGH, lane], kept * state[BY_LOW, lane]
    by_switch = kept * state[BY_SWITCH, lane]

    lead = side * (state[GAIN, lane] * (2 * belief - 1) + state[STICKINESS, lane] * last)
    against = exp(min(max(-lead, FLOOR), -FLOOR))
    meant = 1 / (1 + against)
    chance = (1 - lapse) * meant + lapse / 2
    inverse = 1 / chance
    error = side * (1 - lapse) * against * meant * meant * inverse
    state[PRODUCT, lane] *= chance * (2 - played)  # a missed trial has no lead, and so a chance of a half
    state[IN_HIGH, lane] += error * by_high
    state[IN_LOW, lane] += error * by_low
    state[IN_SWITCH, lane] += error * by_switch
    state[IN_GAIN, lane] += error * (2 * belief - 1)
    state[IN_STICKINESS, lane] += error * last
    state[IN_LAPSE, lane] += (0.5 - meant) * inverse

    if_better, if_worse = 1 - paid + (2 * paid - 1) * high, 1 - paid + (2 * paid - 1) * low
    if_one = arm_one * if_better + arm_zero * if_worse + (1 - played)
    if_zero = arm_zero * if_better + arm_one * if_worse + (1 - played)
    scale = 1 / (belief * if_one + (1 - belief) * if_zero)
    updated, doubt = belief * if_one * scale, side * belief * (1 - belief)
    carried = (1 - 2 * switch) * if_one * if_zero * scale * scale
    state[BY_HIGH, lane] = carried * (by_high + doubt * (paid - high))
    state[BY_LOW, lane] = carried * (by_low - doubt * (paid - low))
    state[BY_SWITCH, lane] = carried * by_switch + (1 - 2 * updated) * switch * (1 - switch)
    state[BELIEF, lane], state[LAST, lane] = switch + (1 - 2 * switch) * updated, side + (1 - played) * last


@inlined
def _rate(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -20.0), 20.0)))
