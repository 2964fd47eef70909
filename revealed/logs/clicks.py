"""Reading a shopping log's rows."""

from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from revealed.logs.choosing import keep_views
from revealed.logs.events import ShoppingLog
from revealed.logs.goals import goal_details
from revealed.logs.keys import read_keys
from revealed.logs.pages import (
    are_urls,
    check_page_count,
    page_types,
    read_rules,
    refuse_urls,
    refuse_whole_paths,
)
from revealed.logs.pipeline import Reader
from revealed.logs.rows import Rows
from revealed.logs.spelling import following, one_spelling
from revealed.logs.timeline import batch_places, ordered_events, repeats

MAX_CLICKS = 100_000
"""The most events in one session of a shopping log."""


class ClickReader(Reader[ShoppingLog]):
    """A site's page views are the events. One that cannot be placed is left out."""

    log_type = ShoppingLog
    own_options: ClassVar = {"page_rules", "keep_reloads"}

    def from_rows(self, rows: Rows) -> ShoppingLog:
        rules = None if rows.options.page_rules is None else read_rules(rows.options.page_rules)
        rows.options = replace(rows.options, page_rules=rules)
        site, cells = keep_views(rows), rows.text("page")
        rows.leave_out(cells.isna(), "no page", "page")
        keys = read_keys(rows, needed=False)
        rows.leave_out(_copies(rows, keys, cells), "a copy of another row")
        events = with_reloads = ordered_events(rows, keys)
        pages = cells[events.index].remove_unused_categories()
        if not self.fitted:
            refuse_whole_paths(rows, events, pages)
        details = {}
        if rules:
            if not rows.options.keep_reloads and are_urls(pages.categories):
                reloads = repeats(events, pages.codes)
                rows.leave_out(events.index[reloads], "immediate reload")
                events, pages = events[~reloads], pages[~reloads]
            details["url"], pages = pages, page_types(rows, events, pages, rules)
        else:
            refuse_urls(rows, events, pages)
        details |= goal_details(rows, keys, with_reloads, site)
        return self.assembled(rows, events, {"page": one_spelling(pages)}, details)

    def checked(self, log: ShoppingLog) -> ShoppingLog:
        """A test log's pages are spelled and numbered as the fitted log's are."""
        check_page_count(len(log.pages))
        if log.lengths.max() > MAX_CLICKS:
            person, session = log.sessions.iloc[log.lengths.argmax()]
            raise ValueError(
                f"Session {session!r} of {person!r} has {log.lengths.max():,} clicks, and the limit is "
                f"{MAX_CLICKS:,}. Split it, or remove it if it is a robot's."
            )
        if self.fitted:
            pages = following(one_spelling(log.table["page"].array), self.fitted.pages)
            return replace(log, table=log.table.assign(page=pages))
        return log


def _copies(rows: Rows, keys: pd.DataFrame, cells: pd.Categorical) -> Any:
    """The rows of the views that are in the log twice, as where exports overlap.

    A view with the person, session, time and page of another is a copy if it is in another file, or has the same
    place in its batch. Times that are whole minutes are too coarse to tell.
    """
    if "step" in keys or "date" not in keys or not ((batch := batch_places(rows)) or len(rows.sheets) > 1):
        return []
    views = keys.assign(page=cells, sheet=rows.sheet_of(keys.index), **batch)[rows.kept]
    same = list(views.columns.intersection(["person", "session", "time", "page"]))
    copies = views["sheet"] != views.groupby(same, sort=False, observed=True)["sheet"].transform("first")
    copies &= bool(rows.find("event_timestamp") or (views["time"] % 60e6).any())
    if batch:
        copies |= views.duplicated([*same, *batch]) & (views.iloc[:, -1] >= 0)
    return views.index[copies]
