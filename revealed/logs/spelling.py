"""Names, codes and numbers that are the same, though spelled differently."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MISSED = -1
"""The code of a missed trial's action and observation."""


def folded(name: str) -> str:
    """A name without its case and stray spaces: the form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def code(text: str) -> str:
    """The form in which codes are compared: ``+1.0`` is ``1``, ``.00`` is ``0``, ``Open_Left`` is ``open left``."""
    text = folded(text).replace("−", "-").replace("–", "-")
    if re.fullmatch(r"[+-]?([0-9]{1,15}([.,][0-9]*)?|[.,][0-9]+)(e[+-]?[0-9]{1,2})?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else str(number)
    return re.sub(r"(?<=[^\W\d])[-_](?=\w)", " ", text)


def column_key(name: str) -> str:
    """The form in which column names are compared: ``User ID`` is ``user_id``."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", folded(name))


def as_numbers(names: Sequence[str]) -> NDArray[np.float64]:
    """The number that each of a column's ``names`` spells, or NaN. A currency's sign is passed over.

    A comma is a decimal point, or marks thousands, as the column shows. If it has only 1,250 and the like,
    those are NaN.
    """
    text = (
        pd.Series(names, dtype=object)
        .str.normalize("NFKC")
        .str.replace(r"[\s$€£¥]", "", regex=True)
        .str.replace("−", "-")
    )
    commas = text[text.str.contains(",")]
    if (~commas.str.fullmatch(r"[+-]?[1-9]\d?\d?(,\d{3})+(\.\d*)?")).any():
        text = text.str.replace(r"(?<!\b0)\.(?=\d{3}\b)", "", regex=True).str.replace(",", ".")
    elif text.str.contains(r"\.|,.*,").any():
        text = text.str.replace(",", "")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(dtype=np.float64)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def one_spelling(names: pd.Categorical, kept: np.ndarray | slice = slice(None)) -> pd.Categorical:
    """Give each name its commonest spelling in the rows ``kept``, and drop the names that they lack."""
    codes = names.codes[kept]
    counts = np.bincount(codes[codes >= 0], minlength=len(names.categories))
    best: dict[str, str] = {}
    for count, name in sorted(zip(counts, names.categories, strict=True)):  # a tie goes to lower case
        if count and name.strip():
            best[folded(name)] = " ".join(name.split())
    return _respelled(names, [best[key] for key in sorted(best)])


def following(names: pd.Categorical, earlier: Sequence[str]) -> pd.Categorical:
    """``names`` spelled and numbered as in ``earlier``, and any others numbered after those."""
    known = set(map(folded, earlier))
    return _respelled(names, [*earlier, *(name for name in names.categories if folded(name) not in known)])


def _respelled(names: pd.Categorical, spellings: Sequence[str]) -> pd.Categorical:
    """``names`` with the categories ``spellings``. A name that is not among them becomes missing."""
    places = {folded(spelling): place for place, spelling in enumerate(spellings)}
    codes = np.array([*(places.get(folded(name), -1) for name in names.categories), -1], dtype=np.int32)
    return pd.Categorical.from_codes(codes[names.codes], pd.Index(spellings, dtype=str))
