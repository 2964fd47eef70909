"""The options of the planning commands, which Python and study plans share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from revealed.core.checks import check_choice, check_count, check_number
from revealed.core.options import option, share
from revealed.experiments.pooling import PoolingSettings

Agent = Literal["soft-optimal", "optimal", "short-sighted", "limited-depth", "ppo"]
MAXIMISERS = ("optimal", "ppo")
Method = Literal["maxent", "neural", "airl", "lp"]
AIRL_TIMESTEPS, FEWEST_TIMESTEPS = 1_200_000, 10_000
MAX_EVENTS = 200_000_000
"""The most people × sessions × steps in a simulated log."""
SHOP_PAGES = 41
_HORIZON = "The number of steps in a session, if people know of a last one."


@dataclass(frozen=True, kw_only=True)
class CohortSettings:
    """The simulated people."""

    task: Any = option(None, "A file of moves, or a toy-text id; by default a generated shop.", Path | None)
    pages: int = option(SHOP_PAGES, "The number of pages in the generated shop.")
    horizon: int | None = option(None, _HORIZON)
    start: str | None = option(
        None, "The state that sessions start in; by default the task's own, or its first."
    )
    goal: str | None = option(None, "A state that every session heads for, and ends at.")
    people: int = option(200, "The number of people.")
    sessions: int = option(8, "Sessions per person.")
    steps: int = option(200, "With no horizon, a session's record is cut after this many steps.")
    agent: Agent = option("soft-optimal", "How people choose.")
    depth: int = option(2, "The number of moves that the limited-depth agent looks ahead.")
    reward: Any = option(
        None,
        "The mean reward, as TERM=VALUE,…; by default the task's own, or else drawn at random.",
        str | None,
    )
    spread: float = option(0.35, "The standard deviation between people of what each term is worth.")
    effect: float = option(0.0, "How much more the last term is worth in group b than in group a.")
    interaction: float = option(
        0.0, "Give the shop's products a price and a rating, whose product is worth this."
    )
    discount: float = option(0.8, "The weight of the next step's value.")
    discount_spread: float = option(0.0, "The standard deviation between people of the discount's log odds.")
    rationality_spread: float = option(
        0.0, "The standard deviation of the logarithm of a personal factor on all the rewards."
    )
    lapse: float = option(0.0, "The mean share of random choices. People's run from 0 to twice this.")

    def __post_init__(self) -> None:
        check_choice("agent", self.agent, get_args(Agent))
        for name in ("pages", "people", "sessions", "steps", "depth"):
            check_count(name, getattr(self, name))
        if self.horizon is not None:
            check_count("horizon", self.horizon)
        for name in ("spread", "discount_spread"):
            check_number(name, getattr(self, name), 0, 100)
        for name in ("effect", "interaction"):
            check_number(name, getattr(self, name), -100, 100)
        check_number("discount", self.discount, 0, 1)
        check_number("rationality_spread", self.rationality_spread, 0, 2)
        check_number("lapse", self.lapse, 0, 0.5)
        check_count("depth", self.depth, 1, 10_000)
        check_count(
            "people × sessions × steps",
            self.people * self.sessions * (self.horizon or self.steps),
            1,
            MAX_EVENTS,
        )
        if self.task is not None and (self.pages != SHOP_PAGES or self.interaction):
            raise ValueError("pages and interaction are settings of the generated shop, but a task is given.")
        if self.agent != "limited-depth" and self.depth != CohortSettings.depth:
            raise ValueError("depth is a setting of the agent limited-depth: choose that agent too.")
        if self.agent == "ppo" and self.discount_spread:
            raise ValueError(
                "The ppo agents share one network, and so one discount: leave out discount_spread."
            )
        self.mean_reward()

    def mean_reward(self) -> Any:
        if not isinstance(self.reward, str):
            return self.reward
        pairs = [part.rpartition("=") for part in self.reward.split(",")]
        try:
            return {term.strip(): float(value) for term, _, value in pairs}
        except ValueError:
            raise ValueError(f"reward must be like checkout=3,help=-1; not {self.reward!r}.") from None


@dataclass(frozen=True, kw_only=True)
class EstimatorSettings(PoolingSettings):
    """The estimator."""

    method: Method = option("maxent", "Maximum causal entropy, a neural reward, AIRL, or linear programming.")
    shared: bool = option(False, "Fit one reward for everybody, by maximum likelihood.")
    timesteps: int = option(AIRL_TIMESTEPS, "How long AIRL's policy trains.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, get_args(Method))
        check_count("timesteps", self.timesteps, FEWEST_TIMESTEPS)
        if self.method != "airl" and self.timesteps != AIRL_TIMESTEPS:
            raise ValueError("timesteps is a setting of the method airl: choose that method too.")
        if (self.by or self.segments != 1) and not self.pools:
            raise ValueError(
                "by and segments need each person's own reward, which only the default method fits."
            )

    @property
    def pools(self) -> bool:
        return self.method == "maxent" and not self.shared

    @property
    def needs_discount(self) -> bool:
        return self.method in ("airl", "lp")


@dataclass(frozen=True, kw_only=True)
class FitSettings(EstimatorSettings):
    """The estimator."""

    discount: float | None = option(None, "Fix everybody's discount; by default it is estimated.")
    horizon: int | None = option(None, _HORIZON)
    first_step: Literal["each"] | int | None = option(
        None,
        "The step number at which the horizon starts, or each session's first row; by default the log's lowest.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.first_step not in (None, "each"):
            if not re.fullmatch(r"-?\d{1,18}", str(self.first_step)):
                raise ValueError(f"first_step must be a whole number or 'each', not {self.first_step!r}.")
            object.__setattr__(self, "first_step", int(self.first_step))
        if self.horizon is not None:
            check_count("horizon", self.horizon)
        if self.discount is not None:
            check_number("discount", self.discount, 0, 1)
        elif self.needs_discount:
            raise ValueError(
                f"The method {self.method} cannot estimate the discount. Give one, such as --discount 0.9."
            )


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(CohortSettings, EstimatorSettings):
    """The simulated people, and the estimator."""

    fit_discount: float | None = option(
        None, "Fix the estimator's discount. By default it is estimated; airl and lp are told the true one."
    )
    what_if: Any = option(
        None, "The changed moves that test transfer; by default a random redesign.", Path | None
    )

    def __post_init__(self) -> None:
        CohortSettings.__post_init__(self)
        EstimatorSettings.__post_init__(self)
        self.fit_settings()

    def fit_settings(self) -> FitSettings:
        told = self.discount if self.needs_discount and self.fit_discount is None else self.fit_discount
        return FitSettings(**share(self, EstimatorSettings), discount=told)
