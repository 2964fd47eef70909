"""The partially non-centred parametrisation, against the conjugate update and numerical derivatives."""

from types import SimpleNamespace

import numpy as np
import pytest

from revealed import Parameter
from revealed.agents.model import Weight
from revealed.agents.population_kernels import log_prior
from revealed.agents.population_model import PopulationModel
from revealed.irl.inference.chains import LogDensity
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.labels import contrasts
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sweep import hyperparameter_gradient, to_position, to_residuals
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport

PARAMETERS = [
    Weight("a"),
    Parameter("w", 0.0),
    Parameter("x", 1.0, 0),
    Parameter("y", 0.0),
    Parameter("h", 0.0, shared=True),
]
POPULATION = PopulationModel(PARAMETERS, segments=2, coding=contrasts(2), correlated=3)
TARGET = Target(None, POPULATION, range(3), np.array([0, 1, 1]))


@pytest.fixture
def case():
    """Three people with correlated quadratic likelihoods, in four chains that lie well away from the anchor."""
    rng = np.random.default_rng(0)
    factor, anchor = rng.normal(0, 0.7, (3, 5, 5)), rng.normal(POPULATION.start, 0.3)
    quadratic = Quadratic(factor @ factor.mT, rng.normal(0, 2, (3, 5)))
    whole = Transport.around(TARGET, quadratic, PopulationDraw(anchor, np.full(2, 0.5)))
    transport = whole.take(3 * rng.integers(3, size=(4, 3)) + np.arange(3))
    vector, residuals = rng.normal(anchor, 0.5, (4, len(anchor))), rng.standard_normal((4, 12))
    return SimpleNamespace(**locals())


def test_residuals_are_recovered_from_positions(case):
    position = to_position(case.transport, case.vector, case.residuals)[0]
    np.testing.assert_allclose(to_residuals(case.transport, case.vector, position), case.residuals, atol=1e-9)
    np.testing.assert_allclose(position[4], case.vector[:, -1].repeat(3), atol=1e-9)


def test_the_jacobian_and_the_gradients_match_differences(case):
    density = LogDensity(POPULATION.shape, case.transport, case.quadratic.value_and_grad)
    state = density.at_residuals(case.vector, case.residuals)
    up, down = (
        [density.at_residuals(case.vector, case.residuals + step * unit) for unit in np.eye(4)[..., None]]
        for step in (1e-5, -1e-5)
    )
    jacobian = np.array([(a.position - b.position)[:4] / 2e-5 for a, b in zip(up, down, strict=True)])
    np.testing.assert_allclose(state.log_jacobian, np.linalg.slogdet(jacobian.T)[1], atol=1e-5)
    expected = [(a.log_density - b.log_density) / 2e-5 for a, b in zip(up, down, strict=True)]
    np.testing.assert_allclose(state.gradient, expected, atol=1e-5)

    def total(vector):
        people = density.at_residuals(vector, case.residuals).log_density.reshape(4, 3).sum(axis=1)
        return people + log_prior(POPULATION.prior, vector)[0]

    steps = 1e-5 * np.eye(len(case.anchor))
    expected = np.transpose(
        [(total(case.vector + step) - total(case.vector - step)) / 2e-5 for step in steps]
    )
    found = hyperparameter_gradient(POPULATION.prior, case.transport, case.vector, state.slopes)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def errors(quadratic, anchor, vector):
    """Return how far the first person's mean and covariance under the map are from the conjugate update's."""
    whole = Transport.around(TARGET, quadratic, PopulationDraw(anchor, np.full(2, 0.5)))
    centre, *ends = (
        to_position(whole, vector[None], np.tile(row[:, None], 9))[0][:4, 0] for row in np.eye(5, 4, -1)
    )
    mean, whiten = (moment[0] for moment in POPULATION.moments(vector))
    precision = whiten.T @ whiten
    information, shift = quadratic.information[0], quadratic.shift[0]
    covariance = np.linalg.inv(information[:4, :4] + precision)
    expected = covariance @ (shift[:4] - information[:4, 4] * vector[-1] + precision @ mean)
    return np.abs(np.r_[centre - expected, ((ends - centre).T @ (ends - centre) - covariance).ravel()]).max()


def test_the_map_is_exact_when_the_means_the_shared_parameter_and_one_uncorrelated_spread_move_far(case):
    case.anchor[POPULATION.regressions] = 0
    vector = case.anchor.copy()
    vector[[1, 2, 3, POPULATION.log_spreads.start + 1, -1]] -= 2
    assert errors(case.quadratic, case.anchor, vector) < 1e-4


def test_the_map_is_exact_for_somebody_with_no_choices_however_far_the_population_moves(case):
    vector = case.anchor.copy()
    vector[POPULATION.log_spreads.start :] += case.rng.normal(size=7)
    assert errors(Quadratic.flat(3, 5), case.anchor, vector) < 1e-4


@pytest.mark.parametrize("moved", range(POPULATION.log_spreads.start, POPULATION.regressions.stop))
def test_the_map_follows_each_correlated_spread_and_regression_to_first_order(case, moved):
    case.anchor[POPULATION.regressions] = 0.3
    step = 0.003
    assert (
        errors(case.quadratic, case.anchor, case.anchor + step * np.eye(len(case.anchor))[moved])
        < 3 * step**2
    )
