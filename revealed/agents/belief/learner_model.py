"""A learner as a model for inference, and as an agent that plays."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.kernel import METHODS, NO_WORDS, Batch, Kernel, Outputs, compiled, trial_indices
from revealed.agents.belief.layout import Layout
from revealed.agents.belief.learner import LAPSE, Learner, Rules
from revealed.agents.belief.learners import MODELS
from revealed.agents.model import Likelihood, Model, Parameter
from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.task import BeliefTask, pick
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.sequences import Sequences

AFTERWARDS = ("prediction_error", "evidence")
"""Attributes that describe a trial's outcome, and so are read after its update. ``evidence`` is its probability."""

_ORDINARY = 1.5
"""Within this many widths of its prior's centre, a parameter must not break its learner."""

_GIVEN = ("actions", "observations", "middle", "span")


class LearnerModel(Model):
    """``learner`` on a task with these ``rules``. ``name`` is what tables call it."""

    def __init__(self, name: str, learner: Learner, rules: Rules) -> None:
        self.name, self.rules, self.source = name, rules, learner
        self.learner = learner = deepcopy(learner)
        vars(learner).update({key: getattr(rules, key) for key in _GIVEN}, last=-1)
        learner.setup(rules)
        self.parameters = _checked_parameters(learner)

    @property
    def own(self) -> Learner | None:
        """The learner, if it is a user's."""
        return None if self.name in MODELS else self.source

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.source, self.rules)

    @cached_property
    def layout(self) -> Layout:
        fields = [
            replace(item, name=f"_{item.name}") if item.name in self.learner.positional else item
            for item in self.parameters
        ]
        return Layout.of(self.learner, fields, self.rules)

    @cached_property
    def kernel(self) -> Kernel:
        return compiled(self.learner, self.layout)

    @property
    def widths(self) -> FloatArray:
        """The standard deviations [parameter] of the prior on the population's mean position."""
        return np.array([item.width for item in self.parameters])

    def values(self, positions: FloatArray) -> FloatArray:
        return self.learner.tidy(super().values(positions))

    def sequences(self, log: BeliefLog) -> Sequences:
        return self.rules.trials(log)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        """Use the learner's own likelihood ``with_gradient`` if its class has one. That is not inherited."""
        if (exact := vars(type(self.learner)).get("with_gradient")) and np.isnan(sequences.states).all():
            return exact(self.learner, sequences, self.values)  # type: ignore[no-any-return]
        batch = self._cached_batch(sequences)
        return lambda positions: (self._run(batch, self.values(positions)), None)

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        return self.probabilities_at(sequences, self.values(positions))

    def probabilities_at(self, sequences: Sequences, values: FloatArray) -> FloatArray:
        """The same at ``values`` [draw, person, parameter], which may lie on their bounds."""
        chances = np.empty((len(values), sequences.offsets[-1], self.rules.actions))
        self._run(self._cached_batch(sequences), values, chances=chances)
        return chances

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        final = self.layout.words(len(sequences.lengths))
        self._run(self._batch(sequences), self.values(positions)[None], final=final)
        return np.asarray(np.nan_to_num(structured_to_unstructured(self.layout.records(final), float)))

    def cost(self, sequences: Sequences) -> FloatArray:
        preparing, per_trial = self.learner.nanoseconds or (0, 4 * self.rules.actions)
        return np.asarray(200.0 + preparing + per_trial * sequences.sizes)

    def agent(self, positions: FloatArray) -> "LearnerAgent":
        """Return people who are this learner, at ``positions`` [person, parameter]."""
        return LearnerAgent(self, pd.DataFrame(self.values(positions), columns=self.names))

    def trace(
        self, sequences: Sequences, values: FloatArray, codes: Codes | None = None
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return p(action) [event, action] and the learner's quantities [event], at values [person, parameter].

        They are what it holds as each choice is made, with a column for each entry of an array, and then the
        ``prediction_error`` and the ``surprise`` of the outcome. Columns are named by ``codes``, or else by numbers.
        """
        codes, events = codes or Codes.of(None, self.rules), sequences.offsets[-1]
        chances = np.empty((1, events, self.rules.actions))
        before, after = self.layout.words(events), self.layout.words(events)
        self._run(self._batch(sequences), values[None], chances=chances, before=before, after=after)
        names = [name for name in self.layout.memory.names or () if name != "last" and name[0] != "_"]
        held = self.learner.reports or [name for name in names if name not in AFTERWARDS]
        columns: dict[str, FloatArray] = {}
        for name in [*held, *(name for name in AFTERWARDS if name in names)]:
            if name not in names:
                raise ValueError(f"{self.name} reports {name!r}, which is not among what changes: {names}.")
            field = self.layout.records(after if name in AFTERWARDS else before)[name]
            entries = field.reshape(events, -1).T.astype(float, order="C")
            if name in AFTERWARDS:
                entries[:, sequences["choice"] == MISSED] = np.nan
            places = codes.places(self._axes(name, field.shape[1:]), field.shape[1:])
            columns |= {"_".join((name, *place)): entry for place, entry in zip(places, entries, strict=True)}
        if "evidence" in columns:
            columns["surprise"] = -np.log(columns.pop("evidence").clip(1e-300))
        return chances[0], columns

    def check(self, log: BeliefLog) -> None:
        """Refuse a learner that is random, ignores a parameter, or gives NaN on ``log`` at ordinary values."""
        sequences, steps = self.sequences(log), _ORDINARY * np.diag(self.widths)
        probes = self.values(self.centre + np.concatenate([0 * steps[[0, 0]], steps, -steps]))
        everyone = probes[:, None].repeat(len(sequences), axis=1)
        totals = self._run(self._cached_batch(sequences), everyone).sum(axis=1)
        for probe in np.flatnonzero(np.isnan(totals)):
            broken = np.isnan(self.probabilities_at(sequences, everyone[[probe]])[0]).any(axis=1)
            person, session, step = log.table[list(KEYS)].iloc[broken.argmax()]
            values = ", ".join(map("{} = {:.3g}".format, self.names, probes[probe]))
            raise ValueError(
                f"{self.name}'s choose returns NaN or infinity at step {step} of session {session!r} of "
                f"{person!r}, with {values}."
            )
        if totals[0] != totals[1]:
            raise ValueError(
                f"{self.name} draws random numbers. choose must return a preference, and no choice."
            )
        read = {name for method in METHODS for name in getattr(self.learner, method).__code__.co_names}
        for name, up, down in zip(self.names, *totals[2:].reshape(2, -1), strict=True):
            if name not in {*read, *self.learner.positional, "lapse"} and up == down == totals[0]:
                raise ValueError(
                    f"{self.name} never uses its parameter {name!r}. Is that misspelt, or one of the methods "
                    f"{', '.join(METHODS)}?"
                )

    def _run(self, batch: Batch, values: FloatArray, **outputs: Any) -> FloatArray:
        return self.kernel(
            self.layout.template.copy(), np.array(values, float, order="C"), batch, Outputs(**outputs)
        )

    def _batch(self, sequences: Sequences) -> Batch:
        resumes, memories = np.asarray(np.isfinite(sequences.states).any(axis=1)), NO_WORDS
        if resumes.any():
            records = unstructured_to_structured(np.nan_to_num(sequences.states), self.layout.memory)
            memories = np.ascontiguousarray(records)[:, None].view(np.int64)
        person_offsets, offsets, choices, observations = trial_indices(sequences)
        pay = np.require(sequences["pay"], float, ["C", "W"])
        return Batch(person_offsets, offsets, choices, observations, pay, resumes, memories)

    def _cached_batch(self, sequences: Sequences) -> Batch:
        """Return the batch, with the values worked out once if no parameter affects them."""
        batch = self._batch(sequences)
        if not self.learner.parameter_free_values:
            return batch
        before = self.layout.words(sequences.offsets[-1])
        self._run(batch, np.tile(self.values(self.centre), (1, len(sequences), 1)), before=before)
        return batch._replace(cached=self.layout.records(before)["value"].copy())

    def _axes(self, name: str, shape: tuple[int, ...]) -> Sequence[str]:
        """Unless the learner says otherwise, the last axis that is as long as the actions runs over them."""
        sizes = {"action": self.rules.actions, "observation": self.rules.observations}
        if (axes := self.learner.axes.get(name)) is None:
            fitting = [axis for axis, size in enumerate(shape) if size == self.rules.actions]
            last = [] if name in ("state", "belief") else fitting[-1:]
            return ["action" if axis in last else "" for axis in range(len(shape))]
        if len(axes) != len(shape) or tuple(map(sizes.get, axes, shape)) != shape:
            raise ValueError(f"{self.name} gives self.{name} the axes {axes!r}, but its shape is {shape}.")
        return axes


def _checked_parameters(learner: Learner) -> list[Parameter]:
    """Return the learner's parameters with its lapse, the shared ones last."""
    kind, given = type(learner).__name__, learner.parameters
    listed: list[Parameter] = [given] if isinstance(given, Parameter) else list(given)
    if not all(type(item) is Parameter for item in listed):
        raise ValueError(f'{kind}.parameters must be a list such as [revealed.Parameter("rate", 0.3, 0, 1)].')
    names, taken = [item.name for item in listed], {*_GIVEN, "last", *dir(Learner)} - {*learner.positional}
    for name in names:
        if names.count(name) > 1 or name in taken:
            raise ValueError(f"{kind} cannot call a parameter {name!r}: that name is taken.")
    if "lapse" not in names and not hasattr(learner, "lapse"):
        listed.append(LAPSE)
    if all(item.shared for item in listed):
        raise ValueError(f"{kind} has no parameters in which people differ, and a fit needs one.")
    return sorted(listed, key=lambda item: item.shared)


class LearnerAgent:
    """People who are ``model``'s learner, with ``parameters`` [person, parameter]; no ``lapse`` means none.

    They act by the kernel that fits them. It sees each session as two trials: the last one, and then a missed one at
    which the next choice is read. ``belief`` [session] is the learner's, if it holds one number of that name.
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

    def at(self, values: FloatArray) -> "LearnerAgent":
        """Return other people, with these ``values`` [person, parameter]."""
        return LearnerAgent(self.model, pd.DataFrame(values, columns=self.model.names))

    def reset(self, task: BeliefTask | None, person: IntArray, rng: np.random.Generator) -> None:
        sessions, people, layout = len(person), person.max() + 1, self.model.layout
        if people > len(self.values):
            raise ValueError(
                f"The agent has parameters for {len(self.values):,} people, and more are asked for."
            )
        self._rng, self._rows = rng, 2 * person.argsort(kind="stable").argsort()
        self._agents, self._values = layout.template.repeat(people), self.values[None, :people]
        self._batch = Batch(
            person_offsets=np.append(0, np.bincount(person).cumsum()),
            offsets=2 * np.arange(sessions + 1),
            choices=np.full(2 * sessions, MISSED),
            observations=np.zeros(2 * sessions, np.int64),
            pay=np.zeros(2 * sessions),
            resumes=np.zeros(sessions, bool),
            memories=layout.words(sessions),
        )

    def act(self, seen: IntArray, pay: FloatArray | None = None) -> IntArray:
        return pick(self.probabilities(seen, pay).cumsum(axis=-1), self._rng.random(len(seen)))

    def probabilities(self, seen: IntArray, pay: FloatArray | None = None) -> FloatArray:
        """Take in the last trial [session, (action, observation)], and return p(action) [session, action].

        ``pay`` [session] is for a bandit with no task, whose observations do not say it.
        """
        batch, rows, rules, layout = self._batch, self._rows, self.model.rules, self.model.layout
        played, started = seen[:, 0] < rules.actions, int(batch.resumes[0])
        batch.choices[rows], batch.observations[rows] = (
            np.where(played, seen[:, 0], MISSED),
            seen[:, 1] * played,
        )
        batch.pay[rows] = rules.payout[batch.observations[rows]] if pay is None else pay
        chances, before = np.empty((1, len(batch.pay), rules.actions)), layout.words(len(batch.pay))
        self.model.kernel(self._agents, self._values, batch, Outputs(chances, before))
        batch.memories[:], batch.resumes[:], memory = before[started::2], True, layout.records(before)
        if "belief" in (memory.dtype.names or ()) and memory["belief"].ndim == 1:
            self.belief = memory["belief"][rows + started]
        return np.asarray(chances[0, rows + started])

    def replay(self, log: BeliefLog, codes: Codes | None = None) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return ``LearnerModel.trace`` of a log of these people, in their order."""
        return self.model.trace(self.model.sequences(log), self.values[: len(log.people)], codes)
