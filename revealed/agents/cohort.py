"""A simulated log, with the truth behind it."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd

from revealed.core.arrays import IntArray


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

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.log.describe()}>"

    def with_groups(self, in_b: IntArray) -> Self:
        """Return this cohort with the label ``group`` in its log: b where ``in_b`` [person] is 1, and else a."""
        group = pd.Categorical.from_codes(in_b[self.log.table["person"].array.codes], ["a", "b"])
        return replace(self, log=replace(self.log, table=self.log.table.assign(group=group)))

    def files(self) -> dict[str, Any]:
        """What the command line writes, by file name."""
        truth = (
            {"truth.csv": self.truth.stack().rename(self.value_name).reset_index()} if self.truth.size else {}
        )
        return {"events.csv": self.log.to_frame(), **truth}
