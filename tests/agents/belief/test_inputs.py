"""Stimuli, inputs, closed options and carry-over, and every learner's gradient, against the plain methods."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import Learner, Parameter
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.belief.learners import LEARNERS, STANDARD
from revealed.agents.belief.rules import Rules
from revealed.experiments.belief.schedule import Schedule
from revealed.irl.inference.formula import Formula
from revealed.irl.inference.within import WithinPerson
from tests.agents.belief.oracles import plain_python


class Regret(Learner):
    parameters = (
        Parameter("rate", 0.3, 0, 1),
        Parameter("greed", 0.2),
        Parameter("sharpness", 2.0, 0, shared=True),
    )
    before_choice, after_choice = ("bonus",), ("forgone",)

    def prepare(self):
        self.kept = 1 - self.rate

    def start(self):
        self.value = np.zeros(3)

    def choose(self, action):
        return self.sharpness * self.value[action] + self.greed * self.bonus * (action == 0)

    def update(self, action, observation, pay):
        self.value *= self.kept
        self.value[action] += self.rate * (pay - self.forgone / 2)


def mixed_log(seed=0):
    """Three people with two sessions each, in which everything that a trial can have varies."""
    rng, count = np.random.default_rng(seed), 900
    action, other = rng.integers(3, size=(2, count))
    frame = pd.DataFrame(
        {
            "person": np.arange(count) // 300,
            "session": np.arange(count) // 150 % 2,
            "cue": rng.choice(["x", "y", "z"], count),
            "open": [f"{one} {two}" for one, two in zip(action, other, strict=True)],
            "action": np.where(rng.random(count) < 0.1, np.nan, action),
            "observation": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count).round(2)),
            "bonus": rng.normal(size=count).round(2),
            "forgone": rng.normal(size=count).round(2),
            "load": rng.choice(["low", "high"], count),
        }
    )
    return revealed.read_belief_log(frame, bandit=True, inputs=["bonus", "forgone"], allow_no_feedback=True)


LOG = mixed_log()
RULES = Rules.of_bandit(LOG).showing(LOG, ["forgone"])
UNUSUAL = max(set(LOG.table["bonus"]) - set(RULES.examples["bonus"]))


def totals(model, log, values, rows=None):
    chances = plain_python(model, log, values, rows)[np.arange(len(log)), log.actions]
    return np.bincount(model.sequences(log).event_person, np.log(np.where(log.actions < 0, 1, chances)))


def check_gradient(likelihood, plain, positions):
    (value,), (gradient,) = likelihood(positions[None])
    steps = 1e-6 * np.eye(positions.shape[1])
    assert value == pytest.approx(plain(positions))
    expected = np.array([plain(positions + step) - plain(positions - step) for step in steps]).T / 2e-6
    assert gradient == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("carry_over", [False, True])
def test_the_kernel_plays_and_resumes_a_mixed_log_as_the_plain_methods_do(carry_over):
    model = learner_model(Regret, replace(RULES, carry_over=carry_over))
    positions = np.random.default_rng(0).normal(model.centre, 0.5, (3, 4))
    expected = plain_python(model, LOG, model.values(positions))
    assert model.probabilities(model.sequences(LOG), positions[None])[0] == pytest.approx(expected)
    assert (expected[LOG.closed[:, None] >> np.arange(3) & 1 == 1] == 0).all()
    early = (LOG.positions < 2) & (LOG.table["session"] == "0")  # so that some stimuli are yet to be shown
    states = model.final_states(model.sequences(LOG.select(early)), positions).repeat(2, axis=0)
    states[1::2] = np.nan
    resumed = replace(model.sequences(LOG.select(~early)), states=states)
    assert model.probabilities(resumed, positions[None])[0] == pytest.approx(expected[~early])


@pytest.mark.parametrize("carry_over", [False, True])
def test_an_agent_acts_on_a_logs_schedule_by_the_chances_with_which_it_is_fitted(carry_over):
    model = learner_model(Regret, replace(RULES, carry_over=carry_over))
    agent, used = LearnerAgent.of(model, np.random.default_rng(0).normal(model.centre, 0.5, (3, 4))), []
    asked = agent.probabilities
    agent.probabilities = lambda *told: used.append(asked(*told)) or used[-1]
    copy = Schedule.of(LOG, model.rules).play(agent, np.random.default_rng(1))
    assert np.stack(used, axis=1).reshape(-1, 3) == pytest.approx(plain_python(model, copy, agent.values))
    same = ["person", "session", "step", "stimulus", "open", "bonus"]
    assert copy.table[same].equals(LOG.table[same])
    assert ((copy.observations < 0) == (LOG.observations < 0)).all()
    # What an arm brings comes whole from one of its own trials.
    real, played = (
        set(zip(each.actions, each.pay, each.table["forgone"], strict=True)) for each in (LOG, copy)
    )
    assert {each for each in played if np.isfinite(each[1])} <= real


@pytest.mark.parametrize("carry_over", [False, True])
def test_a_condition_changes_the_parameters_within_a_session_and_resets_nothing(carry_over):
    model = learner_model(Regret, replace(RULES, carry_over=carry_over))
    within = WithinPerson(model, Formula.of(LOG, "load"))
    loadings = within.loadings(pd.DataFrame({"load": [0.0, 1.0]}))
    rows = 2 * model.sequences(LOG).event_person + (LOG.table["load"] == "low").to_numpy()

    def plain(positions):
        return totals(
            model,
            LOG,
            model.values(within.own_positions(positions[:, None].repeat(2, axis=1), loadings)).reshape(6, -1),
            rows,
        )

    positions = np.random.default_rng(0).normal(within.centre, 0.5, (3, 7))
    check_gradient(within.likelihood(within.sequences(LOG)), plain, positions)


@pytest.mark.parametrize(
    ("task", "name"),
    [
        *((task, name) for task, names in STANDARD.items() for name in names),
        *(("reversal", name) for name in LEARNERS),
        ("tiger", "bayes"),
        ("go-nogo", "kalman"),
        ("two-step", "rescorla-wagner"),
    ],
)
def test_every_learner_has_its_exact_gradient(task, name):
    cohort = revealed.simulate_belief(task=task, agent=name, people=2, sessions=2, steps=70, missed=0.1)
    model, log = cohort.agent.model, cohort.log
    positions = np.random.default_rng(0).normal(model.centre, 0.4, (2, len(model.centre)))
    check_gradient(
        model.likelihood(model.sequences(log)), lambda at: totals(model, log, model.values(at)), positions
    )


def test_the_reversal_filters_rates_are_put_in_order_under_each_condition():
    log = revealed.simulate_belief(task="reversal", people=1, steps=60).log
    model, rows = learner_model("bayes", Rules.of_task(revealed.reversal_task())), np.arange(60) // 7 % 2
    positions = np.array([model.centre, model.centre[[1, 0, 2, 3, 4, 5]]])
    likelihood = model.likelihood(model.sequences(log).with_columns(row=rows), np.eye(2))
    assert likelihood(positions[None])[0][0] == pytest.approx(
        totals(model, log, model.values(positions), rows)
    )


def test_an_action_that_is_ruled_out_spoils_no_gradient():
    def choose(self, action):
        return self.sharpness * (self.value[action] + self.greed * action if action < 2 else -math.inf)

    model = learner_model(type("Picky", (Regret,), {"choose": choose}), RULES)
    log = LOG.select((LOG.actions < 2) & (LOG.table["open"] != "2"))
    positions = np.tile(model.centre, (3, 1))
    check_gradient(
        model.likelihood(model.sequences(log)), lambda at: totals(model, log, model.values(at)), positions
    )


def test_a_learner_with_no_rule_for_duals_is_fitted_by_differences():
    choose = lambda self, action: self.sharpness * math.erf(self.value[action] + self.greed * action)  # noqa: E731
    model = learner_model(type("Erf", (Regret,), {"choose": choose}), RULES)
    positions = np.tile(model.centre, (3, 1))
    (value,), gradient = model.likelihood(model.sequences(LOG))(positions[None])
    assert gradient is None
    assert value == pytest.approx(totals(model, LOG, model.values(positions)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"choose": lambda self, action: self.forgone}, "self.forgone is known only after the choice"),
        # A branch that the trial run never takes still cannot see the outcome.
        ({"choose": lambda self, action: self.greed * (self.forgone if self.bonus == UNUSUAL else 1)}, "NaN"),
        ({"before_choice": "bonus"}, "must list different names"),
        ({"before_choice": ("bonus", "stake")}, "reads the input 'stake', which this task does not have"),
        ({"before_choice": ("bonus", "forgone")}, "must list different names"),
    ],
)
def test_a_learner_that_misuses_inputs_gets_a_short_error(changes, message):
    with pytest.raises(ValueError, match=message):
        learner_model(type("Broken", (Regret,), changes), RULES).check(LOG)
