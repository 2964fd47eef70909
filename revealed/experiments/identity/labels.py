"""Each person's class, from a column of the log or from a table keyed by person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from revealed.experiments.identity.settings import LEAST_PEOPLE
from revealed.irl.inference.labels import is_numeric, numbers_in
from revealed.logs.events import EventLog
from revealed.logs.reading import Source, read_labels

MAX_CLASSES = 30
MOST_CHANGING = 0.25
"""A label that changes within a larger share of the people is a condition, and no trait of theirs."""


@dataclass(frozen=True, eq=False)
class Labels:
    name: str
    classes: pd.Series
    """A categorical with sorted categories, indexed by the people who have a label, in the log's order. Of a
    ``numeric`` label, their numbers."""
    counts: dict[str, int]
    """``people_without_label``, ``labels_without_person``, and ``people_whose_label_changes``, who count under the
    value of most of their sessions."""

    @property
    def numeric(self) -> bool:
        return bool(self.classes.dtype != "category")

    @property
    def sizes(self) -> pd.Series:
        return self.classes.value_counts(sort=False)


def label_people(
    log: EventLog, name: str, table: Source | pd.Series | Mapping[Any, Any] | None = None
) -> Labels:
    """Find and check the label ``name``, in ``table`` if there is one and otherwise in the log."""
    changing = 0
    if table is None:
        name = log.label_named(name)
        given, (changing, _) = log.person_labels(name).dropna().astype(str), log.label_changes(name)
        if changing > MOST_CHANGING * len(given):
            raise ValueError(
                f"{name!r} changes within {changing:,} of {len(given):,} people, so it describes sessions rather than "
                "people. To compare such conditions, give it to fit as --by."
            )
    elif isinstance(table, pd.Series | Mapping):
        given = read_labels(pd.Series(table).rename_axis("person").reset_index(name="label"), "label")
    else:
        given = read_labels(table, name)
    classes = given.reindex(log.people).dropna().astype("category")
    if classes.empty:
        ids = (
            f" The log has ids like {log.people[0]!r}, and the labels {given.index[0]!r}."
            if len(given)
            else ""
        )
        raise ValueError(f"Nobody in the log has a value of {name!r}.{ids}")
    if is_numeric(classes.array):
        classes = pd.Series(numbers_in(classes.array), classes.index).dropna()
    else:
        _check_sizes(classes.value_counts(sort=False), name)
    counts = {
        "people_without_label": len(log.people) - len(classes),
        "labels_without_person": len(given) - len(classes),
        "people_whose_label_changes": changing,
    }
    return Labels(name, classes, counts)


def _check_sizes(sizes: pd.Series, name: str) -> None:
    if len(sizes) == 1:
        raise ValueError(f"{name!r} has a single class, {sizes.index[0]!r}: there is nothing to tell apart.")
    if len(sizes) > MAX_CLASSES:
        raise ValueError(
            f"{name!r} has {len(sizes):,} different values, and at most {MAX_CLASSES} classes are allowed. "
            "Group its values into a few classes."
        )
    if len(small := sizes[sizes < LEAST_PEOPLE]):
        listed = ", ".join(f"{value!r} has {count}" for value, count in small.items())
        raise ValueError(
            f"Too few people in a class of {name!r}: {listed}, and each class needs at least {LEAST_PEOPLE}. "
            "Merge small classes, or leave their labels empty."
        )
