"""``goal.csv``: after each row of a log, the chance that its session goes on to the goal."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from revealed.agents.shopping.browsing_model import history_of
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.intervals import INTERVAL
from revealed.experiments.auroc import pairs_won
from revealed.experiments.goals.analysis import fit_and_goal
from revealed.experiments.goals.traffic import rate_interval
from revealed.irl.shopping.browsing.sessions import Journeys
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import KEYS, ShoppingLog
from revealed.logs.goals import find_goal
from revealed.logs.reading import Source, read_test_log

MODEL, BY_PAGE = "this model", "look-up by current page"
BANDS = (0, 0.01, 0.03, 0.1, 0.3, 0.6, 1)
ANY_CHANCE = "all"
BATCH_CELLS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class GoalPredictions:
    """The chances, and how they fared on the rows before each session's first conversion."""

    table: pd.DataFrame
    """The table of ``goal.csv``: ``person, session, step, chance``."""
    scores: pd.DataFrame
    """The ``auroc`` and the ``log_loss`` in nats, indexed [predictor]. The first is NaN if no session converts."""
    calibration: pd.DataFrame
    """The ``rows``, their mean ``predicted`` chance, and the share ``observed`` to convert with its interval from
    ``lower`` to ``upper``. Indexed [band of chances], and last for all rows."""
    sessions: int
    conversions: int

    def __repr__(self) -> str:
        return f"<GoalPredictions of {len(self.table):,} rows>\n{self.scores.round(4).to_string()}"

    def summary(self) -> dict[str, Any]:
        counts = {"sessions": self.sessions, "conversions": self.conversions}
        return counts | {**self.scores.to_dict(), "calibration": self.calibration.reset_index()}


def predict_goal(fit: ShoppingFit, test: ShoppingLog | Source) -> GoalPredictions:
    """Give each row of a second log the chance that its session meets the goal later, from its rows up to that one.

    Args:
        fit: A result of ``fit_shopping(...).with_goal(name)``, or a saved one.
        test: A log, a DataFrame or files. A session of the fitted log continues where it stopped. A page that the
            fit does not have counts as its least reached page, other than the goal.
    """
    fit, goal = fit_and_goal(fit)
    test, pages = read_test_log(test, fit.outline), fit.model.pages
    stand_in = np.where(goal.pages, np.inf, fit.reach[:-1]).argmin()
    known = fit.with_known_pages(test, stand_in)[0]
    clicks, is_page = known.clicks, not goal.terms
    met = goal.pages[clicks] if is_page else find_goal(test, goal.name, required=False).reached
    sessions, sequences = Journeys(pages, clicks, test.lengths, met, is_page), fit.resumed(known).sequences
    (unmet, ahead), chances = sessions.outlook, np.empty(len(test))
    for people in sequences.batches(BATCH_CELLS // len(pages)):
        rows = sequences.events(people)
        states = history_of(sequences.take(people), pages).after(clicks[rows])
        if is_page:  # it may have been viewed in the fitted part of the session
            unmet[rows] = states.counts @ goal.pages == 0
        chances[rows] = goal.chances(states, unmet[rows])

    predictors = {MODEL: chances[unmet], BY_PAGE: goal.by_page[clicks[unmet]]}
    scores = pd.DataFrame({name: _scores(each, ahead[unmet]) for name, each in predictors.items()})
    person = np.repeat(test.session_person, test.lengths)
    return GoalPredictions(
        table=test.table[list(KEYS)].assign(chance=chances),
        scores=scores.T.rename_axis("predictor"),
        calibration=calibration_table(chances[unmet], ahead[unmet], person[unmet], fit.interval),
        sessions=len(test.lengths),
        conversions=int(sessions.converts.sum()),
    )


def calibration_table(
    chances: FloatArray, happened: BoolArray, person: IntArray, interval: float = INTERVAL
) -> pd.DataFrame:
    """Return ``GoalPredictions.calibration``. Its intervals allow for a ``person``'s rows being alike."""
    band = np.searchsorted(BANDS[1:-1], chances)
    bands = {f"{low:.0%} to {high:.0%}": band == number for number, (low, high) in enumerate(pairwise(BANDS))}
    table = {
        name: (
            rows.sum(),
            chances[rows].mean(),
            happened[rows].mean(),
            *rate_interval(happened, person, rows.astype(float), interval)[:2],
        )
        for name, rows in (bands | {ANY_CHANCE: band >= 0}).items()
        if rows.any()
    }
    columns = ["rows", "predicted", "observed", "lower", "upper"]
    return pd.DataFrame.from_dict(table, "index", columns=columns).rename_axis("chance")


def _scores(chances: FloatArray, happened: BoolArray) -> dict[str, float]:
    won, pairs = pairs_won(chances, *np.array([happened, ~happened], float)).sum(axis=1)
    loss = -(xlogy(happened, chances) + xlogy(~happened, 1 - chances)).sum()
    return {
        "auroc": won / (pairs or np.nan),
        "log_loss": loss / (len(chances) or np.nan),
    }
