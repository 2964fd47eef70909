"""The browsing reward, its environments and its shoppers."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, softmax

import revealed
from revealed import BrowsingReward, History
from revealed.agents.shopping.browsing import action_chances, browse
from revealed.envs.shopping.browsing_features import LEAVE_TERMS, LINK_TERMS
from revealed.irl.shopping.browsing.layout import TermLayout
from tests.envs.shopping import literal_browsing as literal

PAGES = ("a", "b", "c")
SHOPPING = "revealed/Shopping-v0"


@pytest.fixture(scope="module")
def cohort():
    return revealed.simulate_shopping(reward="browsing", people=20, pages=6, seed=3)


def chances(site, weights, history):
    return action_chances(site, site.utilities(history), np.log(weights), history, np.inf)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1, max_size=4))
def test_a_replayed_history_follows_its_definitions(sessions):
    history = History.replay(PAGES, np.concatenate(sessions), np.array([len(s) for s in sessions]))
    for row, past in enumerate(s[:t] for s in sessions for t in range(len(s))):
        latest = [*past[::-1], -1, -1]
        others = [lag for lag, page in enumerate(latest) if page != latest[0]] or [0]
        assert history.counts[row].tolist() == [past.count(page) for page in range(3)]
        recency = [sum(0.7**lag for lag, seen in enumerate(latest) if seen == page) for page in range(3)]
        assert history.recency[row] == pytest.approx(recency)
        assert (history.current[row], history.previous[row]) == tuple(latest[:2])
        assert (history.run[row], history.before[row]) == (others[0], latest[others[0]])
        assert (history.repeats[row], history.steps[row]) == ((np.diff(past) == 0).sum(), len(past))
    inside = np.flatnonzero(history.steps > 0)
    stepped = history[inside - 1].after(np.concatenate(sessions)[inside - 1])
    assert stepped.packed() == pytest.approx(history[inside].packed())


def test_a_click_on_no_page_is_refused():
    with pytest.raises(IndexError):
        History.start(PAGES, 1).after(np.array([3]))


def test_a_reward_adds_its_terms():
    site = BrowsingReward(
        pages=PAGES,
        entry=[1, 0, 0],
        history={"repeat": 2.0, "back": 0.5},
        links={"link": 10 * np.arange(9.0).reshape(3, 3)},
        paths={(0, 1): [0, 0, 300]},
        leave={"leave": -1.0, "leave: from page": [0, 0.25, 0]},
    )
    history = History.replay(PAGES, np.array([0, 1, 2]), np.array([3]))
    assert site.site_rewards(history).tolist() == [[1, 0, 0], [2, 10, 20], [30.5, 42, 350]]
    assert site.leave_rewards(history).tolist() == [-1, -1, -0.75]
    own = site.rewards(np.array([4, 1, 1]) / 6, history) - site.site_rewards(history)
    assert np.allclose(own, np.log([2, 0.5, 0.5]))


def test_the_estimators_matrices_restate_the_reward():
    rng = np.random.default_rng(0)
    history = History.replay(PAGES, rng.integers(3, size=300), np.full(50, 6))
    layout = TermLayout.of(
        history, np.ones(300), {"own": lambda h: 40.0 * (h.counts == 2)}, np.array([0.3, 0.7])
    )
    table, slopes, levels = (
        rng.normal(size=layout.widths().values.shape),
        rng.normal(size=(300, 3)),
        rng.integers(2, size=300),
    )
    design = layout.predictor(history, sparse.csr_array(np.eye(2)[levels]))
    centred = layout.predictor(history, sparse.csr_array(np.eye(2)[levels] - layout.level_shares))
    assert len(layout.paths) == 12
    rewards = (
        literal.click_rewards(layout.reward(table, {}), history)
        + table[0]
        + table[layout.rows["level"]][levels]
    )
    assert np.allclose(design.utilities(table), rewards, atol=1e-5)  # single precision
    assert np.vdot(design.gradient(slopes), table) == pytest.approx(np.vdot(slopes, rewards), abs=1e-3)
    assert np.allclose(
        softmax(centred.utilities(layout.readable(table)), axis=1), softmax(rewards, axis=1), atol=1e-5
    )


def test_the_rewards_and_the_policy_follow_the_literal_terms():
    rng = np.random.default_rng(0)
    history = History.replay(PAGES, rng.integers(3, size=500), np.array([200, *[6] * 50]))
    layout = TermLayout.of(history, np.ones(500), {"own": lambda h: h.counts == 2}, np.empty(0))
    leave = {
        name: rng.normal(0, 0.3, feature(history).shape[1])
        for name, feature in literal.LEAVE_FEATURES.items()
    }
    site = layout.reward(rng.normal(0, 0.3, layout.widths().values.shape), leave, [0.1, 0, 0.2])
    assert (set(site.links), set(site.leave)) == (set(LINK_TERMS), set(LEAVE_TERMS))
    assert np.allclose(site.site_rewards(history), literal.click_rewards(site, history))
    assert np.allclose(site.leave_rewards(history), literal.leave_rewards(site, history))
    weights = rng.dirichlet(np.ones(3), 500)
    for each in (site, site.scaled("a", 3).scaled("b", 0.2, source="c")):
        leaves = expit(each.leave_rewards(history, weights)) * (history.steps > 0)
        clicks = softmax(each.rewards(weights, history), axis=1) * (1 - leaves[:, None])
        assert np.allclose(chances(each, weights, history), np.column_stack([clicks, leaves]))


def test_a_scaled_click_gains_against_everything_else_leaving_included():
    site = BrowsingReward(pages=PAGES, history={"repeat": 1.0}, leave={"leave": 0.3})
    history = History.start(PAGES, 3).after(np.arange(3))
    changed = BrowsingReward.from_dict(json.loads(json.dumps(site.scaled("c", 10, source="b").to_dict())))
    before, after = (chances(each, [0.5, 0.3, 0.2], history) for each in (site, changed))
    assert np.allclose(after[[0, 2]], before[[0, 2]])
    assert np.allclose(after[1] / after[1, -1], before[1] / before[1, -1] * [1, 1, 10, 1])


def test_a_site_dict_of_the_first_release_pays_as_it_did():
    stored = {
        "pages": ["a", "b"],
        "longest": 5,
        "page": [0.0, 0.5],
        "entry": [1.0, 0.0],
        "history": {"repeat": [2.0, 2.0]},
        "links": {"link": [[0.0, 0.25], [0.0, 0.0]]},
        "leave": {"leave": [-1.0], "leave: from page": [0.0, 0.5]},
        "paths": [[[0, 1], [0.0, 4.0]]],
    }
    assert BrowsingReward.from_dict(stored).to_dict() == stored
    env = gym.make(SHOPPING, reward=stored, weights=[0.5, 0.5])
    env.reset()
    assert [env.step(action)[1] for action in (0, 1, 1, 2)] == pytest.approx([1, 0.75, 6.5, -0.5])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"history": {"repaet": 1}}, "no term 'repaet'"),
        ({"links": {"link": np.zeros((2, 2))}}, r"shape \(3, 3\)"),
        ({"entry": [0, np.nan, 0]}, "finite"),
        ({"features": {"seen": lambda h: h.counts}}, "built-in"),
    ],
)
def test_bad_terms_are_refused(terms, message):
    with pytest.raises(ValueError, match=message):
        BrowsingReward(pages=PAGES, **terms)


@pytest.mark.filterwarnings("error")
def test_the_environment_passes_the_checker_and_pickles():
    env = gym.make(SHOPPING, reward="browsing", render_mode="ansi").unwrapped
    check_env(env)
    env.reset()
    assert data_equivalence(pickle.loads(pickle.dumps(env)).step(1), env.step(1))


def test_the_vector_environment_matches_single_ones_step_for_step(cohort):
    fit = revealed.fit_shopping(
        cohort.log, reward="browsing", intents=1, brief=True
    )  # it has every kind of term
    arguments = {"reward": fit.model.site, "steps": 7, "weights": np.arange(6.0)}
    native, wrapped = (
        gym.make_vec(SHOPPING, 4, vectorization_mode=mode, **arguments)
        for mode in ("vector_entry_point", "sync")
    )
    assert data_equivalence(native.reset(seed=0), wrapped.reset(seed=0))
    lengths = set()
    for actions in np.random.default_rng(0).integers(7, size=(80, 4)):
        outcome = native.step(actions)
        assert data_equivalence(outcome, wrapped.step(actions))
        assert outcome[0] in native.observation_space
        lengths.update(outcome[0]["counts"].sum(axis=1)[outcome[2]])
    assert {0, 1, 2, 7} <= lengths


def test_a_cohorts_arguments_rebuild_its_rewards_through_json(cohort):
    env = gym.make(SHOPPING, **json.loads(json.dumps(cohort.env_arguments())))
    session = cohort.log.lengths.argsort()[40]
    clicks = cohort.log.clicks[slice(*cohort.log.offsets[session : session + 2])]
    env.reset(options={"weights": cohort.session_weights[session]})
    history = History.replay(cohort.task.pages, clicks, np.array([len(clicks)]))
    rewards = cohort.site.rewards(cohort.session_weights[session], history)[np.arange(len(clicks)), clicks]
    assert [env.step(click)[1] for click in clicks] == pytest.approx(rewards)
    assert env.step(6)[1:3] == (pytest.approx(cohort.site.leave_rewards(history.after(clicks))[-1]), True)


def test_the_simulator_and_the_policy_both_match_the_closed_form():
    link = np.array([[0, 1, -1], [1, 0, 0], [0, 2, 0.0]])
    site = BrowsingReward(pages=PAGES, links={"link": link}, leave={"leave": -0.5}, longest=3)
    weights, sessions = np.array([0.5, 0.3, 0.2]), 8000
    clicks, lengths, _ = browse(
        site, np.tile(weights, (sessions, 1)), np.full(sessions, 3), np.random.default_rng(0)
    )
    env = gym.make_vec(SHOPPING, sessions // 2, reward=site, weights=weights)
    stay = expit(0.5)
    for log in (
        revealed.ShoppingLog.from_arrays(PAGES, clicks, lengths, np.arange(sessions)),
        revealed.rollout_shopping(env, revealed.browsing_policy(env), sessions=2),
    ):
        assert np.bincount(log.lengths)[1:] / sessions == pytest.approx(
            [1 - stay, stay * (1 - stay), stay**2], abs=4 * 0.5 / sessions**0.5
        )
        second = np.flatnonzero(log.positions == 1)
        pairs = np.bincount(3 * log.clicks[second - 1] + log.clicks[second]) / len(second)
        assert pairs == pytest.approx(
            (weights[:, None] * softmax(link + np.log(weights), axis=1)).ravel(),
            abs=4 * 0.5 / len(second) ** 0.5,
        )
