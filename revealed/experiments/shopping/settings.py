"""The options of the shopping commands, which Python and study plans share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_type_hints

from revealed.agents.shopping.population import Population, check_size
from revealed.core.checks import check_choice
from revealed.core.options import choices, option, share
from revealed.core.plugins import check_name
from revealed.envs.shopping.task import ShoppingTask, page_names
from revealed.experiments.pooling import PoolingSettings
from revealed.irl.shopping.grid.partitions import check_grid

Agent = Literal["softmax", "greedy", "lapsing", "soft-optimal", "random", "ppo"]
Method = Literal["bayes", "grid", "maxent"]
Reward = Literal["satiation", "browsing"]
POOLED_METHODS = ("bayes", "maxent")
LAPSING_RATE = 0.2


@dataclass(frozen=True, kw_only=True)
class CohortSettings:
    """The simulated shoppers."""

    reward: Reward = option(
        "satiation", "Pages pay less with each view, or people follow links, return and leave."
    )
    max_views: int = option(
        ShoppingTask.max_views, "M: under satiation, a page stops paying at this many views."
    )
    people: int = option(Population.people, "The number of people.")
    sessions: int = option(Population.sessions, "Sessions per person.")
    steps: int = option(ShoppingTask.steps, "Clicks per session; under the browsing reward, about the mean.")
    pages: int = option(len(ShoppingTask.pages), "The number of page types.")
    agent: Agent | str = option("softmax", "How the shoppers choose.")
    policy: Path | None = option(None, "A saved PPO policy; trained and saved there if missing.")
    rationality: float = option(Population.rationality, "How strongly soft agents prefer what pays more.")
    lapse: float | None = option(None, f"The share of random clicks: {LAPSING_RATE} if lapsing, else 0.")
    concentration: float = option(Population.concentration, "Of the Dirichlet weights: more is more even.")
    taste_ratio: float = option(1.0, "The first page's concentration over the last one's.")
    minority: float = option(0.0, "The share of people with the opposite tastes. It needs a taste ratio.")
    bots: int = option(0, "So many of the people click at random, in 25 times as many sessions.")
    effect: float = option(
        Population.effect, "The distance between genders and between majors, as Cohen's d."
    )
    drift: float = option(Population.drift, "The share of a person's taste that changes between sessions.")
    rationality_spread: float = option(0.0, "Its standard deviation between people, as a share of the mean.")
    sessions_spread: float = option(0.0, "The same for the number of sessions.")
    steps_spread: float = option(0.0, "The same for the length of sessions.")

    def __post_init__(self) -> None:
        check_name("agent", self.agent, get_args(Agent))
        check_choice("reward", self.reward, get_args(Reward))
        if self.policy is not None and self.agent != "ppo":
            raise ValueError("policy is a setting of the agent ppo: choose that agent too.")
        for name in ("agent", "rationality", "rationality_spread", "steps_spread"):
            if self.reward == "browsing" and getattr(self, name) != getattr(CohortSettings, name):
                raise ValueError(
                    f"{name} is a setting of the satiation reward. Browsing shoppers choose by softmax at a "
                    "rationality of 1, and leave by themselves."
                )
        check_size(self.make_task(), self.make_population())

    def make_task(self) -> ShoppingTask:
        return ShoppingTask(page_names(self.pages), self.max_views, self.steps)

    def make_population(self) -> Population:
        shared = share(self, Population)
        if self.lapse is None:
            shared["lapse"] = LAPSING_RATE if self.agent == "lapsing" else 0.0
        return Population(**shared)


@dataclass(frozen=True, kw_only=True)
class FitSettings:
    """The estimator."""

    reward: Reward | None = option(None, "By default, the one that better predicts held-out people.")
    method: Method | str = option("bayes", "Hierarchical Bayes, a grid search, or maximum entropy.")
    max_views: int | None = option(
        None,
        "M: under satiation, a page stops paying at this many views. Estimated unless given; grid takes 10.",
    )
    granularity: int = option(20, "The grid method tries weights in steps of one over this.")

    def __post_init__(self) -> None:
        check_name("method", self.method, get_args(Method))
        check_grid(self.granularity, 2)
        if self.max_views is not None:
            ShoppingTask(max_views=self.max_views)
        if self.reward is not None:
            check_choice("reward", self.reward, choices(get_type_hints(type(self))["reward"]))
        if self.reward not in (None, "satiation") and self.method in ("grid", "maxent"):
            raise ValueError(
                f"The {self.method} method fits the satiation reward; {self.reward} needs the method bayes."
            )


@dataclass(frozen=True, kw_only=True)
class PooledFitSettings(PoolingSettings, FitSettings):
    """The estimator."""

    reward: Reward | Literal["planning"] | None = option(  # type: ignore[assignment]
        None, "By default, whichever of satiation and browsing better predicts held-out people."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pooling_files and self.method not in POOLED_METHODS:
            raise ValueError(f"by and segments need a method that pools people, and {self.method} does not.")


@dataclass(frozen=True, kw_only=True)
class RecoverySettings(CohortSettings):
    """The simulated shoppers, and the estimator."""

    method: Method | str = option("bayes", "Hierarchical Bayes, a grid search, or maximum entropy.")
    granularity: int = option(20, "The grid method tries weights in steps of one over this.")
    fit_reward: Reward | Literal["auto"] | None = option(
        None, "The reward that is fitted, if not the true one. auto chooses as fit does."
    )
    fit_max_views: int | None = option(
        None,
        "The M that the estimator is given. By default bayes and maxent estimate it, and others are told.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        FitSettings(**self.estimator())
        if self.method == "grid":
            check_grid(self.granularity, len(self.make_task().pages))

    def estimator(self) -> dict[str, Any]:
        """Return the fields of ``FitSettings``."""
        told = None if self.method in POOLED_METHODS else self.max_views
        usual = "satiation" if self.method in ("grid", "maxent") else self.reward
        return {
            "reward": None if self.fit_reward == "auto" else self.fit_reward or usual,
            "method": self.method,
            "max_views": told if self.fit_max_views is None else self.fit_max_views,
            "granularity": self.granularity,
        }


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(PoolingSettings, RecoverySettings):
    """The simulated shoppers, and the estimator."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fit_settings()

    def fit_settings(self) -> PooledFitSettings:
        return PooledFitSettings(**self.estimator(), by=self.by, segments=self.segments)
