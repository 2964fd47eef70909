"""Each page's weight across the people of a log."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.report.style import BLUE, ORANGE, new_figure, plain

MOST_PAGES = 25
_PEOPLE = 40_000


def weight_table(fit: ShoppingFit) -> pd.DataFrame:
    """Each page's weight across the fitted population, beside its share of the clicks, heaviest first.

    People's own estimates would not do: pooling draws them together, the more so the less they click.
    """
    table = spread(
        pd.DataFrame(fit.new_people(_PEOPLE, np.random.default_rng(0))[0], columns=fit.weights.columns)
    )
    log = fit.origin.log
    views = np.bincount(without_crawlers(log).clicks, minlength=len(table)) if log else fit.baselines.views
    table["share of clicks"] = views / views.sum()
    return table.rename(columns={"mean": "mean weight"}).sort_values("mean weight", ascending=False)


def spread(values: pd.DataFrame) -> pd.DataFrame:
    """Return each column's ``mean`` over people, and its quantiles ``10%`` and ``90%``."""
    return values.describe([0.1, 0.9]).T[["mean", "10%", "90%"]]


def plot_weights(fit: ShoppingFit) -> Figure:
    """The heaviest pages' weights across people, beside their shares of the clicks.

    Args:
        fit: A result of ``fit_shopping`` or ``load_fit``.
    """
    return draw_weights(weight_table(fit))


def draw_weights(weights: pd.DataFrame) -> Figure:
    table = weights.head(MOST_PAGES)
    with new_figure(5.4, 1.2 + 0.24 * len(table)) as figure:
        axes = figure.subplots()
        draw_ranges(axes, table, "middle 80% of people")
        axes.plot(table["share of clicks"], range(len(table)), "x", color=ORANGE, label="share of clicks")
        axes.set(xlabel="Share of a person's total", xlim=(0, None))
        figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def draw_ranges(axes: Axes, table: pd.DataFrame, bars: str = "", colour: Any = BLUE) -> None:
    """Draw the rows of ``table`` from the top down: a dot at the first column, and a bar between the next two."""
    rows, (centre, lower, upper, *_) = range(len(table)), table
    axes.hlines(rows, table[lower], table[upper], color=colour, alpha=0.35, linewidth=5, label=bars)
    axes.scatter(table[centre], rows, color=colour, label=centre)
    axes.set(yticks=rows, yticklabels=[plain(name, 18) for name in table.index], ylim=(len(rows) - 0.4, -0.6))
