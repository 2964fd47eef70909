"""A fit's twin beside the real log, its recovery check, and what-if questions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.shopping.twin_checks import FIT, MEAN, SHARES, TwinComparison, TwinRecovery
from revealed.report.page import Panel
from revealed.report.style import BLUE, GREY, new_figure, plain
from revealed.report.tables import Table

_MOST_PAGES = 12
_LEAST_SHARE = 1e-4


def plot_twin(comparison: TwinComparison) -> Figure:
    """Session lengths, page shares and transitions, in the real log and in its twin."""
    with new_figure(9, 3.4) as figure:
        lengths, pages, transitions = figure.subplots(1, 3)
        for axes, table in (
            (lengths, comparison.lengths),
            (pages, comparison.pages.nlargest(_MOST_PAGES, "real")),
        ):
            rows = np.arange(len(table))
            axes.barh(rows - 0.2, table["real"], 0.4, color=GREY, label="real log")
            axes.barh(rows + 0.2, table["twin"], 0.4, color=BLUE, label="twin")
            axes.set_yticks(rows, [plain(name, 16) for name in table.index])
            axes.invert_yaxis()
        lengths.set(title="Session lengths", xlabel="Share of sessions", ylabel="Clicks")
        pages.set(title="Page shares", xlabel="Share of clicks")
        pages.legend(loc="lower right")
        shares = comparison.transitions.clip(lower=_LEAST_SHARE)
        limits = (0.7 * _LEAST_SHARE, 1)
        transitions.plot(limits, limits, color="black", linewidth=0.8)
        transitions.loglog(shares["real"], shares["twin"], ".", color=BLUE, alpha=0.5)
        transitions.set(title="Transitions", xlabel="Share in the real log", ylabel="Share in the twin")
    return figure


def twin_panel(comparison: TwinComparison) -> Panel:
    caption = (
        "The twin is a population simulated from the fit. Where it differs from the real log, the model misses "
        "something. Each point on the right is one pair of pages in a row; the rarest are drawn at 0.0001."
    )
    return Panel("The real log beside its twin", plot_twin(comparison), caption)


def recovery_sentence(recovery: TwinRecovery) -> str:
    l1 = recovery.table["l1"]
    return (
        f"On a simulated twin, a person's weights come back with an L1 error of {l1[FIT]:.2f}, against "
        f"{l1[MEAN]:.2f} for the population's mean and {l1[SHARES]:.2f} for visit shares."
    )


def twin_tables(comparison: TwinComparison, recovery: TwinRecovery) -> list[Table]:
    covered = (
        f" Its 90% intervals hold {recovery.coverage:.0%} of them." if np.isfinite(recovery.coverage) else ""
    )
    return [
        Table(
            "Recovery on the twin",
            recovery.table.rename(columns={"l1": "L1 error"}).reset_index(),
            f"The same estimator was run on {recovery.people:,} simulated people with sessions of this log's "
            f"lengths, whose true weights are known.{covered} L1 error runs from 0 to 2; correlation is across "
            "people. The twin follows a model exactly, so real people may be recovered less well.",
        ),
        Table("L1 error on the twin, by a person's clicks", recovery.by_clicks.reset_index()),
        Table(
            "Distance from the real log",
            comparison.distances.rename(columns={"independent": "independent clicks"}).reset_index(
                names="shares of"
            ),
            "Total variation: 0 if the same, 1 if nothing is in common. Independent clicks copy the page shares, "
            "and leave at one rate.",
        ),
    ]


def what_if_table(question: str, answer: pd.DataFrame) -> Table:
    note = (
        "Views per session in the twin. The standard error is the simulation's own. The model learned from what "
        "people did, with no experiment, so this is a forecast and no proof of cause."
    )
    return Table(
        f"What if {question}", answer.rename(columns={"standard_error": "standard error"}).reset_index(), note
    )
