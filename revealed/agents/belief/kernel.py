"""Compiling a learner into one kernel, which plays its methods through a log.

The kernel writes preferences into a short buffer, and turns a whole buffer into probabilities at once, where the
processor can take several trials in each instruction.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, NumbaTypeError, UnsupportedBytecodeError
from numba.extending import lower_cast

from revealed.agents.belief.layout import Layout
from revealed.agents.belief.learner import Learner
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.compiled import compiler, kernel
from revealed.core.elementary import exp
from revealed.logs.sequences import Sequences

_BUFFER = 256
FLOOR = -60.0
"""A preference this far below the best counts as no lower, so that no choice makes a log impossible."""

METHODS = ("prepare", "start", "choose", "update", "miss")
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class Course(NamedTuple):
    """The trials to play. An empty array stands for none."""

    person_offsets: IntArray
    offsets: IntArray
    choices: IntArray
    observations: IntArray
    pay: FloatArray
    resumes: BoolArray
    """[session]: whether it starts from its row of ``memories``."""
    memories: IntArray
    known: FloatArray
    """[event, action]: the ``value`` of a learner with parameter-free values, which then need no updating."""


def trial_indices(sequences: Sequences) -> list[IntArray]:
    """Return the first four fields of a ``Course``, in the one form for which kernels are compiled."""
    parts = sequences.person_offsets, sequences.offsets, sequences["choice"], sequences["observation"]
    return [np.require(part, np.int64, ["C", "W"]) for part in parts]


class Record(NamedTuple):
    """Where to write more than the likelihood. An empty array is left alone."""

    chances: FloatArray
    """[draw, event, action]"""
    before: IntArray
    after: IntArray
    """The memory as each choice is made, and after its outcome, under the last draw [event, word]."""
    final: IntArray
    """[session, word]"""


Kernel = Callable[[np.ndarray, FloatArray, Course, Record], FloatArray]
_kernels: dict[tuple[Any, ...], Kernel] = {}

_UNSET: list[Any] = [None] * 6
# In each learner's own copy of ``_play``, these names stand for its compiled methods and its number of actions.
prepare, start, choose, update, miss, recall = _UNSET
ACTIONS = 0


def _play(agents: np.ndarray, values: FloatArray, course: Course, record: Record) -> FloatArray:
    """Return the log-likelihood [draw, person] at ``values`` [draw, person, parameter].

    ``agents`` are records: one to work in, or one for each person, which then stay prepared between calls.
    """
    person_offsets, offsets, choices, observations, pay, resumes, memories, known = course
    chances, before, after, final = record
    totals, buffer = np.empty(values.shape[:2]), np.empty((ACTIONS + 3, _BUFFER))
    for person in range(values.shape[1]):
        agent = agents[person % len(agents)]
        words, memory, fresh = len(agent.memory_words), agent.memory_words, agent.fresh_words
        for draw in range(len(values)):
            changed = False
            for column in range(len(agent.parameter_values)):
                changed |= agent.parameter_values[column] != values[draw, person, column]
                agent.parameter_values[column] = values[draw, person, column]
            if changed:
                prepare(agent)
                for word in range(words):
                    fresh[word] = memory[word]
            total, filled, first = 0.0, np.uint64(0), offsets[person_offsets[person]]
            for session in range(person_offsets[person], person_offsets[person + 1]):
                for word in range(words):
                    memory[word] = memories[session, word] if resumes[session] else fresh[word]
                if not resumes[session]:
                    start(agent)
                for event in range(np.uint64(offsets[session]), np.uint64(offsets[session + 1])):
                    if len(known):
                        recall(agent, known, event)
                    for action in range(ACTIONS):
                        buffer[action, filled] = choose(agent, action)
                    if len(before):
                        for word in range(words):
                            before[event, word] = memory[word]
                    choice = choices[event]
                    if choice >= 0:
                        if not len(known):
                            update(agent, choice, observations[event], pay[event])
                        agent.last = choice
                    elif not len(known):
                        miss(agent)
                    if len(after):
                        for word in range(words):
                            after[event, word] = memory[word]
                    filled += np.uint64(1)
                    if filled == _BUFFER:
                        total += _score(buffer, _BUFFER, agent.lapse, choices, first, chances, draw)
                        filled, first = np.uint64(0), first + _BUFFER
                if len(final):
                    for word in range(words):
                        final[session, word] = memory[word]
            last = _score(buffer, int(np.int64(filled)), agent.lapse, choices, first, chances, draw)
            totals[draw, person] = total + last
            for word in range(words):
                memory[word] = fresh[word]
    return totals


def _recall(agent: Any, known: FloatArray, event: int) -> None:
    for action in range(len(agent.value)):
        agent.value[action] = known[event, action]


def _ignore(agent: Any, known: FloatArray, event: int) -> None:
    pass


@kernel
def _score(
    buffer: FloatArray,
    count: int,
    lapse: float,
    choices: IntArray,
    first: int,
    chances: FloatArray,
    draw: int,
) -> float:
    """Return the log-likelihood of ``count`` choices, from event ``first`` on.

    ``p = (1 − lapse) softmax(preferences) + lapse / actions``. The last three rows of ``buffer`` are scratch.
    """
    actions, taken = len(buffer) - 3, choices[first : first + count]
    top, total, chosen = buffer[actions], buffer[actions + 1], buffer[actions + 2]
    for t in range(count):
        top[t], total[t], chosen[t] = buffer[0, t], 0.0, 0.0
    for action in range(1, actions):
        row = buffer[action]
        for t in range(count):
            one, other = row[t], top[t]
            top[t] = one if one > other else other
    for action in range(actions):
        row = buffer[action]
        for t in range(count):
            row[t] = exp(FLOOR if row[t] - top[t] < FLOOR else row[t] - top[t])
        for t in range(count):
            odds = row[t]
            total[t] += odds
            chosen[t] += odds * (taken[t] == action)
    even = lapse / actions
    for t in range(count):
        total[t] = (1 - lapse) / total[t]
        chance = chosen[t] * total[t] + even
        chosen[t] = chance if taken[t] >= 0 else 1.0
    if len(chances):
        for t in range(count):
            for action in range(actions):
                chances[draw, first + t, action] = buffer[action, t] * total[t] + even
    for t in range(count, _BUFFER):
        chosen[t] = 1.0
    logarithm, product = 0.0, 1.0
    for t in range(0, count, 4):  # logarithms are slow, so take one only when the product might underflow
        product *= (chosen[t] * chosen[t + 1]) * (chosen[t + 2] * chosen[t + 3])
        if product < 1e-180:
            logarithm, product = logarithm + math.log(product), 1.0
    return logarithm + math.log(product)


def compiled(learner: Learner, layout: Layout, actions: int) -> Kernel:
    """Return the learner's kernel. A built-in learner's is kept on disk, and a user's until its code is edited."""
    kind, fields = type(learner), layout.template.dtype
    methods = {name: getattr(kind, name) for name in METHODS}
    built_in = kind.__module__.startswith(f"{__package__}.")
    uses = tuple(methods.values() if built_in else _uses(list(methods.values())))
    if (key := (kind, uses, str(fields), actions)) not in _kernels:
        unique = f"{kind.__module__, kind.__name__, fields, actions, built_in or len(_kernels)}".encode()
        suffix = f"_{kind.__name__}_{hashlib.sha256(unique).hexdigest()[:16]}"
        methods["recall"] = _recall if learner.parameter_free_values else _ignore
        helpers: dict[FunctionType, Any] = {}
        names = {name: _jitted(method, suffix, not built_in, helpers) for name, method in methods.items()}
        play = _copy(_play, suffix, globals() | names | {"ACTIONS": actions})
        _kernels[key] = _explained(compiler(cached=built_in, fastmath={"contract"})(play), kind.__name__)
    return _kernels[key]


def _uses(functions: list[Any]) -> Iterator[object]:
    """Yield the code and the constants that go into ``functions``. In a notebook they change under the same class."""
    for function in functions:
        yield function.__code__
        names, spaces = function.__code__.co_names, [function.__globals__]
        spaces += [vars(module) for name in names if isinstance(module := spaces[0].get(name), ModuleType)]
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        for value in enclosed + [space[name] for space in spaces for name in names if name in space]:
            if isinstance(value, int | float | str | tuple | np.ndarray | np.generic):
                yield repr(value.tolist() if isinstance(value, np.ndarray) else value)
            elif getattr(value, "__module__", None) == function.__module__ or hasattr(value, "py_func"):
                helper = getattr(value, "py_func", value)
                functions += [helper] * (isinstance(helper, FunctionType) and helper not in functions)


def _copy(function: Any, suffix: str, names: dict[str, Any]) -> FunctionType:
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = function.__name__ + suffix
    return copy


def _jitted(function: Any, suffix: str, checked: bool, helpers: dict[FunctionType, Any]) -> Any:
    """Compile a function, and the plain functions that it calls by name. ``checked`` guards its indexing."""
    if function not in helpers:
        names = dict(function.__globals__)
        copy = _copy(function, f"{suffix}_{len(helpers)}", names)
        helpers[function] = compiler(cached=False, boundscheck=checked, fastmath={"contract"}, **_INLINED)(
            copy
        )
        for name in function.__code__.co_names:
            helper = names.get(name)
            if isinstance(helper, FunctionType) and helper.__module__ == function.__module__:
                names[name] = _jitted(helper, suffix, checked, helpers)
    return helpers[function]


def _explained(kernel: Kernel, name: str) -> Kernel:
    """Turn Numba's pages of diagnosis into the cause and its place."""

    def run(agents: np.ndarray, values: FloatArray, course: Course, record: Record) -> FloatArray:
        try:
            return kernel(agents, values, course, record)
        except IndexError as error:
            raise ValueError(f"{name} indexes an array out of its bounds on this log.") from error
        except KeyError as error:
            raise ValueError(
                f"{name} uses self.{error.args[0]}, which is no number or NumPy array. Write a list as np.array([…]), "
                "and a helper method as a plain function that takes self."
            ) from error
        except (NumbaError, UnsupportedBytecodeError) as error:
            text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython mode pipeline.*|Record\(.*", "", str(error))
            cause = next(line.strip() for line in text.splitlines() if line.strip())
            places = [found for found in re.findall(r'File "(.*)", line (\d+)', text) if found[0] != __file__]
            where = f" at line {places[0][1]} of {places[0][0]}" if places else ""
            raise ValueError(
                f"{name} cannot be compiled{where}: {cause.rstrip('.:'):.200}. A learner may use numbers, NumPy "
                "arrays, math and the plain functions of its own module."
            ) from error

    return run


@lower_cast(numba.types.Array, numba.types.NestedArray)  # type: ignore[untyped-decorator]
def _assign_array(context: Any, builder: Any, given: Any, field: Any, array: Any) -> Any:
    """Let a method write ``self.value = np.zeros(2)``. Numba can copy an array into a record, but lacks this step."""
    if (given.dtype, given.ndim, given.layout) != (field.dtype, field.ndim, "C"):
        raise NumbaTypeError(f"an array of {field.dtype} is assigned {given}; write self.name[:] = instead")
    size = field.nitems

    def check(values: np.ndarray) -> None:
        if values.size != size:
            raise IndexError

    context.compile_internal(builder, check, numba.void(given), [array])
    return array
