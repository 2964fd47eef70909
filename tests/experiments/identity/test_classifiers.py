import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import check_estimator

from revealed import WeightsOfEvidence
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.odds import memberships

OURS = [WeightsOfEvidence(), WeightsOfEvidence("paper"), WeightsOfEvidence(cascade=True), LogDiscriminant()]


def data(seed, rows=90, classes=3):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(rows) % (classes + 1) % classes)
    weights = rng.gamma(2 + 2 * (labels[:, None] == np.arange(5)))
    return weights / weights.sum(axis=1, keepdims=True), labels


@pytest.mark.parametrize("classifier", OURS, ids=repr)
def test_scikit_learns_estimator_checks(classifier):
    outcomes = {check["status"] for check in check_estimator(classifier, on_skip=None)}
    assert "passed" in outcomes <= {"passed", "skipped"}


@given(st.sampled_from(OURS), st.integers(0, 1000), st.integers(2, 4))
def test_many_labellings_at_once_equal_one_fit_each(classifier, seed, classes):
    features, labels = data(seed, classes=classes)
    train, test = features[:60], features[60:]
    labellings = np.array([labels[:60], labels[:60][::-1], labels[30:]])
    each = [clone(classifier).fit(train, own).log_odds(test).T for own in labellings]
    together = clone(classifier).learn(train, memberships(labellings, classes)).odds(test)
    np.testing.assert_allclose(together, each, atol=1e-9)


def test_unshrunk_discriminant_is_scikit_learns():
    features, labels = data(0)
    logs = np.log(features + 0.2 / 5)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(logs, labels).predict_proba(logs)
    ours = LogDiscriminant(shrinkage=0).fit(features, labels).log_odds(features)
    np.testing.assert_allclose(special.expit(ours), theirs, atol=1e-6)


def test_weights_of_evidence_by_hand():
    weights = np.array([[0.0], [0.0], [0.0], [0.5], [0.0], [0.5], [0.5], [0.5], [0.5], [0.5]])
    model = WeightsOfEvidence("paper", smoothing=1e-9).fit(weights, ["good"] * 4 + ["bad"] * 6)
    assert model.population_score_[1] == pytest.approx(np.log(4 / 6))
    evidence = [np.log((3 / 4) / (1 / 6)), 0, np.log((1 / 4) / (5 / 6))]
    assert model.information_score([[0.0], [0.1], [0.9]])[:, 1] == pytest.approx(evidence, abs=1e-6)


def test_each_model_is_naive_bayes_against_the_rest():
    rng = np.random.default_rng(0)
    bins, labels = rng.integers(3, size=(300, 4)), rng.integers(3, size=300)
    scores = WeightsOfEvidence([0.5, 1.5], smoothing=1e-9).fit(bins, labels).log_odds(bins)
    for label in range(3):
        theirs = CategoricalNB(alpha=1e-9).fit(bins, labels == label).predict_log_proba(bins)
        np.testing.assert_allclose(scores[:, label], theirs[:, 1] - theirs[:, 0], atol=1e-6)


def test_the_papers_bins_hold_one_grid_value_each_up_to_three_tenths():
    grid = np.cumsum(np.full(21, 0.05))[:, None] - 0.05  # with rounding errors
    table = (
        WeightsOfEvidence("paper")
        .fit(grid, np.arange(21) % 2)
        .table()
        .query("`class` == 1 and feature == 'x0'")
    )
    assert (table["in_class"] + table["others"]).tolist() == [1] * 7 + [14]


def test_empty_bins_weigh_nothing_and_one_class_bins_a_finite_amount():
    model = WeightsOfEvidence("paper").fit([[0.0]] * 9 + [[0.5]], [0] * 9 + [1])
    low, empty, high = model.information_score([[0.0], [0.2], [0.5]])[:, 1]
    assert empty == pytest.approx(0)
    assert -5 < low < 0 < high < 5


def test_quantile_bins_are_even_and_split_a_feature_of_two_values():
    features = np.column_stack([np.arange(100), np.arange(100) > 4, np.arange(100) > 94, np.ones(100)])
    table = WeightsOfEvidence(4).fit(features, np.arange(100) % 2).table().query("`class` == 0")
    sizes = (table["in_class"] + table["others"]).groupby(table["feature"]).agg(list)
    assert sizes[["x0", "x1", "x2", "x3"]].tolist() == [[25] * 4, [5, 95], [95, 5], [100]]


def test_the_table_adds_up_to_each_score():
    features, labels = data(1)
    frame = pd.DataFrame(features, columns=list("abcde"))
    model = WeightsOfEvidence().fit(frame, labels)
    table, scores = model.table(), model.log_odds(frame)
    for row in range(90):
        value = table["feature"].map(frame.iloc[row])
        applies = value.isna() | ((table["lower"] < value) & (value <= table["upper"]))
        np.testing.assert_allclose(table[applies].groupby("class")["woe"].sum(), scores[row], atol=1e-9)
    np.testing.assert_allclose(model.explain(frame).sum(axis=1).unstack(), scores, atol=1e-9)


@pytest.mark.parametrize("cascade", [True, (2, 1, 0)])
def test_the_cascade_takes_the_first_class_to_pass_its_best_threshold(cascade):
    features, labels = data(2)
    model = WeightsOfEvidence(cascade=cascade).fit(features, labels)
    scores, ((first, high), (second, low), (last, _)) = (
        model.log_odds(features),
        model.thresholds().itertuples(False),
    )
    assert cascade is True or (first, second, last) == cascade
    expected = np.where(scores[:, first] > high, first, np.where(scores[:, second] > low, second, last))
    assert (model.predict(features) == expected).all()
    errors = [((scores[:, first] > cut) != (labels == first)).sum() for cut in [high, *scores[:, first]]]
    assert errors[0] == min(errors)


@pytest.mark.parametrize(
    "option",
    [{"bins": "many"}, {"bins": 1}, {"bins": 2.5}, {"bins": [2, 1]}, {"smoothing": 0}, {"cascade": [0, 1]}],
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        WeightsOfEvidence(**option).fit(*data(0))
