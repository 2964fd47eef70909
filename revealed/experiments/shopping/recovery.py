"""``revealed validate shopping``: simulate, recover, and score against the truth beside baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.experiments.correlation import column_correlations
from revealed.experiments.shopping import metrics
from revealed.experiments.shopping.floor import bayes_floor
from revealed.experiments.shopping.settings import (
    ScoreSettings,
)
from revealed.experiments.shopping.term_recovery import paired_terms, term_scores
from revealed.experiments.validation import Validation
from revealed.irl.shopping.baselines import uniform_guess, visit_shares
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.fit import ShoppingFit, per_person

FLOOR, SHARES, UNIFORM = "Bayes floor", "visit shares", "uniform guess"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShoppingValidation(Validation):
    """Its ``table`` has ``l1``, ``correlation``, ``rank_agreement`` and, under satiation, ``regret``."""

    suffixes: ClassVar[Mapping[str, str]] = {FLOOR: "floor", SHARES: "shares", UNIFORM: "uniform"}

    estimates: dict[str, pd.DataFrame]
    """The weights [person, page] of the fit and of each reference, in the truth's order."""
    correlations: pd.DataFrame
    """The correlation across people, indexed [page, estimate]."""
    terms: pd.DataFrame | None
    """Under the browsing reward, the site's fitted terms beside the true ones."""

    @property
    def optimality(self) -> float:
        """The cohort's total reward, from 0 for random clicks to 1 for optimal ones."""
        return self.extras["optimality"]


def measure(cohort: ShoppingCohort, fit: ShoppingFit, settings: ScoreSettings) -> ShoppingValidation:
    """Score a fit against the truth, beside baselines. People and pages are matched by name."""
    if set(fit.weights.index) != set(cohort.weights.index) or not set(fit.weights) <= set(cohort.weights):
        raise ValueError("This fit is not of this cohort: their people or pages differ.")

    def aligned(table: pd.DataFrame) -> pd.DataFrame:
        return table.reindex(index=cohort.weights.index, columns=cohort.weights.columns, fill_value=0.0)

    truth = cohort.weights.to_numpy()
    estimates = {
        fit.method: aligned(fit.weights),
        SHARES: visit_shares(cohort.log),
        UNIFORM: uniform_guess(cohort.log),
    }
    if settings.floor and (best := bayes_floor(cohort, settings.seed)) is not None:
        estimates[FLOOR] = per_person(cohort.log, best)
    rows, correlations = {}, {}
    for name, weights in estimates.items():
        estimate = weights.to_numpy()
        correlations[name] = column_correlations(truth, estimate)
        rows[name] = {
            "l1": metrics.l1_errors(truth, estimate).mean(),
            "correlation": correlations[name].mean(),
            "rank_agreement": metrics.rank_agreements(truth, estimate).mean(),
        }
        if not cohort.site:
            rows[name]["regret"] = metrics.regret(cohort.task, truth, estimate, settings.seed)
    extras = {"coverage": metrics.coverage(cohort.weights, fit), "optimality": metrics.optimality(cohort)}
    terms = paired_terms(cohort.site, fit) if cohort.site and isinstance(fit, BrowsingFit) else None
    if terms is not None:
        extras |= {"_".join(key): value for key, value in term_scores(terms).stack().items()}
    if "minority" in cohort.people:
        extras |= metrics.minority_scores(cohort, fit)
    return ShoppingValidation(
        cohort=cohort,
        fit=fit,
        table=pd.DataFrame(rows).T.rename_axis("estimate"),
        extras=extras,
        estimates=estimates,
        correlations=pd.DataFrame(correlations, index=cohort.weights.columns),
        terms=terms,
    )
