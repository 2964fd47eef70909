"""Tasks of many states, or with no discount, which can be read and simulated though not planned over."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revealed import BeliefTask, random_task, simulate_belief
from revealed.agents.belief.latent import look_ahead, soft_plan
from revealed.envs.belief import moves, pomdp
from revealed.envs.belief import task as tasks
from revealed.envs.belief.pomdp import parse_pomdp
from revealed.envs.belief.wildcards import ANY, WildcardTable
from tests.envs.belief.test_task_files import TIGER


def ring(states):
    """Going moves one state on, nine times in ten. The observation is the parity, and state 1 pays on arrival."""
    lines = [f"discount: 0.9 states: {states} actions: stay go observations: even odd start: 0"]
    lines += ["T: * : * : * 0.0", "T: stay identity", "R: go : * : 1 : * 10"]
    for state in range(states):
        lines += [f"T: go : {state} : {(state + 1) % states} 0.9", f"T: go : {state} : {state} 0.1"]
        lines += [f"O: * : {state} : {state % 2} 1"]
    return "\n".join(lines)


@pytest.mark.parametrize("states", [90, 870, 12_545])
def test_a_file_of_many_states_is_read_simulated_and_written(cli, states):
    Path("ring.POMDP").write_text(ring(states))
    size = "--people", 2, "--sessions", 20, "--steps", 50
    assert cli("simulate", "belief", "--task", "ring.POMDP", *size, "--out", "out").code == 0
    task, trials = BeliefTask.read("out/task.json"), pd.read_csv("out/events.csv")
    assert (task.states, task.transition[1][states - 1, 0], task.reward[:3, 1].tolist()) == (
        states,
        0.9,
        [9, 1, 0],
    )
    moved = trials["observation"] != trials["observation"].shift().where(trials["step"] > 0, 0)
    going = trials["action"] == 1
    assert not moved[~going].any()
    assert moved[going].mean() == pytest.approx(0.9, abs=4 * 0.3 / np.sqrt(going.sum()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "simulate belief --task ring.POMDP --agent ideal",
            "cannot plan over beliefs: this task's actions × states²",
        ),
        ("validate belief --task ring.POMDP", "the limit for a fit is 5,000"),
        (
            "simulate belief --task one.POMDP --agent ideal",
            "cannot plan with a discount of 1: give --discount",
        ),
        ("validate belief --task one.POMDP", "cannot be fitted with a discount of 1. Give --discount"),
        ("simulate belief --task full.POMDP", "set 5,000,000,000 probabilities other than 0"),
    ],
)
def test_what_needs_a_limit_is_refused(cli, arguments, message):
    Path("ring.POMDP").write_text(ring(500))
    Path("one.POMDP").write_text(TIGER.replace("0.95", "1.0"))
    Path("full.POMDP").write_text("states: 50000 actions: 2 observations: 2 T: * uniform O: * uniform")
    assert message in " ".join(cli(*arguments.split()).err.split())


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    (path := tmp_path / "tiger.pomdp").write_text(TIGER)
    monkeypatch.setattr(pomdp, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        BeliefTask.read(path)


@pytest.mark.parametrize("heading", ["discount: 1.0\nvalues: reward", "values: rewards"])
@pytest.mark.parametrize(("option", "discount"), [((), 1), (("--discount", 0.9), 0.9)])
def test_a_file_with_no_discount_is_simulated(cli, heading, option, discount):
    Path("task.POMDP").write_text(TIGER.replace("discount: 0.95\nvalues: reward", heading))
    assert (
        cli("simulate", "belief", "--task", "task.POMDP", "--sessions", 1, *option, "--out", "out").code == 0
    )
    assert BeliefTask.read("out/task.json").discount == discount


def test_a_colon_may_stand_before_a_single_number():
    text = re.sub(r"\* (-?1)", r"* : \1", TIGER) + "T: listen : L : L : 0.75 T: listen : L : R : .25"
    task = BeliefTask.read(parse_pomdp(text))
    assert (task.transition[0, 0].tolist(), task.reward[0].tolist()) == ([0.75, 0.25], [-1, -100, 10])


@given(st.integers(0, 10_000))
def test_wildcards_give_what_writing_into_a_full_table_gives(seed):
    rng, shape = np.random.default_rng(seed), (2, 3, 4)
    table, full = WildcardTable(shape), np.zeros(shape)
    for _ in range(8):
        place = [ANY if rng.random() < 0.4 else int(rng.integers(n)) for n in shape[: rng.integers(1, 4)]]
        values = rng.integers(3, size=shape[len(place) :] if rng.random() < 0.5 else ())
        full[tuple(slice(None) if index == ANY else index for index in place)] = values
        if np.ndim(values):
            table.set_block(place, np.flatnonzero(values), values[values != 0])
        else:
            table.fill(place, values)
    places, values = table.nonzero()
    assert np.array_equal(places, full.nonzero())
    assert np.array_equal(values, full[places])


@pytest.mark.parametrize("held", [0, moves.MAX_HELD])
def test_a_task_that_counts_as_large_is_simulated_as_a_small_one_is(monkeypatch, held):
    options = {"people": 2, "sessions": 5, "steps": 40, "missed": 0.2, "mismatch": 0.4, "individuality": 0.3}
    small = simulate_belief(task=(task := random_task(6, 3, 3)), **options)
    monkeypatch.setattr(tasks, "MAX_SMALL", 0)
    monkeypatch.setattr(moves, "MAX_HELD", held)
    listed = BeliefTask.read(json.loads(json.dumps(task.to_dict())))
    large = simulate_belief(task=listed, **options)
    assert isinstance(listed.transition, np.ndarray) == bool(held)
    assert large.log.table.equals(small.log.table)
    assert (large.beliefs == small.beliefs).all()
    assert listed.outcomes == pytest.approx(task.outcomes)


def test_the_policy_with_no_discount_is_the_limit_of_discounted_ones():
    task = random_task(4, rows="dense")
    found = look_ahead(replace(task, discount=1), task.moves)
    assert found == pytest.approx(soft_plan(replace(task, discount=0.9999), task.transition)[0], abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probability": [1, 0.5]}, "transition[1][1] sums to 0.5"),
        ({"probability": [1, -1]}, "no probability"),
        ({"next_state": [0, 0.5]}, "must list moves between states"),
        ({"next_state": [0]}, "transition[1].next_state has the shape (1,)"),
        ({"next": [0, 1]}, "must have the keys"),
    ],
)
def test_a_bad_list_of_moves_is_refused(change, message):
    stay = {"state": [0, 1], "next_state": [0, 1], "probability": [1, 1]}
    with pytest.raises(ValueError, match=re.escape(message)):
        replace(random_task(2), transition=[stay, stay | change])
