"""A simulated log of planners, with the truth about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Parameter
from revealed.agents.planning.people import Planners
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.unfolding import Unfolded
from revealed.agents.planning.walking import sample_sessions
from revealed.core.arrays import FloatArray
from revealed.envs.intents import START
from revealed.envs.planning.mdp import NO_GOAL, FiniteMDP
from revealed.logs.planning import PlanningLog


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlanningCohort(Cohort):
    """A ``PlanningLog`` in a ``FiniteMDP``. The ``truth`` is people's rewards."""

    value_name = "reward"

    agent: str
    """What kind of people they are."""
    people: Planners
    steps: int
    """Sessions were cut after this many decisions."""
    sessions: Any = None
    """The table from which they were recorded, if they were simulated here."""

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

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        terms, rates = (Parameter(term, 0) for term in self.people.names(self.task)), ("discount", "lapse")
        parameters = [*terms, *self.people.model.parameters, *(Parameter(name, 0.5, 0, 1) for name in rates)]
        return parameters, self.people.behaviours[self.log.session_person]

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        table = self.sessions.iloc[sessions.like].assign(person=range(len(values)))
        table["limit"] = sessions.limits(self.sessions["limit"].to_numpy())
        if self.task.horizon:
            table["limit"] = table["limit"].clip(upper=self.task.horizon - table["step"].to_numpy())
        return replace(
            self,
            **record(self.task, replace(self.people, behaviours=values), table, rng),
            truth=self.truth_of(people),
            people=replace(self.people, behaviours=people),
            steps=int(table["limit"].max()),
            sessions=table,
        )

    def files(self) -> dict[str, Any]:
        own = {"moves.csv": self.task.to_frame(), "true_people.csv": self.traits.reset_index()}
        if self.people.purposes:
            own["truth.csv"] = self.people.purposes.labelled(super().files()["truth.csv"])
        return super().files() | own


def record(
    task: FiniteMDP, people: Planners, sessions: pd.DataFrame, rng: np.random.Generator
) -> dict[str, Any]:
    """Play ``sessions``, sorted by ``person``, ``goal`` and first ``step``, from ``state`` up to ``limit``.

    Returns a cohort's ``log`` and ``intents``.
    """
    planner, starts, limits = Planner(task).warm(), sessions["state"].to_numpy(), sessions["limit"].to_numpy()
    if nodes := people.purposes and Unfolded(planner, people.purposes):
        count, policy, planner = len(nodes.switching), nodes.policies(people), nodes.planner
        starts = count * starts + nodes.switching.draw(np.full_like(starts, START), 0 * starts, rng)
    else:
        count, policy = 1, people.policies(planner)
    walks = [
        sample_sessions(
            planner.graph,
            policy(person, goal)[step:],
            starts[rows],
            NO_GOAL if nodes else goal,
            limits[rows],
            rng,
        )
        for (person, goal, step), rows in sessions.groupby(["person", "goal", "step"]).indices.items()
    ]
    state, choice, lengths = map(np.concatenate, zip(*walks, strict=True))
    intents = state % count if count > 1 else None
    if nodes:
        state, choice = nodes.state[state], np.append(nodes.choice, -1)[choice]
    goal, step = (sessions[name].to_numpy().repeat(lengths) for name in ("goal", "step"))
    columns = task.named(state, choice, goal)
    log = PlanningLog.from_columns(lengths, sessions["person"].to_numpy(), **columns)
    log.table["step"] += step + (task.first_step or 0)
    return {"log": log, "intents": intents}
