"""The figures of ``identify``."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.identity.amounts import AMOUNT
from revealed.experiments.identity.estimates import on_one_scale
from revealed.experiments.identity.permutation import ALPHA
from revealed.experiments.identity.prediction import LabelPrediction
from revealed.experiments.identity.traits import TraitPrediction
from revealed.report.charts import forest, two_histograms
from revealed.report.style import BLUE, COLOURS, GREY, new_figure, plain

MOST_CLASSES, _MOST_ROWS = len(COLOURS), 20


def plot_scores(result: LabelPrediction) -> Figure:
    """The distribution of held-out scores by group, as in the paper's Figure 4.1."""
    names = result.labels.sizes.index
    with _by_class(result, 9) as (figure, panels):
        for name, axes in panels:
            scores, member = result.held_out.row_scores[name], (result.row_labels == name).to_numpy()
            own, rest = plain(name, 16), plain(names[0], 16) if len(names) == 2 else "the rest"
            two_histograms(axes, [own, rest], [scores[member], scores[~member]], f"Held-out score for {own}")
    return figure


def plot_roc(result: LabelPrediction) -> Figure:
    """Held-out ROC curves of the estimates and of their baseline, as in the paper's Figure 4.2."""
    curves = [
        (result.task.estimates_name, result.held_out, "-"),
        (result.task.baseline_name, result.shares, "--"),
    ]
    curves += [(AMOUNT, result.amount, "-.")] * (result.amount.p_value < ALPHA)
    with _by_class(result, 4.4) as (figure, panels):
        for name, axes in panels:
            for features, held_out, style in curves:
                axes.plot(
                    *held_out.roc[name], style, label=f"{features} {held_out.by_class.loc[name, 'auroc']:.3f}"
                )
            axes.plot([0, 1], ":", color=GREY, label="chance 0.500")
            axes.set(
                xlabel="False positive rate", ylabel="True positive rate", title=plain(name), aspect="equal"
            )
            axes.legend(loc="lower right", fontsize=8.5, frameon=True, edgecolor="none")
    return figure


def plot_permutations(result: LabelPrediction) -> Figure:
    """The held-out AUROC beside those that shuffled labels reach."""
    held_out = result.held_out
    with new_figure(9, 2.8) as figure:
        axes = figure.add_subplot(xlabel="Held-out AUROC", ylabel="Shuffles")
        axes.hist(held_out.shuffled, 25, color=GREY, alpha=0.7, label="shuffled labels")
        axes.axvspan(held_out.lower, held_out.upper, color=BLUE, alpha=0.12, label="95% interval")
        axes.axvline(held_out.auroc, color=BLUE, linewidth=2, label="true labels")
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def plot_page_differences(result: LabelPrediction) -> Figure:
    """Each group's mean weight, on the pages that differ most clearly; or its parameters' mean normal scores."""
    differs = result.pages["differs"].head(_MOST_ROWS)
    people = on_one_scale(result.weights, result.task).groupby("person").mean()
    means = people.groupby(result.labels.classes, observed=True).mean().T.loc[differs.index]
    means.index = [f"{'* ' * marked}{name}" for name, marked in differs.items()]
    xlabel = "Mean weight" if result.task.compositional else "Mean normal score"
    return forest({name: means[[name]] for name in _largest(result)}, means.index, xlabel)


def plot_trait(result: TraitPrediction) -> Figure:
    """A numeric trait against its held-out prediction, and each estimate's correlation with it."""
    pages = result.pages["correlation"].head(_MOST_ROWS)
    with new_figure(9, max(3.4, 1 + 0.2 * len(pages))) as figure:
        people, estimates = figure.subplots(1, 2)
        people.plot("adjusted", "predicted", ".", data=result.predictions.head(5_000), color=BLUE, alpha=0.6)
        people.set(xlabel=f"{plain(result.labels.name)}, adjusted", ylabel="Predicted, held out")
        estimates.barh(
            range(len(pages)), pages, tick_label=[plain(name, 18) for name in pages.index], color=GREY
        )
        estimates.set(
            xlabel="Partial correlation",
            xlim=(-1, 1),
            xticks=[-1, -0.5, 0, 0.5, 1],
            ylim=(len(pages) - 0.5, -0.5),
        )
    return figure


def _largest(result: LabelPrediction) -> pd.Index:
    return result.labels.sizes.nlargest(MOST_CLASSES).sort_index().index


@contextmanager
def _by_class(result: LabelPrediction, width: float) -> Iterator[tuple[Figure, Any]]:
    """Give a figure, and each class with its axes. Of two the first would mirror the second, so one is drawn."""
    classes = _largest(result)
    classes = classes[1:] if len(classes) == 2 else classes
    rows, columns = -(-len(classes) // 3), min(len(classes), 3)
    with new_figure(width if columns == 1 else 9, 3.4 * rows) as figure:
        yield (
            figure,
            [(name, figure.add_subplot(rows, columns, place)) for place, name in enumerate(classes, 1)],
        )
