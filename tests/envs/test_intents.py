from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from revealed.envs.intents import START, Switching
from revealed.irl.intents import Intents, SwitchingTerms


def problem(seed, draws=2, intents=3):
    rng, terms = np.random.default_rng(seed), SwitchingTerms(4, intents)
    offsets, places = np.array([0, 1, 5, 8]), rng.integers(4, size=8)
    places[offsets[:2]] = START  # the third session goes on from an earlier row
    free, starts = rng.normal(size=len(terms.prior_mean)), rng.dirichlet(np.ones(intents), 3)
    return terms, free, (rng.uniform(0.05, 1, (intents, 8, draws)), places, offsets, starts)


@pytest.mark.parametrize(("precision", "draws"), [(np.float64, 3), (np.float32, 32)])
def test_both_passes_match_the_sum_over_all_paths(precision, draws):
    terms, free, (chances, places, offsets, starts) = problem(0, draws)
    switching, weights = terms.switching(free), np.random.default_rng(1).random((3, draws))
    filtered = switching.filter(chances.astype(precision), places, offsets, starts)
    posteriors, switches = filtered.smooth(weights)
    for session, rows in enumerate(np.split(np.arange(8), offsets[1:-1])):
        total, joint, pairs = 0, np.zeros_like(chances), np.zeros((8, 3, 3, draws))
        for path in map(np.array, product(range(3), repeat=len(rows) + 1)):
            chance = starts[session, path[0]] * switching.chances[places[rows], path[:-1], path[1:]].prod()
            chance = chance * chances[path[1:], rows].prod(axis=0)
            total += chance
            joint[path[1:], rows] += chance
            pairs[rows, path[:-1], path[1:]] += chance
        np.testing.assert_allclose(filtered.likelihoods[rows].prod(axis=0), total, 1e-5)
        np.testing.assert_allclose(posteriors[:, rows], joint[:, rows] * weights[session] / total, 1e-4)
        np.testing.assert_allclose(switches[rows], pairs[rows] @ (weights[session] / total), 1e-4)
        np.testing.assert_allclose(filtered.beliefs[:, rows[-1]], joint[:, rows[-1]] / total, 1e-4)


def test_the_gradient_in_the_switching_terms_matches_differences():
    terms, free, given = problem(2, draws=1)
    switching = terms.switching(free)
    switches = switching.filter(*given).smooth()[1]
    numerical = approx_fprime(free, lambda at: np.log(terms.switching(at).filter(*given).likelihoods).sum())
    np.testing.assert_allclose(
        terms.gradient(switching, terms.totals(given[1], switches)), numerical, atol=1e-5
    )
    np.testing.assert_allclose(terms.scores(switching, given[1], switches).sum(axis=0), numerical, atol=1e-5)


def test_the_information_is_the_curvature_when_intents_are_seen():
    terms, free, _ = problem(3)
    totals = np.random.default_rng(0).random((5, 3, 3))
    curvature = -approx_fprime(free, lambda at: terms.gradient(terms.switching(at), totals))
    np.testing.assert_allclose(
        terms.information(terms.switching(free), totals).toarray(), curvature, atol=1e-5
    )


def test_intents_are_drawn_by_the_chances_of_their_place():
    switching, count = Switching.of([0.3, 0.7], [[[0.9, 0.1], [0, 1]]]), 40_000
    for place, intent, chance in [(START, 0, 0.7), (0, 0, 0.1), (0, 1, 1)]:
        drawn = switching.draw(np.full(count, place), np.full(count, intent), np.random.default_rng(0))
        assert drawn.mean() == pytest.approx(chance, abs=5 * 0.5 / count**0.5)


def test_profiles_count_shares_and_runs():
    # Two sessions, with the intents 1 1 1 2 and 2 2.
    found = Intents(
        ["a"], Switching.of([0.5, 0.5], [np.eye(2)]), np.array([[[2, 1], [0, 1]], [[1, 1], [0, 0]]])
    )
    assert found.profiles.to_dict("list") == {"share": [0.5, 0.5], "first": [0.5, 0.5], "run": [3, 1.5]}
    assert found.switches.iloc[0].to_dict() == {"place": "a", "intent": 1, "to": 2, "chance": 0, "count": 1}


def test_chances_that_do_not_sum_to_one_are_refused():
    with pytest.raises(ValueError, match="sum to 1"):
        Switching.of([0.5, 0.6], [np.eye(2)])
