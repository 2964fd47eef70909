"""Short training runs, checked against random policies, and the files that policies are kept in."""

import json
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import PPO

from revealed import Population, ShoppingTask, ppo_shopper, recurrent_agent, simulate_cohort
from revealed.agents.belief.rollout import rollout_belief
from revealed.agents.shopping import ppo_network as shopper_module
from revealed.agents.shopping import shoppers
from revealed.envs.belief.catalogue import reversal_task, tiger_task
from revealed.experiments.shopping.metrics import optimality

TASK, SMALL, BANDIT = ShoppingTask(), ShoppingTask(("a", "b", "c"), 3, 4), reversal_task(switch_rate=0.05)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("policies")


@pytest.fixture(scope="module")
def shopper(folder):
    return ppo_shopper(TASK, folder / "new" / "shopper.pt", timesteps=40_000)


@pytest.fixture(scope="module")
def player(folder):
    return recurrent_agent(BANDIT, folder / "player.pt", timesteps=80_000)


def clicks(shopper, task=TASK):
    return simulate_cohort(task, Population(), shopper).log.clicks


def weights_after_one_update(seed):
    return torch.nn.utils.parameters_to_vector(
        ppo_shopper(SMALL, seed=seed, timesteps=1).networks.parameters()
    )


def test_one_policy_shops_well_for_people_of_every_taste(shopper):
    assert abs(optimality(simulate_cohort(TASK, Population(), shoppers.random))) < 0.1
    assert optimality(simulate_cohort(TASK, Population(), shopper)) > 0.9


def test_training_sessions_pay_by_the_weights_that_the_policy_sees():
    env = shopper_module.ChangingShoppers(SMALL, 16)
    env.reset(seed=0)
    before, chosen = env.weights.copy(), np.arange(16) < 8
    env.reset(options={"reset_mask": chosen})
    assert ((env.weights != before).all(axis=1) == chosen).all()
    paid = env.step(np.zeros(16, dtype=int))[1]
    np.testing.assert_allclose(paid[:8], (env.weights[:, 0] / env.weights.max(axis=1))[:8] * 2 / 3)


def test_a_saved_shopper_is_loaded_whatever_the_seed(shopper, folder):
    loaded = ppo_shopper(TASK, folder / "new" / "shopper.pt", seed=5, timesteps=1)
    assert (clicks(loaded) == clicks(shopper)).all()
    assert (clicks(pickle.loads(pickle.dumps(loaded))) == clicks(shopper)).all()
    assert [path.name for path in (folder / "new").iterdir()] == ["shopper.pt"]


def test_one_seed_fixes_a_policy_even_beside_other_threads():
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(weights_after_one_update, [2**70, 2**70, 1])
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_training_leaves_global_state_alone(tmp_path, monkeypatch):
    def state():
        numpy = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            numpy[1].tolist(),
            numpy[2],
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path / "logs"))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    before = state()
    with torch.no_grad():
        clicks(ppo_shopper(SMALL, timesteps=1), SMALL)
        rollout_belief(BANDIT, recurrent_agent(BANDIT, timesteps=1), people=2, steps=3)
    after = state()
    torch.set_num_threads(threads)
    assert after == before
    assert not list(tmp_path.iterdir())


def test_a_policy_for_another_task_is_refused(shopper, player, folder):
    with pytest.raises(ValueError, match="another task: it has max_views 10, not 4"):
        ppo_shopper(ShoppingTask(max_views=4), folder / "new" / "shopper.pt")
    with pytest.raises(ValueError, match="another task: it has agent 'recurrent-ppo', not 'ppo'"):
        ppo_shopper(TASK, folder / "player.pt")
    with pytest.raises(ValueError, match="another task: it has transition"):
        recurrent_agent(reversal_task(switch_rate=0.2), folder / "player.pt")
    with pytest.raises(ValueError, match="other actions or observations"):
        rollout_belief(tiger_task(), player, people=1, steps=1)


def test_a_file_that_is_no_policy_is_refused_unrun_and_unchanged(shopper, folder, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / "policy.pt"
    torch.save({"trained_for": {}, "weights": MakesFolder()}, path)
    for content in (
        path.read_bytes(),
        b"",
        b"person,page\n",
        (folder / "new" / "shopper.pt").read_bytes()[:900],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a policy that revealed saved"):
            ppo_shopper(TASK, path)
        assert path.read_bytes() == content
    assert not (tmp_path / "ran").exists()


def test_an_unwritable_path_is_refused_before_training_and_an_interruption_leaves_nothing(
    tmp_path, monkeypatch
):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(PPO, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ppo_shopper(SMALL, tmp_path / "policy.pt")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="Cannot save a policy"):
        ppo_shopper(SMALL, tmp_path / "file" / "policy.pt")


def test_the_recurrent_agent_beats_chance_and_remembers_more_than_the_last_trial(player):
    assert rollout_belief(BANDIT, player, people=200, steps=100).observations.mean() > 0.6  # chance is 0.5
    player.reset(BANDIT, np.arange(2), np.random.default_rng(0))
    for seen in [[[2, 2], [2, 2]], *[[[0, 1], [1, 1]]] * 4, [[1, 0], [1, 0]]]:
        after_arm_0_paid, after_arm_1_paid = player.probabilities(np.array(seen))[:, 1]
    assert after_arm_1_paid > after_arm_0_paid + 0.1


def test_state_carried_between_steps_equals_one_pass_over_whole_sessions(player):
    log = rollout_belief(BANDIT, player, people=3, steps=12)
    trials = np.stack([log.actions, log.observations], axis=1).reshape(3, 12, 2)
    seen = np.concatenate([np.full((3, 1, 2), 2), trials], axis=1)
    player.reset(BANDIT, np.arange(3), np.random.default_rng(0))
    stepped = np.stack([player.probabilities(seen[:, step]) for step in range(13)], axis=1)
    network = player.network
    memory, _ = network.lstm_actor(torch.eye(3)[seen].flatten(2).transpose(0, 1))
    whole = network.action_net(memory).softmax(dim=-1).transpose(0, 1)
    np.testing.assert_allclose(stepped, whole.detach(), atol=1e-5)


@pytest.mark.parametrize("starts", [[1, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 1], [0] * 6])
def test_the_quick_lstm_pass_equals_the_librarys(player, starts):
    network, noise = player.network, torch.Generator().manual_seed(0)
    state = tuple(torch.rand(2, 1, 2, network.lstm_actor.hidden_size, generator=noise))
    arguments = torch.rand(6, 6, generator=noise), state, torch.tensor(starts).float(), network.lstm_actor
    torch.testing.assert_close(
        network._process_sequence(*arguments), RecurrentActorCriticPolicy._process_sequence(*arguments)
    )


def test_a_saved_recurrent_agent_plays_the_same(player, folder):
    loaded = recurrent_agent(BANDIT, folder / "player.pt", seed=9, timesteps=1)
    first, second = (rollout_belief(BANDIT, agent, people=5, steps=30).actions for agent in (player, loaded))
    assert (first == second).all()


def test_without_the_extras_names_still_load_and_calls_give_the_install_command():
    script = """
import sys
sys.modules.update(torch=None, sb3_contrib=None, stable_baselines3=None, minari=None)
from revealed import ShoppingTask, ppo_shopper, recurrent_agent, to_minari, to_sb3
for call in (lambda: ppo_shopper(ShoppingTask()), lambda: to_sb3(None), lambda: to_minari(None, 'a-v0')):
    try:
        call()
    except ImportError as error:
        print(error)
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.count('pip install ".[deep]"') == 2
    assert printed.count('pip install ".[minari]"') == 1


def test_the_commands_take_a_saved_policy(shopper, player, folder, cli, tmp_path):
    shopping = "shopping", "--agent", "ppo", "--method", "grid", "--policy", folder / "new" / "shopper.pt"
    assert cli("validate", *shopping, "--out", "shopping").code == 0
    summary = json.loads((tmp_path / "shopping" / "summary.json").read_text())
    assert summary["optimality"] == pytest.approx(optimality(simulate_cohort(TASK, Population(), shopper)))
    assert summary["l1"] < summary["l1_shares"]
    belief = (
        "simulate",
        "belief",
        "--task",
        "reversal",
        "--agent",
        "recurrent-ppo",
        "--policy",
        folder / "player.pt",
    )
    assert cli(*belief, "--out", "belief").code == 0
    assert pd.read_csv(tmp_path / "belief" / "events.csv")["observation"].mean() > 0.6
    assert "trained for another task" in cli(*belief, "--switch-rate", 0.2).err
