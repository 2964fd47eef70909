"""The model that the engine pools: a logit whose utilities are ψ(s, a) · θ + h(s, a) (Hotz and Miller, 1993).

An event's *utilities* [action, parameter + 1] hold ψ for the unconstrained parameters, and last the offset h.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import softmax

from revealed.agents.model import Likelihood, Model, Parameter
from revealed.core.arrays import FloatArray, IntArray, Singles
from revealed.core.compiled import vector_kernel
from revealed.core.elementary import log, single_exp
from revealed.core.storable import storable
from revealed.logs.sequences import Sequences

WIDTH, SPREAD, SPREAD_WIDTH = 10.0, 0.5, 1.0
"""The priors of ``Parameter``, where one unit changes a typical choice's log odds by about a third of a nat."""
_BLOCK = 512


@dataclass(frozen=True)
class Scaled(Parameter):
    """A weight whose unconstrained form is ``scale`` times its value, so that no feature's unit matters."""

    scale: float = 1.0

    def value(self, position: FloatArray) -> FloatArray:
        return position / self.scale

    def slope(self, position: FloatArray) -> FloatArray:
        return np.full_like(position, 1 / self.scale)

    def score(self, value: FloatArray | float) -> FloatArray:
        return np.asarray(value * self.scale)


@storable()
class SuccessorLogit(Model):
    """Each person has a weight for each of ``terms``, about a mean whose wide prior is centred on ``means``.

    ``features`` has a method ``utilities(log)``, which gives them for every event.
    """

    name, concave = "successor features", True

    def __init__(self, features: Any, terms: Sequence[str], means: FloatArray, scales: FloatArray) -> None:
        self.features, self.terms, self.means, self.scales = features, terms, means, scales
        self.parameters = [
            Scaled(term, mean, width=WIDTH, spread=SPREAD, spread_width=SPREAD_WIDTH, scale=scale)
            for term, mean, scale in zip(terms, means.tolist(), scales.tolist(), strict=True)
        ]

    def sequences(self, log: Any) -> Sequences:
        return Sequences.of(log, choice=log.actions, utilities=self.features.utilities(log))

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        return chances(sequences["utilities"], sequences.bounds, positions)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        return logit_likelihood(sequences["utilities"], sequences["choice"], sequences.bounds)

    def cost(self, sequences: Sequences) -> FloatArray:
        return 50.0 + sequences.sizes * np.prod(sequences["utilities"].shape[1:]) / 6


def chances(utilities: Singles, bounds: IntArray, positions: FloatArray) -> FloatArray:
    """Return p(action) [draw, event, action]. Person ``i`` has the events from ``bounds[i]`` up to the next."""
    logits = np.empty((*utilities.shape[1::-1], len(positions)))
    for person, (first, last) in enumerate(pairwise(bounds)):
        own = utilities[first:last].swapaxes(0, 1)
        logits[:, first:last] = own[..., :-1] @ positions[:, person].T + own[..., -1:]
    return np.asarray(softmax(logits, axis=0).T)


def logit_likelihood(
    utilities: Singles, choices: IntArray, bounds: IntArray
) -> Callable[[FloatArray], tuple[FloatArray, FloatArray]]:
    """Return the ``Likelihood`` of ``choices`` [event]. It keeps each other action's gap to the one chosen."""
    events, actions, size = utilities.shape
    rows, first = utilities.reshape(-1, size), actions * np.arange(events)
    gaps, taken = np.empty((actions - 1, size, events), np.float32), rows.take(first + choices, axis=0)
    for other in range(1, actions):
        gaps[other - 1] = (rows.take(first + (choices + other) % actions, axis=0) - taken).T
    return lambda positions: _value_and_grad(gaps, bounds, np.ascontiguousarray(positions, float))


@vector_kernel
def _value_and_grad(gaps: Singles, bounds: IntArray, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """log p = −log(1 + Σ exp(gap · x)). The inner loops run over a block of events, so that they vectorise."""
    draws, people, size = positions.shape
    value, gradient = np.zeros((draws, people)), np.zeros((draws, people, size))
    odds, totals, one = np.empty((len(gaps), _BLOCK), np.float32), np.empty(_BLOCK, np.float32), np.float32(1)
    for person in range(people):
        for first in range(bounds[person], bounds[person + 1], _BLOCK):
            last = min(first + _BLOCK, bounds[person + 1])
            count = last - first
            for draw in range(draws):
                for t in range(count):
                    totals[t] = one
                for other in range(len(gaps)):
                    own, row = odds[other], gaps[other, size, first:last]
                    for t in range(count):
                        own[t] = row[t]
                    for at in range(size):
                        row, weight = gaps[other, at, first:last], np.float32(positions[draw, person, at])
                        for t in range(count):
                            own[t] += weight * row[t]
                    for t in range(count):
                        own[t] = single_exp(own[t])
                        totals[t] += own[t]
                surprise = 0.0
                for t in range(count):
                    surprise += log(np.float64(totals[t]))
                value[draw, person] -= surprise
                for other in range(len(gaps)):
                    own = odds[other]
                    for t in range(count):
                        own[t] /= totals[t]
                    for at in range(size):
                        row, expected = gaps[other, at, first:last], np.float32(0)
                        for t in range(count):
                            expected += own[t] * row[t]
                        gradient[draw, person, at] -= expected
    return value, gradient
