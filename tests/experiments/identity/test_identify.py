import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import revealed
from revealed.experiments.identity.labels import label_people
from revealed.logs.events import ShoppingLog
from tests.experiments.identity.chance import null_auroc_margin

QUICK = {"method": "grid", "permutations": 39}


@pytest.fixture(scope="module")
def cohort():
    return revealed.simulate_shopping(people=150, sessions=2, effect=2.5)


def relabelled(log, by_person):
    return ShoppingLog(
        log.table.assign(trait=np.array(by_person, dtype=object)[log.table["person"].cat.codes])
    )


def test_a_planted_effect_is_found_on_the_pages_that_carry_it(cohort):
    result = revealed.identify(cohort.log, "Gender", **QUICK)
    assert result.auroc > 0.8
    assert result.p_value == 1 / 40
    assert result.held_out.accuracy > 0.7 > result.majority
    planted = pd.DataFrame(cohort.concentration, cohort.people.index, cohort.weights.columns)
    favourites = planted.groupby(cohort.people["gender"]).mean().diff().iloc[1].abs().nlargest(2)
    assert set(result.pages.index[:2]) == set(favourites.index)
    predictions = result.predictions.set_index("person")
    assert (predictions["label"].astype(str) == cohort.people["gender"].astype(str)).all()
    assert predictions.groupby("label")["score_male"].mean().idxmax() == "male"


def test_the_papers_procedure_finds_random_groups_in_sample_but_not_held_out():
    paper = {"method": "grid", "unit": "session", "classifier": "woe", "bins": "paper", "permutations": 0}
    logs = [revealed.simulate_shopping(seed=seed).log for seed in range(12)]
    means = pd.concat(revealed.identify(log, "gender", **paper).optimism for log in logs).mean()
    assert means["held_out"] < 0.5 + null_auroc_margin(12 * 30)
    assert 0.84 < means["in_sample"] < 0.95
    assert 0.84 < means["in_sample_random"] < 0.95


@pytest.mark.parametrize("unit", ["person", "session"])
def test_ids_and_row_order_reach_neither_the_estimator_nor_the_classifier(cohort, unit):
    log = relabelled(cohort.log, ["early"] * 75 + ["late"] * 75)
    options = {"method": "tests.experiments.identity.estimators:ByPosition", "unit": unit, "permutations": 0}
    assert revealed.identify(
        log, "trait", classifier=KNeighborsClassifier(1), **options
    ).auroc < 0.5 + null_auroc_margin(150)


@pytest.mark.parametrize("classifier", [RidgeClassifier(), "sklearn.naive_bayes:GaussianNB"])
def test_any_scikit_learn_classifier(cohort, classifier):
    result = revealed.identify(cohort.log, "major", method="grid", classifier=classifier, permutations=4)
    assert result.auroc > 0.8
    assert result.held_out.shuffled.max() < 0.5 + null_auroc_margin(150)


def test_the_seed_fixes_a_random_classifier_too(cohort):
    options = {"method": "grid", "classifier": ExtraTreesClassifier(2), "permutations": 1, "folds": 2}
    first, again, other = (
        revealed.identify(cohort.log, "gender", seed=seed, **options).scores for seed in (1, 1, 2)
    )
    assert first == again != other


def test_spellings_are_one_class_and_unlabelled_people_are_counted(cohort):
    log = relabelled(
        cohort.log, ["Male", "male ", "MALE", "Male", "female", None, " ", "Female", "female", ""] * 15
    )
    result = revealed.identify(log, "trait", **QUICK)
    assert result.labels.sizes.to_dict() == {"Male": 60, "female": 45}
    assert result.summary()["people_without_label"] == 45
    assert len(result.predictions) == 105


def test_labels_from_a_mapping_match_by_id(cohort):
    given = {**cohort.people["gender"].iloc[:9:-1].astype(str), "stranger": "male"}
    labels = label_people(cohort.log, "sex", given)
    assert (labels.counts["people_without_label"], labels.counts["labels_without_person"]) == (10, 1)
    assert labels.classes.astype(str).equals(cohort.people["gender"].iloc[10:].astype(str))


@pytest.mark.parametrize(
    ("by_person", "message"),
    [
        (["a", "A "] * 75, "single class"),
        (["a"] * 146 + ["b"] * 4, "'b' has 4, and each class needs at least 5"),
        ([f"c{number}" for number in range(150)], "150 different values"),
        ([None] * 150, "Nobody in the log has"),
    ],
)
def test_unusable_labels_are_refused(cohort, by_person, message):
    with pytest.raises(ValueError, match=message):
        revealed.identify(relabelled(cohort.log, by_person), "trait")


def test_a_label_that_changes_for_a_few_counts_as_their_usual_one_and_for_many_is_refused(cohort):
    table = cohort.log.to_frame()
    swapped = table["gender"].astype(str).map({"male": "female", "female": "male"})

    def changed(people):
        rows = (table["person"].cat.codes < people) & (table["step"] == 3)
        return ShoppingLog(table.assign(gender=swapped.where(rows, table["gender"].astype(str))))

    labels = label_people(changed(7), "gender")
    assert labels.counts["people_whose_label_changes"] == 7
    assert labels.classes.tolist() == cohort.people["gender"].tolist()
    with pytest.raises(ValueError, match="'gender' changes within 100 of 150 people"):
        revealed.identify(changed(100), "gender")


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "in a pipeline"])
def test_scores_for_pairs_of_classes_are_not_taken_for_the_classes_own(cohort, wrap):
    pairs, rests = (
        revealed.identify(
            cohort.log,
            "major",
            method="grid",
            classifier=wrap(SVC(decision_function_shape=shape)),
            permutations=0,
        ).held_out.by_class["auroc"]
        for shape in ("ovo", "ovr")
    )
    assert pairs.tolist() == rests.tolist()
    assert pairs.min() > 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "forest"}, "classifier must be one of"),
        ({"classifier": LinearRegression()}, "must be a scikit-learn classifier"),
        ({"classifier": RidgeClassifier}, "must be a scikit-learn classifier"),
        ({"unit": "click"}, "unit must be"),
        ({"bins": "1"}, "bins"),
        ({"folds": 1}, "folds must be"),
        ({"cascade": True}, "setting of the classifier woe"),
        ({"task": "reversal"}, "this is a shopping log"),
        ({"task": "reversal", "method": "grid"}, "method does not apply to a belief log"),
        ({"model": "routine"}, "model must be one of softmax"),
        ({"horizon": 3}, "horizon does not apply to a shopping log. For another kind, give its task"),
        ({"task": "tiger", "model": "latent"}, "latent has none"),
        ({"labels": {"7": "male"}}, "ids like 'p000', and the labels '7'"),
    ],
)
def test_bad_options_are_refused(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        revealed.identify(cohort.log, "gender", **options)


def test_the_command_with_labels_in_a_second_file(cohort, cli, tmp_path):
    cohort.log.to_frame().drop(columns=["gender", "major"]).to_csv(tmp_path / "log.csv", index=False)
    majors = cohort.people["major"].iloc[3:].astype(str).replace({"arts": "<b>$arts$</b>"})
    majors.to_csv(tmp_path / "people.csv")
    options = "--method grid --unit session --classifier woe --bins 4 --cascade --permutations 39 --out out"
    run = cli("identify", "log.csv", "--label", "major", "--labels", "people.csv", *options.split())
    assert run.code == 0, run.err
    assert "no label: 3 of 150 people" in run.out
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["auroc_lower"] < summary["auroc"] < summary["auroc_upper"]
    assert summary["p_value"] == summary["p_value_shares"] == 1 / 40
    assert len(summary["cascade"]) == 3
    assert len(pd.read_csv(tmp_path / "out/scores.csv")) == 2 * 147
    assert set(pd.read_csv(tmp_path / "out/woe.csv")["page"]) == {"(population)", *cohort.log.pages}
    page = (tmp_path / "out/report.html").read_text()
    assert "in sample, random labels" in page
    assert "<b>" not in page


def test_validation_sets_the_fit_and_the_papers_procedure_below_the_ceiling():
    result = revealed.validate_identity(people=400, sessions=1, steps=12, effect=2.0, **QUICK)
    scores = result.scores
    for score in ("auroc", "major_auroc"):
        assert 0.7 < scores[score] < scores[f"{score}_ceiling"]
        assert 0.7 < scores[f"{score}_paper"] < scores[f"{score}_ceiling"]
    assert scores["significant"] == scores["major_significant"] == 1
    assert scores["auroc"] == revealed.identify(result.cohort.log, "gender", **QUICK).auroc


def test_gender_in_real_clicks(real_data):
    result = revealed.identify(
        real_data / "pakdd15/events.csv.gz", "gender", reward="browsing", permutations=99
    )
    assert result.auroc >= 0.79
    assert result.p_value == 0.01
