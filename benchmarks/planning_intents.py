"""Planners with intents: the time of the command in the mice's maze, and how often their number is found.

Run from the checkout: ``python -m benchmarks.planning_intents PART… --data DATA``.
The parts are ``maze`` and ``counts``.
"""

import argparse
import json
import resource
import tempfile
from collections import Counter
from pathlib import Path

import revealed
from benchmarks.timing import run_command
from revealed.agents.planning.decisions import observe
from revealed.agents.planning.habits import habits_in
from revealed.agents.planning.planner import Planner
from revealed.irl.planning.intents import IntentSearch
from revealed.irl.planning.likelihood import SharedLikelihood
from revealed.irl.planning.settings import FitSettings


def maze(data, seeds):
    """Fit the mice, and then twins of them with more and more decisions."""
    moves, train = data / "maze/moves.csv.gz", data / "maze/train.csv.gz"
    fit = revealed.fit_planning(train, moves)
    with tempfile.TemporaryDirectory() as folder:
        for copies in (0, 7, 29, 114):
            log = Path(folder, "twin.csv") if copies else train
            if copies:
                fit.simulate(copies, seed=seeds[0]).log.to_frame().to_csv(log, index=False)
            start, out = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), Path(folder, str(copies))
            _, memory = run_command(
                "fit", "planning", log, "--task", moves, "--test", data / "maze/test.csv.gz", "--out", out
            )
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
            summary, wants = (
                json.loads((out / "summary.json").read_text()),
                revealed.load_fit(out).intents.wants,
            )
            loss = summary["test"]["loss"]["sparse"]
            print(
                f"| {max(copies, 1) * len(fit.log):,} | {seconds:.0f} s | {memory:.2f} GB | {loss:.3f} | {wants} |"
            )


def counts(data, seeds):
    """Choose the number of intents for cohorts with one, two and three."""
    in_maze = {"task": data / "maze/moves.csv.gz", "people": 20, "steps": 50, "discount": 0.9}
    cohorts = [
        {},
        {"agent": "optimal", "lapse": 0.1},
        {"lapse": 0.1, "discount_spread": 0.5, "rationality_spread": 0.7},
        {"agent": "limited-depth", "depth": 3},
        {"people": 1_000, "sessions": 1, "spread": 0.7},
        in_maze,
        *({"true_intents": count, **where} for where in ({}, in_maze) for count in (2, 3)),
    ]
    for options in cohorts:
        found = Counter()
        for seed in seeds:
            cohort = revealed.simulate_planning(seed=seed, **options)
            likelihood = SharedLikelihood(planner := Planner(cohort.task), observe(cohort.log, planner))
            habits = habits_in(cohort.task) * ("task" in options)
            found[IntentSearch(cohort.log, likelihood, habits, FitSettings(cohort.task)).choose(6)[0]] += 1
        print(f"| {options} | {dict(sorted(found.items()))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["maze", "counts"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    given = parser.parse_args()
    for part in given.parts:
        globals()[part](given.data, given.seeds)
