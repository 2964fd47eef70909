"""Tables of moves as people and programs write them, and logs that do not quite follow them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.agents.planning import decisions
from revealed.agents.planning.planner import Planner
from revealed.envs.planning import mdp
from tests.agents.planning.oracles import log_of, moves_of

SHOP = "state,next,type\nhome,big cart,cart\nhome,,\nbig cart,home,home page\nbig cart,big cart,cart\nbig cart,,\n"
ROADS = moves_of(
    (1, 2, 4.0), (1, 3, 7.0), (2, 4, 6.5), (2, 3, 2.0), (3, 4, 3.0), columns=("state", "next", "length")
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "moves.csv").write_text(text, encoding="utf-8")
        return revealed.read_moves(tmp_path / "moves.csv", **options)

    return read


def listed(task):
    return sorted(task.to_frame().to_csv(index=False, header=False).splitlines())


def observed(log, task):
    return decisions.observe(log, Planner(revealed.read_moves(task)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("home,big cart,cart", "Home,big cart,cart"),
        ("home,big cart,cart", "home,BIG CART,Cart"),
        ("big cart,big cart", "big\u00a0cart,big  cart\u00a0"),
        ("home page", "home\u00a0page"),
        ("home,,", "home,NA,NA"),
    ],
)
def test_spellings_of_one_name_are_one(read, old, new):
    assert listed(read(SHOP.replace(old, new))) == listed(read(SHOP))


def test_a_log_may_spell_the_task_s_names_its_own_way(read):
    log = log_of("HOME x Home", action=["Big\u00a0Cart", None, "(End)"])
    log.table["state"] = log.table["state"].cat.rename_categories({"x": "Big\u00a0cart"})
    assert len(observed(log, read(SHOP))) == 3


def test_names_that_must_differ_stay_apart(read):
    task = read("state,action,next,cost\na,g,A,1\na,G,a,2\nA,g,a,3\nb,g,a,4\nB,h,b,5\n")
    assert listed(task) == ["A,g,a,3.0", "a,G,a,2.0", "a,g,A,1.0", "b,g,a,4.0", "b,h,b,5.0"]
    assert list(task.features.toarray()[observed(log_of("a A a"), task).choice, 0]) == [1, 3]


def test_total_is_a_state_unless_it_names_nothing_else(read):
    assert listed(read(SHOP.replace("home,", "Total,"))) == listed(read(SHOP.replace("home,", '"Total",')))
    assert "Total,," in listed(read(SHOP.replace("home,", "Total,")))
    summed = read(ROADS.to_csv(index=False) + "Total,,22.5\n")
    assert (listed(summed), summed.source["left_out"]) == (listed(revealed.read_moves(ROADS)), {"totals": 1})


def test_rounded_ids_are_refused_in_moves_and_in_logs(read):
    with pytest.raises(ValueError, match=r"line 2, column 'next'.*rounded"):
        read("state,next,length\n600000000000000101,6.000000000002622e+17,4\n")
    with pytest.raises(ValueError, match=r"column 'goal'.*rounded"):
        log_of("1 2", goal=6.000000000002622e17)


def test_a_bare_none_is_not_silently_no_type(read):
    with pytest.raises(ValueError, match="line 4, column 'type': 'None' could be a value"):
        read(SHOP.replace("home page", "None"))
    assert read(SHOP.replace("home page", '"None"')).terms == ("None", "cart")


def test_named_columns_carry_over_to_another_version_and_a_saved_fit(tmp_path):
    edges = ROADS.rename(columns={"state": "u", "next": "v"}).assign(way_id=range(5), shape=[[0.0]] * 5)
    task = revealed.read_moves(edges, from_column="U", to_column="v", features=["length"])
    assert listed(task) == listed(revealed.read_moves(ROADS))
    revealed.fit_planning(log_of("1 2 4", "1 2 3 4", "1 3 4"), task, shared=True, discount=1).save(tmp_path)
    for changed in (edges.drop(index=3), ROADS.drop(index=3)):
        answer = revealed.what_if_planning(revealed.load_fit(tmp_path), changed)
        assert answer.changes.shown().to_numpy().tolist() == [["move removed", "2", "3"]]
    with pytest.raises(ValueError, match="'shape' holds lists"):
        revealed.read_moves(edges, from_column="u", to_column="v")
    with pytest.raises(ValueError, match="no column 'toll'"):
        revealed.read_moves(ROADS, features="length,toll")


def test_the_commands_take_the_columns_too(cli):
    edges = ROADS.rename(columns={"state": "u", "next": "v"}).assign(key=range(5), oneway=[1, 1, 1, 0, 1])
    edges.to_csv("edges.csv", index=False)
    edges.assign(length=edges["length"].replace(7, 5)).to_csv("shorter.csv", index=False)
    task = [
        "--task",
        "edges.csv",
        "--from-column",
        "u",
        "--to-column",
        "v",
        "--features",
        "length",
        "--directed-column",
        "oneway",
    ]
    assert (
        cli("simulate", "planning", *task, "--reward", "length=-1", "--people", 10, "--out", "sim").code == 0
    )
    assert len(pd.read_csv("sim/moves.csv")) == 6
    options = ("--shared", "--discount", 0.8, "--what-if", "shorter.csv", "--out", "fit")
    assert "1 value changed ('length')" in cli("fit", "planning", "sim/events.csv", *task, *options).out
    assert json.loads(Path("fit/summary.json").read_text())["moves"]["rows_used"] == 5


def test_a_two_way_link_gets_one_move_back():
    back = moves_of((3, 2, 2.0), columns=ROADS.columns)
    both = listed(revealed.read_moves(pd.concat([ROADS, back])))
    assert listed(revealed.read_moves(ROADS.assign(directed=[1, 1, 1, 0, 1]))) == both
    assert (
        listed(
            revealed.read_moves(pd.concat([ROADS, back]).assign(directed=[True] * 3 + [False, True, False]))
        )
        == both
    )
    assert revealed.read_moves(ROADS.assign(directed=0), features="length,directed").terms == (
        "length",
        "directed",
    )
    with pytest.raises(ValueError, match="'-1' is neither 1"):
        revealed.read_moves(ROADS.assign(directed=-1))
    with pytest.raises(ValueError, match="has the opposite move"):
        observed(log_of("1 3 2"), ROADS)


def test_parallel_links_are_choices_of_their_own():
    task = revealed.read_moves(pd.concat([ROADS, moves_of((1, 2, 5.0), columns=ROADS.columns)]))
    onward = np.exp(-6.5) + np.exp(-5)
    routes = np.array([np.exp(-10), np.exp(-4) * onward, np.exp(-5) * onward])
    policy = revealed.solve_mdp(task, {"length": -1}, discount=1).policy
    np.testing.assert_allclose(policy["1"][["3", "2 #1", "2 #2"]], routes / routes.sum())
    taken = observed(log_of("1 2 4", "1 3 4", action=["2 #2", *[None] * 5]), task).choice
    assert list(task.features.toarray()[taken, 0]) == [5, 6.5, 7, 3]
    with pytest.raises(ValueError, match=r"'2 #1', '2 #2'\. Say which"):
        observed(log_of("1 2 4"), task)
    twins = moves_of((1, 2, 4.0), (1, 2, 4.0)).assign(key=[0, 1])
    assert revealed.read_moves(twins, features="cost").choices == 2


@pytest.mark.parametrize(
    "cell", ["['side', 'Main']", "[main, side]", "{main,side}", 'c("main", "side")', "main;side"]
)
def test_a_cell_that_lists_values_has_each_term(cell):
    task = revealed.read_moves(ROADS.assign(road=["main", cell, "side", "[0, 5]", "main"]))
    expected = {"main": [1, 1, 0, 0, 1], "side": [0, 1, 0, 1, 0], "[0, 5]": [0, 0, 1, 0, 0]}
    for each in (task, revealed.read_moves(task.to_frame())):
        assert (
            pd.DataFrame(each.features.toarray(), columns=each.terms).drop(columns="length").to_dict("list")
            == expected
        )


@pytest.mark.parametrize("cell", ["[1e+03,2.5e+03]", "[-Inf,0]", "[-0.5, 5]"])
def test_a_range_is_one_value(cell):
    task = revealed.read_moves(ROADS.assign(road=["main", cell, "main", cell, "main"]))
    assert set(task.terms) == {"length", "main", cell}


def test_repeated_states_are_merged_on_request():
    trace = pd.DataFrame({"person": "a", "state": [1, 1, 2, 2, 2, 4, 4], "goal": [None] * 6 + [4]})
    with pytest.raises(ValueError, match="give --merge-repeats"):
        observed(revealed.read_planning_log(trace), ROADS)
    log = revealed.read_planning_log(
        trace.assign(action=[None, 2, *[None] * 5]), revealed.LogOptions(merge_repeats=True)
    )
    assert log.table[["state", "action", "goal"]].to_csv(index=False).split()[1:] == ["1,2,", "2,,", "4,,4"]
    assert sum(log.source["left_out"].values()) == 4
    with pytest.raises(ValueError, match="looks like a whole path"):
        observed(log_of("1,2,4"), ROADS)


@pytest.mark.parametrize(("path", "goal"), [("3 4", "2"), ("3 1", "1"), ("1 moon", "moon"), ("1 3 4", "2")])
def test_a_session_whose_goal_is_out_of_reach_is_counted_and_left_out(path, goal):
    paths = ["1 2 4", "1 2 3 4", "1 2 4", "1 3 4"]
    logs = log_of(*paths, goal="4"), log_of(path, *paths, goal=[goal] * len(path.split()) + ["4"] * 13)
    clean, fit = (revealed.fit_planning(log, ROADS, shared=True, discount=1) for log in logs)
    np.testing.assert_allclose(fit.terms["coefficient"], clean.terms["coefficient"])
    assert "out of reach: 1 of 5" in fit.notes[0]
    assert "out of reach: 1 of 5" in revealed.predict_planning(clean, renamed(logs[1])).notes[0]
    np.testing.assert_allclose(
        *(revealed.what_if_planning(each, ROADS).visits["after"] for each in (fit, clean))
    )


def renamed(log):
    return log.to_frame().assign(session="later")


def test_too_many_states_or_goals_are_refused(monkeypatch):
    log = log_of("1 2", "1 3", goal=["2", "2", "3", "3"])
    monkeypatch.setattr(decisions, "MAX_GOAL_WORK", 10)
    assert len(observed(log, ROADS)) == 2
    monkeypatch.setattr(decisions, "MAX_GOAL_WORK", 9)
    with pytest.raises(ValueError, match=r"2 different goals.* the limit is 1"):
        observed(log, ROADS)
    monkeypatch.setattr(mdp, "MAX_STATES", 3)
    for source in (ROADS, "FrozenLake-v1", {"transition": np.ones((4, 1, 4)) / 4, "features": np.eye(4)}):
        with pytest.raises(ValueError, match="states, and the limit is 3"):
            revealed.solve_mdp(source, {}, discount=0.5)


@pytest.mark.parametrize("states", [100, 200, 40_000])
def test_names_are_kept_whatever_the_width_of_their_codes(states):
    """pandas holds a categorical's codes in 8, 16 or 32 bits."""
    ring = pd.DataFrame({"state": range(states), "next": np.arange(1, states + 1) % states})
    ring = ring.assign(
        action=ring["state"], cost=ring["state"] + 1, kind=(ring["state"] % 150).map("k{}".format)
    )
    task = revealed.read_moves(ring)
    pd.testing.assert_frame_equal(task.to_frame()[ring.columns].astype(object).astype(ring.dtypes), ring)
    log = revealed.read_planning_log(ring.assign(person="a")[["person", "state", "action"]])
    np.testing.assert_array_equal(observed(log, task).choice, range(states))


def test_states_may_be_named_after_feature_columns(tmp_path):
    (tmp_path / "moves.csv").write_text("state,next,home,cart\nhome,cart,0,1\ncart,home,1,0\n")
    assert revealed.read_moves(tmp_path / "moves.csv").describe() == "2 states, 2 moves, 2 reward terms"
