"""The control estimator, against known weights and against ``fit planning``."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import revealed
from revealed.irl.control import features, input
from tests.agents.control import worlds
from tests.agents.control.budgets import PLAYING, TRAINING, limited

FIT = {"discount": worlds.DISCOUNT}


@pytest.fixture(scope="module")
def cohort():
    return worlds.simulate()


@pytest.fixture(scope="module")
def fit(cohort):
    return revealed.fit_control(cohort.log, **FIT)


@limited(TRAINING | PLAYING)
def quick_fit(log, **options):
    return revealed.fit_control(log, **FIT | {"brief": True} | options)


def rmse(one, other):
    return np.sqrt(np.mean((np.asarray(one) - np.asarray(other)) ** 2))


def coverage(fit, truth):
    return ((fit.lower <= truth) & (truth <= fit.upper)).mean(axis=None)


def test_weights_come_back_from_the_log_alone(cohort, fit):
    assert (fit.converged, fit.relative, fit.unidentified) == (True, False, [])
    assert rmse(fit.estimates, cohort.truth) < 0.7 * cohort.truth.std().mean()
    assert coverage(fit, cohort.truth) > 0.75  # 90 values, whose errors are partly shared
    assert (fit.upper - fit.lower).gt(fit.posterior.upper - fit.posterior.lower).all(axis=None)
    spread = fit.draws(400).std(axis=0) * 2 * 1.645 / (fit.upper - fit.lower)
    assert spread.mean(axis=None) == pytest.approx(1, abs=0.1)


def test_it_agrees_with_fit_planning(cohort, fit):
    table = cohort.log.to_frame()[["person", "session", "step", "action"]].assign(
        state=cohort.log.states.argmax(axis=1)
    )
    planned = revealed.fit_planning(table, worlds.finite_mdp(), intents=1, brief=True, **FIT)
    # The same choices are fitted, so the gap is the networks' error and the lapses that planning allows for.
    assert rmse(fit.estimates, planned.estimates) < 0.6 * rmse(planned.estimates, cohort.truth)


def test_a_state_that_is_one_number_and_features_in_other_units_give_the_same(cohort, fit):
    table = cohort.log.to_frame().drop(columns=[f"state_{at}" for at in range(worlds.STATES)])
    table = table.assign(state_room=cohort.log.states.argmax(axis=1), feature_a=1e6 * table["feature_a"])
    other = quick_fit(table.assign(feature_b=1e-6 * table["feature_b"]))
    assert rmse(other.estimates * [1e6, 1e-6, 1], fit.estimates) < 0.3 * rmse(fit.estimates, cohort.truth)


def test_a_log_that_numbers_its_states_is_planned_in_its_environment(cohort, fit):
    table = cohort.log.to_frame().drop(columns=[f"state_{at}" for at in range(worlds.STATES)])
    table["state_room"] = cohort.log.states.argmax(axis=1)
    planned = quick_fit(table, env=worlds.Rooms)
    assert planned.planned
    assert rmse(planned.estimates, fit.estimates) < 0.6 * rmse(fit.estimates, cohort.truth)


def test_offsets_change_nothing_where_sessions_never_terminate(cohort):
    table = cohort.log.to_frame().assign(terminated=0)
    plain, moved = (quick_fit(table.assign(feature_a=table["feature_a"] + offset)) for offset in (0, 1e4))
    assert rmse(moved.estimates, plain.estimates) < 0.3 * rmse(plain.estimates, cohort.truth)


@pytest.mark.parametrize("uses", [0, 1])
def test_an_action_that_is_all_but_never_taken_changes_nothing(cohort, fit, uses):
    table = cohort.log.to_frame().astype({"action": str})
    table.loc[table.index[900:][:uses], "action"] = "3"
    other = revealed.fit_control(revealed.read_control_log(table, actions="0123"), brief=True, **FIT)
    assert not other.relative
    assert rmse(other.estimates, fit.estimates) < 0.3 * rmse(fit.estimates, cohort.truth)


@pytest.mark.parametrize(
    ("options", "unit", "cause"), [({"turn": 1}, 1, "the next state"), ({}, 10, "in the feature b.")]
)
def test_an_environment_that_is_not_the_logs_is_not_planned_in(cohort, options, unit, cause):
    table = cohort.log.to_frame().eval(f"feature_b = {unit} * feature_b")
    found = quick_fit(table, env=worlds.Rooms, env_options=options)
    assert not found.planned
    assert cause in found.cautions()[0]


def test_a_wild_feature_is_pointed_out(cohort):
    table = cohort.log.to_frame()
    table.loc[1, "feature_c"] = 1_000
    assert input.outliers(cohort.log) == []
    assert "has 1000 as its c" in input.outliers(revealed.read_control_log(table))[0]


def test_people_who_share_plans_get_nearly_the_same(cohort, fit, monkeypatch):
    monkeypatch.setattr(features, "MOST_PLANS", 4)
    shared = quick_fit(cohort.log)
    assert len(shared.people.model.features.plans.weights) == 4 + 1
    assert rmse(shared.estimates, fit.estimates) < 0.3 * rmse(fit.estimates, cohort.truth)


def test_terms_that_no_choice_shows_are_named(cohort, fit):
    log, rng = cohort.log, np.random.default_rng(0)
    potential = log.states @ rng.normal(size=worlds.STATES)
    later = np.where(log.terminated, 0, potential[log.following])
    table = log.to_frame().assign(
        feature_weather=rng.normal(size=len(log)),
        feature_shaping=worlds.DISCOUNT * later - potential,
        feature_sum=log.features[:, 0] + log.features[:, 1],
    )
    found = revealed.fit_control(table, brief=True, **FIT)
    assert found.identification.silent == ["weather", "shaping"]
    assert found.identification.confounded == [["sum", "a", "b"]]
    assert list(found.terms["standard_error"].notna()) == [False, False, True, False, False, False]
    assert rmse(found.estimates.iloc[:, :3], fit.estimates) < 0.5 * rmse(fit.estimates, cohort.truth)


def test_a_shared_habit_that_no_reward_explains_leaves_differences():
    habit = np.random.default_rng(1).normal(0, 1.5, (worlds.STATES, worlds.ACTIONS))

    def agent(observation, weights):
        return softmax(worlds.action_values(tuple(weights.values()))[observation] + habit[observation])

    cohort = worlds.simulate(agent=agent)
    fit, differences = quick_fit(cohort.log), cohort.truth - cohort.truth.mean()
    assert fit.relative
    assert rmse(fit.estimates, differences) < 0.85 * rmse(0, differences)
    assert coverage(fit, differences) > 0.75
    assert any("No linear reward" in caution for caution in fit.origin.task.report(fit).cautions)
    assert fit.coach(experts=["p00", "p01"]).people["cost"].notna().all()
    with pytest.raises(ValueError, match="No linear reward"):
        replace(fit, origin=replace(fit.origin, world=cohort.task)).what_if(turn=1)


@limited(TRAINING | PLAYING | {"experiments.control.what_if.STEPS": 50_000})
def test_a_forecast_is_what_the_true_people_do_in_the_changed_environment(cohort):
    def totals(weights, turn):
        """The expected features of 30 steps, by the chain's own arithmetic."""
        policy = softmax(worlds.action_values(tuple(weights), turn), axis=1)
        moves = np.einsum("sa,sat->st", policy, np.roll(worlds.MOVES, turn, axis=0))
        visits = sum(np.linalg.matrix_power(moves[:, :-1], step).mean(axis=0) for step in range(30))
        return visits @ moves @ worlds.FEATURES

    fit = quick_fit(cohort.log, env=worlds.Rooms)
    assert fit.planned
    assert coverage(fit, cohort.truth) > 0.75
    forecast = fit.what_if(turn=3).set_index("term").iloc[1:]
    true = np.mean([totals(own, 3) - totals(own, 0) for own in cohort.truth.to_numpy()], axis=0)
    assert ((forecast["change"] - true).abs() < forecast["upper"] - forecast["lower"]).all()
    assert np.abs(forecast["change"] - true).sum() < 0.5 * np.abs(true).sum()


def test_a_prediction_uses_nothing_later_and_survives_saving(cohort, fit, tmp_path):
    test = worlds.simulate(people=3, sessions=12, seed=1).log.to_frame()
    test["person"] = test["person"].map({"p0": "p00", "p1": "p01", "p2": "new"})
    test["session"] = "later " + test["session"].astype(str)
    whole, loaded = fit.predict(test), revealed.load_fit(fit.save(tmp_path))
    pd.testing.assert_frame_equal(loaded.predict(test).table, whole.table)
    pd.testing.assert_frame_equal(loaded.rewards, fit.rewards)
    last = test["session"] != "later 0"
    changed = fit.predict(test.assign(action=test["action"].mask(last, "0"), feature_a=0.0)).table["chance"]
    gaps = (changed - whole.table["chance"]).abs().groupby(whole.table["session"] != "later 0").mean()
    assert gaps[False] < gaps[True] / 5  # the first is Monte Carlo error
    assert whole.losses[fit.label] < whole.losses["frequencies"]


def test_logs_that_cannot_be_fitted_are_refused(cohort, monkeypatch):
    table = cohort.log.to_frame()
    for log, options, cause in [
        (table, {}, "--discount 0.9"),
        (table.assign(feature_b=2.0), FIT, "'b' never varies"),
        (table.assign(state_0=table["state_0"].mask(table.index == 7)), FIT, "state_0"),
        (table.assign(action=np.linspace(0, 1, len(table))), FIT, "the actions are continuous"),
        (table[:100], FIT, "at least 200"),
        (table.drop(columns="state_0"), FIT | {"env": worlds.Rooms}, "The log has the states 1, 2"),
        (table.drop(columns="feature_a"), FIT | {"env": worlds.Rooms}, "and Rooms has a, b, c"),
    ]:
        with pytest.raises(ValueError, match=cause):
            revealed.fit_control(log, **options)
    monkeypatch.setattr(input, "MAX_CELLS", 1_000)
    with pytest.raises(ValueError, match="and the limit is 1,000"):
        revealed.fit_control(table, **FIT)


def test_without_torch_the_shop_floor_is_simulated_and_a_fit_names_the_extra():
    code = (
        "import sys; sys.modules['torch'] = None; import revealed\n"
        "import revealed.report.control.cohort; log = revealed.simulate_control(people=2, sessions=3).log\n"
        "revealed.fit_control(log, discount=0.9)"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False).stderr
    assert "comes with the extra 'deep'" in error.splitlines()[-1]
    assert "line 3" in error
