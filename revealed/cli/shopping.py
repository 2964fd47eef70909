"""``revealed simulate|validate|fit shopping``."""

from pathlib import Path
from typing import Annotated

import typer

from revealed.cli.options import Logs, Out, Seed, Test
from revealed.cli.output import OutputFolder
from revealed.cli.reading import load_shopping_log, load_test_log
from revealed.cli.terminal import progress_bars, say, show_table
from revealed.experiments.shopping.settings import CohortSettings, FitSettings, ValidationSettings
from revealed.logs.options import LogOptions
from revealed.report.tables import Table

_POOLED_FILES = ["people.csv", "population.csv"]

WhatIfs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PAGE=FACTOR",
        help="Simulate the site with a page this many times as attractive; for a link, 'FROM>TO=FACTOR'. Repeatable.",
    ),
]


def simulate(settings: CohortSettings, out: Out = Path("results/simulate-shopping"), seed: Seed = 0) -> None:
    """Simulate shoppers with known weights."""
    from revealed.experiments.shopping.simulation import simulate_shopping
    from revealed.irl.shopping.baselines import visit_shares

    folder = OutputFolder(out, *_cohort_files(settings))
    cohort = simulate_shopping(seed=seed, **vars(settings))
    means = (
        cohort.weights.mean()
        .to_frame("mean weight")
        .assign(**{"visit share": visit_shares(cohort.log).mean()})
    )
    say(f"Simulated {cohort.log.describe()}.", "bold")
    show_table(Table("Pages", means.reset_index()))
    folder.write({"command": "simulate shopping", "seed": seed, "settings": vars(settings)}, cohort.files())


def validate(
    settings: ValidationSettings, out: Out = Path("results/validate-shopping"), seed: Seed = 0
) -> None:
    """Simulate shoppers, recover their weights, and score them beside two baselines."""
    from revealed.experiments.shopping.recovery import validate_shopping
    from revealed.report.shopping.recovery import recovery_report

    folder = OutputFolder(out, *_cohort_files(settings), *_fit_files(settings))
    with progress_bars() as progress:
        result = validate_shopping(seed=seed, progress=progress, **vars(settings))
    summary = {
        "command": "validate shopping",
        "seed": seed,
        "settings": vars(settings),
        **result.scores,
        "correlation_by_page": result.correlations[result.fit.method],
        "fit": result.fit.summary(),
    }
    report = recovery_report(result, {**vars(settings), "seed": seed})
    folder.write(summary, result.cohort.files() | result.fit.files(), report)


def fit(
    logs: Logs,
    settings: FitSettings,
    reading: LogOptions,
    test: Test = None,
    what_if: WhatIfs = None,
    out: Out = Path("results/fit-shopping"),
    seed: Seed = 0,
) -> None:
    """Estimate each person's weights from a log of clicks, and check how far they can be trusted."""
    from revealed.experiments.shopping.assessment import assess_shopping
    from revealed.experiments.shopping.fitting import fit_shopping
    from revealed.experiments.shopping.prediction import predict_shopping
    from revealed.experiments.shopping.twin import make_twin
    from revealed.experiments.shopping.what_if import parse_what_if
    from revealed.report.shopping.fit import fit_report
    from revealed.report.shopping.twin import what_if_table

    folder = OutputFolder(out, *_fit_files(settings), *(["predictions.csv"] if test else []))
    log = load_shopping_log(logs, reading)
    test_log = load_test_log(test, log) if test else None
    questions = [parse_what_if(text, log.pages) for text in what_if or ()]
    if settings.reward != "browsing" and any(question.source for question in questions):
        raise ValueError(
            "Only the browsing reward has links: add --reward browsing to ask --what-if about one."
        )
    with progress_bars() as progress:
        result = fit_shopping(log, seed=seed, progress=progress, **vars(settings))
        assessment = assess_shopping(result, seed=seed, progress=progress)
    predictions = predict_shopping(result, test_log, seed=seed) if test_log else None
    answers = {
        str(question): make_twin(result).what_if(**vars(question), seed=seed) for question in questions
    }
    summary = {
        "command": "fit shopping",
        "seed": seed,
        "settings": vars(settings) | vars(reading),
        "log": log.source,
        "fit": result.summary(),
        **assessment.summary(),
        **(
            {"what_if": {question: table.reset_index() for question, table in answers.items()}}
            if answers
            else {}
        ),
    }
    files = result.files()
    if test_log and predictions:
        summary["test"] = {"log": test_log.source, **predictions.summary()}
        files["predictions.csv"] = predictions.table
    report = fit_report(result, assessment, predictions, answers, {**vars(settings), "seed": seed})
    folder.write(summary, files, report)
    for question, answer in answers.items():
        table = what_if_table(question, answer)
        say(f"{table.title}? Views per session:", "bold")
        show_table(table)


def _cohort_files(settings: CohortSettings) -> list[str]:
    return ["events.csv", "truth.csv", *(["true_terms.csv"] if settings.reward == "browsing" else [])]


def _fit_files(settings: FitSettings) -> list[str]:
    """The files that the fit may write, so that a folder that cannot take them is refused before it starts."""
    own = {"bayes": _POOLED_FILES, "maxent": _POOLED_FILES, "grid": ["sessions.csv"]}.get(settings.method, [])
    satiation = own if settings.reward != "browsing" else []
    browsing = ["terms.csv"] if settings.method == "bayes" and settings.reward != "satiation" else []
    return ["rewards.csv", *satiation, *browsing]
