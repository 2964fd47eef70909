"""Making the classifier that the settings name, and getting scores from any scikit-learn classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.plugins import load_plugin
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.odds import OddsClassifier, memberships
from revealed.experiments.identity.settings import ClassifierSettings


def make_scorecard(settings: ClassifierSettings) -> WeightsOfEvidence:
    """Return the weights-of-evidence model that ``woe.csv`` shows."""
    if isinstance(settings.classifier, WeightsOfEvidence):
        scorecard: WeightsOfEvidence = clone(settings.classifier)
        return scorecard
    return WeightsOfEvidence(bins=settings.bins, cascade=settings.cascade)


def make_classifier(settings: ClassifierSettings, seed: int, *, logs: bool = True) -> Any:
    """Return an unfitted classifier. Every ``random_state`` that it leaves open is fixed by ``seed``."""
    classifier = settings.classifier
    if classifier == "linear":
        return LogDiscriminant(logs=logs)
    if classifier == "woe":
        return make_scorecard(settings)
    if isinstance(classifier, str):
        classifier = load_plugin(classifier)
    if (
        isinstance(classifier, type)
        or not hasattr(classifier, "__sklearn_tags__")
        or not is_classifier(classifier)
    ):
        raise ValueError(
            f"classifier must be a scikit-learn classifier, such as LogisticRegression(), not {settings.classifier!r}."
        )
    changes: dict[str, int | str] = {}
    for name, value in classifier.get_params().items():
        if name.endswith("random_state") and value is None:
            changes[name] = seed % 2**32
        elif name.endswith("decision_function_shape"):
            changes[name] = (
                "ovr"  # three pairs of classes would pass for three classes; the model is the same
            )
    return clone(classifier).set_params(**changes)


def fitted(classifier: Any, features: FloatArray, labels: NDArray[Any]) -> Any:
    """Return a fitted copy. Training data of one class, which a tiny cohort can give, teach nothing."""
    return (DummyClassifier() if (labels == labels[0]).all() else clone(classifier)).fit(features, labels)


def class_scores(model: Any, features: FloatArray, classes: NDArray[Any]) -> FloatArray:
    """Return how much each row looks like each of the sorted ``classes``, indexed [class, row]."""
    methods = ("log_odds", "predict_proba", "decision_function")
    if method := next((name for name in methods if hasattr(model, name)), None):
        known = getattr(model, method)(features).T
    else:
        known = model.predict(features) == model.classes_[:, None]
    if method == "decision_function" and len(model.classes_) > 2 and _scores_pairs(model):
        raise ValueError("This classifier scores pairs of classes. Give it decision_function_shape='ovr'.")
    if known.ndim == 1:
        known = np.array([-known, known])
    if len(known) != len(model.classes_) or np.isnan(known).any():
        raise ValueError(f"{type(model).__name__}.{method} must give one number for each row and class.")
    scores = np.zeros((len(classes), len(features)))
    scores[np.searchsorted(classes, model.classes_)] = known
    return scores


def _scores_pairs(model: Any) -> bool:
    """Whether a search over parameters has chosen one-against-one scores after all."""
    chosen = getattr(model, "best_params_", {})
    return any(name.endswith("decision_function_shape") and value == "ovo" for name, value in chosen.items())


def score_labellings(
    classifier: Any, train: FloatArray, codes: IntArray, test: FloatArray, classes: NDArray[Any]
) -> FloatArray:
    """Learn each labelling of ``codes`` [labelling, row] afresh, and return scores [labelling, class, test row]."""
    if isinstance(classifier, OddsClassifier):
        return classifier.score_labellings(train, memberships(codes, len(classes)), test)
    return np.array([class_scores(fitted(classifier, train, classes[own]), test, classes) for own in codes])
