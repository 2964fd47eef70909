"""Where a learner's attributes lie in memory, found by playing it for a while as plain Python.

Compiled methods get a NumPy record as their ``self``. The trial run also meets most mistakes in a user's code,
while Python can still say what and where they are.
"""

import difflib
import math
import traceback
from collections.abc import Iterator, Sequence
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.model import Parameter
from revealed.core.arrays import IntArray
from revealed.core.duals import STORED

_SESSIONS, _TRIALS, _MISSED_SHARE = 3, 40, 0.1
_NUMERIC = Real, np.bool_, np.ndarray
_TYPES = {"f": float, "i": np.int64, "u": np.int64, "b": bool}


class Layout(NamedTuple):
    """A learner's attributes as a NumPy record. Its *memory* is those that change within a session."""

    template: np.ndarray
    """One record, with the constants filled in.

    ``parameter_values`` lies over all the parameters, and ``input_words`` and ``memory_words`` over all the inputs and
    the memory, as 64-bit words. ``fresh_words`` keeps the memory as it is before a session starts.
    """
    memory: np.dtype[Any]
    duals: frozenset[str]
    """The fields that hold dual numbers."""

    @classmethod
    def of(cls, learner: Learner, parameters: Sequence[Parameter], rules: Rules) -> tuple["Layout", "Layout"]:
        """Play the ``learner``, and lay out every number that it stores, each in the widest type that it took.

        In the second layout, every float that a method sets is a dual.
        """
        fields: dict[str, np.ndarray] = {}
        given = _numbers(learner)
        inputs = [*learner.before_choice, *learner.after_choice]
        varying = set[str]()
        changing, names, kind = {"last"}, [item.name for item in parameters], type(learner).__name__
        for prepared, now in _trial_run(learner, parameters, rules):
            for name, value in now.items():
                known = fields.setdefault(name, value)
                if known.shape != value.shape:
                    raise ValueError(
                        f"{kind}: self.{name} changes its shape from {known.shape} to {value.shape}. It must keep one "
                        "shape."
                    )
                fields[name] = known.astype(np.result_type(known, value), copy=False)
                for found, earlier in (changing, prepared), (varying, given):
                    if name not in earlier or not np.array_equal(earlier[name], value, equal_nan=True):
                        found.add(name)
        if altered := changing.intersection(names):
            raise ValueError(
                f"{kind} changes its parameter {min(altered)!r}. Keep the changing number under another name, and set "
                "that in start."
            )
        fields = {name: value for name, value in fields.items() if name not in (*names, *inputs)}

        def laid_out(number: np.dtype[Any]) -> Layout:
            floats = {name for name in varying & fields.keys() if fields[name].dtype == float}
            remembered, constants = (
                [
                    (name, value.dtype, value.shape + number.shape * (name in floats))
                    for name, value in fields.items()
                    if (name in changing) == changes
                ]
                for changes in (True, False)
            )
            memory = np.dtype(remembered, align=True)
            words = np.dtype((np.int64, (memory.itemsize // 8,)))
            shown = [(name, np.int64 if name == "stimulus" else float) for name in inputs]
            in_order = [
                *((name, number) for name in names),
                *shown,
                *remembered,
                ("fresh_words", words),
                *constants,
            ]
            record: Any = np.dtype(in_order, align=True)
            overlays = {
                "parameter_values": ((float, (len(names), *number.shape)), 0),
                "input_words": ((np.int64, (len(inputs) or 1,)), number.itemsize * len(names)),
                "memory_words": (words, number.itemsize * len(names) + 8 * len(inputs)),
            }
            template = np.zeros(1, np.dtype(record.fields | overlays, align=True))
            duals = frozenset({*floats, *names, "parameter_values"} if number.shape else ())
            for name, value in given.items():
                (template[name][..., 0] if name in duals else template[name])[:] = value
            template["parameter_values"], template["fresh_words"] = np.nan, template["memory_words"]
            return cls(template, memory, duals)

        return laid_out(np.dtype(float)), laid_out(STORED)

    @property
    def size(self) -> int:
        """How many numbers the memory holds."""
        return sum(math.prod(self.memory[name].shape) for name in self.memory.names or ())

    def fresh(self, count: int = 1) -> np.ndarray:
        """Return so many copies of the template, as bytes."""
        return self.template.view(np.uint8)[None].repeat(count, axis=0).ravel()

    def words(self, rows: int) -> IntArray:
        """Return room [row, word] for the memory."""
        return np.empty((rows, self.memory.itemsize // 8), np.int64)

    def records(self, words: IntArray) -> np.ndarray:
        """Return the memory in ``words`` as records [row], with a field for each attribute."""
        return words.view(self.memory)[:, 0]


def _numbers(learner: Learner) -> dict[str, np.ndarray]:
    """Return copies of the learner's numbers and arrays, those of its class included."""
    attributes = {name: getattr(learner, name) for name in dir(learner)}
    arrays = {name: np.array(value) for name, value in attributes.items() if isinstance(value, _NUMERIC)}
    return {
        name: own.astype(_TYPES[own.dtype.kind]) for name, own in arrays.items() if own.dtype.kind in _TYPES
    }


def _trial_run(
    original: Learner, parameters: Sequence[Parameter], rules: Rules
) -> Iterator[tuple[dict[str, np.ndarray], ...]]:
    """Play random trials, at typical parameters and then others. Yield the attributes once prepared, and now."""
    rng = np.random.default_rng(0)
    for session in range(_SESSIONS):
        learner, values = deepcopy(original), {}
        for item in parameters:
            position = item.score(item.typical) + bool(session) * item.width * rng.uniform(-1, 1)
            values[item.name] = float(item.value(position))
        vars(learner).update(values, parameter_values=np.array([*values.values()]))
        _call(learner, "prepare")
        del learner.parameter_values
        prepared = _numbers(learner)
        _call(learner, "start")
        for trial in range(session * _TRIALS, (session + 1) * _TRIALS):
            told = {name: column[trial % len(column)].item() for name, column in rules.examples.items()}
            told["stimulus"] = trial % max(len(rules.stimuli), 1)
            vars(learner).update({name: told[name] for name in learner.before_choice})
            for action in range(rules.actions):
                _check_preference(learner, _call(learner, "choose", action), values)
            yield prepared, _numbers(learner)
            if rng.random() < _MISSED_SHARE:
                _call(learner, "miss")
            else:
                action, seen = int(rng.integers(rules.actions)), int(rng.integers(rules.observations))
                vars(learner).update({name: told[name] for name in learner.after_choice})
                _call(learner, "update", action, seen, float(rules.payout[seen]))
                vars(learner)["last"] = action
                for name in learner.after_choice:
                    delattr(learner, name)


def _check_preference(learner: Learner, preference: Any, values: dict[str, float]) -> None:
    """Refuse what ``choose`` returned at the parameters' ``values``, unless it is a number or −∞."""
    where = f"{type(learner).__name__}.choose"
    if not isinstance(preference, Real | np.bool_):
        raise ValueError(
            f"{where} must return one number, the preference for its action, not {preference!r:.60}."
        )
    if not preference < math.inf:
        listed = ", ".join(f"{name} = {value:.3g}" for name, value in values.items())
        causes = (
            f" self.{name} is not finite."
            for name, own in _numbers(learner).items()
            if not np.isfinite(own).all()
        )
        raise ValueError(
            f"{where} returns {'NaN' if math.isnan(preference) else 'infinity'} with {listed}.{next(causes, '')}"
        )


class _Whole(np.ndarray):
    """An array of integers that refuses a fraction, where NumPy would silently cut it off."""

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.dtype.kind in "iu" and np.any(np.asarray(value) % 1):
            raise TypeError(
                "an array of whole numbers cannot hold a fraction. Make it of floats, as np.zeros(2) does"
            )
        super().__setitem__(key, value)


def _call(learner: Learner, method: str, *arguments: float) -> Any:
    """Call a method as plain Python, and say in the user's terms what went wrong in it."""
    for name, value in vars(learner).items():
        if type(value) is np.ndarray and value.dtype.kind in "iu":
            setattr(learner, name, value.view(_Whole))
    try:
        with np.errstate(all="ignore"):
            return getattr(learner, method)(*arguments)
    except Exception as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.name != "__setitem__"]
        frame, where = frames[-1], f"{type(learner).__name__}.{method}"
        if isinstance(error, NotImplementedError):
            raise ValueError(f"{type(learner).__name__} needs the method choose(self, action).") from None
        if frame.name == "_call":
            wanted = {"choose": ", action", "update": ", action, observation, pay"}.get(method, "")
            raise ValueError(f"{where} must take (self{wanted}): {error}.") from None
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and error.obj is learner and error.name:
            cause = f"self.{error.name} is no parameter, and nothing has set it"
            for near in difflib.get_close_matches(error.name, _numbers(learner), 1):
                cause += f" (is it a misspelling of {near}?)"
            if error.name in learner.after_choice:
                cause = f"self.{error.name} is known only after the choice, so only update may read it"
        raise ValueError(f"{where} fails at line {frame.lineno} of {frame.filename}: {cause}.") from error
