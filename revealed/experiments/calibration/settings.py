"""The options of a study plan whose task is ``calibration``."""

from typing import Literal

from revealed.core.options import Seeded, option
from revealed.envs.shopping.task import MAX_PAGES


class ValidationSettings(Seeded):
    """Shoppers drawn from an estimator's own prior."""

    method: Literal["bayes", "maxent"] = option("bayes", "The estimator.")
    people: int = option(10, "The number of people.", high=300)
    sessions: int = option(2, "Sessions per person.", high=20)
    steps: int = option(10, "Clicks per session.", high=100)
    pages: int = option(4, "The number of page types.", low=2, high=MAX_PAGES)
    draws: int | None = option(None, "A cap on each chain's draws.", low=4)
