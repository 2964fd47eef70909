"""The report of ``validate planning``: rewards against the truth, and above all transfer."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from revealed.experiments.planning.prediction import SHORT_SIGHTED
from revealed.experiments.planning.recovery import UNCHANGED, PlanningValidation
from revealed.experiments.planning.settings import MAXIMISERS
from revealed.report.page import Panel, Report
from revealed.report.planning.figures import plot_planning_recovery
from revealed.report.planning.fit import discount_sentence, fit_cautions, fit_parts
from revealed.report.populations import population_finding
from revealed.report.tables import Table

_DEFINITIONS = (
    "RMSE and correlation compare each person's coefficients with the true ones. Distance ignores shaping and "
    "scale: 0 is the same reward, about 0.71 an unrelated one. Regret: the true return lost by planning on the "
    "estimate, from 0 (none) to 1 (as random moves). Transfer: the summed error in visits after the change, over "
    "their true total. Return after: the share of the optimal return that the plan earns after the change."
)


def recovery_report(validation: PlanningValidation, settings: Mapping[str, Any]) -> Report:
    fit, table = validation.fit, validation.table
    transfer, rmse = table["transfer"], table["rmse"]
    finding = (
        f"The {fit.method} fit foresees visits under changed moves with an error of {transfer[fit.method]:.3f}, "
        f"against {transfer[UNCHANGED]:.3f} if nothing changes and {transfer[SHORT_SIGHTED]:.3f} with no look-ahead."
    )
    support = [f"{discount_sentence(fit)} The truth is {validation.true_discount:.3g}."]
    if np.isfinite(rmse[fit.method]):
        support.append(
            f"The rewards' RMSE is {rmse[fit.method]:.3f}, against {rmse[SHORT_SIGHTED]:.3f} with no look-ahead."
        )
    if validation.cohort.people.agent in MAXIMISERS:
        support.append(
            "These agents' rewards have no scale, so each estimate is first given the truth's size."
        )
    if np.isfinite(validation.coverage):
        support.append(f"The 90% intervals hold {validation.coverage:.0%} of people's true rewards.")
    support.append(population_finding(fit))
    cautions = fit_cautions(fit)
    if transfer.drop(fit.method).min() <= transfer[fit.method]:
        cautions.append(
            f"On this cohort a baseline forecasts as well or better: {transfer.drop(fit.method).idxmin()}."
        )
    panels, tables = fit_parts(fit)
    caption = (
        "A point is one person's reward for one term, or one state's visits. Perfect recovery is on the line."
    )
    scores = table.rename(
        columns=lambda name: "RMSE" if name == "rmse" else name.replace("_", " ")
    ).reset_index()
    return Report(
        title="Recovering what planners are after",
        finding=finding,
        support=" ".join(support).strip(),
        cautions=cautions,
        panels=[Panel("Recovery and transfer", plot_planning_recovery(validation), caption), *panels],
        tables=[Table("Scores", scores, _DEFINITIONS), *tables],
        settings={"cohort": validation.cohort.log.describe(), "moves": fit.task.describe(), **settings},
    )
