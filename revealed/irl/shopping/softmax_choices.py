"""A choice model for estimators that give only weights: softmax on the satiation reward, with lapses."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from revealed.agents.shopping import choice
from revealed.agents.shopping.satiation import Satiation
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.shopping.task import ShoppingTask
from revealed.logs.events import ShoppingLog

_CALIBRATION_CELLS = 100_000
_LAPSES = (0.01, 0.9)  # at 1 the rationality would have no slope to follow


@storable()
@dataclass(frozen=True)
class Noise:
    rationality: float
    lapse: float

    def chances(self, rewards: FloatArray) -> FloatArray:
        return choice.with_lapses(choice.softmax(rewards, self.rationality), self.lapse)


@storable()
@dataclass(frozen=True, eq=False)
class SoftmaxChoices:
    """People whom the fit has seen act on their own weights, and others on the mean. Each has its own noise."""

    task: ShoppingTask
    weights: pd.DataFrame
    own: Noise
    pooled: Noise
    views: IntArray
    """At the end of each fitted session, indexed [session, page]."""

    def probabilities(self, log: ShoppingLog, continued: IntArray | None = None) -> FloatArray:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page].

        ``continued`` gives the fitted session that each session of ``log`` continues, or -1.
        """
        model, weights = Satiation(self.task.pages), self.weights.to_numpy()
        sequences, known = model.sequences(log), self.weights.index.get_indexer(log.people)
        if continued is not None:
            sequences = replace(
                sequences, states=np.where(continued[:, None] < 0, np.nan, self.views[continued])
            )
        parts = []
        for people in sequences.batches(100_000):
            some = sequences.take(people)
            person, counts = known[people][some.event_person], model.views(some)
            own = self.own.chances(self.task.rewards(weights[person], counts))
            pooled = self.pooled.chances(self.task.rewards(weights.mean(axis=0), counts))
            parts.append(np.where(person[:, None] >= 0, own, pooled))
        return np.concatenate(parts)


def calibrate(weights: pd.DataFrame, log: ShoppingLog, task: ShoppingTask, seed: int = 0) -> SoftmaxChoices:
    """Fit the rationality and lapse by maximum likelihood, on a sample of the log that gave ``weights``."""
    model, order = Satiation(task.pages), np.random.default_rng(seed).permutation(len(log.lengths))
    before = np.cumsum(log.lengths[order]) - log.lengths[order]
    sample = log.select_sessions(
        np.isin(np.arange(len(order)), order[before < _CALIBRATION_CELLS / len(log.pages)])
    )
    own = weights.loc[sample.people].to_numpy()[np.repeat(sample.session_person, sample.lengths)]
    counts = model.views(model.sequences(sample))
    found = [
        _best_noise(task.rewards(each, counts), sample.clicks)
        for each in (own, weights.to_numpy().mean(axis=0))
    ]
    views = model.final_states(model.sequences(log), np.empty(0)).astype(np.int32)
    return SoftmaxChoices(task, weights, found[0], found[1], views)


def _best_noise(rewards: FloatArray, clicks: IntArray) -> Noise:
    rewards = np.asfortranarray(rewards)

    def loss(point: FloatArray) -> float:
        chances = Noise(np.exp(point[0]), point[1]).chances(rewards)
        return float(-np.log(chances[np.arange(len(clicks)), clicks]).mean())

    found = minimize(loss, [0.0, 0.2], method="L-BFGS-B", bounds=[(-7, 7), _LAPSES], tol=1e-6)
    return Noise(float(np.exp(found.x[0])), float(found.x[1]))
