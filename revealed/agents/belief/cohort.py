"""A simulated belief log, with the truth beside it."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner_model import LearnerAgent
from revealed.agents.belief.rollout import BeliefAgent, Rollout
from revealed.agents.cohort import Cohort
from revealed.core.arrays import FloatArray
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import BeliefLog


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefCohort(Cohort):
    """A simulated log, with the truth that made it. A user's own agent has no known parameters."""

    log: BeliefLog
    task: BeliefTask
    agent: BeliefAgent
    rewards: FloatArray
    """What each trial paid [event]."""
    models: tuple[BeliefModel, ...] = ()
    """What sampled-latent agents believe: one model for all, or one for each person."""
    beliefs: FloatArray | None = None
    """The latent state, or the probability of state 1, at each choice [event]."""

    @classmethod
    def of(cls, task: BeliefTask, agent: BeliefAgent, played: Rollout) -> Self:
        """Put whatever truth the ``agent`` has beside what it ``played``."""
        truth = agent.parameters if isinstance(agent, LearnerAgent) else pd.DataFrame(index=played.log.people)
        truth = truth.set_axis(played.log.people).rename_axis(columns="parameter")
        models = tuple(agent.models) if isinstance(agent, LatentAgent) else ()
        return cls(task=task, agent=agent, truth=truth, models=models, **played._asdict())

    @property
    def parameters(self) -> pd.DataFrame | None:
        """The parameters of learners, indexed [person, parameter]."""
        return self.truth if self.truth.size else None

    def files(self) -> dict[str, Any]:
        """What the command line writes, by file name. ``task.json`` holds the world, and no belief."""
        files = super().files() | {"task.json": self.task.to_dict()}
        if own := [model.to_dict() for model in self.models]:
            files["truth.json"] = (
                {"people": dict(zip(self.log.people, own, strict=True))} if own[1:] else own[0]
            )
        held: dict[str, Any] = {}
        if self.beliefs is not None:
            held = {"state": self.beliefs.astype(int)} if self.models else {"belief": self.beliefs}
        elif isinstance(self.agent, LearnerAgent):
            held = self.agent.replay(self.log)[1]
        if held:
            files["true_beliefs.csv"] = Codes(list(map(str, range(self.task.actions))), []).by_trial(
                self.log, held
            )
        return files
