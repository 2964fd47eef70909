"""Where the method changes with size, both sides agree (docs/sizes.md)."""

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.decisiveness import decisiveness
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.halves import compare_halves
from revealed.experiments.identity.settings import ClassifierSettings, PermutationSettings


def test_decisiveness_from_a_sample_in_batches_is_that_of_the_whole(monkeypatch):
    log, found = revealed.simulate_shopping(people=400, rationality_spread=0.8).log, []
    for cells in 10 * len(log), 10 * len(log) // 2:
        monkeypatch.setattr("revealed.experiments.identity.decisiveness._CELLS", cells)
        found.append(decisiveness(log, log.session_person))
    assert 0.9 < np.corrcoef(found)[0, 1] < 1


def test_shuffles_of_the_most_classes_allowed_score_alike_in_any_batches(monkeypatch):
    labels = pd.Series([f"{number % 30:02}" for number in range(300)], dtype="category")
    features = np.random.default_rng(0).normal(100 * np.eye(30)[labels.cat.codes], 1)

    def evaluate():
        return CrossValidation(
            LogDiscriminant(logs=False), labels, np.arange(300), ClassifierSettings(folds=2, permutations=6)
        ).evaluate(features)

    whole = evaluate()
    monkeypatch.setattr("revealed.experiments.identity.permutation.BATCH_CELLS", 1)
    np.testing.assert_allclose(evaluate().shuffled, whole.shuffled)
    assert (whole.auroc, whole.accuracy) == pytest.approx((1, 1))


def test_discriminability_within_lineups_is_that_among_everybody(monkeypatch):
    rng = np.random.default_rng(0)
    early, late = rng.normal(rng.normal(size=(400, 3)), 1, (2, 400, 3))
    whole = compare_halves(early, late, pd.DataFrame(index=range(400)), PermutationSettings(permutations=0))
    monkeypatch.setattr("revealed.experiments.identity.halves.LINEUP", 50)
    parts = compare_halves(early, late, pd.DataFrame(index=range(400)), PermutationSettings(permutations=0))
    assert parts["matched_chance"] == 8 * whole["matched_chance"]
    assert parts["discriminability"] == pytest.approx(
        whole["discriminability"], abs=4 * 0.5 / (400 * 49) ** 0.5
    )
