"""The effects of a formula and the profiles of segments, as the typical person's preferences."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax, stdtrit

from revealed.core.arrays import FloatArray, Singles
from revealed.core.intervals import tails
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.inference.tables import effects_table, profiles_table
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.terms import Errors

RESAMPLES = 200


def label_effects(
    estimate: SiteEstimate,
    errors: Singles,
    uncertainty: Uncertainty,
    people: int,
    rng: np.random.Generator,
    interval: float,
) -> pd.DataFrame:
    """Return ``effects.csv``, from the tables of ``draw_errors``.

    The model gives everyone the same effect. So each interval is the wider of the posterior's and the sandwich's,
    which holds also when people differ in their response, and is widened as Student's t is for this many ``people``.
    """
    layout, rows = estimate.layout, estimate.layout.rows["level"]
    formula = estimate.formula
    centre = estimate.tastes.segment_shares @ estimate.tastes.means - estimate.model.site.page

    def gaps(deviations: FloatArray) -> FloatArray:
        tables = estimate.table[: rows.stop] + deviations
        return formula.effects(
            lambda at: softmax(centre + tables[:, :1] + estimate.effects_at(at, tables), axis=2)
        )

    resampled = [layout.readable(uncertainty.resample(rng))[: rows.stop].copy() for _ in range(RESAMPLES)]
    drawn = errors[:, : rows.stop].astype(float)
    effects = gaps(0 * drawn[:1])
    posterior = gaps(np.concatenate([drawn, -drawn])) - effects
    ratio = gaps(np.array(resampled)).std(axis=0) / np.maximum(posterior.std(axis=0), 1e-300)
    columns = 1 + len(formula.column_terms())
    freedom, upper = max(people - columns, 2), tails(interval)[1]
    widening = np.maximum(ratio, 1) * np.sqrt(1 + columns / freedom) * stdtrit(freedom, upper) / ndtri(upper)
    return effects_table(
        formula.effect_names(), estimate.model.pages, effects + widening * posterior, interval
    )


def segment_profiles(estimate: SiteEstimate, errors: Errors, interval: float) -> pd.DataFrame:
    """Return ``segment_profiles.csv``, from ``draw_errors`` and their opposites."""
    moves, drawn = errors.populations, estimate.typical(errors.tables)
    populations = list(map(estimate.tastes.moved, np.vstack([moves, -moves])))
    typical = estimate.model.usual + np.vstack([drawn, -drawn])
    weights = softmax(typical[:, None] + [each.means for each in populations], axis=2)
    return profiles_table(
        estimate.model.pages, np.array([each.segment_shares for each in populations]), weights, interval
    )
