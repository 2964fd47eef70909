"""Comparing models by their losses on held-out events, in any task (docs/inference.md, "Comparing models")."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.core.storable import storable
from revealed.logs.events import EventLog

DECISIVE = 3.0
"""A lead of this many nats is a Bayes factor of 20."""
CLEAR = 2.0
"""A clear win is decisive, and also this many standard errors."""
FEWEST_CLUSTERS = 8
"""The spread between fewer people or sessions than this is too rough a guide to an error by itself."""


@storable()
@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out losses of each model, person by person."""

    nats: pd.DataFrame
    """The total of −log p, indexed [person, model]. The model under test comes first."""
    events: pd.Series
    """How many of each person's events were scored."""
    covariance: pd.DataFrame
    """Of the models' totals [model, model], if sessions were independent; with few sessions, if events were."""
    held_out: str
    """What was held out, in words."""

    @classmethod
    def of(cls, chances: pd.DataFrame, log: EventLog, held_out: str) -> Self:
        """Score each model's ``chances`` [event, model] of the choices made in ``log``.

        Their index is the events' places in ``log``, and those that it lacks are not scored.
        """
        losses = -np.log(chances.clip(lower=1e-300))
        session = np.arange(len(log.lengths)).repeat(log.lengths)[losses.index]
        by_person, centred = losses.groupby(log.session_person[session]), losses - losses.mean()
        if len(by_session := centred.groupby(session).sum()) >= FEWEST_CLUSTERS:
            centred = by_session
        covariance = centred.T @ centred * len(centred) / max(len(centred) - 1, 1)
        nats, events = (
            totals.reindex(range(len(log.people)), fill_value=0).set_axis(log.people)
            for totals in (by_person.sum(), by_person.size())
        )
        return cls(nats, events, covariance, held_out)

    def __repr__(self) -> str:
        return f"Loss on {self.held_out}:\n{self.table.round(4).to_string(index=False)}"

    @property
    def scored(self) -> int:
        """The number of events that were scored."""
        return int(self.events.sum())

    @cached_property
    def losses(self) -> pd.Series:
        """Nats an event, best first. NaN if nothing was scored."""
        return (self.nats.sum() / (self.scored or np.nan)).sort_values(kind="stable")

    @cached_property
    def table(self) -> pd.DataFrame:
        """``model, loss, difference, standard_error``, against the best."""
        return self.gaps(self.losses.index, self.losses.index[0])

    def summary(self, event: str) -> dict[str, Any]:
        """For ``summary.json``. ``event`` is the task's word for one."""
        return {
            "on": self.held_out,
            f"{event}s": self.scored,
            "loss": self.losses[self.nats.columns].to_dict(),
        }

    def gap(self, model: str, other: str) -> tuple[float, float]:
        """Return how many more nats an event ``model`` loses than ``other``, and the standard error of that.

        The error is paired, and clustered by person. With few people it is at least that by ``covariance``.
        """
        gaps, total = self.nats[model] - self.nats[other], max(self.scored, 1)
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
        return lead > CLEAR * error and lead * self.scored > DECISIVE

    def winner_over(self, model: str) -> str | None:
        """Return the best of the rivals that clearly beat ``model``, if any does."""
        return next((name for name in self.losses.index if self.beats(name, model)), None)
