"""Rival models' losses on held-out trials, and what may be concluded from them (docs/belief.md, "Comparison")."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.learners import HABIT
from revealed.irl.belief.baselines import CHANCE, FREQUENCIES, LAST_TRIAL

LATENT = "latent"
SWAPPED = "codes swapped"
"""The fitted learner, on the log with its two observations exchanged."""

BASELINES = (LAST_TRIAL, FREQUENCIES, CHANCE)
BLIND = (HABIT, FREQUENCIES, CHANCE)
"""The models that ignore observations."""

DECISIVE = 3.0
"""A lead of this many nats is a Bayes factor of 20."""
CLEAR = 2.0
"""A clear win is decisive, and also this many standard errors."""
_FEW_PEOPLE = 8
"""Below this the spread between people is too rough a guide alone, so that between trials is a floor."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Held-out losses of each model, person by person."""

    nats: pd.DataFrame
    """The total of −log p, indexed [person, model]."""
    trials: pd.Series
    """How many of each person's trials were scored."""
    covariance: pd.DataFrame
    """Of the models' totals, if trials were independent [model, model]."""
    held_out: str
    """What was held out, in words."""
    posteriors: dict[str, Any] = field(default_factory=dict)
    """The learners' brief fits. They are not saved."""

    def __repr__(self) -> str:
        return str(self.table.round(4).to_string(index=False))

    @cached_property
    def losses(self) -> pd.Series:
        """Nats a trial, best first."""
        return (self.nats.sum() / max(self.trials.sum(), 1)).sort_values(kind="stable")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of ``models.csv``: ``model, loss, difference, standard_error``, against the best."""
        best = self.losses.index[0]
        rows = [(name, loss, *self.gap(name, best)) for name, loss in self.losses.items()]
        return pd.DataFrame(rows, columns=["model", "loss", "difference", "standard_error"])

    @property
    def best(self) -> str:
        """The best of the models that can be fitted, which leaves out the baselines."""
        return str(self.losses.drop([*BASELINES, SWAPPED], errors="ignore").index[0])

    @cached_property
    def people(self) -> pd.DataFrame:
        """The table of ``best_models.csv``: ``person, model, loss, above_chance``, then every model's loss."""
        nats = self.nats.drop(columns=SWAPPED, errors="ignore")
        above = nats[CHANCE] - nats.min(axis=1) > DECISIVE
        losses = nats.div(self.trials.replace(0, np.nan), axis=0)
        best = nats.idxmin(axis=1).where(above, CHANCE)
        own = losses.min(axis=1).where(above, losses[CHANCE])
        table = pd.DataFrame({"model": best, "loss": own, "above_chance": above})
        return table.join(losses.add_prefix("loss_")).rename_axis("person").reset_index()

    def gap(self, model: str, other: str) -> tuple[float, float]:
        """Return how many more nats a trial ``model`` loses than ``other``, and the standard error of that."""
        gaps = self.nats[model] - self.nats[other]
        total = max(self.trials.sum(), 1)
        people = (self.trials > 0).sum()
        mean = gaps.sum() / total
        variance = ((gaps - mean * self.trials) ** 2).sum() * people / max(people - 1, 1)
        if people < _FEW_PEOPLE:
            pair = self.covariance.loc[[model, other], [model, other]].to_numpy()
            variance = max(variance, pair.trace() - 2 * pair[0, 1])
        return float(mean), float(np.sqrt(variance) / total)

    def against(self, model: str, other: str) -> str:
        """Say what the two lose, with the standard error of the gap."""
        ours, theirs, error = self.losses[model], self.losses[other], self.gap(model, other)[1]
        return f"{ours:.3f} nats a held-out trial, against {theirs:.3f} (gap ± {error:.3f})"

    def beats(self, model: str, other: str) -> bool:
        """Whether ``model`` clearly predicts better than ``other``."""
        lead, error = self.gap(other, model)
        return lead > CLEAR * error and lead * int(self.trials.sum()) > DECISIVE

    def winner_over(self, model: str) -> str | None:
        """Return the best of the rivals that clearly beat ``model``, if any does."""
        return next((name for name in self.losses.index if self.beats(name, model)), None)

    def best_blind(self, model: str) -> str:
        """Return the best model, other than ``model``, that ignores observations."""
        return str(next(name for name in self.losses.index if name in BLIND and name != model))

    def supports(self, model: str) -> bool:
        """Whether ``model`` clearly beats ignoring observations, and no rival clearly beats it."""
        return self.beats(model, self.best_blind(model)) and not self.winner_over(model)

    def supports_people(self, model: str) -> pd.Series:
        """The same for each person, by decisive leads; a rival's must be twice that, as there are many.

        It is false for all if it is false for the log.
        """
        blind = self.nats[[name for name in BLIND if name in self.nats and name != model]].min(axis=1)
        own = self.nats[model]
        return (blind - own > DECISIVE) & (own - self.nats.min(axis=1) < 2 * DECISIVE) & self.supports(model)

    def looks_swapped(self, model: str) -> bool:
        """Whether exchanging the two observations makes ``model`` clearly better, and better than ignoring them."""
        return (
            SWAPPED in self.nats
            and self.beats(SWAPPED, model)
            and self.beats(SWAPPED, self.best_blind(model))
        )

    def summary(self, model: str) -> dict[str, Any]:
        return {
            "held_out": self.held_out,
            "trials": int(self.trials.sum()),
            "best": self.best,
            "clear_winner": self.winner_over(model),
            "supported": self.supports(model),
            "codes_look_swapped": self.looks_swapped(model),
            "no_better_than_chance": list(self.people.query("not above_chance")["person"]),
            "models": self.table,
        }

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("nats", "trials", "covariance", "held_out")}
