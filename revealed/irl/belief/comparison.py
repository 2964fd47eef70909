"""Rival models' losses on held-out trials, and what may be concluded from them (docs/belief.md, "Comparison")."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.learners import HABIT
from revealed.core.storable import storable
from revealed.irl.baselines import BASELINES, CHANCE, FREQUENCIES
from revealed.irl.comparison import DECISIVE, LIKELY, Comparison

SWAPPED = "codes swapped"
"""The fitted learner, on the log with its two observations exchanged."""

BLIND = (HABIT, FREQUENCIES, CHANCE)
"""The models that ignore observations."""


@storable(without=("posteriors",))
@dataclass(frozen=True, eq=False, repr=False)
class BeliefComparison(Comparison):
    """With the belief task's baselines, and its checks that people learn at all."""

    posteriors: dict[str, Any] = field(default_factory=dict)
    """The learners' brief fits. They are not saved."""

    @property
    def best(self) -> str:
        """The best of the models that can be fitted, which leaves out the baselines."""
        return str(self.losses.drop([*BASELINES, SWAPPED], errors="ignore").index[0])

    @cached_property
    def people(self) -> pd.DataFrame:
        """The table of ``best_models.csv``: ``person, model, loss, above_chance``, then every model's loss."""
        nats = self.nats.drop(columns=SWAPPED, errors="ignore")
        above = nats[CHANCE] - nats.min(axis=1) > DECISIVE
        losses = nats.div(self.events.replace(0, np.nan), axis=0)
        best = nats.idxmin(axis=1).where(above, CHANCE)
        own = losses.min(axis=1).where(above, losses[CHANCE])
        table = pd.DataFrame({"model": best, "loss": own, "above_chance": above})
        return table.join(losses.add_prefix("loss_")).rename_axis("person").reset_index()

    def against(self, model: str, other: str) -> str:
        """Say what the two lose, and the gap with its standard error."""
        ours, theirs, (gap, error) = self.losses[model], self.losses[other], self.gap(model, other)
        return (
            f"{ours:.3f} nats a held-out trial, against {theirs:.3f} (a gap of {abs(gap):.3f} ± {error:.3f})"
        )

    def best_blind(self, model: str) -> str:
        """Return the best model, other than ``model``, that ignores observations."""
        return str(next(name for name in self.losses.index if name in BLIND and name != model))

    def supports(self, model: str) -> bool:
        """Whether ``model`` clearly beats ignoring observations, and no rival is likely to be better."""
        return self.beats(model, self.best_blind(model)) and not self.winner_over(model, LIKELY)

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

    def verdict(self, model: str) -> dict[str, Any]:
        """What may be concluded about ``model``, for ``summary.json``."""
        return {
            "held_out": self.held_out,
            "trials": self.scored,
            "best": self.best,
            "clear_winner": self.winner_over(model),
            "tied": [name for name in self.tied(model) if name != SWAPPED],
            "supported": self.supports(model),
            "codes_look_swapped": self.looks_swapped(model),
            "no_better_than_chance": list(self.people.query("not above_chance")["person"]),
            "models": self.table,
        }
