"""Reading stimuli, inputs, open options and the standard tasks' layouts."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.logs.events import MISSED


def read(text, **options):
    frame = pd.read_csv(io.StringIO(text.replace(" / ", "\n")), dtype=str)
    return revealed.find_task("belief").read(
        frame, revealed.LogOptions(**options.pop("reading", {})), **options
    )


def test_two_amounts_are_pay_and_losses_of_either_sign_come_off_them():
    text = "person,action,gain,loss / p,1,80,0 / p,3,40, / p,2,80,-200 / p,4,40,30"
    reading = {"observation_column": "gain"}
    assert list(read(text, task="bandit", reading=reading).pay) == [80, 40, 80, 40]
    assert list(read(text, task="bandit", reading=reading | {"loss_column": "loss"}).pay) == [
        80,
        40,
        -120,
        10,
    ]
    for name in ("gain", "reward"):
        assert list(read(text.replace("gain", name), task="iowa").pay) == [80, 40, -120, 10]


def test_no_key_is_a_response_and_decks_count_from_one():
    log = read("subjID,cue,keyPressed,outcome / 1,1,1,1 / 1,2,,0 / 1,1,, / 1,2,1,-1", task="go-nogo")
    assert list(log.actions) == [1, 0, MISSED, 1]
    assert list(read("subjID,choice,gain,loss / 1,1,100,0 / 1,3,50,0", task="iowa").actions) == [0, 2]


def test_the_person_may_be_the_session():
    text = (
        "person,session,time,action,observation / p,b,2024-05-06 09:00,left,1 / p,a,2024-05-07 09:00,right,0"
    )
    log = read(text, task="reversal", reading={"session_column": "person"})
    assert (list(log.lengths), list(log.actions)) == ([2], [0, 1])


@pytest.mark.parametrize(
    "text",
    [
        "subjID,trial,level1_choice,level2_choice,reward / 1,1,1,4,1 / 1,2,2,, / 1,4,2,1,0 / 1,5,1,2,1",
        "person,trial,choice1,choice2,reward / 1,1,0,3,win / 1,2,1,, / 1,4,1,0,loss / 1,5,0,1,win",
        "person,trial,choice1,state,choice2,reward / 1,1,0,rare,4,1 / 1,2,1,,, / 1,4,1,rare,1,0 / 1,5,0,common,2,1",
        "person,trial,choice1,state,choice2,reward / 1,1,1,b,right,1 / 1,2,2,,, / 1,4,2,a,left,0 / 1,5,1,a,right,1",
        "person,trial,choice1,state,choice2,reward / 1,1,1,3,2,1 / 1,2,2,,, / 1,4,2,2,1,0 / 1,5,1,2,2,1",
    ],
)
def test_a_two_step_row_is_two_choices(text):
    log = read(text, task="two-step")
    assert list(log.table["step"]) == list(range(2, 12))
    assert list(log.actions) == [0, 1, 1, MISSED, MISSED, MISSED, 1, 0, 0, 1]
    assert list(log.observations) == [3, 1, MISSED, MISSED, MISSED, MISSED, 2, 0, 2, 1]


def test_the_transfer_phase_has_choices_and_no_feedback():
    log = read("subjID,type,choice,reward / 1,AB,1,1 / 1,cd,0,0 / 1,DA,0,", task="selection")
    assert (list(log.actions), list(log.observations)) == ([1, 0, 0], [1, 0, MISSED])
    assert list(log.table["stimulus"]) == ["AB", "CD", "DA"]


@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        ({"open": ["a b", "['b', 'c']", "c|A"]}, {}),
        ({"left": ["a", "c", "c"], "right": ["b", "b", "a"]}, {"open_columns": "left,right"}),
    ],
)
def test_open_options_are_read_and_written(cells, reading):
    frame = pd.DataFrame({"person": "p", "action": ["a", "b", "c"], "observation": [0, 1, 1], **cells})
    log = revealed.read_belief_log(frame, bandit=True, **reading)
    assert list(~log.closed) == [0b011, 0b110, 0b101]
    assert list(revealed.read_belief_log(log.to_frame(), bandit=True).closed) == list(log.closed)


@pytest.mark.parametrize(
    ("stimuli", "reading", "taken"),
    [
        (lambda action: np.arange(40) % 4, {}, True),
        (lambda action: np.arange(40) % 4, {"stimulus_column": "none"}, False),
        (lambda action: "<p>Choose</p>", {}, False),
        (lambda action: np.arange(40), {}, False),
        (lambda action: np.where(action ^ (np.arange(40) < 20), "cat.png", "dog.png"), {}, False),
    ],
)
def test_only_a_column_that_can_be_stimuli_is_taken_for_them(stimuli, reading, taken):
    action, outcome = np.random.default_rng(0).integers(2, size=(2, 40))
    frame = pd.DataFrame(
        {"person": np.arange(40) // 20, "cue": stimuli(action), "action": action, "observation": outcome}
    )
    log = revealed.read_belief_log(frame, bandit=True, **reading)
    assert ("stimulus" in log.table, log.labels) == (taken, ["cue"])
    assert ("stimulus" in revealed.read_test_log(frame[:2].assign(person="q"), log).table) == taken


def test_a_test_log_is_read_with_just_the_columns_of_the_fitted_one():
    frame = pd.DataFrame({"person": "p", "action": [0, 1, 0], "observation": [0, 1, 1]})
    fitted = revealed.read_belief_log(frame, bandit=True).outline()
    earlier = replace(
        fitted, reader_state=replace(fitted.reader_state, options=revealed.LogOptions())
    )  # as 0.2.0 saved
    for outline in fitted, earlier:
        later = revealed.read_test_log(frame.assign(open="yes", cue=["a", None, "a"]), outline)
        assert later.table.columns.intersection(later.optional).empty
    with pytest.raises(ValueError, match="has no column 'open'"):
        revealed.read_test_log(frame, revealed.read_belief_log(frame.assign(open="0 1"), bandit=True))


@pytest.mark.parametrize("task", ["go-nogo", "selection"])
def test_a_task_that_needs_its_stimuli_cannot_be_read_without_them(task):
    with pytest.raises(ValueError, match=f"{task} needs its stimuli"):
        read("person,stimulus,action,outcome / 1,12,1,1", task=task, reading={"stimulus_column": "none"})


RISK = "subjID,gain,loss,cert,gamble / 1,5,-2,0,1 / "


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("risk", RISK + "1,lots,-2,0,1", "row 1 .*'gain': 'lots' is not a number"),
        ("risk", RISK + "1,4,,0,1", "row 1 .*'loss': the empty cell is not a number"),
        ("risk", RISK + "1,4,-1,0,2", "row 1 .*'gamble': '2' could be either action"),
        ("risk", "subjID,gain,loss,gamble / 1,5,-2,1", "has no column 'cert'"),
        (
            "bandit",
            "person,open,action,reward / p,a b,a,1 / p,a c,b,0 / p,c,c,1",
            "row 1 .*'b' was not among the open",
        ),
        (
            "bandit",
            "person,open,action,reward / p,a b,a,1 / p,b x,b,0",
            "row 1 .*'b x' names an option that nobody",
        ),
        ("go-nogo", "subjID,keyPressed,outcome / 1,1,0 / 1,0,1", "has no column 'stimulus'"),
        (
            "go-nogo",
            "subjID,cue,keyPressed,outcome / 1,1,1,0 / 1,,0,1",
            "row 1 .*'cue': the empty cell is no stim",
        ),
        ("selection", "subjID,type,choice,reward / 1,12,1,1 / 1,7,0,0", "row 1 .*'7' is no pair of symbols"),
        (
            "selection",
            "subjID,type,choice,reward / 1,12,1,1 / 1,34,0,0 / 1,13,0,-1",
            "row 2 .*more than two outcomes",
        ),
        ("go-nogo", "subjID,cue,keyPressed,outcome / 1,1,1,1 / 1,2,0,3", "row 1 .*so is every outcome"),
        ("two-step", "person,choice1,choice2,reward / p,0,1,0 / p,1,2,1", "never shows the second planet"),
        ("iowa", "subjID,choice,gain,loss / 1,1,100,-250 / 1,2,100,-1.250", "row 1 .*or mark thousands"),
        ("bandit", "person,action,reward / p,a,-150 / p,b,50 / p,b,-1.150", "row 2 .*or mark thousands"),
        ("iowa", "subjID,choice,gain / 1,1,50 / 1,2,100", "has no column 'loss'"),
        (
            "two-step",
            "person,choice,reward / p,1,0 / p,2,1 / p,1,1",
            "row 1 .*follows an outcome of the same stage",
        ),
        ("two-step", "person,choice1,choice2,reward / p,1,1,0 / p,2,2,1", "never shows the second planet"),
        ("two-step", "person,choice1,choice2,reward / p,1,3,0 / p,2,0,1", "row 1 .*'0' is no arm"),
    ],
)
def test_a_bad_trial_gets_a_short_error_with_its_row(task, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, task=task)
