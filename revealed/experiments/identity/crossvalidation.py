"""Cross-validation with whole people held out, and its permutation test.

The AUROC's folds are drawn without looking at the labels, so the same folds serve every shuffle and the test is
exact. Predictions come from folds balanced by class, as a class held out in excess would be predicted too seldom.
Where rows are sessions, each counts as its share of its person, so that everybody counts once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.identity.auroc import area, interval, weight_below
from revealed.experiments.identity.classifiers import class_scores, fitted
from revealed.experiments.identity.odds import OddsClassifier, memberships
from revealed.experiments.identity.permutation import (
    BATCH_CELLS,
    default_permutations,
    permutation_test,
    shuffles,
)
from revealed.experiments.identity.settings import ClassifierSettings

_PREDICTION_REPEATS = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeldOut:
    """How one set of features did on people held out. With more than two classes, AUROC is their mean."""

    auroc: float
    lower: float
    upper: float
    p_value: float
    accuracy: float
    balanced_accuracy: float
    by_class: pd.DataFrame
    """Each class against the rest: ``people, auroc, lower, upper, accuracy, majority``."""
    roc: dict[str, Any]
    """For each class, the false and the true positive rates of ``row_scores``."""
    shuffled: FloatArray
    """The AUROC under each shuffle of the labels."""
    row_scores: pd.DataFrame
    """The mean over the repeats, indexed [row, class]."""
    row_predictions: Any
    """The class predicted most often, indexed [row]."""
    influence: FloatArray
    """Each person's part in the error of ``auroc``. The squares sum to DeLong's variance."""

    def __repr__(self) -> str:
        return f"<AUROC {self.auroc:.3f} ({self.lower:.3f} to {self.upper:.3f}), p = {self.p_value:.3g}>"


class CrossValidation:
    """``labels`` is a categorical [person] with sorted categories, and ``person`` [row] says whose each row is."""

    def __init__(
        self, classifier: Any, labels: pd.Series, person: IntArray, settings: ClassifierSettings
    ) -> None:
        people = len(labels)
        if people < 2 * settings.folds:
            raise ValueError(
                f"{people} people are too few for {settings.folds} folds: each needs at least two."
            )
        self.classifier, self.person, self.settings = classifier, person, settings
        self.classes, self.codes = np.array(labels.cat.categories, dtype=str), labels.cat.codes.to_numpy()
        self.weight = 1 / np.bincount(person)[person]
        self._batched = isinstance(classifier, OddsClassifier)
        # The luck of the split matters only in a small cohort, which is also cheap to split again.
        wanted = min(20, 3000 / people) if self._batched else min(3, 150 / people)
        self.repeats = math.ceil(min(wanted, 20_000 / len(person)))
        for_folds, for_rows, self._for_shuffles = np.random.SeedSequence([settings.seed, 1]).spawn(3)
        self._orders = shuffles(people, self.repeats, np.random.default_rng(for_folds))
        self._rows = np.random.default_rng(for_rows).permutation(len(person))
        # With two classes, one's AUROC against the other is also the other's.
        self._ranked = slice(1 if len(self.classes) == 2 else 0, None)
        self._cells = len(person) * len(self.classes) if self._batched else BATCH_CELLS

    def splits(self, *, balanced: bool = False) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield training and test rows, in an order that has nothing to do with ids or with the log's order."""
        for order in self._orders[:_PREDICTION_REPEATS] if balanced else self._orders:
            place = np.argsort(np.lexsort((order, self.codes))) if balanced else order
            fold = place[self.person[self._rows]] % self.settings.folds
            for number in range(self.settings.folds):
                yield self._rows[fold != number], self._rows[fold == number]

    def aurocs(
        self, features: FloatArray, labellings: IntArray | None = None, splits: Any = None
    ) -> FloatArray:
        """Return the AUROCs [..., class] of ``labellings`` [..., person]; of two classes, only the second's.

        By default they are the true labels', on people held out.
        """
        won: Any = 0
        pairs: Any = 0
        for _, *fold in self._scored(features, self.codes if labellings is None else labellings, splits):
            scores, members, others = (part[..., self._ranked, :] for part in fold)
            won += (members * weight_below(scores, others)).sum(axis=-1)
            pairs += members.sum(axis=-1) * others.sum(axis=-1)
        return area(won, pairs)

    def in_sample(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the AUROCs on the training rows themselves, and their means when the labels are shuffled."""
        count = np.clip(BATCH_CELLS // self._cells, 1, 50) if self._batched else 10
        orders = shuffles(len(self.codes), count, np.random.default_rng(self._for_shuffles))
        areas = self.aurocs(features, np.vstack([self.codes, self.codes[orders]]), [(self._rows, self._rows)])
        return areas[0], areas[1:].mean(axis=0)

    def test(self, features: FloatArray, observed: float, name: str) -> tuple[float, FloatArray]:
        """Shuffle the labels between people, and cross-validate again each time. Returns p, and those AUROCs."""
        rng, count = np.random.default_rng(self._for_shuffles), self.settings.permutations
        if count is None:
            count = default_permutations(self._cells * self.repeats // 2) if self._batched else 99

        def shuffled(count: int) -> Any:
            return self.aurocs(features, self.codes[shuffles(len(self.codes), count, rng)]).mean(axis=1)

        return permutation_test(
            shuffled, observed, count, self._cells, partial(self.settings.progress, f"Testing {name}")
        )

    def evaluate(self, features: FloatArray, name: str = "") -> HeldOut:
        """Score ``features`` [row, feature] in full. Progress calls them ``name``."""
        (areas, influence), (scores, votes) = self._placements(features), self._predict(features)
        headline, overall = float(areas[self._ranked].mean()), influence[self._ranked].mean(axis=0)
        members = memberships(self.codes[self.person], len(self.classes))
        sizes, people = np.bincount(self.codes), len(self.codes)
        right, wrong = (members * votes) @ self.weight, np.abs(members - votes) @ self.weight
        by_class = pd.DataFrame({"people": sizes, "auroc": areas}, pd.Index(self.classes, name="class"))
        by_class[["lower", "upper"]] = [
            interval(value, own, np.array([size, people - size]), features.shape[1])
            for value, own, size in zip(areas, influence, sizes, strict=True)
        ]
        lower, upper = interval(headline, overall, sizes, features.shape[1])
        p_value, shuffled = self.test(features, headline, name)
        return HeldOut(
            auroc=headline,
            lower=lower,
            upper=upper,
            p_value=float(p_value),
            accuracy=float(right.sum() / people),
            balanced_accuracy=float(np.mean(right / sizes)),
            by_class=by_class.assign(
                accuracy=1 - wrong / people, majority=np.maximum(sizes, people - sizes) / people
            ),
            roc={
                name: roc_curve(own, score, sample_weight=self.weight)[:2]
                for name, own, score in zip(self.classes, members, scores, strict=True)
            },
            shuffled=shuffled,
            row_scores=pd.DataFrame(scores.T, columns=self.classes),
            row_predictions=self.classes[votes.argmax(axis=0)],
            influence=overall,
        )

    def _scored(
        self, features: FloatArray, labellings: IntArray, splits: Any = None
    ) -> Iterator[tuple[Any, ...]]:
        """Learn each labelling [..., person] afresh in each fold.

        Yields the test rows; then their scores, their weights as members and as non-members, each [..., class, row].
        """
        for train, test in splits or self.splits():
            known, hidden = (labellings.take(self.person[rows], axis=-1) for rows in (train, test))
            if self._batched:
                model = self.classifier.learn(features[train], memberships(known, len(self.classes)))
                scores = model.odds(features[test])
            else:
                scores = np.apply_along_axis(self._score_one, -1, known, features[train], features[test])
            members = memberships(hidden, len(self.classes)) * self.weight[test]
            yield test, scores, members, self.weight[test] - members

    def _score_one(self, codes: IntArray, train: FloatArray, test: FloatArray) -> FloatArray:
        return class_scores(fitted(self.classifier, train, self.classes[codes]), test, self.classes)

    def _placements(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the AUROCs [class] and the influences [class, person], from each row's pairs won (DeLong, 1988)."""
        won, pairs = np.zeros((2, len(self.classes), len(features)))
        for test, scores, members, others in self._scored(features, self.codes):
            won[:, test] += members * weight_below(scores, others) + others * weight_below(-scores, members)
            pairs[:, test] += members * others.sum(axis=1)[:, None] + others * members.sum(axis=1)[:, None]
        areas = area(won.sum(axis=1), pairs.sum(axis=1))
        # Each pair was counted once for each of its two rows.
        errors = 2 * (won - areas[:, None] * pairs) / pairs.sum(axis=1, keepdims=True).clip(1e-9)
        return areas, np.array([np.bincount(self.person, row) for row in errors])

    def _predict(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean score, and the share of the repeats that predict the class, each [class, row]."""
        scores, votes = np.zeros((2, len(self.classes), len(features)))
        for train, test in self.splits(balanced=True):
            model = fitted(self.classifier, features[train], self.classes[self.codes[self.person[train]]])
            scores[:, test] += class_scores(model, features[test], self.classes)
            votes[:, test] += model.predict(features[test]) == self.classes[:, None]
        return scores / votes.sum(axis=0), votes / votes.sum(axis=0)
