"""The default estimator, and the agents that it does not assume."""

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.agents.planning import ppo
from revealed.agents.planning.model import OPTIMAL
from revealed.agents.planning.planner import Planner
from revealed.irl.inference import tuning
from tests.agents.planning.oracles import random_task

WORLD = {"task": random_task(4, states=8), "steps": 30, "discount": 0.7, "spread": 0.6, "effect": 1.0}


@pytest.fixture(scope="module")
def cohort():
    return revealed.simulate_planning(**WORLD, people=64, sessions=15, seed=3)


@pytest.fixture(scope="module")
def fit(cohort):
    return revealed.fit_planning(cohort.log, cohort.task, by="group")


def test_pooling_recovers_people_their_groups_and_the_discount(cohort, fit):
    scores = revealed.score_planning(cohort, fit).scores
    shared = revealed.score_planning(
        cohort, revealed.fit_planning(cohort.log, cohort.task, shared=True)
    ).scores
    assert scores["rmse"] < 0.7 * shared["rmse"]
    assert scores["coverage"] == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / 64))
    assert scores["transfer"] < 0.5 * scores["transfer_unchanged"]
    lower, upper = fit.identification.discount_range
    assert abs(fit.discount - 0.7) < 1.25 * (upper - lower)  # four standard errors
    effects = fit.effects.set_index("parameter")
    assert (
        abs(effects["estimate"] - [0, 0, 1, 0, 0, 0]) < 1.25 * (effects["upper"] - effects["lower"])
    ).all()
    assert effects["lower"]["t2"] > 0


def test_intervals_hold_for_people_with_their_own_discounts_lapses_and_rationality(briefly, noisy):
    differences = {"discount_spread": 0.9, "rationality_spread": 0.4, "lapse": 0.1}
    cohort = revealed.simulate_planning(pages=24, people=60, sessions=200, steps=25, **differences)
    fit, people = revealed.fit_planning(cohort.log, cohort.task, intents=1), cohort.people
    covered = pd.Series(people.coefficients.ravel()).between(fit.rewards["lower"], fit.rewards["upper"])
    assert covered.mean() == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 60))
    lower, upper = fit.identification.discount_range
    assert abs(fit.summary()["discount"] - 0.8) < 1.25 * (upper - lower)  # four standard errors
    own = fit.files()["parameters.csv"].set_index("parameter")["estimate"]
    sizes = people.coefficients @ people.coefficients.mean(axis=0)
    for name, truth in {"discount": people.discounts, "lapse": people.lapses, "rationality": sizes}.items():
        assert np.corrcoef(own[name], truth)[0, 1] > 2.5 / np.sqrt(60)
    low, high = fit.population.set_index("parameter").loc["discount", ["people_from", "people_to"]]
    assert pd.Series(people.discounts).between(low, high).mean() > 0.6


def test_a_large_log_s_people_are_drawn_so_that_they_explain_it(briefly, noisy, monkeypatch):
    monkeypatch.setattr(tuning, "JOINT_PEOPLE", 40)
    monkeypatch.setattr(tuning, "JOINT_WORK", 0)
    cohort = revealed.simulate_planning(pages=24, people=60, sessions=200, steps=25, discount_spread=0.4)
    fit = revealed.fit_planning(cohort.log, cohort.task, intents=1)
    assert fit.posterior.convergence.sampling["people"] == 40
    model, drawn = fit.posterior.model, fit.estimate.draws(20, np.random.default_rng(0))
    drawn = np.insert(drawn, -2, 1, axis=-1)  # rewards include the rationality
    heights = model.likelihood(model.sequences(cohort.log))(model.unconstrained(drawn))[0]
    # A posterior draw fits worse than the mean by about half a nat a parameter. Uncorrelated ones lose three.
    assert (fit.log_likelihood - heights.sum(axis=1).mean()) / 60 < 1.2 * len(model.parameters)


def test_a_given_discount_is_everybody_s(cohort, briefly, noisy):
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.6, intents=1)
    assert fit.discount == 0.6
    assert (fit.estimate.draws(5, np.random.default_rng(0))[..., -2] == 0.6).all()
    assert fit.population["parameter"].tolist() == ["rationality", "lapse"]


def test_a_saved_fit_predicts_and_forecasts_as_it_did(fit, tmp_path):
    test = revealed.simulate_planning(**WORLD, people=20, sessions=6, seed=3).log.to_frame()
    test["person"] = "new " + test["person"].astype(str)
    fit.save(tmp_path)
    loaded = revealed.load_fit(tmp_path)
    ours, theirs = (revealed.predict_planning(each, test) for each in (fit, loaded))
    np.testing.assert_array_equal(ours.table["chance"], theirs.table["chance"])
    np.testing.assert_allclose(
        ours.table.groupby(["person", "session", "step"], observed=True)["chance"].sum(), 1
    )
    assert ours.losses["pooled"] < ours.losses["visit shares"]
    assert fit.rewards.equals(loaded.rewards)
    assert fit.parameters.equals(loaded.parameters)
    unchanged = revealed.what_if_planning(loaded, fit.task).visits
    np.testing.assert_allclose(unchanged["after"], unchanged["before"], rtol=1e-6)


def test_lapses_and_ties_are_as_stated():
    cohort = revealed.simulate_planning(
        task=revealed.grid_task(3, blocks=2), agent="optimal", lapse=0.2, people=3
    )
    policies = cohort.people.policies(Planner(cohort.task))
    for person, lapse in enumerate(cohort.people.lapses):
        assert policies(person, -1).min() == pytest.approx(lapse / 4)
        np.testing.assert_allclose(policies(person, -1).reshape(-1, 4).sum(axis=1), 1)


def test_ppo_people_learn_their_own_rewards(monkeypatch):
    monkeypatch.setattr(ppo, "TIMESTEPS", 40_000)
    task = revealed.grid_task(2, blocks=2, slip=0)
    rewards = np.array([[2.0, -2, -2], [-2, 2, -2]])
    people = ppo.Learners(OPTIMAL, np.column_stack([rewards, [0.5] * 2, [0] * 2]), seed=0)
    policy = people.policies(Planner(task))
    assert [task.actions[policy(person, -1)[0, :4].argmax()] for person in range(2)] == ["right", "down"]


@pytest.mark.parametrize(("agent", "noiseless"), [("optimal", True), ("soft-optimal", False)])
def test_choices_without_noise_give_no_scale_and_no_discount(agent, noiseless):
    task = revealed.grid_task(4, blocks=2)
    cohort = revealed.simulate_planning(task=task, agent=agent, people=1, sessions=150, steps=12, lapse=0.02)
    fit = revealed.fit_planning(cohort.log, cohort.task)
    assert fit.summary()["noiseless"] == noiseless
    if noiseless:
        assert fit.discount is None
        assert revealed.score_planning(cohort, fit).scores["rmse"] < np.abs(cohort.rewards).max(axis=None)


def test_optimal_people_who_differ_are_not_taken_for_noisy_ones(fit, briefly):
    assert not fit.identification.noiseless
    cohort = revealed.simulate_planning(**WORLD, agent="optimal", people=30, sessions=15, seed=3)
    fit = revealed.fit_planning(cohort.log, cohort.task, intents=1)
    assert fit.identification.noiseless
    assert fit.discount is None
    scores = revealed.score_planning(cohort, fit).scores
    assert scores["rmse"] < np.sqrt((cohort.rewards**2).mean(axis=None))  # that of guessing 0
    assert scores["coverage"] > 0.9 - 4 * np.sqrt(0.09 / 30)
    assert scores["transfer"] < scores["transfer_unchanged"]
    assert fit.summary()["model"] == "optimal"
    # No person's scale may run off, as it would if it were free.
    assert fit.parameters.query("parameter == 'rationality'")["estimate"].between(0.5, 2).all()


def test_optimal_people_who_all_choose_alike_get_one_reward_unless_groups_are_compared():
    cohort = revealed.simulate_planning(task="CliffWalking-v1", agent="optimal", people=6, spread=0.05)
    fit = revealed.fit_planning(cohort.log, cohort.task, discount=0.9, intents=1)
    assert fit.identification.noiseless
    assert fit.posterior is None
    assert any("own explain no more" in note for note in fit.notes)
    grouped = revealed.fit_planning(cohort.log, cohort.task, discount=0.9, intents=1, by="group", brief=True)
    assert grouped.effects is not None


def test_flawless_play_has_no_scale_and_yet_bounds_the_discount():
    world = {"task": "FrozenLake-v1", "people": 1, "sessions": 100, "spread": 0, "discount": 0.95}
    cohort = revealed.simulate_planning(**world, agent="optimal")
    for discount in (0.85, 0.95):
        classical = revealed.fit_planning(cohort.log, cohort.task, shared=True, discount=discount)
        assert classical.identification.unbounded == list(cohort.task.terms)
        assert classical.rewards[["lower", "upper"]].to_numpy().tolist() == [[0, np.inf]]
    fit = revealed.fit_planning(cohort.log, cohort.task)
    assert fit.identification.noiseless
    assert 0.5 < fit.identification.discount_range[0] <= 0.95 <= fit.identification.discount_range[1]
    assert revealed.score_planning(cohort, fit).scores["transfer"] < 0.1
