"""``revealed identify`` of a number, by ridge regression on people held out (docs/identity.md, "Numeric traits").

The amount of data and the task's nuisances are regressed out of the trait and of the features. The trait's residuals
are shuffled as in Freedman and Lane's test, among people with like amounts, since noise depends on those too.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedKFold

from revealed.core.arrays import FloatArray, IntArray
from revealed.experiments.correlation import column_correlations
from revealed.experiments.identity.amounts import AMOUNT, amounts
from revealed.experiments.identity.estimates import fit_units, flat_scores, normal_scores, regressing_out
from revealed.experiments.identity.labels import Labels
from revealed.experiments.identity.permutation import permutation_test
from revealed.experiments.identity.settings import ClassifierSettings
from revealed.irl.fit import Origin

SHRINKAGE = 3.0
"""The ridge penalty, in imagined people for each feature, as in the discriminant."""
STRATUM = 10
"""The trait is shuffled among about so many people of like amounts."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TraitPrediction:
    """What ``identify`` returns for a number. Its figures are from people held out."""

    task: Any
    """The ``Task`` whose log it was."""
    labels: Labels
    """Its ``classes`` are each person's number."""
    weights: pd.DataFrame
    """The estimates, indexed [person, parameter]."""
    discounted: list[str]
    """The nuisances that were regressed out, besides the amount of data."""
    table: pd.DataFrame
    """The ``correlation``, ``r_squared`` and ``p_value`` of the estimates, the baseline and the amount of data."""
    predictions: pd.DataFrame
    """The table of ``scores.csv``: ``person, label``, that ``adjusted`` for nuisances, and as ``predicted``."""
    pages: pd.DataFrame
    """The partial ``correlation`` of each page, parameter or term with the trait, over everybody."""
    fit: dict[str, Any]
    """How the fit ended."""

    def __repr__(self) -> str:
        return f"Predicting {self.labels.name!r} for {len(self.weights):,} people held out\n{self.table.round(3)}"

    @property
    def p_value(self) -> float:
        """That of the estimates."""
        return float(self.table["p_value"].iloc[0])

    @property
    def scores(self) -> dict[str, float]:
        """The table by name: ``correlation``, ``correlation_shares``, ``correlation_amount`` and so on."""
        return flat_scores(self.table)

    def summary(self) -> dict[str, Any]:
        """The contents of ``summary.json``."""
        found = {
            "label": self.labels.name,
            "people": len(self.weights),
            **self.labels.counts,
            "fit": self.fit,
        }
        return self.scores | found | {f"{self.pages.index.name}s": self.pages.reset_index()}


def predict_trait(origin: Origin, labels: Labels, settings: ClassifierSettings) -> TraitPrediction:
    """Do the work of ``identify`` for a numeric label, on a log that is read."""
    for name in ("classifier", "unit", "bins"):
        if getattr(settings, name) != getattr(ClassifierSettings, name):
            raise ValueError(
                f"{name} is for classes, and {labels.name!r} is a number. Leave it out, or group the values."
            )
    task, trait = origin.task, labels.classes.to_numpy()
    log = origin.log.select_people(origin.log.people.isin(labels.classes.index))
    weights, shares, fit = fit_units(replace(origin, log=log), log.session_person, progress=settings.progress)
    sizes = pd.DataFrame(np.log(amounts(log)))
    own = {} if task.compositional else task.nuisances(log, log.session_person, weights)
    partial = regressing_out(sizes.assign(**own))
    strata = (sizes[1].rank(method="min") * (len(trait) // STRATUM) // (len(trait) + 1)).to_numpy()
    features = normal_scores(weights).to_numpy()
    ours, predicted = held_out(features, partial, strata, trait, settings)
    baseline, _ = held_out(normal_scores(shares).to_numpy(), partial, strata, trait, settings)
    centred = regressing_out(0 * sizes)
    amount, _ = held_out(normal_scores(sizes).to_numpy(), centred, 0 * strata, trait, settings)
    adjusted = partial(trait[:, None])
    columns = {
        "label": trait,
        "adjusted": trait.mean() + adjusted[:, 0],
        "predicted": trait.mean() + predicted,
    }
    pages = pd.DataFrame({"correlation": column_correlations(adjusted, partial(features))}, weights.columns)
    return TraitPrediction(
        task=task,
        labels=labels,
        weights=weights.set_axis(log.people),
        discounted=list(own),
        table=pd.DataFrame(
            [ours, baseline, amount],
            pd.Index([task.estimates_name, task.baseline_name, AMOUNT], name="features"),
        ),
        predictions=pd.DataFrame(columns, log.people).reset_index(),
        pages=pages.sort_values("correlation", key=abs, ascending=False),
        fit=fit,
    )


def held_out(
    features: FloatArray, partial: Any, strata: FloatArray, trait: FloatArray, settings: ClassifierSettings
) -> tuple[dict[str, float], FloatArray]:
    """Predict what ``partial`` leaves of ``trait`` [person] from what it leaves of ``features`` [person, feature].

    Returns the figures, and the mean predictions [person]. The correlation is taken within folds: a fold that is high
    in the trait leaves its training data low in it, which would count as a negative signal.
    """
    people = len(trait)
    settings.check_people(people)
    repeats, folds = math.ceil(min(20, 3000 / people)), []
    features, left = partial(features).round(10), partial(trait[:, None])[:, 0]
    splitter = RepeatedKFold(n_splits=settings.folds, n_repeats=repeats, random_state=settings.seed % 2**32)
    for train, test in splitter.split(features):
        centred = features - features[train].mean(axis=0)
        gram = centred[train].T @ centred[train]
        penalty = (SHRINKAGE * gram.trace() / len(train) + 1e-12) * np.eye(len(gram))
        folds.append((train, test, centred[test], np.linalg.solve(gram + penalty, centred[train].T)))

    def correlations(traits: FloatArray) -> FloatArray:
        """Of each column of ``traits`` [person, shuffle] with its predictions."""
        sums = np.zeros((3, traits.shape[1]))
        for train, test, rows, solution in folds:
            true, guess = (
                each - each.mean(axis=0) for each in (traits[test], rows @ (solution @ traits[train]))
            )
            sums += np.sum([true * guess, true**2, guess**2], axis=1)
        return np.asarray(sums[0] / np.sqrt(sums[1] * sums[2]).clip(1e-12))

    def shuffled(orders: IntArray) -> FloatArray:
        places = np.argsort(np.argsort(strata, kind="stable"))
        return correlations(partial(left[np.argsort(strata * people + orders)[:, places]].T))

    predicted, errors = np.zeros(people), 0.0
    for train, test, rows, solution in folds:
        guess = left[train].mean() + rows @ (solution @ left[train])
        predicted[test] += guess / repeats
        errors += ((guess - left[test]) ** 2).sum() / repeats
    observed = correlations(left[:, None])[0]
    p_value = permutation_test(
        shuffled, np.arange(people), observed, settings, (people * repeats, 2), "the trait"
    )[0]
    return {
        "correlation": observed,
        "r_squared": 1 - errors / max(left @ left, 1e-12),
        "p_value": p_value,
    }, predicted
