"""Finding latent kinds of people: where their chains start, and how many kinds there are."""

from dataclasses import replace

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress
from revealed.irl.comparison import choose_count
from revealed.irl.inference.convergence import Run
from revealed.irl.inference.evidence import Evidence, evidence_under
from revealed.irl.inference.quadratic import first_approximation
from revealed.irl.inference.sampler import JointSampler
from revealed.irl.inference.target import Target
from revealed.logs.events import counted

LEAST_SEGMENT = 4
"""A log needs this many people for each segment."""
FOLDS = 3
_REACH = 1.75
"""Positions are cut at so many standard deviations, or a few odd people would get a cluster of their own."""
_LEAST_LEFT = 0.1
"""Of a parameter's variance, within the clusters."""


def check_segments(segments: int | str, people: int) -> None:
    if isinstance(segments, int) and segments > max(people // LEAST_SEGMENT, 1):
        raise ValueError(
            f"{segments} segments need at least {segments * LEAST_SEGMENT} people, and the log has {people:,}."
        )


def split(target: Target, whole: Run, segments: int, rng: np.random.Generator) -> tuple[Target, FloatArray]:
    """Return ``target`` with this many segments, and hyperparameters to start from: k-means on a fit with one."""
    from sklearn.cluster import KMeans  # slow to import

    one = target.population
    population = one.changed(segments=segments)
    vector, positions = whole.draws.mean.vector, whole.draws.positions.mean(axis=(0, 1), dtype=float)
    mean, whiten = one.moments(vector)
    scale = np.linalg.norm(np.linalg.inv(whiten[target.levels]), axis=2)
    standard = np.clip((positions - mean[target.levels]) / scale, -_REACH, _REACH)
    clusters = KMeans(segments, n_init=10, random_state=int(rng.integers(2**31))).fit(standard)
    largest_first = np.argsort(-np.bincount(clusters.labels_, minlength=segments), kind="stable")
    steps = clusters.cluster_centers_[largest_first] * scale.mean(axis=0)
    start = np.append(vector[one.locations] + steps, vector[one.locations.stop :])
    # The clusters account for part of the variance. Were it left in the spreads, they would overlap and merge.
    left = np.maximum(1 - (clusters.cluster_centers_[clusters.labels_] ** 2).mean(axis=0), _LEAST_LEFT)
    start[population.log_spreads] = np.log(scale[0] ** 2 * left)[one.weights :] / 2
    start[population.regressions] = 0
    return replace(target, population=population), start


def count_segments(target: Target, rng: np.random.Generator, progress: Progress) -> int:
    """Choose the number of segments by the evidence for each person under brief fits of the others."""
    most = min(len(target) * (FOLDS - 1) // FOLDS // LEAST_SEGMENT, 8)
    if most < 2:
        return 1
    fold = rng.permutation(len(target)) % FOLDS
    parts = [
        [target.take(np.flatnonzero((fold == number) == out)) for out in (False, True)]
        for number in range(FOLDS)
    ]
    wholes = [JointSampler(train, target.population.start, rng).run(brief=True) for train, _ in parts]

    def held_out_evidence(segments: int) -> Evidence:
        evidence: list[Evidence] = []
        for (train, test), whole in zip(parts, wholes, strict=True):
            progress(f"Trying {counted(segments, 'segment')}", len(evidence), FOLDS)
            # One segment gets a second run too, so that it has had as long to settle as its rivals.
            train, start = split(train, whole, segments, rng)
            draws = JointSampler(train, start, rng).run(brief=True).draws
            test = replace(test, population=test.population.changed(segments=segments))
            each = evidence_under(test, first_approximation(test, draws.mean), draws.populations, None, 0)
            evidence.append(Evidence.of(each, left_out=False))
        progress(f"Trying {counted(segments, 'segment')}", FOLDS, FOLDS)
        people, errors = zip(*evidence, strict=True)
        return Evidence(np.concatenate(people), float(np.linalg.norm(errors)))

    return choose_count(held_out_evidence, most)
