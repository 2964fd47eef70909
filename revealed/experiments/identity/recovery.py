"""Identity on a simulated cohort, beside visit shares, the paper's procedure and the true weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.options import takes
from revealed.core.registry import find_task
from revealed.experiments.identity.amounts import equal_amounts
from revealed.experiments.identity.classifiers import make_classifier
from revealed.experiments.identity.crossvalidation import CrossValidation
from revealed.experiments.identity.estimates import fit_units, load
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.permutation import ALPHA
from revealed.experiments.identity.prediction import units
from revealed.experiments.identity.settings import ValidationSettings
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
    cohort = find_task("shopping").cohort(settings)
    log = cohort.log
    medoids = fit_grid(log, cohort.task, granularity=settings.granularity, seed=seed).search.medoids

    rows, recovered = {}, {}
    for label, (prefix, cascade) in _LABELS.items():
        classes = cohort.people[label]
        keep = equal_amounts(log, classes.cat.codes.to_numpy(), seed)
        if (key := keep.tobytes()) not in recovered:
            recovered[key] = _recover(cohort, keep, settings)
        person, features = recovered[key]
        ours = CrossValidation(classifier, classes, person, settings)
        paper = CrossValidation(
            WeightsOfEvidence("paper", cascade=cascade), classes, log.session_person, settings
        )
        areas = pd.DataFrame({name: ours.aurocs(each) for name, each in features.items()})
        areas = areas.assign(paper=paper.aurocs(medoids), **paper.in_sample(medoids))
        p_values = {
            name: ours.test(features[name], areas[name].mean(), label)[0] for name in ("held_out", "shares")
        }
        in_sample, *at_random = (
            paper.fitted(medoids, codes).score(medoids, paper.classes[codes], paper.weight)
            for codes in paper.true_and_shuffled()[:, paper.person]
        )
        rows[f"{prefix}auroc"] = areas.mean()
        rows[f"{prefix}accuracy"] = {
            "held_out": ours.accuracy(features["held_out"]),
            "majority": ours.sizes.max() / len(classes),
            "paper": paper.accuracy(medoids),
            "in_sample": in_sample,
            "in_sample_random": np.mean(at_random),
        }
        rows[f"{prefix}p_value"] = p_values
        rows[f"{prefix}significant"] = pd.Series(p_values).dropna() < ALPHA
        if prefix:
            rows |= areas.set_axis(ours.classes).add_suffix("_auroc", axis=0).to_dict("index")
    table = pd.DataFrame(map(dict, rows.values()), rows, dtype=float).assign(published=pd.Series(PUBLISHED))
    return IdentityValidation(cohort=cohort, table=table)


def _recover(
    cohort: ShoppingCohort, keep: BoolArray, settings: ValidationSettings
) -> tuple[IntArray, dict[str, FloatArray]]:
    """Estimate weights from the events in ``keep``, for each person or session.

    Returns whose each row is [row], and by name our weights and the references, each [row, page].
    """
    origin = load(cohort.log.select(keep), settings)
    unit, person = units(origin.log, settings)
    weights, shares, _ = fit_units(origin, unit, brief=True)
    grid = fit_grid(origin.log, cohort.task, granularity=settings.granularity, seed=settings.seed)
    search, truth = grid.weights, cohort.weights
    if settings.unit == "session":
        search, truth = grid.search.medoids, cohort.session_weights[keep[cohort.log.offsets[:-1]]]
    features = {"held_out": weights, "shares": shares, "search": search, "ceiling": truth}
    return person, {name: np.asarray(each) for name, each in features.items()}
