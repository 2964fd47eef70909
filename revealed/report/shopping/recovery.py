"""The report of ``validate shopping``: true against recovered weights."""

import numpy as np
from matplotlib.figure import Figure

from revealed.experiments.shopping.metrics import l1_errors
from revealed.experiments.shopping.recovery import SHARES, UNIFORM, ShoppingValidation
from revealed.report.page import Panel, Report
from revealed.report.shopping.browsing import plot_term_recovery, term_recovery_table
from revealed.report.shopping.fit import method_parts
from revealed.report.skeleton import scores_table
from revealed.report.style import BLUE, GREY, new_figure, plain
from revealed.report.tables import Table

_MOST_POINTS = 5_000
_SCORES = {
    "l1": ("L1 error", "a person's summed absolute weight error, from 0 to 2"),
    "correlation": ("correlation", "across people, averaged over pages"),
    "rank_agreement": ("rank agreement", "Spearman's correlation across a person's pages"),
    "regret": (
        "regret",
        "the true reward lost by shopping greedily on the estimate, from 0 (none) to 1 (as random clicks)",
    ),
}


def plot_recovery(validation: ShoppingValidation) -> Figure:
    """True against estimated weights, for the fit and for visit shares, and each estimate's error."""
    truth = validation.cohort.weights.to_numpy()
    shown = slice(max(1, _MOST_POINTS // truth.shape[1]))
    compared = {
        name: validation.estimates[name].to_numpy()[shown] for name in (validation.fit.method, SHARES)
    }
    top = 1.04 * max(truth[shown].max(), *(weights.max() for weights in compared.values()))
    with new_figure(9, 3.2) as figure:
        *scatters, errors = figure.subplots(1, 3)
        for axes, (name, weights), colour in zip(scatters, compared.items(), (BLUE, GREY), strict=True):
            axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
            alpha = float(np.clip(12 / np.sqrt(weights.size), 0.15, 0.7))
            axes.scatter(truth[shown], weights, s=9, color=colour, alpha=alpha, linewidths=0)
            limits = (-0.02 * top, top)
            axes.set(
                title=plain(name), xlabel="True weight", ylabel="Estimated weight", xlim=limits, ylim=limits
            )
        for row, weights in enumerate(validation.estimates.values()):
            each = l1_errors(truth, weights.to_numpy())
            colour = GREY if row else BLUE
            errors.hlines(row, *np.quantile(each, [0.1, 0.9]), color=colour, linewidth=2)
            errors.plot(each.mean(), row, "o", color=colour)
            errors.annotate(
                f"{each.mean():.3f}", (each.mean(), row), (0, 7), textcoords="offset points", ha="center"
            )
        errors.set_yticks(
            range(len(validation.estimates)), [plain(name, 16) for name in validation.estimates]
        )
        errors.set(title="Error per person", xlabel="L1 error", xlim=(0, None))
        errors.set_ylim(len(validation.estimates) - 0.5, -0.6)
    return figure


def recovery_report(validation: ShoppingValidation) -> Report:
    fit, l1 = validation.fit, validation.table["l1"]
    finding = (
        f"The {fit.method} method recovers these shoppers' weights with an L1 error of {l1[fit.method]:.3f}, "
        f"against {l1[SHARES]:.3f} for visit shares and {l1[UNIFORM]:.3f} for a uniform guess."
    )
    if np.isfinite(validation.coverage):
        finding += f" Its 90% intervals hold {validation.coverage:.0%} of the true weights."
    cautions = []
    if (best := l1[[SHARES, UNIFORM, fit.method]].idxmin()) != fit.method:
        cautions.append(f"On this cohort the {fit.method} method does no better than a baseline: {best}.")
    panels, tables = method_parts(fit)
    if validation.terms is not None:
        caption = "Each point is one site-wide term, with its 90% interval."
        panels.insert(0, Panel("True against fitted terms", plot_term_recovery(validation), caption))
        tables.insert(0, term_recovery_table(validation.terms))
    return Report(
        title="Recovering shoppers' rewards",
        finding=finding,
        cautions=cautions,
        panels=[
            Panel(
                "True against recovered weights",
                plot_recovery(validation),
                f"Each point is one person's weight for one page (at most {_MOST_POINTS:,} are drawn); perfect "
                "recovery lies on the line. On the right, the mean error and the middle 80% of people.",
            ),
            *panels,
        ],
        tables=[
            scores_table(validation, _SCORES),
            Table(
                "Correlation of true and estimated weights, by page",
                validation.correlations.drop(columns=UNIFORM).reset_index(),
            ),
            *tables,
        ],
        settings={"optimality": round(validation.optimality, 3)},
        summary={"correlation_by_page": validation.correlations[fit.method]},
    )
