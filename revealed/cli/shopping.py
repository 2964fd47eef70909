"""``revealed simulate|validate|fit shopping``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from revealed.cli import planning
from revealed.cli.options import Logs, Out, Seed, Tests
from revealed.cli.output import OutputFolder
from revealed.cli.reading import load_shopping_log, load_test_log
from revealed.cli.terminal import progress_bars, say, show_table
from revealed.envs.planning.options import MovesOptions
from revealed.experiments.shopping.settings import CohortSettings, PooledFitSettings, ValidationSettings
from revealed.logs.options import LogOptions
from revealed.report.tables import Table

if TYPE_CHECKING:
    from revealed.irl.shopping.fit import ShoppingFit

_POOLED_FILES = ["people.csv", "population.csv"]

Goal = Annotated[
    str | None,
    typer.Option(
        metavar="PAGE",
        help="A page, or an event such as GA4's purchase, that counts as a conversion. It takes the browsing reward.",
    ),
]
WhatIfs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PAGE=FACTOR",
        help="Forecast the site with a page this many times as attractive; for a link, 'FROM>TO=FACTOR'. Repeatable.",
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

    folder = OutputFolder(out, *_cohort_files(settings), *_fit_files(settings.fit_settings()))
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
    settings: PooledFitSettings,
    reading: LogOptions,
    moves: MovesOptions,
    goal: Goal = None,
    test: Tests = None,
    what_if: WhatIfs = None,
    links: planning.Links = None,
    out: Out = Path("results/fit-shopping"),
    seed: Seed = 0,
) -> None:
    """Estimate what draws each person's clicks, where sessions are lost, and what a change would do."""
    if moves != MovesOptions() and not (links and settings.reward == "planning"):
        raise ValueError("The options for reading the moves belong to --links, under --reward planning.")
    if settings.reward == "planning":
        planning.fit_clicks(logs, reading, settings, links, what_if, out, seed, moves, test=test, goal=goal)
        return
    if links:
        raise ValueError("--links belongs to the planning reward: add --reward planning.")
    from revealed.experiments.goals.findings import study_site
    from revealed.experiments.shopping.what_if import parse_what_if
    from revealed.irl.archive import FIT_FILE
    from revealed.report.shopping.goal import funnel_table
    from revealed.report.shopping.site import FORECAST_NOTE, site_report, trust_text
    from revealed.report.shopping.twin import what_if_tables

    folder = OutputFolder(out, FIT_FILE, *_fit_files(settings), *_test_files(bool(test), goal is not None))
    log = load_shopping_log(logs, reading)
    test_log = load_test_log(test, log) if test else None
    changes = [parse_what_if(text, log.pages) for text in what_if or ()]
    with progress_bars() as progress:
        found = study_site(log, settings, goal, changes, test_log, seed, progress)
    summary = {
        "command": "fit shopping",
        "seed": seed,
        "settings": vars(settings) | {"goal": goal} | vars(reading),
        "log": log.source,
        **found.summary(),
    }
    folder.write(
        summary,
        found.files() | {FIT_FILE: found.fit.archive()},
        site_report(found, {**vars(settings), "goal": goal, "seed": seed}),
    )
    say(trust_text(found))
    tables = what_if_tables(found)
    for table in [*([funnel_table(found.goal)] if found.goal else []), *tables]:
        say(f"{table.title}:", "bold")
        show_table(table)
    if tables:
        say(FORECAST_NOTE)


def predict_saved(fit: "ShoppingFit", logs: list[Path], out: Path, seed: int) -> None:
    """``revealed predict``, for a saved shopping fit."""
    from revealed.experiments.goals.findings import score_log
    from revealed.report.shopping.held_out import prediction_report

    folder = OutputFolder(out, *_test_files(True, getattr(fit, "goal", None) is not None))
    scored = score_log(fit, load_test_log(logs, fit.checked_origin().outline), seed)
    summary = {"command": "predict", "seed": seed, "fit": fit.summary(), "test": scored.summary()}
    folder.write(summary, scored.files(), prediction_report(fit, scored))


def _test_files(test: bool, goal: bool) -> list[str]:
    return ["predictions.csv", *(["goal.csv"] if goal else [])] if test else []


def _cohort_files(settings: CohortSettings) -> list[str]:
    return ["events.csv", "truth.csv", *(["true_terms.csv"] if settings.reward == "browsing" else [])]


def _fit_files(settings: PooledFitSettings) -> list[str]:
    """The files that the fit may write, so that a folder that cannot take them is refused before it starts."""
    own = {"bayes": _POOLED_FILES, "maxent": _POOLED_FILES, "grid": ["sessions.csv"]}.get(settings.method, [])
    satiation = own if settings.reward != "browsing" else []
    browsing = ["terms.csv"] if settings.method == "bayes" and settings.reward != "satiation" else []
    return ["rewards.csv", *satiation, *browsing, *settings.pooling_files]
