"""Effects, segments and new people, and the population's own maths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from revealed import Parameter, fit_model, plot_effects, plot_segments
from revealed.agents.model import Weight
from revealed.agents.population_kernels import log_prior
from revealed.agents.population_model import PopulationModel
from revealed.irl.inference import tuning
from revealed.irl.inference.labels import contrasts
from revealed.report.populations import population_report
from tests.irl.inference.coins import Coin, toss

PARAMETERS = [
    Weight("a"),
    Weight("b"),
    Weight("c"),
    *(Parameter(name, 1.0, 0) for name in "wxyz"),
    Parameter("h", 0.0, shared=True),
]


def differences(function, point):
    steps = 1e-6 * np.eye(point.shape[-1])
    return np.stack([(function(point + step) - function(point - step)) / 2e-6 for step in steps], axis=-1)


@given(st.integers(0, 10_000))
def test_the_populations_densities_are_scipys_and_their_gradients_are_right(seed):
    rng, weight = np.random.default_rng(seed), PARAMETERS[0]
    population = PopulationModel(PARAMETERS, segments=2, coding=contrasts(3), correlated=3)
    vector, members = rng.normal(population.prior.centre, 0.7), rng.integers(9, size=(1, 6))
    positions = population.draw(vector[None], members, rng).clip(-20)
    (value, gradient), own = population.log_density(vector, members, positions), positions[0]
    location, log_scale, _ = (each[members[0]] for each in population.classes(vector))
    gammas = stats.gamma.logpdf(weight.value(own[:, :3]), weight.value(location[:, :3]))
    normals = [
        stats.multivariate_normal.logpdf(
            x[3:7], mean[3:], population.covariance(vector) if member < 6 else np.exp(2 * scale[3:])
        )
        for x, mean, scale, member in zip(own, location, log_scale, members[0], strict=True)
    ]
    np.testing.assert_allclose(value[0], (gammas + np.log(weight.slope(own[:, :3]))).sum(axis=1) + normals)

    expected = differences(lambda x: population.log_density(vector, members, x)[0], positions)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)
    expected = differences(lambda v: log_prior(population.prior, v)[0], vector[None])
    np.testing.assert_allclose(log_prior(population.prior, vector[None])[1], expected, atol=1e-5)


@pytest.mark.parametrize("bounds", [(0, 1), (2, np.inf), (-np.inf, 3), (-np.inf, np.inf)])
def test_a_parameters_score_value_and_slope_agree(bounds):
    scores = np.linspace(-3, 3, 7)
    for parameter in Parameter("x", 0.5 if bounds[0] == 0 else 2.5, *bounds), Weight("w"):
        np.testing.assert_allclose(parameter.score(parameter.value(scores)), scores, atol=1e-9)
        np.testing.assert_allclose(
            parameter.slope(scores), np.diag(differences(parameter.value, scores)), atol=1e-6
        )


def test_people_who_differ_in_an_effect_do_not_make_one_of_nothing():
    """With 400 tosses in each condition, a fixed effect would have an interval five times too narrow."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 1, (30, 1))
    log = toss(rng.normal(0, 0.5, (30, 1)) + slopes * [-0.5, 0.5], 400, rng, side=[["a", "b"]])
    effect = fit_model(Coin(), log, by="side", max_iterations=128).effects.iloc[0]
    assert (effect["upper"] - effect["lower"]) / 3.29 == pytest.approx(slopes.std() / np.sqrt(30), rel=0.4)


def test_a_confounded_amount_of_data_makes_no_effect():
    rng, guest = np.random.default_rng(0), np.arange(200) % 2 == 0
    log = toss(rng.normal(1, 1, (200, 1)), 40, rng, kind=np.where(guest, "guest", "member")[:, None])
    log = log.select(~guest.repeat(40) | (log.positions < 3))
    effect = fit_model(Coin(), log, by="kind", max_iterations=128).effects.iloc[0]
    assert abs(effect["estimate"]) < 4 * (effect["upper"] - effect["lower"]) / 3.29 < 1.2


@pytest.mark.parametrize("centres", [[0.0], [-1.5, 1.5]])
def test_auto_finds_the_number_of_segments(centres):
    rng = np.random.default_rng(0)
    kind = np.arange(60) % len(centres)
    posterior = fit_model(
        Coin(), toss(rng.normal(np.take(centres, kind), 0.3)[:, None], 100, rng), segments="auto", brief=True
    )
    chances = posterior.segments["chance"].to_numpy().reshape(60, -1)
    assert chances.shape[1] == len(centres)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert max((chances.argmax(axis=1) == kind).mean(), (chances.argmax(axis=1) != kind).mean()) > 0.95
    assert len(population_report(posterior).sections[0].parts) == len(centres)


def test_new_people_are_like_the_logs_outliers_included():
    rng = np.random.default_rng(0)
    biases = np.append(rng.normal(2, 0.3, 90), rng.normal(-2, 0.3, 10))
    posterior = fit_model(Coin(), toss(biases[:, None], 200, rng), brief=True)
    new = posterior.new_people(20_000, rng)[:, 0]
    assert (new < 0).mean() == pytest.approx(0.1, abs=0.015)
    assert new[new > 0].std() == pytest.approx(0.3, abs=0.12)


def test_a_large_log_samples_a_rare_level_in_full(monkeypatch):
    for name, value in {"JOINT_PEOPLE": 10, "JOINT_WORK": 0}.items():
        monkeypatch.setattr(tuning, name, value)
    rng, rare = np.random.default_rng(0), np.arange(400)[:, None] < 12
    posterior = fit_model(
        Coin(), toss(2.0 * rare - 1, 50, rng, rare=np.where(rare, "yes", "no")), by="rare", brief=True
    )
    assert posterior.convergence.sampling["people"] == 40
    assert posterior.effects["estimate"][0] == pytest.approx(2, abs=0.6)
    assert plot_effects(posterior).axes
    with pytest.raises(ValueError, match="no segments"):
        plot_segments(posterior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "nothing"}, "no label column 'nothing'"),
        ({"segments": 4}, "4 segments need at least 16 people"),
        ({"segments": 0}, "segments"),
        ({"max_iterations": 1}, "max_iterations"),
    ],
)
def test_what_cannot_be_estimated_is_refused(options, message):
    log = toss(np.zeros((13, 1)), 2, np.random.default_rng(0))
    with pytest.raises(ValueError, match=message):
        fit_model(Coin(), log, **options)
