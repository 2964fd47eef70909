"""How sharply each person follows a way of clicking that everybody shares.

People with the same weights and unequal rationality get unequal estimates, from any estimator and from visit
shares, in both halves of their sessions. The test of consistency allows for that with the measure made here:

    p(page | history) ∝ exp(b · u),    u = link[last page, page] + base[page] + slope[page] · views[page].

``u`` is one multinomial logit for the whole log, and the decisiveness ``b`` is each person's own.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special
from threadpoolctl import threadpool_limits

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
    lengths, pages = np.minimum(log.lengths, _CLICKS), len(log.pages)
    count = min(len(lengths), 1 + lengths.sum() * pages // _CELLS)
    gradient, information = np.zeros((2, unit.max() + 1))
    for batch in range(count):
        sessions = np.arange(batch, len(lengths), count)
        session = sessions.repeat(lengths[sessions])
        chosen = np.eye(pages)[log.clicks[joined_ranges(log.offsets[sessions], lengths[sessions])]]
        history = pd.DataFrame(chosen).groupby(session)
        last, views = history.shift(fill_value=0).to_numpy(), (history.cumsum().to_numpy() - chosen) / 10
        if batch == 0:
            terms = _shared_terms(chosen, last, views)
        utilities = _utilities(terms, last, views)
        policy = special.softmax(utilities, axis=1)
        advantages = utilities - np.vecdot(policy, utilities)[:, None]
        np.add.at(gradient, unit[session], np.vecdot(chosen, advantages))
        np.add.at(information, unit[session], np.vecdot(policy, advantages**2))
    return np.asarray(1 + gradient / (information + _PRIOR_PRECISION))


def _utilities(terms: FloatArray, last: FloatArray, views: FloatArray) -> FloatArray:
    """``terms`` [term, page] holds the bases, the slopes, and then the links from each page."""
    return np.asarray(terms[0] + terms[1] * views + last @ terms[2:])


def _shared_terms(chosen: FloatArray, last: FloatArray, views: FloatArray) -> FloatArray:
    """Return the most probable ``terms`` of the logit, under Gaussian priors.

    Arguments are [click, page]: indicators of the page chosen and of the one before, and the earlier views in tens.
    """
    pages = views.shape[1]
    precision = np.repeat([0.01, _LINK_PRECISION], [2 * pages, pages**2])

    def loss(terms: FloatArray) -> tuple[float, FloatArray]:
        logs = special.log_softmax(_utilities(terms.reshape(-1, pages), last, views), axis=1)
        errors = np.exp(logs) - chosen
        gradient = np.vstack([errors.sum(axis=0), (errors * views).sum(axis=0), last.T @ errors])
        return precision @ terms**2 / 2 - np.vdot(logs, chosen), gradient.ravel() + precision * terms

    with threadpool_limits(1):  # BLAS threads only slow matrices this small
        found = optimize.minimize(loss, np.zeros_like(precision), jac=True, method="L-BFGS-B", tol=1e-5)
    return np.asarray(found.x.reshape(-1, pages))
