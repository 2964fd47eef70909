"""The tables of effects and segments, which every pooled fit writes in the same form (docs/files.md)."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray
from revealed.core.intervals import tails

CLEAR_GAIN = 1.645
"""One more segment must raise the held-out evidence by this many standard errors: a one-sided test at 5%."""
LEAST_GAIN = 0.02
"""And by this many nats a person, so that a large log is not split over a trifle."""


def intervals(draws: FloatArray, interval: float, /, **axes: Sequence[object]) -> pd.DataFrame:
    """Return the median and the ``interval`` of ``draws`` [draw, ...], with a column for each of the ``axes``."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    bounds = np.quantile(draws.reshape(len(draws), -1), [0.5, *tails(interval)], axis=0)
    return pd.DataFrame(bounds.T, index, ["estimate", "lower", "upper"]).reset_index()


def effects_table(
    label: str, levels: Sequence[str], parameters: Sequence[str], draws: FloatArray, interval: float
) -> pd.DataFrame:
    """Return ``effects.csv``, from each level's typical values [draw, level, parameter].

    ``level`` is categorical, and its first category is the one that the others are compared with.
    """
    table = intervals(
        draws[:, 1:] - draws[:, :1], interval, label=[label], level=levels[1:], parameter=parameters
    )
    return table.astype({"level": pd.CategoricalDtype(list(levels))})


def segments_table(people: pd.Index, chances: FloatArray) -> pd.DataFrame:
    """Return ``segments.csv``, from each person's chance of belonging [person, segment]. Segments count from 1."""
    count = chances.shape[1]
    person = pd.Categorical.from_codes(np.arange(len(people)).repeat(count), people)
    segment = np.tile(np.arange(1, count + 1), len(people))
    return pd.DataFrame({"person": person, "segment": segment, "chance": chances.ravel()})


def profiles_table(
    parameters: Sequence[str], shares: FloatArray, draws: FloatArray, interval: float
) -> pd.DataFrame:
    """Describe segments, from their shares [draw, segment] and typical values [draw, segment, parameter].

    The columns are ``segment, share, parameter``, the typical value's ``estimate, lower, upper``, and its
    ``difference`` from the mean over everyone, with ``difference_lower`` and ``difference_upper``.
    """
    axes = {"segment": range(1, shares.shape[1] + 1), "parameter": parameters}
    table = intervals(draws, interval, **axes)
    gaps = intervals(draws - np.einsum("ds,dsp->dp", shares, draws)[:, None], interval, **axes)
    table.insert(1, "share", shares.mean(axis=0).repeat(len(parameters)))
    return table.assign(
        difference=gaps["estimate"], difference_lower=gaps["lower"], difference_upper=gaps["upper"]
    )


def choose_segments(held_out_evidence: Callable[[int], FloatArray], most: int = 8) -> int:
    """Add segments for as long as one more clearly predicts held-out people better.

    ``held_out_evidence(segments)`` gives the log probability of each held-out person's choices.
    """
    segments, evidence = 1, held_out_evidence(1)
    while segments < most:
        gains = (richer := held_out_evidence(segments + 1)) - evidence
        if gains.mean() <= max(LEAST_GAIN, CLEAR_GAIN * gains.std(ddof=1) / np.sqrt(len(gains))):
            break
        segments, evidence = segments + 1, richer
    return segments
