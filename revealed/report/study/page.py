"""The report of a study: each score against each varied option."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from revealed.experiments.study.results import AMOUNTS, Study
from revealed.report.page import Panel, Report
from revealed.report.style import COLOURS, GREY, new_figure, plain
from revealed.report.tables import Table, cell_text

_REFERENCE_STYLES = (("--", "x"), (":", "+"), ("-.", "_"), ((0, (8, 2)), "1"), ((0, (1, 4)), "|"))


def plot_study(study: Study, score: str | None = None) -> Figure:
    """A score (by default the headline) against each varied option, with intervals and references."""
    score = score or next(iter(study.scores))
    factors = _varying(study) or ["repeat"]
    if "method" in factors and len(factors) > 1:
        factors.remove("method")  # methods are the lines of every panel
    columns = min(2, len(factors))
    rows = -(-len(factors) // columns)
    with new_figure(9, 3.6 * rows) as figure:
        for place, factor in enumerate(factors, 1):
            _draw(figure.add_subplot(rows, columns, place), study, score, factor)
    return figure


def score_table(study: Study, score: str) -> pd.DataFrame:
    """Means ± the half-width of their 90% intervals, with methods and references side by side."""
    rows = [name for name in study.plan.factors if name != "method"]
    means = study.means(score)
    means[score] = [
        cell_text(mean) + (f" ± {cell_text(half)}" if np.isfinite(half) else "")
        for mean, half in zip(means["mean"], (means["upper"] - means["lower"]) / 2, strict=True)
    ]
    if rows and "method" in study.plan.factors:
        table = means[rows].drop_duplicates().reset_index(drop=True)
        for method, part in means.groupby("method", sort=False):
            table[method] = part[score].to_numpy()
    else:
        rows, table = study.plan.factors, means[[*study.plan.factors, score]]
    for reference in study.scores[score]:
        table[_reference_name(score, reference)] = study.means(reference, rows)["mean"].to_numpy()
    return table


def study_report(study: Study) -> Report:
    plan, scores = study.plan, study.scores
    tables = [
        Table(name, score_table(study, name), "Means over repeats, ± half of the 90% interval.")
        for name in scores
    ]
    cautions = [
        f"No cell gave the score {name!r}; the scores are {', '.join(study.score_names)}."
        for name in plan.scores
        if scores and name not in scores
    ]
    if not scores:
        finding = "Every cell failed."
    elif (plan.at_most, plan.at_least) != (None, None) and plan.scores[0] in scores:
        designs = study.designs()
        finding = _design_finding(study, designs)
        note = (
            "Each row reaches the target on average; check that its interval does too before you rely on it."
        )
        tables[:0] = [Table("The least data that reach the target", designs, note)] if len(designs) else []
    else:
        finding = _range_finding(study, next(iter(scores)))
    if len(failures := study.failures):
        cautions.append(
            f"{len(failures):,} of {len(study.results):,} cells failed and are left out of the means; running "
            f"the study again retries them. The first error: {failures['error'].iloc[0]}"
        )
        tables.append(Table("Failed cells", failures))
    caption = (
        "Means with 90% intervals over repeats. Grey marks are references. Options not shown are averaged."
    )
    return Report(
        title=plan.title,
        finding=finding,
        cautions=cautions,
        panels=[Panel(name, plot_study(study, name), caption) for name in scores],
        tables=tables,
        settings={"task": plan.task, "repeats": plan.repeats, "seed": plan.seed, **plan.fixed, **plan.vary},
    )


def _varying(study: Study) -> list[str]:
    return [name for name in study.plan.factors if study.results[name].nunique() > 1]


def _reference_name(score: str, reference: str) -> str:
    return reference.removeprefix(f"{score}_").replace("_", " ")


def _draw(axes: Axes, study: Study, score: str, factor: str) -> None:
    others = [name for name in _varying(study) if name != factor]
    lines = ["method"] if "method" in others else others if len(others) == 1 else []
    levels = study.results[factor].drop_duplicates()
    numeric = levels.dtype.kind in "iuf"
    place = dict(zip(levels, levels if numeric else range(len(levels)), strict=True))

    def series(name: str, by: list[str]) -> pd.DataFrame:
        if factor == "repeat":
            return study.results.assign(mean=study.results[name], lower=np.nan, upper=np.nan, x=levels)
        table = study.means(name, [factor, *by])
        return table.assign(x=table[factor].map(place)).sort_values("x", kind="stable")

    table = series(score, lines)
    groups = list(table.groupby(lines[0], sort=False)) if lines else [(score, table)]
    styles = zip(itertools.cycle(COLOURS), itertools.cycle("osD^vPX"))
    for number, ((name, part), (colour, marker)) in enumerate(zip(groups, styles, strict=False)):
        axes.errorbar(
            part["x"] + (0 if numeric else 0.5 * (number - (len(groups) - 1) / 2) / len(groups)),
            part["mean"],
            yerr=np.abs([part["mean"] - part["lower"], part["upper"] - part["mean"]]),
            label=plain(f"{lines[0]} {name}" if lines and lines != ["method"] else name),
            color=colour,
            marker=marker,
            markersize=4.5,
            linestyle="-" if numeric else "none",
        )
    for reference, (dashes, marker) in zip(
        study.scores[score], itertools.cycle(_REFERENCE_STYLES), strict=False
    ):
        part = series(reference, [])
        style: dict[str, Any] = {"linestyle": dashes} if numeric else {"linestyle": "none", "marker": marker}
        axes.plot(part["x"], part["mean"], color=GREY, label=_reference_name(score, reference), **style)
    for target in (study.plan.at_most, study.plan.at_least):
        if target is not None and score == study.plan.scores[0]:
            axes.axhline(target, color="black", linewidth=0.8, label="target")
    if numeric and 0 < 8 * levels.min() <= levels.max():
        axes.set_xscale("log")
        axes.minorticks_off()
    if not numeric or len(levels) <= 8:
        labels = [f"{level:,.10g}" if numeric else plain(level) for level in levels]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 40 else {}
        axes.set_xticks(list(place.values()), labels, **slant)
    axes.set(xlabel=factor, ylabel=score)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)


def _condition(row: pd.Series, names: list[str]) -> str:
    return ", ".join(str(row[name]) if name == "case" else f"{name} {row[name]}" for name in names)


def _range_finding(study: Study, score: str) -> str:
    """Compare the methods where there are several, and otherwise the conditions at the two ends."""
    varying = _varying(study)
    references = ", ".join(
        f"{_reference_name(score, name)} {cell_text(study.results[name].mean())}"
        for name in study.scores[score]
        if study.results[name].count() >= study.results[score].count()
    )
    beside = f" For reference: {references}." if references else ""
    if "method" in varying:
        means = study.means(score, ["method"]).dropna(subset="mean").sort_values("mean")
        listed = ", ".join(f"{cell_text(row.mean)} for {row.method}" for row in means.itertuples())
        return f"Over all conditions, the mean {score} is {listed}.{beside}"
    if not varying:
        return f"The mean {score} is {cell_text(study.results[score].mean())}.{beside}"
    means = study.means(score).dropna(subset="mean").sort_values("mean").astype(object)
    low, high = (
        f"{cell_text(row['mean'])} ({_condition(row, varying)})" for row in (means.iloc[0], means.iloc[-1])
    )
    return f"The mean {score} runs from {low} to {high}."


def _design_finding(study: Study, designs: pd.DataFrame) -> str:
    plan = study.plan
    bound = f"at most {plan.at_most}" if plan.at_least is None else f"at least {plan.at_least}"
    goal = f"a mean {plan.scores[0]} of {bound}"
    if designs.empty:
        return f"None of the designs tried reaches {goal}. Try more people, sessions or steps."
    amounts = [name for name in plan.factors if name in AMOUNTS]
    others = [name for name in _varying(study) if name not in AMOUNTS]
    least = designs.loc[designs[amounts].prod(axis=1).sort_values(kind="stable").index].astype(object)
    least = least.drop_duplicates(others).sort_index() if others else least.head(1)
    answers = (
        _condition(row, amounts) + (f" (at {_condition(row, others)})" if others else "")
        for _, row in least.head(4).iterrows()
    )
    return f"The least data tried that reach {goal}: {'; '.join(answers)}."
