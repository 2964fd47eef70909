"""The options of the shopping estimators."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from revealed.agents.shopping.settings import Reward
from revealed.core.options import PYTHON_ONLY, Settings, option
from revealed.envs.shopping.task import MAX_VIEWS
from revealed.irl.settings import PoolingSettings
from revealed.irl.shopping.grid.partitions import check_grid

Method = Literal["bayes", "grid", "maxent"]
POOLED_METHODS = ("bayes", "maxent")
_POOLED_FILES = ["people.csv", "population.csv"]


class MethodSettings(Settings):
    """The estimator."""

    method: Method | str = option("bayes", "Hierarchical Bayes, a grid search, or maximum entropy.")
    granularity: int = option(20, "The grid method tries weights in steps of one over this.")

    def check(self) -> None:
        check_grid(self.granularity, 2)


class EstimatorSettings(MethodSettings):
    """The estimator."""

    reward: Reward | None = option(None, "By default, the one that better predicts held-out people.")
    max_views: int | None = option(
        None,
        "M: under satiation, a page stops paying at this many views. Estimated unless given; grid takes 10.",
        high=MAX_VIEWS,
    )

    def check(self) -> None:
        if self.reward not in (None, "satiation") and self.method in ("grid", "maxent"):
            raise ValueError(
                f"The {self.method} method fits the satiation reward; {self.reward} needs the method bayes."
            )


class FitSettings(PoolingSettings, EstimatorSettings):
    """The estimator."""

    reward: Reward | Literal["planning"] | None = option(  # type: ignore[assignment]
        None, "By default, whichever of satiation and browsing better predicts held-out people."
    )
    goal: str | None = option(
        None,
        "A page, or an event such as GA4's purchase, that counts as a conversion. It takes the browsing reward.",
        metavar="PAGE",
    )
    features: Mapping[str, Callable[..., Any]] | None = option(
        None, "Page features of your own for the browsing reward, by name (docs/browsing.md).", PYTHON_ONLY
    )

    def check(self) -> None:
        if self.groups and self.method not in POOLED_METHODS:
            raise ValueError(f"by and segments need a method that pools people, and {self.method} does not.")
        if self.goal is not None and self.reward == "planning":
            raise ValueError("--goal does not apply to the planning reward.")
        if self.goal is not None:
            self.require_browsing("--goal")
        if self.features:
            self.require_browsing("features")

    def require_browsing(self, need: str) -> None:
        """Settle on the browsing reward, or refuse what has this ``need`` of it."""
        if self.reward not in (None, "browsing") or self.method != "bayes":
            raise ValueError(
                f"Only the browsing reward has the features, links and leaving that {need} needs, and its method is "
                "bayes. Leave out --reward and --method."
            )
        vars(self)["reward"] = "browsing"

    def outputs(self) -> list[str]:
        own = {"bayes": _POOLED_FILES, "maxent": _POOLED_FILES, "grid": ["sessions.csv"]}.get(self.method, [])
        satiation = own if self.reward != "browsing" else []
        browsing = ["terms.csv"] if self.method == "bayes" and self.reward != "satiation" else []
        return [
            "rewards.csv",
            *["goal.csv"] * (self.goal is not None),
            *satiation,
            *browsing,
            *super().outputs(),
        ]
