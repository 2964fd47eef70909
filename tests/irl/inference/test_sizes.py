"""Where the engine changes its method with the size of a log, both methods give one answer."""

import numpy as np
import pytest

import revealed
from revealed import fit_model
from revealed.irl.format_1 import normal_draws
from revealed.irl.inference import tuning
from tests.irl.inference.coins import Coin, toss

PEOPLE, SAMPLED = 300, 290
"""More than 8 bits can count, and so nearly the same people that only the method differs."""


def in_two_stages(monkeypatch, log, settings, **options):
    for name, value in {"JOINT_PEOPLE": SAMPLED, "JOINT_WORK": 0, "COMPARISON_SAMPLE": 1, **settings}.items():
        monkeypatch.setattr(tuning, name, value)
    fit = fit_model(Coin(), log, max_iterations=64, **options)
    assert fit.convergence.sampling["people"] == SAMPLED
    return fit


def assert_same_people(fit, joint):
    """Each side has over 50 effective draws a person, so gaps between means are about 0.2 standard deviations."""
    gaps = (fit.mean["bias"] - joint.mean["bias"]) / joint.score_sd["bias"]
    assert np.sqrt((gaps**2).mean()) < 0.3
    assert abs(gaps.mean()) < 0.15
    assert (fit.score_sd["bias"] / joint.score_sd["bias"]).mean() == pytest.approx(1, abs=0.1)


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(0)
    log = toss(rng.normal(0.5, 1, (PEOPLE, 1)), 30, rng)
    return log, fit_model(Coin(), log, max_iterations=64)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ENOUGH_PARTICLES": np.inf},
        {"BATCH_PARAMETERS": 100},
        {"SAMPLED_EVENTS": 28},
        {"FIRST_EVENTS": 5},
    ],
    ids=["importance draws", "chains", "many batches", "cut sequences", "taken in gradually"],
)
def test_two_stages_give_the_joint_posterior(plain, settings, monkeypatch):
    log, joint = plain
    assert_same_people(in_two_stages(monkeypatch, log, settings), joint)


@pytest.mark.parametrize("settings", [{}, {"ENOUGH_PARTICLES": np.inf}], ids=["importance draws", "chains"])
def test_two_stages_give_the_joint_posterior_with_segments_and_a_label(settings, monkeypatch):
    rng, number = np.random.default_rng(1), np.arange(PEOPLE)[:, None]
    biases = rng.normal(3.0 * (number % 2) - 1.5 + 0.5 * (number % 3 - 1), 0.4)
    log, options = toss(biases, 30, rng, side=(number % 3).astype(str)), {"segments": 2, "by": "side"}
    joint = fit_model(Coin(), log, max_iterations=64, **options)
    assert_same_people(in_two_stages(monkeypatch, log, settings, **options), joint)


def test_two_stages_give_the_joint_posterior_of_a_sum_over_people(plain, monkeypatch):
    log, joint = plain
    fit = in_two_stages(monkeypatch, log, {"BATCH_PARAMETERS": 30, "LINKED_DRAWS": 200})
    ours, theirs = (each.scores(200)[..., 0].mean(axis=1) for each in (fit, joint))
    # With 100 effective draws on each side, their standard deviations differ by 10%.
    assert ours.std() == pytest.approx(theirs.std(), rel=0.4)
    assert ours.mean() == pytest.approx(theirs.mean(), abs=theirs.std())


def test_a_large_fit_of_release_0_2_0_gets_draws_from_its_approximation(plain, monkeypatch):
    fit = in_two_stages(monkeypatch, plain[0], {})
    draws = normal_draws(fit)[fit.like, :, 0].T
    z = (draws - fit.mean["bias"].to_numpy()) / fit.score_sd["bias"].to_numpy()
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.2)


def test_predictions_do_not_depend_on_the_batches(plain, monkeypatch):
    fit, rng = plain[1], np.random.default_rng(2)
    log = toss(rng.normal(0.5, 1, (20, 1)), 10, rng)
    whole = fit.probabilities(log), fit.evidence(log)
    monkeypatch.setattr(tuning, "BATCH_CELLS", 3_000)
    monkeypatch.setattr(tuning, "BATCH_EVENTS", 15)
    np.testing.assert_allclose(fit.probabilities(log), whole[0], atol=1e-9)
    np.testing.assert_allclose(fit.evidence(log), whole[1], atol=1e-9)


def test_five_hundred_shoppers_are_fitted_in_two_stages_with_no_setting_changed():
    cohort = revealed.simulate_shopping(people=500)
    fit = revealed.fit_shopping(cohort.log, reward="satiation", brief=True)
    scores = revealed.score_shopping(cohort, fit, floor=False).scores
    assert fit.summary()["sampling"]["people"] < 500
    assert scores["l1"] < 0.6 * scores["l1_shares"]
    assert scores["coverage"] == pytest.approx(0.9, abs=0.06)
