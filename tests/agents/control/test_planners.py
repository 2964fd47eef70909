"""The exact planner, the learned one and the trained agent, each against something independent."""

import gymnasium
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import revealed
from revealed.agents.control.exact import ExactPlanner
from revealed.agents.control.model import chances, logit_likelihood
from revealed.agents.control.simulation import planner_for, regrets
from revealed.envs.control.shop_floor import REWARD, SHOP_FLOOR, ShopFloor
from revealed.envs.control.simulator import Simulator
from tests.agents.control import worlds
from tests.agents.control.budgets import PLAYING, TRAINING, limited

WEIGHTS = np.array([[1.5, -1.0, 0.5], [0.0, 1.0, 2.0]])


def true_policy(states, plans, weights=WEIGHTS):
    tables = softmax([worlds.action_values(tuple(own)) for own in weights], axis=2)
    return tables[plans, states.argmax(axis=1)]


@pytest.mark.parametrize("start", [(0.43, 0.71), (0.99, 0.02)])
def test_exact_values_satisfy_the_bellman_equation_of_the_real_environment(start):
    planner, weights, draws = ExactPlanner(ShopFloor(), 0.9), np.array([[*REWARD.values()]]), 4_000
    worth, env = planner.solve(weights), gymnasium.make_vec(SHOP_FLOOR, 5 * draws).unwrapped
    env.reset(seed=0)
    env.positions[:] = start
    after, rewards, *_ = env.step(np.arange(5).repeat(draws))
    later = logsumexp(planner.action_values(worth, weights, after, np.zeros(len(after), int)), axis=1)
    targets = (rewards + 0.9 * later).reshape(5, draws)
    q = planner.action_values(worth, weights, np.array([start]), np.zeros(1, int))[0]
    gaps = q - targets.mean(axis=1)  # 0.01 allows for the grid at a wall
    assert np.abs(gaps - gaps.mean()).max() < 4 * targets.std(axis=1).max() / draws**0.5 + 0.01


@limited(TRAINING)
def test_the_learned_planner_finds_the_policy_of_value_iteration():
    rng, states = np.random.default_rng(0), np.tile(np.eye(worlds.STATES), (2, 1))
    plans = np.arange(2).repeat(worlds.STATES)
    policy = planner_for(Simulator.of(worlds.Rooms), WEIGHTS, worlds.DISCOUNT, 30, rng)(WEIGHTS)
    # Each action is seen some thousands of times in each state, with outcomes that vary by 2 nats or so.
    np.testing.assert_allclose(policy(states, plans), true_policy(states, plans), atol=0.04)


def test_regret_is_the_soft_return_that_is_lost():
    def soft_return(policy):
        moves = np.einsum("sa,sat->st", policy, worlds.MOVES)
        reward = moves @ worlds.FEATURES @ WEIGHTS[0] - (policy * np.log(policy)).sum(axis=1)
        return np.linalg.solve(np.eye(worlds.STATES) - worlds.DISCOUNT * moves[:, :-1], reward).mean()

    best, other = (softmax(worlds.action_values(tuple(own)), axis=1) for own in WEIGHTS)
    expected = (soft_return(best) - soft_return(other)) / (soft_return(best) - soft_return(0 * best + 1 / 3))
    policies = [lambda states, plans: true_policy(states, plans + 1), true_policy]
    found = regrets(Simulator.of(worlds.Rooms), policies, true_policy, 1, worlds.DISCOUNT, 30)
    assert found == pytest.approx([expected, 0], rel=0.1)  # about a thousand sessions of each


@limited(TRAINING | PLAYING)
def test_the_trained_agent_has_temperature_1_and_says_how_near_it_is():
    cohort = worlds.simulate(agent="sb3", timesteps=60_000, people=10, sessions=2)
    weights, states = cohort.truth.to_numpy(), np.tile(np.eye(worlds.STATES), (10, 1))
    plans = np.arange(10).repeat(worlds.STATES)
    own, true = (
        np.log(each) for each in (cohort.policy(weights)(states, plans), true_policy(states, plans, weights))
    )
    own, true = (each - each.mean(axis=1, keepdims=True) for each in (own, true))
    assert (own * true).sum() / (true**2).sum() == pytest.approx(1, abs=0.1)
    assert 0.9 < cohort.optimality < 1


def test_the_exact_policy_is_the_same_in_pieces(monkeypatch):
    cohort, rng = revealed.simulate_control(people=3, sessions=1), np.random.default_rng(0)
    policy, asked = cohort.policy(cohort.truth.to_numpy()), (rng.random((50, 2)), rng.integers(3, size=50))
    whole = policy(*asked)
    monkeypatch.setattr("revealed.agents.control.exact._STATES_AT_ONCE", 7)
    np.testing.assert_allclose(policy(*asked), whole, rtol=1e-12)


@limited(TRAINING | PLAYING | {"agents.control.plans.EXPLORED_STEPS": 500})
def test_a_seed_fixes_a_trained_cohort():
    one, other = (worlds.simulate(agent="sb3", timesteps=2_000, people=3, sessions=2) for _ in range(2))
    assert one.log.to_frame().equals(other.log.to_frame())
    assert one.optimality == other.optimality


def test_the_kernel_is_the_plain_logit_with_its_gradient():
    rng, bounds = np.random.default_rng(0), np.array([0, 3, 3, 1_200])
    utilities, choices = np.float32(rng.normal(size=(1_200, 4, 3))), rng.integers(4, size=1_200)
    positions = rng.normal(size=(2, 3, 2))

    def plain(at):
        each = np.log(chances(utilities, bounds, at)[:, np.arange(1_200), choices])
        return np.diff(np.pad(each.cumsum(axis=1), [(0, 0), (1, 0)])[:, bounds])

    value, gradient = logit_likelihood(utilities, choices, bounds)(positions)
    np.testing.assert_allclose(value, plain(positions), rtol=1e-5)
    slopes = [(plain(positions + step) - plain(positions - step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(gradient, np.moveaxis(slopes, 0, 2), atol=2e-3)
    assert np.isfinite(logit_likelihood(utilities, choices, bounds)(1e6 * positions)[1]).all()
