"""The options of the shopping estimators."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from revealed.agents.shopping.settings import Reward
from revealed.core.options import PYTHON_ONLY, Settings, option
from revealed.core.plugins import check_name
from revealed.envs.shopping.task import MAX_VIEWS, REWARDS
from revealed.irl.settings import IntentSettings, PoolingSettings, listed_rivals
from revealed.irl.shopping.grid.partitions import check_grid

Method = Literal["bayes", "grid", "maxent"]
POOLED_METHODS = ("bayes", "maxent")


class MethodSettings(Settings):
    """The estimator."""

    method: Method | str = option("bayes", "Hierarchical Bayes, a grid search, or maximum entropy.")
    model: Literal["softmax", "soft-optimal"] | str | Any | None = option(
        None,
        "How shoppers choose under satiation; by default, as suits the log. In Python, also a ShoppingModel.",
        str | None,
        needs=("method", "bayes"),
    )
    granularity: int = option(20, "The grid method tries weights in steps of one over this.")

    def check(self) -> None:
        check_grid(self.granularity, 2)


class FitSettings(IntentSettings, PoolingSettings, MethodSettings):
    """The estimator."""

    reward: Reward | Literal["planning"] | None = option(
        None, "By default, whichever of satiation and browsing better predicts held-out people."
    )
    max_views: int | None = option(
        None,
        "M: under satiation, a page stops paying at this many views. Estimated unless given; grid takes 10.",
        high=MAX_VIEWS,
    )
    rivals: Any = option(
        "all",
        "More to compare on held-out clicks: satiation, browsing or MODULE:NAME, with commas; or none. For a given "
        "model, all means both rewards. In Python, also a list of models.",
        str,
        metavar="NAMES",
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
        if self.reward not in (None, "satiation") and self.method in ("grid", "maxent"):
            raise ValueError(
                f"The {self.method} method fits the satiation reward; {self.reward} needs the method bayes."
            )
        if self.reward not in (None, "satiation") and self.model:
            raise ValueError(f"model takes the place of the {self.reward} reward: leave out one of them.")
        if self.groups and self.method not in POOLED_METHODS:
            raise ValueError(f"by and segments need a method that pools people, and {self.method} does not.")
        if self.goal is not None and self.reward == "planning":
            raise ValueError("--goal does not apply to the planning reward.")
        if self.goal is not None or self.features:
            self.require_browsing("features" if self.goal is None else "--goal")
        if self.intents not in ("auto", 1) and self.reward != "planning":
            self.require_browsing("--intents")
        for rival in self.listed_rivals():
            if isinstance(rival, str):
                check_name("rivals", rival, REWARDS)

    def listed_rivals(self) -> Sequence[Any]:
        """Return the rewards and the models that ``rivals`` stands for."""
        return listed_rivals(self.rivals, REWARDS if self.model else ())

    def require_browsing(self, need: str) -> None:
        """Settle on the browsing reward, or refuse what has this ``need`` of it."""
        if self.reward not in (None, "browsing") or self.method != "bayes" or self.model:
            raise ValueError(
                f"Only the browsing reward has the features, links and leaving that {need} needs, and its method is "
                "bayes. Leave out --reward, --method and --model."
            )
        vars(self)["reward"] = "browsing"

    def outputs(self) -> list[str]:
        written = {
            "rewards.csv": True,
            "goal.csv": self.goal is not None,
            "people.csv": (pooled := self.method in POOLED_METHODS and self.reward != "browsing"),
            "population.csv": pooled,
            "parameters.csv": self.model,
            "sessions.csv": self.method == "grid",
            "terms.csv": (terms := self.method == "bayes" and self.reward != "satiation" and not self.model),
            "intents.csv": terms and self.intents != 1,
        }
        return [*filter(written.get, written), *super().outputs()]
