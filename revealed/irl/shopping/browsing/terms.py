"""How sure the site's terms are: the table of ``terms.csv``, and joint draws for what-if questions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping.browsing_terms import intent_table, term_table
from revealed.core.arrays import FloatArray, Singles
from revealed.core.storable import storable
from revealed.envs.shopping.browsing import INTENT_LEAVE_TERMS, BrowsingReward, intent_terms
from revealed.envs.shopping.browsing_features import RETURN_TERMS
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.hazards import DRAWS, KEPT_DRAWS
from revealed.irl.shopping.browsing.intents import named_leaving
from revealed.irl.shopping.browsing.layout import TermLayout
from revealed.irl.shopping.browsing.site import SiteFit

_STEP = 0.001
"""Of the differences that carry a draw of the population to its moments: the delta method."""


class Errors(NamedTuple):
    """Joint posterior draws less the estimates, indexed [draw, ...]."""

    tables: Singles
    populations: FloatArray
    leave: dict[str, FloatArray]
    exits: Any = 0.0
    """As ``SiteEstimate.exits``."""
    switching: Any = 0.0
    """Of the logits of ``Switching.chances``."""


def draw_errors(site: SiteFit, uncertainty: Uncertainty, rng: np.random.Generator) -> Errors:
    """Draw from the ``uncertainty`` of that ``site``."""
    draws, dynamics = (uncertainty.draw(rng) for _ in range(DRAWS)), site.marginal.dynamics
    readable = ((np.float32(site.layout.readable(table)), rest) for table, rest in draws)
    tables, rest = map(np.array, zip(*readable, strict=True))
    if not dynamics:
        return Errors(tables, rest, site.leaving.deviations)
    sizes = np.cumsum([len(site.marginal.population.free), len(dynamics.leaving)])
    populations, leaving, switching = np.split(rest, sizes, axis=1)
    logits = (switching @ dynamics.terms.design.T).reshape(DRAWS, *dynamics.switching.chances.shape)
    return Errors(tables, populations, *named_leaving(site.layout, leaving), logits)


@storable()
@dataclass(frozen=True, eq=False)
class Deviations:
    """The first few ``Errors``, which a fit keeps."""

    tables: Singles
    """Their first row is of people's mean log preference."""
    leave: dict[str, FloatArray]
    log_spreads: FloatArray
    """Of the standard deviation of sessions' log preferences, with outliers, segments and drift."""
    exits: Any = 0.0
    switching: Any = 0.0

    @classmethod
    def of(cls, estimate: SiteEstimate, errors: Errors) -> Self:
        tastes, tables = replace(estimate.tastes, merged=True), errors.tables[:KEPT_DRAWS].copy()
        moved = [tastes.moved(_STEP * each).moments for each in errors.populations[:KEPT_DRAWS]]
        moves = np.subtract(moved, tastes.moments) / _STEP
        tables[:, 0] += moves[:, 0]
        leave = {name: values[:KEPT_DRAWS] for name, values in errors.leave.items()}
        of_intents = (each[:KEPT_DRAWS] for each in (errors.exits, errors.switching) if np.ndim(each))
        return cls(tables, leave, moves[:, 1] / tastes.moments[1], *of_intents)

    def sites(self, layout: TermLayout) -> Iterator[BrowsingReward]:
        """Yield each draw as a site's terms. Its ``page`` is the deviation of the typical log preference."""
        exits = np.broadcast_to(self.exits, (len(self.tables), layout.intents, len(layout.pages)))
        for draw, table in enumerate(self.tables):
            leave = {name: values[draw] for name, values in self.leave.items()}
            yield layout.reward(table, leave, table[0], exits[draw])


def fitted_terms(estimate: SiteEstimate, errors: Errors) -> pd.DataFrame:
    """Return ``intent_table`` with a ``standard_error`` for each row, less the links that were moved elsewhere."""
    layout, site = estimate.layout, replace(estimate.model.site, page=estimate.table[0])
    terms, found = intent_table(site), []
    for added in layout.added(errors.tables, errors.exits).swapaxes(0, 1):
        tables, leave = errors.tables.copy(), dict(errors.leave)
        *of_clicks, constant, exits = intent_terms(added)
        for name, values in zip(("page", "entry", "repeat", "link"), of_clicks, strict=True):
            tables[:, layout.rows[name]] += values.reshape(DRAWS, -1, len(layout.pages))
        for name, values in zip(INTENT_LEAVE_TERMS, (constant, exits), strict=True):
            leave[name] = leave[name] + values
        deviation = np.sqrt(np.einsum("dta,dta->ta", tables, tables) / DRAWS)
        of_leaving = {name: values.std(axis=0) for name, values in leave.items()}
        found.append(
            term_table(layout.reward(deviation, of_leaving, deviation[0]))["coefficient"].to_numpy(copy=True)
        )
        of_means = tables[:, layout.features].mean(axis=2).std(axis=0)
        found[-1][: len(of_means)] = of_means / list(layout.units.values())
    terms["standard_error"] = np.concatenate(found)
    entries = terms[terms["term"] == "entry"]
    for name in RETURN_TERMS * layout.returns:
        row = layout.rows[name].start
        own = np.tile([estimate.table[row], errors.tables[:, row].std(axis=0)], layout.intents)
        terms = pd.concat([terms, entries.assign(term=name, coefficient=own[0], standard_error=own[1])])
    return terms[terms["standard_error"] != 0].reset_index(drop=True)
