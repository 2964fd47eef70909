"""A task from outside the package gets every verb, saving, ``--by``, a study, the report and the commands."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import revealed
from examples import foraging
from revealed.core import registry

NAME, TASK = "examples.foraging:Foraging", foraging.Foraging()


@pytest.fixture(scope="module")
def validation():
    return TASK.validate(people=30, steps=80, effect=3, by="group", seed=1)


def test_it_is_short():
    assert len(Path(foraging.__file__).read_text(encoding="utf-8").splitlines()) <= 150


def test_people_act_by_the_probabilities_that_are_fitted():
    cohort = TASK.simulate(people=200, steps=50)
    table = cohort.log.table.join(cohort.truth, on="person")
    gap = table["threshold"] / (1 + table["travel_cost"] * table["travel"]) - table["offer"]
    chance, left = expit(table["rationality"] * gap), cohort.log.actions == foraging.LEAVE
    for rows in (chance < 0.2, chance.between(0.2, 0.5), chance > 0.5):
        assert abs((left - chance)[rows].sum()) < 4 * np.sqrt((chance * (1 - chance))[rows].sum())
    assert (table["pay"] == np.where(left, 0, table["offer"])).all()


def test_its_parameters_and_a_planted_effect_are_recovered(validation):
    scores = validation.scores
    assert scores["threshold_correlation"] > 0.9
    assert scores["error"] < scores["error_prior"]
    assert scores["coverage"] > 0.9 - 4 * np.sqrt(0.09 / 60)
    assert validation.fit.effects.set_index("parameter").loc["threshold", "lower"] > 0


def test_the_true_model_beats_its_rival_and_the_baselines(validation):
    comparison = validation.fit.compare()
    assert list(comparison.nats) == ["threshold", "counting", "last trial", "frequencies", "chance"]
    assert all(comparison.beats("threshold", other) for other in comparison.nats.columns[1:])


def test_a_twin_is_like_the_log_and_a_longer_journey_keeps_people_longer(validation):
    fit = validation.fit
    twin = fit.simulate(200)
    assert twin.truth["threshold"].median() == pytest.approx(
        validation.cohort.truth["threshold"].median(), rel=0.3
    )
    assert set(twin.log.lengths) == {80}
    change = fit.what_if(travel=9).set_index("action").loc["leave"]
    assert change["after"] < change["before"]
    assert change["upper"] < 0


def test_a_saved_fit_needs_its_task_and_predicts_as_it_did(validation, tmp_path):
    validation.fit.save(tmp_path)
    with pytest.raises(ValueError, match=r"task 'foraging'.*give it with --task"):
        revealed.load_fit(tmp_path)
    test = TASK.simulate(people=3, steps=10, seed=2).log.to_frame().assign(session="later")
    for loaded in (revealed.load_fit(tmp_path, task=TASK), pickle.loads(pickle.dumps(validation.fit))):
        pd.testing.assert_frame_equal(loaded.predict(test).table, validation.fit.predict(test).table)
        pd.testing.assert_series_equal(loaded.predict(test).losses, validation.fit.predict(test).losses)


@pytest.mark.usefixtures("least_effort")
@pytest.mark.parametrize("options", [("--by", "group"), ("--model", "counting"), ("--method", "last-offer")])
def test_the_commands(cli, options):
    def run(*arguments):
        result = cli(*arguments)
        assert result.code == 0, result.err
        return result.out

    assert "--depletion" in run("simulate", NAME, "--help")
    run("simulate", NAME, "--people", 10, "--steps", 20, "--travel", 5)
    log = pd.read_csv("results/simulate-foraging/events.csv")
    log[log["step"] < 15].to_csv("train.csv", index=False)
    log[log["step"] >= 15].to_csv("test.csv", index=False)
    assert "They leave after" in run("fit", NAME, "train.csv", *options, "--test", "test.csv", "--out", "fit")
    assert "<img" in Path("fit/report.html").read_text(encoding="utf-8")
    assert Path("fit/effects.csv").exists() == ("--by" in options)
    run("predict", "fit", "test.csv", "--task", NAME, "--out", "later")
    predictions = pd.read_csv("fit/predictions.csv")
    assert list(predictions) == ["person", "session", "step", "harvest", "leave"]
    pd.testing.assert_frame_equal(predictions, pd.read_csv("later/predictions.csv"))
    run("validate", NAME, "--people", 10, "--steps", 20, *options, "--out", "validation")
    assert "error_prior" in json.loads(Path("validation/summary.json").read_text(encoding="utf-8"))


def test_a_study(cli):
    Path("plan.toml").write_text(
        f'task = "{NAME}"\n[fixed]\nmethod = "last-offer"\n[vary]\nsteps = [10, 200]\n'
    )
    assert cli("study", "plan.toml", "--jobs", 1, "--out", "study").code == 0
    few, many = pd.read_csv("study/results.csv")["threshold_correlation"]
    assert few < many


def test_an_installed_task_is_found_by_its_name(cli, monkeypatch):
    point = registry.entry_points(group="console_scripts", name="revealed")
    listed = [type(*point)("foraging", NAME, "revealed.tasks")]
    monkeypatch.setattr(registry, "entry_points", lambda group: listed)
    assert "foraging" in cli("fit", "--help").out
    assert cli("simulate", "foraging", "--people", 10, "--out", "cohort").code == 0
    assert cli("fit", "foraging", "cohort/events.csv", "--method", "last-offer", "--rivals", "none").code == 0
    assert revealed.load_fit("results/fit-foraging").name == "threshold"


def test_the_result_of_fit_model_is_a_fit_like_any_other(validation, tmp_path):
    log = validation.cohort.log
    fit = revealed.fit_model(foraging.Counting(), log, rivals=[foraging.Threshold], brief=True)
    assert isinstance(fit, revealed.Fit)
    assert fit.compare().winner_over("counting") == "threshold"
    assert fit.recover().scores["patience_correlation"] > 0.8
    assert "Held-out loss" in fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    later = TASK.simulate(people=3, steps=10, seed=2).log
    later = type(later)(later.table.assign(step=later.table["step"] + 80), inputs=later.inputs)
    fit.save(tmp_path)
    loaded = revealed.load_fit(tmp_path, model=foraging.Counting)
    pd.testing.assert_series_equal(loaded.predict(later).losses, fit.predict(later).losses)
    with pytest.raises(ValueError, match="another class"):
        revealed.load_fit(tmp_path, model=foraging.Threshold)
