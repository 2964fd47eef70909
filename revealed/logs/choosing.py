"""Which rows are a log's events: those that ``--keep`` asks for, and a site's page views."""

import re

import numpy as np
import pandas as pd

from revealed.logs.missing import NOTHING
from revealed.logs.options import LogOptions
from revealed.logs.rows import Mask, Rows
from revealed.logs.spelling import code, column_key

_EVENT_COLUMNS = ("event_name", "event", "event_type")
_VIEW = re.compile(r"(\$|\[\w+\])?(page|screen)view(ed)?|pv")


def keep_rows(rows: Rows, options: LogOptions, test: bool) -> dict[str, Mask]:
    """Leave out the rows that fail ``--keep``. Returns those that fail it in each column."""
    failing: dict[str, Mask] = {}
    for (name, wanted), values in options.conditions().items():
        column = rows.column(name, "--keep")
        cells = rows.text(column, literally=True)
        codes = pd.Index([*map(code, cells.categories), ""])
        asked = {
            code(part) for value in values for part in ([value] if code(value) in codes else value.split(","))
        }
        if "" in asked:  # COLUMN= asks for the cells that are missing, however they are spelled
            asked |= set(codes) & NOTHING
        if (absent := sorted(asked - set(codes))) and wanted and not test:
            common = ", ".join(repr(value[:40]) for value in cells.value_counts().nlargest(10).index)
            raise ValueError(f"--keep: no row has {absent[0]!r} in the column {name!r}. It has {common}.")
        fails = (codes.isin(asked) != wanted)[cells.codes]
        failing[column] = failing.get(column, fails) | fails
        rows.leave_out(fails, f"by --keep, for its {rows.headers[column]!r}")
    return failing


def keep_views(rows: Rows, options: LogOptions, test: bool) -> tuple[pd.Categorical | None, Mask, Mask]:
    """Apply ``--keep``, and leave out a site's events that are no page views, unless it chose among them.

    Returns each row's event, if a column names it; the rows that pass ``--keep`` in every other column; and those
    of them that are other events, which may be goals.
    """
    whole = rows.kept
    failing = keep_rows(rows, options, test)
    column = rows.find(*_EVENT_COLUMNS)
    if column not in rows.others:
        return rows.text("page") if column == "page" else None, rows.kept, np.zeros_like(whole)
    names = rows.text(column, literally=True)
    views = np.array([*(bool(_VIEW.fullmatch(column_key(name))) for name in names.categories), False])[
        names.codes
    ]
    if failing.pop(column, None) is None and (views & rows.kept).any():
        rows.leave_out(~views, "not a page view")
        rows.notes.append(
            f"The clicks are the page views in {rows.others.pop(column)!r}; --keep chooses others."
        )
    chosen = whole & ~np.any(list(failing.values()), axis=0)
    return names, chosen, chosen & ~views & (names.codes >= 0)


def keep_advice(rows: Rows, trials: Mask) -> str:
    """How to choose the ``trials`` among a file's screens, with a condition that does so if there is one."""
    for column, header in rows.others.items():
        cells = rows.text(column, literally=True)
        if len(values := np.unique(cells.codes[trials & rows.kept])) == 1 and values[0] >= 0:
            same = cells.codes[rows.kept & ~trials] == values[0]
            if same.size and same.mean() < 0.5:
                return f"choose the trials with --keep {header}={cells.categories[values[0]][:60]}"
    return "choose the trials with --keep COLUMN=VALUE"
