"""The typical size of each feature, where people go (docs/planning.md, "Estimators")."""

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, FloatArray
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.reach import steps_from

OUTLYING = 3.0
"""A value is left out of a scale if it is more than this many times the 90th percentile."""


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
