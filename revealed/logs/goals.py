"""What a site wants its visitors to reach: a page, or an event such as a purchase, with its revenue."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.logs.choosing import SiteEvents
from revealed.logs.events import KEYS, ShoppingLog
from revealed.logs.rows import Rows
from revealed.logs.sales import has_sales, read_sales
from revealed.logs.spelling import code, folded


@dataclass(frozen=True, eq=False)
class Goal:
    name: str
    kind: Literal["page", "event"]
    reached: BoolArray
    """Indexed [event]: the views of the page, or the last view at or before each such event."""
    revenue: FloatArray | None
    """Indexed [session], and 0 where the goal was not reached. None if the log has no revenue."""
    currency: str | None


def find_goal(log: ShoppingLog, name: str, *, required: bool = True) -> Goal:
    """Find the page called ``name``, or else the event. Unless ``required``, it may be one that never occurs."""
    after = log.detail("events")
    sets = pd.Categorical([None] * len(log) if after is None else after)
    events = sorted({event for names in sets.categories for event in names.split("\n")})
    if page := next((page for page in log.pages if folded(page) == folded(name)), None):
        name, reached = page, log.clicks == log.pages.index(page)
    else:
        name = next((event for event in events if code(event) == code(name)), name)
        if required and name not in events:
            others = f" Its events: {', '.join(events[:40])}." if events else ""
            raise ValueError(
                f"The goal {name!r} never occurs in the log. Its pages: {', '.join(log.pages)}.{others}"
            )
        reached = sets.isin(
            [names for names in sets.categories if code(name) in map(code, names.split("\n"))]
        )
    revenue, starts = log.detail("revenue"), log.offsets[:-1]
    if revenue is not None:
        converts = np.logical_or.reduceat(reached, starts)
        revenue = np.add.reduceat(revenue.fillna(0).to_numpy(), starts) * converts
    currency = log.detail("currency")
    return Goal(
        name, "page" if page else "event", reached, revenue, None if currency is None else currency.iloc[0]
    )


def goal_details(rows: Rows, keys: pd.DataFrame, events: pd.DataFrame, site: SiteEvents) -> dict[str, Any]:
    """Each click's ``events``, ``revenue`` and ``currency``, from its own row and those up to the next click.

    ``events`` still has the reloads, which belong to the click before them.
    """
    if not (site.goals.any() or has_sales(rows)):
        return {}
    is_click = rows.kept[events.index]
    keys = keys.assign(view=pd.Series(is_click.cumsum() - 1, events.index))
    keys["view"] = (
        keys["view"].fillna(_last_views(rows, keys, events.index, site.chosen)).fillna(-1).astype(int)
    )
    view, goals, clicks, details = keys["view"].to_numpy(), site.goals, is_click.sum(), {}
    if has_sales(rows):
        repeated, sales = read_sales(rows, keys, events["first"].cumsum().to_numpy()[is_click], site)
        goals[repeated] = False
        if len(sales):
            details["revenue"] = np.bincount(sales["view"], sales["amount"], clicks)
            if sales["currency"].count():
                details["currency"] = pd.Categorical(sales["currency"].iloc[:1]).repeat(clicks)
    if lost := (view[goals] < 0).sum():
        rows.notes.append(f"Events in no session that has a page view, which meet no goal: {lost:,}.")
    if site.names is not None and (placed := goals & (view >= 0)).any():
        details["events"] = _name_sets(rows, view[placed], site.names[placed], clicks)
    return details


def _last_views(rows: Rows, keys: pd.DataFrame, order: pd.Index, chosen: BoolArray) -> pd.Series:
    """The ``view`` to which each ``chosen`` row that has none belongs, or NaN. The views are the rows ``order``.

    That is the last view of its session at or before it, or else the first. A row that names no session is placed
    by its time.
    """

    def nearest(others: pd.DataFrame, by: list[str], when: str, reach: float | None) -> pd.Series:
        views, others = (
            each.dropna(subset=when).sort_values(when, kind="stable") for each in (keys.loc[order], others)
        )
        earlier, later = (
            pd.merge_asof(others[[*by, when]], views, when, by=by, direction=direction, tolerance=reach)[
                "view"
            ]
            for direction in ("backward", "forward")
        )
        return earlier.fillna(later).set_axis(others.index)

    loose = chosen & keys["view"].isna()
    when = keys.get("time", keys.get("step", keys.index.to_series()))
    if "clock" in keys and when[loose].hasnans:
        when = keys["clock"]
    # With no time or step, a row ends its session.
    keys = keys.assign(when=when.astype(float).fillna(np.finfo(float).max))
    reach = rows.options.idle if "time" in keys and "session" not in keys else None
    found = nearest(keys[loose], list(keys.columns.intersection(KEYS[:2])), "when", reach)
    if "session" in keys and "clock" in keys:
        return found.fillna(
            nearest(keys[loose & keys["session"].isna()], ["person"], "clock", rows.options.idle)
        )
    return found


def _name_sets(rows: Rows, view: IntArray, names: pd.Categorical, views: int) -> pd.Categorical:
    """The ``names`` that each of so many ``views`` has, one to a line."""
    rows.db.register("pairs", {"view": view, "name": names.remove_unused_categories()})
    view, sets = rows.db.run(
        "SELECT view, array_to_string(list_sort(list(DISTINCT name)), chr(10)) FROM pairs GROUP BY view"
    )
    return pd.Series(sets, view, "category").reindex(range(views)).array
