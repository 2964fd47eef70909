"""Fits of learners: what they recover, and what they decline to claim."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import revealed
from benchmarks.belief_recovery import door_task, two_kinds
from revealed import BeliefLog, fit_belief, predict_belief, reversal_task, simulate_belief
from revealed.agents.belief.catalogue import suited_models
from revealed.agents.belief.learner import Rules
from revealed.experiments.belief.schedule import Schedule
from revealed.logs.events import MISSED
from revealed.report.belief.findings import findings
from revealed.report.populations import population_report
from tests.agents.belief.oracles import hint_task

QUICK = {"max_iterations": 60}


def finding(fit):
    return findings(fit).finding


def cautions(fit):
    return findings(fit).cautions


def with_columns(log, **columns):
    return BeliefLog(log.table.assign(**columns))


@pytest.fixture(scope="module")
def lapsing():
    """Bayes filters who lapse on a tenth of their trials, and one coin-flipper."""
    cohort = simulate_belief(task="reversal", people=30, steps=250, lapse=0.1, missed=0.02)
    flips = (cohort.log.table["person"] == "p00") & (cohort.log.actions != MISSED)
    coins = np.random.default_rng(0).integers(2, size=len(flips))
    log = with_columns(cohort.log, action=np.where(flips, coins, cohort.log.actions))
    return cohort, fit_belief(log, task=cohort.task, rivals="rescorla-wagner,habit", **QUICK)


def test_lapses_do_not_bias_the_switch_rate(lapsing):
    cohort, fit = lapsing
    assert fit.name == "bayes"  # the task is known by its rules
    draws = fit.posterior.typical_scores
    assert draws[:, 2].mean() == pytest.approx(-2.2, abs=3.5 * draws[:, 2].std())
    assert draws[:, 5].mean() == pytest.approx(-2.2, abs=3.5 * draws[:, 5].std())
    assert draws[:, 2].std() < 0.75  # half the prior's
    assert fit.population.set_index("parameter").loc["switch_rate", "identified"]
    errors = (fit.estimates - cohort.parameters).abs() / (fit.posterior.upper - fit.posterior.lower) * 3.29
    assert errors.median().max() < 2.5  # in posterior deviations: 0.67 is expected, and people share an error


def test_a_coin_flipper_is_flagged_and_has_no_identified_parameter(lapsing):
    fit = lapsing[1]
    people = fit.comparison.people.set_index("person")
    assert (people.loc["p00", "model"], people["above_chance"].mean() > 0.75) == ("chance", True)
    assert not fit.parameters.query("person == 'p00'")["identified"].any()
    assert fit.parameters.query("parameter == 'switch_rate'")["identified"].mean() > 0.3
    assert any("p00" in caution for caution in cautions(fit))


def test_trialwise_quantities_agree_with_each_other(lapsing):
    fit = lapsing[1]
    table, log = fit.trialwise, fit.log
    played = log.actions != MISSED
    expected = table[["value_0", "value_1"]].to_numpy()[np.arange(len(log)), log.actions]
    assert table["prediction_error"][played].to_numpy() == pytest.approx(
        (log.pay - expected)[played], abs=1e-5
    )
    assert table["surprise"].isna().to_numpy().tolist() == (~played).tolist()
    assert table["entropy"][log.positions == 0].to_numpy() == pytest.approx(np.log(2))


def test_the_fitted_model_reproduces_its_own_behaviour_and_habit_does_not(lapsing):
    fit = lapsing[1]
    blind = fit_belief(fit.log, task="reversal", model="habit", rivals="none", brief=True)
    ours, theirs = (revealed.compare_behaviour(each) for each in (fit, blind))
    assert set(ours["measure"]) == {"stay", "reversal"}
    assert ours.eval("abs(real - simulated) < 2.5 * (upper - lower) / 2").all()  # about 4 standard errors
    assert not theirs.query("measure == 'stay'").eval("lower < real < upper").any()


@pytest.mark.usefixtures("rough_fits")
def test_rescorla_wagner_learners_get_no_switch_rate():
    log = simulate_belief(task="reversal", agent="rescorla-wagner").log
    fit = fit_belief(log, task="reversal", rivals="rescorla-wagner", brief=True)
    assert finding(fit).startswith("A rival wins: rescorla-wagner")
    assert not fit.parameters["identified"].any()
    assert not fit.population["identified"].any()


def test_random_choices_are_no_evidence():
    log = BeliefLog.from_arrays(*np.random.default_rng(0).integers(2, size=(2, 600)), [100] * 6, range(6))
    fit = fit_belief(log, task="reversal", rivals="habit", brief=True)
    assert "no evidence" in finding(fit)
    assert not fit.parameters["identified"].any()


@pytest.mark.usefixtures("rough_fits")
def test_swapped_reward_codes_are_named():
    log = simulate_belief(task="reversal", people=10).log
    swapped = with_columns(log, observation=1 - log.observations)
    fit = fit_belief(swapped, task="reversal", rivals="habit", brief=True)
    assert "--observation-codes" in finding(fit)
    assert not fit.parameters["identified"].any()


def test_an_ideal_observer_is_not_said_to_differ_from_the_world():
    cohort = simulate_belief(task=hint_task(believed=None), agent="bayes", sessions=3)
    fit = fit_belief(cohort.log, task=cohort.task, rivals="ideal", max_iterations=50)
    assert finding(fit).startswith("A rival wins: the ideal observer")
    assert "last trial" in fit.comparison.losses
    assert not fit.identified().transition.any()
    assert "ideal" in [model.name for model in suited_models(fit.rules)]


def test_believed_rates_and_rewards_come_back_and_predict_looking():
    cohort = simulate_belief(task=door_task(), people=5, steps=200)
    fit = fit_belief(cohort.log, task=cohort.task, rivals="none", brief=True)
    scores, truth = revealed.score_belief(cohort, fit).scores, cohort.parameters
    assert scores["loss"] < scores["loss_last_trial"]
    errors = (fit.estimates - truth).abs() / (fit.posterior.upper - fit.posterior.lower) * 3.29
    assert errors.iloc[:, :4].median().max() < 2.5  # in posterior deviations; 0.67 is expected
    assert list(fit.beliefs)[3:] == ["action", "state_0", "state_1", "state_2"]


@pytest.mark.usefixtures("rough_fits")
def test_rewards_with_no_scale_are_not_identified_and_the_cause_is_named():
    cohort = simulate_belief(task=door_task(scaled=False), people=2, steps=200)
    fit = fit_belief(cohort.log, task=cohort.task, rivals="none", brief=True, max_iterations=4)
    flat = fit.information.parameters["error"].isna()
    assert list(flat.index[flat]) == ["listening", "wrong_door", "rationality"]
    assert any("a number in place of wrong_door" in caution for caution in cautions(fit))


def test_best_takes_the_winner_on_many_arms_with_numeric_pay():
    log = simulate_belief(task="bandit", actions=3, agent="rescorla-wagner", people=8, steps=100).log
    frame = log.to_frame().assign(action=np.array(list("abc"))[log.actions], observation=log.pay * 2.5 - 7)
    fit = fit_belief(frame, task="bandit", rivals="habit,rescorla-wagner", brief=True)
    assert (fit.name, fit.rules.span) == ("rescorla-wagner", pytest.approx(2.5 * Rules.of_bandit(log).span))
    assert fit.beliefs.loc[0, ["value_a", "value_b", "value_c"]].tolist() == pytest.approx(
        [fit.rules.middle] * 3
    )
    copy = Schedule.of(fit.log, fit.rules).play(fit.agent(), np.random.default_rng(0))
    assert set(copy.pay) <= set(fit.log.pay)
    assert copy.pay.mean() > 2.5 * 4 - 7 + 1  # random play earns 4 of the 10 points


def test_hidden_states_are_drawn_from_their_posterior():
    task = reversal_task(0.9, 0.3, 0.2)
    log = BeliefLog.from_arrays([1, MISSED, 0, 0] * 4000, [1, MISSED, 1, 1] * 4000, [4] * 4000, [0] * 4000)
    plan = Schedule(log, Rules.of_task(task), task, None)
    paths = plan.with_states(np.random.default_rng(0)).states.reshape(-1, 4) @ [4, 2, 1, 0]
    joint = np.einsum("i,ij,jk,k->ijk", [0.3, 0.9], task.transition[0], task.transition[0], [0.9, 0.3])
    assert np.bincount(paths) / 4000 == pytest.approx(
        joint.ravel() / joint.sum(), abs=4 * 0.5 / np.sqrt(4000)
    )


def test_a_schedule_column_is_replayed_as_it_is(lapsing):
    fit, rng = lapsing[1], np.random.default_rng(0)
    best = fit.log.positions // 25 % 2
    plan = Schedule.of(with_columns(fit.log, best=best), fit.rules, "Best")
    copy = replace(plan, world=reversal_task(1, 0)).play(fit.agent(), rng)
    played = fit.log.actions != MISSED
    assert ((copy.actions != MISSED) == played).all()
    assert (copy.observations == (copy.actions == best))[played].all()


@pytest.mark.parametrize("task", ["reversal", "random"])
@pytest.mark.usefixtures("rough_fits")
def test_a_saved_fit_continues_sessions_from_earlier_rows_only(task, tmp_path):
    cohort = simulate_belief(task=task, people=3, sessions=2, steps=30, missed=0.1)
    log, late = cohort.log, (cohort.log.positions >= 20) | (cohort.log.table["person"] == "p2").to_numpy()
    fit = fit_belief(log.select(~late), task=cohort.task, rivals="none", brief=True, max_iterations=8)
    test = log.select(late).to_frame()
    predicted, loaded = predict_belief(fit, test), revealed.load_fit(fit.save(tmp_path).parent)
    pd.testing.assert_frame_equal(predict_belief(loaded, test).table, predicted.table)
    pd.testing.assert_frame_equal(loaded.infer(fit.log), fit.beliefs)
    assert loaded.summary().keys() == fit.summary().keys()
    assert len(revealed.rollout_belief(loaded.task, loaded.agent(4), people=4, steps=2)) == 8
    (revealed.plot_parameters if task == "reversal" else revealed.plot_matrices)(loaded)
    assert revealed.plot_beliefs(loaded, log=log).axes
    assert set(fit.files()) - set(loaded.files()) == {"beliefs.csv", "trialwise.csv"}
    if task == "random":
        assert predicted.table.iloc[:, 3:].to_numpy() == pytest.approx(fit.replay(log)[0][late])
    with pytest.raises(ValueError, match="out of range"):
        fit.infer(BeliefLog.from_arrays([9], [0], [1], [0]))
    test.loc[(test["session"] == "1") & (test["step"] >= 25), ["action", "observation"]] = 0
    changed, early = predict_belief(fit, test).table, (test["session"] == "0") | (test["step"] <= 25)
    pd.testing.assert_frame_equal(changed[early], predicted.table[early])
    assert not np.allclose(changed[~early].iloc[:, 3:], predicted.table[~early].iloc[:, 3:])


def test_real_people_are_predicted_better_than_by_the_published_models(real_data):
    log = revealed.read_belief_log(real_data / "reversal" / "trials.csv.gz")
    early = log.table["step"] < 125
    fit, late = fit_belief(log.select(early), task="reversal", **QUICK), log.select(~early)
    chances = predict_belief(fit, late).table[["0", "1"]].to_numpy()
    assert -np.log(chances[np.arange(len(late)), late.actions.clip(0)]).mean() < 0.36


def test_a_groups_switch_rate_is_found_and_does_not_leak():
    fit = fit_belief(two_kinds(0, [0, 0, 2, 0, 0, 0])[0], task="reversal", by="group", rivals="none", **QUICK)
    effects = fit.effects.set_index("parameter")
    assert effects.loc["switch_rate", "lower"] > 0
    others = effects.drop("switch_rate")
    assert (others["estimate"].abs() < 1.1 * (others["upper"] - others["lower"])).all()  # 3.6 deviations
    assert re.search(
        "With group “b”, against “a”, .* higher for “switch_rate”", population_report(fit).support
    )


class Stay(revealed.Learner):
    parameters = (revealed.Parameter("pull", 0.0),)
    differentiable = False

    def choose(self, action):
        return self.pull * (action == self.last)


@pytest.mark.usefixtures("rough_fits")
def test_a_saved_fit_refuses_another_learner_with_the_same_parameters(tmp_path):
    log = simulate_belief(task="reversal", people=3, steps=20).log
    fit_belief(log, task="reversal", model=Stay, rivals="none", brief=True).save(tmp_path)
    assert revealed.load_fit(tmp_path, model=Stay).name == "Stay"
    edited = type("Stay", (Stay,), {"start": lambda self: setattr(self, "count", np.zeros(2))})
    for other in type("Leave", (Stay,), {}), edited:
        with pytest.raises(ValueError, match=r"it is another class|not of that learner as it now is"):
            revealed.load_fit(tmp_path, model=other)


def test_trials_are_replayed_with_the_parameters_of_their_sessions_condition():
    table = simulate_belief(task="reversal", people=6, sessions=2, steps=40).log.to_frame()
    alternating = (table["session"] == "1").to_numpy()
    table["action"] = np.where(alternating, table["step"] % 2, 0)
    fit = fit_belief(table, task="reversal", model=Stay, rivals="none", by="session", brief=True)
    assert fit.trialwise["choice_surprise"].mean() < 0.2  # one pull for both would lose log 2
