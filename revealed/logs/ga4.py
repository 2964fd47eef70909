"""Google Analytics 4's raw export to BigQuery, which nests the page and the session in a list of parameters."""

from revealed.logs.database import literal
from revealed.logs.options import LogOptions
from revealed.logs.sheets import Sheet
from revealed.logs.spelling import column_key

BATCH = ("batch_page_id", "batch_ordering_id", "batch_event_index")
"""The events of a batch share a timestamp, and these columns order them."""
PARAMETERS = '[{"key": "VARCHAR", "value": {"string_value": "VARCHAR", "int_value": "VARCHAR"}}]'
"""The shape of ``event_params`` in JSON. It is the only list that a log is read from."""

_MARKS = {"event_name", "event_timestamp"}
_KEPT = (*_MARKS, *BATCH, "user_pseudo_id", "user_id", "platform", "device.", "geo.", "traffic_source.")
_PAGES = ("page_location", "firebase_screen", "firebase_screen_class")


def flatten(sheet: Sheet, options: LogOptions) -> None:
    """If ``sheet`` is such an export, give it columns for the page, the session and the sales."""
    every, parameters = dict(sheet.cells), sheet.lists.get("event_params")
    if not (parameters and _MARKS.issubset(every)):
        return

    def parameter(name: str) -> str:
        value = f"to_json(list_filter({parameters}, lambda p: p.key = {literal(name)})[1].value)"
        return f"coalesce(nullif({value}->>'string_value', ''), {value}->>'int_value')"

    asked = {
        column_key(name)
        for name in (*options.columns().values(), *(name for name, _ in options.conditions()))
    }
    cells = {name: sql for name, sql in every.items() if name.startswith(_KEPT) or column_key(name) in asked}
    cells.setdefault("user_pseudo_id", "NULL::TEXT")  # JSON omits it where nobody consented
    known = map(column_key, [*cells, "page_location", "ga_session_id"])
    if (page := options.page_column) and column_key(page) not in known:
        cells[page] = parameter(page)
    else:  # a view that lacks its page still counts, so that everyone with a view gets an estimate
        cells["page_location"] = f"coalesce({', '.join(map(parameter, _PAGES))}, '(not set)')"
    cells["ga_session_id"] = parameter("ga_session_id")

    dollars, local, order = (
        every.get(f"ecommerce.{name}", "(NULL::TEXT)")
        for name in ("purchase_revenue_in_usd", "purchase_revenue", "transaction_id")
    )
    converted = f"try_cast({dollars} AS DOUBLE) != 0"
    sale = {
        "revenue": f"CASE WHEN {converted} THEN {dollars} ELSE {local} END",
        "currency": f"CASE WHEN {converted} THEN 'USD' ELSE {parameter('currency')} END",
        "transaction_id": f"coalesce(nullif(nullif({order}, '(not set)'), ''), {parameter('transaction_id')})",
    }
    sold = f"contains(lower({every['event_name']}), 'purchase') OR coalesce({dollars}, {local}) IS NOT NULL"
    cells |= {name: f"CASE WHEN {sold} THEN {sql} END" for name, sql in sale.items()}
    sheet.cells, sheet.lists = list(cells.items()), {}
    sheet.notes += ("This is a Google Analytics 4 export.",)
