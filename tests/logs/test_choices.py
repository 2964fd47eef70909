"""The log of a task that is written outside the package."""

import numpy as np
import pandas as pd
import pytest

from revealed import BeliefLog, LogOptions, PlanningLog, read_belief_log, read_test_log
from revealed.logs.choices import ChoiceLog, read_choice_log
from revealed.logs.writing import write_table
from tests.logs.samples import frame, lines

TASK = {"actions": ("reject", "accept"), "inputs": ("offer", "time")}
HEADER = "subject,trial,choice,Offer,time,group"


@pytest.mark.parametrize("chosen", [" Accept,REJECT,", "1,0,NA", "2,1,"])
def test_actions_go_by_name_or_number_and_inputs_are_no_labels(save, chosen):
    rows = [f"a;{n};{action};{n},5;{9 - n};g\n" for n, action in enumerate(chosen.split(","))]
    log = read_choice_log(save(f"Offers\n{HEADER.replace(',', ';')}\n{''.join(rows)}"), **TASK)
    assert lines(log) == ["a,0,0,accept", "a,0,1,reject", "a,0,2,nan"]
    assert (log.actions.tolist(), log.labels) == ([1, 0, -1], ["group"])
    assert log.table[list(log.inputs)].to_numpy().tolist() == [[0.5, 9], [1.5, 8], [2.5, 7]]
    assert log.select([True, False, True]).inputs == ("offer", "time")


def test_a_name_that_is_a_number_is_no_position():
    log = read_choice_log(frame("person,action", "a,1", "a,2"), actions=("1", "2", "3"))
    assert log.actions.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (frame(HEADER, "a,0,accept,1,1,g", "a,1,maybe,1,1,g"), "row 1.*'maybe'.*reject.*accept"),
        (frame(HEADER, "a,0,accept,much,1,g"), "column 'Offer': 'much' is not a number"),
        (frame(HEADER, "a,0,accept,,1,g"), "column 'Offer': the empty cell is not a number"),
        (frame("person,action,time", "a,accept,1"), "no column 'offer'"),
    ],
)
def test_a_fault_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        read_choice_log(table, **TASK)


def test_a_test_log_is_read_as_the_fitted_one_was():
    header = "id,action,offer,time"
    fitted = read_choice_log(frame(header, "a,1,1,1", "a,2,1,1"), LogOptions(person_column="id"), **TASK)
    assert lines(read_choice_log(frame(header, "a,1,1,1"), **TASK, fitted=fitted.outline())) == [
        "a,0,2,reject"
    ]


def test_a_simulated_log_reads_back(tmp_path):
    action = pd.Categorical.from_codes([1, -1, 0], TASK["actions"])
    log = ChoiceLog.from_columns([2, 1], [0, 1], action=action, offer=[1, 2, 3], time=[0.25, np.nan, -1e-7])
    assert (log.inputs, log.labels, read_choice_log(log, **TASK)) == (TASK["inputs"], [], log)
    write_table(log.to_frame(), tmp_path / "events.csv")
    pd.testing.assert_frame_equal(read_choice_log(tmp_path / "events.csv", **TASK).table, log.table)


def test_regrouping_keeps_what_a_model_reads_and_nothing_that_names_a_person():
    table = frame(
        HEADER, "ann,4,accept,1,2,g", "ann,5,reject,3,4,g", "bo,0,accept,5,6,h", "cy,0,accept,7,8,h"
    )
    log = read_choice_log(table, **TASK).regrouped(np.array([2, 0]), np.array([0, 0]))
    assert (lines(log), log.labels) == (["p0,0,0,accept", "p0,1,4,accept", "p0,1,5,reject"], [])
    assert log.table["offer"].tolist() == [7, 1, 3]

    rows = ["ann,2024-01-01,c,5", "ann,2024-01-01,a,7", "bo,2024-01-02,b,9"]
    paid = read_belief_log(frame("person,time,action,observation", *rows), bandit=True)
    log = paid.regrouped(np.array([1]), np.array([0]))
    assert (type(log), log.pay.tolist(), log.arms, log.dates) == (BeliefLog, [9], 3, None)
    assert log.outline().ends is None


def test_an_outline_of_any_kind_reads_its_test_log():
    action = pd.Categorical.from_codes([1], TASK["actions"])
    test = frame("person,session,action,observation,state,offer,time", "p0,0,1,0,hall,2,3")
    for fitted, row in (
        (ChoiceLog.from_columns([1], [0], action=action, offer=[1], time=[1]), "p0,0,1,accept"),
        (read_choice_log(test, **TASK), "p0,0,1,accept"),
        (BeliefLog.from_arrays([1], [1], [1], [0]), "p0,0,1,1,0"),
        (PlanningLog.from_columns([1], [0], state=pd.Categorical(["porch"])), "p0,0,1,hall"),
    ):
        log = read_test_log(test, fitted.outline())
        assert (type(log), lines(log)) == (type(fitted), [row])
        assert getattr(log, "inputs", None) == getattr(fitted, "inputs", None)


def test_numbers_that_may_count_from_one_are_noted():
    log = read_choice_log(frame("person,action", "a,1", "a,2"), actions=("x", "y", "z"))
    assert any("count from 1" in note for note in log.source["notes"])
