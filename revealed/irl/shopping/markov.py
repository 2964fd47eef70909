"""The trivial predictors of clicks that every held-out loss stands beside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.events import ShoppingLog

_STRENGTHS = 2.0 ** np.arange(-1, 14)
_FOLDS = 5


@storable()
@dataclass(frozen=True, eq=False)
class MarkovChain:
    """p(page | the last ``order`` pages). Order 0 is page frequencies. Entry pages are always counted apart."""

    order: int
    table: FloatArray
    """Indexed [context, page]."""

    def chances(self, log: ShoppingLog) -> FloatArray:
        """Return the probability of each click that was made, indexed [event]."""
        return self.table[_contexts(log, self.order), log.clicks]


@storable()
@dataclass(frozen=True, eq=False)
class ClickCounts:
    """What predictions and figures need of the fitted log."""

    names: ClassVar[tuple[str, ...]] = ("page frequencies", "Markov, order 1", "Markov, order 2")

    chains: Mapping[str, MarkovChain]
    endings: IntArray
    """Each session's last two pages, indexed [session, 2]. A session of one click has -1 first."""
    views: IntArray
    """Indexed [page]."""

    @classmethod
    def of(cls, log: ShoppingLog) -> Self:
        endings = log.clicks.take(log.offsets[1:, None] - np.array([2, 1]), mode="clip").astype(np.int8)
        endings[log.lengths == 1, 0] = -1
        return cls(fit_chains(log), endings, np.bincount(log.clicks, minlength=len(log.pages)))

    def chances(self, log: ShoppingLog, continued: IntArray) -> dict[str, FloatArray]:
        """Return each chain's chance of each click [event].

        ``continued`` [session] is the fitted session that each goes on from, whose last pages come first, or -1.
        """
        endings = np.where(continued[:, None] < 0, -1, self.endings[continued])
        places, earlier = log.offsets[:-1].repeat(2)[endings.ravel() >= 0], endings[endings >= 0]
        clicks, lengths = np.insert(log.clicks, places, earlier), log.lengths + (endings >= 0).sum(axis=1)
        joined = ShoppingLog.from_arrays(log.pages, clicks, lengths, log.session_person)
        own = np.insert(np.ones(len(log), dtype=bool), places, False)
        return {name: chain.chances(joined)[own] for name, chain in self.chains.items()}


def fit_chains(log: ShoppingLog) -> dict[str, MarkovChain]:
    """Fit orders 0 to 2. Each is smoothed toward the one below, by as much as cross-validation likes."""
    pages, chains = len(log.pages), {}
    units = np.repeat(log.session_person, log.lengths) if len(log.people) >= _FOLDS else np.arange(len(log))
    # a large log's events would otherwise set the command's peak memory
    units = (units % _FOLDS).astype(np.int32)
    for order, name in enumerate(ClickCounts.names):
        if order == 0:
            table = np.full((2, pages), 1 / pages)
        else:
            table = table[[0] + [1] * pages] if order == 1 else np.tile(table, (pages + 1, 1))
        cells = (units * len(table) + _contexts(log, order)) * pages + log.clicks.astype(np.int32)
        folds = np.bincount(cells, minlength=_FOLDS * table.size).reshape(_FOLDS, *table.shape)
        counts, (fold, context, page) = folds.sum(axis=0), np.nonzero(folds)
        totals, held = counts.sum(axis=1), folds[fold, context, page]
        hits, tries = counts[context, page] - held, totals[context] - folds.sum(axis=2)[fold, context]
        scores = [held @ np.log((hits + more * table[context, page]) / (tries + more)) for more in _STRENGTHS]
        strength = _STRENGTHS[np.argmax(scores)]
        table = (counts + strength * table) / (totals[:, None] + strength)
        chains[name] = MarkovChain(order, table)
    return chains


def _contexts(log: ShoppingLog, order: int) -> NDArray[np.int32]:
    """Number what came before each click, in base ``pages + 1``, with the digit 0 before a session's start."""
    digits, contexts = log.clicks.astype(np.int32) + 1, np.zeros(len(log), dtype=np.int32)
    for lag in range(max(order, 1)):
        digits = np.roll(digits, 1)
        digits[log.offsets[:-1]] = 0
        contexts += digits * (len(log.pages) + 1) ** lag
    return contexts if order else contexts.clip(max=1)
