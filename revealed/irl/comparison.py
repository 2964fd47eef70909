"""Comparing models by their losses on held-out events, in any task (docs/inference.md, "Comparing models")."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray

DECISIVE = 3.0
"""A lead of this many nats is a Bayes factor of 20."""
CLEAR = 2.0
"""A clear win is decisive, and also this many standard errors."""
FEWEST_CLUSTERS = 8
"""The spread between fewer people or sessions than this is too rough a guide to an error by itself."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out losses of each model, person by person."""

    nats: pd.DataFrame
    """The total of −log p, indexed [person, model]."""
    events: pd.Series
    """How many of each person's events were scored."""
    covariance: pd.DataFrame
    """Of the models' totals [model, model], if sessions were independent; with few sessions, if events were."""

    @classmethod
    def of(cls, losses: pd.DataFrame, person: IntArray, session: IntArray) -> Self:
        """Sum ``losses`` [event, model] by the ``person`` [event] who made each, in which ``session`` [event]."""
        by_person, centred = losses.groupby(person), losses - losses.mean()
        if len(by_session := centred.groupby(session).sum()) >= FEWEST_CLUSTERS:
            centred = by_session
        covariance = centred.T @ centred * len(centred) / max(len(centred) - 1, 1)
        return cls(by_person.sum(), by_person.size(), covariance)

    @cached_property
    def losses(self) -> pd.Series:
        """Nats an event, best first."""
        return (self.nats.sum() / max(self.events.sum(), 1)).sort_values(kind="stable")

    def gap(self, model: str, other: str) -> tuple[float, float]:
        """Return how many more nats an event ``model`` loses than ``other``, and the standard error of that.

        The error is paired, and clustered by person. With few people it is at least that by ``covariance``.
        """
        gaps, total = self.nats[model] - self.nats[other], max(self.events.sum(), 1)
        people, mean = (self.events > 0).sum(), gaps.sum() / total
        variance = ((gaps - mean * self.events) ** 2).sum() * people / max(people - 1, 1)
        if people < FEWEST_CLUSTERS:
            pair = self.covariance.loc[[model, other], [model, other]].to_numpy()
            variance = max(variance, pair.trace() - 2 * pair[0, 1])
        return float(mean), float(np.sqrt(variance) / total)

    def gaps(self, models: Iterable[str], reference: str) -> pd.DataFrame:
        """Return ``model, loss, difference, standard_error`` for each of ``models``, against the ``reference``."""
        rows = [(name, self.losses[name], *self.gap(name, reference)) for name in models]
        return pd.DataFrame(rows, columns=["model", "loss", "difference", "standard_error"])

    def beats(self, model: str, other: str) -> bool:
        """Whether ``model`` clearly predicts better than ``other``."""
        lead, error = self.gap(other, model)
        return lead > CLEAR * error and lead * int(self.events.sum()) > DECISIVE

    def winner_over(self, model: str) -> str | None:
        """Return the best of the rivals that clearly beat ``model``, if any does."""
        return next((name for name in self.losses.index if self.beats(name, model)), None)
