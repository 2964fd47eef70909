"""The effects of a label and the profiles of segments, as the typical person's preferences."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax, stdtrit

from revealed.core.arrays import FloatArray
from revealed.irl.inference.labels import Levels
from revealed.irl.inference.marginal.uncertainty import Uncertainty
from revealed.irl.inference.tables import effects_table, profiles_table
from revealed.irl.shopping.browsing.estimate import SiteEstimate
from revealed.irl.shopping.browsing.terms import Errors

RESAMPLES = 200


def label_effects(
    estimate: SiteEstimate,
    levels: Levels,
    errors: Errors,
    uncertainty: Uncertainty,
    people: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return ``effects.csv``.

    The model gives everyone the same effect. So each interval is the wider of the posterior's and the sandwich's,
    which holds also when people differ in their response, and is widened as Student's t is for this many ``people``.
    """
    layout, rows = estimate.layout, estimate.layout.rows["level"]
    centre = estimate.model.usual[:-1] + estimate.tastes.segment_shares @ estimate.tastes.means

    def gaps(deviations: FloatArray) -> FloatArray:
        weights = softmax(centre + deviations[:, :1] + deviations[:, rows], axis=2)
        return np.asarray(weights - weights[:, :1])

    resampled = [
        layout.readable(uncertainty.resample(rng).totals())[: rows.stop].copy() for _ in range(RESAMPLES)
    ]
    drawn = errors.tables[:, : rows.stop].astype(float)
    effects = gaps(0 * drawn[:1])
    posterior = gaps(np.concatenate([drawn, -drawn])) - effects
    ratio = gaps(np.array(resampled)).std(axis=0) / np.maximum(posterior.std(axis=0), 1e-300)
    freedom = max(people - len(levels.names), 2)
    widening = (
        np.maximum(ratio, 1) * np.sqrt(1 + len(levels.names) / freedom) * stdtrit(freedom, 0.95) / ndtri(0.95)
    )
    return effects_table(levels.label, levels.names, estimate.model.pages, effects + widening * posterior)


def segment_profiles(estimate: SiteEstimate, errors: Errors) -> pd.DataFrame:
    """Return ``segment_profiles.csv``."""
    tastes = estimate.tastes
    typical, moves = (
        np.vstack([each, -each]) for each in (errors.tables[:, 0].astype(float), errors.populations)
    )
    populations = [replace(tastes, free=free) for free in tastes.free + moves]
    weights = softmax((estimate.table[0] + typical)[:, None] + [each.means for each in populations], axis=2)
    return profiles_table(
        estimate.model.pages, np.array([each.segment_shares for each in populations]), weights
    )
