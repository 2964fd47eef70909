"""The report of ``fit shopping``: first what a manager asks, in plain words, then how far to trust it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from revealed.core.intervals import critical_value, percentage
from revealed.core.progress import Progress
from revealed.experiments.goals.analysis import GoalAnalysis, analyse_goal
from revealed.experiments.goals.visitors import VISITS, compare_visitors
from revealed.experiments.shopping.assessment import assess_shopping
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.irl.shopping.fit import ShoppingFit
from revealed.logs.events import ShoppingLog, counted
from revealed.logs.sales import UNPLACED, UNUSED, in_currency
from revealed.report.numbers import percent, rounded, signed, span
from revealed.report.page import Panel, Report, Section
from revealed.report.shopping import goal as goals
from revealed.report.shopping.fit import method_report
from revealed.report.shopping.flow_map import plot_flows
from revealed.report.shopping.twin import reach_cautions, twin_report
from revealed.report.shopping.weights import draw_weights, weight_table
from revealed.report.shopping.what_if import FORECAST_NOTE, what_if_report
from revealed.report.tables import Table


def site_report(fit: ShoppingFit, what_ifs: Sequence[str], progress: Progress) -> Report:
    """Check ``fit``, analyse any goal, forecast each change that ``--what-if`` gave, and report all of it."""
    seed, log, method = fit.origin.settings.seed, without_crawlers(fit.log), method_report(fit)
    goal = analyse_goal(fit, seed=seed, progress=progress) if getattr(fit, "goal", None) else None
    checks = assess_shopping(fit, seed=seed, progress=progress)
    answers = what_if_report(fit, what_ifs, seed, goal.currency if goal else None)
    cautions = reach_cautions(checks.twin, goal.goal if goal else None) if goal or what_ifs else []
    if crawlers := len(fit.log.people) - len(log.people):
        cautions.append(
            f"{counted(crawlers, 'visitor')} with {len(fit.log) - len(log):,} clicks clicked over ten times as much as "
            "nearly anyone else, as bots do. The figures here leave them out; rewards.csv has them."
        )
    lost, kinds = _losses(log, goal, checks.twin.exits), _kinds(fit, goal, weights := weight_table(fit))
    advice = _advice(log, goal, answers)
    return (
        _opening(fit, log, goal, weights)
        + Report(
            trust=f"The {fit.method} method fitted {fit.name}, {fit.reason}.",
            cautions=cautions,
            settings={"reward": fit.reward},
            summary=checks.summary(),
        )
        + twin_report(checks.twin, checks.recovery, fit.reward == "browsing")
        + Report(support=method.support, trust=method.trust, checks=[*method.panels, *method.tables])
        + (advice + lost + kinds if goal or what_ifs else kinds + lost + advice)
    )


def _opening(fit: ShoppingFit, log: ShoppingLog, goal: GoalAnalysis | None, weights: pd.DataFrame) -> Report:
    when = "In this log"
    if log.dates:
        first, last = (f"{time.day} {time:%B %Y}" for time in log.dates)
        when = f"On {first}" if first == last else f"From {first} to {last}"
    text = f"{when}, {counted(len(log.people), 'visitor')} made {counted(len(log.lengths), 'session')}"
    figures = {"visitors": f"{len(log.people):,}", "sessions": f"{len(log.lengths):,}"}
    figures["leave after one page"] = percent((log.lengths == 1).mean())
    if goal is None:
        title, lead = "What these shoppers want", "These people give most weight"
        if fit.reward == "browsing":
            title, lead = "What draws these visitors' clicks", "Links and habit aside, clicks are drawn most"
        (page, most), (second, next_most) = weights["mean weight"].head(2).items()
        return Report(
            title=title,
            support=f"{text}, of {rounded(log.lengths.mean(), 2)} pages on average.",
            key_figures=figures,
            finding=f"{lead} to “{page}” ({most:.0%} on average), then to “{second}” ({next_most:.0%}).",
        )
    text += f". {goal.conversions:,} of these ({percent(goal.rate)}) reached “{goal.goal}”"
    figures[f"convert ({span(percent, *goal.interval)})"] = percent(goal.rate)
    if goal.revenue is not None:
        text += f", with a revenue of {goal.revenue:,.0f} {in_currency(goal.currency)}"
        figures["revenue a conversion"] = (
            f"{goal.revenue / goal.conversions:,.2f} {goal.currency or ''}".strip()
        )
    unused = (note for note in fit.log.source.get("notes", ()) if note.startswith((UNUSED, UNPLACED)))
    return Report(
        title=f"From clicks to “{goal.goal}”",
        finding=goals.advice_sentence(goal, _days(log)),
        key_figures=figures,
        support=f"{text}. {goals.loss_sentence(goal)}",
        cautions=[*goals.goal_cautions(goal), *unused],
        printed=[goals.funnel_table(goal)],
        summary={"goal": goal.summary()},
    )


def _losses(log: ShoppingLog, goal: GoalAnalysis | None, exits: pd.DataFrame) -> Report:
    """Where sessions end. ``exits`` is that of ``TwinComparison``."""
    ends = log.table["page"].iloc[log.offsets[1:] - 1].value_counts(normalize=True)
    table = exits.loc[ends.index].set_axis(["exit rate", "in the twin"], axis=1)
    table.insert(0, "sessions that end here", ends)
    table = table.map(percent).reset_index(names="page")
    page, share, rate, _ = table.iloc[0]
    text = (
        f"More sessions end on “{page}” than on any other page ({share}), and "
        f"{rate} of its views are a session's last."
    )
    caption = (
        "Each box gives the share of sessions that reach the page, and the share of its views after which the visitor "
        "leaves. Arcs on the right lead down and those on the left lead up; wider ones carry more clicks. Only the "
        "main flows are drawn." + (" The way to the goal is orange." if goal else "")
    )
    # An event is drawn as the page that it most surely follows.
    route = goal and (*goal.funnel.index[1:-1], goal.goal if goal.goal in log.pages else goal.pages.index[0])
    parts: list[Panel | Table] = [
        Panel("The site as a map of flows", plot_flows(log, route or ()), caption),
        Table(
            "Where sessions end",
            table,
            "The exit rate is the share of a page's views that are a session's last.",
        ),
    ]
    if goal:
        parts = [*goals.funnel_parts(goal), *parts, goals.page_value_table(goal)]
    return Report(
        support="" if goal else text,
        sections=[Section("Where visitors are lost", text if goal else "", parts)],
    )


def _kinds(fit: ShoppingFit, goal: GoalAnalysis | None, weights: pd.DataFrame) -> Report:
    """How visitors differ: in their weights, and between groups."""
    groups = compare_visitors(fit.log, goal, fit.formula, fit.segments)
    title = "Weights by page type"
    caption = "A person's weights sum to 1. The bars show how much people differ."
    if fit.reward == "browsing":
        title = "What draws clicks"
        caption += (
            " A weight is how much a page draws a person's clicks, apart from the pull of links, of the entry page and "
            "of what they have just seen. It is not what they are after: a page on the way draws more clicks than the "
            "checkout at its end. To tell ends from means, use --reward planning."
        )
    sentences = [_group_sentence(*each, fit.interval) for each in groups.items()] if goal else []
    if fit.segments is None and fit.effects is None and fit.lower is not None:
        sentences.append(
            "To compare devices, channels or weeks, add --by; to look for hidden kinds, add --segments auto."
        )
    parts: list[Any] = [
        table for each in groups.items() for table in _group_tables(*each, percentage(fit.interval))
    ]
    parts.append(Panel(title, draw_weights(weights), caption))
    return Report(
        sections=[Section("What kinds of visitor there are", " ".join(sentences), parts)],
        checks=[Table("Weights across people", weights.reset_index())],
        summary={"groups": {name: table.reset_index() for name, table in groups.items()}} if groups else {},
    )


def _group_sentence(name: str, groups: pd.DataFrame, level: float) -> str:
    """Set the group that surely converts most beside the one that surely converts least.

    The intervals are first stretched for the number of differences (Šidák), since some groups differ by chance.
    """
    stretch = critical_value(level ** (1 / (len(groups) - 1))) / critical_value(level)
    rate = groups["conversion"]
    lower, upper = (rate + stretch * (groups[end] - rate) for end in ("lower", "upper"))
    best, worst = lower.idxmax(), upper.idxmin()
    if lower.max() <= upper.min():
        return f"Conversion does not differ clearly {'with coming back' if name == VISITS else name}."
    rates, who = rate.map(percent), "of visitors who {}" if name == VISITS else "of “{}”"
    return f"{rates[best]} of the sessions {who.format(best)} convert, and {rates[worst]} of those {who.format(worst)}."


def _group_tables(name: str, groups: pd.DataFrame, level: str) -> list[Table]:
    title = "Visitors who came once, and who came back" if name == VISITS else f"Sessions {name}"
    frame = groups[["sessions"]].reset_index(names="")
    frame["pages each"] = [rounded(views, 2) for views in groups["views"]]
    if "conversion" in groups:
        frame["convert"] = list(map(percent, groups["conversion"]))
        frame[f"{level} interval"] = [span(percent, row.lower, row.upper) for row in groups.itertuples()]
    if "conversion" not in groups or name == VISITS:
        return [Table(title, frame)]
    funnel = (
        groups.filter(regex="^reach: ").map(percent).rename(columns=lambda column: column.replace(":", "", 1))
    )
    gaps = 100 * groups[["difference_lower", "difference_upper"]].to_numpy()
    funnel.insert(0, "conversion less the first's, in points", [span(signed, *gap) for gap in gaps])
    return [
        Table(title, frame),
        Table(f"{title}: the funnel", funnel.reset_index(names=""), f"Ranges are {level} intervals."),
    ]


def _days(log: ShoppingLog) -> float | None:
    """The log's span, if it has dates and covers about a day or more."""
    days = (log.dates[1] - log.dates[0]) / pd.Timedelta(days=1) if log.dates else 0
    return days if days > 0.9 else None


def _advice(log: ShoppingLog, goal: GoalAnalysis | None, answers: Report) -> Report:
    """The links that are worth improving, and the ``answers`` to what-if questions."""
    parts = forecasts = answers.tables
    if goal and not goal.links.empty:
        parts = [*goals.link_tables(goal, _days(log)), *forecasts]
    hint = "To see how many visitors convert and which links are worth improving, name a page or event with --goal."
    return Report(
        support=answers.support,
        sections=[
            Section("What to try", f"{'' if goal else hint} {FORECAST_NOTE if parts else ''}".strip(), parts)
        ],
        printed=forecasts and [*forecasts, FORECAST_NOTE],
        summary=answers.summary,
    )
