"""A simulated belief log, with the truth beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.rollout import BeliefAgent, Rollout, play_task
from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray
from revealed.envs.belief.experiments import Experiment
from revealed.envs.belief.task import BeliefTask
from revealed.logs.events import MISSED, BeliefLog


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BeliefCohort(Cohort):
    """A simulated log, with the truth that made it. A user's own agent has no known parameters."""

    log: BeliefLog
    task: BeliefTask | Experiment
    world: BeliefTask | Experiment | None = None
    """What was played, if not the ``task``. In the two-step task pay drifts, which its table of states cannot say."""
    agent: BeliefAgent
    rewards: FloatArray
    """What each trial paid [event]."""
    models: tuple[BeliefModel, ...] = ()
    """What sampled-latent agents believe: one model for all, or one for each person."""
    beliefs: FloatArray | None = None
    """The latent state, or the probability of state 1, at each choice [event]."""
    session_values: FloatArray | None = None
    """Learners' parameters [session, parameter], where effects were planted."""

    @classmethod
    def of(cls, task: BeliefTask | Experiment, agent: BeliefAgent, played: Rollout) -> Self:
        """Put whatever truth the ``agent`` has beside what it ``played``."""
        truth = agent.parameters if isinstance(agent, LearnerAgent) else pd.DataFrame(index=played.log.people)
        truth = truth.set_axis(played.log.people).rename_axis(columns="parameter")
        models = tuple(agent.models) if isinstance(agent, LatentAgent) else ()
        return cls(task=task, agent=agent, truth=truth, models=models, **played._asdict())

    @property
    def parameters(self) -> pd.DataFrame | None:
        """The parameters of learners, indexed [person, parameter]."""
        return self.truth if self.truth.size else None

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        if not isinstance(self.agent, LearnerAgent):
            raise ValueError(
                "Effects need people with named parameters: choose a learner, such as rescorla-wagner."
            )
        own = self.agent.values[self.log.session_person]
        return self.agent.model.parameters, own if self.session_values is None else self.session_values

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        assert isinstance(self.agent, LearnerAgent)
        limits, missed = sessions.limits(self.log.lengths)[:, None], (self.log.actions == MISSED).mean()
        played = play_task(self.world or self.task, self.agent.at(values), limits, rng, missed)._asdict()
        return replace(
            self, agent=self.agent.at(people), truth=self.truth_of(people), session_values=values, **played
        )

    def held(self, codes: Codes | None = None) -> dict[str, FloatArray]:
        """Return what learners held at each trial [event], by name."""
        assert isinstance(self.agent, LearnerAgent)
        model, lengths = self.agent.model, self.log.lengths
        sequences = model.sequences(self.log).with_columns(row=np.arange(len(lengths)).repeat(lengths))
        return model.trace(sequences, self.by_session()[1], codes)[1]

    def files(self) -> dict[str, Any]:
        """What the command line writes, by file name. ``task.json`` holds the world, and no belief."""
        files = super().files()
        if isinstance(self.task, BeliefTask):
            files["task.json"] = self.task.to_dict()
        if own := [model.to_dict() for model in self.models]:
            files["truth.json"] = (
                {"people": dict(zip(self.log.people, own, strict=True))} if own[1:] else own[0]
            )
        held: dict[str, Any] = {}
        if self.beliefs is not None:
            held = {"state": self.beliefs.astype(int)} if self.models else {"belief": self.beliefs}
        elif isinstance(self.agent, LearnerAgent):
            held = self.held()
        if held:
            codes = Codes(list(map(str, range(self.task.actions))), [])
            files["true_beliefs.csv"] = codes.by_trial(self.log, held)
        return files
