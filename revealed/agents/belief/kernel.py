"""Compiling a learner into one kernel, which plays its methods through a log.

The kernel writes preferences into a short buffer, and turns a whole buffer into probabilities at once, where the
processor can take several trials in each instruction.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, NumbaTypeError, UnsupportedBytecodeError
from numba.extending import lower_cast

from revealed.agents.belief.layout import Layout
from revealed.agents.belief.learner import Learner
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.compiled import compiler, inlined, kernel
from revealed.core.elementary import exp
from revealed.logs.sequences import Sequences

_BUFFER = 256
FLOOR = -60.0
"""A preference this far below the best counts as no lower, so that no choice makes a log impossible."""

NO_WORDS = np.empty((0, 0), np.int64)

METHODS = ("prepare", "start", "choose", "update", "miss")
_inlined = partial(
    compiler,
    cached=False,
    fastmath={"contract"},
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


class Batch(NamedTuple):
    """The trials to play. An empty array stands for none."""

    person_offsets: IntArray
    offsets: IntArray
    choices: IntArray
    observations: IntArray
    pay: FloatArray
    """These five are as in ``Sequences``."""
    resumes: BoolArray
    """[session]: whether it starts from its row of ``memories`` [session, word]."""
    memories: IntArray
    cached: FloatArray = np.empty((0, 0))
    """[event, action]: the ``value`` of a learner with parameter-free values, which then need no updating."""


def trial_indices(sequences: Sequences) -> tuple[IntArray, ...]:
    """Return the first four fields of a ``Batch``, in the one form for which kernels are compiled."""
    parts = sequences.person_offsets, sequences.offsets, sequences["choice"], sequences["observation"]
    return tuple(np.require(part, np.int64, ["C", "W"]) for part in parts)


class Outputs(NamedTuple):
    """Where to write more than the likelihood. An empty array is left alone."""

    chances: FloatArray = np.empty((0, 0, 0))
    """[draw, event, action]"""
    before: IntArray = NO_WORDS
    after: IntArray = NO_WORDS
    """The memory as each choice is made, and after its outcome, under the last draw [event, word]."""
    final: IntArray = NO_WORDS
    """[session, word]"""


Kernel = Callable[[np.ndarray, FloatArray, Batch, Outputs], FloatArray]
_kernels: dict[tuple[Any, ...], Kernel] = {}

_UNSET: list[Any] = [None] * 7
# In each learner's own copy of ``_play``, these names stand for its compiled methods and for two constants.
prepare, start, choose, update, miss, ACTIONS, PARAMETER_FREE_VALUES = _UNSET


def _play(agents: np.ndarray, values: FloatArray, batch: Batch, outputs: Outputs) -> FloatArray:
    """Return the log-likelihood [draw, person] at ``values`` [draw, person, parameter].

    ``agents`` are records (``Layout``): one to work in, or one for each person, which then stay prepared between calls.
    """
    person_offsets, offsets, choices, observations, pay, resumes, memories, cached = batch
    chances, before, after, final = outputs
    totals, buffer = np.zeros(values.shape[:2]), np.empty((ACTIONS + 3, _BUFFER))
    for person in range(values.shape[1]):
        agent = agents[person % len(agents)]
        memory, fresh = agent.memory_words, agent.fresh_words
        for draw in range(len(values)):
            changed = False
            for column in range(len(agent.parameter_values)):
                changed |= agent.parameter_values[column] != values[draw, person, column]
                agent.parameter_values[column] = values[draw, person, column]
            if changed:
                _assign(memory, fresh)
                prepare(agent)
                _assign(fresh, memory)
            filled, first = np.uint64(0), offsets[person_offsets[person]]
            for session in range(person_offsets[person], person_offsets[person + 1]):
                if resumes[session]:
                    _assign(memory, memories[session])
                else:
                    _assign(memory, fresh)
                    start(agent)
                for event in range(np.uint64(offsets[session]), np.uint64(offsets[session + 1])):
                    if PARAMETER_FREE_VALUES:  # noqa: SIM102 (Numba drops this branch only if it stands alone)
                        if len(cached):
                            _assign(agent.value, cached[event])
                    for action in range(ACTIONS):
                        buffer[action, filled] = choose(agent, action)
                    if len(before):
                        _assign(before[event], memory)
                    choice = choices[event]
                    if choice >= 0:
                        if not len(cached):
                            update(agent, choice, observations[event], pay[event])
                        agent.last = choice
                    elif not len(cached):
                        miss(agent)
                    if len(after):
                        _assign(after[event], memory)
                    filled += np.uint64(1)
                    if filled == _BUFFER:
                        totals[draw, person] += _score(
                            buffer, _BUFFER, agent.lapse, choices, first, chances, draw
                        )
                        filled, first = np.uint64(0), first + _BUFFER
                if len(final):
                    _assign(final[session], memory)
            totals[draw, person] += _score(
                buffer, np.int64(filled).item(), agent.lapse, choices, first, chances, draw
            )
    return totals


@inlined
def _assign(target: np.ndarray, source: np.ndarray) -> None:
    """``target[:] = source``, which Numba is slow both to compile and to run."""
    for index in range(len(target)):
        target[index] = source[index]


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
    top, total, chosen = buffer[-3], buffer[-2], buffer[-1]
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
    chosen[count : count + 3] = 1.0
    logarithm, product = 0.0, 1.0
    for t in range(0, count, 4):  # logarithms are slow, so take one only when the product might underflow
        product *= (chosen[t] * chosen[t + 1]) * (chosen[t + 2] * chosen[t + 3])
        if product < 1e-180:
            logarithm, product = logarithm + math.log(product), 1.0
    return logarithm + math.log(product)


def compiled(learner: Learner, layout: Layout) -> Kernel:
    """Return the learner's kernel. A built-in learner's is kept on disk, and a user's until its code is edited."""
    kind, fields = type(learner), layout.template.dtype
    methods = {name: getattr(kind, name) for name in METHODS}
    built_in = kind.__module__.startswith(f"{__package__}.")
    uses = tuple(methods.values() if built_in else _uses(list(methods.values())))
    if (key := (kind, uses, str(fields), learner.actions)) not in _kernels:
        unique = (
            f"{kind.__module__, kind.__name__, fields, learner.actions, built_in or len(_kernels)}".encode()
        )
        suffix = f"_{kind.__name__}_{hashlib.sha256(unique).hexdigest()[:16]}"
        helpers: dict[FunctionType, Any] = {}
        names = {name: _jitted(method, suffix, not built_in, helpers) for name, method in methods.items()}
        names.update(ACTIONS=learner.actions, PARAMETER_FREE_VALUES=learner.parameter_free_values)
        play = compiler(cached=built_in, fastmath={"contract"})(_copy(_play, suffix, globals() | names))
        _kernels[key] = partial(_explained, play, kind.__name__)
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
        helpers[function] = _inlined(boundscheck=checked)(copy)
        for name in function.__code__.co_names:
            helper = names.get(name)
            if isinstance(helper, FunctionType) and helper.__module__ == function.__module__:
                names[name] = _jitted(helper, suffix, checked, helpers)
    return helpers[function]


def _explained(kernel: Kernel, name: str, *arguments: Any) -> FloatArray:
    """Run the ``kernel`` of the learner ``name``, and turn Numba's pages of diagnosis into the cause and its place."""
    try:
        return kernel(*arguments)
    except IndexError as error:
        raise ValueError(f"{name} indexes an array out of its bounds on this log.") from error
    except KeyError as error:
        raise ValueError(
            f"{name} uses self.{error.args[0]}, which is no number or NumPy array. Write a list as np.array([…]), "
            "and a helper method as a plain function that takes self."
        ) from error
    except (NumbaError, UnsupportedBytecodeError) as error:
        text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython mode pipeline.*|Record\(.*", "", str(error))
        cause = text.strip().splitlines()[0].rstrip(" .:")
        places = re.findall(r'File "(.*)", line (\d+)', text)
        where = next((f" at line {line} of {file}" for file, line in places if file != __file__), "")
        raise ValueError(
            f"{name} cannot be compiled{where}: {cause:.200}. A learner may use numbers, NumPy arrays, math and the "
            "plain functions of its own module."
        ) from error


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
