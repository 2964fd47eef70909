import numpy as np
import pytest

import revealed
from revealed import simulate_shopping
from revealed.irl.shopping.bayes import fit_bayes
from revealed.irl.shopping.bayes.brief import predict_briefly
from revealed.irl.shopping.bayes.likelihood import SoftmaxModel
from revealed.irl.shopping.maxent import fit_maxent
from revealed.logs.continuation import with_history
from tests.pooled import oracles

DESIGN = {"pages": 3, "steps": 6, "sessions": 3, "max_views": 4}


@pytest.fixture(scope="module", params=[fit_bayes, fit_maxent])
def fit(request):
    """A fit that lacks all of the last person's clicks, and the second person's last 9."""
    cohort = simulate_shopping(people=8, **DESIGN)
    event = np.arange(len(cohort.log))
    return request.param(cohort.log.select(((event < 27) | (event >= 36)) & (event < 126)), cohort.task)


@pytest.fixture(scope="module")
def whole():
    return simulate_shopping(people=8, **DESIGN).log


def test_predictions_are_the_posterior_predictive_of_brute_force(fit, whole):
    task = fit.model.task
    scaled = fit.rationality * np.random.default_rng(0).dirichlet(fit.concentration, 20_000)
    softmax = oracles.softmax_policy(task, scaled, fit.lapse)
    policy = softmax if fit.method == "bayes" else oracles.soft_value_iteration(task, scaled)
    expected, importance = [], np.ones(len(scaled))
    for click, chances in oracles.policies(policy, oracles.sessions_of(whole, 7), 3):
        expected.append(importance @ chances / importance.sum())
        importance = importance * chances[:, click]
    gaps = np.abs(fit.probabilities(whole.select_people(np.arange(8) == 7)) - expected)
    assert gaps.mean() < 0.015
    assert gaps.max() < 0.06


def test_a_known_persons_fitted_clicks_count_once(fit, whole):
    event = np.arange(len(whole))
    joined, new = with_history(whole.select((event >= 27) & (event < 36)), fit.log)
    np.testing.assert_allclose(fit.probabilities(joined)[new], fit.probabilities(whole)[27:36], atol=1e-9)


def test_later_clicks_and_other_people_change_no_prediction(fit, whole):
    people = [oracles.sessions_of(whole, person) for person in range(8)]
    changed = [[first, [*second[:2], (second[2] + 1) % 3, 0]] for first, second, _ in people]
    before = fit.probabilities(oracles.make_log(people)).reshape(8, 18, 3)
    after = fit.probabilities(oracles.make_log(changed)).reshape(8, 10, 3)
    # The last person alone has no fitted third session to fall back on.
    np.testing.assert_allclose(after[7, :9], before[7, :9], atol=1e-9)
    assert np.abs(after[7, 9] - before[7, 9]).max() > 0.01
    np.testing.assert_allclose(after.sum(axis=2), 1)


def test_a_brief_run_predicts_new_people_about_as_well_as_a_whole_fit():
    cohort = revealed.simulate_shopping(people=30, pages=5, lapse=0.1)
    train, test = (cohort.log.select_people(np.arange(30) // 20 == part) for part in (0, 1))
    brief = predict_briefly(SoftmaxModel(cohort.task), train, test, 0)
    whole = fit_bayes(train, cohort.task).probabilities(test)
    losses = [-np.log(chances[np.arange(len(test)), test.clicks]).mean() for chances in (brief, whole)]
    assert abs(losses[0] - losses[1]) < 0.02 < np.log(5) - losses[0]
