"""The fit of a believed transition and emission, whichever estimator made it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.latent import BeliefModel, LatentAgent
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learners import LATENT
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.envs.belief.arrays import checked_rows
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.fisher import model_information
from revealed.irl.belief.fit import KEPT, BeliefFit, read_for_task
from revealed.irl.belief.information import Information
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.trials import Trials, by_person
from revealed.irl.estimators import run_estimator
from revealed.irl.fit import Origin
from revealed.logs.events import BeliefLog
from revealed.logs.sequences import matching_sessions


@storable(without=("contest",), also=(*KEPT, "final_latents"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TabularFit(BeliefFit):
    """What a sampled-latent agent believes: ``model`` for the whole log, and ``people``'s own on request."""

    model: BeliefModel
    people: Mapping[str, BeliefModel] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """How the estimator got there."""

    @property
    def name(self) -> str:
        return LATENT

    def model_of(self, person: str) -> BeliefModel:
        return self.people.get(person, self.model)

    def probabilities(self, log: BeliefLog) -> FloatArray:
        continued = matching_sessions(log, self.outline).continued
        initial = np.tile(self.task.initial, (len(continued), 1))
        if (continued >= 0).any():
            initial[continued >= 0] = self.final_latents[continued[continued >= 0]]
        return self._predict(log, initial)

    def infer(self, log: BeliefLog, *, smoothed: bool = False) -> pd.DataFrame:
        """Return p(latent state at each choice), from the session's earlier trials only.

        ``smoothed`` also uses that choice and the later ones, so it must not serve as a regressor for them.
        """
        latents, done = np.empty((len(log), self.task.states), dtype=np.float32), 0
        for own, trials in self._parts(log):
            latents[done : done + len(trials.symbols)] = own.latents(trials, smoothed=smoothed)
            done += len(trials.symbols)
        return self.codes(log).by_trial(log, {f"state_{state}": own for state, own in enumerate(latents.T)})

    def agent(self, people: int | None = None, seed: int | np.random.Generator = 0) -> LatentAgent:
        return LatentAgent(list(self.people.values()) if self.people and people is None else [self.model])

    @cached_property
    def final_latents(self) -> FloatArray:
        """p(latent state) after each fitted session [session, state]."""
        ends = ((own, trials, trials.spans[:, 1] - 1) for own, trials in self._parts(self.log))
        return np.concatenate(
            [own.after(own.latents(run, smoothed=False)[at], run.symbols[at]) for own, run, at in ends]
        )

    def relabel(self, order: IntArray) -> "TabularFit":
        """Return the same fit, task and all, in which state ``i`` is the present state ``order[i]``."""
        if (order == np.arange(len(order))).all():
            return self
        task, world = self.task, BeliefModel.of_world(self.task).relabel(order)
        tables: dict[str, Any] = world.to_dict() | {
            "reward": task.reward[order],
            "initial": task.initial[order],
            "believed": None,
        }
        people = {person: model.relabel(order) for person, model in self.people.items()}
        rules = Rules.of_task(replace(task, **tables))
        return replace(self, rules=rules, model=self.model.relabel(order), people=people)

    def identified(self) -> BeliefModel:
        """Return whether the data identify each entry of ``model``. None does if the comparison is against it."""
        return self._identified(self.information)

    def summary(self) -> dict[str, Any]:
        return super().summary() | dict(self.details)

    def tables(self) -> dict[str, Any]:
        content = self.codes()._asdict() | self._described(self.model, self.information)
        if self.people and self.origin.log:
            content["people"] = {
                person: self._described(model, model_information(self.task, model, trials, self.codes()))
                for (person, model), trials in zip(
                    self.people.items(), by_person(self.log, self.task), strict=True
                )
            }
        return {"belief.json": content} | super().tables()

    def _analyse(self) -> Information:
        return model_information(self.task, self.model, Trials.of(self.log, self.task), self.codes())

    def replay(self, log: BeliefLog) -> tuple[FloatArray, dict[str, FloatArray]]:
        return self._predict(log, np.tile(self.task.initial, (len(log.lengths), 1))), {}

    def _predict(self, log: BeliefLog, initial: FloatArray) -> FloatArray:
        chances, done = [], 0
        for own, trials in self._parts(log):
            first, done = initial[done : done + len(trials.spans)], done + len(trials.spans)
            chances.append(own.latents(trials, smoothed=False, initial=first) @ own.policy)
        return np.concatenate(chances)

    def _parts(self, log: BeliefLog) -> Iterator[tuple[Likelihood, Trials]]:
        """Yield runs of sessions in order, each with its model. They are short, to keep memory low."""
        read_for_task(log, self.task)  # the compiled recursions do not check their symbols
        if self.people:
            for person, trials in zip(log.people, by_person(log, self.task), strict=True):
                yield Likelihood(self.task, self.model_of(person)), trials
        else:
            likelihood, whole = Likelihood(self.task, self.model), Trials.of(log, self.task)
            yield from ((likelihood, whole.only(piece)) for piece in whole.pieces)

    def _described(self, model: BeliefModel, information: Information) -> dict[str, Any]:
        return model.to_dict() | {
            "identified": self._identified(information).to_dict(),
            "standard_error": self._shaped(information.parameters["error"]).to_dict(),
        }

    def _identified(self, information: Information) -> BeliefModel:
        return self._shaped(information.parameters["identified"] & self.comparison.supports(LATENT))

    def _shaped(self, entries: pd.Series) -> BeliefModel:
        moves, signals = np.split(entries.to_numpy(), [self.task.transition.size])
        return BeliefModel(
            moves.reshape(self.task.transition.shape), signals.reshape(self.task.emission.shape)
        )


def fit_with(name: str, log: BeliefLog, task: BeliefTask, seed: int) -> TabularFit:
    """Run a user's estimator, which returns the believed ``transition`` and ``emission``, shaped as the task's."""
    result = run_estimator(name, name, log, task, seed)
    if not hasattr(result, "transition") or not hasattr(result, "emission"):
        raise ValueError(f"{name} must return a revealed.BeliefModel, not {type(result).__name__}.")
    model = BeliefModel(
        checked_rows(f"{name}'s transition", result.transition, task.transition.shape),
        checked_rows(f"{name}'s emission", result.emission, task.emission.shape),
    )
    return TabularFit(origin=Origin(log), rules=Rules.of_task(task), method=name, model=model)
