"""A simulated log, with the truth behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.model import Parameter, Weight
from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.events import KEYS


class Sessions(NamedTuple):
    """Sessions for a cohort's people to play again. Arrays are indexed [session]."""

    person: IntArray
    like: IntArray
    """The session of the cohort that each repeats."""
    steps: int | None
    """If given, every session is cut after so many."""

    def limits(self, usual: IntArray) -> IntArray:
        """Return the steps after which each is cut, given those of the cohort's own sessions."""
        return np.full(len(self.like), self.steps) if self.steps else usual[self.like]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cohort:
    """Give an estimator ``log`` and ``task``. The rest is the truth, to which each task adds its own."""

    value_name: ClassVar[str] = "value"
    """The last column of ``truth.csv``."""

    log: Any
    """What people did."""
    task: Any
    """The environment that they did it in."""
    truth: pd.DataFrame
    """Their parameters, indexed [person, parameter]. It has no columns if they have none with names."""
    effects: pd.DataFrame | None = None
    """If any were planted, the table of ``true_effects.csv``: ``label, level, parameter, truth, planted``."""
    intents: IntArray | None = None
    """If people have several, the one in force at each row of the log, counted from 0."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.log.describe()}>"

    def with_groups(self, in_b: IntArray) -> Self:
        """Return this cohort with the label ``group`` in its log: b where ``in_b`` [person] is 1, and else a."""
        group = pd.Categorical.from_codes(in_b[self.log.table["person"].array.codes], ["a", "b"])
        return replace(self, log=replace(self.log, table=self.log.table.assign(group=group)))

    # What planting effects needs (``effects.plant``).

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        """Return the parameters that people act by, and their values [session, parameter]."""
        raise ValueError(f"A {type(self).__name__} of such people cannot be given effects or other sessions.")

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        """Return the cohort of ``people`` [person, parameter] who play ``sessions`` by ``values`` [session, parameter].

        The ids and labels in its log are set afterwards.
        """
        raise NotImplementedError

    def typical(self, people: FloatArray) -> FloatArray:
        """Return what a fit means by the typical one of ``people`` [person, parameter]: medians, and mean weights."""
        weights = [isinstance(each, Weight) for each in self.by_session()[0]]
        return np.where(weights, people.mean(axis=0), np.median(people, axis=0))

    def truth_of(self, people: FloatArray) -> pd.DataFrame:
        """Return ``truth`` with other values, the first columns of ``people``."""
        return pd.DataFrame(people[:, : self.truth.shape[1]], self.truth.index, self.truth.columns)

    def files(self) -> dict[str, Any]:
        """What the command line writes, by file name."""
        truth = (
            {"truth.csv": self.truth.stack().rename(self.value_name).reset_index()} if self.truth.size else {}
        )
        effects = {} if self.effects is None else {"true_effects.csv": self.effects}
        files = {"events.csv": self.log.to_frame(), **truth, **effects}
        if self.intents is not None:
            files["true_intents.csv"] = self.log.table[list(KEYS)].assign(intent=self.intents + 1)
        return files
