"""Labels: a log's other columns, or a second table keyed by person."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from revealed.logs.events import Integers
from revealed.logs.rows import Rows
from revealed.logs.spelling import one_spelling

_FEW = 1000


def label_columns(
    rows: Rows, order: Integers, people: int, taken: Collection[str]
) -> tuple[dict[str, pd.Categorical], list[str]]:
    """The other columns in the rows ``order``, and the names of those too varied to keep.

    A column with many values, and more of them than there are people, cannot describe a person. It is most
    often an event's id, and would take more memory than the rest of the log.
    """
    labels: dict[str, pd.Categorical] = {}
    varied = []
    most = max(people + int((~rows.kept).sum()), _FEW)
    for column, name in rows.others.items():
        while name in taken or name in labels:
            name += "_2"
        if rows.distinct(column) > most:
            varied.append(name)
        else:
            labels[name] = _tidy(rows.text(column)[order])
    return labels, varied


def labels_by_person(rows: Rows) -> pd.Series:
    """Each person's label. A person may have several rows if they agree."""
    person, label = rows.text("person"), rows.text("label")
    rows.leave_out(person.codes < 0, "no person", "person")
    rows.leave_out(label.codes < 0, "no label", "label")
    label = _tidy(label)
    kept = np.flatnonzero(rows.kept)
    _, first, owner = np.unique(person.codes[kept], return_index=True, return_inverse=True)
    earliest = np.arange(len(person))
    earliest[kept] = kept[first][owner]
    if (differs := label.codes != label.codes[earliest]).any():
        row = int(earliest[differs.argmax()])
        rows.refuse(
            differs, "label", f"contradicts {rows.place(row)}, where {person[row]!r} is {label[row]!r}"
        )
    index = pd.Index(person[kept[first]], dtype=str, name="person")
    labels = pd.Series(label[kept[first]], index, dtype=str, name=rows.roles["label"])
    labels.attrs = rows.account()
    return labels


def _tidy(label: pd.Categorical) -> pd.Categorical:
    """Merge Male and male. A column of many values holds ids or free text, whose case is left alone."""
    return one_spelling(label) if len(label.categories) <= _FEW else label.remove_unused_categories()
