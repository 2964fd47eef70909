"""Each page's weight across the people of a log."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.shopping.twin import make_twin
from revealed.irl.shopping.browsing.fit import BrowsingFit
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.report.style import BLUE, ORANGE, new_figure, plain

_MOST_PAGES = 25
_PEOPLE = 40_000


def weight_table(fit: ShoppingFit) -> pd.DataFrame:
    """Each page's weight across the fitted population, beside its share of the clicks, heaviest first.

    People's own estimates would not do: pooling draws them together, the more so the less they click.
    """
    tastes = fit.estimate.draw if isinstance(fit, BrowsingFit) else make_twin(fit).population.tastes
    weights = tastes(_PEOPLE, np.random.default_rng(0))
    low, high = np.quantile(weights, [0.1, 0.9], axis=0)
    table = pd.DataFrame({"mean weight": weights.mean(axis=0), "10%": low, "90%": high}, fit.weights.columns)
    log = fit.origin.log
    views = np.bincount(without_crawlers(log).clicks, minlength=len(table)) if log else fit.baselines.views
    table["share of clicks"] = views / views.sum()
    return table.sort_values("mean weight", ascending=False)


def plot_weights(fit: ShoppingFit) -> Figure:
    """The heaviest pages' weights across people, beside their shares of the clicks.

    Args:
        fit: A result of ``fit_shopping`` or ``load_fit``.
    """
    return draw_weights(weight_table(fit))


def draw_weights(weights: pd.DataFrame) -> Figure:
    table = weights.head(_MOST_PAGES)
    rows = np.arange(len(table))
    with new_figure(5.4, 1.2 + 0.24 * len(table)) as figure:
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
        axes.plot(table["share of clicks"], rows, "x", color=ORANGE, label="share of clicks")
        axes.set_yticks(rows, [plain(name, 20) for name in table.index])
        axes.set(xlabel="Share of a person's total", ylim=(len(table) - 0.4, -0.6))
        axes.set_xlim(left=0)
        figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
    return figure
