"""Ends and time: absorbing states, places in a horizon, and panels."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

import revealed
from tests.agents.planning.oracles import log_of, moves_of

CORRIDOR = moves_of(
    (0, 0, 0, 1), (0, 1, 1, 1), (1, 0, 0, 1), (1, 1, 2, 1), (2, 0, 2, 0), (2, 1, 2, 0),
    columns=("state", "action", "next", "move"),
)  # fmt: skip
WALKS = ("0 1 2", "0 0 1 2", "0 1 2", "0 1 0 1 2")
NEXT = np.array([[1, 0], [2, 1], [2, 2]])
FEATURES = np.array([[[1, 0], [0, 0]], [[1, 0], [0, 1]], [[1, 0], [0, 2]]])
"""Of studying and of working, at each level of schooling: the tuition and the wage."""
SCHOOL = revealed.mdp_from_arrays(np.eye(3)[NEXT], FEATURES)
LIVES = {"a": "000 110 221 321", "b": "000 111 210 321", "c": "001 100 211 311"}
LATE = {"d": "201 301", "e": "311"}
"""Each word is a place in the horizon, a state and an action."""


def coefficients(log, task, **options):
    return revealed.fit_planning(log, task, shared=True, discount=0.95, **options).terms["coefficient"]


def corridor_env():
    env = gymnasium.Env()
    env.action_space, env.P = SimpleNamespace(n=2), {state: {} for state in range(3)}
    for state, action, following, move in CORRIDOR.to_numpy():
        env.P[state][action] = [(1.0, following, move, False)]
    return env


@pytest.mark.parametrize(
    "task",
    [
        CORRIDOR,
        CORRIDOR[::-1],
        {
            "transition": np.eye(3)[CORRIDOR["next"]].reshape(3, 2, 3),
            "features": [[1], [1], [0]],
            "start": np.ones(3) / 3,
        },
        corridor_env(),
    ],
    ids=["table", "end first", "arrays", "gymnasium"],
)
def test_an_end_written_as_loops_is_an_end(task):
    def loss(move):
        values = np.zeros(3)
        for _ in range(200):
            q = move + 0.95 * values[[[0, 1], [0, 2]]]
            values[:2] = logsumexp(q, axis=1)
        return -(log_softmax(q, axis=1) * [[1, 5], [1, 4]]).sum()

    assert coefficients(log_of(*WALKS), task)[0] == pytest.approx(minimize(loss, -1.0).x[0], abs=1e-3)
    assert revealed.simulate_planning(task=task, people=2, reward={}).log.lengths.min() > 1


def test_the_environment_plays_an_end_s_loops_as_written_and_a_rollout_ends_there():
    env = gymnasium.make("revealed/FiniteMDP-v0", task=CORRIDOR, reward={"move": -1}, steps=4)
    env.reset(seed=0)
    steps = [env.step(1)[:4] for _ in range(4)]
    assert steps == [(1, -1, False, False), (2, -1, False, False), (2, 0, False, False), (2, 0, False, True)]
    assert env.unwrapped.task.terminal[2]
    log = revealed.rollout_planning(lambda states, _: np.ones_like(states), CORRIDOR, sessions=1)
    assert log.table["state"].tolist() == ["0", "1", "2"]


def test_rows_that_pad_a_session_in_its_end_state_change_nothing():
    logs = log_of(*WALKS), log_of(*((walk + " 2" * 4)[:11] for walk in WALKS))
    plain, padded = (revealed.fit_planning(log, CORRIDOR, shared=True, discount=0.95) for log in logs)
    pd.testing.assert_frame_equal(
        *(revealed.what_if_planning(fit, CORRIDOR).visits for fit in (plain, padded))
    )
    with pytest.raises(ValueError, match="no move from the state '2'"):
        coefficients(log_of("1 2 2 1"), CORRIDOR)


def test_an_absorbing_state_with_a_feature_goes_on_paying():
    task = revealed.read_moves(CORRIDOR.assign(pension=[0, 0, 0, 0, 1, 0]))
    values = revealed.solve_mdp(task, {"pension": 2}, discount=0.9).values
    assert values["2"] == pytest.approx(np.logaddexp(2, 0) / 0.1)


def panel(lives, first=0):
    rows = [(person, *map(int, word)) for person, life in lives.items() for word in life.split()]
    table = pd.DataFrame(rows, columns=["person", "step", "state", "action"])
    return table.assign(step=table["step"] + first)


def log_policy(reward):
    """Backward induction, indexed [place, state, action]."""
    values, result = np.zeros(3), []
    for _ in range(4):
        q = FEATURES @ np.array(reward) + 0.95 * values[NEXT]
        values = logsumexp(q, axis=1)
        result.insert(0, log_softmax(q, axis=1))
    return np.array(result)


def best(lives):
    rows = tuple(panel(lives)[["step", "state", "action"]].to_numpy().T)
    return minimize(lambda reward: -log_policy(reward)[rows].sum(), np.zeros(2)).x


@pytest.mark.parametrize("first", [0, 1, 16, 2011])
def test_people_first_seen_late_have_what_is_left_of_the_horizon(first):
    np.testing.assert_allclose(
        coefficients(panel(LIVES | LATE, first), SCHOOL, horizon=4), best(LIVES | LATE), atol=1e-3
    )


def test_time_passes_in_a_gap():
    lives = LIVES | {"f": "000 221 321"}  # no one move leads from 0 to 2
    np.testing.assert_allclose(coefficients(panel(lives, 1), SCHOOL, horizon=4), best(lives), atol=1e-3)
    log = panel(lives)
    log["action"] = log["action"].mask(log["step"] == 0)
    np.testing.assert_allclose(
        coefficients(log, SCHOOL, horizon=4), best(LIVES | {"f": "221 321"}), atol=1e-3
    )


def test_steps_that_do_not_show_the_horizon_s_start_are_refused_or_told():
    late = {person: life[8:] for person, life in LIVES.items()} | {"d": "200 311", "e": "211 310"}
    with pytest.raises(ValueError, match=r"steps run from 3 to 4.*--first-step"):
        coefficients(panel(late, 1), SCHOOL, horizon=4)
    np.testing.assert_allclose(
        coefficients(panel(late, 1), SCHOOL, horizon=4, first_step=1), best(late), atol=1e-3
    )

    counter = panel(LIVES).assign(session=lambda log: log["person"], person="a", step=range(12))
    np.testing.assert_allclose(coefficients(counter, SCHOOL, horizon=4), best(LIVES), atol=1e-3)
    for horizon in (4, 20):
        with pytest.raises(ValueError, match="--first-step each"):
            coefficients(counter[:-1], SCHOOL, horizon=horizon)
    expected = best(LIVES | {"c": LIVES["c"][:-4]})
    np.testing.assert_allclose(
        coefficients(counter[:-1], SCHOOL, horizon=4, first_step="each"), expected, atol=1e-3
    )


def test_a_test_log_is_placed_as_the_fitted_one_was(tmp_path):
    lives = LIVES | {"f": "001 100"}
    revealed.fit_planning(panel(lives, 1), SCHOOL, shared=True, discount=0.95, horizon=4).save(tmp_path)
    fit, test = revealed.load_fit(tmp_path), panel(LATE | {"f": "211 310"}, 1)
    expected = log_policy(fit.terms["coefficient"])[test["step"] - 1, test["state"], test["action"]]
    np.testing.assert_allclose(
        revealed.predict_planning(fit, test).table.query("taken == 1")["chance"], np.exp(expected)
    )
    for step, message in ((0, "before the horizon"), (5, "past the horizon")):
        with pytest.raises(ValueError, match=message):
            revealed.predict_planning(fit, test[:1].assign(step=step))


def test_a_forecast_starts_and_stops_where_the_sessions_did(tmp_path):
    lives = LIVES | LATE | {"f": "101 201"}  # who is lost before the last step
    revealed.fit_planning(panel(lives, 1), SCHOOL, shared=True, discount=0.95, horizon=4).save(tmp_path)
    fit, expected = revealed.load_fit(tmp_path), np.zeros(3)
    policy = np.exp(log_policy(fit.terms["coefficient"]))
    for life in lives.values():
        chances = np.eye(3)[int(life[1])]
        for word in life.split():
            expected += chances / len(lives)
            chances = np.einsum("s,sa,san->n", chances, policy[int(word[0])], np.eye(3)[NEXT])
    np.testing.assert_allclose(revealed.what_if_planning(fit, SCHOOL).visits["after"], expected)


def dated(log, unit):
    return log.assign(time=pd.Timestamp("2011-09-01") + log["step"] * pd.Timedelta(unit))


@pytest.mark.parametrize("unit", ["365D", "1h"])
@pytest.mark.parametrize("dropped", [[], ["step"]])
def test_a_dated_panel_has_one_session_for_each_person(unit, dropped):
    log = dated(panel(LIVES), unit).drop(columns=dropped)
    np.testing.assert_allclose(coefficients(log, SCHOOL, horizon=4), best(LIVES), atol=1e-3)
    early = log.groupby("person").cumcount() < 3
    fit = revealed.fit_planning(log[early], SCHOOL, shared=True, discount=0.95, horizon=4)
    assert set(revealed.predict_planning(fit, log[~early]).table["step"]) == {3}


def test_dates_alone_do_not_give_late_entrants_the_whole_horizon():
    log = dated(panel(LIVES | LATE), "365D")
    with pytest.raises(ValueError, match="2 of its people are first seen after"):
        coefficients(log.drop(columns="step"), SCHOOL, horizon=4)
    np.testing.assert_allclose(coefficients(log, SCHOOL, horizon=4), best(LIVES | LATE), atol=1e-3)
    each = coefficients(log.drop(columns="step"), SCHOOL, horizon=4, first_step="each")
    renumbered = log.assign(step=log.groupby("person").cumcount())
    sittings = dated(panel(LIVES | LATE), "1min").drop(columns="step")
    for fresh in (renumbered, sittings):
        np.testing.assert_allclose(coefficients(fresh, SCHOOL, horizon=4), each)


def test_pauses_split_a_log_only_where_they_are_the_exception():
    def sessions(minutes, **options):
        log = pd.DataFrame(
            {"person": "a", "state": 0, "time": pd.to_datetime(minutes, unit="m", origin="2024-01-01")}
        )
        return list(revealed.read_planning_log(log, revealed.LogOptions(**options)).lengths)

    assert sessions([0, 1, 2, 100, 101]) == [3, 2]
    assert sessions([0, 1440, 1440, 2880]) == [4]
    assert sessions([0, 100, 200, 201], idle_minutes=60) == [1, 1, 2]
    with pytest.raises(ValueError, match="2 of the 3 pauses"):
        sessions([0, 100, 200, 201])


def test_a_state_that_loses_its_exit_or_its_pay_does_not_become_an_end():
    fit = revealed.fit_planning(panel(LIVES), SCHOOL, shared=True, discount=0.95, horizon=4)
    no_school = SCHOOL.to_frame().drop(index=0)
    np.testing.assert_allclose(revealed.what_if_planning(fit, no_school).visits["after"], [4, 0, 0])
    unpaid = {"transition": np.eye(3)[NEXT], "features": FEATURES * np.array([1, 1, 0])[:, None, None]}
    assert set(revealed.what_if_planning(fit, unpaid).changes.table["change"]) == {"value changed"}
    unpaid["transition"][1], unpaid["features"][1] = np.eye(3)[1], 0
    assert revealed.what_if_planning(fit, unpaid).changes.dead_ends == ["1"]
