"""A learner as a model for inference."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from revealed.agents.belief.batch import RESUME, START, Batch, Streams
from revealed.agents.belief.codes import Codes
from revealed.agents.belief.compiling import METHODS, Kernel, compiled
from revealed.agents.belief.kernel import Outputs, seeded
from revealed.agents.belief.layout import Layout
from revealed.agents.belief.learner import LAPSE, Learner, Rules, UnsuitedError
from revealed.agents.belief.learners import IDEAL, LEARNERS, MODELS
from revealed.agents.model import Likelihood, Model, Parameter
from revealed.core.arrays import FloatArray
from revealed.core.duals import WIDTH
from revealed.envs.belief.experiments import TWO_STEP, places
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.sequences import Sequences

AFTERWARDS = ("prediction_error", "evidence")
"""Attributes that describe a trial's outcome, and so are read after its update. ``evidence`` is its probability."""

_ORDINARY = 1.5
"""Within this many widths of its prior's centre, a parameter must not break its learner."""

_GIVEN = ("actions", "observations", "middle", "span")


class LearnerModel(Model):
    """``learner`` on a task with these ``rules``. ``name`` is what tables call it."""

    follows_rows = True

    def __init__(self, name: str, learner: Learner, rules: Rules) -> None:
        self.name, self.rules, self.source, self.carries_over = name, rules, learner, rules.carry_over
        self.learner = learner = deepcopy(learner)
        self.inputs = inputs_of(learner)
        for missing in set(self.inputs) - {*rules.examples, "stimulus"}:
            raise UnsuitedError(f"reads the input {missing!r}, which this task does not have")
        vars(learner).update({key: getattr(rules, key) for key in _GIVEN}, last=-1)
        if "stimulus" in self.inputs:
            vars(learner)["stimuli"] = max(len(rules.stimuli), 1)
        learner.setup(rules)
        self.parameters = _checked_parameters(learner)
        self.staged = rules.experiment == TWO_STEP and name in LEARNERS.keys() - {IDEAL}
        """Whether it is a plain learner on the two-step task, for whom the three places are three stimuli."""
        self.apart = self.staged or (bool(rules.stimuli) and "stimulus" not in self.inputs)
        """Whether it has a memory for each stimulus."""

    @property
    def own(self) -> Learner | None:
        """The learner, if it is a user's."""
        return None if self.name in MODELS else self.source

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.source, self.rules)

    @cached_property
    def _layouts(self) -> tuple[Layout, Layout]:
        fields = [
            replace(item, name=f"_{item.name}") if item.name in self.learner.positional else item
            for item in self.parameters
        ]
        return Layout.of(self.learner, fields, self.rules)

    @property
    def layout(self) -> Layout:
        return self._layouts[0]

    @cached_property
    def kernel(self) -> Kernel:
        return compiled(self.learner, self.layout)

    @cached_property
    def dual_kernel(self) -> Kernel | None:
        """The kernel on dual numbers. None if the learner uses a function that has no rule for them.

        In a trial session it must also give a finite gradient and the plain likelihood, which it would not if ``tidy``
        changed choices.
        """
        if not self.learner.differentiable:
            return None
        rules, rng = self.rules, np.random.default_rng(0)
        session = rules.invented(
            rng.integers(rules.actions, size=50), rng.integers(rules.observations, size=50), [50]
        )
        batch = self._batch(self._streams(self.sequences(session)))
        positions = rng.normal(self.centre, 0.5)[None, None]
        kernel = compiled(self.learner, self._layouts[1])
        try:
            found, gradient = self._differentiated(kernel, batch, np.ones((1, 1)))(positions)
        except Exception:  # Numba has no one error for a type that its functions do not expect
            return None
        same = np.allclose(found, self._run(batch, self.values(positions)))
        return kernel if same and np.isfinite(np.asarray(gradient)).all() else None

    @property
    def widths(self) -> FloatArray:
        """The standard deviations [parameter] of the prior on the population's mean position."""
        return np.array([item.width for item in self.parameters])

    def values(self, positions: FloatArray) -> FloatArray:
        return self.learner.tidy(super().values(positions))

    def sequences(self, log: BeliefLog) -> Sequences:
        trials = self.rules.trials(log)
        if self.staged:
            return trials.with_columns(
                stimulus=places(np.roll(trials["observation"], 1)) * (trials.positions > 0)
            )
        if "stimulus" in self.inputs:
            trials = trials.with_columns(stimulus=trials.columns.get("stimulus", 0 * log.actions))
            if (new := trials["stimulus"] >= self.learner.stimuli).any():
                raise ValueError(
                    f"{log.place(new.argmax())} shows a stimulus that the fitted log does not have."
                )
        return trials

    def likelihood(self, sequences: Sequences, loadings: FloatArray | None = None) -> Likelihood:
        """The gradient is exact if every session starts afresh.

        It is by dual numbers, or by the function ``with_gradient`` of the learner's own class, which is not inherited.
        """
        batch = self._cached_batch(self._streams(sequences))
        fresh, own = not (batch.origins == RESUME).any(), vars(type(self.learner)).get("with_gradient")
        plain = not batch.closed.any() and (batch.observations >= 0).all()
        if own and plain and loadings is None and (batch.origins == START).all():
            return own(self.learner, batch, self.values)  # type: ignore[no-any-return]
        # Duals leave out ``tidy``, which changes no choice only if it treats all of a person's rows alike.
        tidied = loadings is not None and type(self.learner).tidy is not Learner.tidy
        if not fresh or tidied or not (kernel := self.dual_kernel):
            return lambda positions: (self._run(batch, self.values(positions)), None)
        return self._differentiated(
            kernel, batch, np.ones((len(sequences), 1)) if loadings is None else loadings
        )

    def _differentiated(self, kernel: Kernel, batch: Batch, loadings: FloatArray) -> Likelihood:
        """A dual has only so many derivatives, so more directions take more passes."""
        loadings = np.ascontiguousarray(loadings)
        bounds = np.array([(item.low, item.high) for item in self.parameters], float)
        directions, layout, outputs = loadings.shape[1] * len(bounds), self._layouts[1], Outputs()

        def value_and_grad(positions: FloatArray) -> tuple[FloatArray, FloatArray]:
            positions = np.require(positions, float, ["C", "W"])
            seeds = (seeded(positions, bounds, loadings, first) for first in range(0, directions, WIDTH))
            passes = [
                kernel(layout.fresh(), each, batch, outputs).reshape(len(positions), -1, 1 + WIDTH)
                for each in seeds
            ]
            gradient = np.concatenate([each[..., 1:] for each in passes], axis=2)
            return passes[0][..., 0], gradient[..., :directions]

        return value_and_grad

    def probabilities(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        return self.probabilities_at(sequences, self.values(positions))

    def probabilities_at(self, sequences: Sequences, values: FloatArray) -> FloatArray:
        """The same at ``values`` [draw, person, parameter], which may lie on their bounds."""
        chances = np.empty((len(values), sequences.offsets[-1], self.rules.actions))
        streams = self._streams(sequences)
        self._run(self._cached_batch(streams), values, chances=chances)
        return streams.in_log_order(chances)

    def final_states(self, sequences: Sequences, positions: FloatArray) -> FloatArray:
        batch = self._batch(streams := self._streams(sequences))
        final = self.layout.words(len(batch.rows))
        self._run(batch, self.values(positions)[None], final=final)
        held = np.nan_to_num(structured_to_unstructured(self.layout.records(final), float))
        return streams.last_states(held)

    def cost(self, sequences: Sequences) -> FloatArray:
        preparing, per_trial = self.learner.nanoseconds or (0, 4 * self.rules.actions)
        rows = sequences.columns.get("row", sequences.event_person)
        changes = np.bincount(sequences.event_person, np.diff(rows, prepend=-1) != 0, len(sequences))
        return np.asarray((200.0 + preparing) * changes.clip(1) + per_trial * sequences.sizes)

    def trace(
        self, sequences: Sequences, values: FloatArray, codes: Codes | None = None
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return p(action) [event, action] and the learner's quantities [event], at values [row, parameter].

        They are what it holds as each choice is made, with a column for each entry of an array, and then the
        ``prediction_error`` and the ``surprise`` of the outcome. Columns are named by ``codes``, or else by numbers.
        """
        codes, events = codes or Codes.of(None, self.rules), sequences.offsets[-1]
        streams, chances = self._streams(sequences), np.empty((1, events, self.rules.actions))
        before, after = self.layout.words(events), self.layout.words(events)
        self._run(self._batch(streams), values[None], chances=chances, before=before, after=after)
        chances, before, after = map(streams.in_log_order, (chances[0], before, after))
        names = [name for name in self.layout.memory.names or () if name != "last" and name[0] != "_"]
        held = self.learner.reports or [name for name in names if name not in AFTERWARDS]
        columns: dict[str, FloatArray] = {}
        for name in [*held, *(name for name in AFTERWARDS if name in names)]:
            if name not in names:
                raise ValueError(f"{self.name} reports {name!r}, which is not among what changes: {names}.")
            field = self.layout.records(after if name in AFTERWARDS else before)[name]
            entries = field.reshape(events, -1).T.astype(float, order="C")
            if name in AFTERWARDS:
                entries[:, np.minimum(sequences["choice"], sequences["observation"]) == MISSED] = np.nan
            places = codes.places(self._axes(name, field.shape[1:]), field.shape[1:])
            columns |= {"_".join((name, *place)): entry for place, entry in zip(places, entries, strict=True)}
        if "evidence" in columns:
            columns["surprise"] = -np.log(columns.pop("evidence").clip(1e-300))
        return chances, columns

    def check(self, log: BeliefLog) -> None:
        """Refuse a learner that is random, ignores a parameter, or gives NaN on ``log`` at ordinary values."""
        sequences, steps = self.sequences(log), _ORDINARY * np.diag(self.widths)
        probes = self.values(self.centre + np.concatenate([0 * steps[[0, 0]], steps, -steps]))
        everyone = probes[:, None].repeat(len(sequences), axis=1)
        totals = self._run(self._cached_batch(self._streams(sequences)), everyone).sum(axis=1)
        for probe in np.flatnonzero(np.isnan(totals)):
            broken = np.isnan(self.probabilities_at(sequences, everyone[[probe]])[0]).any(axis=1)
            values = ", ".join(map("{} = {:.3g}".format, self.names, probes[probe]))
            raise ValueError(
                f"{log.place(broken.argmax())}: {self.name}'s choose returns NaN or infinity, with {values}."
            )
        told = log.observations != MISSED
        for name in set(self.learner.before_choice) - {"stimulus"}:
            if told.any() and np.array_equal(log.numbers(name)[told], log.pay[told]):
                raise ValueError(
                    f"{self.name} lists {name!r} in before_choice, but that is the trial's outcome."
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
        return self.kernel(self.layout.fresh(), np.array(values, float, order="C"), batch, Outputs(**outputs))

    def _streams(self, sequences: Sequences) -> Streams:
        return Streams(sequences, self.apart, self.carries_over)

    def _batch(self, streams: Streams) -> Batch:
        batch = streams.batch(self.inputs)
        if np.isnan(streams.sequences.states).all():
            return batch
        states = streams.first_states(self.layout.size)
        records = unstructured_to_structured(np.nan_to_num(states), self.layout.memory)
        return batch._replace(
            origins=np.where((batch.origins == START) & np.isfinite(states[:, 0]), RESUME, batch.origins),
            memories=np.ascontiguousarray(records)[:, None].view(np.int64),
        )

    def _cached_batch(self, streams: Streams) -> Batch:
        """Return the batch, with the values worked out once if no parameter affects them."""
        batch = self._batch(streams)
        if not self.learner.parameter_free_values:
            return batch
        before = self.layout.words(len(batch.choices))
        self._run(batch._replace(rows=0 * batch.rows), self.values(self.centre)[None, None], before=before)
        return batch._replace(cached=self.layout.records(before)["value"].copy())

    def _axes(self, name: str, shape: tuple[int, ...]) -> Sequence[Any]:
        """Unless the learner says otherwise, the last axis that is as long as the actions runs over them."""
        sizes = {"action": self.rules.actions, "observation": self.rules.observations}
        if (axes := self.learner.axes.get(name)) is None:
            fitting = [axis for axis, size in enumerate(shape) if size == self.rules.actions]
            last = [] if name in ("state", "belief") else fitting[-1:]
            return ["action" if axis in last else "" for axis in range(len(shape))]
        if len(axes) != len(shape) or tuple(map(sizes.get, axes, shape)) != shape:
            raise ValueError(f"{self.name} gives self.{name} the axes {axes!r}, but its shape is {shape}.")
        return axes


def inputs_of(learner: Any) -> list[str]:
    """Return the columns that a learner or its class reads: those before the choice, and then those after."""
    lists = learner.before_choice, learner.after_choice
    names = [name for each in lists for name in each]
    if str in map(type, lists) or len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
        raise ValueError(
            'before_choice and after_choice must list different names, such as ["amount", "delay_days"], '
            f"and are {lists[0]!r} and {lists[1]!r}."
        )
    return names


def _checked_parameters(learner: Learner) -> list[Parameter]:
    """Return the learner's parameters with its lapse, the shared ones last."""
    kind, given = type(learner).__name__, learner.parameters
    listed: list[Parameter] = [given] if isinstance(given, Parameter) else list(given)
    if not all(type(item) is Parameter for item in listed):
        raise ValueError(f'{kind}.parameters must be a list such as [revealed.Parameter("rate", 0.3, 0, 1)].')
    names, taken = [item.name for item in listed], {*_GIVEN, "last", *dir(Learner)} - {*learner.positional}
    for name in (every := [*names, *inputs_of(learner)]):
        if (
            every.count(name) > 1
            or name in taken
            or (name not in names and name in (*BeliefLog.columns, "open"))
        ):
            what = "a parameter" if name in names else "an input"
            raise ValueError(f"{kind} cannot call {what} {name!r}: that name is taken.")
    if "lapse" not in names and not hasattr(learner, "lapse"):
        listed.append(LAPSE)
    if all(item.shared for item in listed):
        raise ValueError(f"{kind} has no parameters in which people differ, and a fit needs one.")
    return sorted(listed, key=lambda item: item.shared)
