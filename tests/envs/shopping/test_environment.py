import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

import revealed

ID = "revealed/Shopping-v0"


def test_a_page_pays_less_with_each_view_and_then_costs():
    env = gym.make(ID, pages=["a", "b"], weights={"a": 3, "b": 1}, max_views=2, steps=4)
    env.reset()
    steps = [env.step(action) for action in (0, 0, 0, np.array(1))]
    assert [step[1] for step in steps] == [0.75, 0, -0.75, 0.25]
    assert [step[2] for step in steps] == [False, False, False, True]
    last = steps[-1][0]
    assert (last["counts"].tolist(), last["page"], last["steps_left"].tolist()) == ([3, 1], 1, [0])
    assert env.unwrapped.task.returns(np.array([0.75, 0.25]), last["counts"]) == 0.25
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_the_vector_environment_equals_single_ones_step_for_step():
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(4), 5)
    task = {"pages": 4, "max_views": 2, "steps": 7, "render_mode": "ansi"}
    native = gym.make_vec(ID, 5, weights=weights, **task)
    singles = gym.vector.SyncVectorEnv([lambda w=w: gym.make(ID, weights=w, **task) for w in weights])
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert data_equivalence(native.reset(seed=0), singles.reset(seed=0))
    for step in range(40):
        actions = rng.integers(4, size=5)
        assert data_equivalence(native.step(actions), singles.step(actions))
        assert native.render() == singles.render()
        if step == 10:
            mask = np.array([True, False, False, True, False])
            assert data_equivalence(*(env.reset(options={"reset_mask": mask}) for env in (native, singles)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pages": 2, "weights": [1, -1]}, "not negative, but 'department' has -1"),
        ({"pages": 2, "weights": [1, np.nan]}, "finite"),
        ({"pages": 2, "weights": [0, 0]}, "all zero"),
        ({"weights": [1, 2]}, "2 values, but there are 10 pages"),
        ({"weights": {"hoem": 1}}, "'hoem'"),
        ({"pages": ["a", "A "]}, "different names"),
        ({"pages": 101}, "from 2 to 100"),
        ({"steps": 0}, "steps"),
        ({"max_views": 2.5}, "max_views"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    for make in (gym.make, gym.make_vec):
        with pytest.raises(ValueError, match=message):
            make(ID, **arguments)


@pytest.mark.parametrize(
    ("action", "message"), [(10, "out of range"), (-1, "out of range"), (1.5, "integer")]
)
def test_bad_actions_are_refused(action, message):
    for env, wrong in [(gym.make(ID).unwrapped, action), (gym.make_vec(ID, 2), [0, action])]:
        env.reset()
        with pytest.raises(ValueError, match=message):
            env.step(wrong)


@pytest.mark.parametrize("mode", [None, *gym.vector.AutoresetMode])
def test_a_rollout_logs_the_clicks_and_not_the_resets(mode):
    sync = {"vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}} if mode else {}
    env = gym.make_vec(ID, 3, steps=4, **sync)
    log = revealed.rollout_shopping(env, lambda seen: seen["steps_left"][:, 0] + np.arange(3), sessions=2)
    assert log.clicks.tolist() == [4, 3, 2, 1] * 2 + [5, 4, 3, 2] * 2 + [6, 5, 4, 3] * 2
    assert log.session_person.tolist() == [0, 0, 1, 1, 2, 2]


def test_a_single_environment_is_one_person():
    log = revealed.rollout_shopping(gym.make(ID, steps=3), lambda seen: seen["counts"].argmin(), sessions=2)
    assert log.to_frame()["page"].tolist() == ["home", "department", "item list"] * 2
    assert len(log.people) == 1
