"""Making the classifier that the settings name, and getting scores from any scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from revealed.core.arrays import FloatArray
from revealed.core.plugins import load_plugin
from revealed.experiments.identity.discriminant import LogDiscriminant
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.settings import ClassifierSettings

_PAIRS = "decision_function_shape"
"""Where this is "ovo", three pairs of classes would pass for three classes. The model is the same under "ovr"."""


def make_classifier(settings: ClassifierSettings, *, logs: bool = True) -> Any:
    """Return an unfitted classifier. Every ``random_state`` that it leaves open is fixed by the settings' seed."""
    choice = settings.classifier
    if choice == "linear":
        return LogDiscriminant(logs=logs)
    if choice == "woe":
        return WeightsOfEvidence(settings.bins, cascade=settings.cascade)
    classifier = load_plugin(choice) if isinstance(choice, str) else choice
    if isinstance(classifier, type) or not (
        hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier)
    ):
        raise ValueError(
            f"classifier must be a scikit-learn classifier, such as LogisticRegression(), not {choice!r}."
        )
    given = classifier.get_params()
    seeds = {
        name: settings.seed % 2**32 for name in given if name.endswith("random_state") and given[name] is None
    }
    return clone(classifier).set_params(**seeds, **{name: "ovr" for name in given if name.endswith(_PAIRS)})


def class_scores(model: Any, features: FloatArray, classes: Any) -> FloatArray:
    """Return how much each row looks like each of the sorted ``classes``, indexed [class, row]."""
    methods = ("log_odds", "predict_proba", "decision_function", "predict")
    method = next(name for name in methods if hasattr(model, name))
    known, searched = getattr(model, method)(features).T, getattr(model, "best_params_", {})
    if method == "predict":
        known = known == model.classes_[:, None]
    elif known.ndim == 1:
        known = np.array([-known, known])
    elif method == "decision_function" and any(
        name.endswith(_PAIRS) and searched[name] == "ovo" for name in searched
    ):
        raise ValueError(f"This classifier scores pairs of classes. Give it {_PAIRS}='ovr'.")
    if len(known) != len(model.classes_) or np.isnan(known).any():
        raise ValueError(f"{type(model).__name__}.{method} must give one number for each row and class.")
    scores = np.zeros((len(classes), len(features)))
    scores[np.searchsorted(classes, model.classes_)] = known
    return scores
