"""The state before each click of whole sessions: ``History.after``, compiled. A test holds the two equal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from revealed.core.arrays import IntArray
from revealed.core.compiled import kernel
from revealed.envs.shopping.browsing_history import DECAY, History


def replay(
    pages: Sequence[str], clicks: IntArray, lengths: IntArray, starts: History | None = None
) -> History:
    """``clicks`` are sessions of ``lengths`` end to end, which begin afresh or from the states ``starts``."""
    states = History.start(pages, len(clicks))
    if starts is not None:
        states[np.cumsum(lengths) - lengths] = starts
    _advance(clicks.astype(np.int64), np.cumsum(lengths), tuple(states.arrays()))
    return states


@kernel
def _advance(clicks: IntArray, ends: IntArray, states: Any) -> None:
    counts, recency, current, previous, before, run, repeats, steps = states
    for session in range(len(ends)):
        for t in range(ends[session - 1] if session else 0, ends[session] - 1):
            page, stayed = clicks[t], clicks[t] == current[t]
            for a in range(counts.shape[1]):
                counts[t + 1, a] = counts[t, a] + (a == page)
                recency[t + 1, a] = DECAY * recency[t, a] + (a == page)
            current[t + 1], previous[t + 1] = page, current[t]
            before[t + 1] = before[t] if stayed else current[t]
            run[t + 1], repeats[t + 1], steps[t + 1] = run[t] * stayed + 1, repeats[t] + stayed, steps[t] + 1
