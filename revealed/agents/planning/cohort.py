"""A simulated log of planners, with the truth about them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from revealed.agents.cohort import Cohort
from revealed.agents.planning.people import Planners


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningCohort(Cohort):
    """A ``PlanningLog`` in a ``FiniteMDP``. The ``truth`` is people's rewards."""

    value_name = "reward"

    agent: str
    """What kind of people they are."""
    people: Planners
    steps: int
    """Sessions were cut after this many decisions."""

    def __repr__(self) -> str:
        return f"<PlanningCohort: {self.agent} agents; {self.log.describe()}; {self.task.describe()}>"

    @property
    def rewards(self) -> pd.DataFrame:
        """The true coefficients, indexed [person, term]."""
        return self.truth

    @property
    def traits(self) -> pd.DataFrame:
        """The model's own parameters, the discount and the lapse rate, indexed [person, parameter]."""
        names = [*self.people.model.names, "discount", "lapse"]
        return pd.DataFrame(self.people.behaviours[:, -len(names) :], self.log.people.rename("person"), names)

    def files(self) -> dict[str, Any]:
        own = {"moves.csv": self.task.to_frame(), "true_people.csv": self.traits.reset_index()}
        return super().files() | own
