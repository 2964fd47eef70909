"""What a report says about a goal: the funnel, the worth of pages, what to try, and how well it is predicted."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from revealed.core.intervals import percentage
from revealed.experiments.goals.analysis import LINK_FACTOR, GoalAnalysis
from revealed.experiments.goals.prediction import GoalPredictions, predict_goal
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import ShoppingLog
from revealed.logs.sales import in_currency
from revealed.report.numbers import listed, percent, rounded, signed, signed_percent, span
from revealed.report.page import Panel, Report
from revealed.report.style import BLUE, GREY, new_figure, plain
from revealed.report.tables import Table

FEW_CONVERSIONS = 100
"""With fewer, the conversion rate is uncertain by a sixth or more."""
TWIN_NOISE = 0.03
"""The share of the conversion rate by which a simulation may miss it by chance."""
LONG_DAYS, LONG_LOGS = 60, 2
"""The headline warns of an A/B test that takes so many days or, with no dates, so many times the log's sessions."""


def plot_funnel(analysis: GoalAnalysis) -> Figure:
    """The share of sessions that go on at each step of the funnel, in the log and in its twin.

    Args:
        analysis: A result of ``analyse_goal``.
    """
    funnel = analysis.funnel
    names = ["any session", *(plain(name, 18) for name in funnel.index[1:])]
    rows, real, twin = np.arange(len(funnel) - 1), funnel["real_step"][1:], funnel["twin_step"][1:]
    with new_figure(5.4, 0.9 + 0.7 * len(rows)) as figure:
        axes = figure.subplots()
        for shift, shares, colour, label in ((-0.19, real, GREY, "real log"), (0.19, twin, BLUE, "twin")):
            bars = axes.barh(rows + shift, 100 * shares, 0.36, color=colour, label=label)
            axes.bar_label(bars, list(map(percent, shares)), padding=3)
        axes.set_yticks(rows, [f"{source}\n→ {page}" for source, page in pairwise(names)])
        axes.set(xlabel="Sessions that go on, %", xlim=(0, 112), ylim=(len(rows) - 0.5, -0.5))
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def funnel_parts(analysis: GoalAnalysis) -> list[Panel | Table]:
    caption = (
        "The steps are pages that most conversions pass in this order. The twin is a simulation of the fitted "
        "model, so where its bars differ from the log's, the model misses something."
    )
    return [Panel("The funnel", plot_funnel(analysis), caption), funnel_table(analysis)]


def funnel_table(analysis: GoalAnalysis) -> Table:
    funnel = analysis.funnel
    frame = {
        "step": funnel.index,
        "sessions": funnel["sessions"],
        "real log": funnel["real"].map(percent),
        "twin": funnel["twin"].map(percent),
    }
    return Table("Sessions that reach each step", pd.DataFrame(frame))


def loss_sentence(analysis: GoalAnalysis) -> str:
    """Say where sessions are lost: before the funnel, and at its worst step."""
    steps = analysis.funnel["real_step"][1:]
    if len(steps) == 1:
        return f"No one page lies on the way of most sessions that reach “{analysis.goal}”."
    worst = int(steps[1:].argmin()) + 1
    return (
        f"{percent(1 - steps.iloc[0])} of sessions never reach “{steps.index[0]}”. After that the worst step is from "
        f"“{steps.index[worst - 1]}” to “{steps.index[worst]}”, which loses {percent(1 - steps.iloc[worst])}."
    )


def page_value_table(analysis: GoalAnalysis) -> Table:
    pages = analysis.pages
    frame = {
        "page": pages.index,
        "chance of the goal from here": pages["real"].map(percent),
        "in the twin": pages["twin"].map(percent),
        "conversions if blocked": (-pages["lost"]).map(_whole_percent),
        "conversions if skipped": pages["bypassed"].map(_whole_percent),
    }
    note = (
        "The chance is that of reaching the goal later in the session, after a view of the page. The last two columns "
        "are simulated, to within a few points. “If blocked” is the page gone with nothing in its place: those who "
        "would have clicked on it choose something else, or leave. That shows how much runs through it, and not what "
        "dropping the step would do. “If skipped” does: everybody goes straight on to where those who pass it go next. "
        "It takes those who now leave there to be like the others, which may be too hopeful."
    )
    return Table("What each page is worth", pd.DataFrame(frame), note)


def _whole_percent(share: float) -> str:
    return "–" if np.isnan(share) else f"{share:+z.0%}".replace("-", "−").replace("+0%", "0%")


def advice_sentence(analysis: GoalAnalysis, days: float | None) -> str:
    """Name the best link or all that tie with it, and warn of a long test. ``days`` is the log's span."""
    if analysis.links.empty:
        return "No link is used often enough to say what improving it would gain."
    best = analysis.links.query("tied")
    more = f"{LINK_FACTOR - 1:.0%} more attractive would change conversions by"
    gains = best[["gain", "lower", "upper"]].to_numpy() / analysis.twin_rate
    links, tied = listed((f"from “{source}” to “{page}”" for source, page in best.index), "or"), len(best) > 1
    if tied:
        text = (
            f"The log cannot tell which of {len(best)} links is most worth improving: {links}. "
            f"Making one {more} about {_with_range(gains[:, 0].mean(), gains.min(), gains.max())}."
        )
    else:
        text = f"The link most worth improving is {links}: making it {more} about {_with_range(*gains[0])}."
    logs, test = best["test_traffic"].min() / analysis.sessions, "The quickest" if tied else "An"
    if days and logs * days >= LONG_DAYS:
        text += f" {test} A/B test would take about {logs * days / 30.4:,.0f} months at this log's traffic."
    elif not days and logs >= LONG_LOGS:
        text += f" {test} A/B test would take about {logs:,.0f} times as many sessions as this log has."
    return text + " The log does not rule out that there is no gain." * bool((best["lower"] <= 0).all())


def _with_range(gain: float, lower: float, upper: float) -> str:
    return f"{signed_percent(gain)} ({span(signed_percent, lower, upper)})"


def link_tables(analysis: GoalAnalysis, days: float | None) -> list[Table]:
    """What each link would gain, and its A/B test. The log's span in ``days`` turns a test's sessions into time."""
    links = analysis.links
    gains = links[["gain", "lower", "upper"]].to_numpy() / analysis.twin_rate
    frame = {
        "link": [f"{source} → {page}" for source, page in links.index],
        "conversions": [_with_range(*each) for each in gains],
        "may be the best": links["tied"].tolist(),
    }
    if analysis.revenue is not None:
        frame["revenue"] = [signed(1000 * each) for each in links["revenue"]]
    tests = {
        "link": frame["link"],
        "sessions in each arm": [rounded(each, 2) for each in links["test_sessions"]],
    }
    heading, unit = ("days to run", days) if days else ("times this log", 1)
    for name, column in {heading: "test_traffic", "if the gain is least": "test_traffic_upper"}.items():
        lengths = unit * links[column] / analysis.sessions
        tests[name] = [
            rounded(np.ceil(each) if days else each, 2) if np.isfinite(each) else "no limit"
            for each in lengths
        ]
    note = (
        "A test with that many sessions that reach the link's first page finds the gain four times in five, at the 5% "
        "level. The last two columns are what the whole site needs for that: at the estimated gain, and at the low end "
        "of its range, which has no limit if that reaches 0. A change twice as large needs about a quarter as much."
    )
    ranges = f"Ranges are {percentage(analysis.level)} intervals."
    if "revenue" in frame:
        ranges += f" Revenue is {in_currency(analysis.currency)} per 1,000 sessions."
    return [
        Table(f"If a link's odds of a click rose by {LINK_FACTOR - 1:.0%}", pd.DataFrame(frame), ranges),
        Table("The A/B test that would confirm each", pd.DataFrame(tests), note),
    ]


def goal_cautions(analysis: GoalAnalysis) -> list[str]:
    (lower, upper), rate, cautions = analysis.interval, analysis.rate, []
    if analysis.conversions < FEW_CONVERSIONS:
        cautions.append(
            f"Only {analysis.conversions} sessions reach “{analysis.goal}”, so the true rate may be anywhere from "
            f"{span(percent, lower, upper)}, and everything said of the goal is as rough. More days would help."
        )
    if not lower - TWIN_NOISE * rate <= analysis.twin_rate <= upper + TWIN_NOISE * rate:
        cautions.append(
            f"In the twin {percent(analysis.twin_rate)} of sessions convert, and in the log {percent(rate)} "
            f"({span(percent, lower, upper)}). The model misses something on the way to “{analysis.goal}”, so its "
            "forecasts may be off by more than their ranges show."
        )
    return cautions


def prediction_tables(predictions: GoalPredictions, interval: float) -> list[Table]:
    scores = predictions.scores.rename(columns={"auroc": "AUROC", "log_loss": "log loss"})
    note = (
        f"On the test log's rows before a session's first conversion. {predictions.conversions:,} of its "
        f"{predictions.sessions:,} sessions convert. A higher AUROC and a lower loss are better."
    )
    bands = predictions.calibration
    calibration = {
        "chance": bands.index,
        "rows": bands["rows"],
        "predicted": bands["predicted"].map(percent),
        "observed": bands["observed"].map(percent),
        f"{percentage(interval)} interval": [
            span(percent, *bounds) for bounds in bands[["lower", "upper"]].to_numpy()
        ],
    }
    noise = (
        "Rows of one session convert together, so many rows may rest on few conversions. A prediction inside the "
        "interval of what was observed is as near as this log can show."
    )
    return [
        Table("Predicting the goal", scores.reset_index(), note),
        Table("Chances of the goal against what happened", pd.DataFrame(calibration), noise),
    ]


def goal_predictions(fit: ShoppingFit, log: ShoppingLog) -> Report:
    """What is written of a test log's chances of the goal, if the fit has one."""
    if not getattr(fit, "goal", None):
        return Report()
    found = predict_goal(fit, log)
    return Report(
        checks=prediction_tables(found, fit.interval),
        summary={"goal": found.summary()},
        files={"goal.csv": found.table},
    )
