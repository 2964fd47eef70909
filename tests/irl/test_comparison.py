"""Held-out gaps, against the textbook paired standard error."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem

from revealed.irl.comparison import Comparison
from revealed.irl.held_out import split_log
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


def by_people(lead, noise):
    """Twenty people agree that ``a`` leads by so many nats in all, and that ``c`` is far behind."""
    scored = {
        "a": (np.zeros(20), noise),
        "b": (np.full(20, -lead / 20), noise),
        "c": (np.full(20, -50.0), 9.0),
    }
    return Comparison.of_people(scored)


def test_a_lead_within_the_monte_carlo_error_cannot_be_told():
    assert by_people(8, 0.1).tied("a") == []
    assert by_people(8, 3.0).gap("a", "a") == (0, 0)
    assert by_people(8, 3.0).tied("a") == ["b"]
    assert by_people(8, 3.0).gap("b", "a")[1] == pytest.approx(np.hypot(3, 3) / 20)


@pytest.mark.parametrize(("lead", "runs"), [(8, list("ababab")), (200, [])])
def test_only_a_close_pair_gets_more_work_and_only_until_it_is_precise(lead, runs):
    comparison, asked = by_people(lead, 3.0), []

    def again(name):
        asked.append(name)
        return -comparison.nats[name].to_numpy(), 3.0 / 2 ** asked.count(name)

    assert comparison.sharpened(again).tied("a") == []
    assert asked == runs
    assert comparison.sharpened(lambda name: None).noise == comparison.noise


@pytest.mark.parametrize(("lead", "people", "fits"), [(1.0, 10, 1), (0.0, 40, 5)], ids=["clear", "close"])
def test_close_rivals_are_scored_on_every_person_once_and_then_with_another_seed(lead, people, fits):
    log = ShoppingLog.from_arrays(["a"], np.zeros(400, int), np.full(40, 10), np.arange(40))
    calls = []

    def predict(name, loss, train, test, repeat):
        calls.append(name)
        assert train.people.intersection(test.people).empty
        return pd.DataFrame({name: np.full(len(test), np.exp(-loss - 0.01 * repeat))})

    rivals = [partial(predict, "one", 1.0), partial(predict, "other", 1.0 + lead)]
    found = split_log(log, log.positions >= 0).compare(rivals)
    assert (found.nats.index.nunique(), found.scored, calls.count("one")) == (people, 10 * people, fits)
    assert found.tied("one") == ([] if lead else ["other"])
    assert found.noise == pytest.approx({} if lead else dict.fromkeys(["one", "other"], np.sqrt(4 / 2)))
