"""``identify`` of a number: against scikit-learn's ridge, on a planted slope, and on nulls with a confound."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedKFold

import revealed
from revealed.experiments.identity import traits
from revealed.experiments.identity.settings import ClassifierSettings
from tests.experiments.identity.chance import Z, most_successes

SHRUNKEN = "tests.experiments.identity.estimators:Shrunken"


def test_the_predictions_are_those_of_a_ridge_that_never_saw_the_person():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 3))
    trait, expected = features[:, 0] + rng.normal(size=60), np.zeros(60)
    for train, test in RepeatedKFold(n_splits=5, n_repeats=20, random_state=0).split(features):
        ridge = Ridge(3 * features[train].var(axis=0).sum()).fit(features[train], trait[train])
        expected[test] += ridge.predict(features[test]) / 20
    figures, predicted = traits.held_out(features, np.asarray, np.zeros(60), trait, ClassifierSettings())
    assert predicted == pytest.approx(expected)
    assert figures["p_value"] == 0.001


def with_more_data_from_the_old(seed):
    """Age has nothing to do with tastes, which are uneven. Pooling pulls those with little data towards even ones."""
    rng = np.random.default_rng(seed)
    log = revealed.simulate_shopping(people=100, sessions=6, pages=4, taste_ratio=30, seed=seed).log
    age = rng.uniform(20, 60, 100)
    events = np.exp((age - 15 + rng.normal(0, 4, 100)) / 10).clip(1)
    person = log.session_person.repeat(log.lengths)
    log = log.select(np.arange(len(log)) - log.offsets[log.person_offsets][person] < events[person])
    return log, pd.Series(age, log.people)


def test_the_amount_of_data_is_not_taken_for_a_trait(monkeypatch):
    def scores(seed):
        log, age = with_more_data_from_the_old(seed)
        return revealed.identify(log, "age", labels=age, method=SHRUNKEN, permutations=39, seed=seed).scores

    found = pd.DataFrame(map(scores, range(30)))
    assert (found["correlation_amount"] > 0.8).all()
    assert found["correlation"].mean() < Z * stats.sem(found["correlation"])
    assert (found["p_value"] <= 0.05).sum() <= most_successes(30, 0.05)
    monkeypatch.setattr(traits, "amounts", lambda log: np.ones((len(log.people), 2)))
    assert scores(0)["p_value"] <= 0.05  # the confound is there


def test_a_planted_slope_is_found_and_written(cli):
    log = revealed.simulate_shopping(people=80, pages=4, effects="home~age=0.01").log.to_frame()
    log.assign(age=log["age"].astype(str).mask(log["person"] == "p00", "n.d.")).to_csv("log.csv", index=False)
    result = cli("identify", "log.csv", "--label=age", "--method=grid", "--permutations=99", "--out=age")
    assert result.code == 0, result.err
    summary = json.loads(Path("age/summary.json").read_text(encoding="utf-8"))
    assert (summary["p_value"], summary["people"], summary["people_without_label"]) == (0.01, 79, 1)
    assert summary["pages"][0]["page"] == "home"
    assert summary["correlation_amount"] == 0
    scores = pd.read_csv("age/scores.csv")
    assert scores["label"].corr(scores["predicted"]) == pytest.approx(summary["correlation"], abs=0.05)
    with pytest.raises(ValueError, match="classifier is for classes"):
        revealed.identify(log, "age", classifier="woe")
