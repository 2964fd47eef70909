"""``believed``, and the ``.POMDP`` format."""

import re
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revealed import BeliefTask, random_task, reversal_task, tiger_task
from revealed.envs.belief.catalogue import name_of
from revealed.envs.belief.pomdp import parse_pomdp

TIGER = """# Kaelbling, Littman and Cassandra's example
discount: 0.95
values: reward
states: L R
actions: listen left right
observations: growl-left growl-right
T:listen
identity
T: left uniform
T: right : *
reset
O: * uniform
O: listen
0.85 0.15
0.15 0.85  # a comment
R: listen : * : * : * -1
R: left : L : * : * -100
R: left : R : * : * 10
R: right : L : * : * 10
R: right : R : * : * -100
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_tiger_in_the_pomdp_format_is_our_tiger(tmp_path, encoding, newline):
    (path := tmp_path / "tiger.POMDP").write_text(TIGER, encoding, newline=newline)
    task = gym.make("revealed/BeliefTask-v0", task=str(path)).unwrapped.task
    for key in ("transition", "emission", "reward", "initial", "discount"):
        assert getattr(task, key) == pytest.approx(getattr(tiger_task(), key))
    assert task.action_names == ("listen", "left", "right")


@given(st.integers(0, 10_000))
def test_any_way_of_writing_the_tables_gives_the_same_task(seed):
    rng = np.random.default_rng(seed)
    states, actions, observations = rng.integers(2, 5, 3)
    tables = {
        "T": rng.dirichlet(np.ones(states), (actions, states)),
        "O": rng.dirichlet(np.ones(observations), (actions, states)),
        "R": rng.normal(size=(actions, states, states, observations)),
    }
    cost = rng.random() < 0.5
    lines = [
        f"values: {'cost' if cost else 'reward'} discount : 0.5",
        f"states: {states}",
        f"actions: {actions}",
    ]
    lines += [f"observations: {observations}", "T: * uniform", "R: * : * : * : * 99"]

    def write(keyword, place, table):
        if table.ndim and (not place or rng.random() < 0.6):
            for index in rng.permutation(len(table)):
                write(keyword, [*place, str(index)], table[index])
        else:
            gap = rng.choice([" ", "\n", "\t ", " # T: 0\n"])
            words = [
                f"{keyword}:{rng.choice([':', ' : ']).join(place)}",
                *map(repr, np.ravel(table).tolist()),
            ]
            lines.append(gap.join(words))

    for keyword, table in tables.items():
        write(keyword, [], table)
    task, mean = BeliefTask.read(parse_pomdp("\n".join(lines))), np.zeros((states, actions))
    for a, s, n, o in np.ndindex(tables["R"].shape):
        mean[s, a] += tables["T"][a, s, n] * tables["O"][a, n, o] * tables["R"][a, s, n, o]
    assert task.transition == pytest.approx(tables["T"])
    assert task.emission == pytest.approx(tables["O"])
    assert task.reward == pytest.approx(-mean if cost else mean)


@given(st.integers(0, len(TIGER)), st.integers(0, 12), st.text(" :*\n.-019eLRTO#²", max_size=4))
def test_a_damaged_file_is_read_or_refused(start, length, junk):
    try:
        task = BeliefTask.read(parse_pomdp(TIGER[:start] + junk + TIGER[start + length :]))
    except ValueError:
        return
    assert task.transition.sum(axis=-1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("start", "initial"),
    [
        ("start: 0.2 .8", [0.2, 0.8]),
        ("start: R", [0, 1]),
        ("start exclude: 1", [1, 0]),
        ("start: uniform", [0.5] * 2),
    ],
)
def test_the_forms_of_start(start, initial):
    task = BeliefTask.read(parse_pomdp(TIGER.replace("T:listen", f"{start}\nT:listen")))
    assert task.initial == pytest.approx(initial)
    assert task.transition[2, 0] == pytest.approx(initial)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.15 0.85", "0.15 0.75", "the row 'O: listen : R' sums to 0.9"),
        ("0.15 0.85", "0.15", "line 13, O: has 3 numbers, but needs 4"),
        ("0.85 0.15", "0,85 0,15", "'0,85' stands where a number belongs"),
        ("T: left", "T: lfet", "line 9, T: 'lfet' is not one of the 3 actions"),
        ("states: L R", "states: 1000000000", "from 1 to 100,000"),
        ("discount: 0.95", "discount: 1.5", "discount must be"),
        ("states:", "sates:", "'sates:', which is no keyword"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_pomdp_file_is_refused_naming_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "tiger.pomdp").write_text(TIGER.replace(old, new))
    with pytest.raises(ValueError, match=r"tiger\.pomdp.*" + re.escape(message)):
        BeliefTask.read(path)


def believing(**believed):
    return replace(tiger_task(), believed=believed)


def test_believed_parameters_are_centred_on_the_world_and_read_back():
    even = [[0.5, 0.5]] * 2
    task = believing(
        emission=[[["ear", "rest"], ["Rest", "ear"]], even, even], reward=[[-1, "bite", 10], [-1, 10, "bite"]]
    )
    assert task.believed.parameters == {"ear": (0.85, 1), "bite": (-100, None)}
    assert BeliefTask.read(task.to_dict()).to_dict() == task.to_dict()
    row = [0.1, "leak", "leak", "rest"]
    assert (
        replace(random_task(2, 4), believed={"emission": [row, row]}).believed.parameters["leak"].most == 0.45
    )


@pytest.mark.parametrize(
    ("believed", "message"),
    [
        ({"rewards": []}, "no key 'rewards'"),
        ({"reward": [[0, 0], [0, 0]]}, "believed.reward[0] must be a list of 3"),
        ({"reward": [[0, 0, "rest"]] * 2}, "only in a row of probabilities"),
        ({"reward": [[0, 0, "1-p"]] * 2}, "believed.reward[0][2] is '1-p'"),
        ({"reward": [[0, 0, "lapse"]] * 2}, "that name is taken"),
        ({"reward": [[0, "tiger", 0], [0, 0, "tigre"]]}, "looks misspelt"),
        ({"reward": [[0, "penalty", 0], [0, 0, "penelty"]]}, "looks misspelt"),
        ({"transition": [[["stay", "rst"]] * 2] * 3}, "believed.transition[0][0] cannot sum to 1"),
        ({"transition": [[["stay", 0.1]] * 2] * 3}, 'Make one of its entries "rest"'),
        ({"transition": [[[1.2, "rest"]] * 2] * 3}, "its numbers sum to 1.2"),
        ({"transition": [[[0.2, 0.7]] * 2] * 3}, "its numbers sum to 0.9"),
    ],
)
def test_a_bad_believed_is_refused_naming_the_cause(believed, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        believing(**believed)


def test_deep_nesting_is_refused(tmp_path):
    (path := tmp_path / "task.json").write_text('{"transition": ' + "[" * 900 + "]" * 900 + "}")
    with pytest.raises(ValueError, match="nested"):
        BeliefTask.read(path)
    nest = [1]
    for _ in range(2000):
        nest = [nest]
    with pytest.raises(ValueError, match="where a number belongs"):
        BeliefTask.read(tiger_task().to_dict() | {"reward": nest})


def test_a_named_task_is_known_by_its_rules():
    assert name_of(BeliefTask.read(reversal_task(0.7, 0.4, 0.1).to_dict())) == "reversal"
    assert name_of(BeliefTask.read(parse_pomdp(TIGER))) == "tiger"
    assert name_of(BeliefTask.read(parse_pomdp(TIGER.replace("-100", "-50")))) is None
    assert name_of(random_task(2, 2)) is None
