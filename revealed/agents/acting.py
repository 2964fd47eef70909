"""Any model as an agent. It acts by the very probabilities with which it is fitted, so the two cannot differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
import pandas as pd

from revealed.agents.cohort import Cohort, Sessions
from revealed.agents.model import Model, Parameter
from revealed.agents.population_model import PopulationModel
from revealed.agents.settings import CohortSettings
from revealed.core.arrays import FloatArray, IntArray
from revealed.logs.choices import ChoiceLog
from revealed.logs.sequences import Sequences

PAY = "pay"
"""The input that holds the environment's reward. It follows the choice, and every other input comes before it."""


class Stage(NamedTuple):
    """Where a model acts."""

    environment: Callable[[], gymnasium.Env[Any, Any]]
    """Makes one session's environment, whose observation is a dict with a number for each input but ``pay``."""
    actions: Sequence[str]
    inputs: Sequence[str]

    def play(
        self, model: Model, positions: FloatArray, limits: Sequence[IntArray], rng: np.random.Generator
    ) -> Cohort:
        """Let people with these ``positions`` [person, parameter] follow ``model``.

        ``limits`` [person][session] are the steps after which each session is cut, if the environment has not ended it.
        """
        lengths, owners = np.concatenate(limits), np.arange(len(positions)).repeat(list(map(len, limits)))
        env = gymnasium.vector.SyncVectorEnv([self.environment] * len(owners))
        chosen = np.zeros((len(owners), lengths.max()), dtype=np.int64)
        columns = {name: np.zeros(chosen.shape) for name in self.inputs}

        def log(lengths: IntArray) -> ChoiceLog:
            kept = np.arange(chosen.shape[1]) < lengths[:, None]
            action = pd.Categorical.from_codes(chosen[kept], list(self.actions))
            inputs = {name: column[kept] for name, column in columns.items()}
            return ChoiceLog.from_columns(lengths, owners, action=action, **inputs)

        seen: Any = env.reset(seed=rng.integers(2**31, size=len(owners)).tolist())[0]
        for step in range(chosen.shape[1]):
            for name in columns.keys() - {PAY}:
                columns[name][:, step] = np.ravel(seen[name])
            so_far = model.sequences(log(np.minimum(lengths, step + 1)))
            chosen[:, step] = _draw(
                model.probabilities(so_far, positions[None])[0, so_far.offsets[1:] - 1], rng
            )
            seen, pay, terminated, truncated, _ = env.step(chosen[:, step])
            if PAY in columns:
                columns[PAY][:, step] = pay
            lengths = np.where(terminated | truncated, np.minimum(lengths, step + 1), lengths)
            if lengths.max() <= step + 1:
                break
        env.close()
        played = log(lengths)
        truth = pd.DataFrame(model.values(positions), played.people, pd.Index(model.names, name="parameter"))
        return ActedCohort(
            log=played,
            task=self.environment,
            truth=truth,
            stage=self,
            model=model,
            limits=np.concatenate(limits),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ActedCohort(Cohort):
    """People who followed ``model`` on a ``stage``, in sessions that were cut at ``limits`` [session]."""

    stage: Stage
    model: Model
    limits: IntArray

    def by_session(self) -> tuple[Sequence[Parameter], FloatArray]:
        return self.model.parameters, self.truth.to_numpy()[self.log.session_person]

    def played_again(
        self, people: FloatArray, values: FloatArray, sessions: Sessions, rng: np.random.Generator
    ) -> Self:
        limits = sessions.limits(self.limits)
        log = self.stage.play(self.model, self.model.unconstrained(values), list(limits[:, None]), rng).log
        return replace(self, log=log, truth=self.truth_of(people), limits=limits)


def typical_people(parameters: Sequence[Parameter], people: int, rng: np.random.Generator) -> FloatArray:
    """Draw positions [person, parameter] from the population on which the prior of ``parameters`` is centred."""
    population = PopulationModel(parameters)
    return np.asarray(population.draw(population.prior.centre[None], np.zeros((1, people), int), rng)[0])


def typical_cohort(stage: Stage, model: Model, settings: CohortSettings) -> Cohort:
    """Simulate people from the population on which the model's prior is centred. Each has a ``group``, a or b."""
    rng, in_b = np.random.default_rng(settings.seed), np.arange(settings.people) % 2
    positions = typical_people(model.parameters, settings.people, rng)
    positions[:, 0] += settings.effect * model.parameters[0].spread * (in_b - 0.5)
    cohort = stage.play(model, positions, [np.full(settings.sessions, settings.steps)] * settings.people, rng)
    return cohort.with_groups(in_b)


def choose_again(
    model: Model, positions: FloatArray, sequences: Sequences, rng: np.random.Generator
) -> IntArray:
    """Return new choices [event] for people with these ``positions`` [person, parameter], on a yoked design.

    Every other column of ``sequences`` stays as it was, and so do the missed choices.
    """
    choices, steps = sequences["choice"].copy(), sequences.positions
    so_far = replace(sequences, columns={**sequences.columns, "choice": choices})
    for step in range(steps.max() + 1):
        now = (steps == step) & (choices >= 0)
        choices[now] = _draw(model.probabilities(so_far, positions[None])[0, now], rng)
    return choices


def _draw(chances: FloatArray, rng: np.random.Generator) -> IntArray:
    return np.asarray(rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).argmax(axis=1))
