"""Estimators and agents of a user's own."""

import numpy as np
import pandas as pd
import pytest

import revealed
from tests.agents.planning.oracles import random_task

HERE = __name__
TASK = random_task(4, states=8)
REWARDS = pd.DataFrame(np.random.default_rng(0).normal(0, 1.5, (12, 3)), list("abcdefghijkl"), TASK.terms)
WORLD = {"task": TASK, "reward": REWARDS, "steps": 30, "discount": 0.7}


class Returns:
    def __init__(self, make):
        self.fit = lambda log, task, seed: make(log, task)


oracle = Returns(lambda log, task: REWARDS.iloc[::-1, ::-1])
one_row = Returns(lambda log, task: REWARDS.iloc[:1])
series = Returns(lambda log, task: REWARDS.iloc[0])
a_fit = Returns(lambda log, task: revealed.fit_planning(log, task, shared=True, discount=0.5))
misnamed = Returns(lambda log, task: REWARDS.rename(columns={"t0": "toll"}))
too_few = Returns(lambda log, task: REWARDS.iloc[:5])
shares = Returns(
    lambda log, task: pd.crosstab(log.table["person"], log.table["state"], normalize="index").filter(
        task.terms
    )
)
nothing = Returns(lambda log, task: None)


def soft(task, reward, discount, goal):
    return 3 * revealed.solve_mdp(task, reward, discount=discount, goal=goal).policy


def negative(task, reward, discount, goal):
    return soft(task, reward, discount, goal) - 1


def unnamed(task, reward, discount, goal):
    return soft(task, reward, discount, goal).reset_index(drop=True)


@pytest.fixture(scope="module")
def cohort():
    return revealed.simulate_planning(**WORLD, sessions=20)


def test_each_person_s_own_rewards_predict_forecast_and_are_saved(cohort, tmp_path):
    fit = revealed.fit_planning(cohort.log, TASK, method=f"{HERE}:oracle", discount=0.7)
    np.testing.assert_allclose(fit.estimates, REWARDS)
    fit.save(tmp_path)
    test = cohort.log.to_frame().astype({"person": str, "session": str}).replace({"person": {"b": "unseen"}})
    table = revealed.load_fit(tmp_path).predict(test.assign(session="new " + test["session"])).table
    for person, reward in {"c": REWARDS.loc["c"], "unseen": REWARDS.mean()}.items():
        policy = revealed.solve_mdp(TASK, dict(reward), discount=0.7).policy["s0"]
        first = table[(table["person"] == person) & (table["step"] == 0)]
        np.testing.assert_allclose(first["chance"], policy[first["action"].astype(str)], atol=1e-8)
    scores = revealed.score_planning(cohort, fit).scores
    assert [scores[name] for name in ("rmse", "transfer", "regret")] == pytest.approx([0, 0, 0], abs=1e-6)


@pytest.mark.parametrize("name", ["one_row", "series"])
def test_one_row_is_everybody_s_and_the_discount_is_found_for_it(name):
    alike = revealed.simulate_planning(
        **WORLD | {"reward": REWARDS.iloc[[0] * 4].reset_index(drop=True)}, sessions=500
    )
    fit = revealed.fit_planning(alike.log, TASK, method=f"{HERE}:{name}")
    np.testing.assert_allclose(fit.estimates, alike.rewards)
    assert fit.discount == pytest.approx(0.7, abs=0.1)
    assert "gives no discount" in fit.notes[0]


def test_a_returned_fit_is_kept(cohort):
    fit = revealed.fit_planning(cohort.log, TASK, method=f"{HERE}:a_fit")
    assert (fit.method, fit.discount) == (f"{HERE}:a_fit", 0.5)
    assert fit.terms["standard_error"].notna().all()


@pytest.mark.parametrize(
    ("name", "message"),
    [("misnamed", "the term 'toll'"), ("too_few", "each of log.people"), ("nothing", "shape")],
)
def test_unusable_rewards_are_refused(cohort, name, message):
    with pytest.raises(ValueError, match=message):
        revealed.fit_planning(cohort.log, TASK, method=f"{HERE}:{name}")


@pytest.mark.parametrize("world", [{}, {"horizon": 4}, {"goal": "s3"}])
def test_an_agent_that_calls_the_solver_is_the_soft_optimal_one(world):
    ours, theirs = (
        revealed.simulate_planning(**WORLD, **world, agent=agent, lapse=0.1)
        for agent in (f"{HERE}:soft", "soft-optimal")
    )
    pd.testing.assert_frame_equal(ours.log.table, theirs.log.table)


@pytest.mark.parametrize(("agent", "message"), [(negative, "0 or more"), (unnamed, "must return a Series")])
def test_unusable_policies_are_refused(agent, message):
    with pytest.raises(ValueError, match=message):
        revealed.simulate_planning(**WORLD, agent=agent)


def test_the_commands_take_both(cli):
    own = ("--agent", f"{HERE}:soft", "--method", f"{HERE}:a_fit")
    result = cli("validate", "planning", "--people", 10, "--pages", 12, *own, "--out", "v")
    assert result.code == 0, result.err
    assert f"The {HERE}:a_fit fit foresees" in result.out
