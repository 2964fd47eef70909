"""Cassandra's ``.POMDP`` format, read into the keys of a ``task.json`` (docs/belief.md, ".POMDP files").

A file is a run of statements, each a keyword, a colon and words; line ends mean nothing. ``T``, ``O`` and ``R``
name some leading indices of their table, with ``*`` for all, and then give every entry along the others.
Later statements override earlier ones.
"""

import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.belief.arrays import (
    MAX_ACTIONS,
    MAX_HELD,
    MAX_MAGNITUDE,
    MAX_OBSERVATIONS,
    MAX_STATES,
    ROW_SUM_TOLERANCE,
    widest_range,
)
from revealed.envs.belief.moves import reachable_states, sparse
from revealed.envs.belief.wildcards import ANY, WildcardTable

MAX_BYTES = 100_000_000

_SHARPNESS = 20
"""The format has no rationality. It is set to this over the range of the rewards in states that can be reached."""

_SIGNS = {"reward": 1, "rewards": 1, "cost": -1, "costs": -1}
_SETS = {"states": MAX_STATES, "actions": MAX_ACTIONS, "observations": MAX_OBSERVATIONS}
_AXES = {
    "T": ("actions", "states", "states"),
    "O": ("actions", "states", "observations"),
    "R": ("actions", "states", "states", "observations"),
}
_KEYWORD = re.compile(
    r"(?<![^\s])(discount|values|states|actions|observations|start(?:\s+include|\s+exclude)?|T|O|R)\s*:"
)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def read_pomdp(path: Path) -> dict[str, Any]:
    """Return the task in a ``.POMDP`` file. A reward that depends on what follows an action becomes its mean."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for a .POMDP file.")
    try:
        return parse_pomdp(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_pomdp(text: str) -> dict[str, Any]:
    problem = _Problem()
    for line, keyword, body in _statements(text):
        try:
            problem.take(keyword, body)
        except ValueError as error:
            raise ValueError(f"line {line}, {keyword}: {error}") from None
    return problem.task()


def _statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each statement's line number, keyword and the text after its colon."""
    text = "\n".join(line.partition("#")[0] for line in text.splitlines())
    line, keyword, start, end = 1, "", 0, 0
    for match in chain(_KEYWORD.finditer(text), [None]):
        stop = match.start() if match else len(text)
        body = text[end:stop]
        if match and keyword in _AXES and body.rstrip()[-1:] in ("", ":"):
            continue  # straight after a table's colon, it is a name that is spelt like a keyword
        if keyword:
            yield line, keyword, body
        elif stray := body.split(maxsplit=1):
            raise ValueError(f"it starts with {stray[0]!r:.40}, which is no keyword of the .POMDP format.")
        if match:
            line += text.count("\n", start, stop)
            keyword, start, end = " ".join(match[1].split()), stop, match.end()


class _Problem:
    """What the statements so far have said."""

    def __init__(self) -> None:
        self.names: dict[str, list[str]] = {}
        self.numbers: dict[str, dict[str, int]] = {}
        """The index that each name, number or ``*`` stands for."""
        self.tables: dict[str, WildcardTable] = {}
        self.given: dict[str, Any] = {"discount": 1.0}
        self.sign = 1

    def take(self, keyword: str, body: str) -> None:
        if keyword in _AXES:
            self._set(keyword, body)
            return
        words = body.split()
        if ":" in body:
            word = body.partition(":")[0].split()[-1:] or [""]
            raise ValueError(f"is followed by '{word[0]:.40}:', which is no keyword of the format.")
        if keyword in _SETS:
            self._declare(keyword, words)
        elif keyword == "discount":
            self.given["discount"] = _numbers(words, 1)[0]
        elif keyword == "values":
            if body.strip() not in _SIGNS:
                raise ValueError(f"must be reward or cost, not {body.strip()!r:.40}.")
            self.sign = _SIGNS[body.strip()]
        else:
            self.given["initial"] = self._start(keyword, words)

    def task(self) -> dict[str, Any]:
        for keyword in (*_SETS, "T", "O"):
            if keyword not in {*self.names, *self.tables}:
                raise ValueError(f"it has no '{keyword}:'.")
        actions, states, _ = shape = self.tables["O"].shape
        moves, chances = self._rows("T")
        shown, shares = self._rows("O")
        emission = np.zeros(shape)
        emission[*shown] = shares
        paid = chances * self._mean_rewards(moves, emission)
        reward = np.bincount(moves[1] * actions + moves[0], paid).astype(float).reshape(states, actions)
        stacked = sparse().csr_array(
            (chances, (moves[0] * states + moves[1], moves[2])), (actions * states, states)
        )
        transition = [stacked[action * states : (action + 1) * states] for action in range(actions)]
        met = reward[reachable_states(transition, self.given.get("initial", np.ones(states)))]
        rationality = min(_SHARPNESS / min(float(np.ptp(met)) or 1, widest_range(met)), MAX_MAGNITUDE)
        names = {
            f"{kind[:-1]}_names": self.names[kind]
            for kind in ("actions", "observations")
            if not self.names[kind][0].isdigit()
        }
        tables = {"transition": transition, "emission": emission, "reward": self.sign * reward + 0.0}
        return tables | self.given | names | {"rationality": rationality}

    def _rows(self, keyword: str) -> tuple[tuple[IntArray, ...], FloatArray]:
        """Return the places and values of a table's probabilities that are not 0, with each row scaled to 1."""
        table = self.tables[keyword]
        if table.filled > MAX_HELD:
            raise ValueError(
                f"its '{keyword}:' statements set {table.filled:,} probabilities other than 0, and the limit is "
                f"{MAX_HELD:,}."
            )
        places, values = table.nonzero()
        actions, states, _ = table.shape
        rows = places[0] * states + places[1]
        sums = np.bincount(rows, values, actions * states)
        for wrong in np.flatnonzero(np.abs(sums - 1) > ROW_SUM_TOLERANCE)[:1]:
            action, state = self.names["actions"][wrong // states], self.names["states"][wrong % states]
            row = f"{keyword}: {action} : {state}"
            raise ValueError(f"the row '{row}' sums to {sums[wrong]:g}, but must sum to 1.")
        return places, values / sums[rows]

    def _mean_rewards(self, moves: tuple[IntArray, ...], emission: FloatArray) -> FloatArray:
        """Return the reward of each move (action, state, next state), averaged over what it shows."""
        rewards, means = self.tables.get("R") or WildcardTable((1,) * 4), np.zeros(len(moves[0]))
        if not any(pattern[3] for pattern in rewards.patterns):
            return rewards.at(*moves, 0)
        for observation in range(emission.shape[2]):
            chances = emission[moves[0], moves[2], observation]
            met = np.flatnonzero(chances)
            means[met] += chances[met] * rewards.at(*(index[met] for index in moves), observation)
        return means

    def _declare(self, kind: str, words: list[str]) -> None:
        if kind in self.names:
            raise ValueError("is given twice.")
        counted = len(words) == 1 and re.fullmatch("[0-9]{1,18}", words[0])
        count = int(words[0]) if counted else len(words)
        if not 1 <= count <= _SETS[kind]:
            raise ValueError(f"there are {count:,}, and there must be from 1 to {_SETS[kind]:,}.")
        if not counted and (len(set(words)) < count or any(not word[0].isalpha() for word in words)):
            raise ValueError("give a count, or different names that start with a letter.")
        self.names[kind] = list(map(str, range(count))) if counted else words
        self.numbers[kind] = {word: n for n, name in enumerate(self.names[kind]) for word in (name, str(n))}
        self.numbers[kind]["*"] = ANY
        if (entries := math.prod(map(len, self.names.values()))) > MAX_HELD:
            raise ValueError(
                f"actions × states × observations is {entries:,}, and the limit is {MAX_HELD:,}."
            )

    def _declared(self, kind: str) -> list[str]:
        if kind not in self.names:
            raise ValueError(f"'{kind}:' must come first.")
        return self.names[kind]

    def _index(self, kind: str, word: str) -> int:
        if (index := self.numbers[kind].get(word.lstrip("0") or "0")) is None:
            raise ValueError(f"{word!r:.40} is not one of the {len(self.names[kind])} {kind}.")
        return index

    def _start(self, keyword: str, words: list[str]) -> FloatArray:
        chosen = np.zeros(len(self._declared("states")), dtype=bool)
        if keyword == "start" and len(words) > 1 and _NUMBER.fullmatch(words[0]):
            return np.array(_numbers(words, len(chosen)))
        for word in ["*"] if words == ["uniform"] else words:
            chosen[... if word == "*" else self._index("states", word)] = True
        chosen ^= keyword == "start exclude"
        if not chosen.any():
            raise ValueError("leaves no state to start in.")
        shares: FloatArray = chosen / chosen.sum()
        return shares

    def _set(self, keyword: str, body: str) -> None:
        kinds = _AXES[keyword]
        if keyword not in self.tables:
            self.tables[keyword] = WildcardTable(tuple(len(self._declared(kind)) for kind in kinds))
        table, parts = self.tables[keyword], [part.split() for part in body.split(":")]
        if len(parts) == len(kinds) + 1 and len(parts[-2]) == 1:  # some tools put a colon before the number
            parts[-2:] = [parts[-2] + parts[-1]]
        if len(parts) > len(kinds) or not all(parts) or any(len(part) > 1 for part in parts[:-1]):
            raise ValueError(f"needs up to {len(kinds)} indices with colons between, and then numbers.")
        place = [self._index(kind, part[0]) for kind, part in zip(kinds, parts, strict=False)]
        words, rest = parts[-1][1:], table.shape[len(place) :]
        if words == ["uniform"] and keyword != "R" and rest:
            table.fill(place, 1 / rest[-1])
        elif words == ["identity"] and keyword != "R" and len(rest) == 2 and rest[0] == rest[1]:
            table.set_block(place, np.arange(rest[0]) * (rest[0] + 1), np.ones(rest[0]))
        else:
            if words == ["reset"] and keyword == "T" and len(rest) == 1:
                values = self.given.get("initial", np.full(rest, 1 / rest[0]))
            else:
                values = _numbers(words, math.prod(rest))
            if keyword != "R" and min(values) < 0:
                raise ValueError(f"has the negative probability {min(values):g}.")
            if rest:
                table.set_block(place, cells := np.flatnonzero(values), np.take(values, cells))
            else:
                table.fill(place, values[0])
        if len(table.values) > MAX_HELD:
            raise ValueError(f"the statements so far give more than the limit of {MAX_HELD:,} numbers.")


def _numbers(words: list[str], needed: int) -> list[float]:
    if wrong := [word for word in words if not _NUMBER.fullmatch(word) or abs(float(word)) > 1e100]:
        raise ValueError(f"{wrong[0]!r:.40} stands where a number belongs.")
    if len(words) != needed:
        raise ValueError(f"has {len(words):,} numbers, but needs {needed:,}.")
    return list(map(float, words))
