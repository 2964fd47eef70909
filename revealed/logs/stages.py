"""The two-step task's trials, as two choices each. The observations 0 and 1 are pay, and 2 and 3 the planets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.core.arrays import BoolArray, IntArray
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.rows import Rows
from revealed.logs.shown import read_numbers
from revealed.logs.spelling import matching, numbers_in
from revealed.logs.symbols import Coding

_REWARD = Coding.of("observation", ("none", "reward"))


def read_second_stage(rows: Rows, acting: Coding, acted: BoolArray) -> tuple[IntArray, dict[str, IntArray]]:
    """Read a table with one row a trial. Return the planets, and the second stage's columns, each indexed [row].

    The second choice counts through both planets' arms, or else a column gives the planet.
    """
    numbers = np.where(acted & rows.kept, numbers_in(rows.text("second_choice")), np.nan)
    numbers[np.isin(numbers, [int(word) for word in rows.doubtful - {*"1234", *acting.numbers}])] = np.nan
    two_arms = any(np.isin(numbers[np.isfinite(numbers)], pair).all() for pair in ([0, 1], [1, 2]))
    if two_arms and "planet" in rows.roles:
        arms = Coding.of("second_choice", 2, interchangeable=True).read(rows, acted)[0]
        planets = _read_planets(rows, acted, arms != MISSED)
    elif two_arms and not rows.schema.test:
        raise ValueError(
            f"{rows.name} never shows the second planet. Number the second choices from 1 to 4, or add a column "
            "'planet'."
        )
    else:
        read_numbers(rows, "second_choice", acted, False)
        first = int(4 in numbers or "0" not in acting.numbers)
        problem = (
            f"is no arm: they run from {first} to {first + 3}. Name a missed choice's code with --missing"
        )
        rows.refuse(np.isfinite(numbers) & ~np.isin(numbers - first, range(4)), "second_choice", problem)
        planets, arms = np.divmod(np.nan_to_num(numbers - first, nan=-2).astype(int), 2)
        arms[planets < 0] = MISSED
        if "planet" in rows.roles:
            rows.others["planet"] = rows.roles.pop("planet")
    rewards = _REWARD.read(rows, arms != MISSED)[0]
    problem = "is half of a trial. Name a missed choice's code with --missing"
    rows.refuse((arms != MISSED) & (rewards == MISSED), "observation", problem)
    return np.where(planets < 0, MISSED, 2 + planets), {"second_choice": arms, "reward": rewards}


def _read_planets(rows: Rows, acted: BoolArray, went_on: BoolArray) -> IntArray:
    """Any two codes will do, as people must learn which rocket goes where."""
    cells = rows.text("planet")
    planets = cells[went_on & rows.kept].remove_unused_categories().categories[:2].get_indexer(cells)
    rows.refuse(
        went_on & ((planets < 0) | matching(cells, "common|rare")), "planet", "is not one of two planets"
    )
    return np.where(acted, planets, MISSED)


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
        "pay (0, 1) in turn; or else one row a trial, with --second-choice-column"
    )
    rows.refuse(events.index[follows & (stage == np.roll(stage, 1))], "observation", problem)
