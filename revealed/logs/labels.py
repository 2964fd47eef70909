"""Labels: a log's other columns, or a second table keyed by person."""

from collections.abc import Collection

import pandas as pd

from revealed.logs.database import trimmed
from revealed.logs.keys import read_ids
from revealed.logs.rows import Rows
from revealed.logs.spelling import one_spelling

MAX_LABEL_VALUES = 10_000
"""A column with more holds ids or free text, and could take more memory than the rest of the log.

It is kept all the same if it could be a covariate: most of its values are numbers, too short for ids or timestamps,
and there are no more of them than sessions.
"""
_NUMERIC = r"avg(regexp_full_match(trim(raw), '[-+$€£]?\d{0,9}([.,]\d+)*(e-?\d+)? ?[a-z%]{0,6}')::INT) > 0.5"


def label_columns(
    rows: Rows, order: pd.Index, taken: Collection[str], sessions: int
) -> dict[str, pd.Categorical]:
    """The other columns in the rows ``order``, under names that are not ``taken``. Some are too varied to keep."""
    labels: dict[str, pd.Categorical] = {}
    most = f"greatest({MAX_LABEL_VALUES}, if({_NUMERIC}, {sessions}, 0))"
    for column, name in rows.others.items():
        while name in taken or name in labels:
            name += "_2"
        values = (
            f"count(DISTINCT nullif({trimmed('raw')}, '')) > {most}",
            f"(SELECT DISTINCT {column} AS raw FROM rows)",
        )
        if len(rows.kept) > MAX_LABEL_VALUES and rows.db.select(*values):
            rows.findings.setdefault("columns_not_kept", []).append(name)
        else:
            labels[name] = one_spelling(rows.text(column)[order])
    return labels


def labels_by_person(rows: Rows) -> pd.Series:
    """Each person's label. A person may have several rows if they agree."""
    table = pd.DataFrame({"person": read_ids(rows, "person"), "label": rows.text("label")})
    for role in table:
        rows.leave_out(table[role].isna(), f"no {role}", role)
    table = table[rows.kept].assign(label=lambda kept: one_spelling(kept["label"].array))
    first = table.assign(row=table.index).groupby("person", observed=True).transform("first")
    if (differs := table.index[table["label"] != first["label"]]).size:
        person, (label, row) = table["person"][differs[0]], first.loc[differs[0]]
        rows.refuse(differs, "label", f"contradicts {rows.place(row)}, where {person!r} is {label!r}")
    labels = (
        table.drop_duplicates("person")
        .sort_values("person")
        .astype(str)
        .set_index("person")["label"]
        .rename(rows.roles["label"])
    )
    labels.attrs = rows.account()
    return labels
