"""The options of a simulated cohort of shoppers."""

from pathlib import Path
from typing import Any, Literal

from revealed.agents.settings import EffectSettings, TrueIntentSettings
from revealed.agents.shopping.population import Population, PopulationSettings, check_size
from revealed.core.options import option
from revealed.envs.shopping.task import ShoppingTask, page_names

Agent = Literal["softmax", "greedy", "lapsing", "soft-optimal", "random", "ppo"]
Reward = Literal["satiation", "browsing"]
LAPSING_RATE = 0.2


class CohortSettings(TrueIntentSettings, PopulationSettings, EffectSettings):
    """The simulated shoppers."""

    reward: Reward = option(
        "satiation", "Pages pay less with each view, or people follow links, return and leave."
    )
    max_views: int = option(
        ShoppingTask.max_views, "M: under satiation, a page stops paying at this many views."
    )
    steps: int = option(ShoppingTask.steps, "Clicks per session; under the browsing reward, about the mean.")
    pages: int = option(len(ShoppingTask.pages), "The number of page types.")
    agent: Agent | str | Any = option("softmax", "How the shoppers choose. In Python, also a ShoppingModel.")
    policy: Path | None = option(
        None, "A saved PPO policy; trained and saved there if missing.", needs=("agent", "ppo")
    )
    lapse: float | None = option(None, f"The share of random clicks: {LAPSING_RATE} if lapsing, else 0.")

    def check(self) -> None:
        for name in ("agent", "rationality", "rationality_spread", "steps_spread"):
            if self.reward == "browsing" and getattr(self, name) != getattr(CohortSettings, name):
                raise ValueError(
                    f"{name} is a setting of the satiation reward. Browsing shoppers choose by softmax at a "
                    "rationality of 1, and leave by themselves."
                )
        if self.true_intents > 1 and self.reward != "browsing":
            raise ValueError("Only browsing shoppers have intents: give the reward browsing too.")
        check_size(self.make_task(), self.make_population())

    def make_task(self) -> ShoppingTask:
        return ShoppingTask(page_names(self.pages), self.max_views, self.steps)

    def make_population(self) -> Population:
        usual = LAPSING_RATE if self.agent == "lapsing" else 0.0
        return self.as_settings(Population, lapse=usual if self.lapse is None else self.lapse)

    def outputs(self) -> list[str]:
        terms = ["true_terms.csv"] * (self.reward == "browsing")
        return ["events.csv", "truth.csv", *terms, *TrueIntentSettings.outputs(self)]
