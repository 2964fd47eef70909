"""Parameters that vary between a person's sessions."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from revealed import fit_model, fit_shopping, load_fit, simulate_shopping
from revealed.irl.inference import sample_posterior, tuning
from revealed.irl.inference.quadratic import Quadratic
from tests.irl.inference.coins import Coin, toss


def drifting(spread, rng, people=60):
    biases = rng.normal(rng.normal(0, 0.6, (people, 1)), spread, (people, 3))
    return biases, toss(biases, 60, rng)


def test_the_variation_is_found_and_intervals_hold_the_mean_of_a_persons_sessions(tmp_path):
    biases, log = drifting(0.8, np.random.default_rng(0))
    fit, truth = fit_model(Coin(), log, rivals="none", max_iterations=64), biases.mean(axis=1)
    # Their errors are 0.06 and 0.04.
    assert fit.summary()["session_spread"]["bias"] == pytest.approx(0.8, abs=0.25)
    assert ((fit.lower["bias"] < truth) & (truth < fit.upper["bias"])).mean() > 0.75
    assert load_fit(fit.save(tmp_path), model=Coin()).session_spread == fit.session_spread


@pytest.mark.parametrize("seed", range(3))
def test_none_is_found_where_there_is_none(seed):
    assert not sample_posterior(Coin(), drifting(0, np.random.default_rng(seed))[1], brief=True).drifts


def test_a_new_session_starts_from_the_persons_mean_and_not_from_their_first_session():
    rng = np.random.default_rng(1)
    sides = np.resize([1, -1], (40, 1))
    posterior = sample_posterior(Coin(), toss(sides * [2, -2], 60, rng), brief=True)
    assert posterior.hierarchy.slots == 2
    new = toss(np.zeros((40, 1)), 1, rng)
    new.table["session"] = new.table["session"].cat.rename_categories(lambda name: f"later {name}")
    assert np.abs(posterior.probabilities(new)[:, 1] - 0.5).max() < 0.25


def test_variation_that_is_too_costly_to_fit_is_reported(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_WITH_SLOTS", 3)
    posterior = sample_posterior(Coin(), drifting(0.8, np.random.default_rng(0))[1], brief=True)
    assert posterior.hierarchy.slots == 1
    assert "vary between their sessions" in posterior.cautions()[-1]


def test_integrating_a_parameter_out_of_a_quadratic_is_the_convolution_of_normals():
    """One observation y of x + d, with unit noise and d ~ N(0.5, 2²), has y ~ N(x + 0.5, 5)."""
    y, x = 1.3, np.array([[[0.0, 0.0]], [[2.0, 0.0]]])
    rest, constant = Quadratic(np.ones((1, 2, 2)), np.full((1, 2), y)).integrated(
        slice(1, 2), np.array([0.5]), np.array([0.25])
    )
    found = rest.value_and_grad(x)[0][:, 0] + constant + multivariate_normal.logpdf(y)
    np.testing.assert_allclose(found, multivariate_normal.logpdf(y - x[:, 0, 0], 0.5, 5))


def test_the_variation_takes_nothing_from_the_effect_of_a_label_that_follows_the_sessions():
    rng = np.random.default_rng(2)
    log = toss(rng.normal([[-1, 1, -1, 1]] * 50, 0.8), 60, rng, drug=[["off", "on"] * 2])
    posterior = sample_posterior(Coin(), log, by="drug", max_iterations=64)
    effect = posterior.effects.iloc[0]
    assert posterior.hierarchy.slots == 4
    assert effect["estimate"] == pytest.approx(2, abs=0.5)  # its standard error is 0.12
    assert effect["upper"] - effect["lower"] < 0.8
    own = np.mean(list(posterior.session_scores(log, 20)), axis=0)[:, 0].reshape(50, 4)
    heads = log.actions.reshape(50, 4, 60).mean(axis=2)
    assert np.corrcoef(own[:, 0] - own[:, 2], heads[:, 0] - heads[:, 2])[0, 1] > 0.8


def test_clicks_in_a_new_session_are_predicted_nearly_as_well_as_the_evidence_says():
    """Draws that were kept until the clicks had grown by half lost 0.07 nats a click."""
    log = simulate_shopping(people=36, pages=6, drift=0.5).log
    held = np.arange(36) % 3 == 0
    test = log.select_people(held)
    posterior = fit_shopping(log.select_people(~held), reward="satiation", brief=True).posterior
    assert posterior.hierarchy.slots > 1
    chances = posterior.probabilities(test)[np.arange(len(test)), test.clicks]
    assert (posterior.evidence(test).sum() - np.log(chances).sum()) / len(test) < 0.05


@pytest.mark.parametrize("by", [None, "drug"])
def test_an_outlier_is_predicted_from_their_fitted_sessions(by):
    """A prediction starts with no events, in which there is no mode to search for."""
    rng, labels = np.random.default_rng(3), {"drug": [["off", "on"]]}
    means = np.append(np.zeros(39), 8)[:, None]
    posterior = sample_posterior(
        Coin(), toss(rng.normal(means, 0.8, (40, 2)), 1_000, rng, **labels), by=by, brief=True
    )
    new = toss(means.repeat(2, axis=1), 1, rng, **labels)
    new.table["session"] = new.table["session"].cat.rename_categories(lambda name: f"later {name}")
    assert posterior.hierarchy.extended is not posterior.model
    assert posterior.probabilities(new)[-2, 1] > 0.8
