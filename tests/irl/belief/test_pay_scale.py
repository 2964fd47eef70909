"""No scale, prior or starting value comes from an extreme, or from a value that no choice bears on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from benchmarks.belief_recovery import door_task
from revealed import BeliefLog, BeliefTask, fit_belief, read_belief_log, simulate_belief
from revealed.agents.belief.catalogue import learner_model, suited_models
from revealed.agents.belief.learner import Rules
from revealed.envs.belief.pomdp import parse_pomdp
from revealed.logs.pay import PayScale
from tests.envs.belief.test_task_files import TIGER


@pytest.fixture(scope="module", params=["bandit", "reversal"])
def trials(request):
    return simulate_belief(task=request.param, agent="rescorla-wagner", people=4, steps=60).log.to_frame()


@pytest.mark.usefixtures("rough_fits")
def test_a_sessions_last_pay_changes_nothing(trials):
    trials = trials.copy()
    trials.loc[trials["step"] == 59, ["action", "observation"]] = None  # so the last trial played is 58
    changed = trials.assign(observation=trials["observation"].mask(trials["step"] == 58, 3000))
    fits = [
        fit_belief(log, task="bandit", model="rescorla-wagner", rivals="none", brief=True)
        for log in (trials, changed)
    ]
    for table in (
        lambda fit: fit.parameters,
        lambda fit: fit.beliefs.query("step < 59"),
        lambda fit: fit.comparison.table,
    ):
        pd.testing.assert_frame_equal(*map(table, fits))
    pd.testing.assert_frame_equal(*(revealed.compare_behaviour(fit).drop(columns="at") for fit in fits))


@pytest.mark.parametrize("amount", [3000, -3000])
def test_one_large_pay_moves_the_scale_no_more_than_an_ordinary_one(trials, amount):
    changed = trials.assign(observation=trials["observation"].mask(trials.index == 3, amount))
    logs = [read_belief_log(log, bandit=True) for log in (trials, changed)]
    usual, found = map(Rules.of_bandit, logs)
    assert found.scale == pytest.approx(usual.scale, abs=2 * usual.span / len(trials))
    assert (logs[0].observations != logs[1].observations).sum() <= 1


@pytest.mark.parametrize("wins", [1, 30, 50, 99])
def test_two_amounts_keep_their_scale_however_rare_one_is(wins):
    assert PayScale.of(np.where(np.arange(100) < wins, 25.0, -5.0)) == (10, 30, True, -5)


def test_uniform_pay_has_about_its_own_centre_and_range():
    # With a tenth winsorised at each end, the variance is 0.8³ / 12 + 0.2 × 0.4².
    scale = PayScale.of(np.linspace(0, 1, 10_001))
    assert scale == pytest.approx((0.5, np.sqrt(0.8**3 + 12 * 0.2 * 0.4**2), False, 0.1), abs=1e-3)


def test_no_learner_is_pleased_by_a_first_loss_on_the_iowa_task():
    decks = np.array([[100, -50, 100, -200, -150] * 2, [100] * 9 + [-1150], [50, 0] * 5, [50] * 9 + [-200]])
    chosen = np.repeat([0, 1, 1, 2, 2, 3, 3, 3], 10)
    pay = decks[chosen, np.arange(80) % 10]
    rules = Rules.of_bandit(BeliefLog.from_arrays(chosen, pay > 0, [80], [0], pay))
    starts = []
    for model in suited_models(rules):
        learner = model.learner
        learner.start()
        starts.extend(getattr(learner, "value", ()))
    assert len(starts) == 7 * 4
    assert 0 <= min(starts) <= max(starts) < 50


def test_simulated_players_have_the_scale_that_a_fit_of_their_log_will():
    cohort = simulate_belief(task="bandit", agent="rescorla-wagner", people=50)
    # Two means of 10,000 correlated trials differ by about 0.07; random play would give 5, and not 6.3.
    assert cohort.agent.model.rules.scale[:2] == pytest.approx(Rules.of_bandit(cohort.log).scale[:2], abs=0.3)


def with_closed_room(task, price):
    """Add a last state that nothing leads to, in which every action pays ``price``."""

    def grown(table, row):
        return [*np.array(table, dtype=object).tolist(), row]

    def moves(tables):
        return [grown([[*row, 0] for row in table], [0] * task.states + [1]) for table in tables]

    believed = task.believed.entries
    return BeliefTask(
        moves(task.transition),
        [grown(table, table[0]) for table in task.emission],
        grown(task.reward, [price] * task.actions),
        task.discount,
        task.rationality,
        [*task.initial, 0],
        believed={
            "transition": moves(believed["transition"]),
            "reward": grown(believed["reward"], ["listening", *[price] * (task.actions - 1)]),
        },
    )


def priors_and_values(task):
    model = learner_model("bayes", Rules.of_task(task))
    values = model.values(model.centre + 0.2)
    learner = model.learner
    vars(learner).update(zip(model.names, values, strict=True), parameter_values=values)
    learner.prepare()
    learner.start()
    learner.update(0, 1, 0)
    return model.parameters, learner.value - learner.value[0]


@pytest.mark.parametrize("scaled", [True, False])
def test_a_reward_in_a_state_that_cannot_be_reached_changes_nothing(scaled):
    (priors, values), (others, found) = (
        priors_and_values(with_closed_room(door_task(scaled=scaled), price)) for price in (1, 1e6)
    )
    assert priors == others
    assert (values == found).all()


def test_a_prohibitive_cost_does_not_cut_planning_short():
    def forbidding(cost):
        task = revealed.tiger_task()
        tables = {key: getattr(task, key)[[0, 1, 2, 1]] for key in ("transition", "emission")}
        task = replace(task, **tables, reward=np.c_[task.reward, [-cost] * 2], action_names=())
        believed = {"reward": [["listening", *row[1:]] for row in task.reward.tolist()]}
        learner = learner_model("bayes", Rules.of_task(replace(task, believed=believed))).learner
        learner.parameter_values = np.array([-1.0])
        learner.prepare()
        return learner.q[:3] - learner.q[0]

    assert forbidding(1e6) == pytest.approx(forbidding(100), abs=0.2)  # the tolerance at its widest


def test_the_rationality_of_a_pomdp_file_ignores_a_state_that_cannot_be_reached():
    text = TIGER.replace("L R\n", "L R vault\nstart: L R\n")
    text = text.replace("left uniform", "left : * reset").replace("0.15 0.85 ", "0.15 0.85 1 0 ")
    assert parse_pomdp(text + "R: * : vault : * : * 1000")["rationality"] == pytest.approx(20 / 110)


def test_a_payout_that_is_never_or_hardly_seen_sets_no_scale():
    for chance in (0, 0.001):
        emission = [[[0.8 - chance, 0.2, chance], [0.2, 0.8 - chance, chance]]] * 2
        payout = np.array([0, 1, 1000])
        task = BeliefTask([np.eye(2)] * 2, emission, (emission @ payout).T, 0.9, 1, payout=payout)
        assert Rules.of_task(task).scale == (0.5, 1, True, 0)
