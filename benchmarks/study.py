"""A whole study on two workers against the same on one thread: ``python -m benchmarks.study``."""

import tempfile
from pathlib import Path

from benchmarks.timing import run_command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for method in ("bayes", "maxent", "grid"):  # compiles
            run_command(
                "validate", "shopping", "--people", 3, "--method", method, "--out", Path(folder, method)
            )
        outs = {jobs: Path(folder, str(jobs)) for jobs in (1, 2)}
        one, two = (
            run_command("study", "agents", "--jobs", jobs, "--out", out)[0] for jobs, out in outs.items()
        )
        assert (outs[1] / "results.csv").read_bytes() == (outs[2] / "results.csv").read_bytes()
    print("| Study | One thread | Two workers | Ratio |\n|---|---|---|---|")
    print(f"| `agents` | {one:.0f} s | {two:.0f} s | {one / two:.2f}× |")
