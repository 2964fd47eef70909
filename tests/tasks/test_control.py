"""The control task from the command line, and on real drivers."""

import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import revealed
from tests.agents.control import worlds
from tests.agents.control.budgets import PLAYING, TRAINING, limited

SIZE = ["--people", 16, "--sessions", 4]


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


class Zero:
    def fit(self, log, task, seed):
        assert (task.discount, task.simulator) == (0.9, None)
        return pd.DataFrame(0.0, log.people, log.terms)


@limited(PLAYING)
def test_validation_sets_the_fit_between_the_floor_and_the_baselines_and_finds_a_planted_effect(cli):
    design = ["--people", 30, "--sessions", 6, "--effects", "walking~group=1"]
    assert cli("validate", "control", *design, "--out", "checked").code == 0
    scores = summary("checked")
    assert scores["rmse"] < 1.5 * scores["rmse_floor"]
    for baseline in ("no_look_ahead", "feature_counts"):
        for score in ("rmse", "regret", "regret_after", "transfer"):
            assert scores[score] < scores[f"{score}_{baseline}"]
    assert scores["regret_after"] < 0.3 < scores["regret_after_cloning"]
    assert scores["transfer"] < scores["transfer_nothing_changes"]
    assert 0.75 < scores["coverage"] <= 1
    assert scores["detected"] == 1
    found, true = (pd.read_csv(f"checked/{name}.csv") for name in ("effects", "true_effects"))
    planted = found.merge(true).query("planted").iloc[0]
    assert abs(planted["estimate"] - planted["truth"]) < planted["upper"] - planted["lower"]


@limited(
    TRAINING
    | PLAYING
    | {"experiments.control.what_if.PEOPLE": 16, "experiments.control.what_if.STEPS": 50_000}
)
def test_a_saved_fit_forecasts_as_the_fit_did_and_makes_a_twin(cli):
    assert cli("simulate", "control", *SIZE, "--out", "cohort").code == 0
    fitting = ["fit", "control", "cohort/events.csv", "--discount", 0.9, "--what-if", "stride=0.02"]
    assert "with --env" in cli(*fitting).err
    assert cli(*fitting, "--env", "revealed/ShopFloor-v0", "--out", "fit").code == 0
    assert cli("what-if", "fit", "stride=0.02", "--out", "later").code == 0
    now, later = (pd.read_csv(f"{each}/forecast.csv", index_col="term") for each in ("fit", "later"))
    pd.testing.assert_frame_equal(now, later)
    assert now.loc["wine", "upper"] < 0  # short steps keep people from their favourite
    logged = pd.read_csv("cohort/events.csv").groupby(["person", "session"])["feature_walking"].sum()
    assert now.loc["walking", "before"] == pytest.approx(logged.mean(), abs=4 * logged.std() / 16**0.5)
    with limited({"experiments.control.what_if.PEOPLE": 1, "experiments.control.what_if.STEPS": 1_000}):
        assert list(revealed.load_fit("fit").what_if(steps=90).iloc[0, 1:3]) == [60, 90]
    twin = revealed.load_fit("fit").simulate(3, effects="wine~group=1")
    assert (list(twin.log.lengths), list(twin.effects["planted"]).count(True)) == ([60] * 12, 1)


@limited(TRAINING | PLAYING)
def test_a_cohort_from_a_dataset_is_scored_once_it_has_its_environment_again(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    cohort = worlds.simulate(people=6)
    loaded = revealed.from_minari(revealed.to_minari(cohort, "rooms/cohort-v0"))
    fit = revealed.fit_control(loaded.log, discount=worlds.DISCOUNT, brief=True)
    with pytest.raises(ValueError, match="as env= to score"):
        revealed.score_control(loaded, fit)
    scores = revealed.score_control(loaded, fit, env=worlds.Rooms).scores
    assert scores["rmse"] == pytest.approx(np.sqrt(((fit.weights - cohort.truth) ** 2).mean(axis=None)))
    assert scores["regret"] < scores["regret_cloning"]


@limited(TRAINING | PLAYING)
def test_a_users_estimator_is_scored_and_has_no_intervals():
    result = revealed.validate_control(people=4, sessions=8, method=f"{__name__}:Zero")
    assert result.scores["rmse"] == pytest.approx(np.sqrt((result.cohort.truth**2).mean(axis=None)))
    assert np.isnan(result.coverage)
    assert result.fit.predict(result.cohort.log).losses.notna().all()


@limited(TRAINING)
def test_consistency_and_identify_take_a_control_log(cli):
    design = ["--people", 30, "--effects", "walking~group=2"]
    assert cli("simulate", "control", *design, "--out", "cohort").code == 0
    known = ["cohort/events.csv", "--task", "control", "--discount", 0.9]
    assert cli("consistency", *known, "--out", "stable").code == 0
    assert cli("identify", *known, "--label", "group", "--out", "told").code == 0
    assert summary("stable")["p_value"] < 0.01
    assert summary("told")["auroc"] > 0.9


def test_highway_drivers_dislike_crashing(real_data):
    steps = duckdb.read_parquet(str(real_data / "highway" / "steps.parquet")).df()
    held_out = steps["session"] % 5 == 4
    fit = revealed.fit_control(steps[~held_out], discount=0.9, brief=True)
    crash = fit.terms.set_index("term").loc["crash"]
    assert fit.relative
    assert crash["coefficient"] + 2 * crash["standard_error"] < 0
    assert fit.predict(steps[held_out]).losses[fit.label] <= 0.568
