"""A label whose effects are estimated: between people, or between a person's sessions."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.events import EventLog
from revealed.logs.spelling import code, folded

MAX_LEVELS = 12
MISSING = "(missing)"
WITHIN_SHARE = 0.05
"""A label varies within people if it changes for more than this share of them.

One that changes for fewer, as a device does, is taken as each person's commonest value.
"""


@storable(without=("codes",))
@dataclass(frozen=True, eq=False)
class Levels:
    """The values of a label, in sorted order, and which of them each session has."""

    label: str
    names: list[str]
    within: bool
    codes: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Indexed [session]. It is -1 for a value that is not among ``names``."""
    fitted: pd.Series | None = None
    """Each fitted person's code, for a label of people."""

    @classmethod
    def of(cls, log: EventLog, column: str) -> Self:
        """Read the label ``column`` of a log that is to be fitted."""
        people_changing, sessions_changing = log.label_changes(column)
        if sessions_changing > WITHIN_SHARE * len(log.lengths):
            raise ValueError(
                f"The label {column!r} changes within {sessions_changing:,} of {len(log.lengths):,} sessions, and "
                "its effects need one value for each session. Make each run of one value a session of its own."
            )
        within = people_changing > WITHIN_SHARE * len(log.people)
        values = _session_values(log, column, within)
        names = _sorted(set(values) - {MISSING})
        if not 2 <= len(names) <= MAX_LEVELS:
            few = "Fill in its empty cells, or choose" if (values == MISSING).any() else "Choose"
            raise ValueError(
                f"Effects need a label with 2 to {MAX_LEVELS} values, and {column!r} has {len(names):,}. "
                + ("Group its values first." if names[1:] else f"{few} another column.")
            )
        names += [MISSING] * bool((values == MISSING).any())
        codes = pd.Index(names).get_indexer(values)
        fitted = None if within else pd.Series(codes[log.person_offsets[:-1]].astype(np.int8), log.people)
        return cls(str(values.name), names, within, codes, fitted)

    def in_log(self, log: EventLog) -> Self:
        """Return the same levels with the codes of another log, however that spells the values.

        Where it has none, a fitted person keeps their group, and anyone else's code is -1.
        """
        try:
            values = _session_values(log, self.label, self.within)
        except ValueError:  # the log lacks the label
            values = pd.Series("", range(len(log.lengths)))
        numbers = {spell(name): n for spell in (code, folded) for n, name in enumerate(self.names)}
        found = {value: numbers.get(folded(value), numbers.get(code(value), -1)) for value in values.unique()}
        codes = values.map(found).to_numpy()
        if self.fitted is not None:
            earlier = self.fitted.reindex(log.people, fill_value=-1).to_numpy()[log.session_person]
            codes = np.where((earlier >= 0) & ((codes < 0) | (values == MISSING)), earlier, codes)
        return replace(self, codes=codes)


def contrasts(levels: int) -> FloatArray:
    """Return a coding [level, contrast] that sums to 0, and in which any two levels lie 1 apart.

    Independent priors on its coefficients therefore treat all levels alike.
    """
    return np.asarray(helmert(levels).T / np.sqrt(2))


def _session_values(log: EventLog, column: str, within: bool) -> pd.Series:
    values = log.session_labels(column) if within else log.person_labels(column).iloc[log.session_person]
    return values.astype(object).fillna(MISSING).reset_index(drop=True)


def _sorted(names: set[str]) -> list[str]:
    """Sort numbers as numbers, and anything else as text."""
    try:
        return sorted(sorted(names), key=float)
    except ValueError:
        return sorted(names)
