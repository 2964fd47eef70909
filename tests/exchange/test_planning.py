"""Planning episodes, held against the environments that give them and against the fit of the original log."""

import importlib.util
import json
import sys
import warnings
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import gymnasium
import minari
import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import from_minari, from_trajectories, log_from_minari, to_minari, to_trajectories

ID = "tests/planning-v0"
GRID = revealed.grid_task(3, blocks=2)
COHORTS = {
    "shop": {"pages": 12, "steps": 6, "interaction": 1.0},
    "shop with a goal": {"pages": 12, "steps": 9, "goal": "checkout", "agent": "limited-depth", "depth": 3},
    "slippery grid": {"task": GRID, "steps": 5, "lapse": 0.1, "discount_spread": 0.3},
    "grid with a goal": {"task": GRID, "steps": 3, "goal": "r2c2", "start": "r1c2"},
    "horizon": {"task": GRID, "horizon": 4, "agent": "optimal"},
    "lake": {"task": "FrozenLake-v1", "steps": 6, "reward": "pays 1=20"},
}
# One action has an uncertain outcome, one always leaves, and one leaves by chance.
MOVES = pd.DataFrame(
    [
        *((state, "go", following, 0.5, float(following == "b")) for state in "ab" for following in "ab"),
        *((state, "leave", None, 1.0, 0.0) for state in "ab"),
        ("a", "risk", "b", 0.7, 2.0),
        ("a", "risk", None, 0.3, 0.0),
    ],
    columns=["state", "action", "next", "probability", "reward"],
)


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


@cache
def cohort_of(kind):
    return revealed.simulate_planning(people=6, sessions=5, **COHORTS[kind])


def assert_same_log(found, wanted):
    assert list(found.people) == list(wanted.people)
    pd.testing.assert_frame_equal(found.table.astype(str), wanted.table.astype(str))


def shared_fit(log, task):
    return revealed.fit_planning(log, task, shared=True, discount=0.8)


@pytest.fixture
def tree_map(monkeypatch):
    """Minari's collector takes one function from JAX, which is too large to install for that."""

    def of_leaves(function, tree, *others):
        if isinstance(tree, dict):
            return {key: of_leaves(function, tree[key], *(other[key] for other in others)) for key in tree}
        return function(tree, *others)

    if not importlib.util.find_spec("jax"):
        tree_util = SimpleNamespace(tree_map=of_leaves)
        monkeypatch.setitem(
            sys.modules, "jax", SimpleNamespace(tree_util=tree_util, Array=type("Array", (), {}))
        )
        monkeypatch.setitem(sys.modules, "jax.tree_util", tree_util)


def collected(env, episodes=20, options=None):
    """Record random actions with Minari's own collector."""
    with warnings.catch_warnings(action="ignore"):
        collector = minari.DataCollector(env)
        collector.action_space.seed(0)
        for seed in range(episodes):
            collector.reset(seed=seed, options=options and options(seed))
            while not any(collector.step(collector.action_space.sample())[2:4]):
                pass
        dataset = collector.create_dataset(ID)
    collector.close()
    return dataset


def test_an_episode_that_is_cut_off_keeps_its_last_state():
    task = revealed.mdp_from_gymnasium("FrozenLake-v1")
    episode = {"obs": np.array([0, 4, 8]), "acts": np.array([1, 1]), "infos": None, "terminal": False}
    table = from_trajectories([episode], task).table
    assert table["state"].tolist() == ["0", "4", "8"]
    assert table["action"].tolist()[:2] == ["1", "1"]
    assert pd.isna(table["action"][2])


@pytest.mark.parametrize("kind", COHORTS)
def test_a_cohort_comes_back_with_its_truth_and_fits_alike(kind):
    cohort = cohort_of(kind)
    to_minari(cohort, ID)
    back = from_minari(ID)
    for log in back.log, log_from_minari(ID), from_trajectories(to_trajectories(cohort), cohort.task):
        assert_same_log(log, cohort.log)
    for name, table in cohort.files().items():
        pd.testing.assert_frame_equal(back.files()[name].astype(str), table.astype(str))
    assert (back.people.model, back.task.horizon, back.task.grid) == (
        cohort.people.model,
        cohort.task.horizon,
        cohort.task.grid,
    )
    ours, theirs = (revealed.score_planning(own, shared_fit(own.log, own.task)) for own in (back, cohort))
    pd.testing.assert_frame_equal(ours.table, theirs.table)


@pytest.mark.parametrize("kind", COHORTS)
def test_only_sessions_that_reach_the_limit_of_steps_are_cut_off(kind):
    cohort = cohort_of(kind)
    last = cohort.log.table.iloc[cohort.log.offsets[1:] - 1]
    ended = (last["action"].isna() | (last["action"] == "(end)") | bool(cohort.task.horizon)).tolist()
    assert [own["terminal"] for own in to_trajectories(cohort)] == ended
    assert len(set(ended)) == 2 or kind in ("horizon", "slippery grid")
    for episode, terminal in zip(to_minari(cohort, ID), ended, strict=True):
        assert (episode.terminations.sum(), episode.truncations.sum()) == (terminal, not terminal)
        assert terminal or len(episode.actions) == cohort.steps


def test_episodes_replay_exactly_where_moves_are_certain():
    cohort = revealed.simulate_planning(people=4, pages=12, steps=6)
    dataset = to_minari(cohort, ID)
    for episode, person in zip(dataset, cohort.log.sessions["person"], strict=True):
        env = dataset.recover_environment(reward=cohort.rewards.loc[person].to_dict(), masked="refuse")
        first, _ = env.reset()
        seen, paid, ended, cut_off, _ = map(list, zip(*map(env.step, episode.actions), strict=True))
        np.testing.assert_equal(
            [episode.observations, episode.terminations, episode.truncations],
            [[first, *seen], ended, cut_off],
        )
        np.testing.assert_allclose(episode.rewards, paid)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("FrozenLake-v1", {"map_name": "8x8", "max_episode_steps": 15}),
        ("revealed/FiniteMDP-v0", {"task": "FrozenLake-v1", "steps": 6}),
        ("revealed/FiniteMDP-v0", {"steps": 8, "start": "r0c0", "goal": "r1c1"}),
        ("revealed/SiteGraph-v0", {"pages": 12, "steps": 3}),
        ("revealed/FiniteMDP-v0", {"task": MOVES, "steps": 2}),
    ],
)
def test_what_minari_collects_gives_a_log_with_just_its_decisions_and_ends(tree_map, name, arguments):
    env = gymnasium.make(name, **arguments)
    task = getattr(env.unwrapped, "task", None) or revealed.mdp_from_gymnasium(env)
    dataset = collected(env)
    if dataset.env_spec is None:
        with pytest.raises(ValueError, match="does not record its environment"):
            log_from_minari(ID)
    log = log_from_minari(ID, task if dataset.env_spec is None else None)
    assert len({bool(episode.terminations[-1]) for episode in dataset}) == 2
    assert (
        shared_fit(log, task).predict(log.table.assign(person="new")).table["taken"].sum()
        == dataset.total_steps
    )
    for episode, again in zip(dataset, to_trajectories(log, task), strict=True):
        np.testing.assert_equal(
            [again["obs"], again["terminal"]], [episode.observations, episode.terminations[-1]]
        )
        if name == "FrozenLake-v1":
            np.testing.assert_equal([again["acts"], again["rews"]], [episode.actions, episode.rewards])


def test_a_collector_can_say_whose_each_episode_is(tree_map):
    collected(
        gymnasium.make("FrozenLake-v1"), 4, lambda seed: {"identity": json.dumps({"person": "ab"[seed % 2]})}
    )
    assert log_from_minari(ID).sessions.to_numpy().tolist() == [
        ["a", "0"],
        ["a", "2"],
        ["b", "1"],
        ["b", "3"],
    ]


def test_a_log_keeps_its_places_in_the_horizon_and_a_gap_is_refused():
    cohort = cohort_of("horizon")
    late = cohort.log.select((cohort.log.table["step"] > 1) | (cohort.log.table["session"] != "1"))
    dataset = to_minari(late, ID, cohort.task)
    assert all(episode.terminations[-1] for episode in dataset)
    assert_same_log(log_from_minari(ID), late)
    with pytest.raises(ValueError, match="gap in the steps"):
        to_trajectories(cohort.log.select(cohort.log.table["step"] != 1), cohort.task)


def test_actions_are_numbered_as_the_environment_does_when_an_end_is_written_as_a_loop():
    moves = [("done", "idle", "done", 0), ("a", "stay", "a", 1), ("a", "stop", "done", 2)]
    task = revealed.read_moves(pd.DataFrame(moves, columns=["state", "action", "next", "reward"]))
    log = revealed.read_planning_log(
        pd.DataFrame({"person": "x", "session": 1, "step": range(3), "state": ["a", "a", "done"]})
    )
    (episode,) = dataset = to_minari(log, ID, task)
    for env in dataset.recover_environment(reward=None), gymnasium.make("revealed/FiniteMDP-v0", task=task):
        env.reset()
        assert [env.step(action)[1] for action in episode.actions] == [1, 2]
    assert log_from_minari(ID).table["action"].tolist()[:2] == ["stay", "stop"]


def test_a_filtered_dataset_keeps_each_persons_truth():
    cohort = cohort_of("slippery grid")
    back = from_minari(to_minari(cohort, ID).filter_episodes(lambda episode: episode.id // 5 % 2 == 1))
    pd.testing.assert_frame_equal(back.rewards, cohort.rewards.iloc[1::2])
    np.testing.assert_equal(back.people.discounts, cohort.people.discounts[1::2])


class Hopeful(revealed.PlanningModel):
    name = "optimal"
    parameters = (revealed.Parameter("hope", 1.0, low=0),)

    def action_values(self, reward, discount, backup, hope):
        return reward + hope * backup(reward)


def optimal(task, reward, discount, goal):
    return revealed.solve_mdp(task, reward, discount=0.1).policy


@pytest.mark.parametrize("agent", [Hopeful, optimal])
def test_a_users_planner_is_never_taken_for_the_built_in_one_of_its_name(agent):
    cohort = revealed.simulate_planning(task=GRID, people=3, steps=10, agent=agent)
    back, fit = from_minari(to_minari(cohort, ID)), shared_fit(cohort.log, cohort.task)
    with pytest.raises(ValueError, match="does not hold the agent"):
        revealed.score_planning(back, fit)
    pd.testing.assert_frame_equal(back.traits, cohort.traits)
    restored = replace(back, people=replace(cohort.people, behaviours=back.people.behaviours))
    pd.testing.assert_frame_equal(*(revealed.score_planning(own, fit).table for own in (restored, cohort)))


@pytest.mark.parametrize(
    ("seen", "actions", "message"),
    [
        ([0, 15], [1], "at step 0, the action 1 cannot lead from '0' to '15'"),
        ([4, 5, 6], [2, 2], "at step 1"),
        ([0, 4], [1, 1], "one more observation"),
        ([0, 16], [1], "observation 16"),
        ([0, 4], [4], "action 4"),
        (None, [1], "one number a step"),
    ],
)
def test_episodes_that_the_task_does_not_allow_are_refused(seen, actions, message):
    with pytest.raises(ValueError, match=f"Episode 0 .*{message}"):
        from_trajectories([{"obs": seen, "acts": actions}], cohort_of("lake").task)


def test_a_log_needs_its_own_kind_of_task():
    cohort = cohort_of("lake")
    for source, task in (cohort.log, None), (cohort.log, revealed.tiger_task()), (cohort, cohort.task):
        with pytest.raises(ValueError, match="needs its task"):
            to_trajectories(source, task)
