"""The two-step task's trials, as two choices each. The observations 0 and 1 are pay, and 2 and 3 the planets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, IntArray
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.rows import Rows
from revealed.logs.shown import read_numbers
from revealed.logs.symbols import Coding

_REWARD = Coding.of("observation", ("none", "reward"))


def read_second_stage(rows: Rows, acting: Coding, acted: BoolArray) -> tuple[IntArray, dict[str, IntArray]]:
    """Read a table with one row a trial. Return the planets, and the second stage's columns, each indexed [row].

    The second choice counts through both planets' arms, unless a column gives the planet.
    """
    arms, first = read_numbers(rows, "second_choice", acted, False), int("0" not in acting.numbers)
    arms[np.isin(arms, [int(word) for word in rows.doubtful if int(word) not in range(first, first + 4)])] = (
        np.nan
    )
    went_on = acted & np.isfinite(arms)
    problem = f"is no arm: they run from {first} to {first + 3}. Name a missed choice's code with --missing"
    rows.refuse(went_on & ~np.isin(arms - first, range(4)), "second_choice", problem)
    planets, arms = np.divmod(np.where(went_on, arms - first, -2).astype(int), 2)
    if "planet" in rows.roles:
        cells = rows.text("planet")
        shown = cells[went_on & rows.kept].remove_unused_categories().categories[:2]
        planets = np.where(acted, shown.get_indexer(cells), MISSED)
        rows.refuse(went_on & (planets < 0), "planet", "is not one of two planets")
    elif not (planets[rows.kept] == 1).any():
        raise ValueError(
            f"{rows.name} never shows the second planet. Number the second choices from {first} to {first + 3}, or add "
            "a column 'planet'."
        )
    rewards = _REWARD.read(rows, went_on)[0]
    rows.refuse(
        went_on & (rewards == MISSED),
        "observation",
        "is half of a trial. Name a missed choice's code with --missing",
    )
    return np.where(planets < 0, MISSED, 2 + planets), {
        "second_choice": np.where(went_on, arms, MISSED),
        "reward": rewards,
    }


def in_two_stages(log: BeliefLog) -> BeliefLog:
    """Give each trial two rows, with the steps 2 × trial and 2 × trial + 1. ``details`` has the second's columns."""
    twice, second = log.take(np.arange(len(log)).repeat(2)), np.arange(2 * len(log)) % 2
    assert twice.details is not None
    table, missed = twice.table, twice.table["action"] == MISSED
    table["step"] = 2 * table["step"] + second
    for name, column in {"action": "second_choice", "observation": "reward"}.items():
        table[name] = np.where(second, twice.details.pop(column).mask(missed, MISSED), table[name])
    return replace(twice, source=log.source)


def check_stages(rows: Rows, events: pd.DataFrame, observations: IntArray) -> None:
    """Refuse a table with a row for each choice, unless planets and pay take turns in it."""
    seen = observations[events.index]
    stage = np.where(seen == MISSED, np.nan, seen < 2)
    follows = ~events["first"] & (events["step"].diff() == 1 if "step" in events else True)
    problem = (
        "follows an outcome of the same stage. The two-step task needs a row for each choice, with planets (2, 3) and "
        "pay (0, 1) in turn; or else one row a trial, with a column level2_choice"
    )
    rows.refuse(events.index[follows & (stage == np.roll(stage, 1))], "observation", problem)
