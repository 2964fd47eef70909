import itertools
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import revealed
from revealed.envs.shopping.task import ShoppingTask, page_names
from revealed.irl.shopping.grid import search
from revealed.irl.shopping.grid.partitions import partitions
from revealed.irl.shopping.grid.search import search_sessions, tie_set
from tests.irl.shopping.literal_search import incremental_reward_difference, literal_search, medoids


def searched(sessions, pages, granularity=20, max_views=10, seed=0):
    task = ShoppingTask(page_names(pages), max_views)
    lengths = [len(clicks) for clicks in sessions]
    log = revealed.ShoppingLog.from_arrays(task.pages, np.concatenate(sessions), lengths, [0] * len(sessions))
    return search_sessions(log, task, granularity, seed)


def as_set(vectors, granularity=1):
    return set(map(tuple, np.rint(np.multiply(vectors, granularity)).astype(int).tolist()))


@st.composite
def problems(draw):
    pages = draw(st.integers(2, 6))
    session = st.lists(st.integers(0, pages - 1), min_size=1, max_size=16)
    return (
        draw(st.lists(session, min_size=1, max_size=4)),
        pages,
        draw(st.integers(1, 9)),
        draw(st.integers(1, 8)),
    )


@settings(max_examples=300)
@given(problems())
@example(([[2]], 5, 8, 10))  # one click
@example(([[0] * 12, [0, 1] * 8], 2, 7, 2))  # rewards turn negative, even on the optimal path
@example(([[1, 1, 3, 1]], 6, 9, 4))  # unvisited pages
@example(([[0, 5, 0]], 9, 3, 3))  # more pages than grid units
def test_the_shortcut_equals_the_literal_search(problem):
    sessions, pages, granularity, max_views = problem
    found = searched(*problem)
    for row, clicks in enumerate(sessions):
        distance, members = literal_search(clicks, pages, granularity, max_views)
        assert found.distances[row] == distance / granularity
        assert found.ties[row] == len(members)
        listed = tie_set(clicks, ShoppingTask(page_names(pages), max_views), granularity)
        assert len(listed) == len(members)
        assert as_set(listed, granularity) == as_set(members)
        assert as_set([found.medoids[row]], granularity) <= as_set(medoids(members))


@given(problems())
def test_past_the_limit_the_member_nearest_the_centroid_is_taken_and_marked(problem):
    sessions, pages, granularity, max_views = problem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "EXACT_MEDOID_LIMIT", 2)
        found = searched(*problem)
    for row, clicks in enumerate(sessions):
        _, members = literal_search(clicks, pages, granularity, max_views)
        gaps = ((members - members.mean(axis=0)) ** 2).sum(axis=1)
        assert found.exact[row] == (len(members) <= 2)
        assert as_set([found.medoids[row]], granularity) <= as_set(members[gaps < gaps.min() + 1e-9])


def test_the_papers_example():
    reward = {1: 0.4, 2: 0.6}
    paths = [[reward[page] for page in path] for path in [(1, 1, 2, 2), (2, 2, 1, 1)]]
    assert incremental_reward_difference(*paths) == pytest.approx(0.8)


def test_the_distance_is_the_reward_difference_from_the_optimal_path():
    clicks = np.random.default_rng(0).integers(10, size=20)
    found = searched([clicks], 10)
    weights = found.medoids[0]
    observed = [weights[page] * (9 - (clicks[:t] == page).sum()) for t, page in enumerate(clicks)]
    optimal = np.sort(np.outer(weights, 9 - np.arange(20)), axis=None)[::-1][:20]
    assert found.distances[0] == pytest.approx(incremental_reward_difference(observed, optimal))


def test_the_oracle_visits_the_whole_grid():
    _, members = literal_search([0], 4, 5, max_views=1)  # nothing pays, so every vector ties
    assert as_set(members) == {w for w in itertools.product(range(6), repeat=4) if sum(w) == 5}


def test_the_papers_grid():
    assert len(partitions(20, 10)) == 530
    assert searched([[3]], 10).ties[0] == 1_204_563


@pytest.mark.parametrize("pages", [17, 50, 100])
def test_huge_tie_sets_are_counted_exactly(pages):
    # One click ties every vector in which no page outweighs the one clicked: inclusion-exclusion counts them.
    others = pages - 1
    expected = sum(
        (-1) ** over
        * math.comb(others, over)
        * math.comb(20 - top - over * (top + 1) + others - 1, others - 1)
        for top in range(1, 21)
        for over in range((20 - top) // (top + 1) + 1)
    )
    found = searched([[4]], pages)
    assert int(found.ties[0]) == expected
    assert not found.exact[0]
    assert found.medoids[0, 4] == found.medoids[0].max()


def test_equal_medoids_favour_no_page():
    means = searched([[0, 1, 0]] * 4000, 10).medoids.mean(axis=0)
    assert np.ptp(means[2:]) < 0.004


def test_a_person_is_the_mean_of_their_sessions():
    fit = revealed.fit_shopping(revealed.simulate_shopping(people=7, sessions_spread=0.6).log, method="grid")
    means = fit.sessions.groupby(["person", "page"], observed=True)["weight"].mean()
    assert np.allclose(fit.rewards.set_index(["person", "page"])["weight"], means)
    assert np.allclose(fit.weights.sum(axis=1), 1)


@pytest.mark.parametrize("granularity", [200, 10**12])
def test_a_grid_too_fine_is_refused(granularity):
    with pytest.raises(ValueError, match="too fine to search with 10 page types; the finest is"):
        partitions(granularity, 10)
