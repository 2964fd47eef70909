"""Tasks from arrays and environments, and rewards from tables."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from scipy import sparse

import revealed
from tests.agents.planning.oracles import dense_transitions, moves_of

TAXI = next(name for name in gym.registry if name.startswith("Taxi"))


def test_a_list_has_a_matrix_for_each_action_dense_or_sparse():
    array = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    array[1, 1] = 0
    first, second = array.swapaxes(0, 1)
    stored_zeros = sparse.coo_array((second.ravel(), np.divmod(np.arange(9), 3)))
    for given in (array, array.tolist(), list(array), [first, second], (first, stored_zeros)):
        task = revealed.mdp_from_arrays(given, np.eye(3))
        np.testing.assert_allclose(dense_transitions(task)[:, :-1], np.delete(array.reshape(6, 3), 3, axis=0))
    with pytest.raises(ValueError, match=r"swapaxes\(0, 1\)"):
        revealed.mdp_from_arrays(np.array([first, second]), np.eye(3))


def test_a_dense_list_that_could_be_read_both_ways_is_refused():
    matrices = [np.array([[0.3, 0.7], [0, 1]]), np.array([[1.0, 0], [1, 0]])]
    with pytest.raises(ValueError, match="one for each action or one for each state"):
        revealed.mdp_from_arrays(matrices, np.eye(2))
    advised, by_sparse = (
        revealed.mdp_from_arrays(given, np.eye(2)).to_frame()
        for given in (np.stack(matrices, axis=1), list(map(sparse.csr_array, matrices)))
    )
    pd.testing.assert_frame_equal(advised, by_sparse)


class WindyLake(FrozenLakeEnv):
    def step(self, action):
        return super().step(2 if self.np_random.random() < 0.1 else action)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make(TAXI, fickle_passenger=True), "fickle_passenger"),
        (lambda: wrappers.StickyAction(gym.make("FrozenLake-v1"), 0.01), "wrapper StickyAction"),
        (lambda: wrappers.TransformReward(gym.make(TAXI), abs), "wrapper TransformReward"),
        (lambda: wrappers.ClipReward(gym.make("revealed/FiniteMDP-v0"), 0, 0.5), "wrapper ClipReward"),
        (WindyLake, "not in its table of moves"),
    ],
)
def test_an_environment_whose_steps_are_not_in_its_table_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        revealed.solve_mdp(make(), discount=0.9)


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalkingSlippery-v1", TAXI])
def test_an_environment_that_is_only_watched_is_taken_and_left_as_it_was(name):
    env, twin = gym.Wrapper(wrappers.RecordEpisodeStatistics(gym.make(name))), gym.make(name)
    env.reset(seed=0), twin.reset(seed=0)
    assert revealed.mdp_from_gymnasium(env).to_frame().equals(revealed.mdp_from_gymnasium(name).to_frame())
    assert [env.step(1)[0] for _ in range(5)] == [twin.step(1)[0] for _ in range(5)]


@pytest.fixture
def pond(tmp_path, monkeypatch):
    """Writes a module in the current folder, which registers ``Pond-v0``."""
    monkeypatch.chdir(tmp_path)

    def write(*rows):
        Path("my_ponds.py").write_text(
            "import gymnasium\ngymnasium.registry.pop('Pond-v0', None)\n"
            f"gymnasium.register('Pond-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv', kwargs={{'desc': {list(rows)}}})"
        )

    write("SF", "FG")
    yield write
    sys.modules.pop("my_ponds", None), gym.registry.pop("Pond-v0", None)


def test_an_id_may_name_its_module(pond, cli):
    assert len(revealed.solve_mdp("my_ponds:Pond-v0", discount=0.9).values) == 4
    assert len(revealed.solve_mdp("revealed:revealed/SiteGraph-v0", discount=0.9).values) == 41
    task = ("--task", "my_ponds:Pond-v0")
    assert cli("simulate", "planning", *task, "--people", 5, "--out", "pond").code == 0
    assert (
        cli("fit", "planning", "pond/events.csv", *task, "--shared", "--discount", 0.8, "--out", "fit").code
        == 0
    )
    with pytest.raises(
        ValueError, match="not a file, and Gymnasium cannot make it: No module named 'no_ponds'"
    ):
        revealed.solve_mdp("no_ponds:Pond-v0", discount=0.9)


def test_a_study_runs_again_when_its_environment_s_module_changes(pond):
    Path("plan.toml").write_text(
        'task = "planning"\nrepeats = 1\n[fixed]\ntask = "my_ponds:Pond-v0"\n'
        "people = 4\nshared = true\nfit_discount = 0.8"
    )
    before = revealed.run_study("plan.toml", out="study").results["transfer"]
    pond("SFF", "FHG")
    after = revealed.run_study("plan.toml", out="study").results["transfer"]
    assert np.isfinite([before, after]).all()
    assert before[0] != after[0]


FORK = moves_of(("a", "l", "left"), ("a", "r", "right"), columns=("state", "next", "side"))


@pytest.mark.parametrize("people", [2, 3])
def test_a_table_gives_each_person_their_own_rewards(people):
    table = pd.DataFrame({"right": [0.0, 0, 1], "left": [30.0, -30, 40]}, ["zoe", "al", "mo"])[:people]
    cohort = revealed.simulate_planning(task=FORK, reward=table)
    pd.testing.assert_frame_equal(cohort.rewards[["right", "left"]], table, check_names=False)
    went = cohort.log.to_frame().query("step == 1").groupby("person", observed=True)["state"].agg(set)
    assert went[["zoe", "al"]].tolist() == [{"l"}, {"r"}]
    fit = revealed.fit_planning(cohort.log, cohort.task, shared=True, discount=0.8)
    assert list(fit.outline.people) == list(table.index)


@pytest.mark.parametrize("long", [False, True])
def test_the_commands_take_the_table_as_a_file(cli, long):
    table = pd.DataFrame({"left": [3.0, -3], "right": [0, 0.5]}, pd.Index(["007", "al"], name="person"))
    written = table.rename_axis(columns="term").stack().rename("reward") if long else table
    written.to_csv("own.csv")
    FORK.to_csv("fork.csv", index=False)
    given = ("planning", "--task", "fork.csv", "--reward", "own.csv")
    for words in (("simulate", *given), ("validate", *given, "--shared", "--fit-discount", 0.8)):
        result = cli(*words, "--out", words[0])
        assert result.code == 0, result.err
        truth = pd.read_csv(f"{words[0]}/truth.csv", dtype={"person": str})
        assert truth.pivot(index="person", columns="term", values="reward").to_dict() == table.to_dict()
    again = revealed.simulate_planning(task=FORK, reward=Path("simulate/truth.csv"))
    assert again.rewards.to_dict() == table.to_dict()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("person,left\na,1\na,2\n", "line 3.*an earlier row has this person"),
        ("person,term,reward\na,left,1\na,left,2\n", "an earlier row has this person and term"),
        ("person,left\na,1\nb,2\nTotal,3\n", "line 4.*row of totals"),
        ("person,term,reward\na,,1\n", "needs a person and a term"),
        ("person,left\na,much\n", "line 2, column 'left'.*no number"),
        ("person,left,right\na,1,\nb,1,2\n", "column 'right'.*no number"),
        ("person,toll\na,1\n", "'toll', which is not among the task's terms"),
        ("left,right\n1,2\n", "person"),
    ],
)
def test_a_bad_file_of_rewards_is_refused(tmp_path, text, message):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        revealed.simulate_planning(task=FORK, reward=tmp_path / "own.csv")


def test_a_file_of_rewards_may_spell_its_terms_in_another_case(tmp_path):
    (tmp_path / "own.csv").write_text("Person,LEFT,Right\na,1,2\n")
    rewards = revealed.simulate_planning(task=FORK, reward=tmp_path / "own.csv").rewards
    assert rewards.loc["a"].to_dict() == {"left": 1, "right": 2}


def test_rewards_that_are_not_one_number_a_term_are_refused():
    table = pd.DataFrame({"left": [1.0, 2], "right": [3.0, 4]})
    for options, message in [
        ({"reward": table, "people": 3}, "2 rows"),
        ({"reward": table, "spread": 1}, "leave out spread"),
        ({"reward": table.T}, "not among the task's terms"),
        ({"reward": table.set_axis(["p", "p"])}, "each named once"),
        ({"reward": table.where(table < 4)}, "not finite"),
        ({"reward": table.to_dict("list"), "people": 2}, "one number for each term"),
    ]:
        with pytest.raises(ValueError, match=message):
            revealed.simulate_planning(task=FORK, **options)
    with pytest.raises(ValueError, match="one number for each term"):
        revealed.solve_mdp(FORK, table, discount=0.9)
    with pytest.raises(ValueError, match="one number for each term"):
        gym.make("revealed/FiniteMDP-v0", task=FORK, reward=table)
