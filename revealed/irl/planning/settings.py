"""The options of the planning estimators."""

from dataclasses import field
from pathlib import Path
from typing import Any, Literal

from revealed.agents.planning.settings import HORIZON, MovesSettings
from revealed.core.options import option
from revealed.irl.settings import PoolingSettings

Method = Literal["maxent", "neural", "airl", "lp"]
AIRL_TIMESTEPS, FEWEST_TIMESTEPS = 1_200_000, 10_000


class EstimatorSettings(PoolingSettings):
    """The estimator."""

    method: Method | str = option(
        "maxent", "Maximum causal entropy, a neural reward, AIRL, linear programming, or MODULE:NAME."
    )
    shared: bool = option(False, "Fit one reward for everybody, by maximum likelihood.")
    timesteps: int = option(
        AIRL_TIMESTEPS, "How long AIRL's policy trains.", low=FEWEST_TIMESTEPS, needs=("method", "airl")
    )

    def check(self) -> None:
        if self.groups and not self.pools:
            raise ValueError(
                "by and segments need each person's own reward, which only the default method fits."
            )

    @property
    def pools(self) -> bool:
        return self.method == "maxent" and not self.shared

    @property
    def needs_discount(self) -> bool:
        return self.method in ("airl", "lp")

    def outputs(self) -> list[str]:
        return ["terms.csv", "rewards.csv", "discounts.csv", "parameters.csv", *PoolingSettings.outputs(self)]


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
