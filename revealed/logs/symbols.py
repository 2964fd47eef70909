"""A belief log's actions and observations, from the log's own codes to the task's numbers."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.storable import storable
from revealed.logs.pay import PayScale
from revealed.logs.rows import Rows
from revealed.logs.spelling import MISSED, NOTHING, as_numbers, code, matching, numbers_in, per_cell, renamed

MAX_ARMS = 100
_NO_CHOICE = re.compile(r"time ?out|(too )?late|too slow|no response|miss(ed|ing)?")
_NINES = re.compile(r"-?9{1,6}")
_REWARD = re.compile(r"1|t(rue)?|y(es)?|win|won|reward(ed)?|gain|correct|success|hit")
_NO_REWARD = re.compile(
    r"0|-1|f(alse)?|no?|loss|lose|lost|none|nothing|no ?(reward|win)|unrewarded|punishment|incorrect|wrong|"
    r"fail(ure)?|error|miss|omission"
)


@storable()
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

    def read(self, rows: Rows, among: BoolArray) -> tuple[IntArray, FloatArray | None, Self]:
        """Each row's symbol, its pay if the column holds amounts, and the coding with the codes found.

        The symbol is ``MISSED`` where the cell is missing, and outside ``among``.
        """
        cells = rows.text(self.role, literally=True)
        cells[~(among & rows.kept)] = None
        words = renamed(cells, cells.categories.map(code))
        counts = +Counter(words.value_counts().to_dict())
        for word in self._empty(set(counts), rows.doubtful):
            del counts[word]
        found, present, amounts = set(counts), words.isin(list(counts)), numbers_in(cells)
        lists = present & matching(words, r"(c?\(|\[).*,.*[])]")
        rows.refuse(lists, self.role, "is a list. Unnest it, so that each trial has one row")

        coding = self
        if not self.numbers and self.threshold is None:
            arms = "" if self.rewarding else ", or the arms with --action-codes"
            problem = f"looks like a code for no value. Name it with --missing{arms}"
            rows.refuse(words.isin(self._strays(counts)), self.role, problem)
            if self.bandit:
                coding = (
                    self._with_pay(found, amounts[present])
                    if self.rewarding
                    else self._with_arms(rows, found)
                )
        if coding.threshold is not None:
            present &= words != "none"
            rows.refuse(present & np.isnan(amounts), self.role, "is not a number. Name it with --missing")
            return np.where(present, amounts > coding.threshold, MISSED), amounts, coding

        numbers = coding._extended(counts)
        symbols = per_cell(words, [numbers.get(word, MISSED) for word in words.categories], MISSED).astype(
            int
        )
        rows.refuse(present & (symbols == MISSED), self.role, coding._complaint(found, numbers))
        paid = as_numbers(numbers)
        rising = self.rewarding and ((paid > 0) == list(numbers.values())).all() and np.isfinite(paid).all()
        rarest_first = cells.value_counts().sort_values(kind="stable").index
        spellings = {
            code(name): name for name in rarest_first if code(name) in found and _is_word(code(name))
        }
        if rows.schema.test:  # a test log's outputs are named as the fitted log's were
            spellings |= {word: word for word in self.numbers}
        coding = replace(coding, numbers=numbers, spellings={**spellings, **self.spellings})
        return symbols, amounts if rising else None, coding

    @property
    def as_counted(self) -> bool:
        """Whether the log's codes are the task's own numbers."""
        return all(word == str(number) for word, number in self.numbers.items())

    def labels(self, count: int) -> list[str]:
        """What the log calls each symbol. One that it never has goes by its number, or else by the task's name."""
        return [
            "/".join(self.spellings.get(word, word) for word, own in self.numbers.items() if own == number)
            or (str(number) if self.as_counted else self.names[number] if self.names else f"other {number}")
            for number in range(count)
        ]

    def _empty(self, codes: set[str], doubtful: set[str]) -> set[str]:
        """The codes for no value. The ``doubtful`` ones count only if the task can do without them."""
        empty = NOTHING - {*self.numbers, *map(code, self.names), *(["none"] if self.rewarding else [])}
        if not self.rewarding and len(codes - empty - doubtful) >= (self.count or 2):
            empty |= doubtful - set(self.numbers)
        return empty

    def _strays(self, counts: Counter[str]) -> list[str]:
        """The codes, such as -999, that would pass for an amount of pay or for a bandit's arm."""
        if not (self.bandit or self.rewarding) or len(counts) < 2:
            return []
        values, strays = pd.Series(as_numbers(counts), list(counts)), []
        for word in filter(_NINES.fullmatch, counts.keys() - ({"9", "-9"} if self.rewarding else set())):
            far = abs(values[word]) > 3 * values.drop(word).abs().max(skipna=False)
            if far and (len(values) > 2 or values[word] < 0):
                strays.append(word)
        if not self.rewarding and len(values) > 2 and list(values.index[values < 0]) == ["-1"]:
            strays.append("0" if counts.keys() == {"-1", "0", "1"} and counts["0"] < counts["-1"] else "-1")
        return strays

    def _with_pay(self, found: set[str], amounts: FloatArray) -> Self:
        """If a bandit's outcomes are amounts, an observation is whether the pay is above the middle.

        1 and 2 alone are codes, in an order that we cannot know.
        """
        if (
            len(found) < 2
            or found == {"1", "2"}
            or np.isfinite(as_numbers(found)).mean() <= 0.5
            or self._evident(found)
        ):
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

    def _extended(self, counts: Counter[str]) -> dict[str, int]:
        """``numbers``, with those of the codes in ``counts`` whose meaning is evident, in the task's order."""
        numbers = self.numbers
        if len(numbers) != self.count and counts.keys() - numbers:
            guess = (
                self._evident({*counts, *numbers})
                # Failing that, blame the codes that are rare, or that are neither the task's numbers nor its names.
                or self._evident({*dict(counts.most_common(self.count or 0)), *numbers})
                or self._literal(counts)
                or self._by_name(counts)
            )
            if numbers.items() <= guess.items():
                numbers = guess
        return {word: numbers[word] for word in sorted(numbers, key=numbers.__getitem__)}

    def account(self) -> dict[str, str]:
        """What each of the log's codes was taken to mean."""
        return {word: self._named(number) for word, number in self.numbers.items()}

    def _evident(self, codes: set[str]) -> dict[str, int] | None:
        """The one sensible reading of ``codes``, if there is one."""
        if len(literal := self._literal(codes)) == len(codes):
            return literal
        readings = [self._by_name(codes)]
        if self.count == 2:
            meanings = (_NO_REWARD, _REWARD) if self.rewarding else ("false|no", "true|yes")
            readings.append({word: n for word in codes for n in (0, 1) if re.fullmatch(meanings[n], word)})
        amounts = dict(zip(codes, as_numbers(codes), strict=True))
        paid = sorted(amounts.values())
        balanced = 0 not in paid and paid == [-amount for amount in reversed(paid)]  # as ±25 and ±50 are
        if self.rewarding and paid and (balanced or (len(paid) == 2 and paid[0] <= 0 < paid[1])):
            return {word: int(amount > 0) for word, amount in amounts.items()}
        if self.count and not self.rewarding:
            readings.append({str(number + 1): number for number in range(self.count)})
        if (
            self.interchangeable
            and len(codes) == self.count
            and (all(map(_is_word, codes)) or codes == {"-1", "1"})
        ):
            readings.append({word: number for number, word in enumerate(sorted(codes))})
        return next((r for r in readings if r.keys() == codes and len({*r.values()}) == len(r)), None)

    def _literal(self, codes: Collection[str]) -> dict[str, int]:
        """The codes that are the task's own numbers."""
        numbers = {word: int(word) for word in codes if re.fullmatch("[0-9]{1,6}", word)}
        return {word: number for word, number in numbers.items() if number < (self.count or np.inf)}

    def _by_name(self, codes: Collection[str]) -> dict[str, int]:
        """The codes that are the task's names, or a word that only one name has, as ``left`` is of ``hear-left``."""
        names = {code(name): number for number, name in enumerate(self.names)}
        words = [(word, number) for name, number in names.items() for word in set(name.split())]
        uses = Counter(word for word, _ in words)
        known = {word: number for word, number in words if uses[word] == 1} | names
        known |= {name.replace(" ", ""): number for name, number in names.items()}
        return {word: known[word] for word in codes if word in known}

    def _complaint(self, found: set[str], numbers: Mapping[str, int]) -> str:
        """What to say of a code that has no number."""
        shown = ", ".join(word[:20] for word in sorted(found)[:8]) + (", …" if len(found) > 8 else "")
        option = f"--{self.role}-codes"
        if not self.count or (len(numbers) < self.count and len(found) <= self.count):
            return (
                f"is out of range, or part of a coding ({shown}) that is ambiguous. "
                f"With {option}, give the log's code for each {self._listed()}, in that order"
            )
        advice = "Name a missed trial's code with --missing, or choose the trials with --keep COLUMN=VALUE"
        if len(found) <= self.count:
            advice = f"Name a missed trial's code with --missing, and other codes with {option}"
        elif self.role == "observation":
            advice = (
                f"Recode the outcomes into {self.count}, or split the log with --keep COLUMN=VALUE if its "
                "blocks pay differently. Name a code for no outcome with --missing"
            )
        known = ", ".join(numbers if len(numbers) >= self.count else map(self._named, range(self.count)))
        task = f"the task has {self.count} {self.role}s ({known})"
        return f"is out of range: {task}, and the column has {shown}. {advice}"

    def _listed(self) -> str:
        numbers = map(self._named, range(self.count or 0))
        return f"{self.role}: {', '.join(numbers) or '0, 1, …'}"

    def _named(self, number: int) -> str:
        name = self.names[number] if self.names else str(number)
        return name if name == str(number) else f"{number} ({name})"


def check_counting(rows: Rows, *codings: Coding) -> None:
    """A column with no 0 was taken to count from 0. Refuse that if the other counts from 1."""
    for coding in codings:
        if coding.as_counted and coding.numbers and "0" not in coding.numbers and not coding.rewarding:
            doubt = f"No {coding.role} is 0. If they count from 1, list them with --{coding.role}-codes."
            if any(other.numbers.items() >= {("1", 0), ("2", 1)} for other in codings):
                raise ValueError(
                    f"{rows.name} counts from 1 in one column, and is ambiguous in the other. {doubt}"
                )
            rows.notes.append(doubt)


def _is_word(code: str) -> bool:
    return not re.fullmatch(r"-?[\d.]+", code)
