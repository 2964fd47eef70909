"""The report of ``fit shopping``: first what a manager asks, in plain words, then how far to trust it."""

import pandas as pd

from revealed.experiments.goals.analysis import GoalAnalysis
from revealed.experiments.goals.visitors import VISITS
from revealed.experiments.shopping.twin_checks import FIT, MEAN, TwinComparison
from revealed.irl.shopping.crawlers import without_crawlers
from revealed.logs.events import ShoppingLog, counted
from revealed.logs.sales import UNPLACED, UNUSED, in_currency
from revealed.report.page import Panel, Report, Section
from revealed.report.shopping import goal as goals
from revealed.report.shopping.figures import Figures, percent, rounded, signed, span
from revealed.report.shopping.findings import Findings
from revealed.report.shopping.fit import method_parts
from revealed.report.shopping.flow_map import plot_flows
from revealed.report.shopping.twin import (
    reach_cautions,
    recovery_sentence,
    twin_panel,
    twin_tables,
    what_if_tables,
)
from revealed.report.shopping.weights import draw_weights, weight_table
from revealed.report.tables import Table

FORECAST_NOTE = (
    "These are forecasts from what visitors did, with no experiment, so use them to choose what to test. They assume "
    "no look-ahead: a change alters the click that it names, and nobody takes another route in order to use it."
)


def site_report(found: Findings) -> Report:
    fit, goal, log = found.fit, found.goal, without_crawlers(found.fit.log)
    weights, browsing = weight_table(fit), fit.reward == "browsing"
    exits = _exit_sentence(log, found.assessment.twin)
    if goal:
        title = f"From clicks to “{goal.goal}”"
        support = f"{goals.loss_sentence(goal)} {goals.advice_sentence(goal)}"
    else:
        title = "What draws these visitors' clicks" if browsing else "What these shoppers want"
        support = f"{_weight_sentence(weights, browsing)} {exits}"
    (own_panels, own_tables), forecasts = method_parts(fit), what_if_tables(found)
    return Report(
        title=title,
        finding=_opening(log, goal),
        key_figures=_key_figures(log, goal),
        support=support,
        cautions=_cautions(found, len(fit.log.people) - len(log.people), len(fit.log) - len(log)),
        sections=[
            _losses_section(found, log, exits),
            _kinds_section(found, weights, browsing),
            _advice_section(found, log),
        ],
        trust=_trust_text(found),
        checks=[
            twin_panel(found.assessment.twin),
            *own_panels,
            Table("Weights across people", weights.reset_index()),
            *twin_tables(found.assessment.twin, found.assessment.recovery),
            *own_tables,
        ],
        settings={"reward": fit.reward},
        printed=[
            *([goals.funnel_table(goal)] if goal else []),
            *forecasts,
            *([FORECAST_NOTE] if forecasts else []),
        ],
        summary=found.summary(),
    )


def _trust_text(found: Findings) -> str:
    """Say which model was fitted and why, and how well it recovers."""
    fit, recovery = found.fit, found.assessment.recovery
    sentences = [f"The {fit.method} method fitted {fit.name}, {fit.reason}.", recovery_sentence(recovery)]
    if (
        fit.reward == "browsing"
        and recovery.people > 1
        and (l1 := recovery.table["l1"])[FIT] > 0.9 * l1[MEAN]
    ):
        sentences.append(
            "So most of these people click too little to be told apart, and rewards.csv says little of each."
        )
    return " ".join(sentences)


def _opening(log: ShoppingLog, goal: GoalAnalysis | None) -> str:
    when = "In this log"
    if log.dates:
        first, last = (f"{time.day} {time:%B %Y}" for time in log.dates)
        when = f"On {first}" if first == last else f"From {first} to {last}"
    text = f"{when}, {counted(len(log.people), 'visitor')} made {counted(len(log.lengths), 'session')}"
    if goal is None:
        return f"{text}, of {rounded(log.lengths.mean(), 2)} pages on average."
    earned = (
        ""
        if goal.revenue is None
        else f", with a revenue of {goal.revenue:,.0f} {in_currency(goal.currency)}"
    )
    return f"{text}. {goal.conversions:,} of these ({percent(goal.rate)}) reached “{goal.goal}”{earned}."


def _key_figures(log: ShoppingLog, goal: GoalAnalysis | None) -> dict[str, str]:
    figures = {"visitors": f"{len(log.people):,}", "sessions": f"{len(log.lengths):,}"}
    figures["leave after one page"] = percent((log.lengths == 1).mean())
    if goal:
        figures[f"convert ({span(percent, *goal.interval)})"] = percent(goal.rate)
        if goal.revenue is not None:
            each = f"{goal.revenue / goal.conversions:,.2f} {goal.currency or ''}"
            figures["revenue a conversion"] = each.strip()
    return figures


def _weight_sentence(weights: pd.DataFrame, browsing: bool) -> str:
    (first, most), (second, next_most) = weights["mean weight"].head(2).items()
    lead = "Links and habit aside, clicks are drawn most" if browsing else "These people give most weight"
    return f"{lead} to “{first}” ({most:.0%} on average), then to “{second}” ({next_most:.0%})."


def _ends(log: ShoppingLog) -> pd.Series:
    """Each page's share of the sessions' last views, greatest first."""
    return log.table["page"].iloc[log.offsets[1:] - 1].value_counts(normalize=True)


def _exit_sentence(log: ShoppingLog, twin: TwinComparison) -> str:
    page, share = next(_ends(log).items())
    return (
        f"More sessions end on “{page}” than on any other page ({percent(share)}), and "
        f"{percent(twin.exits.loc[page, 'real'])} of its views are a session's last."
    )


def _losses_section(found: Findings, log: ShoppingLog, exits: str) -> Section:
    goal, twin, ends = found.goal, found.assessment.twin, _ends(log)
    caption = (
        "Each box gives the share of sessions that reach the page, and the share of its views after which the visitor "
        "leaves. Arcs on the right lead down and those on the left lead up; wider ones carry more clicks. Only the "
        "main flows are drawn." + (" The way to the goal is orange." if goal else "")
    )
    rates = twin.exits.loc[ends.index]
    table = {"page": ends.index, "sessions that end here": ends.map(percent).to_numpy()}
    table |= {
        "exit rate": rates["real"].map(percent).to_numpy(),
        "in the twin": rates["twin"].map(percent).to_numpy(),
    }
    parts = [
        *(goals.funnel_parts(goal) if goal else []),
        Panel(
            "The site as a map of flows",
            plot_flows(log, _route(goal, log) if goal else ()),
            caption,
        ),
        Figures(
            "Where sessions end",
            pd.DataFrame(table),
            "The exit rate is the share of a page's views that are a session's last.",
        ),
        *([goals.page_value_table(goal)] if goal else []),
    ]
    return Section("Where visitors are lost", exits if goal else "", parts)


def _route(goal: GoalAnalysis, log: ShoppingLog) -> tuple[str, ...]:
    """The funnel's pages. An event is drawn as the page that it most surely follows."""
    return (*goal.funnel.index[1:-1], goal.goal if goal.goal in log.pages else goal.pages.index[0])


def _kinds_section(found: Findings, weights: pd.DataFrame, browsing: bool) -> Section:
    caption = "A person's weights sum to 1. The bars show how much people differ."
    if browsing:
        caption += (
            " A weight is how much a page draws a person's clicks, apart from the pull of links, of the entry page and "
            "of what they have just seen. It is not what they are after: a page on the way draws more clicks than the "
            "checkout at its end. To tell ends from means, use --reward planning."
        )
    parts: list[Panel | Table] = [
        *(table for name, groups in found.groups.items() for table in _group_tables(name, groups)),
        Panel("What draws clicks" if browsing else "Weights by page type", draw_weights(weights), caption),
    ]
    text = " ".join(
        _group_sentence(name, groups) for name, groups in found.groups.items() if "conversion" in groups
    )
    if found.fit.segments is None and found.fit.effects is None and found.fit.lower is not None:
        text += (
            " To compare devices, channels or weeks, add --by; to look for hidden kinds, add --segments auto."
        )
    return Section("What kinds of visitor there are", text.strip(), parts)


def _group_sentence(name: str, groups: pd.DataFrame) -> str:
    """Set the group that surely converts most beside the one that surely converts least."""
    best, worst = groups["lower"].idxmax(), groups["upper"].idxmin()
    if groups.loc[best, "lower"] <= groups.loc[worst, "upper"]:
        return f"Conversion does not differ clearly {'with coming back' if name == VISITS else name}."
    rates, who = groups["conversion"].map(percent), "of visitors who {}" if name == VISITS else "of “{}”"
    return f"{rates[best]} of the sessions {who.format(best)} convert, and {rates[worst]} of those {who.format(worst)}."


def _group_tables(name: str, groups: pd.DataFrame) -> list[Table]:
    title = "Visitors who came once, and who came back" if name == VISITS else f"Sessions {name}"
    frame = {
        "": groups.index,
        "sessions": groups["sessions"],
        "pages each": groups["views"].map(lambda views: rounded(views, 2)),
    }
    if "conversion" not in groups:
        return [Figures(title, pd.DataFrame(frame))]
    frame["convert"] = groups["conversion"].map(percent)
    frame["90% interval"] = [span(percent, *bounds) for bounds in groups[["lower", "upper"]].to_numpy()]
    if name == VISITS:
        return [Figures(title, pd.DataFrame(frame))]
    steps = {
        column.replace(":", "", 1): groups[column].map(percent)
        for column in groups
        if column.startswith("reach: ")
    }
    gaps = 100 * groups[["difference_lower", "difference_upper"]].to_numpy()
    funnel = {
        "": groups.index,
        "conversion less the first's, in points": [span(signed, *gap) for gap in gaps],
        **steps,
    }
    return [
        Figures(title, pd.DataFrame(frame)),
        Figures(f"{title}: the funnel", pd.DataFrame(funnel), "Ranges are 90% intervals."),
    ]


def _advice_section(found: Findings, log: ShoppingLog) -> Section:
    goal, parts = found.goal, what_if_tables(found)
    if goal and not goal.links.empty:
        days = log.dates and (log.dates[1] - log.dates[0]) / pd.Timedelta(days=1)
        parts[:0] = goals.link_tables(goal, days if days and days > 0.9 else None)
    hint = "To see how many visitors convert and which links are worth improving, name a page or event with --goal."
    return Section(
        "What to try",
        f"{'' if goal else hint} {FORECAST_NOTE if parts else ''}".strip(),
        parts,
    )


def _cautions(found: Findings, crawlers: int, clicks: int) -> list[str]:
    cautions = []
    if found.goal:
        cautions += goals.goal_cautions(found.goal)
        cautions += [
            note for note in found.fit.log.source.get("notes", ()) if note.startswith((UNUSED, UNPLACED))
        ]
    if found.goal or found.what_ifs:
        cautions += reach_cautions(found.assessment.twin)
    if crawlers:
        cautions.append(
            f"{counted(crawlers, 'visitor')} with {clicks:,} clicks clicked over ten times as much as nearly anyone "
            "else, as bots do. The figures here leave them out; rewards.csv has them."
        )
    return cautions
