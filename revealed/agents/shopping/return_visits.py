"""What a person's earlier sessions add to a later one (docs/browsing.md, "Sessions").

People come back for what they saw last time, and by the way that they came. Without these terms that would pass for
strong tastes, which a model then expects to hold from click to click.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.logs.sequences import Sequences


def earlier_shares(sequences: Sequences, pages: int, before: Any = 0.0) -> FloatArray:
    """Return each page's share of the person's clicks in earlier sessions, indexed [session, page]; 0 with none.

    ``before`` [session, page] are the person's views that ``sequences`` lacks.
    """
    views = session_views(sequences, pages)
    earlier = views.cumsum(axis=0) - views
    earlier = earlier - earlier[sequences.person_offsets[sequences.session_person]] + before
    return np.asarray(earlier / earlier.sum(axis=1, keepdims=True).clip(1))


def session_views(sequences: Sequences, pages: int) -> FloatArray:
    """Count each page's views, indexed [session, page]."""
    cells = np.arange(len(sequences.lengths)).repeat(sequences.lengths) * pages + sequences["choice"]
    return np.bincount(cells, minlength=len(sequences.lengths) * pages).reshape(-1, pages).astype(float)


def at_entry(terms: FloatArray, shares: Any) -> FloatArray:
    """Return what the last two of the ``terms`` [term, page] add to the entries of sessions with these ``shares``."""
    return np.asarray(terms[1] * shares + terms[2] * shares.any(axis=1, keepdims=True))


def return_features(shares: FloatArray, lengths: IntArray, entry: BoolArray) -> csr_array:
    """Return the features [click, (term, page)] of sessions with these ``shares`` and ``lengths``.

    ``entry`` marks the clicks that open one.
    """
    of_entry = csr_array(np.hstack([shares, np.ones_like(shares) * shares.any(axis=1, keepdims=True)]))
    rows, session = np.flatnonzero(entry), np.arange(len(shares)).repeat(lengths)
    entries = csr_array((np.ones(len(rows)), (rows, session[rows])), (len(session), len(shares)))
    return csr_array(hstack([csr_array(shares)[session], entries @ of_entry], "csr"))
