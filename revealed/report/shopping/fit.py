"""The figures and tables that go with whichever tables a shopping fit has, beyond its weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import GridFit
from revealed.irl.shopping.grid.search import EXACT_MEDOID_LIMIT
from revealed.report.page import Parts
from revealed.report.shopping.browsing import term_parts
from revealed.report.shopping.pooling import pooling_parts
from revealed.report.tables import Table


def _tie_parts(fit: GridFit) -> Parts:
    edges = [0, 1, 10, 100, 1_000, EXACT_MEDOID_LIMIT, np.inf]
    names = ["1", "2 to 10", "11 to 100", "101 to 1,000", f"1,001 to {EXACT_MEDOID_LIMIT:,}", "more"]
    sizes = pd.cut(fit.search.ties.astype(float), edges, labels=names).value_counts()
    frame = sizes.rename_axis("weight vectors that tie").reset_index(name="sessions")
    note = "A session's estimate is its tie set's medoid."
    return [], [Table("How tightly sessions fix the weights", frame, note)]


_PARTS: dict[str, Callable[[Any], Parts]] = {
    "population": pooling_parts,
    "terms": term_parts,
    "search": _tie_parts,
}


def method_parts(fit: ShoppingFit) -> Parts:
    return next((parts(fit) for table, parts in _PARTS.items() if hasattr(fit, table)), ([], []))
