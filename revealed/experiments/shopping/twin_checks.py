"""What a twin says about its fit: whether it looks like the log, and how well weights can be recovered."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.progress import Progress, silent
from revealed.experiments.goals.traffic import exit_rates, moves
from revealed.experiments.shopping import metrics
from revealed.experiments.shopping.twin import ShoppingTwin, recovery_twin
from revealed.irl.shopping.baselines import trivial_estimates
from revealed.irl.shopping.browsing.sessions import viewed
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import ShoppingLog

COMPARISON_CLICKS = 100_000
RECOVERY_CLICKS = 20_000
FIT, MEAN = "this method", "population mean"
_LENGTH_EDGES = np.array([1, 2, 3, 4, 6, 9, 15, 25, 50, 100, 10**9])
_CLICK_BANDS = {"1": 1, "2 to 4": 4, "5 to 19": 19, "20 to 99": 99, "100 or more": np.inf}


@dataclass(frozen=True, eq=False, repr=False)
class TwinComparison:
    """Shares in the ``real`` log and in its ``twin``, and in ``independent`` clicks, the trivial simulator.

    That one draws pages by their frequencies, and leaves at one rate.
    """

    lengths: pd.DataFrame
    """Of sessions, indexed [band of lengths]."""
    pages: pd.DataFrame
    """Of clicks, indexed [page]."""
    transitions: pd.DataFrame
    """Of pairs of clicks in a row, indexed [(source, page)]."""
    reach: pd.DataFrame
    """The log's ``sessions`` that view each page, and their share in it and in the twin, indexed [page]."""
    exits: pd.DataFrame
    """The share of each page's views that end a session, indexed [page]."""
    interval: float
    """The level at which the log's own noise is drawn."""

    def __repr__(self) -> str:
        return str(self.distances.round(3).to_string())

    @property
    def distances(self) -> pd.DataFrame:
        """The total variation from the real log: 0 if the same, 1 if they have nothing in common."""
        shares = {"session lengths": self.lengths, "page shares": self.pages, "transitions": self.transitions}
        gaps = {name: table.sub(table["real"], axis=0).abs().sum() / 2 for name, table in shares.items()}
        return pd.DataFrame(gaps).T.drop(columns="real")


@dataclass(frozen=True, eq=False, repr=False)
class TwinRecovery:
    """How well the estimator recovers the weights of simulated people like the log's, if its model is right."""

    people: int
    table: pd.DataFrame
    """The mean ``l1`` error, and the ``correlation`` across people averaged over pages, indexed [estimate]."""
    by_clicks: pd.DataFrame
    """The L1 error of each estimate, and the number of people, indexed [a person's clicks]."""
    coverage: float

    def __repr__(self) -> str:
        return str(self.table.round(3).to_string())

    def summary(self) -> dict[str, Any]:
        return {"people": self.people, **self.table.to_dict(), "coverage": self.coverage}


def compare_twin(twin: ShoppingTwin, log: ShoppingLog, *, seed: int = 0) -> TwinComparison:
    """Compare ``log``, less its crawlers, with a simulation of ``twin`` that is large enough for its rare pages.

    Args:
        twin: A result of ``make_twin``.
        log: The fitted log, or another with the same pages.
        seed: Of the simulation.
    """
    log, index = without_crawlers(log.with_pages(twin.task.pages)), pd.Index(twin.task.pages, name="page")
    survey = twin.simulator(seed).survey if twin.site and not twin.bypassed else None
    simulated = survey or twin.simulate(twin.people_for(COMPARISON_CLICKS), seed=seed).log
    logs: dict[str, Any] = {"real": log, "twin": simulated}
    moved = {name: moves(each) for name, each in logs.items()}

    def shares(counts: dict[str, Any], rows: pd.Index) -> pd.DataFrame:
        table = pd.DataFrame(counts, rows)
        return table / table.sum().clip(lower=1)

    bands = [f"{a}" if b == a + 1 else f"{a}–{b - 1}" for a, b in pairwise(_LENGTH_EDGES[:-1])]
    lengths = shares(
        {name: np.histogram(each.lengths, _LENGTH_EDGES)[0] for name, each in logs.items()},
        pd.Index([*bands, f"{_LENGTH_EDGES[-2]}+"], name="clicks"),
    )
    pages = shares({name: each[:-1].sum(axis=1) for name, each in moved.items()}, index)
    transitions = shares(
        {name: each[:-1, :-1].ravel() for name, each in moved.items()},
        pd.MultiIndex.from_product([index, index], names=["source", "page"]),
    )
    lengths["independent"] = -np.diff((1 - 1 / log.lengths.mean()) ** (_LENGTH_EDGES - 1))
    pages["independent"] = pages["real"]
    transitions["independent"] = np.outer(pages["real"], pages["real"]).ravel() * transitions["real"].sum()

    reach = pd.DataFrame({name: viewed(each).mean(axis=0) for name, each in logs.items()}, index)
    reach.insert(0, "sessions", (reach["real"] * len(log.lengths)).round().astype(int))
    if survey:
        reach["twin"] = survey.reach
    exits = pd.DataFrame({name: exit_rates(each) for name, each in moved.items()}, index)
    return TwinComparison(lengths, pages, transitions, reach, exits, twin.fit.interval)


def check_recovery(fit: ShoppingFit, *, seed: int = 0, progress: Progress = silent) -> TwinRecovery:
    """Fit the twin of ``fit`` in the same way, on sessions of the log's lengths, and score the weights.

    The twin has as many people as the log, up to about 20,000 clicks.
    """
    stage = "Checking recovery on the twin"
    progress(stage, 0, 1)
    twin = recovery_twin(fit, seed)
    cohort = twin.simulate(min(len(twin.usual), twin.people_for(RECOVERY_CLICKS)), seed=seed)
    again: Any = fit.refit(cohort.log, brief=True, seed=seed)
    truth = cohort.weights
    estimates = {FIT: again.weights, MEAN: 0 * truth + again.weights.mean(), **trivial_estimates(cohort.log)}
    errors = pd.DataFrame({name: metrics.l1_errors(truth, weights) for name, weights in estimates.items()})
    table = pd.DataFrame(
        {"l1": errors.mean(), "correlation": metrics.page_correlations(truth, estimates).mean()}
    )
    bands = pd.cut(cohort.log.visits().sum(axis=1), [0, *_CLICK_BANDS.values()], labels=list(_CLICK_BANDS))
    grouped = errors.groupby(bands, observed=True)
    by_clicks = grouped.mean().assign(people=grouped.size()).rename_axis("clicks")
    progress(stage, 1, 1)
    return TwinRecovery(len(truth), table.rename_axis("estimate"), by_clicks, metrics.coverage(truth, again))
