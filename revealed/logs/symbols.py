"""A belief log's actions and observations, from the log's own codes to the task's numbers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.missing import NOTHING
from revealed.logs.pay import PayScale
from revealed.logs.rows import Mask, Rows
from revealed.logs.spelling import MISSED, as_numbers, code

MAX_ARMS = 100
_NO_CHOICE = re.compile(r"time ?out|(too )?late|too slow|no response|miss(ed|ing)?")
_NINES = re.compile(r"-?9{1,6}")
_REWARD = re.compile(r"1|t(rue)?|y(es)?|win|won|reward(ed)?|gain|correct|success|hit")
_NO_REWARD = re.compile(
    r"0|-1|f(alse)?|no?|loss|lose|lost|none|nothing|no ?(reward|win)|unrewarded|punishment|incorrect|wrong|"
    r"fail(ure)?|error|miss|omission"
)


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
    bandit: bool = False
    """Whether the task is any bandit, whose arms and amounts of pay are those that the log has."""
    threshold: float | None = None
    """Where outcomes are amounts, the observation is whether the pay is above this."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """How the log most often spells each code that is a word."""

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
        words = [code(str(word)) for word in (codes.split(",") if isinstance(codes, str) else codes)]
        if len(set(words) - {""}) < len(words) or len(words) != (self.count or len(words)):
            raise ValueError(
                f"--{self.role}-codes needs a different code for each {self._listed()}, "
                f"in that order and with commas between; not {codes!r}."
            )
        return replace(self, count=len(words), numbers={word: number for number, word in enumerate(words)})

    def read(self, rows: Rows, among: Mask) -> tuple[NDArray[np.int64], NDArray[np.float64] | None, Self]:
        """Each row's symbol, its pay if the column holds amounts, and the coding with the codes found.

        The symbol is ``MISSED`` where the cell is missing, and outside ``among``.
        """
        cells = rows.text(self.role, literally=True)
        places = np.where(among & rows.kept, cells.codes, -1)
        codes = pd.Index([*map(code, cells.categories), ""], dtype=object)  # the last is for the place -1
        counts = pd.Series(np.bincount(places % len(codes), minlength=len(codes))).groupby(codes).sum()
        counts = counts[counts > 0]
        counts = counts.drop([*self._empty(counts.index, rows.doubtful)], errors="ignore")
        found, present = set(counts.index), codes.isin(counts.index)[places]
        amounts = np.append(as_numbers(cells.categories), np.nan)[places]
        lists = present & codes.str.fullmatch(r"(c?\(|\[).*,.*[])]")[places]
        rows.refuse(lists, self.role, "is a list. Unnest it, so that each trial has one row")

        coding = self
        if not self.numbers and self.threshold is None:
            arms = "" if self.rewarding else ", or the arms with --action-codes"
            stray = present & codes.isin(self._strays(counts))[places]
            rows.refuse(stray, self.role, f"looks like a code for no value. Name it with --missing{arms}")
            if self.bandit and self.rewarding:
                coding = self._with_pay(found, amounts[present])
            elif self.bandit:
                coding = self._with_arms(rows, found)
        if coding.threshold is not None:
            present &= (codes != "none")[places]
            rows.refuse(present & np.isnan(amounts), self.role, "is not a number. Name it with --missing")
            return np.where(present, amounts > coding.threshold, MISSED), amounts, coding

        numbers = coding._extended(counts)
        symbols = np.array([numbers.get(word, MISSED) for word in codes])[places]
        rows.refuse(present & (symbols == MISSED), self.role, coding._complaint(found, numbers))
        paid = as_numbers(list(numbers))
        rising = self.rewarding and ((paid > 0) == [*numbers.values()]).all() and np.isfinite(paid).all()
        spellings = {
            codes[place]: str(cells.categories[place]).strip()
            for place in np.bincount(places[present]).argsort(kind="stable")
            if codes[place] in found and not re.fullmatch(r"-?[\d.]+", codes[place])
        }
        coding = replace(coding, numbers=numbers, spellings={**spellings, **self.spellings})
        return symbols, amounts if rising else None, coding

    def labels(self, count: int) -> list[str]:
        """What the log calls each symbol. One that it never has goes by its number, or else by the task's name."""
        counted = all(word == str(number) for word, number in self.numbers.items())
        return [
            "/".join(self.spellings.get(word, word) for word, own in self.numbers.items() if own == number)
            or (str(number) if counted else self.names[number] if self.names else f"other {number}")
            for number in range(count)
        ]

    def _empty(self, codes: Collection[str], doubtful: set[str]) -> set[str]:
        """The codes for no value. The ``doubtful`` ones count only if the task can do without them."""
        empty = {*NOTHING} - {*self.numbers, *map(code, self.names), *(["none"] if self.rewarding else [])}
        if not self.rewarding and len(set(codes) - empty - doubtful) >= (self.count or 2):
            empty |= doubtful - set(self.numbers)
        return empty

    def _strays(self, counts: pd.Series) -> list[str]:
        """The codes, such as -999, that would pass for an amount of pay or for a bandit's arm."""
        found = list(counts.index)
        values = dict(zip(found, as_numbers(found), strict=True))
        if not (self.bandit or self.rewarding) or len(values) < 2:
            return []
        strays = []
        for word in filter(_NINES.fullmatch, set(found) - ({"9", "-9"} if self.rewarding else set())):
            others = np.abs([value for other, value in values.items() if other != word])
            if abs(values[word]) > 3 * others.max() and (len(values) > 2 or values[word] < 0):
                strays.append(word)
        if not self.rewarding and len(values) > 2 and [word for word in found if values[word] < 0] == ["-1"]:
            strays.append(counts[["-1", "0"]].idxmin() if set(found) == {"-1", "0", "1"} else "-1")
        return strays

    def _with_pay(self, found: Collection[str], amounts: NDArray[np.float64]) -> Self:
        """If a bandit's outcomes are many amounts, an observation is whether the pay is above the middle."""
        values = as_numbers(list(found))
        if len(found) <= 2 or 2 * np.isfinite(values).sum() <= len(found) or self._evident(found) is not None:
            return self
        return replace(self, threshold=PayScale.of(amounts[np.isfinite(amounts)]).middle)

    def _with_arms(self, rows: Rows, found: Collection[str]) -> Self:
        """A bandit's arms are those that its log has, and those that their numbers leave out."""
        words = sorted(found)
        if late := next(filter(_NO_CHOICE.fullmatch, words), None):
            raise ValueError(
                f"{rows.name} has the action {late!r}. If it is no arm, give --missing {late!r}."
            )
        if len(words) > MAX_ARMS:
            raise ValueError(
                f"{rows.name} has {len(words):,} different actions, and the limit is {MAX_ARMS}."
            )
        values = as_numbers(words)
        if words and all(word.isdecimal() for word in words) and values.max() <= 2 * len(words):
            words = list(map(str, range(min(int(values.min()), 1), max(int(values.max()), 1) + 1)))
        elif np.isfinite(values).all():
            words = [words[place] for place in values.argsort()]
        return replace(self, count=max(len(words), 2), numbers={word: n for n, word in enumerate(words)})

    def _extended(self, counts: pd.Series) -> dict[str, int]:
        """``numbers``, with those of the codes in ``counts`` whose meaning is evident, in the task's order."""
        numbers, found = dict(self.numbers), set(counts.index)
        if len(numbers) != self.count and not found <= set(numbers):
            guess = self._evident(found | set(numbers))
            if guess is None:  # blame the rare codes if the common ones make sense without them
                common = counts.nlargest(self.count or 0).index
                guess = self._evident({*common, *numbers}) or self._literal(found)
                guess = guess or {word: n for n, word in enumerate(map(code, self.names)) if word in found}
            if numbers.items() <= guess.items():
                numbers = guess
        return dict(sorted(numbers.items(), key=lambda item: item[1]))

    @property
    def from_one(self) -> bool:
        """Whether the log counts from 1."""
        return self.numbers.get("1") == 0 and self.numbers.get("2") == 1

    @property
    def maybe_from_one(self) -> bool:
        """Whether the log was taken to count from 0, though it has no 0."""
        literal = all(word == str(number) for word, number in self.numbers.items())
        return literal and bool(self.numbers) and "0" not in self.numbers and not self.rewarding

    def account(self) -> dict[str, str]:
        """What each of the log's codes was taken to mean."""
        return {word: self._named(number) for word, number in self.numbers.items()}

    def _evident(self, codes: Collection[str]) -> dict[str, int] | None:
        """The one sensible reading of ``codes``, if there is one."""
        if len(literal := self._literal(codes)) == len(codes):
            return literal
        names = list(map(code, self.names))
        readings = [{word: names.index(word) for word in codes if word in names}]
        if self.count == 2:
            meanings = (_NO_REWARD, _REWARD) if self.rewarding else ("false", "true")
            readings.append({word: n for word in codes for n in (0, 1) if re.fullmatch(meanings[n], word)})
        amounts = dict(zip(codes, as_numbers(list(codes)), strict=True))
        paid = sorted(amounts.values())
        balanced = 0 not in paid and paid == [-amount for amount in reversed(paid)]  # as ±25 and ±50 are
        if self.rewarding and paid and (balanced or (len(paid) == 2 and paid[0] <= 0 < paid[1])):
            return {word: int(amount > 0) for word, amount in amounts.items()}
        for word in codes:  # left for hear-left
            owners = [number for number, name in enumerate(names) if word in name.split()]
            if len(owners) == 1 and not self.rewarding:
                readings[0].setdefault(word, owners[0])
        if self.count and not self.rewarding:
            readings.append({str(number + 1): number for number in range(self.count)})
        words = not any(re.fullmatch(r"-?[\d.]+", word) for word in codes)
        if self.interchangeable and len(codes) == self.count and (words or set(codes) == {"-1", "1"}):
            readings.append({word: number for number, word in enumerate(sorted(codes))})
        return next((r for r in readings if set(r) == set(codes) and len({*r.values()}) == len(r)), None)

    def _literal(self, codes: Collection[str]) -> dict[str, int]:
        """The codes that are the task's own numbers."""
        numbers = {word: int(word) for word in codes if re.fullmatch("[0-9]{1,6}", word)}
        return {word: number for word, number in numbers.items() if number < (self.count or np.inf)}

    def _complaint(self, found: Collection[str], numbers: Mapping[str, int]) -> str:
        shown = ", ".join(word[:20] for word in sorted(found)[:8]) + (", …" if len(found) > 8 else "")
        option = f"--{self.role}-codes"
        if self.count and (len(numbers) >= self.count or len(found) > self.count):
            known = ", ".join(numbers) if len(numbers) >= self.count else f"0 to {self.count - 1}"
            advice = (
                "Name a missed trial's code with --missing, or choose the trials with --keep COLUMN=VALUE"
            )
            if len(found) <= self.count:
                advice = f"Name a missed trial's code with --missing, and other codes with {option}"
            elif self.role == "observation":
                advice = (
                    f"Recode the outcomes into {self.count}, or split the log with --keep COLUMN=VALUE if its "
                    "blocks pay differently. Name a code for no outcome with --missing"
                )
            task = f"the task has {self.count} {self.role}s ({known})"
            return f"is out of range: {task}, and the column has {shown}. {advice}"
        known_order = self.interchangeable and len(found) == self.count
        example = f", as in {option}={','.join(sorted(found))}" if known_order else ""
        return (
            f"is out of range, or part of a coding ({shown}) that is ambiguous. "
            f"With {option}, give the log's code for each {self._listed()}, in that order{example}"
        )

    def _listed(self) -> str:
        numbers = map(self._named, range(self.count or 0))
        return f"{self.role}: {', '.join(numbers) or '0, 1, …'}"

    def _named(self, number: int) -> str:
        name = self.names[number] if self.names else str(number)
        return name if name == str(number) else f"{number} ({name})"
