"""A small clean log, and the ways in which the tests compare logs."""

import pandas as pd

from revealed.logs.continuation import continued_from

HEADER = "person,session,step,page\n"
ROWS = ["007,2,0,home", "007,2,1,cart", "007,10,5,home", "7,0,0,item list", "7,0,1,item list", "NB,0,0,café"]
CLEAN = HEADER + "".join(f"{row}\n" for row in ROWS)


def lines(log):
    """The log's rows, in the form of ``ROWS``."""
    return [",".join(map(str, row)) for row in log.table[list(log.columns)].itertuples(index=False)]


def frame(header, *rows):
    """A DataFrame of text from rows written as in a CSV file."""
    return pd.DataFrame([row.split(",") for row in rows], columns=header.strip().split(","))


def ga4_event(name, user, second, url, session):
    parameters = [
        {"key": "ga_session_id", "value": {"int_value": session}},
        {"key": "page_location", "value": {"string_value": url}},
    ]
    return {
        "event_name": name,
        "event_timestamp": str((1_600_000_000 + second) * 10**6),
        "user_pseudo_id": user,
        "event_params": parameters,
        "device": {"category": "mobile"},
    }


def with_history(test, earlier):
    """``test`` with the events of ``earlier`` before the sessions that continue them, and a mask of its own."""
    parts = []
    for session, before in enumerate(continued_from(test, earlier)):
        for log, number in ((earlier, before), (test, session)):
            events = pd.concat([log.table, log.details], axis=1).assign(new=log is test)
            parts += [events[log.offsets[number] : log.offsets[number + 1]]] if number >= 0 else []
    events = pd.concat(parts, ignore_index=True).astype(test.table.dtypes[["person", "session"]])
    table = events[list(test.columns)]
    return type(test)(table, reader_state=test.reader_state, details=events), events["new"].to_numpy()
