"""``fit shopping --test``: predicting each row of a second log from the rows before it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.experiments.shopping.fitting import click_chances
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.held_out import HeldOutLoss, Split, score_predictions
from revealed.logs.continuation import with_history
from revealed.logs.events import KEYS, ShoppingLog, folded
from revealed.logs.reading import Source, read_test_log


@dataclass(frozen=True, eq=False, repr=False)
class ShoppingPredictions:
    """Each page's probability at each row of a test log, given that the session goes on."""

    table: pd.DataFrame
    """The table of ``predictions.csv``: ``person, session, step``, then a column for each page."""
    loss: HeldOutLoss | None
    """None if no session of the test log has a second click."""
    new_pages: dict[str, int]
    """The views of each page that the fit does not have. Its probability is 0, and the loss leaves it out."""

    def __repr__(self) -> str:
        return f"<ShoppingPredictions of {len(self.table):,} rows>" + (
            f"\n{self.loss!r}" if self.loss else ""
        )

    @property
    def losses(self) -> pd.Series:
        """Nats per click, indexed [model]: the fit, then the baselines. Empty if there is no ``loss``."""
        return self.loss.losses if self.loss else pd.Series(dtype=float)

    def summary(self) -> dict[str, Any]:
        return {**(self.loss.summary() if self.loss else {}), "new_pages": self.new_pages}


def predict_shopping(fit: ShoppingFit, test: ShoppingLog | Source, *, seed: int = 0) -> ShoppingPredictions:
    """Predict ``test`` by a result of ``fit_shopping``. A session of the fitted log continues where it stopped.

    To the clicks after it, a view of a new page counts as a view of the fitted log's rarest page.
    """
    origin = fit.checked_origin()
    fitted = origin.log
    test = read_test_log(test, fitted)
    clicks = pd.Index(fitted.pages).get_indexer(test.pages)[test.clicks]
    new = clicks < 0
    clicks[new] = np.bincount(fitted.clicks, minlength=len(fitted.pages)).argmin()
    known = ShoppingLog(test.table.assign(page=pd.Categorical.from_codes(clicks, list(fitted.pages))))
    joined, rows = with_history(known, fitted)
    chances = click_chances(fit, origin, joined, seed)

    scored = rows.copy()
    scored[rows] = ~new
    loss = score_predictions(Split(fitted, joined, scored, "the test log"), {origin.model_name: chances})
    new_pages = {page: int(views) for page, views in test.table["page"][new].value_counts().items() if views}
    values = pd.DataFrame(np.pad(chances[rows], [(0, 0), (0, len(new_pages))]), copy=False)
    values.columns = _column_names([*fitted.pages, *new_pages])
    return ShoppingPredictions(pd.concat([test.table[list(KEYS)], values], axis=1), loss, new_pages)


def _column_names(pages: list[str]) -> list[str]:
    """A page that is named like a key column is written ``page: person``."""
    taken, names = {*KEYS, *map(folded, pages)}, []
    for name in pages:
        if folded(name) in KEYS:
            while folded(name) in taken:
                name = f"page: {name}"
        names.append(name)
    return names
