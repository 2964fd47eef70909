"""Identity on a simulated cohort, beside visit shares, the paper's procedure and the true weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.options import takes
from revealed.core.registry import find_task
from revealed.experiments.identity.amounts import equal_amounts
from revealed.experiments.identity.classifiers import fitted, make_classifier
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.estimates import fit_units
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.permutation import ALPHA, shuffles
from revealed.experiments.identity.prediction import units
from revealed.experiments.identity.settings import ValidationSettings
from revealed.irl.fit import Origin
from revealed.irl.shopping.grid.fit import fit_grid

PUBLISHED = {
    "auroc": 0.745,
    "accuracy": 0.676,
    "major_auroc": (0.718 + 0.716 + 0.810) / 3,
    "major_accuracy": 0.662,
    "arts_auroc": 0.718,
    "engineering_auroc": 0.716,
    "commerce_auroc": 0.810,
}
"""Table 4.1 of Hayes, Bao, Beling and Horowitz, from real people. It gives no mean AUROC for major."""

_LABELS: dict[str, Any] = {"gender": ("", True), "major": ("major_", ("engineering", "commerce", "arts"))}
"""The prefix of each one's scores, and the paper's cascade."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IdentityValidation:
    """How well a cohort's labels were predicted, beside the references."""

    cohort: ShoppingCohort
    table: pd.DataFrame
    """Indexed [score, reference]; docs/identity.md, "Simulated cohorts", names them. Ours is ``held_out``."""

    def __repr__(self) -> str:
        return str(self.table.round(3).to_string(na_rep=""))

    @property
    def scores(self) -> dict[str, float]:
        """The table, flat: ``auroc`` is ours for gender, and ``major_auroc_shares`` is visit shares' for major."""
        return {
            f"{score}_{reference}".removesuffix("_held_out"): float(value)
            for (score, reference), value in self.table.stack().dropna().items()
        }


@takes(ValidationSettings)
def validate_identity(**options: Any) -> IdentityValidation:
    """Simulate a cohort of shoppers, and predict their genders and majors as ``identify`` would."""
    settings = ValidationSettings(**options)
    classifier, seed = make_classifier(settings), settings.seed
    cohort = find_task("shopping").draw_cohort(settings)
    log = cohort.log
    medoids = fit_grid(log, cohort.task, granularity=settings.granularity, seed=seed).search.medoids

    rows, recovered = {}, {}
    for label, (prefix, cascade) in _LABELS.items():
        classes = cohort.people[label]
        keep = equal_amounts(log, classes.cat.codes.to_numpy(), seed)
        if (key := keep.tobytes()) not in recovered:
            recovered[key] = _recover(cohort, keep, settings)
        person, weights, references = recovered[key]

        validation = CrossValidation(classifier, classes, person, settings)
        ours = validation.evaluate(weights, label)
        scorecard = WeightsOfEvidence("paper", cascade=cascade)
        paper = CrossValidation(scorecard, classes, log.session_person, replace(settings, permutations=0))
        theirs = paper.evaluate(medoids)
        in_sample, at_random = paper.in_sample(medoids)
        areas = {
            "held_out": ours.by_class["auroc"].to_numpy(),
            **{name: validation.aurocs(features) for name, features in references.items()},
            "paper": theirs.by_class["auroc"].to_numpy(),
            "in_sample": in_sample,
            "in_sample_random": at_random,
        }
        shuffled = paper.codes[shuffles(len(classes), 10, np.random.default_rng([seed, 2]))]
        of_shares, _ = validation.test(
            references["shares"], areas["shares"].mean(), f"{label}, by visit shares"
        )
        p_values = pd.Series({"held_out": ours.p_value, "shares": of_shares})

        rows[f"{prefix}auroc"] = {name: values.mean() for name, values in areas.items()}
        rows[f"{prefix}accuracy"] = {
            "held_out": ours.accuracy,
            "majority": classes.value_counts(normalize=True).max(),
            "paper": theirs.accuracy,
            "in_sample": _training_accuracy(paper, medoids, paper.codes),
            "in_sample_random": np.mean([_training_accuracy(paper, medoids, codes) for codes in shuffled]),
        }
        rows[f"{prefix}p_value"] = dict(p_values)
        rows[f"{prefix}significant"] = dict(p_values.dropna() < ALPHA)
        if prefix:
            rows |= pd.DataFrame(areas, [f"{name}_auroc" for name in validation.classes]).to_dict("index")
    table = pd.DataFrame(rows, dtype=float).T.assign(published=pd.Series(PUBLISHED))
    return IdentityValidation(cohort=cohort, table=table)


def _recover(
    cohort: ShoppingCohort, keep: BoolArray, settings: ValidationSettings
) -> tuple[IntArray, FloatArray, dict[str, FloatArray]]:
    """Estimate weights from the events in ``keep``, for each person or session.

    Returns whose each row is [row], the weights [row, page], and by name the references in the same shape.
    """
    task, estimator = find_task("shopping"), settings.fit_settings()
    log, world = task.load(cohort.log.select(keep), estimator, None)
    unit, person = units(log, settings)
    weights, shares, _ = fit_units(Origin(log, world, estimator, task), unit, brief=True)
    grid = fit_grid(log, cohort.task, granularity=settings.granularity, seed=settings.seed)
    if settings.unit == "session":
        search, truth = grid.search.medoids, cohort.session_weights[keep[cohort.log.offsets[:-1]]]
    else:
        search, truth = grid.weights.to_numpy(), cohort.weights.to_numpy()
    return person, weights.to_numpy(), {"shares": shares.to_numpy(), "search": search, "ceiling": truth}


def _training_accuracy(paper: CrossValidation, medoids: FloatArray, codes: IntArray) -> float:
    names = paper.classes[codes[paper.person]]
    return float(fitted(paper.classifier, medoids, names).score(medoids, names, paper.weight))
