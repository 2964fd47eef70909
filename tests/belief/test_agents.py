import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from revealed import BeliefModel, reversal_task, rollout_belief, simulate_belief, tiger_task
from revealed.agents.belief import reversal, tiger
from revealed.agents.belief.latent import soft_plan
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.trials import Trials
from revealed.logs.events import MISSED
from tests.belief.oracles import random_problem, soft_value_iteration, tiger_value_iteration


@pytest.mark.parametrize("seed", range(3))
def test_the_policy_is_that_of_soft_value_iteration(seed):
    task, model, _ = random_problem(seed, 6, [1], actions=3)
    assert soft_plan(task, model.transition)[0] == pytest.approx(soft_value_iteration(task, model.transition))


@pytest.mark.parametrize(("discount", "value"), [(0.75, 1.9334), (0.95, 19.3714)])
def test_tiger_has_its_known_optimal_values(discount, value):
    assert tiger.action_values(np.array(0.85), discount)[0].max() == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("discount", [0.3, 0.95])
@pytest.mark.parametrize("accuracy", [0.52, 0.6, 0.85, 0.99])
def test_the_closed_form_for_tiger_is_value_iteration(accuracy, discount):
    leads = np.arange(-20, 21)
    found = tiger.values_at(tiger.action_values(np.array([accuracy]), discount), 0 * leads, leads)
    assert found == pytest.approx(tiger_value_iteration(accuracy, discount)[150 + leads], abs=0.01)


def test_a_rational_tiger_agent_earns_the_optimal_value():
    env, task = gym.make_vec("revealed/Tiger-v0", 20_000), tiger_task(discount=0.75)
    agent = tiger.TigerAgent(pd.DataFrame([[0.85, 100, 0]], columns=tiger.PARAMETERS))
    agent.reset(task, np.zeros(20_000, dtype=int), np.random.default_rng(1))
    seen, earned = env.reset(seed=0)[0], 0
    for step in range(30):
        seen, paid, *_ = env.step(agent.act(seen))
        earned += 0.75**step * paid.mean()
    assert earned == pytest.approx(1.9334, abs=0.25)


def test_the_reversal_agent_follows_bayes_rule_then_the_switch():
    agent = reversal.ReversalAgent(pd.DataFrame([[0.8, 0.4, 0.1, 5, 0.5]], columns=reversal.PARAMETERS))
    agent.reset(reversal_task(), np.zeros(1, dtype=int), np.random.default_rng(0))
    assert agent.probabilities(np.array([[2, 2]])) == 0.5
    chance, belief = agent.probabilities(np.array([[1, 1]])), 2 / 3 * 0.9 + 1 / 3 * 0.1
    assert agent.belief == pytest.approx(belief)
    assert chance == pytest.approx(1 / (1 + np.exp(-5 * 0.4 * (2 * belief - 1) - 0.5)))
    agent.probabilities(np.array([[2, 2]]))
    assert agent.belief == pytest.approx(belief * 0.9 + (1 - belief) * 0.1)


def test_impossible_parameters_are_refused():
    with pytest.raises(ValueError, match="p_high must be"):
        reversal.ReversalAgent(pd.DataFrame([[1, 0.4, 0.1, 5, 0.5]], columns=reversal.PARAMETERS))
    with pytest.raises(ValueError, match="accuracy must be"):
        tiger.TigerAgent(pd.DataFrame([[0.3, 1, 0]], columns=tiger.PARAMETERS))


def test_the_filter_is_calibrated_on_the_simulated_latent_agent():
    cohort = simulate_belief(seed=1, sessions=200, steps=20, missed=0.2, mismatch=0.7)
    truth, log = Likelihood(cohort.task, cohort.models[0]), cohort.log
    latents = truth.latents(Trials.of(log, cohort.task), smoothed=True)
    held = np.eye(5)[cohort.beliefs.astype(int)]
    assert (log.actions == MISSED).mean() == pytest.approx(0.2, abs=0.01)
    for after_a_miss in (True, False):
        rows = (np.roll(log.actions, 1) == MISSED) == after_a_miss
        assert held[rows].T @ latents[rows] / rows.sum() == pytest.approx(
            latents[rows].T @ latents[rows] / rows.sum(), abs=0.01
        )


def test_mismatch_and_individuality_move_beliefs_by_the_chosen_amount():
    def beliefs(**options):
        cohort = simulate_belief(sessions=1, steps=1, **options)
        return cohort.task.transition, [model.transition for model in cohort.models]

    (world, [same]), (_, [some]), (_, [fresh]) = (beliefs(mismatch=share) for share in (0, 0.3, 1))
    assert same == pytest.approx(world)
    assert some == pytest.approx(0.7 * world + 0.3 * fresh)
    apart = [np.abs(own - some).max() for own in beliefs(individuality=0.2)[1]]
    assert len(set(apart)) == 10
    assert max(apart) <= 0.2


def test_a_cohort_keeps_what_each_trial_paid():
    cohort = simulate_belief(task="reversal", people=2, steps=30, missed=0.2)
    assert (cohort.rewards == (cohort.log.observations == 1)).all()


def test_an_observation_held_impossible_is_ignored():
    model = BeliefModel(np.full((2, 2, 2), [0.3, 0.7]), np.array([[1.0, 0], [1, 0]]))
    assert model.kernel()[:, 1] == pytest.approx(model.transition)


def test_any_policy_with_memory_rolls_out_into_a_log():
    class WinStay:
        def reset(self, task, person, rng):
            self.arm = person % 2

        def act(self, seen):
            self.arm = np.where(seen[:, 1] == 0, 1 - self.arm, self.arm)
            return self.arm

    log = rollout_belief(reversal_task(), WinStay(), people=2, sessions=3, steps=9)
    actions, paid = log.actions.reshape(6, 9), log.observations.reshape(6, 9)
    assert list(actions[:, 0]) == list(log.session_person) == [0, 0, 0, 1, 1, 1]
    assert ((actions[:, 1:] == actions[:, :-1]) == paid[:, :-1]).all()
