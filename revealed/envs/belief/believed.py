"""A task's ``believed``: its tables as people hold them, with named parameters (docs/belief.md, "Believed")."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray
from revealed.envs.belief.arrays import MAX_MAGNITUDE, ROW_SUM_TOLERANCE
from revealed.envs.belief.moves import reachable_states

REST = "rest"
_TAKEN = ("rationality", "stickiness", "lapse", "person", "session", "step")
MAX_PARAMETERS = 20


class Free(NamedTuple):
    """A named parameter. ``most`` is the largest that a probability can be, and None for a reward."""

    world: float
    most: float | None


@dataclass(frozen=True, eq=False)
class Believed:
    """``entries`` is as in the file. ``tables`` has the same as arrays of numbers and names."""

    entries: dict[str, Any]
    tables: dict[str, np.ndarray]
    parameters: dict[str, Free]
    reachable: BoolArray
    """Whether the world's moves or the believed ones lead to each state. No choice bears on the others."""
    crowded: list[tuple[tuple[int, ...], float]]
    """The rows of probabilities with several names: their parameters' numbers, and the room for them."""

    @classmethod
    def of(cls, entries: object, world: Mapping[str, FloatArray], initial: FloatArray) -> Self:
        """Check ``entries`` against the world's ``transition``, ``emission`` and ``reward``."""
        if not isinstance(entries, Mapping):
            raise ValueError(f"believed must be an object with any of {', '.join(world)}.")
        if unknown := [key for key in entries if key not in world]:
            raise ValueError(f"believed has no key {unknown[0]!r}; its keys are {', '.join(world)}.")
        tables, values, crowded = {}, defaultdict(list), []
        most: dict[str, float] = {}
        for key in (key for key in world if key in entries):
            tables[key] = table = np.array(_cells(f"believed.{key}", entries[key], world[key].shape), object)
            for place in np.ndindex(table.shape[:-1]):
                where, row = f"believed.{key}" + "".join(map("[{}]".format, place)), list(table[place])
                if key == "reward" and REST in row:
                    raise ValueError(f'{where} has "rest", which belongs only in a row of probabilities.')
                room, named = 0 if key == "reward" else _room(where, row), []
                for cell, value in zip(row, world[key][place], strict=True):
                    if isinstance(cell, str) and cell != REST and (room or cell not in most):
                        values[cell].append((place[-1], value))
                        if room:
                            most[cell] = min(most.get(cell, 1), room / row.count(cell))
                            named.append(list(values).index(cell))
                if len(set(named)) > 1:
                    crowded.append((tuple(sorted(named)), room))
        reachable = reachable_states(world["transition"] + (tables.get("transition", 0) != 0), initial)
        parameters = {
            name: Free(
                float(np.mean([value for state, value in own if reachable[state]] or own[0][1])),
                most.get(name),
            )
            for name, own in values.items()
        }
        _check_names(parameters)
        plain = {key: table.tolist() for key, table in tables.items()}
        return cls(plain, tables, parameters, reachable, list(dict.fromkeys(crowded)))


def _cells(where: str, entry: Any, shape: tuple[int, ...]) -> Any:
    """Return nested lists of ``shape``, whose leaves are floats and names."""
    entry = entry.tolist() if isinstance(entry, np.ndarray) else entry
    if shape:
        if not isinstance(entry, list | tuple) or len(entry) != shape[0]:
            raise ValueError(f"{where} must be a list of {shape[0]} entries, as the world's is.")
        return [_cells(f"{where}[{index}]", item, shape[1:]) for index, item in enumerate(entry)]
    if isinstance(entry, str) and entry.strip()[:1].isalpha() and _plain(entry).isidentifier():
        return REST if _plain(entry) == REST else entry.strip()
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(entry, bool) and abs(float(entry)) <= MAX_MAGNITUDE:
            return float(entry)
    raise ValueError(
        f'{where} is {entry!r:.40}, but must be a number within ±{MAX_MAGNITUDE:,.0f}, a parameter\'s name or "rest". '
        'There are no formulas: for 1 - p, write "rest".'
    )


def _room(where: str, row: list[Any]) -> float:
    """Return what the numbers of a row of probabilities leave for its names."""
    numbers = [cell for cell in row if not isinstance(cell, str)]
    total, named = float(sum(numbers)), [cell for cell in row if isinstance(cell, str) and cell != REST]
    if min(numbers, default=0) < 0:
        raise ValueError(f"{where} has {min(numbers):g}, which is negative.")
    if named and REST not in row:
        raise ValueError(f'{where} cannot sum to 1 whatever {named[0]!r} is. Make one of its entries "rest".')
    if named and total > 1 - ROW_SUM_TOLERANCE:
        raise ValueError(
            f"{where} cannot sum to 1: its numbers sum to {total:g}, and leave {named[0]!r} nothing."
        )
    if total > 1 + ROW_SUM_TOLERANCE or (REST not in row and total < 1 - ROW_SUM_TOLERANCE):
        raise ValueError(f"{where} cannot sum to 1: its numbers sum to {total:g}.")
    return 1 - total


def _check_names(parameters: Mapping[str, Free]) -> None:
    if len(parameters) > MAX_PARAMETERS:
        raise ValueError(f"believed names {len(parameters):,} parameters, and the limit is {MAX_PARAMETERS}.")
    if taken := [name for name in parameters if name.casefold() in _TAKEN]:
        raise ValueError(f"believed names a parameter {taken[0]!r}, but that name is taken. Choose another.")
    for one, other in combinations(parameters, 2):
        alike = np.isclose(parameters[one].world, parameters[other].world)
        if _plain(one) == _plain(other) or (alike and _slip(_plain(one), _plain(other))):
            raise ValueError(
                f"believed names both {one!r} and {other!r}, of which one looks misspelt. If they are two "
                "parameters, give them names that differ more."
            )


def _plain(name: str) -> str:
    return "_".join(name.casefold().split())


def _slip(one: str, other: str) -> bool:
    """Whether a letter inside one name was dropped, mistyped or exchanged with its neighbour, to give the other."""
    short, long = sorted((one, other), key=len)
    inside = [place for place in range(1, len(long) - 1) if long[place].isalpha()]
    dropped = (long[:place] + long[place + 1 :] for place in inside)
    # An exchange in a short last word, as in move_ab and move_ba, is meant.
    words = (place for place in inside if len(long) - long.rfind("_", 0, place) > 4)
    exchanged = (long[:at] + long[at + 1] + long[at] + long[at + 2 :] for at in words)
    # So is another letter in a short word, or at the end of one, as in p_ab_go and p_cb_go.
    letters = (
        at for word in re.finditer("[a-z]{6,}", long) for at in range(word.start() + 1, word.end() - 1)
    )
    mistyped = (long[:at] + short[at : at + 1] + long[at + 1 :] for at in letters)
    return len(long) > 4 and short in {*dropped, *exchanged, *mistyped}
