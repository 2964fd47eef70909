"""Default fits, side by side with release 0.1.0.

Run from the checkout: ``python -m benchmarks.engine DATA``, where DATA holds ``ga4/`` and ``msnbc/``. Names of
rows may follow, to run only those; ``million`` runs only if it is named.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import CHECKOUT, compile_default_fit, release_source, run_command

SIMULATED = {
    "softmax-30": (20, "shopping", {"people": 30}, {"reward": "satiation"}),
    "softmax-200": (6, "shopping", {"people": 200}, {"reward": "satiation"}),
    "greedy-200": (3, "shopping", {"people": 200, "agent": "greedy"}, {"reward": "satiation"}),
    "five-clicks": (3, "shopping", {"people": 150, "sessions": 1, "steps": 5}, {"reward": "satiation"}),
    "reversal": (3, "belief", {"task": "reversal"}, {"task": "reversal"}),
}
"""The estimator alone: how many cohorts to average over, the task, the cohort's options and the fit's."""

WARM_FIT = """
import json, sys, time, revealed
cohorts, task, cohort, options = json.loads(sys.argv[1])
simulate, fit = (getattr(revealed, f"{verb}_{task}") for verb in ("simulate", "fit"))
fit(simulate(**cohort | {"people": 1, "sessions": 1, "steps": 2}).log, **options)
seconds = converged = 0
for seed in range(cohorts):
    log, start = simulate(**cohort, seed=seed).log, time.perf_counter()
    converged += fit(log, **options).converged
    seconds += time.perf_counter() - start
print(json.dumps([seconds / cohorts, int(converged)]))
"""


def warm_fit(source: Path, case: tuple) -> tuple[float, str]:
    command = [sys.executable, "-P", "-c", WARM_FIT, json.dumps(case)]
    seconds, converged = json.loads(
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)})
    )
    return seconds, f"{converged} of {case[0]} converged"


def whole_command(source: Path, arguments: list, out: Path) -> tuple[float, str]:
    seconds, gigabytes = run_command("fit", "shopping", *arguments, "--out", out, source=source)
    summary = json.loads((out / "summary.json").read_text())
    loss = f", {min(summary['test']['loss'].values()):.3f} nats" if "test" in summary else ""
    return seconds, f"{gigabytes:.2f} GB{loss}"


def show(name: str, release: tuple[float, str], ours: tuple[float, str]) -> None:
    cells = (f"{seconds:.1f} s, {note}" for seconds, note in (release, ours))
    print(f"| {name} | {' | '.join(cells)} | {ours[0] / release[0]:.2f} |", flush=True)


def main(data: Path, names: list[str]) -> None:
    sources = release_source(), CHECKOUT
    print("| Fit | Release 0.1.0 | Now | Ratio |\n|---|---|---|--:|")
    for name, case in SIMULATED.items():
        if name in names or not names:
            show(name, *(warm_fit(source, case) for source in sources))
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            name: [data / name / "train.csv.gz", "--test", data / name / "test.csv.gz"]
            for name in ("msnbc", "ga4")
        }
        commands |= {
            "100-pages": [Path(folder, "wide", "events.csv")],
            "100-pages-satiation": [Path(folder, "wide", "events.csv"), "--reward", "satiation"],
            "million": [data / "msnbc" / "all.parquet"],
        }
        chosen = [name for name in commands if name in names or not (names or name == "million")]
        if chosen:
            run_command("simulate", "shopping", "--pages", 100, "--people", 50, "--out", Path(folder, "wide"))
            for source in sources:
                compile_default_fit(folder, source)
        for name in chosen:
            show(
                name,
                *(
                    whole_command(source, commands[name], Path(folder, name + source.name))
                    for source in sources
                ),
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
