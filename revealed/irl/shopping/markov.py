"""The trivial predictors of clicks that every held-out loss stands beside: Markov chains of order 0 to 2.

They take the place of ``irl/baselines.py``, whose fixed smoothing is too weak for a site's many rare pairs of pages.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.events import ShoppingLog

_STRENGTHS = 2.0 ** np.arange(-1, 14)
_FOLDS = 5


@storable()
@dataclass(frozen=True, eq=False)
class ClickCounts:
    """What predictions and figures need of the fitted log."""

    names: ClassVar = ("page frequencies", "Markov, order 1", "Markov, order 2")

    tables: Sequence[FloatArray]
    """For each order, p(page | the last pages), indexed [context, page]. Entry pages are always counted apart."""
    endings: IntArray
    """Each session's last two pages, indexed [session, 2]. A session of one click has -1 first."""
    views: IntArray
    """Indexed [page]."""

    @classmethod
    def of(cls, log: ShoppingLog) -> Self:
        """Fit the chains. Each is smoothed toward the order below, by as much as cross-validation likes."""
        pages, tables = len(log.pages), list[FloatArray]()
        units = log.session_person.repeat(log.lengths) if len(log.people) >= _FOLDS else np.arange(len(log))
        units = (units % _FOLDS).astype(np.int32)  # a large log's events would otherwise set the peak memory
        for order, contexts in enumerate(_contexts(log, -1, -1)):
            if order == 0:
                table = np.full((2, pages), 1 / pages)
            else:
                table = table[[0] + [1] * pages] if order == 1 else np.tile(table, (pages + 1, 1))
            cells = (units * len(table) + contexts) * pages + log.clicks.astype(np.int32)
            folds = np.bincount(cells, minlength=_FOLDS * table.size).reshape(_FOLDS, *table.shape)
            counts, (fold, context, page) = folds.sum(axis=0), np.nonzero(folds)
            totals, held = counts.sum(axis=1), folds[fold, context, page]
            hits, tries = counts[context, page] - held, totals[context] - folds.sum(axis=2)[fold, context]
            scores = [
                held @ np.log((hits + more * table[context, page]) / (tries + more)) for more in _STRENGTHS
            ]
            strength = _STRENGTHS[np.argmax(scores)]
            tables.append(table := (counts + strength * table) / (totals[:, None] + strength))
        endings = log.clicks.take(log.offsets[1:, None] - np.array([2, 1]), mode="clip").astype(np.int8)
        endings[log.lengths == 1, 0] = -1
        return cls(tables, endings, np.bincount(log.clicks, minlength=pages))

    def chances(self, log: ShoppingLog, continued: Any = -1) -> pd.DataFrame:
        """Return each chain's chance [event, chain] of the click made.

        ``continued`` [session] is the fitted session that each goes on from, or -1.
        """
        contexts = _contexts(log, *np.vstack([self.endings, [-1, -1]])[continued].T)
        chains = zip(self.names, self.tables, contexts, strict=True)
        return pd.DataFrame({name: table[context, log.clicks] for name, table, context in chains})


def _contexts(log: ShoppingLog, last_but_one: Any, last: Any) -> Iterator[IntArray]:
    """For each order, number what came before each click in base ``pages + 1``, with the digit 0 for no page.

    ``last`` and ``last_but_one`` are the pages before each session's first click, or -1.
    """
    digits = np.roll(log.clicks.astype(np.int32) + 1, 1)
    digits[log.offsets[:-1]] = last + 1
    yield from (digits.clip(max=1), digits)
    earlier = np.roll(digits, 1)
    earlier[log.offsets[:-1]] = last_but_one + 1
    yield digits + earlier * (len(log.pages) + 1)
