"""The samplers against brute force: a great many draws from the prior, weighted by the literal likelihood."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from revealed import simulate_shopping
from revealed.experiments.shopping import floor
from revealed.experiments.shopping.floor import bayes_floor
from revealed.irl.inference import tuning
from revealed.irl.shopping.pooled import fit_pooled
from tests.irl.shopping import oracles


@pytest.mark.parametrize("method", ["bayes", "maxent"])
def test_the_joint_posterior_is_that_of_brute_force(method, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_DRAWS", 500)
    people = [[[0, 0, 1, 0], [0, 1, 0]], [[2, 0, 0]]]
    fit = fit_pooled(oracles.make_log(people), method, model="softmax" if method == "bayes" else None)

    rng, draws = np.random.default_rng(0), 150_000 if method == "bayes" else 50_000
    concentration, outlier, weights = oracles.weights_prior(rng, draws, 2, 3)
    mean, spread = rng.normal(np.log(3), 1.5, (draws, 1, 1)), rng.lognormal(np.log(0.2), 0.6, (draws, 1, 1))
    vague = rng.normal(np.log(3), np.sqrt(1.5**2 + 2 * 0.2**2), outlier.shape)
    sharpness = np.exp(np.where(outlier, vague, rng.normal(mean, spread, outlier.shape)))
    lapse, views = expit(rng.normal(logit(0.01), 2, (draws, 1))), rng.lognormal(np.log(10), 0.7, (draws, 1))
    task, total = SimpleNamespace(rewards=lambda scaled, counts: scaled * (views - 1 - counts)), 0
    for person, sessions in enumerate(people):
        scaled = oracles.limited(sharpness[:, person] * 3 / views * weights[:, person], views)
        policy = (oracles.softmax_policy if method == "bayes" else oracles.lapsing_plans)(task, scaled, lapse)
        total += oracles.log_likelihood(policy, sessions, 3)
    importance, table = oracles.importance(total), fit.population

    rationality = np.exp(mean[:, 0]) * 3 / views
    truths = np.hstack([concentration, rationality, lapse, views, spread[:, 0]])
    ours = table[["lower", "estimate", "upper"]].to_numpy().T
    assert table["effective_draws"].median() > 100  # or the tolerances would let anything pass
    oracles.assert_quantiles(ours, [0.05, 0.5, 0.95], table["effective_draws"].to_numpy(), truths, importance)
    ours = [bound.iloc[:, :3].to_numpy().ravel() for bound in (fit.posterior.lower, fit.posterior.upper)]
    effective = fit.people["effective_draws"].to_numpy().repeat(3)
    oracles.assert_quantiles(ours, [0.05, 0.95], effective, weights.reshape(draws, -1), importance)


@pytest.mark.parametrize(
    ("agent", "concentration"),
    [("softmax", 2.0), ("softmax", 0.15), ("greedy", 2.0), ("lapsing", 2.0), ("soft-optimal", 2.0)],
)
def test_the_floor_is_that_of_brute_force(agent, concentration, monkeypatch):
    monkeypatch.setattr(floor, "_DRAWS", 400)
    design = {"people": 4, "pages": 4, "steps": 6, "sessions": 5, "max_views": 5, "rationality": 6.0}
    cohort = simulate_shopping(agent=agent, concentration=concentration, **design)
    task, weights = cohort.task, np.random.default_rng(0).dirichlet(cohort.concentration[0], 80_000)
    weights = np.asfortranarray(weights)  # for quick sums over pages
    policy = {
        "softmax": oracles.softmax_policy(task, 6 * weights),
        "soft-optimal": oracles.soft_value_iteration(task, 6 * weights),
    }.get(agent, oracles.greedy_policy(task, weights, cohort.population.lapse))
    values = [oracles.log_likelihood(policy, oracles.sessions_of(cohort.log, p), 4) for p in range(4)]
    importance = np.array([oracles.importance(value) for value in values])
    expected = importance @ weights
    variance = importance @ weights**2 - expected**2
    # Brute force's own error, and that of chains in which one draw in 25 counts, as it does for greedy shoppers.
    error = np.sqrt(variance * ((importance**2).sum(axis=1, keepdims=True) + 25 / 1_600))
    assert np.median(error) < 0.012
    assert (np.abs(bayes_floor(cohort) - expected) < 5 * error).all()


def test_the_floor_of_random_clicks_is_the_mean_of_each_persons_groups():
    cohort = simulate_shopping(agent="random", effect=2.0)
    np.testing.assert_allclose(
        bayes_floor(cohort) * cohort.concentration.sum(axis=1)[:, None], cohort.concentration
    )


@pytest.mark.parametrize(
    "options",
    [{"drift": 0.5}, {"bots": 1}, {"agent": "soft-optimal", "lapse": 0.1}, {"people": 2_000}],
)
def test_there_is_no_floor_for_a_model_that_is_not_ours_or_a_huge_cohort(options):
    assert bayes_floor(simulate_shopping(**options)) is None
