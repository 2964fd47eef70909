"""A belief log's codes for actions and observations."""

import pandas as pd
import pytest

from revealed import BeliefLog, LogOptions, read_belief_log, read_test_log
from revealed.cli.reading import load_belief_log
from tests.logs.samples import frame, lines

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
        (BANDIT, "0,", "1,0", r"row 1.*column 'action'.*half of a trial"),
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
    load_belief_log([save(trials("left,right,", "+1,-1,").to_csv())], LogOptions(), **BANDIT)
    printed = capsys.readouterr().out
    for words in (
        "left -> 0, right -> 1",
        "-1 -> 0 (none), 1 -> 1 (reward)",
        "Missed trials, which keep their place: 1",
    ):
        assert words in printed
