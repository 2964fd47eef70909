"""The log types, and a test log joined to its history."""

import numpy as np
import pytest

from revealed import BeliefLog, ShoppingLog, read_shopping_log
from revealed.logs.reading import read_test_log
from revealed.report.accounts import account
from tests.logs.samples import HEADER, frame, lines, with_history


@pytest.fixture
def log():
    return ShoppingLog.from_arrays(["x", "y", "z"], [0, 1, 1, 0, 0, 1], [2, 1, 3], [0, 0, 1])


def test_a_log_indexes_its_people_sessions_and_events(log):
    assert repr(log) == "<ShoppingLog: 2 people, 3 sessions, 6 events, 3 page types>"
    assert (list(log.offsets), list(log.person_offsets)) == ([0, 2, 3, 6], [0, 2, 3])
    assert (list(log.session_person), list(log.positions)) == ([0, 0, 1], [0, 1, 0, 0, 1, 2])
    assert log.visits().tolist() == [[1, 2, 0], [2, 1, 0]]
    assert log.sessions.to_numpy().tolist() == [["p0", "0"], ["p0", "1"], ["p1", "0"]]


def test_selecting_drops_people_but_keeps_pages(log):
    chosen = log.select_people([False, True])
    assert (list(chosen.people), chosen.pages, list(chosen.session_person)) == (["p1"], log.pages, [0])
    assert lines(log.select_sessions([False, True, False])) == ["p0,1,0,y"]
    with pytest.raises(ValueError, match="empty"):
        log.select(np.zeros(6))


def test_pages_can_be_renumbered(log):
    assert list(log.with_pages(["y", "x"]).clicks) == [1, 0, 0, 1, 1, 0]
    with pytest.raises(ValueError, match="'y'"):
        log.with_pages(["x", "z"])


def test_a_table_that_is_no_log_is_refused(log):
    for table, message in (
        (log.table.drop(columns="step"), "no column 'step'"),
        (log.table.astype({"person": str}), "read_shopping_log"),
        (log.table.iloc[::-1], "ordered by person"),
    ):
        with pytest.raises(ValueError, match=message):
            ShoppingLog(table)


def test_a_missed_trial_is_empty_in_the_frame():
    assert BeliefLog.from_arrays([1, -1], [0, -1], [2], [0]).to_frame()["action"].isna().tolist() == [
        False,
        True,
    ]


def test_history_goes_before_the_sessions_that_continue_it(log):
    test = read_shopping_log(frame(HEADER, "new,0,0,x", "p0,1,1,x", "p0,2,0,y", "p1,0,7,y")).with_pages(
        log.pages
    )
    joined, mask = with_history(test, log)
    assert lines(joined.select(mask)) == lines(test)
    assert lines(joined.select(~mask)) == lines(log)[2:]
    assert list(joined.positions[mask]) == [0, 1, 0, 3]
    with pytest.raises(ValueError, match="'0' of 'p0' is in both logs"):
        with_history(log, log)


def test_a_session_and_a_person_take_their_commonest_label():
    rows = ["a,0,x,tablet", "a,0,x,Phone", "a,0,x,phone", "a,0,x,phone", "a,1,x,desk", "a,2,x,", "a,2,x,desk"]
    log = read_shopping_log(frame("person,session,page,Device", *rows, "b,0,x,", "c,0,x,tv", "c,1,x,desk"))
    assert log.session_labels("device").tolist() == ["phone", "desk", "desk", np.nan, "tv", "desk"]
    assert log.person_labels("device").dropna().to_dict() == {"a": "desk", "c": "tv"}
    assert log.label_changes("device") == (2, 1)


def test_a_test_log_may_be_several_files(save, capsys):
    fitted = read_shopping_log(frame("person,page", "a,x"))
    files = [save("person,page\na,x\n", "day2.csv"), save("person,page\nb,x\n", "day3.csv")]
    log = read_test_log(files, fitted)
    assert lines(log) == ["a,0,1,x", "b,0,0,x"]
    assert "from 2 files" in account(files, log.source, "").printed[0]
