"""Which rows are a log's events: those that ``--keep`` asks for, and a site's page views."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray
from revealed.logs.rows import Rows
from revealed.logs.spelling import NOTHING, code, matching

_VIEW = r"(\$|\[\w+\])?(page|screen)view(ed)?|pv"


def keep_rows(rows: Rows) -> None:
    """Leave out the rows that fail ``--keep``."""
    whole = rows.kept
    for (name, wanted), values in rows.options.conditions().items():
        cells = rows.text(column := rows.column(name, "--keep"), literally=True)
        codes = pd.Index([*map(code, cells.categories), ""])  # the last is that of an empty cell
        asked = {
            code(part) for value in values for part in ([value] if code(value) in codes else value.split(","))
        }
        if (absent := asked.difference(codes)) and wanted and not rows.schema.test:
            common = ", ".join(repr(value[:40]) for value in cells.value_counts().nlargest(10).index)
            raise ValueError(f"--keep: no row has {min(absent)!r} in the column {name!r}. It has {common}.")
        if "" in asked:  # COLUMN= asks for the cells that are missing, however they are spelled
            asked |= NOTHING
        fails = whole & (codes.isin(asked) != wanted)[cells.codes]
        rows.filtered[column] = rows.filtered.get(column, False) | fails
        rows.leave_out(fails, f"by --keep, for its {rows.headers[column]!r}")


class SiteEvents(NamedTuple):
    """What a site logs beside its page views. Each is indexed [row]."""

    names: pd.Categorical | None
    """Each row's event, if a column names it."""
    chosen: BoolArray
    """The rows that pass ``--keep`` in every other column."""
    goals: BoolArray
    """Those of them that are no page views."""


def keep_views(rows: Rows) -> SiteEvents:
    """Leave out a site's events that are no page views, unless ``--keep`` chose among them."""
    column = rows.find("event_name", "event", "event_type")
    if column not in rows.others:
        return SiteEvents(
            rows.text("page") if column == "page" else None, rows.kept, np.zeros_like(rows.kept)
        )
    names, chosen = rows.text(column, literally=True), rows.kept
    views = matching(names, _VIEW)
    if column in rows.filtered:
        chosen = chosen | (rows.filtered[column] & (sum(rows.filtered.values()) == 1))
    elif views[chosen].any():
        rows.leave_out(~views, "not a page view")
        rows.notes.append(
            f"The clicks are the page views in {rows.others.pop(column)!r}; --keep chooses others."
        )
    return SiteEvents(names, chosen, chosen & ~views & names.notna())


def keep_advice(rows: Rows, trials: BoolArray) -> str:
    """A condition that chooses the ``trials`` among a file's screens, or else the form of one."""
    for column, header in rows.others.items():
        cells = rows.text(column, literally=True)
        value, *more = cells[rows.kept & trials].unique().tolist() or [None]
        screens = cells[rows.kept & ~trials]
        if isinstance(value, str) and not more and 2 * (screens == value).sum() < len(screens):
            return f"{header}={value[:60]}"
    return "COLUMN=VALUE"
