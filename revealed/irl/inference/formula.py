"""``by``: a formula of labels, its design, and the effects that are reported (docs/inference.md, "Effects").

A table of ``rows`` has a column of values for each label. A formula is only ever parsed, never evaluated, and a
saved fit holds its terms and not its text.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.storable import storable
from revealed.irl.inference.labels import Label, Levels, Numbers, is_among, read_label, session_values
from revealed.logs.continuation import Log
from revealed.logs.events import BeliefLog, EventLog
from revealed.logs.sequences import Sequences
from revealed.logs.spelling import folded

Term = tuple[str, ...]
"""The labels that a term multiplies."""
By = str | Sequence[str] | None
References = str | Sequence[str] | Mapping[str, object] | None

MAX_ROWS = 500
"""A formula keeps so many rows of the fitted log, evenly spread, to stand for its people."""
COLLINEAR = 0.02
"""A term is collinear if the others leave less than this share of its standard deviation. Rounding leaves 0.005."""
_TOKEN = r"(\*\*\s*[23]|[-+*:()])|`([^`]+)`|([^-+*:()`]+|`)"
_SYNTAX = (
    "A formula has only columns and + * : - ( ) **2. Put a name that has one of these between backticks."
)


@storable()
@dataclass(frozen=True, eq=False)
class Formula:
    """Labels, and the terms that they form. With none, everybody is alike."""

    labels: Mapping[str, Label] = field(default_factory=dict)
    terms: Sequence[Term] = ()
    rows: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=range(1)))
    """The distinct rows of the fitted log, or a sample of them."""
    shares: FloatArray = field(default_factory=lambda: np.ones(1))
    """The share of the people at each row. A person is shared out among their sessions."""
    notes: Sequence[str] = ()
    """What a reader must know before using the effects."""

    @classmethod
    def of(cls, log: EventLog, by: By, reference: References = None) -> Self:
        """Read the formula ``by`` for a log that is to be fitted. Several are crossed."""
        if not (terms := parse(log, by)):
            return cls()
        names, wanted = list(dict.fromkeys(sum(terms, ()))), _references(reference)
        labels, values, notes, log = {}, {}, [], _runs(log, names)
        for name in names:
            own = [level for column, level in wanted if folded(column) in ("", folded(name))]
            labels[name], values[name], said = read_label(log, name, own)
            notes += said
        rows, row = distinct(pd.DataFrame(values))
        shares = np.bincount(row, 1 / np.diff(log.person_offsets)[log.session_person]) / len(log.people)
        formula = cls(labels, terms, rows, shares)
        for column, level in wanted:
            _check_reference(column, level, formula.categorical)
        notes += formula._check_rank()
        if len(rows) > MAX_ROWS:
            picked = np.searchsorted(shares.cumsum(), (np.arange(MAX_ROWS) + 0.5) / MAX_ROWS)
            rows, shares = rows.iloc[picked].reset_index(drop=True), np.full(MAX_ROWS, 1 / MAX_ROWS)
        return replace(formula, rows=rows, shares=shares, notes=notes)

    @property
    def categorical(self) -> list[Levels]:
        """The labels that have levels."""
        return [label for label in self.labels.values() if isinstance(label, Levels)]

    def part(self, within: bool) -> Self:
        """Keep the labels that vary ``within`` people, or else those that do not, and the terms of these alone."""
        labels = {name: label for name, label in self.labels.items() if label.within == within}
        return replace(self, labels=labels, terms=[term for term in self.terms if labels.keys() >= set(term)])

    def runs(self, log: Log) -> Log:
        """Return ``log`` with a session for each run of trials in which the labels stay the same."""
        return _runs(log, self.part(within=True).labels)

    def values(self, log: EventLog) -> pd.DataFrame:
        """Return the row of each session of any ``log``."""
        values = {name: session_values(label, log) for name, label in self.labels.items()}
        return pd.DataFrame(values, range(len(log.lengths)))

    def design(self, rows: pd.DataFrame, coded: bool = True) -> FloatArray:
        """Return the design matrix [row, column], with no intercept. Levels are ``coded`` as contrasts, or indicators.

        If the fitted log lacks some numbers, a last column marks the rows that lack one. Their others are 0, so that
        the effects rest on complete cases.
        """
        matrix = np.hstack([np.empty((len(rows), 0)), *(self._columns(t, rows, coded) for t in self.terms)])
        if self._incomplete:
            lacking = rows[list(self.labels)].isna().to_numpy().any(axis=1, keepdims=True)
            return np.hstack([matrix * ~lacking, lacking])
        return matrix

    def column_terms(self) -> list[Term | None]:
        """Return the term of each coded column. The one for incomplete rows has none."""
        terms = [term for term in self.terms for _ in self._columns(term, self.rows[:1], True).T]
        return [*terms, *[None] * self._incomplete]

    def added(self, sequences: Sequences, log: EventLog) -> Sequences:
        """Return the ``sequences`` of ``log`` with a column for each label, which ``rows_in`` reads."""
        values = self.values(runs := self.runs(log)).astype(np.float32).items()
        return sequences.with_columns(
            **{f"by {name}": np.repeat(each.to_numpy(), runs.lengths) for name, each in values}
        )

    def run_starts(self, sequences: Sequences) -> IntArray:
        """Return the events of ``sequences`` at which a session starts, or a label changes."""
        changes = (
            np.flatnonzero(np.diff(sequences[f"by {name}"].view(np.int32))) + 1 for name in self.labels
        )
        return reduce(np.union1d, changes, sequences.offsets[:-1])

    def rows_in(self, sequences: Sequences, events: IntArray | None = None) -> tuple[pd.DataFrame, IntArray]:
        """Return the distinct rows of ``sequences``, and which of these each session has, or each of ``events``."""
        events = sequences.offsets[:-1] if events is None else events
        return distinct(
            pd.DataFrame({name: sequences[f"by {name}"][events] for name in self.labels}, range(len(events)))
        )

    def effect_names(self) -> list[tuple[str, ...]]:
        """Return each effect's label, level and reference. In an interaction, colons join those of its labels.

        A slope has no reference.
        """
        names: list[tuple[str, ...]] = []
        for term in self.terms:
            _, _, levels, references = self._differences(term)
            names += [
                (":".join(term), ":".join(level), ":".join(filter(None, references)))
                for level in product(*levels)
            ]
        return names

    def effects(self, typical: Callable[[pd.DataFrame], FloatArray]) -> FloatArray:
        """Return the effects [draw, effect, parameter], from what is ``typical`` [draw, row, parameter] at any rows.

        A term's effects are differences in each of its labels, with the other labels at their average.
        """
        draws = []
        for term in self.terms:
            values, weights, _, _ = self._differences(term)
            others = {name: label.average for name, label in self.labels.items() if name not in term}
            rows = pd.DataFrame([dict(zip(term, each, strict=True)) | others for each in product(*values)])
            draws.append(reduce(np.kron, weights) @ typical(rows))
        return np.hstack(draws)

    def _differences(self, term: Term) -> Iterator[tuple[Any, ...]]:
        return zip(*(self.labels[name].differences() for name in term), strict=True)

    @property
    def _incomplete(self) -> bool:
        return any(isinstance(label, Numbers) and label.incomplete for label in self.labels.values())

    def _columns(self, term: Term, rows: pd.DataFrame, coded: bool) -> FloatArray:
        each = (self.labels[name].columns(rows[name].to_numpy(), coded) for name in term)
        return reduce(lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(rows), -1), each)

    def _check_rank(self) -> list[str]:
        """Refuse a term that adds nothing to the others, and return a note on any that the log shows only in part."""
        rows, notes = self.rows.dropna(), []
        if len(rows) < 2:
            raise ValueError(f"Too few people have all of {', '.join(map(repr, self.labels))}.")
        blocks = {term: self._columns(term, rows, True) for term in self.terms}
        blocks = {term: block - block.mean(axis=0) for term, block in blocks.items()}
        for term, block in blocks.items():
            others = {other: each for other, each in blocks.items() if not set(term) <= set(other)}
            if not (left := _rank_beyond(block, list(others.values()))):
                for other in reversed(list(others)):  # keep only those that are to blame
                    rest = {name: each for name, each in others.items() if name != other}
                    others = others if _rank_beyond(block, list(rest.values())) else rest
                blamed = " and ".join(repr(":".join(other)) for other in others)
                problem = (
                    f"collinear with {blamed}" if others else "constant where the other labels are known"
                )
                raise ValueError(
                    f"The term {':'.join(term)!r} is {problem}, so it has no effect of its own. Leave it out."
                )
            if left < block.shape[1]:
                notes.append(
                    f"The log lacks some combinations of levels, so some effects of {':'.join(term)} rest on the prior."
                )
        return notes


def _runs(log: Log, names: Collection[str]) -> Log:
    """Only an experiment's conditions are followed within sessions. An empty cell has the value of the one before."""
    starts = log.positions == 0
    for name in names if isinstance(log, BeliefLog) else ():
        with suppress(ValueError):  # the log lacks the label
            codes = log.event_labels(name).array.codes
            codes = pd.Series(codes).where(codes >= 0).groupby((log.positions == 0).cumsum()).ffill()
            starts |= np.asarray(codes.diff().abs() > 0)
    return (
        log if starts.sum() == len(log.lengths) else log.with_offsets(np.flatnonzero(np.append(starts, True)))
    )


def parse(log: EventLog, by: By) -> list[Term]:
    """Return the terms of ``by``, with each label as ``log`` names it. A column's whole name is never parsed."""
    texts, names = [by] if isinstance(by, str) else by or (), dict[str, str]()

    def symbol(name: str) -> str:
        return names.setdefault(str(log.event_labels(name).name), f"x{len(names)}")

    def symbols(text: str) -> str:
        try:
            return symbol(text)
        except ValueError:
            tokens = re.findall(_TOKEN, re.sub(r"^\s*~?\s*(1\s*\+)?", "", text))
        try:
            return " ".join(
                sign or symbol(quoted or name.strip())
                for sign, quoted, name in tokens
                if sign or quoted or name.strip()
            )
        except ValueError as error:
            raise ValueError(f"{error} {_SYNTAX}" if len(tokens) > 1 else str(error)) from None

    parts = list(map(symbols, texts))
    if parts in ([], ["x0"]):
        return [(name,) for name in names]
    from formulaic import Formula as Parsed  # slow to import; it sees only our symbols and the operators
    from formulaic.errors import FormulaicError

    try:
        parsed = Parsed(" * ".join(f"({part})" for part in parts))
    except FormulaicError:
        parsed = []
    named = {each: name for name, each in names.items()}
    terms = [tuple(named[each.expr] for each in term.factors) for term in parsed if term.degree]
    if not terms:
        raise ValueError(f"{' * '.join(texts)!r:.200} is not a formula with a term in it. {_SYNTAX}")
    for term in terms:
        for lower in combinations(term, len(term) - 1):
            if lower and set(lower) not in map(set, terms):
                raise ValueError(
                    f"The term {':'.join(term)!r} needs {':'.join(lower)!r} too. Write {'*'.join(term)!r}."
                )
    return terms


def distinct(rows: pd.DataFrame) -> tuple[pd.DataFrame, IntArray]:
    """Return the different ``rows`` in sorted order, and which of these each one is."""
    first, row = np.zeros(1, dtype=np.int64), np.zeros(len(rows), dtype=np.int64)
    for _, column in rows.items():
        values, codes = np.unique(column, return_inverse=True)
        _, first, row = np.unique(row * len(values) + codes, return_index=True, return_inverse=True)
    return rows.iloc[first].reset_index(drop=True), row


def _references(given: References) -> list[tuple[str, str]]:
    """Return pairs of a column, which may be empty, and a level."""
    if isinstance(given, Mapping):
        return [(column, str(level)) for column, level in given.items()]
    texts = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [re.findall(r"(?s)^(?:([^=]*[^=<>])=)?(.*)", str(text))[0] for text in texts]


def _check_reference(column: str, level: str, labels: list[Levels]) -> None:
    known = {each.label: each.names for each in labels}
    if not any(is_among(level, known[name]) for name in known if folded(column) in ("", folded(name))):
        listed = "; ".join(f"{name} has {', '.join(map(repr, names))}" for name, names in known.items())
        raise ValueError(
            f"The reference {level!r} is not a level of {repr(column) if column else 'any label'} in the formula: "
            f"{listed or 'a slope has no levels'}."
        )


def _rank_beyond(block: FloatArray, others: list[FloatArray]) -> int:
    """Count the directions of the centred columns ``block`` that the ``others`` do not explain."""
    rest = np.hstack([block[:, :0], *others])
    left = block - rest @ np.linalg.lstsq(rest, block)[0]
    return int(np.linalg.matrix_rank(left / np.linalg.norm(block, axis=0).clip(1e-6), COLLINEAR))
