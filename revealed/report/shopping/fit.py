"""The report of ``fit shopping``: what the people in a log want."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.shopping.assessment import ShoppingAssessment
from revealed.experiments.shopping.prediction import ShoppingPredictions
from revealed.experiments.shopping.twin_checks import FIT, MEAN
from revealed.irl.shopping.baselines import visit_shares
from revealed.irl.shopping.bayes import PooledFit
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.fit import ShoppingFit
from revealed.irl.shopping.grid.fit import GridFit
from revealed.irl.shopping.grid.search import EXACT_MEDOID_LIMIT
from revealed.report.page import Panel, Report
from revealed.report.shopping.browsing import term_panels, term_tables
from revealed.report.shopping.held_out import loss_cautions, loss_sentence, loss_table, prediction_cautions
from revealed.report.shopping.pooling import pooling_cautions, pooling_panels, pooling_tables
from revealed.report.shopping.twin import recovery_sentence, twin_panel, twin_tables, what_if_table
from revealed.report.style import BLUE, ORANGE, new_figure, plain
from revealed.report.tables import Table

_MOST_PAGES = 25


def weight_table(fit: ShoppingFit) -> pd.DataFrame:
    """Each page's weight across people, beside its visit share, heaviest first."""
    low, high = np.quantile(fit.weights, [0.1, 0.9], axis=0)
    table = {
        "mean weight": fit.weights.mean(),
        "10%": low,
        "90%": high,
        "visit share": visit_shares(fit.checked_origin().log).mean(),
    }
    return pd.DataFrame(table, index=fit.weights.columns).sort_values("mean weight", ascending=False)


def plot_weights(fit: ShoppingFit) -> Figure:
    """The heaviest pages' weights across people, beside their visit shares."""
    return _draw_weights(weight_table(fit))


def _draw_weights(weights: pd.DataFrame) -> Figure:
    table = weights.head(_MOST_PAGES)
    rows = np.arange(len(table))
    with new_figure(9, 1.3 + 0.24 * len(table)) as figure:
        axes = figure.subplots()
        axes.hlines(
            rows,
            table["10%"],
            table["90%"],
            color=BLUE,
            alpha=0.35,
            linewidth=5,
            label="middle 80% of people",
        )
        axes.plot(table["mean weight"], rows, "o", color=BLUE, label="mean weight")
        axes.plot(table["visit share"], rows, "x", color=ORANGE, label="mean visit share")
        axes.set_yticks(rows, map(plain, table.index))
        axes.set(xlabel="Share of a person's total", ylabel="Page type", ylim=(len(table) - 0.4, -0.6))
        axes.set_xlim(left=0)
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def fit_cautions(fit: ShoppingFit) -> list[str]:
    """What a reader must know before using the weights."""
    cautions = []
    if fit.converged is False:
        cautions.append(f"The fit did not converge: {fit.stop_reason}.")
    if isinstance(fit, PooledFit):
        cautions += pooling_cautions(fit)
    if isinstance(fit, GridFit) and (loose := (~fit.search.exact).mean()) > 0.05:
        cautions.append(
            f"In {loose:.0%} of sessions, over {EXACT_MEDOID_LIMIT:,} weight vectors fit equally well. Their weights "
            "are one central member of that set, drawn by the seed; sessions.csv marks them with exact = false."
        )
    return cautions


def method_panels(fit: ShoppingFit) -> list[Panel]:
    """The figures particular to the fit's method."""
    if isinstance(fit, PooledFit):
        return pooling_panels(fit)
    return term_panels(fit) if isinstance(fit, BrowsingFit) else []


def method_tables(fit: ShoppingFit) -> list[Table]:
    """The tables particular to the fit's method."""
    if isinstance(fit, PooledFit):
        return pooling_tables(fit)
    if isinstance(fit, BrowsingFit):
        return term_tables(fit)
    if not isinstance(fit, GridFit):
        return []
    edges = [0, 1, 10, 100, 1_000, EXACT_MEDOID_LIMIT, np.inf]
    names = ["1", "2 to 10", "11 to 100", "101 to 1,000", f"1,001 to {EXACT_MEDOID_LIMIT:,}", "more"]
    sizes = pd.cut(fit.search.ties.astype(float), edges, labels=names).value_counts()
    frame = sizes.rename_axis("weight vectors that tie").reset_index(name="sessions")
    return [
        Table("How tightly sessions fix the weights", frame, "A session's estimate is its tie set's medoid.")
    ]


def fit_report(
    fit: ShoppingFit,
    assessment: ShoppingAssessment,
    predictions: ShoppingPredictions | None,
    what_ifs: Mapping[str, pd.DataFrame],
    settings: Mapping[str, Any],
) -> Report:
    origin, recovery = fit.checked_origin(), assessment.recovery
    log, model = origin.log, origin.model_name
    table = weight_table(fit)
    (first, most), (second, next_most) = table["mean weight"].head(2).items()
    losses = [loss for loss in (assessment.held_out, predictions and predictions.loss) if loss]
    finding = (
        f"The people in this log give most weight to “{first}” ({most:.0%} on average), then to “{second}” "
        f"({next_most:.0%})."
    )
    support = [
        f"The {fit.method} method fitted the {fit.reward} reward, {origin.reason}.",
        *(loss_sentence(model, loss) for loss in losses[-1:] if loss is not origin.held_out),
        recovery_sentence(recovery),
    ]
    cautions = fit_cautions(fit) + loss_cautions(model, losses[-1] if losses else None)
    if (
        isinstance(fit, BrowsingFit)
        and recovery.people > 1
        and (l1 := recovery.table["l1"])[FIT] > 0.9 * l1[MEAN]
    ):
        cautions.append(
            "Most of these people click too little to be told apart: on the twin, a person's own weights are "
            "less than 10% nearer the truth than the population's mean is."
        )
    caption = "A person's weights sum to 1. Visit shares are what counting clicks would say."
    if fit.reward == "browsing":
        caption += (
            " Weights leave out the pull of links, of the entry page and of what a person has just seen."
        )
    return Report(
        title="What these shoppers want",
        finding=finding,
        support=" ".join(support),
        cautions=cautions + (prediction_cautions(predictions) if predictions else []),
        panels=[
            Panel("Weights by page type", _draw_weights(table), caption),
            *method_panels(fit),
            twin_panel(assessment.twin),
        ],
        tables=[
            *([loss_table(losses)] if losses else []),
            Table("Weights across people", table.reset_index()),
            *(what_if_table(question, answer) for question, answer in what_ifs.items()),
            *twin_tables(assessment.twin, recovery),
            *method_tables(fit),
        ],
        settings={"log": log.describe(), **log.source, **settings, "reward": fit.reward},
    )
