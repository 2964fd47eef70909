"""Two kinds of chart that several reports draw."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revealed.report.style import BLUE, COLOURS, GREY, ORANGE, new_figure, plain


def forest(
    series: Mapping[Any, pd.DataFrame], names: pd.Index, xlabel: str, legend: str = "", *, apart: bool = False
) -> Figure:
    """Draw a row for each of ``names``, with a point and an interval for each of the ``series``.

    A series is a table by name. Its first column is the estimate, and any others are the interval's ends. ``legend``
    heads the series, and ``apart`` gives each row an axis of its own.
    """
    panels = np.array_split(range(len(names)), len(names) if apart else 1)
    with new_figure(7, 1.5 + len(names) * (0.14 + 0.08 * len(series) + 0.3 * apart)) as figure:
        for rows, axes in zip(panels, figure.subplots(len(panels), squeeze=False).flat, strict=True):
            offsets, styles = np.linspace(-0.4, 0.4, len(series) + 2)[1:], itertools.product("os", COLOURS)
            for name, offset, (marker, colour) in zip(series, offsets, styles, strict=False):
                own = series[name].reindex(names[rows])
                axes.hlines(rows + offset, own.min(axis=1), own.max(axis=1), color=colour, linewidth=2)
                axes.plot(own.iloc[:, 0], rows + offset, marker, color=colour, label=plain(name))
            axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
            axes.grid(axis="y", alpha=0.3)
            axes.set(yticks=rows, yticklabels=map(plain, names[rows]), ylim=(rows[-1] + 0.5, rows[0] - 0.5))
        axes.set_xlabel(xlabel)
        figure.legend(handles=axes.lines[:-1], title=legend, loc="outside upper center", ncols=3)
    return figure


def two_histograms(axes: Axes, names: Sequence[str], samples: Sequence[Any], xlabel: str) -> None:
    """Draw the densities of two ``samples`` in common bins. The few most extreme values are clipped."""
    ends = np.quantile(np.concatenate(samples), [0.002, 0.998], method="nearest")
    edges = np.histogram_bin_edges(ends, int(np.clip(2 * min(map(len, samples)) ** 0.5, 8, 40)))
    for name, own, colour in zip(names, samples, (BLUE, ORANGE), strict=True):
        density, _ = np.histogram(np.clip(own, *ends), edges, density=True)
        axes.stairs(
            density, edges, fill=True, facecolor=(colour, 0.25), edgecolor=colour, linewidth=1.5, label=name
        )
    axes.set(xlabel=xlabel, ylabel="Density")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
