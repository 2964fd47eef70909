"""Each task's ``validate`` at 1, 10 and 100 times its default number of people.

Run as ``python -m benchmarks.sizes [SEED]``. It takes about 20 minutes. Each command runs in a new
process, after one run that compiles its kernels.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import run_command

CASES = {
    # The command: its default people, its score of error, and the score of a trivial baseline.
    "shopping": (30, "l1", "l1_shares"),
    "belief": (10, "kernel_error", "kernel_error_near_world"),
    "belief --task reversal": (40, "belief_error", "belief_error_prior"),
    "planning": (200, "rmse", "rmse_short_sighted"),
}


def main(seed: int) -> None:
    print("| `validate` | People | Seconds | GB | Coverage | Error | Baseline's | Converged |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for command, (people, error, baseline) in CASES.items():
        for number, factor in enumerate([1, 1, 10, 100]):
            with tempfile.TemporaryDirectory() as out:
                options = "--people", people * factor, "--seed", seed, "--out", out
                seconds, memory = run_command("validate", *command.split(), *options)
                summary = json.loads(Path(out, "summary.json").read_text(encoding="utf-8"))
            if number:
                coverage = f"{summary['coverage']:.0%}" if "coverage" in summary else "No intervals"
                converged = "Yes" if summary["fit"]["converged"] else "No"
                print(
                    f"| `{command}` | {people * factor:,} | {seconds:.0f} | {memory:.2f} | {coverage} "
                    f"| {summary[error]:.3f} | {summary[baseline]:.3f} | {converged} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
