"""Bounds from Monte Carlo error, which a right answer exceeds about once in 10,000 seeds."""

from scipy import stats

RARE = 1e-4
Z = 4


def most_successes(trials, rate):
    return stats.binom.isf(RARE, trials, rate)


def margin(trials, rate):
    """How far a share of ``trials`` can lie from ``rate``."""
    return Z * (rate * (1 - rate) / trials) ** 0.5


def null_auroc_margin(people):
    """The same for a cross-validated AUROC of two equal classes: twice Mann and Whitney's variance."""
    return Z * (2 / (3 * people)) ** 0.5
