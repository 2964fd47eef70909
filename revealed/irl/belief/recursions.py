"""The forward-backward recursions, compiled (docs/belief-tables.md, "Forward-backward").

A trial with the symbol x and the action a has the matrix ``M = diag(leave[x]) moves[a] diag(arrive[x])``, so
only one matrix per action has to stay in the cache.
"""

import math

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel

_RESCALE_BELOW = 1e-60
"""α is left unscaled above this, which saves a logarithm and a division on most trials."""


@vector_kernel
def forward_backward(
    symbols: IntArray,
    spans: IntArray,
    initial: FloatArray,
    moves: FloatArray,
    transposed: FloatArray,
    leave: FloatArray,
    arrive: FloatArray,
    path: FloatArray,
    in_moves: FloatArray,
    left: FloatArray,
    arrived: FloatArray,
    backward: bool,
    keep: bool,
) -> float:
    """Return the signed sum of the log-likelihoods of ``spans`` [span, (start, stop, sign, slot)].

    ``initial`` has one row for all spans, or one for each.
    ``moves`` is indexed [action, state, next state], and ``transposed`` has its last two axes exchanged, so that
    both passes read along rows. ``leave`` and ``arrive`` are indexed [symbol, state]. The last action and symbol
    are a missed trial's. Indices are unsigned, which spares each a test for wrapping round.

    The backward pass adds, at each span's slot, the log-likelihood's slope to ``in_moves``, and the posteriors of
    the states before and after each symbol to ``left`` and ``arrived``. ``path`` is room for α; with ``keep`` it
    ends up with one row per event, α or else the posterior.
    """
    states, observations = initial.shape[1], (len(leave) - 1) // (len(moves) - 1)
    action_of = np.arange(len(leave)) // observations
    scales, b, ahead, total = np.empty(len(path)), np.empty(states), np.empty(states), 0.0
    for span in range(len(spans)):
        start, stop, sign, slot = spans[span, 0], spans[span, 1], spans[span, 2], spans[span, 3]
        first, mass = 0 if keep else start, 1.0
        for i in range(states):
            path[start - first, i] = initial[span % len(initial), i]
        for event in range(start, stop):
            t, x = np.uint64(event - first), np.uint64(symbols[event])
            a, after, mass = np.uint64(action_of[x]), t + np.uint64(1), 0.0
            for j in range(states):
                moved = 0.0
                for i in range(states):
                    moved += path[t, i] * leave[x, i] * transposed[a, j, i]
                path[after, j] = moved * arrive[x, j]
                mass += path[after, j]
            scales[t] = 1.0
            if mass < _RESCALE_BELOW:
                total, scales[t], mass = total + sign * math.log(mass), 1 / mass, 1.0
                for j in range(states):
                    path[after, j] *= scales[t]
        total += sign * math.log(mass)
        if not backward:
            continue
        for j in range(states):  # b is scaled so that α · b is the sign
            b[j] = sign / mass
            path[stop - first, j] *= b[j]
        for event in range(stop - 1, start - 1, -1):
            t, x = np.uint64(event - first), np.uint64(symbols[event])
            a, after = np.uint64(action_of[x]), t + np.uint64(1)
            for j in range(states):
                arrived[slot, x, j] += path[after, j]
                ahead[j] = b[j] * arrive[x, j] * scales[t]
            for i in range(states):
                before, moved = path[t, i] * leave[x, i], 0.0
                for j in range(states):
                    moved += moves[a, i, j] * ahead[j]
                    in_moves[slot, a, i, j] += before * ahead[j]
                b[i], path[t, i] = leave[x, i] * moved, before * moved
                left[slot, x, i] += before * moved
    return total
