"""A belief log's codes for actions and observations."""

import numpy as np
import pandas as pd
import pytest

from revealed import BeliefLog, LogOptions, read_belief_log, read_test_log
from revealed.report.accounts import account
from tests.logs.samples import frame, lines, with_history

BANDIT = {"actions": 2, "observations": ("none", "reward")}
PLAIN = {"actions": 2, "observations": 2}
TIGER = {"actions": ("listen", "open-left", "open-right"), "observations": ("hear-left", "hear-right")}
HEADER = "person,step,action,observation"


def trials(actions, observations):
    return pd.DataFrame({"person": "p", "action": actions.split(","), "observation": observations.split(",")})


@pytest.mark.parametrize(
    ("task", "actions", "observations"),
    [
        (BANDIT, "1,0,,1", "1,0,,1"),
        ({}, "1.0,0.00e+00,NA,1", "1,0,NaN,1"),
        (BANDIT, "Right,left,,right", "WIN,loss,,win"),
        (BANDIT, "2,1,,2", "+1,−1,,1"),
        (BANDIT, "+1,-1,,1", "TRUE,FALSE,,TRUE"),
        (BANDIT, "j,f,,j", "reward,no_reward,,reward"),
        (PLAIN, "2,1,,2", "2,1,,2"),
        (TIGER, "Open Left,listen,,open_left", "right,left,,right"),
        (BANDIT | {"observation_codes": "2,1"}, "1,0,,1", "1,2,,1"),
        (PLAIN | {"action_codes": ["up", "NA"], "observation_codes": (1, 0)}, "NA,up,,NA", "0,1,,0"),
    ],
)
def test_a_coding_with_one_meaning_is_mapped(task, actions, observations):
    log = read_belief_log(trials(actions, observations), **task)
    assert list(log.actions) == list(log.observations) == [1, 0, -1, 1]


@pytest.mark.parametrize(
    ("task", "actions", "observations", "message"),
    [
        (BANDIT, "0,1", "1,2", "ambiguous.*--observation-codes"),
        (BANDIT, "0,1", "red,green", "ambiguous.*--observation-codes"),
        (BANDIT, "0,1", "none,loss", "--observation-codes"),
        (PLAIN, "left,right", "0,1", "ambiguous.*--action-codes"),
        (TIGER, "1,2", "1,2", "counts from 1 in one column.*--action-codes"),
        (PLAIN, "0,1", "-1,1", "ambiguous.*--observation-codes"),
        (BANDIT, "0,1,0,1,2", "0,0,0,0,0", r"row 4.*column 'action': '2' is out of range"),
        (BANDIT, "1,2,1,2,0", "0,0,0,0,0", r"row 4.*column 'action': '0' is out of range"),
        (BANDIT, "l,r,l,r,late", "0,0,0,0,0", r"row 4.*'late' is out of range"),
        (BANDIT, "0,0,0,0,0", "1,0,1,0,-1", r"row 4.*column 'observation': '-1' is out of range"),
        (BANDIT, "0,1", "1,", r"row 1.*column 'observation'.*half of a trial"),
        (BANDIT | {"action_codes": "a,b"}, "a,0", "1,1", r"row 1.*'0' is out of range"),
        (BANDIT | {"action_codes": "a,A"}, "a", "1", "a different code for each action"),
        (BANDIT | {"page_rules": "rules.toml"}, "0", "1", "--page-rules does not apply"),
    ],
)
def test_any_other_coding_is_refused(task, actions, observations, message):
    with pytest.raises(ValueError, match=message):
        read_belief_log(trials(actions, observations), **task)


def test_a_test_log_keeps_the_fitted_mapping():
    fitted = read_belief_log(trials("1,2", "win,win"), **BANDIT)
    assert lines(read_test_log(trials("1,1", "loss,win"), fitted)) == ["p,0,2,0,0", "p,0,3,0,1"]
    with pytest.raises(ValueError, match="'0' is out of range"):
        read_test_log(trials("0,1", "win,win"), fitted)
    with pytest.raises(ValueError, match="'2' is out of range"):
        read_test_log(trials("1,2", "0,0"), read_belief_log(trials("1,1", "0,1"), **BANDIT))


def test_a_trial_is_never_dropped():
    assert read_belief_log(frame(HEADER, "p,,,", "p,4,1,0")).source["left_out"] == {
        "no step and no action": 1
    }
    with pytest.raises(ValueError, match=r"row 1.*column 'person': the empty cell"):
        read_belief_log(frame(HEADER, "p,0,1,0", ",1,1,0"))


def test_a_log_in_memory_is_checked_against_the_task():
    log = BeliefLog.from_arrays([0, 2], [0, 1], [2], [0])
    assert read_belief_log(log, **TIGER) is log
    with pytest.raises(ValueError, match=r"Step 1 .* action 2, which is out of range"):
        read_belief_log(log, **BANDIT)


def test_the_mapping_is_shown(save, capsys):
    log = read_belief_log(paths := [save(trials("left,right,", "+1,-1,").to_csv())], LogOptions(), **BANDIT)
    printed = "\n".join(account(paths, log.source, log.describe()).printed)
    for words in (
        "left -> 0, right -> 1",
        "-1 -> 0 (none), 1 -> 1 (reward)",
        "Missed trials, which keep their place: 1",
    ):
        assert words in printed


@pytest.mark.parametrize(
    ("observations", "pay"),
    [
        ("25,-25,,25", [25, -25, 25]),
        ("10,0,,10", [10, 0, 10]),
        ("1.00,.00, ,1.00", [1, 0, 1]),
        ("correct,error,,correct", [1, 0, 1]),
        ("hit,miss,,hit", [1, 0, 1]),
        ("Reward,None,None,Reward", [1, 0, 1]),
        ("win,loss,too slow,win", [1, 0, 1]),
    ],
)
def test_outcomes_keep_their_amounts_and_a_trial_with_no_action_is_missed(observations, pay):
    log = read_belief_log(trials("2,1,None,2", observations), **BANDIT)
    assert (log.observations.tolist(), log.pay[[0, 1, 3]].tolist()) == ([1, 0, -1, 1], pay)
    assert log.binary
    assert np.isnan(log.pay[2])


@pytest.mark.parametrize("observations", ["10,5", "1,2", "-1,0", "red,green"])
def test_no_order_is_suggested_for_outcomes_of_unknown_worth(observations):
    with pytest.raises(ValueError, match="--observation-codes") as refusal:
        read_belief_log(trials("0,1", observations), **BANDIT)
    assert "--observation-codes=" not in str(refusal.value)


def test_three_outcomes_are_to_be_recoded_or_split():
    with pytest.raises(ValueError, match=r"Recode the outcomes into 2, or split the log with --keep"):
        read_belief_log(trials("0,1,0,1", "1,0,0,-1"), **BANDIT)


@pytest.mark.parametrize(
    ("actions", "numbers", "arms"),
    [("1,4,,2", [0, 3, -1, 1], 4), ("c,a,NA,b", [2, 0, -1, 1], 3), ("100,37,,39", [2, 0, -1, 1], 3)],
)
def test_a_bandit_has_any_arms_and_any_pay(actions, numbers, arms):
    log = read_belief_log(trials(actions, "61.5,-3,,99"), bandit=True)
    assert (log.actions.tolist(), log.arms, log.binary) == (numbers, arms, False)
    assert log.select([1, 1, 0, 1]).pay.tolist() == [61.5, -3, 99]
    assert read_belief_log(log.to_frame(), bandit=True).pay[0] == 61.5
    test = read_test_log(trials(actions.split(",")[1], "70"), log)
    assert (test.arms, test.observations.tolist()) == (arms, [1])
    assert with_history(test, log)[0].pay[[0, 4]].tolist() == [61.5, 70]


@pytest.mark.parametrize(
    ("actions", "pay", "message"),
    [
        ("1,2,1", "0,1,-999", "'-999' looks like a code"),
        ("1,2,1", "1,1,-999", "'-999' looks like a code"),
        ("1,-1,1,-1,0", "0,1,0,1,1", "'0' looks like a code"),
        ("1,2,-1", "0,1,0", "'-1' looks like a code"),
        ("1,2,1,2,1,2,0", "0,1,1,0,1,1,0", "never pays.*--missing 0"),
        ("1,2,99", "0,1,0", "'99' looks like a code"),
        ("a,b,timeout", "0,1,0", "--missing 'timeout'"),
        ("a,b,a,b", "3,4,5,x", "'x' is not a number"),
    ],
)
def test_a_stray_code_is_neither_an_arm_nor_an_amount(actions, pay, message):
    with pytest.raises(ValueError, match=message):
        read_belief_log(trials(actions, pay), bandit=True)


def test_a_cell_that_lists_a_session_s_choices_is_refused_as_a_list():
    with pytest.raises(ValueError, match=r"is a list.*one row"):
        read_belief_log(
            pd.DataFrame({"person": ["a"], "action": "[0, 1]", "observation": "[1, 1]"}), **BANDIT
        )


def test_a_poor_arm_that_is_seldom_chosen_is_an_arm():
    assert read_belief_log(trials("1,2,1,2,1,2,0", "50,61,52,63,54,65,3"), bandit=True).arms == 3
