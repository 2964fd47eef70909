"""What every shopping estimator returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from revealed.agents.shopping import shoppers
from revealed.core.arrays import BoolArray, FloatArray
from revealed.core.storable import storable
from revealed.envs.shopping.task import ShoppingTask
from revealed.irl.baselines import chosen
from revealed.irl.comparison import Comparison
from revealed.irl.fit import Fit
from revealed.irl.predictions import Predictions, by_row
from revealed.irl.shopping.markov import ClickCounts
from revealed.logs.events import ShoppingLog
from revealed.logs.sequences import matching_sessions

if TYPE_CHECKING:
    from revealed.irl.inference import Posterior
    from revealed.irl.shopping.softmax_choices import SoftmaxChoices


@storable()
class Tie(NamedTuple):
    """Accounts that predict as well as the fitted one, and the hull of their intervals [person, page]."""

    names: list[str]
    lower: pd.DataFrame
    upper: pd.DataFrame


@storable(without=("held_out",), also=("baselines", "softmax_choices"))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingFit(Fit):
    """Each person's weights, indexed [person, page] and summing to 1, with bounds where known."""

    event = "click"
    reward: ClassVar[str] = "satiation"

    weights: pd.DataFrame
    lower: pd.DataFrame | None = None
    upper: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    segments: pd.DataFrame | None = None
    segment_profiles: pd.DataFrame | None = None
    posterior: "Posterior | None" = None
    reason: str = "as asked"
    """Why this reward."""
    held_out: Comparison | None = None
    """The comparison by which the reward was chosen, if it was."""
    tie: Tie | None = None
    """What the log cannot tell from this fit. ``lower`` and ``upper`` cover it too."""

    def __post_init__(self) -> None:
        if self.tie and self.lower is not None and self.upper is not None:
            vars(self).update(
                lower=np.minimum(self.lower, self.tie.lower), upper=np.maximum(self.upper, self.tie.upper)
            )

    def covering(self, other: "ShoppingFit", name: str) -> Self:
        """Return this fit, with intervals that also hold under the ``other`` account."""
        assert other.lower is not None
        assert other.upper is not None
        names, lower, upper = self.tie or Tie([], other.lower, other.upper)
        hull: Any = np.minimum(lower, other.lower), np.maximum(upper, other.upper)
        return replace(self, tie=Tie([*names, name], *hull))

    def cautions(self) -> list[str]:
        if not self.tie:
            return super().cautions()
        tie = (
            f"The log cannot tell this account from {' or '.join(self.tie.names)}. Each person's interval covers them "
            "all, and the rest of this report holds only if this one is right."
        )
        return [tie, *super().cautions()]

    @property
    def name(self) -> str:
        return f"the {self.reward} reward"

    @property
    def label(self) -> str:
        return self.reward if self.method == "bayes" else self.method

    @property
    def shopper(self) -> shoppers.ShoppingModel:
        """How the fitted people choose, where no site says."""
        return shoppers.softmax

    @property
    def remedy(self) -> str:
        return "" if self.reward == "browsing" else "Try --reward browsing."

    @property
    def estimates(self) -> pd.DataFrame:
        return self.weights

    @property
    def overview(self) -> pd.DataFrame:
        return super().overview.set_index(self.weights.columns.name or "index")

    @property
    def people_ids(self) -> pd.Index:
        return self.weights.index

    @property
    def task(self) -> ShoppingTask:
        """The pages, and M."""
        return self.origin.world or ShoppingTask(tuple(self.weights.columns))

    @property
    def rewards(self) -> pd.DataFrame:
        """The table of ``rewards.csv``: ``person, page, weight, lower, upper``."""
        return self.long_table("weight")

    def tables(self) -> dict[str, Any]:
        return {"rewards.csv": self.rewards}

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "reward": self.reward,
            "reward_reason": self.reason,
            "tied_with": self.tie.names if self.tie else [],
        }

    def settled(self) -> dict[str, Any]:
        return {"reward": self.reward, "goal": None}

    def probabilities(self, log: ShoppingLog) -> FloatArray:
        """Return p(page | earlier clicks, the session goes on), indexed [event, page].

        ``log`` has this fit's pages. For a method with no choice model, it is a softmax on the weights.
        """
        people = self.people_ids.get_indexer(log.people)
        continued = matching_sessions(log, self.outline).continued
        return self.softmax_choices.probabilities(log, people, continued)

    def new_people(
        self, count: int, rng: np.random.Generator, draw: int | None = None
    ) -> tuple[FloatArray, pd.DataFrame]:
        """Return the weights [person, page] of new people from the fitted population, and their other parameters.

        With ``draw``, they come from that one plausible population. A method with no population resamples its
        estimates, and a draw is then a bootstrap sample of them.
        """
        positions = self.softmax_choices.positions[:-1]
        if draw is not None:
            positions = np.random.default_rng(draw).choice(positions, len(positions))
        return self.softmax_choices.model.people(rng.choice(positions, count))

    def in_sessions(self, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the weights in new sessions of people whose lasting ones are ``weights`` [session, page]."""
        return weights

    @cached_property
    def softmax_choices(self) -> "SoftmaxChoices":
        """The choice model that stands in for a method that has none."""
        from revealed.irl.shopping.softmax_choices import calibrate  # loads numba

        return calibrate(self.weights, self.log, self.task)

    @cached_property
    def baselines(self) -> ClickCounts:
        return ClickCounts.of(self.log)

    def with_known_pages(self, log: ShoppingLog, stand_in: Any = None) -> tuple[ShoppingLog, BoolArray]:
        """Return ``log`` on this fit's pages, and mark the rows of any other.

        Those count as the page numbered ``stand_in``, or else as the rarest.
        """
        pages = list(self.weights.columns)
        clicks = pd.Index(pages).get_indexer(log.pages)[log.clicks]
        new = clicks < 0
        clicks[new] = self.baselines.views.argmin() if stand_in is None else stand_in
        return replace(log, table=log.table.assign(page=pd.Categorical.from_codes(clicks, pages))), new

    def forecast(self, log: ShoppingLog) -> Predictions:
        """Predict each click, given that the session goes on. A session's first click is not scored.

        A page that the fit does not have gets the probability 0, and its rows are not scored. To the clicks after
        it, it counts as the fitted log's rarest page.
        """
        known, new = self.with_known_pages(log)
        pages, clicks = known.pages, known.clicks
        probabilities, continued = self.probabilities(known), matching_sessions(known, self.outline).continued
        chances = self.baselines.chances(known, continued)
        chances.insert(0, self.label, chosen(probabilities, clicks))
        scored = ~new & ((log.positions > 0) | (continued >= 0).repeat(log.lengths))
        new_pages = log.table["page"][new].astype(str).value_counts().to_dict()
        table = by_row(
            log, np.pad(probabilities, [(0, 0), (0, len(new_pages))]), [*pages, *new_pages], "page"
        )
        notes = [
            f"{new.sum():,} rows of the test log view a page that the fitted log does not have, such as “{page}”. "
            "Such a page has probability 0 in predictions.csv, and its rows are left out of the loss."
            for page in list(new_pages)[:1]
        ]
        return Predictions(log, table, chances[scored], notes, {"new_pages": new_pages})


def per_person(log: ShoppingLog, values: FloatArray) -> pd.DataFrame:
    """Label an array indexed [person, page]."""
    return pd.DataFrame(values, index=log.people, columns=pd.Index(log.pages, name="page"), copy=False)
