"""Reading a shopping log's rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.logs.assembly import assemble
from revealed.logs.choosing import keep_views
from revealed.logs.columns import Wanted
from revealed.logs.events import ShoppingLog
from revealed.logs.goals import goal_details
from revealed.logs.keys import Keys
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.pages import (
    are_urls,
    check_page_count,
    names_in_use,
    page_types,
    read_rules,
    refuse_whole_paths,
    with_other,
)
from revealed.logs.rows import Mask, Rows, opened_rows
from revealed.logs.sources import Source
from revealed.logs.spelling import following, one_spelling
from revealed.logs.timeline import Timeline, batch_places


def read_clicks(source: Source, options: LogOptions, fitted: LogOutline | None = None) -> ShoppingLog:
    rules = None if options.page_rules is None else read_rules(options.page_rules)
    with opened_rows(source, Wanted.for_log(options, "page", test=fitted is not None), options) as rows:
        names, chosen, events = keep_views(rows, options, fitted is not None)
        cells = rows.text("page")
        rows.leave_out(cells.codes < 0, "no page", "page")
        keys = Keys.read(rows, options)
        keys.refuse_bad_steps(rows, rows.kept)
        for role, empty in keys.gaps().items():
            rows.leave_out(empty, f"no {role}", role)
        rows.leave_out(_copies(rows, keys, cells), "a copy of another row")
        timeline = with_reloads = Timeline.of(rows, keys, options)
        if not fitted:
            refuse_whole_paths(rows, cells, float(np.mean(timeline.lengths == 1)))
        pages, account = page_types(rows, cells, rules), dict[str, Any]()
        if rules:
            if not fitted and (pages.codes[rows.kept] < 0).all():
                where = rows.place(int(rows.kept.argmax()), "page")
                raise ValueError(
                    f"{where}: the URL matches none of the page rules, and nor does any other row."
                )
            if not options.keep_reloads and are_urls(names_in_use(rows, cells)):
                reloads = timeline.repeats(cells.codes)
                rows.leave_out(reloads, "immediate reload")
                timeline = timeline.without(reloads)
            pages, account = with_other(rows, cells, pages, keys.person)
        pages = one_spelling(pages, rows.kept)
        check_page_count(len(pages.categories))
        if fitted:
            pages = following(pages, fitted.pages)
        details = goal_details(rows, with_reloads, names, chosen, events, options.idle_minutes * 60e6)
        details |= {"url": cells[timeline.order]} if rules else {}
        reader_state = ReaderState(replace(options, page_rules=rules))
        return assemble(ShoppingLog, rows, timeline, reader_state, fitted, {"page": pages}, details, account)


def _copies(rows: Rows, keys: Keys, cells: pd.Categorical) -> Mask:
    """The views that are in the log twice, as where exports overlap.

    A view with the person, session, time and page of another is a copy if it is in another file, or has the same
    place in its batch. Times that are whole minutes are too coarse to tell.
    """
    copies = np.zeros(len(rows.kept), dtype=bool)
    if keys.step is not None or not (keys.time and keys.time.dated):
        return copies
    batch, used = batch_places(rows), np.flatnonzero(rows.kept)
    if not batch and len(rows.starts) < 3:
        return copies
    same = {"group": keys.group[used], "time": keys.time.values[used], "page": cells.codes[used]}
    file = pd.Series(rows.starts.searchsorted(used, side="right"))
    elsewhere = file != file.groupby([*same.values()], sort=False).transform("first")
    batched = pd.DataFrame(same | {column: place[used] for column, place in batch.items()})
    twice = batched.duplicated() & (batched.iloc[:, -1] >= 0) if batch else False
    copies[used] = twice | (
        elsewhere & ((same["time"] % 60e6 != 0).any() or bool(rows.find("event_timestamp")))
    )
    return copies
