"""What a trial showed: its stimulus, the options that were open, and a model's inputs (docs/experiments.md).

Arrays are indexed [row].
"""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.logs.labels import MAX_LABEL_VALUES
from revealed.logs.rows import Rows
from revealed.logs.spelling import code, column_key, matching, numbers_in, one_spelling, per_cell, renamed
from revealed.logs.symbols import Coding

NONE = "none"
MAX_OPEN = 63
"""The most actions of a task that closes some: one for each bit of a whole number."""


def read_numbers(rows: Rows, column: str, among: BoolArray, needed: BoolArray | bool) -> FloatArray:
    """Return a column's numbers. In the rows ``among``, a cell must be one, or be empty and not ``needed``."""
    numbers = numbers_in(rows.text(column))
    refuse_thousands(rows, column, among)
    rows.refuse(among & np.isnan(numbers) & (needed | ~rows.empty(column)), column, "is not a number")
    return numbers


def refuse_thousands(rows: Rows, column: str, among: BoolArray) -> None:
    """Among whole amounts in the hundreds, 1.250 may be either a small one or a large one."""
    cells = rows.text(column, literally=True)
    doubtful, whole = matching(cells, r"\+?[1-9]\d{0,2}[.,]\d{3}"), matching(cells, r"\+?\d+")
    if (doubtful | whole | ~among | cells.isna()).all() and matching(cells, r"\+?\d{3}").any():
        rows.refuse(doubtful & among, column, "could have decimals or mark thousands. Write it with neither")


def read_stimuli(rows: Rows, trials: pd.DataFrame, layout: str) -> pd.Categorical | None:
    """Return the stimuli, or None if the log has none. ``trials`` has the keys and symbols of those that were played.

    The options keep which column it was, for a test log. In the selection task, every pair of symbols is a category.
    """
    header, cells = rows.roles.get("stimulus"), None
    if header:
        cells = one_spelling(rows.text("stimulus"))
        sure = rows.options.stimulus_column or "stimulus" in rows.schema.required
        if not sure and (doubt := _unlike_stimuli(trials.assign(stimulus=cells[trials.index]))):
            cells = None
            if doubt != NONE:
                rows.notes.append(f"The column {header!r} is not taken for stimuli, as {doubt}.")
        if cells is None or column_key(header) != "stimulus":
            rows.others["stimulus"] = header  # a label, under its own name
    rows.options = replace(rows.options, stimulus_column=NONE if cells is None else header)
    if cells is None:
        return None
    played = np.isin(np.arange(len(cells)), trials.index)
    rows.refuse(
        played & cells.isna(),
        "stimulus",
        "is no stimulus. If the column has none, give --stimulus-column none",
    )
    cells = cells.set_categories(cells[played].remove_unused_categories().categories)
    if len(cells.categories) > MAX_LABEL_VALUES:
        raise ValueError(
            f"{rows.name} has {len(cells.categories):,} different stimuli, and the limit is {MAX_LABEL_VALUES:,}."
        )
    rows.findings["stimuli"] = f"{len(cells.categories):,}, from the column {header!r}"
    if layout == "selection":
        cells = renamed(cells, [code(each).upper() for each in cells.categories])
        wrong = played & ~matching(cells, r"([1-9a-z])(?!\1)[1-9a-z]")
        rows.refuse(wrong, "stimulus", "is no pair of symbols, such as 12 or AB")
        cells = cells.set_categories(
            list(map("".join, permutations(sorted(set("".join(cells.categories))), 2)))
        )
    return cells


def _unlike_stimuli(trials: pd.DataFrame) -> str:
    """Experiment software has a column of this name for whatever was on the screen. Say why it is not what we mean."""
    trials = trials.dropna()
    if trials["stimulus"].nunique() < 2:
        return NONE
    if trials.duplicated(["person", "session", "stimulus"]).mean() < 0.1:
        return "its values hardly ever repeat"
    for given, other in (["action", "observation"], "stimulus"), (["stimulus"], "action"):
        if trials.groupby(["person", "session", *given], observed=True)[other].nunique().max() == 1:
            return "it only repeats the choice or its outcome"
    return ""


def read_open(rows: Rows, acting: Coding, played: BoolArray) -> IntArray | None:
    """Return numbers whose bit a is set if action a was on offer, or None if all always are."""
    named = rows.options.open_columns or ("open" if rows.find("open") else NONE)
    rows.options = replace(rows.options, open_columns=named)
    if named == NONE:
        return None
    columns = [rows.column(name, "--open-columns") for name in named.split(",")]
    numbers, offered = {**acting.numbers}, np.zeros(len(played), np.int64)
    if acting.as_counted:
        numbers |= {str(number): number for number in range(acting.count or 0)}
    if max(numbers.values()) >= MAX_OPEN:
        raise ValueError(f"A task that closes some of its options can have at most {MAX_OPEN}.")
    for column in columns:
        cells = rows.text(column)
        lists = [_listed(text, numbers) for text in cells.categories]
        unknown = per_cell(cells, [not each <= numbers.keys() for each in lists], False).astype(bool)
        problem = (
            "names an option that nobody chose. List all with --action-codes, or give --open-columns none"
        )
        rows.refuse(played & unknown, column, problem)
        bits = [sum({1 << numbers[word] for word in each if word in numbers}) for each in lists]
        offered |= per_cell(cells, np.array(bits, np.int64), 0)
        if column_key(rows.headers[column]) == "open":
            del rows.others[column]
    return offered


def open_column(offered: IntArray) -> pd.Categorical:
    """Write what ``read_open`` returns as a log holds it: as the actions' numbers, such as ``0 2``."""
    sets, which = np.unique(offered, return_inverse=True)
    texts = [
        " ".join(str(action) for action in range(MAX_OPEN) if each >> action & 1) or None for each in sets
    ]
    return pd.Categorical(texts).take(which)


def _listed(text: str, codes: dict[str, int]) -> set[str]:
    """Return the codes in a cell such as ``left``, ``1 3``, ``A|C`` or ``['a', 'c']``."""
    parts = (part for part in re.split(r"""[,;|/\[\]()'"]""", text) if part.strip())
    return {code(word) for part in parts for word in ([part] if code(part) in codes else part.split())}
