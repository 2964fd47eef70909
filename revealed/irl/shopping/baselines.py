"""The trivial estimates of the weights that every score stands beside."""

import numpy as np
import pandas as pd

from revealed.irl.shopping.fit import per_person
from revealed.logs.events import ShoppingLog


def visit_shares(log: ShoppingLog) -> pd.DataFrame:
    """Return each page's share of each person's clicks, indexed [person, page]."""
    visits = log.visits()
    return per_person(log, visits / visits.sum(axis=1, keepdims=True))


def uniform_guess(log: ShoppingLog) -> pd.DataFrame:
    """Return equal weights, indexed [person, page]."""
    return per_person(log, np.full((len(log.people), len(log.pages)), 1 / len(log.pages)))
