"""What the standard tasks' files call their columns and actions, as hBayesDM lays them out (docs/experiments.md)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from revealed.core.arrays import BoolArray, IntArray
from revealed.logs.database import is_nothing
from revealed.logs.rows import Rows
from revealed.logs.shown import read_numbers
from revealed.logs.spelling import column_key, numbers_in
from revealed.logs.symbols import Coding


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


def read_actions(rows: Rows, acting: Coding, layout: str) -> tuple[IntArray, Coding]:
    """Return the actions [row] and their coding. Where an action has a meaning, its code must leave no doubt of it."""
    if layout == "go-nogo" and not rows.options.missing:  # with an outcome, no key is the response
        rows.db.run(
            f"UPDATE rows SET action = '0' WHERE ({is_nothing('action')}) AND NOT ({is_nothing('observation')})"
        )
    actions, _, found = acting.read(rows, rows.kept)
    if (
        layout == "iowa"
        and found.as_counted
        and "0" not in found.numbers
        and column_key(rows.roles["action"]) != "action"
    ):
        actions, _, found = acting.with_codes("1,2,3,4").read(rows, rows.kept)
    if len(LAYOUTS[layout].actions) == 2 and "2" in found.numbers and not rows.options.action_codes:
        problem = f"could be either action. With --action-codes, give the codes for {', '.join(found.names)}"
        rows.refuse(actions == found.numbers["2"], "action", problem)
    return actions, found


def check_pay(rows: Rows, acted: BoolArray, layout: str) -> None:
    """Refuse outcomes that the task's models would take for something else."""
    if layout == "go-nogo" and not rows.schema.test:
        pay = read_numbers(rows, "observation", acted, False)
        problem = "is a win, and so is every outcome. Write a loss as -1, nothing as 0 and a win as 1"
        rows.refuse(acted & ~(pay <= 0).any() & (pay > 1), "observation", problem)
    elif layout == "selection":
        pay = np.where(acted & rows.kept, numbers_in(rows.text("observation")), np.nan)
        if len(amounts := np.unique(pay[np.isfinite(pay)])) > 2:
            problem = (
                "is one of more than two outcomes. If one is no feedback, name it with --missing COLUMN=CODE"
            )
            rows.refuse(pay == amounts[np.abs(amounts - 0.5).argmax()], "observation", problem)
