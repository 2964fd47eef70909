"""Giving every class the same amount of data (docs/identity.md, "Unequal amounts of data").

Whatever the estimator, its results from little data are noisier, or pooled harder, than those from much, and a
classifier sees that. So the classes with more data lose later sessions and events until all have as much.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy import stats

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.logs.events import EventLog

AMOUNT = "amount of data"
BALANCE_LEVEL = 0.1
"""Amounts are left alone unless a test at this level tells the classes apart. It is lax, since a needless cut costs
little, and a difference that these tests miss is too small for the weights, which show it only dimly, to reveal."""


def amounts(log: EventLog) -> FloatArray:
    """Return the numbers of sessions and of events, indexed [person, 2]."""
    counts = np.diff(log.person_offsets), np.diff(log.offsets[log.person_offsets])
    return np.column_stack(counts).astype(float)


def equal_amounts(log: EventLog, classes: IntArray, seed: int) -> BoolArray:
    """Return the events to keep, so that the people's ``classes`` say nothing about their amounts of data.

    The numbers of sessions are levelled first, then the lengths of sessions, then each person's total. Everybody
    keeps the start of their first session.
    """
    rng, owner = np.random.default_rng([seed, 5]), log.session_person
    counts = _levelled(np.diff(log.person_offsets), classes, rng)
    kept = np.arange(len(owner)) - log.person_offsets[owner] < counts[owner]
    lengths = np.zeros_like(log.lengths)
    lengths[kept] = _levelled(log.lengths[kept], classes[owner[kept]], rng)
    totals = _levelled(np.add.reduceat(lengths, log.person_offsets[:-1]), classes, rng)

    # Each person's events are ranked by their place in the session, so that the longest sessions are cut first.
    places, person = pd.Series(log.positions), owner.repeat(log.lengths)
    ranks = places.where(places < lengths.repeat(log.lengths)).groupby(person).rank(method="first")
    return np.asarray(ranks <= totals[person])


def _levelled(values: IntArray, classes: IntArray, rng: np.random.Generator) -> IntArray:
    """Lower the positive ``values`` until each class's quantiles are the least that any class has."""
    groups, ranks = [np.flatnonzero(classes == code) for code in np.unique(classes)], stats.rankdata(values)
    # Kruskal and Wallis's test of the groups' location, and of their spread.
    if not any(
        np.ptp(scores) > 0 and stats.kruskal(*(scores[group] for group in groups)).pvalue < BALANCE_LEVEL
        for scores in (ranks, np.abs(ranks - ranks.mean()))
    ):
        return values
    quantiles, levelled = [np.sort(values[group]) for group in groups], np.zeros_like(values)
    for group in groups:
        levels = (np.arange(len(group)) + 0.5) / len(group)
        targets = np.min([own[(levels * len(own)).astype(int)] for own in quantiles], axis=0)
        # The largest target first, each goes at random to a value that is no smaller. Dealing them in order would cut
        # shortest the sessions that were about to end, and so favour the exit pages.
        for target, count in Counter(targets[::-1]).items():
            eligible = group[(levelled[group] == 0) & (values[group] >= target)]
            levelled[rng.choice(eligible, count, replace=False)] = target
    return levelled
