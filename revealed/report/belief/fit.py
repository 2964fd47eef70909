"""The report of ``fit belief``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from revealed.core.progress import Progress
from revealed.experiments.belief.behaviour import COPIES, REVERSAL, compare_behaviour
from revealed.experiments.belief.design import recover_models, recover_parameters
from revealed.experiments.belief.settings import Questions
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.information import CONFOUNDED
from revealed.report.belief import checks, figures, findings
from revealed.report.page import Panel, Report
from revealed.report.parameters import recovery_table
from revealed.report.tables import Table


def fit_report(fit: BeliefFit, questions: Questions, progress: Progress) -> Report:
    """Check the fit on its log's own schedule, and say what it found."""
    on: dict[str, Any] = {"schedule": questions.schedule, "seed": fit.origin.settings.seed}
    files = {"behaviour.csv": compare_behaviour(fit, **on)}
    if questions.recovery:
        if fit.posterior:
            files["recovery.csv"] = recover_parameters(fit, **on, progress=progress)
        files["confusion.csv"] = recover_models(fit, **on, progress=progress)
    panels = findings.own_report(fit).panels(fit)
    panels.insert(int(fit.comparison.supports(fit.name)), models_panel(fit))
    caption = (
        f"The fitted people play the log's own schedule {COPIES} times, and bands hold 90% of those copies. A point "
        "outside its band is behaviour that the model misses."
    )
    if not questions.schedule and REVERSAL in set(files["behaviour.csv"]["measure"]):
        caption += " Reversals are inferred from the outcomes; --schedule gives the real ones."
    elif not questions.schedule and fit.rules.task is None:
        caption += " With --schedule, a column of best arms, there are also curves around reversals."
    panels.append(
        Panel("Real against simulated behaviour", checks.plot_behaviour(files["behaviour.csv"]), caption)
    )
    return Report(
        title="How these people learn and choose",
        finding=findings.finding(fit),
        support=findings.support(fit),
        cautions=findings.cautions(fit),
        panels=[*panels, *belief_panels(fit)],
        tables=[*method_tables(fit), *design_tables(files)],
        settings={"model": fit.name, **({"per_person": None} if fit.posterior else {})},
        files=files,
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
