"""A study's scores against its varied options."""

import math
from textwrap import fill
from typing import Any

import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revealed.experiments.study.results import Study
from revealed.report.study.names import reference_name, score_name
from revealed.report.style import COLOURS, GREY, new_figure, plain

_MARKERS = "osD^vPX"
_DASHES = ("--", ":", "-.", (0, (8, 2)), (0, (1, 4)), (0, (6, 2, 1, 2, 1, 2)), "-")
_MARKS = "x+_1|23"
"""References are told apart by these two, since all are grey."""


def plot_study(study: Study, score: str | None = None) -> Figure:
    """A score against each varied option, with intervals and references.

    Args:
        study: The result of ``run_study``.
        score: The score to draw; by default, the headline.
    """
    score = score or next(iter(study.scores))
    factors = study.varying or ["repeat"]
    if "method" in factors and len(factors) > 1:
        factors.remove("method")  # methods are the lines of every panel
    with new_figure(9, 3.3 * len(factors)) as figure:
        for place, factor in enumerate(factors, 1):
            _draw(figure.add_subplot(len(factors), 1, place), study, score, factor)
    return figure


def _lines(study: Study, factor: str) -> list[str]:
    """The options that get lines of their own: all the others, if the colours can tell that many apart."""
    others = [name for name in study.varying if name != factor]
    if len(others) == 1 or math.prod(study.results[others].nunique()) <= len(COLOURS):
        return others
    return [name for name in others if name == "method"]


def _draw(axes: Axes, study: Study, score: str, factor: str) -> None:
    """Draw the means of ``score`` at each level of ``factor``: as lines if the levels are numbers, and else as dots."""
    lines, levels = _lines(study, factor), study.results[factor].drop_duplicates()
    numeric = levels.dtype.kind in "iuf"
    place = dict(zip(levels, levels if numeric else range(len(levels)), strict=True))

    def series(name: str, *by: str) -> pd.DataFrame:
        table = study.means(name, [factor, *by])
        return table.assign(x=table[factor].map(place)).sort_values("x", kind="stable")

    table = series(score, *lines)
    groups = table.groupby(lines, sort=False) if lines else [((), table)]
    handles: list[Any] = []
    for number, (values, part) in enumerate(groups):
        words = (
            value if isinstance(value, str) else f"{name} {value}"
            for name, value in zip(lines, values, strict=True)
        )
        handles.append(
            axes.errorbar(
                part["x"] + (0 if numeric else (number + 0.5) / len(groups) / 2 - 0.25),
                part["mean"],
                yerr=part[["lower", "upper"]].sub(part["mean"], axis=0).abs().T,
                label=plain(", ".join(words) or score_name(score), 32),
                marker=_MARKERS[number % len(_MARKERS)],
                markersize=4.5,
                linestyle="-" if numeric else "none",
            )
        )
    axes.set_prop_cycle(
        cycler(linestyle=_DASHES) if numeric else cycler(marker=_MARKS) * cycler(linestyle=[""])
    )
    for reference in study.scores[score]:
        label = reference_name(score, reference)
        handles += axes.plot("x", "mean", data=series(reference), color=GREY, linewidth=1.1, label=label)
    if study.plan.target is not None and score == study.plan.scores[0]:
        handles.append(axes.axhline(study.plan.target, color="black", linewidth=0.8, label="target"))
    _mark_levels(axes, place, numeric=numeric)
    axes.set(xlabel=factor.replace("_", " "), ylabel=score_name(score))
    if 0 < 30 * table["mean"].min() < table["mean"].max():
        axes.set_yscale("log")
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)


def _mark_levels(axes: Axes, place: dict[Any, Any], *, numeric: bool) -> None:
    if not numeric:
        axes.set_xlim(-0.5, len(place) - 0.5)
    elif 0 < 8 * min(place) <= max(place):
        axes.set_xscale("log")
        axes.minorticks_off()
    if not numeric or len(place) <= 8:
        labels = [f"{level:,.10g}" if numeric else plain(level, 32) for level in place]
        width = 90 // len(place)  # letters, so that the labels fill the axis without touching
        axes.set_xticks(
            list(place.values()), [fill(label, max(width, 12), break_long_words=False) for label in labels]
        )
        axes.tick_params("x", labelrotation=90 * (width < min(max(map(len, labels)), 12)))
