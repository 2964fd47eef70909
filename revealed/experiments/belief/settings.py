"""The options of what is done with belief fits: validating them, and checking them on their own design."""

from typing import Any

from revealed.agents.belief.learners import LATENT, LearnerChoice
from revealed.agents.belief.settings import BEST, CohortSettings
from revealed.core.options import Settings, option
from revealed.irl.belief.settings import FitSettings


class Questions(Settings):
    """Checks."""

    schedule: str | None = option(
        None, "Each trial's best arm or hidden state, for the checks. Else it is inferred.", metavar="COLUMN"
    )
    statistic: Any = option(
        None,
        "A function of the trials, to compare between the log and its simulations. Repeatable.",
        list[str] | None,
        metavar="MODULE:NAME",
    )
    recovery: bool = option(
        False, "Also recover parameters and models, simulated on this log's own schedule."
    )

    def outputs(self) -> list[str]:
        return ["behaviour.csv", *["recovery.csv", "confusion.csv"] * self.recovery]


class ValidationSettings(CohortSettings, FitSettings):
    """The simulated world and people, and the model to fit."""

    def check(self) -> None:
        self.chosen_model()

    @property
    def player(self) -> LearnerChoice:
        """With no agent given, people are simulated from the model that is to be fitted."""
        if self.agent is None and self.model not in (None, BEST):
            return self.model or LATENT
        return LATENT if self.agent is None and self.method != "conditional" else super().player

    def outputs(self) -> list[str]:
        return [*CohortSettings.outputs(self), *FitSettings.outputs(self), "confusion.csv"]
