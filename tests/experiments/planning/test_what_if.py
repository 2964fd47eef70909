"""What a forecast takes as changed, and how it averages over people."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import revealed
from revealed.agents.planning.planner import Planner
from revealed.agents.planning.walking import expected_visits, sample_sessions
from revealed.envs.planning.changes import Changes
from revealed.experiments.planning import what_if
from revealed.experiments.planning.world import World
from tests.agents.planning.oracles import log_of, moves_of, random_task
from tests.cli.test_planning import RULES, clicks

MOVES = moves_of(
    ("a", "b", "cart", 1.0), ("a", "c", "item", 2.0), ("a", None, None, 0), ("b", "a", "item", 0.5),
    ("b", "c", "item", 3.0), ("b", None, None, 0), ("c", None, None, 0),
    columns=("state", "next", "type", "price"),
)  # fmt: skip
LOG = log_of("a b a", "a c", "a", "a b c", "a b", "a b a c", "a b a b")


@pytest.fixture(scope="module")
def fit():
    return revealed.fit_planning(LOG, MOVES, shared=True, discount=0.8)


@pytest.mark.parametrize(
    ("moves", "column"),
    [
        (MOVES.drop(columns="price"), "price"),
        (MOVES.drop(columns="type"), "type"),
        (MOVES.assign(price=np.nan), "price"),
        (MOVES.rename(columns={"price": "prize"}), "price"),
        (revealed.read_moves(MOVES.drop(columns="price")), "price"),
    ],
)
def test_moves_without_a_feature_are_refused(fit, moves, column):
    with pytest.raises(ValueError, match=f"no values of '{column}'"):
        revealed.what_if_planning(fit, moves)


def test_only_an_environment_may_lack_a_payment():
    lake = revealed.mdp_from_gymnasium("FrozenLake-v1")
    with pytest.raises(ValueError, match="no values of 'pays 1'"):
        revealed.read_moves(lake.to_frame().drop(columns="pays 1"), like=lake)
    unpaid = revealed.mdp_from_gymnasium(gymnasium.make("FrozenLake-v1", desc=["SF", "FH"]))
    assert revealed.read_moves(unpaid, like=lake).terms == lake.terms


def test_other_spellings_and_orders_are_no_change(fit):
    shouted = MOVES.map(lambda cell: cell.upper() if isinstance(cell, str) else cell).rename(
        columns=str.title
    )
    answer = revealed.what_if_planning(fit, shouted.iloc[::-1, ::-1])
    assert (len(answer.changes), list(answer.visits["state"])) == (0, ["a", "b", "c"])
    np.testing.assert_allclose(answer.visits["after"], answer.visits["before"])


def test_each_kind_of_change_is_listed(fit):
    changed = MOVES.copy()
    changed.loc[1, "next"], changed.loc[0, "price"], changed.loc[3, "type"] = "cc", 0, "cart"
    added = moves_of(("aa", "b", "cart", 1.0), ("a", "b", "cart", 4.0), columns=MOVES.columns)
    answer = revealed.what_if_planning(fit, pd.concat([changed, added]))
    assert set(
        answer.changes.table.drop(columns="action").to_csv(index=False, header=False).splitlines()
    ) == {
        "new dead end,cc,,,,",
        "new state that no move leads to,aa,,,,",
        "move added,a,cc,,,",
        "move added,a,b,,,",
        "move added,aa,b,,,",
        "move removed,a,c,,,",
        "value changed,a,b,price,1.0,0.0",
        "value changed,b,a,cart,0.0,1.0",
        "value changed,b,a,item,1.0,0.0",
    }
    assert "1 new dead end ('cc')" in repr(answer)


def test_a_change_of_chances_is_listed():
    old, new = (revealed.grid_task(2, blocks=2, slip=slip) for slip in (0.2, 0.4))
    row = Changes.between(old, new).table.query("state == next == 'r0c0' and action == 'up'")
    assert row[["term", "before", "after"]].to_numpy().tolist() == [
        ["probability", pytest.approx(0.9), pytest.approx(0.8)]
    ]


def test_sessions_cut_off_from_their_goal_count_neither_before_nor_after():
    log = log_of("a b", "a c", "a b c", "a b a c", goal=["b"] * 2 + ["c"] * 9)
    fit = revealed.fit_planning(log, MOVES.dropna(), shared=True, discount=0.8)
    answer = revealed.what_if_planning(fit, MOVES.dropna().query("next != 'c'"))
    assert answer.sessions_left_out == 3
    assert answer.visits.set_index("state").loc["c", ["before", "after"]].tolist() == [0, 0]
    assert answer.length[["before", "after"]].tolist() == pytest.approx([2, 2])


@pytest.mark.parametrize("command", ["fit", "validate", "clicks"])
def test_every_command_shows_a_new_state(cli, command):
    moves = MOVES
    if command == "clicks":
        moves = moves_of(("/", "/basket", 1), ("/basket", "/", 2), ("/", "/item/new", 0.5))
        clicks().query("person == 'p0'").to_csv("log.csv", index=False)
        Path("rules.toml").write_text("".join(f"{page} = '{rule}'\n" for page, rule in RULES.items()))
    else:
        LOG.to_frame().to_csv("log.csv", index=False)
    moves.to_csv("moves.csv", index=False)
    moves.assign(next=["typo", *moves["next"][1:]]).to_csv("typo.csv", index=False)
    moves.iloc[:, :-1].to_csv("short.csv", index=False)
    words = {
        "fit": "fit planning log.csv --task moves.csv --shared --discount 0.8",
        "validate": "validate planning --task moves.csv --shared --people 10 --fit-discount 0.8",
        "clicks": "fit shopping log.csv --page-rules rules.toml --reward planning --links moves.csv",
    }[command].split()
    assert f"no values of {moves.columns[-1]!r}" in cli(*words, "--what-if", "short.csv").err
    result = cli(*words, "--what-if", "typo.csv", "--out", "out")
    assert "('typo'), " in result.out, result.err
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary.get("what_if", summary)["changes"]["counts"]["move removed"] == 1
    assert pd.read_csv("out/changes.csv")["state"][0] == "typo"
    assert "What was changed" in Path("out/report.html").read_text()


def test_fewer_draws_for_a_large_task_keep_the_interval(fit, monkeypatch):
    """Under either count, 90% of all draws lie within the interval on average."""
    estimate, rng = fit.estimate, np.random.default_rng(0)
    world = World(fit.planner, fit.sessions, fit.task.states)
    lengths = what_if._visits(world, estimate, estimate.draws(1000, rng), fit.task.states)[:, -1]
    for work, seeds in ((1, 40), (what_if._WORK, 10)):
        monkeypatch.setattr(what_if, "_WORK", work)
        answers = (revealed.what_if_planning(fit, fit.task, seed=seed) for seed in range(1, seeds + 1))
        bounds = np.array([answer.length[["lower", "upper"]] for answer in answers])
        held = ((bounds[:, :1] < lengths) & (lengths < bounds[:, 1:])).mean()
        assert held == pytest.approx(0.9, abs=0.05)  # over three standard errors of 0.014


def test_visits_step_by_step_are_those_of_the_linear_solve():
    planner = Planner(random_task(1))
    policy, start = planner.uniform_policy(), np.eye(6)[0]
    solved = expected_visits(planner, policy, start, np.ones(1))
    for steps in (3, 2000):
        np.testing.assert_allclose(expected_visits(planner, policy, start, np.ones(steps)), solved, rtol=1e-6)


def test_sampled_sessions_are_the_same_when_their_buffer_grows():
    planner = Planner(random_task(1))
    policy, starts, rng = planner.uniform_policy(), np.zeros(600, int), np.random.default_rng(0)
    apart = np.concatenate(
        [sample_sessions(planner.graph, policy, starts[:1], -1, starts + 50, rng)[1] for _ in starts]
    )
    together = sample_sessions(planner.graph, policy, starts, -1, starts + 50, np.random.default_rng(0))[1]
    assert len(together) > 2048
    np.testing.assert_array_equal(together, apart)


def test_a_forecast_has_the_least_chi_squared_error_over_its_draws_and_adds_up():
    visits = np.random.default_rng(0).lognormal(0, 2, (30, 3))
    visits = np.c_[visits, visits.sum(axis=1)]
    forecast = what_if._typical(np.vstack([visits, np.full(4, np.nan)]))
    assert forecast[:-1].sum() == pytest.approx(forecast[-1])
    best = minimize(lambda guess: ((guess - visits) ** 2 / visits[:, -1:]).sum(), np.ones(4)).x
    np.testing.assert_allclose(forecast, best, rtol=1e-4)
