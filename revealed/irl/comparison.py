"""Comparing models by their losses on held-out events, in any task (docs/inference.md, "Comparing models")."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.logs.events import EventLog

DECISIVE = 3.0
"""A lead of this many nats is a Bayes factor of 20."""
CLEAR, LIKELY = 2.0, 1.0
"""A clear win, and a likely one, are decisive and also so many standard errors."""
FEWEST_CLUSTERS = 8
"""The spread between fewer people or sessions than this is too rough a guide to an error by itself."""
PRECISE, SMALL_SHARE = 0.7, 0.05
"""A gap needs no more work once its Monte Carlo error is so many nats, or this share of it."""
LEAST_GAIN = 0.02
"""One more segment must also gain so many nats a person, so that a large log is not split over a trifle."""

Scored = tuple[FloatArray, float]
"""A model's held-out log evidence for each person, and the Monte Carlo standard error of its total."""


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
    noise: Mapping[str, float] = field(default_factory=dict)
    """The Monte Carlo standard error of each model's total, where one was estimated."""

    @classmethod
    def of_people(cls, scored: Mapping[str, Scored]) -> Self:
        """Compare models by their evidence alone. Each person counts as one event."""
        nats = -pd.DataFrame({name: each[0] for name, each in scored.items()})
        noise = {name: each[1] for name, each in scored.items()}
        return cls(nats, pd.Series(1, nats.index), 0 * nats.cov(ddof=0), "each person in turn", noise)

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

    def joined(self, other: Self) -> Self:
        """Return the comparison on the people of both."""
        nats, events = pd.concat([self.nats, other.nats]), pd.concat([self.events, other.events])
        covariance = self.covariance + other.covariance
        return replace(
            self, nats=nats, events=events, covariance=covariance, held_out=f"{len(nats):,} held-out people"
        )

    def with_evidence(self, model: str, scored: Scored) -> Self:
        """Return this comparison with another estimate of that model's losses."""
        return replace(
            self, nats=self.nats.assign(**{model: -scored[0]}), noise={**self.noise, model: scored[1]}
        )

    def sharpened(self, again: Callable[[str], Scored | None], tested: Sequence[str] = ()) -> Self:
        """Work harder on the two models that may well lead, and the ``tested`` ones, until their gaps are precise.

        ``again`` estimates a model's evidence with more effort than the last time, or is None if it can afford no more.
        """
        comparison, spent = self, set[str]()
        while True:
            at_best = comparison.nats.sum() - CLEAR * pd.Series(comparison.noise, dtype=float)
            leading = list(at_best.dropna().nsmallest(2).index)
            others = [name for name in comparison.noise if name in (*leading[1:], *tested)]
            pairs = [(leading[0], other) for other in others if not comparison._precise(leading[0], other)]
            # Work on the far more precise model of a pair would hardly narrow its error.
            rough = [
                name
                for pair in pairs
                for name in pair
                if name not in spent and comparison.noise[name] >= comparison._noise(*pair) / 3
            ]
            name = max(rough, key=comparison.noise.__getitem__, default=None)
            if name is None:
                return comparison
            if scored := again(name):
                comparison = comparison.with_evidence(name, scored)
            else:
                spent.add(name)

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
        """``model, loss, difference, standard_error``, against the best, and any ``monte_carlo_error`` of the loss."""
        table = self.gaps(self.losses.index, self.losses.index[0])
        return (
            table.assign(monte_carlo_error=table["model"].map(self.noise) / self.scored)
            if self.noise
            else table
        )

    def summary(self, event: str) -> dict[str, Any]:
        """For ``summary.json``. ``event`` is the task's word for one."""
        return {
            "on": self.held_out,
            f"{event}s": self.scored,
            "loss": self.losses[self.nats.columns].to_dict(),
            "monte_carlo_error": {name: error / self.scored for name, error in self.noise.items()},
            "tied": self.tied(self.losses.index[0]),
        }

    def gap(self, model: str, other: str) -> tuple[float, float]:
        """Return how many more nats an event ``model`` loses than ``other``, and the standard error of that.

        The error is paired, and clustered by person. With few people it is at least that by ``covariance``. It
        includes the Monte Carlo error.
        """
        gaps, total = self.nats[model] - self.nats[other], max(self.scored, 1)
        people, mean = (self.events > 0).sum(), gaps.sum() / total
        variance = ((gaps - mean * self.events) ** 2).sum() * people / max(people - 1, 1)
        if people < FEWEST_CLUSTERS:
            pair = self.covariance.loc[[model, other], [model, other]].to_numpy()
            variance = max(variance, pair.trace() - 2 * pair[0, 1])
        return float(mean), float(np.sqrt(variance + self._noise(model, other) ** 2) / total)

    def gaps(self, models: Iterable[str], reference: str) -> pd.DataFrame:
        """Return ``model, loss, difference, standard_error`` for each of ``models``, against the ``reference``."""
        rows = [(name, self.losses[name], *self.gap(name, reference)) for name in models]
        return pd.DataFrame(rows, columns=["model", "loss", "difference", "standard_error"])

    def beats(self, model: str, other: str, errors: float = CLEAR) -> bool:
        """Whether ``model`` predicts decisively better than ``other``, and by so many standard ``errors``."""
        lead, error = self.gap(other, model)
        return lead > errors * error and lead * self.scored > DECISIVE + errors * self._noise(model, other)

    def tied(self, model: str, among: Sequence[str] | None = None) -> list[str]:
        """Return the models that the log cannot tell from ``model``, in the order of the alphabet."""
        others = sorted(set(self.nats.columns if among is None else among) - {model})
        return [name for name in others if not (self.beats(model, name) or self.beats(name, model))]

    def winner_over(self, model: str, errors: float = CLEAR) -> str | None:
        """Return the best of the rivals that beat ``model``, by default clearly, if any does."""
        return next((name for name in self.losses.index if self.beats(name, model, errors)), None)

    def _noise(self, model: str, other: str) -> float:
        return (model != other) * float(np.hypot(self.noise.get(model, 0), self.noise.get(other, 0)))

    def _precise(self, model: str, other: str) -> bool:
        lead = abs(self.nats[model].sum() - self.nats[other].sum())
        return bool(self._noise(model, other) <= max(PRECISE, SMALL_SHARE * lead))


def choose_count(held_out: Callable[[int], Scored], most: int = 8) -> int:
    """Add segments for as long as one more clearly predicts held-out people better."""
    count, fewer = 1, held_out(1)
    while count < most:
        comparison = Comparison.of_people({"fewer": fewer, "more": (more := held_out(count + 1))})
        if not comparison.beats("more", "fewer") or comparison.gap("fewer", "more")[0] <= LEAST_GAIN:
            break
        count, fewer = count + 1, more
    return count
