"""Matching the names of states and actions between files."""

import numpy as np
import pandas as pd

from revealed.core.arrays import IntArray


def plain_names(names: pd.Index) -> pd.Index:
    """Return ``names`` as text, with accents composed, and 7.0 as 7: pandas saves it so beside an empty cell."""
    text = names.astype(str).str.normalize("NFC")
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True) if text.str.endswith(".0").any() else text


def positions(cells: pd.Categorical, names: pd.Index) -> IntArray:
    """Return each cell's position in ``names``: −1 where the cell is empty, and −2 where it is not among them."""
    found = names.get_indexer(cells.categories.astype(str))
    if (found < 0).any():
        found[found < 0] = names.get_indexer(plain_names(cells.categories[found < 0]))
    result: IntArray = np.append(np.where(found < 0, -2, found), -1)[cells.codes]
    return result
