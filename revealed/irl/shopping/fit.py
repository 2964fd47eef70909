"""What every shopping estimator returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray
from revealed.core.notebook import as_html
from revealed.irl.archive import Archive
from revealed.irl.shopping.origin import Origin
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import matching_sessions

if TYPE_CHECKING:
    from revealed.irl.inference import Posterior
    from revealed.irl.shopping.softmax_choices import SoftmaxChoices

_COMMON = (
    "method",
    "weights",
    "lower",
    "upper",
    "converged",
    "stop_reason",
    "effects",
    "segments",
    "segment_profiles",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingFit:
    """Each person's weights, indexed [person, page] and summing to 1, with 90% bounds where known."""

    reward: ClassVar[str] = "satiation"

    method: str
    weights: pd.DataFrame
    lower: pd.DataFrame | None = None
    upper: pd.DataFrame | None = None
    converged: bool | None
    stop_reason: str
    effects: pd.DataFrame | None = None
    """The table of ``effects.csv``, if the fit was made ``by`` a label."""
    segments: pd.DataFrame | None = None
    """The table of ``segments.csv``, if segments were asked for."""
    segment_profiles: pd.DataFrame | None = None
    posterior: "Posterior | None" = None
    """The draws, if the method samples."""
    origin: Origin | None = None

    def __repr__(self) -> str:
        people, pages = self.weights.shape
        size = f"{people:,} people on {pages} page types"
        return f"<{self.method} fit of the {self.reward} reward to {size}: {self.stop_reason}>"

    def _repr_html_(self) -> str:
        means = self.weights.describe(percentiles=[0.1, 0.9]).T[["mean", "10%", "90%"]]
        return as_html(f"{repr(self)[1:-1]}. The estimated weights:", means)

    @property
    def rewards(self) -> pd.DataFrame:
        """The table of ``rewards.csv``: ``person, page, weight, lower, upper``."""
        people, pages = self.weights.shape
        table = {
            "person": pd.Categorical.from_codes(
                np.arange(people, dtype=np.int32).repeat(pages), self.weights.index
            ),
            "page": pd.Categorical.from_codes(
                np.tile(np.arange(pages, dtype=np.int8), people), self.weights.columns
            ),
        }
        for name, values in {"weight": self.weights, "lower": self.lower, "upper": self.upper}.items():
            table[name] = np.nan if values is None else values.to_numpy().ravel()
        return pd.DataFrame(table, copy=False)

    def checked_origin(self) -> Origin:
        """Return the log and settings that the fit was made from, or refuse a fit that was made by hand."""
        if self.origin is None:
            raise ValueError("This needs a fit that fit_shopping made, which knows its log and settings.")
        return self.origin

    def probabilities(self, log: ShoppingLog) -> FloatArray | None:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page], if there is a model.

        ``log`` has this fit's pages. People whom the fit has not seen start from the population.
        """
        return None

    def chances(self, log: ShoppingLog) -> FloatArray:
        """Return ``probabilities(log)``; for a method with no choice model, a softmax on its weights."""
        if (chances := self.probabilities(log)) is not None:
            return chances
        return self.softmax_choices.probabilities(
            log, matching_sessions(log, self.checked_origin().outline).continued
        )

    @cached_property
    def softmax_choices(self) -> "SoftmaxChoices":
        """The choice model that stands in for a method that has none."""
        from revealed.irl.shopping.softmax_choices import calibrate  # loads numba

        return calibrate(self.weights, self.checked_origin().log, self.checked_origin().task)

    def cautions(self) -> list[str]:
        """What a reader must know before using the weights."""
        return [f"The fit did not converge: {self.stop_reason}."] if self.converged is False else []

    def summary(self) -> dict[str, Any]:
        """What the method learned beyond the weights, and its diagnostics, for ``summary.json``."""
        return {
            "method": self.method,
            "reward": self.reward,
            **({"reward_reason": self.origin.reason} if self.origin else {}),
            "converged": self.converged,
            "stop_reason": self.stop_reason,
        }

    def files(self) -> dict[str, pd.DataFrame]:
        """The tables that the command line writes, by file name."""
        pooling = {f"{name}.csv": getattr(self, name) for name in _COMMON[-3:]}
        return {"rewards.csv": self.rewards} | {
            name: table for name, table in pooling.items() if table is not None
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write ``fit.npz`` in ``folder``, for ``load_fit`` and ``revealed predict``. It holds no copy of the log."""
        return self.archive().save(folder)

    def archive(self) -> Archive:
        """Return what ``save`` writes. A class of the user's own is saved as the nearest one of ours."""
        kind = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("revealed."))
        modelled = kind.probabilities is not ShoppingFit.probabilities  # type: ignore[attr-defined]
        content = {
            "kind": kind.__name__,
            "common": {"method": self.method}
            if self.posterior
            else {name: getattr(self, name) for name in _COMMON},
            "origin": self.checked_origin().stored(),
            "own": self.stored(),
            "choices": None if modelled else self.softmax_choices.stored(),
        }
        return Archive("shopping", content)

    def stored(self) -> dict[str, Any]:
        """Return what ``restored`` needs beyond the fields that every shopping fit has."""
        return {}

    @classmethod
    def restored(cls, stored: Mapping[str, Any], features: Mapping[str, Any], **common: Any) -> Self:
        """Undo ``stored``. ``features`` are the user's own, and ``common`` the fields of ``ShoppingFit``."""
        return cls(**common)


def per_person(log: ShoppingLog, values: FloatArray) -> pd.DataFrame:
    """Label an array indexed [person, page]."""
    return pd.DataFrame(values, index=log.people, columns=pd.Index(log.pages, name="page"), copy=False)
