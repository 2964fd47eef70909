"""Whether the earlier half of a person's sessions resembles their own later half more than other people's.

People with more data have less noisy halves, which makes their two halves alike whatever their tastes. Squared
distances, a studentised test and matching by direction keep that from passing for consistency. The test also
removes from both halves whatever some nuisances explain, such as the amount of data and a shopper's decisiveness.
"""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics.pairwise import cosine_similarity

from revealed.core.arrays import FloatArray
from revealed.experiments.auroc import LEVEL
from revealed.experiments.identity.estimates import normal_scores, regressing_out
from revealed.experiments.identity.permutation import permutation_test
from revealed.experiments.identity.settings import PermutationSettings

LINEUP = 1000
"""A half is matched among at most this many people, so that time grows in step with the log."""


def compare_halves(
    early: FloatArray,
    late: FloatArray,
    nuisances: pd.DataFrame,
    settings: PermutationSettings,
    name: str = "",
) -> dict[str, float]:
    """Compare two fits [person, parameter] of the same people. ``nuisances`` is indexed [person, nuisance].

    Returns:
        ``within`` and ``between``: the root mean square distance from an earlier half to the person's own later half,
        and to everybody else's. ``p_value``, for halves being more alike than the nuisances explain. ``matched``: the
        share of earlier halves that are most like their own later half, with Jeffreys' interval; ties share the
        credit. ``discriminability``: how often the own half is more alike than a stranger's.
    """
    people, rng = len(early), np.random.default_rng([settings.seed, 3])
    first, second = early - early.mean(axis=0), late - late.mean(axis=0)
    within = ((early - late) ** 2).sum(axis=1).mean()
    # Over all pairs the centred halves' products cancel, so the mean over other people needs no pairs listed.
    between = within + 2 * (first * second).sum() / (people - 1)

    lineups = np.array_split(rng.permutation(people), -(-people // LINEUP))
    matched, ahead = np.hstack([_match(first[rows], second[rows]) for rows in lineups]).mean(axis=1)
    lower, upper = stats.beta.interval(LEVEL, people * matched + 0.5, people * (1 - matched) + 0.5)

    residuals = regressing_out(normal_scores(nuisances))
    own, others = residuals(first), residuals(second)

    def closeness(partners: FloatArray) -> FloatArray:
        """Shuffled residuals [..., person, parameter] are regressed again, as in Freedman and Lane's test."""
        products = np.vecdot(own, residuals(partners))
        return np.asarray(products.sum(axis=-1) / (np.linalg.norm(products, axis=-1) + 1e-10))

    p_value, _ = permutation_test(
        lambda orders: closeness(others.take(orders, axis=0)),
        np.arange(people),
        closeness(others),
        settings,
        (people, 4 * early.shape[1]),
        name,
    )
    return {
        "within": np.sqrt(within),
        "between": np.sqrt(max(between, 0)),
        "p_value": p_value,
        "matched": matched,
        "matched_lower": min(lower, matched),
        "matched_upper": max(upper, matched),
        "matched_chance": len(lineups) / people,
        "discriminability": ahead,
    }


def _match(first: FloatArray, second: FloatArray) -> list[FloatArray]:
    """Return whether the cosine of centred halves matches each person rightly, and the share of others beaten."""
    likeness = cosine_similarity(first, second)
    own = likeness.diagonal()[:, None]
    better, as_good = (likeness > own + 1e-6).sum(axis=1), (likeness >= own - 1e-6).sum(axis=1)
    return [(better == 0) / as_good, 1 - (better + as_good - 1) / 2 / (len(first) - 1)]
