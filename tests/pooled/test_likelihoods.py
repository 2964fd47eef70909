import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import revealed
from revealed.agents.shopping import choice
from revealed.agents.shopping.soft_optimal import soft_optimal
from revealed.envs.shopping.task import ShoppingTask, page_names
from revealed.irl.shopping.bayes.histories import Histories
from revealed.irl.shopping.bayes.likelihood import SoftmaxModel
from revealed.irl.shopping.maxent import MAX_SESSION, SoftOptimalModel, fit_maxent
from revealed.irl.shopping.unpenalised import unpenalised_maxent
from tests.pooled import oracles

seeds = st.integers(0, 10_000)


def cohorts(longest):
    session = st.lists(st.integers(0, 2), min_size=1, max_size=longest)
    return st.lists(st.lists(session, min_size=1, max_size=3), min_size=1, max_size=2)


def slopes(function, point, nudge=1e-7):
    """Central differences along the first axis."""
    steps = nudge * np.eye(len(point)).reshape(len(point), -1, *[1] * (point.ndim - 1))
    return np.array([(function(point + step) - function(point - step)) / (2 * nudge) for step in steps])


@given(seeds, st.integers(2, 4), st.integers(1, 7), st.sampled_from([0, 0.3, 3, 50, 1e4]))
def test_soft_optimal_is_soft_value_iteration(seed, pages, left, rationality):
    rng, task = np.random.default_rng(seed), oracles.make_task(pages)
    weights, counts = rng.dirichlet(np.full(pages, 0.5), 5), rng.integers(0, 7, pages)
    ours = soft_optimal(
        task, weights, np.tile(counts, (5, 1)), np.full(5, left), np.full((5, 1), rationality)
    )
    expected = oracles.soft_value_iteration(task, rationality * weights)(counts, left)
    np.testing.assert_allclose(ours, expected, atol=1e-9)


@pytest.mark.parametrize("pages", [2, 100])
def test_soft_optimal_keeps_its_limits_in_very_long_sessions(pages):
    task, left = ShoppingTask(page_names(pages)), 20_000
    weights = np.random.default_rng(0).dirichlet(np.full(pages, 2.0), 1).repeat(2, axis=0)
    counts = np.zeros(pages, dtype=int)
    chances = soft_optimal(task, weights, np.stack([counts] * 2), np.full(2, left), np.array([[0], [1e9]]))
    for _ in range(left):
        counts[choice.greedy(task.rewards(weights[0], counts)).argmax()] += 1
    np.testing.assert_allclose(chances, [np.full(pages, 1 / pages), counts / left], atol=1e-9)


@given(seeds, cohorts(60), st.sampled_from([0.1, 3, 100, 2000]), st.sampled_from([1, 10]))
def test_softmax_kernel_is_the_agents_rule(seed, people, rationality, max_views):
    task, histories = oracles.make_task(3, max_views), Histories.of(oracles.make_log(people))
    scaled = rationality * np.random.default_rng(seed).dirichlet([1, 1, 1], (len(people), 2)).T
    lapse, score = np.array([0.2, 1e-4]), SoftmaxModel(task).scorer(histories)
    value, slope, lapse_slope = score(scaled, lapse)
    for person, sessions in enumerate(people):
        policy = oracles.softmax_policy(task, scaled[..., person].T, lapse[:, None])
        expected = oracles.log_likelihood(policy, sessions, 3)
        np.testing.assert_allclose(value[:, person], expected, rtol=1e-8, atol=1e-8)
        shared = SoftmaxModel(task).compare(histories, scaled[..., person], lapse)
        np.testing.assert_allclose(shared[:, person], expected, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(slope, slopes(lambda x: score(x, lapse).value, scaled), rtol=1e-3, atol=1e-2)
    by_odds = slopes(lambda x: score(scaled, 1 / (1 + np.exp(-x[0]))).value, np.log([lapse / (1 - lapse)]))
    np.testing.assert_allclose(lapse_slope, by_odds[0], atol=1e-3)


@given(seeds, cohorts(6))
def test_maxent_likelihood_is_that_of_soft_value_iteration(seed, people):
    task, log = oracles.make_task(), oracles.make_log(people)
    scaled = 2 * np.random.default_rng(seed).dirichlet([2, 2, 2], (len(people), 2)).T
    model, histories, lapse = SoftOptimalModel.of(log, task), Histories.of(log), np.zeros(2)
    score = model.scorer(histories)
    value, slope, _ = score(scaled, lapse)
    for person, sessions in enumerate(people):
        expected = oracles.log_likelihood(
            oracles.soft_value_iteration(task, scaled[..., person].T), sessions, 3
        )
        np.testing.assert_allclose(value[:, person], expected, atol=1e-9)
        np.testing.assert_allclose(model.compare(histories, scaled[..., person], lapse)[:, person], expected)
    np.testing.assert_allclose(slope, slopes(lambda x: score(x, lapse).value, scaled), atol=1e-5)


def test_maxent_likelihood_of_a_session_cut_short():
    sessions, task = [[0, 1, 0, 2, 2], [1, 1, 0, 2, 0]], oracles.make_task()
    log, scaled = oracles.make_log([sessions]), np.array([[0.9, 0.2, 0.5]])
    score = SoftOptimalModel.of(log, task).scorer(Histories.of(log).first(7))
    steps = list(oracles.policies(oracles.soft_value_iteration(task, scaled), sessions, 3))[:7]
    expected = sum(np.log(chances[0, click]) for click, chances in steps)
    assert score(scaled.T[..., None], np.zeros(1)).value.item() == pytest.approx(expected)


def test_unpenalised_maxent_finds_the_optimum_of_soft_value_iteration():
    people = [[[0, 1, 0, 2, 2], [1, 1, 0, 2, 0], [0, 0, 0, 1]], [[0, 0, 0, 0, 0], [1, 1, 1, 0, 2], [0, 1, 2]]]
    task = oracles.make_task()
    ours = unpenalised_maxent(oracles.make_log(people), task).to_numpy()

    def loss(scaled, sessions):
        return -oracles.log_likelihood(oracles.soft_value_iteration(task, scaled[None]), sessions, 3).item()

    expected = [optimize.minimize(loss, np.ones(3), (own,), bounds=[(0, None)] * 3).x for own in people]
    np.testing.assert_allclose(ours, expected, atol=1e-3)
    assert ours.min() == 0  # the second person's optimum is on the boundary


def test_unpenalised_maxent_fits_each_person_alone(monkeypatch):
    cohort = revealed.simulate_shopping(
        people=9, pages=4, agent="soft-optimal", rationality=1.0, steps_spread=0.4
    )
    alone = [unpenalised_maxent(cohort.log.select_people(np.arange(9) == n), cohort.task) for n in range(9)]
    monkeypatch.setattr("revealed.irl.shopping.unpenalised._PIECE_CELLS", 4 * 16)
    np.testing.assert_allclose(unpenalised_maxent(cohort.log, cohort.task), np.vstack(alone))


def test_maxent_refuses_a_very_long_session():
    with pytest.raises(ValueError, match="up to 1,000 clicks"):
        fit_maxent(oracles.make_log([[[0] * (MAX_SESSION + 1)]]), oracles.make_task())
