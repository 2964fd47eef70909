"""The figures of the planning reports."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.planning.recovery import TRUTH, UNCHANGED, PlanningValidation
from revealed.experiments.planning.what_if import WhatIf
from revealed.irl.planning.estimate import Z90
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.prediction import SHORT_SIGHTED
from revealed.report.charts import dot_chart
from revealed.report.style import BLUE, GREY, ORANGE, new_figure, plain

MOST_ROWS = 25
MOST_PANELS = 12
_MOST_POINTS = 3_000


def plot_planning_terms(fit: PlanningFit) -> Figure:
    """Each term's reward with its 90% interval, over each person's own if people were pooled.

    Args:
        fit: A result of ``fit_planning``. Of many terms, the highest and the lowest are drawn.
    """
    terms = fit.terms[~fit.terms["term"].isin(fit.identification.unidentified + fit.identification.unbounded)]
    terms = terms.sort_values("coefficient", ascending=False)
    if len(terms) > MOST_ROWS:
        terms = terms.iloc[np.r_[: MOST_ROWS // 2, -(MOST_ROWS // 2) : 0]]
    with dot_chart(terms["term"], "Reward for one unit of the term; positive is liked") as (axes, rows):
        axes.axvline(0, color=GREY, linewidth=0.8)
        if fit.posterior:
            own = fit.estimate.rewards[:300, terms.index]
            jitter = np.random.default_rng(0).uniform(-0.28, 0.28, own.shape)
            axes.scatter(own, rows + jitter, 6, BLUE, alpha=0.25, linewidths=0)
        axes.errorbar(terms["coefficient"], rows, xerr=Z90 * terms["standard_error"], fmt="ko", markersize=4)
    return axes.figure  # type: ignore[no-any-return]


def plot_discounts(fit: PlanningFit) -> Figure:
    """The discount's profile likelihood; and where that leaves it open, each term across its range.

    Args:
        fit: A result of ``fit_planning`` in which the discount was not given.
    """
    if not (fit.profile or fit.alternatives):
        raise ValueError("The discount of this fit was given, so there is no range to draw.")
    table, found = fit.terms_by_discount, fit.identification
    table = table[~table["term"].isin(found.held + found.entangled) & ~np.isinf(table["standard_error"])]
    terms = list(table["term"].unique())[: MOST_PANELS - 1] if fit.alternatives else []
    count = len(terms) + bool(fit.profile)
    lines = -(-count // 4)
    with new_figure(9 if terms else 6, 0.4 + 2.2 * lines) as figure:
        panels = (
            figure.add_subplot(lines, min(count, 4), place + 1, xlabel="Discount") for place in range(count)
        )
        if fit.profile:
            axes, heights = next(panels), pd.Series(fit.profile) - max(fit.profile.values())
            axes.plot(heights, "ko-", markersize=3)
            axes.set(title="Fit of a shared reward", ylabel="Log-likelihood less its best")
            axes.set_ylim(min(1.05 * heights.min(), -4), max(0.4, -0.05 * heights.min()))
        for term, axes in zip(terms, panels, strict=True):
            rows = table[table["term"] == term]
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.errorbar(
                rows["discount"], rows["coefficient"], Z90 * rows["standard_error"], fmt="o-", markersize=3
            )
            axes.set_title(plain(term, 22))
    return figure


def plot_visits(answer: WhatIf) -> Figure:
    """Visits in a session before and after the change, for the states that change most.

    Args:
        answer: A result of ``what_if_planning``.
    """
    visits = answer.largest_changes(MOST_ROWS * 3 // 5)
    with dot_chart(visits["state"], "Expected visits in a session") as (axes, rows):
        axes.plot(visits["before"], rows, "o", color=GREY, markerfacecolor="white", label="Before")
        axes.hlines(rows, visits["lower"], visits["upper"], BLUE, linewidth=2)
        after, label = visits[["after"]], "After"
        if answer.by_discount is not None:
            after = answer.by_discount.pivot(index="state", columns="discount", values="after").loc[
                visits["state"]
            ]
            label = "After, at each discount"
        axes.scatter(after, rows.repeat(after.shape[1]), 14, BLUE, label=label)
        axes.set_xlim(left=0)
    return axes.figure  # type: ignore[no-any-return]


def plot_planning_recovery(validation: PlanningValidation) -> Figure:
    """True against estimated rewards, and true against forecast visits after the change.

    Args:
        validation: A result of ``validate_planning`` or ``score_planning``.
    """
    method, visits = validation.fit.method, validation.visits.nlargest(_MOST_POINTS, TRUTH)
    shown = slice(max(1, _MOST_POINTS // len(validation.fit.task.terms)))
    with new_figure(9, 3.4) as figure:
        rewards, forecasts, errors = figure.subplots(1, 3)
        truth = validation.cohort.rewards.to_numpy()[shown]
        for name, colour in ((SHORT_SIGHTED, ORANGE), (method, BLUE)):
            estimate = validation.estimates[name].to_numpy()[shown]
            rewards.scatter(truth, estimate, 7, colour, alpha=0.4, linewidths=0)
        rewards.set(title="Rewards", xlabel="True", ylabel="Estimated")
        for name, colour in ((UNCHANGED, GREY), (SHORT_SIGHTED, ORANGE), (method, BLUE)):
            forecasts.scatter(visits[TRUTH], visits[name], 14, colour, linewidths=0, label=name)
        forecasts.set(title="Visits after the change", xlabel="True", ylabel="Forecast")
        for axes in (rewards, forecasts):
            axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
        transfer = validation.table["transfer"].iloc[::-1]
        colours = [{method: BLUE, SHORT_SIGHTED: ORANGE}.get(name, GREY) for name in transfer.index]
        errors.bar_label(errors.barh(transfer.index, transfer, 0.6, color=colours), fmt="%.2f", padding=2)
        errors.set(title="Transfer error", xlim=(0, 1.25 * max(transfer.max(), 0.01)))
        figure.legend(loc="outside lower center", ncols=3, reverse=True)
    return figure
