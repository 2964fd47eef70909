"""What a site wants its visitors to reach: a page, or an event such as a purchase, with its revenue."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.logs.events import Integers, ShoppingLog
from revealed.logs.keys import EMPTY, placeholders
from revealed.logs.rows import Mask, Rows
from revealed.logs.sales import read_sales
from revealed.logs.spelling import code, folded
from revealed.logs.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Goal:
    name: str
    kind: Literal["page", "event"]
    reached: Mask
    """Indexed [event]: the views of the page, or the last view at or before each such event."""
    revenue: NDArray[np.float64] | None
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
        has = [code(name) in map(code, names.split("\n")) for names in sets.categories]
        reached = np.array([*has, False])[sets.codes]
    revenue, starts = log.detail("revenue"), log.offsets[:-1]
    if revenue is not None:
        revenue = np.add.reduceat(revenue.fillna(0).to_numpy(), starts) * np.logical_or.reduceat(
            reached, starts
        )
    currency = log.detail("currency")
    return Goal(
        name, "page" if page else "event", reached, revenue, None if currency is None else currency.iloc[0]
    )


def goal_details(
    rows: Rows, timeline: Timeline, names: pd.Categorical | None, chosen: Mask, events: Mask, idle: float
) -> dict[str, Any]:
    """Each click's ``events``, ``revenue`` and ``currency``, from its own row and those up to the next click.

    The masks are those of ``keep_views``. ``timeline`` still has the reloads, which belong to the click before them.
    """
    view = np.full(len(chosen), -1)
    view[timeline.order] = np.arange(len(timeline.order))
    if len(others := np.flatnonzero(chosen & (view < 0))):
        view[others] = _last_views(timeline, others, idle)
    view = np.append(np.cumsum(rows.kept[timeline.order]) - 1, -1)[view]
    timeline = timeline.without(~rows.kept)
    void, sales = read_sales(rows, timeline, names, chosen, view)
    if lost := int((events & ~void & (view < 0)).sum()):
        rows.notes.append(f"Events in no session that has a page view, which meet no goal: {lost:,}.")
    clicks = len(timeline.order)
    details: dict[str, Any] = {}
    if names is not None and (placed := events & ~void & (view >= 0)).any():
        details["events"] = _name_sets(rows, view[placed], names[placed], clicks)
    if sales is not None:
        details["revenue"] = np.bincount(sales["view"], sales["amount"], clicks)
        if sales["currency"].notna().any():
            details["currency"] = pd.Categorical(sales["currency"].iloc[:1]).repeat(clicks)
    return details


def _last_views(timeline: Timeline, others: Integers, idle: float) -> Integers:
    """The view to which each of the rows ``others`` belongs, or -1. One that names no session is placed by time."""
    keys, order = timeline.keys, timeline.order

    def nearest(rows: Integers, group: Integers, when: NDArray[Any], reach: float | None) -> Integers:
        """The last view of the group at or before each row, or else the first, if it is within reach."""
        views, events = (
            pd.DataFrame({"group": group[each], "when": when[each]})
            .dropna()
            .sort_values("when", kind="stable")
            for each in (order, rows)
        )
        views = views.reset_index(names="view")
        earlier, later = (
            pd.merge_asof(events, views, on="when", by="group", direction=direction, tolerance=reach)["view"]
            for direction in ("backward", "forward")
        )
        found = np.full(len(rows), -1)
        found[events.index] = earlier.fillna(later).fillna(-1)
        return found

    clock = keys.time.values if keys.time and keys.time.measured else keys.moments
    when = np.arange(len(keys.person), dtype=float)
    if keys.time:
        when = keys.time.values
    elif keys.step is not None:
        when = np.where(keys.step > EMPTY, keys.step, np.nan)
        when = clock if clock is not None and np.isnan(when[others]).any() else when
    # A row with no time or step comes at the end of its session.
    reach = idle if keys.session is None and keys.time else None
    found = nearest(others, keys.group, np.nan_to_num(when, nan=np.finfo(float).max), reach)
    if keys.session is not None and clock is not None:
        nameless = (found < 0) & np.append(placeholders(keys.session), True)[keys.session.codes[others]]
        found[nameless] = nearest(others[nameless], keys.person.codes, clock, idle)
    return found


def _name_sets(rows: Rows, view: Integers, names: pd.Categorical, views: int) -> pd.Categorical:
    """The ``names`` that each view has, one to a line."""
    pairs = pd.DataFrame({"view": view, "name": names.remove_unused_categories()})
    rows.db.connection.register("pairs", pairs)
    view, sets = rows.db.arrays(
        "SELECT view, array_to_string(list_sort(list(DISTINCT name)), chr(10)) FROM pairs GROUP BY view"
    )
    return pd.Series(sets, view, "category").reindex(range(views)).array
