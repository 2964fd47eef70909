"""Coaching: the cost against exact policy evaluation, planted flaws, the command and its refusals."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.envs.control.shop_floor import REWARD
from revealed.experiments.coaching.analysis import differences
from revealed.experiments.coaching.settings import FILES
from tests.agents.control.budgets import TRAINING, limited

PEOPLE = [f"p{number:02}" for number in range(12)]
EXPERTS, CARELESS, ERRATIC = PEOPLE[:8], "p08", "p09"
MEAN = pd.Series({"step": -2.0, "mud": -2.5, "coin": 1.5, "never": 0.0})


def corridor():
    """Each of three rooms has a way on through mud, a dry way that may fail, and an exit. Only the last has a coin."""
    rows = []
    for here, there in ("ab", "bc", "ca"):
        rows += [
            (here, "wade", there, 1, 0, 1, 0, 0),
            (here, "walk", there, 0.7, 0.5, 0, 0, 0),
            (here, "walk", here, 0.3, 0.5, 0, 0, 0),
            (here, "exit", None, 1, 1, 0, 2 * (here == "c"), 0),
        ]
    return pd.DataFrame(rows, columns=["state", "action", "next", "probability", *MEAN.index])


class Truth:
    """An estimator that knows the rewards."""

    rewards = pd.DataFrame([[0, 0, 0, 0], [0, 3, 0, 0], [1, 0, -1.5, 0]], PEOPLE[:3], MEAN.index) + MEAN

    def fit(self, log, task, seed):
        return self.rewards


@pytest.fixture(scope="module")
def cohort():
    rewards = pd.DataFrame(np.random.default_rng(0).normal(MEAN, 0.1, (12, 4)), PEOPLE, MEAN.index)
    rewards.loc[CARELESS, "mud"] += 2.5
    rewards.loc[ERRATIC] *= 0.5
    return revealed.simulate_planning(task=corridor(), reward=rewards, sessions=150)


@pytest.fixture(scope="module")
def fit(cohort):
    return revealed.fit_planning(cohort.log, cohort.task, discount=0.8, intents=1, brief=True)


@pytest.mark.parametrize("options", [{}, {"horizon": 4}, {"goal": "c"}], ids=str)
def test_the_cost_is_the_difference_of_exact_returns(options):
    cohort = revealed.simulate_planning(
        task=corridor(), reward=Truth.rewards, people=3, sessions=20_000, **options
    )
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.8, method=f"{__name__}:Truth")
    task, goal = cohort.task, cohort.task.goal_named(options.get("goal"))
    reward, moves = task.features @ MEAN[list(task.terms)].to_numpy(), task.transitions.toarray()

    def exact_return(person):
        policy, total = cohort.people.policies(fit.planner)(person, goal), 0
        here = np.eye(task.end + 1)[0]
        for step in range(task.horizon or 200):
            flow = here[task.choice_state] * policy[step % len(policy)]
            total, here = total + 0.8**step * flow @ reward, flow @ moves
        return total

    exact = [exact_return(0) - exact_return(person) for person in range(3)]
    assert exact[1] > 0.5
    for coaching in (fit.coach(experts=["p00"]), fit.coach(reference_reward=MEAN)):
        cost = coaching.people.set_index("person")["cost"].sort_index()
        np.testing.assert_allclose(cost, exact, rtol=0.02, atol=1e-8)  # only the states are sampled
        by_situation = coaching.situations.groupby("person")["cost"].sum()
        np.testing.assert_allclose(by_situation, cost[by_situation.index], atol=1e-12)
        assert coaching.weights["lower"].isna().all()


def test_a_planted_flaw_is_named_and_rationality_is_not(fit):
    coaching = fit.coach(experts=EXPERTS)
    named = coaching.weights.query("differs")
    assert list(zip(named["person"], named["term"], strict=True)) == [(CARELESS, "mud")]
    assert named["lower"].item() > 1
    first = coaching.overview.iloc[0]
    assert list(first[["person", "too_high", "too_low", "does"]]) == [CARELESS, "mud", "", "wade"]
    assert coaching.people.set_index("person")["scale"][ERRATIC] == pytest.approx(0.5, abs=0.15)
    assert set(coaching.weights["person"]) == set(coaching.situations["person"]) == set(PEOPLE[8:])
    assert set(coaching.weights["term"]) == {"step", "mud", "coin"}


def test_doubt_that_everybody_shares_cancels_and_the_experts_spread_counts():
    rng, experts = np.random.default_rng(0), np.arange(41) < 40
    people = rng.normal([3, 2, -2, 1], [0.1, 0.1, 0.1, 2], (41, 4))
    people[-1] = [3, 2, -1, 2]
    draws = people + rng.normal(0, 0.3, (400, 1, 4)) + rng.normal(0, 0.05, (400, 41, 4))
    _, found = differences(draws, draws[:, experts].mean(axis=1, keepdims=True), experts, 0.9)
    assert (found["upper"] - found["lower"]).max() < 0.25
    assert list(found["differs"][-1]) == [False, False, True, False]


def test_a_reference_is_pinned_as_the_fit_is():
    moves = corridor().assign(twice=lambda table: 2 * table["mud"])
    cohort = revealed.simulate_planning(task=moves, reward="step=-2,mud=-2,coin=1", people=1, sessions=300)
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.8, intents=1, brief=True)
    one, other = (fit.coach(reference_reward=f"step=-2,coin=1,{each}") for each in ("mud=-2", "twice=-1"))
    pd.testing.assert_series_equal(one.reference, other.reference)
    assert set(one.weights["term"]) == {"step", "coin"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a reference"),
        ({"experts": "p00", "reference_reward": "mud=1"}, "not both"),
        ({"experts": "team=a"}, "no label column 'team'"),
        ({"experts": "group=z"}, "the group 'z', but there are only 'a', 'b'"),
        ({"experts": "p00,ann"}, "the person 'ann'"),
        ({"experts": PEOPLE}, "everybody"),
        ({"experts": []}, "nobody"),
        ({"reference_reward": "sand=1"}, "the term 'sand'"),
        ({"reference_reward": "mud"}, "must be like"),
        ({"reference_reward": [1, 2]}, "must be like"),
        ({"reference_reward": "mud=nan"}, "finite"),
        ({"reference_reward": "mud=1,mud=2"}, "at most once"),
        ({"reference_reward": {"mud": 0}}, "not 0"),
    ],
)
def test_bad_options_are_refused(fit, options, message):
    with pytest.raises(ValueError, match=message):
        fit.coach(**options)


def test_other_fits_are_refused(cohort, fit, tmp_path):
    fit.save(tmp_path)
    for other, message in (
        (revealed.fit_planning(cohort.log, cohort.task, discount=0.8, shared=True), "own reward"),
        (replace(fit, intents=[0, 1]), "2 intents"),
        (revealed.load_fit(tmp_path), "needs the fitted log"),
        (revealed.fit_shopping(revealed.simulate_shopping(people=3).log, method="grid"), "no coaching"),
    ):
        with pytest.raises(ValueError, match=message):
            other.coach(experts="p00")


def test_the_command(cli, monkeypatch):
    cohort = revealed.simulate_planning(task=corridor(), reward=MEAN.to_dict(), people=12, sessions=10)
    cohort.log.to_frame().to_csv("log.csv", index=False)
    corridor().to_csv("moves.csv", index=False)
    command = ["fit", "planning", "log.csv", "--task", "moves.csv", "--discount", 0.8, "--out", "fit"]
    result = cli(*command, "--experts", "Group=B")
    assert result.code == 0, result.err
    assert "who loses most" in result.out
    assert "the mean reward of 6 experts" in Path("fit/report.html").read_text(encoding="utf-8")
    assert [pd.read_csv(Path("fit", name))["person"].nunique() for name in FILES] == [12, 6, 6]

    monkeypatch.delattr("revealed.irl.planning.fitting.estimate")  # these are refused before the fit
    monkeypatch.setattr("revealed.irl.planning.pooled.MAX_POOLED_TERMS", 2)
    for options, message in (
        (["--experts", "ann"], "'ann'"),
        (["--reference-reward", "sand=1"], "'sand'"),
        (["--experts", "p00", "--shared"], "own reward"),
        (["--experts", "p00", "--intents", 2], "2 intents"),
        (["--experts", "p00"], "up to 2 reward terms"),
    ):
        result = cli(*command, *options)
        assert result.code
        assert message in result.err


@limited(TRAINING)
def test_a_flaw_on_the_shop_floor(cli):
    rewards = pd.DataFrame([REWARD] * 12, PEOPLE) + np.random.default_rng(0).normal(0, 0.1, (12, len(REWARD)))
    rewards.loc[CARELESS, "queue"] += 3
    log = revealed.simulate_control(reward=rewards, people=12, sessions=30, steps=30).log
    log.to_frame().to_csv("log.csv", index=False)
    result = cli(
        "fit", "control", "log.csv", "--discount", 0.9, "--experts", ",".join(EXPERTS), "--out", "fit"
    )
    assert result.code == 0, result.err
    people, weights, situations = (pd.read_csv(Path("fit", name)).set_index("person") for name in FILES)
    assert people.index[0] == CARELESS
    assert list(weights.loc[CARELESS].iloc[0][["term", "differs"]]) == ["queue", True]

    # The descriptions share out the person's rows, and the worst lies nearer than most to the queue, in the middle.
    own = pd.DataFrame(log.states, log.table["person"], log.state_names).loc[CARELESS]
    places = [
        own.query(each.replace("≤", "<=").replace(",", " and")) for each in situations["situation"][CARELESS]
    ]
    np.testing.assert_allclose(list(map(len, places)), 30 * situations["visits"][CARELESS], atol=5)
    assert np.linalg.norm(places[0] - 0.5, axis=1).mean() < 0.3
