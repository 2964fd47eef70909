"""A fit's twin beside the real log, its recovery check, and what-if questions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.experiments.goals.forecast import ALL_PAGES, REVENUE, Change
from revealed.experiments.goals.traffic import Z90
from revealed.experiments.shopping.twin_checks import FIT, MEAN, SHARES, TwinComparison, TwinRecovery
from revealed.report.page import Panel
from revealed.report.shopping.figures import Figures, percent, rounded, signed, span
from revealed.report.shopping.findings import Findings
from revealed.report.style import BLUE, GREY, ORANGE, new_figure, plain
from revealed.report.tables import Table

_MOST_PAGES = 25
_LEAST_SESSIONS, _GREAT_GAP = 50, 0.1
_LEAST_SHARE = 1e-4


def plot_twin(comparison: TwinComparison) -> Figure:
    """Each page's reach, session lengths and transitions, in the real log and in its twin."""
    table = comparison.reach.query("sessions > 0").nlargest(_MOST_PAGES, "sessions")
    with new_figure(9, max(3.4, 1.4 + 0.2 * len(table))) as figure:
        reach, lengths, transitions = figure.subplots(1, 3)
        rows = np.arange(len(table))
        chance = 100 * Z90 * np.sqrt((1 - table["real"]) / table["sessions"])
        reach.hlines(rows, -chance, chance, color=GREY, alpha=0.35, linewidth=7, label="the log's own noise")
        reach.axvline(0, color="black", linewidth=0.8)
        if "uncorrected" in table:
            gaps = 100 * (table["uncorrected"] / table["real"] - 1)
            reach.plot(gaps, rows, "x", color=ORANGE, label="twin, uncorrected")
        reach.plot(100 * (table["twin"] / table["real"] - 1), rows, "o", color=BLUE, markersize=4)
        reach.set_yticks(rows, [plain(name, 16) for name in table.index])
        reach.set(
            title="Sessions that reach each page",
            xlabel="Twin against the log, %",
            ylim=(len(rows) - 0.5, -0.5),
        )

        rows = np.arange(len(comparison.lengths))
        lengths.barh(rows - 0.2, comparison.lengths["real"], 0.4, color=GREY, label="real log")
        lengths.barh(rows + 0.2, comparison.lengths["twin"], 0.4, color=BLUE, label="twin")
        lengths.set_yticks(rows, comparison.lengths.index)
        lengths.set(
            title="Session lengths", xlabel="Share of sessions", ylabel="Clicks", ylim=(len(rows) - 0.5, -0.5)
        )

        shares = comparison.transitions.clip(lower=_LEAST_SHARE)
        limits = (0.7 * _LEAST_SHARE, 1)
        transitions.plot(limits, limits, color="black", linewidth=0.8)
        transitions.loglog(shares["real"], shares["twin"], ".", color=BLUE, alpha=0.5)
        transitions.set(title="Transitions", xlabel="Share in the real log", ylabel="Share in the twin")
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def twin_panel(comparison: TwinComparison) -> Panel:
    caption = (
        "The twin is a population simulated from the fit. Where it differs from the real log, the model misses "
        "something. Each point on the right is one pair of pages in a row; the rarest are drawn at 0.0001."
    )
    if "uncorrected" in comparison.reach:
        caption += (
            " The twin is corrected to reach each page as often as the log does, so on the left it is the crosses "
            "that test the model. Lengths, transitions and exits are not matched."
        )
    return Panel("The real log beside its twin", plot_twin(comparison), caption)


def reach_cautions(comparison: TwinComparison) -> list[str]:
    """Name the well-visited page whose reach the twin misses most, if that is by more than chance."""
    table = comparison.reach.query(f"sessions >= {_LEAST_SESSIONS}")
    gaps = table["twin"] / table["real"] - 1
    clear = gaps[gaps.abs() > np.maximum(_GREAT_GAP, 2 * np.sqrt((1 - table["real"]) / table["sessions"]))]
    if clear.empty:
        return []
    page = clear.abs().idxmax()
    return [
        f"The twin reaches “{page}” in {percent(table.loc[page, 'twin'])} of sessions, and the log in "
        f"{percent(table.loc[page, 'real'])}. What it forecasts for that page may be as far off."
    ]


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


def what_if_tables(found: Findings) -> list[Table]:
    currency = found.goal.currency if found.goal else None
    return [_what_if_table(change, answer, currency) for change, answer in found.what_ifs.items()]


def _what_if_table(change: Change, answer: pd.DataFrame, currency: str | None) -> Table:
    answer = 1000 * answer.rename({REVENUE: f"(revenue, {currency})"} if currency else {})
    frame = pd.DataFrame(
        {
            "per 1,000 sessions": answer.index,
            "before": answer["before"].map(rounded).to_numpy(),
            "after": answer["after"].map(rounded).to_numpy(),
            "change (90% interval)": [
                f"{signed(change)} ({span(signed, *bounds)})"
                for change, *bounds in answer[["change", "lower", "upper"]].to_numpy()
            ],
        }
    )
    # The totals come first, where a table of many pages is not cut.
    totals = len(answer) - answer.index.get_loc(ALL_PAGES)
    frame = pd.concat([frame.tail(totals)[::-1], frame.head(-totals)])
    return Figures(f"What if {change}", frame, "Rows without brackets are views of a page.")
