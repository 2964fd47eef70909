"""The options of what is done with shopping fits: scoring, validating, and asking what if."""

from pathlib import Path
from typing import Literal

from revealed.agents.planning.settings import MovesSettings
from revealed.agents.shopping.settings import CohortSettings, Reward
from revealed.core.options import PYTHON_ONLY, Running, option
from revealed.irl.settings import IntentSettings, PoolingSettings
from revealed.irl.shopping.grid.partitions import check_grid
from revealed.irl.shopping.settings import POOLED_METHODS, FitSettings, MethodSettings


class Questions(MovesSettings):
    """Further questions."""

    what_if: list[str] | None = option(
        None,
        "Forecast the site with a page this many times as attractive; for a link, 'FROM>TO=FACTOR'; to skip a step, "
        "PAGE=bypass. Repeatable.",
        metavar="PAGE=FACTOR",
    )
    links: Path | None = option(
        None, "The site's links, for the planning reward; by default, those seen.", metavar="MOVES"
    )


class ScoreSettings(Running):
    """Scoring."""

    floor: bool = option(True, "Whether to find the Bayes floor too.", PYTHON_ONLY)


class RecoverySettings(IntentSettings, MethodSettings, CohortSettings):
    """The estimator."""

    fit_reward: Reward | Literal["auto"] | None = option(
        None, "The reward that is fitted, if not the true one. auto chooses as fit does."
    )
    fit_max_views: int | None = option(
        None,
        "The M that the estimator is given. By default bayes and maxent estimate it, and others are told.",
    )

    def check(self) -> None:
        self.fit_settings()
        if self.method == "grid":
            check_grid(self.granularity, self.pages)

    def fit_settings(self) -> FitSettings:
        """Return the estimator's settings. It is told no more of the truth than it cannot estimate."""
        told = None if self.method in POOLED_METHODS else self.max_views
        usual = "satiation" if self.model or self.method in ("grid", "maxent") else self.reward
        reward = None if self.fit_reward == "auto" else self.fit_reward or usual
        return self.as_settings(FitSettings, reward=reward, max_views=self.fit_max_views or told)


class ValidationSettings(PoolingSettings, ScoreSettings, RecoverySettings):
    """The simulated shoppers, and the estimator."""

    def outputs(self) -> list[str]:
        return [*CohortSettings.outputs(self), *self.fit_settings().outputs()]
