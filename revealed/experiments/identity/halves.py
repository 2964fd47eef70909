"""Whether the earlier half of a person's sessions resembles their own later half more than other people's.

People with more data have less noisy halves, which makes their two halves alike whatever their tastes. Squared
distances, a studentised test and matching by direction keep that from passing for consistency. The test also
removes from both halves whatever some nuisances explain, such as the amount of data and a shopper's decisiveness.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy import stats
from sklearn.metrics.pairwise import cosine_similarity

from revealed.core.arrays import FloatArray
from revealed.experiments.identity.auroc import LEVEL
from revealed.experiments.identity.estimates import normal_scores, residuals, spline_basis
from revealed.experiments.identity.permutation import default_permutations, permutation_test, shuffles
from revealed.experiments.identity.settings import PermutationSettings

LINEUP = 1000
"""A half is matched among at most this many people, so that time grows in step with the log."""


def compare_halves(
    early: FloatArray,
    late: FloatArray,
    nuisances: Iterable[FloatArray],
    settings: PermutationSettings,
    name: str = "",
) -> dict[str, float]:
    """Compare two fits [person, parameter] of the same people. Each of ``nuisances`` is indexed [person].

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
    hits, ahead = np.sum([_match(first[rows], second[rows]) for rows in lineups], axis=0)
    lower, upper = stats.beta.interval(LEVEL, hits + 0.5, people - hits + 0.5)

    basis = spline_basis(map(normal_scores, nuisances), people)
    own, others = residuals(first, basis), residuals(second, basis)

    def closeness(partners: FloatArray) -> FloatArray:
        """Shuffled residuals [..., person, parameter] are regressed again, as in Freedman and Lane's test."""
        products = np.einsum("pk,...pk->...p", own, residuals(partners, basis))
        return np.asarray(products.sum(axis=-1) / (np.linalg.norm(products, axis=-1) + 1e-10))

    p_value, _ = permutation_test(
        lambda count: closeness(others.take(shuffles(people, count, rng), axis=0)),
        closeness(others),
        default_permutations(people) if settings.permutations is None else settings.permutations,
        4 * others.size,
        partial(settings.progress, f"Testing {name}"),
    )
    return {
        "within": np.sqrt(within),
        "between": np.sqrt(max(between, 0)),
        "p_value": p_value,
        "matched": hits / people,
        "matched_lower": min(lower, hits / people),
        "matched_upper": max(upper, hits / people),
        "matched_chance": len(lineups) / people,
        "discriminability": ahead / people,
    }


def _match(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return the people matched rightly by the cosine of centred halves, and their summed shares of others beaten."""
    likeness = cosine_similarity(first, second)
    own = likeness.diagonal()[:, None]
    better, as_good = (likeness > own + 1e-6).sum(axis=1), (likeness >= own - 1e-6).sum(axis=1)
    return ((better == 0) / as_good).sum(), (1 - (better + as_good - 1) / 2 / (len(first) - 1)).sum()
