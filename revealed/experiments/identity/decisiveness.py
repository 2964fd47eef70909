"""How sharply each person follows a way of clicking that everybody shares.

People with the same weights and unequal rationality get unequal estimates, from any estimator and from visit
shares, in both halves of their sessions. The test of consistency allows for that with the measure made here:

    p(page | history) ∝ exp(b · u),    u = link[last page, page] + base[page] + slope[page] · views[page].

``u`` is one multinomial logit for the whole log, and the decisiveness ``b`` is each person's own.
"""

import numpy as np
from scipy import optimize, special

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.events import ShoppingLog

_CELLS = 200_000
"""Clicks × pages held at once, and in the sample that ``u`` is fitted to."""
_CLICKS = 200
"""Only this much of the start of each session is used, so that no bot's session sets the time or the result."""
_PRIOR_PRECISION = 0.5
"""Holds a person with few clicks near b = 1."""
_LINK_PRECISION = 25.0
"""Holds the many links near 0 unless the log shows them clearly."""


def decisiveness(log: ShoppingLog, unit: IntArray) -> FloatArray:
    """Return b [unit] after one Newton step from 1, which is enough to rank it. ``unit`` [session] counts from 0."""
    lengths = np.minimum(log.lengths, _CLICKS)
    count = min(len(lengths), 1 + lengths.sum() * len(log.pages) // _CELLS)
    batches = [np.arange(first, len(lengths), count) for first in range(count)]
    terms = _shared_terms(*_histories(log, batches[0]))
    gradient, information = np.zeros((2, unit.max() + 1))
    for sessions in batches:
        chosen, last, views = _histories(log, sessions)
        utilities, owner = _utilities(terms, last, views), np.repeat(unit[sessions], lengths[sessions])
        policy = special.softmax(utilities, axis=1)
        advantages = utilities - (policy * utilities).sum(axis=1, keepdims=True)
        np.add.at(gradient, owner, (chosen * advantages).sum(axis=1))
        np.add.at(information, owner, (policy * advantages**2).sum(axis=1))
    return np.asarray(1 + gradient / (information + _PRIOR_PRECISION))


def _histories(log: ShoppingLog, sessions: IntArray) -> tuple[FloatArray, ...]:
    """Return indicators [click, page] of the page chosen and of the one before, and the earlier views in tens.

    The second has a last column for a session's start.
    """
    lengths, pages = np.minimum(log.lengths[sessions], _CLICKS), len(log.pages)
    clicks, starts = log.clicks[joined_ranges(log.offsets[sessions], lengths)], np.cumsum(lengths) - lengths
    last, chosen = np.roll(clicks, 1), np.eye(pages)[clicks]
    last[starts] = pages
    views = np.cumsum(chosen, axis=0) - chosen
    return chosen, np.eye(pages + 1)[last], (views - np.repeat(views[starts], lengths, axis=0)) / 10


def _utilities(terms: FloatArray, last: FloatArray, views: FloatArray) -> FloatArray:
    """``terms`` [term, page] holds the bases, the slopes, and then the links from each page and from the start."""
    return np.asarray(terms[0] + terms[1] * views + last @ terms[2:])


def _shared_terms(chosen: FloatArray, last: FloatArray, views: FloatArray) -> FloatArray:
    """Return the most probable ``terms`` of the logit, under Gaussian priors."""
    pages = views.shape[1]
    precision = np.r_[0.01, 0.01, np.full(pages + 1, _LINK_PRECISION)][:, None]

    def loss(flat: FloatArray) -> tuple[float, FloatArray]:
        terms = flat.reshape(-1, pages)
        logs = special.log_softmax(_utilities(terms, last, views), axis=1)
        errors = np.exp(logs) - chosen
        gradient = np.vstack([errors.sum(axis=0), (errors * views).sum(axis=0), last.T @ errors])
        return (precision * terms**2).sum() / 2 - (logs * chosen).sum(), (
            gradient + precision * terms
        ).ravel()

    found = optimize.minimize(loss, np.zeros((pages + 3) * pages), jac=True, method="L-BFGS-B", tol=1e-6)
    return np.asarray(found.x.reshape(-1, pages))
