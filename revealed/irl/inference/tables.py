"""The tables of effects and segments, which every pooled fit writes in the same form (docs/files.md)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from revealed.core.arrays import FloatArray
from revealed.core.intervals import tails


def intervals(draws: FloatArray, interval: float, /, **axes: Sequence[object]) -> pd.DataFrame:
    """Return the median and the ``interval`` of ``draws`` [draw, ...], with a column for each of the ``axes``."""
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    bounds = np.quantile(draws.reshape(len(draws), -1), [0.5, *tails(interval)], axis=0)
    return pd.DataFrame(bounds.T, index, ["estimate", "lower", "upper"]).reset_index()


def joint_intervals(draws: FloatArray, interval: float, /, **axes: Sequence[object]) -> pd.DataFrame:
    """Return ``intervals``, with ``simultaneous_lower`` and ``simultaneous_upper``, which all hold at once.

    That is the max-t, or sup-t, band. Each side has its own standard deviation, since draws may be skewed.
    """
    table = intervals(draws, interval, **axes)
    median = table["estimate"].to_numpy()
    gaps = draws.reshape(len(draws), -1) - median
    below, above = np.sqrt(2 * np.square([gaps.clip(max=0), gaps.clip(0)]).mean(axis=1)).clip(1e-12)
    critical = np.quantile(np.maximum(-gaps / below, gaps / above).max(axis=1), interval)
    return table.assign(
        simultaneous_lower=np.minimum(median - critical * below, table["lower"]),
        simultaneous_upper=np.maximum(median + critical * above, table["upper"]),
    )


def effects_table(
    names: Sequence[tuple[str, ...]], parameters: Sequence[str], draws: FloatArray, interval: float
) -> pd.DataFrame:
    """Return ``effects.csv``, from ``Formula.effect_names`` and the ``draws`` [draw, effect, parameter].

    ``level`` is categorical, and its first category is the first term's reference.
    """
    table = joint_intervals(draws, interval, effect=range(len(names)), parameter=parameters)
    label, level, reference = np.array(names, dtype=object)[table.pop("effect")].T
    table.insert(0, "level", pd.Categorical(level, pd.unique(np.append(reference[0], level))))
    table.insert(0, "label", label)
    return table.assign(reference=reference)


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
    ``difference`` from the mean over everyone, with ``difference_lower`` and ``difference_upper``, and its
    ``simultaneous_lower`` and ``simultaneous_upper``.
    """
    axes = {"segment": range(1, shares.shape[1] + 1), "parameter": parameters}
    table = intervals(draws, interval, **axes)
    gaps = joint_intervals(draws - np.einsum("ds,dsp->dp", shares, draws)[:, None], interval, **axes)
    table.insert(1, "share", shares.mean(axis=0).repeat(len(parameters)))
    gaps = gaps.rename(
        columns={"estimate": "difference", "lower": "difference_lower", "upper": "difference_upper"}
    )
    return table.join(gaps.drop(columns=list(axes)))
