"""The default ``fit shopping`` on two real logs, and with a goal: held-out loss, the twin, time and memory.

Run as ``python -m benchmarks.browsing DATA``. DATA has ``msnbc`` and ``ga4``, each with ``train.csv.gz`` and
``test.csv.gz`` (docs/results/browsing.md).
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import revealed
from benchmarks.timing import compile_default_fit, run_command
from revealed.experiments.goals.prediction import calibration_table
from revealed.irl.shopping.browsing.sessions import Journeys

MODELS = ["page frequencies", "Markov, order 1", "Markov, order 2", "browsing"]


def main(data: Path) -> None:
    print(f"| Log | {' | '.join(MODELS)} | Twin: lengths, pages, transitions | Seconds | GB |\n{'|---' * 8}|")
    with tempfile.TemporaryDirectory() as folder:
        compile_default_fit(folder)
        for name in ("msnbc", "ga4"):
            train, test = (data / name / f"{part}.csv.gz" for part in ("train", "test"))
            seconds, memory = run_command(
                "fit", "shopping", train, "--test", test, "--out", f"{folder}/{name}"
            )
            summary = json.loads(Path(folder, name, "summary.json").read_text())
            losses = " | ".join(f"{summary['test']['loss'][model]:.3f}" for model in MODELS)
            twin = ", ".join(f"{distance:.3f}" for distance in summary["twin_distance"]["twin"].values())
            print(f"| {name} | {losses} | {twin} | {seconds:.0f} | {memory:.2f} |")
        with_goal(data / "ga4", Path(folder, "goal"))
    other_splits(data / "ga4")


def with_goal(data: Path, out: Path) -> None:
    questions = ["--goal", "confirmation", "--what-if", "cart>checkout=1.5"]
    logs = [data / "train.csv.gz", "--test", data / "test.csv.gz"]
    seconds, memory = run_command("fit", "shopping", *logs, *questions, "--out", out)
    summary = json.loads((out / "summary.json").read_text())
    reach = pd.DataFrame(summary["twin_reach"]).T
    print(f"\nga4 with a goal and a what-if: {seconds:.0f} s, {memory:.2f} GB")
    alone = run_command(
        "fit", "shopping", *logs, *questions, "--intents", "1", "--out", out.with_name("alone")
    )[0]
    print(f"That is {seconds / alone:.2f} times as long as with one intent")
    print(reach[["sessions"]].assign(ratio=reach["twin"] / reach["real"]).round(3))
    print(pd.DataFrame(summary["goal"]["funnel"]).round(5))
    print(pd.DataFrame({score: summary["test"]["goal"][score] for score in ("auroc", "log_loss")}).round(4))
    print(pd.DataFrame(summary["test"]["goal"]["calibration"]).round(3))


def other_splits(data: Path, folds: int = 4) -> None:
    """Cross-validate by person inside the training log: each fit's twin, and its chances for the people left out."""
    log, scored = revealed.read_shopping_log(data / "train.csv.gz"), []
    fold, goal = (
        np.random.default_rng(0).integers(folds, size=len(log.people)),
        log.pages.index("confirmation"),
    )
    for number in range(folds):
        train, test = log.select_people(fold != number), log.select_people(fold == number)
        fit = revealed.fit_shopping(train, reward="browsing").with_goal("confirmation")
        reach = revealed.compare_twin(revealed.make_twin(fit), train).reach
        ratios = reach["twin"] / reach["real"]
        worst = (ratios[reach["sessions"] >= 300] - 1).abs().max()
        print(f"Fold {number}: conversion {ratios['confirmation']:.3f}, worst page {worst:.1%}")
        unmet, ahead = Journeys(test.pages, test.clicks, test.lengths, test.clicks == goal, True).outlook
        table = revealed.predict_goal(fit, test).table
        scored.append(table.assign(ahead=ahead, by_page=fit.goal.by_page[test.clicks])[unmet])
    rows = pd.concat(scored)
    for name in ("chance", "by_page"):
        auroc, loss = (score(rows["ahead"], rows[name]) for score in (roc_auc_score, log_loss))
        print(f"{name}: AUROC {auroc:.4f}, log loss {loss:.4f}")
    person = pd.factorize(rows["person"])[0]
    print(calibration_table(rows["chance"].to_numpy(), rows["ahead"].to_numpy(), person).round(4))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
