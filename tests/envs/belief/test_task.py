import json
import re

import gymnasium as gym
import numpy as np
import pytest

from revealed import BeliefTask, random_task, reversal_task, tiger_task

IDS = ["revealed/BeliefTask-v0", "revealed/Tiger-v0", "revealed/ReversalBandit-v0"]


def changed(key, *place, to):
    content = random_task(3, 4, 2).to_dict()
    inner, path = content, (key, *place)
    for index in path[:-1]:
        inner = inner[index]
    inner[path[-1]] = to
    return content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed("transition", 1, 2, to=[0.5, 0.2, 0.2]), "transition[1][2] sums to 0.9"),
        (changed("emission", 1, to=[1.5, -0.5, 0, 0]), "emission[1][1] is -0.5"),
        (changed("initial", to=[1, 1, 1]), "initial sums to 3"),
        (changed("transition", 1, 2, to=[0.5, 0.5]), "transition[1][2] has the shape (2,)"),
        (changed("transition", 0, 1, 2, to="x"), "transition[0][1][2] is 'x'"),
        (changed("reward", 2, 1, to=None), "reward[2][1] is nan"),
        (changed("reward", to=[[0, 0, 0]] * 2), "reward has the shape (2, 3), but this task needs (3, 2)"),
        (changed("emission", to=[[1, 0]] * 2), "emission has the shape (2, 2), but this task needs (3, 2)"),
        (changed("transition", to=[[1]]), "transition must be indexed"),
        (
            changed("transition", to=[[[1]]] * 2),
            "states in transition must be a whole number from 2",
        ),
        (changed("discount", to=1.01), "discount must be"),
        (changed("rationality", to="5"), "rationality must be"),
        (changed("payout", to=[0, 0, 0, 9]), "reward must be the mean of payout"),
        (changed("action_names", to=["go", "Go"]), "action_names must be 2 different names"),
        (changed("emissions", to=[]), "no key 'emissions'"),
        ({"transition": []}, "no 'emission'"),
        ([], "one JSON object"),
    ],
)
def test_a_bad_task_is_refused_naming_the_place(tmp_path, content, message):
    (path := tmp_path / "task.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"task\.json.*" + re.escape(message)):
        BeliefTask.read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("task", [random_task(), tiger_task(), reversal_task()])
def test_a_task_reads_back_unchanged(tmp_path, task, encoding):
    (path := tmp_path / "task.json").write_text(json.dumps(task.to_dict()), encoding)
    assert BeliefTask.read(path).to_dict() == task.to_dict()
    assert gym.make(IDS[0], task=str(path)).unwrapped.task.to_dict() == task.to_dict()


def test_rounded_rows_are_accepted_and_rescaled():
    task = BeliefTask.read(changed("initial", to=[0.333] * 3))
    assert task.initial == pytest.approx([1 / 3] * 3)


def test_the_generator_is_seeded_and_sparse_rows_are_peaked():
    assert random_task(seed=1).to_dict() == random_task(seed=1).to_dict() != random_task(seed=2).to_dict()
    sparse, dense = (random_task(20, rows=rows).transition for rows in ("sparse", "dense"))
    assert sparse.min() >= 0.05 / 20
    assert sparse.max(axis=-1).mean() > 2 * dense.max(axis=-1).mean()
    with pytest.raises(ValueError, match="states is for a generated task"):
        gym.make(IDS[0], task=tiger_task(), states=3)


@pytest.mark.parametrize("name", IDS)
def test_the_vector_environment_matches_the_single_one_step_for_step(name):
    single, vector = gym.make(name, steps=7), gym.make_vec(name, 1, steps=7)
    assert type(vector).__name__ == "BeliefVectorEnv"
    ours, theirs, ended = single.reset(seed=3), vector.reset(seed=3), False
    assert (ours[0] == theirs[0]).all()
    for action in np.random.default_rng(0).integers(single.action_space.n, size=60):
        if ended:
            seen, info = single.reset()
            expected = seen, 0, False, False
        else:
            *expected, info = single.step(action)
        *batch, infos = vector.step(np.array([action]))
        assert all(np.array_equal(one, many[0]) for one, many in zip(expected, batch, strict=True))
        assert infos["state"][0] == info["state"]
        ended = expected[3]


def test_each_of_many_environments_follows_the_tables():
    task = random_task(3, 4, 2, "dense")
    env, actions = gym.make_vec(IDS[0], 60_000, task=task), np.arange(60_000) % 2
    before = env.reset(seed=0)[1]["state"]
    seen, paid, _, _, info = env.step(actions)
    counts = np.zeros((2, 3, 3, 4))
    np.add.at(counts, (seen[:, 0], before, info["state"], seen[:, 1]), 1 / 10_000)
    assert counts == pytest.approx(
        task.transition[..., None] * task.emission, abs=0.025
    )  # 5 standard errors at most
    assert (paid == task.reward[before, actions]).all()


def test_a_masked_reset_leaves_the_other_sessions_running():
    env, listen = gym.make_vec(IDS[1], 2, steps=2), np.zeros(2, dtype=int)
    env.reset(seed=0)
    env.step(listen)
    env.reset(options={"reset_mask": np.array([True, False])})
    assert list(env.step(listen)[3]) == [False, True]
    seen, paid, _, truncated, _ = env.step(listen)
    assert (list(truncated), list(paid), list(seen[1])) == ([True, False], [-1, 0], [3, 2])


def test_the_bandit_pays_its_outcome_and_so_hides_its_state():
    env, arm = gym.make_vec(IDS[2], 20_000, switch_rate=0.3), np.ones(20_000, dtype=int)
    before = env.reset(seed=0)[1]["state"]
    seen, paid, _, _, info = env.step(arm)
    assert (paid == seen[:, 1]).all()
    rates = paid[info["state"] == 1].mean(), paid[info["state"] == 0].mean(), (before != info["state"]).mean()
    assert rates == pytest.approx((0.8, 0.2, 0.3), abs=0.016)  # 4 standard errors


@pytest.mark.parametrize("name", IDS)
def test_max_episode_steps_cuts_vector_sessions_short(name):
    env = gym.make_vec(name, 2, max_episode_steps=3)
    env.reset(seed=0)
    assert [env.step(np.zeros(2, dtype=int))[3].all() for _ in range(7)] == [0, 0, 1, 0, 0, 0, 1]
