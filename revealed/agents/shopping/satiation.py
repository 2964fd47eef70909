"""Shoppers with the satiation reward, as models (docs/pooled.md).

A click on page ``a`` has the logit ``θ[a] (M − 1 − views[a])``, where ``θ = βw``.
"""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from revealed.agents.model import Likelihood, Model, Parameter, Weight
from revealed.agents.shopping import satiation_kernels as kernels
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import Sequences

SHARPEST = 400.0
"""The limit on a person's ``β M max(w)``, at which their choices are as good as greedy.

Greedy clicks ask for ever more rationality. A limit on β itself would pass that demand on to the weights, and
starve the unvisited pages; under this one, only the ratios of the weights matter.
"""
SOFTEST = 15.0
"""The limit with which the warm-up starts: about twice what shoppers of ordinary rationality reach."""


@storable()
class Satiation(Model):
    """A softmax over what each click pays now, with lapses. M is estimated unless ``max_views`` gives it.

    The score of the rationality is ``log(β M / K)``, the logit of a first click on an average page. Clicks fix
    that far better than β or M alone.
    """

    def __init__(self, pages: Sequence[str], max_views: float | None = None) -> None:
        self.pages, self.max_views, self.sharpest = tuple(pages), max_views, SHARPEST
        self.parameters = [
            *map(Weight, pages),
            Parameter("rationality", 3.0, low=0, spread=0.2),
            Parameter("lapse", 0.01, 0, 1, width=2.0, shared=True),
            *([] if max_views else [Parameter("max_views", 10.0, low=0, width=0.7, shared=True)]),
        ]

    def values(self, scores: FloatArray) -> FloatArray:
        values = super().values(scores)
        values[..., len(self.pages)] *= len(self.pages) / (self.max_views or values[..., -1])
        return values

    def softened(self, softness: float) -> Self:
        softer = copy(self)
        softer.sharpest = SHARPEST * (SOFTEST / SHARPEST) ** softness
        return softer

    def sequences(self, log: ShoppingLog) -> Sequences:
        return Sequences.of(
            log, choice=(log if log.pages == self.pages else log.with_pages(self.pages)).clicks
        )

    def cost(self, sequences: Sequences) -> FloatArray:
        return np.asarray(
            len(self.pages) * (20.0 + 2 * np.diff(sequences.person_offsets)) + 6 * sequences.sizes
        )

    def final_states(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        """Return the views of each page."""
        shape = len(sequences.lengths), len(self.pages)
        cells = np.arange(shape[0]).repeat(sequences.lengths) * shape[1] + sequences["choice"]
        views = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        return np.asarray(views + self.earlier_views(sequences))

    def earlier_views(self, sequences: Sequences) -> FloatArray:
        """Return the views [session, page] with which each session starts."""
        if sequences.states.size:
            return np.asarray(np.nan_to_num(sequences.states.astype(float)))
        return np.zeros((len(sequences.lengths), len(self.pages)))

    def views(self, sequences: Sequences) -> IntArray:
        """Return the session's views before each click, indexed [event, page]."""
        clicked = sequences["choice"][:, None] == np.arange(len(self.pages))
        views = clicked.cumsum(axis=0) - clicked
        at_start = self.earlier_views(sequences).astype(np.int64) - views[sequences.offsets[:-1]]
        return np.asarray(views + np.repeat(at_start, sequences.lengths, axis=0))

    def likelihood(self, sequences: Sequences) -> Likelihood:
        clicks, limits = self._clicks(sequences), self._limits

        def likelihood(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
            value, gradient = np.empty(scores.shape[:2]), np.empty(scores.shape)
            kernels.log_likelihood(*clicks, *limits, np.ascontiguousarray(scores), value, gradient)
            return value, gradient

        return likelihood

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        chances = np.empty((len(scores), sequences.offsets[-1], len(self.pages)))
        kernels.probabilities(*self._clicks(sequences), self.scaled(scores), chances)
        return chances

    def scaled(self, scores: FloatArray) -> kernels.Scaled:
        """Return what ``scores`` come to. The lanes are ordered by draw, and then by person."""
        return kernels.scale(scores.reshape(-1, scores.shape[2]).T.copy(), len(self.pages), *self._limits)

    @property
    def _limits(self) -> tuple[float, float]:
        return float(self.max_views or 0), self.sharpest

    def _clicks(self, sequences: Sequences) -> tuple[IntArray, IntArray, IntArray, FloatArray]:
        return sequences["choice"], sequences.offsets, sequences.person_offsets, self.earlier_views(sequences)
