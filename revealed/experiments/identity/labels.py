"""Each person's class, from a column of the log or from a table keyed by person."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from revealed.experiments.identity.settings import LEAST_PEOPLE
from revealed.logs.events import ShoppingLog
from revealed.logs.reading import Source, read_labels
from revealed.logs.spelling import one_spelling

MAX_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Labels:
    name: str
    classes: pd.Series
    """A categorical with sorted categories, indexed by the people who have a label, in the log's order."""
    unlabelled: int
    """People of the log who have no label."""
    unmatched: int
    """People with a label who are not in the log."""

    @property
    def sizes(self) -> pd.Series:
        return self.classes.value_counts(sort=False)


def label_people(
    log: ShoppingLog, name: str, table: Source | pd.Series | Mapping[Any, Any] | None = None
) -> Labels:
    """Find and check the label ``name``, in ``table`` if there is one and otherwise in the log."""
    if table is None:
        name = log.label_named(name)
        given = _from_log(log, name)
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
    labels = Labels(name, classes, len(log.people) - len(classes), len(given) - len(classes))
    _check_sizes(labels.sizes, name)
    return labels


def _from_log(log: ShoppingLog, name: str) -> pd.Series:
    """Return the label of each person who has one. A person's empty cells take it from their other rows."""
    pairs = log.table[["person", name]].dropna().drop_duplicates().astype(str)
    pairs = pairs[pairs[name].str.strip() != ""]
    pairs = pairs.assign(**{name: one_spelling(pd.Categorical(pairs[name]))}).drop_duplicates()
    changing = pairs["person"][pairs["person"].duplicated()].unique()
    if len(changing):
        first, second = pairs[name][pairs["person"] == changing[0]].head(2)
        others = f", as it does for {len(changing) - 1:,} more" if len(changing) > 1 else ""
        raise ValueError(
            f"{name!r} changes within person {changing[0]!r}, from {first!r} to {second!r}{others}. "
            "A label must be one value for each person."
        )
    return pairs.set_index("person")[name].astype(str)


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
