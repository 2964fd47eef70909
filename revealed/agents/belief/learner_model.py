"""A learner as a model for inference, and as an agent that plays."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.kernel import METHODS, Course, Record, compiled, trial_indices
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

_GIVEN = ("actions", "observations", "middle", "span", "last")
_NO_WORDS, _NO_VALUES = np.empty((0, 0), dtype=np.int64), np.empty((0, 0))
_NOTHING = Record(np.empty((0, 0, 0)), _NO_WORDS, _NO_WORDS, _NO_WORDS)


class LearnerModel(Model):
    """``learner`` on a task with these ``rules``. ``name`` is what tables call it."""

    def __init__(self, name: str, learner: Learner, rules: Rules) -> None:
        self.name, self.rules, self.source = name, rules, learner
        self.learner = learner = deepcopy(learner)
        vars(learner).update(zip(_GIVEN, (*(getattr(rules, key) for key in _GIVEN[:-1]), -1), strict=True))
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
        positional = self.learner.positional
        fields = [
            replace(item, name=f"_{item.name}") if item.name in positional else item
            for item in self.parameters
        ]
        return Layout.of(self.learner, fields, self.rules)

    @cached_property
    def kernel(self) -> Any:
        return compiled(self.learner, self.layout, self.rules.actions)

    @property
    def memory_size(self) -> int:
        """How many numbers the learner holds between trials."""
        return int(structured_to_unstructured(np.zeros(1, self.layout.memory)).size)

    def values(self, scores: FloatArray) -> FloatArray:
        return self.learner.tidy(super().values(scores))

    def sequences(self, log: BeliefLog) -> Sequences:
        return self.rules.trials(log)

    def likelihood(self, sequences: Sequences) -> Likelihood:
        """Use the learner's own likelihood ``with_gradient`` if its class has one. That is not inherited."""
        if (exact := vars(type(self.learner)).get("with_gradient")) and np.isnan(sequences.states).all():
            return exact(self.learner, sequences, self.values)  # type: ignore[no-any-return]
        course = self._shortened(sequences)
        return lambda scores: (self._run(course, self.values(scores)), None)

    def probabilities(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        return self.probabilities_at(sequences, self.values(scores))

    def probabilities_at(self, sequences: Sequences, values: FloatArray) -> FloatArray:
        """The same at ``values`` [draw, person, parameter], which may lie on their bounds."""
        chances = np.empty((len(values), sequences.offsets[-1], self.rules.actions))
        self._run(self._shortened(sequences), values, chances=chances)
        return chances

    def final_states(self, sequences: Sequences, scores: FloatArray) -> FloatArray:
        final = self._words(len(sequences.lengths))
        self._run(self._course(sequences), self.values(scores)[None], final=final)
        return np.asarray(np.nan_to_num(structured_to_unstructured(self._memory(final), float)))

    def cost(self, sequences: Sequences) -> FloatArray:
        preparing, per_trial = self.learner.nanoseconds or (0, 4 * self.rules.actions)
        return np.asarray(200.0 + preparing + per_trial * sequences.sizes)

    def trace(
        self, sequences: Sequences, values: FloatArray, codes: Codes | None = None
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return p(action) [event, action] and the learner's quantities [event], at values [person, parameter].

        They are what it holds as each choice is made, with a column for each entry of an array, and then the
        ``prediction_error`` and the ``surprise`` of the outcome.

        Columns are named by ``codes``, or else by numbers.
        """
        codes = codes or Codes.of(None, self.rules)
        before, after = self._words(sequences.offsets[-1]), self._words(sequences.offsets[-1])
        chances = np.empty((1, len(before), self.rules.actions))
        self._run(self._course(sequences), values[None], chances=chances, before=before, after=after)
        names = [name for name in self.layout.memory.names or () if name != "last" and name[0] != "_"]
        if unknown := [name for name in self.learner.reports or () if name not in names]:
            raise ValueError(f"{self.name} reports {unknown[0]!r}, which is not among what changes: {names}.")
        held = self.learner.reports or [name for name in names if name not in AFTERWARDS]
        columns = self._columns(before, held, codes)
        for name, column in self._columns(
            after, [name for name in AFTERWARDS if name in names], codes
        ).items():
            columns[name] = np.where(sequences["choice"] == MISSED, np.nan, column)
        if "evidence" in columns:
            columns["surprise"] = -np.log(np.maximum(columns.pop("evidence"), 1e-300))
        return chances[0], columns

    def check(self, log: BeliefLog) -> None:
        """Refuse a learner that is random, ignores a parameter, or gives NaN on ``log`` at ordinary values."""
        sequences, size = self.sequences(log), len(self.parameters)
        steps = _ORDINARY * np.diag([item.width for item in self.parameters])
        probes = self.centre + np.concatenate([np.zeros((2, size)), steps, -steps])
        scores = probes[:, None].repeat(len(sequences), axis=1)
        totals = self._run(self._shortened(sequences), self.values(scores)).sum(axis=1)
        for probe in np.flatnonzero(np.isnan(totals)):
            broken = np.isnan(self.probabilities(sequences, scores[[probe]])[0]).any(axis=1)
            person, session, step = log.table[list(KEYS)].iloc[int(broken.argmax())]
            values = ", ".join(map("{} = {:.3g}".format, self.names, self.values(probes[probe])))
            raise ValueError(
                f"{self.name}'s choose returns NaN or infinity at step {step} of session {session!r} of "
                f"{person!r}, with {values}."
            )
        if totals[0] != totals[1]:
            raise ValueError(
                f"{self.name} draws random numbers. choose must return a preference, and no choice."
            )
        read = {name for method in METHODS for name in getattr(self.learner, method).__code__.co_names}
        for name, *moved in zip(self.names, *totals[2:].reshape(2, size), strict=True):
            if name not in {*read, *self.learner.positional, "lapse"} and moved == [totals[0]] * 2:
                raise ValueError(
                    f"{self.name} never uses its parameter {name!r}. Is that misspelt, or one of the methods "
                    f"{', '.join(METHODS)}?"
                )

    def _run(self, course: Course, values: FloatArray, **outputs: Any) -> FloatArray:
        agents, values = self.layout.template.copy(), np.array(values, dtype=float, order="C")
        totals: FloatArray = self.kernel(agents, values, course, _NOTHING._replace(**outputs))
        return totals

    def _course(self, sequences: Sequences) -> Course:
        resumes, memories = np.asarray(np.isfinite(sequences.states).any(axis=1)), _NO_WORDS
        if resumes.any():
            records = unstructured_to_structured(np.nan_to_num(sequences.states), self.layout.memory)
            memories = np.ascontiguousarray(records).view(np.int64).reshape(len(records), -1)
        person_offsets, offsets, choices, observations = trial_indices(sequences)
        pay = np.require(sequences["pay"], float, ["C", "W"])
        return Course(person_offsets, offsets, choices, observations, pay, resumes, memories, _NO_VALUES)

    def _shortened(self, sequences: Sequences) -> Course:
        """Return the course, with the values worked out once if no parameter affects them."""
        course = self._course(sequences)
        if not self.learner.parameter_free_values:
            return course
        before = self._words(sequences.offsets[-1])
        self._run(course, np.tile(self.values(self.centre), (1, len(sequences), 1)), before=before)
        return course._replace(known=self._memory(before)["value"].copy())

    def _words(self, rows: int) -> IntArray:
        return np.empty((rows, self.layout.memory.itemsize // 8), dtype=np.int64)

    def _memory(self, words: IntArray) -> np.ndarray:
        return words.view(self.layout.memory)[:, 0]

    def _columns(self, words: IntArray, names: Sequence[str], codes: Codes) -> dict[str, FloatArray]:
        columns: dict[str, FloatArray] = {}
        for name in names:
            field = self._memory(words)[name]
            labels = product(*codes.along(self._axes(name, field.shape[1:]), field.shape[1:]))
            entries = field.reshape(len(field), -1).T.astype(float, order="C")
            columns |= {"_".join((name, *place)): entry for place, entry in zip(labels, entries, strict=True)}
        return columns

    def _axes(self, name: str, shape: tuple[int, ...]) -> Sequence[str]:
        """Unless the learner says otherwise, the last axis that is as long as the actions runs over them."""
        sizes = {"action": self.rules.actions, "observation": self.rules.observations}
        if (axes := self.learner.axes.get(name)) is None:
            fitting = [axis for axis, size in enumerate(shape) if size == self.rules.actions]
            last = fitting[-1:] * (name not in ("state", "belief"))
            return ["action" if axis in last else "" for axis in range(len(shape))]
        if len(axes) != len(shape) or any(
            sizes.get(axis, n) != n for axis, n in zip(axes, shape, strict=True)
        ):
            raise ValueError(f"{self.name} gives self.{name} the axes {axes!r}, but its shape is {shape}.")
        return axes


def _checked_parameters(learner: Learner) -> list[Parameter]:
    """Return the learner's parameters with its lapse, the shared ones last."""
    kind, given = type(learner).__name__, learner.parameters
    listed: list[Parameter] = [given] if isinstance(given, Parameter) else list(given)
    if not all(type(item) is Parameter for item in listed):
        raise ValueError(f'{kind}.parameters must be a list such as [revealed.Parameter("rate", 0.3, 0, 1)].')
    if "lapse" not in [item.name for item in listed] and not hasattr(learner, "lapse"):
        listed.append(LAPSE)
    names = [item.name for item in listed]
    for name in names:
        if names.count(name) > 1 or (
            name not in learner.positional and (name in _GIVEN or hasattr(Learner, name))
        ):
            raise ValueError(f"{kind} cannot call a parameter {name!r}: that name is taken.")
    if all(item.shared for item in listed):
        raise ValueError(f"{kind} has no parameters in which people differ, and a fit needs one.")
    return sorted(listed, key=lambda item: item.shared)


class LearnerAgent:
    """People who are ``model``'s learner, with ``parameters`` [person, parameter]; no ``lapse`` means none.

    ``belief`` [session] is the learner's, if it holds one number of that name.
    """

    def __init__(self, model: LearnerModel, parameters: pd.DataFrame) -> None:
        self.model, self.parameters = model, parameters
        table = parameters if "lapse" in parameters else parameters.assign(lapse=0.0)
        if missing := [name for name in model.names if name not in table]:
            raise ValueError(f"The {model.name} agent needs the parameter {missing[0]!r}.")
        for item in model.parameters:
            if not table[item.name].between(item.low, item.high).all():
                raise ValueError(f"{item.name} must be from {item.low:g} to {item.high:g}.")
        self._everyone = table[model.names].to_numpy(dtype=float)

    def reset(self, task: BeliefTask | None, person: IntArray, rng: np.random.Generator) -> None:
        if person.max() >= len(self._everyone):
            raise ValueError(
                f"The agent has parameters for {len(self._everyone):,} people, and more are asked for."
            )
        self._rng, self._order = rng, np.argsort(person, kind="stable")
        self._values = np.array(self._everyone[None, : person.max() + 1], order="C")
        self._person_offsets = np.append(0, np.cumsum(np.bincount(person)))
        self._agents = np.repeat(self.model.layout.template, person.max() + 1)
        self._memories = _NO_WORDS

    def act(self, seen: IntArray, pay: FloatArray | None = None) -> IntArray:
        return pick(self.probabilities(seen, pay).cumsum(axis=-1), self._rng.random(len(seen)))

    def probabilities(self, seen: IntArray, pay: FloatArray | None = None) -> FloatArray:
        """Take in the last trial [session, (action, observation)], and return p(action) [session, action]."""
        model, sessions, started = self.model, len(seen), len(self._memories) > 0
        played = seen[:, 0] < model.rules.actions
        observation = seen[:, 1] * played
        last: tuple[np.ndarray, ...] = (
            np.where(played, seen[:, 0], MISSED),
            observation,
            model.rules.pay(observation) if pay is None else pay,
        )
        # Each session is its last trial, if there was one, and then an empty trial at which to read the choice.
        rows = 1 + started
        choices, observations, paid = (
            np.column_stack([part[self._order], np.full(sessions, MISSED)])[:, -rows:].flatten()
            for part in last
        )
        offsets, resumes = rows * np.arange(sessions + 1), np.full(sessions, started)
        course = Course(
            self._person_offsets, offsets, choices, observations, paid, resumes, self._memories, _NO_VALUES
        )
        chances, before = np.empty((1, len(choices), model.rules.actions)), model._words(len(choices))
        model.kernel(self._agents, self._values, course, _NOTHING._replace(chances=chances, before=before))
        self._memories, back = before[rows - 1 :: rows].copy(), np.argsort(self._order)
        memory = model._memory(self._memories)
        if "belief" in (memory.dtype.names or ()) and memory["belief"].ndim == 1:
            self.belief = memory["belief"][back]
        return chances[0, rows - 1 :: rows][back]

    def replay(self, log: BeliefLog, codes: Codes | None = None) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return ``LearnerModel.trace`` of a log of these people, in their order."""
        return self.model.trace(self.model.sequences(log), self._everyone[: len(log.people)], codes)
