"""Identity on a simulated cohort, beside visit shares, the paper's procedure and the true weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.agents.shopping.simulation import draw_cohort
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.options import takes
from revealed.core.progress import Progress, silent
from revealed.experiments.identity.amounts import equal_amounts
from revealed.experiments.identity.classifiers import fitted, make_classifier
from revealed.experiments.identity.crossvalidation import CrossValidation, HeldOut
from revealed.experiments.identity.estimates import fit_units
from revealed.experiments.identity.evidence import WeightsOfEvidence
from revealed.experiments.identity.permutation import ALPHA, shuffles
from revealed.experiments.identity.settings import (
    EstimateSettings,
    ValidationSettings,
)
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

_PAPER_CASCADES: dict[str, bool | tuple[str, ...]] = {
    "gender": True,
    "major": ("engineering", "commerce", "arts"),
}
_PREFIXES = {"gender": "", "major": "major_"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IdentityValidation:
    """How well a cohort's labels were predicted, beside the references."""

    cohort: ShoppingCohort
    held_out: dict[str, HeldOut]
    """The result for gender, and for major."""
    table: pd.DataFrame
    """Indexed [score, reference]; docs/identity.md, "Simulated cohorts", names them. Ours is ``held_out``."""
    fit: dict[str, Any]
    """The reward fit's summary, with why it stopped."""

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
    permutations, folds, seed, progress = (
        settings.permutations,
        settings.folds,
        settings.seed,
        settings.progress,
    )
    model = make_classifier(settings, seed)
    cohort = draw_cohort(settings)
    log = cohort.log
    grid = fit_grid(log, cohort.task, granularity=settings.granularity, seed=seed, progress=progress)

    results, rows, recovered = {}, {}, {}
    for label, prefix in _PREFIXES.items():
        keep = equal_amounts(log, cohort.people[label].cat.codes.to_numpy(), seed)
        if (key := keep.tobytes()) not in recovered:
            recovered[key] = _recover(cohort, keep, settings, seed, progress)
        person, weights, references, _ = recovered[key]
        validation = CrossValidation(model, cohort.people[label], person, folds, seed)
        ours = results[label] = validation.evaluate(weights, permutations, f"Testing {label}", progress)
        scorecard = WeightsOfEvidence("paper", cascade=_PAPER_CASCADES[label])
        paper = CrossValidation(scorecard, cohort.people[label], log.session_person, folds, seed)
        areas, accuracies = _paper_figures(paper, grid.search.medoids, seed)
        areas = (
            {"held_out": ours.by_class["auroc"].to_numpy()}
            | {name: validation.aurocs(features) for name, features in references.items()}
            | areas
        )
        rows[f"{prefix}auroc"] = {name: values.mean() for name, values in areas.items()}
        majority = np.bincount(validation.codes).max() / len(log.people)
        rows[f"{prefix}accuracy"] = {"held_out": ours.accuracy, "majority": majority} | accuracies
        shares = validation.test(references["shares"], areas["shares"].mean(), permutations, "", silent)
        p_values = {"held_out": ours.p_value, "shares": shares.p_value}
        rows[f"{prefix}p_value"] = p_values
        rows[f"{prefix}significant"] = {
            name: np.nan if np.isnan(p) else p < ALPHA for name, p in p_values.items()
        }
        for place, name in enumerate(validation.classes if label == "major" else ()):
            rows[f"{name}_auroc"] = {reference: values[place] for reference, values in areas.items()}
    table = pd.DataFrame(rows, dtype=float).T.assign(published=pd.Series(PUBLISHED))
    return IdentityValidation(
        cohort=cohort, held_out=results, table=table, fit=next(iter(recovered.values())).fit
    )


class _Recovered(NamedTuple):
    person: IntArray
    """Whose each row is."""
    weights: FloatArray
    references: dict[str, FloatArray]
    fit: dict[str, Any]


def _recover(
    cohort: ShoppingCohort, keep: BoolArray, settings: ValidationSettings, seed: int, progress: Progress
) -> _Recovered:
    """Estimate weights from the events in ``keep``, for each person or session."""
    log, by_session = cohort.log.select(keep), settings.unit == "session"
    person = log.session_person if by_session else np.arange(len(log.people))
    unit = np.arange(len(person)) if by_session else log.session_person
    found = fit_units(log, unit, settings.fit_settings().as_settings(EstimateSettings), seed, progress)
    grid = fit_grid(log, cohort.task, granularity=settings.granularity, seed=seed)
    true = cohort.session_weights[keep[cohort.log.offsets[:-1]]] if by_session else cohort.weights.to_numpy()
    references = {
        "shares": found.baseline.to_numpy(),
        "search": grid.search.medoids if by_session else grid.weights.to_numpy(),
        "ceiling": true,
    }
    return _Recovered(person, found.values.to_numpy(), references, found.fit)


def _paper_figures(
    paper: CrossValidation, medoids: FloatArray, seed: int
) -> tuple[dict[str, FloatArray], dict[str, float]]:
    """Return the AUROCs and accuracies of the paper's procedure: held out, in sample, and so on random labels."""

    def accuracy_in_sample(codes: IntArray) -> float:
        names = paper.classes[codes[paper.person]]
        return float(fitted(paper.classifier, medoids, names).score(medoids, names, paper.weight))

    held_out = paper.evaluate(medoids, 0)
    orders = shuffles(len(paper.codes), 10, np.random.default_rng([seed, 2]))
    names = "paper", "in_sample", "in_sample_random"
    areas = held_out.by_class["auroc"].to_numpy(), *paper.in_sample(medoids)
    random = float(np.mean([accuracy_in_sample(codes) for codes in paper.codes[orders]]))
    accuracies = held_out.accuracy, accuracy_in_sample(paper.codes), random
    return dict(zip(names, areas, strict=True)), dict(zip(names, accuracies, strict=True))
