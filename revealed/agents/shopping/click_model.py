"""A ``ShoppingModel`` on given pages, as the ``Model`` that inference takes (docs/pooled.md).

    P(a | s) = (1 − lapse) softmax(preferences(s))_a + lapse / K

This is the plain rule, in NumPy. ``satiation.py`` has a compiled form of it for the built-in softmax shopper.
"""

from collections.abc import Sequence
from copy import copy
from operator import attrgetter
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.agents.model import Likelihood, Model, Parameter, Weight, model_name
from revealed.agents.shopping.choice import softmax, with_lapses
from revealed.agents.shopping.return_visits import session_views
from revealed.agents.shopping.shoppers import SessionState, own_parameters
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
RATIONALITY = Parameter("rationality", 3.0, low=0, spread=0.2)
_STEP = 1e-6  # of the finite differences


@storable()
class ClickModel(Model):
    """The parameters are the weights, the rationality, the lapse rate, the ``shopper``'s own, and M unless it is given.

    The position of the rationality is ``log(β M / K)``, the logit of a first click on an average page. Clicks fix
    that far better than β or M alone.
    """

    def __init__(self, pages: Sequence[str], max_views: float | None, shopper: Any) -> None:
        self.pages, self.max_views, self.shopper = tuple(pages), max_views, shopper
        self.name, self.sharpest = model_name(shopper), SHARPEST
        parameters = [
            *map(Weight, pages),
            RATIONALITY,
            Parameter("lapse", 0.01, 0, 1, width=2.0, shared=True),
            *own_parameters(shopper, pages),
            *([] if max_views else [Parameter("max_views", 10.0, low=0, width=0.7, shared=True)]),
        ]
        self.parameters = sorted(parameters, key=attrgetter("shared"))

    def values(self, positions: FloatArray) -> FloatArray:
        values = super().values(positions)
        values[..., len(self.pages)] *= len(self.pages) / (self.max_views or values[..., -1])
        return values

    def softened(self, softness: float) -> Self:
        softer = copy(self)
        softer.sharpest = SHARPEST * (SOFTEST / SHARPEST) ** softness
        return softer

    def cost(self, sequences: Sequences) -> FloatArray:
        return np.asarray(
            len(self.pages) * (200 + 6.0 * (len(self.names) - len(self.pages) + 4) * sequences.sizes)
        )

    def sequences(self, log: ShoppingLog) -> Sequences:
        return Sequences.of(
            log, choice=(log if log.pages == self.pages else log.with_pages(self.pages)).clicks
        )

    def earlier_views(self, sequences: Sequences) -> FloatArray:
        """Return the views [session, page] with which each session starts."""
        if sequences.states.size:
            return np.ascontiguousarray(np.nan_to_num(sequences.states[:, : len(self.pages)]), float)
        return np.zeros((len(sequences.lengths), len(self.pages)))

    def final_views(self, sequences: Sequences) -> FloatArray:
        """Return the views [session, page] with which each ends."""
        return self.earlier_views(sequences) + session_views(sequences, len(self.pages))

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        """Return the views of each page, and then the last page."""
        return np.column_stack([self.final_views(sequences), sequences["choice"][sequences.offsets[1:] - 1]])

    def views(self, sequences: Sequences) -> FloatArray:
        """Return the session's views before each click, indexed [event, page]."""
        clicked = sequences["choice"][:, None] == np.arange(len(self.pages))
        views = clicked.cumsum(axis=0) - clicked
        at_start = self.earlier_views(sequences) - views[sequences.offsets[:-1]]
        return np.asarray(views + at_start.repeat(sequences.lengths, axis=0))

    def limited(self, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the values that people act by, with ``β⁻²`` raised by the limit's; and ``(β / limit)²`` before."""
        values, pages = self.values(positions), len(self.pages)
        sharpness = (
            values[..., pages] * (self.max_views or values[..., -1]) * values[..., :pages].max(axis=-1)
        )
        excess = (sharpness / self.sharpest) ** 2
        values[..., pages] /= np.sqrt(1 + excess)
        return values, excess

    def people(self, positions: FloatArray) -> tuple[FloatArray, pd.DataFrame]:
        """Return the weights [person, page] at ``positions`` [person, parameter], and a table of the other values."""
        values, pages = self.limited(positions)[0], len(self.pages)
        return values[:, :pages], pd.DataFrame(values[:, pages:], columns=self.names[pages:])

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        history = self._history(sequences)
        draws = (self._logits(values, *history) for values in self.limited(positions)[0])
        return np.array([with_lapses(softmax(logits), lapse) for logits, lapse in draws])

    def likelihood(self, sequences: Sequences) -> Likelihood:
        """Return the likelihood, with its gradient if each page's preference depends on no other page's weight.

        The slope in the preferences is that of any logit: the click less its chance. Their own slopes are finite
        differences, and a single one serves for all the weights.
        """
        if not self._is_separable():
            return super().likelihood(sequences)
        pages, history, events = len(self.pages), self._history(sequences), np.arange(sequences.offsets[-1])
        clicked = np.equal.outer(np.arange(pages), sequences["choice"]).T
        by_person = sparse.csr_array((np.ones(len(events)), events, sequences.bounds))
        nudges, weight = _STEP * np.eye(len(self.names))[pages - 2 :], self.parameters[0]
        nudges[:2] = 0  # the point itself, and then the probe of the weights

        @np.errstate(all="ignore")
        def value_and_grad(positions: FloatArray) -> FloatArray:
            probes, excess = self.limited(positions + nudges[:, None])
            probes[1, :, :pages] *= 1 + _STEP
            (logits, lapse), *nudged = (self._logits(values, *history) for values in probes)
            chances = softmax(logits)
            chosen = chances[events, sequences["choice"], None]
            made = (1 - lapse) * chosen + lapse / pages
            by_logit = (clicked - chances) * ((1 - lapse) * chosen / made)
            by_lapse = (1 / pages - chosen) / made
            weights, *others = (
                by_person @ (by_logit * (moved - logits) + (rate - lapse) * by_lapse / pages) / _STEP
                for moved, rate in nudged
            )
            # So far these are slopes in the logarithms of the weights. The largest also moves the limit on β.
            own, shares = np.sum(others, axis=2).T, probes[0, :, :pages]
            weights[np.arange(len(positions)), shares.argmax(axis=1)] -= excess[0] * own[:, 0]
            weights -= shares * weights.sum(axis=1, keepdims=True)
            weights *= weight.slope(positions[:, :pages]) / weight.value(positions[:, :pages])
            return np.hstack([by_person @ np.log(made), weights, own])

        def likelihood(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
            found = np.array(list(map(value_and_grad, positions)))
            return found[..., 0], found[..., 1:]

        return likelihood

    def _history(self, sequences: Sequences) -> tuple[IntArray, FloatArray, IntArray]:
        """Return each person's number of clicks, and the views [event, page] and the page [event] before each."""
        last, pages = np.roll(sequences["choice"], 1), len(self.pages)
        resumed = np.nan_to_num(sequences.states[:, pages], nan=pages) if sequences.states.size else pages
        last[sequences.offsets[:-1]] = resumed
        return sequences.sizes, np.asfortranarray(self.views(sequences)), last

    def _logits(
        self, values: FloatArray, sizes: Any, views: Any, last: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the preferences [event, page] and the lapse rate [event, 1], at ``values`` [person, parameter]."""
        rows, pages = values.T.repeat(sizes, axis=1), len(self.pages)
        named = dict(zip(self.names[pages:], rows[pages:, :, None], strict=True))
        rationality, lapse, max_views = (
            named.pop(name, self.max_views) for name in ("rationality", "lapse", "max_views")
        )
        state = SessionState(self.pages, rows[:pages].T, rationality, max_views, views, last)
        return np.maximum(self.shopper.preferences(state, **named), -1e300), lapse

    def _is_separable(self) -> bool:
        """Try the shopper after every page, with the first page's weight and with twice that. Refuse a faulty one."""
        pages, values = len(self.pages), self.values(self.centre[None] + 0.1)
        history = pages + 1, np.eye(pages + 1, pages), np.arange(pages + 1)
        before = self._logits(values, *history)[0]
        if before.shape != (pages + 1, pages) or not np.isfinite(before).all():
            raise ValueError(
                f"The preferences of {self.name} must be numbers or −inf, indexed [shopper, page]."
            )
        values[:, 0] *= 2
        return np.array_equal(before[:, 1:], self._logits(values, *history)[0][:, 1:])
