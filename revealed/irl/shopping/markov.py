"""The trivial predictors of clicks that every held-out loss stands beside."""

from dataclasses import dataclass

import numpy as np

from revealed.envs.arrays import FloatArray, IntArray
from revealed.logs.events import ShoppingLog

_STRENGTHS = 2.0 ** np.arange(-1, 14)


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """p(page | the last ``order`` pages). Order 0 is page frequencies. Entry pages are always counted apart."""

    order: int
    table: FloatArray
    """Indexed [context, page]."""

    def chances(self, log: ShoppingLog) -> FloatArray:
        """Return the probability of each click that was made, indexed [event]."""
        return self.table[_contexts(log, self.order), log.clicks]


def fit_chains(log: ShoppingLog) -> dict[str, MarkovChain]:
    """Fit orders 0 to 2. Each is smoothed toward the one below, by as much as leave-one-out likelihood likes."""
    pages = len(log.pages)
    chains = {}
    for order, name in enumerate(["page frequencies", "Markov, order 1", "Markov, order 2"]):
        if order == 0:
            table = np.full((2, pages), 1 / pages)
        elif order == 1:
            table = table[[0] + [1] * pages]
        else:
            table = np.tile(table, (pages + 1, 1))
        counts = np.bincount(_contexts(log, order) * pages + log.clicks, minlength=table.size).reshape(
            table.shape
        )
        totals, seen = counts.sum(axis=1, keepdims=True), counts > 0
        hits, tries, prior = counts[seen], np.broadcast_to(totals, counts.shape)[seen], table[seen]
        scores = [
            hits @ np.log((hits - 1 + strength * prior) / (tries - 1 + strength)) for strength in _STRENGTHS
        ]
        strength = _STRENGTHS[np.argmax(scores)]
        table = (counts + strength * table) / (totals + strength)
        chains[name] = MarkovChain(order, table)
    return chains


def _contexts(log: ShoppingLog, order: int) -> IntArray:
    """Number what came before each click, in base ``pages + 1``, with the digit 0 before a session's start."""
    positions = log.positions
    if order == 0:
        return positions.clip(max=1)
    digits = [np.roll(log.clicks + 1, lag + 1) * (positions > lag) for lag in range(order)]
    contexts: IntArray = (len(log.pages) + 1) ** np.arange(order) @ digits
    return contexts
