"""``--method grid``: a person's weights are the mean of their sessions' medoids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.progress import Progress, silent
from revealed.core.storable import storable
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.fit import Origin
from revealed.irl.shopping.fit import ShoppingFit, per_person
from revealed.irl.shopping.grid.search import EXACT_MEDOID_LIMIT, SessionSearch, search_sessions
from revealed.logs.events import ShoppingLog


@storable(without=("held_out",), also=("baselines", "softmax_choices"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GridFit(ShoppingFit):
    """The paper's estimate. It has no intervals, but each session's tie set shows how loosely it is fixed."""

    granularity: int
    search: SessionSearch

    @property
    def sessions(self) -> pd.DataFrame:
        """The table of ``sessions.csv``: ``person, session, page, weight, distance, ties, exact``."""
        search, pages = self.search, self.weights.columns
        table = self.outline.sessions.assign(distance=search.distances, ties=search.ties, exact=search.exact)
        table = table.take(table.index.repeat(len(pages))).reset_index(drop=True)
        table.insert(2, "page", pd.Categorical.from_codes(table.index % len(pages), pages))
        table.insert(3, "weight", search.medoids.ravel())
        return table

    def cautions(self) -> list[str]:
        if (loose := (~self.search.exact).mean()) <= 0.05:
            return []
        return [
            f"In {loose:.0%} of sessions, over {EXACT_MEDOID_LIMIT:,} weight vectors fit equally well. Their weights "
            "are one central member of that set, drawn by the seed; sessions.csv marks them with exact = false."
        ]

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "granularity": self.granularity,
            "median_ties": float(np.median(self.search.ties)),
            "sessions_matched_exactly": int((self.search.distances == 0).sum()),
            "sessions_with_approximate_medoid": int((~self.search.exact).sum()),
        }

    def tables(self) -> dict[str, Any]:
        return super().tables() | {"sessions.csv": self.sessions}


def fit_grid(
    log: ShoppingLog, task: ShoppingTask, *, granularity: int = 20, seed: int = 0, progress: Progress = silent
) -> GridFit:
    """Run the paper's search on every session of ``log``."""
    search = search_sessions(log, task, granularity, seed, progress)
    totals = np.add.reduceat(search.medoids, log.person_offsets[:-1])
    return GridFit(
        method="grid",
        weights=per_person(log, totals / np.diff(log.person_offsets)[:, None]),
        converged=True,
        stop_reason="searched the whole grid",
        granularity=granularity,
        search=search,
        origin=Origin(log, task),
    )
