"""The smallest model that has every kind of parameter: a coin with a personal bias and a shared habit."""

import numpy as np
import pandas as pd
from scipy.special import expit

from revealed import BeliefLog, Model, Parameter, Sequences


class Coin(Model):
    """The log odds of heads are the bias, plus the habit after heads. The chance ``idle`` has no effect."""

    parameters = (Parameter("bias", 0.0), Parameter("idle", 0.5, 0, 1), Parameter("habit", 0.0, shared=True))

    def __init__(self, gradient=True):
        self.gradient = gradient

    def sequences(self, log):
        return Sequences.of(log, choice=log.actions)

    def final_states(self, sequences, scores):
        return sequences["choice"][sequences.offsets[1:] - 1, None].astype(float)

    def last(self, sequences):
        last = np.roll(sequences["choice"], 1).astype(float)
        last[sequences.offsets[:-1]] = np.nan_to_num(sequences.states).sum(axis=1)
        return last

    def probabilities(self, sequences, scores):
        own = scores[:, sequences.event_person]
        heads = expit(own[..., 0] + own[..., 2] * self.last(sequences))
        return np.stack([1 - heads, heads], axis=2)

    def likelihood(self, sequences):
        counts = np.zeros((len(sequences), 2, 2))  # [person, last, choice]
        np.add.at(counts, (sequences.event_person, self.last(sequences).astype(int), sequences["choice"]), 1)
        heads, tosses = counts[..., 1], counts.sum(axis=2)

        def likelihood(scores):
            odds = scores[..., :1] + scores[..., 2:] * [0, 1]
            excess = heads - tosses * expit(odds)
            gradient = np.stack([excess.sum(axis=2), 0 * excess[..., 0], excess[..., 1]], axis=2)
            return (heads * odds - tosses * np.logaddexp(0, odds)).sum(
                axis=2
            ), gradient if self.gradient else None

        return likelihood


def toss(biases, tosses, rng, habit=0.0, **labels):
    """A log from biases [person, session], with labels that broadcast to the same shape."""
    biases = np.asarray(biases, dtype=float)
    choices = np.zeros((*biases.shape, tosses + 1), dtype=int)
    for step in range(tosses):
        choices[..., step + 1] = rng.random(biases.shape) < expit(biases + habit * choices[..., step])
    actions, owners = choices[..., 1:].ravel(), np.arange(len(biases)).repeat(biases.shape[1])
    log = BeliefLog.from_arrays(actions, 0 * actions, np.full(biases.size, tosses), owners)
    columns = {
        name: np.broadcast_to(values, biases.shape).ravel().repeat(tosses) for name, values in labels.items()
    }
    return BeliefLog(log.table.assign(**{name: pd.Categorical(values) for name, values in columns.items()}))
