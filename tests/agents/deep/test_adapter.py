"""The adapter, held against Stable-Baselines3's own vector environment over the single environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import FlattenObservation
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger

from revealed import to_sb3
from revealed.agents.deep.training import seeded
from revealed.envs.registration import ENVIRONMENTS

SHOPPING, BANDIT = "revealed/Shopping-v0", "revealed/ReversalBandit-v0"
MAY_END_EARLY = "revealed/SiteGraph-v0", "revealed/FiniteMDP-v0"


def assert_same_steps(ours, theirs, steps, actions):
    """Step both with the same random actions, and return each step's ends."""
    ours.seed(3), theirs.seed(3)
    np.testing.assert_equal(ours.reset(), dict(first) if isinstance(first := theirs.reset(), dict) else first)
    ends = []
    for taken in np.random.default_rng(0).integers(actions, size=(steps, ours.num_envs)):
        (*outcome, infos), (*expected, expected_infos) = ours.step(taken), theirs.step(taken)
        np.testing.assert_equal(outcome, expected)
        for info, wanted in zip(infos, expected_infos, strict=True):
            assert info.keys() == wanted.keys()
            if "episode" in info:
                assert info.pop("episode")["r"] == pytest.approx(wanted.pop("episode")["r"], abs=1e-4)
            np.testing.assert_equal(info, wanted)
        ends.append(outcome[2])
    return np.array(ends)


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_steps_equal_those_of_the_librarys_own_vector_environment(name):
    count = 3 if name == SHOPPING else 1  # a batch of belief worlds shares one generator
    ours, theirs = (
        to_sb3(gymnasium.make_vec(name, count, steps=4)),
        make_vec_env(name, count, env_kwargs={"steps": 4}),
    )
    ends = assert_same_steps(ours, theirs, 13, ours.action_space.n)
    assert np.flatnonzero(ends[:, 0]).tolist() == [3, 7, 11]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED])
def test_episodes_that_end_at_different_times_and_in_both_ways(mode):
    short = {"max_episode_steps": 14}
    env = gymnasium.make_vec("CartPole-v1", 4, "sync", {"autoreset_mode": mode}, **short)
    ends = assert_same_steps(to_sb3(env), make_vec_env("CartPole-v1", 4, env_kwargs=short), 60, 2)
    assert (ends.any(axis=1) & ~ends.all(axis=1)).any()


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_no_reset_step_reaches_the_training_buffer(name):
    env = to_sb3(gymnasium.make_vec(name, 4, steps=5))
    with seeded(0):
        model = PPO(
            "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy",
            env,
            n_steps=15,
            batch_size=60,
            n_epochs=1,
        )
        model.set_logger(Logger(None, []))
        model.learn(60)
    if name in MAY_END_EARLY:
        assert all(1 <= episode["l"] <= 5 for episode in model.ep_info_buffer)
        assert model.rollout_buffer.episode_starts.sum() - len(model.ep_info_buffer) in range(
            5
        )  # those unfinished
        return
    assert (model.rollout_buffer.episode_starts == (np.arange(15) % 5 == 0)[:, None]).all()
    assert [episode["l"] for episode in model.ep_info_buffer] == [5] * 12
    assert evaluate_policy(model, env, 4, return_episode_rewards=True)[1] == [5] * 4


def test_the_librarys_lstm_policy_takes_a_flattened_belief_environment():
    env = to_sb3(FlattenObservation(gymnasium.make_vec(BANDIT, 2, steps=5)))
    with seeded(0):
        model = RecurrentPPO(
            "MlpLstmPolicy", env, n_steps=10, n_epochs=1, policy_kwargs={"lstm_hidden_size": 4}
        )
        model.set_logger(Logger(None, []))
        assert [episode["l"] for episode in model.learn(20).ep_info_buffer] == [5] * 4


def test_options_reach_the_next_reset_and_frames_are_tiled():
    env = to_sb3(gymnasium.make_vec(SHOPPING, 4, pages=2, render_mode="rgb_array"))
    env.set_options({"weights": [1, 3]})
    env.reset()
    assert env.step(np.array([0, 1, 0, 1]))[1].tolist() == [2.25, 6.75] * 2
    assert env.render().shape == (480, 864, 3)
    assert data_equivalence(env.get_attr("num_envs", [0, 2]), [4, 4])


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_separate_environments_have_their_own_attributes_and_methods(mode):
    env = to_sb3(gymnasium.make_vec(SHOPPING, 2, mode, pages=2, render_mode="ansi"))
    env.reset()
    env.set_attr("weights", np.array([0.0, 1.0]))
    env.set_attr("weights", np.array([0.5, 0.5]), indices=1)
    assert [weights.tolist() for weights in env.get_attr("weights")] == [[0, 1], [0.5, 0.5]]
    assert env.step(np.array([1, 1]))[1].tolist() == [9, 4.5]
    assert not env.has_attr("nothing")
    assert ["steps left: 19" in frame for frame in env.env_method("render")] == [True, True]
    env.close()


def test_what_cannot_be_done_right_is_refused():
    with pytest.raises(ValueError, match="make_vec"):
        to_sb3(gymnasium.make(SHOPPING))
    with pytest.raises(ValueError, match="SAME_STEP"):
        to_sb3(gymnasium.make_vec(SHOPPING, 2, "sync", {"autoreset_mode": AutoresetMode.SAME_STEP}))
    env = to_sb3(gymnasium.make_vec(SHOPPING, 2, pages=2))
    with pytest.raises(ValueError, match="some indices"):
        env.set_attr("render_mode", "ansi", indices=0)
    env.set_options([{"weights": [1, 0]}, {"weights": [0, 1]}])
    with pytest.raises(ValueError, match="one dictionary for all"):
        env.reset()


def test_an_environment_that_ignores_the_reset_mask_is_refused():
    env = to_sb3(gymnasium.make_vec("CartPole-v1", 8, "vector_entry_point"))
    env.seed(0), env.reset()
    with pytest.raises(ValueError, match="reset_mask"):
        [env.step(taken) for taken in np.random.default_rng(0).integers(2, size=(100, 8))]


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_maskable_ppo_takes_only_open_actions(mode):
    env = to_sb3(gymnasium.make_vec("revealed/SiteGraph-v0", 4, mode, masked="refuse"))
    with seeded(0):
        model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=64, n_epochs=1)
        model.set_logger(Logger(None, []))
        buffer = model.learn(64).rollout_buffer
    degrees = gymnasium.make("revealed/SiteGraph-v0").unwrapped.task.degrees
    assert (buffer.action_masks.sum(axis=1) == degrees[buffer.observations.ravel().astype(int)]).all()
    env.close()
