"""The fit of a believed transition and emission, whichever estimator made it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learners import LATENT
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.fisher import table_information
from revealed.irl.belief.fit import KEPT, UNSAVED, BeliefFit, Replay
from revealed.irl.belief.information import Information
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.events import BeliefLog
from revealed.logs.sequences import matching_sessions


@storable(without=UNSAVED, also=(*KEPT, "final_latents"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TabularFit(BeliefFit):
    """What a sampled-latent agent believes: ``model`` for the whole log, and ``people``'s own on request."""

    name = LATENT

    model: BeliefModel
    people: Mapping[str, BeliefModel] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """How the estimator got there."""

    @property
    def overview(self) -> pd.DataFrame:
        return self.information.parameters

    @cached_property
    def information(self) -> Information:
        return table_information(self.task, self.model, self.sequences(self.log), self.codes())

    @cached_property
    def final_latents(self) -> FloatArray:
        """p(latent state) after each fitted session [session, state]."""
        return self._filter(self.log)[2]

    def probabilities(self, log: BeliefLog) -> FloatArray:
        continued = matching_sessions(log, self.outline).continued
        return self._filter(log, np.vstack([self.final_latents, self.task.initial])[continued])[0]

    def replay(self, log: BeliefLog, *, smoothed: bool = False) -> Replay:
        chances, latents, _ = self._filter(log, smoothed=smoothed)
        return chances, {f"state_{state}": own for state, own in enumerate(latents.T)}

    def infer(self, log: BeliefLog, *, smoothed: bool = False) -> pd.DataFrame:
        """Return p(latent state at each choice), from the session's earlier trials only.

        ``smoothed`` also uses that choice and the later ones, so it must not serve as a regressor for them.
        """
        return self.codes(log).by_trial(log, self.replay(log, smoothed=smoothed)[1])

    def new_people(self, count: int, rng: np.random.Generator, draw: int | None = None) -> IntArray:
        """Draw the numbers [person] of fitted people. Tables have no posterior, so every ``draw`` is alike."""
        return rng.integers(len(self.people_ids), size=count)

    def players(self, drawn: Any = None, task: BeliefTask | None = None) -> LatentAgent:
        if task and (task.states, task.large) != (self.task.states, False):
            raise ValueError(
                f"The fitted tables have {self.task.states} states, and this task has {task.states}."
            )
        own = list(self.people.values())
        return LatentAgent(
            [own[each] for each in drawn] if own and drawn is not None else own or [self.model]
        )

    def relabel(self, order: IntArray) -> Self:
        """Return the same fit, task and all, in which state ``i`` is the present state ``order[i]``."""
        if (order == np.arange(len(order))).all():
            return self
        task = self.task
        world: dict[str, Any] = BeliefModel.of_world(task).relabel(order).to_dict()
        task = replace(task, **world, reward=task.reward[order], initial=task.initial[order], believed=None)
        people = {person: model.relabel(order) for person, model in self.people.items()}
        return replace(self, rules=Rules.of_task(task), model=self.model.relabel(order), people=people)

    def identified(self) -> BeliefModel:
        """Return whether the data identify each entry of ``model``. None does if the comparison is against it."""
        return BeliefModel(**self._described(self.model, self.information)["identified"])

    def summary(self) -> dict[str, Any]:
        return super().summary() | dict(self.details)

    def tables(self) -> dict[str, Any]:
        content = self.codes()._asdict() | self._described(self.model, self.information)
        if self.people and self.origin.log:
            trials, content["people"] = self.sequences(self.log), {}
            for number, (person, model) in enumerate(self.people.items()):
                own = table_information(self.task, model, trials.take(np.array([number])), self.codes())
                content["people"][person] = self._described(model, own)
        return {"belief.json": content} | super().tables()

    def _filter(
        self, log: BeliefLog, initial: FloatArray | None = None, smoothed: bool = False
    ) -> list[FloatArray]:
        """Return p(action) [event, action] and both of ``Likelihood.latents``, under each person's tables.

        ``initial`` [session, state] is where each session starts, if not as the task says.
        """
        trials, parts = self.sequences(log), []
        trials = trials if initial is None else replace(trials, states=initial)
        for people in trials.batches(1 if self.people else 100_000):
            likelihood = Likelihood(self.task, self.people.get(log.people[people[0]], self.model))
            latents, final = likelihood.latents(trials.take(people), smoothed=smoothed)
            parts.append((latents @ likelihood.policy, latents.astype(np.float32), final))
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def _described(self, model: BeliefModel, information: Information) -> dict[str, Any]:
        """Return the tables of ``belief.json``."""

        def shaped(entries: pd.Series) -> dict[str, FloatArray]:
            moves, signals = np.split(entries.to_numpy(), [model.transition.size])
            return BeliefModel(
                moves.reshape(model.transition.shape), signals.reshape(model.emission.shape)
            ).to_dict()

        known = information.parameters["identified"] & self.comparison.supports(LATENT)
        return model.to_dict() | {
            "identified": shaped(known),
            "standard_error": shaped(information.parameters["error"]),
        }
