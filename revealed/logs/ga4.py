"""Google Analytics 4's raw export to BigQuery, in which a page view is one kind of event among many."""

from dataclasses import replace

from revealed.logs.sheets import Sheet

_MARKS = ("event_name", "event_timestamp", "user_pseudo_id")
_KEPT = (*_MARKS[1:], "user_id", "platform", "device.", "geo.", "traffic_source.")


def page_views(sheet: Sheet) -> Sheet:
    """If ``sheet`` is such an export, give it columns for the URL and the session, and mark other events."""
    cells = dict(sheet.cells)
    if not all(name in cells for name in _MARKS):
        return sheet
    if parameters := sheet.lists.get("event_params"):
        cells = {name: sql for name, sql in cells.items() if name.startswith(_KEPT)}
        for name in ("page_location", "ga_session_id"):
            value = f"to_json(list_filter({parameters}, lambda p: p.key = '{name}')[1].value)"
            # A view that lacks either still counts, so that everyone with a page view gets an estimate.
            cells[name] = (
                f"coalesce(nullif({value}->>'string_value', ''), {value}->>'int_value', '(not set)')"
            )
    return replace(
        sheet,
        cells=list(cells.items()),
        irrelevant=f"{dict(sheet.cells)['event_name']} IS DISTINCT FROM 'page_view'",
        notes=(*sheet.notes, "This is a Google Analytics 4 export: its page_view events are the clicks."),
    )
