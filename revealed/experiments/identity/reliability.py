"""Test-retest reliability across a person's sessions. Arrays are [session, page], a person's sessions together."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.auroc import LEVEL

_TAIL = (1 + LEVEL) / 2
_LONGEST_GAP = 10
_LEAST_PAIRS = 5


def intraclass_correlations(values: FloatArray, sessions: IntArray) -> pd.DataFrame:
    """Return the one-way ICC of each page, then of all pages together, for people with these numbers of ``sessions``.

    ``icc`` is Shrout and Fleiss's ICC(1,1), the reliability of one session, and ``icc_mean`` is their ICC(1,k), that
    of a person's mean. A page that never varies has neither. The interval is the F distribution's,
    stretched to the width of the jackknife's over people, which allows for long tails; a page's is never narrowed.
    """
    people, total, counts = len(sessions), len(values), sessions[:, None]
    groups = pd.DataFrame(values - values.mean(axis=0)).groupby(np.arange(people).repeat(sessions))
    # Each person's part in the two sums of squares, indexed [person, page and then all pages].
    between, within = (
        counts * np.c_[part, part.sum(axis=1)] for part in (groups.mean() ** 2, groups.var(ddof=0))
    )

    def f_ratio(between: FloatArray, within: FloatArray, people: int, total: Any) -> FloatArray:
        return np.asarray(between.clip(1e-24) / (people - 1) / (within.clip(1e-24) / (total - people)))

    ratio = f_ratio(between.sum(axis=0), within.sum(axis=0), people, total)
    # Leaving a person out also moves the mean, so more than their own part goes from the squares between people.
    rest = total - counts
    jackknife = f_ratio(
        between.sum(axis=0) - between * total / rest, within.sum(axis=0) - within, people - 1, rest
    )
    width = 2 * stats.t.ppf(_TAIL, people - 1) * np.log(jackknife).std(axis=0) * (people - 1) ** 0.5
    below, above = stats.f.ppf([_TAIL, 1 - _TAIL], people - 1, total - people)
    stretch = width / np.log(below / above)
    stretch[:-1] = stretch[:-1].clip(1)
    ratios = pd.DataFrame({"icc": ratio, "lower": ratio / below**stretch, "upper": ratio / above**stretch})
    effective_sessions = (total - sessions @ sessions / total) / (people - 1)
    table = ((ratios - 1) / (ratios + effective_sessions - 1)).assign(icc_mean=1 - 1 / ratio)
    varies = np.ptp(values, axis=0) > 1e-12
    table.loc[~np.append(varies, varies.any())] = np.nan
    return table


def correlation_by_gap(values: FloatArray, person: IntArray) -> pd.DataFrame:
    """Return the correlation, over all pages, of a person's sessions that lie 1, 2, … apart. Drift makes it fall."""
    rows = {}
    for gap in range(1, _LONGEST_GAP + 1):
        earlier = np.flatnonzero(person[gap:] == person[:-gap])
        if len(earlier) < _LEAST_PAIRS:
            break
        first, second = (side - side.mean(axis=0) for side in (values[earlier], values[earlier + gap]))
        scale = np.linalg.norm(first) * np.linalg.norm(second)
        rows[gap] = len(earlier), np.vdot(first, second) / scale if scale > 1e-20 else np.nan
    return pd.DataFrame.from_dict(rows, "index", columns=["pairs", "correlation"]).rename_axis("gap")
