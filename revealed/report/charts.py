"""Two kinds of chart that several reports draw."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from revealed.report.style import BLUE, ORANGE, new_figure, plain


@contextmanager
def dot_chart(labels: Iterable[object], xlabel: str) -> Iterator[tuple[Any, Any]]:
    """Give axes with a row for each label from the top down, and the rows' heights. Any legend goes above."""
    names = [plain(label) for label in labels]
    rows = np.arange(len(names))
    with new_figure(9, 1.3 + 0.27 * len(rows)) as figure:
        axes = figure.subplots()
        yield axes, rows
        axes.set(xlabel=xlabel, yticks=rows, yticklabels=names, ylim=(len(rows) - 0.4, -0.6))
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=4)


def two_histograms(axes: Axes, groups: Sequence[tuple[str, Any]], **labels: str) -> None:
    """Draw the share of each of two named ``groups`` of values in common bins. The few most extreme are clipped."""
    _, samples = zip(*groups, strict=True)
    ends = np.quantile(np.concatenate(samples), [0.002, 0.998], method="nearest")
    edges = np.histogram_bin_edges(ends, int(np.clip(2 * min(map(len, samples)) ** 0.5, 8, 40)))
    for (name, own), colour in zip(groups, (BLUE, ORANGE), strict=True):
        shares = np.histogram(np.clip(own, *ends), edges)[0] / len(own)
        axes.stairs(
            shares, edges, fill=True, facecolor=(colour, 0.25), edgecolor=colour, linewidth=1.5, label=name
        )
    axes.set(**labels)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
