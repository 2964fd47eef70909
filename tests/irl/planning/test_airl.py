"""AIRL where moves are uncertain."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import revealed
from revealed.agents.planning.planner import Planner
from revealed.irl.planning.airl import Outcomes, Transitions, discriminate

LAKE = {"task": "FrozenLake-v1", "reward": {"pays 1": 30}, "discount": 0.9, "people": 1, "spread": 0}


def test_the_best_discriminator_has_the_true_reward_and_values():
    task = revealed.mdp_from_gymnasium("FrozenLake-v1")
    plan = Planner(task).solve(task.features @ [30.0], 0.9)
    choice = task.move_choice  # each move has a chance of a third, so seeing each once gives the true shares
    outcomes = Outcomes(16, 4, lambda seen: sparse.csr_array(1.0 * (seen.following == 15)[:, None]), 0.9)
    outcomes.add(
        Transitions(
            task.choice_state[choice],
            task.choice_action[choice],
            task.move_next,
            task.terminal[task.move_next],
        )
    )
    regressors, policy = outcomes.regressors()[1], plan.policy[0]
    truth = np.append(30, plan.values[0, :-1])
    np.testing.assert_allclose(regressors @ truth, np.log(policy), atol=1e-8)
    uniform, found = np.full(task.choices, 0.25), 0.0
    for _ in range(5):
        found = discriminate(regressors, -np.log(uniform), policy / 11, uniform / 11, found)
    np.testing.assert_allclose(found, truth, atol=1e-3)


@pytest.mark.parametrize("bare", [False, True])
def test_the_slippery_lake_s_reward_comes_back(bare):
    """Records are cut short: all alike for the bare environment, and else each at its own length."""
    cohort = revealed.simulate_planning(**LAKE, sessions=3_000, steps=12)
    options = {"discount": 0.9, "timesteps": 120_000}
    if bare:
        features = pd.DataFrame({"goal": 1_000 * (np.arange(16) == 15)})[::-1]
        found = 1_000 * revealed.fit_airl(cohort.log, "FrozenLake-v1", features=features, **options)["goal"]
    else:
        table = cohort.log.to_frame()
        cuts = np.random.default_rng(0).integers(4, 13, 3_000).repeat(cohort.log.lengths)
        fit = revealed.fit_planning(table[table["step"] < cuts], cohort.task, method="airl", **options)
        found = fit.estimate.coefficients[0]
    assert found == pytest.approx(30, abs=6)
