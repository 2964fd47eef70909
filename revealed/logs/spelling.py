"""Names, codes and numbers that are the same, though spelled differently; and the spellings of a missing value.

A column of text is a categorical, so each rule looks at its distinct values once, and ``per_cell`` spreads the result.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from revealed.core.arrays import BoolArray, FloatArray

MISSED = -1
"""The code of a missed trial's action and observation."""

MISSING = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "null", "NULL", "Null"),
    *("undefined", "#NULL!", "#VALUE!", "#REF!", "(not set)", r"\N", "."),
)
"""How programs write a missing value. Bare in a text file, these are missing in every column."""

NOTHING = {"", "[]", *map(str.lower, MISSING)}
"""Missing in a column that holds no names, such as steps or actions, whatever the case and the quotes."""

NO_SESSION = NOTHING | {"-1", "-", "(none)", "unknown"}
"""What sites log for an event outside any session."""


def folded(name: str) -> str:
    """A name without its case and stray spaces: the form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def code(text: str) -> str:
    """The form in which codes are compared: ``+1.0`` is ``1``, ``.00`` is ``0``, ``Open_Left`` is ``open left``."""
    text = re.sub("[−–]", "-", folded(text))
    if re.fullmatch(r"[+-]?([0-9]{1,15}([.,][0-9]*)?|[.,][0-9]+)(e[+-]?[0-9]{1,2})?", text):
        number = float(text.replace(",", "."))
        return str(int(number) if number.is_integer() else number)
    return re.sub(r"(?<=[^\W\d])[-_](?=\w)", " ", text)


def column_key(name: str) -> str:
    """The form in which the names of columns and of events are compared: ``User ID`` is ``user_id``."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", folded(name))


def as_numbers(names: Iterable[str]) -> FloatArray:
    """The number that each of a column's ``names`` spells, or NaN. A currency's sign is passed over.

    A comma is a decimal point, or marks thousands, as the column shows. If it has only 1,250 and the like,
    those are NaN.
    """
    text = pd.Series(list(names), dtype=object).str.normalize("NFKC")
    text = text.str.replace(r"[\s$€£¥]", "", regex=True).str.replace("−", "-")
    commas = text[text.str.contains(",")]
    if not commas.str.fullmatch(r"[+-]?[1-9]\d?\d?(,\d{3})+(\.\d*)?").all():
        text = text.str.replace(r"(?<!\b0)\.(?=\d{3}\b)", "", regex=True).str.replace(",", ".")
    elif text.str.contains(r"\.|,.*,").any():
        text = text.str.replace(",", "")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def per_cell(cells: pd.Categorical, values: ArrayLike, missing: Any = np.nan) -> NDArray[Any]:
    """Spread ``values`` [category] over ``cells``. Those that are missing get ``missing``."""
    spread: NDArray[Any] = np.append(values, missing)[cells.codes]
    return spread


def numbers_in(cells: pd.Categorical) -> FloatArray:
    """The number in each of ``cells``, or NaN."""
    return per_cell(cells, as_numbers(cells.categories))


def matching(cells: pd.Categorical, pattern: str) -> BoolArray:
    """Which of ``cells`` have a ``column_key`` that is all matched by the regular expression ``pattern``."""
    return np.asarray(
        cells.isin([name for name in cells.categories if re.fullmatch(pattern, column_key(name))])
    )


def renamed(cells: pd.Categorical, names: Sequence[str]) -> pd.Categorical:
    """Give the categories of ``cells`` the ``names``. Those that get the same become one, in the first's place."""
    codes, unique = pd.Index(names, dtype=str).factorize()
    return pd.Categorical.from_codes(per_cell(cells, codes, -1), unique)


def one_spelling(names: pd.Categorical) -> pd.Categorical:
    """Give each name its commonest spelling, sort the names, and drop those that no cell has."""
    counts = sorted(zip(names.value_counts(), names.categories, strict=True))  # a tie goes to lower case
    best = {folded(name): " ".join(name.split()) for count, name in counts if count and name.strip()}
    return _respelled(names, [best[key] for key in sorted(best)])


def following(names: pd.Categorical, earlier: Sequence[str]) -> pd.Categorical:
    """``names`` spelled and numbered as in ``earlier``, and any others numbered after those."""
    known = set(map(folded, earlier))
    return _respelled(names, [*earlier, *(name for name in names.categories if folded(name) not in known)])


def _respelled(names: pd.Categorical, spellings: Sequence[str]) -> pd.Categorical:
    """``names`` with the categories ``spellings``. A name that is not among them becomes missing."""
    by_key = {folded(spelling): spelling for spelling in spellings}
    respelled = renamed(names, [by_key.get(folded(name), "") for name in names.categories])
    return respelled.set_categories(pd.Index(spellings, dtype=str))
