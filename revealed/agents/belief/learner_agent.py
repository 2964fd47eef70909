"""People who act as a learner does, by the kernel that fits it."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.agents.belief.batch import RESUME, Batch, trial_arrays
from revealed.agents.belief.kernel import Outputs
from revealed.agents.belief.learner_model import LearnerModel
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.experiments import places
from revealed.envs.belief.task import BeliefTask, pick
from revealed.logs.events import MISSED

Told = Mapping[str, np.ndarray]
"""Columns [session] of one trial, named as in ``Rules.trials``. ``row`` is the parameters', if not the person's."""


class LearnerAgent:
    """People who are ``model``'s learner, with ``parameters`` [person, parameter]; no ``lapse`` means none.

    ``belief`` [session] is the learner's, if it holds one number of that name.
    """

    def __init__(self, model: LearnerModel, parameters: pd.DataFrame) -> None:
        self.model, self.parameters = model, parameters
        table = parameters.assign(lapse=parameters.get("lapse", 0.0))
        for item in model.parameters:
            if item.name not in table:
                raise ValueError(f"The {model.name} agent needs the parameter {item.name!r}.")
            if not table[item.name].between(item.low, item.high).all():
                raise ValueError(f"{item.name} must be from {item.low:g} to {item.high:g}.")
        self.values = np.array(table[model.names], float, order="C")

    @classmethod
    def of(cls, model: LearnerModel, positions: FloatArray) -> Self:
        """Return people at ``positions`` [person, parameter]."""
        return cls(model, pd.DataFrame(model.values(positions), columns=model.names))

    def at(self, values: FloatArray) -> Self:
        """Return other people, with these ``values`` [person, parameter]."""
        return type(self)(self.model, pd.DataFrame(values, columns=self.model.names))

    def reset(self, task: BeliefTask | None, person: IntArray, rng: np.random.Generator) -> None:
        sessions, people, model = len(person), person.max() + 1, self.model
        if people > len(self.values):
            raise ValueError(
                f"The agent has parameters for {len(self.values):,} people, and more are asked for."
            )
        self._rng, self._person, self._order = rng, person, person.argsort(kind="stable")
        self._ranks = self._order.argsort()
        self._offsets = np.append(0, np.bincount(person).cumsum()), np.arange(sessions + 1)
        self._records, self._trial = model.layout.fresh(people), dict[str, Any]()
        self._stimuli = 3 if model.staged else len(model.rules.stimuli) if model.apart else 1
        self._memories = model.layout.words(sessions * self._stimuli)
        self._origins = np.zeros(len(self._memories), np.int64)

    def act(self, seen: IntArray, *told: Told) -> IntArray:
        return pick(self.probabilities(seen, *told).cumsum(axis=-1), self._rng.random(len(seen)))

    def probabilities(
        self, seen: IntArray, shown: Told | None = None, brought: Told | None = None
    ) -> FloatArray:
        """Take in the last trial [session, (action, observation)], and return p(action) [session, action].

        Beyond a tabular task, it needs what the next trial has ``shown``, and what the last one ``brought``.
        """
        model, rules, layout = self.model, self.model.rules, self.model.layout
        none = np.zeros(len(seen), np.int64)
        if shown is None and (model.inputs or rules.stimuli):
            raise ValueError(
                f"{model.name} must be shown its stimuli or inputs, which this task does not have."
            )
        if self._trial:
            chosen, observed = seen[:, 0] < rules.actions, seen[:, 1] < rules.observations
            outcome = seen[:, 1] * observed
            told = chosen & (observed | (rules.observations == 1))
            self._trial |= {
                "choice": np.where(chosen, seen[:, 0], MISSED),
                "observation": np.where(told, outcome, MISSED),
                "pay": rules.payout[outcome],
                **(brought or {}),
            }
            slots = self._play(Outputs(final=(final := layout.words(len(seen)))))
            self._memories[slots], self._origins[slots] = final, RESUME
        # The next choice is read from a missed trial, of which nothing is kept.
        self._trial = {"row": self._person, "stimulus": none, "closed": none, **(shown or {})}
        self._trial |= {"choice": none + MISSED, "observation": none + MISSED, "pay": none}
        if model.staged:
            self._trial["stimulus"] = places(seen[:, 1])
        chances, before = np.empty((1, len(seen), rules.actions)), layout.words(len(seen))
        self._play(Outputs(chances, before))
        memory = layout.records(before)
        if "belief" in (memory.dtype.names or ()) and memory["belief"].ndim == 1:
            self.belief = memory["belief"][self._ranks]
        return np.asarray(chances[0, self._ranks])

    def _play(self, outputs: Outputs) -> IntArray:
        """Play one trial of each session, person by person. Return the places of the memories that it used."""
        trial = {name: column[self._order] for name, column in self._trial.items()}
        slots = self._order * self._stimuli + trial["stimulus"] * self.model.apart
        runs: Any = *self._offsets, trial["row"], self._origins[slots]
        batch = Batch(*runs, *trial_arrays(trial, self.model.inputs))._replace(memories=self._memories[slots])
        self.model.kernel(self._records, self.values[None], batch, outputs)
        return np.asarray(slots)
