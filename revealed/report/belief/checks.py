"""Figures of a belief fit's rivals and checks."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from revealed.experiments.belief.behaviour import REVERSAL, STAY
from revealed.irl.baselines import BASELINES
from revealed.irl.belief.fit import BeliefFit
from revealed.report.style import BLUE, COLOURS, GREY, ORANGE, RED, new_figure, plain

_AXES = {
    STAY: ("What came of the last choice", "Share of repeated choices"),
    REVERSAL: ("Trials since a reversal", "Share choosing the new best"),
    "share": ("Action", "Share of choices"),
    "go": ("Times that the cue has been shown", "Share of go responses"),
    "deck": ("Trial", "Each deck's share of the draws"),
    "better": ("Times that the pair has been shown", "Share choosing the better symbol"),
    "transfer": ("New pairs, without feedback", "Share of right choices"),
    "gamble": ("The gamble's expected value, less the sure amount", "Share of gambles"),
    "later": ("The further wait", "Share choosing the later amount"),
}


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
    """Real against simulated behaviour, with a panel for each measure. Points far outside their bands are ringed.

    Args:
        behaviour: What ``compare_behaviour`` returned.
    """
    panels = behaviour.groupby(behaviour["measure"].str.replace(": .*", "", regex=True), sort=False)
    rows = max(-(-len(panels) // 2), 1)
    with new_figure(9, 3.3 * rows) as figure:
        for number, (name, points) in enumerate(panels, 1):
            axes = figure.add_subplot(rows, min(len(panels), 2), number)
            _draw_measure(axes, points)
            across, up = _AXES.get(str(name), ("", plain(name)))
            axes.set(xlabel=across, ylabel=up)
            if name == REVERSAL:
                axes.axvline(-0.5, color=GREY, linestyle="--", linewidth=0.8)
                axes.locator_params(axis="x", integer=True)
        marks = [
            Line2D([], [], color=GREY),
            Line2D([], [], color="black", marker="o", markersize=4, linestyle=""),
        ]
        figure.legend(marks, ["simulated", "real"], loc="outside upper right", ncols=2)
    return figure


def _draw_measure(axes: Axes, points: pd.DataFrame) -> None:
    """Draw curves if the places are numbers, and else a bar for each."""
    numbers, curves = pd.to_numeric(points["at"], errors="coerce"), points.groupby("measure", sort=False)
    along = numbers.notna().all() and points["measure"].iloc[0] != STAY
    names = pd.Index(points["at"].unique())
    for colour, (number, (measure, own)) in zip(cycle(COLOURS), enumerate(curves), strict=False):
        if along:
            places = numbers[own.index]
            axes.fill_between(places, own["lower"], own["upper"], color=colour, alpha=0.25, linewidth=0)
        else:
            places = names.get_indexer(own["at"]) + 0.6 * ((number + 0.5) / len(curves) - 0.5)
            axes.vlines(
                places, own["lower"], own["upper"], color=colour, alpha=0.3, linewidth=14 / len(curves)
            )
        label = plain(str(measure).partition(": ")[2], 20)
        axes.plot(places, own["simulated"], "-" if along else "_", color=colour, markersize=14, label=label)
        axes.plot(places, own["real"], "o", color=colour if label else "black", markersize=4)
        axes.plot(places, own["real"].where(own["outside"]), "o", color=RED, markersize=9, fillstyle="none")
    if len(curves) > 1:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    if not along:
        labels = [plain(name, 20).replace(", ", ",\n") for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=45 * (len(names) > 4))
        axes.set_xlim(-0.6, len(names) - 0.4)
