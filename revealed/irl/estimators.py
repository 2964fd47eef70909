"""Estimators of a user's own, and what they return (docs/extending.md, "An estimator")."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from revealed.agents.model import Model, model_name
from revealed.core.arrays import FloatArray
from revealed.core.plugins import load_plugin
from revealed.core.storable import storable
from revealed.irl.fit import Fit
from revealed.logs.events import EventLog
from revealed.logs.sequences import Sequences


class Estimator(Protocol):
    """An estimator for ``--method package.module:Name``."""

    def fit(self, log: Any, task: Any, seed: int, /) -> Any:
        """Return estimates [person, parameter] as a DataFrame or an array, or a ``Fit``."""


def run_estimator(estimator: Estimator | str, name: str, log: EventLog, world: object, seed: int) -> Any:
    """Return whatever the ``estimator``, or the one that ``package.module:Name`` names, makes of ``log``."""
    found = load_plugin(estimator) if isinstance(estimator, str) else estimator
    if not hasattr(found, "fit"):
        raise ValueError(f"{name} is no estimator: it has no method fit(log, task, seed).")
    return found.fit(log, world, seed)


def aligned(table: Any, name: str, log: EventLog, columns: Sequence[str], kind: str) -> pd.DataFrame:
    """Return what the estimator ``name`` gave as a table [person, column], in the order of ``log`` and ``columns``.

    A table's people and columns are matched by name, and a column that is left out gets 0. ``kind`` is the task's
    word for a column, such as page.
    """

    def unusable(cause: str) -> ValueError:
        return ValueError(f"{name} returned estimates that cannot be used: {cause}")

    if isinstance(table, Mapping):
        table = pd.DataFrame(table)
    if isinstance(table, pd.DataFrame):
        if unknown := [column for column in table.columns if column not in columns]:
            raise unusable(f"they name the {kind} {unknown[0]!r}, which is not among {list(columns)}.")
        if not table.index.equals(pd.RangeIndex(len(table))):
            ids = table.index.astype(str)
            if not ids.is_unique or set(ids) != set(log.people):
                raise unusable(
                    "their index must hold each of log.people once, or count from 0 in that order."
                )
            table = table.set_axis(ids).loc[log.people]
        table = table.reindex(columns=list(columns), fill_value=0.0)
    try:
        array = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise unusable(f"they must be a table of numbers, not {table!r:.60}.") from None
    if array.shape != (wanted := (len(log.people), len(columns))):
        raise unusable(f"they have the shape {array.shape}, not (people, {kind}s) = {wanted}.")
    if not np.isfinite(array).all():
        raise unusable("they must all be finite.")
    return pd.DataFrame(array, log.people, pd.Index(columns, name=kind))


@storable(also=("baselines",))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PointFit(Fit):
    """A model's parameters for each person, from an estimator with no posterior."""

    model: Model
    estimates: pd.DataFrame = field()

    @property
    def name(self) -> str:
        return model_name(self.model)

    def sequences(self, log: Any) -> Sequences:
        return self.model.sequences(log)

    def new_people(self, count: int, rng: np.random.Generator, draw: int | None = None) -> FloatArray:
        """Draw unconstrained parameters [person, parameter] from the people's, or from a bootstrap ``draw``."""
        people = self.model.unconstrained(self.estimates.to_numpy())
        return rng.choice(
            people if draw is None else np.random.default_rng(draw).choice(people, len(people)), count
        )

    def probabilities(self, log: Any) -> FloatArray:
        """Return p(choice) [event, choice] at each person's estimates. An unseen person gets the median ones."""
        values = self.estimates.reindex(log.people).fillna(self.estimates.median()).to_numpy()
        return np.asarray(
            self.model.probabilities(self.sequences(log), self.model.unconstrained(values)[None])[0]
        )
