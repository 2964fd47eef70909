from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import revealed
from revealed.agents.shopping import shoppers
from revealed.envs.shopping.task import ShoppingTask, page_names


@given(
    st.integers(0, 999),
    st.integers(2, 4),
    st.integers(1, 4),
    st.integers(1, 7),
    st.sampled_from([0.3, 0.9, 1]),
)
def test_greedy_earns_what_dynamic_programming_does(seed, pages, max_views, steps, discount):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(pages))

    @cache
    def value(counts):
        if sum(counts) == steps:
            return 0
        return max(
            weights[page] * (max_views - counts[page] - 1)
            + discount * value(tuple(n + (other == page) for other, n in enumerate(counts)))
            for page in range(pages)
        )

    task = ShoppingTask(page_names(pages), max_views, steps)
    clicks = shoppers.play(task, shoppers.greedy, weights[None], np.array([steps]), rng)
    earned = sum(
        discount**t * task.rewards(weights[a], (clicks[:t] == a).sum()) for t, a in enumerate(clicks)
    )
    assert earned == pytest.approx(value((0,) * pages))


def test_greedy_splits_ties_that_rounding_hides():
    situation = SimpleNamespace(rewards=np.array([[0.1 * 3, 0.3, 0.2]]))
    assert shoppers.greedy(situation).tolist() == [[0.5, 0.5, 0]]


def test_softmax_clicks_with_lapses_follow_their_closed_form():
    task, weights, sessions = ShoppingTask(page_names(3), 4), np.array([0.5, 0.3, 0.2]), 30_000
    rng = np.random.default_rng(0)
    clicks = shoppers.play(
        task, shoppers.softmax, np.tile(weights, (sessions, 1)), np.full(sessions, 2), rng, 2.0, 0.3
    )
    first, second = (0.7 * special.softmax(2 * weights * (3 - n), axis=-1) + 0.1 for n in (0, np.eye(3)))
    pairs = np.bincount(3 * clicks[::2] + clicks[1::2])
    assert stats.chisquare(pairs, sessions * (first[:, None] * second).ravel()).pvalue > 0.001


def test_the_default_is_the_papers_design_and_one_seed_fixes_it():
    cohort = revealed.simulate_shopping(seed=1)
    assert cohort.log.lengths.tolist() == [20] * 120
    assert cohort.people["gender"].value_counts().tolist() == [15, 15]
    assert cohort.people["major"].value_counts().tolist() == [10, 10, 10]
    assert cohort.log.table.equals(revealed.simulate_shopping(seed=1).log.table)
    assert not cohort.log.table.equals(revealed.simulate_shopping(seed=2).log.table)
    assert cohort.weights.equals(revealed.simulate_shopping(seed=1, agent="greedy").weights)


def test_people_differ_in_rationality_and_amount():
    spreads = {"rationality_spread": 0.5, "sessions_spread": 0.5, "steps_spread": 0.5}
    cohort = revealed.simulate_shopping(people=3000, **spreads)
    drawn = {3: cohort.people["rationality"], 4: np.diff(cohort.log.person_offsets), 20: cohort.log.lengths}
    for mean, values in drawn.items():
        assert (values.mean(), values.std()) == pytest.approx((mean, mean / 2), rel=0.08)
    favourite = cohort.weights.to_numpy().argmax(axis=1)[cohort.log.session_person]
    hits = cohort.log.clicks[cohort.log.offsets[:-1]] == favourite
    keen = (cohort.people["rationality"].to_numpy() > 3)[cohort.log.session_person]
    assert hits[keen].mean() > hits[~keen].mean() + 0.1


@pytest.mark.parametrize("effect", [0, 0.5, 2])
def test_the_effect_is_the_distance_between_groups(effect):
    population = revealed.Population(people=20_000, sessions=1, effect={"gender": effect})
    cohort = revealed.simulate_cohort(ShoppingTask(steps=1), population)

    def distance(label):
        first, second, *_ = (
            np.sqrt(group.iloc[:, 1:])
            for _, group in cohort.weights.groupby(cohort.people[label], observed=True)
        )
        gap = first.mean() - second.mean()
        return np.sqrt(gap @ np.linalg.solve((first.cov() + second.cov()) / 2, gap))

    assert distance("gender") == pytest.approx(effect, rel=0.1, abs=0.08)
    assert distance("major") < 0.1


@pytest.mark.parametrize("drift", [0, 0.4, 1])
def test_drift_loosens_sessions_and_keeps_the_population(drift):
    weights = revealed.simulate_shopping(people=4000, sessions=2, steps=1, drift=drift).session_weights[:, 0]
    assert np.corrcoef(weights[::2], weights[1::2])[0, 1] == pytest.approx(1 - drift, abs=0.05)
    assert stats.kstest(weights[1::2], stats.beta(2, 18).cdf).pvalue > 0.001


def test_an_agent_that_returns_no_probabilities_is_refused():
    with pytest.raises(ValueError, match="sum to 1"):
        revealed.simulate_cohort(ShoppingTask(), revealed.Population(), lambda situation: situation.rewards)
