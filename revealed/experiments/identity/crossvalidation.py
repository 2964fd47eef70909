"""Cross-validation with whole people held out, and its permutation test.

Each fold has its own model, whose scores have their own offset. Ranking them all together would mistake the offsets
for a signal, and a negative one: a fold rich in one class leaves its training data poor in it. So the AUROC counts
only pairs within a fold.

Its folds are drawn without looking at the labels, so the same folds serve every shuffle and the test is exact.
Predictions come from stratified folds, as a class held out in excess would be predicted too seldom. Where rows are
sessions, each counts as its share of its person, so that everybody counts once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_curve
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.auroc import area, interval, pairs_won
from revealed.experiments.identity.classifiers import class_scores
from revealed.experiments.identity.odds import OddsClassifier, memberships
from revealed.experiments.identity.permutation import BATCH_CELLS, permutation_test, shuffles
from revealed.experiments.identity.settings import ClassifierSettings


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
    """``labels`` is a categorical [person] with sorted categories, and ``person`` [row] says whose each row is.

    ``folds`` and ``stratified`` list the training and the test rows of every fold of every repeat.
    """

    def __init__(
        self, classifier: Any, labels: pd.Series, person: IntArray, settings: ClassifierSettings
    ) -> None:
        people, folds = len(labels), settings.folds
        settings.check_people(people)
        self.classifier, self.person, self.settings = classifier, person, settings
        self.classes, self.codes = np.array(labels.cat.categories, dtype=str), labels.cat.codes.to_numpy()
        self.sizes, self.weight = np.bincount(self.codes), 1 / np.bincount(person)[person]
        self._batched = isinstance(classifier, OddsClassifier)
        # The luck of the split matters only in a small cohort, which is also cheap to split again.
        wanted = min(20, 3000 / people) if self._batched else min(3, 150 / people)
        self.repeats = math.ceil(min(wanted, 20_000 / len(person)))
        # A classifier gets its rows in an order that has nothing to do with ids or with the log's order.
        rows = np.random.default_rng([settings.seed, 1]).permutation(len(person))

        def split(kind: Any, folds: int, repeats: int) -> list[list[IntArray]]:
            splitter = kind(n_splits=folds, n_repeats=repeats, random_state=settings.seed % 2**32)
            held = (
                np.bincount(test, minlength=people) > 0 for _, test in splitter.split(self.codes, self.codes)
            )
            return [[rows[~out[person[rows]]], rows[out[person[rows]]]] for out in held]

        self.folds = split(RepeatedKFold, folds, self.repeats)
        self.stratified = split(RepeatedStratifiedKFold, min(folds, *self.sizes), min(self.repeats, 5))
        # With two classes, one's AUROC against the other is also the other's.
        self._ranked = slice(1 if len(self.classes) == 2 else 0, None)

    def aurocs(
        self, features: FloatArray, labellings: IntArray | None = None, folds: Any = None
    ) -> FloatArray:
        """Return the AUROCs [..., class] of ``labellings`` [..., person]; of two classes, only the second's.

        By default they are the true labels', on people held out.
        """
        scored = self._scored(features, self.codes if labellings is None else labellings, folds or self.folds)
        tally: Any = sum(
            pairs_won(*(part[..., self._ranked, :] for part in fold)).sum(axis=-1) for _, *fold in scored
        )
        return area(*tally)

    def in_sample(self, features: FloatArray) -> dict[str, FloatArray]:
        """Return the AUROCs [class] on the training rows themselves, and their means over shuffles of the labels."""
        true, *others = self.aurocs(features, self.true_and_shuffled(), [[np.concatenate(self.folds[0])] * 2])
        return {"in_sample": true, "in_sample_random": np.mean(others, axis=0)}

    def true_and_shuffled(self) -> IntArray:
        """Return the people's class numbers, and then ten shuffles of them, indexed [labelling, person]."""
        return np.vstack([self.codes, shuffles(self.codes, 10, np.random.default_rng(self.settings.seed))])

    def accuracy(self, features: FloatArray) -> float:
        """Return the share of people held out whose class is predicted."""
        _, votes = self._predict(features)
        return float(np.average(votes[self.codes[self.person], range(len(features))], weights=self.weight))

    def test(self, features: FloatArray, observed: float, name: str) -> tuple[float, FloatArray]:
        """Shuffle the labels between people, and cross-validate again each time. Returns p, and those AUROCs."""
        rows = len(features) * self.repeats * len(self.classes) // 2 if self._batched else BATCH_CELLS
        return permutation_test(
            lambda labellings: self.aurocs(features, labellings).mean(axis=1),
            self.codes,
            observed,
            self.settings,
            (rows, 2),
            name,
        )

    def evaluate(self, features: FloatArray, name: str = "") -> HeldOut:
        """Score ``features`` [row, feature] in full. Progress calls them ``name``."""
        (areas, influence), (scores, votes) = self._placements(features), self._predict(features)
        headline, overall = float(areas.mean()), influence.mean(axis=0)
        members = memberships(self.codes[self.person], len(self.classes))
        sizes, rests, width = self.sizes, len(self.codes) - self.sizes, features.shape[1]
        right, wrong = (members * votes) @ self.weight, np.abs(members - votes) @ self.weight
        by_class = pd.DataFrame({"people": sizes, "auroc": areas}, pd.Index(self.classes, name="class"))
        by_class[["lower", "upper"]] = [
            interval(*each, width) for each in zip(areas, influence, np.c_[sizes, rests], strict=True)
        ]
        by_class[["accuracy", "majority"]] = 1 - np.c_[wrong, np.minimum(sizes, rests)] / sizes.sum()
        lower, upper = interval(headline, overall, sizes, width)
        p_value, shuffled = self.test(features, headline, name)
        return HeldOut(
            auroc=headline,
            lower=lower,
            upper=upper,
            p_value=float(p_value),
            accuracy=float(right.sum() / sizes.sum()),
            balanced_accuracy=float(np.mean(right / sizes)),
            by_class=by_class,
            roc={
                name: roc_curve(own, score, sample_weight=self.weight)[:2]
                for name, own, score in zip(self.classes, members, scores, strict=True)
            },
            shuffled=shuffled,
            row_scores=pd.DataFrame(scores.T, columns=self.classes),
            row_predictions=self.classes[votes.argmax(axis=0)],
            influence=overall,
        )

    def fitted(self, features: FloatArray, codes: IntArray) -> Any:
        """Return a copy of the classifier that is fitted to ``features`` [row, feature] and class numbers [row]."""
        # Training data of one class, which a tiny cohort can give, teach nothing.
        return (clone(self.classifier) if np.ptp(codes) else DummyClassifier()).fit(
            features, self.classes[codes]
        )

    def _scored(self, features: FloatArray, labellings: IntArray, folds: Any) -> Iterator[tuple[Any, ...]]:
        """Learn each labelling [..., person] afresh in each fold.

        Yields the test rows; then their scores, their weights as members and as non-members, each [..., class, row].
        """
        for train, test in folds:
            known, hidden = (labellings.take(self.person[rows], axis=-1) for rows in (train, test))
            if self._batched:
                model = self.classifier.learn(features[train], memberships(known, len(self.classes)))
                scores = model.odds(features[test])
            else:
                scores = np.apply_along_axis(self._score_one, -1, known, features[train], features[test])
            members = memberships(hidden, len(self.classes)) * self.weight[test]
            yield test, scores, members, self.weight[test] - members

    def _score_one(self, codes: IntArray, train: FloatArray, test: FloatArray) -> FloatArray:
        return class_scores(self.fitted(train, codes), test, self.classes)

    def _placements(self, features: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the AUROCs [class] and the influences [class, person], from each row's pairs won (DeLong, 1988)."""
        won, pairs = tally = np.zeros((2, len(self.classes), len(features)))
        for test, scores, members, others in self._scored(features, self.codes, self.folds):
            tally[..., test] += pairs_won(scores, members, others) + pairs_won(-scores, others, members)
        areas = area(*tally.sum(axis=-1))
        # Each pair was counted once for each of its two rows.
        errors = 2 * (won - areas[:, None] * pairs) / pairs.sum(axis=1, keepdims=True).clip(1e-9)
        return areas, np.array([np.bincount(self.person, row) for row in errors])

    def _predict(self, features: FloatArray) -> FloatArray:
        """Return the mean score, and the share of the repeats that predict the class, each [class, row]."""
        scores, votes = totals = np.zeros((2, len(self.classes), len(features)))
        for train, test in self.stratified:
            model = self.fitted(features[train], self.codes[self.person[train]])
            scores[:, test] += class_scores(model, features[test], self.classes)
            votes[:, test] += model.predict(features[test]) == self.classes[:, None]
        return np.asarray(totals / votes.sum(axis=0))
