"""Figures of a belief fit's rivals and checks."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.belief.behaviour import REVERSAL, STAY
from revealed.irl.baselines import BASELINES
from revealed.irl.belief.fit import BeliefFit
from revealed.report.style import BLUE, GREY, ORANGE, new_figure, plain


def plot_models(fit: BeliefFit) -> Figure:
    """Each model's held-out loss above the best, with two standard errors, and how many people it suits best.

    Args:
        fit: What ``fit_belief`` or ``load_fit`` returned.
    """
    table, people = fit.comparison.table, fit.comparison.people["model"].value_counts()
    rows = np.arange(len(table))
    colours = [ORANGE if name == fit.name else GREY if name in BASELINES else BLUE for name in table["model"]]
    with new_figure(9, 0.9 + 0.23 * len(table)) as figure:
        gaps, counts = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
        reach = 2 * table["standard_error"]
        gaps.hlines(rows, table["difference"] - reach, table["difference"] + reach, colors=colours)
        gaps.scatter(table["difference"], rows, 18, colours)
        gaps.axvline(0, color=GREY, linewidth=0.8)
        gaps.set_xscale("symlog", linthresh=0.01)
        gaps.xaxis.set_major_formatter("{x:g}")
        gaps.set(xlabel="Nats a trial above the best (linear up to 0.01, then logarithmic)")
        gaps.set_yticks(rows, list(map(plain, table["model"])))
        gaps.invert_yaxis()
        counts.barh(rows, people.reindex(table["model"], fill_value=0), color=colours)
        counts.set(xlabel="People for whom it is best")
        counts.locator_params(axis="x", integer=True)
    return figure


def plot_behaviour(behaviour: pd.DataFrame) -> Figure:
    """Real against simulated stay probabilities, and learning curves around reversals.

    Args:
        behaviour: What ``compare_behaviour`` returned.
    """
    stays, curve = (behaviour[behaviour["measure"] == name] for name in (STAY, REVERSAL))
    with new_figure(9, 3) as figure:
        axes, places = figure.add_subplot(1, 1 + bool(len(curve)), 1), np.arange(len(stays))
        axes.vlines(places, stays["lower"], stays["upper"], color=BLUE, alpha=0.3, linewidth=14)
        axes.plot(places, stays["simulated"], "_", color=BLUE, markersize=14, label="simulated")
        axes.plot(places, stays["real"], "o", color="black", markersize=4, label="real")
        axes.set_xticks(places, [plain(name, 14) for name in stays["at"]], rotation=45 * (len(stays) > 4))
        axes.set(
            xlabel="Last observation",
            ylabel="Share of repeated actions",
            xlim=(-0.6, max(len(stays), 1) - 0.4),
        )
        figure.legend(loc="outside upper right", ncols=2)
        if len(curve):
            axes, lags = figure.add_subplot(1, 2, 2), curve["at"].astype(int)
            axes.fill_between(lags, curve["lower"], curve["upper"], color=BLUE, alpha=0.3, linewidth=0)
            axes.plot(lags, curve["simulated"], color=BLUE)
            axes.plot(lags, curve["real"], "o", color="black", markersize=4)
            axes.axvline(-0.5, color=GREY, linestyle="--", linewidth=0.8)
            axes.set(xlabel="Trials since a reversal", ylabel="Share choosing the new best")
            axes.locator_params(axis="x", integer=True)
    return figure
