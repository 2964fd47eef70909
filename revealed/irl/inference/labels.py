"""The columns whose effects are estimated: each has levels or numbers, between people or between a person's sessions.

A session's *value* of a label is one float: the number of its level, or its standardised number.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from revealed.core.arrays import FloatArray
from revealed.core.storable import storable
from revealed.logs.events import EventLog
from revealed.logs.spelling import as_numbers, code, folded, per_cell

MAX_LEVELS = 12
MISSING, OTHER, SLOPE = "(missing)", "(other)", "slope"
WITHIN_SHARE = 0.05
"""A label varies within people if it changes for more than this share of them.

One that changes for fewer, as a device does, is taken as each person's commonest value.
"""
STEPS = 128
"""A standardised number is rounded to so many steps a unit. That adds 1/50,000 to its variance, and leaves a large
log a few hundred distinct values, so that people who chose alike are still fitted once."""
_ODD = (
    r"[(\[<{]\D*[)\]>}]|\W*|unknown|others?|missing|n/?a|null|undefined|not (set|given|stated)|prefer not.*"
)


class Differences(NamedTuple):
    """A label's effects, as ``weights`` [effect, value] on what is typical at some ``values``."""

    values: FloatArray
    weights: FloatArray
    names: list[str]
    reference: str


@storable()
@dataclass(frozen=True, eq=False, kw_only=True)
class Levels:
    """A categorical label. The value -1 stands for the average over its levels."""

    label: str
    within: bool
    names: list[str]
    shares: FloatArray
    reference: int = 0
    fitted: pd.Series | None = None
    """Each fitted person's value, for a label of people."""

    average = -1

    def values(self, cells: pd.Categorical, earlier: FloatArray) -> FloatArray:
        """Return the level of ``cells``, however they spell it, or else the ``earlier`` one."""
        numbers = {spell(name): n for spell in (code, folded) for n, name in enumerate(self.names)}
        found = [numbers.get(folded(each), numbers.get(code(each), -1)) for each in cells.categories]
        values = per_cell(cells, found, -1)
        lacking = np.where(cells.isna(), numbers.get(MISSING, -1), numbers.get(OTHER, -1))
        return np.where(values >= 0, values, np.where(earlier >= 0, earlier, lacking))

    def columns(self, values: FloatArray, coded: bool) -> FloatArray:
        """Return the design [value, column]: contrasts if ``coded``, and otherwise an indicator for each level."""
        basis = contrasts(len(self.names)) if coded else np.eye(len(self.names))
        return np.vstack([basis, self.shares @ basis]).take(values.astype(int), axis=0)

    def differences(self) -> Differences:
        """Each level less the reference."""
        each, names = np.eye(len(self.names)), list(self.names)
        weights = np.delete(each - each[self.reference], self.reference, 0)
        reference = names.pop(self.reference)
        return Differences(np.arange(len(each), dtype=float), weights, names, reference)


@storable()
@dataclass(frozen=True, eq=False, kw_only=True)
class Numbers:
    """A numeric label. Its value is NaN where the number is missing."""

    label: str
    within: bool
    mean: float
    scale: float
    """Two standard deviations, so that one prior suits a slope and a difference between two levels (Gelman, 2008)."""
    incomplete: bool
    """Whether the fitted log lacks some of the numbers."""
    fitted: pd.Series | None = None

    average = 0

    def values(self, cells: pd.Categorical, earlier: FloatArray) -> FloatArray:
        """Return the standardised number in ``cells``, or else the ``earlier`` one."""
        values = self.standardised(numbers_in(cells))
        return np.where(np.isnan(values), earlier, values)

    def standardised(self, numbers: FloatArray) -> FloatArray:
        return np.round((numbers - self.mean) / self.scale * STEPS) / STEPS + 0.0  # never -0.0

    def columns(self, values: FloatArray, coded: bool) -> FloatArray:
        return np.nan_to_num(values)[:, None]

    def differences(self) -> Differences:
        """The derivative at the mean, by a central difference."""
        sides = np.array([-1.0, 1.0])
        return Differences(sides / STEPS, sides[None] * STEPS / 2 / self.scale, [SLOPE], "")


Label = Levels | Numbers


def read_label(
    log: EventLog, column: str, references: Sequence[str] = ()
) -> tuple[Label, FloatArray, list[str]]:
    """Read the label ``column`` of a log that is to be fitted. Its reference is any of ``references`` that it has.

    Returns:
        The label, each session's value, and what a reader should know of how they were read.
    """
    people_changing, sessions_changing = log.label_changes(column)
    if sessions_changing > WITHIN_SHARE * len(log.lengths):
        raise ValueError(
            f"The label {column!r} changes within {sessions_changing:,} of {len(log.lengths):,} sessions, and "
            "its effects need one value for each session. Make each run of one value a session of its own."
        )
    within = people_changing > WITHIN_SHARE * len(log.people)
    series = log.session_labels(column) if within else log.person_labels(column)
    name, cells, units = str(series.name), pd.Categorical(series), "sessions" if within else "people"
    numbers, notes = numbers_in(cells), []
    known = numbers[~np.isnan(numbers)]
    label: Label
    if is_numeric(cells):
        lacking = len(numbers) - len(known)
        label = Numbers(
            label=name, within=within, mean=known.mean(), scale=2 * known.std(), incomplete=lacking > 0
        )
        values = label.standardised(numbers)
        if lacking:
            texts = "".join(f", such as {text!r}" for text in series[np.isnan(numbers)].dropna()[:1])
            notes.append(
                f"{name} is not a number for {lacking:,} of {len(numbers):,} {units}{texts}. They are fitted, but "
                "count toward no effect."
            )
        low, high = np.quantile(np.unique(known), [0.25, 0.75])
        if len(far := known[abs(known - (low + high) / 2) > 8 * (high - low)]):
            notes.append(
                f"{name} has numbers far from the rest, such as {far[0]:g}, which weigh heavily on its slope. Empty "
                "the cells of any code for a missing value, or give the logarithm of a skewed amount."
            )
    else:
        names = _level_names(series, log.session_person if within else np.arange(len(series)), references)
        found = pd.Index(names).get_indexer(series.astype(object).fillna(MISSING))
        if (found < 0).any():
            found[found < 0] = names.index(OTHER)
            notes.append(f"The rarer values of {name} are grouped as {OTHER}.")
        wanted = [number for number, each in enumerate(names) if is_among(each, references)]
        shares, values = np.bincount(found) / len(found), found.astype(float)
        label = Levels(label=name, within=within, names=names, shares=shares, reference=[*wanted, 0][0])
    if within:
        return label, values, notes
    return replace(label, fitted=pd.Series(values, log.people, np.float32)), values[log.session_person], notes


def session_values(label: Label, log: EventLog) -> FloatArray:
    """Return each session's value in any log. Where that has none, a fitted person keeps theirs."""
    fitted = pd.Series(dtype=float) if label.fitted is None else label.fitted
    try:
        cells = log.session_labels(label.label) if label.within else log.person_labels(label.label)
    except ValueError:  # the log lacks the label
        return np.asarray(fitted.reindex(log.people, fill_value=label.average), float)[log.session_person]
    own = cells.array if label.within else cells.array[log.session_person]
    return label.values(own, fitted.reindex(log.people).to_numpy(float)[log.session_person])


def is_among(name: str, names: Sequence[str]) -> bool:
    """Whether a level is one of ``names``, however they spell it."""
    return code(name) in map(code, names)


def contrasts(levels: int) -> FloatArray:
    """Return a coding [level, contrast] that sums to 0, and in which any two levels lie 1 apart.

    Independent priors on its coefficients therefore treat all levels alike.
    """
    return np.asarray(helmert(levels).T / np.sqrt(2))


def _level_names(series: pd.Series, person: np.ndarray, kept: Sequence[str]) -> list[str]:
    """Name the levels in sorted order, odd ones last. Of too many, those that most people have are ``kept`` too."""
    people = pd.Series(person).groupby(series.to_numpy()).nunique().drop(MISSING, errors="ignore")
    names = set(people.index)
    if len(names) > MAX_LEVELS:
        names = set(people[people > 1].nlargest(MAX_LEVELS - 1).index)
        if not names:
            raise ValueError(
                f"No two people have the same {series.name!r}, so it has no effects to estimate."
            )
        names |= {OTHER, *(name for name in people.index if is_among(name, kept))}
    lacking = (series.isna() | (series == MISSING)).any()
    if len(names) < 2:
        raise ValueError(
            f"The label {series.name!r} is constant, and effects need two values or more. "
            f"{'Fill in its empty cells, or choose' if lacking else 'Choose'} another column."
        )
    odd = {name for name in names if re.fullmatch(_ODD, folded(name))}
    return [*_sorted(names - odd), *sorted(odd), *[MISSING] * bool(lacking)]


def _sorted(names: set[str]) -> list[str]:
    """Sort numbers as numbers, and anything else as text."""
    try:
        return sorted(sorted(names), key=float)
    except ValueError:
        return sorted(names)


def is_numeric(cells: pd.Categorical) -> bool:
    """Whether most of the filled ``cells`` are numbers, and these are too many to be levels."""
    numbers = pd.Series(numbers_in(cells))
    return bool(numbers.nunique() > MAX_LEVELS and 2 * numbers.count() > cells.notna().sum())


def numbers_in(cells: pd.Categorical) -> FloatArray:
    """Return the number in each cell, or NaN. The commonest unit, as in ``34 years`` or ``45%``, is passed over."""
    text = pd.Series(cells.categories, dtype=str).str.casefold()
    for unit in text.str.extract(r"^[^a-z]*\d\s*([^\W\d]+|%)$")[0].mode()[:1]:
        text = text.str.removesuffix(unit)
    return per_cell(cells, as_numbers(text))
