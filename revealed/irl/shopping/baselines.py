"""The trivial estimates of the weights that every score stands beside."""

import pandas as pd

from revealed.irl.shopping.fit import per_person
from revealed.logs.events import ShoppingLog

SHARES, UNIFORM = "visit shares", "uniform guess"


def visit_shares(log: ShoppingLog) -> pd.DataFrame:
    """Return each page's share of each person's clicks, indexed [person, page]."""
    visits = log.visits()
    return per_person(log, visits / visits.sum(axis=1, keepdims=True))


def trivial_estimates(log: ShoppingLog) -> dict[str, pd.DataFrame]:
    """Return by name the visit shares and equal weights, each indexed [person, page]."""
    shares = visit_shares(log)
    return {SHARES: shares, UNIFORM: 0 * shares + 1 / len(log.pages)}
