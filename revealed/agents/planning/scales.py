"""The typical size of each feature, where people go (docs/planning.md, "Estimators")."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.planning.mdp import FiniteMDP

OUTLYING = 3.0
"""A value is left out of a scale if it is more than this many times the 90th percentile."""


def steps_from(task: FiniteMDP, states: IntArray, is_open: BoolArray | None = None) -> FloatArray:
    """Return the fewest moves from any of ``states`` to each state, by the choices that are open; ∞ out of reach."""
    moves = slice(None) if is_open is None else is_open[task.move_choice]
    source, target = task.choice_state[task.move_choice][moves], task.move_next[moves]
    links = sparse.csr_matrix((np.ones(len(source)), (source, target)), shape=(task.end + 1,) * 2)
    return np.asarray(dijkstra(links, indices=np.unique(states), unweighted=True, min_only=True)[:-1])


def feature_scales(task: FiniteMDP, made: BoolArray) -> FloatArray:
    """Return each feature's root mean square where it is not 0, over the choices ``made``, without its outliers.

    A feature that none of those has is measured on the nearest moves that do, and one out of reach has 1.
    """
    entries, terms = task.move_features.tocoo(), len(task.terms)
    choice = task.move_choice[entries.row]
    near = made[choice]
    if not np.bincount(entries.col[near], minlength=terms).all():
        steps = steps_from(task, task.choice_state[made])[task.choice_state[choice]] - near
        near = np.isfinite(steps) & (steps == pd.Series(steps).groupby(entries.col).transform("min"))
    sizes, term = pd.Series(np.abs(entries.data[near])), entries.col[near]
    usual = sizes <= OUTLYING * sizes.groupby(term).transform("quantile", 0.9, interpolation="lower")
    squares = (sizes[usual] ** 2).groupby(term[usual]).mean()
    return np.asarray(np.sqrt(squares.reindex(range(terms), fill_value=1.0)))
