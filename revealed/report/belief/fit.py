"""The reports of ``fit belief`` and ``predict``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from revealed.experiments.belief.behaviour import COPIES, REVERSAL
from revealed.experiments.belief.prediction import BeliefPredictions
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.information import CONFOUNDED
from revealed.report.belief import checks, figures, findings
from revealed.report.page import Panel, Report
from revealed.report.populations import population_parts
from revealed.report.tables import Table


def fit_report(
    fit: BeliefFit,
    files: Mapping[str, Any],
    predictions: BeliefPredictions | None,
    settings: Mapping[str, Any],
) -> Report:
    """``files`` are those that the command writes, among them the tables of its checks."""
    own, finding, (grouped, listed) = findings.own_report(fit), findings.finding(fit), population_parts(fit)
    panels, tables = [*grouped, *own.panels(fit)], [models_table(fit), *listed, *method_tables(fit)]
    panels.insert(int(fit.comparison.supports(fit.name)), models_panel(fit))
    caption = (
        f"The fitted people play the log's own schedule {COPIES} times, and bands hold 90% of those copies. A point "
        "outside its band is behaviour that the model misses."
    )
    if not settings.get("schedule") and REVERSAL in set(files["behaviour.csv"]["measure"]):
        caption += " Reversals are inferred from the outcomes; --schedule gives the real ones."
    elif not settings.get("schedule") and fit.rules.task is None:
        caption += " With --schedule, a column of best arms, there are also curves around reversals."
    panels.append(
        Panel("Real against simulated behaviour", checks.plot_behaviour(files["behaviour.csv"]), caption)
    )
    if predictions:
        finding += f" {_test_finding(predictions)}".rstrip()
        tables.insert(1, _test_table(predictions))
    return Report(
        title="How these people learn and choose",
        finding=finding,
        support=findings.support(fit),
        cautions=findings.cautions(fit),
        panels=[*panels, *belief_panels(fit)],
        tables=[*tables, *design_tables(files)],
        settings={
            "log": fit.log.describe(),
            **fit.log.source,
            **settings,
            **({"per_person": None} if fit.posterior else {}),
            "model": fit.name,
            "method": fit.method,
            "stopped because": fit.stop_reason,
        },
    )


def prediction_report(fit: BeliefFit, predictions: BeliefPredictions, settings: Mapping[str, Any]) -> Report:
    return Report(
        title=f"A new log, predicted by the saved fit of {fit.name}",
        finding=_test_finding(predictions)
        or "Every trial of the log was missed, so there is nothing to score.",
        tables=[_test_table(predictions)],
        settings=settings,
    )


def models_panel(fit: BeliefFit) -> Panel:
    caption = (
        "The fitted model is orange, and baselines are grey. Bars are two standard errors of the paired gap."
    )
    return Panel("The model against its rivals", checks.plot_models(fit), caption)


def models_table(fit: BeliefFit) -> Table:
    note = f"Nats a trial, and the paired gap to the best. Held out: {fit.comparison.held_out}."
    return Table("Models", fit.comparison.table.rename(columns={"standard_error": "standard error"}), note)


def design_tables(files: Mapping[str, Any]) -> list[Table]:
    """The recovery of parameters and of models, where the command measured them."""
    tables = [recovery_table(files["recovery.csv"])] if "recovery.csv" in files else []
    if len(files.get("confusion.csv", ())):
        note = (
            "Each row simulates the design from one model's fitted population, and compares the models on it. The "
            "numbers are the shares of people for whom each is best."
        )
        tables.append(Table("Recovery of models", files["confusion.csv"], note))
    return tables


def recovery_table(frame: pd.DataFrame) -> Table:
    note = "For simulated people: coverage of the 90% intervals, correlation with the truth, and mean absolute error."
    return Table("Recovery by parameter", frame.rename(columns={"error_prior": "error with no data"}), note)


def belief_panels(fit: BeliefFit, truth: np.ndarray | None = None) -> list[Panel]:
    information = fit.information
    caption = (
        "What was held as each choice was made, from earlier trials only. beliefs.csv has every session."
    )
    return [
        Panel("The belief at each step", figures.plot_beliefs(fit, truth=truth), caption),
        Panel(
            "What the data can tell",
            figures.plot_information(fit),
            f"The Fisher information has rank {information.rank:,} of {information.free:,}. Directions that are "
            f"not flat, but below the dashed line: {information.weak:,}.",
        ),
    ]


def method_tables(fit: BeliefFit) -> list[Table]:
    """The fit's own tables, then what the data cannot tell."""
    tables, information = findings.own_report(fit).tables(fit), fit.information
    counts = {
        "free parameters": information.free,
        "rank": information.rank,
        "weak directions": information.weak,
    }
    tables.append(Table("Fisher information", pd.DataFrame([counts])))
    if directions := information.directions:
        sums = ["  ".join(f"{weight:+.2f} {name}" for name, weight in each.items()) for each in directions]
        frame = pd.DataFrame({"direction": range(1, len(sums) + 1), "largest weights": sums})
        tables.append(
            Table("Directions that are not identified", frame, "Along these, no prediction changes.")
        )
    if len(information.confounded):
        note = f"The pairs whose estimates correlate most, from {CONFOUNDED} up: a change in one can hide in the other."
        tables.append(Table("Confounded parameters", information.confounded, note))
    return tables


def _test_finding(predictions: BeliefPredictions) -> str:
    ours, baselines = predictions.losses.iloc[0], predictions.losses.iloc[1:]
    if np.isnan(ours):
        return ""
    return (
        f"On the test log the fit loses {ours:.3f} nats a trial, against {baselines.min():.3f} for the best "
        f"baseline ({baselines.idxmin()})."
    )


def _test_table(predictions: BeliefPredictions) -> Table:
    frame = predictions.losses.rename_axis("model").rename("loss (nats a trial)").reset_index()
    note = "Missed trials are not scored. Last trial: action frequencies after each action and observation."
    return Table("The test log", frame, note)
