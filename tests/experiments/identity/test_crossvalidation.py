import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from revealed.experiments import auroc
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.differences import mean_differences
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.permutation import permutation_test
from revealed.experiments.identity.settings import ClassifierSettings
from tests.experiments.identity.chance import Z, margin, most_successes


def validation(codes, person=None, classifier=None, **options):
    person = np.arange(len(codes)) if person is None else person
    return CrossValidation(
        classifier or LogDiscriminant(),
        pd.Series(codes, dtype="category"),
        person,
        ClassifierSettings(**options),
    )


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Scores by the first feature, plus an offset that depends on the training data."""

    def fit(self, features, labels):
        self.classes_, self.offset_ = np.unique(labels), 100 * (labels == "1").mean()
        return self

    def decision_function(self, features):
        return features[:, 0] + self.offset_

    def predict(self, features):
        return self.classes_[(features[:, 0] > 0).astype(int)]


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(1, 8))
def test_weighted_auroc_with_ties_is_scikit_learns(seed, rows, levels):
    rng = np.random.default_rng(seed)
    scores, weights, members = rng.integers(levels, size=rows) / 1, rng.random(rows), np.arange(rows) % 3 == 0
    won, pairs = auroc.pairs_won(scores, weights * members, weights * ~members).sum(axis=1)
    assert won / pairs == pytest.approx(roc_auc_score(members, scores, sample_weight=weights))


@pytest.mark.parametrize("balanced", [False, True])
def test_a_person_is_never_on_both_sides_and_is_held_out_once_a_repeat(balanced):
    person, codes = np.repeat(np.arange(20), np.arange(20) % 4 + 1), np.arange(20) // 15
    folds = validation(codes, person)
    splits = folds.stratified if balanced else folds.folds
    for train, test in splits:
        assert not set(person[train]) & set(person[test])
        assert len(train) + len(test) == len(person)
        assert not balanced or codes[np.unique(person[test])].sum() == 1
    assert (np.bincount(np.concatenate([test for _, test in splits])) == len(splits) / 5).all()


def test_the_mean_over_every_labelling_is_exactly_a_half():
    """Pooling the folds' scores, or letting people with more sessions count more, would fail this."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(10), [1, 1, 1, 2, 2, 3, 3, 5, 8, 13])
    features = rng.dirichlet(np.ones(4), 10)[person] + 0.05 * rng.random((len(person), 4))
    labellings = np.array([np.isin(range(10), chosen) for chosen in itertools.combinations(range(10), 3)]) * 1
    folds = validation(labellings[0], person)
    del folds.folds[5:]
    assert folds.aurocs(features, labellings).mean() == pytest.approx(0.5, abs=1e-9)


def test_offsets_between_folds_do_not_count_and_the_error_is_delongs():
    rng, codes = np.random.default_rng(0), (np.arange(4000) < 1000) * 1
    features = rng.normal(codes, 1)[:, None]
    result = validation(codes, classifier=FirstColumn(), permutations=0).evaluate(features)
    wins = features[codes == 1] > features[codes == 0].T
    delong = wins.mean(axis=1).var() / 1000 + wins.mean(axis=0).var() / 3000
    assert result.auroc == pytest.approx(wins.mean(), abs=0.002)
    assert (result.influence**2).sum() == pytest.approx(delong, rel=0.05)
    assert result.upper - result.lower == pytest.approx(2 * 1.96 * delong**0.5, rel=0.1)
    assert result.accuracy == pytest.approx(((features[:, 0] > 0) == codes).mean())


def test_null_cohorts_score_a_half_and_are_seldom_significant():
    rng, outcomes = np.random.default_rng(0), []
    for seed in range(200):
        folds, features = (
            validation(np.arange(30) % 2, permutations=99, seed=seed),
            rng.dirichlet(np.full(10, 2), 30),
        )
        del folds.folds[10:]
        area = folds.aurocs(features).mean()
        outcomes.append((area, folds.test(features, area, "")[0]))
    areas, p_values = np.transpose(outcomes)
    assert areas.mean() == pytest.approx(0.5, abs=Z * stats.sem(areas))
    assert (p_values <= 0.05).sum() <= most_successes(200, 0.05)
    assert (p_values <= 0.5).mean() == pytest.approx(0.5, abs=margin(200, 0.5))


def test_with_three_classes_the_headline_is_their_mean_and_what_the_test_shuffles():
    rng, codes = np.random.default_rng(0), np.arange(45) % 3
    features, folds = rng.gamma(2 + 3 * (codes[:, None] == np.arange(4))), validation(codes, permutations=99)
    result = folds.evaluate(features)
    assert result.auroc == pytest.approx(result.by_class["auroc"].mean())
    assert result.auroc == pytest.approx(folds.aurocs(features).mean())
    assert result.p_value == 0.01
    assert 0.5 < result.lower < result.auroc < result.upper < 1
    assert result.by_class["people"].tolist() == [15] * 3
    # A wrong guess is an error for two classes.
    assert (1 - result.by_class["accuracy"]).sum() == pytest.approx(2 * (1 - result.accuracy))


def test_a_perfect_score_on_few_people_still_has_an_interval():
    lower, upper = auroc.interval(1.0, np.zeros(30), np.array([15, 15]), 10)
    assert 0.7 < lower < 0.9
    assert upper == 1


@pytest.mark.parametrize("level", [0.04, 0.3])
def test_stopping_early_keeps_p_values_uniform(level):
    rng = np.random.default_rng(0)
    settings = ClassifierSettings(permutations=199)
    tests = [
        permutation_test(lambda each: rng.random(len(each)), np.arange(2), rng.random(), settings, (1, 1), "")
        for _ in range(3000)
    ]
    assert np.mean([p_value <= level for p_value, _ in tests]) == pytest.approx(
        level, abs=margin(3000, level)
    )
    assert np.mean([len(shuffled) for _, shuffled in tests]) < 100


def test_pages_of_null_cohorts_are_seldom_marked_even_with_long_tails_and_a_small_class():
    rng, classes = np.random.default_rng(0), pd.Series(["a"] * 5 + ["b"] * 25, dtype="category")
    tables = [
        mean_differences(pd.DataFrame(rng.gamma(0.1, size=(30, 6))), classes, seed) for seed in range(100)
    ]
    corrected, alone = np.sum([(table[["p_corrected", "p_value"]] < 0.05).any() for table in tables], axis=0)
    assert corrected <= most_successes(100, 0.05)
    assert corrected < alone


def test_the_page_that_differs_is_marked_first():
    rng, classes = np.random.default_rng(0), pd.Series(["a", "b", "c"] * 30, dtype="category")
    weights = pd.DataFrame(rng.normal(size=(90, 40))).add_prefix("page").assign(flat=0.1)
    weights["page7"] += 2 * (classes == "b")
    table = mean_differences(weights, classes, 0)
    assert (table.index[0], *table.iloc[0][["differs", "highest"]]) == ("page7", True, "b")
    assert table["differs"].sum() <= 3  # each further one has a chance of 5%
    f = stats.f_oneway(*(group for _, group in weights["page7"].groupby(classes))).statistic
    assert table.loc["page7", "explained"] == pytest.approx(2 * f / (2 * f + 87))
    assert table.loc["flat", "p_value"] == 1
