from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import revealed
from revealed.agents.shopping import shoppers
from revealed.agents.shopping.click_model import ClickModel
from revealed.agents.shopping.maxent import MAX_SESSION, SoftOptimal
from revealed.agents.shopping.satiation import Satiation
from revealed.envs.shopping.task import PAGES, ShoppingTask, page_names
from revealed.irl.shopping.unpenalised import unpenalised_maxent
from tests.irl.shopping import oracles

seeds = st.integers(0, 10_000)


def cohorts(longest):
    session = st.lists(st.integers(0, 2), min_size=1, max_size=longest)
    return st.lists(st.lists(session, min_size=1, max_size=3), min_size=1, max_size=2)


class Softmax(revealed.ShoppingModel):
    def preferences(self, state):
        return state.rationality * state.rewards


def soft_optimal(task, weights, counts, left, rationality):
    state = task.pages, weights, rationality, task.max_views, counts, None
    return shoppers.soft_optimal(shoppers.Situation(*state, task, left, {}))


def slopes(function, point, nudge=1e-6):
    """Central differences along the last axis."""
    steps = nudge * np.eye(point.shape[-1])
    return np.stack(
        [(function(point + step) - function(point - step)) / (2 * nudge) for step in steps], axis=-1
    )


def literal_policy(model, scores):
    """The agents' own rule at scores [draw, parameter]."""
    values = dict(zip(model.names, model.values(scores).T, strict=True))
    max_views = np.reshape(values.get("max_views", model.max_views), (-1, 1))
    task = SimpleNamespace(rewards=lambda scaled, counts: scaled * (max_views - 1 - counts))
    scaled = oracles.limited(values["rationality"][:, None] * model.values(scores)[:, :3], max_views)
    if isinstance(model, SoftOptimal) and values["lapse"].max() < 1e-12:
        return oracles.soft_value_iteration(task, scaled)
    rule = oracles.lapsing_plans if isinstance(model, SoftOptimal) else oracles.softmax_policy
    return rule(task, scaled, values["lapse"][:, None])


def check_against_the_rule(model, people, scores):
    sequences = model.sequences(oracles.make_log(people))
    likelihood, chances = model.likelihood(sequences), model.probabilities(sequences, scores)
    value, gradient = likelihood(scores)
    for person, sessions in enumerate(people):
        policy = literal_policy(model, scores[:, person])
        expected = oracles.log_likelihood(policy, sessions, 3)
        underflow = np.isneginf(expected) & (value[:, person] < -700)  # of the oracle's chances
        np.testing.assert_allclose(
            np.where(underflow, -np.inf, value[:, person]), expected, rtol=1e-7, atol=1e-7
        )
        if not isinstance(model, SoftOptimal):  # whose predictions do not know a session's length
            steps = np.stack([each for _, each in oracles.policies(policy, sessions, 3)], axis=1)
            np.testing.assert_allclose(chances[:, sequences.event_person == person], steps, atol=1e-8)
    np.testing.assert_allclose(gradient, slopes(lambda x: likelihood(x)[0], scores), rtol=1e-3, atol=2e-3)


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
        counts[task.rewards(weights[0], counts).argmax()] += 1
    np.testing.assert_allclose(chances, [np.full(pages, 1 / pages), counts / left], atol=1e-9)


@given(seeds, cohorts(60), st.sampled_from([-3, 1, 4, 9]), st.sampled_from([1, 10, None]))
def test_the_satiation_model_is_the_agents_rule(seed, people, log_sharpness, max_views):
    model = Satiation(PAGES[:3], max_views)
    scores = np.random.default_rng(seed).normal(1, 1.5, (2, len(people), len(model.names)))
    scores[..., 3] = log_sharpness
    check_against_the_rule(model, people, scores)


@given(seeds, cohorts(60), st.sampled_from([-3, 1, 4, 9]), st.sampled_from([1, 10, None]))
def test_the_compiled_softmax_shopper_is_the_plain_one(seed, people, log_sharpness, max_views):
    compiled, plain = Satiation(PAGES[:3], max_views), ClickModel(PAGES[:3], max_views, Softmax())
    scores = np.random.default_rng(seed).normal(1, 1.5, (5, len(people), len(plain.names)))
    scores[..., 3] = log_sharpness
    sequences = plain.sequences(oracles.make_log(people))
    (value, gradient), expected = (model.likelihood(sequences)(scores) for model in (compiled, plain))
    np.testing.assert_allclose(value, expected[0], rtol=1e-7, atol=1e-7)
    np.testing.assert_allclose(gradient, expected[1], rtol=1e-3, atol=2e-3)  # the plain one takes differences
    agent = ClickModel(PAGES[:3], max_views, shoppers.softmax)
    chances = (model.probabilities(sequences, scores) for model in (compiled, agent))
    np.testing.assert_allclose(*chances, atol=1e-8)


def test_the_compiled_softmax_shopper_ends_its_walk_at_a_nan():
    model = Satiation(PAGES[:3])
    scores = np.stack([model.centre, model.centre * np.nan])[None]
    value, gradient = model.likelihood(model.sequences(oracles.make_log([[[0, 1, 1]]] * 2)))(scores)
    assert np.isfinite(value[0, 0] + gradient[0, 0].sum())


def test_without_lapses_the_maxent_model_is_the_soft_optimal_agent():
    model, clicks = SoftOptimal(PAGES[:3], 4, np.array([6])), np.array([0, 1, 0, 2, 2, 0])
    scores = np.array([[1.0, 3.0, 2.0, 1.5, -50.0]])
    (weights, others), sequences = model.people(scores), model.sequences(oracles.make_log([[clicks]]))
    state = weights.repeat(6, axis=0), model.views(sequences), 6 - np.arange(6), others["rationality"][0]
    chances = soft_optimal(oracles.make_task(), *state)
    value = model.likelihood(sequences)(scores[None])[0].item()
    assert value == pytest.approx(np.log(chances[range(6), clicks]).sum())


@pytest.mark.parametrize("log_sharpness", [1, 9])
@pytest.mark.parametrize("max_views", [1, 3, None])
def test_the_satiation_model_holds_in_sessions_so_long_that_the_odds_underflow(log_sharpness, max_views):
    rng, model = np.random.default_rng(0), Satiation(PAGES[:3], max_views)
    scores = rng.normal(2, 1, (2, 2, len(model.names)))
    scores[..., 3] = log_sharpness
    check_against_the_rule(model, [[rng.integers(3, size=600).tolist(), [0, 1]], [[2] * 300]], scores)


@pytest.mark.parametrize("draws", [1, 2, 3, 4, 7])
def test_a_persons_likelihood_does_not_depend_on_who_is_scored_with_them(draws):
    rng, model = np.random.default_rng(draws), Satiation(PAGES[:3])
    people = [[rng.integers(3, size=rng.integers(1, 90)).tolist()] for _ in range(70)]
    sequences, scores = model.sequences(oracles.make_log(people)), rng.normal(1, 3, (draws, 70, 6))
    value, gradient = model.likelihood(sequences)(scores)
    for person in range(70):
        alone = model.likelihood(sequences.take(np.array([person])))(scores[-1:, [person]])
        np.testing.assert_allclose(value[-1, person], alone[0].item(), rtol=1e-9)
        np.testing.assert_allclose(gradient[-1, person], alone[1][0, 0], rtol=1e-6, atol=1e-7)


@given(seeds, cohorts(6), st.sampled_from([-3, 1, 4, 9]), st.sampled_from([4, None]), st.booleans())
def test_the_maxent_model_is_soft_value_iteration(seed, people, log_sharpness, max_views, lapses):
    model = SoftOptimal(PAGES[:3], max_views, oracles.make_log(people).lengths)
    scores = np.random.default_rng(seed).normal(0, 2, (2, len(people), len(model.names)))
    scores[..., 3] = log_sharpness if lapses else min(log_sharpness, 1)  # or the oracle's chances underflow
    scores[..., 4] -= 0 if lapses else 50
    check_against_the_rule(model, people, scores)


def test_the_maxent_models_chances_of_all_paths_sum_to_1():
    log = oracles.make_log([[list(path)] for path in product(range(3), repeat=5)])
    model, scores = (
        SoftOptimal(PAGES[:3], None, log.lengths),
        np.random.default_rng(0).normal(1, 3, (20, 1, 6)),
    )
    values = model.likelihood(model.sequences(log))(scores.repeat(3**5, axis=1))[0]
    np.testing.assert_allclose(np.exp(values).sum(axis=1), 1)


def test_the_maxent_model_is_finite_at_any_scores_and_length():
    log = oracles.make_log([[[0] * MAX_SESSION], [[1]], [[2, 1] * 150]])
    model = SoftOptimal(PAGES[:3], None, log.lengths)
    scores = np.random.default_rng(0).normal(0, 1, (200, 3, 6)) * np.geomspace(1, 30, 200)[:, None, None]
    value, gradient = model.likelihood(model.sequences(log))(scores)
    assert (value < 1e-3).all()
    assert np.isfinite(value + gradient.sum(axis=2)).all()


@pytest.mark.parametrize("model", [Satiation(PAGES[:3]), SoftOptimal(PAGES[:3], None, np.array([5, 5]))])
def test_a_session_cut_in_two_has_the_likelihood_and_probabilities_of_the_whole(model):
    whole = model.sequences(oracles.make_log([[[0, 1, 0, 2, 2]]]))
    scores, early = np.random.default_rng(0).normal(1, 1, (2, 1, len(model.names))), whole.first(2)
    late = replace(
        model.sequences(oracles.make_log([[[0, 2, 2]]])), states=model.final_states(early, scores[0])
    )
    values = [model.likelihood(part)(scores)[0] for part in (whole, early, late)]
    np.testing.assert_allclose(values[1] + values[2], values[0])
    chances = model.probabilities(whole, scores)
    np.testing.assert_allclose(model.probabilities(late, scores), chances[:, 2:])
    np.testing.assert_allclose(np.log(chances[:, [0, 1], [0, 1]]).sum(axis=1), values[1][:, 0])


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
        revealed.fit_shopping(oracles.make_log([[[0] * (MAX_SESSION + 1)]]), method="maxent")
