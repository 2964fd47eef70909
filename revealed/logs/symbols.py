"""A belief log's actions and observations, from the log's own codes to the task's numbers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.events import MISSED, folded
from revealed.logs.rows import NOTHING, Rows

_REWARD = {"1", "true", "yes", "win", "won", "reward", "rewarded", "gain", "correct", "success"}
_NO_REWARD = {"0", "-1", "false", "no", "loss", "lose", "lost", "none", "nothing", "no reward", "no win"}
_NO_REWARD |= {"unrewarded", "punishment", "incorrect", "wrong", "fail", "failure"}


@dataclass(frozen=True)
class Coding:
    """The task's actions or observations (``role``), and the log's codes for them, as far as known."""

    role: str
    count: int | None = None
    names: tuple[str, ...] = ()
    interchangeable: bool = False
    """Whether it makes no difference which symbol is which, as with the arms of a bandit."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """The task's number for each of the log's codes."""

    @classmethod
    def of(cls, role: str, symbols: int | Sequence[str] | None, interchangeable: bool = False) -> Self:
        """The coding of a task that has this number of symbols, or these names for them."""
        if symbols is None:
            return cls(role)
        if isinstance(symbols, int | np.integer):
            return cls(role, int(symbols), (), interchangeable)
        return cls(role, len(symbols), tuple(symbols), interchangeable)

    @property
    def rewarding(self) -> bool:
        """Whether the symbols are no reward and a reward."""
        return self.count == 2 and self.names[1:] == ("reward",)

    def with_codes(self, codes: str | Sequence[object] | None) -> Self:
        """Fix the log's code for each symbol in turn, if the user gave them."""
        if codes is None:
            return self
        words = [_code(str(code)) for code in (codes.split(",") if isinstance(codes, str) else codes)]
        if len(set(words) - {""}) < len(words) or len(words) != (self.count or len(words)):
            raise ValueError(
                f"--{self.role}-codes needs a different code for each {self._listed()}, "
                f"in that order and with commas between; not {codes!r}."
            )
        return replace(self, count=len(words), numbers={word: number for number, word in enumerate(words)})

    def read(self, rows: Rows) -> tuple[NDArray[np.int64], Self]:
        """Each row's symbol, ``MISSED`` where the cell is empty, and the coding with the codes found."""
        cells = rows.text(self.role)
        codes = [_code(name) for name in cells.categories]
        counts = pd.Series(np.bincount(cells.codes[rows.kept & (cells.codes >= 0)], minlength=len(codes)))
        seen = counts.groupby(np.array(codes, dtype=object)).sum()
        empty = set(NOTHING) - set(self.numbers) - set(map(_code, self.names))
        found = set(seen.index[seen > 0]) - empty
        numbers = dict(self.numbers)
        if len(numbers) != self.count and not found <= set(numbers):
            guess = self._evident(found | set(numbers))
            if guess is None:  # blame the rare codes if the common ones make sense without them
                common = seen[sorted(found)].nlargest(self.count or 0).index
                guess = self._evident({*common, *numbers}) or self._literal(found)
            if numbers.items() <= guess.items():
                numbers = guess
        unknown = np.array([*(code not in numbers and code not in empty for code in codes), False])
        rows.refuse(unknown[cells.codes], self.role, self._complaint(found, numbers))
        symbols = np.array([*(numbers.get(code, MISSED) for code in codes), MISSED])
        ordered = dict(sorted(numbers.items(), key=lambda item: item[1]))
        return symbols[cells.codes], replace(self, numbers=ordered)

    @property
    def from_one(self) -> bool:
        """Whether the log counts from 1."""
        return self.numbers.get("1") == 0 and self.numbers.get("2") == 1

    @property
    def maybe_from_one(self) -> bool:
        """Whether the log was taken to count from 0, though it has no 0."""
        literal = all(code == str(number) for code, number in self.numbers.items())
        return literal and bool(self.numbers) and "0" not in self.numbers and not self.rewarding

    def account(self) -> dict[str, str]:
        """What each of the log's codes was taken to mean."""
        return {code: self._named(number) for code, number in self.numbers.items()}

    def _evident(self, codes: Collection[str]) -> dict[str, int] | None:
        """The one sensible reading of ``codes``, if there is one."""
        if len(literal := self._literal(codes)) == len(codes):
            return literal
        names = [_code(name) for name in self.names]
        readings = [{code: names.index(code) for code in codes if code in names}]
        if self.count == 2:
            no, yes = (_NO_REWARD, _REWARD) if self.rewarding else ({"false"}, {"true"})
            readings.append({code: int(code in yes) for code in codes if code in no | yes})
        for code in codes:  # left for hear-left
            owners = [number for number, name in enumerate(names) if code in name.split()]
            if len(owners) == 1 and not self.rewarding:
                readings[0].setdefault(code, owners[0])
        if self.count and not self.rewarding:
            readings.append({str(number + 1): number for number in range(self.count)})
        words = not any(re.fullmatch(r"-?[\d.]+", code) for code in codes)
        if self.interchangeable and len(codes) == self.count and (words or set(codes) == {"-1", "1"}):
            readings.append({code: number for number, code in enumerate(sorted(codes))})
        return next((r for r in readings if set(r) == set(codes) and len({*r.values()}) == len(r)), None)

    def _literal(self, codes: Collection[str]) -> dict[str, int]:
        """The codes that are the task's own numbers."""
        numbers = {code: int(code) for code in codes if re.fullmatch("[0-9]{1,6}", code)}
        return {code: number for code, number in numbers.items() if number < (self.count or np.inf)}

    def _complaint(self, found: Collection[str], numbers: Mapping[str, int]) -> str:
        shown = ", ".join(code[:20] for code in sorted(found)[:8]) + (", …" if len(found) > 8 else "")
        option = f"--{self.role}-codes"
        if self.count and (len(numbers) == self.count or len(found) > self.count):
            known = ", ".join(numbers) if len(numbers) == self.count else f"0 to {self.count - 1}"
            return (
                f"is out of range: the task has {self.count} {self.role}s ({known}), and the column has "
                f"{shown}. A missed trial is left empty; other codes are named with {option}"
            )
        example = f", as in {option}={','.join(sorted(found))}" if len(found) == self.count else ""
        return (
            f"is out of range, or part of a coding ({shown}) that is ambiguous. "
            f"With {option}, give the log's code for each {self._listed()}, in that order{example}"
        )

    def _listed(self) -> str:
        numbers = map(self._named, range(self.count or 0))
        return f"{self.role}: {', '.join(numbers) or '0, 1, …'}"

    def _named(self, number: int) -> str:
        return (
            f"{number} ({self.names[number]})"
            if self.names and self.names[number] != str(number)
            else str(number)
        )


def _code(text: str) -> str:
    """The form in which codes are compared: ``+1.0`` is ``1``, and ``Open_Left`` is ``open left``."""
    text = folded(text).replace("−", "-").replace("–", "-")
    if re.fullmatch(r"[+-]?[0-9]{1,15}([.,][0-9]*)?(e[+-]?[0-9]{1,2})?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else str(number)
    return re.sub(r"(?<=[^\W\d])[-_](?=\w)", " ", text)
