"""The report of a study."""

import numpy as np
import pandas as pd

from revealed.experiments.study.results import AMOUNTS, Study
from revealed.experiments.study.sources import build
from revealed.report.page import Panel, Report
from revealed.report.study.figures import plot_study
from revealed.report.study.names import reference_name, score_name
from revealed.report.tables import Table, cell_text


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
        table[reference_name(score, reference)] = study.means(reference, rows)["mean"].to_numpy()
    return table


def study_report(study: Study) -> Report:
    """Return all that ``revealed study`` writes and prints."""
    plan, scores = study.plan, study.scores
    tables = [
        Table(_heading(name), score_table(study, name), "Means over repeats, ± half of the 90% interval.")
        for name in scores
    ]
    cautions = [
        f"No cell gave the score {name!r}; the scores are {', '.join(study.score_names)}."
        for name in plan.scores
        if scores and name not in scores
    ]
    if not scores:
        finding = "Every cell failed."
    elif plan.target is not None and plan.scores[0] in scores:
        designs = study.designs()
        finding = _design_finding(study, designs)
        note = (
            "Each row reaches the target on average; check that its interval does too before you rely on it."
        )
        tables[:0] = [Table("The least data that reach the target", designs, note)] if len(designs) else []
    else:
        finding = _range_finding(study, next(iter(scores)))
    retry = "; running the study again retries them"
    if study.version != build():
        cautions.append(
            f"These results were made by revealed {study.version}, and this is revealed {build()}."
        )
        retry = ""
    if len(failures := study.failures):
        cautions.append(
            f"{len(failures):,} of {len(study.results):,} cells failed and are left out of the means{retry}. "
            f"The first error: {failures['error'].iloc[0]}"
        )
        tables.append(Table("Failed cells", failures))
    caption = (
        "Means with 90% intervals over repeats. Options not shown are averaged. Grey marks are references, averaged "
        "over the coloured series; the tables give them for each condition."
    )
    return Report(
        title=plan.title,
        finding=finding,
        cautions=cautions,
        panels=[Panel(_heading(name), plot_study(study, name), caption) for name in scores],
        tables=tables,
        settings={
            "task": plan.task,
            "repeats": plan.repeats,
            "seed": plan.seed,
            **plan.fixed,
            **plan.vary,
            "made_by": f"revealed {study.version}",
        },
        summary={
            "seed": plan.seed,
            "settings": {name: value for name, value in vars(plan).items() if name != "folder"},
            "made_by": study.version,
            "cells": len(study.results),
            "failed": len(failures),
            "means": {score: study.means(score) for score in scores},
        },
        files={"results.csv": study.results},
    )


def _heading(score: str) -> str:
    """The score in words, and its column in ``results.csv`` where that differs."""
    name = score_name(score)
    return name[0].upper() + name[1:] + ("" if name.lower() == score.replace("_", " ") else f" ({score})")


def _condition(row: pd.Series, names: list[str]) -> str:
    return ", ".join(str(row[name]) if name == "case" else f"{name} {row[name]}" for name in names)


def _range_finding(study: Study, score: str) -> str:
    """Compare the methods where there are several, and otherwise the conditions at the two ends."""
    varying = study.varying
    references = ", ".join(
        f"{reference_name(score, name)} {cell_text(study.results[name].mean())}"
        for name in study.scores[score]
        if study.results[name].count() >= study.results[score].count()
    )
    beside = f" For reference: {references}." if references else ""
    if "method" in varying:
        means = study.means(score, ["method"]).dropna(subset="mean").sort_values("mean")
        listed = ", ".join(f"{cell_text(row.mean)} for {row.method}" for row in means.itertuples())
        return f"Over all conditions, the mean {score_name(score)} is {listed}.{beside}"
    if not varying:
        return f"The mean {score_name(score)} is {cell_text(study.results[score].mean())}.{beside}"
    means = study.means(score).dropna(subset="mean").sort_values("mean").astype(object)
    low, high = (
        f"{cell_text(row['mean'])} ({_condition(row, varying)})" for row in (means.iloc[0], means.iloc[-1])
    )
    return f"The mean {score_name(score)} runs from {low} to {high}."


def _design_finding(study: Study, designs: pd.DataFrame) -> str:
    plan = study.plan
    goal = f"a mean {score_name(plan.scores[0])} of at {'most' if plan.at_least is None else 'least'} {plan.target}"
    if designs.empty:
        return f"None of the designs tried reaches {goal}. Try more people, sessions or steps."
    amounts = [name for name in plan.factors if name in AMOUNTS]
    others = [name for name in study.varying if name not in AMOUNTS]
    least = designs.loc[designs[amounts].prod(axis=1).sort_values(kind="stable").index].astype(object)
    least = least.drop_duplicates(others).sort_index() if others else least.head(1)
    answers = (
        _condition(row, amounts) + (f" (at {_condition(row, others)})" if others else "")
        for _, row in least.head(4).iterrows()
    )
    return f"The least data tried that reach {goal}: {'; '.join(answers)}."
