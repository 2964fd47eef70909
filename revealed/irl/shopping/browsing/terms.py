"""How sure the site's terms are: the table of ``terms.csv``, and joint draws for what-if questions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.browsing_terms import term_table
from revealed.core.arrays import FloatArray, Singles
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.irl.inference.marginal.population import Mixture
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
    """Of the standard deviation of log preferences, outliers and segments included."""

    @classmethod
    def of(
        cls,
        estimate: SiteEstimate,
        tables: Singles,
        populations: FloatArray,
        leaving: Hazard,
        rival: SiteEstimate,
    ) -> Self:
        """Keep the first of ``draw_errors``.

        The gap to a ``rival`` model is added with alternating signs, and so its square to any variance.
        """
        tastes, signs = estimate.tastes, np.resize([1, -1], (KEPT_DRAWS, 1, 1))
        mean, spread = tastes.moments

        def gap(other: Mixture) -> FloatArray:
            return np.subtract(other.moments, [mean, spread])

        moves = [gap(tastes.moved(_STEP * each)) / _STEP for each in populations[:KEPT_DRAWS]] + signs * gap(
            rival.tastes
        )
        tables = tables[:KEPT_DRAWS] + np.float32(signs * (rival.table - estimate.table))
        tables[:, 0] += moves[:, 0]
        return cls(tables, leaving.deviations, moves[:, 1] / spread)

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
