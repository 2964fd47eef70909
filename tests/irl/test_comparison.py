"""Held-out gaps, against the textbook paired standard error."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

from revealed.irl.comparison import Comparison
from revealed.logs.events import ShoppingLog


def compared(gaps):
    """Two models whose losses differ by ``gaps`` [person, session, event], beside much that they share."""
    people, sessions, events = gaps.shape
    shared = np.random.default_rng(0).exponential(5, gaps.size)
    owners = np.arange(people).repeat(sessions)
    log = ShoppingLog.from_arrays(["a"], np.zeros(gaps.size, int), np.full(len(owners), events), owners)
    losses = pd.DataFrame({"a": shared, "b": shared + gaps.ravel()})
    return Comparison.of(np.exp(-losses), log, "these")


@pytest.mark.parametrize(
    ("shape", "units"),
    [((20, 3, 5), 20), ((8, 3, 5), 8), ((1, 30, 5), 30), ((1, 2, 50), 100)],
    ids=["people", "the fewest people", "one person's sessions", "one person's events"],
)
def test_the_error_of_a_gap_is_that_of_a_mean_over_the_largest_units_there_are_enough_of(shape, units):
    rng = np.random.default_rng(1)
    gaps = rng.normal(rng.normal(rng.normal(size=(shape[0], 1, 1)), 1, (*shape[:2], 1)), 1, shape)
    expected = gaps.mean(), sem(gaps.reshape(units, -1).mean(axis=1))
    assert compared(gaps).gap("b", "a") == pytest.approx(expected)


def test_a_few_people_who_happen_to_agree_get_the_error_between_their_sessions():
    gaps = np.random.default_rng(2).normal(size=(3, 4, 5))
    gaps -= gaps.mean(axis=(1, 2), keepdims=True)
    assert compared(gaps).gap("b", "a")[1] == pytest.approx(sem(gaps.mean(axis=2), axis=None))


@pytest.mark.parametrize(("errors", "scale", "wins"), [(2.1, 1, True), (1.9, 1, False), (10, 0.001, False)])
def test_a_win_needs_two_standard_errors_and_three_nats(errors, scale, wins):
    gaps = scale * np.random.default_rng(3).normal(size=(30, 2, 5))
    comparison = compared(gaps - gaps.mean() + errors * sem(gaps.mean(axis=(1, 2))))
    assert comparison.winner_over("b") == ("a" if wins else None)
    assert comparison.winner_over("a") is None
