import numpy as np
import pytest

from revealed import simulate_shopping
from revealed.irl.shopping.pooled import fit_pooled
from tests.irl.shopping import oracles

WHOLE = simulate_shopping(people=12, pages=3, steps=6, sessions=3, max_views=4).log
EVENT = np.arange(len(WHOLE))
LATE = (EVENT >= 27) & (EVENT < 36)
"""The second person's last 9 clicks, which start inside a session."""


@pytest.fixture(scope="module", params=["bayes", "maxent"])
def fit(request):
    """A fit that lacks those, and all of the last person's."""
    return fit_pooled(WHOLE.select(~LATE & (EVENT < 198)), request.param, max_views=4, brief=True)


def brute_force(fit, person):
    """Predict the clicks of ``person``, taken for a stranger, under the population's posterior mean."""
    rng, draws, task = np.random.default_rng(0), 40_000, oracles.make_task()
    vector = fit.posterior.draws.vector.mean(axis=(0, 1))
    outlier = rng.random((draws, 1)) < 0.05
    weights = rng.gamma(np.where(outlier, 1.0, np.logaddexp(0, vector[:3]) ** 2 / 16))
    sharpness = rng.lognormal(
        np.where(outlier, np.log(3), vector[3]), np.where(outlier, 1.53, np.exp(vector[4]))
    )
    scaled = oracles.limited(sharpness * 3 / 4 * weights / weights.sum(axis=1, keepdims=True), 4)
    rule = oracles.softmax_policy if fit.method == "bayes" else oracles.lapsing_plans
    policy = rule(task, scaled, 1 / (1 + np.exp(-vector[-1])))
    expected, importance = [], np.ones(draws)
    for click, chances in oracles.policies(policy, oracles.sessions_of(WHOLE, person), 3):
        expected.append(importance @ chances / importance.sum())
        importance = importance * chances[:, click]
    return np.array(expected)


def test_a_strangers_predictions_are_those_of_brute_force(fit):
    # A probability varies by 0.25 at most among about 100 effective particles, so its error is up to 0.025.
    gaps = np.abs(fit.probabilities(WHOLE.select(EVENT >= 198)) - brute_force(fit, 11))
    assert gaps.mean() < 0.025
    assert gaps.max() < 0.12


def test_a_known_person_goes_on_from_their_fitted_clicks(fit):
    gaps = np.abs(fit.probabilities(WHOLE.select(LATE)) - brute_force(fit, 1)[9:])
    assert gaps.mean() < 0.04  # a brief fit has about 40 effective draws of each person


def test_later_clicks_and_other_people_change_no_prediction(fit):
    people = [oracles.sessions_of(WHOLE, person) for person in range(12)]
    changed = [[first, [*second[:2], (second[2] + 1) % 3, 0]] for first, second, _ in people]
    before = fit.probabilities(oracles.make_log(people)).reshape(12, 18, 3)
    after = fit.probabilities(oracles.make_log(changed)).reshape(12, 10, 3)
    np.testing.assert_allclose(after[:, :9], before[:, :9], atol=1e-7)
    assert np.abs(after[:, 9] - before[:, 9]).max() > 0.01
    np.testing.assert_allclose(fit.probabilities(WHOLE.select(EVENT >= 198)), before[11], atol=1e-7)
    np.testing.assert_allclose(after.sum(axis=2), 1)
