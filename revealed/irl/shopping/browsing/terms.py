"""How sure the site's terms are: the table of ``terms.csv``, and joint draws for what-if questions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.browsing_terms import term_table
from revealed.core.arrays import FloatArray, Singles
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import BrowsingReward
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import Hazard
from revealed.irl.shopping.browsing.layout import Layout

DRAWS = 400
"""They give each standard error to within 4%."""
KEPT_DRAWS = 40
"""A what-if replays the twin under each of these, and allows for their number by Student's t."""


class Errors(NamedTuple):
    """Posterior draws of the shared parameters, less their estimates."""

    tables: Singles
    """Indexed [draw, term, page]."""
    populations: FloatArray
    """Indexed [draw, free parameter]."""


def draw_errors(layout: Layout, uncertainty: Uncertainty, rng: np.random.Generator) -> Errors:
    draws = (uncertainty.draw(rng) for _ in range(DRAWS))
    parts = ((layout.readable(each.totals()).astype(np.float32), each.population) for each in draws)
    return Errors(*map(np.array, zip(*parts, strict=True)))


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
    def of(cls, estimate: SiteEstimate, errors: Errors, leaving: Hazard) -> Self:
        """The population's draws become changes in its moments, by central differences."""
        tastes, steps = estimate.tastes, 0.005 * errors.populations[:KEPT_DRAWS]
        up, down = (
            [replace(tastes, free=free).moments for free in tastes.free + each] for each in (steps, -steps)
        )
        means, spreads = np.subtract(up, down).swapaxes(0, 1) / 0.01
        tables = errors.tables[:KEPT_DRAWS].copy()
        tables[:, 0] += means
        return cls(tables, leaving.deviations, spreads / estimate.tastes.moments[1])

    def spanning(self, estimate: SiteEstimate, rival: SiteEstimate) -> Self:
        """Add the gap to a ``rival`` model to each draw, with alternating signs, and so its square to any variance."""
        signs, gap = np.resize([1, -1], len(self.tables)), rival.table - estimate.table
        (mean, spread), (rival_mean, rival_spread) = estimate.tastes.moments, rival.tastes.moments
        gap[0] += rival_mean - mean
        return replace(
            self,
            tables=self.tables + np.multiply.outer(signs, gap).astype(np.float32),
            log_spreads=self.log_spreads + np.outer(signs, rival_spread / spread - 1),
        )

    def sites(self, layout: Layout) -> Iterator[BrowsingReward]:
        """Yield each draw as a site's terms. Its ``page`` is the deviation of the typical log preference."""
        for draw, table in enumerate(self.tables.astype(float)):
            leave = {name: values[draw] for name, values in self.leave.items()}
            yield replace(layout.reward(table), page=table[0], leave=leave)


def fitted_terms(estimate: SiteEstimate, errors: Errors, leaving: Hazard) -> pd.DataFrame:
    """Return ``term_table`` with a ``standard_error`` for each row, less the links that were moved elsewhere."""
    layout = estimate.layout
    deviation = np.sqrt(np.einsum("dta,dta->ta", errors.tables, errors.tables) / DRAWS)
    shared = errors.tables[:, layout.contexts :].mean(axis=2).std(axis=0)
    terms, doubts = (
        term_table(replace(layout.reward(table), page=table[0], leave=leave))
        for table, leave in [(estimate.table, leaving.terms), (deviation, leaving.errors)]
    )
    doubts.loc[: len(layout.units) - 1, "coefficient"] = shared / list(layout.units.values())
    terms["standard_error"] = doubts["coefficient"]
    moved = (
        terms["term"].isin(layout.links) & (terms["source"] == terms["page"]) & (terms["standard_error"] == 0)
    )
    return terms[~moved].reset_index(drop=True)
