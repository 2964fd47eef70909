"""The options of a cohort that is simulated from any model."""

from typing import Any

from revealed.core.checks import check_count
from revealed.core.options import Seeded, option

MAX_STEPS, MAX_EVENTS = 1_000, 2_000_000
"""A model with no simulator of its own replays each session at every step, so the work grows with its square."""


class CohortSettings(Seeded):
    """The simulated people."""

    people: int = option(40, "The number of people.")
    sessions: int = option(1, "Sessions per person.")
    steps: int = option(100, "A session is cut after this many steps.", high=MAX_STEPS)
    agent: Any = option(
        None, "The model that people follow; by default, the task's first.", str | None, metavar="NAME"
    )
    effect: float = option(
        0.0, "How far group b lies above group a in the first parameter, as Cohen's d.", low=-10, high=10
    )

    def check(self) -> None:
        check_count("people × sessions × steps", self.people * self.sessions * self.steps, 1, MAX_EVENTS)

    def outputs(self) -> list[str]:
        return ["events.csv", "truth.csv"]
