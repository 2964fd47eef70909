"""Planted effects, in every task: against the cohort's own truth, its log, and what a fit makes of it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit, softmax

import revealed
from revealed.experiments.power import validate_power
from revealed.experiments.validation import effect_scores

REVERSAL = {"task": "reversal", "agent": "rescorla-wagner"}
CASES = {
    "satiation": ("shopping", {"pages": 3, "steps": 15}, "home", 0.15),
    "rationality": ("shopping", {"pages": 3, "steps": 15}, "rationality", 1.5),
    "browsing": ("shopping", {"pages": 3, "reward": "browsing"}, "home", 0.2),
    "belief": ("belief", REVERSAL | {"steps": 80}, "learning_rate", 0.3),
    "planning": ("planning", {"pages": 12, "sessions": 8}, "product", 0.8),
    "own": ("examples.foraging:Foraging", {"steps": 25}, "threshold", 3.0),
}
FITTING = {
    "belief": {"model": "rescorla-wagner", "rivals": "none"},
    "planning": {"fit_discount": 0.8},
}

pytestmark = pytest.mark.usefixtures("short_chains")


@pytest.mark.parametrize("case", CASES)
def test_an_effect_within_people_comes_back_in_every_task(case):
    name, options, parameter, size = CASES[case]
    effects = {f"{parameter}~condition": size, f"{parameter}~group": 0}
    options = {"people": 24, "sessions": 4} | options | FITTING.get(name, {})
    validation = revealed.find_task(name).validate(effects=effects, **options)
    found = validation.effects.query("planted").set_index("label")
    assert found["truth"].to_dict() == pytest.approx({"group": 0, "condition": size})
    assert found["lower"]["condition"] > 0
    # The width of a 90% interval is 3.3 standard errors.
    assert ((found["estimate"] - found["truth"]).abs() < found["upper"] - found["lower"]).all()
    assert {"effect_coverage", "detected", "false_alarms"} <= set(validation.scores)


def test_the_sizes_are_those_of_the_median_people_themselves():
    sizes = {"group": 0.2, "condition": -0.1, "condition:group": 0.15, "age": 0.004}
    effects = ", ".join(f"learning_rate ~ {term} = {size}" for term, size in sizes.items())
    cohort = revealed.simulate_belief(people=20_000, sessions=2, steps=2, effects=effects, **REVERSAL)
    table = cohort.log.table.iloc[cohort.log.offsets[:-1]].assign(rate=cohort.session_values[:, 0])
    cells = table[table["age"].between(35, 45)].groupby(["group", "condition"])["rate"].median().unstack()
    # Each median has an error of 0.003, and a person's two sessions share most of it.
    assert cells.diff().diff(axis=1).iloc[1, 1] == pytest.approx(0.15, abs=0.01)
    assert expit(logit(cells).mean(axis=1)).diff()["b"] == pytest.approx(0.2, abs=0.015)
    middle = np.median(cohort.truth["learning_rate"])
    slope = stats.linregress(table["age"], logit(table["rate"])).slope * middle * (1 - middle)
    assert slope == pytest.approx(0.004, abs=0.0004)
    assert (cohort.effects.query("parameter != 'learning_rate'")["truth"] == 0).all()


def test_more_weight_on_one_page_is_less_on_the_others():
    cohort = revealed.simulate_shopping(people=4_000, sessions=1, pages=3, effects="home~group=0.1")
    means = cohort.truth.groupby(cohort.log.person_labels("group").to_numpy()).mean()
    truth = cohort.effects.set_index("parameter")["truth"][means.columns]
    assert truth.sum() == pytest.approx(0, abs=1e-9)
    assert (means.loc["b"] - means.loc["a"]).tolist() == pytest.approx(truth.tolist(), abs=4 * 0.006)
    assert cohort.log.labels == ["gender", "major", "group"]


def test_the_typical_browser_has_the_mean_log_preference():
    cohort = revealed.simulate_shopping(
        people=4_000, sessions=1, pages=4, reward="browsing", effects="home~group=0.3"
    )
    logs = np.log(cohort.truth).groupby(cohort.log.person_labels("group").to_numpy()).mean()
    # The error is 0.005. The mean preferences differ by 0.27.
    assert np.diff(softmax(logs, axis=1)[:, 0]) == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize("case", CASES)
def test_a_saved_fits_twin_takes_effects_and_other_sessions(case, tmp_path):
    name, options, parameter, size = CASES[case]
    task, browsing = revealed.find_task(name), case == "browsing"
    fit = task.simulated_fit(task.ValidationSettings(people=8, **options | FITTING.get(name, {})))[1]
    fit = revealed.load_fit(path := fit.save(tmp_path), task=task)
    design = {"sessions": 3} | ({} if browsing else {"steps": 7})
    twin = fit.simulate(200, effects={f"{parameter}~group": size}, **design)
    assert (np.diff(twin.log.person_offsets) == 3).all()
    assert browsing or twin.log.lengths.max() <= 8
    values = (twin.people if case == "rationality" else twin.truth)[parameter]
    in_b = (twin.log.person_labels("group") == "b").to_numpy()
    assert stats.mannwhitneyu(values[in_b], values[~in_b], alternative="greater").pvalue < 0.01

    own = {"task": name} if case == "own" else {}
    scores = validate_power(of=str(path), effects=f"{parameter}~group={size}", people=10, **own).scores
    assert {scores["power"], scores["power_null"]} <= {0, 1}


def test_a_bandits_twin_has_effects_on_its_logs_own_schedule():
    log = revealed.simulate_belief(task="bandit", actions=3, people=20, sessions=2, steps=40, missed=0.1).log
    fit = revealed.fit_belief(log, task="bandit", model="rescorla-wagner", rivals="none")
    twin = fit.simulate(effects="stickiness~condition=3")
    assert ((twin.log.actions < 0) == (log.actions < 0)).all()
    stays = pd.Series(np.diff(twin.log.actions, prepend=0) == 0).groupby(twin.log.table["condition"]).mean()
    assert stays["b"] > stays["a"] + 0.1
    assert fit.refit(twin.log, by="condition").effects.query("parameter == 'stickiness'")["lower"].item() > 0


def test_the_commands_write_the_true_effects_and_score_them(cli):
    options = ["--task=reversal", "--model=rescorla-wagner", "--rivals=none", "--people=14", "--steps=30"]
    result = cli("validate", "belief", *options, "--by=group + age", "--out=null")
    assert result.code == 0, result.err
    assert (pd.read_csv("null/true_effects.csv")["truth"] == 0).all()
    summary = json.loads(Path("null/summary.json").read_text(encoding="utf-8"))
    assert summary["false_alarms"] == pytest.approx(1 - summary["effect_coverage"])
    assert "Planted effects" in Path("null/report.html").read_text(encoding="utf-8")
    assert cli("simulate", "planning", "--people=4", "--effects=discount~group=0.1", "--out=paths").code == 0
    discounts = pd.read_csv("paths/true_people.csv")["discount"]
    assert discounts[1] - discounts[0] == pytest.approx(0.1)


def test_an_effect_of_the_wrong_sign_is_not_detected():
    table = pd.DataFrame({"truth": [1, 1, 0], "lower": [0.5, -2, -2], "upper": [2, -1, -1]})
    scores = effect_scores(table.assign(planted=[True, True, False]))
    assert scores == pytest.approx({"effect_coverage": 1 / 3, "detected": 0.5, "false_alarms": 1})


def test_a_power_study_of_a_task_takes_its_options_and_names_the_least_design():
    fixed = {"of": "shopping", "effects": "home~group=0.5", "pages": 3}
    plan = revealed.Plan(
        task="power", fixed=fixed, vary={"people": [20]}, repeats=2, scores=["power"], at_least=0.8
    )
    assert revealed.run_study(plan, jobs=1).designs()["people"].tolist() == [20]
    for wrong, cause in [
        ({"of": "pilot"}, "of must name"),
        ({"effects": None}, "needs an"),
        ({"x": 1}, "'x' is not"),
    ]:
        with pytest.raises(ValueError, match=cause):
            revealed.Plan(task="power", fixed=fixed | wrong)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"effects": "learning_rate=0.1"}, "PARAMETER~TERM=SIZE"),
        ({"effects": "learning_rate~sex=0.1"}, "A term is group"),
        ({"effects": "learning_rate~group=nan"}, "PARAMETER~TERM=SIZE"),
        ({"effects": "lapse~group=0.1,lapse~group=0.2"}, "each effect once"),
        ({"effects": "rate~group=0.1"}, "'rate' is none. They have learning_rate"),
        ({"effects": "learning_rate~group=1.5"}, "out of reach for learning_rate"),
        ({"effects": "learning_rate~condition=0.1"}, "two sessions a person"),
        ({"effects": "learning_rate~group=0.1", "agent": "latent"}, "named parameters"),
    ],
)
def test_bad_effects_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        revealed.simulate_belief(**REVERSAL | {"steps": 5} | options)
