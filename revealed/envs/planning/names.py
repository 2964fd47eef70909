"""The names of states, actions and terms. As in a log, those that differ in case or spacing are one."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray
from revealed.logs.spelling import folded, one_spelling, renamed


def plain_names(names: pd.Index) -> pd.Index:
    """Return ``names`` as text, with accents composed, and 7.0 as 7: pandas saves it so beside an empty cell."""
    text = names.astype(str).str.normalize("NFC")
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True) if text.str.endswith(".0").any() else text


def one_name(cells: pd.Categorical, apart: Collection[str] = ()) -> pd.Categorical:
    """Give each name its commonest spelling, and keep their order. The spellings of those in ``apart`` stay apart."""
    cells = renamed(
        cells, pd.Index([" ".join(name.split()) for name in cells.categories.tolist()], dtype=str)
    )
    keys = cells.categories.map(folded)
    twins = keys.duplicated(keep=False) & ~keys.isin(list(map(folded, apart)))
    if not twins.any():
        return cells
    best = one_spelling(cells.set_categories(cells.categories[twins])).categories
    return renamed(cells, cells.categories.where(~twins, keys.map(pd.Series(best, best.map(folded)))))


def matches(words: pd.Index, names: pd.Index) -> IntArray:
    """Return the position in ``names`` of each of ``words``, or else of the one name that it spells; or −1."""
    found = names.get_indexer(words)
    if (found < 0).any():
        found[found < 0] = names.get_indexer(plain_names(words[found < 0]))
    if (found < 0).any():
        keys = names.map(folded)
        alone = np.flatnonzero(~keys.duplicated(keep=False))
        found[found < 0] = np.append(alone, -1)[
            keys[alone].get_indexer(plain_names(words[found < 0]).map(folded))
        ]
    return np.asarray(found)


def spelled_like(names: pd.Index, like: pd.Index) -> pd.Index:
    """Return ``names``, spelled as in ``like`` unless that would make two of them one."""
    found = matches(names, like)
    spelled = names.where(found < 0, like[found])
    return spelled.where(~spelled.duplicated(keep=False), names)


def positions(cells: pd.Categorical, names: pd.Index) -> IntArray:
    """Return each cell's position in ``names``: −1 where the cell is empty, and −2 where it is not among them."""
    found = matches(cells.categories.astype(str), names)
    result: IntArray = np.append(np.where(found < 0, -2, found), -1)[cells.codes]
    return result


def some(names: Iterable[str], most: int = 5) -> str:
    """Quote the first few ``names``, and count the rest."""
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )
