import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from revealed import BeliefModel, reversal_task, rollout_belief, simulate_belief, tiger_task
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.latent import LatentAgent, soft_plan
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.events import MISSED
from tests.agents.belief.oracles import random_problem, soft_value_iteration, trials_of

RATIONAL = {"accuracy": 0.85, "rationality": 100, "stickiness": 0}


@pytest.mark.parametrize("seed", range(3))
def test_the_policy_is_that_of_soft_value_iteration(seed):
    task, model, _ = random_problem(seed, 6, [1], actions=3)
    assert soft_plan(task, model.transition)[0] == pytest.approx(soft_value_iteration(task, model.transition))


def test_a_rational_tiger_agent_earns_the_optimal_value():
    env, task = gym.make_vec("revealed/Tiger-v0", 20_000), tiger_task(discount=0.75)
    agent = LearnerAgent(learner_model("bayes", Rules.of_task(task)), pd.DataFrame([RATIONAL]))
    agent.reset(task, np.zeros(20_000, dtype=int), np.random.default_rng(1))
    seen, earned = env.reset(seed=0)[0], 0
    for step in range(40):
        seen, paid, *_ = env.step(agent.act(seen))
        earned += 0.75**step * paid
    assert earned.mean() == pytest.approx(1.9334, abs=4 * earned.std() / np.sqrt(20_000))


def test_impossible_parameters_are_refused():
    with pytest.raises(ValueError, match="accuracy must be"):
        LearnerAgent(
            learner_model("bayes", Rules.of_task(tiger_task())), pd.DataFrame([RATIONAL | {"accuracy": 0.3}])
        )


@pytest.mark.parametrize(
    ("task", "agent", "message"),
    [
        (gym.make("revealed/Tiger-v0"), LatentAgent([]), "env.unwrapped.task"),
        ("tiger", LatentAgent([]), "must be a BeliefTask"),
        (tiger_task(), lambda seen: 0, "is no belief agent"),
        (tiger_task(), LatentAgent, "must be an instance"),
    ],
)
def test_a_rollout_of_the_wrong_kind_of_thing_is_refused(task, agent, message):
    with pytest.raises(ValueError, match=message):
        rollout_belief(task, agent, people=1, steps=1)


def test_a_plan_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr("revealed.agents.belief.latent._MAX_NEWTON_STEPS", 1)
    task, model, _ = random_problem(0, 6, [1])
    with pytest.raises(ValueError, match="did not converge"):
        soft_plan(task, model.transition)


def test_the_filter_is_calibrated_on_the_simulated_latent_agent():
    cohort = simulate_belief(seed=1, sessions=200, steps=20, missed=0.2, mismatch=0.7)
    truth, log = Likelihood(cohort.task, cohort.models[0]), cohort.log
    latents = truth.latents(trials_of(log, cohort.task), smoothed=True)[0]
    held = np.eye(5)[cohort.beliefs.astype(int)]
    assert (log.actions == MISSED).mean() == pytest.approx(0.2, abs=4 * 0.4 / np.sqrt(len(log)))
    for after_a_miss in (True, False):
        rows = (np.roll(log.actions, 1) == MISSED) == after_a_miss
        terms = np.einsum("ti,tj,t->tij", held - latents, latents, rows)
        by_session = np.add.reduceat(terms, log.offsets[:-1])  # sessions are independent
        assert (
            np.abs(by_session.mean(axis=0)) < 4.5 * by_session.std(axis=0) / np.sqrt(len(by_session))
        ).all()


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
