"""The one kernel that plays a learner's methods through a log, on floats or on dual numbers.

It writes preferences into a short buffer, and turns a whole buffer into probabilities at once, where the processor
can take several trials in each instruction.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.belief.batch import NO_WORDS, RESUME, START, Batch
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import assign, compiler, kernel
from revealed.core.duals import WIDTH, chain, value, viewed
from revealed.core.elementary import exp

_BUFFER = 128
FLOOR = -60.0
"""A preference this far below the best counts as no lower, so that no choice makes a log impossible."""
_FLOORED = math.exp(FLOOR + 1e-9)
_UNKNOWN = int(np.float64(np.nan).view(np.int64))
_scoring = compiler(cached=True, fastmath={"contract"}, _nrt=False)
"""For kernels that allocate nothing. Counting references to the buffer's rows would take a tenth of the time."""


class Outputs(NamedTuple):
    """Where to write more than the likelihood. An empty array is left alone."""

    chances: FloatArray = np.empty((0, 0, 0))
    """[draw, event, action]"""
    before: IntArray = NO_WORDS
    after: IntArray = NO_WORDS
    """The memory as each choice is made, and after its outcome, under the last draw [event, word]."""
    final: IntArray = NO_WORDS
    """[run, word]"""


_UNSET: list[Any] = [None] * 7
# In each learner's own copy of ``play``, these names stand for its compiled methods, for ``score`` or ``score_duals``,
# for Numba's types of its record and its numbers, and for constants. So many rows of the buffer have derivatives.
prepare, start, choose, update, miss, scored = _UNSET[:6]
AGENT, NUMBER, DUAL_ROWS, ACTIONS, BEFORE, INPUTS, CACHED = _UNSET


def play(records: np.ndarray, numbers: FloatArray, batch: Batch, outputs: Outputs) -> FloatArray:
    """Return the log-likelihood [draw, person] at the values [draw, row, parameter] that are in ``numbers``.

    ``records`` are the bytes of ``Layout.template``: one to work in, or one for each person, which then stay prepared
    between calls. In the last axis of ``numbers`` and of the result, a dual takes up several floats.
    """
    person_offsets, offsets, rows, origins = batch[:4]
    choices, observations, pay, inputs, closed, memories, cached = batch[4:]
    chances, before, after, final = outputs
    agents, values = viewed(records, AGENT), viewed(numbers, NUMBER)
    totals = np.zeros((len(values), len(person_offsets) - 1), NUMBER)
    buffer, kept = np.empty((ACTIONS + 5, _BUFFER)), np.empty(len(agents[0].memory_words), np.int64)
    duals = np.empty((DUAL_ROWS, _BUFFER), NUMBER)
    for person in range(totals.shape[1]):
        agent = agents[person % len(agents)]
        memory, fresh = agent.memory_words, agent.fresh_words
        for draw in range(len(values)):
            filled, first, row = np.uint64(0), offsets[person_offsets[person]], -1
            for run in range(person_offsets[person], person_offsets[person + 1]):
                if rows[run] != row:
                    row = rows[run]
                    changed = DUAL_ROWS > 0  # equal duals may still differ in their derivatives
                    for column in range(len(agent.parameter_values)):
                        changed |= agent.parameter_values[column] != values[draw, row, column]
                        agent.parameter_values[column] = values[draw, row, column]
                    if changed:
                        assign(kept, memory)
                        assign(memory, fresh)
                        prepare(agent)
                        assign(fresh, memory)
                        assign(memory, kept)
                if origins[run] == RESUME:
                    assign(memory, memories[run])
                elif origins[run] == START:
                    assign(memory, fresh)
                    start(agent)
                for event in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
                    if CACHED:  # noqa: SIM102 (Numba drops this branch only if it stands alone)
                        if len(cached):
                            assign(agent.value, cached[event])
                    for column in range(INPUTS):
                        agent.input_words[column] = inputs[event, column] if column < BEFORE else _UNKNOWN
                    for action in range(ACTIONS):
                        preference = choose(agent, action)
                        buffer[action, filled] = value(preference)
                        if DUAL_ROWS:
                            duals[action, filled] = preference
                    buffer[ACTIONS, filled] = value(agent.lapse)
                    if DUAL_ROWS > ACTIONS:
                        duals[ACTIONS, filled] = agent.lapse
                    if len(before):
                        assign(before[event], memory)
                    choice = choices[event]
                    if choice >= 0 and observations[event] >= 0:
                        for column in range(BEFORE, INPUTS):
                            agent.input_words[column] = inputs[event, column]
                        if not len(cached):
                            update(agent, choice, observations[event], pay[event])
                    elif not len(cached):
                        miss(agent)
                    if choice >= 0:
                        agent.last = choice
                    if len(after):
                        assign(after[event], memory)
                    filled += np.uint64(1)
                    if filled == _BUFFER:
                        totals[draw, person] += scored(
                            buffer, duals, np.int64(filled), choices, closed, first, chances, draw
                        )
                        filled, first = np.uint64(0), first + _BUFFER
                if len(final):
                    assign(final[run], memory)
            totals[draw, person] += scored(
                buffer, duals, np.int64(filled), choices, closed, first, chances, draw
            )
    return totals.view(np.float64)


@_scoring
def score(
    buffer: FloatArray,
    duals: np.ndarray,
    count: int,
    choices: IntArray,
    closed: IntArray,
    first: int,
    chances: FloatArray,
    draw: int,
) -> float:
    """Return the log-likelihood of ``count`` choices, from event ``first`` on.

    ``p = (1 − lapse) softmax(preferences) + lapse / actions``, among the actions that are open. ``buffer`` has a row
    of preferences for each action, and then the lapse. It is left with the odds in place of the preferences, and in
    its last four rows the choice's odds, 1 over their total, 1 over the number of open actions, and p(choice).
    """
    actions, taken, shut = len(buffer) - 5, choices[first : first + count], closed[first : first + count]
    lapse, top, total, even, chosen = buffer[-5], buffer[-4], buffer[-3], buffer[-2], buffer[-1]
    for t in range(count):
        top[t], total[t], even[t], chosen[t] = -np.inf, 0.0, 0.0, 0.0
    for action in range(actions):
        row, bit = buffer[action], (action < 63) << action
        for t in range(count):
            one, other = row[t], top[t]
            top[t] = one if one > other and not shut[t] & bit else other
            even[t] += not shut[t] & bit
    for action in range(actions):
        row, bit = buffer[action], (action < 63) << action
        for t in range(count):
            row[t] = exp(FLOOR if row[t] - top[t] < FLOOR else row[t] - top[t])
        for t in range(count):
            odds = 0.0 if shut[t] & bit else row[t]
            row[t] = odds
            total[t] += odds
            chosen[t] += odds * (taken[t] == action)
    for t in range(count):
        total[t], even[t] = 1 / total[t], 1 / even[t]
    for t in range(count):
        top[t] = chosen[t]
        chance = (1 - lapse[t]) * chosen[t] * total[t] + lapse[t] * even[t]
        chosen[t] = chance if taken[t] >= 0 else 1.0
    if len(chances):
        for t in range(count):
            for action in range(actions):
                odds = buffer[action, t]
                lapsed = lapse[t] * even[t] * (odds > 0)
                chances[draw, first + t, action] = (1 - lapse[t]) * odds * total[t] + lapsed
    logarithm, product = 0.0, 1.0
    for t in range(count, -(-count // 4) * 4):
        chosen[t] = 1.0
    for t in range(0, count, 4):  # logarithms are slow, so take one only when the product might underflow
        product *= (chosen[t] * chosen[t + 1]) * (chosen[t + 2] * chosen[t + 3])
        if product < 1e-180:
            logarithm, product = logarithm + math.log(product), 1.0
    return logarithm + math.log(product)


@_scoring
def score_duals(
    buffer: FloatArray,
    duals: np.ndarray,
    count: int,
    choices: IntArray,
    closed: IntArray,
    first: int,
    chances: FloatArray,
    draw: int,
) -> Any:
    """``score`` as a dual, given the preferences and any lapse as ``duals``.

    With s the softmax, c the choice and A the number of open actions,

    ∂p / ∂preference(a) = (1 − lapse) s(c) ([a = c] − s(a)),    ∂p / ∂lapse = 1 / A − s(c).
    """
    actions = len(buffer) - 5
    result = chain(score(buffer, duals, count, choices, closed, first, chances, draw), 0.0, 0.0, 0.0, 0.0)
    taken, lapse, share, total = choices[first : first + count], buffer[-5], buffer[-4], buffer[-3]
    even, chosen = buffer[-2], buffer[-1]
    for t in range(count):
        inverse, meant = (taken[t] >= 0) / chosen[t], share[t] * total[t]
        share[t] = (1 - lapse[t]) * meant * inverse * (share[t] > _FLOORED)
        lapse[t] = (even[t] - meant) * inverse
    for action in range(actions):
        row = buffer[action]
        for t in range(count):
            row[t] = share[t] * ((taken[t] == action) - row[t] * total[t]) * (row[t] > _FLOORED)
    for index in range(len(duals)):
        slopes, own = buffer[index], duals[index]
        for t in range(count):
            if slopes[t]:  # an action that is ruled out may have NaN for its derivatives
                result += chain(0.0, slopes[t], own[t], 0.0, 0.0)
    return result


@kernel
def seeded(positions: FloatArray, bounds: FloatArray, loadings: FloatArray, first: int) -> FloatArray:
    """Return ``Parameter.value`` at ``positions`` [draw, row, parameter] as duals, for ``play``.

    Direction ``block × parameters + parameter`` moves that position by ``loadings`` [row, block]. The duals have
    the directions from ``first`` on. ``bounds`` are indexed [parameter, (low, high)].
    """
    draws, rows, size = positions.shape
    seeds = np.zeros((draws, rows, size * (1 + WIDTH)))
    for draw, row, column in np.ndindex(draws, rows, size):
        x, low, high = positions[draw, row, column], bounds[column, 0], bounds[column, 1]
        at = column * (1 + WIDTH)
        if low > -np.inf and high < np.inf:
            share = 1 / (1 + math.exp(-x))
            x, slope = low + (high - low) * share, (high - low) * share * (1 - share)
        elif low > -np.inf or high < np.inf:
            slope = math.exp(min(float(x if low > -np.inf else -x), 100.0))
            x = low + slope if low > -np.inf else high - slope
        else:
            slope = 1.0
        seeds[draw, row, at] = x
        for block in range(loadings.shape[1]):
            direction = block * size + column - first
            if 0 <= direction < WIDTH:
                seeds[draw, row, at + 1 + direction] = slope * loadings[row, block]
    return seeds
