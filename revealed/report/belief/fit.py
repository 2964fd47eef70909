"""The report of ``fit belief``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from revealed.agents.belief.latent import BeliefModel
from revealed.experiments.belief.prediction import BeliefPredictions
from revealed.irl.belief.alignment import kernel_distance
from revealed.irl.belief.conditional import TIE
from revealed.irl.belief.fit import BeliefFit
from revealed.irl.belief.information import CONFOUNDED
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.pooled import ParameterFit
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials
from revealed.logs.events import counted
from revealed.report.belief import figures
from revealed.report.page import Panel, Report
from revealed.report.tables import Table

MATRIX_NOTE = f"Each row sums to 1. At most {figures.MOST_ACTIONS} actions are drawn; belief.json has all."
_PHRASES = {
    "p_high": ("the better arm is believed to pay", ".0%"),
    "p_low": ("the worse arm is believed to pay", ".0%"),
    "switch_rate": ("the believed switch rate is", ".1%"),
    "accuracy": ("the believed accuracy of listening is", ".0%"),
    "rationality": ("rationality is", ".2f"),
    "stickiness": ("stickiness is", ".2f"),
}
_LOSS = "loss (nats per trial)"


def fit_report(fit: BeliefFit, predictions: BeliefPredictions | None, settings: Mapping[str, Any]) -> Report:
    tables: list[Table] = []
    if isinstance(fit, ParameterFit):
        finding = _pooled_finding(fit)
        caption = "Medians and 90% intervals. A grey interval with no point is not identified."
        panel = Panel("Each person's parameters", figures.plot_parameters(fit), caption)
    else:
        assert isinstance(fit, TabularFit)
        finding, tables = _tabular_finding(fit)
        caption = f"Crossed entries are hidden because the data do not identify them. {MATRIX_NOTE}"
        panel = Panel("Beliefs beside the world", figures.plot_matrices(fit), caption)
    tables += method_tables(fit)
    if predictions and np.isfinite(ours := predictions.losses[fit.method]):
        rival = predictions.losses.drop(fit.method).min()
        finding += (
            f" On the test log it loses {ours:.3f} nats per trial, against {rival:.3f} for the best baseline."
        )
        note = (
            "Missed trials are not scored. Last trial: action frequencies after each action and observation."
        )
        tables.insert(1, Table("The test log", _loss_table(predictions.losses.to_dict()), note))
    return Report(
        title="What these people believe",
        finding=finding,
        cautions=fit_cautions(fit),
        panels=[panel, *belief_panels(fit)],
        tables=tables,
        settings={
            "log": fit.log.describe(),
            **fit.log.source,
            **settings,
            **({"method": fit.method, "per_person": None} if isinstance(fit, ParameterFit) else {}),
            "stopped because": fit.stop_reason,
        },
    )


def fit_cautions(fit: BeliefFit) -> list[str]:
    cautions = []
    if fit.converged is False:
        cautions.append(f"The fit did not converge: {fit.stop_reason}. Raise --max-iterations.")
    if fit.method == "em":
        cautions.append(
            "EM is the paper's baseline. It does not approach the true beliefs, however much data it has."
        )
    if isinstance(fit, TabularFit):
        if fit.details.get("starts_agree") is False:
            start = fit.details["start"]
            verdict = (
                "cannot choose between them" if fit.details["starts_tied"] else f"favour the {start} start"
            )
            cautions.append(
                f"The two starts end {fit.details['distance_between_starts']:.2f} apart, and held-out trials "
                f"{verdict}. The estimate leans on the {start} start."
            )
        known, flat = fit.information.parameters["identified"], fit.information.free - fit.information.rank
        if not known.all():
            cautions.append(
                f"The data identify {known.sum():,} of {len(known):,} entries; belief.json marks them."
                + (
                    f" The likelihood is flat in {flat:,} of {fit.information.free:,} directions."
                    if flat
                    else ""
                )
            )
    elif isinstance(fit, ParameterFit):
        if len(unknown := fit.parameters.query("not identified")):
            counts = ", ".join(
                f"{name} for {count:,}" for name, count in unknown["parameter"].value_counts().items()
            )
            people = counted(len(fit.log.people), "person", "people")
            cautions.append(f"Not identified, among {people}: {counts}. parameters.csv marks them.")
        if blurred := list(fit.population.query("identified and reliability < 0.5")["parameter"]):
            cautions.append(
                f"The log hardly tells people apart in {', '.join(blurred)}: there, each person's estimate comes "
                "mostly from the others."
            )
    return cautions


def belief_panels(fit: BeliefFit, truth: np.ndarray | None = None) -> list[Panel]:
    reading = (
        "given the whole session" if isinstance(fit, TabularFit) else "with one posterior standard deviation"
    )
    information = fit.information
    return [
        Panel(
            "The belief at each step",
            figures.plot_beliefs(fit, truth=truth),
            f"The belief with which each choice was made, {reading}. beliefs.csv has every step of every session.",
        ),
        Panel(
            "What the data can tell",
            figures.plot_information(fit),
            f"The Fisher information has rank {information.rank:,} of {information.free:,}. Directions that are "
            f"not flat, but below the dashed line: {information.weak:,}.",
        ),
    ]


def method_tables(fit: BeliefFit) -> list[Table]:
    """The population of a pooled fit, then what the data cannot tell."""
    tables, information = [], fit.information
    if isinstance(fit, ParameterFit):
        population = fit.population.drop(columns="spread")
        population["estimate"] = population["estimate"].where(population["identified"])
        tables.append(
            Table(
                "The median person",
                population,
                "With 90% intervals. Reliability is the share of the variance between people that the log resolves.",
            )
        )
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


def _pooled_finding(fit: ParameterFit) -> str:
    known = fit.population.query("identified")
    if known.empty:
        return "This log identifies none of the parameters."
    parts = []
    for row in known.itertuples():
        words, form = _PHRASES[row.parameter]
        parts.append(f"{words} {row.estimate:{form}} ({row.lower:{form}} to {row.upper:{form}})")
    return f"For the median person, {'; '.join(parts)}."


def _tabular_finding(fit: TabularFit) -> tuple[str, list[Table]]:
    """Claim a difference from the world only if it predicts held-out trials better than every baseline."""
    visits = Likelihood(fit.task, fit.model).expect(Trials.of(fit.log, fit.task))[1].left
    shared = fit.model.kernel()
    distance = kernel_distance(shared, BeliefModel.of_world(fit.task).kernel(), visits)
    finding, tables = (
        f"The {fit.method} method's update kernel is {distance:.2f} from the world's, on a scale of 0 to 1.",
        [],
    )
    if losses := fit.details.get("held_out_loss"):
        ours = losses[f"{fit.details['start']}_start"]
        guess = min(loss for name, loss in losses.items() if not name.endswith("start"))
        scores = f"{ours:.3f} nats per held-out trial, against {guess:.3f} for the best baseline"
        if (guess - ours) * fit.details["held_out_trials"] > TIE:
            finding = (
                f"How these people update their beliefs differs from the world's rules by {distance:.2f}, on a "
                f"scale of 0 to 1. The fit loses {scores}."
            )
        else:
            finding = f"This log gives no evidence about beliefs: the fit loses {scores}."
        note = "The same held-out trials chose the start and the prior, so the fit's loss is a little optimistic."
        tables.append(Table("Held-out trials", _loss_table(losses), note))
    if fit.people:
        apart = [kernel_distance(model.kernel(), shared, visits) for model in fit.people.values()]
        frame = pd.DataFrame({"person": list(fit.people), "distance from the shared kernel": apart})
        tables.append(
            Table("Each person", frame, "Total variation, from 0 to 1. It includes estimation error.")
        )
    return finding, tables


def _loss_table(losses: Mapping[str, float]) -> pd.DataFrame:
    return pd.DataFrame({"model": [name.replace("_", " ") for name in losses], _LOSS: list(losses.values())})
