"""The report of ``consistency``: how stable the estimates from a log are."""

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from revealed.experiments.consistency import Consistency
from revealed.experiments.identity.estimates import on_one_scale
from revealed.experiments.identity.halves import LINEUP
from revealed.experiments.identity.permutation import ALPHA
from revealed.report.charts import forest, two_histograms
from revealed.report.identity import fit_account, headed, heading, p_text
from revealed.report.page import Panel, Report
from revealed.report.style import GREY, new_figure

_MOST_ROWS, _MOST_STRANGERS = 25, 300
_FITS = {"sessions": "single sessions", "early": "the earlier halves", "late": "the later halves"}


def plot_reliability(result: Consistency) -> Figure:
    """The test-retest reliability of the largest estimates, beside that of their visit shares."""
    largest, table = result.early.abs().mean().nlargest(_MOST_ROWS).index, result.reliability
    series = {result.task.estimates_name: table[["icc", "lower", "upper"]]}
    if "icc_shares" in table:
        series[result.task.baseline_name] = table[["icc_shares"]]
    names = table["icc"][largest].sort_values(ascending=False).index
    return forest(series, names, "Intraclass correlation of one session, with its 95% interval")


def plot_stability(result: Consistency) -> Figure:
    """Distances between halves, within and between people; and how likeness falls as sessions lie further apart."""
    early, late = (on_one_scale(half, result.task).to_numpy() for half in (result.early, result.late))
    sample = np.random.default_rng(0).permutation(len(early))[:_MOST_STRANGERS]
    between = cdist(early[sample], late[sample])[~np.eye(len(sample), dtype=bool)]
    with new_figure(9, 3.4) as figure:
        distances, gaps = figure.subplots(1, 2)
        two_histograms(
            distances,
            ["the same person", "someone else"],
            [np.linalg.norm(early - late, axis=1), between],
            "Distance from an earlier half to a later half",
        )
        gaps.axhline(0, color=GREY, linewidth=1)
        gaps.plot(result.by_gap["correlation"], "o-", label=result.task.estimates_name)
        gaps.plot(result.by_gap["correlation_shares"], "x--", label=result.task.baseline_name)
        gaps.set(xlabel="Sessions apart", ylabel="Correlation", xticks=result.by_gap.index, ylim=(None, 1.02))
        gaps.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return figure


def consistency_report(result: Consistency) -> Report:
    """All that ``revealed consistency`` writes and prints of its result."""
    column, people = result.reliability.index.name, result.left_out + len(result.early)
    single = f"Left out for having a single session: {result.left_out:,} of {people:,} people."
    gaps = result.by_gap.set_axis(["pairs", *result.table.index], axis=1)
    report = Report(
        title=f"How stable these people's {result.task.estimates_name} are",
        finding=_finding(result),
        support=f"The test discounts the likeness that comes of unequal {' and '.join(result.discounted)}. "
        "Reliability and matching include it.",
        cautions=[single] * bool(result.left_out),
        panels=[
            Panel(
                f"Reliability of each {column}",
                plot_reliability(result),
                "The share of a session's variance that belongs to the person: 0 if their sessions are no more "
                "alike than strangers', and 1 if they are identical.",
            ),
            Panel(
                "Within and between people",
                plot_stability(result),
                "Left: each person's sessions are cut into an earlier and a later half, which are fitted apart. "
                "Right: noise lowers the whole line, and tastes that drift make it fall.",
            ),
        ],
        tables=[
            headed(
                "Stability",
                result.table.rename(columns=heading).T.rename_axis("measure"),
                "Intervals are 95%, and distances root mean squares. "
                f"A half is matched among at most {LINEUP:,} people.",
            ),
            headed(
                f"Reliability by {column}",
                result.reliability,
                "One-way ICC(1,1), its 95% interval, and ICC(1,k).",
            ),
            headed("Correlation between sessions", gaps, "Only people with more sessions have long gaps."),
        ],
        summary=result.summary(),
    )
    return sum((fit_account(fit, _FITS[name]) for name, fit in result.fits.items()), report)


def _finding(result: Consistency) -> str:
    ours, estimates = result.scores, result.task.estimates_name
    if np.isnan(ours["p_value"]):
        claim = f"People's {estimates}, against other people's"
    elif ours["p_value"] < ALPHA:
        claim = "People resemble themselves more than they resemble others"
    else:
        claim = "There is no clear sign that people resemble themselves more than they resemble others"
    reliability = f"one session's {estimates} have a reliability of {ours['icc']:z.3f}"
    if np.isnan(ours["icc"]):
        reliability = f"every session has the same {estimates}"
    return (
        f"{claim} ({p_text(ours['p_value'])}): {reliability}, and {ours['matched']:.1%} of {len(result.early):,} "
        f"people are matched to their own later sessions, against {ours['matched_chance']:.1%} by chance."
    )
