"""From a fit of one population to a mixture of segments."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from revealed.core.progress import Progress
from revealed.irl.inference.marginal.mode import Marginal, Outcome

STARTS = 10
"""Of k-means, whose best one starts the mixture."""


def split(
    single: Marginal, segments: int, rng: np.random.Generator, progress: Progress
) -> tuple[Marginal, Outcome]:
    """Fit ``segments`` to the batches of ``single``, starting from k-means on its people's tastes.

    Segments are numbered from the largest down.
    """
    from sklearn.cluster import KMeans  # slow to import

    single.anchor()
    tastes = np.concatenate([batch.tastes() for batch in single.batches])
    copies = np.concatenate([batch.copies for batch in single.batches])
    if (different := len(np.unique(tastes, axis=0))) < segments:
        raise ValueError(
            f"{segments} segments are too many for {different} people who differ. Ask for fewer."
        )
    clusters = KMeans(segments, n_init=STARTS, random_state=int(rng.integers(2**31))).fit(
        tastes, sample_weight=copies
    )
    shares, means = (
        np.bincount(clusters.labels_, copies, segments).astype(float) + 1,
        clusters.cluster_centers_,
    )

    options = tastes.shape[1]
    table = single.point.table.copy()
    table[0] += means.mean(axis=0)
    start = replace(single.point, table=table, population=single.population.with_segments(shares, means).free)
    typical = single.prior.typical.with_segments(np.ones(segments), np.zeros((segments, options)))
    marginal = Marginal(single.batches, deepcopy(single.widths), start, typical)
    outcome = marginal.solve(progress, warm_up=0)

    found = marginal.population
    order = np.argsort(-found.segment_shares, kind="stable")
    ordered = found.with_segments(found.segment_shares[order], found.means[order])
    marginal.point = replace(marginal.point, population=ordered.free)
    return marginal, outcome
