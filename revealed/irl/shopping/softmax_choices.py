"""A choice model for estimators that give only weights: softmax on the satiation reward, with lapses."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logit

from revealed.agents.shopping.satiation import Satiation
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.shopping.task import ShoppingTask
from revealed.logs.events import ShoppingLog

_PEOPLE, _CLICKS = 1_000, 500
"""The noise is fitted to so many people, and to so many clicks of each."""
_LAPSES = logit([0.01, 0.9])  # at 1 the rationality would have no slope to follow


@storable()
@dataclass(frozen=True, eq=False)
class SoftmaxChoices:
    """People whom the fit has seen act on their own weights, and others on the mean. Each kind has its own noise."""

    model: Satiation
    positions: FloatArray
    """Unconstrained parameters [person, parameter]. One more row, the last, is for any unseen person."""
    views: IntArray
    """At the end of each fitted session, indexed [session, page]."""

    @classmethod
    def of(cls, task: ShoppingTask, weights: pd.DataFrame, noise: Any, views: IntArray) -> Self:
        """``noise`` [seen or unseen, 2] has the unconstrained rationality and lapse rate."""
        model, rows = Satiation(task.pages, task.max_views, np.inf), np.vstack([weights, weights.mean()])
        noises = np.repeat(noise, [len(weights), 1], axis=0)
        return cls(model, np.hstack([model.parameters[0].score(rows + 1e-20), noises]), views)

    def probabilities(self, log: ShoppingLog, people: IntArray, continued: IntArray) -> FloatArray:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page].

        ``people`` [person] and ``continued`` [session] are the places in the fitted log of those in ``log``, or -1.
        """
        states = np.where(continued[:, None] < 0, np.nan, self.views[continued])
        sequences = replace(self.model.sequences(log), states=states)
        return np.asarray(self.model.probabilities(sequences, self.positions[None, people])[0])


def calibrate(weights: pd.DataFrame, log: ShoppingLog, task: ShoppingTask) -> SoftmaxChoices:
    """Fit the rationality and lapse by maximum likelihood, on a sample of the log that gave ``weights``."""
    start = [np.log(task.max_views / len(task.pages)), logit(0.2)]  # a rationality of 1
    choices = SoftmaxChoices.of(task, weights, [start, start], np.empty(0, int))
    model, people = choices.model, np.random.default_rng(0).permutation(len(log.people))[:_PEOPLE]
    sequences = model.sequences(log)
    likelihood = model.likelihood(sequences.take(people).first(_CLICKS))

    def loss(noise: FloatArray, positions: FloatArray) -> tuple[float, FloatArray]:
        positions[..., -2:] = noise
        value, gradient = cast(Any, likelihood(positions))
        return -value.mean(), -gradient[0, :, -2:].mean(axis=0)

    bounds = [start[0] + np.array([-7, 7]), _LAPSES]
    noise = [
        minimize(loss, start, (choices.positions[None, rows],), jac=True, bounds=bounds).x
        for rows in (weights.index.get_indexer(log.people)[people], np.full_like(people, -1))
    ]
    return SoftmaxChoices.of(task, weights, noise, model.final_views(sequences).astype(np.int32))
