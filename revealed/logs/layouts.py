"""What the standard tasks' files call their columns and actions, as hBayesDM lays them out (docs/experiments.md)."""

from collections.abc import Mapping
from typing import NamedTuple


class Layout(NamedTuple):
    """Every layout also takes the usual names, in which logs are written."""

    headers: Mapping[str, tuple[str, ...]] = {}
    """Further names of a role's column."""
    actions: tuple[str, ...] = ()
    """If the task gives its actions a meaning."""
    outcomes: bool = True
    """Whether choices have any."""


LAYOUTS = {
    "": Layout(),
    "go-nogo": Layout({"action": ("keyPressed",)}, ("no go", "go")),
    "iowa": Layout({"action": ("deck",), "observation": ("gain",), "loss": ("loss",)}, ("A", "B", "C", "D")),
    "selection": Layout({"stimulus": ("type", "pair")}, ("second", "first")),
    "two-step": Layout(
        {
            "action": ("level1_choice", "first_choice", "choice1"),
            "second_choice": ("level2_choice", "second_choice", "choice2"),
            "planet": ("planet", "state", "second_state"),
        }
    ),
    "risk": Layout({"action": ("gamble",)}, ("sure", "gamble"), outcomes=False),
    "discounting": Layout({}, ("sooner", "later"), outcomes=False),
    "choice": Layout(outcomes=False),
}
WITH_STIMULI = "go-nogo", "selection"
"""The tasks whose logs must have them."""
