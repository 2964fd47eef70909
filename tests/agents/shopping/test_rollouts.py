"""Users' policies and wrappers in the shopping environment."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import FlattenObservation, StickyAction, TransformAction

from revealed import rollout_shopping

ID = "revealed/Shopping-v0"


class Witness(gym.Wrapper):
    """Notes the page that the environment itself shows after each step."""

    def __init__(self, env):
        super().__init__(env)
        self.pages = []

    def step(self, action):
        result = super().step(action)
        self.pages.append(int(result[0]["page"]))
        return result


class Twice(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


@pytest.mark.parametrize("wrap", [lambda env: StickyAction(env, 0.8), Twice], ids=["sticky", "twice"])
def test_the_log_has_the_pages_visited_and_not_the_actions_asked_for(wrap):
    witness, rng = Witness(gym.make(ID)), np.random.default_rng(0)
    log = rollout_shopping(FlattenObservation(wrap(witness)), lambda seen: rng.integers(10), sessions=3)
    assert log.clicks.tolist() == witness.pages
    assert log.lengths.tolist() == [20] * 3


def next_page(env):
    return TransformAction(env, lambda action: action + 1, None)


@pytest.mark.parametrize(
    ("mode", "autoreset"),
    [*(("sync", autoreset) for autoreset in AutoresetMode), ("async", AutoresetMode.NEXT_STEP)],
)
def test_so_it_has_under_wrappers_inside_a_vector_environment(mode, autoreset):
    env = gym.make_vec(ID, 2, mode, {"autoreset_mode": autoreset}, [next_page], steps=2)
    log = rollout_shopping(env, lambda seen: seen["steps_left"][:, 0] + [0, 4], sessions=2)
    env.close()
    assert log.clicks.tolist() == [3, 2] * 2 + [7, 6] * 2
    assert log.session_person.tolist() == [0, 0, 1, 1]


def test_shoppers_who_leave_at_different_times_each_have_their_own_sessions():
    env = gym.make_vec(ID, 3, reward="browsing")
    log = rollout_shopping(
        env, lambda seen: np.where(seen["counts"].sum(axis=1) < [1, 0, 5], 2, 10), sessions=2
    )
    assert (log.lengths.tolist(), log.people.tolist()) == ([1, 1, 5, 5], ["p0", "p2"])


@pytest.mark.parametrize("reward", ["satiation", "browsing"])
@pytest.mark.parametrize("limit", [3, 5, 9])
def test_a_time_limit_acts_in_a_batch_as_on_single_environments(reward, limit):
    ours, theirs = (
        gym.make_vec(ID, 3, mode, steps=5, pages=3, reward=reward, max_episode_steps=limit)
        for mode in ("vector_entry_point", "sync")
    )
    ours.reset(), theirs.reset()
    for actions in np.random.default_rng(0).integers(ours.single_action_space.n, size=(40, 3)):
        assert data_equivalence(ours.step(actions)[:4], theirs.step(actions)[:4])


@pytest.mark.parametrize(
    ("env", "policy", "message"),
    [
        (lambda: ID, lambda seen: 0, "env must be made from"),
        (lambda: gym.make("revealed/Tiger-v0"), lambda seen: 0, "env must be made from"),
        (lambda: gym.make_vec("revealed/Tiger-v0", 2), lambda seen: 0, "env must be made from"),
        (lambda: gym.make_vec("CartPole-v1", 2, "sync"), lambda seen: 0, "env must be made from"),
        (lambda: gym.make(ID), "ppo", "policy must be a function"),
        (lambda: gym.make(ID), lambda seen: None, "must be one integer, not None"),
        (lambda: gym.make_vec(ID, 2), lambda seen: (np.zeros(2, int), None), r"shape \(2,\), not \(array"),
        (lambda: gym.make_vec(ID, 2, "sync"), lambda seen: 0, r"integer array of shape \(2,\)"),
        (lambda: gym.make(ID, reward="browsing"), lambda seen: 10, "left every session"),
    ],
)
def test_the_wrong_kind_of_thing_is_named(env, policy, message):
    with pytest.raises(ValueError, match=message):
        rollout_shopping(env(), policy)
