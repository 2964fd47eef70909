"""The people from whom the site's terms are learned: everyone but crawlers, unless the log is very large."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray
from revealed.irl.shopping.crawlers import crawlers
from revealed.logs.sequences import Sequences

MAX_CELLS = 3_000_000
"""The most clicks × pages, after merging. It bounds the time and memory of the fit."""
PERSON_CLICKS = 5
"""A person's draws cost about as much as this many clicks."""
MAX_COPIES, COPIES_SHARE = 16, 0.002
"""People with the same clicks are merged, and so share the error of their draws: at most this many at a time, and this
share of everyone."""
LEAST_CUT = 1_000
"""In a large log only this many of a person's clicks count, which leaves room for more people."""


class Sample(NamedTuple):
    """Sequences that stand for ``copies`` people each."""

    sequences: Sequences
    copies: FloatArray


def draw_sample(sequences: Sequences, pages: int, rng: np.random.Generator) -> Sample:
    """Take people at random for as long as they fit, and merge those whose clicks are the same."""
    room = MAX_CELLS // pages
    limit = max(LEAST_CUT, room // len(sequences) - PERSON_CLICKS)
    most = min(1 + int(COPIES_SHARE * len(sequences)), MAX_COPIES)
    first, like = sequences.distinct()
    shuffled = rng.permutation(like[~crawlers(sequences.sizes)])
    opens_set = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy() % most == 0
    cost = opens_set * (sequences.sizes[first].clip(max=limit)[shuffled] + PERSON_CLICKS)
    kinds, alike = np.unique(shuffled[np.cumsum(cost) <= room], return_counts=True)
    sets = -(-alike // most)
    return Sample(sequences.take(np.repeat(first[kinds], sets)).first(limit), np.repeat(alike / sets, sets))
