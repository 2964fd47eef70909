"""Fitting any ``Model``, and comparing it with its rivals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from revealed.agents.model import Model, find_model, model_name
from revealed.core.progress import Progress
from revealed.irl.comparison import Comparison
from revealed.irl.estimators import Estimator, PointFit, aligned, run_estimator
from revealed.irl.fit import Fit
from revealed.irl.held_out import split_log
from revealed.irl.inference import sample_posterior
from revealed.irl.settings import ModelSettings, listed_rivals
from revealed.logs.events import EventLog


def estimate(
    model: Model, estimator: Estimator | None, log: EventLog, world: object, settings: ModelSettings
) -> Fit:
    """Fit ``model`` by hierarchical Bayes, by one of the task's own ``estimator``s, or by the user's that is named."""
    if (method := settings.method) == "bayes":
        return sample_posterior(model, log, max_iterations=settings.max_iterations, **settings.sampling)
    result = run_estimator(estimator or method, method, log, world, settings.seed)
    if isinstance(result, Fit):
        return replace(result, method=method)
    estimates = aligned(result, method, log, model.names, "parameter")
    for item in model.parameters:
        if not estimates[item.name].between(item.low, item.high).all():
            raise ValueError(f"{method} must give everybody a {item.name} from {item.low} to {item.high}.")
    return PointFit(method=method, model=model, estimates=estimates)


def compare_models(fit: Any, known: Sequence[Any], progress: Progress) -> Comparison | None:
    """Fit the model again on part of the log, and each rival by hierarchical Bayes, and score them on the rest.

    ``known`` are the task's models. Returns None if the log is too small.
    """
    log, settings = fit.log, fit.origin.settings
    split, rivals = split_log(log, fit.sequences(log)["choice"] >= 0), listed_rivals(settings.rivals, known)
    models = {model_name(model): model for model in (find_model(rival, known) for rival in rivals)}
    changes = [
        {},
        *({"model": model, "method": "bayes"} for name, model in models.items() if name != fit.label),
    ]

    def predict(change: dict[str, Any], train: EventLog, test: EventLog, repeat: int) -> pd.DataFrame:
        return fit.refit(train, brief=True, seed=settings.seed + repeat, **change).forecast(test).chances

    return split and split.compare([partial(predict, change) for change in changes], (), progress)
