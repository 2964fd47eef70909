"""What a fit says of a log that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from revealed.irl.comparison import Comparison
from revealed.logs.events import KEYS, EventLog
from revealed.logs.spelling import folded


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """The probability of each choice at each row of a test log, from the rows before it."""

    log: Any
    """The test log, as it was read."""
    table: pd.DataFrame
    """The table of ``predictions.csv``."""
    chances: pd.DataFrame
    """The chance of the choice made, indexed [scored row, model]: the fit, then the baselines."""
    notes: Sequence[str] = ()
    """What was left out of the test log."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What the task adds to the summary."""

    def __repr__(self) -> str:
        return "\n".join(
            [f"<Predictions of {len(self.log):,} rows>", self.losses.round(3).to_string(), *self.notes]
        )

    @cached_property
    def comparison(self) -> Comparison:
        """The losses, person by person."""
        return Comparison.of(self.chances, self.log, "the test log")

    @property
    def losses(self) -> pd.Series:
        """Nats a choice, indexed [model]: the fit, then the baselines. NaN if no row is scored."""
        return self.comparison.losses[self.chances.columns]

    @property
    def scores(self) -> pd.DataFrame:
        """``model, loss, difference, standard_error``: the same, with each gap to the fit, paired by person."""
        return self.comparison.gaps(self.chances.columns, self.chances.columns[0])

    def summary(self, event: str = "choice") -> dict[str, Any]:
        """For ``summary.json``. ``event`` is the task's word for one."""
        return {"log": self.log.source, **self.comparison.summary(event), "notes": self.notes, **self.details}


def by_row(
    log: EventLog, probabilities: Any, names: Sequence[object], prefix: str = "action"
) -> pd.DataFrame:
    """Return ``person, session, step``, then ``probabilities`` [event, choice] under the choices' ``names``.

    A choice that is named like a key column gets the ``prefix``, as in ``page: person``.
    """
    taken, columns = {*KEYS, *(folded(str(name)) for name in names)}, []
    for name in map(str, names):
        if folded(name) in KEYS:
            while folded(name) in taken:
                name = f"{prefix}: {name}"
        columns.append(name)
    return pd.concat(
        [log.table[list(KEYS)], pd.DataFrame(probabilities, columns=columns, copy=False)], axis=1
    )
