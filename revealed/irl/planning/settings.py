"""The options of the planning estimators."""

from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from revealed.agents.planning.settings import HORIZON, DepthSettings, MovesSettings
from revealed.core.options import option
from revealed.irl.settings import IntentSettings, PoolingSettings, listed_rivals

Method = Literal["maxent", "neural", "airl", "lp"]
AIRL_TIMESTEPS, FEWEST_TIMESTEPS = 1_200_000, 10_000


class EstimatorSettings(DepthSettings, IntentSettings, PoolingSettings):
    """The estimator."""

    method: Method | str = option(
        "maxent", "Maximum causal entropy, a neural reward, AIRL, linear programming, or MODULE:NAME."
    )
    model: Any = option(
        "soft-optimal",
        "How people plan: soft-optimal, limited-depth, or a PlanningModel as MODULE:NAME.",
        str,
        metavar="NAME",
    )
    shared: bool = option(False, "Fit one reward for everybody, by maximum likelihood.")
    timesteps: int = option(
        AIRL_TIMESTEPS, "How long AIRL's policy trains.", low=FEWEST_TIMESTEPS, needs=("method", "airl")
    )

    def check(self) -> None:
        if (self.groups or self.model != EstimatorSettings.model) and not self.pools:
            raise ValueError(
                "by, segments and model need each person's own reward, which only the default method fits."
            )
        if self.intents not in ("auto", 1) and not self.pools:
            raise ValueError("Only the default method fits several intents: leave out shared and method.")

    @property
    def pools(self) -> bool:
        return self.method == "maxent" and not self.shared

    @property
    def needs_discount(self) -> bool:
        return self.method in ("airl", "lp")

    def outputs(self) -> list[str]:
        tables = ["terms.csv", "rewards.csv", "discounts.csv", "parameters.csv", "correlations.csv"]
        return [*tables, *["intents.csv", "habits.csv"] * self.pools, *PoolingSettings.outputs(self)]


class FitSettings(EstimatorSettings, MovesSettings):
    """The task, and how far people look ahead."""

    task: Any = field(
        kw_only=False,
        metadata={
            "help": "A file of moves, or a toy-text id. In Python, also a FiniteMDP, a DataFrame or an environment.",
            "type": Path,
            "metavar": "MOVES",
        },
    )
    rivals: Any = option(
        None,
        "Other models to compare on held-out choices: all, none, or names with commas; by default soft-optimal. "
        "In Python, also a list of models.",
        str | None,
        metavar="NAMES",
    )
    discount: float | None = option(None, "Fix everybody's discount; by default it is estimated.", high=1)
    horizon: int | None = option(None, HORIZON)
    first_step: Literal["each"] | int | None = option(
        None,
        "The step number at which the horizon starts, or each session's first row; by default the log's lowest.",
        low=-(10**18),
    )

    def check(self) -> None:
        if self.discount is None and self.needs_discount:
            raise ValueError(
                f"The method {self.method} cannot estimate the discount. Give one, such as --discount 0.9."
            )
        if self.rivals is not None:
            self.rival_models()

    def rival_models(self) -> dict[str, Any]:
        """Return the models that ``rivals`` names, by name."""
        from revealed.agents.model import model_name
        from revealed.agents.planning.model import find_planning_model

        named = EstimatorSettings.model if self.rivals is None else self.rivals
        rivals = listed_rivals(named, ["soft-optimal", "limited-depth"])
        return {
            model_name(model): model for model in (find_planning_model(each, self.depth) for each in rivals)
        }
