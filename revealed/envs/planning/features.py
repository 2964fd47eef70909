"""The columns of a table of moves as reward terms (docs/planning.md, "The moves")."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.core.arrays import BoolArray
from revealed.envs.planning.mdp import MAX_TERMS
from revealed.envs.planning.names import one_name
from revealed.logs.tables import Table

SWITCH = {"yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_LIST = re.compile(r"""\[(.*)\]|\{(.*)\}|c?\((["'].*)\)""")
_RANGE = re.compile(r"(?i)\[{0},{0}\]".format(r" ?[-+]?(inf|[\d.]+(e[-+]?\d+)?) ?"))
_ITEM = re.compile(r""""([^"]*)"|'([^']*)'|([^,\s][^,]*)""")


def read_features(table: Table, ending: BoolArray) -> tuple[Any, list[str], dict[str, dict[str, str]]]:
    """Return the features [move, term], the terms, and the term of each value of each text column."""
    frame = table.frame
    columns = {name: _as_number_if_switch(frame[name]) for name in table.others if frame[name].notna().any()}
    texts = [name for name, column in columns.items() if column.dtype == "category"]
    blocks, terms, categories = [sparse.csr_array((len(frame), 0))], [], {}
    for name, column in columns.items():
        if name not in texts:
            numbers = column.to_numpy(dtype=float, na_value=np.nan)
            table.refuse(
                np.isnan(numbers) & ~ending, name, "is no number; write 0 where a move has none of it"
            )
            blocks.append(sparse.csr_array(np.nan_to_num(numbers)[:, None]))
            terms.append(name)
            continue
        table.refuse(
            table.coded_missing(name) & ~ending,
            name,
            "could be a value or mean that there is none. Put it in quotes or rename it, or else empty the cell",
        )
        indicators, values = _indicators(one_name(column.array))
        if len(values) > MAX_TERMS:
            raise ValueError(
                f"The moves' column {name!r} has {len(values):,} different values. Each would be a reward term, "
                f"and the limit is {MAX_TERMS:,}. Choose other columns with --features, or merge its values."
            )
        bare = len(texts) == 1 and not any(value in columns for value in values)
        categories[name] = {value: value if bare else f"{name}={value}" for value in values}
        blocks.append(indicators)
        terms += categories[name].values()
    return sparse.hstack(blocks, format="csr"), terms, categories


def _indicators(cells: pd.Categorical) -> tuple[Any, list[str]]:
    """Return 1 where a cell has a value, indexed [move, value], and the values."""
    known = set(cells.categories)
    items = pd.Series([_items(cell, known) for cell in cells.categories], dtype=object).explode().dropna()
    values = one_name(pd.Categorical(items, items.unique()))
    shape = (len(known) + 1, len(values.categories))  # the last row is for empty cells
    by_cell = sparse.csr_array((np.ones(len(items)), (items.index, values.codes)), shape).sign()
    return by_cell[cells.codes.astype(np.int64)], list(values.categories)


def _items(cell: str, known: Collection[str]) -> list[str]:
    """Split a list such as ``['main', 'side']``, or ``main;side`` if both are ``known``. ``[0, 5]`` is a range."""
    if (found := _LIST.fullmatch(cell)) and not _RANGE.fullmatch(cell):
        return [
            item for parts in _ITEM.findall("".join(found.groups(""))) if (item := "".join(parts).strip())
        ]
    parts = [part.strip() for part in re.split("[;|,]", cell)]
    return parts if all(part in known for part in parts) else [cell]


def _as_number_if_switch(column: pd.Series) -> pd.Series:
    """A column of true and false, or yes and no, is one feature."""
    if column.dtype != "category" or not (words := column.array.categories.str.lower()).isin(SWITCH).all():
        return column
    return pd.Series(np.append(words.map(SWITCH), np.nan)[column.array.codes])
