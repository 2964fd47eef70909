"""How sure the site's terms are: the table of ``terms.csv``, and joint draws for what-if questions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.browsing_terms import term_table
from revealed.core.arrays import FloatArray, Singles
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import KEPT_DRAWS, Hazard
from revealed.irl.shopping.browsing.layout import TermLayout

DRAWS = 400
"""They give each standard error to within 4%."""
_STEP = 0.001
"""Of the differences that carry a draw of the population to its moments: the delta method."""


def draw_errors(
    layout: TermLayout, uncertainty: Uncertainty, rng: np.random.Generator
) -> tuple[Singles, FloatArray]:
    """Return posterior draws less the estimates: of the table [draw, term, page], and of the population."""
    draws = (uncertainty.draw(rng) for _ in range(DRAWS))
    tables, populations = zip(
        *((np.float32(layout.readable(table)), moves) for table, moves in draws), strict=True
    )
    return np.array(tables), np.array(populations)


@storable()
@dataclass(frozen=True, eq=False)
class Deviations:
    """Joint posterior draws less the estimates, indexed [draw, ...]."""

    tables: Singles
    """Their first row is of people's mean log preference."""
    leave: dict[str, FloatArray]
    log_spreads: FloatArray
    """Of the standard deviation of sessions' log preferences, with outliers, segments and drift."""

    @classmethod
    def of(cls, estimate: SiteEstimate, tables: Singles, populations: FloatArray, leaving: Hazard) -> Self:
        """Keep the first of ``draw_errors``."""
        tastes, tables = replace(estimate.tastes, merged=True), tables[:KEPT_DRAWS].copy()
        moved = [tastes.moved(_STEP * each).moments for each in populations[:KEPT_DRAWS]]
        moves = np.subtract(moved, tastes.moments) / _STEP
        tables[:, 0] += moves[:, 0]
        return cls(tables, leaving.deviations, moves[:, 1] / tastes.moments[1])

    def sites(self, layout: TermLayout) -> Iterator[BrowsingReward]:
        """Yield each draw as a site's terms. Its ``page`` is the deviation of the typical log preference."""
        for draw, table in enumerate(self.tables):
            yield layout.reward(table, {name: values[draw] for name, values in self.leave.items()}, table[0])


def fitted_terms(estimate: SiteEstimate, errors: Singles, leaving: Hazard) -> pd.DataFrame:
    """Return ``term_table`` with a ``standard_error`` for each row, less the links that were moved elsewhere.

    ``errors`` are the tables of ``draw_errors``.
    """
    layout, deviation = estimate.layout, np.sqrt(np.einsum("dta,dta->ta", errors, errors) / DRAWS)
    terms = term_table(layout.reward(estimate.table, leaving.terms, estimate.table[0]))
    terms["standard_error"] = term_table(layout.reward(deviation, leaving.errors, deviation[0]))[
        "coefficient"
    ]
    of_means = errors[:, layout.contexts :].mean(axis=2).std(axis=0)
    terms.loc[: len(of_means) - 1, "standard_error"] = of_means / list(layout.units.values())
    return terms[terms["standard_error"] != 0].reset_index(drop=True)
