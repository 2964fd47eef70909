"""What every registered environment promises."""

import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from revealed import grid_task
from revealed.envs.registration import ENVIRONMENTS

each_environment = pytest.mark.parametrize("name", ENVIRONMENTS)
pytestmark = pytest.mark.filterwarnings("error")


@each_environment
@pytest.mark.parametrize("render_mode", [None, "ansi", "rgb_array"])
def test_both_checkers_are_silent(name, render_mode):
    from stable_baselines3.common.env_checker import check_env as check_for_baselines

    check_env(gym.make(name, render_mode=render_mode).unwrapped)
    check_for_baselines(gym.make(name, render_mode=render_mode).unwrapped, warn=True)


@each_environment
@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 3)], ids=["single", "vector"])
def test_seeded_and_pickled_twins_stay_in_step(name, make):
    env, twin = make(name), make(name)
    assert data_equivalence(env.reset(seed=3), twin.reset(seed=3))
    env.action_space.seed(0)
    for step in range(15):
        if step == 5:
            twin = pickle.loads(pickle.dumps(twin))
        action = env.action_space.sample()
        outcome = env.step(action)
        assert outcome[0] in env.observation_space
        assert data_equivalence(outcome, twin.step(action))
        if outcome[2] is True:
            assert data_equivalence(env.reset(), twin.reset())


@each_environment
@pytest.mark.parametrize(("render_mode", "kind"), [("ansi", str), ("rgb_array", np.ndarray)])
def test_the_vector_form_is_native_and_renders_each_environment(name, render_mode, kind):
    env = gym.make_vec(name, 2, render_mode=render_mode)
    assert type(env.unwrapped).__module__.startswith("revealed.")
    assert isinstance(env.metadata["autoreset_mode"], gym.vector.AutoresetMode)
    env.reset(seed=0)
    before = env.render()
    env.step(np.zeros(2, dtype=int))
    assert [type(frame) for frame in before] == [kind, kind]
    assert not np.array_equal(before[0], env.render()[0])


def test_the_long_id_needs_no_import_and_loads_nothing_heavy():
    code = (
        "import sys, gymnasium; gymnasium.make('revealed:revealed/Shopping-v0').reset();"
        "print(sorted({'torch', 'matplotlib', 'numba', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@each_environment
@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_max_episode_steps_truncates_as_time_limit_does(name, mode):
    env, single = gym.make_vec(name, 1, mode, max_episode_steps=3), gym.make(name, max_episode_steps=3)
    env.reset(seed=0), single.reset(seed=0)
    for _ in range(2):
        ends = [tuple(np.concatenate(env.step(np.zeros(1, int))[2:4])) for _ in range(4)]
        assert ends[:3] == [single.step(0)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
        assert ends[3] == (False, False)  # the step that resets
        single.reset()
    env.close()


@pytest.mark.parametrize("limit", [-1, 2, 3, 4])
def test_max_episode_steps_is_no_horizon(limit):
    options = {"task": grid_task(horizon=3), "max_episode_steps": limit}
    ends = []
    for mode in ("vector_entry_point", "sync"):
        env = gym.make_vec("revealed/FiniteMDP-v0", 2, mode, **options)
        env.reset(seed=0)
        ends.append([env.step(np.zeros(2, int))[2:4] for _ in range(9)])
    np.testing.assert_equal(*ends)
