import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.belief_recovery import door_task
from revealed import BeliefLog, BeliefTask, random_task, reversal_task, tiger_task
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.grid import DIVISIONS, locate, regular_grid
from revealed.agents.belief.learner import Learner, Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners import BAYES, IDEAL, LEARNERS
from revealed.agents.belief.learners.tiger import MAX_LEAD
from revealed.agents.belief.planner import optimal_value
from revealed.agents.belief.rollout import play_task
from revealed.agents.model import Parameter
from revealed.envs.belief.catalogue import bandit_task
from revealed.logs.events import MISSED
from tests.agents.belief.oracles import hint_task, plain_python, tiger_value_iteration

REVERSAL = Rules.of_task(reversal_task())
CASES = [(name, reversal_task()) for name in [BAYES, *LEARNERS] if name != IDEAL]
CASES += [(BAYES, tiger_task()), (BAYES, door_task()), (IDEAL, hint_task(believed=None))]


def prepared(name, task, **values):
    learner = learner_model(name, Rules.of_task(task)).learner
    vars(learner).update(values, parameter_values=np.array(list(values.values())))
    learner.prepare()
    learner.start()
    return learner


@pytest.mark.parametrize(("name", "task"), CASES)
def test_the_kernel_simulates_scores_and_resumes_as_the_plain_methods_do(name, task):
    model, rng = learner_model(name, Rules.of_task(task)), np.random.default_rng(0)
    scores = rng.normal(model.centre, 0.7, (2, len(model.centre)))
    values = model.values(scores)
    agent, used = LearnerAgent(model, pd.DataFrame(values, columns=model.names)), []
    asked = agent.probabilities
    agent.probabilities = lambda *seen: used.append(asked(*seen)) or used[-1]
    log = play_task(task, agent, np.full((2, 2), 140), rng, 0.1).log
    expected, sequences = plain_python(model, log, values), model.sequences(log)
    assert np.stack(used, axis=1).reshape(expected.shape) == pytest.approx(expected, rel=1e-6)
    assert model.probabilities(sequences, scores[None])[0] == pytest.approx(expected, rel=1e-6)
    taken = np.where(log.actions == MISSED, 1, expected[np.arange(len(log)), log.actions])
    totals = model.likelihood(sequences)(np.stack([scores + 1, scores]))[0]
    assert totals[1] == pytest.approx(np.log(taken).reshape(2, -1).sum(axis=1))
    early = log.positions < 50
    states = model.final_states(model.sequences(log.select(early)), scores)
    resumed = replace(model.sequences(log.select(~early)), states=states)
    assert model.probabilities(resumed, scores[None])[0] == pytest.approx(expected[~early], rel=1e-6)


@pytest.mark.parametrize(("discount", "value"), [(0.75, 1.9334), (0.95, 19.3714)])
def test_the_planner_and_the_closed_form_give_tigers_known_values(discount, value):
    task = tiger_task(discount=discount)
    assert prepared(BAYES, task, accuracy=0.85).q[MAX_LEAD].max() == pytest.approx(value, abs=1e-4)
    assert optimal_value(task) == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(("name", "value"), [("cheese", 3.48621), ("paint", 3.29360)])
def test_the_planner_agrees_with_pomdp_solve(real_data, name, value):
    assert optimal_value(BeliefTask.read(real_data / "pomdp" / f"{name}.POMDP")) == pytest.approx(
        value, rel=1e-3
    )


@pytest.mark.parametrize("discount", [0.3, 0.95])
@pytest.mark.parametrize("accuracy", [0.52, 0.6, 0.85, 0.99])
def test_the_closed_form_for_tiger_is_value_iteration(accuracy, discount):
    found = prepared(BAYES, tiger_task(discount=discount), accuracy=accuracy).q[MAX_LEAD - 20 : MAX_LEAD + 21]
    assert found == pytest.approx(tiger_value_iteration(accuracy, discount)[130:171], abs=0.01)


def test_a_believer_plans_for_what_it_believes_and_not_for_the_world():
    even = [[0.5, 0.5]] * 2
    task = replace(tiger_task(), believed={"emission": [[["ear", "rest"], ["rest", "ear"]], even, even]})
    learner, exact = prepared(BAYES, task, ear=0.75), tiger_value_iteration(0.75, 0.95)
    for lead in range(4):
        assert learner.value - learner.value[0] == pytest.approx(
            exact[150 + lead] - exact[150 + lead, 0], abs=0.5
        )
        learner.update(0, 1, 0)
    assert learner.state[1] == pytest.approx(3**4 / (1 + 3**4))


def test_a_believed_pay_rate_sets_the_believed_reward():
    pays = [["rest", "good"], [0.8, 0.2]]
    learner = prepared(BAYES, replace(reversal_task(), believed={"emission": [pays, pays[::-1]]}), good=0.6)
    assert learner.reward == pytest.approx(reversal_task(p_high=0.6).reward)


def test_the_filter_asks_for_a_hint_when_it_is_unsure():
    learner = prepared(BAYES, hint_task(), switch=0.03, pay_rate=0.7, hint=0.2)
    assert learner.value.argmax() == 2
    learner.update(2, 3, 0)
    assert learner.value.argmax() == 1


def test_the_reversal_filter_follows_bayes_rule_then_the_switch():
    learner = prepared(BAYES, reversal_task(), p_high=0.8, p_low=0.4, switch_rate=0.1)
    learner.update(1, 1, 1)
    belief = 2 / 3 * 0.9 + 1 / 3 * 0.1
    assert (learner.belief, learner.evidence, learner.prediction_error) == pytest.approx((belief, 0.6, 0.4))
    learner.miss()
    assert learner.belief == pytest.approx(belief * 0.9 + (1 - belief) * 0.1)


def test_the_kalman_filter_is_the_gaussian_posterior():
    learner, pay = prepared("kalman", bandit_task(), drift=0.3, middle=5.0), np.array([9.0, 2, 7, 8])
    for amount in pay:
        learner.update(1, 0, amount)
    prior = 1 + 0.3 * np.minimum.outer(np.arange(4), np.arange(4))
    assert learner.value == pytest.approx([5, 5 + prior[-1] @ np.linalg.solve(prior + np.eye(4), pay - 5), 5])


@pytest.mark.parametrize(
    ("task", "tonic", "inputs", "expected"),
    [
        (
            reversal_task(),
            -1,
            [1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0, 1],
            (0.712693, 0.909552, -0.024071, 0.503547),
        ),
        (
            bandit_task(),
            -4,
            [5, 6, 4, 5.5, 9, 9.5, 8, 10, 2, 1, 1.5, 3],
            (0.271914 - 0.5, 43.814439, 0.322194, 1.017115),
        ),
    ],
)
def test_the_gaussian_filter_agrees_with_pyhgf(task, tonic, inputs, expected):
    # The last means and precisions of pyhgf 0.2.12's HGF, binary with three levels and continuous with two.
    most = task.payout.max()
    learner = prepared("hgf", task, tonic_volatility=tonic, meta_volatility=-2, middle=most / 2, span=most)
    for pay in inputs:
        learner.update(int(task.actions == 2), 0, pay)
    found = learner.tendency, learner.precision, learner.volatility, learner.volatility_precision
    assert [each[0] for each in found] == pytest.approx(expected, abs=2e-6)


def squash(number):
    return math.tanh(number)


def add_rate(self, action, observation, pay):
    self.value[action] += self.rate


class Own(Learner):
    parameters = (Parameter("rate", 0.3, 0, 1),)

    def start(self):
        self.value = np.zeros(self.actions)
        self.total = 0  # an int here, and a float later

    def choose(self, action):
        return squash(self.total) * self.value[action]

    def update(self, action, observation, pay):
        self.value *= 0.9
        self.value[action] += self.rate * pay
        self.total += self.rate


LOG = BeliefLog.from_arrays([0, 1, 1, 0, 1, 0], [1, 0, 1, 1, 1, 0], [4, 2], [0, 0])


def test_a_users_learner_may_use_helpers_whole_arrays_and_loose_types():
    model = learner_model(Own, REVERSAL)
    found = model.probabilities(model.sequences(LOG), model.centre[None, None])[0]
    assert model.names == ["rate", "lapse"]
    assert found == pytest.approx(plain_python(model, LOG, model.values(model.centre[None])))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (
            {"choose": lambda self, action: self.rat},
            "self.rat is no parameter, and nothing has set it (is it a",
        ),
        ({"choose": lambda self, action: np.log(-self.rate)}, "Broken.choose returns NaN with rate = 0.3"),
        ({"choose": lambda self, action: self.value}, "must return one number"),
        ({"choose": lambda self: 0}, "Broken.choose must take (self, action)"),
        ({"choose": lambda self, action: self.value[action + 1]}, "IndexError"),
        ({"choose": lambda self, action: len(pd.Series([1]))}, "Broken cannot be compiled at line"),
        ({"miss": lambda self: setattr(self, "rate", 0.5)}, "changes its parameter 'rate'"),
        (
            {"start": lambda self: vars(self).update(value=np.full(2, 0), total=0), "update": add_rate},
            "a fraction",
        ),
        ({"choose": lambda self, action: self.twice(), "twice": lambda self: 2.0}, "uses self.twice"),
        ({"parameters": {"rate": 0.3}}, "parameters must be a list"),
        ({"choose": lambda self, action: np.log(0.7 - self.rate)}, "NaN"),
        ({"choose": lambda self, action: self.rate * np.random.rand()}, "draws random numbers"),  # noqa: NPY002
        ({"update": Learner.update}, "never uses its parameter 'rate'"),
    ],
)
def test_a_broken_learner_gets_a_short_error(methods, message):
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        learner_model(type("Broken", (Own,), methods), REVERSAL).check(LOG)
    assert len(str(caught.value)) < 400


def test_pay_is_worked_out_from_rewards_that_are_its_means():
    assert Rules.of_task(hint_task()).payout.tolist() == [0, 1, 0.2, 0.2]
    assert Rules.of_task(replace(reversal_task(), payout=None)).payout.tolist() == [0, 1]
    assert Rules.of_task(tiger_task()).span == 0


def test_the_reversal_gradient_is_that_of_the_learners_likelihood():
    model, rng = learner_model(BAYES, REVERSAL), np.random.default_rng(0)
    actions = rng.choice([0, 1, MISSED], 2400, p=[0.45, 0.45, 0.1])
    lengths, people = (
        [1, 1600, 100, 299, *[10] * 40],
        [0, 1, 1, *range(2, 43)],
    )  # more than one block of lanes
    log = BeliefLog.from_arrays(actions, rng.integers(2, size=2400), lengths, people)
    sequences, scores = model.sequences(log), rng.normal(model.centre, 1.5, (43, 6))
    shifted = scores + 1e-5 * np.concatenate([np.zeros((1, 6)), np.eye(6), -np.eye(6)])[:, None]
    chances = model.probabilities(sequences, shifted)[:, np.arange(2400), actions]
    totals = np.add.reduceat(np.log(chances) * (actions != MISSED), sequences.bounds[:-1], axis=1)
    (found,), (gradient,) = model.likelihood(sequences)(scores[None])
    assert found == pytest.approx(totals[0])
    assert gradient == pytest.approx((totals[1:7] - totals[7:]).T / 2e-5, rel=1e-4, abs=1e-4)


PAID_DOORS = BeliefTask(
    [np.eye(3)[[1, 2, 0]], 0.1 + 0.7 * np.eye(3)],  # the first action goes round a cycle
    [[[0.5, 0.5]] * 3, [[0.2, 0.8], [0.6, 0.4], [0.9, 0.1]]],
    [[0.5, 0.69], [0.5, 0.41], [0.5, 0.2]],
    0.9,
    5,
    payout=[0, 1],
    believed={"emission": [[["rest", "safe"]] * 3, [["rest", "good"], ["rest", "fair"], [0.9, 0.1]]]},
)


@pytest.mark.parametrize("task", [door_task(), door_task(scaled=False), PAID_DOORS])
def test_a_believers_gradient_is_that_of_the_learners_likelihood(task):
    model, rng = learner_model(BAYES, Rules.of_task(task)), np.random.default_rng(0)
    scores, size = rng.normal(model.centre, 0.3, (2, len(model.centre))), len(model.centre)
    actions = rng.choice([*range(task.actions), 0, 1, MISSED], 60)
    log = BeliefLog.from_arrays(actions, rng.integers(task.observations, size=60), [20] * 3, [0, 0, 1])
    shifted = scores + 1e-6 * np.eye(size + 1, size, -1)[:, None]
    chances = np.array([plain_python(model, log, values) for values in model.values(shifted)])
    totals = np.add.reduceat(
        np.log(chances[:, np.arange(60), actions]) * (actions != MISSED), [0, 40], axis=1
    )
    (found,), (gradient,) = model.likelihood(model.sequences(log))(scores[None])
    assert found == pytest.approx(totals[0])
    assert gradient == pytest.approx((totals[1:] - totals[0]).T / 1e-6, rel=0.01, abs=0.02)


@pytest.mark.parametrize("states", DIVISIONS)
def test_a_belief_is_the_weighted_mean_of_its_grid_points(states):
    (points, ranks), rng = regular_grid(states), np.random.default_rng(states)
    corners, weights = np.zeros(states, dtype=np.int64), np.zeros(states)
    for belief in [*rng.dirichlet(np.full(states, 0.3), 50), *points[::7], *np.eye(states)]:
        locate(belief, ranks, corners, weights)
        assert weights.min() >= 0
        assert weights @ points[corners] == pytest.approx(belief, abs=1e-7)


def test_a_believers_values_are_nearly_exact_and_do_not_jump():
    task, found = door_task(), []
    for accuracy in np.linspace(0.68, 0.72, 41):
        learner = prepared(BAYES, task, stay=0.9, accuracy=accuracy, listening=-0.1, first_prize=1.0)
        learner.update(0, 1, 0)
        found.append(learner.value - learner.value[0])
    exact = prepared(IDEAL, replace(task, believed=None))
    exact.update(0, 1, 0)
    assert found[20] == pytest.approx(exact.value - exact.value[0], abs=0.03)  # of rewards that span 2
    assert np.abs(np.diff(found, 2, axis=0)).max() < 0.003


def test_a_believer_with_many_states_plans_as_the_ideal_observer_does():
    task = random_task(7, 3)
    rewards = [["worth", task.reward[0, 1]], *task.reward[1:].tolist()]
    learner = prepared(BAYES, replace(task, believed={"reward": rewards}), worth=task.reward[0, 0])
    assert learner.value == pytest.approx(prepared(IDEAL, task).value, rel=0.01)


@pytest.mark.parametrize("prize", [1, "prize"])
def test_a_reward_scale_that_no_log_can_tell_is_an_axis_of_the_scores(prize):
    believed = door_task(scaled=False).believed.entries
    rewards = [[prize if cell == 1 else cell for cell in row] for row in believed["reward"]]
    model = learner_model(BAYES, Rules.of_task(replace(door_task(), believed=believed | {"reward": rewards})))
    scores, free = np.random.default_rng(0).normal(model.centre, 0.3), []
    for name, step in zip(model.names, 0.3 * np.eye(len(scores)), strict=True):
        preferences = []
        for values in model.values(np.array([scores, scores + step])):
            learner = prepared(BAYES, model.rules.task, **dict(zip(model.names, values, strict=True)))
            learner.update(0, 1, 0)
            preferences.append(learner.rationality * (learner.value - learner.value[0]))
        free += [name] * np.allclose(*preferences, atol=1e-3)
    assert free[:-2] == (
        ["wrong_door"] if prize == 1 else ["listening", "prize"]
    )  # then stickiness and lapse
    assert learner_model(BAYES, Rules.of_task(door_task())).learner.gauge is None


def test_names_that_overfill_a_row_are_reported_as_they_are_used():
    task = door_task()
    transition = [[["a", "b", "rest"], [0, 1, 0], [0, 0, 1]], *task.transition[1:]]
    model = learner_model(BAYES, Rules.of_task(replace(task, believed={"transition": transition})))
    assert model.values(np.array([np.log(9), np.log(1.5), 0, 0, 0]))[:2] == pytest.approx([0.6, 0.4])
