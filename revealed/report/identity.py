"""The report of ``identify``: what the estimates from a log give away."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from revealed.experiments.identity.labels import Labels
from revealed.experiments.identity.permutation import ALPHA
from revealed.experiments.identity.prediction import LabelPrediction
from revealed.experiments.identity.traits import TraitPrediction
from revealed.report.identity_figures import (
    MOST_CLASSES,
    plot_page_differences,
    plot_permutations,
    plot_roc,
    plot_scores,
    plot_trait,
)
from revealed.report.page import Panel, Report
from revealed.report.tables import Table

_HEADINGS = {
    "auroc": "AUROC",
    "p_value": "p",
    "p_corrected": "p, corrected",
    "highest": "highest in",
    "explained": "variance explained",
    "in_sample_random": "in sample, random labels",
    "icc": "ICC",
    "icc_lower": "ICC, lower",
    "icc_upper": "ICC, upper",
    "icc_mean": "ICC of a person's mean",
    "icc_shares": "ICC of visit shares",
    "within": "distance within a person",
    "between": "distance between people",
    "matched_chance": "matched by chance",
    "discriminability": "own half beats a stranger's",
    "gap": "sessions apart",
}
_COUNTS = {
    "people_without_label": "Left out for having no label: {:,} of {:,} people.",
    "labels_without_person": "People who have a label but are not in the log: {:,}.",
    "people_whose_label_changes": "People whose label changes, counted under that of most of their sessions: {:,}.",
}


def identity_report(result: LabelPrediction) -> Report:
    """All that ``revealed identify`` writes and prints of its result."""
    labels, held_out, estimates = result.labels, result.held_out, result.task.estimates_name
    cautions = _left_out(labels)
    if 0 < (result.settings.permutations or 0) < 1 / ALPHA:
        cautions.append(f"With fewer than {1 / ALPHA:.0f} shuffles, p cannot fall below {ALPHA}.")
    report = Report(
        title=f"What the {estimates} reveal about “{labels.name}”",
        finding=_finding(result),
        cautions=cautions,
        panels=_panels(result),
        tables=_tables(result),
        settings={
            "people_with_a_label": len(labels.classes),
            "cross-validation": f"{result.settings.folds} folds of whole people × {result.repeats}",
            "shuffles_run": len(held_out.shuffled),
        },
        summary=result.summary(),
        files={
            "scores.csv": result.predictions,
            "woe.csv": result.scorecard.table().rename(columns={"feature": result.pages.index.name}),
        },
    )
    if result.events_used < 1:
        report += Report(
            support=f"The amount of data alone scores {result.amount.auroc:.3f} ({p_text(result.amount.p_value)}). So "
            "that it cannot pass for a difference in behaviour, the classes were first cut down to the same amounts, "
            f"which keeps {result.events_used:.0%} of the events."
        )
    for name in result.discounted:
        report += Report(
            support=f"What comes of unequal {name} was taken out of the {estimates}, but not the baseline."
        )
    return report + fit_account(result.fit, "the log")


def trait_report(result: TraitPrediction) -> Report:
    """The same for a numeric trait."""
    name, scores = f"“{result.labels.name}”", result.scores
    nuisances = " and ".join(["the amount of data", *result.discounted])
    caption = (
        f"Left: each person's value, less what {nuisances} would explain, against its prediction from other people's "
        "estimates. Right: over everybody, with no test. fit --by estimates the slopes."
    )
    note = "R squared is the share of the variance that is predicted, and is below 0 if the mean would do better."
    return Report(
        title=f"What the {result.task.estimates_name} reveal about {name}",
        finding=f"{_claim(result)}: on {len(result.weights):,} people held out, the correlation is "
        f"{scores['correlation']:.2f} ({p_text(result.p_value)}). Raw {result.task.baseline_name} reach "
        f"{scores['correlation_shares']:.2f}.",
        support=f"Both allow for {nuisances}. The amount alone reaches {scores['correlation_amount']:.2f}.",
        cautions=_left_out(result.labels),
        panels=[Panel("The trait against its prediction", plot_trait(result), caption)],
        tables=[headed("On people held out", result.table, note)],
        summary=result.summary(),
        files={"scores.csv": result.predictions},
    ) + fit_account(result.fit, "the log")


def _left_out(labels: Labels) -> list[str]:
    people = len(labels.classes) + labels.counts["people_without_label"]
    return [_COUNTS[name].format(count, people) for name, count in labels.counts.items() if count]


def p_text(p_value: float) -> str:
    return "not tested" if np.isnan(p_value) else f"p = {p_value:.2g}"


def heading(name: str) -> str:
    """Return a column's name in words."""
    return _HEADINGS.get(name, name.replace("_", " "))


def headed(title: str, frame: pd.DataFrame, note: str) -> Table:
    """Return ``frame`` with its index, under headings in words."""
    return Table(title, frame.reset_index().rename(columns=heading), note)


def fit_account(fit: Mapping[str, Any], name: str) -> Report:
    """Say how the fit of ``name`` ended, and what it chose for itself."""
    failed = [f"The fit of {name} did not converge: {fit['stop_reason']}."] * (fit["converged"] is False)
    chosen = {f"{option}_fitted": value for option, value in fit["settled"].items() if value}
    return Report(cautions=[*failed, *fit["notes"]], settings={"fit_stopped": fit["stop_reason"], **chosen})


def _claim(result: LabelPrediction | TraitPrediction) -> str:
    name, estimates = f"“{result.labels.name}”", result.task.estimates_name
    if np.isnan(result.p_value):
        return f"Predicting {name} from {estimates}"
    if result.p_value < ALPHA:
        return f"{estimates.capitalize()} predict {name} better than chance"
    return f"There is no clear sign that {estimates} predict {name}"


def _finding(result: LabelPrediction) -> str:
    held_out, scores, estimates = result.held_out, result.scores, result.task.estimates_name
    verdict = "do better" if scores["gain"] > 0 else "do worse"
    if (
        scores["gain_lower"] <= 0 <= scores["gain_upper"]
        or min(result.p_value, result.shares.p_value) >= ALPHA
    ):
        verdict = "make no clear difference"
    return (
        f"{_claim(result)}: on {len(result.labels.classes):,} people held out, the AUROC is {result.auroc:.3f} "
        f"(95% interval {held_out.lower:.3f} to {held_out.upper:.3f}; {p_text(result.p_value)}). "
        f"Raw {result.task.baseline_name} score {result.shares.auroc:.3f}, so the {estimates} {verdict} "
        f"({scores['gain']:+z.3f} ± {scores['gain_upper'] - scores['gain']:.3f})."
    )


def _panels(result: LabelPrediction) -> list[Panel]:
    columns = f"{result.pages.index.name}s"
    panels = [
        Panel(
            "Scores by group",
            plot_scores(result),
            "Each score comes from models that never saw that person's label. The less the groups overlap, the more "
            f"the estimates reveal. At most the {MOST_CLASSES} largest classes are drawn.",
        ),
        Panel(
            "ROC curves",
            plot_roc(result),
            "What each threshold on the scores above would give, with the held-out AUROC in the legend. The dashed "
            "line is what counting would reveal, with no model.",
        ),
        Panel(
            f"Which {columns} differ",
            plot_page_differences(result),
            f"A star marks a difference that holds after correcting for the number of {columns}."
            + " A person's weights sum to 1, so more weight on one page is less on the others."
            * result.task.compositional,
        ),
    ]
    if len(result.held_out.shuffled):
        caption = "Labels are shuffled between people, and the whole cross-validation is run again each time."
        panels.insert(2, Panel("Against shuffled labels", plot_permutations(result), caption))
    return panels


def _tables(result: LabelPrediction) -> list[Table]:
    """The second is the paper's Table 4.1."""
    of_shares = result.shares.by_class[["auroc", "accuracy"]].rename(columns=heading)
    return [
        headed(
            "On people held out",
            result.table.drop(columns="balanced_accuracy").assign(majority=result.majority),
            "Lower and upper bound the AUROC's 95% interval; with three or more classes it is their mean, each against "
            "the rest. Majority is the accuracy of always guessing the largest class. The amount of data is each "
            "person's numbers of sessions and events, in the whole log.",
        ),
        headed(
            "Each class against the rest",
            result.held_out.by_class.join(of_shares.add_suffix(f", {result.task.baseline_name}")),
            "All on people held out.",
        ),
        headed(
            "Differences between the groups",
            result.pages,
            "Permutation tests of the groups' means, with Westfall and Young's correction. Estimates trade off, so a "
            "difference in one can show in another: trust most those whose shares differ too, if there are any. "
            "fit --by estimates the effects.",
        ),
        headed(
            "Why not to quote an in-sample AUROC",
            result.optimism,
            "A model scored on its own training data looks good even when the labels are random. woe.csv has the "
            "weights of evidence, fitted to everybody.",
        ),
        Table(
            "The cascade, fitted to everybody",
            result.scorecard.thresholds(),
            "The prediction is the first class whose score passes its threshold. Each fold learned its own.",
        ),
    ]
