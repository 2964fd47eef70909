"""Recovering people's mean preferences when their tastes vary between sessions.

Run as ``python -m benchmarks.browsing_drift [COHORTS [FIRST_SEED [CASE ...]]]`` (docs/results/browsing.md).
"""

import sys
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import revealed
from revealed.agents.shopping.browsing import browse
from revealed.envs.shopping.browsing import example_site

PAGES = tuple("abcdef")


class Case(NamedTuple):
    """Log tastes are normal: about 0 between pages, about those between people, and about theirs between sessions."""

    sessions: int = 4
    clicks: int = 20
    site: bool = True
    """If not, clicks are independent."""
    drift: float = 0.8
    correlation: float = 0.0
    """Of a person's tastes for the first three pages, and for the last three."""
    people: int = 100


CASES = {
    "independent": Case(site=False),
    "independent-8x20": Case(8, site=False),
    "independent-3x60": Case(3, 60, site=False),
    "site": Case(),
    "site-8x20": Case(8),
    "site-3x60": Case(3, 60),
    "site-100x5": Case(100, 5, people=20),
    "slight": Case(drift=0.3),
    "steady-independent": Case(site=False, drift=0),
    "steady": Case(drift=0),
    "correlated": Case(drift=0, correlation=0.8),
}


def one_cohort(case: Case, seed: int) -> dict[str, float]:
    rng, shape = np.random.default_rng(seed), (case.people, len(PAGES))
    shared = rng.normal(size=(case.people, 2)).repeat(3, axis=1)
    own = np.sqrt(case.correlation) * shared + np.sqrt(1 - case.correlation) * rng.normal(size=shape)
    tastes, person = rng.normal(0, 0.5, len(PAGES)) + 0.6 * own, np.arange(case.people).repeat(case.sessions)
    weights = softmax(tastes[person] + rng.normal(0, case.drift, (len(person), len(PAGES))), axis=1)
    site = replace(example_site(PAGES, case.clicks, rng), leave={})
    played = browse(
        site if case.site else revealed.BrowsingReward(pages=PAGES),
        weights,
        np.full(len(person), case.clicks),
        rng,
    )
    log, start = revealed.ShoppingLog.from_arrays(PAGES, *played[:2], person), time.process_time()
    fit = revealed.fit_shopping(log, reward="browsing", seed=seed)
    found = {"seconds": time.process_time() - start, "converged": fit.converged}
    found["session spread"] = fit.summary().get("session_spread", np.nan)
    shares = log.visits() / (case.sessions * case.clicks)
    truth = weights.reshape(case.people, -1, len(PAGES)).mean(axis=1)
    found["L1"] = np.abs(fit.weights.to_numpy() - truth).sum(axis=1).mean()
    found["shares"] = np.abs(shares - truth).sum(axis=1).mean()
    return found | {"held": ((fit.lower <= truth) & (truth <= fit.upper)).to_numpy().mean()}


def main(cohorts: str = "10", first: str = "1000", *names: str) -> None:
    rows = {}
    for name in names or CASES:
        found = pd.DataFrame([one_cohort(CASES[name], int(first) + each) for each in range(int(cohorts))])
        rows[name] = {
            **found.mean(),
            "least held": found["held"].min(),
            "worst ratio": (found["L1"] / found["shares"]).max(),
        }
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
