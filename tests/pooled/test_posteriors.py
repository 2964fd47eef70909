"""The samplers against brute force: a great many draws from the prior, weighted by the literal likelihood."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from revealed import simulate_shopping
from revealed.experiments.shopping.floor import bayes_floor
from revealed.irl.diagnostics import diagnose, settled
from revealed.irl.shopping.bayes import chains, fit_bayes, learning
from revealed.irl.shopping.bayes.prior import normal_prior
from revealed.irl.shopping.maxent import fit_maxent
from tests.pooled import oracles


@pytest.mark.parametrize("estimator", [fit_bayes, fit_maxent])
def test_the_joint_posterior_is_that_of_brute_force(estimator, monkeypatch):
    monkeypatch.setattr(learning, "_FIRST_DRAWS", 800)
    people, task = [[[0, 0, 1, 0], [0, 1, 0]], [[2, 0, 0]]], oracles.make_task()
    fit = estimator(oracles.make_log(people), task)

    rng, (mean, precision) = np.random.default_rng(0), normal_prior(task)
    vectors = rng.multivariate_normal(mean.ravel(), np.linalg.inv(precision), 60_000)
    weights = rng.gamma(np.exp(vectors[:, :3]), size=(2, len(vectors), 3)) + 1e-300
    weights /= weights.sum(axis=2, keepdims=True)
    total = 0
    for scaled, sessions in zip(np.exp(vectors[:, 3:4]) * weights, people, strict=True):
        softmax = oracles.softmax_policy(task, scaled, expit(vectors[:, 4:]))
        policy = softmax if estimator is fit_bayes else oracles.soft_value_iteration(task, scaled)
        total += oracles.log_likelihood(policy, sessions, 3)
    chosen = rng.choice(len(vectors), 20_000, p=oracles.importance(total))

    assert fit.converged
    np.testing.assert_allclose(fit.weights, weights[:, chosen].mean(axis=1), atol=0.02)
    bounds = np.quantile(weights[:, chosen], [0.05, 0.95], axis=1)
    np.testing.assert_allclose([fit.lower, fit.upper], bounds, atol=0.04)
    ours = np.log(fit.population[["lower", "estimate", "upper"]][:4].T)
    np.testing.assert_allclose(ours, np.quantile(vectors[chosen, :4], [0.05, 0.5, 0.95], axis=0), atol=0.35)


@pytest.mark.parametrize(
    ("agent", "concentration"),
    [("softmax", 2.0), ("softmax", 0.15), ("greedy", 2.0), ("lapsing", 2.0), ("soft-optimal", 2.0)],
)
def test_the_floor_is_that_of_brute_force(agent, concentration):
    design = {"people": 4, "pages": 4, "steps": 6, "sessions": 5, "max_views": 5, "rationality": 6.0}
    cohort = simulate_shopping(agent=agent, concentration=concentration, **design)
    task, weights = cohort.task, np.random.default_rng(0).dirichlet(cohort.concentration[0], 80_000)
    policy = {
        "softmax": oracles.softmax_policy(task, 6 * weights),
        "soft-optimal": oracles.soft_value_iteration(task, 6 * weights),
    }.get(agent, oracles.greedy_policy(task, weights, cohort.population.lapse))
    values = [oracles.log_likelihood(policy, oracles.sessions_of(cohort.log, p), 4) for p in range(4)]
    importance = np.array([oracles.importance(value) for value in values])
    expected = importance @ weights
    noise = 0.06 * np.sqrt((importance**2).sum(axis=1, keepdims=True))  # brute force's own standard error
    assert np.median(noise) < 0.006
    assert (np.abs(bayes_floor(cohort) - expected) < 0.012 + 2 * noise).all()


def test_the_floor_of_random_clicks_is_the_mean_of_each_persons_groups():
    cohort = simulate_shopping(agent="random", effect=2.0)
    np.testing.assert_allclose(
        bayes_floor(cohort) * cohort.concentration.sum(axis=1)[:, None], cohort.concentration
    )


@pytest.mark.parametrize(
    "options",
    [{"drift": 0.5}, {"rationality_spread": 0.5}, {"agent": "soft-optimal", "lapse": 0.1}, {"people": 2_000}],
)
def test_there_is_no_floor_for_a_model_that_is_not_ours_or_a_huge_cohort(options):
    assert bayes_floor(simulate_shopping(**options)) is None


def test_effective_draws_match_those_of_an_autoregression():
    noise = np.random.default_rng(0).standard_normal((5_000, 4, 3, 2))
    r_hat, worth = diagnose(lfilter([1], [1, -0.8], noise, axis=0))
    np.testing.assert_allclose(worth, 20_000 * (1 - 0.8) / (1 + 0.8), rtol=0.15)
    assert settled(r_hat, worth).all()


def test_chains_that_disagree_drift_or_freeze_have_not_settled():
    draws = np.random.default_rng(0).standard_normal((200, 4, 4, 1))
    draws[:, 0, 1] += 2
    draws[:, :, 2] += np.linspace(0, 3, 200)[:, None, None]
    draws[:, :, 3] = 0.25
    assert settled(*diagnose(draws)).tolist() == [True, False, False, False]


def test_a_fit_whose_chains_cannot_move_says_so(monkeypatch):
    monkeypatch.setattr(chains.WeightChains, "move", lambda self, rate=0.0: None)
    monkeypatch.setattr(learning, "_TOTAL_WORK", 0)
    cohort = simulate_shopping(people=10)
    fit = fit_bayes(cohort.log, cohort.task)
    assert not fit.converged
    assert "not settled" in fit.stop_reason
