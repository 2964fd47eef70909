"""Newton's method, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.optimize import nnls

from revealed.core.newton import maximise

COUNTS = np.array([[1.0, 4.0], [300.0, 0.01], [1.0, 1.0]])


def poisson(log_rates, problems):
    rates, counts = np.exp(log_rates), COUNTS[problems]
    return (counts * log_rates - rates).sum(axis=1), counts - rates, rates[..., None] * np.eye(2)


@pytest.mark.parametrize("max_change", [np.inf, 0.5])
def test_poisson_rates_are_the_counts_though_a_full_step_overshoots(max_change):
    found = maximise(poisson, np.zeros((3, 2)), tolerance=1e-14, max_change=max_change)
    assert found.converged.all()
    assert found.point == pytest.approx(np.log(COUNTS), abs=1e-5)
    assert found.information.diagonal(axis1=1, axis2=2) == pytest.approx(COUNTS, rel=1e-5)


def test_a_search_that_runs_out_of_steps_says_so():
    found = maximise(poisson, np.zeros((3, 2)), max_steps=2, max_change=0.1)
    assert found.converged.tolist() == [False, False, True]
    assert np.abs(found.point).max() == pytest.approx(0.2)


def test_a_lower_bound_gives_non_negative_least_squares():
    rng = np.random.default_rng(0)
    designs, targets = rng.normal(size=(200, 8, 5)), rng.normal(size=(200, 8))

    def squares(points, problems):
        design = designs[problems]
        residuals = targets[problems] - np.einsum("pnk,pk->pn", design, points)
        return -(residuals**2).sum(axis=1) / 2, np.einsum("pnk,pn->pk", design, residuals), design.mT @ design

    found = maximise(squares, np.ones((200, 5)), lower=0.0, tolerance=1e-14)
    assert found.converged.all()
    exact = [nnls(design, target)[0] for design, target in zip(designs, targets, strict=True)]
    assert found.point == pytest.approx(np.array(exact), abs=1e-6)


def test_a_point_outside_the_domain_is_stepped_back_from():
    def objective(x, _):
        return np.where(x > 0, np.log(np.abs(x)) - x, np.nan)[:, 0], 1 / x - 1, x[..., None] ** -2

    assert maximise(objective, np.full((1, 1), 10.0)).point == pytest.approx(1, abs=1e-3)
