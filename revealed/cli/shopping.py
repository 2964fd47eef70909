"""``revealed simulate|validate|fit shopping``."""

from pathlib import Path

from revealed.cli.options import Logs, Out, Seed
from revealed.cli.output import OutputFolder
from revealed.cli.reading import load_shopping_log
from revealed.cli.terminal import progress_bars, say, show_table
from revealed.experiments.shopping.settings import CohortSettings, FitSettings, ValidationSettings
from revealed.logs.options import LogOptions
from revealed.report.tables import Table

_COHORT_FILES = ("events.csv", "truth.csv")
_FIT_FILES = ("rewards.csv",)


def simulate(settings: CohortSettings, out: Out = Path("results/simulate-shopping"), seed: Seed = 0) -> None:
    """Simulate shoppers with known weights."""
    from revealed.experiments.shopping.simulation import simulate_shopping
    from revealed.irl.shopping.baselines import visit_shares

    folder = OutputFolder(out, *_COHORT_FILES)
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

    folder = OutputFolder(out, *_COHORT_FILES, *_FIT_FILES)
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
    out: Out = Path("results/fit-shopping"),
    seed: Seed = 0,
) -> None:
    """Estimate each person's weights from a log of clicks."""
    from revealed.experiments.shopping.fitting import fit_shopping
    from revealed.report.shopping.fit import fit_report

    folder = OutputFolder(out, *_FIT_FILES)
    log = load_shopping_log(logs, reading)
    with progress_bars() as progress:
        result = fit_shopping(log, seed=seed, progress=progress, **vars(settings))
    summary = {
        "command": "fit shopping",
        "seed": seed,
        "settings": vars(settings) | vars(reading),
        "log": log.source,
        "fit": result.summary(),
    }
    folder.write(summary, result.files(), fit_report(result, log, {**vars(settings), "seed": seed}))
