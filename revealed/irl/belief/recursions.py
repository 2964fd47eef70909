"""The forward-backward recursions, compiled (docs/belief-tables.md, "Forward-backward").

A trial with the action a and the observation o has the matrix ``M = diag(leave[a, o]) moves[a] diag(arrive[a, o])``,
so only one matrix per action has to stay in the cache.
"""

import math

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel

_RESCALE_BELOW = 1e-60
"""α is left unscaled above this, which saves a logarithm and a division on most trials."""


@vector_kernel
def forward_backward(
    choices: IntArray,
    observations: IntArray,
    spans: IntArray,
    initial: FloatArray,
    tables: tuple[FloatArray, ...],
    sums: tuple[FloatArray, ...],
    path: FloatArray,
    backward: bool,
    keep: bool,
) -> float:
    """Return the total log-likelihood of the events in ``spans`` [span, (start, stop, slot)].

    ``initial`` has one row for all spans, or one for each. ``tables`` are ``moves`` [action, state, next state], and
    ``leave`` and ``arrive`` [action, observation, state]. Their last action is that of a missed trial.

    The backward pass adds to ``sums`` [slot, ...], which are shaped as the tables: the log-likelihood's slope in the
    moves, and the posteriors of the states before and after each trial. ``path`` is room for α. With ``keep`` it ends
    up with α, or else the posterior, for each event and for the end of each span, one span after the other.
    """
    (moves, leave, arrive), (in_moves, left, arrived) = tables, sums
    # The moves are also transposed, so that both passes read along rows.
    states, transposed = initial.shape[1], moves.transpose(0, 2, 1).copy()
    scales, b, ahead, total = np.ones(len(path)), np.empty(states), np.empty(states), 0.0
    for span in range(len(spans)):
        start, stop, slot = spans[span, 0], spans[span, 1], spans[span, 2]
        first, mass = -span if keep else start, 1.0
        for i in range(states):
            path[start - first, i] = initial[span % len(initial), i]
        for event in range(start, stop):  # unsigned indices need no test for wrapping round
            t, after, mass = np.uint64(event - first), np.uint64(event - first + 1), 0.0
            a = np.uint64(choices[event] + len(moves) * (choices[event] < 0))
            o = np.uint64(observations[event])
            for j in range(states):
                moved = 0.0
                for i in range(states):
                    moved += path[t, i] * leave[a, o, i] * transposed[a, j, i]
                path[after, j] = moved * arrive[a, o, j]
                mass += path[after, j]
            scales[t] = 1.0
            if mass < _RESCALE_BELOW:
                total, scales[t], mass = total + math.log(mass), 1 / mass, 1.0
                for j in range(states):
                    path[after, j] *= scales[t]
        total += math.log(mass)
        if not backward:
            continue
        for j in range(states):  # b is scaled so that α · b is 1
            b[j] = 1 / mass
            path[stop - first, j] *= b[j]
        for event in range(stop - 1, start - 1, -1):
            t, after = np.uint64(event - first), np.uint64(event - first + 1)
            a = np.uint64(choices[event] + len(moves) * (choices[event] < 0))
            o = np.uint64(observations[event])
            for j in range(states):
                arrived[slot, a, o, j] += path[after, j]
                ahead[j] = b[j] * arrive[a, o, j] * scales[t]
            for i in range(states):
                before, moved = path[t, i] * leave[a, o, i], 0.0
                for j in range(states):
                    moved += moves[a, i, j] * ahead[j]
                    in_moves[slot, a, i, j] += before * ahead[j]
                b[i], path[t, i] = leave[a, o, i] * moved, before * moved
                left[slot, a, o, i] += before * moved
    return total
