"""The people behind a site's terms: everyone but crawlers, or a bounded sample of them."""

import numpy as np
import pandas as pd

from revealed.agents.shopping.return_visits import earlier_shares
from revealed.core.arrays import Singles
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
KEPT_SESSIONS = 2_000
"""A twin's sessions come after earlier ones like those of so many of the log's."""


def draw_sample(sequences: Sequences, pages: int, rng: np.random.Generator) -> Sequences:
    """Take people at random for as long as they fit, and merge those whose clicks are the same.

    The column ``copies`` says for how many people each click's person stands.
    """
    room = MAX_CELLS // pages
    limit = max(LEAST_CUT, room // len(sequences) - PERSON_CLICKS)
    most = min(1 + int(COPIES_SHARE * len(sequences)), MAX_COPIES)
    first, like = sequences.distinct()
    shuffled = rng.permutation(like[~crawlers(sequences)])
    opens_set = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy() % most == 0
    cost = opens_set * (sequences.sizes[first].clip(max=limit)[shuffled] + PERSON_CLICKS)
    kinds, alike = np.unique(shuffled[np.cumsum(cost) <= room], return_counts=True)
    sets = -(-alike // most)
    sample = sequences.take(np.repeat(first[kinds], sets)).first(limit)
    return sample.with_columns(copies=np.repeat(alike / sets, sets).repeat(sample.sizes))


def typical_earlier_shares(sample: Sequences, pages: int) -> Singles:
    """Return the ``earlier_shares`` of every so many sessions, in an order that sets like ones side by side."""
    shares = earlier_shares(sample, pages)
    order = np.lexsort((shares.max(axis=1), shares.argmax(axis=1)))
    passed = sample["copies"][sample.offsets[order]].cumsum()
    taken = np.searchsorted(passed, (np.arange(KEPT_SESSIONS) + 0.5) * passed[-1] / KEPT_SESSIONS)
    return np.asarray(shares[order[taken]], np.float32)
