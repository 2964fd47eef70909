"""The figures of the planning reports."""

import numpy as np
from matplotlib.figure import Figure

from revealed.experiments.planning.recovery import TRUTH, UNCHANGED, PlanningValidation
from revealed.experiments.planning.what_if import WhatIf
from revealed.irl.planning.estimate import Z90
from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.prediction import SHORT_SIGHTED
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
    terms = terms.sort_values("coefficient")
    if len(terms) > MOST_ROWS:
        terms = terms.iloc[np.r_[: MOST_ROWS // 2, -(MOST_ROWS // 2) : 0]]
    rows = np.arange(len(terms))
    with new_figure(8, 1.1 + 0.3 * len(terms)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color=GREY, linewidth=0.8)
        if fit.posterior is not None:
            own = fit.estimate.rewards[:300, terms.index]
            jitter = np.random.default_rng(0).uniform(-0.28, 0.28, own.shape)
            axes.scatter(own, rows + jitter, s=6, color=BLUE, alpha=0.25, linewidths=0)
        errors = Z90 * terms["standard_error"].fillna(0)
        axes.errorbar(terms["coefficient"], rows, xerr=errors, fmt="o", color="black", markersize=4)
        axes.set_yticks(rows, map(plain, terms["term"]))
        axes.set(xlabel="Reward for one unit of the term; positive is liked", ylim=(-0.7, len(terms) - 0.3))
    return figure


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
    count = max(len(terms) + bool(fit.profile), 1)
    columns, lines = min(count, 4), -(-count // 4)
    with new_figure(9 if terms else 6, 0.4 + 2.2 * lines) as figure:
        panels = list(figure.subplots(lines, columns, squeeze=False).flat)
        if fit.profile:
            axes, heights = panels.pop(0), np.array(list(fit.profile.values()))
            axes.plot(list(fit.profile), heights - heights.max(), "o-", color="black", markersize=3)
            axes.set(title="Fit of a shared reward", xlabel="Discount", ylabel="Log-likelihood less its best")
            axes.set_ylim(min(1.05 * np.min(heights - heights.max()), -4), max(0.4, 0.05 * np.ptp(heights)))
        for term in terms:
            axes, rows = panels.pop(0), table[table["term"] == term]
            errors = Z90 * rows["standard_error"].fillna(0)
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.errorbar(rows["discount"], rows["coefficient"], errors, fmt="o-", color=BLUE, markersize=3)
            axes.set(title=plain(term, 22), xlabel="Discount")
        for axes in panels:
            axes.remove()
    return figure


def plot_visits(answer: WhatIf) -> Figure:
    """Visits in a session before and after the change, for the states that change most.

    Args:
        answer: A result of ``what_if_planning``.
    """
    visits = answer.largest_changes(MOST_ROWS * 3 // 5).iloc[::-1]
    rows = np.arange(len(visits))
    with new_figure(8, 1.3 + 0.28 * len(visits)) as figure:
        axes = figure.subplots()
        axes.plot(visits["before"], rows, "o", color=GREY, markerfacecolor="white", label="Before")
        axes.hlines(rows, visits["lower"], visits["upper"], color=BLUE, linewidth=2)
        if answer.by_discount is None:
            axes.plot(visits["after"], rows, "o", color=BLUE, markersize=4, label="After")
        else:
            each = answer.by_discount.pivot(index="state", columns="discount", values="after").loc[
                visits["state"]
            ]
            axes.scatter(
                each, np.repeat(rows, each.shape[1]), s=14, color=BLUE, label="After, at each discount"
            )
        axes.set_yticks(rows, map(plain, visits["state"]))
        axes.set(xlabel="Expected visits in a session", xlim=(0, None))
        figure.legend(loc="outside upper right", ncols=2)
    return figure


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
            rewards.scatter(truth, estimate, s=7, color=colour, alpha=0.4, linewidths=0)
        rewards.set(title="Rewards", xlabel="True", ylabel="Estimated")
        for name, colour in ((UNCHANGED, GREY), (SHORT_SIGHTED, ORANGE), (method, BLUE)):
            forecasts.scatter(visits[TRUTH], visits[name], s=14, color=colour, linewidths=0, label=name)
        forecasts.set(title="Visits after the change", xlabel="True", ylabel="Forecast")
        for axes in (rewards, forecasts):
            axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
        transfer = validation.table["transfer"].iloc[::-1]
        colours = [{method: BLUE, SHORT_SIGHTED: ORANGE}.get(name, GREY) for name in transfer.index]
        errors.bar_label(errors.barh(transfer.index, transfer, 0.6, color=colours), fmt="%.2f", padding=2)
        errors.set(title="Transfer error", xlim=(0, 1.25 * max(transfer.max(), 0.01)))
        figure.legend(loc="outside lower center", ncols=3, reverse=True)
    return figure
