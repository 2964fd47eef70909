"""``revealed validate shopping``: simulate, recover, and score against the truth beside baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from revealed.agents.shopping.cohort import ShoppingCohort
from revealed.experiments.shopping import metrics
from revealed.experiments.shopping.floor import bayes_floor
from revealed.experiments.shopping.settings import ScoreSettings
from revealed.experiments.shopping.term_recovery import intent_scores, paired_terms, term_scores
from revealed.experiments.validation import Validation, parameter_scores
from revealed.irl.shopping.baselines import SHARES, UNIFORM, trivial_estimates
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.fit import ShoppingFit, per_person

FLOOR = "Bayes floor"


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

    truth = cohort.weights
    estimates = {fit.method: fit.weights.reindex_like(truth).fillna(0.0), **trivial_estimates(cohort.log)}
    if settings.floor and (best := bayes_floor(cohort, settings.seed)) is not None:
        estimates[FLOOR] = per_person(cohort.log, best)
    correlations, rows = metrics.page_correlations(truth, estimates), {}
    for name, estimate in estimates.items():
        rows[name] = {
            "l1": metrics.l1_errors(truth, estimate).mean(),
            "correlation": correlations[name].mean(),
            "rank_agreement": metrics.rank_agreements(truth, estimate).mean(),
        }
        if not cohort.site:
            rows[name]["regret"] = metrics.regret(
                cohort.task, truth.to_numpy(), estimate.to_numpy(), settings.seed
            )
    extras = {"coverage": metrics.coverage(truth, fit), "optimality": metrics.optimality(cohort)}
    terms = by_parameter = None
    if cohort.site and isinstance(fit, BrowsingFit):
        terms = paired_terms(cohort.site, fit)
        extras |= {"_".join(key): value for key, value in term_scores(terms, fit.interval).stack().items()}
        extras |= intent_scores(cohort, cohort.site, fit)
    if "minority" in cohort.people:
        extras |= metrics.minority_scores(cohort, fit, estimates[fit.method])
    own = [each.name for each in fit.shopper.parameters if each.name in cohort.people]
    if own and fit.posterior:
        by_parameter = parameter_scores(
            cohort.people.loc[fit.people_ids, own], fit.posterior, fit.posterior.model
        )
    return ShoppingValidation(
        cohort=cohort,
        fit=fit,
        table=pd.DataFrame(rows).T.rename_axis("estimate"),
        extras=extras,
        by_parameter=by_parameter,
        estimates=estimates,
        correlations=correlations,
        terms=terms,
    )
